"""Rows gathered by their time, and thinned to as many points as a chart can show."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.report.inputs import Floats

POINTS = 400


class Timeline:
    """The distinct ``times`` of some rows, called rounds, in at most ``points`` runs of equal length."""

    def __init__(self, times: NDArray[Any], points: int = POINTS) -> None:
        self.times = np.unique(times)
        self.round_of_row = np.searchsorted(self.times, times)
        self.run_length = max(-(-len(self.times) // points), 1)
        self._starts = np.arange(0, len(self.times), self.run_length)
        self._ends = np.minimum(self._starts + self.run_length, len(self.times)) - 1
        middles = self.times[(self._starts + self._ends) // 2]
        self._breaks = long_gaps(middles)
        self.middles = np.insert(middles, self._breaks, middles[self._breaks])

    def totals(self, values: Floats) -> Floats:
        """The sum of each round's values, or NaN if it has none."""
        known = np.isfinite(values)
        sums = np.bincount(self.round_of_row, np.where(known, values, 0), len(self.times))
        return np.where(np.bincount(self.round_of_row, known, len(self.times)) > 0, sums, np.nan)

    def means(self, by_round: Floats) -> Floats:
        """The mean over each run of rounds."""
        known = np.isfinite(by_round)
        counts = np.add.reduceat(known, self._starts, dtype=np.int64)
        sums = np.add.reduceat(np.where(known, by_round, 0), self._starts)
        return self._broken(np.where(counts > 0, sums / np.maximum(counts, 1), np.nan))

    def extremes(self, by_round: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value in each run of rounds."""
        low, high = (self._broken(pick.reduceat(by_round, self._starts)) for pick in (np.fmin, np.fmax))
        return low, high

    def _broken(self, by_run: Floats) -> Floats:
        return np.insert(by_run, self._breaks, np.nan)


def long_gaps(times: NDArray[Any]) -> NDArray[np.intp]:
    """Where the data pauses, as between two seasons. A line drawn across would invent values."""
    steps = np.diff(times).astype(float)
    if len(steps) < 10:
        return np.zeros(0, np.intp)
    return np.flatnonzero(steps > max(8 * np.median(steps), steps.sum() / 30)) + 1


def outline(values: Floats, points: int = POINTS) -> NDArray[np.intp]:
    """The few indices that draw a line as all would: its two ends, and each stretch's low and high."""
    if len(values) <= 2 * points:
        return np.arange(len(values))
    length = -(-len(values) // points)
    stretches = np.pad(values, (0, -len(values) % length), mode="edge").reshape(-1, length)
    starts = np.arange(len(stretches)) * length
    picks = np.concatenate([[0, len(values) - 1], starts + stretches.argmin(1), starts + stretches.argmax(1)])
    return np.unique(np.minimum(picks, len(values) - 1))


def span(times: NDArray[Any]) -> list[str]:
    """The first and last date as one phrase, or nothing if the times are only numbers."""
    if times.dtype.kind != "M" or not len(times):
        return []
    return [" to ".join(dict.fromkeys(np.datetime_as_string(np.array([times.min(), times.max()]), unit="D")))]
