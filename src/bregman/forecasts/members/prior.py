"""The weights to start from. They have the whole share at first, and keep what the other members do not win."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members.base import Lesson, Member, News, Occasion
from bregman.forecasts.memory import Layout, Layouts, Scope


@jit_struct
class PriorStruct(NamedTuple):
    """A series may have weights of its ``own`` for each horizon. Where those are 0, the ``common`` ones serve."""

    common: Array
    own: Array

    def learn(self, lesson: Lesson) -> None:
        pass

    def share(self, news: News, solver: Solver) -> None:
        pass

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        own, d = self.own[occasion.series], len(self.common)
        has_own = occasion.horizon < len(own) and vectors.total(own[occasion.horizon, :d]) > 0.0
        vectors.copy(own[occasion.horizon, :d] if has_own else self.common, weights)
        return True


class Prior(Member):
    """``weights`` has one for each forecaster."""

    name, start, fills, by_row = "prior", 0.0, True, True

    def __init__(self, weights: Sequence[float]) -> None:
        self.weights = np.array(weights, dtype=np.float64)

    def layouts(self) -> Layouts:
        return {"own": Layout(Scope.SERIES, ("prior_horizon", "forecaster"))}

    def struct(self, arrays: Mapping[str, Array]) -> PriorStruct:
        return PriorStruct(self.weights, arrays["own"])
