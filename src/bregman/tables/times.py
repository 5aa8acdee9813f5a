"""One or several time columns as values that sort in the order of time."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.tables import clocks, dates, numbers, numeric_dates, zones
from bregman.tables.columns import Place, by_any_name, fold, inert, name_of, row_number

_CLOCK_ALONE = r"(?i)^\s*[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?\s*(?:[ap]m|Z|UTC|[+-][0-9:]+)?\s*$"
_DATE_START = r"^\s*(?:\d{1,4}[-/]\d\d?[-/]\d{1,4}|\d\d?\.\d\d?\.(?:\d{4}|\d\d))(?:[T\s,]|$)"
_ENDING = re.compile(r"ending|^he$|\bend\b|hourend")


@by_any_name
def as_times(
    column: pl.Series,
    place: Place = row_number,
    *,
    date_format: str | None = None,
    usual_format: str | None = None,
    timezone: str | None = None,
    groups: Sequence[pl.Series] = (),
) -> pl.Series:
    """``column`` as numbers, durations, dates or datetimes, with nothing missing.

    Numbers stay numbers, unless they are dates that would not sort as such. A month, a quarter, a week or
    a range stands for its start. Text that could be read in two ways is refused.

    Parameters
    ----------
    column : polars.Series
        The times, or their text.
    place : callable
        Says where a row came from.
    date_format : str, optional
        How the dates are written, as for ``strptime``.
    usual_format : str, optional
        What `evident_format` gave for an earlier table. It applies where the column shows none of its own.
    timezone : str, optional
        The zone of times that carry none.
    groups : sequence of polars.Series
        The other keys. Among rows that agree in them, row order tells a repeated local hour's two passes apart.

    Returns
    -------
    polars.Series
        Times with a zone are in UTC, and times without one stay without.
    """
    times = read_times(column, place, date_format, usual_format, local=timezone is not None)
    if timezone is None or getattr(times.dtype, "time_zone", None):
        return times
    if not isinstance(times.dtype, pl.Date | pl.Datetime):
        raise InputError(
            f"Column {name_of(column)!r} holds no dates, so timezone (--timezone) cannot apply. Leave it out, "
            "or give the dates' spelling with date_format (--date-format)."
        )
    return zones.localize(times, timezone, place, groups, ending=ends_periods(column))


def read_times(
    column: pl.Series, place: Place, date_format: str | None, usual_format: str | None, *, local: bool = False
) -> pl.Series:
    """`as_times` of an inert column, but for the zone. ``local`` says that one will be applied."""
    if is_time_of_day(column):
        raise InputError(
            f"{numbers.cell_at(column, numbers.first(column.is_not_null()) or 0, place)} is a time of day, "
            "which needs its date. Join the two in one column, or name the column of dates with time (--time)."
        )
    if usual_format and not date_format and not evident_format(column):
        with contextlib.suppress(InputError):
            return read_times(column, place, usual_format, None, local=local)
    column = _with_a_type(column, place)
    if date_format:
        dates.check_format(date_format)
    elif not column.dtype.is_temporal():
        try:
            date_format = numeric_dates.format_of(column)
        except dates.Unreadable as fault:
            spelt = column.cast(pl.String).str.strip_chars().str.strip_suffix(".0")
            at = numbers.first(spelt == fault.spelling) or 0
            raise InputError(f"{numbers.cell_at(column, at, place)} {fault.reason}") from None
        if date_format == "%Y.%m":
            column = column.cast(pl.String)
    if date_format and not column.dtype.is_temporal():
        column = numeric_dates.spelt(column, date_format)
    if column.dtype == pl.String:
        column = _from_text(column, place, date_format, local)
    if column.dtype.is_float() and (row := numbers.first(~column.is_finite())) is not None:
        raise InputError(f"{numbers.cell_at(column, row, place)} is not a time. Correct it.")
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC")
    return column


def _with_a_type(column: pl.Series, place: Place) -> pl.Series:
    """``column`` as text, numbers or times, with no null."""
    if numbers.is_text(column):
        column = column.cast(pl.String)
    elif column.dtype.is_decimal() or column.dtype == pl.Null:
        column = column.cast(pl.Float64)
    elif not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        raise InputError(f"Column {name_of(column)!r} holds {column.dtype}, not times. Use dates or numbers.")
    if column.null_count():
        raise no_time(column, column.is_null(), place)
    return column


def no_time(column: pl.Series, flags: pl.Series, place: Place) -> InputError:
    """The error for the first of the rows that are flagged as having no time."""
    where = place(numbers.first(flags) or 0)
    return InputError(f"{where}, column {name_of(column)!r}: the time is missing. Fill it in.")


def _from_text(column: pl.Series, place: Place, date_format: str | None, local: bool) -> pl.Series:
    if column.is_empty():
        return column.cast(pl.Int64)
    spellings = column.unique(maintain_order=True)
    if numbers.is_missing(spellings).any():
        raise no_time(column, numbers.is_missing(column), place)
    text = whole = spellings.str.strip_chars()

    def refusal(spelling: str, reason: str) -> InputError:
        row = numbers.first(column == spellings[numbers.first(text == spelling) or 0]) or 0
        return InputError(f"{numbers.cell_at(column, row, place)} {reason}")

    values = clocks.read_by_format(text, date_format, refusal) if date_format else None
    if values is None:
        text = clocks.starts(text)
        text = clocks.without_zone_names(text, refusal, local=local)
        if date_format and not text.equals(whole):
            values = clocks.read_by_format(text, date_format, refusal)
    if values is None:
        values = clocks.read_iso(text)
    if values is None:
        if 2 * numbers.parse(text, ",").count() > len(text) or 2 * numbers.parse(text).count() > len(text):
            return numbers.as_numbers(column, place)
        values = clocks.read_by_parts(text, date_format, refusal)
    if len(values) == len(column):
        return values.alias(column.name)
    return column.replace_strict(spellings, values, return_dtype=values.dtype)


def ends_periods(column: pl.Series) -> bool:
    """Whether the times are the ends of their periods, as the name or a 24:00 shows."""
    if _ENDING.search(fold(name_of(column))):
        return True
    return column.dtype == pl.String and bool(column.str.contains(r"^(?:[^:]*[T\s])?24:00").any())


def dates_or_none(column: pl.Series, date_format: str | None = None) -> pl.Series | None:
    """``column`` as dates, if that is what it holds."""
    if not column.dtype.is_numeric():
        with contextlib.suppress(InputError):
            times = as_times(column, date_format=date_format)
            return times if times.dtype.is_temporal() else None
    return None


@by_any_name
def looks_dated(column: pl.Series) -> bool:
    """Whether most cells of a text column start like a day's date, be they readable or not."""
    if not numbers.is_text(column):
        return False
    return 2 * column.cast(pl.String).str.contains(_DATE_START).sum() > len(column)


