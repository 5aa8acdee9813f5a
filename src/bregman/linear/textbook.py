"""FTRL-Proximal at a given rate (McMahan et al. 2013), touching only the features that a row has.

A slot holds z and r, the root of the summed squared gradients. The weight is −soft(z, l1)/k, where
k = (β + r)/rate + l2. A gradient g takes r to √(r² + g²), and adds g − σw to z, σ being the growth of k.
"""

import numpy as np

from bregman.checks import Array
from bregman.compiled import kernel
from bregman.compiled.lanes import WIDTH, load, splat, sqrt, store, sum_of
from bregman.linear.rows import Rows, Slots, natural
from bregman.linear.rule import Rule, fetch_ahead

SLOT_SIZE = 2
ROOT = 1
# The one total: the weight of the rows learnt from.
SEEN, TOTALS = 0, 1


def scratch(longest: int) -> tuple[Array, Slots]:
    """Working space for rows of at most ``longest`` values."""
    size = (longest // WIDTH + 3) * WIDTH
    return np.zeros((4, size)), np.zeros(size, np.int32)


@kernel
def run(
    rule: Rule,
    table: Array,
    totals: Array,
    rows: Rows,
    targets: Array,
    weights: Array,
    scores: Array,
    space: tuple[Array, Slots],
) -> None:
    """Add each row's score to ``scores``, then learn from the row unless its weight is zero."""
    buffers, places = space
    zs, roots, xs, ws = buffers[0], buffers[1], buffers[2], buffers[3]
    per_rate = 1.0 / rule.rate
    for t in range(len(scores)):
        # The row's state is gathered, so that roots and quotients are taken eight at a time.
        size = 0
        for e in range(natural(rows.starts[t]), rows.starts[t + 1]):
            fetch_ahead(table, SLOT_SIZE, rows, e)
            place, x = natural(SLOT_SIZE * rows.slots[e]), rows.values[e]
            if abs(x) > 0.0:
                places[size], zs[size], roots[size], xs[size] = place, table[place], table[place + ROOT], x
                size = natural(size + 1)
        if rule.intercept >= 0:
            place = SLOT_SIZE * rule.intercept
            places[size], zs[size], roots[size], xs[size] = place, table[place], table[place + ROOT], 1.0
            size += 1
        store(xs, size, splat(0.0))

        ridge = rule.ridge(totals[SEEN])
        products = splat(0.0)
        for i in range(0, size, WIDTH):
            w = -rule.excess(load(zs, i)) / ((rule.beta + load(roots, i)) * per_rate + ridge)
            store(ws, i, w)
            products += w * load(xs, i)
        scores[t] += sum_of(products)
        if weights[t] == 0.0:
            continue

        totals[SEEN] += weights[t]
        slope = weights[t] * rule.loss.slope(scores[t], targets[t])
        if slope == 0.0:
            continue
        for i in range(0, size, WIDTH):
            g, root = slope * load(xs, i), load(roots, i)
            grown = sqrt(root * root + g * g)
            store(zs, i, load(zs, i) + g - (grown - root) * per_rate * load(ws, i))
            store(roots, i, grown)
        for i in range(size):
            place = natural(places[i])
            table[place], table[place + ROOT] = zs[i], roots[i]
