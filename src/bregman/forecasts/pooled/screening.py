"""The first pass over each series: screen forecasts and outcomes, find their scale, and add them up for the panel.

None of this depends on a weight, so the series need not wait for one another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import jitable, large_kernel
from bregman.compiled.lanes import WIDTH, load, load_or, max_of, maximum, minimum, splat, store, sum_of, where
from bregman.forecasts.medians import ranked
from bregman.forecasts.methods.base import OUTLYING_FORECAST, OUTLYING_OUTCOME
from bregman.forecasts.pooled.layout import (
    CENTER,
    CURVATURE,
    FENCE,
    PULL,
    SCALING,
    Increments,
    RowArrays,
    Walk,
)
from bregman.forecasts.pooled.moments import (
    DORMANT,
    NAN,
    SCALE_FADING,
    WILD,
    add_row,
    deviations,
    fit_parabola,
    scaling_of,
)
from bregman.losses import LossStruct

# Fading sums of the rows, their losses and the median's misses; a fading peak of misses and disagreement; the count,
# value and time of outcomes; whether the last was wild; the latest cutoff that has had an outcome; and
# whether any outcome was other than 0.
TRACK = np.dtype(
    [
        (name, np.float64)
        for name in ("rows", "loss", "miss", "peak", "seen", "last", "time", "wild", "cutoff", "active")
    ]
)

_PEAK_FADING, _PROOF_FADING, _MEDIAN_FADING = 0.998, 0.995, 0.9
# The fence is the widest of these multiples of the row's upper quartile, the series' mean miss and a proven reach.
_QUARTILES, _MISSES, _PROOFS = 5.0, 4.0, 2.0
_WARM_UP, _ESCALATION = 10, 4.0
_ROUNDING = 1e-12
INF = float("inf")


class Screens(NamedTuple):
    """What each series keeps for this pass.

    ``proofs`` says how far from the median each forecaster has been right, and ``middles`` how often it was the median.
    """

    tracks: NDArray[np.void]
    proofs: Array
    middles: Array


@jitable
def _usual(track: np.void, peak: float, level: float) -> float:
    """The largest miss that would be no surprise. A young or dormant series has shown little, and is allowed more."""
    return peak if track["seen"] * track["active"] >= _WARM_UP else 10.0 * max(peak, level)


@jitable
def _find_center(x: Array, guard: bool, track: np.void, middles: Array) -> tuple[float, float, float, float]:
    """The row's median, its count of forecasts, the largest distance from the median, and the usual one."""
    counts = splat(0.0)
    for i in range(0, len(x), WIDTH):
        values = load_or(x, i, NAN)
        counts += where(values == values, 1.0, 0.0)
    count = sum_of(counts)
    if count == 0.0:
        return NAN, 0.0, 0.0, INF
    lower, upper = ranked(x, len(x), 0.5 * (count - 1.0), 0.5 * count)
    center = 0.5 * lower + 0.5 * upper
    usual = _usual(track, track["peak"], max(abs(track["last"]), min(abs(lower), abs(upper))))
    usual = usual if guard and usual > 0.0 else INF
    if upper - lower > WILD * WILD * usual:
        # The middles lie in two camps. Side with the one nearer to the last outcome.
        center = lower = upper = upper if track["last"] > center else lower
    furthest = splat(0.0)
    for i in range(0, len(x), WIDTH):
        values = load_or(x, i, NAN)
        furthest = maximum(abs(values - center), furthest)
        middle = where(values == lower, 1.0, 0.0) + where(values == upper, 1.0, 0.0)
        store(middles, i, _MEDIAN_FADING * load(middles, i) + middle)
    return center, count, max_of(furthest) if abs(center) < INF else INF, usual


@jitable
def _own_fence(x: Array, center: float, count: float, usual: float, proofs: Array, distances: Array) -> float:
    """The fence that the row's own spread calls for, or that a proven forecaster has earned."""
    proven = splat(0.0)
    for i in range(0, len(x), WIDTH):
        distance = abs(load_or(x, i, NAN) - center)
        store(distances, i, distance)
        proven = maximum(minimum(_PROOFS * load(proofs, i), distance), proven)
    typical, quartile = ranked(distances, len(x), 0.5 * (count - 1.0), 0.75 * (count - 1.0))
    # A quarter of the forecasters may be wild together, as when they repeat a wild outcome.
    return max(_QUARTILES * (quartile if quartile <= WILD * max(usual, typical) else typical), max_of(proven))


