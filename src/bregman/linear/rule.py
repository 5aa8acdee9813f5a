"""What the two learning loops share."""

from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jitable, part
from bregman.compiled.lanes import Lanes, maximum, minimum, prefetch
from bregman.linear.rows import Rows, natural
from bregman.losses import NamedLoss

# How many features ahead a slot is asked for: about two rows of a click log.
_AHEAD = 64


@part
class Rule(NamedTuple):
    """The settings of FTRL-Proximal. ``intercept`` is the slot of the constant feature, or -1."""

    loss: NamedLoss
    rate: float
    beta: float
    l1: float
    l2: float
    l2_per_row: float
    intercept: int

    def ridge(self, seen: float) -> float:
        """The L2 penalty after rows of total weight ``seen``."""
        return self.l2 + self.l2_per_row * seen

    def excess(self, z: Lanes) -> Lanes:
        """The soft threshold: the part of ``z`` beyond ±l1."""
        return z - maximum(minimum(z, self.l1), -self.l1)


@jitable
def fetch_ahead(table: Array, size: int, rows: Rows, entry: int, count: int) -> None:
    """Start loading the slots, of ``size`` floats, of ``count`` features that come soon after ``entry``."""
    ahead = natural(entry + _AHEAD)
    if ahead + count <= len(rows.slots):
        for i in range(count):
            prefetch(table, size * rows.slots[ahead + i])
