"""Keep a wild forecast from carrying its row, and a wild outcome from spoiling the weights. Nothing here has units."""

from typing import NamedTuple

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, jitable, outlined, vectors
from bregman.compiled.lanes import (
    WIDTH,
    load,
    load_or,
    load_whole,
    max_of,
    maximum,
    min_of,
    minimum,
    splat,
    store,
    store_whole,
    sum_of,
    where,
)
from bregman.forecasts.engine.moments import INF, NAN, SCALE_FADING, WILD
from bregman.forecasts.medians import ranked
from bregman.learners.state import Record, Ref

_PEAK_FADING, _PROOF_FADING = 0.998, 0.9999
# The fence is the widest of these multiples of the row's upper quartile, the series' mean miss and a proven reach.
_QUARTILES, _MISSES, _PROOFS = 5.0, 4.0, 2.0
# A clean record buys a forecaster this many times the row's level, or this many fences if that is more.
_LEVELS, _FENCES = 3.0, 25.0
WARM_UP, _ESCALATION = 10, 4.0


class Track(Record):
    """What a series has shown so far."""

    rows: float
    loss: float
    miss: float
    """These three are fading sums: of 1, of a typical forecast's loss, and of the median's misses."""
    peak: float
    """A fading peak of misses and disagreement."""
    seen: float
    last: float
    """The count of outcomes, and the last ordinary one."""
    time: float
    judged: float
    wild: float
    """The last outcome's time and value, and 1 if it was wild or -1 if the one before it was."""
    rounds: float
    cutoff: float
    """The count of cutoffs that have had an outcome, and the latest."""
    active: float
    """Whether any outcome was other than 0."""


@jitable
def _usual(track: Track, peak: float, level: float) -> float:
    """The largest miss that would be no surprise. A young or dormant series has shown little, and is allowed more."""
    return peak if track.seen * track.active >= WARM_UP else 10.0 * max(peak, level)


@jit_struct
class Guard(NamedTuple):
    """``proofs`` says how far from the median each forecaster has been right, and ``misses`` sums its errors
    less the median's, so that one who is absent or new counts as the median.
    """

    screens_forecasts: bool
    screens_outcomes: bool
    trusts_prior: bool
    tracks: Ref[Track]
    proofs: Array
    misses: Array
    scratch: Array

    def screen(self, series: int, x: Array) -> tuple[float, float, float, float]:
        """The row's center, its fence, and its lowest and highest forecast. An empty row has NaN for a center."""
        track, counts, lows, highs = self.tracks[series], splat(0.0), splat(INF), splat(-INF)
        for i in range(0, len(x), WIDTH):
            values = load_or(x, i, NAN)
            counts, lows, highs = (
                counts + where(values == values, 1.0, 0.0),
                minimum(values, lows),
                maximum(values, highs),
            )
        count, lowest, highest = sum_of(counts), min_of(lows), max_of(highs)
        if count == 0.0:
            return NAN, 0.0, 0.0, 0.0
        lower, upper = ranked(x, 0.5 * (count - 1.0), 0.5 * count, self.scratch)
        center = 0.5 * lower + 0.5 * upper
        usual = _usual(track, track.peak, max(abs(track.last), min(abs(lower), abs(upper))))
        usual = usual if self.screens_forecasts and usual > 0.0 else INF
        if upper - lower > WILD * WILD * usual:
            # The middles lie in two camps. Side with the one nearer to the last outcome.
            center = upper if track.last > center else lower
        fence = _MISSES * track.miss / max(track.rows, 1.0) if self.screens_forecasts else INF
        if fence < max(highest - center, center - lowest) < INF:
            fence = self.widened(series, x, center, count, usual, fence)
        return center, fence, lowest, highest

    @outlined
    def widened(
        self, series: int, x: Array, center: float, count: float, usual: float, fence: float
    ) -> float:
        """The fence that the row's own spread calls for, or that a forecaster has earned."""
        track, misses, distances = self.tracks[series], self.misses[series, : len(x)], self.scratch[: len(x)]
        for i in range(0, len(x), WIDTH):
            store(distances, i, abs(load(x, i) - center))
        typical, quartile = ranked(
            readonly(distances), 0.5 * (count - 1.0), 0.75 * (count - 1.0), self.scratch[len(x) :]
        )
        # A quarter of the forecasters may be wild together, as when they repeat a wild outcome.
        fence = max(fence, _QUARTILES * (quartile if quartile <= WILD * max(usual, typical) else typical))
        others = track.miss + max(
            ranked(readonly(misses), 0.5 * len(x), 0.5 * len(x), self.scratch[len(x) :])[0], 0.0
        )
        bought, record, widest = (
            max(_LEVELS * abs(center), _FENCES * fence),
            min(track.seen / WARM_UP - 1.0, 1.0),
            fence,
        )
        for i in range(len(x)):
            if distances[i] > widest:
                # A record is clean if its errors are half of the others'. Until there is one, a prior stands for it.
                clean = max(record, 0.0) * min(others / (track.miss + misses[i] + 1e-9 * others) - 1.0, 1.0)
                trusted = distances[i] < bought * (1.0 if self.trusts_prior and record < 1.0 else clean)
                widest = max(
                    widest, distances[i] if trusted else min(_PROOFS * self.proofs[series, i], distances[i])
                )
        return widest

    def is_wild(self, series: int, x: Array, y: float, time: float, center: float, spread: float) -> bool:
        """Whether an outcome is far from every forecast. If so the limit widens, to let a lasting shift through."""
        track = self.tracks[series]
        # Several cutoffs forecast the same outcome, which is judged once.
        if time != track.time or y != track.judged or track.seen == 0.0:
            peak = max(track.peak, spread)
            limit = WILD * _usual(track, peak, abs(center))
            track.time, track.judged, track.seen, track.wild = (
                time,
                y,
                track.seen + 1.0,
                -max(track.wild, 0.0),
            )
            if self.screens_outcomes and 0.0 < limit < abs(y - center):
                for i in range(0, len(x), WIDTH):
                    store_whole(self.scratch, i, abs(load_or(x, i, NAN) - y))
                if vectors.smallest(readonly(self.scratch[: len(x)])) > limit:
                    track.wild, track.peak = 1.0, _ESCALATION * (peak if peak > 0.0 else abs(center))
        return track.wild > 0.0

    def record(self, series: int, x: Array, y: float, center: float, spread: float, loss: float) -> None:
        """Book an ordinary outcome. Whoever was much nearer to it than the median is heeded next time."""
        track, proofs, misses, miss = (
            self.tracks[series],
            self.proofs[series],
            self.misses[series],
            abs(y - center),
        )
        track.peak = max(_PEAK_FADING * track.peak, max(miss, spread))
        track.rows = SCALE_FADING * track.rows + 1.0
        track.loss = SCALE_FADING * track.loss + loss
        track.miss = SCALE_FADING * track.miss + miss
        # Just after a wild outcome, a forecaster may only be repeating it.
        near = 0.249999 * miss if track.wild == 0.0 else 0.0
        for i in range(0, len(x), WIDTH):
            errors = abs(load(x, i) - y)
            store_whole(
                proofs,
                i,
                maximum(where(errors < near, miss, 0.0), _PROOF_FADING * load_whole(proofs, i)),
            )
            store_whole(
                misses, i, SCALE_FADING * load_whole(misses, i) + where(errors == errors, errors - miss, 0.0)
            )
