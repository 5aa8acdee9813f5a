"""From a panel and a state to a schedule."""

from typing import Any

import numpy as np

from bregman.forecasts.clock import DAY, show_time
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.rows import Flags, Rows, constant, gather, group_starts, repeats, sort_order
from bregman.forecasts.schedule import Schedule, pending
from bregman.forecasts.state import State, new_series


def plan(panel: Panel, state: State, options: Options) -> Schedule:
    """Put the panel's rows in order among the pending ones, and drop those whose time has passed."""
    rows, labels, as_given = in_order(panel, state.rows_seen)
    return line_up(rows, labels, panel, state, options, as_given=as_given)


def line_up(
    rows: Rows, labels: list[Any], panel: Panel, state: State, options: Options, *, as_given: bool = False
) -> Schedule:
    """The schedule for ``rows``, which are in order and belong to the series with these ``labels``."""
    numbers, known = state.identify(labels), len(state.labels)
    table = state.series.join(new_series(known, int(numbers.max(initial=-1)) + 1))
    if known and (options.shared or panel.outcomes is not None):
        labels = state.given_labels() + [labels[k] for k in np.flatnonzero(numbers >= known)]
        rows, numbers = rows.but(series=numbers[rows.series]), table.series
        if (rows.series[1:] < rows.series[:-1]).any():
            rows, as_given = rows.take(sort_order(rows.series)), False
    series, local = table.take(numbers), np.full(len(table), -1)
    local[numbers] = np.arange(len(numbers))
    waiting = state.pending.take(local[state.pending.series] >= 0)
    waiting = waiting.but(series=local[waiting.series])
    if panel.outcomes is not None and len(waiting):
        found = panel.outcomes.at([labels[k] for k in waiting.series.tolist()], waiting.time)
        waiting = waiting.but(y=np.where(np.isnan(found), waiting.y, found))

    implied = state.by_cutoff and panel.cutoff is None
    if state.by_cutoff and len(waiting):
        waiting = pending.forget_revised(waiting, rows)
    if implied:
        rows = pending.imply_cutoffs(rows, waiting, series.last, series.learnt)
    if len(waiting) or implied:
        rows, as_given = pending.merge(rows, waiting), False
    if state.by_cutoff:
        rows = _share_outcomes(rows)
    if (known or panel.lag or implied) and (passed := _passed(rows, series, state)).any():
        rows, as_given = rows.take(~passed), False

    horizons, warnings = state.horizons, _clock_change(rows, state)
    if panel.outcomes is not None and len(waiting):
        warnings += _stray_outcomes(panel, rows, series, labels)
    if state.by_cutoff:
        horizon, horizons, unsure = horizons.assign(rows, series.horizons, panel.horizon, state.clock)
        rows = rows.but(horizon=horizon)
        heads = np.flatnonzero(~repeats(rows.series))
        np.maximum.at(series.horizons, rows.series[heads], np.maximum.reduceat(horizon, heads) + 1)
        if unsure is not None:
            warnings.append(
                f"The window of {panel.place(max(int(rows.source[unsure]), 0))} seems to lack a row, and nothing shows "
                "which. Its horizons may be shifted. Add the row, even empty, or name a horizon column (--horizon)."
            )
    else:
        rows = rows.but(horizon=constant(0, len(rows)))
    return Schedule(
        options=options,
        panel=panel,
        names=state.names,
        rows=rows,
        series=series,
        labels=labels,
        pending=waiting,
        horizons=horizons,
        by_cutoff=state.by_cutoff,
        as_given=as_given,
        lag=state.lag,
        known_series=known,
        warnings=warnings,
    )


