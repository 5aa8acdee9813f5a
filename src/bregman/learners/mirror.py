"""Follow the Leader, Follow the Regularized Leader and online mirror descent."""

import numpy as np
from numpy.typing import ArrayLike

from bregman.checks import Array
from bregman.domains import Domain, Simplex
from bregman.domains.base import checked_domain
from bregman.errors import IncompatibleError, InputError, NumericalError
from bregman.geometries import Entropy, Euclidean, Geometry
from bregman.learners.base import Learner
from bregman.learners.run import Data
from bregman.rates import AdaGrad, AdaHedge, Rate, checked_rate
from bregman.rules.adagrad import DiagonalAdaGrad
from bregman.rules.base import Rule
from bregman.rules.descent import LAZY, PLAIN, STABILIZED, Descent
from bregman.rules.hedge import Hedge
from bregman.rules.leader import Leader


class FTRL(Learner):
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
    ) -> None:
        rate, start = _checked(domain, rate, start)
        rule = _choose_rule(domain, geometry, rate, start, LAZY)
        super().__init__(rule, domain=domain, geometry=geometry, rate=rate, start=start)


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


class FTL(Learner):
    """Follow the Leader: play the decision with the least total loss so far.

    On linear losses its regret can grow with every round, and it has no bound.
    """

    def __init__(self, domain: Domain) -> None:
        if not checked_domain(domain).bounded:
            raise IncompatibleError(
                f"On {domain} a linear loss has no leader. Use FTRL, or a bounded domain."
            )
        super().__init__(Leader(domain, domain.center(Euclidean())), domain=domain)

    def _play(self, data: Data, record: Array, history: Array) -> None:
        if not data.linear:
            raise IncompatibleError("FTL follows linear losses only. Use FTRL for a loss of the prediction.")
        super()._play(data, record, history)


def _checked(
    domain: Domain, rate: object, start: ArrayLike | None
) -> tuple[Rate | float | None, Array | None]:
    checked_domain(domain)
    return None if rate is None else checked_rate(rate), None if start is None else domain.checked(
        start, "start"
    )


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
    anchor = _anchor(domain, geometry, start)
    experts = isinstance(domain, Simplex) and domain.plain and isinstance(geometry, Entropy)
    if rate is None:
        rate = AdaHedge() if experts else AdaGrad()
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
    if experts and (form != PLAIN or isinstance(rate, float)):
        return Hedge(domain, geometry, anchor, rate)
    return Descent(domain, geometry, anchor, rate, form)
