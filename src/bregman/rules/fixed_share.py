"""Fixed share (Herbster and Warmuth, 1998): w ← (1 − α)·softmax(ln w − ηg) + α/d.

With δ = ⟨g, w⟩ + ln⟨w, exp(−ηg)⟩/η, the regret of T rounds against experts that switch k times is at most

    (ln d + k ln(d/α) − (T − 1 − k) ln(1 − α))/η + Σδ.
"""

import math
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.lanes import WIDTH, load, splat, store, sum_of
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Simplex
from bregman.errors import InputError
from bregman.rules.base import Rule, rule_struct
from bregman.rules.hedge import discount
from bregman.rules.memory import Memory, Shapes

ROUNDS, STABILITY = range(2)
# No weight falls below α/d. From here up that is far from underflow, so the weights can be the state.
_LEAST_SHARE = 1e-200


@rule_struct
class FixedSharePart(NamedTuple):
    rate: float
    spread: float
    scalars: Array
    weights: Array

    def step(self, g: Array, paid: float) -> int:
        low, masses = vectors.smallest(g), splat(0.0)
        for i in range(0, len(g), WIDTH):
            weights = load(self.weights, i) * discount(load(g, i) - low, self.rate)
            store(self.weights, i, weights)
            masses += weights
        mass = sum_of(masses)
        kept, floor = (1.0 - self.spread) / mass, self.spread / len(g)
        for i in range(0, len(g), WIDTH):
            store(self.weights, i, kept * load(self.weights, i) + floor)
        stability = paid - low + np.log(mass) / self.rate
        self.scalars[ROUNDS] += 1.0
        self.scalars[STABILITY] += 0.0 if stability < 0.0 else stability
        return OK if np.isfinite(stability) else OVERFLOW


class FixedShareRule(Rule):
    """The rule, at a constant rate."""

    scalars = ("rounds", "stability")

    def __init__(self, d: int, rate: float, share: float) -> None:
        if share < _LEAST_SHARE:
            raise InputError(f"share must be at least {_LEAST_SHARE:g}. For none, use FTRL on a Simplex.")
        self.domain, self.rate, self.share = Simplex(d), rate, share

    def arrays(self) -> Shapes:
        return {}

    def begin(self, memory: Memory) -> None:
        memory["weights"] = 1 / self.domain.d

    def struct(self, memory: Memory) -> FixedSharePart:
        return FixedSharePart(self.rate, self.share, memory.scalars, memory["weights"])

    def dual(self, memory: Memory) -> Array:
        return np.log(memory["weights"])

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        return self.switching_bound(memory, 0)

    def switching_bound(self, memory: Memory, switches: int) -> float:
        """The bound against every sequence of experts with at most that many switches."""
        chances, d = memory.number("rounds") - 1, self.domain.d
        if chances < 0:
            return 0.0
        stay, switch = -math.log1p(-self.share), math.log(d / self.share)
        price = math.log(d) + chances * stay + min(switches, chances) * max(switch - stay, 0.0)
        return price / self.rate + memory.number("stability")
