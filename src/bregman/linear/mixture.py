"""The default rule: FTRL-Proximal at six rates at once, on features divided by their largest size so far.

A slot is one cache line and one vector: z for each rate, the root r of the summed squared gradients,
which the rates share, and the feature's scale. Each rate learns from its own score, by an implicit step
that cannot overshoot. The six scores are averaged under exponential weights, so the model stays linear.

Scores start from a baseline, which is the running log-odds or mean of the targets. In regression, steps
are in units of the targets' running spread.
"""

import math

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel
from bregman.compiled.lanes import WIDTH, Lanes, load, max_of, maximum, minimum, splat, store, sum_of, where
from bregman.compiled.slots import load_slot, store_slot
from bregman.compiled.vectors import exp
from bregman.linear.rows import Rows, natural
from bregman.linear.rule import Rule, fetch_ahead
from bregman.losses import HINGE, LOGISTIC, PINBALL, SQUARED, NamedLoss

RATES = 0.01 * 3.0 ** np.arange(6)
SLOT_SIZE = WIDTH
ROOT, SCALE = 6, 7
# A value counts in full up to this multiple of the feature's scale, and no further.
REACH = 4.0

# The totals: the weight of all rows and of each class, the targets' mean and variance, the sum of the
# squared regrets, and in the second vector the regret against each rate.
SEEN, POSITIVE, NEGATIVE, MEAN, VARIANCE, SQUARES = range(6)
REGRETS, TOTALS = WIDTH, 2 * WIDTH

_RATES = np.append(RATES, [0.0, 0.0])
_LANES = np.arange(float(WIDTH))
# No rate's share falls below e⁻¹² of the best one's, so it can come back when the stream changes.
_FLOOR = 12.0
# A quantile ignores how far an outlier lies, so its baseline and spread count at most so many spreads.
_OUTLIER = 20.0

Space = tuple[Array, Array]


def scratch(longest: int) -> Space:
    """Working space for rows of at most ``longest`` values: each one's part in the scores, and its scaled value."""
    return np.empty((longest + 1) * WIDTH), np.empty(longest + 1)


@jitable
def shares(totals: Array) -> Lanes:
    """The share of each rate in the mixture."""
    regrets = where(load(_RATES, 0) > 0.0, load(totals, REGRETS), -np.inf)
    odds = exp(regrets * (1.0 / math.sqrt(1.0 + totals[SQUARES])))
    return odds * (1.0 / sum_of(odds))


@jitable
def baseline(rule: Rule, totals: Array) -> float:
    """The score of a row before any weight is counted."""
    if rule.loss.kind == LOGISTIC and rule.intercept >= 0:
        return math.log(totals[POSITIVE] + 0.5) - math.log(totals[NEGATIVE] + 0.5)
    return float(totals[MEAN])


@jitable
def _count(rule: Rule, totals: Array, target: float, weight: float) -> float:
    """Add a row to the totals, and return the unit in which its step is measured."""
    totals[SEEN] += weight
    if rule.loss.kind == LOGISTIC or rule.loss.kind == HINGE:
        totals[POSITIVE if target > 0.0 else NEGATIVE] += weight
        return 1.0
    share, gap = weight / totals[SEEN], target - totals[MEAN]
    if rule.loss.kind == PINBALL and totals[VARIANCE] > 0.0:
        bound = _OUTLIER * math.sqrt(totals[VARIANCE])
        gap = min(max(gap, -bound), bound)
    square = gap * gap
    if rule.intercept >= 0:
        totals[MEAN] += share * gap
        square *= 1.0 - share
    totals[VARIANCE] += share * (square - totals[VARIANCE])
    return math.sqrt(totals[VARIANCE])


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
            miss = 1.0 / (1.0 + exp(minimum(margins + pull * size, 700.0)))
            size += (miss - size) / (1.0 + pull * miss * (1.0 - miss))
    return -label * size


