"""A table's horizon column, and the times or the cutoffs that it implies where no column gives them."""

import contextlib
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.forecasts.clock import DAY
from bregman.forecasts.options import Options
from bregman.forecasts.panel.keys import Keys, just_before
from bregman.tables import numbers
from bregman.tables.columns import Place, by_any_name, inert, name_of
from bregman.tables.durations import as_duration
from bregman.tables.wall_clock import WallClock

_MICROSECOND = timedelta(microseconds=1)


def in_ticks(value: str | float | None, option: str, keys: Keys) -> float | None:
    """A lag or a step in the unit that the times are counted in."""
    if value is None:
        return None
    span, clock = as_duration(value, option), keys.clock
    if clock == "rows":
        raise InputError(
            f"{option} needs a time column. Name it with time (--time), or count rows with delay."
        )
    if span and clock == "numbers" and keys.time is not None and (spelling := _digits_of_dates(keys.time)):
        raise InputError(
            f"The times look like dates, such as {keys.time[0]:.0f}, and a {option} cannot be counted in their "
            f"digits. Read them as dates with date_format (--date-format {spelling}), and give it a unit, as in '2d'."
        )
    if isinstance(span, timedelta):
        if clock == "numbers":
            raise InputError(f"The times are numbers, so {option} must be a number too, not {value!r}.")
        return span // _MICROSECOND
    if span and clock != "numbers":
        raise InputError(f"The times are dates, so {option} needs a unit, as in '{span:g}d' or '{span:g}h'.")
    return span


