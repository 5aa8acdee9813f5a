"""One run of a method over streams: what is handed to the compiled loop, and what is kept of its results."""

from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import status
from bregman.compiled.threads import in_threads
from bregman.domains import Simplex
from bregman.errors import InputError
from bregman.forecasts.methods import loop
from bregman.forecasts.methods.base import SLEPT, Method
from bregman.forecasts.model import Model, Outputs
from bregman.forecasts.rows import Flags, Indices, ranges, repeats, sort_order
from bregman.forecasts.schedule import PIECE, Schedule
from bregman.learners.rule import ROUNDS

if TYPE_CHECKING:
    from bregman.forecasts.methods.streams import StreamModel

# Up to this many numbers, a run keeps its streams' final states. A larger one keeps only their totals.
_WORTH_KEEPING = 1 << 23


class _Totals(NamedTuple):
    """What is left of some streams' final states once they are summed up."""

    marks: Array
    regret: float
    bound: float


class _Failure(NamedTuple):
    status: int
    row: int


class _Played(NamedTuple):
    """The loop's results, each with the output as its first axis. What was not asked for is empty."""

    rows: loop.RowOutputs
    states: Array
    finals: Array
    next_weights: Array
    trained: Flags
    totals: list[_Totals]


class StreamOutputs(Outputs):
    """One run of a method. The streams that the ``model`` lacks start afresh.

    Whatever would take much memory, such as every row's weights, is worked out by running again when asked for.
    """

    def __init__(self, schedule: Schedule, model: "StreamModel", remember: bool) -> None:
        self.schedule, self.model, self.method, self.memories = schedule, model, model.method, model.memories
        self.streams = ranges(schedule.first_streams[: len(model.horizons)], model.horizons)
        # Where an outcome may yet be revised or serve the intervals, it must wait for a forecast that can use it.
        cautious = remember and (schedule.replayable or bool(schedule.options.level))
        self.timed, self.y, self.made_at = cautious or not schedule.in_turn, schedule.rows.y, schedule.made_at
        if cautious:
            last = schedule.timeline.times.max(initial=-np.inf) if schedule.options.level else np.inf
            self.made_at = np.where(schedule.blank, -np.inf, np.minimum(self.made_at, last))
        if self.timed and schedule.options.delay:
            self.y = np.where(schedule.known_at < np.inf, self.y, np.nan)
        waits = remember and bool(self.timed or schedule.options.delay or np.isnan(self.y).any())
        self.played = self._play(states=remember, notes=waits, weights=waits)
        self.predictions, self.used = self.played.rows.predictions, self.played.rows.used[0]
        self.flags = np.zeros(self.predictions.shape, np.uint8)

    def model_after(self) -> Model:
        return self.model.holding(self.schedule.series.horizons, self.played.states)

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
        return self.played.trained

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
        return bool(self.method.fresh["ledger"][ROUNDS] or self._totals.marks[SLEPT])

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
        marks, regrets, bounds = zip(*self._replay(totals=True).totals, strict=True)
        return _Totals(np.max(marks, axis=0), sum(regrets), sum(bounds))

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
        schedule, size = self.schedule, len(self.method.fresh.buffer)
        outputs, count, d = len(schedule.options.loss_parts()), len(schedule.rows), self.method.domain.d
        streams = int(schedule.first_streams[-1])
        finals = streams * outputs * size <= _WORTH_KEEPING
        rows = loop.RowOutputs(
            np.full((outputs, count), np.nan) if len(schedule.held) else np.empty((outputs, count)),
            np.tile(~np.isnan(self.y), (outputs, 1)),
            np.zeros((outputs, count if notes or len(schedule.held) else 0, 1 + self.method.cache_width)),
            np.full((outputs, count if weights else 0, d), np.nan),
        )
        for name, array in rows._asdict().items():
            if len(schedule.held) and name != "used" and array.shape[1]:
                array[:, schedule.held] = schedule.issued(name).swapaxes(0, 1)
        ends = [np.empty((outputs, streams if wanted else 0, size)) for wanted in (states, finals)]
        played = _Played(rows, ends[0], ends[1], np.empty((outputs, streams, d)), np.ones(streams, bool), [])
        for outcome in in_threads(partial(self._play_piece, played, totals), _pieces(schedule, size)):
            if isinstance(outcome, _Failure):
                for X in schedule.X:
                    # Reading a whole table names any infinite value, but an array is not read.
                    schedule.panel.refuse_infinite(X, schedule.names)
                raise status.failure(outcome.status, f"Learning from {schedule.place(outcome.row)}")
            played.totals.extend([outcome] if outcome else [])
        return played

    def _play_piece(
        self, played: _Played, totals: bool, series: tuple[int, int]
    ) -> _Totals | _Failure | None:
        """Fill in the part of ``played`` for one range of series."""
        schedule, method, fresh = self.schedule, self.method, self.method.fresh.buffer
        rows = slice(*schedule.starts[list(series)].tolist())
        first, last = schedule.first_streams[list(series)].tolist()
        old, outputs = slice(*np.searchsorted(self.streams, [first, last])), len(played.states)
        initial = np.tile(fresh, (outputs, last - first if old.stop > old.start else 1, 1))
        initial[:, self.streams[old] - first] = self.memories[:, old]
        states, finals = played.states[:, first:last], played.finals[:, first:last]
        if not states.size:
            states = np.empty((outputs, 1, len(fresh)))
        if not finals.size:
            finals = np.empty((outputs, last - first if totals or schedule.resumed else 1, len(fresh)))

        turns = _turns(schedule, self.made_at if self.timed else None, *series)
        struct, workspace = loop.workspace(method)
        for k, loss in enumerate(schedule.options.loss_parts()):
            out = loop.RowOutputs._make(array[k, rows] for array in played.rows)
            if not len(schedule.held):
                out.predictions.fill(np.nan)  # Here, threads share the cost of the fresh memory.
            if not len(out.notes) and (self.timed or schedule.options.delay):
                out = out._replace(notes=np.zeros((rows.stop - rows.start, 1 + method.cache_width)))
            X, y = readonly(schedule.read(k, rows)), readonly(self.y[rows])
            ends = loop.FinalStates(initial[k], states[k], finals[k], played.next_weights[k, first:last])
            code, row = loop.play(struct, workspace, loss, X, y, turns, out, ends)
            if code != status.OK:
                return _Failure(code, rows.start + row)
        if schedule.resumed:
            played.trained[first:last] = method.fresh.split(finals)["ledger"][..., ROUNDS].any(axis=0)
        return _sum_up(method, finals) if totals else None


