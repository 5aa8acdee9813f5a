"""Exponential weights on each forecaster's own recent loss, in the series and in the panel.

They need few rounds to find the good ones among many, and take time and memory only in proportion to their number.
"""

from collections.abc import Mapping
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.forecasts.engine.moments import blend
from bregman.forecasts.engine.solver import Solver, exponential
from bregman.forecasts.members.base import (
    LOSS_MOMENTS,
    Lesson,
    Member,
    News,
    Occasion,
    PanelMoments,
    panel_layouts,
    panel_rows,
)
from bregman.forecasts.memory import PRESENT, ROWS, Layout, Layouts, Scope

_FADING, _PANEL_ROWS = 0.97, 10.0


@jit_struct
class HedgeStruct(NamedTuple):
    panel: PanelMoments
    own: Array

    def learn(self, lesson: Lesson) -> None:
        own = self.own[lesson.series]
        blend(lesson.kept * (_FADING if lesson.opens else 1.0), own, 1.0, lesson.moments, own)

    def share(self, news: News, solver: Solver) -> None:
        self.panel.absorb(news)

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        if not occasion.first:
            return False
        own = self.own[occasion.series]
        if own[ROWS, 0] + self.panel.rows() > 0.0:
            share = panel_rows(_PANEL_ROWS, own[ROWS, 0]) / max(self.panel.rows(), 1e-300)
            blend(1.0, own, share, self.panel.moments, solver.tableau[:PRESENT])
            exponential(solver.tableau, weights)
        else:
            vectors.fill(weights, 0.0)
        return True


class Hedge(Member):
    """The Python half."""

    name, fills = "hedge", True

    def layouts(self) -> Layouts:
        return panel_layouts(LOSS_MOMENTS) | {"own": Layout(Scope.SERIES, LOSS_MOMENTS)}

    def struct(self, arrays: Mapping[str, Array]) -> HedgeStruct:
        return HedgeStruct(PanelMoments(_FADING, arrays["panel"], arrays["rounds"]), arrays["own"])