def _digits_of_dates(time: NDArray[Any]) -> str | None:
    """The format of numbers such as 20240131 or 202401, if that is what all of them are."""
    for spelling, months in ("%Y%m%d", time // 100), ("%Y%m", time):
        if ((months >= 190001) & (months <= 210012) & (months % 100 >= 1) & (months % 100 <= 12)).all():
            return spelling
    return None


@by_any_name
def looks_like_horizons(column: pl.Series) -> bool:
    """Whether a column that is merely called "horizon" has horizons, and not words or some vendor's forecasts."""
    if not column.dtype.is_numeric():
        return isinstance(column.dtype, pl.Duration) or _durations(column) is not None
    values = column.drop_nulls().unique().cast(pl.Float64).drop_nans().sort().to_numpy()
    few = len(values) <= max(len(column) / 4, 3) or len(np.unique(np.diff(values))) == 1
    return bool(len(values) and (few or values[0] <= 1) and (values == np.floor(values)).all())


def with_horizons(keys: Keys, column: pl.Series, place: Place, options: Options) -> Keys:
    """``keys`` with the horizons in ``column``: whole numbers of steps, or lengths of time."""
    if keys.clock == "rows":
        raise InputError(
            f"The horizon column {column.name!r} needs a time column. Name it with time (--time). If the table has "
            "only the origin of each forecast, name that with cutoff (--cutoff), and give step (--step 7d)."
        )
    column = inert(column)
    lengths = column if isinstance(column.dtype, pl.Duration) else _durations(column)
    if lengths is not None:
        values = lengths.dt.total_microseconds()
    else:
        given = numbers.as_numbers(column, place)
        values = given.cast(pl.Int64, strict=False)
        values = pl.select(pl.when(values == given).then(values)).to_series()
    if (row := numbers.first(values.is_null())) is not None:
        raise InputError(
            f"{numbers.cell_at(column, row, place)} is not a horizon. Give a whole number of steps, or a length "
            "of time. If the column is something else, leave it out with ignore (--ignore)."
        )
    if keys.cutoff is None and options.lag is None and (row := numbers.first(values <= 0)) is not None:
        raise InputError(
            f"{numbers.cell_at(column, row, place)} is not ahead, since horizons count from 1. Add a cutoff "
            "column, or say how late outcomes become known with lag (--lag)."
        )
    keys = replace(keys, horizon=values.to_numpy(), timed=lengths is not None)
    if keys.time is None and not (keys.timed or options.step):
        raise InputError(
            f"The table has origins and the horizon {name_of(column)!r}, but not the time that is forecast. Say how "
            "long one horizon is with step (--step 7d), or name that time with time (--time)."
        )
    if keys.time is not None and (keys.cutoff is not None or not (keys.timed or options.step)):
        return keys
    if keys.timed and keys.clock == "numbers":
        raise InputError(
            f"Column {name_of(column)!r} holds lengths of time, but the times are numbers. Count steps."
        )
    ahead = values.to_numpy() * (1 if keys.timed else in_ticks(options.step, "step", keys) or 0)
    if keys.time is None:
        assert keys.cutoff is not None
        return replace(keys, time=_moved(keys.cutoff, ahead, None if keys.timed else options.timezone))
    return replace(keys, cutoff=_moved(keys.time, -ahead, None if keys.timed else options.timezone))


def _moved(times: NDArray[Any], by: NDArray[Any], zone: str | None) -> NDArray[Any]:
    """Steps of whole days keep the time of day when the clocks change."""
    clock = WallClock(None if (by % DAY).any() else zone)
    return clock.instants(clock.local(times) + by)


def _durations(column: pl.Series) -> pl.Series | None:
    """Text such as "36h" or "3 days" as lengths of time, if all of it is."""
    if numbers.is_text(column):
        text = column.cast(pl.String)
        spellings = text.drop_nulls().unique()
        with contextlib.suppress(InputError):
            lengths = [as_duration(spelling, "horizon") for spelling in spellings]
            if lengths and all(isinstance(length, timedelta) for length in lengths):
                return text.replace_strict(spellings, lengths, return_dtype=pl.Duration("us"))
    return None


def with_implied_cutoffs(keys: Keys, name: str | None, options: Options, *, resumed: bool) -> Keys:
    """The keys, with the cutoffs that their horizons imply. A step leads from one of a series' times to its next.

    Without a lag, the cutoff is put just before the first time of the window. It is then the same whether or
    not the table has the time before that, so a state knows a row when it comes again.
    """
    lagged = options.lag is not None
    if keys.time is None or keys.horizon is None or keys.cutoff is not None:
        return keys
    series = np.zeros(len(keys.time), np.int8) if keys.series is None else keys.series
    moments, rank = np.unique(keys.time, return_inverse=True)
    codes = np.unique(series, return_inverse=True)[1] * len(moments)
    grid, position = np.unique(codes + rank, return_inverse=True)
    first, last = np.searchsorted(grid, codes), np.searchsorted(grid, codes + len(moments)) - 1
    wanted = position - keys.horizon + (not lagged)
    nearest = np.clip(wanted, first, last)
    times = moments[grid % len(moments)]
    cutoff = times[nearest]
    if len(outside := np.flatnonzero(wanted != nearest)):
        gaps = np.diff(times)[np.diff(grid // len(moments)) == 0]
        beyond = _stepped(cutoff[outside], (wanted - nearest)[outside], moments, gaps, keys.clock, resumed)
        if beyond is None:
            raise InputError(
                f"The table does not show how long a step of {name!r} is, so it does not tell when each forecast "
                "was made. Add a cutoff column, or give step (--step)."
            )
        cutoff[outside] = beyond
    return replace(keys, cutoff=cutoff if lagged else just_before(cutoff))


def _stepped(
    times: NDArray[Any],
    steps: NDArray[Any],
    moments: NDArray[Any],
    gaps: NDArray[Any],
    clock: str,
    exact: bool,
) -> NDArray[Any] | None:
    """``times`` moved by ``steps`` of the table's own length, in months if its times start or end months.

    A first table has no outcome before its start, so there the length need not be ``exact``.
    """
    if not len(gaps):
        return None
    for shift in (0, DAY) if clock == "dates" else ():
        months = (moments + shift).astype("datetime64[us]").astype("datetime64[M]")
        if (months.astype("datetime64[us]").astype(np.int64) == moments + shift).all():
            step = round(gaps.min() / (30.44 * DAY))
            moved = (times + shift).astype("datetime64[us]").astype("datetime64[M]") + steps * step
            return np.asarray(moved.astype("datetime64[us]").astype(np.int64) - shift)
    return None if exact and not np.allclose(gaps, gaps[0], atol=0) else times + steps * gaps.min()
