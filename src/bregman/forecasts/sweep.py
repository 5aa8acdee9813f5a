"""The loop over series and rows: predict each row, and learn from each outcome as soon as it may be used."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array, readonly
from bregman.compiled import large_kernel, vectors
from bregman.compiled.lanes import splat
from bregman.compiled.status import BAD_LOSS, OK, OVERFLOW
from bregman.compiled.threads import in_threads
from bregman.forecasts.methods.base import LATE, SLEPT, Method, MixerPart
from bregman.forecasts.schedule import Schedule
from bregman.losses import LossPart
from bregman.rules.base import ROUNDS
from bregman.rules.sight import Sight

# The forecasts in one thread's piece of work: enough to pay for setting it up, and few enough to stay in cache.
PIECE = 400_000


class Sheets(NamedTuple):
    """What the loop reads and writes for each row. A prediction that is there has been issued already.

    ``notes`` may be empty if every outcome is used at once, and ``weights`` if they are not wanted.
    """

    predictions: Array
    flags: NDArray[np.uint8]
    notes: Array
    weights: Array


class Ends(NamedTuple):
    """What the loop reads and writes for each lane.

    ``states`` is advanced by the outcomes that the next row may use, and ``finals`` by all that are known.
    If none is held back, they are the same array.
    """

    states: Array
    finals: Array
    next_weights: Array


class Desk(NamedTuple):
    """The lane being worked on: its whole state, two parts of that, and a note for a row learnt at once."""

    state: Array
    ledger: Array
    marks: Array
    note: Array


@large_kernel
def _sweep(
    mixer: MixerPart,
    loss: LossPart,
    X: Array,
    y: Array,
    schedule: Schedule,
    sheets: Sheets,
    ends: Ends,
    desk: Desk,
    lanes: tuple[int, int],
) -> tuple[int, int]:
    """``X`` holds the rows of these lanes only."""
    predictions, by_cutoff = sheets.predictions, len(schedule.usable) > 0
    base = schedule.starts[lanes[0]]
    for lane in range(lanes[0], lanes[1]):
        vectors.copy(ends.states[lane], desk.state)
        first, end = schedule.starts[lane], schedule.starts[lane + 1]
        t, arrived = first, first
        seen, sight = -1, Sight(0.0, 0.0, 0.0, splat(0.0))
        # Two turns past the last row close the lane: one saves its state, and one takes in what is left.
        while t < end + 2:
            if t > end or arrived == end:
                learning = arrived < end
            else:
                learning = arrived < (schedule.usable[min(t, end - 1)] if by_cutoff else t - schedule.delay)
            if t >= end and not learning:
                mixer.settle(ends.next_weights[lane] if t == end or by_cutoff else desk.note[:0])
                vectors.copy(desk.state, ends.states[lane] if t == end else ends.finals[lane])
                if not vectors.all_finite(ends.next_weights[lane]):
                    return OVERFLOW, end - 1
                t += 1
                continue

            row = (schedule.arrivals[arrived] if by_cutoff else arrived) if learning else t
            if seen != row:
                sight, seen = mixer.look(X[row - base]), row
            note = sheets.notes[row] if len(sheets.notes) else desk.note
            if learning:
                arrived += 1
                if np.isnan(y[row]) or np.isnan(predictions[row]):
                    continue
                if not np.isfinite(loss.value(predictions[row], y[row])):
                    return BAD_LOSS, row
                if np.isnan(sight.prediction):
                    desk.marks[SLEPT] = 1.0
                if note[0] != desk.ledger[ROUNDS]:
                    desk.marks[LATE] = 1.0
                seen = min(t, end - 1)
                status, flag, sight = mixer.learn(
                    X[row - base], sight, predictions[row], y[row], loss, note[1:], X[seen - base]
                )
                sheets.flags[row] |= flag
                if status != OK:
                    return status, row
            else:
                t += 1
                if sight.low == -np.inf or sight.high == np.inf:
                    return OVERFLOW, row
                if np.isnan(predictions[row]):
                    note[0] = desk.ledger[ROUNDS]
                    weights = sheets.weights[row] if len(sheets.weights) else desk.note[:0]
                    predictions[row], sheets.flags[row] = mixer.predict(
                        X[row - base], sight, note[1:], weights
                    )
    return OK, 0


def sweep(
    method: Method,
    loss: LossPart,
    read: Callable[[slice], Array],
    y: Array,
    schedule: Schedule,
    sheets: Sheets,
    ends: Ends,
) -> tuple[int, int]:
    """Run every lane, across threads. Return the status and row of the first failure, if any.

    ``read`` gives the forecasts of some rows. Only a few series' worth is asked for at a time.
    """

    def work(lanes: tuple[int, int]) -> tuple[int, int]:
        memory, X = method.memory(), read(slice(schedule.starts[lanes[0]], schedule.starts[lanes[1]]))
        desk = Desk(memory.buffer, memory["ledger"], memory["marks"], np.zeros(1 + method.note_width))
        return _sweep(
            method.struct(memory), loss, readonly(X), readonly(y), schedule, sheets, ends, desk, lanes
        )

    pieces = len(y) * method.domain.d // PIECE + 1
    cuts = np.searchsorted(schedule.starts, np.arange(pieces) * len(y) // pieces)
    edges = sorted({*cuts.tolist(), len(schedule.starts) - 1})
    results = in_threads(work, list(pairwise(edges)))
    return next((result for result in results if result[0] != OK), (OK, 0))
