"""Which columns of a table tell the time: dates, the parts of a date, and counters."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.tables import numbers
from bregman.tables.columns import TIME_NAMES as TIME_NAMES
from bregman.tables.columns import by_any_name, fold, name_of
from bregman.tables.times import dates_or_none, looks_dated

# The parts of a date from the largest down, each with its usual names and the values that it takes.
PARTS = {
    "year": ("year|yr|fy", 1800, 2200),
    "quarter": ("quarter|qtr", 1, 4),
    "month": ("month", 0, 12),
    "week": ("week|wk|weekofyear|week of year", 0, np.inf),
    "day": ("day|dayofmonth|day of month|dayofyear|day of year|doy", 0, np.inf),
    "period": ("period", 0, np.inf),
    "weekday": ("weekday|week day|dayofweek|day of week|dow|wday", 0, 7),
    "hour": ("hour|hr|hour of day|hour ending", 0, 25),
    "minute": ("minute", 0, 59),
}
# A spreadsheet's serial dates from 1954 to 2064, and days such as 20240131.
SERIAL_DATES, COMPACT_DATES = (20_000, 60_000), (1900_01_01, 2100_12_31)
_YEARS, _MONTHS = PARTS["year"][1:], (1900_01, 2100_12)
# The first second of 2000, as Unix counts it.
_UNIX = 946_684_800


@by_any_name
def holds_dates(column: pl.Series, date_format: str | None = None) -> bool:
    """Told from the first, so that a later fault, or a doubt between day and month, is reported as such."""
    if 2 * column.count() <= len(column):
        return False
    if not numbers.is_text(column):
        return isinstance(column.dtype, pl.Date | pl.Datetime)
    first = column.drop_nulls().head(1)
    return looks_dated(first) or dates_or_none(first, date_format) is not None


@by_any_name
def counts_dates(column: pl.Series, date_format: str | None = None) -> bool:
    """Whether these are dates written as whole numbers, such as 20240131."""
    if not (column.dtype.is_numeric() or numbers.is_text(column)) or column.is_empty():
        return False
    start = str(column[0]).removesuffix(".0")
    if not start.isdecimal() or not (date_format or COMPACT_DATES[0] <= float(start) <= COMPACT_DATES[1]):
        return False
    digits = column.cast(pl.String).str.strip_suffix(".0").drop_nulls()
    return dates_or_none(digits, date_format or "%Y%m%d") is not None


def date_columns(columns: Iterable[pl.Series], date_format: str | None = None) -> list[pl.Series]:
    """Those that hold dates, whatever their names. If there is just one, it is the time."""
    return [column for column in columns if holds_dates(column, date_format)]


@by_any_name
def whole_numbers(column: pl.Series) -> Array | None:
    """``column`` as floats with NaN for an empty cell, if it has numbers and all of them are whole."""
    if numbers.is_text(column):
        column = column.cast(pl.String)
    elif not column.dtype.is_numeric():
        return None
    values = column.cast(pl.Float64, strict=False)
    present = values.drop_nulls().drop_nans()
    whole = len(present) and values.count() == column.count() and (present % 1 == 0).all()
    return values.to_numpy() if whole else None


def part_named(name: str) -> str | None:
    """The part of a date that ``name`` is usual for. It may be a ticker or a model all the same."""
    plain = re.sub(r"^(fiscal|calendar|iso|epi) ?| (number|num|no)$", "", fold(name))
    return next((part for part, (names, *_) in PARTS.items() if re.fullmatch(names, plain)), None)


def named_part(column: pl.Series) -> str | None:
    """The part of a date that ``column`` is named for, if it has whole numbers that such a part can take."""
    if (part := part_named(name_of(column))) is None or (values := whole_numbers(column)) is None:
        return None
    return part if PARTS[part][1] <= np.nanmin(values) and np.nanmax(values) <= PARTS[part][2] else None


def matching_part(column: pl.Series, dates: pl.Series) -> str | None:
    """The part of ``dates`` that ``column`` equals in every row, whatever its name. Few rows may match by chance."""
    if (values := whole_numbers(column)) is None or not isinstance(dates.dtype, pl.Date | pl.Datetime):
        return None
    filled = ~np.isnan(values)
    parts = _parts_of(dates.alias("dates").filter(pl.Series(filled)).cast(_with_clock(dates)))
    return next((part for part, own in parts if np.array_equal(own.to_numpy(), values[filled])), None)


def _with_clock(dates: pl.Series) -> pl.DataType:
    return pl.Datetime("us") if dates.dtype == pl.Date else dates.dtype


def _parts_of(dates: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """Each way in which programs number a part of these dates."""
    on = dates.dt
    year, month, day, weekday, hour = (
        part.cast(pl.Int64) for part in (on.year(), on.month(), on.day(), on.weekday(), on.hour())
    )
    yield from (("year", own) for own in (year, on.iso_year()))
    yield from (("month", year * 100 + month), ("day", year * 10_000 + month * 100 + day))
    small = {
        "year": (year % 100,),
        "quarter": (on.quarter(),),
        "month": (month,),
        "week": (on.week(),),
        "day": (day, on.ordinal_day()),
        "weekday": (weekday, weekday - 1, weekday % 7, weekday % 7 + 1, (weekday > 5).cast(pl.Int64)),
        "hour": (hour, hour + 1, (hour + 23) % 24 + 1),
        "minute": (on.minute(),),
    }
    # A small number that never changes is no evidence: a forecast of 0 equals the hour of every date.
    yield from ((part, own) for part, ways in small.items() for own in ways if own.n_unique() > 1)


def may_be_years(values: Array) -> NDArray[np.bool_]:
    """Which of these numbers could be a year."""
    return np.asarray((values >= 1900) & (values <= 2100) & (values == np.floor(values)))


def holds_years(values: Array) -> bool:
    """Whether these numbers are years that stay, or move one way a year at a time."""
    if len(values) < 3 or not may_be_years(values).all():
        return False
    return set(np.diff(values if values[0] < values[-1] else values[::-1]).tolist()) <= {0, 1}


def fits_calendar(values: NDArray[Any]) -> bool:
    """Whether ``values`` all have the size of one kind of date, as row numbers seldom do."""
    kinds = _YEARS, SERIAL_DATES, _MONTHS, (COMPACT_DATES[0], np.inf)
    return len(values) > 0 and any(low <= values.min() and values.max() <= high for low, high in kinds)


def counts_time(column: pl.Series) -> bool:
    """Whether ``column`` moves one way in small whole steps. Where a calendar has such numbers, few will do."""
    if len(column) < 2 or (values := whole_numbers(column)) is None or np.isnan(values).any():
        return False
    steps = np.diff(values if values[0] < values[-1] else values[::-1])
    low, high, few = values.min(), values.max(), len(values) == 2
    if steps.min() < 0 or low == high:
        return False
    if holds_years(values):
        return True
    if steps.min() == 0:
        return False
    if low >= SERIAL_DATES[0] and high <= SERIAL_DATES[1]:
        # Days with their weekends and holidays, or else the lengths of months, quarters or years.
        periods = (np.abs(steps - days).max() <= 4 for days in (30, 91, 365))
        return bool(steps[0] <= 3 if few else np.median(steps) <= 7 or any(periods))
    if low >= _MONTHS[0] and high <= _MONTHS[1]:
        return bool(((values % 100 >= 1) & (values % 100 <= 12)).all())
    return bool(low >= _UNIX or (len(values) >= 20 and np.median(steps) == 1 and steps.max() <= 7))
