"""The Fermi-Dirac entropy, which keeps each weight between two limits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jitable
from bregman.errors import InputError
from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_struct
from bregman.geometries.entropy import relative_entropy


@jitable
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0.0 else 0.0


@coordinatewise_struct
class FermiDiracStruct(NamedTuple):
    lower: Array
    upper: Array

    def potential_at(self, i: int, w: float) -> float:
        return _x_log_x(w - self.lower[i]) + _x_log_x(self.upper[i] - w)

    def link_at(self, i: int, w: float) -> float:
        return float(np.log(w - self.lower[i]) - np.log(self.upper[i] - w))

    def inverse_link_at(self, i: int, theta: float) -> float:
        # Measured from the nearer limit, where the precision is needed.
        odds = math.exp(-abs(theta))
        margin = (self.upper[i] - self.lower[i]) * odds / (1.0 + odds)
        return float(self.upper[i] - margin if theta > 0.0 else self.lower[i] + margin)

    def hessian_at(self, i: int, w: float) -> float:
        return float(1.0 / (w - self.lower[i]) + 1.0 / (self.upper[i] - w))

    def divergence_at(self, i: int, u: float, w: float) -> float:
        lower, upper = self.lower[i], self.upper[i]
        return relative_entropy(u - lower, w - lower) + relative_entropy(upper - u, upper - w)


class FermiDirac(Coordinatewise):
    """F(w) = Σ (w − lower) ln(w − lower) + (upper − w) ln(upper − w). The link is the log odds.

    Parameters
    ----------
    lower, upper : float or array of shape (d,)
        Finite limits, which the weights approach but never pass.
    """

    lower: Array | float
    upper: Array | float

    def __init__(self, lower: ArrayLike = 0, upper: ArrayLike = 1) -> None:
        low = checks.finite(checks.floats(lower, "lower"), "lower")
        high = checks.finite(checks.floats(upper, "upper"), "upper")
        shapes = {low.shape, high.shape} - {()}
        if len(shapes) > 1 or max(low.ndim, high.ndim) > 1 or (0,) in shapes:
            raise InputError(
                f"lower and upper must be numbers or vectors of one length, but their shapes are "
                f"{low.shape} and {high.shape}."
            )
        if not (low < high).all():
            raise InputError(f"lower must be below upper, but they are {low} and {high}.")
        super().__init__(lower=low, upper=high)
        self._set(size=shapes.pop()[0] if shapes else None)

    def struct(self, d: int) -> FermiDiracStruct:
        return FermiDiracStruct(*self.limits(d))

    def limits(self, d: int) -> tuple[Array, Array]:
        self.check_size(d)
        return np.full(d, self.lower), np.full(d, self.upper)

    def convexity(self, domain: Region) -> float:
        return float(4 / np.max(np.subtract(self.upper, self.lower)))
