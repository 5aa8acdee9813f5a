"""A schedule's rows by node and round. A round is one cutoff and one time, whose forecasts must add up."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.clock import show_time
from bregman.forecasts.reconcile import outcomes
from bregman.forecasts.reconcile.structure import Hierarchy
from bregman.forecasts.rows import Flags, Indices, repeats
from bregman.forecasts.schedule import Schedule

# The geometry is learnt from this many of the latest times that have an outcome.
WINDOW = 64
# Series that have so few rounds in common are no hierarchy, and would fill the memory.
_MOST_CELLS, _CELLS_A_ROW = 20_000_000, 10


class Recent(NamedTuple):
    """What a state keeps: by series and time, the outcome and the last unreconciled prediction of it."""

    times: Array = np.empty(0)
    outcomes: Array = np.empty((0, 0))
    predictions: Array = np.empty((0, 0))


class Grid:
    """The rounds, by cutoff and time, and the outcomes that each may use.

    Attributes
    ----------
    node, round, cell, time_cell : ndarray
        Each row's node and round, and its place in an array by node and round, or by node and time.
    made : ndarray
        Each round's ``made_at``.
    times : ndarray
        The schedule's, and those that the state has kept.
    given, outcomes : ndarray of shape (nodes, times)
        As they were sent, and with those that follow from them.
    """

    def __init__(self, schedule: Schedule, hierarchy: Hierarchy, recent: Recent) -> None:
        self.schedule, self.hierarchy, self.recent = schedule, hierarchy, recent
        rows, made_at = schedule.rows, schedule.made_at
        self.node = hierarchy.nodes[rows.series]
        self.times = np.union1d(_distinct(rows.time), recent.times)
        at = np.searchsorted(self.times, rows.time)
        heads = np.flatnonzero(~repeats(made_at))
        cutoffs, cutoff = np.unique(made_at[heads], return_inverse=True)
        codes = np.repeat(cutoff * len(self.times), np.diff(heads, append=len(rows))) + at
        rounds = _distinct(codes)
        self.round = np.searchsorted(rounds, codes)
        self.cell, self.time_cell = self.node * len(rounds) + self.round, self.node * len(self.times) + at
        self.made = cutoffs[rounds // max(len(self.times), 1)]
        if len(hierarchy) * len(rounds) > max(_MOST_CELLS, _CELLS_A_ROW * len(rows)):
            raise InputError(
                f"The {len(hierarchy):,} series of the hierarchy have rows for under 1 in {_CELLS_A_ROW} of its "
                f"{len(rounds):,} pairs of cutoff and time. To add up, they need cutoffs and times in common."
            )
        self.given, self.outcomes = self._outcomes()

    def by_round(self, values: Any, fill: Any) -> NDArray[Any]:
        """The rows' values by node and round."""
        cells = np.full((len(self.hierarchy), len(self.made)), fill)
        cells.ravel()[self.cell] = values
        return cells

    def by_time(self, rows: Any, values: Any, fill: Any) -> NDArray[Any]:
        """The values of the chosen ``rows`` by node and time."""
        return self.put(np.full((len(self.hierarchy), len(self.times)), fill), rows, values)

    def put(self, cells: NDArray[Any], rows: Any, values: Any) -> NDArray[Any]:
        """Write the values of the chosen ``rows`` by node and time. Of several, that of the latest cutoff counts."""
        cells.ravel()[self.time_cell[rows]] = values[rows] if np.ndim(values) else values
        return cells

    def kept(self, values: Array) -> Array:
        """One of the state's arrays by node and time."""
        cells = np.full((len(self.hierarchy), len(self.times)), np.nan)
        cells[self.hierarchy.nodes[: len(values), None], np.searchsorted(self.times, self.recent.times)] = (
            values
        )
        return cells

    @cached_property
    def listed(self) -> Flags:
        """Whether each node has a row in each round."""
        return self.by_round(True, False)

    @cached_property
    def has_forecast(self) -> Flags:
        """Whether each row has any."""
        schedule, step = self.schedule, 1 << 16
        blocks = (
            schedule.read(0, slice(start, start + step)) for start in range(0, len(self.node) + 1, step)
        )
        return np.concatenate([~np.isnan(X).all(axis=1) for X in blocks])

    def _outcomes(self) -> tuple[Array, Array]:
        hierarchy, schedule, y = self.hierarchy, self.schedule, self.schedule.rows.y
        told, old = ~np.isnan(y), self.kept(self.recent.outcomes)
        if len(held := schedule.held):
            # A pending row may only be repeating a sum that was made for it.
            sent = ~np.isnan(np.append(schedule.panel.y, np.nan)[schedule.rows.source[held]])
            told[held] &= sent | (y[held] != old.ravel()[self.time_cell[held]])
        given = self.by_time(slice(None) if told.all() else told, y, np.nan)
        given = outcomes.updated(hierarchy, old, given) if len(self.recent.times) else given
        if isinstance(schedule.options.hierarchy, str):
            outcomes.refuse_unmarked_total(hierarchy, given)
        off = outcomes.unexplained(hierarchy, given, self._when)
        if not (np.isnan(given).sum(axis=0) % len(given)).any():
            return given, given
        listed, forecast = (self.by_time(rows, True, False) for rows in (slice(None), self.has_forecast))
        if len(self.recent.times) >= WINDOW:
            # The state has forgotten which series had an outcome then.
            listed[:, self.times < self.recent.times[0]] = True
        return given, outcomes.completed(hierarchy, given, off, listed, forecast)

    def _when(self, at: int) -> str:
        time, panel = float(self.times[at]), self.schedule.panel
        return show_time(int(time) if time.is_integer() else time, panel.clock, panel.zone)

    @cached_property
    def told(self) -> Indices:
        """The times that have an outcome."""
        return np.flatnonzero(~np.isnan(self.given).all(axis=0))

    @cached_property
    def _known_at(self) -> Array:
        """When the outcomes of those times became known: by node, if a delay makes that differ."""
        if not self.schedule.options.delay:
            return self.times[None, self.told]
        known = self.by_time(slice(None), self.schedule.known_at, np.nan)[:, self.told]
        return np.where(np.isnan(known), np.fmax(np.fmin.reduce(known), self.times[self.told]), known)

    def cutoffs(self) -> Iterator[tuple[slice, slice]]:
        """For each cutoff in turn, its rounds, and the latest of the ``told`` times that they may use."""
        edges = np.append(np.flatnonzero(~repeats(self.made)), len(self.made)).tolist()
        first = np.minimum.accumulate(self._known_at.min(axis=0)[::-1])[::-1]
        ends = np.searchsorted(first, self.made[edges[:-1]], side="right").tolist()
        for start, stop, end in zip(edges, edges[1:], ends, strict=False):
            yield slice(start, stop), slice(max(end - WINDOW, 0), end)

    def known(self, rounds: slice, window: slice) -> tuple[Array, Array]:
        """The outcomes in a window that these rounds may use, and each node's last among them."""
        found = self.outcomes[:, self.told[window]]
        if self.schedule.options.delay:
            found[self._known_at[:, window] > self.made[rounds.start]] = np.nan
        if not found.size:
            return found, np.full(len(found), np.nan)
        return found, found[np.arange(len(found)), -1 - np.isnan(found[:, ::-1]).argmin(axis=1)]

    def missing(self) -> Flags:
        """The nodes that need a row in each round, and have none.

        An aggregate needs one wherever a part has one. A bottom series needs one if an aggregate's forecast
        includes it, which is so until an outcome shows that it is 0.
        """
        sums, top, wanted = self.hierarchy.sums, self.hierarchy.aggregates, self.listed.copy()
        if not wanted[top:].all():
            forecast = self.by_round(self.has_forecast, False)
            covered = (sums.T @ forecast[:top] > 0) & ~wanted[top:]
            # Before any outcome, a series counts once it has had a row, or if nothing else can make up an aggregate.
            alone = sums.T @ (forecast[:top] & (sums @ wanted[top:] == 0)) > 0
            begun = np.logical_or.accumulate(wanted[top:], axis=1)
            for rounds, window in self.cutoffs():
                if not covered[:, rounds].any():
                    continue
                found, last = self.known(rounds, window)
                live = last[top:, None] != 0 if found.size else begun[:, rounds][:, -1:] | alone[:, rounds]
                wanted[top:, rounds] |= covered[:, rounds] & live
        if not wanted[:top].all():
            wanted[:top] |= sums @ wanted[top:] > 0
        missing, sent = wanted & ~self.listed, self.schedule.rows.source >= 0
        if not sent.all():
            # A round that is sent again gets the same rows again.
            missing.ravel()[self.cell[~sent & ~self.has_forecast]] = True
            missing &= np.bincount(self.round, sent, len(self.made)) > 0
        return np.asarray(missing)


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    """The sorted values. Hashing finds a few among millions far sooner than sorting does."""
    import polars as pl

    return pl.Series(values).unique().sort().to_numpy()
