"""Which column of a table is the time, and which are assets."""

from collections.abc import Collection

import polars as pl

from bregman.errors import InputError
from bregman.portfolios.counters import counts_time, holds_years
from bregman.tables import numbers, numeric_dates
from bregman.tables.columns import Place, find_column, fold, is_index, listing, name_of
from bregman.tables.dates import Unreadable
from bregman.tables.times import as_times, dates_or_none, is_time_of_day, looks_dated

TIME_NAMES = ("time", "ds", "date", "datetime", "timestamp")
_COUNTER_NAMES = ("day", "period", "week", "month", "year")
# The range of dates that are written as numbers.
EARLIEST, LATEST = 1900_01_01, 2100_12_31
_QUARTER_DAYS = 92


def may_be_time(name: str) -> bool:
    """Whether ``name`` is usual for the time. It may be a ticker all the same."""
    return fold(name) in TIME_NAMES + _COUNTER_NAMES


def time_column(columns: list[pl.Series], place: Place, date_format: str | None, option: str) -> str | None:
    """The time, where the caller names none. Dates win over a name, since DS and DAY are also tickers."""
    clocks = [column.name for column in columns if is_time_of_day(column)]
    columns = [column for column in columns if column.name not in clocks]
    named = [column for column in columns if fold(column.name) in TIME_NAMES]
    dated = (c.name for c in named if _holds_dates(c, date_format) or _counts_dates(c, date_format))
    # Dates that cannot be read must be refused, not passed over.
    worded = (c.name for c in named if numbers.is_text(c) and _prices(c, place) is None)
    if name := find_column(dated, *TIME_NAMES) or find_column(worded, *TIME_NAMES):
        return name
    for column in columns:
        if _holds_dates(column, date_format):
            return column.name
    leading = [c for c in columns if not is_index(c.name) and not numbers.is_reset_index(c)][:1]
    if leading and (_counts_dates(leading[0], date_format) if date_format else spells_dates(leading[0])):
        return leading[0].name
    for column in filter(_counts_dates, columns):
        raise InputError(
            f"{numbers.cell_at(column, 0, place)} looks like a date, not a price. If this column is the "
            f"time, name it with {option}. If it holds prices, divide them by 100."
        )
    others = [column.name for column in columns if column.dtype.is_temporal()]
    others += [c.name for c in columns[:1] if numbers.is_text(c) and _prices(c, place) is None]
    by_name = {column.name: column for column in columns}
    name = find_column(by_name, *TIME_NAMES)
    if name is None and others:
        return others[0]
    name = name or _counter(by_name, leading, option) or next(iter(clocks), None)
    if name is None and date_format:
        raise InputError(
            f"No column has dates like {date_format}. Name the time with {option}, or correct the format."
        )
    if name in by_name and (values := _prices(by_name[name], place)) is not None and _wanders(values):
        raise InputError(
            f"Column {name!r} is named like a time, but its values look like prices. If it is the time, name "
            f"it with {option}. If it is an asset, add a column of dates."
        )
    return name


def _counter(columns: dict[str, pl.Series], leading: list[pl.Series], option: str) -> str | None:
    """The column that counts days, months or the like, if its name says so and it is the only one."""
    name = find_column(columns, *_COUNTER_NAMES)
    parts = [n for n, c in columns.items() if n == name or (fold(n) in _COUNTER_NAMES and _is_whole(c))]
    parts = [c.name for c in leading if c.name not in parts and counts_time(c)] + parts
    if len(parts) > 1:
        raise InputError(
            f"The columns {listing(parts)} each look like a part of the time. Join them in one column of "
            "dates, such as 2024-01, or remove all but one."
        )
    if parts and name is None:
        raise InputError(
            f"Column {parts[0]!r} counts in small steps, like a time and not like a price. If it is the time, "
            f"name it with {option}. If it is an asset, put a column of dates before it."
        )
    return name


def _is_whole(column: pl.Series) -> bool:
    values = column.cast(pl.String).cast(pl.Float64, strict=False)
    return values.count() > 0 and bool((values == values.floor()).all())


def _wanders(values: pl.Series) -> bool:
    return bool((values != values.floor()).any()) and not values.is_sorted()


def _holds_dates(column: pl.Series, date_format: str | None) -> bool:
    """Told from the first, so that a later fault, or a doubt between day and month, is reported as such."""
    if 2 * column.count() <= len(column):
        return False
    if not numbers.is_text(column):
        return isinstance(column.dtype, pl.Date | pl.Datetime)
    first = column.drop_nulls().head(1)
    return looks_dated(first) or dates_or_none(first, date_format) is not None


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


def _counts_dates(column: pl.Series, date_format: str | None = None) -> bool:
    """Whether these are dates written as whole numbers, such as 20240131."""
    if not (column.dtype.is_numeric() or numbers.is_text(column)) or column.is_empty():
        return False
    start = str(column[0]).removesuffix(".0")
    if not start.isdecimal() or not (date_format or EARLIEST <= float(start) <= LATEST):
        return False
    digits = column.cast(pl.String).str.strip_suffix(".0").drop_nulls()
    return dates_or_none(digits, date_format or "%Y%m%d") is not None


def assets(
    columns: list[pl.Series], place: Place, known: Collection[str], notes: list[str], first: str
) -> tuple[list[pl.Series], list[pl.Series]]:
    """The columns of prices, as floats, and those that hold no numbers. The ``known`` assets are not doubted.

    ``first`` is the name of the table's first column.
    """
    found, texts, held = [], [], set(map(fold, known))
    for column in columns:
        name, new = name_of(column), fold(name_of(column)) not in held
        if is_index(name):
            continue
        if new and numbers.is_reset_index(column):
            notes.append(f"Left out {name!r}, which numbers the rows. If it is an asset, rename it.")
        elif new and name == first and counts_time(column):
            notes.append(
                f"Left out {name!r}, which counts rows or days. If it is an asset, put the time first."
            )
        elif new and _counts_dates(column):
            notes.append(f"Left out {name!r}, which holds dates. If it holds prices, divide them by 100.")
        elif (prices := _prices(column, place)) is None:
            texts.append(column)
        else:
            found.append(prices)
            timed = (may_be_time(name) and column.dtype.is_integer()) or holds_years(prices.to_numpy())
            if new and (timed or "volume" in fold(name)):
                notes.append(
                    f"{name!r} is traded as an asset. If it is not one, name the assets with --asset."
                )
    if texts:
        notes.append(f"Left out, since they hold no numbers: {listing([name_of(text) for text in texts])}.")
    return found, texts


def _prices(column: pl.Series, place: Place) -> pl.Series | None:
    """A column as floats, or None if it holds something else."""
    if column.dtype == pl.Float64:
        return column
    values = numbers.numbers_or_none(column, place) if column.count() else column
    return None if values is None else values.cast(pl.Float64)
