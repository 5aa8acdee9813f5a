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
    sqrt,
    store,
    sum_of,
    where,
    with_lane,
)
from bregman.compiled.slots import load_pairs, load_slot, store_slot
from bregman.compiled.vectors import exp
from bregman.linear.rows import Record, Records, Slots, SparseRows, natural, record_type
from bregman.linear.rules.base import Hyperparameters, fetch_ahead, fetch_row_ahead, last_group, on_a_line
from bregman.linear.rules.centring import Centres
from bregman.losses import HINGE, LOGISTIC, PINBALL, SQUARED, NamedLoss

RATES = 0.01 * 3.0 ** np.arange(6)
SLOT_SIZE = WIDTH
ROOT, SCALE = 6, 7
# A value counts in full up to this multiple of the feature's scale, and no further.
CLIP = 4.0

# The weight of all rows and of each class, the targets' mean and variance, and the sum of the squared regrets.
# Then how many rows have been learnt from, and how many of those were surveyed for centring.
SUMS = record_type(np.float64, "seen positive negative target_mean variance squares rows surveyed")
# As it is saved, one vector holds those sums and a second the regret against each rate.
TOTALS_SIZE = 2 * WIDTH

_RATES, _LANES = np.append(RATES, [0.0, 0.0]), np.arange(float(WIDTH))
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


class RowScratch(NamedTuple):
    """A row's features side by side, so that what each needs once, not once a rate, is done eight at a time.

    The centred columns come first. Every row has them, so for the length of a run their slots are kept in ``dense``,
    turned so that a vector holds one float of eight columns.
    """

    dense: Array
    slots: Slots
    values: Array
    roots: Array
    scales: Array
    steps: Array
    scaled: Array
    gains: Array


