"""Online mirror descent, in any geometry.

With the link f = ∇F, a round takes three steps, which stand together in ``OMDStruct.descend``:

    1. step in the dual space    θ = f(w) − ηg
    2. map back                  y = ∇F*(θ)
    3. project                   w = the point of the domain with the least D(w, y)

It starts each step from the projected point, so it forgets what the projection removed. FTRL does not.
``mirror_rule`` states the bound, and ``eg`` is a fast path for entropy on the plain simplex.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH, load, store
from bregman.compiled.status import OK
from bregman.domains import Domain, Orthant
from bregman.domains.maps import MirrorMap
from bregman.errors import IncompatibleError
from bregman.geometries import Entropy, Euclidean, Geometry, Mahalanobis
from bregman.geometries.base import GeometryStruct
from bregman.learners.adagrad import DiagonalAdaGradRule, adagrad_bound
from bregman.learners.base import Learner
from bregman.learners.data import LossFunction
from bregman.learners.eg import FusedEGRule
from bregman.learners.ftrl import FTRLRule
from bregman.learners.mirror_rule import (
    DescentRule,
    DescentScalars,
    check_adahedge,
    checked_arguments,
    close_round,
    is_eg,
    map_back,
    measure,
    open_round,
    project,
    setting,
    stability_term,
    stay,
)
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.schemes.implicit import ImplicitRule
from bregman.learners.schemes.multiplicative import MultiplicativeRule
from bregman.learners.schemes.natural import NaturalRule
from bregman.learners.schemes.reparameterized import ReparameterizedRule
from bregman.learners.state import Ref, StateBuffer, as_record
from bregman.learners.strongly_convex import StronglyConvexRule
from bregman.rates import CONSTANT, AdaGrad, AdaHedge, InverseSqrt, Rate, Schedule, StronglyConvex

SCHEMES = ("explicit", "implicit", "natural", "reparameterized")


@rule_struct
class OMDStruct(NamedTuple):
    mirror: MirrorMap
    certificate: "OMDCertificate"
    weights: Array
    dual: Array
    link: Array

    def descend(self, g: Array, rate: float) -> int:
        vectors.add_scaled(self.link, -rate, g, self.dual)  # 1. step in the dual space
        point = map_back(self.dual, self.link)  # 2. map back
        return project(self.mirror, point, self.weights)  # 3. project

    def step(self, g: Array, linear_loss: float) -> int:
        rate, hint_error = self.certificate.before_step(g, self.weights, self.link)
        if rate == np.inf:
            return stay(self.certificate.scalars[0])
        status = self.descend(g, rate)
        self.certificate.after_step(g, rate, hint_error, self.weights, self.link)
        return status

    def apply_hint(self, hint: Array) -> int:
        scalars, theta = self.certificate.scalars[0], self.certificate.played_link
        scalars.hinted = 1.0
        if scalars.rate == np.inf:
            return OK
        vectors.copy(hint, self.certificate.hint)
        vectors.add_scaled(self.link, -scalars.rate, hint, theta)
        return self.mirror.apply(theta, self.weights)


@jit_struct
class OMDCertificate(NamedTuple):
    """The rate and the sums behind the bound.

    It keeps Σ (1/η_t − 1/η_{t−1}) D(u, w_t) for every u at once, through
    D(u, w) = D(u, a) + D(a, w) − ⟨f(w) − f(a), u − a⟩. ``tilt`` is that sum of f(w) − f(a).
    """

    geometry: GeometryStruct
    schedule: Schedule
    scalars: Ref[DescentScalars]
    hint: Array
    tilt: Array
    anchor: Array
    anchor_link: Array
    played: Array
    played_link: Array

    def before_step(self, g: Array, w: Array, link: Array) -> tuple[float, float]:
        """Count a round that was played at ``w``. Return its rate, and the dual norm by which its hint missed."""
        scalars = self.scalars[0]
        size, hint_error = measure(self.geometry, scalars, g, self.hint)
        rate = open_round(self.schedule, scalars, size, True)
        if rate < np.inf and self.schedule.kind != CONSTANT:
            weight = 1.0 / rate - 1.0 / scalars.last_rate
            scalars.spread += weight * scalars.distance
            for i in range(0, len(w), WIDTH):
                store(self.tilt, i, load(self.tilt, i) + weight * (load(link, i) - load(self.anchor_link, i)))
        vectors.copy(w, self.played)
        vectors.copy(link, self.played_link)
        return rate, hint_error

    def after_step(self, g: Array, rate: float, hint_error: float, w: Array, link: Array) -> None:
        """Book the step to ``w``."""
        stability = stability_term(self.geometry, g, rate, self.played, self.played_link, w)
        close_round(self.schedule, self.scalars[0], rate, stability, hint_error)
        if self.schedule.kind != CONSTANT:
            self.scalars[0].distance = self.geometry.divergence_from(self.anchor, w, link)


class OMDRule(DescentRule):
    """Plain mirror descent. In the Euclidean geometry at an AdaGrad rate, it is AdaGrad's norm form."""

    lazy = False

    @property
    def is_adagrad(self) -> bool:
        return isinstance(self.rate, AdaGrad) and isinstance(self.geometry, Euclidean)

    def natural_scale(self) -> float:
        return self.domain.diameter / 2**0.5 if self.is_adagrad else super().natural_scale()

    def struct(self, state: StateBuffer) -> OMDStruct:
        d = self.domain.d
        certificate = OMDCertificate(
            self.geometry.struct(d),
            self.schedule,
            as_record(state.scalars, DescentScalars),
            state["hint"],
            state["tilt"],
            self.anchor,
            self.anchor_link,
            aligned(d),
            aligned(d),
        )
        mirror = self.domain.mirror(self.geometry)
        return OMDStruct(mirror, certificate, state["weights"], state["dual"], state["link"])

    def distance_cost(self, state: StateBuffer, comparator: Array | None) -> float:
        rate, tilt, spread = state.number("last_rate"), state["tilt"], state.number("spread")
        if not tilt.any():
            return super().distance_cost(state, comparator) + spread
        if comparator is None:
            return self.domain.max_divergence(self.geometry, self.anchor, rate * tilt) / rate + spread
        return super().distance_cost(state, comparator) + (spread - float(tilt @ (comparator - self.anchor)))

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        # A hint is scaled before its gradient is known, so no bound covers a rate that depends on that gradient.
        if state.number("hinted") and isinstance(self.rate, AdaGrad):
            return np.inf
        if self.is_adagrad and comparator is None:
            return adagrad_bound(self.domain.diameter, self.schedule.scale, state.number("root"))
        return super().bound(state, comparator)

    def path_bound(self, state: StateBuffer, path: Array) -> float:
        if state.number("hinted") or not isinstance(self.geometry, Euclidean):
            return np.inf
        return path_cost(self.domain.diameter, path) / state.number("last_rate") + state.number("stability")


