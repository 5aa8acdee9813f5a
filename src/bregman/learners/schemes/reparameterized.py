"""Gradient descent on u, where w = q(u) (Amid and Warmuth, 2020).

The map q is the geometry's own, under which gradient flow in u traces the mirror flow in w. A round lifts w to u,
takes the step u ← u − ηJᵀPg, returns to any equality constraints by Newton's method in u, and projects onto the
rest of the domain.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.status import NO_CONVERGENCE, OVERFLOW
from bregman.domains.maps import MirrorMap
from bregman.errors import IncompatibleError
from bregman.geometries.base import GeometryStruct
from bregman.geometries.parameter_maps import CoordinateMap, coordinate_map
from bregman.learners.mirror_rule import MirrorScalars, stay
from bregman.learners.rule import rule_struct
from bregman.learners.schemes.base import Equalities, SchemeRule, count_round, equalities
from bregman.learners.state import Ref, StateBuffer, as_record
from bregman.rates import Schedule

_MOST_CORRECTIONS = 50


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
        if (own := coordinate_map(self.geometry, self.domain.d)) is None:
            raise IncompatibleError(
                f"No reparameterization of {self.geometry} is known. Use scheme='explicit'."
            )
        self._map = own
        super().initialize(state)

    def struct(self, state: StateBuffer) -> ReparameterizedStruct:
        d = self.domain.d
        return ReparameterizedStruct(
            self._map,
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
