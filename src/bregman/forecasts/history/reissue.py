"""Show the rows of a run that the history knows as they were issued, whatever has been corrected since."""

from dataclasses import replace
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.domains import Simplex
from bregman.forecasts.history.record import History, keys_of
from bregman.forecasts.model import Outputs
from bregman.forecasts.rows import Flags, Indices, Rows, find_rows, sort_order
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.planning import in_order
from bregman.forecasts.state import State


def as_issued(run: Run, history: History, state: State) -> Run:
    """A run to show in place of ``run``. It also has the skipped rows that are kept."""
    schedule = run.schedule
    kept = history.rows.take(~np.isnan(history.rows.predictions).all(axis=1))
    rows = schedule.rows.but(position=np.arange(len(schedule.rows)))
    if not schedule.as_given:
        rows = rows.join(_skipped(schedule, kept, state))
        rows = rows.take(sort_order(*keys_of(rows)))
    found = find_rows([schedule.series.series[rows.series], rows.cutoff, rows.time], keys_of(kept))
    if (found < 0).all():
        return run
    names = [name for name in vars(kept) if name in vars(schedule.pending) or name == "bounds"]
    issued = kept.take(found[found >= 0], *names)
    held = np.where(
        found >= 0, np.cumsum(found >= 0) - 1, np.where(rows.held < 0, -1, rows.held + len(issued))
    )
    pending = issued.join(schedule.pending) if len(schedule.pending) else issued
    shown = replace(schedule, rows=rows.but(held=held), pending=pending, as_given=False)
    intervals = run.intervals
    if intervals is not None:
        intervals = replace(intervals, bounds=_overlaid(intervals.bounds, shown, "bounds"))
    return replace(run, schedule=shown, outputs=Reissued(run.outputs, shown), intervals=intervals)


def _skipped(schedule: Schedule, kept: Rows, state: State) -> Rows:
    """The panel's rows that the schedule dropped and the history has. Without a cutoff, the newest is meant."""
    rows, labels, _ = in_order(schedule.panel, 0)
    rows = rows.but(series=state.identify(labels)[rows.series])
    rows = rows.take(~np.isin(rows.source, schedule.rows.source))
    if schedule.panel.cutoff is None:
        found = find_rows([rows.series, rows.time], [kept.series, kept.time])
    else:
        found = find_rows(keys_of(rows), keys_of(kept))
    rows, own = rows.take(found >= 0), kept.take(found[found >= 0], "series", "cutoff", "horizon", "y")
    series = find_rows([own.series], [schedule.series.series])
    return rows.but(**vars(own) | {"series": series}, position=np.full(len(rows), -1))


def _overlaid(values: Any, schedule: Schedule, name: str) -> Any:
    """Values by the run's rows, as values by the rows to show."""
    position = schedule.rows.position
    shown = np.zeros((len(position), *values.shape[1:]), values.dtype)
    shown[position >= 0] = values[position[position >= 0]]
    shown[schedule.held] = schedule.issued(name)
    return shown


class Reissued(Outputs):
    """A model's outputs, with what was issued for each held row of ``schedule``."""

    def __init__(self, outputs: Outputs, schedule: Schedule) -> None:
        self.outputs, self.schedule = outputs, schedule
        self.predictions = np.ascontiguousarray(_overlaid(outputs.predictions.T, schedule, "predictions").T)
        self.flags = _overlaid(outputs.flags.T, schedule, "flags").T
        self.flags |= np.pad(outputs.flags, [(0, 0), (0, 1)])[:, schedule.rows.position]
        self.used = np.append(outputs.used, False)[schedule.rows.position]

    def weights(self, rows: Indices | None = None) -> Array:
        weights = _overlaid(self.outputs.weights().swapaxes(0, 1), self.schedule, "weights").swapaxes(0, 1)
        return np.asarray(weights if rows is None else weights[:, rows])

    def notes(self, rows: Indices) -> Array:
        return self.outputs.notes(self.schedule.rows.position[rows])

    @property
    def domain(self) -> Simplex:
        return self.outputs.domain

    @property
    def next_weights(self) -> Array:
        return self.outputs.next_weights

    @property
    def trained(self) -> Flags:
        return self.outputs.trained

    @property
    def regret(self) -> float:
        return self.outputs.regret

    @property
    def bound(self) -> float:
        return self.outputs.bound

    @property
    def no_bound_reason(self) -> str:
        return self.outputs.no_bound_reason
