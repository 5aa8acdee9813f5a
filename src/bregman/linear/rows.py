"""Sparse rows, as the learning loops take them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, jitable, kernel

Indices = NDArray[np.int64]
Slots = NDArray[np.int32]
# An array of a `record_type`, and one of its items.
Records = NDArray[Any]
Record = Any

# With nothing larger than these, no sum of squared gradients can overflow, so a loop never has to be undone.
LARGEST_VALUE = 1e50
LARGEST_WEIGHT = 1e15
LARGEST_RATE = 1e9
# The default rule divides each feature by its size, and only needs room to add up repeats.
LARGEST_SCALED_VALUE = 1e300

# A table of places this large still fits the first cache.
_FEW_PLACES = 1 << 12

NOT_A_NUMBER = "is not a number. Correct it, or train with this column marked as a category."


def record_type(kind: type, names: str) -> np.dtype[Any]:
    """A record of fields of one ``kind``. Compiled code and Python alike reach them as attributes."""
    return np.dtype((np.record, [(name, kind) for name in names.split()]))


def too_large(value: float, largest: float) -> str:
    """Why a number is refused, and the cure."""
    if np.isinf(value):
        return "is infinite. Correct it, or leave it out if there is no value."
    return f"is larger than {largest:g}, so learning could overflow. Rescale the values."


@jitable
def natural(index: int) -> int:
    """An index that is not negative. The mask proves so to the compiler, which then drops its wrap-around."""
    return index & 0x7FFFFFFF


class SparseRows(NamedTuple):
    """Row t has ``values[starts[t]:starts[t + 1]]`` in as many distinct ``slots``. See `Centres` for zero and NaN."""

    starts: Indices
    slots: Slots
    values: Array

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    @property
    def longest(self) -> int:
        """The most values in one row."""
        return int(np.diff(self.starts).max(initial=0))

    def take(self, chosen: Indices) -> "SparseRows":
        """The rows with these numbers."""
        lengths = np.diff(self.starts)[chosen]
        starts = np.append(0, lengths.cumsum())
        entries = np.repeat(self.starts[chosen] - starts[:-1], lengths) + np.arange(starts[-1])
        return SparseRows(starts, self.slots[entries], self.values[entries]).frozen()

    def frozen(self) -> "SparseRows":
        """The same rows in read-only arrays, the one form that the loops are compiled for."""
        return SparseRows(readonly(self.starts), readonly(self.slots), readonly(self.values))


def with_spans(chunks: Iterable[SparseRows]) -> Iterator[tuple[slice, SparseRows]]:
    """Each chunk, with the numbers of its rows among them all."""
    first = 0
    for rows in chunks:
        yield slice(first, first := first + rows.size), rows


@jit_struct
class RowWriter(NamedTuple):
    """Fills rows, and adds up the values that meet in one slot.

    ``places`` is an open-addressing table from a slot to its position in ``slots``. Positions before the
    start of the row count as free, so it is never cleared. Slots above ``mask`` are a table's number columns.
    """

    starts: Indices
    slots: Slots
    values: Array
    places: Slots
    mask: int

    def put(self, first: int, end: int, slot: int, value: float) -> int:
        """Add a value to the row that runs from ``first`` to ``end``, and return its new end."""
        mask, end = natural(len(self.places) - 1), natural(end)
        probe = natural(slot & mask)
        while self.places[probe] >= first:
            if self.slots[self.places[probe]] == slot:
                self.values[self.places[probe]] += value
                return end
            # A long stride, so that a run of consecutive slots is not walked through.
            probe = (probe + 40503) & mask
        self.places[probe] = end
        self.slots[end] = slot
        self.values[end] = value
        return end + 1

    def put_row(self, first: int, slots: Slots, values: Array, low: int, high: int) -> int:
        """Start a row at ``first`` with the values from ``low`` to ``high``, and return its end."""
        end = first
        for e in range(natural(low), high):
            slot, value = slots[natural(e)], values[natural(e)]
            if abs(value) > 0.0 or (value == 0.0 and slot > self.mask):
                end = self.put(first, end, slot, value)
        return end

    def put_only_row(self, slots: Slots, values: Array, length: int) -> None:
        """Write the first row anew, using only as much of ``places`` as it needs."""
        size = 64
        while size < max(min(32 * length, _FEW_PLACES), 2 * length):
            size *= 2
        part = RowWriter(self.starts, self.slots, self.values, self.places[:size], self.mask)
        for place in range(size):
            part.places[place] = -1
        self.starts[1] = part.put_row(0, slots, values, 0, length)

    def _written(self, count: int) -> SparseRows:
        end = self.starts[count]
        return SparseRows(self.starts[: count + 1], self.slots[:end], self.values[:end]).frozen()


def writer(rows: int, entries: int, longest: int, mask: int) -> RowWriter:
    """Room for so many rows and values, at most ``longest`` of them in one row."""
    places = np.full(1 << max(min(64 * longest, 1 << 13), 2 * longest).bit_length(), -1, np.int32)
    return RowWriter(
        np.zeros(rows + 1, np.int64), np.empty(entries, np.int32), np.empty(entries), places, mask
    )


def spare_places(entries: int) -> Slots:
    """A table of places for `RowWriter.put_only_row`, which clears what it uses."""
    return np.empty(max(2 << entries.bit_length(), _FEW_PLACES), np.int32)


def without_repeats(rows: SparseRows, mask: int) -> SparseRows:
    """Rows whose slots may repeat, with the repeats added up."""
    out = writer(rows.size, int(rows.starts[-1] - rows.starts[0]), rows.longest, mask)
    _add_repeats(rows.frozen(), out)
    return out._written(rows.size)


@kernel
def _add_repeats(rows: SparseRows, out: RowWriter) -> None:
    end = 0
    for t in range(len(rows.starts) - 1):
        end = out.starts[t + 1] = out.put_row(
            end, rows.slots, rows.values, rows.starts[t], rows.starts[t + 1]
        )
