"""The scales that a row brings with it. Each is a median over forecasters, so one wild value does no harm."""

import numpy as np

from bregman.checks import Array


def row_medians(X: Array) -> Array:
    """The median of each row's values that are not NaN, or NaN if it has none."""
    ranked = np.sort(X, axis=1)
    count, rows = X.shape[1] - np.isnan(ranked).sum(axis=1), np.arange(len(X))
    return np.asarray(ranked[rows, (count - 1) // 2] / 2 + ranked[rows, count // 2] / 2)


def spread_of(X: Array) -> Array:
    """The median distance of each row's forecasts from their median. Differences in rounding count as none."""
    middle = row_medians(X)
    return without_rounding(row_medians(np.abs(X - middle[:, None])), middle)


def own_reach(X: Array, bounds: Array) -> Array:
    """How far the models' ``bounds``, by level, side, row and forecaster, reach from their forecasts ``X``.

    The result is by row, level and side. It is NaN where no model has an interval of any width.
    """
    reach = np.array([[row_medians(X - low), row_medians(high - X)] for low, high in bounds]).clip(0)
    width = without_rounding(reach.sum(axis=1, keepdims=True), row_medians(X))
    # A forecast may sit on its own bound, as at zero sales. Residuals on that side still need a scale.
    return np.where(width > 0, np.maximum(reach, width / 10), np.nan).transpose(2, 0, 1)


def without_rounding(differences: Array, sizes: Array) -> Array:
    """``differences``, with 0 for those that rounding numbers of these ``sizes`` could have made."""
    return np.where(np.abs(differences) <= 1e-13 * np.abs(sizes), 0.0, differences)
