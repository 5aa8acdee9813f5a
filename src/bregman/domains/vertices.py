"""Where a linear function is lowest on each domain: the leader of FTL, and the core of every proven gap."""

from typing import NamedTuple, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, kernel, vectors
from bregman.compiled.roots import find_root, unless_close


class LinearMinimizer(Protocol):
    def minimize(self, g: Array, out: Array) -> None:
        """Move ``out``, a point of the domain, to a minimizer of ⟨g, ·⟩. That may be infinitely far."""


@kernel
def find_vertex(vertex: LinearMinimizer, g: Array, out: Array) -> None:
    vertex.minimize(g, out)


@jit_struct
class BoxVertex(NamedTuple):
    lower: Array
    upper: Array

    def minimize(self, g: Array, out: Array) -> None:
        for i in range(len(g)):
            out[i] = self.lower[i] if g[i] > 0.0 else self.upper[i] if g[i] < 0.0 else out[i]


@jit_struct
class SimplexVertex(NamedTuple):
    """Start at the lower limits and pour the spare mass into the cheapest coordinates. Ties share."""

    lower: Array
    upper: Array
    room: Array
    spare: float

    def minimize(self, g: Array, out: Array) -> None:
        # Narrow [low, high] to the price at which the mass runs out. Both are always entries of g.
        low, high = vectors.smallest(g), vectors.largest(g)
        price = low
        while low < high:
            filled, below, above = 0.0, low, high
            for i in range(len(g)):
                if g[i] <= price:
                    filled, below = filled + self.room[i], max(below, g[i])
                else:
                    above = min(above, g[i])
            if filled >= self.spare:
                high = below
            else:
                low = above
            price = 0.5 * low + 0.5 * high
            if not low <= price < high:
                price = low
        filled, tied = 0.0, 0.0
        for i in range(len(g)):
            filled += self.room[i] if g[i] < low else 0.0
            tied += self.room[i] if g[i] == low else 0.0
        share = min((self.spare - filled) / tied, 1.0) if tied > 0.0 else 0.0
        for i in range(len(g)):
            taken = 1.0 if g[i] < low else share if g[i] == low else 0.0
            # Adding the room back need not round to the limit, and solvers tell a face by equality.
            out[i] = (
                self.upper[i] if taken == 1.0 else min(self.lower[i] + taken * self.room[i], self.upper[i])
            )


@jit_struct
class L1Vertex(NamedTuple):
    radius: float
    signed: bool

    def minimize(self, g: Array, out: Array) -> None:
        steepest, gain = -1, 0.0
        for i in range(len(g)):
            slope = abs(g[i]) if self.signed else -g[i]
            if slope > gain:
                steepest, gain = i, slope
        if steepest >= 0 or not self.signed:
            vectors.fill(out, 0.0)
        if steepest >= 0:
            out[steepest] = -self.radius if g[steepest] > 0.0 else self.radius


@jit_struct
class L2Vertex(NamedTuple):
    radius: float

    def minimize(self, g: Array, out: Array) -> None:
        length = vectors.norm(g)
        for i in range(len(g) if length > 0.0 else 0):
            out[i] = -g[i] / length * self.radius


@jit_struct
class ClippedRay(NamedTuple):
    """How far inside the ball the point clip(−t·g) is."""

    vertex: "ClippedL2Vertex"
    g: Array
    out: Array

    def residual(self, t: float) -> float:
        radius, lower, upper = self.vertex
        for i in range(len(self.g)):
            self.out[i] = min(max(-t * self.g[i] if self.g[i] != 0.0 else 0.0, lower[i]), upper[i])
        return unless_close(radius - vectors.norm(self.out), radius, 1e-15)


@jit_struct
class ClippedL2Vertex(NamedTuple):
    """The part of an L2 ball that lies within a geometry's limits."""

    radius: float
    lower: Array
    upper: Array

    def minimize(self, g: Array, out: Array) -> None:
        ray = ClippedRay(self, g, out)
        if ray.residual(np.inf) < 0.0:
            ray.residual(find_root(ray, ray.residual(0.0)))
