"""The default rule: FTRL-Proximal at six rates at once, on features divided by their largest size so far.

A slot is one cache line and one vector: z for each rate, the root r of the summed squared gradients,
which the rates share, and the feature's scale. Each rate learns from its own score, by an implicit step
that cannot overshoot. The six scores are averaged under exponential weights, so the model stays linear.

Scores start from a baseline, which is the running log-odds or mean of the targets. In regression, steps
are in units of the targets' running spread. Dense columns are measured from their running means: see `centring`.
"""

import math
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel
from bregman.compiled.lanes import (
    WIDTH,
    Lanes,
    any_of,
    load,
    max_of,
    maximum,
    minimum,
    splat,
    store,
    sum_of,
    where,
)
from bregman.compiled.slots import store_slot
from bregman.compiled.vectors import exp
from bregman.linear.rows import Record, Records, SparseRows, natural, record_type
from bregman.linear.rules.base import Hyperparameters, fetch_ahead, fetch_row_ahead
from bregman.linear.rules.centring import Centres
from bregman.linear.rules.steps import LANE_RATES, SLOT_SIZE, RowScratch, centre, pad, step, take, turn, weigh
from bregman.losses import HINGE, LOGISTIC, PINBALL, SQUARED, NamedLoss

# The weight of all rows and of each class, the targets' mean and variance, and the sum of the squared regrets.
# Then how many rows have been learnt from, and how many of those were surveyed for centring.
SUMS = record_type(np.float64, "seen positive negative target_mean variance squares rows surveyed")
# As it is saved, one vector holds those sums and a second the regret against each rate.
TOTALS_SIZE = 2 * WIDTH

# No rate's share falls below e⁻¹² of the best one's, so it can come back when the stream changes.
_FLOOR = 12.0
# A quantile ignores how far an outlier lies, so its baseline and spread count at most so many spreads.
_OUTLIER = 20.0
# The first rows are all surveyed, and later ones at a period that calendars lack.
_FIRST_ROWS, _SURVEY_PERIOD = 64, 29


class MixtureTotals(NamedTuple):
    """What belongs to no feature: one record of `SUMS`, and the regret against each rate."""

    sums: Records
    regrets: Array


