"""The compiled loop over streams and rows: predict each row, and learn from each outcome as soon as it may be used."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import large_kernel, vectors
from bregman.compiled.lanes import splat
from bregman.compiled.status import BAD_LOSS, OK, OVERFLOW
from bregman.forecasts.methods.base import Marks, Method, MethodStruct
from bregman.forecasts.rows import Flags, Indices
from bregman.learners.row_stats import RowStats
from bregman.learners.rule import Totals
from bregman.learners.state import Ref, as_record
from bregman.losses import LossStruct

NO_ROWS, NO_TIMES = np.empty(0, np.int64), np.empty(0)


class Turns(NamedTuple):
    """The order of play. Stream k has the turns from ``starts[k]`` up to ``starts[k + 1]``.

    Turn t predicts the row ``order[t]``, and ``arrivals`` lists each stream's rows by time. A row may use the
    outcome of another if the other's ``known_at`` is at most its own ``made_at``. If those four are empty, turn t
    predicts row t, which may use the rows before ``t - delay``.
    """

    starts: Indices
    delay: int = 0
    order: Indices = NO_ROWS
    arrivals: Indices = NO_ROWS
    made_at: Array = NO_TIMES
    known_at: Array = NO_TIMES


class RowOutputs(NamedTuple):
    """What the loop reads and writes for each row. A prediction that is there has been issued already.

    ``used`` starts true for the rows that have an outcome, and is cleared where no row could use that yet.
    ``notes`` may be empty if every outcome is used at once, and ``weights`` if they are not wanted.
    """

    predictions: Array
    used: Flags
    notes: Array
    weights: Array


class FinalStates(NamedTuple):
    """What the loop reads and writes for each stream.

    It starts from ``initial``. ``states`` gets what the outcomes that the next row may use make of that, and
    ``finals`` what all known outcomes do. Where one of these has a single row, all the streams share it.
    """

    initial: Array
    states: Array
    finals: Array
    next_weights: Array


class Workspace(NamedTuple):
    """The stream being worked on: its whole state, two parts of that, and a cache for a row learnt at once."""

    state: Array
    totals: Ref[Totals]
    marks: Ref[Marks]
    cache: Array


def workspace(method: Method) -> tuple[MethodStruct, Workspace]:
    """The method as compiled code sees it, and the memory that it works on."""
    state = method.fresh.copy()
    totals, marks = as_record(state["ledger"], Totals), as_record(state["marks"], Marks)
    cache = np.zeros(1 + method.cache_width)
    return method.struct(state), Workspace(state.buffer, totals, marks, cache)


@large_kernel
def play(
    method: MethodStruct,
    work: Workspace,
    loss: LossStruct,
    X: Array,
    y: Array,
    turns: Turns,
    out: RowOutputs,
    ends: FinalStates,
) -> tuple[int, int]:
    """Play every stream. Return a status, and the row at which it was not OK."""
    predictions, timed = out.predictions, len(turns.order) > 0
    for stream in range(len(turns.starts) - 1):
        vectors.copy(ends.initial[min(stream, len(ends.initial) - 1)], work.state)
        first, end = turns.starts[stream], turns.starts[stream + 1]
        t, arrived = first, first
        coming = turns.order[first] if timed and first < end else first
        seen, stats = -1, RowStats(0.0, 0.0, 0.0, splat(0.0))
        # Two turns past the last row close the stream: one saves its state, and one takes in what is left.
        while t < end + 2:
            if t > end or arrived == end:
                learning = arrived < end
            elif timed:
                learning = turns.known_at[turns.arrivals[arrived]] <= turns.made_at[coming]
            else:
                learning = arrived < t - turns.delay
            if t >= end and not learning:
                kept = ends.states if t == end else ends.finals
                weights = ends.next_weights[stream] if (t > end) == timed else work.cache[:0]
                method.finalize(weights)
                vectors.copy(work.state, kept[min(stream, len(kept) - 1)])
                if not vectors.all_finite(weights):
                    return OVERFLOW, min(coming, end - 1)
                t += 1
                continue

            row = (turns.arrivals[arrived] if timed else arrived) if learning else coming
            if seen != row:
                stats, seen = method.scan_row(X[row]), row
            cache = out.notes[row] if len(out.notes) else work.cache
            if learning:
                arrived += 1
                if t > end:
                    out.used[row] = False
                if np.isnan(y[row]) or np.isnan(predictions[row]):
                    continue
                if not np.isfinite(loss.value(predictions[row], y[row])):
                    return BAD_LOSS, row
                if np.isnan(stats.prediction):
                    work.marks[0].slept = 1.0
                if cache[0] != work.totals[0].rounds:
                    work.marks[0].late = 1.0
                seen = coming
                status, stats = method.learn(
                    X[row], stats, predictions[row], y[row], loss, cache[1:], X[seen]
                )
                if status != OK:
                    return status, row
            else:
                t += 1
                if t < end:
                    coming = turns.order[t] if timed else t
                if stats.low == -np.inf or stats.high == np.inf:
                    return OVERFLOW, row
                if np.isnan(predictions[row]):
                    cache[0] = work.totals[0].rounds
                    weights = out.weights[row] if len(out.weights) else work.cache[:0]
                    predictions[row] = method.predict(X[row], stats, cache[1:], weights)
    return OK, 0
