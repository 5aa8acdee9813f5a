"""Gradient descent on u, where w = q(u) (Amid and Warmuth, 2020).

The map q is the geometry's own, under which gradient flow in u traces the mirror flow in w. A round lifts w to u,
takes the step u ← u − ηJᵀPg, returns to any equality constraints by Newton's method in u, and projects onto the
rest of the domain. The maps are those of ``flows.reparameterize``, written for one coordinate.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.status import NO_CONVERGENCE, OVERFLOW
from bregman.domains.maps import MirrorMap
from bregman.errors import IncompatibleError
from bregman.geometries import Burg, Entropy, FermiDirac, Geometry, Hyperbolic, Tempered
from bregman.geometries.base import GeometryStruct
from bregman.learners.mirror_rule import MirrorScalars, stay
from bregman.learners.rule import rule_struct
from bregman.learners.schemes.base import Equalities, SchemeRule, count_round, equalities
from bregman.learners.state import Ref, StateBuffer, aligned, as_record
from bregman.rates import Schedule

_MOST_CORRECTIONS = 50


class CoordinateMap(Protocol):
    """A weight as a function of two parameters. Most maps use only the first."""

    def lift(self, i: int, w: float) -> tuple[float, float]:
        """Parameters whose weight is ``w``."""

    def evaluate(self, i: int, u: float, v: float) -> tuple[float, float, float]:
        """The weight, and its derivatives in ``u`` and ``v``."""


@jit_struct
class PowerMap(NamedTuple):
    """(a|u|)^(1/a), which is u²/4 at a = ½."""

    a: float

    def lift(self, i: int, w: float) -> tuple[float, float]:
        return float(np.power(w, self.a)) / self.a, 0.0

    def evaluate(self, i: int, u: float, v: float) -> tuple[float, float, float]:
        slope = float(np.power(self.a * abs(u), 1.0 / self.a - 1.0))
        return slope * self.a * abs(u), math.copysign(slope, u), 0.0


@jit_struct
class ExponentialMap(NamedTuple):
    """exp(u)."""

    unused: int = 0

    def lift(self, i: int, w: float) -> tuple[float, float]:
        return float(np.log(w)), 0.0

    def evaluate(self, i: int, u: float, v: float) -> tuple[float, float, float]:
        w = float(np.exp(u))
        return w, w, 0.0


@jit_struct
class SineMap(NamedTuple):
    """l + s(1 + sin(u/√s))/2, on the interval from l to l + s."""

    lower: Array
    upper: Array

    def lift(self, i: int, w: float) -> tuple[float, float]:
        width = self.upper[i] - self.lower[i]
        return math.sqrt(width) * math.asin(min(max(2.0 * (w - self.lower[i]) / width - 1.0, -1.0), 1.0)), 0.0

    def evaluate(self, i: int, u: float, v: float) -> tuple[float, float, float]:
        width = self.upper[i] - self.lower[i]
        angle = u / math.sqrt(width)
        w = min(self.lower[i] + width * (1.0 + np.sin(angle)) / 2.0, self.upper[i])
        return w, math.sqrt(width) * np.cos(angle) / 2.0, 0.0


@jit_struct
class DifferenceOfSquaresMap(NamedTuple):
    """(u² − v²)/4, from uv = 2β. The flow conserves uv, and each round restores it."""

    beta: float

    def lift(self, i: int, w: float) -> tuple[float, float]:
        larger = math.sqrt(2.0 * (math.hypot(w, self.beta) + abs(w)))
        smaller = 2.0 * self.beta / larger
        return (larger, smaller) if w > 0.0 else (smaller, larger)

    def evaluate(self, i: int, u: float, v: float) -> tuple[float, float, float]:
        return (u - v) * (u + v) / 4.0, u / 2.0, -v / 2.0


def coordinate_map(geometry: Geometry, d: int) -> Any:
    """The geometry's own ``CoordinateMap``."""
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
    raise IncompatibleError(f"No reparameterization of {geometry} is known. Use scheme='explicit'.")


@rule_struct
class ReparameterizedStruct(NamedTuple):
    """``parameters`` has a row for each weight: u and v, then the weight's derivatives in them."""

    map: CoordinateMap
    geometry: GeometryStruct
    mirror: MirrorMap
    equalities: Equalities
    schedule: Schedule
    scalars: Ref[MirrorScalars]
    weights: Array
    parameters: Array
    mobility: Array
    scratch: Array

    def step(self, g: Array, linear_loss: float) -> int:
        w, scratch = self.weights, self.scratch
        rate = count_round(self.schedule, self.scalars[0], self.geometry.dual_norm(g))
        if rate == np.inf:
            return stay(self.scalars[0])
        slack = 1e-13 * (vectors.max_norm(w) or rate)
        for i in range(len(w)):
            u, v = self.map.lift(i, w[i])
            self.place(i, u, v)
        self.equalities.orthonormalize(w, self.mobility)
        self.equalities.tangent(g, self.mobility, scratch)
        self.descend(scratch, rate)
        for _ in range(_MOST_CORRECTIONS):
            if not vectors.all_finite(w):
                return OVERFLOW
            if self.equalities.hold(w, slack):
                self.geometry.link(w, scratch)
                return self.mirror.apply(scratch, w)
            self.equalities.orthonormalize(w, self.mobility)
            self.equalities.correction(scratch)
            self.descend(scratch, 1.0)
        return NO_CONVERGENCE

    def descend(self, g: Array, rate: float) -> None:
        """u ← u − ηJᵀg."""
        for i in range(len(g)):
            row = self.parameters[i]
            self.place(i, row[0] - rate * row[2] * g[i], row[1] - rate * row[3] * g[i])

    def place(self, i: int, u: float, v: float) -> None:
        """Set a weight's parameters, and with them the weight and its mobility JJᵀ."""
        row = self.parameters[i]
        self.weights[i], du, dv = self.map.evaluate(i, u, v)
        row[0], row[1], row[2], row[3] = u, v, du, dv
        self.mobility[i] = du * du + dv * dv


class ReparameterizedRule(SchemeRule):
    """The rule, for a geometry that has a ``coordinate_map``."""

    def initialize(self, state: StateBuffer) -> None:
        # Refuse a geometry without a map now, not in the first round.
        coordinate_map(self.geometry, self.domain.d)
        super().initialize(state)

    def struct(self, state: StateBuffer) -> ReparameterizedStruct:
        d = self.domain.d
        return ReparameterizedStruct(
            coordinate_map(self.geometry, d),
            self.geometry.struct(d),
            self.domain.mirror(self.geometry),
            equalities(self.domain),
            self.schedule,
            as_record(state.scalars, MirrorScalars),
            state["weights"],
            np.empty((d, 4)),
            aligned(d),
            aligned(d),
        )
