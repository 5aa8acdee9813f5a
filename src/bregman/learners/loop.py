"""The round loop. ``run`` and ``update`` both call it, so they cannot drift apart."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel, vectors
from bregman.compiled.lanes import WIDTH, Lanes, load, prefetch, splat, stir, store, sum_of
from bregman.compiled.status import BAD_LOSS, OK, OVERFLOW
from bregman.losses import LossPart
from bregman.rules.base import RulePart

ROUNDS, PAID = range(2)
# Far enough ahead, in floats, to hide the wait for memory behind a round's arithmetic.
_AHEAD = 512


class Books(NamedTuple):
    """What the loop keeps beside the rule. ``state`` is the whole buffer, which holds the next two."""

    state: Array
    ledger: Array
    gradient_sum: Array
    backup: Array
    gradient: Array
    digest: Array


@jitable
def _trace(so_far: Lanes, values: Lanes) -> Lanes:
    """A sum that also depends on the order of its terms."""
    return so_far * (1.0 + 2.0**-20) + values


@kernel
def fingerprint(X: Array, y: Array, out: Array) -> None:
    """The digest that ``play`` leaves for the same data."""
    digest = splat(0.0)
    for t in range(len(X)):
        x, trace = X[t], splat(0.0)
        for i in range(0, len(x), WIDTH):
            trace = _trace(trace, load(x, i))
        digest = stir(stir(digest, trace), splat(y[t]))
    store(out, 0, digest)


@kernel
def play(
    rule: RulePart, loss: LossPart, l2: float, X: Array, y: Array, books: Books, record: Array, history: Array
) -> int:
    """Play a round for each row. ``record`` takes the predictions and losses, ``history`` any weights.

    Return 0, or undo everything and return ``rows * status + row``.
    """
    w, g = rule.weights, books.gradient
    vectors.copy(books.state, books.backup)
    digest = splat(0.0)
    for t in range(len(X)):
        x, products, trace = X[t], splat(0.0), splat(0.0)
        for i in range(0, len(x), WIDTH):
            prefetch(x, i + _AHEAD)
            values = load(x, i)
            products += values * load(w, i)
            trace = _trace(trace, values)
        digest = stir(stir(digest, trace), splat(y[t]))
        if len(history):
            vectors.copy(w, history[t])

        p = sum_of(products)
        slope = loss.slope(p, y[t])
        penalty = l2 * vectors.dot(w, w) if l2 > 0.0 else 0.0
        paid = slope * p + penalty
        record[0, t], record[1, t] = p, loss.value(p, y[t]) + 0.5 * penalty
        # A NaN or infinity anywhere in the row has reached p, even through a weight of 0.
        status = OK if np.isfinite(paid * 0.0 + record[1, t] * 0.0 + y[t]) else BAD_LOSS
        if status == OK:
            for i in range(0, len(x), WIDTH):
                gradient = slope * load(x, i)
                if l2 > 0.0:
                    gradient += l2 * load(w, i)
                store(g, i, gradient)
                store(books.gradient_sum, i, load(books.gradient_sum, i) + gradient)
            books.ledger[ROUNDS] += 1.0
            books.ledger[PAID] += paid
            status = rule.step(g, paid)
        if status == OK and t == len(X) - 1:
            sound = np.isfinite(books.ledger[PAID]) and vectors.all_finite(books.gradient_sum)
            status = OK if sound and vectors.all_finite(w) else OVERFLOW
        if status != OK:
            vectors.copy(books.backup, books.state)
            return len(X) * status + t
    store(books.digest, 0, digest)
    return OK


@kernel
def lean(rule: RulePart, hint: Array, books: Books) -> int:
    """Apply a hint after ``play``. If it fails, undo that round too."""
    status = rule.lean(hint)
    if status == OK and not vectors.all_finite(rule.weights):
        status = OVERFLOW
    if status != OK:
        vectors.copy(books.backup, books.state)
    return status