def path_cost(diameter: float, path: Array) -> float:
    """D²/2 + D·(the length of the path). Over η, it is gradient descent's first term (Zinkevich, 2003)."""
    return diameter * (diameter / 2 + float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum()))


class StabilizedOMDRule(FTRLRule):
    """FTRL's steps, taken from the projected point. It has FTRL's bound (Fang et al., 2020), unless with hints."""

    lazy = False

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return np.inf if state.number("hinted") else super().bound(state, comparator)


class OMD(Learner):
    """Online mirror descent: play the w that minimizes D(w, last decision)/η + ⟨g, w⟩.

    Parameters
    ----------
    domain : Domain
        Where decisions lie.
    geometry : Geometry, optional
        By default entropy on a simplex and Euclidean elsewhere.
    rate : float or rate object, optional
        By default as for ``FTRL``, and then stabilized unless the geometry is Euclidean and the domain bounded.
    start : array of shape (d,), optional
        The first decision. By default the point of the domain with the least potential.
    stabilized : bool
        Pull back towards the start as the rate shrinks (Fang et al., 2020). Without that, a shrinking rate
        can cost linear regret under entropy or on an unbounded domain.
    scheme : str
        How the step is taken, as in ``flows.step``:

        - "explicit", the mirror step;
        - "implicit", which minimizes the loss itself in place of ⟨g, w⟩, and so never overshoots. Its rate is a
          number or ``InverseSqrt``. By default it follows the sizes of the losses and their gradients;
        - "natural", w − ηH⁻¹g for the geometry's Hessian H, which on a simplex is approximated EG;
        - "reparameterized", gradient descent on u where w = q(u), such as u²/4 for entropy.

        The last two have no bound, and their default rate is ``AdaGrad(0.25)``. In the Euclidean and Mahalanobis
        geometries they are the explicit scheme, with its bound.

    Examples
    --------
    >>> from bregman import Box
    >>> learner = OMD(Box(-1, 1), rate=1.0)
    >>> learner.run([[2.0], [-1.0]]).next_weights
    array([0.])
    """

    def __init__(
        self,
        domain: Domain,
        geometry: Geometry | None = None,
        *,
        rate: Rate | float | None = None,
        start: ArrayLike | None = None,
        stabilized: bool = False,
        scheme: str = "explicit",
    ) -> None:
        rate, start = checked_arguments(domain, rate, start)
        arguments: dict[str, object] = {
            "domain": domain,
            "geometry": geometry,
            "rate": rate,
            "start": start,
            "stabilized": bool(stabilized),
        }
        if checks.choice(scheme, "scheme", SCHEMES) == "explicit":
            rule = _choose_rule(*setting(domain, geometry, start), rate, bool(stabilized))
        elif stabilized:
            raise IncompatibleError(f"Only the explicit scheme has a stabilized form, not scheme={scheme!r}.")
        else:
            rule = _choose_scheme(scheme, *setting(domain, geometry, start), rate)
            arguments["scheme"] = scheme
        super().__init__(rule, **arguments)

    def _observe(self, function: LossFunction, value: float, gradient: Any) -> None:
        if not isinstance(self._rule, ImplicitRule):
            return super()._observe(function, value, gradient)
        slope = checks.vector(gradient, "gradient", self.domain.d)
        before = self._state.buffer.copy()
        try:
            self._rule.observe(self._state, function, value, slope, self.update)
        except BaseException:
            self._state.buffer[:] = before
            raise


