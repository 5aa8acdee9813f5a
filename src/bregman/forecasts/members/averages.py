"""The plain mean and the plain median. Their share grows where learning does not pay."""

from collections.abc import Mapping
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members.base import Lesson, Member, News, Occasion


@jit_struct
class EvenStruct(NamedTuple):
    weight: float

    def learn(self, lesson: Lesson) -> None:
        pass

    def share(self, news: News, solver: Solver) -> None:
        pass

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        if occasion.first:
            vectors.fill(weights, self.weight)
        return occasion.first


class Mean(Member):
    """Equal weights."""

    name, start, fills = "mean", 0.0, True

    def struct(self, arrays: Mapping[str, Array]) -> EvenStruct:
        return EvenStruct(1.0)


class Median(Member):
    """No weights, so that all falls to the median."""

    name, start = "median", 0.0

    def struct(self, arrays: Mapping[str, Array]) -> EvenStruct:
        return EvenStruct(0.0)
