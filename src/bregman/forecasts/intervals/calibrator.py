"""Online conformal intervals, calibrated across series.

Each residual is divided by a scale that its row had when it was predicted, which makes series comparable. The scaled
residuals of all series in one band of horizons form a fading histogram. Its quantiles, times a new row's scale, are
the distances from that row's prediction to its bounds. There are three scales, and their intervals are mixed with
shares that are learnt on the interval score.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.compiled.lanes import prefetch
from bregman.forecasts.engine.moments import NAN
from bregman.forecasts.intervals import histogram
from bregman.forecasts.intervals.occasions import Occasions
from bregman.forecasts.intervals.scales import ERROR, OWN, SPREAD, Errors, Scales
from bregman.forecasts.memory import Layout, Scope
from bregman.forecasts.schedule.timeline import Order

# The scales: the series' recent error plus the row's spread; that spread alone; the models' own interval.
SCALES = 3
_FIRST_SHARES = (1.0, 0.0, 0.5)
# Each of so many horizons has histograms of its own. After those, each band is wider than the last by this factor.
_SINGLE, _WIDENING = 48, 1.125
# In a hierarchy, a row without forecasts has no spread, so its scale means something else. Each band is then three:
# for rows with forecasts, for bottom series without, and for aggregates without.
KINDS = 3
# A histogram remembers about this many rounds of the whole panel, and enough rows for this many misses.
_ROUNDS, _MISSES = 10.0, 20.0
# A scale's share takes half a full gradient step on this many rows.
_HALF_STEP = 400.0
# A round that misses twice as often as it should widens the intervals by this share, within these limits. The first
# outcomes of a window are the easiest, so hits are trusted less than misses.
_STRETCH, _LEAST_STRETCH, _MOST_STRETCH = 0.08, -0.05, 0.25
_AHEAD = 12

_CELLS = ("band", "level", SCALES)
LAYOUTS = {
    "errors": Layout(Scope.SERIES, (len(Errors.keys),)),
    "misses": Layout(Scope.SERIES, ("forecaster",)),
    "histograms": Layout(Scope.PANEL, (*_CELLS, histogram.BINS)),
    "counts": Layout(Scope.PANEL, _CELLS),
    "series": Layout(Scope.PANEL, (1,)),
    "occasions": Layout(Scope.PANEL, ("value", 2)),
    "new_occasions": Layout(Scope.NEWS, ("value", 2)),
    "new_histograms": Layout(Scope.NEWS, (*_CELLS, histogram.BINS)),
    "new_counts": Layout(Scope.NEWS, _CELLS),
    "new_series": Layout(Scope.NEWS, (1,)),
    "gradients": Layout(Scope.NEWS, ("level", SCALES, 2)),
    "quantiles": Layout(Scope.CHOICE, (*_CELLS, 3)),
    "moves": Layout(Scope.CHOICE, ("level", SCALES)),
    "weights": Layout(Scope.SCRATCH, ("forecaster",)),
    "scratch": Layout(Scope.SCRATCH, (2, "forecaster")),
}


class Cases(NamedTuple):
    """Predicted rows. A row's note is ``notes[places[row]]``, and starts with NaN if it has nothing to teach.

    ``mixes`` are the predictions without their offsets. ``kinds`` is empty without a hierarchy.
    ``values`` number each row's contexts, of which the last is all columns together.
    ``predict`` writes the notes and the ``bounds``, by row, level and side, none of them below its row's floor.
    """

    series: Order
    horizon: NDArray[np.int64]
    X: Array
    own: Array
    y: Array
    predictions: Array
    mixes: Array
    floors: Array
    places: Order
    kinds: NDArray[np.uint8]
    values: Order
    notes: Array
    bounds: Array


@jitable
def band_of(horizon: int) -> int:
    """The histograms that a horizon uses."""
    return horizon if horizon < _SINGLE else _SINGLE + int(math.log(horizon / _SINGLE) / math.log(_WIDENING))


@jitable
def least_outcomes(alpha: float) -> int:
    """How many outcomes an interval needs: enough to expect a miss on each side."""
    return math.ceil(2.0 / alpha - 1e-6)


@jit_struct
class Calibrator(NamedTuple):
    """A `walk.Stage`.

    Attributes
    ----------
    alphas : ndarray of shape (levels,)
        The share of outcomes that each interval should miss.
    histograms, counts, quantiles : ndarray
        By band, level and scale: the scaled residuals, how many there have been, and their quantile on each side
        followed by 1 once there are enough.
    moves : ndarray of shape (levels, scales)
        How far the weight of each scale's interval, against the mix of those before it, is from where it began.
        The first scale has none before it. Its place holds the stretch, which makes up for a histogram that lags.
    """

    alphas: Array
    cases: Cases
    scales: Scales
    occasions: Occasions
    histograms: Array
    counts: Array
    series: Array
    new_histograms: Array
    new_counts: Array
    new_series: Array
    gradients: Array
    quantiles: Array
    moves: Array

    def band(self, row: int) -> int:
        band = band_of(self.cases.horizon[row])
        return KINDS * band + int(self.cases.kinds[row]) if len(self.cases.kinds) else band

    def fetch(self, row: int) -> None:
        """Ask memory for a row that comes soon."""
        cases = self.cases
        prefetch(cases.X, row * cases.X.shape[1])
        prefetch(cases.bounds, row * 2 * len(self.alphas))
        for column in cases.y, cases.predictions, cases.mixes, cases.floors:
            prefetch(column, row)
        prefetch(cases.horizon, row)
        prefetch(cases.series, row)
        prefetch(cases.places, row)

    def occasion(self, row: int) -> int:
        values = self.cases.values[row]
        return int(values[-1]) if len(values) else -1

    def reaches(self, note: Array, factor: float, band: int, level: int, scale: int) -> tuple[float, float]:
        """The distances to both bounds by one scale, or NaN. The models' own intervals need no ``factor``."""
        quantiles, size = self.quantiles[band, level, scale], note[SPREAD]
        if quantiles[2] == 0.0:
            return NAN, NAN
        if scale == 2:
            return quantiles[0] * note[OWN + 2 * level], quantiles[1] * note[OWN + 2 * level + 1]
        size = size + note[ERROR] if scale == 0 else size if size > 0.0 else NAN
        return quantiles[0] * factor * size, quantiles[1] * factor * size

    def mixed(
        self, note: Array, factor: float, band: int, level: int, residual: float
    ) -> tuple[float, float]:
        """Those by all scales, each mixed in by its share. A ``residual`` that is not NaN adds to their gradients."""
        down, up = NAN, NAN
        for scale in range(SCALES):
            low, high = self.reaches(note, factor, band, level, scale)
            if down != down:
                down, up = low, high
            elif low == low:
                share, width = _FIRST_SHARES[scale] + self.moves[level, scale], 0.5 * (low + high + down + up)
                low, high, penalty = low - down, high - up, 2.0 / self.alphas[level]
                down, up = down + share * low, up + share * high
                if residual == residual and width > 0.0:
                    slope = low * (1.0 - penalty * (-residual > down)) + high * (
                        1.0 - penalty * (residual > up)
                    )
                    self.gradients[level, scale, 0] += slope / width
                    self.gradients[level, scale, 1] += 1.0
        down, up = down * (1.0 + self.moves[level, 0]), up * (1.0 + self.moves[level, 0])
        if residual == residual and down == down:
            self.gradients[level, 0, 0] += (0.0 if -down <= residual <= up else 1.0) - self.alphas[level]
            self.gradients[level, 0, 1] += self.alphas[level]
        return down, up

    def predict(self, asked: Order) -> int:
        """Each interval is at least as wide as the one before."""
        cases = self.cases
        for at, row in enumerate(asked):
            self.fetch(asked[min(at + _AHEAD, len(asked) - 1)])
            note, p, horizon = cases.notes[cases.places[row]], cases.predictions[row], cases.horizon[row]
            self.scales.measure(
                cases.series[row],
                math.sqrt(horizon + 1.0),
                cases.X[row],
                cases.mixes[row],
                cases.own,
                row,
                note,
            )
            low, high, factor = p, p, self.occasions.factor(self.occasion(row))
            for level in range(len(self.alphas)):
                down, up = self.mixed(note, factor, self.band(row), level, NAN)
                if down == down:
                    low, high = min(max(p - down, cases.floors[row]), low), max(p + up, high)
                cases.bounds[row, level, 0] = low if down == down else NAN
                cases.bounds[row, level, 1] = high if down == down else NAN
        return -1

    def learn(self, told: Order) -> int:
        cases = self.cases
        for at, row in enumerate(told):
            self.fetch(told[min(at + _AHEAD, len(told) - 1)])
            note, series, band = cases.notes[cases.places[row]], cases.series[row], self.band(row)
            residual = cases.y[row] - cases.predictions[row]
            if not (note[SPREAD] == note[SPREAD] and abs(residual) < np.inf):
                continue
            residual = residual if abs(residual) > 1e-13 * abs(cases.y[row]) else 0.0
            factor, scale_of_row = self.occasions.factor(self.occasion(row)), note[SPREAD] + note[ERROR]
            if scale_of_row > 0.0:
                self.occasions.learn(self.occasion(row), abs(residual) / scale_of_row)
            for level in range(len(self.alphas)):
                self.mixed(note, factor, band, level, residual)
            # The first two scales are the same for all levels.
            for cell in range(2 + (len(self.alphas) if len(cases.own) else 0)):
                size = note[OWN + 2 * (cell - 2) + (residual > 0.0)] if cell > 1 else note[SPREAD]
                size = (size + note[ERROR] if cell == 0 else size) * (factor if cell < 2 else 1.0)
                if size > 0.0:
                    level, scale = max(cell - 2, 0), min(cell, 2)
                    histogram.add(
                        self.new_histograms[band, level, scale], histogram.position_of(residual / size)
                    )
                    self.new_counts[band, level, scale] += 1.0
            self.new_series[0] += 1.0 if self.scales.errors[series].rows == 0.0 else 0.0
            self.scales.learn(series, cases.horizon[row], cases.X[row], cases.y[row], abs(residual), note)
        return -1

    def share(self) -> None:
        self.series[0] += self.new_series[0]
        self.occasions.share()
        for level in range(len(self.alphas)):
            excess = min(self.gradients[level, 0, 0] / (self.gradients[level, 0, 1] + _MISSES), 1.0)
            self.moves[level, 0] = min(
                max(self.moves[level, 0] + _STRETCH * excess, _LEAST_STRETCH), _MOST_STRETCH
            )
            for scale in range(1, SCALES):
                first, (gradient, count) = _FIRST_SHARES[scale], self.gradients[level, scale]
                share = first + self.moves[level, scale] - gradient / (count + _HALF_STEP)
                self.moves[level, scale] = min(max(share, 0.0), 1.0) - first
            for cell in range(len(self.counts) * SCALES):
                self.absorb(cell // SCALES, level, cell % SCALES)

    def absorb(self, band: int, level: int, scale: int) -> None:
        """Fade a histogram that has news, add those, and read its quantiles anew."""
        source, alpha, bins = (
            level if scale == 2 else 0,
            self.alphas[level],
            self.histograms[band, level, scale],
        )
        arrived, quantiles = self.new_counts[band, source, scale], self.quantiles[band, level, scale]
        if arrived == 0.0:
            return
        self.counts[band, level, scale] += arrived
        # The first rounds' scales rest on few residuals, so a young histogram forgets faster.
        past = (band // KINDS if len(self.cases.kinds) else band) - _SINGLE
        horizons = 1.0 if past < 0 else _SINGLE * (_WIDENING - 1.0) * _WIDENING**past
        memory = min(_ROUNDS * self.series[0] * horizons, self.counts[band, level, scale] / 2)
        kept = math.exp(-arrived / max(memory, _MISSES / alpha))
        vectors.add_scaled(self.new_histograms[band, source, scale], kept, bins, bins)
        if self.counts[band, level, scale] >= least_outcomes(alpha):
            rank = alpha / 2 * (vectors.total(bins) + 1.0)
            low, high = histogram.tail_value(bins, False, rank), histogram.tail_value(bins, True, rank)
            # An interval has both bounds or neither.
            ready = low == low and high == high
            quantiles[0], quantiles[1], quantiles[2] = (low, high, 1.0) if ready else (0.0, 0.0, 0.0)
