"""From a panel and a state to a schedule."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.rows import Flags, Rows, constant, find_rows, gather, repeats, sort_order
from bregman.forecasts.schedule import contexts, pending
from bregman.forecasts.schedule.base import Schedule

if TYPE_CHECKING:
    from bregman.forecasts.state import Learnt, State


def plan(panel: Panel, state: "State", options: Options) -> Schedule:
    """Put the panel's rows in order among those that the state holds, and drop those whose time has passed."""
    rows, own_labels, as_given = in_order(panel, state.rows_seen)
    numbers, labels = state.identify(own_labels), own_labels
    if state.labels:
        labels = state.given_labels() + [own_labels[k] for k in np.flatnonzero(numbers >= len(state.labels))]
        rows = rows.but(series=numbers.astype(np.int32)[rows.series])
        if (rows.series[1:] < rows.series[:-1]).any():
            rows, as_given = rows.take(sort_order(rows.series)), False
    values, vocabulary = contexts.numbered(panel, options, state.contexts)
    rows, series = (
        rows.but(values=values[rows.source] if values.size else values),
        state.learnt.series_table(len(labels)),
    )

    history, told = state.history, _outcome_table(panel, labels, rows)
    stored = (
        history.near(rows, told, state.learnt.pending, panel.cutoff is None)
        if history
        else state.learnt.pending
    )
    if len(stored):
        stored = stored.but(y=pending.outcomes_in(stored, told.join(rows)), earlier_y=stored.y)
    if implied := state.by_cutoff and panel.cutoff is None:
        rows = pending.imply_cutoffs(rows, stored, *_last_outcomes(rows, stored, series, options))
    if len(stored) or implied:
        rows, as_given = pending.merge(rows, stored), False
    if len(state.early) or state.by_cutoff:
        rows = _share_outcomes(rows, state.early)

    closed = history.checkpoint.series_table(len(labels)) if history else series
    passed = _passed(rows, closed) if state.labels or panel.lag or implied else constant(False, len(rows))
    changed = _changed(rows, stored, panel, state.names)
    unissued = np.isnan(stored.issued).all(axis=1)
    rows = _with_held(rows, changed & np.isnan(rows.y) & ~passed if len(stored) else changed, unissued)
    rows = _in_whole_rounds(rows, changed, passed, options)
    if (dropped := passed & (rows.stored < 0)).any():
        told, rows, as_given = told.join(rows.take(dropped)), rows.take(~dropped), False

    horizons, remarks = state.horizons, []
    if state.by_cutoff:
        horizon, horizons, unsure = horizons.assign(rows, series.horizons, panel.horizon, state.clock)
        rows = rows.but(horizon=horizon)
        if unsure is not None:
            remarks.append(
                f"The window of {panel.place(max(int(rows.source[unsure]), 0))} seems to lack a row, and nothing shows "
                "which, so its rows share the weights of the horizons that their order gives. To place them, add the "
                "row, even empty, or name a horizon column (--horizon)."
            )
    else:
        rows = rows.but(horizon=constant(0, len(rows)))
    rows = rows.but(values=np.maximum(rows.values, 0))
    given = {"horizons": horizons, "contexts": vocabulary, "as_given": as_given, "remarks": remarks}
    schedule = _schedule(rows, stored, series, labels, panel, state, options, **given)
    schedule.early, schedule.latest_cells = told.take(~np.isnan(told.y)), history is not None
    return schedule


def line_up(
    rows: Rows, learnt: "Learnt", labels: list[Any], panel: Panel, state: "State", options: Options
) -> Schedule:
    """The schedule in which ``learnt`` is sent rows of the history. They are in order, and are those of ``panel``."""
    stored, series = learnt.pending, learnt.series_table(len(labels))
    rows = rows.take(slice(None), *pending.KEYS).but(
        source=np.arange(len(rows)), stored=constant(-1, len(rows))
    )
    rows = pending.merge(rows, stored) if len(stored) else rows
    passed = _passed(rows, series)
    changed = _changed(rows, stored, panel, state.names)
    rows = _with_held(rows, changed & ~passed, np.isnan(stored.issued).all(axis=1))
    rows = rows.take(~dropped) if (dropped := passed & (rows.stored < 0)).any() else rows
    given = {
        "horizons": state.horizons,
        "contexts": state.contexts,
        "as_given": not (len(stored) or dropped.any()),
    }
    return _schedule(rows, stored, series, labels, panel, state, options, **given)


