"""The order of work. A slot is one cutoff: the outcomes that became known since the last, and then its rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array, readonly
from bregman.compiled import large_kernel
from bregman.forecasts.rows import Flags, Indices, repeats, sort_order

Order = NDArray[np.int32]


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
    asked, asked_ends, _, _ = _by_slot(times, series, made, new)
    order, told_ends, due, in_order = _by_slot(times, series, known, told)
    if not in_order:
        rows, moments = np.flatnonzero(told), known[told]
        order = rows[sort_order(due[rows], series[rows], np.searchsorted(np.unique(moments), moments))]
    places, earlier = np.empty(len(made), np.int32), np.flatnonzero(~new).astype(np.int32)
    capacity = _place(earlier, asked, asked_ends, due, places)
    return Timeline(
        times, order.astype(np.int32, copy=False), told_ends, asked, asked_ends, told, places, capacity
    )


def _by_slot(
    times: Array, series: Order, moments: Array, chosen: Flags
) -> tuple[Order, Indices, Order, bool]:
    order, ends = np.empty(np.count_nonzero(chosen), np.int32), np.zeros(len(times) + 2, np.int64)
    slots = np.empty(len(moments), np.int32)
    given = (readonly(np.ascontiguousarray(array)) for array in (times, series, moments, chosen))
    in_order = _sort_into_slots(*given, slots, ends, order)
    return order, ends[:-1], slots, in_order


@large_kernel
def _sort_into_slots(
    times: Array, series: Order, moments: Array, chosen: Flags, slots: Order, ends: Indices, order: Order
) -> bool:
    """A counting sort. Return whether each series' rows of one slot came out in the order of their ``moments``."""
    slot, in_order = 0, True
    for row in range(len(moments)):
        if chosen[row]:
            # The slot is nearly always the last row's or the next.
            slot += moments[row] > times[slot]
            if moments[row] > times[slot] or (slot > 0 and moments[row] <= times[slot - 1]):
                slot, high = 0, len(times) - 1
                while slot < high:
                    middle = (slot + high) // 2
                    slot, high = (middle + 1, high) if times[middle] < moments[row] else (slot, middle)
            ends[slot + 2] += 1
        slots[row] = slot if chosen[row] else len(times)
    for slot in range(len(times)):
        ends[slot + 2] += ends[slot + 1]
    for row in range(len(moments)):
        if chosen[row]:
            order[ends[slots[row] + 1]] = row
            ends[slots[row] + 1] += 1
    for at in range(1, len(order)):
        row, before = order[at], order[at - 1]
        if moments[row] < moments[before] and series[row] == series[before]:
            in_order = False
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
