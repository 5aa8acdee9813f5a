"""A fast path for ``Combiner.update`` and ``predict``: one plain row, with no time, of a single series.

It calls the same compiled loop as the stages do, on arguments that are built once. Whatever it is not sure of
it leaves to them, so the results and the errors are theirs.
"""

import struct
import threading
from functools import partial
from math import nan
from operator import itemgetter
from typing import Any

import numpy as np

from bregman import losses
from bregman.checks import readonly
from bregman.compiled.partial import with_arguments
from bregman.compiled.status import OK
from bregman.forecasts import loop
from bregman.forecasts.options import Options
from bregman.forecasts.run import GONE
from bregman.forecasts.state import State
from bregman.forecasts.streams import StreamModel


def suits(options: Options, state: State) -> bool:
    """Whether each row is simply the next round of one stream."""
    simple = not (options.delay or options.shared or state.by_series or state.by_level)
    return simple and state.clock == "rows" and len(options.quantiles or ()) < 2


class Rounds:
    """Valid for as long as nothing else changes ``state``. Memory views are quicker to index than arrays."""

    def __init__(self, options: Options, state: State) -> None:
        assert isinstance(state.model, StreamModel)
        d, loss, memory = len(state.names), options.loss_parts()[0], state.model.memories[0]
        self.state, self.d, self.lock = state, d, threading.Lock()
        self.by_name = itemgetter(*state.names) if d > 1 else None
        self.kind = losses.kind_of(loss)
        self.classifies = self.kind in (losses.LOGISTIC, losses.HINGE, losses.LOG)
        self.ordinary = False
        # The forecasts, the outcome and the prediction lie side by side, so that one call writes them all.
        cells, trial, none = np.empty(d + 2), np.empty_like(memory), np.empty((0, 0))
        self.write = partial(struct.Struct(f"{d + 2}d").pack_into, cells.data, 0)
        self.cells: Any = cells.data
        self.memory, self.trial, self.last = memory[0].data, trial[0].data, state.series.last.data
        arguments = (
            *loop.workspace(state.model.method),
            loss,
            readonly(cells[None, :d]),
            readonly(cells[d:-1]),
            loop.Turns(np.arange(2)),
            loop.RowOutputs(cells[-1:], np.zeros(1, np.uint8), np.zeros(1, bool), none, none),
            loop.FinalStates(memory, trial, trial, np.empty((1, d))),
        )
        self.loop = with_arguments(loop.play, arguments)

    def play(self, row: Any, y: Any, learn: bool) -> float | None:
        """The prediction, or None if this row needs the stages. The state moves on only with ``learn``."""
        kind = type(row)
        with self.lock:
            try:
                if kind is dict and self.by_name and len(row) == self.d:
                    row = self.by_name(row)
                elif kind is np.ndarray and row.ndim == 1:
                    row = row.tolist()
                elif kind is not list and kind is not tuple:
                    return None
                self.write(*row, y, nan)
                total = sum(row)
            except (KeyError, TypeError, OverflowError, struct.error):
                return None
            if (learn and y != y) or (self.classifies and self._unfit(row, y if learn else 0)):
                return None
            status, prediction = self.loop()[0], self.cells[-1]
            if status != OK or prediction != prediction:
                return None
            if learn:
                self.memory[:] = self.trial
                self.last[0] = self.state.rows_seen
                self.state.rows_seen += 1
                if not self.ordinary or total != total:
                    self._count()
            return float(prediction)

    def _unfit(self, row: Any, y: float) -> bool:
        return y not in (0, 1) or (self.kind == losses.LOG and any(value < 0 or value > 1 for value in row))

    def _count(self) -> None:
        """What the state keeps about absent forecasters and pending rows, of which there are seldom any."""
        state = self.state
        state.series.learnt[0] = True
        state.pending.age[:] += 1
        state.pending.waited[:] += 1
        state.absences = np.isnan(self.cells[: self.d]) * np.minimum(state.absences + 1, GONE)
        self.ordinary = not (state.absences.any() or len(state.pending))
