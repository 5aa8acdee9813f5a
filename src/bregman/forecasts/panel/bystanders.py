"""Columns of whole numbers that are no forecasts: parts of the date, flags, ids, counters, windows and origins."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.panel.horizons import looks_like_horizons
from bregman.forecasts.panel.keys import Keys
from bregman.forecasts.panel.roles import ORIGIN_NAME, WINDOW_NAME
from bregman.forecasts.panel.sampling import some_series
from bregman.forecasts.rows import repeats
from bregman.tables import numbers, time_columns
from bregman.tables.columns import fold, inert, name_of
from bregman.tables.wall_clock import WallClock

PART, FLAG, LABEL = "a part of the date", "a yes/no flag", "a row's number or id"
WINDOW, STEP, ORIGIN = "the number of a backtest's window", "the step in a window", "the origin of a forecast"

_FLAG_NAME = re.compile(r"^(is|has|on) |\b(flag|dummy|weekend|holiday|promo|promotion|onpromotion|event)\b")
STEP_NAME = re.compile(r"horizon|steps?|(step|hour|day|week|month)s? ahead|lead( time)?")
_ID_NAME = re.compile(r"(.+ )?(id|nbr)")
# A few rows can match anything by chance, and these many tell enough.
_FEWEST, _MANY, _MOST = 4, 28, 4000


def bystanders(
    columns: Mapping[str, pl.Series],
    y: Array,
    keys: Keys,
    clock: WallClock,
    spared: Collection[str],
    unused: Collection[str],
) -> dict[str, str]:
    """What each such column is. The ``spared`` are forecasters, and a state has passed over the ``unused``."""
    found, evidence = {}, _Evidence(columns, y, keys, clock)
    for name, column in columns.items():
        # A fraction at its head clears most columns at once.
        if fold(name) in spared or (column.dtype.is_float() and _has_fractions(column[:16].to_numpy())):
            continue
        if what := evidence.judge(name, settled=name in unused):
            found[name] = what
    return found


def named_bystander(column: pl.Series) -> str | None:
    """What a column is, if it has a usual name and values that suit it."""
    name = fold(name_of(column))
    if time_columns.named_part(column):
        return PART
    if numbers.is_reset_index(column):
        return LABEL
    if STEP_NAME.fullmatch(name):
        return STEP if looks_like_horizons(column) else None
    named = WINDOW_NAME.fullmatch(name) or _ID_NAME.fullmatch(name) or _FLAG_NAME.search(name)
    if not named or (values := time_columns.whole_numbers(column)) is None:
        return None
    if WINDOW_NAME.fullmatch(name):
        distinct = np.unique(values)
        return WINDOW if 2 * len(distinct) <= len(values) or not (np.diff(distinct) > 1).any() else None
    if _ID_NAME.fullmatch(name):
        return LABEL
    return FLAG if np.nanmin(values) >= 0 and np.nanmax(values) <= 1 else None


@dataclass
class _Evidence:
    """The first rows of a few series, in the order of time."""

    columns: Mapping[str, pl.Series]
    y: Array
    keys: Keys
    clock: WallClock

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        keys = self.keys
        rows = some_series(len(self.y), keys.series, _MOST)[: 25 * _MOST]
        order = [key[rows] for key in (keys.time, keys.cutoff, keys.series) if key is not None]
        return (rows[np.lexsort(order)] if order else rows)[:_MOST]

    @cached_property
    def follows(self) -> NDArray[np.bool_]:
        """For each row but the first, whether the one before is of its series."""
        series = self.keys.series
        return np.ones(len(self.rows) - 1, dtype=bool) if series is None else repeats(series[self.rows])[1:]

    @cached_property
    def fractions(self) -> list[Array]:
        """The columns that are surely forecasts."""
        own = (
            inert(column).gather(self.rows).to_numpy()
            for column in self.columns.values()
            if column.dtype.is_float()
        )
        return [values for values in own if _has_fractions(values)]

    def judge(self, name: str, *, settled: bool) -> str | None:
        """Without a usual name, the values must show a pattern that no forecast has."""
        column, time = inert(self.columns[name]).gather(self.rows), self.keys.time
        if (what := named_bystander(column)) or (values := time_columns.whole_numbers(column)) is None:
            return what
        if self.keys.clock == "numbers" and time is not None and ORIGIN_NAME.search(fold(name)):
            return None if (values > time[self.rows]).any() else ORIGIN
        count = np.count_nonzero(~np.isnan(values))
        what = self._pattern(column, values) if count >= _FEWEST else None
        if what == FLAG:
            return what if inert(self.columns[name]).cast(pl.Float64, strict=False).max() == 1 else None
        if settled:
            return None if count >= _MANY and self._like_a_forecast(values) else what or LABEL
        return None if what is None or self._like_a_forecast(values) else what

    def _pattern(self, column: pl.Series, values: Array) -> str | None:
        distinct = np.unique(values[~np.isnan(values)])
        # Before any outcome is in, the forecasts show what the outcomes are like.
        y = self.y[self.rows]
        y = y[~np.isnan(y)] if not np.isnan(y).all() else np.abs(np.ravel(self.fractions)).round()
        if distinct.tolist() == [0, 1] and len(y) and np.isin(y, (0, 1)).mean() < 0.2:
            return FLAG
        # Small counts that take two values can be anything.
        vague = len(distinct) < 3 and distinct[-1] <= 4 and not (np.abs(y) > 5 * distinct[-1]).all()
        if (not vague or len(values) >= _MANY) and self._is_part(column, values):
            return PART
        steps, low = np.diff(values)[self.follows], distinct[0]
        if vague or len(steps) <= _FEWEST or not steps.any():
            return None
        if low in (0, 1) and ((steps == 1) | ((values[1:][self.follows] == low) & (steps < 0))).all():
            return LABEL if (steps == 1).all() else STEP
        if not _in_equal_runs(values):
            return None
        if low in (0, 1) and np.isin(steps * np.sign(steps.sum()), (0, 1)).all():
            return WINDOW
        if self.keys.time is None or self.keys.clock != "numbers":
            return None
        leads = (self.keys.time[self.rows] - values)[~repeats(values)]
        return ORIGIN if 0 <= leads.min() == leads.max() <= steps.max() else None

    def _is_part(self, column: pl.Series, values: Array) -> bool:
        if (time := self.keys.time) is None or "dates" not in self.keys.clock:
            return time is not None and np.array_equal(values, time[self.rows])
        dates = pl.Series(self.clock.local(time[self.rows])).cast(pl.Datetime("us"))
        return time_columns.matching_part(column, dates) is not None

    def _like_a_forecast(self, values: Array) -> bool:
        """Whether these values move with the outcomes or with a column of fractions, and stay close to them."""
        spread = max(np.nanstd(values), 0.02 * abs(np.nanmean(values)))
        gaps = ((own - values)[np.isfinite(own + values)] for own in (self.y[self.rows], *self.fractions))
        return any(len(gap) and abs(gap.mean()) < 2 * spread and gap.std() < spread / 2 for gap in gaps)


def _has_fractions(values: Array) -> bool:
    return bool((np.floor(values) < values).any())


def _in_equal_runs(values: Array) -> bool:
    """Whether each value lasts for the same few rows, though the last may be cut short."""
    lengths = np.diff(np.flatnonzero(~repeats(values)), append=len(values))
    return (
        len(lengths) > 1
        and lengths[0] > 1
        and (lengths[:-1] == lengths[0]).all()
        and lengths[-1] <= lengths[0]
    )