@by_any_name
def is_time_of_day(column: pl.Series) -> bool:
    """Whether ``column`` holds times such as 14:30 without their dates, as told from the first."""
    if not numbers.is_text(column):
        return column.dtype == pl.Time and column.count() > 0
    first = column.drop_nulls().head(1).cast(pl.String)
    return bool(clocks.starts(first).str.contains(_CLOCK_ALONE).any())


@by_any_name
def evident_format(column: pl.Series) -> str | None:
    """The format, without any clock, that a column of dates such as 1/30/2024 or 30012024 shows itself to have.

    None for any other column, and where the dates leave the order of day and month open.
    """
    if numbers.is_text(column) or column.dtype.is_numeric():
        with contextlib.suppress(dates.Unreadable):
            if found := numeric_dates.format_of(column.drop_nulls()):
                return found
    fitting = fitting_formats(column)
    return fitting[0] if len(fitting) == 1 else None


@by_any_name
def fitting_formats(column: pl.Series) -> list[str]:
    """The formats that fit a column of dates such as 03/04/2024, without any clock. Other columns have none."""
    cells = column.drop_nulls()
    # The first cell rules out ISO dates, which spares a long column a second reading.
    if not numbers.is_text(column) or not cells.head(1).cast(pl.String).str.contains(r"^\s*\d\d?[-/.]").any():
        return []
    text = clocks.starts(cells.cast(pl.String).unique(maintain_order=True).str.strip_chars())
    return dates.fitting_formats(clocks.day_parts(text).unique(maintain_order=True).to_list())


def ticks(times: pl.Series, earlier: str | None = None) -> tuple[str, NDArray[Any]]:
    """What the result of `as_times` counts, and each time as a number.

    The kinds are "numbers", and the microseconds of "durations", "dates" and "zoned dates". ``earlier`` is a
    state's kind: one that counted durations as "numbers", in their own unit, goes on so.
    """
    times = inert(times)
    if times.dtype == pl.Date:
        times = times.cast(pl.Datetime("us"))
    if isinstance(times.dtype, pl.Datetime):
        return "zoned dates" if times.dtype.time_zone else "dates", times.dt.epoch("us").to_numpy()
    if times.dtype == pl.Duration and earlier != "numbers":
        return "durations", times.dt.total_microseconds().to_numpy()
    if times.dtype in (pl.UInt64, pl.Int128) and times.cast(pl.Int64, strict=False).null_count():
        raise InputError(f"Column {name_of(times)!r} holds times beyond 2^63. Count them from a later start.")
    return "numbers", times.to_physical().cast(pl.Float64 if times.dtype.is_float() else pl.Int64).to_numpy()
