"""Follow the regularized leader: the weights that minimize a series' loss plus that of a few mean rows of the panel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.forecasts.engine.moments import blend
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members.base import (
    OWN_MOMENTS,
    Lesson,
    Member,
    News,
    Occasion,
    PanelMoments,
    panel_layouts,
    panel_rows,
)
from bregman.forecasts.memory import ROWS, Layout, Layouts, Scope


@jit_struct
class LeaderStruct(NamedTuple):
    """With many forecasters, ``own`` is empty and every series plays the panel's weights, which are ``common``."""

    panel_rows: float
    panel: PanelMoments
    own: Array
    ridge: Array
    common: Array

    def learn(self, lesson: Lesson) -> None:
        own = self.own[lesson.series]
        blend(lesson.kept * (self.panel.fading if lesson.opens else 1.0), own, 1.0, lesson.moments, own)

    def share(self, news: News, solver: Solver) -> None:
        self.panel.absorb(news)
        self.ridge[0] = self.panel.ridge(news)
        if self.own.shape[1] == 0 and self.panel.rows() > 0.0:
            blend(1.0, self.panel.moments, 0.0, self.panel.moments, solver.tableau)
            solver.solve(self.ridge[0], self.common)

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        if not occasion.first:
            return False
        own = self.own[occasion.series]
        if len(own) and own[ROWS, 0] + self.panel.rows() > 0.0:
            share = panel_rows(self.panel_rows, own[ROWS, 0]) / max(self.panel.rows(), 1e-300)
            blend(1.0, own, share, self.panel.moments, solver.tableau)
            solver.solve(self.ridge[0] * (share if self.panel.rows() > 0.0 else 1.0), weights)
        else:
            vectors.copy(self.common, weights)
        return True


@dataclass
class Leader(Member):
    """Each round leaves ``fading`` of the past, and ``panel_rows`` mean rows of the panel join a young series."""

    name: str
    fading: float
    panel_rows: float

    def layouts(self) -> Layouts:
        return panel_layouts() | {
            "own": Layout(Scope.SERIES, OWN_MOMENTS),
            "ridge": Layout(Scope.CHOICE, (1,)),
            "common": Layout(Scope.CHOICE, ("forecaster",)),
        }

    def struct(self, arrays: Mapping[str, Array]) -> LeaderStruct:
        panel = PanelMoments(self.fading, arrays["panel"], arrays["rounds"])
        return LeaderStruct(self.panel_rows, panel, arrays["own"], arrays["ridge"], arrays["common"])
