"""Between times and the numbers that stand for them, which are microseconds unless the times are numbers."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from bregman.errors import InputError

if TYPE_CHECKING:
    import polars as pl

DAY = 86_400_000_000


def zone_of(name: str) -> tzinfo:
    """The zone of this name, or the fixed offset that pandas calls "UTC+05:30"."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError):
        return datetime.strptime(name.removeprefix("UTC"), "%z").tzinfo or UTC


def show_time(tick: float, clock: str, zone: str | None = None) -> str:
    """One time as the user would write it."""
    if clock == "durations":
        return str(timedelta(microseconds=int(tick)))
    if "dates" not in clock:
        return str(int(tick) if tick == int(tick) else float(tick))
    moment = datetime(1970, 1, 1) + timedelta(microseconds=int(tick))
    if clock == "zoned dates" and zone != "UTC":
        return str(moment.replace(tzinfo=UTC).astimezone(zone_of(zone or "UTC")))
    return str(moment).removesuffix(" 00:00:00")


def as_column(ticks: NDArray[Any], clock: str, zone: str | None) -> "pl.Series":
    """Times as a column of a table. Times without a zone that all fall on midnight become dates."""
    import polars as pl

    column = pl.Series(ticks)
    if clock == "numbers":
        return column
    if clock == "durations":
        return column.cast(pl.Int64).cast(pl.Duration("us"))
    column = column.cast(pl.Int64).cast(pl.Datetime("us", "UTC" if clock == "zoned dates" else None))
    if clock == "zoned dates":
        # Polars knows no fixed offsets.
        return column.dt.convert_time_zone(zone if zone and isinstance(zone_of(zone), ZoneInfo) else "UTC")
    return column if (ticks % DAY).any() else column.cast(pl.Date)


def to_tick(value: Any, clock: str, zone: str | None, date_format: str | None) -> float:
    """The number that stands for one time. A time that names no zone is in ``zone``, if that is known."""
    import polars as pl

    from bregman.tables.durations import as_duration
    from bregman.tables.times import as_times, ticks

    if clock == "rows":
        raise InputError("This state has no time column, so its rows have no times.")
    if clock == "durations":
        span = as_duration(value, "The time")
        return span // timedelta(microseconds=1) if isinstance(span, timedelta) else span
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    zone = zone if clock == "zoned dates" else None
    offset = zone_of(zone).utcoffset(None) if zone else None
    column = as_times(
        pl.Series("time", [value]),
        lambda _: "The argument",
        usual_format=date_format,
        timezone=zone if offset is None else None,
    )
    found, tick = ticks(column)
    if (found, clock) == ("dates", "zoned dates"):
        if offset is None:
            raise InputError(
                f"The state's times came with offsets from UTC, and {str(value)!r} has none. Add it, as in "
                f"'{tick.astype('datetime64[us]').item():%Y-%m-%d %H:%M}+01:00'."
            )
        found, tick = clock, tick - offset // timedelta(microseconds=1)
    if found != clock:
        raise InputError(f"The state's times are {clock}, and {value!r} is not one of those.")
    return tick.item()  # type: ignore[no-any-return]
