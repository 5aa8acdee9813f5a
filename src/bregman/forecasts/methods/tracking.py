"""Fixed share with no rate to choose."""

import math
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK
from bregman.rules.base import rule_struct
from bregman.rules.fixed_share import ROUNDS, FixedSharePart, FixedShareRule
from bregman.rules.memory import Memory

# Suits a best forecaster who changes about once in a hundred rounds.
SHARE = 0.01
ROOT = len(FixedShareRule.scalars)


@rule_struct
class TrackingPart(NamedTuple):
    scalars: Array
    weights: Array

    def step(self, g: Array, paid: float) -> int:
        root = self.scalars[ROOT] = math.hypot(self.scalars[ROOT], vectors.largest(g) - vectors.smallest(g))
        if root == 0.0:
            return OK
        price = math.log(len(g)) + (self.scalars[ROUNDS] + 1.0) * SHARE * math.log(len(g) / SHARE)
        return FixedSharePart(math.sqrt(8.0 * price) / root, SHARE, self.scalars, self.weights).step(g, paid)


class Tracking(FixedShareRule):
    """Each round takes the rate that would minimize the fixed-rate bound on the rounds so far.

    That bound does not cover a rate that moves, so there is none.
    """

    scalars = (*FixedShareRule.scalars, "root")  # type: ignore[assignment]

    def __init__(self, d: int) -> None:
        super().__init__(d, np.nan, SHARE)

    def struct(self, memory: Memory) -> TrackingPart:  # type: ignore[override]
        return TrackingPart(memory.scalars, memory["weights"])

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        return np.inf
