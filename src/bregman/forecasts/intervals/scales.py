"""The scales of a row's residual. Each follows the forecasters who are present, by the weight that they have earned."""

import math
from typing import NamedTuple

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, vectors
from bregman.compiled.lanes import (
    WIDTH,
    inside,
    load,
    load_or,
    load_whole,
    maximum,
    minimum,
    splat,
    store,
    store_whole,
    sum_of,
    where,
)
from bregman.forecasts.engine.moments import INF, NAN
from bregman.forecasts.medians import middles
from bregman.learners.state import Record, Ref

# A row's note: the spread of its forecasts, its series' recent error, and how far the models' own intervals reach.
SPREAD, ERROR, OWN = range(3)

# A series' sums fade by this much in a round, which is one outcome at each of its horizons.
_FADING = 0.9
# An error, and a forecast's distance from the mix, are cut down to so many times the usual error.
_OUTLIER, _FURTHEST = 10.0, 6.0
# The errors of those who are left are a guess for which no histogram has been calibrated, so it gets a margin.
_MARGIN = 1.15
_ROUNDING = 1e-13


class Errors(Record):
    """A series' fading sums: of 1, of the combined forecast's errors and of the spreads. Then its last error."""

    rows: float
    total: float
    spread: float
    latest: float
    horizons: float


@jit_struct
class Scales(NamedTuple):
    """``misses`` sums each forecaster's errors less the combined forecast's. All sums are of errors one step ahead:
    a longer horizon's are divided by a random walk's ``growth``, and the histograms correct that where it is wrong.
    """

    errors: Ref[Errors]
    misses: Array
    weights: Array
    scratch: Array

    def measure(
        self, series: int, growth: float, x: Array, mix: float, bounds: Array, row: int, note: Array
    ) -> None:
        """Write a row's note. ``bounds`` are the models' own, by side, row and forecaster."""
        errors = self.errors[series]
        if errors.total > 0.0:
            self.by_record(series, growth, x, mix, note)
        else:
            self.by_median(x, note)
            note[ERROR] = 0.0 if errors.rows > 0.0 else NAN
        for side in range(0, len(bounds), 2):
            down, up = -self.reach(x, bounds[side, row]), self.reach(x, bounds[side + 1, row])
            width = max(down, 0.0) + max(up, 0.0)
            # A forecast may sit on its own bound, as at zero sales. Residuals on that side still need a scale.
            wide = width > _ROUNDING * abs(vectors.largest(x)) and down == down and up == up
            note[OWN + side] = max(down, width / 10) if wide else NAN
            note[OWN + side + 1] = max(up, width / 10) if wide else NAN

    def by_median(self, x: Array, note: Array) -> None:
        """With no record, all forecasters count alike, and the spread is their median distance from the median."""
        for i in range(0, len(x), WIDTH):
            values = load_or(x, i, NAN)
            store_whole(self.weights, i, where(values == values, 1.0, 0.0))
        count, distances, scratch = (
            int(vectors.total(self.weights)),
            self.scratch[: len(x)],
            self.scratch[len(x) :],
        )
        lower, upper = middles(x, count, scratch)
        for i in range(0, len(x), WIDTH):
            store(distances, i, abs(load(x, i) - (0.5 * lower + 0.5 * upper)))
        near, far = middles(readonly(distances), count, scratch)
        note[SPREAD] = 0.5 * near + 0.5 * far if count and far > _ROUNDING * abs(lower) else 0.0

    def by_record(self, series: int, growth: float, x: Array, center: float, note: Array) -> None:
        """Weigh each forecaster by the inverse square of its errors.

        As far as the usual weight is absent, the scales are the series' usual ones, times the errors of those who
        are left over the combined forecast's.
        """
        errors, misses, per_total = self.errors[series], self.misses[series], 1.0 / self.errors[series].total
        usual, present, relative, distances = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
        error = growth * errors.total / errors.rows
        for i in range(0, len(x), WIDTH):
            values, ratios = load_or(x, i, NAN), maximum(1.0 + load_whole(misses, i) * per_total, 0.5)
            weights = where(values == values, 1.0 / (ratios * ratios), 0.0)
            # One who has never forecast this series is not missed.
            record = where(inside(x, i), abs(load_whole(misses, i)), 0.0)
            earned = where(record * per_total > 1e-9, 1.0 / (ratios * ratios), weights)
            store_whole(self.weights, i, weights)
            usual, present, relative = usual + earned, present + weights, relative + weights * ratios
            distances += weights * minimum(abs(values - center), _FURTHEST * error * ratios)
        mass = sum_of(present)
        share, spread = mass / sum_of(usual), sum_of(distances) / mass
        worse = _MARGIN * (1.0 - share) * sum_of(relative) / mass
        spread = share * (spread if spread > _ROUNDING * abs(center) else 0.0)
        note[SPREAD] = spread + worse * growth * errors.spread / errors.rows if mass > 0.0 else 0.0
        note[ERROR] = error * (share + worse) if mass > 0.0 else error

    def reach(self, x: Array, bounds: Array) -> float:
        """The weighted mean distance from each forecast to its bound, or NaN."""
        totals, masses = splat(0.0), splat(0.0)
        for i in range(0, len(x), WIDTH):
            distances = load_or(bounds, i, NAN) - load(x, i)
            totals += where(distances == distances, load_whole(self.weights, i) * distances, 0.0)
            masses += where(distances == distances, load_whole(self.weights, i), 0.0)
        return sum_of(totals) / sum_of(masses)

    def learn(self, series: int, horizon: int, x: Array, y: float, size: float, note: Array) -> None:
        """Book an outcome that the combined forecast missed by ``size``."""
        errors, misses, per_growth = self.errors[series], self.misses[series], 1.0 / math.sqrt(horizon + 1.0)
        errors.horizons = max(errors.horizons, horizon + 1.0)
        kept = 1.0 - (1.0 - _FADING) / errors.horizons
        # One wild outcome widens the intervals only a little, and a lasting change is followed.
        usual = note[ERROR] + note[SPREAD]
        limit = max(_OUTLIER * usual, errors.latest) if usual > 0.0 else INF
        before, per_row = errors.total, 1.0 / (errors.rows * per_growth + 1e-300)
        errors.latest, counted = size, min(size, limit)
        errors.rows = kept * errors.rows + 1.0
        errors.total = kept * errors.total + counted * per_growth
        errors.spread = kept * errors.spread + note[SPREAD] * per_growth
        for i in range(0, len(x), WIDTH):
            most = _OUTLIER * (before + load_whole(misses, i)) * per_row if before > 0.0 else splat(INF)
            excess = abs(load(x, i) - y) - size
            excess = where(excess > most, most, excess)
            # An absent forecaster's errors keep their ratio to the combined forecast's.
            same = load_whole(misses, i) * (counted / before if before > 0.0 else 0.0)
            store_whole(
                misses, i, kept * load_whole(misses, i) + where(excess == excess, excess, same) * per_growth
            )
