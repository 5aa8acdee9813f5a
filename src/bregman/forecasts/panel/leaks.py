"""Refusing a table whose unused columns show that its rows would learn from outcomes too soon."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.clock import DAY
from bregman.forecasts.options import Options
from bregman.forecasts.panel.bystanders import ORIGIN, STEP, STEP_NAME, WINDOW
from bregman.forecasts.panel.cells import group_rows
from bregman.forecasts.panel.keys import codes_of
from bregman.forecasts.panel.roles import ORIGIN_NAME, USUAL_NAMES, WINDOW_NAME, parts
from bregman.forecasts.panel.sampling import some_series
from bregman.forecasts.panel.several import Keyed
from bregman.forecasts.rows import repeats
from bregman.tables import numbers, time_columns, zones
from bregman.tables.columns import fold, inert, listing
from bregman.tables.time_parts import join_times
from bregman.tables.times import dates_or_none, ticks
from bregman.tables.wall_clock import Ticks, WallClock

_IGNORE = "If not, leave it out with ignore (--ignore)."
_OTHER_ZONE = re.compile(r"\b(utc|gmt|local)\b")
_TARGET_NAME = re.compile(r"\b(target|valid|delivery)\b")
_MOST = 20_000


def refuse_windows(wide: Keyed, spare: Sequence[str], kinds: Mapping[str, str]) -> None:
    """Refuse a column that numbers a backtest's windows or their steps, if several rows share a window."""
    table, series = wide.part.table, wide.keys.series
    indexed = [name for name in parts(wide.roles.series) if name in wide.part.index_names]
    for name in (*spare, *indexed):
        column = inert(table[name])
        spelt = numbers.is_text(column) and STEP_NAME.fullmatch(fold(name))
        if (kinds.get(name) == STEP or spelt) and _goes_past_one_step(column):
            raise InputError(
                f"{wide.part.source} has the column {name!r}, which seems to count steps ahead, so rows would learn "
                "from outcomes that came after their forecasts. If so, name it with horizon (--horizon), which "
                "takes whole numbers or lengths of time. If it is the time of day, name it and the date with time "
                f"(--time). {_IGNORE}"
            )
        labelled = name not in kinds and bool(WINDOW_NAME.fullmatch(fold(name)))
        if labelled and name not in indexed:
            labelled = numbers.is_text(column) and (
                "fold" in fold(name)
                or "window" in fold(name)
                or column[:_MOST].cast(pl.String).str.contains(r"\d").all()
            )
        if kinds.get(name) == WINDOW or labelled:
            windows = column.to_frame("window").with_columns(series=series)[:_MOST].drop_nulls("window")
            if windows.n_unique() < len(windows):
                # Beside times that are numbers, only its name tells a window's number from a time.
                unclear = wide.keys.clock == "numbers" and not WINDOW_NAME.fullmatch(fold(name))
                cure = "rename it 'window' and name that" if unclear else "name it"
                raise InputError(
                    f"{wide.part.source} has the column {name!r}, which seems to number a backtest's windows, so rows "
                    f"would learn from outcomes of their own window. If so, {cure} with cutoff (--cutoff). {_IGNORE}"
                )


def _goes_past_one_step(column: pl.Series) -> bool:
    """Whether the steps in these cells, such as 3 or "D+3", come again and are not all the first."""
    text = column[:_MOST].cast(pl.String) if column.dtype.is_numeric() or numbers.is_text(column) else None
    steps = column if text is None else text.str.extract(r"(\d+)").cast(pl.Float64)
    distinct = steps.drop_nulls().unique()
    return len(distinct) < len(steps) and (len(distinct) > 1 or (text is not None and (distinct > 1).any()))


def refuse_unread_hours(wide: Keyed, spare: Sequence[str], kinds: Mapping[str, str]) -> None:
    """Refuse rows that are hours of a day, if the time does not show which of them were forecast together."""
    time, table = wide.keys.time, wide.part.table
    if time is None:
        hours = (name for name in spare if name in kinds and time_columns.named_part(table[name]) == "hour")
        name = next((name for name in hours if inert(table[name]).n_unique() > 1), None)
        cure = "Name it and the date's columns with time (--time), or a column of days with cutoff (--cutoff)"
    else:
        spelling = _hour_spelling(time[:_MOST]) if wide.keys.clock == "numbers" else None
        name, cure = spelling and str(wide.roles.time), f"Read it with date_format (--date-format {spelling})"
    if name:
        raise InputError(
            f"{wide.part.source} has hours in {name!r}, and a day's hours are usually forecast at once, so rows would "
            f"learn from outcomes too soon. {cure}. If each outcome is known before the next row, give delay=0."
        )


