"""Online conformal intervals, calibrated across series.

Each residual is divided by a scale that its row had when it was predicted, which makes series comparable. The
scaled residuals of all series at one horizon form a fading histogram. Its quantiles, times a new row's scale,
are the distances from that row's prediction to its bounds. There are three scales, and their intervals are mixed
with shares that are learnt on the interval score.

What is learnt depends only on the outcomes in the order in which they became known. Those of one moment are
taken in together, so the order of the series does not matter.
"""

import math
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, large_kernel
from bregman.forecasts.intervals import histogram
from bregman.forecasts.rows import Indices

# The scales: the series' recent error plus the row's spread; that spread alone; the models' own interval.
SCALES = 3
ERROR, SPREAD, OWN = range(SCALES)

# A series' recent error fades by this much in a round, which is one outcome at each of its horizons.
_ERROR_FADING = 0.9
# A residual this many times its scale is cut down to that, unless the series' last one was as large.
_OUTLIER = 10.0
# A histogram remembers about this many rounds of the whole panel, and enough rows for this many misses.
_ROUNDS, _MISSES = 10.0, 20.0
# Each residual also counts with its sign turned, by this share. Series share their shocks, so a few rounds
# that missed on one side are weak evidence that the next will.
_MIRRORED = 0.25
# A scale's share takes half a full gradient step on this many rows.
_HALF_STEP = 400.0


class Cases(NamedTuple):
    """Predicted rows. ``predict`` fills in ``error`` and ``offsets``.

    Attributes
    ----------
    residual : ndarray
        The outcome less the prediction.
    spread, error : ndarray
        The median distance of the row's forecasts from their median, and the series' recent mean absolute
        residual when the row was predicted, which is NaN if there was none.
    own, offsets : ndarray of shape (rows, levels, 2)
        How far the models' own intervals, and the calibrated ones, reach down and up. NaN stands for none.
    """

    series: Indices
    horizon: Indices
    made_at: Array
    known_at: Array
    residual: Array
    spread: Array
    error: Array
    own: Array
    offsets: Array


class SeriesErrors(NamedTuple):
    """By series: fading sums of absolute residuals and of 1, the last moment's largest, and its horizons."""

    total: Array
    weight: Array
    latest: Array
    horizons: Array


class Arrivals(NamedTuple):
    """Scratch space for one moment's outcomes, zero between moments: counts by series and by histogram."""

    by_series: Array
    by_histogram: Array


@jitable
def growth(cases: Cases, row: int) -> float:
    """How a random walk's errors grow with the horizon. The histograms correct it where it is wrong.

    Without it, a series' recent error would rise merely because its longer horizons become known later.
    """
    return math.sqrt(cases.horizon[row] + 1.0)


@jitable
def scale_of(cases: Cases, row: int, level: int, scale: int, side: int) -> float:
    """One of a row's scales, or NaN if it lacks that one."""
    if scale == OWN:
        return float(cases.own[row, level, side])
    if scale == ERROR:
        return float(cases.error[row] + cases.spread[row])
    return float(cases.spread[row]) if cases.spread[row] > 0.0 else np.nan


