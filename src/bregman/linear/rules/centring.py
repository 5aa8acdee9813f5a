"""Dense columns are learnt as gaps from their running means, so that a year is as easy to learn as an age.

Every column starts as it is. A survey of the rows finds those that vary and nearly always have a value. In such a
column zero is a number like any other, and a missing value counts as the mean.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable
from bregman.compiled.lanes import WIDTH, inside, load, splat, store, where
from bregman.linear.rows import Record, Records, Slots, SparseRows, natural, record_type

# The columns have the ``width`` slots from ``first`` on, and ``count`` of them are centred.
_EXTENT = record_type(np.int64, "first width count")
# How many surveyed rows had a value in the column, and the range and mean of those values.
_SURVEY = record_type(np.float64, "present low high average")
PRESENT, LOW, HIGH, MEAN, PLACE = range(5)

_FEWEST_VALUES, _ROUNDING = 8, 1e-12
# The share of the rows that must have a value. Where it is often absent, as a word is, that absence is what tells.
_DENSE, _STILL_DENSE, _DENSE_IF_NARROW = 0.9, 0.7, 0.5


@jit_struct
class Centres(NamedTuple):
    """``surveys`` and ``places`` go by column. A centred one's place counts from 1, in ``slots`` and ``means``."""

    extent: Records
    surveys: Records
    places: Slots
    slots: Slots
    means: Array

    def take(self, rows: SparseRows, t: int, share: float, slots: Slots, values: Array) -> int:
        """Write the gaps of row ``t`` in whole groups of eight, then its other features, and return where they end.

        The means move by this ``share`` of the gaps.
        """
        extent, low, high = self.extent[0], natural(rows.starts[t]), rows.starts[t + 1]
        first, width, count = extent.first, extent.width, natural(extent.count)
        # Most rows start with just the centred columns.
        same, leading = 0, rows.slots[low : min(low + count, high)]
        for k in range(len(leading)):
            same += leading[k] == self.slots[k]
        # A matrix leaves out its zeros, and a table what it lacks.
        for k in range(0, count, WIDTH):
            store(values, k, load(rows.values, low + k) if same == count else splat(np.nan if first else 0.0))
        at = (count + WIDTH - 1) // WIDTH * WIDTH
        for e in range(low + count * (same == count), high):
            slot, value = rows.slots[natural(e)], rows.values[natural(e)]
            place = self.places[natural(slot - first)] if 0 <= slot - first < width else 0
            if place:
                values[natural(place - 1)] = value
            else:
                slots[natural(at)], values[natural(at)] = slot, value
                at += abs(value) > 0.0
        for k in range(0, count, WIDTH):
            gap = load(values, k) - load(self.means, k)
            gap = where((abs(gap) > 0.0) & inside(self.means[:count], k), gap, 0.0)
            store(values, k, gap)
            if share:
                store(self.means, k, load(self.means, k) + share * gap)
        return at

    def survey(self, slot: int, value: float, surveyed: float) -> bool:
        """Count a value in the last of so many rows. Return whether its column should now `toggle`."""
        extent = self.extent[0]
        if not 0 <= slot - extent.first < extent.width:
            return False
        column, place = self.surveys[slot - extent.first], self.places[slot - extent.first]
        if not (abs(value) > 0.0 or (value == 0.0 and place > 0 and extent.first > 0)):
            return False
        column.low = min(column.low, value) if column.present else value
        column.high = max(column.high, value) if column.present else value
        column.present += 1.0
        column.average += (value - column.average) / column.present
        if place:
            return bool(extent.first and column.present < _STILL_DENSE * surveyed and not _is_narrow(column))
        needed = surveyed * (_DENSE_IF_NARROW if _is_narrow(column) else _DENSE)
        varies = column.high - column.low > _ROUNDING * abs(column.high)
        return bool(varies and column.present >= max(needed, _FEWEST_VALUES))

    def toggle(self, slot: int) -> bool:
        """Centre a column, or cease to. Return whether it is now centred."""
        extent = self.extent[0]
        column, last = slot - extent.first, extent.count - 1
        place = self.places[column]
        if place:
            self.slots[place - 1], self.means[place - 1] = self.slots[last], self.means[last]
            self.places[self.slots[last] - extent.first] = place
            self.places[column], extent.count = 0, last
            return False
        self.slots[extent.count], self.means[extent.count] = slot, self.surveys[column].average
        self.places[column] = extent.count = extent.count + 1
        return True


@jitable
def _is_narrow(column: Record) -> bool:
    """Whether the values lie closer to one another than to zero."""
    return bool(column.high - column.low < min(abs(column.low), abs(column.high)))


def make_centres(room: int, first: int, columns: Array) -> Centres:
    """Room for so many columns from slot ``first`` on. The first ones are as `describe` gave them."""
    places, slots = np.zeros((2, room), np.int32)
    centres = Centres(np.zeros(1, _EXTENT), np.zeros(room, _SURVEY), places, slots, np.zeros(room))
    centres.surveys.view(np.float64).reshape(room, -1)[: len(columns)] = columns[:, :PLACE]
    order = np.flatnonzero(columns[:, PLACE])
    order = order[np.argsort(columns[order, PLACE], kind="stable")]
    places[order], slots[: len(order)] = 1 + np.arange(len(order)), first + order
    centres.means[: len(order)] = columns[order, MEAN]
    centres.extent[0] = first, len(columns), len(order)
    return centres


def describe(centres: Centres) -> Array:
    """A row for each column: its survey, with the running mean if it is centred, and its place."""
    first, width, count = centres.extent.item(0)
    columns = np.column_stack(
        [centres.surveys[:width].view(np.float64).reshape(-1, PLACE), centres.places[:width]]
    )
    columns[centres.slots[:count] - first, MEAN] = centres.means[:count]
    return columns
