"""The inverse Hessian at one point, which turns a gradient into a velocity."""

from typing import NamedTuple, Self

import numpy as np

from bregman.checks import Array
from bregman.errors import NumericalError
from bregman.geometries import Geometry


class Metric(NamedTuple):
    """H⁻¹ = R Rᵀ. Unlike H, the root R stays finite at the edge of a geometry. A vector is a diagonal."""

    root: Array

    @classmethod
    def at(cls, geometry: Geometry, w: Array) -> Self:
        hessian = geometry.hessian(w)
        diagonal = hessian if hessian.ndim == 1 else np.diag(hessian)
        if not (diagonal > 0).all():
            i = int(np.argmin(diagonal > 0))
            raise NumericalError(
                f"The Hessian of {geometry} is {diagonal[i]} where w[{i}] is {w[i]:g}, so it has no inverse."
            )
        if hessian.ndim == 1:
            return cls(hessian**-0.5)
        # A coordinate of infinite curvature does not move.
        moving = np.ix_(*[np.isfinite(diagonal)] * 2)
        root = np.zeros_like(hessian)
        root[moving] = np.linalg.inv(np.linalg.cholesky(hessian[moving])).T
        return cls(root)

    @property
    def diagonal(self) -> Array:
        """The diagonal of H⁻¹."""
        return self.root**2 if self.root.ndim == 1 else np.sum(self.root**2, axis=1)

    @property
    def matrix(self) -> Array:
        """H⁻¹ in full."""
        return np.diag(self.diagonal) if self.root.ndim == 1 else self.root @ self.root.T

    def whiten(self, rows: Array) -> Array:
        """Rᵀg, for a vector or for each row."""
        return rows * self.root if self.root.ndim == 1 else rows @ self.root

    def velocity(self, g: Array) -> Array:
        """H⁻¹g."""
        return self.root * self.whiten(g) if self.root.ndim == 1 else self.root @ self.whiten(g)
