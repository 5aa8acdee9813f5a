"""Burg's entropy, the log barrier."""

import math
from typing import NamedTuple

import numpy as np

from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_struct
from bregman.geometries.entropy import NEAR, power_series


@coordinatewise_struct
class BurgStruct(NamedTuple):
    unused: int = 0

    def potential_at(self, i: int, w: float) -> float:
        return float(-np.log(w))

    def link_at(self, i: int, w: float) -> float:
        return -1.0 / w if w > 0.0 else -np.inf

    def inverse_link_at(self, i: int, theta: float) -> float:
        return np.inf if theta >= 0.0 else -1.0 / theta

    def hessian_at(self, i: int, w: float) -> float:
        return 1.0 / w / w if w > 0.0 else np.inf

    def divergence_at(self, i: int, u: float, w: float) -> float:
        if u == 0.0 or w == 0.0:
            return 0.0 if u == w else np.inf
        x = (u - w) / w
        if abs(x) < NEAR:
            return power_series(x, 2.0)
        return x - (math.log1p(x) if abs(x) < 0.5 else math.log(u) - math.log(w))


class Burg(Coordinatewise):
    """F(w) = −Σ ln w, for w > 0. The divergence is Itakura and Saito's.

    It suits Poisson likelihoods and log wealth. The link −1/w is negative, so on an unbounded domain a
    large step can leave its range.
    """

    def __init__(self) -> None:
        super().__init__()

    def struct(self, d: int) -> BurgStruct:
        return BurgStruct()

    def limits(self, d: int) -> tuple[float, float]:
        return 0.0, np.inf

    def convexity(self, domain: Region) -> float:
        return float(domain.extent()[1].max() ** -2.0)
