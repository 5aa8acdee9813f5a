"""Follow the Leader. Its regret can grow linearly, unless the losses are curved.

If the first t losses together are Λ_t-strongly convex, the regret is at most Σ‖g_t‖²/(2Λ_t).
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Domain
from bregman.domains.base import checked_domain
from bregman.domains.vertices import LinearMinimizer
from bregman.geometries import Euclidean
from bregman.learners.full_losses.learner import FullLossLearner, FullLossRule
from bregman.learners.rule import rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record


class FTLScalars(Record):
    curvature: float
    """Λ."""
    cost: float
    """The bound."""


@rule_struct
class FTLStruct(NamedTuple):
    """For linear losses."""

    vertex: LinearMinimizer
    scalars: Ref[FTLScalars]
    weights: Array
    total: Array
    start: Array

    def step(self, g: Array, linear_loss: float) -> int:
        self.scalars[0].cost = np.inf
        vectors.add_scaled(self.total, 1.0, g, self.total)
        if not vectors.all_finite(self.total):
            return OVERFLOW
        vectors.copy(self.start, self.weights)
        self.vertex.minimize(self.total, self.weights)
        return OK


class FTLRule(FullLossRule):
    """Play a minimizer of the sum of the losses so far."""

    scalars = FTLScalars
    geometry = Euclidean()

    def __init__(self, domain: Domain, start: Array, promised: float = 0.0) -> None:
        self.domain, self.start, self.promised = domain, start, promised
        self.compiled = domain.vertex() is not None and domain.bounded

    def arrays(self) -> Shapes:
        return {"total": (self.domain.d,)}

    def initialize(self, state: StateBuffer) -> None:
        state["weights"] = self.start

    def struct(self, state: StateBuffer) -> FTLStruct:
        return FTLStruct(
            self.domain.vertex(),
            as_record(state.scalars, FTLScalars),
            state["weights"],
            state["total"],
            self.start,
        )

    def book(self, state: StateBuffer, sizes: Array, curvature: float) -> None:
        totals = state.number("curvature") + curvature * np.arange(1, len(sizes) + 1)
        state["cost"] += np.sum(sizes * sizes / (2 * totals), where=sizes > 0)
        state["curvature"], state["total"] = totals[-1], 0.0

    def dual(self, state: StateBuffer) -> Array:
        return -state["total"] if state["total"].any() else state["weights"].copy()

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return state.number("cost") if state.number("curvature") else np.inf


class FTL(FullLossLearner):
    """Follow the Leader: play the decision with the least total loss so far.

    On linear losses its regret can grow with every round. It has a bound only where ``l2`` curves every
    loss. It keeps the past losses as ``FTRL`` does with ``linearize=False``, and starts nearest the origin.

    Parameters
    ----------
    domain : Domain
        Where decisions lie.
    """

    def __init__(self, domain: Domain) -> None:
        super().__init__(FTLRule(domain, checked_domain(domain).center(Euclidean())), domain=domain)
