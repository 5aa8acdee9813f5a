"""What the natural and reparameterized schemes share: a rate, no bound, and motion along equality constraints."""

import math
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.compiled.lanes import WIDTH, load, splat, sum_of
from bregman.domains import Domain
from bregman.learners.mirror_rule import MirrorRule, MirrorScalars, close_round, open_round
from bregman.learners.state import StateBuffer
from bregman.rates import Schedule
from bregman.solve.faces import linear_part

# A normal that keeps less than this share of its squared length beside the earlier ones is redundant.
_DEPENDENT = 1e-22


class SchemeRule(MirrorRule):
    """These schemes follow the mirror step to first order only, so no theorem bounds their regret."""

    takes_hints = False
    lazy = False

    def dual(self, state: StateBuffer) -> Array:
        return self.geometry.link(state["weights"])

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return np.inf


@jitable
def count_round(schedule: Schedule, scalars: MirrorScalars, size: float) -> float:
    """Count a gradient whose dual norm is ``size``, and return its rate."""
    rate = open_round(schedule, scalars, size, True)
    close_round(schedule, scalars, rate, 0.0, 0.0)
    return rate


@jitable
def _inner(a: Array, b: Array, mobility: Array) -> float:
    total = splat(0.0)
    for i in range(0, len(a), WIDTH):
        total += load(a, i) * load(mobility, i) * load(b, i)
    return sum_of(total)


@jit_struct
class Equalities(NamedTuple):
    """The constraints Aw = b, of which there may be none. A mobility is the diagonal of H⁻¹."""

    A: Array
    b: Array
    lengths: Array
    """The L1 norm of each row."""
    normals: Array
    errors: Array

    def hold(self, w: Array, slack: float) -> bool:
        """Whether moving each coordinate by ``slack`` could explain what is amiss."""
        held = True
        for j in range(len(self.A)):
            held &= abs(vectors.dot(self.A[j], w) - self.b[j]) <= slack * self.lengths[j]
        return held

    def orthonormalize(self, w: Array, mobility: Array) -> None:
        """Blend the rows into normals that are orthonormal under H⁻¹, and Aw − b into their errors."""
        for j in range(len(self.A)):
            normal, error = self.normals[j], vectors.dot(self.A[j], w) - self.b[j]
            vectors.copy(self.A[j], normal)
            before = _inner(normal, normal, mobility)
            for k in range(j):
                along = _inner(normal, self.normals[k], mobility)
                vectors.add_scaled(normal, -along, self.normals[k], normal)
                error -= along * self.errors[k]
            after = _inner(normal, normal, mobility)
            unit = 1.0 / math.sqrt(after) if after > _DEPENDENT * before else 0.0
            vectors.scale(unit, normal, normal)
            self.errors[j] = unit * error

    def tangent(self, g: Array, mobility: Array, out: Array) -> None:
        """Write Pg: the gradient, less the part that would leave the constraints."""
        vectors.copy(g, out)
        for j in range(len(self.A)):
            vectors.add_scaled(out, -_inner(out, self.normals[j], mobility), self.normals[j], out)

    def correction(self, out: Array) -> None:
        """Write the gradient along which a step of length 1 restores the constraints, to first order."""
        vectors.fill(out, 0.0)
        for j in range(len(self.A)):
            vectors.add_scaled(out, self.errors[j], self.normals[j], out)


def equalities(domain: Domain) -> Equalities:
    """Those of a simplex or a polyhedron. Other constraints act only through the projection."""
    program = linear_part(domain)
    A, b = np.array(program.rows[program.equal]), np.array(program.levels[program.equal])
    return Equalities(A, b, np.abs(A).sum(axis=1), np.empty(A.shape), np.empty(len(A)))
