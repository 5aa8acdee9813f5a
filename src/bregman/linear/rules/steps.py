"""One row's features under the default rule: gathering them, their score at each rate, and their step."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import (
    WIDTH,
    Lanes,
    load,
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
from bregman.linear.rows import Slots, SparseRows, natural
from bregman.linear.rules.base import Hyperparameters, last_group
from bregman.linear.rules.centring import Centres

RATES = 0.01 * 3.0 ** np.arange(6)
SLOT_SIZE = WIDTH
ROOT, SCALE = 6, 7
# A value counts in full up to this multiple of the feature's scale, and no further.
CLIP = 4.0

LANE_RATES, _LANES = np.append(RATES, [0.0, 0.0]), np.arange(float(WIDTH))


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
    memory = aligned(6 * room + (columns + WIDTH + 2) * SLOT_SIZE - WIDTH, zeroed=False)
    return RowScratch(memory[6 * room :], np.empty(room, np.int32), *memory[: 6 * room].reshape(6, room))


@jitable
def take(rule: Hyperparameters, rows: SparseRows, first: int, end: int, space: RowScratch) -> int:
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
def pad(rule: Hyperparameters, space: RowScratch, count: int) -> int:
    """`take` for a row whose ``count`` features are in place."""
    last, lanes = count // WIDTH * WIDTH, load(_LANES, 0)
    for at in range(count, last + WIDTH):
        space.slots[natural(at)] = rule.intercept
    known = load(space.values, last) if count > last else splat(0.0)
    store(space.values, last, where(lanes < count - last, known, where(lanes == count - last, 1.0, 0.0)))
    return count + 1


@jitable
def turn(table: Array, centres: Centres, dense: Array, back: bool) -> None:
    """Copy the slots of the centred columns to ``dense``, or ``back``."""
    count = centres.extent[0].count
    for k in range(count if back else (count + WIDTH - 1) // WIDTH * WIDTH):
        at = natural(k // WIDTH * SLOT_SIZE * WIDTH + k % WIDTH)
        # The padding of the last group has no values, so any slot will do for it.
        slot = natural(SLOT_SIZE * centres.slots[min(k, count - 1)])
        for field in range(SLOT_SIZE):
            if back:
                table[slot + field] = dense[at + WIDTH * field]
            else:
                dense[at + WIDTH * field] = table[slot + field]


@jitable
def centre(rule: Hyperparameters, table: Array, slot: int, mean: float, scale: float) -> None:
    """Measure a feature from ``mean`` in units of ``scale``. The intercept takes up the difference in the scores."""
    own, constant = SLOT_SIZE * slot, SLOT_SIZE * rule.intercept
    shift, ratio = mean / table[own + SCALE], scale / table[own + SCALE]
    effects = rule.excess(load_slot(table, slot)) / (rule.beta + table[own + ROOT])
    effects = where(load(LANE_RATES, 0) > 0.0, effects, 0.0)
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
def _damping(size: float, ridge: float) -> Lanes:
    """The share of each rate's step that the ridge leaves."""
    return 1.0 / (1.0 + ridge * size * load(LANE_RATES, 0))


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
def weigh(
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
    rates = load(LANE_RATES, 0)
    return where(rates > 0.0, -rates * (parts + others), 0.0), rates * pulls


@jitable
def step(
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
