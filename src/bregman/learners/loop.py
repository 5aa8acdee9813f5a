"""The round loop. ``run`` and ``update`` both call it, so they cannot drift apart."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import kernel, vectors
from bregman.compiled.lanes import splat, stir, store
from bregman.compiled.status import BAD_LOSS, OK, OVERFLOW
from bregman.learners.row_stats import scan_row
from bregman.learners.rule import RuleStruct, Sums
from bregman.losses import LossStruct


class LoopBuffers(NamedTuple):
    """The buffer that holds the rule's state and the sums, room for a copy of it, and the data's checksum."""

    state: Array
    sums: Sums
    backup: Array
    digest: Array


@kernel
def play(
    rule: RuleStruct,
    loss: LossStruct,
    l2: float,
    X: Array,
    y: Array,
    hints: Array | None,
    buffers: LoopBuffers,
    record: Array,
    history: Array,
) -> int:
    """Play a round for each row. ``record`` takes the predictions and losses, ``history`` any weights.

    Return 0, or restore any backup and return ``rows * status + row``.
    """
    if not len(X):
        return OK
    w, sums, totals, last = rule.weights, buffers.sums, buffers.sums.totals[0], len(X) - 1
    vectors.copy(buffers.state, buffers.backup)
    digest, stats = splat(0.0), rule.scan_row(X[0])
    for t in range(len(X)):
        digest = stir(stir(digest, stats.checksum), splat(y[t]))
        if len(history):
            vectors.copy(w, history[t])
        record[0, t], upcoming = stats.prediction, X[min(t + 1, last)]
        value, x, slope, linear_loss, stats = rule.linearize(loss, l2, X[t], y[t], stats, sums.latest)
        record[1, t] = value

        status = BAD_LOSS
        if np.isfinite(linear_loss * 0.0 + value * 0.0 + y[t]):
            totals.rounds += 1.0
            totals.linear_loss += linear_loss
            status, stats = rule.update(x, slope, linear_loss, stats, upcoming, sums)
        # Numba compiles this branch only where there are hints, so other rules need no apply_hint.
        if hints is not None:  # noqa: SIM102
            if status == OK:
                status, stats = rule.apply_hint(hints[t]), rule.scan_row(upcoming)
        if t == last or l2 > 0.0 or len(history):
            rule.finalize(sums)
        if t == last and status == OK:
            sound = np.isfinite(totals.linear_loss) and vectors.all_finite(sums.gradients)
            status = OK if sound and vectors.all_finite(w) else OVERFLOW
        if status != OK:
            vectors.copy(buffers.backup, buffers.state[: len(buffers.backup)])
            return len(X) * status + t
    store(buffers.digest, 0, digest)
    return OK


@kernel
def fingerprint(X: Array, y: Array, out: Array) -> None:
    """The digest that ``play`` leaves for the same data."""
    digest = splat(0.0)
    for t in range(len(X)):
        digest = stir(stir(digest, scan_row(X[t], X[t], 1.0).checksum), splat(y[t]))
    store(out, 0, digest)
