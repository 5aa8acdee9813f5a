"""The round loop. ``run`` and ``update`` both call it, so they cannot drift apart."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import kernel, vectors
from bregman.compiled.lanes import WIDTH, load, splat, stir, store
from bregman.compiled.status import BAD_LOSS, OK, OVERFLOW
from bregman.losses import LossPart
from bregman.rules.base import PAID, ROUNDS, RulePart, Sums
from bregman.rules.sight import look_at


class Books(NamedTuple):
    """What the loop keeps beside the rule. ``state`` is the buffer that holds the rule's state and the sums."""

    state: Array
    sums: Sums
    backup: Array
    digest: Array


@kernel
def fingerprint(X: Array, y: Array, out: Array) -> None:
    """The digest that ``play`` leaves for the same data."""
    digest = splat(0.0)
    for t in range(len(X)):
        digest = stir(stir(digest, look_at(X[t], X[t], 1.0).trace), splat(y[t]))
    store(out, 0, digest)


@kernel
def play(
    rule: RulePart, loss: LossPart, l2: float, X: Array, y: Array, books: Books, record: Array, history: Array
) -> int:
    """Play a round for each row. ``record`` takes the predictions and losses, ``history`` any weights.

    Return 0, or undo everything and return ``rows * status + row``.
    """
    if not len(X):
        return OK
    w, sums, last = rule.weights, books.sums, len(X) - 1
    vectors.copy(books.state, books.backup)
    digest, sight = splat(0.0), rule.look(X[0])
    for t in range(len(X)):
        digest = stir(stir(digest, sight.trace), splat(y[t]))
        if len(history):
            vectors.copy(w, history[t])
        x, p = X[t], sight.prediction
        value, slope = loss.value(p, y[t]), loss.slope(p, y[t])
        paid = slope * p
        if l2 > 0.0:
            for i in range(0, len(x), WIDTH):
                store(sums.latest, i, slope * load(x, i) + l2 * load(w, i))
            x, slope, penalty = sums.latest, 1.0, l2 * vectors.dot(w, w)
            value, paid, sight = value + 0.5 * penalty, paid + penalty, look_at(x, w, 1.0)
        record[0, t], record[1, t] = p, value

        status = BAD_LOSS
        if np.isfinite(paid * 0.0 + value * 0.0 + y[t]):
            sums.ledger[ROUNDS] += 1.0
            sums.ledger[PAID] += paid
            status, sight = rule.follow(x, slope, paid, sight, X[min(t + 1, last)], sums)
        if t == last or l2 > 0.0 or len(history):
            rule.settle(sums)
        if t == last and status == OK:
            sound = np.isfinite(sums.ledger[PAID]) and vectors.all_finite(sums.gradients)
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
