"""Evidence in the values that a table does not mean what it was taken to mean. Large ones are sampled."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.names import meaning
from bregman.forecasts.rows import ranges, repeats
from bregman.tables.columns import listing
from bregman.tables.text import number

_CELLS, _SERIES, _BLOCK = 1 << 15, 50, 1 << 16
# Under these losses a forecast is on the scale of its outcome.
_SAME_SCALE = ("squared", "absolute", "percentage", "pinball")


def diagnosed(panel: Panel, options: Options, known: Known) -> Panel:
    """``panel`` with the warnings that its values call for."""
    if len(panel) < 2 or not panel.names:
        return panel
    levels = panel.settled.get("quantiles", options.quantiles) or (0.5,)
    output = min(range(len(levels)), key=lambda k: abs(levels[k] - 0.5))
    rows = _sample(panel)
    X = panel.read(output, panel.names, rows)
    series = np.zeros(len(rows), np.int64) if panel.series is None else panel.series[rows]
    # Quantiles in the tails are meant to be far from the outcome, and some models put them very far.
    slack = 1 if 0.25 <= levels[output] <= 0.75 or not panel.by_level else 5
    far = _far_columns(X, panel.y[rows], series, panel, known, slack) if options.loss in _SAME_SCALE else []
    found = [*far, *_nothing_to_combine(X, panel, options, known, len(levels)), *_probabilities(X, options)]
    return replace(panel, warnings=[*panel.warnings, *found], spoilt_mean=bool(far)) if found else panel


def _sample(panel: Panel) -> NDArray[np.int64]:
    """Rows spread evenly over a few whole series."""
    most = min(max(_CELLS // len(panel.names), 64), 2000)
    if len(panel) <= most:
        return np.arange(len(panel))
    if panel.series is None:
        return np.linspace(0, len(panel) - 1, most).astype(np.int64)
    some = panel.series[np.linspace(0, len(panel) - 1, min(_SERIES, most // 8)).astype(np.int64)]
    first = ~repeats(panel.series)
    if 4 * np.count_nonzero(first) < len(panel):
        # Where a series' rows lie together, it is enough to look at the first of them.
        starts = np.flatnonzero(first)
        chosen = np.isin(panel.series[starts], some)
        rows = ranges(starts[chosen], np.diff(starts, append=len(panel))[chosen])
    elif panel.series.min() >= 0 and (last := int(panel.series.max())) < len(panel):
        rows = np.flatnonzero(np.isin(np.arange(last + 1), some)[panel.series])
    else:
        rows = np.flatnonzero(np.isin(panel.series, some))
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)]


def _far_columns(
    X: Array, y: Array, series: NDArray[Any], panel: Panel, known: Known, slack: float
) -> list[str]:
    """Columns such as a year or a count, which in most rows are far from the outcome and from the good forecasts."""
    scored = np.isfinite(y)
    X, y = np.where(np.isfinite(X), X, np.nan)[scored], y[scored]
    if X.shape[1] < 2 or not len(y):
        return []
    with np.errstate(all="ignore"):
        errors = np.abs(X - y[:, None])
        typical = np.nansum(errors, axis=0) / (~np.isnan(errors)).sum(axis=0)
        # Most tables end here, with no column twice as wrong as another.
        if not np.fmax.reduce(typical) > 2 * np.fmin.reduce(typical):
            return []
        limits = slack * _limits(X, y, series[scored])
    judged = ~np.isnan(errors + limits)
    counts, far = judged.sum(axis=0), (errors > limits).sum(axis=0)
    # A forecaster that a state knows is not doubted for a few bad days.
    least = [10 if name in known.names else 3 for name in panel.names]
    columns = np.flatnonzero((counts >= least) & (far > 2 / 3 * counts))
    if not len(columns):
        return []
    names, rows = [panel.names[k] for k in columns], judged[:, columns[0]]
    flags = " ".join(f"--ignore {_quoted(name)}" for name in names[:4])
    cure = "leave it out" if panel.frame is None else f"leave it out with ignore ({flags})"
    also = f" So {'is' if len(names) == 2 else 'are'} {listing(names[1:])}." if names[1:] else ""
    return [
        f"The forecaster {listing(names[:1])} is far from the outcomes and from the other forecasts: about "
        f"{number(np.median(X[rows, columns[0]]), 4)} where they are about {number(np.median(y[rows]), 4)}.{also} "
        f"If it is no forecast, {cure}. If it is, check its unit."
    ]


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


def _quoted(name: str) -> str:
    return name if name.replace("_", "").replace("-", "").isalnum() else repr(name)


def _nothing_to_combine(
    sample: Array, panel: Panel, options: Options, known: Known, outputs: int
) -> list[str]:
    """If no row has two forecasts, as when the models give different cutoffs for the same time."""
    if len(panel.names) == 1:
        # One model alone is worth running to correct its bias or to give it intervals.
        if known.names or options.forecasters or options.level or options.debias or panel.frame is None:
            return []
        return [
            f"No row has two forecasts, since {listing(panel.names)} is the only forecaster, so nothing is "
            "combined. If the table has a row for each model, name its columns with model_column and "
            "value_column (--model-column, --value-column)."
        ]
    if ((~np.isnan(sample)).sum(axis=1) > 1).any():
        return []
    active = np.zeros(len(panel.names), dtype=bool)
    for output in range(outputs):
        for start in range(0, len(panel), _BLOCK):
            present = ~np.isnan(
                panel.read(output, panel.names, slice(start, min(start + _BLOCK, len(panel))))
            )
            if (present.sum(axis=1) > 1).any():
                return []
            active |= present.any(axis=0)
    if active.sum() < (2 if known.names else 1):
        return []
    keys = listing(panel.roles.keys)
    cure = (
        f" Forecasts meet only in a row with the same {keys}, so check that all give those alike."
        if keys
        else ""
    )
    return [f"No row has two forecasts, so nothing is combined.{cure}"]


def _probabilities(X: Array, options: Options) -> list[str]:
    values = X[~np.isnan(X)]
    if options.loss != "logistic" or len(values) < 6 or values.min() < 0 or values.max() > 1:
        return []
    return [
        "All the forecasts lie between 0 and 1, like probabilities, but the logistic loss takes them for log-odds. "
        'For probabilities, use loss="log" (--loss log).'
    ]


def miscoverage(panel: Panel, options: Options, predictions: Array) -> list[str]:
    """A warning if a single quantile that was mixed from point forecasts covers far from its level.

    Far is over three standard errors, and odds that are off by a factor of two.
    """
    if len(options.quantiles or ()) != 1 or panel.by_level or options.quantiles == (0.5,):
        return []
    level, errors = float(options.quantiles[0]), panel.y - np.ravel(predictions)
    errors = errors[~np.isnan(errors)]
    if not len(errors) or all(meaning(name).level == level for name in panel.names):
        return []
    # With ties, any share between those below and those at or below is as right.
    covered = float(np.clip(level, (errors < 0).mean(), (errors <= 0).mean()))
    odds = covered * (1 - level), level * (1 - covered)
    if abs(covered - level) <= 3 * math.sqrt(level * (1 - level) / len(errors)) or max(odds) <= 2 * min(odds):
        return []
    return [
        f"The combined {level:g} quantile is at or above {covered:.0%} of the outcomes. It is mixed from columns "
        "that name no level, and cannot reach beyond them. If they are point forecasts, use the models' own "
        f"quantiles, as in 'model_q{level:g}', or ask for an interval with level (--level)."
    ]
