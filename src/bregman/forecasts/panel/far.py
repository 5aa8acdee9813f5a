"""Columns that in most rows are far from the outcome and from the good forecasts, as a price or another unit is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.rows import Flags

_APART = 5


def far_columns(
    X: Array, y: Array, series: NDArray[Any], least: NDArray[Any], slack: float
) -> tuple[Flags, Flags]:
    """Which columns are far, each judged by at ``least`` so many rows, and which of those are unlike a bad forecast.

    A bad forecast has about the size of the others, or errs to both sides, or moves with the outcome.
    """
    scored, none = np.isfinite(y), np.zeros(X.shape[1], dtype=bool)
    X, y = X[scored], y[scored]
    if X.shape[1] < 2 or not len(y):
        return none, none
    with np.errstate(all="ignore"):
        errors = X - y[:, None]
        counts = (~np.isnan(errors)).sum(axis=0)
        typical = np.nansum(np.abs(errors), axis=0) / counts
        # Most tables end here, with no column twice as wrong as another.
        if not np.fmax.reduce(typical) > 2 * np.fmin.reduce(typical):
            return none, none
        limits = slack * _limits(X, y, series[scored])
        judged = (~np.isnan(errors + limits)).sum(axis=0)
        far = (judged >= least) & ((np.abs(errors) > limits).sum(axis=0) > 2 / 3 * judged)
        if not far.any() or far.all():
            return far, none
        sizes = np.array(
            [
                np.median(np.abs(own[~np.isnan(own)])) if n else np.nan
                for own, n in zip(X.T, counts, strict=True)
            ]
        )
        usual = np.append(sizes[~far], np.median(np.abs(y)))
        apart = (sizes > _APART * np.nanmax(usual)) | (sizes < np.nanmin(usual) / _APART)
        bias = np.nansum(errors, axis=0) / counts
        scatter = np.sqrt(np.nansum((errors - bias) ** 2, axis=0) / counts)
        parallel = (scatter <= 0.8 * y.std()) & (np.abs(bias) < 20 * y.std())
    one_sided = np.abs(np.nansum(np.sign(errors), axis=0)) > 0.9 * counts
    # One whole number throughout is a code, or a flag that is never set.
    fixed = (np.fmin.reduce(X) == np.fmax.reduce(X)) & (sizes % 1 == 0) & (counts >= 8)
    fixed &= (sizes == 0) | ((np.floor(y) < y).mean() > 0.5 and bool((np.floor(X) < X).any()))
    return far, far & ((apart & (sizes > 0)) | fixed) & one_sided & ~parallel & (usual[-1] > 0) & (
        y.std() > 0
    )


def _limits(X: Array, y: Array, series: NDArray[Any]) -> Array:
    """For each cell, the error beyond which it is far. NaN where that cannot be told.

    It is five times the error of the better columns, four times the spread of the series, or half its level,
    whichever is most: a weak model is seldom beyond all three. A column that looks like a code gets less room.
    """
    _, group, sizes = np.unique(series, return_inverse=True, return_counts=True)
    # Series too short to show their spread are judged together.
    group = np.unique(np.where(sizes[group] < 5, -1, group), return_inverse=True)[1]
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))

    def series_mean(values: Array) -> Array:
        present = ~np.isnan(values[order])
        totals = np.add.reduceat(np.where(present, values[order], 0), starts)
        return np.asarray(totals / np.add.reduceat(present, starts, dtype=float))

    ranked = np.sort(series_mean(np.abs(X - y[:, None])))
    better = ranked[np.arange(len(ranked)), ((~np.isnan(ranked)).sum(axis=1) - 1) // 4][group]
    spread = np.sqrt(series_mean((y - series_mean(y)[group]) ** 2))[group]
    # Where the outcome never moves from zero, any forecast but zero would be far.
    level = series_mean(np.abs(y))[group]
    level = np.where(level > 0, np.maximum(level, np.abs(y)), np.nan)
    wide = np.maximum.reduce([5 * better, 4 * spread, level / 2])
    narrow = np.maximum.reduce([3 * better, 2 * spread, level / 10])
    codes = (np.isnan(X) | (np.floor(X) == X)).all(axis=0)
    codes[codes] = [_like_a_code(column, y) for column in X.T[codes]]
    return np.asarray(np.where(codes, narrow[:, None], wide[:, None]))


def _like_a_code(column: Array, y: Array) -> bool:
    """Whether whole numbers stand beside outcomes that are fractions, or that take far more values."""
    values, y = column[~np.isnan(column)], y[~np.isnan(column)]
    if len(values) < 10:
        return False
    return bool((np.floor(y) != y).mean() > 0.5 or 4 * len(np.unique(values)) <= len(np.unique(y)))
