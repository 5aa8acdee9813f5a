"""Negative entropy."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman.checks import Array
from bregman.compiled import jitable, vectors
from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_struct

NEAR = 1e-3
"""Within this relative distance a divergence would cancel, and its series is exact to rounding."""


@jitable
def power_series(x: float, tau: float) -> float:
    """D(1 + x, 1) for small x, where the Hessian is w^(−τ)."""
    return x * x / 2 * (1.0 - tau * x / 3 * (1.0 - (tau + 1.0) * x / 4 * (1.0 - (tau + 2.0) * x / 5)))


@jitable
def relative_entropy(u: float, w: float) -> float:
    """u ln(u/w) − u + w, with 0 ln 0 = 0, and without cancellation where u is close to w."""
    if u == 0.0:
        return w
    if abs(u - w) >= 0.5 * w:
        return float(u * (np.log(u) - np.log(w)) - u + w)
    x = (u - w) / w
    if abs(x) < NEAR:
        return w * power_series(x, 1.0)
    return w * ((1.0 + x) * math.log1p(x) - x)


@coordinatewise_struct
class EntropyStruct(NamedTuple):
    unused: int = 0

    def potential_at(self, i: int, w: float) -> float:
        return w * math.log(w) - w if w > 0.0 else 0.0

    def link_at(self, i: int, w: float) -> float:
        return float(np.log(w))

    def inverse_link_at(self, i: int, theta: float) -> float:
        return float(np.exp(theta))

    def hessian_at(self, i: int, w: float) -> float:
        return 1.0 / w if w > 0.0 else np.inf

    def divergence_at(self, i: int, u: float, w: float) -> float:
        return relative_entropy(u, w)

    def dual_norm(self, g: Array) -> float:
        return vectors.max_norm(g)


class Entropy(Coordinatewise):
    """F(w) = Σ w ln w − w, for w ≥ 0. Steps multiply the weights.

    On a simplex the divergence is Kullback-Leibler's and the mirror map is the softmax.
    """

    def __init__(self) -> None:
        super().__init__()

    def struct(self, d: int) -> EntropyStruct:
        return EntropyStruct()

    def limits(self, d: int) -> tuple[float, float]:
        return 0.0, np.inf

    def convexity(self, domain: Region) -> float:
        return 1.0 / domain.mass

    def conjugate(self, theta: ArrayLike, domain: Region | None = None) -> float:
        """Evaluate the conjugate, the largest value of ⟨θ, w⟩ − F(w), but 1 less on a ``Simplex``.

        There it is the conjugate of Σ w ln w, which is ``potential(w)`` + 1 because the weights sum to 1.

        Parameters
        ----------
        theta : array of shape (d,)
            A dual point θ.
        domain : Domain, optional
            The set that w is kept to. By default, every point where F is defined.

        Returns
        -------
        float
            Σ exp θ without a domain, and ln Σ exp θ on a simplex without limits.
        """
        return super().conjugate(theta, domain) - (domain is not None and domain.sums_to_one)