def _pieces(schedule: Schedule, state_size: int) -> list[tuple[int, int]]:
    """Ranges of series, each a fair share of work for a thread."""
    sizes = schedule.starts * len(schedule.names) + schedule.first_streams * state_size // 2
    pieces = int(sizes[-1]) // PIECE + 1
    schedule.prepare_reading()
    cuts = np.searchsorted(sizes, np.arange(pieces) * sizes[-1] // pieces)
    return list(pairwise(sorted({*cuts.tolist(), len(schedule.series)})))


def _turns(schedule: Schedule, made_at: Array | None, first: int, last: int) -> loop.Turns:
    """The order of play for the series from ``first`` up to ``last``, with their rows counted from 0."""
    rows, starts = schedule.rows, schedule.starts[first : last + 1]
    own, starts = slice(starts[0], starts[-1]), starts - starts[0]
    if made_at is None:
        return loop.Turns(starts, min(schedule.options.delay or 0, len(rows) + 1))
    made_at, known_at = made_at[own].copy(), schedule.known_at[own].copy()
    offsets = schedule.first_streams[first : last + 1] - schedule.first_streams[first]
    stream = np.repeat(offsets[:-1], np.diff(starts)) + rows.horizon[own]
    order = arrivals = sort_order(stream)
    if (repeats(stream[order])[1:] & (known_at[order][1:] < known_at[order][:-1])).any():
        arrivals = sort_order(stream, known_at)
    starts = np.append(0, np.bincount(stream, minlength=offsets[-1]).cumsum())
    return loop.Turns(starts, 0, order, arrivals, made_at, known_at)


def _sum_up(method: Method, finals: Array) -> _Totals:
    fields = method.fresh.split(finals)
    marks = fields["marks"].max(axis=(0, 1))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        bound = np.inf if method.no_bound_reason(marks) else method.bounds(finals).sum()
        regret = method.regrets(fields).sum()
    return _Totals(marks, float(regret), float(bound))
