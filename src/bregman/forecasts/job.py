"""One call's work: line a batch up with the state, play it, and work out what the state becomes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.compiled import status
from bregman.compiled.threads import in_threads
from bregman.errors import InputError
from bregman.forecasts import pending, schedule
from bregman.forecasts.batch import Batch
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Rows, in_blocks
from bregman.forecasts.state import State, lane_keys, new_series
from bregman.forecasts.sweep import PIECE, Ends, Sheets, sweep


class Played(NamedTuple):
    """The loop's results, each with the output as its first axis."""

    sheets: Sheets
    ends: Ends


class Job:
    """The rows of a batch and the pending rows of its series, in the order of their lanes.

    It copies what it needs from the state, so it can be played again after the state has moved on.
    ``labels`` names the series to look at if the batch is empty.
    """

    def __init__(self, options: Options, state: State, batch: Batch, labels: list[Any] | None = None) -> None:
        self.options, self.batch, self.names, self.method = options, batch, state.names, state.method
        self.losses, self.by_cutoff = options.loss_parts(), state.by_cutoff
        self.several_series = len(state.labels) > 1
        _check_outcomes(self.losses[0], batch)
        rows, found, self.as_given = schedule.in_order(batch, state.rows_seen)
        self.labels = labels or found
        numbers = state.identify(self.labels)
        self.series = state.series.join(new_series(len(state.labels), numbers.max() + 1)).take(numbers)
        self.several_series |= bool(numbers.any())
        self.resumed = bool((numbers < len(state.labels)).any())
        self.new_labels = (
            [self.labels[k] for k in np.flatnonzero(numbers >= len(state.labels))] if state.labels else []
        )
        self.older_labels, self.unused = list(state.labels) if self.new_labels else [], state.unused

        local = np.full(max(len(state.labels), numbers.max() + 1), -1)
        local[numbers] = np.arange(len(numbers))
        waiting = state.pending.take(local[state.pending.series] >= 0)
        self.pending = waiting.but(series=local[waiting.series])
        self.rows = self._line_up(rows) if self.resumed or self.by_cutoff else rows
        self.schedule = schedule.plan(self.rows, self.series.horizons, options.delay, self.by_cutoff)

        self.held = np.flatnonzero(self.rows.held >= 0) if len(self.pending) else np.empty(0, np.int64)
        self.revised = self._restore_forecasts() if len(self.held) else 0
        places = state.find_lanes(lane_keys(self.series)) if self.resumed else np.empty(0, np.int64)
        self._old_lanes, self._old_memories = (
            np.flatnonzero(places >= 0),
            state.memories[:, places[places >= 0]],
        )

    @cached_property
    def X(self) -> Array:
        """The forecasts by output, row and forecaster."""
        return self.batch.forecasts(len(self.losses), self.names, None if self.as_given else self.rows.source)

    def _reader(self, output: int) -> Callable[[slice], Array]:
        """A large new table is read piece by piece, since a whole copy takes longer to allocate than to fill."""
        if self.resumed or len(self.rows) * len(self.names) <= PIECE:
            X = self.X
            return lambda rows: X[output, rows]
        source = self.rows.source
        return lambda rows: self.batch.read(output, self.names, rows if self.as_given else source[rows])

    def _line_up(self, rows: Rows) -> Rows:
        """Bring in the pending rows, and drop those whose time has passed."""
        if self.by_cutoff and len(self.pending):
            self.pending = pending.forget_revised(self.pending, rows)
        if self.by_cutoff and self.batch.cutoff is None:
            rows = pending.imply_cutoffs(rows, self.pending, self.series.last, self.series.learnt)
        if len(self.pending) or (self.by_cutoff and self.batch.cutoff is None):
            rows = pending.merge(rows, self.pending)
        learnt, last = self.series.learnt[rows.series], self.series.last[rows.series]
        if self.by_cutoff:
            rows = schedule.share_outcomes(rows)
            passed = (learnt & (rows.cutoff < last)) | (rows.cutoff >= rows.time)
        else:
            passed = learnt & (rows.time <= last)
        passed &= rows.held < 0
        self.as_given &= not (self.by_cutoff or len(self.pending) or passed.any())
        rows = rows.take(~passed) if passed.any() else rows
        if self.by_cutoff:
            rows = schedule.by_horizon(rows)
            np.maximum.at(self.series.horizons, rows.series, rows.horizon + 1)
        return rows

    def _restore_forecasts(self) -> int:
        """Put back the forecasts that pending rows were predicted from, and count the rows that now give others."""
        issued, sent = self.pending.X[self.rows.held[self.held]].swapaxes(0, 1), self.X[:, self.held]
        self.X[:, self.held] = issued
        return int((~np.isnan(sent) & ~np.isclose(sent, issued, rtol=1e-9, atol=0)).any(axis=(0, 2)).sum())

    def play(self, *, remember: bool = False, weights: bool = False) -> Played:
        """Run the loop. With ``remember``, keep all that rows which stay pending will need."""
        outputs, count, d = len(self.losses), len(self.rows), len(self.names)
        lanes = len(self.schedule.starts) - 1
        waits = remember and (not self.schedule.immediate or bool(np.isnan(self.rows.y).any()))
        notes = waits or len(self.held) or not self.schedule.immediate
        sheets = Sheets(
            _tiled(np.array(np.nan), outputs, count),
            np.zeros((outputs, count), np.uint8),
            np.zeros((outputs, count if notes else 0, 1 + self.method.note_width)),
            np.full((outputs, count if weights or waits else 0, d), np.nan),
        )
        for name, sheet in sheets._asdict().items():
            if len(self.held) and sheet.shape[1]:
                sheet[:, self.held] = vars(self.pending)[name][self.rows.held[self.held]].swapaxes(0, 1)
        states = _tiled(self.method.memory().buffer, outputs, lanes)
        states[:, self._old_lanes] = self._old_memories
        ends = Ends(
            states,
            states if self.schedule.immediate else np.empty_like(states),
            np.empty((outputs, lanes, d)),
        )
        for k, loss in enumerate(self.losses):
            parts = Sheets(*(sheet[k] for sheet in sheets)), Ends(*(end[k] for end in ends))
            code, row = sweep(self.method, loss, self._reader(k), self.rows.y, self.schedule, *parts)
            if code:
                # Reading a whole table names any infinite value, but an array is not read.
                self.batch.refuse_infinite(self.X[k], self.names)
                source = self.rows.source[row]
                raise status.failure(
                    code, f"Learning from {self.batch.place(source) if source >= 0 else 'a pending row'}"
                )
        return Played(sheets, ends)

    def commit(self, played: Played, state: State) -> None:
        """Move ``state`` on. ``played`` must have remembered."""
        rows, sheets = self.rows, played.sheets
        done = self.schedule.due() & ~np.isnan(rows.y)
        learnt = done & ~np.isnan(sheets.predictions).all(axis=0)
        series = self.series.but(
            learnt=self.series.learnt.copy(),
            last=self.series.last.astype(np.result_type(self.series.last, rows.time)),
        )
        taught, times = rows.series[learnt], rows.time[learnt]
        first = ~series.learnt[taught]
        series.last[taught[first]], series.learnt[taught] = times[first], True
        np.maximum.at(series.last, taught, times)

        so_far = np.cumsum(learnt)
        age = so_far[self.schedule.starts[1:][self.schedule.lane_of_rows()] - 1] - so_far
        age[self.held] += self.pending.age[rows.held[self.held]]
        stays = np.flatnonzero(~done & (age < pending.PATIENCE))
        # With no row to keep, any array of that width spares reading the forecasts again.
        issued: dict[str, Any] = {**sheets._asdict(), "X": self.X if len(stays) else sheets.weights}
        waiting = (
            rows.but(age=age)
            .take(stays)
            .but(**{name: sheet[:, stays].swapaxes(0, 1) for name, sheet in issued.items()})
        )
        state.record(
            self.labels, series, played.ends.states, waiting.but(series=series.series[waiting.series])
        )
        state.rows_seen += len(self.batch)

    def in_input_order(self, values: Any, fill: float = np.nan) -> Array:
        """Values that are by row on their first axis, for the rows of the batch."""
        if self.as_given:
            return np.asarray(values)
        # A spare last row takes the pending rows that the batch did not repeat.
        out, source = np.empty((len(self.batch) + 1, *values.shape[1:]), values.dtype), self.rows.source
        in_blocks(lambda rows: out[rows].fill(fill), len(out))
        in_blocks(lambda rows: out.__setitem__(source[rows], values[rows]), len(source))
        return out[:-1]


def _tiled(item: Array, outputs: int, count: int) -> Array:
    """``item`` for each output, ``count`` times. Threads share the cost of the fresh memory."""
    out, step = np.empty((outputs, count, *item.shape)), PIECE // item.size + 1
    in_threads(lambda start: np.copyto(out[:, start : start + step], item), range(0, count, step))
    return out


def _check_outcomes(loss: losses.LossPart, batch: Batch) -> None:
    name = batch.roles.target or "y"
    batch.refuse_infinite(batch.y[:, None], [name])
    kind = losses.kind_of(loss)
    if kind == losses.PERCENTAGE and not batch.y.all():
        raise InputError(
            f"{batch.place(int((batch.y == 0).argmax()))}, column {name!r}: the outcome is 0, where a "
            "percentage is undefined. Leave it empty, or use the absolute loss."
        )
    if kind in (losses.LOGISTIC, losses.HINGE):
        losses.check_outcomes(loss, batch.y[~np.isnan(batch.y)])
