"""The text of a time: a day with perhaps a clock and a zone after it, or a range that starts so."""

from collections.abc import Callable
from datetime import UTC, date, datetime

import polars as pl

from bregman.errors import InputError
from bregman.tables import dates, numbers

# Makes the error for one distinct spelling, given what is wrong with it.
Refusal = Callable[[str, str], InputError]

_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-5][0-9])?)?$"
_CLOCK = (
    r"(?i)^(?P<day>.+?)(?:(?:T|,?\s+)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,](?P<fraction>[0-9]+))?)?\s*(?P<half>[ap]m)?\s*"
    r"(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[+-])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)
_RANGES = (
    r"^(.*\d:\d\d.*?)(?:\s+(?:-|to|bis)\s+|\s*[–—]\s*)\d",
    r"^([^:]*\d)(?:\s+(?:-|to|bis)\s+|\s*[–—]\s*)[^:]*\d[^:]*$",
    r"^(\d{4}-\d\d-\d\d[T ].*?)\s*/\s*(?:\d{4}-|P)",
)
_TIGHT_RANGE = r"^(.*?(\d\d?):(\d\d))-(\d\d?):(\d\d)$"
_ZONE_LABEL = r"\d(?:\s*[APap][Mm])?\s*\(?([A-Z]{2,4}T(?:/[A-Z]{2,4}T)?|UTC)\)?$"


def day_parts(text: pl.Series) -> pl.Series:
    """Each cell without its clock."""
    return text.str.extract(_CLOCK).fill_null(text)


def starts(text: pl.Series) -> pl.Series:
    """Each range, such as 2024-01-01 00:00 - 01:00, cut down to its start. Told from the first cell."""
    for pattern in _RANGES:
        if text.head(1).str.contains(pattern).any():
            start = text.str.extract(pattern)
            # A zone's name after the end is the start's too.
            label = (" " + text.str.extract(_ZONE_LABEL)).fill_null("")
            return start.zip_with(start.str.contains(_ZONE_LABEL), start + label).fill_null(text)
    if not text.head(1).str.contains(_TIGHT_RANGE).any():
        return text
    # 13:00-14:00 is also how an offset from UTC is written, but an offset does not move with the clock.
    start, *parts = text.str.extract_groups(_TIGHT_RANGE).struct.unnest()
    hour, minute, end_hour, end_minute = (part.cast(pl.Int64) for part in parts)
    end = end_hour * 60 + end_minute
    lengths = (end - hour * 60 - minute) % (24 * 60)
    steady = 2 * lengths.is_in(lengths.mode().head(1).implode()).sum() > len(text) and end.n_unique() > 1
    ranged = (
        steady
        and end.n_unique() == (hour * 60 + minute).n_unique()
        and (len(text) > 2 or lengths.n_unique() == 1)
    )
    return start.fill_null(text) if ranged or (end > 12 * 60).any() else text


def without_zone_names(text: pl.Series, refusal: Refusal, *, local: bool) -> pl.Series:
    """Take off a name such as (CET/CEST). A name gives no offset, so several need the times to be ``local``."""
    if not text.head(1).str.contains(_ZONE_LABEL).any():
        return text
    names = text.str.extract(_ZONE_LABEL)
    if names.is_in(["UTC", "GMT"]).all() or not text.str.contains(":").all():
        return text.str.replace(r"\((UTC|GMT)\)$", "$1")
    if not local and (row := numbers.first(names.ne_missing(names[0]))) is not None:
        raise refusal(
            text[row], f"and {text[0]!r} name different zones. Name the place with timezone (--timezone)."
        )
    return text.str.replace(r"([\d\sMm])\s*\(?[A-Z]{2,4}T(?:/[A-Z]{2,4}T)?\)?$", "$1").str.strip_chars()


def read_iso(text: pl.Series) -> pl.Series | None:
    """The quick way, for the usual spelling."""
    layouts = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}
    if len(text[0]) not in layouts or not text.str.contains(_ISO).all():
        return None
    dtype = pl.Date() if len(text[0]) == 10 else pl.Datetime("us")
    values = text.str.replace("T", " ").str.strptime(dtype, layouts[len(text[0])], strict=False)
    return None if values.null_count() else values


def read_by_format(text: pl.Series, date_format: str, refusal: Refusal) -> pl.Series | None:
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


def read_by_parts(text: pl.Series, date_format: str | None, refusal: Refusal) -> pl.Series:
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
