"""The stages that a schedule goes through, and what comes of them. Start reading here.

panel -> schedule -> model -> floor -> reconcile -> intervals -> result

`to_panel` turns whatever came in into checked arrays, and `plan` says which outcomes each row may use. The model,
which is the engine or a named rule, predicts each row and learns from each outcome as soon as it may. No stage changes
the state, so a call that raises changes nothing.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bregman.checks import Array
from bregman.forecasts.floors import floored, floors, negative_since
from bregman.forecasts.intervals import Intervals, calibrate
from bregman.forecasts.model import Outputs
from bregman.forecasts.rows import Flags, Indices
from bregman.forecasts.schedule import Schedule

if TYPE_CHECKING:
    from bregman.forecasts.reconcile import Recent
    from bregman.forecasts.reconcile.grid import Grid
    from bregman.forecasts.state import Learnt

# A forecaster is gone after this many rounds in a row without a forecast.
GONE = 5
_BLOCK = 4096


def run_stages(schedule: Schedule, learnt: "Learnt", *, remember: bool, grid: "Grid | None" = None) -> "Run":
    """With ``remember``, the run also has all that `Learnt.after` needs. A hierarchy's ``grid`` may be at hand."""
    if learnt.recent is not None and grid is None:
        from bregman.forecasts.reconcile.grid import Grid

        grid = Grid(schedule, learnt.recent)
    summed = grid.with_sums(schedule) if grid else schedule
    with schedule.loaded(), summed.loaded():
        run = finished(summed, learnt, learnt.model.run(summed, remember), grid)
    if summed is not schedule:
        # A state keeps outcomes as they were given, so that a sum follows when a part is corrected.
        series = schedule.series.but(negative=negative_since(summed, run.outputs.used))
        run.schedule = replace(schedule, series=series)
    return run


def finished(schedule: Schedule, learnt: "Learnt", outputs: Outputs, grid: "Grid | None" = None) -> "Run":
    """The stages after the model."""
    options, predictions = schedule.options, outputs.predictions
    if options.method == "linear-pool" and options.quantiles:
        from bregman.forecasts.linear_pool import linear_pool

        predictions = linear_pool(schedule.X, options.quantiles or ())
    predictions = floored(schedule, uncrossed(predictions))
    unreconciled = recent = sums = None
    if grid:
        from bregman.forecasts.reconcile.stage import reconcile

        unreconciled = predictions[0].copy()
        unreconciled[schedule.held] = schedule.issued("unreconciled")
        reconciled, recent = reconcile(grid, unreconciled, floors(schedule))
        predictions, sums = reconciled[None], grid.node < grid.hierarchy.aggregates
    if len(schedule.held):
        predictions = predictions.copy()
        predictions[:, schedule.held] = schedule.issued("issued").T
    intervals = (
        None
        if learnt.calibration is None
        else calibrate(schedule, predictions[0], outputs, learnt.calibration, sums)
    )
    return Run(schedule, outputs, predictions, intervals, unreconciled, recent)


@dataclass
class Run:
    """One call's work: what a result is made from, and what a state takes over.

    Attributes
    ----------
    predictions : ndarray of shape (outputs, rows)
        As they are issued. The ``outputs`` have the model's own.
    unreconciled, recent
        With a hierarchy, the predictions before they were made to add up, and what the state must keep for that.
    earlier_absences : ndarray
        The state's ``absences``.
    joined : list of str
        The forecasters that the state did not know. With a new state it is empty.
    unused : list of str
        The columns that the state has passed over.
    remarks : list of str
        Notes that cannot be worked out from the rest.
    """

    schedule: Schedule
    outputs: Outputs
    predictions: Array
    intervals: Intervals | None
    unreconciled: Array | None = None
    recent: "Recent | None" = None
    earlier_absences: Indices | int = 0
    joined: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def offsets(self, rows: Indices) -> Array:
        """By output, what these rows' predictions have beyond their weighted forecasts."""
        outputs, held = self.outputs, self.schedule.rows.held[rows]
        offsets = self.predictions[:, rows] - outputs.predictions[:, rows]
        if outputs.offsets is not None:
            offsets += outputs.offsets[:, rows]
        if (held >= 0).any() and "offsets" in vars(self.schedule.pending):
            offsets[:, held >= 0] = self.schedule.pending.offsets[held[held >= 0]].T
        return np.where(np.isnan(offsets), self.predictions[:, rows], offsets)

    @cached_property
    def absent(self) -> list[str]:
        """The forecasters that were expected, but gave nothing for any of the newly predicted rows."""
        schedule = self.schedule
        if not (schedule.resumed or schedule.options.forecasters) or not len(self.fresh):
            return []
        seen = zip(schedule.names, self.seen(self.fresh), strict=True)
        return [name for name, gave in seen if not gave and name not in self.joined]

    @cached_property
    def absences(self) -> Indices:
        """For how many of the latest rounds each forecaster has given nothing, up to ``GONE``."""
        schedule, fresh = self.schedule, self.fresh
        counts, unseen = np.zeros(len(schedule.names), np.int64), np.ones(len(schedule.names), dtype=bool)
        # Usually the last few rows show that everyone was there.
        last, made = fresh[-_BLOCK:], schedule.made_at
        if len(last) and self.seen(last[made[last] == made.max()]).all():
            return counts
        moments = made[fresh]
        while len(fresh) and unseen.any() and counts.max() < GONE:
            latest = moments == moments.max()
            unseen &= ~self.seen(fresh[latest])
            counts += unseen
            fresh, moments = (fresh[~latest], moments[~latest]) if unseen.any() else (fresh, moments)
        return np.minimum(counts + unseen * self.earlier_absences, GONE)

    @property
    def gone(self) -> Flags:
        """Whether each forecaster has been absent for so long that its next weight means little."""
        return self.absences >= GONE

    def seen(self, rows: Indices) -> Flags:
        """Whether each forecaster gave anything in these rows of the schedule."""
        seen = np.zeros(len(self.schedule.names), dtype=bool)
        for start in range(0, len(rows), _BLOCK):
            for output in range(len(self.predictions)):
                seen |= ~np.isnan(self.schedule.read(output, rows[start : start + _BLOCK])).all(axis=0)
            if seen.all():
                break
        return seen

    @cached_property
    def predicted(self) -> Flags:
        """Whether each row has a prediction."""
        return np.asarray(~np.isnan(self.predictions).all(axis=0))

    @cached_property
    def fresh(self) -> Indices:
        """The rows that this call has issued."""
        return np.flatnonzero(self.predicted & (self.schedule.rows.held < 0))


def uncrossed(predictions: Array) -> Array:
    """Sort each row's quantiles, which never raises their summed pinball loss. Gaps stay where they are."""
    if len(predictions) == 1:
        return predictions
    ranked, out = np.sort(predictions.T), predictions.T.copy()
    out[~np.isnan(out)] = ranked[~np.isnan(ranked)]
    return np.ascontiguousarray(out.T)
