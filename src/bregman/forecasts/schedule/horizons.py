"""Which horizon each row of a backtest has.

A window is the rows of one series and cutoff. Without a horizon column, a row's horizon is its rank in its window.
A window with fewer rows than the series' others may lack one before its end, which would shift the later ranks.
Two things show such a gap: a time that the series has in another window, and the lead times of full windows.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.clock import DAY
from bregman.forecasts.rows import Flags, Indices, Rows, repeats, sort_order

# How many full windows are looked at, and how many different ones are remembered.
_SAMPLE, _PATTERNS = 2048, 32
# Lead times match within this share of a step, since months differ in length and days can too.
_TOLERANCE = 0.25


@dataclass(frozen=True)
class Horizons:
    """What a state knows about its horizons.

    Attributes
    ----------
    values : list
        The horizon column's value for each horizon. It is empty if there has been no such column.
    patterns : list of lists
        The lead times, from the cutoff to each time, that full windows have had.
    business_days : bool
        Whether those count business days, because every time so far has been one.
    """

    values: list[Any] = field(default_factory=list)
    patterns: list[list[float]] = field(default_factory=list)
    business_days: bool = True

    def labels(self, count: int) -> list[Any]:
        """What the user calls the first ``count`` horizons."""
        beyond = max(self.values, default=0) + 1
        return [*self.values, *(beyond + k for k in range(count - len(self.values)))][:count]

    def steps(self, count: int, *, from_zero: bool) -> Indices:
        """How many steps after the nearest possible one each of the first ``count`` horizons lies.

        That goes by their values and not by the order in which they came. Times of day count ``from_zero``.
        """
        if not self.values:
            return np.arange(count)
        values = np.array(self.values, np.int64)
        values //= np.gcd.reduce(values) or 1
        values -= min(values.min(), 0 if from_zero else 1)
        if not from_zero and len(values) < 0.7 * (values.max() + 1):
            # Horizons such as 1, 7 and 28 lack none between them.
            values = np.argsort(np.argsort(values))
        return np.append(values, values.max() + 1 + np.arange(count))[:count]

    def assign(
        self, rows: Rows, counts: Indices, column: NDArray[Any] | None, clock: str
    ) -> tuple[Indices, "Horizons", int | None]:
        """Each row's horizon, what is known after these rows, and a row whose horizon is in doubt.

        ``counts`` is the number of horizons that each series had before. Pending rows keep their horizons.
        """
        new = rows.horizon < 0
        if not new.any():
            return rows.horizon, self, None
        if column is not None:
            given = column[rows.source[new]]
            values = self.values or self.labels(int(counts.max()) if self.patterns else 0)
            values = values + sorted(set(np.unique(given).tolist()) - set(values))
            horizon, order = rows.horizon.copy(), np.argsort(values)
            horizon[new] = order[np.searchsorted(values, given, sorter=order)]
            return horizon, replace(self, values=values), None
        known = self
        if self.business_days and not (clock == "dates" and _on_business_days(rows.time)):
            known = replace(self, patterns=[], business_days=False)
        rank, known, unsure = known._ranks(rows, counts, new)
        if self.values:
            rank = np.append(np.argsort(self.values), np.arange(len(self.values), rank.max() + 1))[rank]
        return rank if new.all() else np.where(new, rank, rows.horizon), known, unsure

    def _ranks(self, rows: Rows, counts: Indices, new: Flags) -> tuple[Indices, "Horizons", int | None]:
        heads = np.flatnonzero(~repeats(rows.series, rows.cutoff))
        sizes, owner = np.diff(heads, append=len(rows)), rows.series[heads]
        rank = np.arange(len(rows))
        rank -= np.repeat(heads, sizes)
        longest = counts.copy()
        np.maximum.at(longest, owner, sizes)
        # A new series with a single window has only the other series to go by.
        alone = (np.bincount(owner, minlength=len(counts)) == 1) & (counts == 1)
        longest[alone] = max([sizes.max(), *map(len, self.patterns)])
        full, fresh = sizes == longest[owner], np.logical_or.reduceat(new, heads)

        sample = np.flatnonzero(full & fresh)
        sample = sample[:: len(sample) // _SAMPLE + 1]
        seen = self._distinct_leads(rows, heads[sample], sizes[sample])
        known = replace(
            self, patterns=[*seen, *(old for old in self.patterns if old not in seen)][:_PATTERNS]
        )
        unsure = None
        if seen and not self.patterns and len(seen) == len(sample) and all(map(_has_hole, seen)):
            unsure = int(heads[sample[0]])
        if (short := ~full & fresh).any():
            at = np.flatnonzero(np.repeat(short, sizes))
            least = _calendar_ranks(rows, rank, np.repeat(full, sizes))[at]
            rank[at], doubtful = _match(known._leads(rows, at), least, sizes[short], known.patterns)
            doubtful &= new[at]
            unsure = int(at[doubtful.argmax()]) if doubtful.any() else unsure
        return rank, known, unsure

    def _leads(self, rows: Rows, at: Indices) -> Array:
        time, cutoff = rows.time[at], rows.cutoff[at]
        if self.business_days:
            time = np.busday_count(*((ticks // DAY + 1).astype("datetime64[D]") for ticks in (cutoff, time)))
            return np.asarray(time, dtype=np.float64)
        return np.asarray(time - cutoff, dtype=np.float64)

    def _distinct_leads(self, rows: Rows, heads: Indices, sizes: Indices) -> list[list[float]]:
        """The lead times of these windows, the commonest first."""
        found: list[tuple[int, list[float]]] = []
        for size in np.unique(sizes):
            leads = self._leads(rows, heads[sizes == size, None] + np.arange(size))
            keys = np.ascontiguousarray(leads).view(f"V{leads[0].nbytes}").ravel().tolist()
            found += [(-n, np.frombuffer(key, leads.dtype).tolist()) for key, n in Counter(keys).items()]
        return [leads for _, leads in sorted(found)[:_PATTERNS]]


def are_lengths(labels: Any, clock: str) -> bool:
    """Whether horizons are lengths of time in microseconds. No forecast is a million steps ahead."""
    return clock != "numbers" and bool(np.abs(labels).max() >= 1_000_000)


def _on_business_days(ticks: NDArray[Any]) -> bool:
    # Day 0 was a Thursday. The first rows settle it for most tables.
    return all(not ((part % DAY).any() or ((part // DAY + 3) % 7 > 4).any()) for part in (ticks[:999], ticks))


def _has_hole(leads: list[float]) -> bool:
    """Whether the leads are evenly spaced but for a few. Horizons such as 1, 7 and 28 have no hole."""
    steps = np.diff(leads)
    return len(steps) > 1 and steps.max() > 1.5 * steps.min() and steps.sum() < 1.6 * steps.min() * len(steps)


def _calendar_ranks(rows: Rows, rank: Indices, full: Flags) -> Indices:
    """Each row's rank among all its series' times after its cutoff, for series whose full windows skip none."""
    series, moments = np.tile(rows.series, 2), np.append(rows.time, rows.cutoff)
    order = sort_order(series, moments)
    position = np.empty(len(order), np.int64)
    position[order] = np.cumsum(~repeats(series[order], moments[order]))
    calendar = position[: len(rows)] - position[len(rows) :] - 1
    count = int(rows.series.max()) + 1
    agrees = np.bincount(rows.series[full], minlength=count) > 0
    agrees[rows.series[full & (calendar != rank)]] = False
    return np.where(agrees[rows.series], calendar, rank)


def _match(
    leads: Array, least: Indices, sizes: Indices, patterns: list[list[float]]
) -> tuple[Indices, Flags]:
    """Place short windows in the pattern that leaves the fewest gaps, and say which rows remain in doubt."""
    heads = np.cumsum(sizes) - sizes
    first = np.zeros(len(leads), dtype=bool)
    first[heads] = True
    best, shifts, rivals = least.copy(), np.full(len(sizes), np.inf), np.zeros(len(sizes), dtype=bool)
    for pattern in map(np.array, patterns):
        nearest = np.searchsorted((pattern[1:] + pattern[:-1]) / 2, leads)
        step = np.diff(pattern).min() if len(pattern) > 1 else pattern[0]
        fits = (abs(pattern[nearest] - leads) <= _TOLERANCE * step) & (nearest >= least)
        fits = np.logical_and.reduceat(fits & (first | (np.diff(nearest, prepend=0) > 0)), heads)
        shift = np.where(fits, np.add.reduceat(nearest - least, heads), np.inf)
        rivals |= fits & (shifts < np.inf) & (shift != shifts)
        best = np.where(np.repeat(shift < shifts, sizes), nearest, best)
        shifts = np.minimum(shift, shifts)
    steps = np.where(first, np.nan, np.diff(leads, prepend=0) / np.maximum(np.diff(best, prepend=0), 1))
    uneven = np.fmax.reduceat(steps, heads) > 1.5 * np.fmin.reduceat(steps, heads)
    return best, np.repeat(np.where(shifts < np.inf, rivals & (shifts > 0), uneven), sizes)
