"""Hyperbolic entropy."""

import math
from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_struct


@coordinatewise_struct
class HyperbolicStruct(NamedTuple):
    beta: float

    def potential_at(self, i: int, w: float) -> float:
        return w * self.link_at(i, w) - math.hypot(w, self.beta)

    def link_at(self, i: int, w: float) -> float:
        return math.asinh(w / self.beta)

    def inverse_link_at(self, i: int, theta: float) -> float:
        return float(self.beta * np.sinh(theta))

    def hessian_at(self, i: int, w: float) -> float:
        return 1.0 / math.hypot(w, self.beta)

    def dual_norm(self, g: Array) -> float:
        return vectors.max_norm(g)


class Hyperbolic(Coordinatewise):
    """F(w) = Σ w asinh(w/β) − √(w² + β²), for weights of either sign.

    Parameters
    ----------
    beta : float
        Steps add to weights much smaller than this, and multiply those much larger.
    """

    symmetric = True
    beta: float

    def __init__(self, beta: float) -> None:
        super().__init__(beta=checks.positive(beta, "beta"))

    def struct(self, d: int) -> HyperbolicStruct:
        return HyperbolicStruct(self.beta)

    def convexity(self, domain: Region) -> float:
        return 1.0 / (domain.mass + self.beta * domain.d)

    def max_potential(self, domain: Region) -> float:
        return domain.length * domain.length / (2 * self.beta) - self.beta * domain.d
