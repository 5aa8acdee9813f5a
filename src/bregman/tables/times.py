"""A time column as values that sort in the order of time."""

import contextlib
from collections.abc import Callable
from datetime import UTC, date, datetime

import polars as pl

from bregman.errors import InputError
from bregman.tables import dates, numbers
from bregman.tables.columns import Place, row_number

_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-5][0-9])?)?$"
_CLOCK = (
    r"(?i)^(?P<day>.+?)(?:(?:T|,?\s+)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,](?P<fraction>[0-9]+))?)?\s*(?P<half>[ap]m)?\s*"
    r"(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[+-])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)
_CLOCK_ALONE = r"(?i)^\s*[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?\s*(?:[ap]m|Z|UTC|[+-][0-9:]+)?\s*$"

# Makes the error for one distinct spelling, given what is wrong with it.
_Refusal = Callable[[str, str], InputError]


def as_times(column: pl.Series, place: Place = row_number, *, date_format: str | None = None) -> pl.Series:
    """``column`` as integers, floats, dates or datetimes, with nothing missing.

    Numbers stay numbers. A month, a quarter or a week becomes the date of its first day. Times with a
    zone come back in UTC, and times without one stay without. ``date_format`` is as for ``strptime``.
    Text that could be read in two ways is refused.
    """
    if is_time_of_day(column):
        raise InputError(
            f"{numbers.cell_at(column, numbers.first(column.is_not_null()) or 0, place)} is a time of day, "
            "which needs its date. Join the two in one column, or name the column of dates with time (--time)."
        )
    if (
        date_format
        and column.dtype.is_float()
        and (whole := column.cast(pl.Int64, strict=False)).equals(column)
    ):
        column = whole
    if column.dtype.is_integer() and date_format:
        column = column.cast(pl.String)
    if numbers.is_text(column):
        column = _from_text(column.cast(pl.String), place, date_format)
    elif column.dtype.is_decimal() or column.dtype == pl.Null:
        column = column.cast(pl.Float64)
    elif not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        raise InputError(f"Column {column.name!r} holds {column.dtype}, not times. Use dates or numbers.")
    if column.null_count():
        raise _no_time(column, column.is_null(), place)
    if column.dtype.is_float() and (row := numbers.first(~column.is_finite())) is not None:
        raise InputError(f"{numbers.cell_at(column, row, place)} is not a time. Correct or remove the row.")
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC")
    return column


def dates_or_none(column: pl.Series, date_format: str | None = None) -> pl.Series | None:
    """``column`` as dates, if that is what it holds."""
    if not column.dtype.is_numeric():
        with contextlib.suppress(InputError):
            times = as_times(column, date_format=date_format)
            return times if times.dtype.is_temporal() else None
    return None


def is_time_of_day(column: pl.Series) -> bool:
    """Whether ``column`` holds times such as 14:30 without their dates, as told from the first."""
    first = column.drop_nulls().head(1)
    if numbers.is_text(first):
        return bool(first.cast(pl.String).str.contains(_CLOCK_ALONE).any())
    return first.dtype == pl.Time and not first.is_empty()


def evident_format(column: pl.Series) -> str | None:
    """The format, without any clock, that a text column of dates such as 1/30/2024 shows itself to have.

    None for any other column, and where the dates leave the order of day and month open.
    """
    if not numbers.is_text(column):
        return None
    cells = column.drop_nulls()
    # The first cell rules out ISO dates, which spares a long column a second reading.
    if not cells.head(1).cast(pl.String).str.contains(r"^\s*\d\d?[-/.]").any():
        return None
    text = cells.cast(pl.String).unique(maintain_order=True).str.strip_chars()
    return dates.evident_format(
        text.str.extract(_CLOCK).fill_null(text).unique(maintain_order=True).to_list()
    )


def _no_time(column: pl.Series, flags: pl.Series, place: Place) -> InputError:
    where = place(numbers.first(flags) or 0)
    return InputError(f"{where}, column {column.name!r}: the time is missing. Fill it in, or remove the row.")


def _from_text(column: pl.Series, place: Place, date_format: str | None) -> pl.Series:
    if column.is_empty():
        return column.cast(pl.Int64)
    spellings = column.unique(maintain_order=True)
    if numbers.is_missing(spellings).any():
        raise _no_time(column, numbers.is_missing(column), place)
    text = spellings.str.strip_chars()

    def refusal(spelling: str, reason: str) -> InputError:
        row = numbers.first(column.str.strip_chars() == spelling) or 0
        return InputError(f"{numbers.cell_at(column, row, place)} {reason}")

    values = _by_format(text, date_format, refusal) if date_format else None
    if values is None:
        values = _iso(text)
    if values is None:
        if 2 * numbers.parse(text, ",").count() > len(text) or 2 * numbers.parse(text).count() > len(text):
            return numbers.as_numbers(column, place)
        values = _by_parts(text, date_format, refusal)
    if len(values) == len(column):
        return values.alias(column.name)
    return column.replace_strict(spellings, values, return_dtype=values.dtype)


def _iso(text: pl.Series) -> pl.Series | None:
    """The quick way, for the usual spelling."""
    layouts = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}
    if len(text[0]) not in layouts or not text.str.contains(_ISO).all():
        return None
    dtype = pl.Date() if len(text[0]) == 10 else pl.Datetime("us")
    values = text.str.replace("T", " ").str.strptime(dtype, layouts[len(text[0])], strict=False)
    return None if values.null_count() else values