def _schedule(
    rows: Rows,
    stored: Rows,
    series: Rows,
    labels: list[Any],
    panel: Panel,
    state: "State",
    options: Options,
    **given: Any,
) -> Schedule:
    if state.by_cutoff and len(rows):
        heads, horizons = np.flatnonzero(~repeats(rows.series)), series.horizons.copy()
        owners = rows.series[heads]
        horizons[owners] = np.maximum(horizons[owners], np.maximum.reduceat(rows.horizon, heads) + 1)
        series = series.but(horizons=horizons)
    return Schedule(
        options=options,
        panel=panel,
        names=state.names,
        rows=rows,
        series=series,
        labels=labels,
        pending=stored,
        early=rows.take(slice(0), "series", "time", "y"),
        by_cutoff=state.by_cutoff,
        by_series=state.by_series,
        lag=state.lag,
        known_series=len(state.labels),
        replayable=state.history is not None,
        **given,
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
    source, y, knows = np.arange(count) if ordered else sort_order(*keys), panel.y, panel.knows
    if not ordered:
        keys, y = [gather(key, source) for key in keys], gather(y, source)
        knows = None if knows is None else keys[-2] if knows is panel.cutoff else gather(knows, source)
        if (repeated := repeats(*keys)).any():
            at = np.flatnonzero(repeated)[source[repeated].argmin()]
            raise panel.repeated(source[at], source[at - 1])
        same_series = same_series if panel.series is None else repeats(keys[0])
    heads = np.flatnonzero(~same_series)
    cutoff = constant(0, count) if panel.cutoff is None else keys[-2] - panel.lag if panel.lag else keys[-2]
    rows = Rows(
        series=np.repeat(np.arange(len(heads), dtype=np.int32), np.diff(heads, append=count)),
        cutoff=cutoff,
        time=keys[-1],
        made=np.nextafter(keys[-1].astype(np.float64), -np.inf)
        if knows is None
        else knows.astype(np.float64),
        horizon=constant(-1, count),
        y=y,
        late=constant(-np.inf, count),
        source=source,
        stored=constant(-1, count),
    )
    labels = [None] * len(heads) if panel.labels is None else panel.labels.gather(source[heads]).to_list()
    return rows, labels, ordered


def _outcome_table(panel: Panel, labels: list[Any], rows: Rows) -> Rows:
    """What a table of outcomes has for these series at times other than those of the panel's rows."""
    told = rows.take(slice(0), "series", "time", "y")
    if (outcomes := panel.outcomes) is None:
        return told
    table, series = outcomes.table, np.zeros(len(outcomes.table), np.int32)
    if "series" in table.columns:
        import polars as pl

        numbers = {str(label): number for number, label in enumerate(labels)}
        named = outcomes.spelt_like(labels)["series"]
        series = named.replace_strict(numbers, default=-1, return_dtype=pl.Int32).to_numpy()
    free = series >= 0
    free[outcomes.source_rows[outcomes.source_rows >= 0]] = False
    return Rows(series=series, time=table["time"].to_numpy(), y=table["y"].to_numpy()).take(free)


def _share_outcomes(rows: Rows, early: Rows) -> Rows:
    """Several cutoffs forecast the same time, and an outcome that any of their rows has serves them all."""
    missing = np.flatnonzero(np.isnan(rows.y))
    if not len(missing):
        return rows
    y, recent = rows.y.copy(), rows.take(rows.time >= rows.time[missing].min(), "series", "time", "y")
    told = early.take(slice(None), "series", "time", "y").join(recent)
    y[missing] = pending.outcomes_in(rows.take(missing, "series", "time", "y"), told)
    return rows.but(y=y)


def _last_outcomes(rows: Rows, stored: Rows, series: Rows, options: Options) -> tuple[Any, Flags]:
    """Each series' last time that was learnt from, and whether it has one. A hierarchy goes by the latest of all."""
    last, learnt = series.last, series.learnt > 0
    if options.hierarchy is None:
        return last, learnt
    times = np.concatenate([last[learnt], *(each.time[~np.isnan(each.y)] for each in (rows, stored))])
    return (np.full(len(last), times.max()), np.ones_like(learnt)) if len(times) else (last, learnt)


def _passed(rows: Rows, series: Rows) -> Flags:
    """The rows that cannot be predicted fairly: their own outcome, or one that they may not use, is known."""
    last = np.where(series.learnt > 0, series.last, -np.inf)
    return np.asarray((rows.made < last[rows.series]) | (rows.made >= rows.time))


def _changed(rows: Rows, stored: Rows, panel: Panel, names: list[str]) -> Flags:
    """Whether each row is a stored one for which the panel has another forecast or context."""
    if not len(stored):
        return constant(False, len(rows))
    changed, at = np.zeros(len(rows), bool), np.flatnonzero((rows.stored >= 0) & (rows.source >= 0))
    old = stored.take(rows.stored[at], "X", "values")
    changed[at] = (rows.values[at] != old.values).any(axis=1)
    for output in range(old.X.shape[1] if len(at) else 0):
        sent = panel.read(output, names, rows.source[at])
        changed[at] |= ((sent != old.X[:, output]) & ~np.isnan(sent)).any(axis=1)
    return changed


def _with_held(rows: Rows, again: Flags, unissued: Flags) -> Rows:
    """A stored row stays as it was issued, unless it is issued ``again``. One without a forecast never was."""
    if not len(unissued):
        return rows.but(held=rows.stored)
    return rows.but(held=np.where(again | (unissued[rows.stored] & (rows.source >= 0)), -1, rows.stored))


def _in_whole_rounds(rows: Rows, changed: Flags, passed: Flags, options: Options) -> Rows:
    """A hierarchy's rows for one cutoff and time are issued again together, until one has an outcome."""
    if options.hierarchy is None or not (rows.held >= 0).any():
        return rows
    keys = [rows.cutoff, rows.time]
    rounds = find_rows(keys, keys)
    due = np.bincount(rounds, (changed | (rows.stored < 0)) & ~passed) > 0
    closed = np.bincount(rounds, ~np.isnan(rows.y) | (passed & (rows.stored >= 0))) > 0
    return rows.but(held=np.where((due & ~closed)[rounds], -1, rows.held))
