"""The weights that a row's prediction amounts to. They are worked out only on demand."""

import numpy as np

from bregman.checks import Array
from bregman.forecasts.pooled.layout import CENTER, FENCE, LEARNERS, MEAN, MEDIAN
from bregman.forecasts.pooled.members import LEAST_MASS
from bregman.forecasts.pooled.moments import WILD
from bregman.forecasts.rows import Flags


def direct_weights(X: Array, notes: Array, pool: Array, shares: Array, trained: Flags) -> Array:
    """The weight that each forecast has in its own right. What is left of 1 falls to the row's median.

    ``pool`` has the learners' weights by row, forecaster and member, and ``shares`` the members' own by row.
    """
    distance, fence = np.abs(X - notes[:, CENTER, None]), notes[:, FENCE, None]
    counted = ((distance <= WILD * fence) & trained[:, None]).astype(float)
    # A member with a bias is the mean of the learners, moved.
    learners = shares[:, :LEARNERS] + shares[:, MEDIAN + 1 :].sum(axis=1, keepdims=True) / LEARNERS
    learners /= np.maximum(np.einsum("rf,rfm->rm", counted, pool), LEAST_MASS[:LEARNERS])
    even = shares[:, MEAN] / np.maximum(counted.sum(axis=1), 1.0)
    weights = counted * (np.einsum("rm,rfm->rf", learners, pool) + even[:, None])
    return np.asarray(weights * np.divide(fence, distance, out=np.ones_like(X), where=distance > fence))


def with_median(direct: Array, middles: Array) -> Array:
    """Give the rest to the forecasters who make up the median, in proportion to ``middles``."""
    rest = np.maximum(1.0 - direct.sum(axis=-1, keepdims=True), 0.0)
    with np.errstate(invalid="ignore"):
        return np.asarray(direct + rest * middles / middles.sum(axis=-1, keepdims=True))


def middles_of(X: Array, centers: Array) -> Array:
    """The nearest forecasts on each side of the center have half each. A row without forecasts has none."""
    out = np.zeros_like(X)
    for side in (X - centers[..., None], centers[..., None] - X):
        nearest = side == np.min(side, axis=-1, where=side >= 0, initial=np.inf, keepdims=True)
        out += nearest / np.maximum(nearest.sum(axis=-1, keepdims=True), 1)
    return out
