"""What a hierarchy adds to a table before a state takes it, and to the run that is shown."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bregman.forecasts.panel import Panel
from bregman.forecasts.reconcile import Recent
from bregman.forecasts.reconcile.added import with_rows
from bregman.forecasts.reconcile.grid import Grid
from bregman.forecasts.rows import Indices
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.tables.columns import listing
from bregman.tables.text import counted


class Completed:
    """A table's schedule with a row for every node that needs one, and its ``grid``."""

    def __init__(self, schedule: Schedule, recent: Recent, plan: Callable[[Panel], Schedule]) -> None:
        self.grid = self._own = Grid(schedule, recent)
        self._missing = self._own.missing()
        if self._missing.any():
            self.grid = Grid(plan(with_rows(self._own, self._missing)), recent)
        self.grid.check()

    def shown(self, run: Run) -> Run:
        """The run with the outcomes that were summed, at the times of which it has others, and with notes."""
        schedule, given = self.grid.with_sums(run.schedule), run.schedule.rows
        if schedule is not run.schedule and len(schedule.pending):
            told = (given.source >= 0) | np.isin(given.time, given.time[~np.isnan(given.y)])
            schedule.rows = schedule.rows.but(y=np.where(told, schedule.rows.y, np.nan))
        if self._missing.any():
            y = schedule.in_input_order(schedule.rows.y)[len(self._own.schedule.panel) :]
            schedule = replace(schedule, panel=with_rows(self._own, self._missing, y))
        return replace(run, schedule=schedule, remarks=run.remarks + self._notes(run))

    def _notes(self, run: Run) -> list[str]:
        assert run.unreconciled is not None
        grid, hierarchy, rows = self.grid, self.grid.hierarchy, run.schedule.rows
        top, fresh = hierarchy.aggregates, run.predicted & (rows.held < 0)
        filled = np.flatnonzero(fresh & np.isnan(run.unreconciled))
        filled = hierarchy.nodes[rows.series[filled]]
        cases = {
            "of aggregates had no forecast, and got the sum of their parts": filled[filled < top],
            "of bottom series had no forecast, and got one from their last outcome and their aggregates": filled[
                filled >= top
            ],
            "came too late for the rest of the hierarchy to be issued again, and may not add up with it": grid.node[
                self._too_late()
            ],
        }
        notes = [
            f"{counted(len(nodes), 'row')} {case}: {listing([hierarchy.labels[k] for k in np.unique(nodes)[::-1]])}."
            for case, nodes in cases.items()
            if len(nodes)
        ]
        if count := int(self._missing.sum()):
            notes.append(
                f"The table ends with {counted(count, 'row')} for series of the hierarchy that had none."
            )
        if len(hierarchy.apart):
            notes.append(
                f"In no sum of the hierarchy: {listing([hierarchy.labels[k] for k in hierarchy.apart])}."
            )
        return notes

    def _too_late(self) -> Indices:
        grid, schedule = self.grid, self.grid.schedule
        issued = np.zeros(len(grid.made), bool)
        issued[grid.round[schedule.held[~np.isnan(schedule.issued("issued")[:, 0])]]] = True
        return np.flatnonzero(
            issued[grid.round] & (schedule.rows.held < 0) & ~schedule.blank if issued.any() else []
        )
