"""Exact projections in the metric of a full matrix, which may change from call to call.

Projecting w − A⁻¹g in the metric A minimizes ⟨g, v − w⟩ + ½(v − w)ᵀA(v − w). Stated so, it needs no inverse.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, kernel
from bregman.compiled.roots import find_root, unless_close
from bregman.compiled.status import NO_CONVERGENCE, OK
from bregman.domains import Domain, L1Ball, L2Ball
from bregman.domains.maps.active_set import Limits, descend, limits
from bregman.domains.maps.lagrangian import metric_rows
from bregman.domains.polyhedra import Polyhedron


class MetricProjection(Protocol):
    """It holds scratch space, so threads must not share one."""

    def minimize(self, A: Array, g: Array, w: Array) -> int:
        """Move ``w``, a point of the domain, to that minimum, and return a status. ``g`` is overwritten."""


@jit_struct
class Ridge(NamedTuple):
    """How far outside the ball the minimum lies once (ν/2)‖v‖² is added, with ν counted in ``unit``."""

    ball: "MetricL2"
    A: Array
    g: Array
    w: Array
    unit: float

    def residual(self, multiple: float) -> float:
        return _excess(self.ball, self.A, self.g, self.w, multiple * self.unit)


@kernel
def _excess(ball: "MetricL2", A: Array, g: Array, w: Array, nu: float) -> float:
    box, radius, matrix, gradient, point = ball
    squares = 0.0
    for i in range(len(w)):
        for j in range(len(w)):
            matrix[i, j] = A[i, j]
        matrix[i, i] += nu
        point[i], gradient[i] = w[i], g[i] + nu * w[i]
    if descend(box, matrix, gradient, point) != OK:
        return np.nan
    for i in range(len(w)):
        squares += (point[i] / radius) ** 2
    # The reciprocal of the norm is nearly linear in ν.
    return unless_close(1.0 - 1.0 / np.sqrt(squares), 1.0, 4e-15)


@jit_struct
class MetricL2(NamedTuple):
    box: Limits
    radius: float
    matrix: Array
    gradient: Array
    point: Array

    def minimize(self, A: Array, g: Array, w: Array) -> int:
        unit = 0.0
        for i in range(len(w)):
            unit += abs(g[i]) / self.radius
        excess = _excess(self, A, g, w, 0.0)
        if excess > 0.0:
            excess = _excess(self, A, g, w, unit * find_root(Ridge(self, A, g, w, unit), excess))
        for i in range(len(w)):
            w[i] = self.point[i] * (1.0 - max(excess, 0.0))
        return NO_CONVERGENCE if np.isnan(excess) else OK


@jit_struct
class MetricL1(NamedTuple):
    """The positive parts, the negative parts and the unused radius lie on a simplex."""

    box: Limits
    radius: float
    matrix: Array
    gradient: Array
    point: Array

    def minimize(self, A: Array, g: Array, w: Array) -> int:
        _lift(self, A, g, w)
        status = descend(self.box, self.matrix, self.gradient, self.point)
        for i in range(len(w)):
            w[i] = self.point[i] - self.point[len(w) + i]
        return status


@kernel
def _lift(ball: MetricL1, A: Array, g: Array, w: Array) -> None:
    _, spare, matrix, gradient, point = ball
    d = len(w)
    for i in range(d):
        for j in range(d):
            matrix[i, j] = matrix[d + i, d + j] = A[i, j]
            matrix[i, d + j] = matrix[d + i, j] = -A[i, j]
        gradient[i], gradient[d + i] = g[i], -g[i]
        point[i], point[d + i] = max(w[i], 0.0), max(-w[i], 0.0)
        spare -= abs(w[i])
    gradient[2 * d], point[2 * d] = 0.0, max(spare, 0.0)


def metric_map(
    domain: Domain, columns: Any = slice(None), rest: Array | None = None, rows: Any = slice(None)
) -> MetricProjection:
    """A new projection for the ``columns`` of ``domain``. The others stay as in ``rest``, which is 0 on those.

    Of a polyhedron it keeps only the given ``rows``, which must include the equations.
    """
    lower, upper = domain.lower[columns], domain.upper[columns]
    rest = np.zeros(domain.d) if rest is None else rest
    if isinstance(domain, Polyhedron):
        program = domain.program
        levels = program.levels - program.rows @ rest
        return metric_rows(program.rows[rows][:, columns], levels[rows], program.equations, lower, upper)
    if isinstance(domain, L2Ball):
        radius = domain.radius * np.sqrt(max(1 - np.square(rest / domain.radius).sum(), 0.0))
        return MetricL2(limits(lower, upper, False), float(radius), *_scratch(len(lower)))
    if isinstance(domain, L1Ball):
        room, radius = np.concatenate([upper, np.abs(lower), [np.inf]]), domain.radius - np.abs(rest).sum()
        return MetricL1(limits(np.zeros(len(room)), room, True), float(radius), *_scratch(len(room)))
    return limits(lower, upper, domain.sums_to_one)


def _scratch(d: int) -> tuple[Array, Array, Array]:
    return np.zeros((d, d)), np.empty(d), np.empty(d)


def quadratic_minimum(metric: MetricProjection, A: Array, g: Array, w: Array) -> tuple[Array, int]:
    """The minimum as a new array, and a status."""
    point = np.array(w)
    with np.errstate(all="ignore"):
        # A struct's own method runs as Python here. Its work is in kernels, so little is lost but compile time.
        return point, metric.minimize(np.ascontiguousarray(A), np.array(g), point)
