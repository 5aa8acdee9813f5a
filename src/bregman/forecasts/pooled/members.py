"""The second pass over each series: the members' predictions, each with weights shrunk towards the panel's.

SLOW and FAST minimize the series' own loss plus that of a few mean rows of the panel, with a long and a short memory.
HEDGE gives exponential weights to the forecasters' own losses, shrunk likewise. HORIZON plays its band's weights.
The pass also adds up the members' losses, so that the panel can learn how to mix them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import jitable, large_kernel, vectors
from bregman.compiled.lanes import (
    WIDTH,
    load,
    load_or,
    max_of,
    maximum,
    minimum,
    splat,
    store,
    sum_of,
    with_lane,
)
from bregman.forecasts.pooled.layout import (
    CENTER,
    CURVATURE,
    FAST,
    FENCE,
    HEDGE,
    HORIZON,
    HORIZON_BIAS,
    LEARNERS,
    MEAN,
    MEDIAN,
    MEMBERS,
    PULL,
    RECENT_BIAS,
    SCALING,
    SLOW,
    Increments,
    Priors,
    RowArrays,
    Walk,
    padded_zeros,
)
from bregman.forecasts.pooled.moments import (
    DORMANT,
    EXTRA,
    LINEAR,
    NAN,
    ROWS,
    SCALE_FADING,
    add_row,
    blend,
    deviations,
    fit_parabola,
    scaling_of,
)
from bregman.forecasts.pooled.solver import minimize
from bregman.losses import LossStruct

# For SLOW, FAST and HEDGE: what a round leaves of the past, and how many mean rows of the panel join a series' own.
FADING, _PANEL_ROWS = (1.0, 0.7, 0.97), (15.0, 5.0, 10.0)
_SHARPNESS, _INDEPENDENCE = 5.0, 100.0
# What a round leaves of a series' past residuals, and what a row leaves of those of its band.
_RECENT_FADING, _BAND_FADING = 0.7, 0.97
# The weights of the forecasters who are present are divided by their sum, or by this if it is larger.
LEAST_MASS = np.array([1.0, 1.0, 1e-300, 1.0, 1e-300, 1.0, 1.0, 1.0])
INF = float("inf")
# The members' loss counts as at least this share of the forecasters'.
_LEAST_LOSS = 1e-3

# Fading sums: of the rows that HEDGE has seen, and of the rows and losses that give the members their scale.
# Last, whether any outcome was other than 0.
TALLY = np.dtype([(name, np.float64) for name in ("rows", "count", "loss", "active")])


class SeriesSums(NamedTuple):
    """What each series keeps for this pass.

    ``moments`` is for SLOW and FAST, and is empty with many forecasters, when those two play the panel's weights.
    ``losses`` is for HEDGE. ``bias`` has a sum of residuals and a count, for the series and then
    for each band, and is empty without ``debias``.
    """

    moments: Array
    losses: Array
    tallies: NDArray[np.void]
    bias: Array


class MemberWorkspace(NamedTuple):
    """``pool`` has a column of weights for each member, and ``own`` a row for each that a series works out."""

    z: Array
    present: Array
    member_z: Array
    member_present: Array
    pool: Array
    own: Array
    latest: Array
    tableau: Array
    scratch: Array
    least_mass: Array


@jitable
def _add_losses(losses: Array, kept: float, z: Array, curvature: float, pull: float) -> None:
    for i in range(0, len(losses), WIDTH):
        values = load(z, i)
        store(losses, i, kept * load(losses, i) + values * (curvature * values - 2.0 * pull))


@jitable
def _file_latest(moments: Array, latest: Array, rounds: float, share: float) -> None:
    """Move the latest rows' moments into each memory, which then fades by 0 or 1 rounds and by ``share``."""
    for memory in range(len(moments)):
        kept = share * (FADING[memory] if rounds else 1.0)
        blend(kept, moments[memory], kept, latest, moments[memory])
    blend(0.0, latest, 0.0, latest, latest)


