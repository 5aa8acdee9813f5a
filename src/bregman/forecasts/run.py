"""One call's work: what a result is made from, and what a state takes over."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.forecasts.intervals import Intervals
from bregman.forecasts.model import Outputs
from bregman.forecasts.rows import Flags, Indices, Rows
from bregman.forecasts.schedule import Schedule, jumps, pending

# A forecaster is gone after this many rounds in a row without a forecast.
GONE = 5
_BLOCK = 4096


@dataclass
class Run:
    """The outcome of the stages.

    Attributes
    ----------
    earlier_absences : ndarray
        The state's ``absences``.
    joined : list of str
        The forecasters that the state did not know. With a new state it is empty.
    older_labels, unused : list of str
        The series that the state knew, if this call brought others, and the columns that it has passed over.
    remarks : list of str
        Notes that cannot be worked out from the rest.
    """

    schedule: Schedule
    outputs: Outputs
    intervals: Intervals | None
    earlier_absences: Indices
    joined: list[str] = field(default_factory=list)
    older_labels: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @cached_property
    def predictions(self) -> Array:
        """The predictions by output and row, with each row's quantiles in order."""
        return uncrossed(self.outputs.predictions)

    @cached_property
    def absent(self) -> list[str]:
        """The forecasters that were expected, but gave nothing for any of the newly predicted rows."""
        names, fresh = self.schedule.names, self.schedule.rows.source[self._fresh]
        if not len(fresh) or not (self.schedule.known_series or self.schedule.options.forecasters):
            return []
        return [
            name
            for name, seen in zip(names, self.seen(fresh), strict=True)
            if not seen and name not in self.joined
        ]

    @cached_property
    def absences(self) -> Indices:
        """For how many of the latest rounds each forecaster has given nothing, up to ``GONE``."""
        schedule, fresh = self.schedule, self._fresh
        counts, unseen = np.zeros(len(schedule.names), np.int64), np.ones(len(schedule.names), dtype=bool)
        moments = (schedule.rows.cutoff if schedule.by_cutoff else schedule.rows.time)[fresh]
        while len(fresh) and unseen.any() and counts.max() < GONE:
            latest = moments == moments.max()
            unseen &= ~self.seen(schedule.rows.source[fresh[latest]])
            counts += unseen
            fresh, moments = (fresh[~latest], moments[~latest]) if unseen.any() else (fresh, moments)
        return np.minimum(counts + unseen * self.earlier_absences, GONE)

    @property
    def gone(self) -> Flags:
        """Whether each forecaster has been absent for so long that its next weight means little."""
        return self.absences >= GONE

    def seen(self, rows: Indices) -> Flags:
        """Whether each forecaster gave anything in these rows of the panel."""
        schedule, seen = self.schedule, np.zeros(len(self.schedule.names), dtype=bool)
        for start in range(0, len(rows), _BLOCK):
            source = rows[start : start + _BLOCK]
            for output in range(len(self.outputs.predictions)):
                seen |= ~np.isnan(schedule.panel.read(output, schedule.names, source)).all(axis=0)
            if seen.all():
                break
        return seen

    @cached_property
    def warnings(self) -> list[str]:
        """Why the state may not become what the user meant."""
        dropped = self._waiting[2]
        expired = [
            f"Gave up waiting for the outcomes of {dropped:,} old rows. Any that come now will be skipped."
        ]
        return self._jumps[1] + expired * bool(dropped)

    @cached_property
    def series_after(self) -> Rows:
        """The records of the schedule's series, once this run is remembered."""
        rows, series = self.schedule.rows, self.schedule.series
        learnt, last = series.learnt.copy(), series.last.astype(np.result_type(series.last, rows.time))
        taught, times = rows.series[self._learnt], rows.time[self._learnt]
        first = ~learnt[taught]
        last[taught[first]], learnt[taught] = times[first], True
        np.maximum.at(last, taught, times)
        return series.but(learnt=learnt, last=last, **self._jumps[0])

    @cached_property
    def pending_after(self) -> Rows:
        """Their pending rows then."""
        stays, waiting, _ = self._waiting
        keys = {name: vars(waiting)[name] for name in ("cutoff", "time", "horizon", "age", "waited", "y")}
        notes = self.outputs.notes(stays).swapaxes(0, 1)
        return Rows(
            series=self.schedule.series.series[waiting.series], **keys, notes=notes, **self.issued(stays)
        )

    def issued(self, rows: Indices) -> dict[str, Any]:
        """What these rows were predicted from and what was issued for them, each with the row as its first axis."""
        outputs, weights = self.outputs, self.outputs.weights(rows)
        # With no rows, any array of that width spares reading the forecasts again.
        X = self.schedule.X[:, rows] if len(rows) else weights
        columns: dict[str, Any] = {
            "predictions": outputs.predictions[:, rows],
            "flags": outputs.flags[:, rows],
        }
        columns = {
            name: array.swapaxes(0, 1) for name, array in (columns | {"X": X, "weights": weights}).items()
        }
        if self.intervals is None:
            return columns
        return columns | {"bounds": self.intervals.bounds[rows], "interval_notes": self.intervals.notes[rows]}

    @cached_property
    def _predicted(self) -> Flags:
        return np.asarray(~np.isnan(self.outputs.predictions).all(axis=0))

    @cached_property
    def _fresh(self) -> Indices:
        return np.flatnonzero(self._predicted & (self.schedule.rows.held < 0))

    @cached_property
    def _learnt(self) -> Flags:
        return self.outputs.used & self._predicted

    @cached_property
    def _waiting(self) -> tuple[Indices, Rows, int]:
        return pending.still_waiting(self.schedule, self.outputs.used, self._learnt)

    @cached_property
    def _jumps(self) -> tuple[dict[str, Array], list[str]]:
        return jumps.track(self.schedule) if self.schedule.panel.time is not None else ({}, [])


def uncrossed(predictions: Array) -> Array:
    """Sort each row's quantiles, which never raises their summed pinball loss. Gaps stay where they are."""
    if len(predictions) == 1:
        return predictions
    ranked, out = np.sort(predictions.T), predictions.T.copy()
    out[~np.isnan(out)] = ranked[~np.isnan(ranked)]
    return np.ascontiguousarray(out.T)
