"""The rows as the engine's compiled code reads and writes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array, readonly
from bregman.forecasts.schedule.timeline import Order


class RowArrays(NamedTuple):
    """Rows by series, cutoff and time, for one output. Those after ``places`` are written.

    ``steps`` says how far ahead each horizon is, and ``values`` numbers each row's context, with -1 for none.
    A row's note is ``notes[places[row]]``. ``weights`` is
    empty unless they are wanted, and ``wanted`` then gives each row's place in it, or -1.
    """

    X: Array
    y: Array
    series: Order
    made: Array
    time: Array
    horizon: NDArray[np.int64]
    steps: NDArray[np.int64]
    values: Order
    wanted: Order
    places: Order
    notes: Array
    predictions: Array
    offsets: Array
    flags: NDArray[np.uint8]
    weights: Array

    @classmethod
    def one_step_ahead(
        cls, X: Array, y: Array, series: Order, times: Array, notes: Array, predictions: Array
    ) -> "RowArrays":
        """Views of rows that have no horizon or context, and whose weights are not wanted."""
        count = len(y)
        zeros, order = np.zeros(count, np.int64), np.arange(count, dtype=np.uint32)
        given: list[NDArray[Any]] = [X, y, series, times, times, zeros, zeros]
        given += np.empty((count, 0), np.int32), order.view(np.int32), order
        written = notes, predictions, np.zeros(count), np.zeros(count, np.uint8), np.empty((0, X.shape[1]))
        return cls._make([*map(readonly, given), *written])
