"""Corrections that have proved themselves, for an error that all forecasters share.

A ridge regression across the panel predicts the mix's residual from what its series has just shown. That helps much
on weather and load, and harms on epidemics. So it is let in only as far as its own out-of-sample gain exceeds that
gain's noise, with each cutoff as one observation.
"""

import math
from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, outlined, vectors
from bregman.compiled.lanes import (
    WIDTH,
    load_whole,
    maximum,
    minimum,
    splat,
    store_whole,
    sum_of,
    with_lane,
)
from bregman.forecasts.engine.mix import is_due
from bregman.forecasts.engine.moments import Parabolas, blend
from bregman.forecasts.members.base import News
from bregman.forecasts.memory import Layout, Scope
from bregman.learners.state import Record, Ref

# A row's note is one vector: the features, and then the series' usual residual, the correction and the mix itself.
# In the sums, the residual and a 1 take the places of the first two of those.
FEATURES = 5
UNIT, PROPOSED, MIXED = range(FEATURES, WIDTH)
_RESIDUAL, _ONE = UNIT, PROPOSED

# What a row leaves of a series' means, and a round of the panel's sums.
_MEAN_FADING, _BAND_FADING, _FADING = 0.97, 0.95, 0.99
# Features and residuals are cut off at so many usual residuals.
_LARGEST_FEATURE, _LARGEST_RESIDUAL = 10.0, 2.5
# Cutting off peaks makes a lower forecast look better. So the gate sees them, and so does the fit after an
# outcome of 0, since sparse demand is all peaks.
_LARGEST_PEAK = 25.0
# The ridge is worth so many rows and a round's. A band is pulled to the panel's solution so many times as hard.
_RIDGE_ROWS, _RIDGE, _BAND_RIDGE = 30.0, 0.5, 3.0
# The standard errors of the gain that are not trusted.
_DOUBT = 1.5


class Trail(Record):
    """A series' last outcome and residual, and fading sums over its rows."""

    last: float
    residual: float
    rows: float
    outcomes: float
    residuals: float
    squares: float
    unbounded: float
    """Whether any outcome was no probability."""


class Gate(Record):
    """The panel's fading sums: rounds, the corrections' gain and extent, and the squares of each cutoff's gain."""

    rounds: float
    gain: float
    extent: float
    noise: float
    run: float
    """The latest gains, with which the next is correlated as far as their windows overlap."""


LAYOUTS = {
    "trails": Layout(Scope.SERIES, (len(Trail.keys),)),
    "by_band": Layout(Scope.SERIES, ("band",)),
    "sums": Layout(Scope.PANEL, ("band", FEATURES + 1, WIDTH)),
    "gate": Layout(Scope.PANEL, (len(Gate.keys),)),
    "news": Layout(Scope.NEWS, ("band", FEATURES + 1, WIDTH)),
    "gate_news": Layout(Scope.NEWS, (len(Gate.keys),)),
    "slopes": Layout(Scope.CHOICE, (WIDTH,)),
    "band_slopes": Layout(Scope.CHOICE, ("band", WIDTH)),
    "admitted": Layout(Scope.CHOICE, (2,)),
    "tableau": Layout(Scope.SCRATCH, (2, FEATURES + 1, WIDTH)),
}


