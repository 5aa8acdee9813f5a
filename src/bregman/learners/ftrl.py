"""Follow the Regularized Leader on linearized losses, in any geometry.

With the link f = ∇F and the anchor a, a round takes three steps, which are the last three lines of ``step``:

    1. step in the dual space    θ = f(a) − η Σg
    2. map back                  y = ∇F*(θ)
    3. project                   w = the point of the domain with the least D(w, y)

``mirror_rule`` states the bound, and ``eg`` is a fast path for entropy on the plain simplex.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH, load, store
from bregman.compiled.status import OK
from bregman.domains import Domain
from bregman.domains.maps import MirrorMap
from bregman.errors import IncompatibleError
from bregman.geometries import Euclidean, Geometry
from bregman.geometries.base import GeometryStruct
from bregman.learners.eg import FusedEGRule
from bregman.learners.ftl import FTLRule
from bregman.learners.full_losses.learner import FullLossLearner
from bregman.learners.full_losses.regularized import FullLossFTRLRule
from bregman.learners.mirror_rule import (
    DescentRule,
    MirrorScalars,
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
from bregman.learners.state import Ref, StateBuffer, as_record
from bregman.learners.strongly_convex import StronglyConvexRule
from bregman.rates import AdaGrad, AdaHedge, Rate, Schedule, StronglyConvex


@rule_struct
class FTRLStruct(NamedTuple):
    """``origin`` is the array ``dual``. With ``link`` in its place, the same steps are stabilized OMD."""

    mirror: MirrorMap
    certificate: "FTRLCertificate"
    weights: Array
    dual: Array
    link: Array
    origin: Array
    anchor_link: Array

    def step(self, g: Array, linear_loss: float) -> int:
        rate, next_rate = self.certificate.book_round(self.mirror, g, self.weights, self.link)
        if rate == np.inf:
            return stay(self.certificate.scalars[0])

        dual_step(self.origin, g, rate, next_rate, self.anchor_link, self.dual)  # 1. step in the dual space
        point = map_back(self.dual, self.link)  # 2. map back
        return project(self.mirror, point, self.weights)  # 3. project

    def apply_hint(self, hint: Array) -> int:
        scalars, theta = self.certificate.scalars[0], self.certificate.mirror_step_link
        scalars.hinted = 1.0
        if scalars.rate == np.inf:
            return OK
        vectors.copy(hint, self.certificate.hint)
        vectors.add_scaled(self.origin, -scalars.rate, hint, theta)
        return self.mirror.apply(theta, self.weights)


@jitable
def dual_step(theta: Array, g: Array, rate: float, next_rate: float, anchor_link: Array, out: Array) -> None:
    """γ(θ − ηg) + (1 − γ)f(a), with γ = η′/η. That takes f(a) − ηΣg to f(a) − η′(Σg + g)."""
    kept = next_rate / rate
    for i in range(0, len(g), WIDTH):
        store(out, i, kept * (load(theta, i) - rate * load(g, i)) + (1.0 - kept) * load(anchor_link, i))


@jit_struct
class FTRLCertificate(NamedTuple):
    """The rate and the sums behind the bound. δ needs the step that mirror descent would have taken."""

    geometry: GeometryStruct
    schedule: Schedule
    scalars: Ref[MirrorScalars]
    hint: Array
    mirror_step: Array
    mirror_step_link: Array

    def book_round(self, mirror: MirrorMap, g: Array, w: Array, link: Array) -> tuple[float, float]:
        """Count a round that was played at ``w``. Return its rate, and that of the next."""
        scalars = self.scalars[0]
        size, hint_error = measure(self.geometry, scalars, g, self.hint)
        rate = open_round(self.schedule, scalars, size, False)
        if rate == np.inf:
            return rate, rate
        vectors.add_scaled(link, -rate, g, self.mirror_step_link)
        # FTRL can go on where that step does not exist, but it loses its bound.
        exists = mirror.apply(self.mirror_step_link, self.mirror_step) == OK
        stability = stability_term(self.geometry, g, rate, w, link, self.mirror_step) if exists else np.inf
        return rate, close_round(self.schedule, scalars, rate, stability, hint_error)


class FTRLRule(DescentRule):
    """The rule, at any rate that does not rise."""

    def struct(self, state: StateBuffer) -> FTRLStruct:
        d, scalars = self.domain.d, as_record(state.scalars, MirrorScalars)
        return FTRLStruct(
            self.domain.mirror(self.geometry),
            FTRLCertificate(
                self.geometry.struct(d), self.schedule, scalars, state["hint"], aligned(d), aligned(d)
            ),
            state["weights"],
            state["dual"],
            state["link"],
            state["dual" if self.lazy else "link"],
            self.anchor_link,
        )


class FTRL(FullLossLearner):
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
    >>> from bregman import Simplex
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
        rate, start = checked_arguments(domain, rate, start)
        rule = _choose_rule(*setting(domain, geometry, start), rate, bool(linearize))
        super().__init__(
            rule, domain=domain, geometry=geometry, rate=rate, start=start, linearize=bool(linearize)
        )


def _choose_rule(
    domain: Domain, geometry: Geometry, anchor: Array, rate: Rate | float | None, linearize: bool
) -> Rule:
    if isinstance(rate, StronglyConvex):
        if not isinstance(geometry, Euclidean):
            raise IncompatibleError(f"{rate} is for FTRL or plain OMD, with Euclidean() as the geometry.")
        if linearize:
            return StronglyConvexRule(domain, anchor, rate.lam, lazy=True)
        return FTLRule(domain, anchor, rate.lam)
    if isinstance(rate, AdaGrad) and rate.diagonal:
        raise IncompatibleError(
            f"{rate} is a form of plain Euclidean OMD. Use OMD(domain, Euclidean(), rate=...), or AdaGrad()."
        )
    if not linearize:
        if isinstance(rate, AdaHedge):
            raise IncompatibleError("AdaHedge() is for linearized losses. Use AdaGrad(), or linearize=True.")
        return FullLossFTRLRule(domain, geometry, anchor, rate or AdaGrad())
    check_adahedge(domain, geometry, rate)
    if is_eg(domain, geometry):
        return FusedEGRule(domain, geometry, anchor, rate or AdaHedge())
    return FTRLRule(domain, geometry, anchor, rate or AdaGrad())
