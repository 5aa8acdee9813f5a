"""Each coordinate-wise geometry's own map w = q(u), under which its flow is gradient flow (Amid and Warmuth, 2020).

The formulas serve one coordinate in compiled code, and whole vectors in Python, where ``i`` is a slice.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct
from bregman.geometries import Burg, Entropy, FermiDirac, Geometry, Hyperbolic, Tempered


class CoordinateMap(Protocol):
    """A weight as a function of two parameters. Most maps use only the first."""

    def lift(self, i: Any, w: Any) -> tuple[Any, Any]:
        """Parameters whose weight is ``w``."""

    def evaluate(self, i: Any, u: Any, v: Any) -> tuple[Any, Any, Any]:
        """The weight, and its derivatives in ``u`` and ``v``."""


@jit_struct
class PowerMap(NamedTuple):
    """(a|u|)^(1/a), which is u²/4 at a = ½."""

    a: float

    def lift(self, i: Any, w: Any) -> tuple[Any, Any]:
        return np.power(w, self.a) / self.a, 0.0

    def evaluate(self, i: Any, u: Any, v: Any) -> tuple[Any, Any, Any]:
        slope = np.power(self.a * abs(u), 1.0 / self.a - 1.0)
        return slope * self.a * abs(u), np.copysign(slope, u), 0.0


@jit_struct
class ExponentialMap(NamedTuple):
    """exp(u)."""

    unused: int = 0

    def lift(self, i: Any, w: Any) -> tuple[Any, Any]:
        return np.log(w), 0.0

    def evaluate(self, i: Any, u: Any, v: Any) -> tuple[Any, Any, Any]:
        w = np.exp(u)
        return w, w, 0.0


@jit_struct
class SineMap(NamedTuple):
    """l + s(1 + sin(u/√s))/2, on the interval from l to l + s."""

    lower: Array
    upper: Array

    def lift(self, i: Any, w: Any) -> tuple[Any, Any]:
        width = self.upper[i] - self.lower[i]
        sine = np.minimum(np.maximum(2.0 * (w - self.lower[i]) / width - 1.0, -1.0), 1.0)
        return np.sqrt(width) * np.arcsin(sine), 0.0

    def evaluate(self, i: Any, u: Any, v: Any) -> tuple[Any, Any, Any]:
        width = self.upper[i] - self.lower[i]
        angle = u / np.sqrt(width)
        w = np.minimum(self.lower[i] + width * (1.0 + np.sin(angle)) / 2.0, self.upper[i])
        return w, np.sqrt(width) * np.cos(angle) / 2.0, 0.0


@jit_struct
class DifferenceOfSquaresMap(NamedTuple):
    """(u² − v²)/4, from uv = 2β, which the flow conserves."""

    beta: float

    def lift(self, i: Any, w: Any) -> tuple[Any, Any]:
        root, ratio = np.sqrt(2.0 * self.beta), np.exp(np.arcsinh(w / self.beta) / 2.0)
        return root * ratio, root / ratio

    def evaluate(self, i: Any, u: Any, v: Any) -> tuple[Any, Any, Any]:
        return (u - v) * (u + v) / 4.0, u / 2.0, -v / 2.0


def coordinate_map(geometry: Geometry, d: int) -> CoordinateMap | None:
    """The geometry's own map on ``d`` coordinates, if one is known."""
    match geometry:
        case Entropy():
            return PowerMap(0.5)
        case Tempered(tau=tau):
            return PowerMap(1 - tau / 2)
        case Burg():
            return ExponentialMap()
        case FermiDirac():
            return SineMap(*(np.full(d, limit, dtype=float) for limit in geometry.limits(d)))
        case Hyperbolic(beta=beta):
            return DifferenceOfSquaresMap(beta)
    return None
