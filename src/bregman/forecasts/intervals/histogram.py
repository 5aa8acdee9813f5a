"""Scaled residuals as a histogram, which has a fixed size and does not depend on their order.

Bins are even in asinh of the value, so they are about 13% wide at any size that matters. A value is shared
between its two nearest bins and a quantile averages over one value's mass, so rounding never moves a bound.
"""

import math

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable

_MIDDLE, _STEP, _UNIT = 112, 0.125, 1 / 32
BINS = 2 * _MIDDLE + 1
_MIRRORED = 0.25


@jitable
def position_of(value: float) -> float:
    """Where ``value`` lies among the bins. One beyond about ±19,000 counts as that."""
    size = abs(value) / _UNIT
    return _MIDDLE + math.copysign(min(math.log(size + math.sqrt(size * size + 1.0)) / _STEP, _MIDDLE), value)


@jitable
def add(histogram: Array, position: float) -> None:
    """Count a value. Series share their shocks, so a few rounds that missed on one side are weak evidence that the
    next will: a share of it counts on the other side.
    """
    below = min(int(position), BINS - 2)
    above = position - below
    histogram[below] += (1.0 - _MIRRORED) * (1.0 - above)
    histogram[below + 1] += (1.0 - _MIRRORED) * above
    histogram[BINS - 1 - below] += _MIRRORED * (1.0 - above)
    histogram[BINS - 2 - below] += _MIRRORED * above


@jitable
def tail_value(histogram: Array, upper: bool, rank: float) -> float:
    """The size of the ``rank``-th most extreme value on one side, or 0 if that lies on the other side.

    It is NaN if the value is beyond the bins.
    """
    start, passed, total = max(rank - 1.0, 0.0), 0.0, 0.0
    for depth in range(BINS):
        mass = histogram[BINS - 1 - depth if upper else depth]
        low, high = max(passed, start), min(passed + mass, rank)
        if high > low:
            total += (high - low) * (depth - 0.5 + ((low + high) / 2 - passed) / mass)
        passed += mass
        if passed >= rank:
            break
    mean_depth = total / (rank - start)
    return np.nan if mean_depth < 1.0 else _UNIT * math.sinh(max(_MIDDLE - mean_depth, 0.0) * _STEP)
