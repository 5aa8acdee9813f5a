"""The mirror map onto a box."""

from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.roots import find_root, unless_close
from bregman.compiled.status import OK, OUT_OF_RANGE, OVERFLOW
from bregman.errors import IncompatibleError
from bregman.geometries import Geometry
from bregman.geometries.coordinatewise import CoordinatewiseStruct
from bregman.geometries.pnorm import PNormStruct, p_norm, power_link


@jit_struct
class Clip(NamedTuple):
    """For a coordinate-wise geometry: invert the link, then clip."""

    geometry: CoordinatewiseStruct
    lower: Array
    upper: Array

    def point_at(self, i: int, theta: float) -> float:
        return self.clipped(i, self.geometry.inverse_link_at(i, theta))

    def clipped(self, i: int, w: float) -> float:
        lower, upper = self.lower[i], self.upper[i]
        return float(lower if w < lower else upper if w > upper else w)

    def points(self, theta: Array, w: Array) -> None:
        self.geometry.inverse_link(theta, w)
        for i in range(len(w)):
            w[i] = self.clipped(i, w[i])

    def apply(self, theta: Array, w: Array) -> int:
        status = OK
        self.points(theta, w)
        for i in range(len(w)):
            if not np.isfinite(w[i]):
                status = self.failure_code(i, w[i])
            elif self.lower[i] == self.upper[i]:
                # Any finite link serves a coordinate that cannot move, and the true one may be infinite.
                theta[i] = 0.0
            elif w[i] == self.lower[i]:
                theta[i] = max(theta[i], self.geometry.link_at(i, w[i]))
            elif w[i] == self.upper[i]:
                theta[i] = min(theta[i], self.geometry.link_at(i, w[i]))
        return status

    def failure_code(self, i: int, w: float) -> int:
        """Why a coordinate is not finite."""
        return OUT_OF_RANGE if np.isfinite(self.geometry.link_at(i, w)) else OVERFLOW

    def derivative(self, link: Array, w: Array, direction: Array, out: Array) -> None:
        for i in range(len(w)):
            free = self.lower[i] < w[i] < self.upper[i]
            out[i] = direction[i] / max(self.geometry.hessian_at(i, w[i]), 1e-280) if free else 0.0


@jit_struct
class NormEquation(NamedTuple):
    """By how much the point's norm exceeds the one assumed, which is ``factor`` times ``guess``."""

    box: "NormClip"
    theta: Array
    w: Array
    guess: float

    def residual(self, factor: float) -> float:
        self.box.place(self.theta, factor * self.guess, self.w)
        return unless_close(p_norm(self.w, self.box.geometry.p) / self.guess - factor, factor, 1e-15)


@jit_struct
class NormClip(NamedTuple):
    """For the p-norm, which is coordinate-wise once ‖w‖ₚ is known. On a ``cone`` every limit is 0 or infinite."""

    geometry: PNormStruct
    lower: Array
    upper: Array
    cone: bool

    def place(self, theta: Array, norm: float, w: Array) -> None:
        for i in range(len(w)):
            w[i] = min(max(power_link(theta[i], norm, self.geometry.q), self.lower[i]), self.upper[i])

    def apply(self, theta: Array, w: Array) -> int:
        for i in range(len(w)):
            w[i] = theta[i] if (self.upper[i] > 0.0 if theta[i] > 0.0 else self.lower[i] < 0.0) else 0.0
        norm = p_norm(w, self.geometry.q)
        if norm > 0.0 and not self.cone:
            norm *= find_root(NormEquation(self, theta, w, norm), np.inf)
        if not (np.isfinite(norm) and vectors.all_finite(theta)):
            vectors.fill(w, np.nan)
            return OVERFLOW
        self.place(theta, norm, w)
        norm = norm if self.cone else p_norm(w, self.geometry.p)
        for i in range(len(w)):
            # A weight that has only underflowed to a limit of 0 keeps its link.
            if w[i] == self.lower[i]:
                theta[i] = max(theta[i], power_link(w[i], norm, self.geometry.p))
            if w[i] == self.upper[i]:
                theta[i] = min(theta[i], power_link(w[i], norm, self.geometry.p))
        return OK

    def points(self, theta: Array, w: Array) -> None:
        self.apply(theta, w)

    def derivative(self, link: Array, w: Array, direction: Array, out: Array) -> None:
        """Where no limit binds."""
        q = self.geometry.q
        norm = max(p_norm(link, q), 1e-300)
        along = (2.0 - q) * vectors.dot(w, direction) / norm
        for i in range(len(w)):
            out[i] = (q - 1.0) * (abs(link[i]) / norm) ** (q - 2.0) * direction[i] + along * (w[i] / norm)


def box_map(geometry: Geometry, lower: Array, upper: Array) -> Any:
    """The mirror map onto ``lower ≤ w ≤ upper``, which must lie within the geometry's limits."""
    formulas, limits = geometry.struct(len(lower)), np.array([lower, upper])
    if geometry.separable:
        return Clip(formulas, limits[0], limits[1])
    if isinstance(formulas, PNormStruct):
        return NormClip(formulas, limits[0], limits[1], bool(np.all((limits == 0) | np.isinf(limits))))
    raise IncompatibleError(f"{geometry} has no projection onto limits on single coordinates.")
