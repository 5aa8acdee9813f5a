"""Weights that sum to 1."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import Domain, checked_limits
from bregman.domains.maps.clip import box_map
from bregman.domains.maps.direct import EuclideanSimplex, Softmax
from bregman.domains.maps.multiplier import Constrained, Plane
from bregman.domains.vertices import SimplexVertex
from bregman.errors import InputError
from bregman.geometries import Entropy, Euclidean, Geometry

# Limits such as ten times 0.1 sum to 1 only up to rounding.
_ROUNDING = 1e-15


class Simplex(Domain):
    """Weights that sum to 1, each within its limits.

    Parameters
    ----------
    d : int
        The number of weights.
    lower, upper : float or array of shape (d,)
        Limits on each weight. A negative ``lower`` allows short positions, in a geometry that is defined there.
    """

    sums_to_one = True

    def __init__(self, d: int, *, lower: ArrayLike = 0, upper: ArrayLike = 1) -> None:
        low, high, d = checked_limits(lower, upper, checks.count(d, "d"))
        super().__init__(d=d, lower=checks.finite(low, "lower"), upper=high)
        self._set_limits(d, low, high)
        self._label(lower, upper)
        if self._is_empty():
            raise InputError(
                f"The domain is empty: weights must sum to 1, but the lower limits sum to "
                f"{self.lower.sum():g} and the upper limits to {self.upper.sum():g}."
            )

    def _is_empty(self) -> bool:
        return bool(self._spare < -_ROUNDING or self.upper.sum() < 1 - _ROUNDING)

    @property
    def _spare(self) -> float:
        """The mass left to place once every weight is at its lower limit."""
        return float(1 - self.lower.sum())

    @cached_property
    def plain(self) -> bool:
        """Whether the limits say no more than that weights are not negative."""
        return bool(not self.lower.any() and self.upper.min() >= 1)

    def extent(self) -> tuple[Array, Array]:
        upper = np.minimum(self.upper, self.lower + max(self._spare, 0.0))
        return np.clip(upper - (upper.sum() - 1), self.lower, upper), upper

    @property
    def diameter(self) -> float:
        return min(2**0.5 * max(self._spare, 0.0), super().diameter)

    @property
    def mass(self) -> float:
        return float(1 - 2 * self.lower.clip(max=0).sum())

    def _violation(self, w: Array) -> float:
        return float(abs(w.sum() - 1))

    def _mirror(self, geometry: Geometry) -> Any:
        if self.plain and isinstance(geometry, Entropy):
            return Softmax()
        if self.plain and isinstance(geometry, Euclidean):
            return EuclideanSimplex()
        # Clipping at a limit that the others imply would leave the multiplier, and so the links, undetermined.
        implied = self.upper >= self.lower + self._spare
        box = box_map(geometry, self.lower, np.where(implied, geometry.limits(self.d)[1], self.upper))
        return Constrained(box, Plane(np.ones(self.d), 1.0, True), np.empty(self.d))

    def vertex(self) -> SimplexVertex:
        spare = max(self._spare, 0.0)
        upper = np.minimum(self.upper, self.lower + spare)
        return SimplexVertex(np.array(self.lower), upper, np.minimum(self.upper - self.lower, spare), spare)
