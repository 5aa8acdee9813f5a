"""Domains that limit each coordinate on its own."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.domains.base import Domain, checked_limits
from bregman.domains.maps.clip import box_map
from bregman.domains.vertices import BoxVertex
from bregman.geometries import Geometry, Mahalanobis


class Rectangle(Domain):
    """A domain with limits and no other constraint."""

    def _mirror(self, geometry: Geometry) -> Any:
        return box_map(geometry, self.lower, self.upper)

    def vertex(self) -> BoxVertex:
        return BoxVertex(np.array(self.lower), np.array(self.upper))


class Reals(Rectangle):
    """All vectors of ``d`` numbers.

    Parameters
    ----------
    d : int
        The number of coordinates.
    """

    def __init__(self, d: int) -> None:
        super().__init__(d=checks.count(d, "d"))
        self._set_limits(self.d, -np.inf, np.inf)

    def _rotated(self, geometry: Mahalanobis) -> Domain:
        return self

    def within(self, geometry: Geometry) -> Self:
        self._refuse_to_narrow(geometry, "an Orthant, a Simplex or a Box within those limits")
        return self


class Orthant(Rectangle):
    """All vectors of ``d`` numbers that are not negative.

    Parameters
    ----------
    d : int
        The number of coordinates.
    """

    def __init__(self, d: int) -> None:
        super().__init__(d=checks.count(d, "d"))
        self._set_limits(self.d, 0.0, np.inf)


class Box(Rectangle):
    """The vectors with ``lower ≤ w ≤ upper``.

    Parameters
    ----------
    lower, upper : float or array of shape (d,)
        The limits, which may be infinite. A number stands for every coordinate; two make an interval.
    """

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        low, high, d = checked_limits(lower, upper, None)
        super().__init__(lower=low, upper=high)
        self._set_limits(d, low, high)
        self._label(lower, upper)

    def within(self, geometry: Geometry) -> Self:
        self._refuse_to_narrow(geometry, "a box within those limits")
        return self
