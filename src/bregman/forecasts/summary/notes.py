"""What a run set aside or could not do, in sentences."""

from typing import Any

import numpy as np

from bregman.forecasts.clock import show_time
from bregman.forecasts.methods.base import OUTLYING_FORECAST, OUTLYING_OUTCOME
from bregman.forecasts.methods.guard import FACTOR
from bregman.forecasts.panel import Known, Panel
from bregman.forecasts.rows import Flags, Rows
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.tables.columns import listing
from bregman.tables.text import counted, quoted


def notes_on(run: Run) -> list[str]:
    """All that apply."""
    schedule, panel = run.schedule, run.schedule.panel
    flags: Any = schedule.in_input_order(np.bitwise_or.reduce(run.outputs.flags), 0)
    empty: Any = schedule.in_input_order(np.isnan(run.outputs.predictions).all(axis=0), False)
    far = f"over {FACTOR} times further out than the recent worst"
    cases = {
        "with no forecast to combine": empty,
        "at equal weights, since only other horizons have had outcomes": _untrained(run) & ~empty,
        f"flagged for a forecast {far}, which was left out": flags & OUTLYING_FORECAST > 0,
        f"flagged for an outcome {far}, which was not taken at face value": flags & OUTLYING_OUTCOME > 0,
    }
    notes = _skipped(schedule) + [_count(schedule, rows, case) for case, rows in cases.items() if rows.any()]
    notes += run.remarks + (run.intervals.remarks if run.intervals else [])
    if not schedule.options.keep:
        notes += closed_outcomes(panel, schedule.labels, schedule.series, schedule.pending, None)
    if changed := _changed_forecasts(schedule):
        notes.append(
            f"{counted(changed, 'row')} came again with other forecasts. Those first sent still count."
        )
    if run.joined:
        notes.append(f"New forecasters: {listing(run.joined)}.")
    if run.older_labels:
        new = [
            str(schedule.labels[k]) for k in np.flatnonzero(schedule.series.series >= schedule.known_series)
        ]
        start = "the panel's" if schedule.options.method == "pooled" else "equal"
        notes.append(f"New series, at {start} weights: {listing(new)}.")
    if panel.frame is not None:
        from bregman.forecasts.panel.notes import table_notes

        known = Known(schedule.names, unused=run.unused) if schedule.resumed else Known()
        notes += _idle(run) + table_notes(
            panel, schedule.options, [*run.older_labels, *schedule.labels], known
        )
    return notes


def _count(schedule: Schedule, rows: Flags, case: str) -> str:
    return f"{counted(rows.sum(), 'row')} {case} (first: {schedule.panel.place(int(rows.argmax()))})."


def _skipped(schedule: Schedule) -> list[str]:
    if schedule.as_given:
        return []
    panel, notes = schedule.panel, []
    past = schedule.in_input_order(np.zeros(len(schedule.rows)), 1.0) > 0
    if panel.cutoff is not None and (known := past & (panel.time <= panel.cutoff - schedule.lag)).any():
        notes.append(_count(schedule, known, "set aside, since the outcome was already known at the cutoff"))
        past &= ~known
    if past.any():
        label = None if panel.labels is None else panel.labels[int(past.argmax())]
        series = [str(name) for name in schedule.labels].index(str(label)) if schedule.several_series else 0
        why = "The state holds no forecast for it."
        if schedule.series.learnt[series]:
            last = show_time(schedule.series.last[series], panel.clock, panel.zone)
            whose = "The state" if label is None else f"The series {quoted(str(label))}"
            why = f"{whose} has learnt from the outcome of {last}, and takes only later rows."
        if keep := schedule.options.keep:
            why += f" Only its last {counted(keep, 'time')} with an outcome can be corrected."
        notes.append(f"{_count(schedule, past, 'skipped as already past, and left empty')} {why}")
    return notes


def closed_outcomes(
    panel: Panel, labels: list[Any], series: Rows, open_rows: Rows, keep: int | None
) -> list[str]:
    """If a table of outcomes has some that it is too late for. The state cannot tell whether they were revised."""
    if (outcomes := panel.outcomes) is None or not series.learnt.any():
        return []
    closed = outcomes.up_to([labels[k] for k in np.flatnonzero(series.learnt)], series.last[series.learnt])
    if len(open_rows):
        taken = outcomes.find([labels[k] for k in open_rows.series.tolist()], open_rows.time)
        closed[taken[taken >= 0]] = False
    if not closed.any():
        return []
    why = (
        f"Only a series' last {counted(keep, 'time')} with an outcome can be corrected."
        if keep
        else "Only a state that was started with keep (--keep) can be corrected."
    )
    latest = show_time(outcomes.table["time"].to_numpy()[closed].max(), panel.clock, panel.zone)
    return [
        f"Passed over {counted(closed.sum(), 'old outcome')}, up to {latest}, whether revised or not. {why}"
    ]


def _untrained(run: Run) -> Any:
    """The rows whose horizon has learnt nothing although their series has, as when forecasts outrun a backtest."""
    schedule, rows = run.schedule, run.schedule.rows
    if not (schedule.by_cutoff and schedule.resumed):
        return np.zeros(len(schedule.panel), dtype=bool)
    untrained = ~run.outputs.trained[schedule.stream] & schedule.series.learnt[rows.series]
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
    seen = dict(zip(schedule.names, run.seen(np.arange(len(schedule.panel))), strict=True))
    if not (idle := [name for name in newcomers if not seen[name]]):
        return []
    return [
        f"Empty columns were taken for forecasters who are asleep: {listing(idle)}. "
        "To leave them out, list the others in forecasters (--forecaster)."
    ]
