"""One set of weights for each band of horizons, learnt from that band's rows in all series."""

from collections.abc import Mapping
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.forecasts.engine.moments import blend
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members.base import (
    MOMENTS,
    Lesson,
    Member,
    News,
    Occasion,
    PanelMoments,
    panel_layouts,
)
from bregman.forecasts.memory import Layout, Layouts, Scope

# What a round leaves of the past, and the share of all rows that joins a band's own.
_FADING, _PANEL_SHARE = 0.97, 0.25


@jit_struct
class HorizonStruct(NamedTuple):
    panel: PanelMoments
    bands: Array
    chosen: Array

    def learn(self, lesson: Lesson) -> None:
        pass

    def share(self, news: News, solver: Solver) -> None:
        kept = self.panel.absorb(news)
        for band in range(len(self.bands) if self.panel.rows() > 0.0 else 0):
            blend(kept, self.bands[band], 1.0, news.by_band[band], self.bands[band])
            blend(1.0, self.bands[band], _PANEL_SHARE, self.panel.moments, solver.tableau)
            solver.solve(self.panel.ridge(news), self.chosen[band])

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        if occasion.new_band:
            vectors.copy(self.chosen[occasion.band], weights)
        return occasion.new_band


class Horizon(Member):
    """The Python half."""

    name = "horizon"

    def layouts(self) -> Layouts:
        return panel_layouts() | {
            "bands": Layout(Scope.PANEL, ("band", *MOMENTS)),
            "chosen": Layout(Scope.CHOICE, ("band", "forecaster")),
        }

    def struct(self, arrays: Mapping[str, Array]) -> HorizonStruct:
        panel = PanelMoments(_FADING, arrays["panel"], arrays["rounds"])
        return HorizonStruct(panel, arrays["bands"], arrays["chosen"])
