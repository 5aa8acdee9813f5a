"""Half the squared p-norm."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.errors import InputError
from bregman.geometries.base import Geometry, Region
from bregman.geometries.entropy import NEAR, power_series


@jitable
def p_norm(a: Array, p: float) -> float:
    """‖a‖ₚ, also where the powers would overflow or vanish."""
    size = vectors.max_norm(a)
    if size == 0.0 or size == np.inf or p == np.inf:
        return size
    powers = 0.0
    for i in range(len(a)):
        powers += (abs(a[i]) / size) ** p
    return float(size * powers ** (1.0 / p))


@jitable
def power_link(x: float, norm: float, p: float) -> float:
    """The derivative of ½‖·‖ₚ² in a coordinate ``x`` of a vector of that norm."""
    return math.copysign(norm * np.power(abs(x) / norm, p - 1.0), x) if norm != 0.0 else 0.0


@jitable
def _gradient(a: Array, p: float, out: Array) -> None:
    norm = p_norm(a, p)
    for i in range(len(a)):
        out[i] = power_link(a[i], norm, p)


@jitable
def _power_gap(u: float, w: float, p: float) -> float:
    """The divergence of |x|ᵖ/p."""
    if abs(u - w) < NEAR * abs(w):
        return float(abs(w) ** p * (p - 1.0) * power_series((u - w) / w, 2.0 - p))
    return float((abs(u) ** p - abs(w) ** p) / p - power_link(w, 1.0, p) * (u - w))


@jit_struct
class PNormStruct(NamedTuple):
    """The conjugate is the same potential with the dual exponent ``q``."""

    p: float
    q: float

    def potential(self, w: Array) -> float:
        norm = p_norm(w, self.p)
        return 0.5 * norm * norm

    def link(self, w: Array, out: Array) -> None:
        _gradient(w, self.p, out)

    def inverse_link(self, theta: Array, out: Array) -> None:
        _gradient(theta, self.q, out)

    def divergence(self, u: Array, w: Array) -> float:
        # F is a convex power of a sum of convex powers, so D is a sum of terms that cannot cancel.
        norm = p_norm(w, self.p)
        if norm <= 1e-30 * vectors.max_norm(u):
            return self.potential(u)
        inner, rise = 0.0, 0.0
        for i in range(len(w)):
            inner += _power_gap(u[i] / norm, w[i] / norm, self.p)
            rise += power_link(w[i] / norm, 1.0, self.p) * (u[i] - w[i]) / norm
        outer = _power_gap(1.0 + self.p * (inner + rise), 1.0, 2.0 / self.p) / self.p
        return norm * norm * max(inner + outer, 0.0)

    def divergence_from(self, u: Array, w: Array, link: Array) -> float:
        gap = self.potential(u) - self.potential(w)
        for i in range(len(w)):
            gap -= link[i] * (u[i] - w[i])
        return max(gap, 0.0)

    def dual_norm(self, g: Array) -> float:
        return p_norm(g, self.q)


class PNorm(Geometry):
    """F(w) = ½‖w‖ₚ², for weights of either sign.

    Parameters
    ----------
    p : float
        Above 1 and at most 2. It is Euclidean at 2, and favours sparse weights near 1.
    """

    symmetric = True
    p: float

    def __init__(self, p: float) -> None:
        p = checks.number(p, "p")
        if not 1 < p <= 2:
            raise InputError(f"p must be above 1 and at most 2, not {p:g}.")
        super().__init__(p=p)

    def struct(self, d: int) -> PNormStruct:
        return PNormStruct(self.p, self.p / (self.p - 1))

    def hessian(self, w: ArrayLike) -> Array:
        """Evaluate the Hessian of F.

        Parameters
        ----------
        w : array of shape (d,)
            A point within the geometry's limits.

        Returns
        -------
        ndarray of shape (d, d)
            The matrix. For p < 2 its diagonal is infinite where ``w`` is 0.
        """
        point, p = self.checked(w, "w"), self.p
        unit = point / np.abs(point).max() if point.any() else point
        unit = unit / (np.linalg.norm(unit, p) or 1.0)
        slope = np.sign(unit) * np.abs(unit) ** (p - 1)
        with np.errstate(divide="ignore"):
            return np.asarray((p - 1) * np.diag(np.abs(unit) ** (p - 2)) + (2 - p) * np.outer(slope, slope))

    def convexity(self, domain: Region) -> float:
        return self.p - 1

    def max_potential(self, domain: Region) -> float:
        corner = np.linalg.norm(np.abs(domain.extent()).max(axis=0), self.p)
        norm = min(float(corner), domain.mass, domain.length * domain.d ** (1 / self.p - 0.5))
        return float(norm * norm / 2)
