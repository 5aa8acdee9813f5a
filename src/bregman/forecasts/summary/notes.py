"""What a run set aside or could not do, in sentences."""

from typing import Any

import numpy as np

from bregman.forecasts.clock import show_time
from bregman.forecasts.model import OUTLYING_FORECAST, OUTLYING_OUTCOME
from bregman.forecasts.panel import Known
from bregman.forecasts.rows import Flags, find_rows
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.tables.columns import listing
from bregman.tables.text import counted


def notes_on(run: Run) -> list[str]:
    """All that apply."""
    schedule, panel = run.schedule, run.schedule.panel
    flags: Any = schedule.in_input_order(np.bitwise_or.reduce(run.outputs.flags), 0)
    empty: Any = schedule.in_input_order(~run.predicted, False)
    cases = {
        "with no forecast to combine": empty,
        "at equal weights, since only other horizons have had outcomes": _untrained(run) & ~empty,
        "flagged for a forecast far from the others, which the guard held back": flags & OUTLYING_FORECAST
        > 0,
        "flagged for an outcome far from every forecast, which was not learnt from": flags & OUTLYING_OUTCOME
        > 0,
    }
    notes = _skipped(schedule) + [_count(schedule, rows, case) for case, rows in cases.items() if rows.any()]
    notes += schedule.remarks + run.remarks + _closed_outcomes(schedule) + _stray_outcomes(schedule)
    if run.intervals:
        notes += run.intervals.remarks(schedule.options.level or (), run.fresh)
    if not schedule.replayable and (changed := _changed_forecasts(schedule)):
        notes.append(
            f"{counted(changed, 'row')} came again with other forecasts, too late for a state without a history. "
            "Those first sent still count."
        )
    if run.joined:
        notes.append(f"New forecasters: {listing(run.joined)}.")
    if schedule.resumed and (new := schedule.labels[schedule.known_series :]):
        start = "the panel's" if schedule.options.pools and not schedule.apart else "equal"
        notes.append(f"New series, starting from {start} weights: {listing(list(map(str, new)))}.")
    if panel.frame is not None:
        from bregman.forecasts.panel.notes import table_notes

        known = Known(schedule.names, unused=run.unused) if schedule.resumed else Known()
        notes += _idle(run) + table_notes(panel, schedule.options, schedule.labels, known)
    return notes


def _count(schedule: Schedule, rows: Flags, case: str) -> str:
    return f"{counted(rows.sum(), 'row')} {case} (first: {schedule.panel.place(int(rows.argmax()))})."


def _skipped(schedule: Schedule) -> list[str]:
    if schedule.as_given:
        return []
    panel, notes = schedule.panel, []
    past = schedule.in_input_order(np.zeros(len(schedule.rows)), 1.0) > 0
    time, knows = panel.time, None if panel.cutoff is None else panel.knows
    if time is not None and knows is not None and (known := past & (time <= knows)).any():
        notes.append(_count(schedule, known, "set aside, since the outcome was already known at the cutoff"))
        past &= ~known
    if past.any():
        notes.append(f"{_count(schedule, past, 'skipped and left empty')} {_too_old(schedule)}")
    return notes


def _too_old(schedule: Schedule) -> str:
    if schedule.replayable:
        return "Such a row is older than the history, or has only an outcome, which waits for its forecasts."
    return "The state has learnt from later outcomes, and with keep=0 it has no history to go back through."


def _closed_outcomes(schedule: Schedule) -> list[str]:
    """If a table of outcomes has some that it is too late for. The state cannot tell whether they were revised."""
    early, held, series = schedule.early, schedule.pending, schedule.series
    if schedule.panel.outcomes is None or not schedule.resumed:
        return []
    old = early.take((series.learnt[early.series] > 0) & (early.time <= series.last[early.series]))
    closed = old.time[find_rows([old.series, old.time], [held.series, held.time]) < 0]
    if not len(closed):
        return []
    latest = show_time(closed.max(), schedule.panel.clock, schedule.panel.zone)
    return [
        f"Passed over {counted(len(closed), 'old outcome')}, up to {latest}, whether revised or not. "
        "Only those of rows in the history (keep) can be corrected."
    ]


def _stray_outcomes(schedule: Schedule) -> list[str]:
    """If a table's new outcomes all fall after the first row that waits, and none on any."""
    early, rows, series = schedule.early, schedule.rows, schedule.series
    waits = rows.time[(rows.source < 0) & np.isnan(rows.y)]
    if schedule.panel.outcomes is None or not len(waits) or not np.isnan(rows.y).all():
        return []
    stray = early.time[
        (early.time > waits.min())
        & ((series.learnt == 0)[early.series] | (early.time > series.last[early.series]))
    ]
    if not len(stray):
        return []
    given, wanted = (
        show_time(time, schedule.panel.clock, schedule.panel.zone) for time in (stray.max(), waits.min())
    )
    return [
        f"No row gets an outcome from the table of outcomes. It has one for {given}, while a row waits for that "
        f"of {wanted}. Check that both tables date a period by the same day, and in the same time zone."
    ]


def _untrained(run: Run) -> Any:
    """The rows whose horizon has learnt nothing although their series has, as when forecasts outrun a backtest."""
    schedule, rows = run.schedule, run.schedule.rows
    if schedule.options.pools or not (schedule.by_cutoff and schedule.resumed):
        return np.zeros(len(schedule.panel), dtype=bool)
    untrained = ~run.outputs.trained[schedule.stream] & (schedule.series.learnt[rows.series] > 0)
    return schedule.in_input_order(untrained & (rows.held < 0), False)


def _changed_forecasts(schedule: Schedule) -> int:
    """How many rows that were issued earlier now give other forecasts."""
    source = schedule.rows.source[schedule.held]
    if not (source >= 0).any():
        return 0
    issued = schedule.issued("X")[source >= 0]
    sent = np.stack(
        [schedule.panel.read(k, schedule.names, source[source >= 0]) for k in range(issued.shape[1])], 1
    )
    return int((~np.isnan(sent) & ~np.isclose(sent, issued, rtol=1e-9, atol=0)).any(axis=(1, 2)).sum())


def _idle(run: Run) -> list[str]:
    """An empty column may be one for comments, and is best noticed before a state has it as a forecaster."""
    schedule = run.schedule
    newcomers = run.joined if schedule.resumed else schedule.panel.names
    if schedule.options.forecasters or not newcomers:
        return []
    seen = dict(zip(schedule.names, run.seen(np.arange(len(schedule.rows))), strict=True))
    if not (idle := [name for name in newcomers if not seen[name]]):
        return []
    return [
        f"Empty columns were taken for forecasters who are asleep: {listing(idle)}. "
        "To leave them out, list the others in forecasters (--forecaster)."
    ]
