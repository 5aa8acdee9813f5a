"""Follow the Leader, Follow the Regularized Leader and online mirror descent."""

import numpy as np
from numpy.typing import ArrayLike

from bregman.checks import Array
from bregman.domains import Domain, Simplex
from bregman.domains.base import checked_domain
from bregman.errors import IncompatibleError, InputError, NumericalError
from bregman.geometries import Entropy, Euclidean, Geometry
from bregman.learners.base import Learner
from bregman.learners.exact import Exact
from bregman.rates import AdaGrad, AdaHedge, Rate, StronglyConvex, checked_rate
from bregman.rules.adagrad import DiagonalAdaGrad
from bregman.rules.base import Rule
from bregman.rules.descent import LAZY, PLAIN, STABILIZED, Descent
from bregman.rules.hedge import Hedge
from bregman.rules.leader import Leader
from bregman.rules.regularized import RegularizedLeader
from bregman.rules.strongly_convex import StronglyConvexRule

_FULL = -1
"""A form beside those of ``Descent``: FTRL on the losses themselves."""


class FTRL(Exact):
    """Follow the Regularized Leader: play the w that minimizes D(w, start)/η + ⟨Σg, w⟩.

    With entropy on a simplex this is exponentiated gradient, and in the Euclidean geometry it is lazy
    gradient descent.

    Parameters
    ----------
    domain : Domain
        Where decisions lie.
    geometry : Geometry, optional
        By default entropy on a simplex and Euclidean elsewhere.
    rate : float or rate object, optional
        By default ``AdaHedge()`` for entropy on a plain simplex, and ``AdaGrad()`` otherwise.
    start : array of shape (d,), optional
        The first decision. By default the point of the domain with the least potential.
    linearize : bool
        If False, minimize D(w, start)/η plus the past losses themselves. Squared losses are kept in a fixed
        space, and on ``Reals`` at a constant rate this is recursive least squares. Other losses are all kept,
        and each round is a solve. The default rate is then ``AdaGrad()``.

    Examples
    --------
    >>> learner = FTRL(Simplex(2), rate=1.0)
    >>> learner.update([0.0, np.log(3)])
    >>> learner.next_weights
    array([0.75, 0.25])
    """

    def __init__(
        self,
        domain: Domain,
        geometry: Geometry | None = None,
        *,
        rate: Rate | float | None = None,
        start: ArrayLike | None = None,
        linearize: bool = True,
    ) -> None:
        rate, start = _checked(domain, rate, start)
        rule = _choose_rule(domain, geometry, rate, start, LAZY if linearize else _FULL)
        super().__init__(
            rule, domain=domain, geometry=geometry, rate=rate, start=start, linearize=bool(linearize)
        )


class OMD(Learner):
    """Online mirror descent: play the w that minimizes D(w, last decision)/η + ⟨g, w⟩.

    Parameters
    ----------
    domain, geometry, start
        As for ``FTRL``.
    rate : float or rate object, optional
        By default as for ``FTRL``, and then stabilized unless the geometry is Euclidean and the domain bounded.
    stabilized : bool
        Pull back towards the start as the rate shrinks (Fang et al., 2020). Without that, a shrinking rate
        can cost linear regret under entropy or on an unbounded domain.
    """

    def __init__(
        self,
        domain: Domain,
        geometry: Geometry | None = None,
        *,
        rate: Rate | float | None = None,
        start: ArrayLike | None = None,
        stabilized: bool = False,
    ) -> None:
        rate, start = _checked(domain, rate, start)
        safe = rate is not None or (
            isinstance(geometry or domain.default_geometry(), Euclidean) and domain.bounded
        )
        rule = _choose_rule(domain, geometry, rate, start, PLAIN if safe and not stabilized else STABILIZED)
        super().__init__(
            rule, domain=domain, geometry=geometry, rate=rate, start=start, stabilized=bool(stabilized)
        )


class FTL(Exact):
    """Follow the Leader: play the decision with the least total loss so far.

    On linear losses its regret can grow with every round. It has a bound only where ``l2`` curves every
    loss. It keeps the past losses as ``FTRL`` does with ``linearize=False``, and starts nearest the origin.
    """

    def __init__(self, domain: Domain) -> None:
        super().__init__(Leader(domain, checked_domain(domain).center(Euclidean())), domain=domain)


def _checked(
    domain: Domain, rate: object, start: ArrayLike | None
) -> tuple[Rate | float | None, Array | None]:
    checked_domain(domain)
    rate = None if rate is None else checked_rate(rate)
    return rate, None if start is None else domain.checked(start, "start")


def _anchor(domain: Domain, geometry: Geometry, start: Array | None) -> Array:
    """The first decision, which must have a finite link or it could never be left."""
    try:
        anchor = domain.center(geometry) if start is None else geometry.checked(start, "start")
    except NumericalError:
        raise InputError(
            f"No point of {domain} minimizes the potential of {geometry}. Give a start."
        ) from None
    stuck = ~np.isfinite(geometry.link(anchor)) & (domain.lower < domain.upper)
    if stuck.any():
        i = int(stuck.argmax())
        raise InputError(
            f"start[{i}] is {anchor[i]:g}, a value that {geometry} never leaves. Start further inside."
        )
    return anchor


def _choose_rule(
    domain: Domain, geometry: Geometry | None, rate: Rate | float | None, start: Array | None, form: int
) -> Rule:
    geometry = domain.default_geometry() if geometry is None else geometry
    domain = domain.within(geometry)
    # Refuse a pair that has no projection now, not in the first round.
    domain.mirror(geometry)
    anchor = _anchor(domain, geometry, start)
    if isinstance(rate, StronglyConvex):
        if form == STABILIZED or not isinstance(geometry, Euclidean):
            raise IncompatibleError(f"{rate} is for FTRL or plain OMD, with Euclidean() as the geometry.")
        if form == _FULL:
            return Leader(domain, anchor, rate.lam)
        return StronglyConvexRule(domain, anchor, rate.lam, form == LAZY)
    if form == _FULL and isinstance(rate, AdaHedge):
        raise IncompatibleError("AdaHedge() is for linearized losses. Use AdaGrad(), or linearize=True.")
    experts = isinstance(domain, Simplex) and domain.plain and isinstance(geometry, Entropy)
    if rate is None:
        rate = AdaHedge() if experts and form != _FULL else AdaGrad()
    if isinstance(rate, AdaHedge) and not experts:
        raise IncompatibleError(
            f"AdaHedge() needs Entropy() on a simplex without limits, not {geometry} on {domain}. Use AdaGrad()."
        )
    if isinstance(rate, AdaHedge) and form == PLAIN:
        raise IncompatibleError(
            "Plain OMD cannot start at AdaHedge's infinite rate. Use stabilized=True, or FTRL."
        )
    if isinstance(rate, AdaGrad) and rate.diagonal:
        if form != PLAIN or not isinstance(geometry, Euclidean):
            raise IncompatibleError(
                f"{rate} is a form of plain Euclidean OMD. Use OMD(domain, Euclidean(), rate=...), or AdaGrad()."
            )
        return DiagonalAdaGrad(domain, anchor, rate)
    if form == _FULL:
        return RegularizedLeader(domain, geometry, anchor, rate)
    if experts and (form != PLAIN or isinstance(rate, float)):
        return Hedge(domain, geometry, anchor, rate)
    return Descent(domain, geometry, anchor, rate, form)
