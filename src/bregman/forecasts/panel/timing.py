"""Which outcomes each row may use: its cutoff, however the table tells it, and the lag."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.forecasts.clock import DAY, zone_of
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Panel
from bregman.forecasts.panel.horizons import in_ticks, with_implied_cutoffs
from bregman.forecasts.panel.keys import Keys
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.panel.roles import parts
from bregman.forecasts.panel.several import Keyed
from bregman.tables import numbers
from bregman.tables.columns import inert
from bregman.tables.time_columns import SERIAL_DATES
from bregman.tables.times import ends_periods
from bregman.tables.wall_clock import Ticks, WallClock

_MINUTE, _QUARTER_HOUR, _MICROSECOND = DAY // 1440, DAY // 96, timedelta(microseconds=1)
# Day 0 was a Thursday, and weeks begin on Mondays.
_MONDAY = 4 * DAY


def wall_clock(wide: Keyed, zone: str | None) -> WallClock:
    """The clock that the table's own times are written by."""
    time = wide.keys.time
    if time is None or wide.keys.clock != "zoned dates":
        return WallClock()
    if zone:
        fixed = zone_of(zone).utcoffset(None)
        return (
            WallClock(zone) if fixed is None else WallClock(None, time[:1], np.array([fixed // _MICROSECOND]))
        )
    column = inert(wide.part.table[(*parts(wide.roles.cutoff), *parts(wide.roles.time))[-1]])
    return WallClock.shown_by(column, time) if numbers.is_text(column) else WallClock()


def _number_scale(keys: Keys) -> tuple[int, int] | None:
    """For times that are a spreadsheet's serial dates or Unix times, the numbers in a day and the number of 1970."""
    if keys.time is None or keys.clock != "numbers":
        return None
    if keys.time.dtype.kind == "f" and SERIAL_DATES[0] <= keys.time[0] <= SERIAL_DATES[1]:
        return 1, 25_569
    units = (unit for unit in (1, 10**3, 10**6, 10**9) if 9e8 * unit <= keys.time[0] <= 4e9 * unit)
    return next(((86_400 * unit, 0) for unit in units), None)


def comes_in_days(keys: Keys) -> bool:
    """Whether a series' times are a quarter of an hour to half a day apart. Such rows are forecast a day at once."""
    day = scale[0] if (scale := _number_scale(keys)) else DAY
    if keys.time is None or not (scale or "dates" in keys.clock):
        return False
    for label in [None] if keys.series is None else np.unique(keys.series[:: len(keys.series) // 20 + 1])[:5]:
        times = keys.time if label is None else keys.time[keys.series == label]
        gaps = np.diff(np.unique(np.partition(times, 2000)[:2000] if len(times) > 2000 else times))
        # Half of the gaps may be nights, and readings are often stamped a few seconds late.
        if len(gaps) and 0.95 / 96 <= np.quantile(gaps, 0.4, method="lower") / day <= 1.01 / 2:
            return True
    return False


def refuse_days_at_once(panel: Panel, newest: Callable[[], Ticks]) -> None:
    """Refuse to go row by row through a day that comes at once. ``newest()`` is the last time of each row's series."""
    keys = Keys(panel.series, time=panel.time, clock=panel.clock)
    if keys.time is None or not comes_in_days(keys):
        return
    # A row without its outcome is still to come, and may use all that is known by now.
    rows = np.flatnonzero(~(keys.time <= newest()) & ~np.isnan(panel.y))
    if len(rows) > 1 and comes_in_days(keys.take(rows)):
        raise InputError(
            "The state has gone row by row, but this table brings several new times of a day with their outcomes. "
            'If such rows are forecast a day at once, start a new state with cutoff="1d" (--cutoff 1d). If each '
            "outcome is known before the next row, give --delay 0, or start the state with delay=0."
        )


def with_cutoffs(wide: Keyed, options: Options, clock: WallClock, *, resumed: bool) -> Keys:
    """The keys with cutoffs, if no column has them but a length or the horizons tell them."""
    keys, length = wide.keys, cutoff_length(options)
    if keys.cutoff is not None or length is None:
        return with_implied_cutoffs(keys, wide.roles.horizon, options, resumed=resumed)
    scale = _number_scale(keys)
    if keys.time is None or (keys.clock == "numbers" and not scale):
        raise InputError(
            f"cutoff is the length {options.cutoff!r}, which needs dates for times. Name them with time (--time), "
            "or name a column that numbers the windows with cutoff (--cutoff)."
        )
    span, local = length // _MICROSECOND, clock.local(keys.time)
    if scale:
        local = np.round((local - scale[1]) / scale[0] * 1440).astype(np.int64) * _MINUTE
    elapsed = (local - _MONDAY) % span
    if _ends_its_period(wide):
        elapsed[elapsed == 0] = span
    # A horizon is a time of day, so a day that comes in parts has the same ones. Uneven times share a few.
    grain = _QUARTER_HOUR if span >= DAY else _MINUTE
    horizon = elapsed - elapsed % grain if keys.horizon is None else keys.horizon
    cutoff = clock.instants(local - elapsed) - 1
    if scale:
        cutoff = ((cutoff - _MINUTE // 2) / DAY * scale[0] + scale[1]).astype(keys.time.dtype)
    return replace(
        keys, cutoff=cutoff, horizon=horizon // _MINUTE if scale and keys.horizon is None else horizon
    )


def _ends_its_period(wide: Keyed) -> bool:
    """Whether midnight is the last time of the day before, as a name, a 24:00 or an hour 24 shows."""
    columns = [inert(wide.part.table[name]) for name in parts(wide.roles.time)]
    hours = (column.cast(pl.String) for column in columns[1:][-1:] if len(columns) in (2, 4))
    return any(map(ends_periods, columns)) or any(
        column.str.contains(r"(?i)^(he?\s*)?24(00|\.0|\s*h)?$").any() for column in hours
    )


def last_known(keys: Keys, options: Options, clock: WallClock) -> Ticks | None:
    """`Panel.knows`. A lag in days goes by the calendar, in which a day may have 23 hours or 25."""
    made = keys.time if keys.cutoff is None else keys.cutoff
    if made is None or not (lag := in_ticks(options.lag, "lag", keys)):
        return keys.cutoff
    if lag % DAY == 0 and not re.search("(?i)h|min", str(options.lag)):
        limit = clock.instants(clock.local(made) - lag)
    else:
        limit = made - lag
    if limit.dtype.kind != "f":
        return limit - (keys.cutoff is None)
    # Among times such as 0.1, 0.2, ..., rounding must not move the limit by a step.
    return np.nextafter(limit - 1e-9 * lag, -np.inf) if keys.cutoff is None else limit + 1e-9 * lag
