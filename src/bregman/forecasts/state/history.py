"""The recent rows, with their latest cells and what was issued for them, and a checkpoint from before them."""

from dataclasses import dataclass, replace

import numpy as np

from bregman.checks import Array
from bregman.forecasts.clock import DAY
from bregman.forecasts.engine.model import KEPT_WEIGHTS
from bregman.forecasts.memory import prefixed, under
from bregman.forecasts.rows import Flags, Indices, Rows, constant, pad, repeats, sort_order
from bregman.forecasts.schedule import pending
from bregman.forecasts.schedule.timeline import distinct
from bregman.forecasts.state.learnt import Arrays, Learnt, forecasters_of, like, renumbered

# The default history.
TIMES, LEAST_SPAN = 60, 14 * DAY
COLUMNS = (*pending.KEYS, "X", "model_bounds", "issued", "flags", "bounds")


@dataclass(frozen=True)
class History:
    """It is never changed in place.

    Attributes
    ----------
    checkpoint : Learnt
        ``rows`` has its pending rows, and all that came after them.
    rows : Rows
        Stored rows, in the order in which they were issued. ``issued_in`` is that run's number.
    weights, offsets : ndarray
        Those of the last rows. They would be a third of a large history, so older ones are worked out again.
    runs : int
        How many runs there have been.
    """

    checkpoint: Learnt
    rows: Rows
    weights: Array
    offsets: Array
    runs: int = 0

    @classmethod
    def starting_at(cls, learnt: Learnt) -> "History":
        """The history of a state that has had none."""
        waiting = learnt.pending
        rows = waiting.take(slice(None), *COLUMNS, *["unreconciled"] * bool(learnt.recent)).but(
            issued_in=constant(0, len(waiting))
        )
        return cls(learnt, rows, waiting.weights, waiting.offsets)

    def near(self, sent: Rows, told: Rows, waiting: Rows, without_cutoffs: bool) -> Rows:
        """The rows that a table's rows and outcomes may bear on, and those without an outcome. ``at`` places them."""
        rows, times = self.rows, [sent.time, told.time]
        if without_cutoffs and waiting.cutoff.any():
            # A row without a cutoff gets that of the latest outcome.
            times.append(waiting.time[~np.isnan(waiting.y)])
        moments = np.unique(np.concatenate([distinct(each) for each in times]))
        near = np.isnan(rows.y) | _among(rows.time, moments)
        if not without_cutoffs:
            near |= _among(rows.cutoff, distinct(sent.cutoff))
        since = moments[0] if len(moments) else np.inf
        # A row that is issued ends the lateness of the outcomes that it may use.
        at = np.flatnonzero(near | (rows.late >= min(since, sent.made.min(initial=np.inf))))
        return rows.take(at).but(at=at)

    def only(self, stays: Flags) -> "History":
        """With only these rows. Mostly the oldest go, which takes no copy."""
        first = int(stays.argmax()) if stays.any() else len(stays)
        index = slice(first, None) if stays[first:].all() else stays
        last = stays[len(stays) - len(self.weights) :]
        return replace(
            self, rows=self.rows.take(index), weights=self.weights[last], offsets=self.offsets[last]
        )

    def with_weights(self, weights: Array, offsets: Array, count: int) -> "History":
        """With these for the last rows, of which ``count`` have been added."""
        if len(weights) == count:
            weights, offsets = (
                np.concatenate([self.weights, weights]),
                np.concatenate([self.offsets, offsets]),
            )
        start = max(len(weights) - self.room, 0)
        return replace(self, weights=weights[start:], offsets=offsets[start:])

    @property
    def room(self) -> int:
        """How many rows' weights are kept."""
        return KEPT_WEIGHTS // int(self.weights.shape[1] * self.weights.shape[2])

    def first_time(self, keep: int | None, *, dated: bool) -> float:
        """The earliest time that must stay open.

        Series that share a clock can only be replayed together, so all go by the earliest among those that have
        had an outcome lately.
        """
        rows, count = self.rows, keep or TIMES
        told = ~np.isnan(rows.y)
        series, times = rows.series[told], rows.time[told]
        moments, first = distinct(times), -np.inf
        if len(moments) >= count:
            order = sort_order(series, times)
            series, times = series[order], times[order]
            if (again := repeats(series, times)).any():
                series, times = series[~again], times[~again]
            heads = np.flatnonzero(~repeats(series))
            ends = np.append(heads[1:], len(times))
            first = times[np.maximum(ends - count, heads)][times[ends - 1] >= moments[-count]].min()
            if dated and keep is None:
                first = min(first, moments[-1] - LEAST_SPAN)
        return float(first)

    def first_open(self, keep: int | None, *, dated: bool) -> float:
        """The earliest cutoff that must stay open."""
        rows, first = self.rows, self.first_time(keep, dated=dated)
        opening = rows.made.min(where=rows.time >= first, initial=np.inf) if first > -np.inf else first
        # Where outcomes have stopped, rows close once they have waited as long as a pending row would.
        if self.runs >= pending.LEAST_WAIT and len(cutoffs := distinct(rows.made)) > (
            keep or pending.PATIENCE
        ):
            recent = rows.made.min(where=rows.issued_in > self.runs - pending.LEAST_WAIT, initial=np.inf)
            if np.isnan(rows.y[rows.made >= recent]).all():
                opening = max(opening, min(recent, cutoffs[-(keep or pending.PATIENCE)]))
        return float(opening)

    def with_forecasters(self, names: list[str], kept: Indices | None) -> "History":
        """See `Model.with_forecasters`."""
        weights = pad(self.weights, len(names), 0.0) if kept is None else self.weights[..., kept]
        checkpoint, rows = (
            self.checkpoint.with_forecasters(names, kept),
            forecasters_of(self.rows, len(names), kept),
        )
        return replace(self, checkpoint=checkpoint, rows=rows, weights=weights)

    def keep_series(self, indices: Indices) -> "History":
        """With only these series, in order."""
        fewer = self.only(np.isin(self.rows.series, indices))
        return replace(
            fewer, checkpoint=self.checkpoint.keep_series(indices), rows=renumbered(fewer.rows, indices)
        )

    def arrays(self) -> Arrays:
        """What a saved file holds of it."""
        own = vars(self.rows) | {"weights": self.weights, "offsets": self.offsets}
        return prefixed("checkpoint", self.checkpoint.arrays()) | prefixed("kept", own)

    @classmethod
    def loaded(cls, checkpoint: Learnt, arrays: Arrays, runs: int, series: int) -> "History":
        """The reverse of `arrays`, given the checkpoint."""
        own = under("kept", arrays)
        rows = like(cls.starting_at(checkpoint).rows, own, series)
        return cls(checkpoint, rows, own["weights"], own["offsets"], runs)


def _among(values: Array, few: Array) -> Flags:
    """``np.isin``, for values that come in long runs."""
    heads = np.flatnonzero(~repeats(values))
    return np.repeat(np.isin(values[heads], few), np.diff(heads, append=len(values)))
