"""The linear pool: the quantiles of the equal mixture of the models' distributions.

Between two of its quantiles, and beyond the outer ones, a model's distribution is the normal one through the two
nearest. Normal forecasts are therefore pooled exactly, and equal quantiles are a point mass.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel
from bregman.compiled.threads import in_threads
from bregman.errors import InputError

# A normal score beyond which no probability is left in a float.
_END = 9.0
_BLOCK_CELLS = 1 << 18


def linear_pool(forecasts: Array, levels: Sequence[float]) -> Array:
    """The mixture's quantiles, by level and row, from ``forecasts`` by level, row and model.

    A model counts in a row if it has a quantile there. A level that no model of the row gives is NaN.
    """
    if len(levels) < 2:
        raise InputError(
            "The linear pool mixes distributions, so it needs two quantile levels or more. Ask for all that the "
            "models give, with quantiles='all' (--quantile all), or use the method mean."
        )
    count, rows, models = forecasts.shape
    chances, pooled = np.array(levels, dtype=float), np.empty((rows, count))
    scores = np.array([NormalDist().inv_cdf(level) for level in levels])
    height = max(_BLOCK_CELLS // (count * max(models, 1)), 1)

    def pool(start: int) -> None:
        block = forecasts[:, start : start + height].transpose(1, 2, 0)
        values, own_scores, sizes = _knots(block, scores)
        ordered = np.sort(values.reshape(len(block), -1))
        _pool(values, own_scores, sizes, ordered, chances, pooled[start : start + height])
        pooled[start : start + height][np.isnan(block).all(axis=1)] = np.nan

    in_threads(pool, range(0, rows, height))
    return pooled.T


def _knots(block: Array, scores: Array) -> tuple[Array, Array, np.ndarray]:
    """Each model's quantiles in order with one more at either end, their normal scores, and how many there are."""
    absent = np.isnan(block)
    given, own = np.sort(block), np.sort(np.where(absent, np.nan, scores))
    last = (~absent).sum(axis=2, keepdims=True) - 1
    values, knot_scores = (np.pad(a, [(0, 0), (0, 0), (1, 1)], constant_values=np.nan) for a in (given, own))
    for end, outer, inner, at in (
        (-_END, 0 * last, np.minimum(last, 1), 0 * last),
        (_END, last, last - 1, last + 2),
    ):
        x, near_x, z, near_z = (
            np.take_along_axis(a, np.maximum(k, 0), axis=2) for a in (given, own) for k in (outer, inner)
        )
        slope = (x - near_x) / np.where(z == near_z, 1, z - near_z)
        np.put_along_axis(values, at, x + slope * (end - z), axis=2)
        np.put_along_axis(knot_scores, at, end, axis=2)
    sizes = np.where(last < 0, 0, last + 3)[:, :, 0]
    return np.ascontiguousarray(values), np.ascontiguousarray(knot_scores), np.ascontiguousarray(sizes)


@jitable
def _mixture(values: Array, scores: Array, sizes: np.ndarray, x: float) -> tuple[float, float]:
    """The sums of the models' distribution functions and of their densities at ``x``."""
    chance, density = 0.0, 0.0
    for model in range(len(sizes)):
        low, high = 0, sizes[model] - 1
        if high < 0 or x < values[model, 0]:
            continue
        if x >= values[model, high]:
            chance += 1.0
            continue
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if values[model, middle] <= x else (low, middle)
        slope = (scores[model, high] - scores[model, low]) / (values[model, high] - values[model, low])
        score = scores[model, low] + slope * (x - values[model, low])
        chance += math.erfc(-score / math.sqrt(2)) / 2
        density += slope * math.exp(-score * score / 2) / math.sqrt(2 * math.pi)
    return chance, density


@jitable
def _between(
    values: Array, scores: Array, sizes: np.ndarray, wanted: float, low: float, high: float
) -> float:
    """The quantile between two neighbouring knots, by Newton's method within a shrinking bracket."""
    tolerance = 1e-12 * (high - low)
    x = min(high - tolerance, np.nextafter(high, low))
    if _mixture(values, scores, sizes, x)[0] < wanted:
        return high
    x = (low + high) / 2
    for _ in range(60):
        chance, density = _mixture(values, scores, sizes, x)
        low, high = (x, high) if chance < wanted else (low, x)
        step = (wanted - chance) / density if density > 0 else math.inf
        if abs(step) <= tolerance:
            break
        x = x + step if low < x + step < high else (low + high) / 2
    return x


@kernel
def _pool(values: Array, scores: Array, sizes: np.ndarray, ordered: Array, levels: Array, out: Array) -> None:
    for row in range(len(out)):
        own, own_scores, own_sizes = values[row], scores[row], sizes[row]
        models, knots = 0, 0
        for size in own_sizes:
            models, knots = models + (size > 0), knots + size
        for k in range(len(levels) if models else 0):
            # The first knot at which the mixture reaches the level, give or take rounding.
            wanted, low, high = models * levels[k], -1, knots - 1
            while high - low > 1:
                middle = (low + high) // 2
                reached = _mixture(own, own_scores, own_sizes, ordered[row, middle])[0] >= wanted * (
                    1 - 1e-14
                )
                low, high = (low, middle) if reached else (middle, high)
            out[row, k] = _between(
                own, own_scores, own_sizes, wanted, ordered[row, max(low, 0)], ordered[row, high]
            )