def in_order(panel: Panel, rows_seen: int) -> tuple[Rows, list[Any], bool]:
    """The rows by series, cutoff and time; the series' labels; and whether they came in that order."""
    count = len(panel)
    time = np.arange(rows_seen, rows_seen + count) if panel.time is None else panel.time
    keys = [key for key in (panel.series, panel.cutoff, time) if key is not None]
    same_series = repeats(constant(0, count) if panel.series is None else panel.series)
    rising = time[1:] > time[:-1]
    if panel.cutoff is not None:
        rising = (panel.cutoff[1:] > panel.cutoff[:-1]) | (rising & repeats(panel.cutoff)[1:])
    ordered = bool((rising | ~same_series[1:]).all())
    if ordered and panel.series is not None:
        ordered = not repeats(np.sort(panel.series[~same_series])).any()
    source, y = np.arange(count) if ordered else sort_order(*keys), panel.y
    if not ordered:
        keys, y = [gather(key, source) for key in keys], gather(y, source)
        if (repeated := repeats(*keys)).any():
            at = np.flatnonzero(repeated)[source[repeated].argmin()]
            raise panel.repeated(source[at], source[at - 1])
        same_series = same_series if panel.series is None else repeats(keys[0])
    heads = np.flatnonzero(~same_series)
    rows = Rows(
        series=np.repeat(np.arange(len(heads), dtype=np.int32), np.diff(heads, append=count)),
        cutoff=constant(0, count)
        if panel.cutoff is None
        else keys[-2] - panel.lag
        if panel.lag
        else keys[-2],
        time=keys[-1],
        horizon=constant(-1, count),
        y=y,
        source=source,
        held=constant(-1, count),
    )
    labels = [None] * len(heads) if panel.labels is None else panel.labels.gather(source[heads]).to_list()
    return rows, labels, ordered


def _share_outcomes(rows: Rows) -> Rows:
    """Several cutoffs forecast the same time, and an outcome that any of their rows has serves them all."""
    missing = np.isnan(rows.y)
    if not missing.any():
        return rows
    order = sort_order(rows.series, rows.time, missing.view(np.uint8))
    y = np.empty(len(rows))
    y[order] = rows.y[order][group_starts(repeats(rows.series[order], rows.time[order]))]
    return rows.but(y=np.where(missing, y, rows.y))


def _passed(rows: Rows, series: Rows, state: State) -> Flags:
    """The new rows that cannot be predicted fairly: their own outcome, or one that they may not use, is known."""
    learnt, last = series.learnt[rows.series], series.last[rows.series]
    if state.by_cutoff:
        passed = (learnt & (rows.cutoff < last)) | (rows.cutoff >= rows.time)
    else:
        passed = learnt & (rows.time - state.lag <= last)
    return np.asarray(passed & (rows.held < 0))


def _stray_outcomes(panel: Panel, rows: Rows, series: Rows, labels: list[Any]) -> list[str]:
    """A warning if a table's new outcomes all fall between the rows that wait, so that nothing is ever learnt."""
    assert panel.outcomes is not None
    waits, heads = rows.time[rows.source < 0], np.flatnonzero(~repeats(rows.series))
    if not len(waits) or not np.isnan(rows.y).all():
        return []
    owners = rows.series[heads]
    first, last = np.minimum.reduceat(rows.time, heads), np.maximum.reduceat(rows.time, heads)
    first = np.where(series.learnt[owners], np.maximum(first, series.last[owners]), first)
    names = [labels[k] for k in owners.tolist()]
    if not (stray := panel.outcomes.up_to(names, last) & ~panel.outcomes.up_to(names, first)).any():
        return []
    times = panel.outcomes.table["time"].to_numpy()[stray].max(), waits.min()
    given, wanted = (show_time(time, panel.clock, panel.zone) for time in times)
    return [
        f"No row gets an outcome from the table of outcomes. It has one for {given}, while a row waits for that "
        f"of {wanted}. Check that both tables date a period by the same day, and in the same time zone."
    ]


def _clock_change(rows: Rows, state: State) -> list[str]:
    """A warning if a lag of whole days meets daily times on both sides of a change of the clocks."""
    if state.clock != "zoned dates" or not state.lag or state.lag % DAY:
        return []
    hours = np.unique((np.append(rows.time, rows.cutoff) if state.by_cutoff else rows.time) % DAY)
    if len(hours) != 2 or hours[1] - hours[0] not in (DAY // 24, 23 * DAY // 24):
        return []
    safe = state.lag * 24 // DAY + (-12 if state.by_cutoff else 12)
    return [
        "A day of lag is 24 hours, and the clocks change among these daily times, so some outcomes count as "
        f"known a day off. Use dates without a zone, or a lag of {safe}h."
    ]
