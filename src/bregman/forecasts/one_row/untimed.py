"""Plain rows, with no time, of a single series: each is simply the next round."""

import struct
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, nan
from operator import itemgetter
from typing import Any

import numpy as np

from bregman import losses
from bregman.checks import readonly
from bregman.compiled.partial import with_arguments
from bregman.compiled.status import OK
from bregman.forecasts.engine.model import EngineModel
from bregman.forecasts.engine.row_arrays import RowArrays
from bregman.forecasts.methods import loop
from bregman.forecasts.methods.streams import StreamModel
from bregman.forecasts.model import Model
from bregman.forecasts.options import Options
from bregman.forecasts.run import GONE
from bregman.forecasts.schedule.timeline import Timeline
from bregman.forecasts.state import State
from bregman.forecasts.walk import SHARE_ONLY, Walker, take_turns


def unfit(kind: int | None, row: Any, y: float) -> bool:
    """Whether a loss for labels might refuse this row."""
    return y not in (0, 1) or (kind == losses.LOG and any(value < 0 or value > 1 for value in row))


class Rounds:
    """Memory views are quicker to index than arrays.

    Attributes
    ----------
    cells : ndarray
        The forecasts, the outcome, the round and the prediction, side by side so that one call writes them all.
    steps : tuple
        Two calls that write the prediction, of which the second also learns. Each returns ``success`` if it worked.
    """

    steps: tuple[Callable[[], Any], Callable[[], Any]]
    success: Any

    def __init__(self, options: Options, state: State) -> None:
        self.state, self.d, self.lock = state, len(state.names), threading.Lock()
        self.by_name = itemgetter(*state.names) if self.d > 1 else None
        self.kind = losses.kind_of(options.loss_parts()[0])
        self.classifies = self.kind in (losses.LOGISTIC, losses.HINGE, losses.LOG)
        self.minimum, self.round, self.absences = options.minimum, state.rows_seen, state.absences
        self.ordinary, self.negative = not self.absences.any(), float(state.learnt.series.negative[0])
        # Below this, a prediction may need its floor.
        self.least = options.minimum if options.minimum is not None else 0.0 if self.negative == inf else -inf
        self.cells = np.zeros(self.d + 3)
        self.write = partial(struct.Struct(f"{self.d + 3}d").pack_into, self.cells.data, 0)
        self.view: Any = self.cells.data

    def play(self, row: Any, y: Any, learn: bool) -> float | None:
        kind = type(row)
        with self.lock:
            try:
                if kind is dict and self.by_name and len(row) == self.d:
                    row = self.by_name(row)
                elif kind is np.ndarray and row.ndim == 1:
                    row = row.tolist()
                elif kind is not list and kind is not tuple:
                    return None
                self.write(*row, y, self.round, nan)
                total = sum(row)
            except (KeyError, TypeError, OverflowError, struct.error):
                return None
            if (learn and y != y) or (self.classifies and unfit(self.kind, row, y if learn else 0)):
                return None
            if self.steps[learn]() != self.success or (prediction := self.view[-1]) != prediction:
                return None
            if prediction < self.least and (self.minimum is not None or not any(value < 0 for value in row)):
                prediction = self.least
            if learn:
                self.round += 1
                if not self.ordinary or total != total:
                    self.absences = np.isnan(self.cells[: self.d]) * np.minimum(self.absences + 1, GONE)
                    self.ordinary = not self.absences.any()
                if y < 0 and self.negative == inf:
                    self.negative, self.least = self.round - 1, -inf if self.minimum is None else self.least
            return prediction  # type: ignore[no-any-return]

    def finish(self) -> State:
        state, learnt, count = self.state, self.state.learnt, self.round - self.state.rows_seen
        if not count:
            return state
        last, negative = np.array([self.round - 1]), np.array([self.negative], float)
        series = learnt.series.but(learnt=learnt.series.learnt + count, last=last, negative=negative)
        waiting = learnt.pending.but(age=learnt.pending.age + count, waited=learnt.pending.waited + count)
        learnt = replace(learnt, model=self.model(), series=series, pending=waiting)
        return replace(state, learnt=learnt, rows_seen=self.round, absences=self.absences)

    def model(self) -> Model:
        """The model as it is now."""
        raise NotImplementedError


class RuleRounds(Rounds):
    """The loop works on a trial state, which is kept only if the round worked."""

    success = (OK, 0)

    def __init__(self, options: Options, state: State) -> None:
        super().__init__(options, state)
        assert isinstance(state.learnt.model, StreamModel)
        self.start, cells, d = state.learnt.model, self.cells, self.d
        self.memories, none = self.start.memories.copy(), np.empty((0, 0))
        trial = np.empty_like(self.memories[0])
        arguments = (
            *loop.workspace(self.start.method),
            options.loss_parts()[0],
            readonly(cells[None, :d]),
            readonly(cells[d : d + 1]),
            loop.Turns(np.arange(2)),
            loop.RowOutputs(cells[-1:], np.zeros(1, bool), none, none),
            loop.FinalStates(self.memories[0], trial, trial, np.empty((1, d))),
        )
        play, memory, tried = with_arguments(loop.play, arguments), self.memories[0, 0].data, trial[0].data

        def learn() -> Any:
            if (result := play()) == self.success:
                memory[:] = tried
            return result

        self.steps = play, learn

    def model(self) -> Model:
        return self.start.holding(self.start.horizons, self.memories)


class EngineRounds(Rounds):
    """The engine finds any fault before it changes anything."""

    success = -1

    def __init__(self, options: Options, state: State) -> None:
        super().__init__(options, state)
        assert isinstance(state.learnt.model, EngineModel)
        self.start, cells, d = state.learnt.model, self.cells, self.d
        zero, notes = np.zeros(1, np.uint32), np.empty((1, self.start.note_width))
        rows = RowArrays.one_step_ahead(
            cells[None, :d], cells[d : d + 1], zero, cells[d + 1 : d + 2], notes, cells[-1:]
        )
        self.walker = resumed(self.start, self.start.memory.resized(), rows, zero, zero)
        turns = np.array([[0, 0, 0, 0, 1, 0], [0, 1, 1, 0, 0, 0]])
        predict, learn = (
            with_arguments(take_turns, self.walker.hand(0).arguments(turns[:k])) for k in (1, 2)
        )
        self.steps = predict, learn

    def model(self) -> Model:
        self.walker.panels[0] = self.walker.panel.buffer
        self.walker.store()
        return replace(self.start, memory=replace(self.walker.memory, informed=self.round - 1.0))


def resumed(model: EngineModel, memory: Any, rows: RowArrays, told: Any, asked: Any) -> Walker:
    """A walker that is ready to predict, and whose turns index ``told`` and ``asked``."""
    none = np.empty(0, np.int64)
    timeline = Timeline(np.empty(0), told, none, asked, none, np.empty(0, bool), rows.places, len(rows.notes))
    walker = Walker(memory, 0, partial(model.setup.build, 0, rows), timeline)
    walker.panel.buffer[:] = walker.panels[0]
    walker.hand(0).take(SHARE_ONLY)
    return walker
