"""Half a squared norm with weights."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.errors import IncompatibleError, InputError
from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_part


@coordinatewise_part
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


class Mahalanobis(Coordinatewise):
    """F(w) = ½ wᵀAw, for a diagonal A."""

    symmetric = True
    matrix_or_diagonal: Array

    def __init__(self, matrix_or_diagonal: ArrayLike) -> None:
        diagonal = checks.vector(matrix_or_diagonal, "the diagonal")
        if not (diagonal > 0).all():
            raise InputError(f"The diagonal must be positive, but it holds {diagonal.min()}.")
        super().__init__(matrix_or_diagonal=diagonal)

    def part(self, d: int) -> DiagonalMetric:
        if d != len(self.matrix_or_diagonal):
            raise IncompatibleError(f"{self} has {len(self.matrix_or_diagonal)} coordinates, not {d}.")
        return DiagonalMetric(np.array(self.matrix_or_diagonal))

    def convexity(self, domain: Region) -> float:
        return 1.0
