"""Which columns of a table are the time, and which are assets."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.tables import numbers, numeric_dates, time_columns
from bregman.tables.columns import TIME_NAMES, Place, find_column, fold, is_index, listing, name_of
from bregman.tables.dates import Unreadable
from bregman.tables.time_columns import counts_dates, counts_time, holds_dates
from bregman.tables.times import as_times, is_time_of_day

NAME_THEM = "Name the columns to trade with assets (--asset)."

_COUNTERS = ("day", "period", "week", "month", "year")
_VOLUME = re.compile(r"volum|wolumen|^(vol|qty|quantity|open ?int(erest)?)$")
_QUARTER_DAYS = 92
# So many rows rule out that prices equal a part of their dates, or scatter as a volume does, by chance.
_ENOUGH = 6


def may_be_time(name: str) -> bool:
    """Whether ``name`` is usual for the time. It may be a ticker all the same."""
    return fold(name) in TIME_NAMES + _COUNTERS


def is_volume(name: str) -> bool:
    """Whether ``name`` is usual for the amount that was traded."""
    return bool(_VOLUME.search(fold(name)))


def time_of(columns: list[pl.Series], place: Place, date_format: str | None, option: str) -> list[pl.Series]:
    """The time or its parts, where the caller names none. Dates win over a name, since DS and DAY are also tickers."""
    clocks = [column for column in columns if is_time_of_day(column)]
    by_name = {column.name: column for column in columns if not is_time_of_day(column)}
    columns = list(by_name.values())
    named = [column for column in columns if fold(column.name) in TIME_NAMES]
    dated = (c.name for c in named if holds_dates(c, date_format) or counts_dates(c, date_format))
    # Dates that cannot be read must be refused, not passed over.
    worded = (c.name for c in named if numbers.is_text(c) and _prices(c, place) is None)
    if name := find_column(dated, *TIME_NAMES) or find_column(worded, *TIME_NAMES):
        return [by_name[name]]
    leading = [c for c in columns if not is_index(c.name) and not numbers.is_reset_index(c)][:1]
    if dates := (
        time_columns.date_columns(columns, date_format)
        or [c for c in leading if (counts_dates(c, date_format) if date_format else spells_dates(c))]
        or list(filter(counts_dates, columns))
    ):
        return dates[:1]
    if name := find_column(by_name, *TIME_NAMES):
        found = [by_name[name]]
    else:
        others = [column for column in columns if column.dtype.is_temporal()]
        others += [c for c in columns[:1] if numbers.is_text(c) and _prices(c, place) is None]
        found = others[:1] or _counters(columns, leading, option) or clocks[:1]
    if not found and date_format:
        raise InputError(
            f"No column has dates like {date_format}. Name the time with {option}, or correct the format."
        )
    if len(found) == 1 and may_be_time(found[0].name) and _wanders(_prices(found[0], place)):
        raise InputError(
            f"Column {found[0].name!r} is named like a time, but its values look like prices. If it is the time, name "
            f"it with {option}. If it is an asset, add a column of dates."
        )
    return found


def _counters(columns: list[pl.Series], leading: list[pl.Series], option: str) -> list[pl.Series]:
    """The column that counts days, months or the like, or else a year and the parts that follow it."""
    parts = {part: column for column in columns if (part := time_columns.named_part(column))}
    if "year" in parts:
        finer = ["month", "day"] if "month" in parts else ["quarter"] if "quarter" in parts else ["week"]
        return [parts[part] for part in ("year", *finer) if part in parts]
    named = [column for column in columns if fold(column.name) in _COUNTERS]
    found = {
        c.name: c
        for c in (*filter(counts_time, leading), *named[:1], *parts.values())
        if c is not parts.get("weekday")
    }
    if len(found) > 1:
        raise InputError(
            f"The columns {listing(list(found))} each look like a part of the time. Join them in one column of "
            "dates, such as 2024-01, or remove all but one."
        )
    if found and not named and not parts:
        raise InputError(
            f"Column {next(iter(found))!r} counts in small steps, like a time and not like a price. If it is the "
            f"time, name it with {option}. If it is an asset, put a column of dates before it."
        )
    return list(found.values())


def _wanders(values: pl.Series | None) -> bool:
    return values is not None and bool((values != values.floor()).any()) and not values.is_sorted()


def spells_dates(column: pl.Series) -> bool:
    """Whether these numbers are a run of dates such as 01.2024 or 31012024. An exchange rate can look like one."""
    if not column.dtype.is_numeric() or column.null_count() or len(column) < 2:
        return False
    try:
        if not numeric_dates.format_of(column):
            return False
    except Unreadable:
        return True
    steps = as_times(column).to_physical().diff().drop_nulls()
    return bool(steps.abs().is_between(1, _QUARTER_DAYS).all() and steps.sign().n_unique() == 1)


def calendar_index(columns: list[pl.Series], timed: bool) -> list[pl.Series]:
    """A former index of years or other dates as numbers. It is the time if it goes back, or if a time is expected.

    Plain row numbers say nothing, since reversing or sorting a table puts them out of order.
    """
    for column in columns:
        if (is_index(column.name) or numbers.is_reset_index(column)) and not column.dtype.is_temporal():
            values = column.cast(pl.String).cast(pl.Float64, strict=False)
            if time_columns.fits_calendar(values.to_numpy()) and (timed or not values.is_sorted()):
                return [column]
    return []


def assets(
    columns: list[pl.Series], times: pl.Series | None, place: Place, known: Collection[str], first: str
) -> tuple[list[pl.Series], list[pl.Series], dict[str, str]]:
    """The columns of prices as floats, those that hold no numbers, and what each of the others holds.

    The ``known`` assets are not doubted. ``first`` is the name of the table's first column.
    """
    found, texts, left_out, held = [], [], {}, set(map(fold, known))
    for column in columns:
        if is_index(name := name_of(column)):
            continue
        if fold(name) not in held and (content := _other_content(column, times, name == first)):
            left_out[name] = content
        elif (prices := _prices(column, place)) is None:
            texts.append(column)
        else:
            found.append(prices)
    return found, texts, left_out


def _other_content(column: pl.Series, times: pl.Series | None, leads: bool) -> str | None:
    """What a column holds, if it shows that this is not a price. One that could be either is refused."""
    name = name_of(column)
    if is_volume(name):
        return "a volume"
    if (values := time_columns.whole_numbers(column)) is None:
        return None
    if numbers.is_reset_index(column) or (leads and counts_time(column)):
        return "a count of rows or days"
    if counts_dates(column):
        return "dates"
    values = values[~np.isnan(values)]
    steps = np.diff(values)
    part = time_columns.named_part(column)
    # Days, weeks and periods can count up to any size, so there the name alone may be a ticker.
    unbounded = part in ("day", "week", "period") or fold(name) in TIME_NAMES
    if (part and not unbounded) or (unbounded and len(steps) and ((steps > 0).all() or (steps < 0).all())):
        return "a part of the date"
    # Prices such as 1, 2, 3 on a month's first days equal those days, so the numbers must repeat.
    evident = (
        part
        or time_columns.may_be_years(values).all()
        or (len(values) >= _ENOUGH and len(set(values)) < len(values))
    )
    if evident and times is not None and values.max() <= 2200 and time_columns.matching_part(column, times):
        return "a part of the date"
    if time_columns.holds_years(values) and steps.any():
        raise InputError(f"Column {name!r} could hold years or prices. {NAME_THEM}")
    if (
        len(values) >= _ENOUGH
        and values.min() >= 1000
        and np.median(np.abs(np.diff(np.log(values)))) > 0.15
        and (
            len(set(values)) > len(values) / 2
            and (steps > 0).any()
            and (steps < 0).any()
            and (values % 100).any()
        )
    ):
        raise InputError(f"Column {name!r} jumps about like a volume, and not like a price. {NAME_THEM}")
    return None


def _prices(column: pl.Series, place: Place) -> pl.Series | None:
    """A column as floats, or None if it holds something else."""
    if column.dtype == pl.Float64:
        return column
    values = numbers.numbers_or_none(column, place) if column.count() else column
    return None if values is None else values.cast(pl.Float64)