def _hour_spelling(time: NDArray[Any]) -> str | None:
    """The format of numbers such as 2024013123, if all are such and some day has several."""
    for spelling, digits in ("%Y%m%d%H", 100), ("%Y%m%d%H%M", 10**4), ("%Y%m%d%H%M%S", 10**6):
        if 19000101 <= time[0] // digits <= 21001231 and (time % digits).max() <= 0.24 * digits:
            days = pl.Series(np.unique(time // digits).astype(np.int64)).cast(pl.String)
            if len(days) < len(np.unique(time)) and not days.str.to_date("%Y%m%d", strict=False).has_nulls():
                return spelling
    return None


def refuse_other_times(
    wide: Keyed, spare: Sequence[str], kinds: Mapping[str, str], y: Array, knows: Ticks | None,
    options: Options, clock: WallClock, *, told: bool,
) -> None:  # fmt: skip
    """Refuse a column that says when each forecast was made, unless the user has ``told`` that, or what it is for."""
    keys = wide.keys
    names = [
        n for n in spare if kinds.get(n) == ORIGIN or time_columns.holds_dates(wide.part.table[n][:_MOST])
    ]
    if keys.time is None or not names:
        return
    some = some_series(len(y), keys.series, _MOST)[:_MOST]
    for name in names:
        column = inert(wide.part.table[name]).gather(some)
        rows, column = some[column.is_not_null().to_numpy()], column.drop_nulls()
        time, series = (
            keys.time[rows],
            np.zeros(len(rows), np.int8) if keys.series is None else keys.series[rows],
        )
        if kinds.get(name) == ORIGIN:
            own = numbers.as_numbers(column).cast(pl.Float64).to_numpy()
        elif "dates" not in keys.clock or (dates := dates_or_none(column, options.date_format)) is None:
            continue
        else:
            kind, own = ticks(dates)
            own = clock.instants(own) if kind == "dates" else own
            rezoned = kind != keys.clock or _OTHER_ZONE.search(fold(name))
            if (
                rezoned
                and np.abs(time - own).max() < DAY + 14 * DAY // 24
                and not ORIGIN_NAME.search(fold(name))
            ):
                continue
        where = f"{wide.part.source} has the unused column {name!r}"
        if (own >= time).all() and _is_target(name, own, time, series, y[rows]):
            raise InputError(
                f"{where}, which seems to be the time that is forecast, so rows would learn from outcomes before "
                "they were known. If so, name it with time (--time) and the rows' own time with cutoff "
                f"(--cutoff). {_IGNORE}"
            )
        limits = time - 1 if knows is None else knows[rows]
        if not told and _is_origin(name, own, time, series, limits, dated=name not in kinds):
            raise InputError(
                f"{where}, whose times are before the rows' own, so rows would learn from outcomes after them. If "
                f"they say when each forecast was made, name it with cutoff (--cutoff). {_IGNORE}"
            )


def _is_target(name: str, own: Ticks, time: Ticks, series: NDArray[Any], y: Array) -> bool:
    """Whether a later time is named as the target's, or is that of an event whose outcome many rows repeat."""
    moments, known = np.unique(time), ~np.isnan(y)
    if _TARGET_NAME.search(fold(name)):
        return bool((np.searchsorted(moments, own, "right") > np.searchsorted(moments, time, "right")).any())
    events = group_rows(series[known], own[known])
    return (
        len(events.of_row) >= 3 * len(events.firsts) > 0
        and (y[known] == y[known][events.firsts][events.of_row]).all()
    )


def _is_origin(
    name: str, own: Ticks, time: Ticks, series: NDArray[Any], limits: Ticks, *, dated: bool
) -> bool:
    """Whether rows may use outcomes from after these times, which are not the start of a period or long ago."""
    moments = np.unique(time)
    # A state has the times before these too.
    moments = np.append(2 * moments[:1] - moments[1:2], moments)
    if not (np.searchsorted(moments, limits, "right") > np.searchsorted(moments, own, "right")).any():
        return False
    if not dated or ORIGIN_NAME.search(fold(name)):
        return bool((own <= time).mean() > 0.5)
    periods = (np.stack([time, time - 1]).astype("datetime64[us]").astype(f"datetime64[{u}]") for u in "DMY")
    if (own == time).any() or any(
        (starts == own.astype("datetime64[us]")).any(axis=0).all() for starts in periods
    ):
        return False
    # A date such as a shop's opening never changes, and does not lead straight into the series' first time.
    groups = group_rows(series)
    if (own == own[groups.firsts][groups.of_row]).all():
        return bool(0 < time.min() - own.max() <= np.diff(moments).max(initial=0) and np.ptp(own) == 0)
    return bool((own < time).mean() > 0.5)


def refuse_one_event(wide: Keyed, y: Array) -> None:
    """Refuse series that each have a single yes or no for an outcome, repeated on every day."""
    series = wide.keys.series
    if series is None or not np.isin(y[:100], (0, 1)).all():
        return
    rows = some_series(len(y), series, _MOST)
    groups, own = group_rows(series[rows]), y[rows]
    if (
        len(own) >= 8 * len(groups.firsts)
        and np.ptp(own) == 1
        and (own == own[groups.firsts][groups.of_row]).all()
    ):
        raise InputError(
            f"{wide.part.source} has an outcome that never changes within a series, as if each were one event that is "
            "forecast on many days, so rows would learn it before it was known. Name the event's date with time "
            "(--time) and the forecast's with cutoff (--cutoff). If each row is known before the next, give delay=0."
        )


def refuse_disorder(wide: Keyed, spare: Sequence[str], options: Options) -> None:
    """Refuse row order, or a number, as the time if a column says otherwise."""
    table, keys = wide.part.table, wide.keys
    for name in spare if "dates" not in keys.clock else ():
        rival = keys.time is None or fold(name) in USUAL_NAMES["time"]
        if rival and (dates := dates_or_none(table[name], options.date_format)) is not None:
            hours = keys.time is not None and 0 <= keys.time.min() < keys.time.max() <= 2400
            if hours and dates.n_unique() == 1:
                raise InputError(
                    f"{wide.roles.time!r} would be the time, without the date in {name!r}. If it is the time of day, "
                    f"name both columns with time (--time). {_IGNORE}"
                )
            refuse_steps_back(ticks(dates)[1], keys.series, f"the dates in {name!r}", keys.time)
        elif keys.time is None and time_columns.named_part(table[name]) in ("year", "week", "day", "period"):
            values = numbers.as_numbers(table[name]).cast(pl.Float64).to_numpy()
            if np.nanmax(np.diff(values), initial=-1) <= 0 or time_columns.named_part(table[name]) == "year":
                refuse_steps_back(values, keys.series, f"the numbers in {name!r}")
            _refuse_simultaneous(wide, name, spare)


def refuse_steps_back(
    values: NDArray[Any], series: NDArray[Any] | None, what: str, time: Ticks | None = None
) -> None:
    """Refuse ``values`` that go back within a series, whose rows are taken as they come or by ``time``."""
    series = np.zeros(len(values), np.int8) if series is None else series
    order = np.lexsort([series] if time is None else [time, series])
    if ((np.diff(values[order]) < 0) & repeats(series[order])[1:]).any():
        raise InputError(
            f"In the order in which the rows would be taken, {what} go back, so rows would learn from later outcomes. "
            "Sort the rows, or name the time with time (--time) and any series with series (--series)."
        )


def refuse_unordered_index(index: Any, series: NDArray[Any] | None) -> None:
    """Refuse a pandas index of years or the like that goes back. Row numbers say nothing, since sorting moves them."""
    if (labels := index.get_level_values(0)).dtype.kind in "iuf" and time_columns.fits_calendar(
        labels.to_numpy()
    ):
        refuse_steps_back(labels.to_numpy(float), series, "the labels of the index")


def _refuse_simultaneous(wide: Keyed, name: str, spare: Sequence[str]) -> None:
    """Refuse rows that share a week or the like, and differ in a label that comes again with the next."""
    table = wide.part.table[:_MOST]
    times = pl.DataFrame({"time": inert(table[name])})
    times = times if wide.keys.series is None else times.with_columns(series=wide.keys.series[:_MOST])
    if any(time_columns.part_named(other) for other in spare if other != name) or times.n_unique() == len(
        times
    ):
        return
    for other in (other for other in spare if numbers.is_text(table[other])):
        if (
            times.with_columns(label=table[other]).n_unique()
            == len(times)
            >= 2 * inert(table[other]).n_unique()
        ):
            raise InputError(
                f"{wide.part.source} has several rows for each {name!r}, which differ in {other!r} and would learn "
                f"from one another's outcomes. Name {listing([name])} with time (--time), and {other!r} with "
                "series (--series) or, if it names the model, with model_column and value_column (--model-column, "
                "--value-column)."
            )


def refuse_stacked_models(wide: Keyed, spare: Sequence[str], y: Array) -> None:
    """Refuse a table without a time in which each value of a label has the same run of outcomes."""
    for name in (name for name in spare if numbers.is_text(wide.part.table[name])):
        groups = group_rows(codes_of(inert(wide.part.table[name]).cast(pl.String).fill_null("")))
        if (count := len(groups.firsts)) > 1 and not np.ptp(np.bincount(groups.of_row)):
            runs = np.nan_to_num(y[np.argsort(groups.of_row, kind="stable")]).reshape(count, -1)
            if np.ptp(runs[0]) and (runs == runs[0]).all():
                raise InputError(
                    f"{wide.part.source} repeats its outcomes for each {name!r}, like a table with a row for each "
                    "model. Name its columns with model_column, value_column and time (--model-column, "
                    "--value-column, --time)."
                )


def refuse_lone_repeated_hour(wide: Keyed, options: Options) -> None:
    """Refuse a state's table that starts in the hour that comes twice, and does not show which of the two it means."""
    time, hour = wide.keys.time, DAY // 24
    if time is None or options.timezone is None or wide.roles.time is None:
        return
    row = int(time.argmin())
    first, second = WallClock(zones.check_timezone(options.timezone)).local(time[row] + np.array([0, hour]))
    cells = [wide.part.table[name][row : row + 1] for name in parts(wide.roles.time)]
    if first != second or (time == time[row] + hour).any():
        return
    if ticks(join_times(cells, date_format=options.date_format))[0] != "zoned dates":
        raise InputError(
            f"{wide.part.place(row)}: {first.astype('datetime64[us]').item():%Y-%m-%d %H:%M} comes twice in "
            f"{options.timezone}. Send both rows in one table, or write the time with its offset, as in +01:00."
        )
