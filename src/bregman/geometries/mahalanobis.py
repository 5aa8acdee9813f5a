"""Half a squared norm with weights."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.errors import InputError
from bregman.geometries.base import Geometry, Region
from bregman.geometries.coordinatewise import coordinatewise_struct


@coordinatewise_struct
class DiagonalMetric(NamedTuple):
    diagonal: Array

    def potential_at(self, i: int, w: float) -> float:
        return float(0.5 * self.diagonal[i] * w * w)

    def link_at(self, i: int, w: float) -> float:
        return float(self.diagonal[i] * w)

    def inverse_link_at(self, i: int, theta: float) -> float:
        return float(theta / self.diagonal[i])

    def hessian_at(self, i: int, w: float) -> float:
        return float(self.diagonal[i])

    def divergence_at(self, i: int, u: float, w: float) -> float:
        return self.potential_at(i, u - w)

    def dual_norm(self, g: Array) -> float:
        size, squares = vectors.max_norm(g), 0.0
        for i in range(len(g) if size > 0.0 else 0):
            squares += (g[i] / size) ** 2 / self.diagonal[i]
        return size * math.sqrt(squares)


@jitable
def multiply(matrix: Array, a: Array, out: Array) -> None:
    """``out = matrix @ a``, where ``out`` is not ``a``."""
    for i in range(len(out)):
        out[i] = vectors.dot(matrix[i], a)


@jitable
def _length(factor: Array, a: Array) -> float:
    """‖factor @ a‖."""
    length = 0.0
    for i in range(len(a)):
        length = math.hypot(length, vectors.dot(factor[i], a))
    return length


@jit_struct
class FullMetric(NamedTuple):
    """A = RᵀR for R = ``root``, and A⁻¹ = SᵀS for S = ``inverse_root``."""

    matrix: Array
    inverse: Array
    root: Array
    inverse_root: Array
    scratch: Array

    def potential(self, w: Array) -> float:
        length = _length(self.root, w)
        return 0.5 * length * length

    def link(self, w: Array, out: Array) -> None:
        vectors.copy(w, self.scratch)
        multiply(self.matrix, self.scratch, out)

    def inverse_link(self, theta: Array, out: Array) -> None:
        vectors.copy(theta, self.scratch)
        multiply(self.inverse, self.scratch, out)

    def divergence(self, u: Array, w: Array) -> float:
        vectors.add_scaled(u, -1.0, w, self.scratch)
        return self.potential(self.scratch)

    def divergence_from(self, u: Array, w: Array, link: Array) -> float:
        return self.divergence(u, w)

    def dual_norm(self, g: Array) -> float:
        return _length(self.inverse_root, g)


class Mahalanobis(Geometry):
    """F(w) = ½ wᵀAw. Mirror descent is then gradient descent preconditioned by A⁻¹.

    Parameters
    ----------
    matrix_or_diagonal : array of shape (d, d) or (d,)
        A symmetric positive definite matrix A, or its diagonal. A diagonal A works on every domain.
    """

    matrix_or_diagonal: Array
    scales: Array
    """The eigenvalues of A, in the order of the coordinates if it is diagonal."""
    axes: Array
    """The eigenvectors, one to a row, if A is not diagonal."""
    _factors: tuple[Array, Array, Array, Array]

    def __init__(self, matrix_or_diagonal: ArrayLike) -> None:
        given = checks.finite(checks.floats(matrix_or_diagonal, "matrix_or_diagonal"), "matrix_or_diagonal")
        if not given.size or given.ndim == 0 or given.shape[1:] not in ((), given.shape[:1]):
            raise InputError(f"Give a square matrix or its diagonal, not an array of shape {given.shape}.")
        super().__init__(matrix_or_diagonal=given)
        self._set(size=len(given))
        diagonal = np.array(given if given.ndim == 1 else given.diagonal())
        if not (diagonal > 0).all():
            raise InputError(f"The diagonal must be positive, but it holds {diagonal.min()}.")
        if np.count_nonzero(given) == len(given):
            self._set(separable=True, symmetric=True, scales=diagonal)
        else:
            self._factor(given)

    def _factor(self, given: Array) -> None:
        sizes = np.sqrt(given.diagonal())
        if (np.abs(given - given.T) > 1e-6 * np.outer(sizes, sizes)).any():
            raise InputError("The matrix must be symmetric. (A + A.T) / 2 has the same quadratic form.")
        matrix = (given + given.T) / 2
        # Judged with a unit diagonal, so that the coordinates' units do not matter.
        least = np.linalg.eigvalsh(matrix / np.outer(sizes, sizes))[0]
        if least <= 1e-14 * len(matrix):
            raise InputError(
                "The matrix must be positive definite, but it is singular or has a negative eigenvalue. "
                "Add a multiple of the identity."
            )
        root = np.ascontiguousarray(np.linalg.cholesky(matrix).T)
        inverse_root = np.ascontiguousarray(np.linalg.inv(root).T)
        _, singular, axes = np.linalg.svd(root)
        self._set(scales=singular**2, axes=np.ascontiguousarray(axes))
        self._set(_factors=(matrix, inverse_root.T @ inverse_root, root, inverse_root))

    def struct(self, d: int) -> DiagonalMetric | FullMetric:
        self.check_size(d)
        return (
            DiagonalMetric(self.scales.copy()) if self.separable else FullMetric(*self._factors, np.empty(d))
        )

    def hessian(self, w: ArrayLike) -> Array:
        """Evaluate the Hessian of F, which is the same everywhere.

        Parameters
        ----------
        w : array of shape (d,)
            A point within the geometry's limits.

        Returns
        -------
        ndarray of shape (d,) or (d, d)
            A itself, as a vector if it is diagonal.
        """
        self.checked(w, "w", self.size)
        return (self.scales if self.separable else self._factors[0]).copy()

    def convexity(self, domain: Region) -> float:
        return 1.0

    def max_potential(self, domain: Region) -> float:
        return float(self.scales.max()) * domain.length * domain.length / 2
