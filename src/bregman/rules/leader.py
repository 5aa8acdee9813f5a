"""Follow the Leader. Its regret can grow linearly, unless the losses are curved.

If the first t losses together are Λ_t-strongly convex, the regret is at most Σ‖g_t‖²/(2Λ_t).
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Domain
from bregman.domains.vertices import VertexPart
from bregman.geometries import Euclidean
from bregman.rules.base import Rule, rule_struct
from bregman.rules.memory import Memory, Shapes

CURVATURE, COST = range(2)


@rule_struct
class LeaderPart(NamedTuple):
    """For linear losses."""

    vertex: VertexPart
    scalars: Array
    weights: Array
    total: Array
    start: Array

    def step(self, g: Array, paid: float) -> int:
        self.scalars[COST] = np.inf
        vectors.add_scaled(self.total, 1.0, g, self.total)
        if not vectors.all_finite(self.total):
            return OVERFLOW
        vectors.copy(self.start, self.weights)
        self.vertex.minimize(self.total, self.weights)
        return OK


class Leader(Rule):
    """Play a minimizer of the sum of the losses so far.

    ``promised`` is the strong convexity that the user vouches for in losses given as functions.
    """

    scalars = ("curvature", "cost")
    geometry = Euclidean()
    steady = True

    def __init__(self, domain: Domain, start: Array, promised: float = 0.0) -> None:
        self.domain, self.start, self.promised = domain, start, promised
        self.compiled = domain.vertex() is not None and domain.bounded

    def arrays(self) -> Shapes:
        return {"total": (self.domain.d,)}

    def begin(self, memory: Memory) -> None:
        memory["weights"] = self.start

    def struct(self, memory: Memory) -> LeaderPart:
        return LeaderPart(
            self.domain.vertex(), memory.scalars, memory["weights"], memory["total"], self.start
        )

    def book(self, memory: Memory, sizes: Array, curvature: float) -> None:
        """Count rounds that were solved for, whose gradients have these norms."""
        totals = memory.number("curvature") + curvature * np.arange(1, len(sizes) + 1)
        memory["cost"] += np.sum(sizes * sizes / (2 * totals), where=sizes > 0)
        memory["curvature"], memory["total"] = totals[-1], 0.0

    def dual(self, memory: Memory) -> Array:
        return -memory["total"] if memory["total"].any() else memory["weights"].copy()

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        return memory.number("cost") if memory.number("curvature") else np.inf