@jitable
def _is_wild(x: Array, y: float, center: float, spread: float, track: np.void) -> bool:
    """Whether an outcome is far from every forecast. If so the limit widens, to let a lasting shift through."""
    peak = max(track["peak"], spread)
    limit = WILD * _usual(track, peak, abs(center))
    if not 0.0 < limit < abs(y - center):
        return False
    nearest = splat(-INF)
    for i in range(0, len(x), WIDTH):
        nearest = maximum(-abs(load_or(x, i, NAN) - y), nearest)
    if -max_of(nearest) <= limit:
        return False
    track["peak"] = _ESCALATION * (peak if peak > 0.0 else abs(center))
    return True


@jitable
def _credit(x: Array, y: float, center: float, proofs: Array) -> None:
    """Note who was much nearer to the outcome than the median, so that a lone warning is heeded next time."""
    miss = abs(y - center)
    for i in range(0, len(x), WIDTH):
        proven = where(abs(load(x, i) - y) < 0.249999 * miss, miss, 0.0)
        store(proofs, i, maximum(proven, _PROOF_FADING * load(proofs, i)))


@large_kernel
def screen(
    loss: LossStruct,
    guards: tuple[bool, bool],
    rows: RowArrays,
    walk: Walk,
    screens: Screens,
    increments: Increments,
    scratch: Array,
) -> int:
    """``guards`` is for forecasts and for outcomes. Return a row whose forecast or loss is not finite, or -1."""
    z, present, arrival = scratch[0], scratch[1], 0
    for at in range(len(walk.steps)):
        step = walk.steps[at]
        series = step["series"]
        track, proofs = screens.tracks[series], screens.proofs[series]
        while arrival < step["arrived"]:
            row, slot = walk.arrivals[arrival], walk.slots[arrival]
            arrival += 1
            x, y, center = rows.X[row], rows.y[row], rows.notes[row, CENTER]
            if center != center:
                continue
            low, high = deviations(x, center, rows.notes[row, FENCE], z, present)
            # Several cutoffs forecast the same outcome, which is judged once.
            if rows.known[row] != track["time"]:
                wild = guards[1] and _is_wild(x, y, center, high - low, track)
                track["wild"] = 1.0 if wild else 0.0
                track["time"], track["seen"] = rows.known[row], track["seen"] + 1.0
            if track["wild"] > 0.0:
                rows.flags[row] |= OUTLYING_OUTCOME
                continue
            miss, parabola = abs(y - center), fit_parabola(loss, center, y, low, high)
            track["last"] = y
            if not parabola.loss < INF:
                return int(row)
            # A row that everyone got right says nothing of the weights, or of the size of the next miss.
            if miss + (high - low) <= _ROUNDING * abs(center):
                continue
            _credit(x, y, center, proofs)
            track["peak"] = max(_PEAK_FADING * track["peak"], max(miss, high - low))
            scaling = scaling_of(parabola.loss, track["loss"], track["rows"])
            track["rows"] = SCALE_FADING * track["rows"] + 1.0
            track["loss"] = SCALE_FADING * track["loss"] + parabola.loss
            track["miss"] = SCALE_FADING * track["miss"] + miss
            if scaling == 0.0:
                continue
            scaled = rows.scaled[row]
            curvature, pull = scaling * parabola.curvature, scaling * parabola.pull
            scaled[SCALING], scaled[CURVATURE], scaled[PULL] = scaling, curvature, pull
            if not rows.cutoff[row] <= track["cutoff"]:
                increments.rounds[slot] += 1.0
                increments.newcomers[slot] += 1.0 if track["cutoff"] != track["cutoff"] else 0.0
                track["cutoff"], rows.opens[row] = rows.cutoff[row], True
            track["active"] = 1.0 if y != 0.0 else track["active"]
            share = max(track["active"], DORMANT)
            add_row(increments.moments[slot, rows.band[row]], z, present, share * curvature, share * pull)

        least = _MISSES * track["miss"] / max(track["rows"], 1.0) if guards[0] else INF
        for row in range(step["first"], step["end"]):
            x, fence = rows.X[row], least
            center, count, furthest, usual = _find_center(x, guards[0], track, screens.middles[series])
            if furthest == INF:
                return row
            if furthest > fence:
                fence = max(fence, _own_fence(x, center, count, usual, proofs, z))
            rows.notes[row, CENTER], rows.notes[row, FENCE] = center, fence
            # Before a series has missed, two forecasts that happen to agree do not show that a third is a slip.
            far = WILD * (fence if least > 0.0 else max(fence, abs(center)))
            rows.flags[row] = OUTLYING_FORECAST if furthest > far > 0.0 else 0
    return -1
