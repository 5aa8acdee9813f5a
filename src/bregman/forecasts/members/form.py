"""Weights that fall with the fourth power of each forecaster's recent loss.

The other members weigh a loss against the usual one, and so leave a little weight on a forecaster who is a thousand
times worse than the best. This one drops it within a few rounds.
"""

from collections.abc import Mapping
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.lanes import WIDTH, load_whole, maximum, store_whole
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members.base import Lesson, Member, News, Occasion
from bregman.forecasts.memory import LINEAR, SQUARES, Layout, Layouts, Scope

_FADING = 0.85
# The floor keeps a few exact hits from taking all the weight.
_LEAST_LOSS = 1e-3


@jit_struct
class FormStruct(NamedTuple):
    """A series keeps fading sums of each forecaster's loss less the median's, and of the median's."""

    excess: Array
    median: Array

    def learn(self, lesson: Lesson) -> None:
        excess, kept = self.excess[lesson.series], lesson.kept * (_FADING if lesson.opens else 1.0)
        self.median[lesson.series, 0] = kept * self.median[lesson.series, 0] + lesson.loss
        for i in range(0, len(excess), WIDTH):
            own = load_whole(lesson.moments[SQUARES], i) - 2.0 * load_whole(lesson.moments[LINEAR], i)
            store_whole(excess, i, kept * load_whole(excess, i) + own)

    def share(self, news: News, solver: Solver) -> None:
        pass

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        excess, median = self.excess[occasion.series], self.median[occasion.series, 0]
        if occasion.first and median > 0.0:
            for i in range(0, len(excess), WIDTH):
                inverse = 1.0 / maximum(1.0 + load_whole(excess, i) / median, _LEAST_LOSS)
                store_whole(weights, i, (inverse * inverse) * (inverse * inverse))
        elif occasion.first:
            vectors.fill(weights, 0.0)
        return occasion.first


class Form(Member):
    """The Python half."""

    name, start, fills = "form", 0.0, True

    def layouts(self) -> Layouts:
        return {"excess": Layout(Scope.SERIES, ("forecaster",)), "median": Layout(Scope.SERIES, (1,))}

    def struct(self, arrays: Mapping[str, Array]) -> FormStruct:
        return FormStruct(arrays["excess"], arrays["median"])
