"""The model behind every method but "pooled": each stream, a series at one horizon, has weights of its own."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array, readonly
from bregman.compiled import status
from bregman.compiled.threads import in_threads
from bregman.domains import Simplex
from bregman.errors import InputError
from bregman.forecasts import loop
from bregman.forecasts.methods import method_for
from bregman.forecasts.methods.base import SLEPT, Fields, Method
from bregman.forecasts.model import Model, Outputs
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Flags, Indices, ranges, repeats, sort_order
from bregman.forecasts.schedule import PIECE, Schedule
from bregman.learners.rule import ROUNDS

# Up to this many numbers, a run keeps its streams' final states. A larger one keeps only their totals.
_WORTH_KEEPING = 1 << 23


class StreamModel(Model):
    """``memories`` holds the method's state by output and stream. Series s has ``horizons[s]`` streams in a row."""

    def __init__(self, options: Options, d: int) -> None:
        self.options, self.method = options, method_for(options, d)
        self.domain, self.note_width = self.method.domain, 1 + self.method.note_width
        self.horizons = np.empty(0, np.int64)
        self.memories = np.empty((len(options.loss_parts()), 0, len(self.method.new_state().buffer)))

    def run(self, schedule: Schedule, remember: bool) -> "StreamOutputs":
        known = np.flatnonzero(schedule.series.series < len(self.horizons))
        numbers = schedule.series.series[known]
        streams = ranges(schedule.first_streams[known], self.horizons[numbers])
        return StreamOutputs(
            schedule, self.method, streams, self.memories[:, self._streams(numbers)], remember
        )

    def advance(self, outputs: "StreamOutputs") -> None:
        series, states = outputs.schedule.series, outputs.played.states
        horizons = np.pad(self.horizons, (0, max(int(series.series.max()) + 1 - len(self.horizons), 0)))
        horizons[series.series] = series.horizons
        if not len(self.horizons):
            self.horizons, self.memories = horizons, states
            return
        if horizons.sum() > self.memories.shape[1]:
            grown = np.empty((len(states), horizons.sum(), states.shape[2]))
            grown[:, ranges((horizons.cumsum() - horizons)[: len(self.horizons)], self.horizons)] = (
                self.memories
            )
            self.horizons, self.memories = horizons, grown
        self.memories[:, self._streams(series.series)] = states

    def _streams(self, series: Indices) -> Indices:
        return ranges((self.horizons.cumsum() - self.horizons)[series], self.horizons[series])

    @property
    def rows_learnt(self) -> int:
        """How many rows all the streams have learnt from."""
        return int(self.fields()["ledger"][..., ROUNDS].max(axis=0).sum())

    def fields(self) -> Fields:
        """Views of ``memories`` by name."""
        return self.method.new_state().split(self.memories)

    def _fill(self, horizons: Indices, fields: Fields) -> None:
        """Make ``memories`` from named parts. What those leave out starts fresh."""
        self.horizons = horizons
        self.memories = np.tile(self.method.new_state().buffer, (len(self.memories), horizons.sum(), 1))
        views = self.fields()
        for name, values in fields.items():
            views[name][tuple(map(slice, values.shape))] = values

    def with_forecasters(self, d: int) -> "StreamModel":
        wider = StreamModel(self.options, d)
        wider._fill(self.horizons, self.fields())
        wider.method.admit(wider.fields(), self.domain.d)
        return wider

    def keep_forecasters(self, indices: Indices) -> "StreamModel":
        narrower = StreamModel(self.options, len(indices))
        shapes = {name: view.shape[2:] for name, view in narrower.fields().items()}
        fields = {
            name: v if v.shape[2:] == shapes[name] else v[..., indices] for name, v in self.fields().items()
        }
        narrower._fill(self.horizons, fields)
        narrower.method.dismiss(narrower.fields())
        return narrower

    def keep_series(self, indices: Indices) -> "StreamModel":
        fewer = StreamModel(self.options, self.domain.d)
        fewer.horizons, fewer.memories = self.horizons[indices], self.memories.take(self._streams(indices), 1)
        return fewer

    def arrays(self) -> dict[str, NDArray[Any]]:
        series = np.repeat(np.arange(len(self.horizons)), self.horizons)
        streams = np.column_stack([series, ranges(np.zeros_like(self.horizons), self.horizons)])
        return {f"memory.{name}": view for name, view in self.fields().items()} | {"lanes": streams}

    def load(self, arrays: dict[str, NDArray[Any]]) -> None:
        series, horizon = arrays["lanes"].T
        fields = {name[7:]: array for name, array in arrays.items() if name.startswith("memory.")}
        self._fill(np.bincount(series), fields)
        # Format version 1 lists streams in the order in which they first came.
        if (np.diff(order := sort_order(series, horizon)) < 0).any():
            self.memories = self.memories.take(order, 1)


