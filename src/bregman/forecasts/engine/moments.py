"""A row's loss as a parabola in the weights, and sums of such parabolas.

With z the forecasts' deviations from their median, weights w predict the median plus w·z. A missing forecast has
z = 0, so its weight falls to the median. The scaled loss of w over a group of rows is wᵀQw − 2bᵀw plus a constant.

The group's *moments* are a matrix with a column for each forecaster. Its rows are ``ROWS``, the count of rows;
``SQUARES``, the diagonal of Q; ``LINEAR``, which is b; ``PRESENT``, the count of each one's forecasts; and then Q,
unless there are too many forecasters for that.
"""

import math
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, outlined
from bregman.compiled.lanes import (
    WIDTH,
    load_or,
    load_whole,
    max_of,
    maximum,
    min_of,
    minimum,
    prefetch,
    splat,
    store_whole,
    sum_of,
    where,
)
from bregman.forecasts.memory import EXTRA, LINEAR, PRESENT, ROWS, SQUARES
from bregman.losses import LossStruct

# A forecast this many fences from the median is left out. Counts can land exactly on 10, where rounding would decide.
WILD = 10 * (1 + 1e-9)
# What a row leaves of the losses that give a series its scale.
SCALE_FADING = 0.95
NAN, INF = float("nan"), float("inf")


class Parabola(NamedTuple):
    """A deviation t loses ``curvature``·t² − 2·``pull``·t more than none. ``loss`` is that of a typical forecast."""

    curvature: float
    pull: float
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
        store_whole(z, i, pulled)
        store_whole(present, i, ones)
        counts, sizes = counts + ones, sizes + abs(pulled)
        lows, highs = minimum(pulled, lows), maximum(pulled, highs)
    size = sum_of(sizes) / sum_of(maximum(counts, 1e-300))
    return max(min_of(lows), -size), min(max_of(highs), size)


@jitable
@outlined
def _through_three(loss: LossStruct, center: float, y: float, low: float, high: float) -> Parabola:
    """The parabola through the loss at the ends and the middle of an interval."""
    middle, unit = 0.5 * (low + high), 0.5 * (high - low)
    left, right = loss.value(center + low, y), loss.value(center + high, y)
    bend = 0.5 * (left + right) - loss.value(center + middle, y)
    # An interval so narrow that its square would vanish teaches nothing.
    per_unit = 1.0 / unit if unit > 1e-140 and unit > 1e-30 * abs(y - center) else 0.0
    curvature = bend * per_unit * per_unit if bend > 0.0 else 0.0
    return Parabola(
        curvature, curvature * middle + 0.25 * (left - right) * per_unit, abs(0.5 * (left + right))
    )


@jit_struct
class Parabolas(NamedTuple):
    """A loss as parabolas, which are exact if it is the ``squared`` one."""

    loss: LossStruct
    squared: bool

    def fit(self, center: float, y: float, low: float, high: float) -> Parabola:
        """The parabola around ``center``, for deviations from ``low`` to ``high``."""
        if not self.squared:
            return _through_three(self.loss, center, y, low, high)
        left, right = center - y + low, center - y + high
        return Parabola(1.0, y - center, 0.5 * (left * left + right * right))

    def of_miss(self, y: float, miss: float) -> float:
        """The loss of a prediction that is too high by ``miss``."""
        return miss * miss if self.squared else _through_three(self.loss, y + miss, y, 0.0, 0.0).loss


@jitable
def scaling_of(loss: float, past_loss: float, past_rows: float) -> float:
    """One over the scale of a row's loss, which is the mean of the series' past losses, or 0 if there is none.

    A scale that grew with the row's own loss would play down large outcomes, and bias the weights. So that enters
    only as a cap: no row counts for more than twice the rows before it.
    """
    cap = 1.0 + 2.0 * past_rows
    if loss * past_rows < cap * past_loss:
        return past_rows / past_loss if past_loss > 1e-300 else 0.0
    return cap / loss if loss > 1e-300 else 0.0


@jitable
def add_row(moments: Array, z: Array, present: Array, curvature: float, pull: float, weight: float) -> None:
    """Add ``weight`` times a row's parabola. Q stays symmetric to the bit, which halves a saved file."""
    root, Q = math.sqrt(weight * curvature), moments[EXTRA:]
    for j in range(0, len(z), WIDTH):
        values = load_whole(z, j)
        scaled = root * values
        store_whole(moments[ROWS], j, load_whole(moments[ROWS], j) + weight)
        store_whole(moments[SQUARES], j, load_whole(moments[SQUARES], j) + scaled * scaled)
        store_whole(moments[LINEAR], j, load_whole(moments[LINEAR], j) + (weight * pull) * values)
        store_whole(moments[PRESENT], j, load_whole(moments[PRESENT], j) + weight * load_whole(present, j))
        for i in range(len(Q)):
            store_whole(Q[i], j, load_whole(Q[i], j) + (root * z[i]) * scaled)


@jitable
def blend(first: float, a: Array, second: float, b: Array, out: Array) -> None:
    """``out = first·a + second·b``, for moments. Where ``a`` is a series', the next one's will be wanted soon."""
    for j in range(0, out.shape[1], WIDTH):
        for i in range(len(out)):
            prefetch(a[i], a.size + j)
            store_whole(out[i], j, first * load_whole(a[i], j) + second * load_whole(b[i], j))
