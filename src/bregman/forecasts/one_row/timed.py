"""Rows with a time, and perhaps a series, that come in the order of their times.

A copy of the engine issues them. The state is told of them later and all at once, which gives the same numbers.
"""

import struct
import threading
from datetime import date, datetime, timedelta
from functools import partial
from math import inf, isfinite
from operator import itemgetter
from typing import Any

import numpy as np

from bregman import losses
from bregman.compiled.partial import with_arguments
from bregman.forecasts.engine.model import EngineModel
from bregman.forecasts.engine.row_arrays import RowArrays
from bregman.forecasts.one_row.untimed import resumed, unfit
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel, knowledge
from bregman.forecasts.schedule.jumps import SURE_STEPS
from bregman.forecasts.state import State
from bregman.forecasts.state.telling import tell
from bregman.forecasts.walk import take_turns

# The forecasts that may wait for the state.
_ROOM = 1 << 18
# Larger values might overflow in a loss, which must not be found out only later.
_LARGEST = 1e100


class TimedRows:
    """The first rows of ``arrays`` are the state's pending ones, and those from ``first`` on are new.

    ``unlearnt`` lists the rows whose outcomes the next time may use, and ``current`` has each series' row at ``now``.
    """

    @classmethod
    def after(cls, options: Options, state: State, panel: Panel, row: Any) -> "TimedRows | None":
        """None unless ``row`` is a plain dict that was issued at the state's latest time."""
        keys = [options.time, *([options.series] if state.by_series else [])]
        if type(row) is not dict or set(row) != {*keys, *state.names} or len(state.names) < 2:
            return None
        time = row[options.time]
        plain = type(time) in (int, float) if state.clock == "numbers" else isinstance(time, date)
        if (
            not plain
            or "zoned" in state.clock
            or panel.time is None
            or panel.time[0] != np.nanmax(state.steps.newest)
        ):
            return None
        waiting = state.learnt.pending
        issued = ((waiting.time == panel.time[0]) & ~np.isnan(waiting.predictions[:, 0])).any()
        if not issued or len(state.early) or isinstance(options.loss, losses.Loss):
            return None
        return cls(options, state, row, panel.time[0].item())

    def __init__(self, options: Options, state: State, row: dict[Any, Any], tick: float) -> None:
        model, waiting, d = state.learnt.model, state.learnt.pending, len(state.names)
        assert isinstance(model, EngineModel)
        self.options, self.state, self.lock, self.size = options, state, threading.Lock(), len(row)
        self.now, self.tick, self.forecasts = row[options.time], tick, itemgetter(*state.names)
        self.example = row.get(options.series)
        self.labels, self.numbers = state.given_labels(), dict[Any, int]()
        self.numbers |= {label: number for number, label in enumerate(self.labels)}
        self.widest = SURE_STEPS * float(
            np.fmin.reduce(state.steps.widest, where=state.steps.widest > 0, initial=np.nan)
        )
        self.kind = losses.kind_of(options.loss_parts()[0])
        self.plain = self.kind in (losses.SQUARED, losses.ABSOLUTE, losses.PINBALL)

        waiting = waiting.take(~np.isnan(waiting.y))
        self.first = self.count = len(waiting)
        self.unlearnt = np.lexsort([np.maximum(waiting.time, waiting.late), waiting.series]).tolist()
        self.current = dict.fromkeys(np.flatnonzero(state.steps.newest == tick).tolist(), -1)
        self.most, room = 2 * len(self.labels) + 64, len(waiting) + _ROOM // d + 1
        self.negative = [*(state.learnt.series.negative < inf).tolist(), *[False] * self.most]

        self.X, self.y, self.times = np.empty((room, d)), np.empty(room), np.empty(room)
        self.series, self.notes = np.empty(room, np.uint32), np.empty((room, model.note_width))
        old, predictions = slice(len(waiting)), np.empty(room)
        self.X[old], self.y[old], self.times[old] = waiting.X[:, 0], waiting.y, waiting.made
        self.series[old], self.notes[old] = waiting.series, waiting.notes[:, 0]
        rows = RowArrays.one_step_ahead(self.X, self.y, self.series, self.times, self.notes, predictions)
        self.told, asked, self.turn = (
            np.empty(room, np.uint32),
            np.zeros(1, np.uint32),
            np.array([[0, 0, 1, 0, 0, 0]]),
        )
        hand = resumed(model, model.memory.resized(series=self.most), rows, self.told, asked).hand(0)
        self.issue = with_arguments(take_turns, hand.arguments(np.array([[0, 0, 0, 0, 1, 0]])))
        self.teach = with_arguments(take_turns, hand.arguments(self.turn))
        self.write, self.width = partial(struct.Struct(f"{d}d").pack_into, self.X.data), 8 * d
        self.views: list[Any] = [
            array.data for array in (self.y, self.times, self.series, asked, predictions)
        ]
        self.ticks: list[float] = []

    def play(self, row: Any, y: Any, learn: bool) -> float | None:
        with self.lock:
            options, at, (outcomes, times, owners, asked, predictions) = self.options, self.count, self.views
            try:
                if type(row) is not dict or len(row) != self.size or at == len(times):
                    return None
                x, time, label = self.forecasts(row), row[options.time], row.get(options.series)
                self.write(at * self.width, *x)
                outcomes[at] = y
                if type(time) is not type(self.now) or type(label) is not type(self.example):
                    return None
                series = self.numbers.get(label)
            except (KeyError, TypeError, OverflowError, struct.error):
                return None
            if not (abs(sum(x)) < _LARGEST or any(map(isfinite, x))) or (learn and not abs(y) < _LARGEST):
                return None
            if not self.plain and (self.kind == losses.PERCENTAGE or unfit(self.kind, x, y if learn else 0)):
                return None
            if (series is None and (series := self._admit(label)) is None) or (
                time != self.now and not self._advance(time)
            ):
                return None
            if (earlier := self.current.get(series)) is None:
                times[at], owners[at], asked[0] = self.tick, series, at
                if self.issue() >= 0 or not abs(predictions[at]) < _LARGEST:
                    return None
                self.count, self.current[series] = at + 1, at
                self.ticks.append(self.tick)
            elif (
                earlier >= 0
                and outcomes[earlier] != outcomes[earlier]
                and self.X[earlier].tolist() == list(x)
            ):
                at, outcomes[earlier] = earlier, y
            else:
                return None
            if learn:
                self.unlearnt.append(at)
            prediction: float = predictions[at]
            if options.minimum is not None:
                return max(prediction, options.minimum)
            floored = prediction < 0 and not (self.negative[series] or any(value < 0 for value in x))
            return 0.0 if floored else prediction

    def _admit(self, label: Any) -> int | None:
        """Number a new series, if a table would surely give it the same name."""
        plain = type(label) is int or (type(label) is str and label.isascii() and label.isidentifier())
        if not plain or len(self.labels) == self.most or str(label) in self.state.numbers:
            return None
        self.numbers[label] = len(self.labels)
        self.labels.append(label)
        return self.numbers[label]

    def _advance(self, time: Any) -> bool:
        """Move on to a later time, and learn from the outcomes before it."""
        if isinstance(time, datetime) and time.tzinfo:
            return False
        step = time - self.now
        tick = self.tick + step // timedelta(microseconds=1) if isinstance(step, timedelta) else time
        if not 0 < tick - self.tick <= self.widest:
            return False
        outcomes, _, owners, *_ = self.views
        for row in self.unlearnt:
            self.negative[owners[row]] |= outcomes[row] < 0
        self.told[: len(self.unlearnt)], self.turn[0, 1] = self.unlearnt, len(self.unlearnt)
        self.teach()
        self.now, self.tick, self.unlearnt, self.current = time, tick, [], {}
        return True

    def finish(self) -> State:
        state, new = self.state, slice(self.first, self.count)
        if self.count == self.first:
            return state
        import polars as pl

        X, series = self.X[new], self.series[new].view(np.int32)
        panel = Panel(
            y=self.y[new],
            names=state.names,
            read=lambda output, names, rows: X[rows],
            series=series if state.by_series else None,
            labels=pl.Series(self.labels, strict=False).gather(series) if state.by_series else None,
            time=np.array(self.ticks),
            knowledge=knowledge(self.options),
            clock=state.clock,
        )
        return tell(panel, state, self.options, remember=True, accept_jump=True)[1]