@jit_struct
class Corrections(NamedTuple):
    """A band's slopes are the panel's plus its own. ``admitted`` starts with the share that is let in."""

    trails: Ref[Trail]
    by_band: Array
    sums: Array
    gate: Ref[Gate]
    news: Array
    gate_news: Ref[Gate]
    slopes: Array
    band_slopes: Array
    admitted: Array
    tableau: Array

    def predict(self, series: int, band: int, p: float, highest: float, note: Array) -> float:
        """What to add to the mix ``p`` of forecasts up to ``highest``. A probability stays one."""
        trail = self.trails[series]
        # Where all say 0, as for solar power at night, the errors of other rows do not apply.
        if not trail.squares > 0.0 or p == highest == 0.0:
            store_whole(note, 0, with_lane(splat(0.0), MIXED, p))
            return 0.0
        per_row = 1.0 / trail.rows
        unit = math.sqrt(trail.squares * per_row)
        raw = with_lane(with_lane(splat(0.0), 0, trail.last - p), 1, trail.outcomes * per_row - p)
        raw = with_lane(with_lane(raw, 2, trail.residual), 3, trail.residuals * per_row)
        raw = with_lane(raw, 4, self.by_band[series, band]) * (1.0 / unit)
        features = minimum(maximum(raw, -_LARGEST_FEATURE), _LARGEST_FEATURE)
        proposed = unit * sum_of(
            features * (load_whole(self.slopes, 0) + load_whole(self.band_slopes[band], 0))
        )
        store_whole(
            note, 0, with_lane(with_lane(with_lane(features, UNIT, unit), PROPOSED, proposed), MIXED, p)
        )
        offset = float(self.admitted[0] * proposed)
        return min(offset, 1.0 - p) if highest <= 1.0 and trail.unbounded == 0.0 else offset

    def learn(self, series: int, band: int, y: float, loss: Parabolas, note: Array) -> None:
        """Learn from one row. A series' rows come by time, and for one time the shortest horizon comes last."""
        trail, unit, proposed, p = self.trails[series], note[UNIT], note[PROPOSED], note[MIXED]
        residual = y - p
        if unit > 0.0:
            judged = min(max(residual, -_LARGEST_PEAK * unit), _LARGEST_PEAK * unit)
            largest = (_LARGEST_PEAK if trail.last == 0.0 else _LARGEST_RESIDUAL) * unit
            residual = min(max(residual, -largest), largest)
            row, news = (
                with_lane(with_lane(load_whole(note, 0), _RESIDUAL, residual / unit), _ONE, 1.0),
                self.news[band],
            )
            row = with_lane(row, MIXED, 0.0)
            for i in range(FEATURES):
                store_whole(news[i], 0, load_whole(news[i], 0) + note[i] * row)
            news[FEATURES, 0] += 1.0
            # The gain is that in the run's own loss, as a share of the loss at the usual residual.
            fit = loss.fit(p, p + judged, min(proposed, 0.0), max(proposed, 0.0))
            scaling = proposed / loss.of_miss(y, unit)
            self.gate_news[0].gain += scaling * fit.pull
            self.gate_news[0].extent += scaling * fit.curvature * proposed
        trail.last, trail.residual = y, y - p
        trail.rows = _MEAN_FADING * trail.rows + 1.0
        trail.outcomes = _MEAN_FADING * trail.outcomes + y
        trail.residuals = _MEAN_FADING * trail.residuals + residual
        trail.squares = _MEAN_FADING * trail.squares + residual * residual
        trail.unbounded = trail.unbounded if 0.0 <= y <= 1.0 else 1.0
        self.by_band[series, band] += (1.0 - _BAND_FADING) * (residual - self.by_band[series, band])

    def share(self, news: News, overlap: float) -> None:
        """Take in the news, open the gate as far as it has earned, and fit the slopes.

        ``overlap`` is how many rows forecast each outcome.
        """
        gate, latest = self.gate[0], self.gate_news[0]
        kept = news.left(_FADING)
        gate.rounds = kept * gate.rounds + news.rounds
        gate.gain, gate.extent = kept * gate.gain + latest.gain, kept * gate.extent + latest.extent
        gate.noise = kept * kept * gate.noise + latest.gain * (latest.gain + 2.0 * gate.run)
        if latest.gain != 0.0:
            gate.run = kept * (overlap - 1.0) / (overlap + 1.0) * (gate.run + latest.gain)
        doubt = _DOUBT * _DOUBT * max(gate.noise, 0.0)
        proven = gate.gain > 0.0 and gate.gain * gate.gain > doubt
        self.admitted[0] = min((gate.gain - doubt / gate.gain) / gate.extent, 1.0) if proven else 0.0
        total = self.tableau[0]
        for band in range(len(self.sums)):
            blend(kept, self.sums[band], 1.0, self.news[band], self.sums[band])
            blend(1.0 if band else 0.0, total, 1.0, self.sums[band], total)
        rows = total[FEATURES, 0]
        if is_due(self.admitted[1:], news, gate.rounds) and rows > 0.0:
            ridge = _RIDGE * (_RIDGE_ROWS + rows * news.series / gate.rounds) / rows
            vectors.fill(self.slopes, 0.0)
            for band in range(-1, len(self.sums) if len(self.sums) > 1 else 0):
                sums, out = (total, self.slopes) if band < 0 else (self.sums[band], self.band_slopes[band])
                self.fit(sums, ridge if band < 0 else _BAND_RIDGE * ridge, out)

    @outlined
    def fit(self, sums: Array, ridge: float, out: Array) -> None:
        """Regress what ``slopes`` leave of the residuals, by Gauss-Jordan elimination."""
        rows = self.tableau[1]
        for i in range(FEATURES):
            store_whole(rows[i], 0, load_whole(sums[i], 0))
            rows[i, _RESIDUAL] -= vectors.dot(sums[i], self.slopes)
            rows[i, i] += ridge * self.tableau[0, i, i] + 1e-9
        for i in range(FEATURES):
            pivots = load_whole(rows[i], 0) * (1.0 / rows[i, i])
            for j in range(FEATURES):
                store_whole(rows[j], 0, pivots if j == i else load_whole(rows[j], 0) - rows[j, i] * pivots)
        for i in range(FEATURES):
            out[i] = rows[i, _RESIDUAL]
