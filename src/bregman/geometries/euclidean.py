"""Half the squared Euclidean norm."""

from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled.lanes import WIDTH, load, splat, sum_of
from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_struct


@coordinatewise_struct
class EuclideanStruct(NamedTuple):
    unused: int = 0

    def potential_at(self, i: int, w: float) -> float:
        return 0.5 * w * w

    def link_at(self, i: int, w: float) -> float:
        return w

    def inverse_link_at(self, i: int, theta: float) -> float:
        return theta

    def hessian_at(self, i: int, w: float) -> float:
        return 1.0

    def divergence_at(self, i: int, u: float, w: float) -> float:
        return self.potential_at(i, u - w)

    def divergence_from(self, u: Array, w: Array, link: Array) -> float:
        squares = splat(0.0)
        for i in range(0, len(w), WIDTH):
            step = load(u, i) - load(w, i)
            squares += step * step
        return 0.5 * sum_of(squares)


class Euclidean(Coordinatewise):
    """F(w) = ½‖w‖². The link is the identity, and mirror descent is projected gradient descent."""

    symmetric = True

    def __init__(self) -> None:
        super().__init__()

    def struct(self, d: int) -> EuclideanStruct:
        return EuclideanStruct()

    def convexity(self, domain: Region) -> float:
        return 1.0

    def max_potential(self, domain: Region) -> float:
        return domain.length * domain.length / 2
