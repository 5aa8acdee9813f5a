"""Everything that a round needs to know of its row in advance, gathered in one pass.

A rule can gather it for the next row while it learns from this one. The wait for memory then hides behind
the arithmetic, and the weights need not be normalized or read again.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable
from bregman.compiled.lanes import (
    WIDTH,
    Lanes,
    load,
    load_or,
    max_of,
    maximum,
    min_of,
    minimum,
    prefetch,
    splat,
    sum_of,
)

# How far ahead to ask for memory, in floats.
_AHEAD = 512


@jit_struct
class RowStats(NamedTuple):
    """⟨w, x⟩, which any NaN or infinity in x reaches; the range of x, less any NaN; and a checksum of x."""

    prediction: float
    low: float
    high: float
    checksum: Lanes

    def size(self) -> float:
        return max(abs(self.low), abs(self.high))


@jit_struct
class RowScan(NamedTuple):
    """A ``RowStats`` while the row is being read. ``first`` is the row's first value, which pads its last block."""

    first: float
    products: Lanes
    lows: Lanes
    highs: Lanes
    checksum: Lanes

    def add(self, x: Array, i: int, weights: Lanes) -> "RowScan":
        """Take in the block at ``i``. Weights past the end must be 0."""
        prefetch(x, i + _AHEAD)
        values = load_or(x, i, self.first)
        products = self.products + values * weights
        # The factor makes the checksum depend on the order of the blocks.
        checksum = self.checksum * (1.0 + 2.0**-20) + values
        return RowScan(
            self.first, products, minimum(values, self.lows), maximum(values, self.highs), checksum
        )

    def finish(self, mass: float) -> RowStats:
        return RowStats(sum_of(self.products) / mass, min_of(self.lows), max_of(self.highs), self.checksum)


@jitable
def start_scan(x: Array) -> RowScan:
    """Before the first block."""
    return RowScan(x[0], splat(0.0), splat(np.inf), splat(-np.inf), splat(0.0))


@jitable
def scan_row(x: Array, weights: Array, mass: float) -> RowStats:
    """The whole pass, for weights that are still to be divided by ``mass``."""
    scan = start_scan(x)
    for i in range(0, len(x), WIDTH):
        scan = scan.add(x, i, load(weights, i))
    return scan.finish(mass)
