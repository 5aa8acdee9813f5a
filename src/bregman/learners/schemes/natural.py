"""Natural gradient descent: w ← Π(w − ηH⁻¹Pg).

H is the Hessian of the geometry at w, P keeps the step within any equality constraints, and Π is the Bregman
projection. This is the mirror step with the link replaced by its tangent, so a long step can leave the geometry.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled.alignment import aligned
from bregman.compiled.status import LEFT_GEOMETRY
from bregman.domains.maps import MirrorMap
from bregman.geometries.coordinatewise import CoordinatewiseStruct
from bregman.learners.mirror_rule import MirrorScalars, stay
from bregman.learners.rule import rule_struct
from bregman.learners.schemes.base import Equalities, SchemeRule, count_round, equalities
from bregman.learners.state import Ref, StateBuffer, as_record
from bregman.rates import Schedule


@rule_struct
class NaturalStruct(NamedTuple):
    """``limits`` holds the geometry's lower and upper limits, as two rows."""

    geometry: CoordinatewiseStruct
    mirror: MirrorMap
    equalities: Equalities
    schedule: Schedule
    scalars: Ref[MirrorScalars]
    weights: Array
    limits: Array
    mobility: Array
    scratch: Array

    def step(self, g: Array, linear_loss: float) -> int:
        w, mobility, scratch = self.weights, self.mobility, self.scratch
        rate = count_round(self.schedule, self.scalars[0], self.geometry.dual_norm(g))
        if rate == np.inf:
            return stay(self.scalars[0])
        for i in range(len(w)):
            mobility[i] = 1.0 / self.geometry.hessian_at(i, w[i])
        self.equalities.orthonormalize(w, mobility)
        self.equalities.tangent(g, mobility, scratch)
        for i in range(len(w)):
            moved = w[i] - rate * mobility[i] * scratch[i]
            if self.leaves(i, w[i], moved):
                return LEFT_GEOMETRY
            w[i] = moved
        self.geometry.link(w, scratch)
        return self.mirror.apply(scratch, w)

    def leaves(self, i: int, w: float, moved: float) -> bool:
        """Whether a step crosses an edge, or jumps onto one from which the geometry never returns."""
        edge = self.limits[0, i] if moved < w else self.limits[1, i]
        room, left = abs(w - edge), moved - edge if moved < w else edge - moved
        if left < 1e-15 * room < np.inf and room > 1e-12 * abs(edge) + 1e-280:
            return left < 0.0 or not np.isfinite(self.geometry.link_at(i, edge))
        return bool(left < 0.0)


class NaturalRule(SchemeRule):
    """The rule, for a geometry that acts on each coordinate alone."""

    def struct(self, state: StateBuffer) -> NaturalStruct:
        d = self.domain.d
        return NaturalStruct(
            self.geometry.struct(d),
            self.domain.mirror(self.geometry),
            equalities(self.domain),
            self.schedule,
            as_record(state.scalars, MirrorScalars),
            state["weights"],
            np.array([np.broadcast_to(limit, d) for limit in self.geometry.limits(d)], dtype=float),
            aligned(d),
            aligned(d),
        )