class _Totals(NamedTuple):
    """What is left of some streams' final states once they are summed up."""

    trained: Flags
    marks: Array
    regret: float
    bound: float


class _Played(NamedTuple):
    """The loop's results, each with the output as its first axis. What was not asked for is empty."""

    rows: loop.RowOutputs
    states: Array
    finals: Array
    next_weights: Array
    totals: list[_Totals]


class StreamOutputs(Outputs):
    """One run of a method. ``streams`` start from ``memories``, and the others afresh.

    Whatever would take much memory, such as every row's weights, is worked out by running again when asked for.
    """

    def __init__(
        self, schedule: Schedule, method: Method, streams: Indices, memories: Array, remember: bool
    ) -> None:
        self.schedule, self.method, self.streams, self.memories = schedule, method, streams, memories
        waits = remember and (not schedule.immediate or bool(np.isnan(schedule.rows.y).any()))
        self.played = self._play(states=remember, notes=waits, weights=waits)
        self.predictions, self.flags = self.played.rows.predictions, self.played.rows.flags
        self.used = self.played.rows.used[0]

    def weights(self, rows: Indices | None = None) -> Array:
        if rows is not None and not len(rows):
            return self.played.rows.weights[:, :0]
        return self._weights if rows is None else self._weights[:, rows]

    def notes(self, rows: Indices) -> Array:
        return self.played.rows.notes[:, rows]

    @property
    def next_weights(self) -> Array:
        return self.played.next_weights

    @property
    def domain(self) -> Simplex:
        return self.method.domain

    @property
    def trained(self) -> Flags:
        return self._totals.trained

    @property
    def regret(self) -> float:
        return self._totals.regret

    @property
    def bound(self) -> float:
        return np.inf if self.no_bound_reason else self._totals.bound

    @property
    def no_bound_reason(self) -> str:
        return self.method.no_bound_reason(self._totals.marks)

    @property
    def linearized(self) -> bool:
        return bool(self.method.new_state()["ledger"][ROUNDS] or self._totals.marks[SLEPT])

    def check_input(self) -> None:
        if self.schedule.panel.borrowed:
            self._replay()

    @cached_property
    def _weights(self) -> Array:
        kept = self.played.rows.weights
        return kept if kept.shape[1] else self._replay(weights=True).rows.weights

    @cached_property
    def _totals(self) -> _Totals:
        if self.played.finals.shape[1]:
            return _sum_up(self.method, self.played.finals)
        parts = self.played.totals or self._replay(totals=True).totals
        trained, marks, regrets, bounds = zip(*parts, strict=True)
        return _Totals(np.concatenate(trained), np.max(marks, axis=0), sum(regrets), sum(bounds))

    def _replay(self, *, weights: bool = False, totals: bool = False) -> _Played:
        again = self._play(weights=weights, totals=totals)
        pairs = (again.rows.predictions, self.predictions), (again.finals, self.played.finals)
        if self.schedule.panel.borrowed and not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
            raise InputError("X has changed since it was combined. Read the results first, or pass a copy.")
        return again

    def _play(
        self, *, states: bool = False, notes: bool = False, weights: bool = False, totals: bool = False
    ) -> _Played:
        """Run the loop across threads, on a few whole series at a time."""
        schedule, method, loss_parts = self.schedule, self.method, self.schedule.options.loss_parts()
        outputs, count, d = len(loss_parts), len(schedule.rows), method.domain.d
        fresh, streams = method.new_state().buffer, int(schedule.first_streams[-1])
        small = streams * outputs * len(fresh) <= _WORTH_KEEPING
        rows = loop.RowOutputs(
            np.empty((outputs, count)),
            np.zeros((outputs, count), np.uint8),
            np.zeros((outputs, count), bool),
            np.zeros((outputs, count if notes or len(schedule.held) else 0, 1 + method.note_width)),
            np.full((outputs, count if weights else 0, d), np.nan),
        )
        played = _Played(
            rows,
            *(np.empty((outputs, streams if wanted else 0, len(fresh))) for wanted in (states, small)),
            np.empty((outputs, streams, d)),
            [],
        )
        if len(schedule.held):
            rows.predictions.fill(np.nan)
            for name, array in rows._asdict().items():
                if name != "used" and array.shape[1]:
                    array[:, schedule.held] = schedule.issued(name).swapaxes(0, 1)

        def work(series: tuple[int, int]) -> tuple[int, int, _Totals | None]:
            own = slice(*schedule.starts[list(series)].tolist())
            first, last = schedule.first_streams[list(series)].tolist()
            shape = outputs, last - first, len(fresh)
            start = played.states[:, first:last] if states else np.empty(shape)
            finals = (
                played.finals[:, first:last] if small else start if schedule.immediate else np.empty(shape)
            )
            start[:] = fresh
            old = slice(*np.searchsorted(self.streams, [first, last]))
            start[:, self.streams[old] - first] = self.memories[:, old]
            turns, (struct, workspace) = _turns(schedule, *series), loop.workspace(method)
            for k, loss in enumerate(loss_parts):
                out = loop.RowOutputs(*(array[k, own] for array in rows))
                if not len(schedule.held):
                    out.predictions.fill(np.nan)
                if not (len(out.notes) or schedule.immediate):
                    out = out._replace(notes=np.zeros((own.stop - own.start, 1 + method.note_width)))
                X, y = readonly(schedule.read(k, own)), readonly(schedule.rows.y[own])
                ends = loop.FinalStates(start[k], finals[k], played.next_weights[k, first:last])
                code, row = loop.play(struct, workspace, loss, X, y, turns, out, ends)
                if code != status.OK:
                    return code, own.start + row, None
            summed = not small and (totals or method.quick_bounds)
            return status.OK, 0, _sum_up(method, finals) if summed else None

        for code, row, summary in in_threads(work, _pieces(schedule, len(fresh))):
            if code != status.OK:
                for X in schedule.X:
                    # Reading a whole table names any infinite value, but an array is not read.
                    schedule.panel.refuse_infinite(X, schedule.names)
                raise status.failure(code, f"Learning from {schedule.place(row)}")
            played.totals.extend([summary] if summary else [])
        return played


