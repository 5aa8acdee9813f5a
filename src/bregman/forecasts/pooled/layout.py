"""The arrays that the passes over the series hand to one another."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled.lanes import WIDTH
from bregman.learners.state import aligned

Indices = NDArray[np.int64]

# A row's note holds its median, its fence, and then each member's prediction less the median.
CENTER, FENCE, MEMBERS = range(3)
SCALING, CURVATURE, PULL = range(3)
# The members. The last two are there only with ``debias``.
SLOW, FAST, HEDGE, HORIZON, MEAN, MEDIAN, RECENT_BIAS, HORIZON_BIAS = range(8)
LEARNERS = MEAN

# The last horizon of each band, from 1. Far horizons are much like their neighbours, and share their weights.
BAND_ENDS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256])
BANDS = len(BAND_ENDS) + 1

STEP = np.dtype([(name, np.int64) for name in ("series", "arrived", "first", "end", "slot")])


class Walk(NamedTuple):
    """The order of work: series by series, and in each by time. A slot is a place on the panel's clock.

    A step learns from the ``arrivals`` before its ``arrived``, and then predicts the rows from ``first`` up to
    ``end``. ``slots`` says when each arrival's outcome became known.
    """

    steps: NDArray[np.void]
    arrivals: Indices
    slots: Indices


class RowArrays(NamedTuple):
    """The rows of some whole series, for one output.

    The first pass fills the last three. ``scaled`` has one over the series' usual loss, which is 0 for a row that
    teaches nothing, and the row's curvature and pull times that. ``opens`` marks the first outcome of each cutoff,
    which starts a round of its series.
    """

    X: Array
    y: Array
    cutoff: Array
    known: Array
    band: NDArray[np.uint8]
    notes: Array
    scaled: Array
    opens: NDArray[np.bool_]
    flags: NDArray[np.uint8]


class Increments(NamedTuple):
    """What each slot adds to the panel: rounds of single series, new series, and moments by band."""

    rounds: Array
    newcomers: Array
    moments: Array


class Priors(NamedTuple):
    """What the panel knows at each slot.

    For each of its memories there are the moments of a mean row, and the ridge for one row, which is 0 until an
    outcome is known. ``weights`` has a row for each memory and then for each band.
    """

    moments: Array
    ridges: Array
    weights: Array


def zeros(shape: tuple[int, ...]) -> Array:
    """An array that starts on a cache line."""
    return aligned(math.prod(shape)).reshape(shape)


def padded_zeros(*shape: int) -> Array:
    """``zeros`` with the last axis filled out to whole vectors. Reading back a partly written vector is slow."""
    return zeros((*shape[:-1], -(-shape[-1] // WIDTH) * WIDTH))
