"""The check that the compiled loops share."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct
from bregman.domains import Simplex
from bregman.domains.vertices import SimplexVertex, find_vertex
from bregman.solve.rows import NEARBY


@jit_struct
class PlaneBound(NamedTuple):
    """A loop fills in each slope's rounding ``error`` and each weight's ``radius``, as in ``TotalLoss``."""

    vertex: SimplexVertex
    nearby: SimplexVertex
    error: Array
    radius: Array
    costs: Array
    corner: Array

    def gap(self, g: Array, w: Array) -> float:
        """How far a plane of slope ``g`` falls from ``w``, while no weight rises by over ``NEARBY`` radii.

        That limit matters only for a forecaster so far off that the rounding of its slope would swamp the gap.
        """
        lower, mass, gap = self.vertex.lower, 0.0, 0.0
        for i in range(len(w)):
            self.nearby.room[i] = min(self.vertex.room[i], w[i] - lower[i] + NEARBY * self.radius[i])
            self.nearby.upper[i] = lower[i] + self.nearby.room[i]
            self.costs[i] = g[i] - self.error[i]
        find_vertex(self.nearby, self.costs, self.corner)
        for i in range(len(w)):
            gap += (g[i] + self.error[i]) * (w[i] - lower[i]) - self.costs[i] * (self.corner[i] - lower[i])
            mass += w[i]
        return gap if abs(mass - 1.0) < 1e-11 else np.inf


def plane_bound(domain: Simplex) -> PlaneBound:
    """A ``PlaneBound`` with scratch space of its own."""
    return PlaneBound(domain.vertex(), domain.vertex(), *np.empty((4, domain.d)))
