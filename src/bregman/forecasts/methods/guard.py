"""Keep one outlier from carrying the prediction, or spoiling the weights for hundreds of rounds.

An outlier is ``FACTOR`` times beyond the worst of the recent past, so the guard has no units and is silent on
ordinary data. It acts once a series has had ``WARM_UP`` outcomes.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, vectors
from bregman.compiled.lanes import WIDTH, load, store
from bregman.forecasts.medians import middles
from bregman.learners.mlpoly import TIE
from bregman.learners.state import Record, Ref

WARM_UP, FACTOR = 10, 10
_FADING, _ESCALATION = 0.98, 4.0
# A rare event that one forecaster saw coming must be remembered until its next turn, perhaps a year of hours on.
_LASTING, _MARGIN = 0.9999, 4.0
# Counts can land exactly on the limit, where rounding would decide.
_LIMIT = FACTOR * (1 + 1e-9)


class GuardScalars(Record):
    seen: float
    """The count of outcomes."""
    miss: float
    """A fading peak of the combined errors."""
    spread: float
    """A fading peak of the disagreement between forecasters."""
    trust: float
    """Above 1 after an outlying outcome, and larger with each further one."""
    last: float
    """The last ordinary outcome."""


@jit_struct
class Guard(NamedTuple):
    """``proofs`` says how far beyond the threshold each forecaster has been right, as of the round ``proved_at``."""

    screens: bool
    clips: bool
    totals: Ref[GuardScalars]
    proofs: Array
    proved_at: Array

    def outlier_threshold(
        self, x: Array, count: int, lower: float, upper: float, reach: tuple[float, float], scratch: Array
    ) -> tuple[float, float]:
        """A center, and the distance from it past which a forecast is an outlier, given the row's middles and range."""
        totals = self.totals[0]
        # Two middles may lie in two camps. Side with the one nearer to the last outcome.
        center = upper if totals.last > lower + (0.5 + 1e-9) * (upper - lower) else lower
        limit = _LIMIT * max(totals.miss, totals.spread)
        if not (
            self.screens
            and totals.seen >= WARM_UP
            and 0.0 < limit < max(reach[1] - center, center - reach[0])
        ):
            return center, np.inf
        # If most forecasters have drifted apart at once, that is news and not a slip.
        for i in range(0, len(x), WIDTH):
            store(scratch, i, abs(load(x, i) - center))
        return center, max(limit, _LIMIT * middles(readonly(scratch), count, scratch)[0])

    def screen(self, x: Array, center: float, limit: float, out: Array) -> tuple[float, float]:
        """Put outlying forecasts to sleep, and return the range of the rest."""
        for i in range(len(x)):
            distance = abs(x[i] - center)
            out[i] = np.nan if distance > limit and distance > _MARGIN * self.proven(i) else x[i]
        return vectors.smallest(out), vectors.largest(out)

    def proven(self, i: int) -> float:
        return float(self.proofs[i] * _LASTING ** (self.totals[0].seen - self.proved_at[i]))

    def review(self, x: Array, y: float, center: float, limit: float) -> None:
        """Credit each forecaster beyond the threshold who came nearer to the outcome than the center did.

        Just after an outlying outcome none is: a forecaster may only be repeating it.
        """
        for i in range(len(x) if self.totals[0].trust <= 1.0 else 0):
            if abs(x[i] - center) > limit and abs(x[i] - y) < 0.999999 * abs(center - y):
                self.proofs[i] = max(self.proven(i), min(abs(x[i] - center), abs(y - center)))
                self.proved_at[i] = self.totals[0].seen

    def outcome(self, y: float, p: float, reach: tuple[float, float], spread: float) -> float:
        """The outcome to learn from, given the range of all the row's forecasts, outliers included.

        An outlying outcome is NaN, and teaches nothing. Those that follow it count as ever larger misses, so a lasting
        shift gets through within a few rounds, and at once if some forecaster saw it coming.
        """
        totals = self.totals[0]
        miss, usual = abs(y - p), totals.miss * max(totals.trust, 1.0)
        totals.seen += 1.0
        totals.spread = max(_FADING * totals.spread, spread)
        if self.clips and totals.seen > WARM_UP and 0.0 < _LIMIT * usual < max(y - reach[1], reach[0] - y):
            totals.trust = _ESCALATION * max(totals.trust, 1.0)
            limited = reach[1] + usual if y > p else reach[0] - usual
            return np.nan if totals.trust == _ESCALATION else float(limited)
        totals.trust, totals.last = 1.0, y
        # A run of exact hits says nothing of how large the next miss may be.
        if miss > TIE * max(abs(reach[0]), abs(reach[1])):
            totals.miss = max(_FADING * totals.miss, miss)
        return y