def _choose_rule(
    domain: Domain, geometry: Geometry, anchor: Array, rate: Rate | float | None, stabilized: bool
) -> Rule:
    euclidean, eg = isinstance(geometry, Euclidean), is_eg(domain, geometry)
    if rate is None:
        rate, stabilized = AdaHedge() if eg else AdaGrad(), stabilized or not (euclidean and domain.bounded)
    if isinstance(rate, StronglyConvex):
        if stabilized or not euclidean:
            raise IncompatibleError(f"{rate} is for FTRL or plain OMD, with Euclidean() as the geometry.")
        return StronglyConvexRule(domain, anchor, rate.lam, lazy=False)
    if isinstance(rate, AdaGrad) and rate.diagonal:
        if stabilized or not euclidean:
            raise IncompatibleError(
                f"{rate} is a form of plain Euclidean OMD. Use OMD(domain, Euclidean(), rate=...), or AdaGrad()."
            )
        return DiagonalAdaGradRule(domain, anchor, rate)
    check_adahedge(domain, geometry, rate)
    if isinstance(rate, AdaHedge) and not stabilized:
        raise IncompatibleError(
            "Plain OMD cannot start at AdaHedge's infinite rate. Use stabilized=True, or FTRL."
        )
    if eg and (stabilized or isinstance(rate, float)):
        return FusedEGRule(domain, geometry, anchor, rate)
    return (StabilizedOMDRule if stabilized else OMDRule)(domain, geometry, anchor, rate)


def _choose_scheme(
    scheme: str, domain: Domain, geometry: Geometry, anchor: Array, rate: Rate | float | None
) -> Rule:
    if scheme == "implicit":
        if not isinstance(rate, float | InverseSqrt | None):
            raise IncompatibleError(f"The implicit scheme cannot use {rate}. Give a number, or InverseSqrt.")
        return ImplicitRule(OMDRule(domain, geometry, anchor, rate or InverseSqrt(1.0)), paced=rate is None)
    # At this scale no step of approximated EG can take more than half of a weight.
    rate = rate or AdaGrad(0.25)
    if isinstance(geometry, Euclidean | Mahalanobis):
        return _choose_rule(domain, geometry, anchor, rate, stabilized=False)
    if isinstance(rate, AdaHedge | StronglyConvex) or (isinstance(rate, AdaGrad) and rate.diagonal):
        raise IncompatibleError(
            f"The {scheme} scheme cannot use {rate}. Give a number, InverseSqrt or AdaGrad."
        )
    if is_eg(domain, geometry) or (isinstance(domain, Orthant) and isinstance(geometry, Entropy)):
        return MultiplicativeRule(domain, anchor, rate, squared=scheme == "reparameterized")
    if scheme == "reparameterized":
        return ReparameterizedRule(domain, geometry, anchor, rate)
    if not geometry.separable:
        raise IncompatibleError(
            f"The natural scheme needs a diagonal Hessian, which {geometry} lacks. Use scheme='explicit'."
        )
    return NaturalRule(domain, geometry, anchor, rate)
