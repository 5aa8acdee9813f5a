"""Tempered (Tsallis) entropy."""

import math
from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jitable
from bregman.errors import InputError
from bregman.geometries.base import Region
from bregman.geometries.coordinatewise import Coordinatewise, coordinatewise_struct
from bregman.geometries.entropy import NEAR, power_series
from bregman.geometries.pnorm import p_norm


@jitable
def tempered_log(w: float, tau: float) -> float:
    """(w^(1−τ) − 1)/(1−τ), which is ln w at τ = 1."""
    log = np.log(w)
    return float(log if tau == 1.0 else np.expm1((1.0 - tau) * log) / (1.0 - tau))


@jitable
def tempered_exp(theta: float, tau: float) -> float:
    """The inverse of ``tempered_log``: 0 below its range, and infinite above."""
    if tau == 1.0:
        return float(np.exp(theta))
    x = (1.0 - tau) * theta
    return float(np.exp((-np.inf if x <= -1.0 else math.log1p(x)) / (1.0 - tau)))


@coordinatewise_struct
class TemperedStruct(NamedTuple):
    tau: float

    def potential_at(self, i: int, w: float) -> float:
        product = w * tempered_log(w, self.tau) if w > 0.0 else 0.0
        return (product - w + 1.0) / (2.0 - self.tau)

    def link_at(self, i: int, w: float) -> float:
        return tempered_log(w, self.tau)

    def inverse_link_at(self, i: int, theta: float) -> float:
        return tempered_exp(theta, self.tau)

    def hessian_at(self, i: int, w: float) -> float:
        return float(np.power(w, -self.tau))

    def divergence_at(self, i: int, u: float, w: float) -> float:
        order = 2.0 - self.tau
        if w == 0.0:
            return (
                0.0
                if u == 0.0
                else np.inf
                if order <= 1.0
                else float(np.power(u, order)) / order / (order - 1)
            )
        # D is homogeneous, which keeps it accurate at any scale.
        if u > 2.0 * w:
            ratio = w / u
            unit = self.link_at(i, ratio) * (ratio - 1.0) - self.potential_at(i, ratio)
            return float(np.power(u, order)) * unit
        x = (u - w) / w
        unit = power_series(x, self.tau) if abs(x) < NEAR else self.potential_at(i, u / w)
        return float(np.power(w, order)) * unit

    def dual_norm(self, g: Array) -> float:
        return p_norm(g, (2.0 - self.tau) / (1.0 - self.tau) if self.tau < 1.0 else np.inf)


class Tempered(Coordinatewise):
    """The geometry on w ≥ 0 whose link is (w^(1−τ) − 1)/(1−τ) and whose Hessian is w^(−τ).

    Parameters
    ----------
    tau : float
        From 0 up to, but not including, 2. It is Euclidean at 0, entropy at 1, and nears Burg's at 2.
        Below 1 a weight can reach 0 exactly. Above 1 the link is bounded above.
    """

    tau: float

    def __init__(self, tau: float) -> None:
        tau = checks.number(tau, "tau")
        if not 0 <= tau < 2:
            raise InputError(f"tau must be at least 0 and below 2, not {tau:g}. Burg() is the limit at 2.")
        super().__init__(tau=tau)

    def struct(self, d: int) -> TemperedStruct:
        return TemperedStruct(self.tau)

    def limits(self, d: int) -> tuple[float, float]:
        return 0.0, np.inf

    def convexity(self, domain: Region) -> float:
        return float(domain.mass**-self.tau)