@jitable
def _weigh(
    rule: Rule, table: Array, slot: int, x: float, ridge: float, space: Space, i: int
) -> tuple[Lanes, Lanes]:
    """A feature's part in each score, over minus the rate, and in how far a unit slope moves it, over the rate."""
    root, scale = table[SLOT_SIZE * slot + ROOT], table[SLOT_SIZE * slot + SCALE]
    # Without a ridge, one division serves every rate.
    steps = 1.0 / (rule.beta + root + ridge * load(_RATES, 0)) if ridge else splat(1.0 / (rule.beta + root))
    part = rule.excess(load_slot(table, slot)) * steps
    store_slot(space[0], i, part)
    scaled = space[1][i] = min(max(x / scale, -REACH), REACH)
    return part * scaled, steps * min(scaled * scaled, 1.0)


@jitable
def _step(
    rule: Rule, table: Array, slot: int, x: float, slopes: Lanes, slope: float, space: Space, i: int
) -> None:
    """Update one feature. If its scale grows, its weights grow to match, so that the score is kept."""
    root, scale = table[SLOT_SIZE * slot + ROOT], table[SLOT_SIZE * slot + SCALE]
    z, part = load_slot(table, slot), load_slot(space[0], i)
    growth, scaled = max(abs(space[1][i]), 1.0), min(max(space[1][i], -1.0), 1.0)
    z, part, scale = z + (growth - 1.0) * rule.excess(z), growth * part, max(scale, abs(x))
    slopes, slope = slopes * scaled, slope * scaled
    grown, lane = math.sqrt(root * root + slope * slope), load(_LANES, 0)
    # One store, since a load that spans several has to wait for them all to retire.
    z = z + slopes + (grown - root) * part
    store_slot(table, slot, where(lane == float(ROOT), grown, where(lane == float(SCALE), scale, z)))


@kernel
def run(
    rule: Rule,
    table: Array,
    totals: Array,
    rows: Rows,
    targets: Array,
    weights: Array,
    scores: Array,
    space: Space,
) -> None:
    """Add each row's score to ``scores``, then learn from the row unless its weight is zero."""
    base = baseline(rule, totals)
    for t in range(len(scores)):
        first, end = natural(rows.starts[t]), rows.starts[t + 1]
        mix, ridge = shares(totals), rule.ridge(totals[SEEN])
        each, pull = splat(0.0), splat(0.0)
        for e in range(first, end):
            fetch_ahead(table, SLOT_SIZE, rows, e, 1)
            x = rows.values[e]
            if abs(x) > 0.0:
                score, step = _weigh(rule, table, natural(rows.slots[e]), x, ridge, space, natural(e - first))
                each += score
                pull += step
        if rule.intercept >= 0:
            score, step = _weigh(rule, table, rule.intercept, 1.0, ridge, space, end - first)
            each += score
            pull += step
        rates = load(_RATES, 0)
        each, pull = scores[t] - where(rates > 0.0, rates * each, 0.0), rates * pull
        mixed = sum_of(mix * each)
        scores[t] = base + mixed
        weight = weights[t]
        if weight == 0.0:
            continue

        unit = _count(rule, totals, targets[t], weight)
        base = baseline(rule, totals)
        if unit == 0.0:
            continue
        each, mixed, target = (base + each) / unit, (base + mixed) / unit, targets[t] / unit
        slope = weight * rule.loss.slope(mixed, target)
        slopes = weight * unit * _implicit_slopes(rule.loss, each, target, weight * pull)
        for e in range(first, end):
            x = rows.values[e]
            if abs(x) > 0.0:
                _step(
                    rule,
                    table,
                    natural(rows.slots[e]),
                    x,
                    slopes,
                    slope,
                    space,
                    natural(e - first),
                )
        if rule.intercept >= 0:
            _step(rule, table, rule.intercept, 1.0, slopes, slope, space, end - first)

        regrets = slope * (mixed - each)
        totals[SQUARES] += sum_of(mix * regrets * regrets)
        store(totals, REGRETS, _rebased(load(totals, REGRETS) + regrets, totals[SQUARES]))


@jitable
def _rebased(regrets: Lanes, squares: float) -> Lanes:
    """The regrets less the largest of them, and no lower than the floor."""
    regrets = where(load(_RATES, 0) > 0.0, regrets, -np.inf)
    return maximum(regrets - max_of(regrets), -_FLOOR * math.sqrt(1.0 + squares))