def scratch(longest: int, columns: int) -> RowScratch:
    """Working space for rows of at most ``longest`` values, and for so many centred ``columns``."""
    # An odd number of cache lines keeps the arrays from evicting one another.
    room = ((longest + columns) // WIDTH + 2 | 1) * WIDTH
    memory = on_a_line(np.empty(6 * room + (columns + WIDTH + 2) * SLOT_SIZE))
    return RowScratch(memory[6 * room :], np.empty(room, np.int32), *memory[: 6 * room].reshape(6, room))


@jitable
def shares(totals: MixtureTotals) -> Lanes:
    """The share of each rate in the mixture."""
    regrets = where(load(_RATES, 0) > 0.0, load(totals.regrets, 0), -np.inf)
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
def _take(rule: Hyperparameters, rows: SparseRows, first: int, end: int, space: RowScratch) -> int:
    """Copy a row and its intercept, pad them with absent features, and return how many they are."""
    groups = natural(end - first) // WIDTH
    for group in range(groups):
        store_slot(space.values, group, load(rows.values, first + WIDTH * group))
        for lane in range(WIDTH):
            space.slots[natural(WIDTH * group) + lane] = rows.slots[natural(first + WIDTH * group) + lane]
    store_slot(
        space.values,
        groups,
        last_group(rule, rows, first + WIDTH * groups, end, space.slots[WIDTH * groups :]),
    )
    return natural(end - first + (rule.intercept >= 0))


@jitable
def _pad(rule: Hyperparameters, space: RowScratch, count: int) -> int:
    """`_take` for a row whose ``count`` features are in place."""
    last, lanes = count // WIDTH * WIDTH, load(_LANES, 0)
    for at in range(count, last + WIDTH):
        space.slots[natural(at)] = rule.intercept
    known = load(space.values, last) if count > last else splat(0.0)
    store(space.values, last, where(lanes < count - last, known, where(lanes == count - last, 1.0, 0.0)))
    return count + 1


@jitable
def _turn(table: Array, centres: Centres, dense: Array, back: bool) -> None:
    """Copy the slots of the centred columns to ``dense``, or ``back``."""
    count = centres.extent[0].count
    for k in range((count + WIDTH - 1) // WIDTH * WIDTH):
        for field in range(SLOT_SIZE):
            at = natural((k // WIDTH * SLOT_SIZE + field) * WIDTH + k % WIDTH)
            if not back:
                dense[at] = table[SLOT_SIZE * centres.slots[k] + field] if k < count else 0.0
            elif k < count:
                table[SLOT_SIZE * centres.slots[k] + field] = dense[at]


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
            _turn(table, centres, dense, True)
        changed, column = True, centres.surveys[slot - centres.extent[0].first]
        if centres.toggle(slot):
            centre(rule, table, slot, column.mean, max(column.high - column.mean, column.mean - column.low))
        else:
            store_slot(table, slot, splat(0.0))
    if changed:
        _turn(table, centres, dense, False)


@jitable
def centre(rule: Hyperparameters, table: Array, slot: int, mean: float, scale: float) -> None:
    """Measure a feature from ``mean`` in units of ``scale``. The intercept takes up the difference in the scores."""
    own, constant = SLOT_SIZE * slot, SLOT_SIZE * rule.intercept
    shift, ratio = mean / table[own + SCALE], scale / table[own + SCALE]
    effects = rule.excess(load_slot(table, slot)) / (rule.beta + table[own + ROOT])
    effects = where(load(_RATES, 0) > 0.0, effects, 0.0)
    moved = effects * shift * (rule.beta + table[constant + ROOT])
    store_slot(table, rule.intercept, load_slot(table, rule.intercept) + moved)
    root = table[own + ROOT] * ratio
    store_slot(
        table, slot, with_lane(with_lane(effects * ratio * (rule.beta + root), ROOT, root), SCALE, scale)
    )


@jitable
def _after(space: RowScratch, first: int) -> RowScratch:
    """The features from ``first`` on. A loop that counts from zero needs no test for a negative index."""
    _, slots, values, roots, scales, steps, scaled, gains = space
    rest = values[first:], roots[first:], scales[first:], steps[first:], scaled[first:], gains[first:]
    return RowScratch(space.dense, slots[first:], *rest)


@jitable
def _damping(step: float, ridge: float) -> Lanes:
    """The share of each rate's step that the ridge leaves."""
    return 1.0 / (1.0 + ridge * step * load(_RATES, 0))


@jitable
def _dense_duals(rule: Hyperparameters, ridge: float, space: RowScratch, group: int, rate: int) -> Lanes:
    """What the penalties leave of z, for eight centred columns at one rate."""
    z = load_slot(space.dense, SLOT_SIZE * group + rate)
    if not rule.penalized:
        return z
    damping: Lanes = 1.0 + ridge * load_slot(space.steps, group) * RATES[rate]
    return rule.excess(z) / damping


@jitable
def _weigh_dense(rule: Hyperparameters, ridge: float, space: RowScratch, groups: int) -> Lanes:
    """The centred columns' part in the score at each rate, but for the rate itself."""
    a = b = c = d = e = f = parts = splat(0.0)
    for group in range(groups):
        gains = load_slot(space.gains, group)
        a = a + gains * _dense_duals(rule, ridge, space, group, 0)
        b = b + gains * _dense_duals(rule, ridge, space, group, 1)
        c = c + gains * _dense_duals(rule, ridge, space, group, 2)
        d = d + gains * _dense_duals(rule, ridge, space, group, 3)
        e = e + gains * _dense_duals(rule, ridge, space, group, 4)
        f = f + gains * _dense_duals(rule, ridge, space, group, 5)
    for rate, total in enumerate((a, b, c, d, e, f)):
        parts = with_lane(parts, rate, sum_of(total))
    return parts


@jitable
def _weigh(
    rule: Hyperparameters, table: Array, ridge: float, space: RowScratch, groups: int, count: int
) -> tuple[Lanes, Lanes]:
    """The row's score at each rate, and how far a unit slope would move it. So many ``groups`` are dense."""
    pulls, parts, others = splat(0.0), splat(0.0), splat(0.0)
    for group in range((count + WIDTH - 1) // WIDTH):
        if group < groups:
            roots = load_slot(space.dense, SLOT_SIZE * group + ROOT)
            scales = load_slot(space.dense, SLOT_SIZE * group + SCALE)
        else:
            roots, scales = load_pairs(table, space.slots, WIDTH * group, SLOT_SIZE)
        x, steps = load_slot(space.values, group), 1.0 / (rule.beta + roots)
        scaled = where(abs(x) > 0.0, minimum(maximum(x / scales, -CLIP), CLIP), 0.0)
        store_slot(space.roots, group, roots)
        store_slot(space.scales, group, maximum(abs(x), scales))
        store_slot(space.steps, group, steps)
        store_slot(space.scaled, group, scaled)
        store_slot(space.gains, group, steps * scaled)
        pulls += steps * minimum(scaled * scaled, 1.0)
    pulls = splat(0.0 if ridge else sum_of(pulls))
    if groups:
        parts = _weigh_dense(rule, ridge, space, groups)
    for i in range(WIDTH * groups if ridge else 0):
        pulls += space.steps[i] * min(space.scaled[i] ** 2, 1.0) * _damping(space.steps[i], ridge)
    space = _after(space, WIDTH * groups)
    for i in range(count - WIDTH * groups):
        part = rule.excess(load_slot(table, space.slots[i]))
        if rule.penalized and ridge:
            damping = _damping(space.steps[i], ridge)
            part *= damping
            pulls += space.steps[i] * min(space.scaled[i] ** 2, 1.0) * damping
        # Two sums in turn, so that each addition need not wait for the last.
        parts, others = others, parts + space.gains[i] * part
    rates = load(_RATES, 0)
    return where(rates > 0.0, -rates * (parts + others), 0.0), rates * pulls


@jitable
def _step(
    rule: Hyperparameters,
    table: Array,
    ridge: float,
    slopes: Lanes,
    slope: float,
    space: RowScratch,
    groups: int,
    count: int,
) -> None:
    """Update the row's features. If a scale grows, the weights grow to match, so that the score is kept."""
    for group in range((count + WIDTH - 1) // WIDTH):
        roots, scaled = load_slot(space.roots, group), load_slot(space.scaled, group)
        growth, scaled = maximum(abs(scaled), 1.0), minimum(maximum(scaled, -1.0), 1.0)
        grown = sqrt(roots * roots + (slope * scaled) * (slope * scaled))
        store_slot(space.roots, group, grown)
        store_slot(space.scaled, group, scaled)
        store_slot(space.gains, group, (grown - roots) * load_slot(space.steps, group) * growth)
        store_slot(space.values, group, growth - 1.0)
    each = space.dense[len(space.dense) - WIDTH :]
    store(each, 0, slopes)
    for group in range(groups):
        scaled, gains = load_slot(space.scaled, group), load_slot(space.gains, group)
        growth = load_slot(space.values, group)
        for rate in range(6):
            z = load_slot(space.dense, SLOT_SIZE * group + rate)
            moves = growth * rule.excess(z) + gains * _dense_duals(rule, ridge, space, group, rate)
            store_slot(space.dense, SLOT_SIZE * group + rate, z + scaled * each[rate] + moves)
        store_slot(space.dense, SLOT_SIZE * group + ROOT, load_slot(space.roots, group))
        store_slot(space.dense, SLOT_SIZE * group + SCALE, load_slot(space.scales, group))
    space = _after(space, WIDTH * groups)
    for i in range(count - WIDTH * groups):
        z, gain = load_slot(table, space.slots[i]), splat(space.gains[i])
        if rule.penalized and ridge:
            gain *= _damping(space.steps[i], ridge)
        z = z + space.scaled[i] * slopes + (space.values[i] + gain) * rule.excess(z)
        # One store, since a load that spans several has to wait for them all to retire.
        z = with_lane(with_lane(z, ROOT, space.roots[i]), SCALE, space.scales[i])
        store_slot(table, space.slots[i], z)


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
    _turn(table, centres, space.dense, False)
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
            count = _pad(rule, space, centres.take(rows, t, share, space.slots, space.values))
        else:
            count = _take(rule, rows, first, end, space)
        fetch_ahead(table, SLOT_SIZE, rows, first + quarter, quarter)
        each, pull = _weigh(rule, table, ridge, space, groups, count)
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
        _step(rule, table, ridge, slopes, slope, space, groups, count)

        regrets = slope * (mixed - each)
        sums.squares += sum_of(mix * regrets * regrets)
        store(totals.regrets, 0, _rebased(load(totals.regrets, 0) + regrets, sums.squares))
        sums.rows += 1.0
        if sums.rows <= _FIRST_ROWS or int(sums.rows) % _SURVEY_PERIOD == 0:
            _survey(rule, table, sums, centres, space.dense, rows, t)
    if sums.rows > seen:
        _turn(table, centres, space.dense, True)


@jitable
def _rebased(regrets: Lanes, squares: float) -> Lanes:
    """The regrets less the largest of them, and no lower than the floor."""
    regrets = where(load(_RATES, 0) > 0.0, regrets, -np.inf)
    return maximum(regrets - max_of(regrets), -_FLOOR * math.sqrt(1.0 + squares))
