"""The best fixed decision in hindsight."""

from typing import NamedTuple

from bregman import losses
from bregman.checks import Array
from bregman.domains import Domain
from bregman.errors import IncompatibleError
from bregman.losses import LossPart


class Best(NamedTuple):
    """A decision, its total loss, and a proven limit on how far that is above the least."""

    point: Array
    value: float
    gap: float


def best_fixed(X: Array, y: Array, loss: LossPart, l2: float, domain: Domain) -> Best:
    """Minimize Σ loss(⟨w, x⟩, y) + (l2/2)‖w‖² over the rows, for ``w`` in ``domain``."""
    if losses.kind_of(loss) != losses.LINEAR or l2:
        raise IncompatibleError("The best fixed decision is known for linear losses only.")
    value, point = domain.linear_minimum(X.sum(axis=0))
    return Best(point, value, 0.0)