@jitable
def _panel_rows(member: int, rows: float) -> float:
    """The panel's say shrinks as a series' own rows grow, so that a series unlike the rest can go its own way."""
    return _PANEL_ROWS[member] / (1.0 + rows / _INDEPENDENCE)


@jitable
def _choose_weights(sums: SeriesSums, series: int, priors: Priors, slot: int, work: MemberWorkspace) -> None:
    d, rows = len(work.pool), sums.tallies[series]["rows"]
    hedge, panel, share = work.own[HEDGE], priors.moments[slot, HEDGE], _panel_rows(HEDGE, rows)
    rate = _SHARPNESS / (rows + share)
    for i in range(d):
        hedge[i] = -rate * (sums.losses[series, i] + share * (panel[i, i] - 2.0 * panel[LINEAR, i]))
    for i in range(0, d, WIDTH):
        store(hedge, i, vectors.exp(minimum(maximum(load(hedge, i), -300.0), 300.0)))
    for memory in range(sums.moments.shape[1]):
        share = _panel_rows(memory, sums.moments[series, memory, ROWS, 0])
        blend(1.0, sums.moments[series, memory], share, priors.moments[slot, memory], work.tableau)
        minimize(work.tableau, share * priors.ridges[slot, memory], work.scratch, work.own[memory])
    for member in range(HORIZON):
        alone = member == HEDGE or sums.moments.shape[1] > 0
        for i in range(d):
            work.pool[i, member] = work.own[member, i] if alone else priors.weights[slot, member, i]


@large_kernel
def play(
    loss: LossStruct,
    rows: RowArrays,
    walk: Walk,
    sums: SeriesSums,
    priors: Priors,
    increments: Increments,
    wanted: NDArray[np.int64],
    pools: Array,
    work: MemberWorkspace,
) -> None:
    """Fill in the notes. A step's own weights go to ``pools`` at the place in ``wanted``, unless that is -1."""
    d, debias, arrival, solved = len(work.pool), sums.bias.shape[1] > 0, 0, -1
    for at in range(len(walk.steps)):
        step = walk.steps[at]
        series, slot = step["series"], step["slot"]
        bias, tally, moments = sums.bias[series], sums.tallies[series], sums.moments[series]
        while arrival < step["arrived"]:
            row, due = walk.arrivals[arrival], walk.slots[arrival]
            arrival += 1
            note, y, scaled, opens = rows.notes[row], rows.y[row], rows.scaled[row], rows.opens[row]
            if scaled[SCALING] == 0.0:
                continue
            center, kept = note[CENTER], FADING[HEDGE] if opens else 1.0
            deviations(rows.X[row], center, note[FENCE], work.z, work.present)
            tally["rows"] = kept * tally["rows"] + 1.0
            share = DORMANT if y != 0.0 and tally["active"] == 0.0 else 1.0
            tally["active"] = 1.0 if y != 0.0 else tally["active"]
            _add_losses(sums.losses[series], share * kept, work.z, scaled[CURVATURE], scaled[PULL])
            if len(moments):
                if opens or share < 1.0:
                    _file_latest(moments, work.latest, 1.0 if opens else 0.0, share)
                add_row(work.latest, work.z, work.present, scaled[CURVATURE], scaled[PULL])

            base = _mean_learner(note)
            low, high = deviations(note[MEMBERS:], base, INF, work.member_z, work.member_present)
            fit = fit_parabola(loss, center + base, y, low, high)
            # The members have a scale of their own, since they may do far better than the forecasters.
            typical = fit.loss + _LEAST_LOSS / scaled[SCALING]
            scaling = scaling_of(typical, tally["loss"], tally["count"])
            tally["count"] = SCALE_FADING * tally["count"] + 1.0
            tally["loss"] = SCALE_FADING * tally["loss"] + typical
            add_row(
                increments.moments[due, 0],
                work.member_z,
                work.member_present,
                scaling * fit.curvature,
                scaling * fit.pull,
            )
            if debias:
                kept, band = _RECENT_FADING if opens else 1.0, 1 + rows.band[row]
                bias[0, 0], bias[0, 1] = kept * bias[0, 0] + (y - center - base), kept * bias[0, 1] + 1.0
                bias[band, 0] = _BAND_FADING * bias[band, 0] + (y - center - base)
                bias[band, 1] = _BAND_FADING * bias[band, 1] + 1.0

        if len(moments) and work.latest[ROWS, 0] > 0.0:
            _file_latest(moments, work.latest, 0.0, 1.0)
        if step["first"] == step["end"]:
            continue
        trained = priors.ridges[slot, 0] > 0.0
        if trained:
            # A guess left by another series would let its later outcomes reach this one's last digits.
            for i in range(d if series != solved else 0):
                work.own[SLOW, i] = work.own[FAST, i] = priors.weights[slot, HORIZON, i]
            solved = series
            _choose_weights(sums, series, priors, slot, work)
        for i in range(d if wanted[at] >= 0 else 0):
            store(pools[wanted[at], i], 0, load(work.pool[i], 0))
        band = -1
        for row in range(step["first"], step["end"]):
            note = rows.notes[row]
            if rows.band[row] != band:
                band = rows.band[row]
                for i in range(d):
                    weight = priors.weights[slot, HORIZON + band, i]
                    store(work.pool[i], 0, with_lane(load(work.pool[i], 0), HORIZON, weight))
            deviations(rows.X[row], note[CENTER], note[FENCE], work.z, work.present)
            totals, masses = splat(0.0), splat(0.0)
            # Until the panel has had an outcome, every member plays the median.
            for i in range(d if trained else 0):
                weights = load(work.pool[i], 0)
                totals, masses = totals + work.z[i] * weights, masses + work.present[i] * weights
            store(note, MEMBERS, totals / maximum(masses, load(work.least_mass, 0)))
            if debias:
                base = _mean_learner(note)
                note[MEMBERS + RECENT_BIAS] = base + bias[0, 0] / (bias[0, 1] + 1.0)
                note[MEMBERS + HORIZON_BIAS] = base + bias[1 + band, 0] / (bias[1 + band, 1] + 1.0)


