"""The mirror map onto a box."""

from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import part
from bregman.compiled.status import OK, OUT_OF_RANGE, OVERFLOW
from bregman.errors import IncompatibleError
from bregman.geometries import Geometry
from bregman.geometries.coordinatewise import CoordinatewisePart


@part
class Clip(NamedTuple):
    """For a coordinate-wise geometry: invert the link, then clip."""

    geometry: CoordinatewisePart
    lower: Array
    upper: Array

    def point_at(self, i: int, theta: float) -> float:
        w = self.geometry.inverse_link_at(i, theta)
        return float(self.lower[i] if w < self.lower[i] else self.upper[i] if w > self.upper[i] else w)

    def apply(self, theta: Array, w: Array) -> int:
        status = OK
        for i in range(len(w)):
            w[i] = self.point_at(i, theta[i])
            if not np.isfinite(w[i]):
                status = OUT_OF_RANGE if np.isfinite(self.geometry.link_at(i, w[i])) else OVERFLOW
            elif self.lower[i] == self.upper[i]:
                # Any finite link serves a coordinate that cannot move, and the true one may be infinite.
                theta[i] = 0.0
            elif w[i] == self.lower[i]:
                theta[i] = max(theta[i], self.geometry.link_at(i, w[i]))
            elif w[i] == self.upper[i]:
                theta[i] = min(theta[i], self.geometry.link_at(i, w[i]))
        return status


def box_map(geometry: Geometry, lower: Array, upper: Array) -> Any:
    """The mirror map onto ``lower ≤ w ≤ upper``, which must lie within the geometry's limits."""
    if not geometry.separable:
        raise IncompatibleError(f"{geometry} has no projection onto limits on single coordinates.")
    return Clip(geometry.part(len(lower)), np.array(lower), np.array(upper))
