"""Refusing values that cannot mean what they were taken to mean. Large tables are judged by a sample."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from typing import Any

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.far import far_columns
from bregman.forecasts.panel.names import mark
from bregman.forecasts.panel.sampling import some_series, spread_rows
from bregman.tables.columns import listing
from bregman.tables.text import number

_CELLS, _BLOCK = 1 << 15, 1 << 16
# Under these losses a forecast is on the scale of its outcome.
_SAME_SCALE = ("squared", "absolute", "percentage", "pinball")
_CODE = re.compile(r"(-99|-?9{3,})\.9*0*")
_EITHER = "If it is a forecast, list the forecasters with forecasters (--forecaster)."


def checked(panel: Panel, options: Options, known: Known) -> Panel:
    """``panel`` with notes on its values, if nothing in them is refused."""
    _refuse_unfit_for_loss(panel, options)
    if not panel.names or not len(panel):
        return panel
    _refuse_codes(panel)
    if len(panel) < 2 or known.judged:
        return panel
    levels = options.quantiles or (0.5,)
    output = min(range(len(levels)), key=lambda k: abs(levels[k] - 0.5))
    rows = spread_rows(len(panel), panel.series, min(max(_CELLS // len(panel.names), 64), 2000))
    X, y = panel.read(output, panel.names, rows), panel.y[rows]
    X = np.where(np.isfinite(X), X, np.nan)
    # The user has vouched for the columns of an array and for those that are named, and a state for its own.
    vouched = set(panel.names if options.forecasters or panel.matrix is not None else known.names)
    notes = _unmet(X, panel, options, known, len(levels)) + _copies(X, y, panel, output, vouched)
    _refuse_chances_as_log_odds(X, options, 50 if known.names else 6)
    if options.loss not in _SAME_SCALE or panel.distributions:
        return replace(panel, set_aside=[*panel.set_aside, *notes])
    # Quantiles in the tails are meant to be far from the outcome, and some models put them very far.
    central = 0.25 <= levels[output] <= 0.75
    times = len(rows) if panel.time is None else len(np.unique(panel.time[rows][~np.isnan(y)]))
    if central and times >= 3 and not options.debias:
        _refuse_other_unit(X, y, panel, 80 if known.names else 8)
    if len(levels) == 1 and levels[0] != 0.5 and not (panel.by_level or known.names or options.forecasters):
        _refuse_points_as_quantiles(X, y, panel.names, levels[0])
    series = np.zeros(len(rows), np.int64) if panel.series is None else panel.series[rows]
    least = np.array([10 if name in known.names else 3 for name in panel.names])
    far, alien = far_columns(X, y, series, least, 1 if central or not panel.by_level else 5)
    vouched |= {name for name in panel.names if panel.long or "zero" in name.lower()}
    if strangers := [k for k in np.flatnonzero(alien) if panel.names[k] not in vouched]:
        names, both = [panel.names[k] for k in strangers], ~np.isnan(X[:, strangers[0]] + y)
        flags = " ".join(f"--ignore {name if name.isidentifier() else repr(name)}" for name in names[:4])
        raise InputError(
            f"The column {listing(names[:1])} is far from the outcomes and from the other forecasts: about "
            f"{number(np.median(X[both, strangers[0]]), 4)} where they are about {number(np.median(y[both]), 4)}. "
            f"If it is no forecast or has another unit, leave it out with ignore ({flags}). {_EITHER}"
        )
    if far.any():
        names = [panel.names[k] for k in np.flatnonzero(far)]
        notes.append(
            f"The mean is no fair baseline, since these are far from the outcomes: {listing(names)}."
        )
    return replace(panel, set_aside=[*panel.set_aside, *notes], spoilt_mean=bool(far.any()))


def _blocks(panel: Panel, outputs: int = 1) -> Iterator[tuple[int, Array]]:
    """All the forecasts, and the row at which each block starts."""
    height = max(16 * _BLOCK // len(panel.names), 1) if panel.names else 0
    for output, start in product(range(outputs), range(0, len(panel), height) if height else ()):
        yield start, panel.read(output, panel.names, slice(start, min(start + height, len(panel))))


def _refuse_unfit_for_loss(panel: Panel, options: Options) -> None:
    name, loss, y = panel.roles.target or "y", options.loss_parts()[0], panel.y
    panel.refuse_infinite(y[:, None], [name])
    kind = losses.kind_of(loss)
    if kind == losses.PERCENTAGE and not y.all():
        raise InputError(
            f"{panel.outcome_place(int((y == 0).argmax()))}, column {name!r}: the outcome is 0, where a "
            "percentage is undefined. Leave it empty, or use the absolute loss."
        )
    if kind in (losses.LOGISTIC, losses.HINGE):
        losses.check_outcomes(loss, y[~np.isnan(y)])
    if kind != losses.LOG:
        return
    if (other := (y != 0) & (y != 1) & ~np.isnan(y)).any():
        row = int(other.argmax())
        raise InputError(
            f"{panel.outcome_place(row)}, column {name!r}: the outcome is {y[row]:g}, but the log loss "
            "needs 1 where the event happened and 0 where it did not."
        )
    for start, block in _blocks(panel):
        if (outside := (block < 0) | (block > 1)).any():
            row, column = np.argwhere(outside)[0]
            raise InputError(
                f"{panel.forecast_place(start + row, panel.names[column])}: {block[row, column]:g} is no "
                "probability, which the log loss needs. Divide percentages by 100."
            )


def _refuse_codes(panel: Panel) -> None:
    """A run of nines that stands far from the rest of its column and its row is a code for no value."""
    columns: list[tuple[int, str | None, tuple[Any, Any]]] = [(0, None, _ends(panel.y))]
    for output, named in enumerate(panel.columns):
        columns += [(output, name, (column.min(), column.max())) for name, column in named.items()]
    if panel.matrix is not None and _codes_among((np.fmin.reduce(panel.matrix, None), None)):
        columns += [(0, name, _ends(x)) for name, x in zip(panel.names, panel.matrix.T, strict=True)]
    for output, name, ends in columns:
        for code in _codes_among(ends):
            X = panel.read(output, panel.names, slice(0, len(panel)))
            own = panel.y if name is None else X[:, panel.names.index(name)]
            coded = np.isclose(own, code, rtol=1e-7)
            beside = np.append(np.append(X[coded], panel.y[coded]), own[~coded])
            beside = beside[~np.isnan(beside) & ~np.isclose(beside, code, rtol=1e-7)]
            # A large value may be a true spike, or a stuck meter, which the guard deals with.
            likely = code < 0 or (panel.matrix is None and code > 1000)
            if likely and (len(beside) or code <= -999) and (np.abs(beside - code) > abs(code) / 2).all():
                row = int(coded.argmax())
                where = (
                    f"{panel.outcome_place(row)}, the outcome"
                    if name is None
                    else panel.forecast_place(row, name)
                )
                raise InputError(
                    f"{where}: {code:.10g} looks like a code for no value. If so, leave the cell empty (NaN), or give "
                    f"--missing {code:.10g}. If it is a true value, change it by a little."
                )


def _ends(values: Array) -> tuple[float, float]:
    return np.fmin.reduce(values, None), np.fmax.reduce(values, None)


def _codes_among(ends: tuple[Any, Any]) -> list[float]:
    return [round(float(end), 3) for end in ends if end and _CODE.fullmatch(f"{end:.3f}")]


def _copies(X: Array, y: Array, panel: Panel, output: int, vouched: set[str]) -> list[str]:
    """Refuse the outcome under another name. A forecaster that is vouched for gets a note."""
    notes, first = [], np.flatnonzero(~np.isnan(y))[:: len(y) // 32 + 1]
    with np.errstate(all="ignore"):
        gaps = np.abs(X[first] - y[first, None])
        whole = (X[first] % 1 == 0) & (gaps <= 1 + 1e-3 * np.abs(y[first, None]))
        close = (whole | (gaps <= 0.05 + 1e-6 * np.abs(y[first, None]))).sum(axis=0)
    for k in np.flatnonzero(close > 0.7 * (~np.isnan(gaps)).sum(axis=0)):
        # Only consecutive rows show whether a column is right when the outcome changes.
        rows, name = some_series(len(panel), panel.series, _CELLS)[:_CELLS], panel.names[k]
        series = np.zeros(len(rows)) if panel.series is None else panel.series[rows]
        if _is_copy(panel.read(output, panel.names, rows)[:, k], panel.y[rows], series):
            notes.append(f"The column {name!r} equals the outcome.")
            if name not in vouched:
                raise InputError(
                    f"{notes[-1]} If it is a copy, leave it out with ignore (--ignore). {_EITHER}"
                )
    return notes


def _is_copy(x: Array, y: Array, series: Array) -> bool:
    """Whether ``x`` is ``y``, though rounded, incomplete or with a few values revised."""
    known, both = np.count_nonzero(~np.isnan(y)), ~np.isnan(x + y)
    x, y, series = x[both], y[both], series[both]
    counts = np.unique(x, return_counts=True)[1]
    slack = np.minimum(2e-7 * np.abs(y), 1e-3 * np.ptp(y)) if len(y) else 0
    # A naive forecast is right for as long as its series stands still, so each value of a series counts once.
    ranks = np.searchsorted(np.unique(y), y)
    values = np.unique(series.astype(np.int64) * len(y) + ranks, return_inverse=True)[1]
    wrong = np.bincount(values, np.abs(x - y) > slack) > 0
    changes = len(wrong) - len(np.unique(series))
    if changes >= 8 and 5 * wrong.sum() <= changes:
        return True
    telling = len(counts) >= 8 or (changes and (min(changes + 1, len(counts)) >= 3 or counts.min() >= 10))
    if 2 * len(x) < known or not telling:
        return False
    roundings = (np.trunc(y), *(y.round(digits) for digits in range(-3, 4))) if len(counts) >= 8 else ()
    return any((np.abs(x - each) <= slack).all() for each in (y, *roundings))


def _unmet(sample: Array, panel: Panel, options: Options, known: Known, outputs: int) -> list[str]:
    """Refuse a first table in which no two forecasts meet, and note one that has a single forecaster."""
    if known.names or options.forecasters or panel.matrix is not None:
        return []
    if len(panel.names) == 1:
        # One model alone is worth running to correct its bias or to give it intervals.
        alone = [f"Nothing is combined, since {listing(panel.names)} is the only forecaster."]
        return [] if options.level or options.debias else alone
    active = np.zeros(len(panel.names), dtype=bool)
    for _, block in chain([(0, sample)], _blocks(panel, outputs)):
        if ((present := ~np.isnan(block)).sum(axis=1) > 1).any():
            return []
        active |= present.any(axis=0)
    if active.sum() < 2:
        return []
    raise InputError(
        f"No row has two forecasts, so nothing would be combined. Forecasts meet only in a row with the same "
        f"{listing(panel.roles.keys) or 'keys'}, so check that all give those alike. If they do take turns, list "
        "them with forecasters (--forecaster)."
    )


def _refuse_chances_as_log_odds(X: Array, options: Options, fewest: int) -> None:
    values = X[~np.isnan(X)]
    if options.loss == "logistic" and len(values) >= fewest and values.min() >= 0 and values.max() <= 1:
        raise InputError(
            "All the forecasts lie between 0 and 1, like probabilities, but the logistic loss takes them for "
            'log-odds. For probabilities, use loss="log" (--loss log).'
        )


def _refuse_other_unit(X: Array, y: Array, panel: Panel, factor: float) -> None:
    """Refuse forecasts that are all ``factor`` times too large, or too small, in most rows."""
    rows = np.abs(y) > 0
    if np.count_nonzero(rows) < 3 or np.nanmin(y) == np.nanmax(y):
        return
    with np.errstate(all="ignore"):
        ratios = np.abs(X[rows] / y[rows, None])
    if not (present := ratios > 0).any():
        return
    low, middle, high = np.quantile(np.minimum(ratios[present], 1e300), [0.1, 0.5, 0.9])
    # Forecasts of returns or of rare events are rightly far smaller than the outcomes, but not in proportion.
    small = (
        middle < 1 / factor
        and high < 5 * low
        and np.count_nonzero(rows) > 0.8 * np.count_nonzero(~np.isnan(y))
    )
    off = ratios < 2 / factor if small else ratios > factor / 2
    # Most outcomes of a skewed series are far below its mean, which is what forecasts aim at.
    large = middle > factor and np.nanmean(np.abs(X[rows])) > factor / 2 * np.abs(y[rows]).mean()
    if (small or large) and (2 * (off & present).sum(axis=0) >= present.sum(axis=0)).all():
        raise InputError(
            f"All the forecasts are on another scale than the outcomes in {panel.roles.target or 'y'!r}: about "
            f"{number(np.median(np.abs(X[rows][present])), 3)} against {number(np.median(np.abs(y[rows])), 3)}. "
            "Put them in the same unit, as by dividing percentages by 100."
        )


def _refuse_points_as_quantiles(X: Array, y: Array, names: list[str], level: float) -> None:
    """Refuse columns that all fall short of the level: by three standard errors, and by odds of two to one."""
    errors = (X - y[:, None]) * (1 if level > 0.5 else -1)
    counts, wanted = (~np.isnan(errors)).sum(axis=0), max(level, 1 - level)
    if not counts.any() or all(mark(name).meaning.level == level for name in names):
        return
    best = float(((errors >= 0).sum(axis=0) / np.maximum(counts, 1)).max())
    short = wanted - best > 3 * math.sqrt(wanted * (1 - wanted) / counts.max())
    if short and wanted * (1 - best) > 2 * best * (1 - wanted):
        raise InputError(
            f"The columns look like point forecasts: none is {'above' if level > 0.5 else 'below'} more than "
            f"{best:.0%} of the outcomes, so no mix of them is the {level:g} quantile. Ask for an interval with "
            "level (--level), or use the models' own quantiles. If these are those, list them with forecasters "
            "(--forecaster)."
        )