@jitable
def _mean_learner(note: Array) -> float:
    total = 0.0
    for member in range(LEARNERS):
        total += note[MEMBERS + member]
    return total / LEARNERS


@large_kernel
def mix(rows: RowArrays, walk: Walk, shares: Array, predictions: Array) -> None:
    """The third pass: mix the members by the panel's ``shares`` at each slot."""
    within = shares.shape[1] == MEDIAN + 1
    for at in range(len(walk.steps)):
        step = walk.steps[at]
        for row in range(step["first"], step["end"]):
            note, x = rows.notes[row], rows.X[row]
            p = note[CENTER] + sum_of(load(shares[step["slot"]], 0) * load(note, MEMBERS))
            # Rounding must not take it past the forecasts.
            lows, highs = splat(-INF), splat(-INF)
            for i in range(0, len(x), WIDTH):
                values = load_or(x, i, NAN)
                lows, highs = maximum(-values, lows), maximum(values, highs)
            predictions[row] = min(max(p, -max_of(lows)), max_of(highs)) if within and p == p else p


def workspace(d: int, members: int) -> MemberWorkspace:
    """The scratch space of one thread."""
    work = MemberWorkspace(
        z=padded_zeros(d),
        present=padded_zeros(d),
        member_z=padded_zeros(members),
        member_present=padded_zeros(members),
        pool=padded_zeros(d, WIDTH),
        own=padded_zeros(HORIZON, d),
        latest=padded_zeros(d + EXTRA, d),
        tableau=padded_zeros(d + EXTRA, d),
        scratch=np.empty(d + 2),
        least_mass=LEAST_MASS,
    )
    work.pool[:, MEAN] = 1.0
    return work