def name_totals(saved: Array) -> MixtureTotals:
    """Views of the totals as they are saved."""
    return MixtureTotals(saved[: SUMS.itemsize // saved.itemsize].view(SUMS), saved[WIDTH:])


@jitable
def shares(totals: MixtureTotals) -> Lanes:
    """The share of each rate in the mixture."""
    regrets = where(load(LANE_RATES, 0) > 0.0, load(totals.regrets, 0), -np.inf)
    odds = exp(regrets * (1.0 / math.sqrt(1.0 + totals.sums[0].squares)))
    return odds * (1.0 / sum_of(odds))


@jitable
def baseline(rule: Hyperparameters, sums: Record) -> float:
    """The score of a row before any weight is counted."""
    if rule.loss.kind == LOGISTIC and rule.intercept >= 0:
        # The larger count goes on top, so that swapping the labels only changes the sign.
        positive, negative = sums.positive + 0.5, sums.negative + 0.5
        return math.copysign(math.log(max(positive, negative) / min(positive, negative)), positive - negative)
    return float(sums.target_mean)


@jitable
def _count(rule: Hyperparameters, sums: Record, target: float, weight: float) -> float:
    """Add a row to the sums, and return the unit in which its step is measured."""
    sums.seen += weight
    if rule.loss.kind == LOGISTIC or rule.loss.kind == HINGE:
        sums.positive += weight if target > 0.0 else 0.0
        sums.negative += 0.0 if target > 0.0 else weight
        return 1.0
    share, gap = weight / sums.seen, target - sums.target_mean
    if rule.loss.kind == PINBALL and sums.variance > 0.0:
        bound = _OUTLIER * math.sqrt(sums.variance)
        gap = min(max(gap, -bound), bound)
    square = gap * gap
    if rule.intercept >= 0:
        sums.target_mean += share * gap
        square *= 1.0 - share
    sums.variance += share * (square - sums.variance)
    return math.sqrt(sums.variance)


@jitable
def _implicit_slopes(loss: NamedLoss, scores: Lanes, target: float, pull: Lanes) -> Lanes:
    """The slope u that the loss has after the step: u = slope(score − pull·u)."""
    if loss.kind == SQUARED:
        return 2.0 * (scores - target) / (1.0 + 2.0 * pull)
    if loss.kind == PINBALL:
        return minimum(maximum((scores - target) / pull, -loss.quantile), 1.0 - loss.quantile)
    label = 1.0 if target > 0.0 else -1.0
    margins = label * scores
    kink = 1.0 if loss.kind == HINGE else 0.0
    size = minimum(maximum((kink - margins) / pull, 0.0), 1.0)
    if loss.kind == LOGISTIC:
        # From the sigmoid's inflection, Newton's method closes in from one side.
        for _ in range(3):
            odds = exp(minimum(margins + pull * size, 300.0))
            total = 1.0 + odds
            change = (1.0 - size * total) * total / (total * total + pull * odds)
            size += change
            # The error that is left is a twentieth of the square of this.
            if not any_of(abs(pull * change) > 1e-6):
                break
    return -label * size


@jitable
def _survey(
    rule: Hyperparameters,
    table: Array,
    sums: Record,
    centres: Centres,
    dense: Array,
    rows: SparseRows,
    t: int,
) -> None:
    sums.surveyed += 1.0
    changed = False
    for e in range(rows.starts[t], rows.starts[t + 1]):
        slot = rows.slots[e]
        if not centres.survey(slot, rows.values[e], sums.surveyed):
            continue
        if not changed:
            turn(table, centres, dense, True)
        changed, column = True, centres.surveys[slot - centres.extent[0].first]
        if centres.toggle(slot):
            centre(
                rule,
                table,
                slot,
                column.average,
                max(column.high - column.average, column.average - column.low),
            )
        else:
            store_slot(table, slot, splat(0.0))
    if changed:
        turn(table, centres, dense, False)


@kernel
def run(
    rule: Hyperparameters,
    table: Array,
    totals: MixtureTotals,
    rows: SparseRows,
    targets: Array,
    weights: Array,
    scores: Array,
    space: RowScratch,
    centres: Centres,
) -> None:
    """Add each row's score to ``scores``, then learn from the row unless its weight is zero."""
    sums, has_columns = totals.sums[0], centres.extent[0].width > 0
    base, seen = baseline(rule, sums), sums.rows
    turn(table, centres, space.dense, False)
    for t in range(len(scores)):
        fetch_row_ahead(rows, targets, weights, scores, t)
        first, end = natural(rows.starts[t]), rows.starts[t + 1]
        mix, ridge, weight = shares(totals), rule.ridge(sums.seen), weights[t]
        # The slots to come are asked for in four goes: in one, they would have to queue for memory.
        centred = centres.extent[0].count
        quarter, groups = max(end - first - centred + 3, 0) // 4, (centred + WIDTH - 1) // WIDTH
        fetch_ahead(table, SLOT_SIZE, rows, first, quarter)
        if has_columns:
            share = weight / (sums.seen + weight) if weight else 0.0
            count = pad(rule, space, centres.take(rows, t, share, space.slots, space.values))
        else:
            count = take(rule, rows, first, end, space)
        fetch_ahead(table, SLOT_SIZE, rows, first + quarter, quarter)
        each, pull = weigh(rule, table, ridge, space, groups, count)
        fetch_ahead(table, SLOT_SIZE, rows, first + 2 * quarter, quarter)
        each += scores[t]
        mixed = sum_of(mix * each)
        scores[t] = base + mixed
        if weight == 0.0:
            fetch_ahead(table, SLOT_SIZE, rows, first + 3 * quarter, quarter)
            continue

        unit = _count(rule, sums, targets[t], weight)
        base = baseline(rule, sums)
        if unit == 0.0:
            continue
        each, mixed, target = base + each, base + mixed, targets[t]
        if unit != 1.0:
            each, mixed, target = each / unit, mixed / unit, target / unit
        slope = weight * rule.loss.slope(mixed, target)
        slopes = weight * unit * _implicit_slopes(rule.loss, each, target, weight * pull)
        fetch_ahead(table, SLOT_SIZE, rows, first + 3 * quarter, quarter)
        step(rule, table, ridge, slopes, slope, space, groups, count)

        regrets = slope * (mixed - each)
        sums.squares += sum_of(mix * regrets * regrets)
        store(totals.regrets, 0, _rebased(load(totals.regrets, 0) + regrets, sums.squares))
        sums.rows += 1.0
        if sums.rows <= _FIRST_ROWS or int(sums.rows) % _SURVEY_PERIOD == 0:
            _survey(rule, table, sums, centres, space.dense, rows, t)
    if sums.rows > seen:
        turn(table, centres, space.dense, True)


@jitable
def _rebased(regrets: Lanes, squares: float) -> Lanes:
    """The regrets less the largest of them, and no lower than the floor."""
    regrets = where(load(LANE_RATES, 0) > 0.0, regrets, -np.inf)
    return maximum(regrets - max_of(regrets), -_FLOOR * math.sqrt(1.0 + squares))
