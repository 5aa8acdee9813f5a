"""A schedule's rows by node and round. A round is one cutoff and one time, whose forecasts must add up."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.clock import show_time
from bregman.forecasts.reconcile import Recent, outcomes
from bregman.forecasts.reconcile.structure import Hierarchy
from bregman.forecasts.rows import Flags, Indices, repeats
from bregman.forecasts.schedule import Schedule

# The geometry is learnt from this many of the latest times that have an outcome.
WINDOW = 64
# Series that have so few rounds in common are no hierarchy, and would fill the memory.
_MOST_CELLS, _CELLS_A_ROW = 20_000_000, 10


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
    given : ndarray of shape (nodes, times)
        The outcomes as they were sent.
    """

    def __init__(self, schedule: Schedule, recent: Recent) -> None:
        hierarchy = Hierarchy(schedule.options.hierarchy, schedule.labels)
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
        told = ~np.isnan(rows.y)
        self.given = self.put(self.kept(recent.outcomes), slice(None) if told.all() else told, rows.y)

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
    def _off(self) -> Flags:
        return outcomes.unexplained(self.hierarchy, self.given)

    @cached_property
    def outcomes(self) -> Array:
        """Those that were ``given``, and those that follow from them."""
        if not (np.isnan(self.given).sum(axis=0) % len(self.given)).any():
            return self.given
        listed, forecast = (self.by_time(rows, True, False) for rows in (slice(None), ~self.schedule.blank))
        if len(self.recent.times) >= WINDOW:
            # The state has forgotten which series had an outcome before its own times.
            listed[:, (self.times < self.recent.times[0])] = True
        return outcomes.completed(self.hierarchy, self.given, self._off, listed, forecast)

    def check(self) -> None:
        """Refuse outcomes that do not add up, at the times of which this call has any news."""
        schedule, rows = self.schedule, self.schedule.rows
        if isinstance(schedule.options.hierarchy, str):
            outcomes.refuse_unmarked_total(self.hierarchy, self.given)
        if self._off.any():
            earlier = np.append(vars(schedule.pending).get("earlier_y", []), np.nan)[rows.stored]
            news = self.by_time(~np.isnan(rows.y) & (rows.y != earlier), True, False).any(axis=0)
            outcomes.refuse_wrong_sums(self.hierarchy, self.given, self._off & news, self._when)

    def with_sums(self, schedule: Schedule) -> Schedule:
        """A schedule of these series, in which aggregates without an outcome have the sum of their parts'."""
        rows, top = schedule.rows, self.hierarchy.aggregates
        if self.outcomes is self.given:
            return schedule
        empty = np.flatnonzero(np.isnan(rows.y) & (self.hierarchy.nodes[rows.series] < top))
        cells = self.hierarchy.nodes[rows.series[empty]], np.searchsorted(self.times, rows.time[empty])
        y, late = rows.y.copy(), rows.late
        y[empty] = self.outcomes[cells]
        if (late > -np.inf).any():
            late = late.copy()
            late[empty] = np.where(np.isnan(y[empty]), -np.inf, self._late[cells])
        return replace(schedule, rows=rows.but(y=y, late=late))

    @cached_property
    def _late(self) -> Array:
        """A sum is as late as the last of its parts."""
        late, sums = self.by_time(slice(None), self.schedule.rows.late, -np.inf), self.hierarchy.sums
        for own, parts, given in zip(*np.split(late.T, [sums.shape[0]], axis=1), self.given.T, strict=True):
            if parts.max() > -np.inf:
                np.copyto(
                    own,
                    np.maximum.reduceat(parts[sums.indices], sums.indptr[:-1]),
                    where=np.isnan(given[: len(own)]),
                )
        return late

    def _when(self, at: int) -> str:
        time, panel = float(self.times[at]), self.schedule.panel
        return show_time(int(time) if time.is_integer() else time, panel.clock, panel.zone)

    @cached_property
    def told(self) -> Indices:
        """The times that have an outcome."""
        return np.flatnonzero(~np.isnan(self.given).all(axis=0))

    @cached_property
    def _known_at(self) -> Array | None:
        """When each node's outcomes of those times became known, unless that was always at their time."""
        schedule, rows = self.schedule, self.schedule.rows
        if not (schedule.options.delay or (rows.late > -np.inf).any()):
            return None
        known = self.by_time(~np.isnan(rows.y), schedule.known_at, np.nan)[:, self.told]
        known = np.where(np.isnan(known) & ~np.isnan(self.given[:, self.told]), self.times[self.told], known)
        # What follows from the given outcomes is known once they all are.
        return np.where(np.isnan(known), np.fmax.reduce(known), known)

    def cutoffs(self) -> Iterator[tuple[slice, Indices]]:
        """For each cutoff in turn, its rounds, and the latest of the ``told`` times that they may use."""
        edges = np.append(np.flatnonzero(~repeats(self.made)), len(self.made)).tolist()
        first = None if self._known_at is None else self._known_at.min(axis=0)
        ends = np.searchsorted(self.times[self.told], self.made[edges[:-1]], side="right").tolist()
        for start, stop, end in zip(edges, edges[1:], ends, strict=False):
            usable = (
                np.arange(max(end - WINDOW, 0), end)
                if first is None
                else np.flatnonzero(first[:end] <= self.made[start])
            )
            yield slice(start, stop), usable[-WINDOW:].copy()

    def known(self, rounds: slice, window: Indices) -> tuple[Array, Array]:
        """The outcomes in a window that these rounds may use, and each node's last among them."""
        found = self.outcomes.take(self.told[window], axis=1)
        if self._known_at is not None:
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
            forecast = self.by_round(~self.schedule.blank, False)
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
            # A round that is sent again gets the same rows again, and those that must be issued anew with it.
            missing.ravel()[self.cell[~sent & (self.schedule.blank | (self.schedule.rows.held < 0))]] = True
            missing &= np.bincount(self.round, sent, len(self.made)) > 0
        return np.asarray(missing)


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    """The sorted values. Hashing finds a few among millions far sooner than sorting does."""
    import polars as pl

    return pl.Series(values).unique().sort().to_numpy()