def _pieces(schedule: Schedule, state_size: int) -> list[tuple[int, int]]:
    """Ranges of series, each a fair share of work for a thread."""
    sizes = schedule.starts * len(schedule.names) + schedule.first_streams * state_size // 2
    pieces = int(sizes[-1]) // PIECE + 1
    if pieces > 1:
        # Threads must not each begin the one whole copy that a resumed run needs.
        schedule.read(0, slice(0, 0))
    cuts = np.searchsorted(sizes, np.arange(pieces) * sizes[-1] // pieces)
    return list(pairwise(sorted({*cuts.tolist(), len(schedule.series)})))


def _turns(schedule: Schedule, first: int, last: int) -> loop.Turns:
    """The order of play for the series from ``first`` up to ``last``, with their rows counted from 0."""
    rows, starts = schedule.rows, schedule.starts[first : last + 1]
    own, starts = slice(starts[0], starts[-1]), starts - starts[0]
    if not (schedule.by_cutoff or schedule.lag):
        return loop.Turns(starts, min(schedule.options.delay, len(rows) + 1))
    made_at, known_at = (
        rows.cutoff[own] if schedule.by_cutoff else rows.time[own] - schedule.lag,
        rows.time[own],
    )
    if made_at.dtype != np.int64 or known_at.dtype != np.int64:
        made_at, known_at = np.split(np.unique(np.append(made_at, known_at), return_inverse=True)[1], 2)
    if not schedule.by_cutoff:
        order = np.arange(len(known_at))
        return loop.Turns(starts, 0, order, order, made_at - 1, known_at.copy())
    offsets = schedule.first_streams[first : last + 1] - schedule.first_streams[first]
    stream = np.repeat(offsets[:-1], np.diff(starts)) + rows.horizon[own]
    order = arrivals = sort_order(stream)
    if (repeats(stream[order])[1:] & (np.diff(known_at[order]) < 0)).any():
        arrivals = sort_order(stream, known_at)
    starts = np.append(0, np.bincount(stream, minlength=offsets[-1]).cumsum())
    return loop.Turns(starts, 0, order, arrivals, made_at.copy(), known_at.copy())


def _sum_up(method: Method, finals: Array) -> _Totals:
    fields = method.new_state().split(finals)
    marks = fields["marks"].max(axis=(0, 1))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        bound = np.inf if method.no_bound_reason(marks) else method.bounds(finals).sum()
        regret = method.regrets(fields).sum()
    return _Totals(np.asarray(fields["ledger"][..., ROUNDS].any(axis=0)), marks, float(regret), float(bound))