@jit_struct
class Calibrator(NamedTuple):
    """All that the intervals have learnt.

    Attributes
    ----------
    alphas : ndarray of shape (levels,)
        The share of outcomes that each interval should miss.
    histograms, counts, quantiles : ndarray
        By horizon, level and scale: the scaled residuals, how many there have been, and their quantile on each
        side, which is NaN until there are enough.
    shares : ndarray of shape (levels, scales)
        The weight of each scale's interval against the mix of those before it.
    """

    alphas: Array
    histograms: Array
    counts: Array
    quantiles: Array
    shares: Array
    errors: SeriesErrors

    def reach(self, cases: Cases, row: int, level: int, scale: int, side: int) -> float:
        """The distance to one bound by one scale, or NaN."""
        return float(
            self.quantiles[cases.horizon[row], level, scale, side] * scale_of(cases, row, level, scale, side)
        )

    def mixed(self, cases: Cases, row: int, level: int, scales: int, side: int) -> float:
        """That distance by the first few ``scales``, each mixed in by its share. NaN if the row has none."""
        mix = np.nan
        for scale in range(scales):
            reach = self.reach(cases, row, level, scale, side)
            if not np.isnan(reach):
                mix = reach if np.isnan(mix) else mix + self.shares[level, scale] * (reach - mix)
        return mix

    def predict(self, cases: Cases, row: int) -> None:
        """Give a row its scale and its intervals, each at least as wide as the one before."""
        series = cases.series[row]
        weight = self.errors.weight[series]
        cases.error[row] = growth(cases, row) * self.errors.total[series] / weight if weight > 0.0 else np.nan
        for side in range(2):
            inner = 0.0
            for level in range(len(self.alphas)):
                reach = self.mixed(cases, row, level, SCALES, side)
                if not np.isnan(reach):
                    inner = cases.offsets[row, level, side] = max(reach, inner)

    def learn_share(self, cases: Cases, rows: Indices, level: int, scale: int) -> None:
        """One step of gradient descent on the interval score, relative to each interval's width."""
        share, gradient, count = self.shares[level, scale], 0.0, 0.0
        for row in rows:
            slope, width = 0.0, 0.0
            for side in range(2):
                rest, reach = (
                    self.mixed(cases, row, level, scale, side),
                    self.reach(cases, row, level, scale, side),
                )
                mix = rest + share * (reach - rest)
                missed = cases.residual[row] * (2 * side - 1) > mix
                slope += (reach - rest) * (1.0 - 2.0 / self.alphas[level] if missed else 1.0)
                width += (reach + rest) / 2
            if width > 0.0:
                gradient, count = gradient + slope / width, count + 1.0
        self.shares[level, scale] = min(max(share - gradient / (count + _HALF_STEP), 0.0), 1.0)

    def learn_errors(self, cases: Cases, rows: Indices, arrived: Array) -> int:
        """Bring each series' recent error up to date, and count the series that had none."""
        errors, newcomers = self.errors, 0
        for row in rows:
            series = cases.series[row]
            arrived[series] += 1.0
            errors.horizons[series] = max(errors.horizons[series], cases.horizon[row] + 1.0)
        for row in rows:
            series, size = cases.series[row], abs(cases.residual[row])
            if arrived[series] > 0.0:
                kept = _ERROR_FADING ** (arrived[series] / errors.horizons[series])
                newcomers += errors.weight[series] == 0.0
                errors.total[series] *= kept
                errors.weight[series] = kept * errors.weight[series] + arrived[series]
                arrived[series] = 0.0
            usual = cases.error[row] + cases.spread[row]
            if usual > 0.0:
                size = min(size, max(_OUTLIER * usual, errors.latest[series]))
            errors.total[series] += size / growth(cases, row)
        for row in rows:
            errors.latest[cases.series[row]] = 0.0
        for row in rows:
            series = cases.series[row]
            errors.latest[series] = max(errors.latest[series], abs(cases.residual[row]))
        return newcomers

    def learn_quantiles(
        self, cases: Cases, rows: Indices, level: int, scale: int, series: int, arrived: Array
    ) -> None:
        """Fade the histograms that these rows belong to, add the rows, and read the quantiles anew."""
        alpha = self.alphas[level]
        for row in rows:
            arrived[cases.horizon[row]] += scale_of(cases, row, level, scale, 0) > 0.0
        for row in rows:
            horizon, residual = cases.horizon[row], cases.residual[row]
            bins = self.histograms[horizon, level, scale]
            if arrived[horizon] > 0.0:
                self.counts[horizon, level, scale] += arrived[horizon]
                # The first rounds' scales rest on few residuals, so a young histogram forgets faster.
                memory = min(_ROUNDS * series, self.counts[horizon, level, scale] / 2)
                kept = math.exp(-arrived[horizon] / max(memory, _MISSES / alpha))
                for k in range(len(bins)):
                    bins[k] *= kept
                # Below zero, this marks a histogram whose quantiles are out of date.
                arrived[horizon] = -1.0
            size = scale_of(cases, row, level, scale, 1 if residual > 0.0 else 0)
            if size > 0.0:
                histogram.add(bins, residual / size, 1.0 - _MIRRORED)
                histogram.add(bins, -residual / size, _MIRRORED)
        for row in rows:
            horizon = cases.horizon[row]
            if arrived[horizon] < 0.0 and self.counts[horizon, level, scale] >= least_outcomes(alpha):
                bins, mass = self.histograms[horizon, level, scale], 0.0
                for k in range(len(bins)):
                    mass += bins[k]
                low = histogram.tail_value(bins, False, alpha / 2 * (mass + 1.0))
                high = histogram.tail_value(bins, True, alpha / 2 * (mass + 1.0))
                # An interval has both bounds or neither.
                self.quantiles[horizon, level, scale, 0] = low + 0.0 * high
                self.quantiles[horizon, level, scale, 1] = high + 0.0 * low
            arrived[horizon] = 0.0


@jitable
def least_outcomes(alpha: float) -> int:
    """How many outcomes an interval needs: enough to expect a miss on each side."""
    return math.ceil(2.0 / alpha - 1e-6)


@large_kernel
def _play(calibrator: Calibrator, cases: Cases, asked: Indices, known: Indices, arrivals: Arrivals) -> None:
    series, turn, start = 0, 0, 0
    for weight in calibrator.errors.weight:
        series += weight > 0.0
    while True:
        moment = cases.known_at[known[start]] if start < len(known) else np.inf
        while turn < len(asked) and cases.made_at[asked[turn]] < moment:
            calibrator.predict(cases, asked[turn])
            turn += 1
        if start == len(known):
            return
        stop = start + 1
        while stop < len(known) and cases.known_at[known[stop]] == moment:
            stop += 1
        rows, start = known[start:stop], stop
        series += calibrator.learn_errors(cases, rows, arrivals.by_series)
        for level in range(len(calibrator.alphas)):
            for scale in range(SCALES - 1, 0, -1):
                calibrator.learn_share(cases, rows, level, scale)
            for scale in range(SCALES):
                calibrator.learn_quantiles(cases, rows, level, scale, series, arrivals.by_histogram)


def play(calibrator: Calibrator, cases: Cases, asked: Indices, known: Indices) -> None:
    """Predict the rows ``asked`` and learn from those ``known``, in place. Each must be in order of its time."""
    arrivals = Arrivals(np.zeros(len(calibrator.errors.total)), np.zeros(len(calibrator.counts)))
    _play(calibrator, cases, asked, known, arrivals)
