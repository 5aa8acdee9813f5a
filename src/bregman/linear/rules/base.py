"""What the two learning loops share."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable
from bregman.compiled.lanes import WIDTH, Lanes, load, maximum, minimum, prefetch, where
from bregman.linear.rows import Slots, SparseRows, natural
from bregman.losses import NamedLoss

# How many features ahead a slot is asked for: about two rows of a click log.
_AHEAD = 96
_LANES = np.arange(float(WIDTH))


@jit_struct
class Hyperparameters(NamedTuple):
    """The settings of FTRL-Proximal. ``intercept`` is the slot of the constant feature, or -1.

    ``penalized`` says whether there is any penalty, which is quicker to test for each feature than a float is.
    """

    loss: NamedLoss
    rate: float
    beta: float
    l1: float
    l2: float
    l2_per_row: float
    intercept: int
    penalized: bool

    def ridge(self, seen: float) -> float:
        """The L2 penalty after rows of total weight ``seen``."""
        return self.l2 + self.l2_per_row * seen

    def excess(self, z: Lanes) -> Lanes:
        """The soft threshold: the part of ``z`` beyond ±l1."""
        return z - maximum(minimum(z, self.l1), -self.l1) if self.penalized else z


@jitable
def fetch_ahead(table: Array, size: int, rows: SparseRows, entry: int, count: int) -> None:
    """Start loading ``count`` features that come soon after ``entry``, and their slots of ``size`` floats."""
    ahead = natural(entry + _AHEAD)
    if ahead + count <= len(rows.slots):
        for i in range(count):
            prefetch(table, size * rows.slots[ahead + i])
    for e in range(ahead, ahead + count, WIDTH):
        prefetch(rows.values, e)
        prefetch(rows.slots, e + 2 * _AHEAD)


@jitable
def fetch_row_ahead(rows: SparseRows, targets: Array, weights: Array, scores: Array, t: int) -> None:
    """The same for what each row has one of. Busy with the table, the processor would not fetch it in time."""
    prefetch(rows.starts, t + WIDTH)
    prefetch(targets, t + WIDTH)
    prefetch(weights, t + WIDTH)
    prefetch(scores, t + WIDTH)


@jitable
def last_group(rule: Hyperparameters, rows: SparseRows, first: int, end: int, slots: Slots) -> Lanes:
    """The values of a row's last features, the intercept, and then zeros. ``slots`` takes their slots."""
    for lane in range(WIDTH):
        slots[lane] = rows.slots[natural(first) + lane] if first + lane < end else max(rule.intercept, 0)
    lanes, left, constant = load(_LANES, 0), float(end - first), 1.0 if rule.intercept >= 0 else 0.0
    return where(lanes < left, load(rows.values, first), where(lanes == left, constant, 0.0))
