"""How a state takes a table.

The state remembers recent rows, and a later value for a cell replaces the earlier one. What it has learnt is what one
backtest of those rows would teach it, so it does not matter how the series were grouped into tables. When a table
only adds to the end of that backtest, the state goes on from where it is. Otherwise it is replayed from the checkpoint.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bregman.checks import Array
from bregman.compiled import status
from bregman.forecasts.model import OUTLYING_OUTCOME
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.rows import Flags, Indices, Rows, constant, find_rows, keys_of, pad, sort_order
from bregman.forecasts.run import Run, run_stages
from bregman.forecasts.schedule import Schedule, jumps, pending
from bregman.forecasts.schedule.planning import plan
from bregman.forecasts.state import replay
from bregman.forecasts.state.base import State, label_text
from bregman.forecasts.state.history import History
from bregman.forecasts.state.lateness import Lateness, ended
from bregman.forecasts.state.units import refuse_other_unit
from bregman.tables.text import counted

# Without a history, the most outcomes of one series that wait for their forecasts.
_MOST_EARLY = 60


def tell(
    panel: Panel,
    state: State,
    options: Options,
    *,
    remember: bool,
    accept_jump: bool = False,
    joined: bool = False,
) -> tuple[Run, State]:
    """The run to show, and with ``remember`` the state after it. ``joined`` says that forecasters have."""
    schedule, whole = plan(panel, state, options), None
    if (recent := state.learnt.recent) is not None:
        from bregman.forecasts.reconcile.telling import Completed

        whole = Completed(schedule, recent, partial(plan, state=state, options=options))
        schedule = whole.grid.schedule
    if remember:
        state = replace(state, steps=jumps.steps_after(schedule, state.steps, accept_jump=accept_jump))
    if state.history is None:
        run = run_stages(schedule, state.learnt, remember=remember, grid=whole.grid if whole else None)
        after = state_after(state, run) if remember else state
    else:
        run, after = _tell_history(
            schedule,
            state,
            state.history,
            remember=remember,
            joined=joined,
            wary=remember and not accept_jump,
        )
    if panel.distributions is not None:
        given, restored = run.schedule.rows.source >= 0, run.predictions.copy()
        by_row = panel.distributions.restore(run.schedule.in_input_order(restored[0]))
        restored[0, given] = by_row[run.schedule.rows.source[given]]
        run = replace(run, predictions=restored)
    run = whole.shown(run) if whole else run
    run.earlier_absences, run.unused = state.absences, state.unused
    if not remember:
        return run, state
    # An outcome may wait for the next call, and must not fail only then.
    if options.loss == "squared" and (huge := abs(run.predictions[0] - run.schedule.rows.y) > 1e154).any():
        raise status.failure(status.BAD_LOSS, f"Learning from {run.schedule.place(int(huge.argmax()))}")
    if count := after.learnt.given_up:
        run.remarks.append(f"Gave up waiting for the outcomes of {counted(count, 'old row')}.")
    return run, replace(after, absences=run.absences)


def state_after(state: State, run: Run) -> State:
    """A state without a history, once it has learnt from ``run``."""
    learnt = state.learnt.after(run)
    early = _early(run.schedule, state.early, constant(-np.inf, len(learnt.series)))
    # A forecast can still come for any time after the last that its own series has learnt from.
    early = early.take(
        (early.time > learnt.series.last[early.series]) | (learnt.series.learnt[early.series] == 0)
    )
    early = early.take(sort_order(early.series, early.time))
    early = early.take(
        np.searchsorted(early.series, early.series, "right") - np.arange(len(early)) <= _MOST_EARLY
    )
    return replace(_having_met(state, run.schedule), learnt=learnt, early=early)


def _having_met(state: State, schedule: Schedule) -> State:
    labels = state.labels + [label_text(label) for label in schedule.labels[len(state.labels) :]]
    seen = state.rows_seen + len(schedule.panel)
    return replace(
        state, labels=labels, horizons=schedule.horizons, contexts=schedule.contexts, rows_seen=seen
    )


def _tell_history(
    schedule: Schedule, state: State, history: History, *, remember: bool, joined: bool, wary: bool
) -> tuple[Run, State]:
    options, stored = schedule.options, schedule.pending
    lateness = Lateness(history.rows, schedule, state.early)
    rows = schedule.rows.but(late=lateness.of_rows())
    known = np.flatnonzero(rows.stored >= 0)
    old, cells = stored.take(rows.stored[known]), schedule.X.swapaxes(0, 1)
    bounds = schedule.model_bounds.swapaxes(0, 1)

    new_cells, new_outcome = np.ones(len(rows), bool), ~np.isnan(rows.y)
    if len(known):
        new_cells[known] = _differs(cells[known], old.X) | _differs(rows.values[known], old.values)
        new_cells[known] |= _differs(bounds[known], pad(old.model_bounds, bounds.shape[1], np.nan, axis=1))
        # In a hierarchy, a row is also issued again when another of its round is.
        new_cells[known] |= (rows.held[known] < 0) & ~np.isnan(old.issued).all(axis=1)
        new_outcome[known] = _differs(rows.y[known], old.earlier_y) | (rows.late[known] != old.late)
    onward = not joined and _goes_on(rows, new_cells, new_outcome, state, options)

    issue = np.flatnonzero((rows.held < 0) & (new_cells | (rows.stored < 0)))
    issue = issue[sort_order((rows.cutoff if schedule.by_cutoff else rows.time)[issue])]
    changed = new_cells | new_outcome
    history, at = _with_rows(history, rows.but(X=cells, model_bounds=bounds), stored, issue, changed)
    del cells
    if wary:
        refuse_other_unit(history.rows, len(issue))
    schedule.unload()
    after = replace(_having_met(state, schedule), history=history)
    start = state.learnt if onward else history.checkpoint
    sent = np.sort(at[changed]) if onward else np.arange(len(history.rows))

    def place(row: int) -> str:
        return schedule.place(int((at == row).argmax())) if row in at else "a kept row"

    run, found = replay.resend(after, start, sent, options, remember=remember, place=place)
    after = replace(after, history=_with_issued(history, run, sent, found, len(issue)))
    shown = (rows.source >= 0) | np.isin(
        np.arange(len(rows)), known[np.isnan(old.earlier_y)] if len(known) else []
    )
    if not shown.all():
        schedule = replace(schedule, rows=schedule.rows.take(shown))
    result = replay.as_issued(schedule, at[shown], after, run)
    result.remarks += _remarks(rows.take(known), old, new_cells[known])
    if remember:
        after = replay.closed(replace(after, learnt=start.after(run)), options)
        assert after.history is not None
        early, kept = _early(schedule, state.early, lateness.latest), after.history.rows
        if len(early):
            oldest = kept.time.min() if len(kept) else schedule.rows.time.max(initial=early.time.min())
            early = early.take(early.time >= oldest)
        after = replace(after, early=early.but(late=ended(early, lateness.passed, lateness.issuing)))
    return result, after


def _differs(new: Array, old: Array) -> Flags:
    return np.asarray(((new != old) & ((new == new) | (old == old))).any(axis=tuple(range(1, new.ndim))))


def _goes_on(rows: Rows, new_cells: Flags, new_outcome: Flags, state: State, options: Options) -> bool:
    """Whether no row that has been issued could have used what is new, and no outcome that was used has changed."""
    assert state.history is not None
    kept, reached = (
        state.history.rows,
        np.full(int(rows.series.max(initial=0)) + 1 + len(state.labels), -np.inf),
    )
    if not len(kept):
        return not state.labels
    issued = ~np.isnan(kept.issued).all(axis=1)
    if options.shared:
        reached[:] = kept.made.max(where=issued, initial=-np.inf)
    else:
        np.maximum.at(reached, kept.series[issued], kept.made[issued])
    reached = reached[rows.series]
    # Nodes of a hierarchy that share a cutoff are reconciled together.
    behind = rows.made <= reached if options.hierarchy is not None else rows.made < reached
    if (new_cells & behind).any() or (new_outcome & (rows.time <= reached) & (rows.late < reached)).any():
        return False
    again = rows.take((new_cells | new_outcome) & (rows.stored >= 0), "series", "cutoff", "time")
    return bool((find_rows(keys_of(again), keys_of(state.learnt.pending)) >= 0).all())


def _with_rows(
    history: History, rows: Rows, stored: Rows, issue: Indices, changed: Flags
) -> tuple[History, Indices]:
    """The history with the schedule's rows, of which those to ``issue`` come last, and each one's place in it."""
    at = np.append(stored.at, -1)[rows.stored]
    stays = np.ones(len(history.rows), bool)
    stays[at[issue][at[issue] >= 0]] = False
    if not stays.all():
        history, at = history.only(stays), np.cumsum(stays)[at] - 1
    kept, count = history.rows, len(issue)
    at[issue] = len(kept) + np.arange(count)
    added = rows.take(issue, *pending.KEYS, "X", "model_bounds").but(
        issued=np.full((count, *kept.issued.shape[1:]), np.nan),
        flags=np.zeros((count, *kept.flags.shape[1:]), np.uint8),
        bounds=np.full((count, *kept.bounds.shape[1:]), np.nan),
        issued_in=constant(history.runs, count),
        unreconciled=constant(np.nan, count),
    )
    # Joining makes a copy, which may then be changed.
    kept = kept.but(model_bounds=pad(kept.model_bounds, added.model_bounds.shape[1], np.nan, axis=1))
    kept = kept.join(added)
    revised = changed.copy()
    revised[issue] = False
    for name in ("y", "late", "values", "X", "model_bounds"):
        vars(kept)[name][at[revised]] = vars(rows)[name][revised]
    return replace(history, rows=kept, runs=history.runs + 1), at


def _with_issued(history: History, run: Run, sent: Indices, found: Indices, count: int) -> History:
    """Record what ``run`` made of the last ``count`` rows. Those that were ``sent`` are at ``found`` in it."""
    rows, own = history.rows, found[len(found) - count :]
    at, ran = np.arange(len(rows) - count, len(rows))[own >= 0], own[own >= 0]
    rows.issued[at], rows.flags[at] = run.predictions[:, ran].T, run.outputs.flags[:, ran].T
    if run.unreconciled is not None:
        rows.unreconciled[at] = run.unreconciled[ran]
    if run.intervals:
        rows.bounds[at] = run.intervals.bounds[ran]
    flagged = np.flatnonzero(np.append(run.outputs.flags.any(axis=0), False)[found])
    rows.flags[sent[flagged]] |= run.outputs.flags[:, found[flagged]].T & OUTLYING_OUTCOME
    last = own[max(count - history.room, 0) :]
    weights, offsets = run.outputs.weights(last).swapaxes(0, 1), run.offsets(last).T
    weights[last < 0], offsets[last < 0] = np.nan, np.nan
    return history.with_weights(weights, offsets, count)


def _early(schedule: Schedule, early: Rows, latest: Array) -> Rows:
    """The outcomes that no forecast row has."""
    rows, is_blank = schedule.rows, schedule.blank
    blank = rows.take(is_blank & ~np.isnan(rows.y) if schedule.panel.time is not None else slice(0))
    told = schedule.early.join(blank)
    both = early.join(told.but(late=latest[told.series]))
    if not len(both):
        return both
    keys = [both.series, both.time]
    last, late = find_rows(keys, keys), both.late.copy()
    np.minimum.at(late, last, both.late)
    forecast = rows.take(~is_blank & (rows.time >= both.time.min()), "series", "time")
    waits = (last == np.arange(len(both))) & (find_rows(keys, [forecast.series, forecast.time]) < 0)
    return both.but(late=late).take(waits)


def _remarks(rows: Rows, old: Rows, new_cells: Flags) -> list[str]:
    if not len(rows):
        return []
    revised = rows.take(~np.isnan(old.earlier_y) & (rows.y != old.earlier_y), "series", "time")
    keys = [revised.series, revised.time]
    counts = {
        "revised outcome": len(np.unique(find_rows(keys, keys))),
        "row": (new_cells & (rows.held >= 0)).sum(),
    }
    tails = ("", " whose forecasts changed once its outcome was known")
    return [
        f"Learnt anew with {counted(count, what)}{tail}. What was issued stays on record."
        for (what, count), tail in zip(counts.items(), tails, strict=True)
        if count
    ]
