"""A time that is spread over several columns: a date and an hour, or a year, a month and a day."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from bregman.errors import InputError
from bregman.tables import clocks, numbers, zones
from bregman.tables.columns import Place, fold, inert, listing, name_of, row_number
from bregman.tables.times import as_times, ends_periods, is_time_of_day, looks_dated, no_time, read_times

_HOUR, _MINUTE = 3_600_000_000, 60_000_000
# 7, HE07, 7h, or 7-8 by its start.
_HOUR_NUMBER = r"(?i)^(?:he?\s*)?(\d{1,4})(?:\.0)?\s*h?(?:\s*[-–]\s*\d\d?\s*h?)?$"
_PERIODS = {"quarter": "Q", "qtr": "Q", "q": "Q", "week": "W", "wk": "W"}


def join_times(
    columns: Sequence[pl.Series],
    place: Place = row_number,
    *,
    date_format: str | None = None,
    usual_format: str | None = None,
    timezone: str | None = None,
    groups: Sequence[pl.Series] = (),
) -> pl.Series:
    """`as_times` of the time that ``columns`` make together, under the first one's name.

    The day is one column of dates, or a year and then a month and day, a quarter or a week. After it may come
    a time of day, a range, or an hour's number and perhaps the minute. Hour 24 ends its day.
    """
    if len(columns) == 1:
        return as_times(
            columns[0],
            place,
            date_format=date_format,
            usual_format=usual_format,
            timezone=timezone,
            groups=groups,
        )
    parts = [inert(column) for column in columns]
    for part in parts:
        if part.null_count():
            raise no_time(part, part.is_null(), place)
    if len(parts) == 2 and _is_dated(parts[1]) and not _is_dated(parts[0]):
        parts.reverse()
    days, rest = _days(parts, place, date_format, usual_format)
    if len(rest) > 2 or (len(rest) == 2 and not fold(rest[1].name).startswith("min")):
        raise _no_whole(parts)
    times = (
        _at_hours(days, rest, place, timezone, groups) if rest else as_times(days, place, timezone=timezone)
    )
    return times.alias(columns[0].name)


def _is_dated(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.Date | pl.Datetime) or looks_dated(column.head(1))


def _no_whole(parts: Sequence[pl.Series]) -> InputError:
    return InputError(
        f"The columns {listing([name_of(part) for part in parts])} do not make one time. Name a column of dates "
        "and then one of hours or times of day, or else year, month, day, hour and minute, as far as they go."
    )


def _text(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.strip_suffix(".0")


def _days(
    parts: list[pl.Series], place: Place, date_format: str | None, usual_format: str | None
) -> tuple[pl.Series, list[pl.Series]]:
    """The dates, and the columns that are left for the time of day."""
    first, start = parts[0], _text(parts[0].head(1))
    if start.str.contains(r"^[12]\d{3}$").any():
        period = _PERIODS.get(fold(parts[1].name), "")
        used = 2 if period else 3
        if fold(parts[1].name).startswith(("day", "hour")) or (period and len(parts) > 2):
            raise _no_whole(parts)
        text = _text(first) + "-" + period + _text(parts[1]).str.strip_chars_start(period + period.lower())
        for day in parts[2:used]:
            text += "-" + _text(day)
        return read_times(text, place, None, None), parts[used:]
    if not date_format and start.str.contains(r"^(19|20)\d\d(0\d|1[0-2])\d\d$").any():
        usual_format = usual_format or "%Y%m%d"
    days = read_times(first, place, date_format, usual_format)
    if not isinstance(days.dtype, pl.Date | pl.Datetime):
        raise InputError(
            f"{numbers.cell_at(first, 0, place)} is a number, not a date or a year, so the columns "
            f"{listing([name_of(part) for part in parts])} do not make one time. Write dates, as in 2024-01-31."
        )
    if days.dtype != pl.Date:
        own = getattr(days.dtype, "time_zone", None) or days.dt.time().to_physical().max()
        if own:
            raise InputError(
                f"Column {name_of(first)!r} has a time of day or a zone of its own. Name it alone as the time."
            )
    return days, parts[1:]


def _at_hours(
    days: pl.Series, rest: list[pl.Series], place: Place, timezone: str | None, groups: Sequence[pl.Series]
) -> pl.Series:
    hours = rest[0]
    since, zoned = _since_midnight(hours, place, timezone is not None)
    for minutes in rest[1:]:
        values = numbers.as_numbers(minutes, place)
        if (row := numbers.first(~values.is_between(0, 59).fill_null(False))) is not None:
            raise InputError(
                f"{numbers.cell_at(minutes, row, place)} is not a minute from 0 to 59. Correct it."
            )
        since += (values.cast(pl.Float64) * _MINUTE).cast(pl.Int64)
    midnight = days.cast(pl.Datetime("us"))
    local = midnight + since.cast(pl.Duration("us"))
    if zoned:
        return local.dt.replace_time_zone("UTC")
    late = since > 24 * _HOUR
    if timezone is None:
        if (row := numbers.first(late)) is not None:
            raise InputError(
                f"{numbers.cell_at(hours, row, place)} is past the end of the day. If the clocks went back that "
                "day, name the place with timezone (--timezone)."
            )
        return local

    ending = ends_periods(hours.head(0)) or bool((since >= 24 * _HOUR).any())
    counted = _counted_days(midnight, since, zones.check_timezone(timezone), ending)
    if not counted.any():
        return zones.localize(local, timezone, place, groups, ending=ending)
    start, end = (
        zones.localize(day.cast(pl.Date), timezone, place) for day in (days, days + timedelta(days=1))
    )
    elapsed = start + since.cast(pl.Duration("us"))
    if (row := numbers.first(counted & (elapsed > end))) is not None:
        raise InputError(
            f"{numbers.cell_at(hours, row, place)} is past the end of that day in {timezone}. Correct it."
        )
    noon = midnight + timedelta(hours=12)
    by_clock = zones.localize(noon.zip_with(counted, local), timezone, place, groups, ending=ending)
    return elapsed.zip_with(counted, by_clock)


def _counted_days(midnight: pl.Series, since: pl.Series, timezone: str, ending: bool) -> pl.Series:
    """The rows of days whose hours are counted, 1 to 25 or 1 to 23, and not read off the clock."""
    hours = pl.DataFrame({"day": midnight, "since": since}).unique()
    local = hours["day"] + hours["since"].cast(pl.Duration("us"))
    hours = hours.with_columns(instant=zones.instants(local, timezone, ending=ending))
    long = pl.col("since").max() > 24 * _HOUR
    # On the short day, two counted hours fall on one instant, or one falls in the gap.
    short = (pl.col("instant").drop_nulls().n_unique() < pl.len()) & (pl.col("since").max() < 24 * _HOUR)
    found = hours.group_by("day").agg(counted=long | (short & ending)).filter("counted")
    return midnight.is_in(found["day"].implode())


def _since_midnight(column: pl.Series, place: Place, local: bool) -> tuple[pl.Series, bool]:
    """The microseconds since midnight, and whether that is midnight in UTC because the cells have offsets."""
    if column.dtype == pl.Time:
        return column.to_physical() // 1000, False
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds(), False
    distinct = column.unique(maintain_order=True)
    text, zoned = distinct.cast(pl.String).str.strip_chars(), False

    def cell(index: int) -> str:
        return numbers.cell_at(column, numbers.first(column == distinct[index]) or 0, place)

    # A workbook holds 24:00 as the start of the day after the one from which it counts.
    text = text.str.replace(r"^(1900-01-01|1904-01-02)( 00:00:00)?$", "24:00").str.replace(
        r"^(\d\d?)h(\d\d)$", "$1:$2"
    )
    if text.head(1).str.contains(":").any():
        # Beside a date, 00:00-01:00 is a range, unless the second part stays as the first moves.
        ends = text.str.extract(r"^\d\d?:\d\d-(\d\d?:\d\d)$")
        if ends.count() == len(text) and 2 * ends.n_unique() > len(text):
            text = text.str.replace("-", " - ")
        text = clocks.starts(text)
        try:
            times = read_times("1970-01-01 " + text, row_number, None, None, local=local)
        except InputError:
            wrong = (index for index in range(len(text)) if not _is_clock(text[index : index + 1]))
            raise InputError(
                f"{cell(next(wrong, 0))} is not a time of day like the others. Correct it."
            ) from None
        values, zoned = times.dt.epoch("us"), bool(getattr(times.dtype, "time_zone", None))
    else:
        hours = text.str.extract(_HOUR_NUMBER).cast(pl.Int64)
        if (hours >= 100).any() and ((hours % 100 < 60) & (hours % 5 == 0) & (hours <= 2400)).all(
            ignore_nulls=False
        ):
            values = hours // 100 * _HOUR + hours % 100 * _MINUTE
        elif (index := numbers.first((hours > 25).fill_null(True))) is not None:
            raise InputError(
                f"{cell(index)} is not an hour from 0 to 24 or a time such as 14:30. Write it as one of those."
            )
        else:
            values = hours * _HOUR
    return column.replace_strict(distinct, values, return_dtype=pl.Int64), zoned


def _is_clock(text: pl.Series) -> bool:
    return is_time_of_day(text) and text.str.contains(r"^([01]?\d|2[0-3]):[0-5]|^24:00").all()
