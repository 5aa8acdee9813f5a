"""Send kept rows through the stages again: to correct the state, or to move the checkpoint along."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.forecasts.history.record import NO_RUN, History, keys_of
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.rows import Flags, Rows, constant, find_rows, repeats, sort_order
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import sides_of
from bregman.forecasts.schedule.planning import in_order, line_up
from bregman.forecasts.stages import run_schedule
from bregman.forecasts.state import State
from bregman.forecasts.summary.notes import closed_outcomes
from bregman.tables.text import counted


def corrected(
    history: History | None, state: State, panel: Panel, options: Options
) -> tuple[History, State, list[str]]:
    """The history and the state once the panel's revised outcomes have been replayed, and notes on those."""
    if history is None:
        return History.new(state, options), state, []
    history, count = _with_revisions(history.with_forecasters(len(state.names)), panel, state)
    closed = closed_outcomes(
        panel, state.given_labels(), state.series, _open_rows(history, state), options.keep
    )
    if not count:
        return history, state, closed
    note = (
        f"Replayed with {counted(count, 'revised outcome')}. Predictions that were issued stay as they were."
    )
    return *replayed(history, state, options), [note, *closed]


def _open_rows(history: History, state: State) -> Rows:
    kept = history.rows.take(history.rows.told_in != NO_RUN, "series", "time")
    return kept.join(state.pending.take(slice(None), "series", "time"))


def advanced(history: History, state: State, run: Run) -> tuple[History, State]:
    """The history and the state after ``run``. Neither is changed."""
    after = state.copy()
    after.advance(run)
    return _without_closed_rows(history.with_run(run, state.pending), after, run.schedule.options), after


def _with_revisions(history: History, panel: Panel, state: State) -> tuple[History, int]:
    """The history with the panel's values for the open outcomes that it revises, and how many those are."""
    kept = history.rows
    open_ = np.flatnonzero(kept.told_in != NO_RUN)
    if not len(open_):
        return history, 0
    keys = [kept.series[open_], kept.time[open_]]
    if panel.outcomes is None:
        rows, labels, _ = in_order(panel, 0)
        rows = rows.take(~np.isnan(rows.y))
        sent = np.append(rows.y, np.nan)[find_rows(keys, [state.identify(labels)[rows.series], rows.time])]
    else:
        sent = panel.outcomes.at(np.array(list(state.labels), object)[keys[0]].tolist(), keys[1])
    # Where windows disagree about an outcome, the latest window's is compared on both sides.
    revised = ~np.isnan(sent) & (sent != kept.y[open_[find_rows(keys, keys)]])
    if not revised.any():
        return history, 0
    y = kept.y.copy()
    y[open_[revised]] = sent[revised]
    count = len(np.unique(find_rows(keys, keys)[revised]))
    return replace(history, rows=kept.but(y=y)), count


def replayed(history: History, state: State, options: Options) -> tuple[History, State]:
    """The state that the history leads to, in place of ``state``, and the history in its numbering of series."""
    kept = history.rows
    new = _resend(history, state, options, kept.issued_in != NO_RUN, kept.told_in != NO_RUN)
    if joined := state.names[len(new.names) :]:
        new = new.with_forecasters(joined)
    kept = kept.but(series=new.identify(list(state.labels))[kept.series]) if new.labels else kept
    new = replace(new, absences=state.absences, horizons=state.horizons, rows_seen=state.rows_seen)
    return replace(history, rows=kept.take(sort_order(*keys_of(kept)))), new


def _without_closed_rows(history: History, state: State, options: Options) -> History:
    """Hand the checkpoint everything that came before the first open outcome, and drop the closed rows."""
    kept, count = history.rows, len(state.labels)
    first_open = history.first_open_times(options, count)[kept.series]
    closed, told = kept.time < first_open, kept.told_in != NO_RUN
    limits = np.full(count, history.runs)
    np.minimum.at(limits, kept.series[told & ~closed], kept.told_in[told & ~closed])
    limit = limits.min() if options.shared else limits[kept.series]
    early = (kept.cutoff if state.by_cutoff else kept.time) < first_open
    issue = (kept.issued_in != NO_RUN) & (kept.issued_in < limit + early)
    tell = told & (kept.told_in < limit + closed)
    checkpoint = _resend(history, state, options, issue, tell) if (issue | tell).any() else history.checkpoint
    kept = kept.but(
        issued_in=np.where(issue, NO_RUN, kept.issued_in), told_in=np.where(tell, NO_RUN, kept.told_in)
    )
    stays = ~closed | (kept.issued_in != NO_RUN) | (kept.told_in != NO_RUN)
    return replace(history, checkpoint=checkpoint, rows=kept.take(stays))


def _resend(history: History, state: State, options: Options, issue: Flags, tell: Flags) -> State:
    """What the checkpoint becomes when these rows are issued and those outcomes told, each in its own run."""
    kept, labels, new = history.rows, list(state.labels), history.checkpoint.copy()
    for number in np.union1d(kept.issued_in[issue], kept.told_in[tell]):
        if joined := state.names[len(new.names) : (history.joined_in <= number).sum()]:
            new = new.with_forecasters(joined)
        told = tell & (kept.told_in == number)
        at = np.flatnonzero(told | (issue & (kept.issued_in == number)))
        sent = kept.take(at).but(y=np.where(told[at], kept.y[at], np.nan))
        rows, present = as_sent(sent)
        panel = panel_of(sent, state, options)
        schedule = line_up(rows, [labels[k] for k in present], panel, new, options)
        new.advance(run_schedule(schedule, new, remember=True))
    return new


def as_sent(kept: Rows) -> tuple[Rows, list[int]]:
    """Kept rows as ``line_up`` takes them, and the numbers of their series."""
    heads, count = ~repeats(kept.series), len(kept)
    rows = kept.take(slice(None), "series", "cutoff", "time", "horizon", "y")
    rows = rows.but(series=np.cumsum(heads) - 1, source=np.arange(count), held=constant(-1, count))
    return rows, kept.series[heads].tolist()


def panel_of(kept: Rows, state: State, options: Options) -> Panel:
    """Kept rows as a panel, with no table behind it."""
    own: Any = None
    if options.level and not np.isnan(kept.model_bounds).all():
        import polars as pl

        sides = kept.model_bounds.reshape(len(kept), -1, len(state.names)).transpose(1, 2, 0)
        own = {
            side: {name: pl.Series(name, column) for name, column in zip(state.names, columns, strict=True)}
            for side, columns in zip(sides_of(options), sides, strict=True)
        }
    return Panel(
        y=kept.y,
        names=state.names,
        read=partial(_read, kept.X),
        time=kept.time,
        cutoff=kept.cutoff + state.lag if state.by_cutoff else None,
        lag=state.lag,
        clock=state.clock,
        zone=state.zone,
        place=_place,
        own_quantiles=own,
    )


def _read(X: Array, output: int, names: Any, rows: Any) -> Array:
    return X[rows, output, : len(names)]


def _place(row: int) -> str:
    return "a kept row"
