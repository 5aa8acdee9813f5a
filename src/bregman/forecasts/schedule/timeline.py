"""The order of work. A slot is one cutoff: the outcomes that became known since the last, and then its rows."""

from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array, readonly
from bregman.compiled import large_kernel
from bregman.compiled.threads import in_threads
from bregman.forecasts.rows import Flags, Indices, repeats, sort_order

Order = NDArray[Any]
"""32-bit numbers. Compiled code takes them unsigned, which spares it a test for a negative index."""


_WORTH_THREADS = 100_000


class Timeline(NamedTuple):
    """Rows by slot, and within a slot by series.

    Attributes
    ----------
    times : ndarray of shape (slots,)
    told, asked : ndarray
        The rows that are learnt from, each series' by time, and the rows that are predicted.
    told_ends, asked_ends : ndarray of shape (slots + 1,)
        Where each slot starts in those.
    used : ndarray of bool
        Whether each row is among the ``told``.
    places : ndarray
        Where each row's note lies in a ring of ``capacity`` notes. Those of earlier calls come first, and none is
        written over before its outcome has been used.
    owners : ndarray or None
        Each slot's series, if series have no clock in common.
    """

    times: Array
    told: Order
    told_ends: Indices
    asked: Order
    asked_ends: Indices
    used: Flags
    places: Order
    capacity: int
    owners: Indices | None = None


def distinct(times: NDArray[Any]) -> NDArray[Any]:
    """The sorted values of an array in which they come in runs."""
    return np.unique(times[~repeats(times)])


def timeline_of(
    series: Order, made: Array, known: Array, new: Flags, told: Flags, apart: bool, closed: bool
) -> Timeline:
    """The timeline whose slots are the cutoffs of the ``new`` rows.

    Series that are ``apart`` have slots of their own, one series after another. If it is ``closed``, one more slot
    takes the outcomes that come after the last cutoff.
    """
    told = told & (known < np.inf)
    if not apart:
        times = distinct(made if new.all() else made[new])
        if closed and (last := known.max(where=told, initial=-np.inf)) > times.max(initial=-np.inf):
            times = np.append(times, last)
        return lay_out(times, series, made, known, new, told)
    moments, ranks = np.unique(np.append(made, known), return_inverse=True)
    span = len(moments) + 1
    made, known = ranks.reshape(2, -1) + series * float(span)
    times = np.union1d(made[new], distinct(series) * float(span) + span - 1)
    return lay_out(times, series, made, known, new, told)._replace(owners=(times // span).astype(np.int64))


def lay_out(times: Array, series: Order, made: Array, known: Array, new: Flags, told: Flags) -> Timeline:
    """Put the ``new`` rows, and the outcomes that are ``told`` and known by the last of the ``times``, in slots."""
    told = told & (known <= times.max(initial=-np.inf))
    tasks = [(times, series, made, new), (times, series, known, told)]
    both = (
        in_threads(lambda task: _by_slot(*task), tasks)
        if len(made) > _WORTH_THREADS
        else starmap(_by_slot, tasks)
    )
    (asked, asked_ends, _, _), (order, told_ends, due, in_order) = both
    if not in_order:
        rows, moments = np.flatnonzero(told), known[told]
        order = rows[sort_order(due[rows], series[rows], np.searchsorted(np.unique(moments), moments))]
    places, earlier = np.empty(len(made), np.uint32), np.flatnonzero(~new).astype(np.uint32)
    capacity = _place(earlier, asked, asked_ends, due, places)
    return Timeline(
        times, order.astype(np.uint32, copy=False), told_ends, asked, asked_ends, told, places, capacity
    )


def _by_slot(
    times: Array, series: Order, moments: Array, chosen: Flags
) -> tuple[Order, Indices, Order, bool]:
    order, ends = np.zeros(np.count_nonzero(chosen), np.uint32), np.zeros(len(times) + 2, np.int64)
    slots = np.empty(len(moments), np.uint32)
    times, series, moments, chosen = (
        readonly(np.ascontiguousarray(a)) for a in (times, series, moments, chosen)
    )
    in_order = _sort_into_slots(times, series, moments, chosen, slots, ends, order)
    return order, ends[:-1], slots, in_order


@large_kernel
def _sort_into_slots(
    times: Array, series: Order, moments: Array, chosen: Flags, slots: Order, ends: Indices, order: Order
) -> bool:
    """A counting sort. Return whether each series' rows of one slot came out in the order of their ``moments``."""
    slot, count, in_order = 0, 0, True
    for row in range(len(moments)):
        if chosen[row] and (moments[row] > times[slot] or (slot > 0 and moments[row] <= times[slot - 1])):
            ends[slot + 2] += count
            slot, high, count = 0, len(times) - 1, 0
            while slot < high:
                middle = (slot + high) // 2
                slot, high = (middle + 1, high) if times[middle] < moments[row] else (slot, middle)
        count += chosen[row]
        slots[row] = slot if chosen[row] else len(times)
    ends[min(slot + 2, len(ends) - 1)] += count
    for slot in range(len(times)):
        ends[slot + 2] += ends[slot + 1]
    # A run of rows in one slot is placed without going back to memory.
    slot, at, before = len(times), ends[len(times) + 1], -1
    for row in range(len(moments)):
        if chosen[row]:
            if slots[row] != slot:
                ends[slot + 1], slot = at, slots[row]
                at = ends[slot + 1]
                before = order[at - 1] if at > 0 and order[at - 1] < row else -1
            if before >= 0 and moments[row] < moments[before] and series[row] == series[before]:
                in_order &= slots[before] != slot
            order[at], before, at = row, row, at + 1
    ends[slot + 1] = at
    return in_order


@large_kernel
def _place(earlier: Order, asked: Order, ends: Indices, due: Order, places: Order) -> int:
    count, capacity = len(earlier), 1
    for at in range(count + len(asked)):
        row = earlier[at] if at < count else asked[at - count]
        capacity = max(capacity, count + ends[due[row]] - at)
    place = 0
    for at in range(count + len(asked)):
        places[earlier[at] if at < count else asked[at - count]] = place
        place = place + 1 if place + 1 < capacity else 0
    return capacity
