"""The median of the forecasts that are there, and the weights that it amounts to."""

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, outlined
from bregman.compiled.lanes import WIDTH, load, load_or, max_of, maximum, splat, store, sum_of, where

# Up to here, ranking every value against every other has no branch to mispredict, and is the faster.
_FEW = 96
# Which forecasters will be in the middle of a coming row is not known, so recent rows stand in for it.
_RECENCY = 0.9


@jitable
def middles(x: Array, count: int, scratch: Array) -> tuple[float, float]:
    """The lower and upper median of the ``count`` values that are not NaN."""
    return ranked(x, float((count - 1) // 2), float(count // 2), scratch)


@jitable
def ranked(x: Array, first: float, second: float, scratch: Array) -> tuple[float, float]:
    """The values at two ranks, from 0 and rounded down, among those that are not NaN."""
    if len(x) > _FEW:
        return _select(x, int(first), int(second), scratch)
    firsts, seconds = splat(-np.inf), splat(-np.inf)
    for i in range(0, len(x), WIDTH):
        values, ranks = load_or(x, i, np.nan), splat(0.0)
        for j in range(len(x)):
            ranks += where(values > x[j], 1.0, 0.0)
        firsts = maximum(where(ranks <= first, values, np.nan), firsts)
        seconds = maximum(where(ranks <= second, values, np.nan), seconds)
    return max_of(firsts), max_of(seconds)


@jitable
@outlined
def _select(x: Array, first: int, second: int, values: Array) -> tuple[float, float]:
    """Hoare's selection, on a copy."""
    count = 0
    for i in range(len(x)):
        if not np.isnan(x[i]):
            values[count] = x[i]
            count += 1
    for rank in first, second:
        left, right = 0 if rank == first else first + 1, count - 1
        while left < right:
            pivot, i, j = values[rank], left, right
            while i <= j:
                while values[i] < pivot:
                    i += 1
                while pivot < values[j]:
                    j -= 1
                if i <= j:
                    values[i], values[j] = values[j], values[i]
                    i, j = i + 1, j - 1
            left, right = (i if j < rank else left), (j if rank < i else right)
    return values[first], values[second]


@jitable
def add_median_weights(x: Array, lower: float, upper: float, kept: float, share: float, out: Array) -> None:
    """``out = kept·out + share·weights``, where forecasters who tie at a middle value split its half."""
    at_lower, at_upper = splat(0.0), splat(0.0)
    for i in range(0, len(x), WIDTH):
        values = load_or(x, i, np.nan)
        at_lower += where(values == lower, 2.0, 0.0)
        at_upper += where(values == upper, 2.0, 0.0)
    each_lower, each_upper = share / sum_of(at_lower), share / sum_of(at_upper)
    for i in range(0, len(x), WIDTH):
        values = load(x, i)
        weights = where(values == lower, each_lower, 0.0) + where(values == upper, each_upper, 0.0)
        store(out, i, kept * load(out, i) + weights)


@jitable
def remember_median(x: Array, lower: float, upper: float, recent: Array) -> None:
    """Keep a fading sum of the median's weights."""
    add_median_weights(x, lower, upper, _RECENCY, 1.0, recent)
