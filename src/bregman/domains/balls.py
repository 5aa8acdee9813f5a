"""Balls around the origin."""

from typing import Any, ClassVar

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import Domain
from bregman.domains.maps.clip import box_map
from bregman.domains.maps.direct import EuclideanL1, EuclideanL2
from bregman.domains.maps.multiplier import Constrained, L1Constraint, L2Constraint, Plane
from bregman.domains.vertices import ClippedL2Vertex, L1Vertex, L2Vertex
from bregman.errors import IncompatibleError
from bregman.geometries import Euclidean, Geometry, Mahalanobis
from bregman.geometries.coordinatewise import divergences


class Ball(Domain):
    """The vectors whose norm is at most ``radius``. A geometry on w ≥ 0 uses that part of the ball."""

    order: ClassVar[int]
    radius: float

    def __init__(self, d: int, radius: float = 1) -> None:
        super().__init__(d=checks.count(d, "d"), radius=checks.positive(radius, "radius"))
        self._set_limits(self.d, -np.inf, np.inf)

    def extent(self) -> tuple[Array, Array]:
        return np.maximum(self.lower, -self.radius), np.minimum(self.upper, self.radius)

    @property
    def diameter(self) -> float:
        return 2 * self.radius

    @property
    def mass(self) -> float:
        return float(self.radius * self.d ** (1 - 1 / self.order))

    @property
    def length(self) -> float:
        return self.radius

    def _violation(self, w: Array) -> float:
        return float(np.linalg.norm(w / self.radius, self.order) - 1)

    def _is_empty(self) -> bool:
        return self._violation(np.clip(0.0, self.lower, self.upper)) > 0


class L2Ball(Ball):
    """The vectors of ``d`` numbers with ‖w‖₂ ≤ ``radius``.

    Parameters
    ----------
    d : int
        The number of coordinates.
    radius : float
        The largest norm. A geometry on w ≥ 0 uses that part of the ball.
    """

    order = 2

    def _mirror(self, geometry: Geometry) -> Any:
        if isinstance(geometry, Euclidean):
            return EuclideanL2(self.radius)
        if not geometry.separable:
            raise IncompatibleError(
                f"{geometry} has no projection onto {self}. Use Euclidean(), or an L1Ball."
            )
        box = box_map(geometry, self.lower, self.upper)
        return Constrained(box, L2Constraint(box, self.radius), np.empty(self.d))

    def _rotated(self, geometry: Mahalanobis) -> Domain:
        return self

    def vertex(self) -> L2Vertex | ClippedL2Vertex:
        if self.whole:
            return L2Vertex(self.radius)
        return ClippedL2Vertex(self.radius, np.array(self.lower), np.array(self.upper))


class L1Ball(Ball):
    """The vectors of ``d`` numbers with ‖w‖₁ ≤ ``radius``.

    Parameters
    ----------
    d : int
        The number of coordinates.
    radius : float
        The largest norm. A geometry on w ≥ 0 uses that part of the ball.
    """

    order = 1

    def _mirror(self, geometry: Geometry) -> Any:
        if isinstance(geometry, Euclidean):
            return EuclideanL1(self.radius)
        constraint: L1Constraint | Plane
        if geometry.symmetric and self.whole:
            constraint = L1Constraint(self.radius)
        elif not self.lower.any() and np.isinf(self.upper).all():
            constraint = Plane(np.ones(self.d), self.radius, False)
        else:
            raise IncompatibleError(
                f"{geometry} has no projection onto an L1Ball, which needs a geometry that is symmetric in "
                "each sign or is defined on w ≥ 0. Use Euclidean() or Entropy(), or a Simplex."
            )
        return Constrained(box_map(geometry, self.lower, self.upper), constraint, np.empty(self.d))

    def vertex(self) -> L1Vertex:
        return L1Vertex(self.radius, self.whole)

    def _chords(self, geometry: Geometry, anchor: Array, tilt: Array) -> float:
        # A convex function is largest at a vertex, which differs from the origin in one coordinate.
        origin, *ends = (
            divergences(geometry, u, anchor) - tilt * (u - anchor) for u in (np.zeros(self.d), *self.extent())
        )
        return float(origin.sum() + np.max(ends - origin)) if np.isfinite(origin).all() else np.inf
