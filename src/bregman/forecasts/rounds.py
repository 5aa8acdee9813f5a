"""A fast path for ``Combiner.update`` and ``predict``: one plain row, with no time, of a single series.

It calls the same compiled loop as the stages do, on arguments that are built once. Whatever it is not sure of
it leaves to them, so the results and the errors are theirs.
"""

import math
import struct
import threading
from operator import itemgetter
from typing import Any

import numpy as np

from bregman import losses
from bregman.checks import readonly
from bregman.compiled import bind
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
    """Valid for as long as nothing else changes ``state``."""

    def __init__(self, options: Options, state: State) -> None:
        assert isinstance(state.model, StreamModel)
        d, loss = len(state.names), options.loss_parts()[0]
        self.state, self.d, self.memory = state, d, state.model.memories[0]
        self.by_name = itemgetter(*state.names) if d > 1 else None
        self.labels_only = losses.kind_of(loss) in (losses.LOGISTIC, losses.HINGE, losses.LOG)
        self.probabilities = losses.kind_of(loss) == losses.LOG
        self.complete, self.waiting = not state.absences.any(), len(state.pending) > 0
        # The forecasts, the outcome and the prediction lie side by side, so that one call writes them all.
        self.cells, self.write = np.empty(d + 2), struct.Struct(f"{d + 2}d").pack_into
        self.trial, self.lock = np.empty_like(self.memory), threading.Lock()
        none = np.empty((0, 0))
        self.arguments = (
            *loop.workspace(state.model.method),
            loss,
            readonly(self.cells[None, :d]),
            readonly(self.cells[d:-1]),
            loop.Turns(np.arange(2)),
            loop.RowOutputs(self.cells[-1:], np.zeros(1, np.uint8), np.zeros(1, bool), none, none),
            loop.FinalStates(self.trial, self.trial, np.empty((1, d))),
        )
        self.loop = bind(loop.play, *self.arguments)

    def play(self, row: Any, y: Any, learn: bool) -> float | None:
        """The prediction, or None if this row needs the stages. The state moves on only with ``learn``."""
        kind = type(row)
        with self.lock:
            try:
                if kind is dict and self.by_name and len(row) == self.d:
                    row = self.by_name(row)
                elif kind is not list and kind is not tuple and not (kind is np.ndarray and row.ndim == 1):
                    return None
                self.write(self.cells, 0, *row, y, math.nan)
            except (KeyError, TypeError, OverflowError, struct.error):
                return None
            if self.probabilities and any(value < 0 or value > 1 for value in row):
                return None
            if learn and (y != y or (self.labels_only and y not in (0, 1))):
                return None
            self.trial[:] = self.memory
            if self.loop(*self.arguments)[0] != OK or math.isnan(prediction := self.cells.item(-1)):
                return None
            if learn:
                self.memory[:] = self.trial
                self._count(row)
            return float(prediction)

    def _count(self, row: Any) -> None:
        state = self.state
        state.series.learnt[0], state.series.last[0] = True, state.rows_seen
        state.rows_seen += 1
        if self.waiting:
            state.pending.age[:] += 1
            state.pending.waited[:] += 1
        if not self.complete or any(map(math.isnan, row)):
            state.absences = np.isnan(self.cells[: self.d]) * np.minimum(state.absences + 1, GONE)
            self.complete = not state.absences.any()
