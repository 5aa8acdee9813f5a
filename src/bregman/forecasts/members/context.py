"""Weights for each value of a context column, shrunk to the value's in the panel, the series' and the panel's.

A value that is rare or new thus gets about the weights that the series has anyway.
"""

from collections.abc import Mapping
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.forecasts.engine.moments import blend
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members.base import (
    MOMENTS,
    OWN_MOMENTS,
    Lesson,
    Member,
    News,
    Occasion,
    PanelMoments,
    panel_layouts,
)
from bregman.forecasts.memory import ROWS, Layout, Layouts, Scope

# The mean rows that join those of a series and value: of the value in all series, of the series, and of the panel.
_VALUE_ROWS, _SERIES_ROWS, _PANEL_ROWS = 10.0, 0.5, 0.25


@jit_struct
class ContextStruct(NamedTuple):
    """A series has moments only for the values that it has met. ``met`` lists those, counting from 1."""

    column: int
    panel: PanelMoments
    values: Array
    news: Array
    met: Array
    own: Array
    ridge: Array

    def place(self, series: int, value: int) -> int:
        """Where the series keeps this value, or would."""
        place, met = 0, self.met[series]
        while place + 1 < len(met) and met[place] != 0.0 and met[place] != value + 1.0:
            place += 1
        return place

    def learn(self, lesson: Lesson) -> None:
        value = lesson.values[self.column]
        if value >= 0:
            blend(1.0, self.news[value], lesson.weight, lesson.moments, self.news[value])
            place = self.place(lesson.series, value)
            self.met[lesson.series, place], own = value + 1.0, self.own[lesson.series, place]
            blend(lesson.kept, own, 1.0, lesson.moments, own)

    def share(self, news: News, solver: Solver) -> None:
        self.panel.absorb(news)
        self.ridge[0] = self.panel.ridge(news)
        for value in range(len(self.values)):
            if self.news[value, ROWS, 0] > 0.0:
                blend(1.0, self.values[value], 1.0, self.news[value], self.values[value])

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        if self.panel.rows() == 0.0:
            vectors.fill(weights, 0.0)
            return True
        value, met, own = occasion.values[self.column], self.met[occasion.series], self.own[occasion.series]
        tableau, rows, places = solver.tableau, 1.0, len(met) if own.shape[1] else 0
        blend(_PANEL_ROWS / self.panel.rows(), self.panel.moments, 0.0, self.panel.moments, tableau)
        if value >= 0:
            blend(
                1.0,
                tableau,
                _VALUE_ROWS / (self.values[value, ROWS, 0] + _VALUE_ROWS),
                self.values[value],
                tableau,
            )
        for place in range(places):
            rows += own[place, ROWS, 0]
        ridge = self.ridge[0] * (tableau[ROWS, 0] + _SERIES_ROWS) / self.panel.rows()
        for place in range(places):
            blend(
                1.0,
                tableau,
                _SERIES_ROWS / rows + (1.0 if met[place] == value + 1.0 else 0.0),
                own[place],
                tableau,
            )
        solver.solve(ridge, weights)
        return True


class Context(Member):
    """``column`` is its place among a row's values. The user says that it matters, so it starts with a large share."""

    start, by_row = 8.0, True

    def __init__(self, column: int) -> None:
        self.name, self.column = f"context{column}", column

    def layouts(self) -> Layouts:
        return panel_layouts() | {
            "values": Layout(Scope.PANEL, ("value", *MOMENTS)),
            "news": Layout(Scope.NEWS, ("value", *MOMENTS)),
            "met": Layout(Scope.SERIES, ("own_value",)),
            "own": Layout(Scope.SERIES, ("own_value", *OWN_MOMENTS)),
            "ridge": Layout(Scope.CHOICE, (1,)),
        }

    def struct(self, arrays: Mapping[str, Array]) -> ContextStruct:
        panel = PanelMoments(1.0, arrays["panel"], arrays["rounds"])
        return ContextStruct(self.column, panel, *(arrays[name] for name in ContextStruct._fields[2:]))
