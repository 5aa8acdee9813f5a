"""Remarks on the columns of a table that can be combined, but perhaps not as its owner meant."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.horizons import looks_like_horizons
from bregman.forecasts.panel.labels import lookalikes
from bregman.forecasts.panel.names import meaning, output_name
from bregman.forecasts.panel.roles import USUAL_NAMES, ignored_columns, parts
from bregman.forecasts.panel.several import Keyed
from bregman.tables.columns import find_column, fold, inert, listing
from bregman.tables.time_parts import join_times
from bregman.tables.times import dates_or_none, looks_dated, ticks
from bregman.tables.zones import check_timezone

_PERCENTILE = re.compile(r"(.+?)[-_ .][qp](\d\d)", re.IGNORECASE)
_OTHER_ZONE = re.compile(r"\b(utc|gmt|local)\b")
_STEPS = ("step", "steps", "steps ahead", "lead", "lead time")
_HEAD, _DAY = 2000, 86_400_000_000


def table_notes(panel: Panel, options: Options, labels: Sequence[object], known: Known) -> list[str]:
    """All that apply, given the ``labels`` of the series that this table and earlier ones have."""
    assert panel.frame is not None
    table, alike = panel.frame.polars, lookalikes(labels)
    return [
        *panel.set_aside,
        *_disorder(panel, table, options),
        *([f"The series {listing(alike)} look alike, but were kept apart."] if alike else []),
        *_mixed_levels(panel.names, bool(options.quantiles)),
        *_copies(panel, table),
        *_renamed(panel, table, options, known),
    ]


def holds(table: pl.DataFrame, name: str, outcomes: Array) -> bool:
    """Whether the column ``name`` has these very outcomes."""
    if name not in table.columns or not table[name].dtype.is_numeric():
        return False
    return np.array_equal(table[name].cast(pl.Float64).to_numpy(), outcomes, equal_nan=True)


def unused_earlier_times(wide: Keyed, spare: Sequence[str], options: Options) -> list[str]:
    """A warning if a ``spare`` column may be a cutoff, and rows use outcomes from after it."""
    if wide.keys.time is None or "dates" not in wide.keys.clock:
        return []
    for name in (name for name in spare if name not in ignored_columns(spare, options)):
        column = inert(wide.part.table[name][:_HEAD])
        rows = np.flatnonzero(column.is_not_null().to_numpy())
        dates = dates_or_none(column.drop_nulls(), options.date_format) if len(rows) else None
        time = wide.keys.time[rows]
        if dates is None or (found := ticks(dates))[0] == "numbers":
            continue
        clock, own = found
        # The row's own time in another zone, or cut to its day or month, says nothing new.
        rezoned = clock != wide.keys.clock or _OTHER_ZONE.search(fold(name))
        if rezoned and np.abs(time - own).max() < _DAY + 14 * _DAY // 24:
            continue
        periods = (
            np.stack([time, time - 1]).astype("datetime64[us]").astype(f"datetime64[{u}]") for u in "DMY"
        )
        if any((starts == own.astype("datetime64[us]")).any(axis=0).all() for starts in periods):
            continue
        # Nor does the start of its week, or a date such as a shop's opening, which long precedes its rows.
        series = 1 if wide.keys.series is None else len(np.unique(wide.keys.series[rows]))
        if (own == time).any() or (len(np.unique(own)) <= series and time.min() - own.max() > np.ptp(time)):
            continue
        moments = np.unique(time)
        between = np.searchsorted(moments, time) - np.searchsorted(moments, own, side="right")
        if (own < time).mean() > 0.5 and between.max() > 0:
            return [
                f"{wide.part.place(int(rows[(between > 0).argmax()]))}: the unused column {name!r} has a time before "
                "the row's own, and the row used outcomes from after it. If it is when the forecast was made, name "
                "it with cutoff (--cutoff). If not, leave it out with ignore (--ignore)."
            ]
    return []


def unread_windows(
    wide: Keyed, names: Sequence[str], options: Options, known: Known, *, timed: bool
) -> list[str]:
    """Warnings if columns that number a backtest's windows, or the steps in them, were not taken for that.

    ``timed`` says that the rows have cutoffs.
    """
    table, found = wide.part.table, []
    named = {*known.names, *(options.forecasters or ())}
    step = find_column([name for name in names if name not in named and name in table.columns], *_STEPS)
    if step and looks_like_horizons(table[step]):
        found.append(
            f"The column {step!r} was taken for a forecaster. If it says how far ahead each row is, name it with "
            "horizon (--horizon). If it is a forecast, list it in forecasters (--forecaster)."
        )
    if timed or options.delay or options.lag is not None or not (name := find_column(table.columns, "fold")):
        return found
    if name in (*parts(options.series), *parts(options.time), *names) or ignored_columns([name], options):
        return found
    folds = inert(table[name]).to_frame("fold").with_columns(series=wide.keys.series).drop_nulls("fold")
    if folds.n_unique() < len(folds):
        role = "names the series" if name in parts(wide.roles.series) else "was not used"
        found.append(
            f"{name!r} {role}, so rows used the outcomes of their own fold. If each fold was forecast at once, "
            "give the table a cutoff column. If not, leave it out with ignore (--ignore)."
        )
    return found


def lone_repeated_hour(wide: Keyed, options: Options) -> list[str]:
    """A warning if a table starts in the hour that comes twice, and does not show which of the two it means."""
    time = wide.keys.time
    if time is None or options.timezone is None:
        return []
    row = int(time.argmin())
    pair = pl.Series([time[row], time[row] + _DAY // 24]).cast(pl.Datetime("us", "UTC"))
    local = pair.dt.convert_time_zone(check_timezone(options.timezone)).dt.replace_time_zone(None)
    if local[0] != local[1] or (time == time[row] + _DAY // 24).any():
        return []
    cells = [wide.part.table[name][row : row + 1] for name in parts(wide.roles.time)]
    if ticks(join_times(cells, date_format=options.date_format))[0] == "zoned dates":
        return []
    return [
        f"{wide.part.place(row)}: {local[0]:%Y-%m-%d %H:%M} comes twice in {options.timezone}, and was taken for "
        "the first time. If it is the second, send both rows in one table, or write the times with their offsets."
    ]


def _copies(panel: Panel, table: pl.DataFrame) -> list[str]:
    """If a forecaster is the outcome under another name."""
    head, first = table[:1000], panel.y[:1000]
    telling = len(np.unique(first[~np.isnan(first)])) > 2
    return [
        f"The forecaster {name!r} equals the outcome in every row. If it is a copy of that, drop it."
        for name in panel.names
        if telling and holds(head, name, first) and holds(table, name, panel.y)
    ]


def _renamed(panel: Panel, table: pl.DataFrame, options: Options, known: Known) -> list[str]:
    """If a column that the state knows has gone, and one that it does not know was passed over."""
    if not (options.forecasters and known.names):
        return []
    absent = [name for name in known.names if name not in panel.names]
    if panel.roles.target is None and panel.outcomes is None and np.isnan(panel.y).all():
        absent.append(options.target)
    seen = {*known.names, *known.unused}
    spare = [
        name for name in panel.ignored if table[name].dtype.is_numeric() and meaning(name).model not in seen
    ]
    if not (absent and spare):
        return []
    return [f"There is no column {listing(absent)}, and {listing(spare)} went unused. Undo any renaming."]


def _disorder(panel: Panel, table: pl.DataFrame, options: Options) -> list[str]:
    """If row order or a number served as time although a column of dates says otherwise."""
    if "dates" in panel.clock:
        return []
    spared = ignored_columns(panel.ignored, options)
    rivals = [
        n for n in panel.ignored if n not in spared and (panel.time is None or fold(n) in USUAL_NAMES["time"])
    ]
    taken = "given" if panel.time is None else f"of {panel.roles.time!r}"
    for name in rivals:
        if (dates := dates_or_none(table[name], options.date_format)) is None:
            if not looks_dated(table[name]):
                continue
            fault = "are ambiguous or misspelt"
        elif (
            panel.time is not None
            and dates.n_unique() == 1
            and 0 <= panel.time.min() < panel.time.max() <= 2400
        ):
            return [
                f"{panel.roles.time!r} was taken as the time, without the date in {name!r}. If it is the time of "
                "day, name both columns with time (--time), or a state will skip the next day's rows."
            ]
        else:
            series = np.zeros(len(panel), np.int8) if panel.series is None else panel.series
            order = np.lexsort([series] if panel.time is None else [panel.time, series])
            own, series, fault = ticks(dates)[1][order], series[order], "are out of order"
            if not ((own[1:] < own[:-1]) & (series[1:] == series[:-1])).any():
                continue
        return [
            f"Rows were taken in the order {taken}, but the dates in {name!r} {fault}, so later outcomes may "
            "have been used too soon. If it is the time, name it with time (--time)."
        ]
    return []


def _mixed_levels(names: Sequence[str], by_quantile: bool) -> list[str]:
    """If columns such as ``a_q10`` and ``a_q90`` were taken for forecasts of one quantile."""
    seen: dict[str, str] = {}
    for name in names if by_quantile else ():
        if (match := _PERCENTILE.fullmatch(name)) and seen.setdefault(match[1], name) != name:
            return [
                f"The columns {listing([seen[match[1]], name])} look like different quantiles, but were taken for "
                f"the same. Name each as in {output_name(match[1], int(match[2]) / 100)!r}."
            ]
    return []
