"""FTRL-Proximal at a given rate (McMahan et al. 2013), touching only the features that a row has.

A slot holds z and r, the root of the summed squared gradients. The weight is −soft(z, l1)/k, where
k = (β + r)/rate + l2. A gradient g takes r to √(r² + g²), and adds g − σw to z, σ being the growth of k.
"""

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH, Lanes, load, splat, sqrt, sum_of, where
from bregman.compiled.slots import load_pairs, load_slot, store_pairs, store_slot
from bregman.linear.rows import Records, Slots, SparseRows, natural, record_type
from bregman.linear.rules.base import Hyperparameters, fetch_ahead, fetch_row_ahead, last_group

SLOT_SIZE = 2
ROOT = 1
# The one total is the weight of the rows learnt from.
SUMS = record_type(np.float64, "seen")
TOTALS_SIZE = 1

# Between scoring and learning, each group of eight features keeps its z, r, w and x.
_KEPT = 4


def name_totals(saved: Array) -> Records:
    """A view of the totals as they are saved."""
    return saved.view(SUMS)


def scratch(longest: int) -> tuple[Array, Slots]:
    """Working space for rows of at most ``longest`` values: what each group keeps, and the last one's slots."""
    return aligned((longest // WIDTH + 2) * _KEPT * WIDTH - WIDTH, zeroed=False), np.empty(WIDTH, np.int32)


@jitable
def _weigh(
    rule: Hyperparameters, state: tuple[Lanes, Lanes], x: Lanes, ridge: float, kept: Array, group: int
) -> Lanes:
    """Eight features' parts in the score."""
    z, root = state
    x = where(abs(x) > 0.0, x, 0.0)
    w = -rule.excess(z) / ((rule.beta + root) * (1.0 / rule.rate) + ridge)
    store_slot(kept, _KEPT * group, z)
    store_slot(kept, _KEPT * group + 1, root)
    store_slot(kept, _KEPT * group + 2, w)
    store_slot(kept, _KEPT * group + 3, x)
    return w * x


@jitable
def _step(rule: Hyperparameters, slope: float, kept: Array, group: int) -> tuple[Lanes, Lanes]:
    """Eight features' new z and r."""
    z, root = load_slot(kept, _KEPT * group), load_slot(kept, _KEPT * group + 1)
    w, g = load_slot(kept, _KEPT * group + 2), slope * load_slot(kept, _KEPT * group + 3)
    grown = sqrt(root * root + g * g)
    return z + g - (grown - root) * (1.0 / rule.rate) * w, grown


@kernel
def run(
    rule: Hyperparameters,
    table: Array,
    totals: Records,
    rows: SparseRows,
    targets: Array,
    weights: Array,
    scores: Array,
    space: tuple[Array, Slots],
) -> None:
    """Add each row's score to ``scores``, then learn from the row unless its weight is zero."""
    kept, last_slots = space
    for t in range(len(scores)):
        fetch_row_ahead(rows, targets, weights, scores, t)
        first, end = natural(rows.starts[t]), rows.starts[t + 1]
        groups, ridge, parts = natural(end - first) // WIDTH, rule.ridge(totals[0].seen), splat(0.0)
        for group in range(groups):
            e = first + WIDTH * group
            fetch_ahead(table, SLOT_SIZE, rows, e, WIDTH)
            parts += _weigh(
                rule, load_pairs(table, rows.slots, e, SLOT_SIZE), load(rows.values, e), ridge, kept, group
            )
        e = first + WIDTH * groups
        fetch_ahead(table, SLOT_SIZE, rows, e, WIDTH)
        x = last_group(rule, rows, e, end, last_slots)
        scores[t] += sum_of(
            parts + _weigh(rule, load_pairs(table, last_slots, 0, SLOT_SIZE), x, ridge, kept, groups)
        )
        if weights[t] == 0.0:
            continue

        totals[0].seen += weights[t]
        slope = weights[t] * rule.loss.slope(scores[t], targets[t])
        if slope == 0.0:
            continue
        # The padding writes its old state back, so it goes first.
        z, root = _step(rule, slope, kept, groups)
        store_pairs(table, last_slots, 0, z, root)
        for group in range(groups):
            z, root = _step(rule, slope, kept, group)
            store_pairs(table, rows.slots, first + WIDTH * group, z, root)
