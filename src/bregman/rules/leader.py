"""Follow the Leader on linear losses. Its regret can grow linearly, so it has no certificate."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Domain
from bregman.domains.vertices import VertexPart
from bregman.rules.base import Rule, rule_part
from bregman.rules.memory import Memory, Shapes


@rule_part
class LeaderPart(NamedTuple):
    vertex: VertexPart
    weights: Array
    total: Array
    start: Array

    def step(self, g: Array, paid: float) -> int:
        vectors.add_scaled(self.total, 1.0, g, self.total)
        if not vectors.all_finite(self.total):
            return OVERFLOW
        vectors.copy(self.start, self.weights)
        self.vertex.minimize(self.total, self.weights)
        return OK


class Leader(Rule):
    """Play a minimizer of the sum of the losses so far, on a bounded domain."""

    def __init__(self, domain: Domain, start: Array) -> None:
        self.domain, self.start = domain, start

    def arrays(self) -> Shapes:
        return {"total": (self.domain.d,)}

    def begin(self, memory: Memory) -> None:
        memory["weights"] = self.start

    def part(self, memory: Memory) -> LeaderPart:
        return LeaderPart(self.domain.vertex(), memory["weights"], memory["total"], self.start)

    def dual(self, memory: Memory) -> Array:
        return -memory["total"]

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        return np.inf
