"""A row's loss as a parabola in the weights, and sums of such parabolas.

With z the forecasts' deviations from their median, weights w predict the median plus w·z. A missing forecast has
z = 0, so its weight falls to the median. The scaled loss of w over a group of rows is wᵀQw − 2bᵀw plus a constant.
The group's *moments* are a matrix of d + 3 rows: the first d hold Q, and the last three are named below.
"""

from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.compiled.lanes import (
    WIDTH,
    load,
    load_or,
    max_of,
    maximum,
    min_of,
    minimum,
    splat,
    store,
    sum_of,
    where,
)
from bregman.losses import LossPart

# The vector b; in how many rows each forecaster was present; and, in every column, how many rows there were.
LINEAR, PRESENT, ROWS = -3, -2, -1
EXTRA = 3

# A forecast this many fences from the median is left out. Counts can land exactly on 10, where rounding would decide.
WILD = 10 * (1 + 1e-9)

# What a row leaves of the losses that give a series its scale.
SCALE_FADING = 0.95

NAN = float("nan")


class Parabola(NamedTuple):
    """The loss of a deviation t, less that of none, as ``curvature``·(t/unit)² − 2·``pull``·(t/unit).

    ``loss`` is the loss of a typical forecast in the row, and ``per_unit`` is 1/unit.
    """

    curvature: float
    pull: float
    per_unit: float
    loss: float


@jitable
def deviations(x: Array, center: float, fence: float, z: Array, present: Array) -> tuple[float, float]:
    """Write each forecast's distance from ``center``, pulled to within the fence, and 1 for each that counts.

    Return the ends of the interval in which a typical forecast lies.
    """
    counts, sizes, lows, highs = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    for i in range(0, len(x), WIDTH):
        raw = load_or(x, i, NAN) - center
        counted = abs(raw) <= WILD * fence
        pulled, ones = where(counted, minimum(maximum(raw, -fence), fence), 0.0), where(counted, 1.0, 0.0)
        store(z, i, pulled)
        store(present, i, ones)
        counts, sizes = counts + ones, sizes + abs(pulled)
        lows, highs = minimum(pulled, lows), maximum(pulled, highs)
    size = sum_of(sizes) / sum_of(maximum(counts, 1e-300))
    return min_of(maximum(lows, -size)), max_of(minimum(highs, size))


@jitable
def fit_parabola(loss: LossPart, center: float, y: float, low: float, high: float) -> Parabola:
    """The parabola through the loss at the ends and the middle of an interval. For the squared loss it is exact."""
    middle, unit = 0.5 * (low + high), 0.5 * (high - low)
    left, right = loss.value(center + low, y), loss.value(center + high, y)
    bend = 0.5 * (left + right) - loss.value(center + middle, y)
    curvature, per_unit = bend if bend > 0.0 else 0.0, 1.0 / unit if unit > 1e-300 else 0.0
    pull = curvature * middle * per_unit + 0.25 * (left - right)
    return Parabola(curvature, pull, per_unit, abs(0.5 * (left + right)))


@jitable
def add_row(moments: Array, z: Array, present: Array, parabola: Parabola, weight: float) -> None:
    """Add one row's parabola, times ``weight``."""
    curvature, pull = weight * parabola.curvature, weight * parabola.pull * parabola.per_unit
    d = len(moments) - EXTRA
    for j in range(0, d, WIDTH):
        values = load(z, j)
        scaled = (values * parabola.per_unit) * (curvature * parabola.per_unit)
        for i in range(d):
            store(moments[i], j, load(moments[i], j) + z[i] * scaled)
        store(moments[LINEAR], j, load(moments[LINEAR], j) + pull * values)
        store(moments[PRESENT], j, load(moments[PRESENT], j) + load(present, j))
        store(moments[ROWS], j, load(moments[ROWS], j) + 1.0)


@jitable
def blend(first: float, a: Array, second: float, b: Array, out: Array) -> None:
    """``out = first·a + second·b``, for moments."""
    for j in range(0, out.shape[1], WIDTH):
        for i in range(len(out)):
            store(out[i], j, first * load(a[i], j) + second * load(b[i], j))
