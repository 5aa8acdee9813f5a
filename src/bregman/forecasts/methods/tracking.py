"""Fixed share with no rate to choose."""

import math
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK
from bregman.learners.fixed_share import FixedShareRule, FixedShareScalars, FixedShareStruct
from bregman.learners.rule import rule_struct
from bregman.learners.state import Ref, StateBuffer, as_record

# Suits a best forecaster who changes about once in a hundred rounds.
SHARE = 0.01


class TrackingScalars(FixedShareScalars):
    root: float
    """The root of the summed squares of the gradients' ranges."""


@rule_struct
class TrackingStruct(NamedTuple):
    scalars: Ref[TrackingScalars]
    weights: Array

    def step(self, g: Array, linear_loss: float) -> int:
        root = self.scalars[0].root = math.hypot(
            self.scalars[0].root, vectors.largest(g) - vectors.smallest(g)
        )
        if root == 0.0:
            return OK
        price = math.log(len(g)) + (self.scalars[0].rounds + 1.0) * SHARE * math.log(len(g) / SHARE)
        return FixedShareStruct(math.sqrt(8.0 * price) / root, SHARE, self.scalars, self.weights).step(
            g, linear_loss
        )


class Tracking(FixedShareRule):
    """Each round takes the rate that would minimize the fixed-rate bound on the rounds so far.

    That bound does not cover a rate that moves, so there is none.
    """

    scalars = TrackingScalars

    def __init__(self, d: int) -> None:
        super().__init__(d, np.nan, SHARE)

    def struct(self, state: StateBuffer) -> TrackingStruct:  # type: ignore[override]
        return TrackingStruct(as_record(state.scalars, TrackingScalars), state["weights"])

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return np.inf