def _by_format(text: pl.Series, date_format: str, refusal: _Refusal) -> pl.Series | None:
    """Read whole cells by the user's format. None if it may be a format for the date alone."""
    dates.check_format(date_format)
    values: list[datetime] = []
    for spelling in text:
        try:
            values.append(datetime.strptime(spelling, date_format))
        except ValueError:
            if not values or ":" in spelling:
                return None
            raise refusal(spelling, dates.misfit(date_format)) from None
    if values[0].tzinfo:
        return pl.Series([value.astimezone(UTC) for value in values])
    has_clock = any(code in date_format for code in ("%H", "%I", "%M", "%X", "%c"))
    return pl.Series(values).cast(pl.Datetime("us") if has_clock else pl.Date)


def _by_parts(text: pl.Series, date_format: str | None, refusal: _Refusal) -> pl.Series:
    """Read the day and the clock apart: there are few distinct days, and few ways to write a clock."""
    parts = text.str.extract_groups(_CLOCK).struct.unnest().with_columns(pl.col("day").fill_null(text))
    spellings = parts["day"].unique(maintain_order=True).to_list()
    try:
        days: list[date] = dates.read_days(spellings, date_format)
    except dates.Unreadable as fault:
        raise refusal(text.filter(parts["day"] == fault.spelling)[0], fault.reason) from None
    day = parts["day"].replace_strict(spellings, days, return_dtype=pl.Date)
    if not parts["hour"].count():
        return day

    def whole(name: str) -> pl.Series:
        return parts[name].cast(pl.Int64).fill_null(0)

    hour, half = whole("hour"), parts["half"].str.to_lowercase()
    minutes = (hour % 12 + 12 * (half == "pm").cast(pl.Int64)).fill_null(hour) * 60 + whole("minute")
    if (row := numbers.first((minutes > 24 * 60) | (half.is_not_null() & (hour > 12)))) is not None:
        raise refusal(text[row], "is not a time of day. Correct it.")
    zoned = parts["zone"].is_not_null()
    if (row := numbers.first(zoned != zoned[0])) is not None:
        raise refusal(
            text[row], f"and {text[0]!r} do not both have a time zone. Give all times one, or none."
        )
    east = 1 - 2 * (parts["sign"] == "-").fill_null(False).cast(pl.Int64)
    minutes -= east * (whole("zone_hour") * 60 + whole("zone_minute"))
    fraction = parts["fraction"].fill_null("").str.pad_end(6, "0").str.head(6).cast(pl.Int64)
    microseconds = day.cast(pl.Datetime("us")).cast(pl.Int64) + (minutes * 60 + whole("second")) * 10**6
    return (microseconds + fraction).cast(pl.Datetime("us", "UTC" if zoned[0] else None))
