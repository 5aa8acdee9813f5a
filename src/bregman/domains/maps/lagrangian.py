"""The minimum of a convex quadratic on a polyhedron, by the method of multipliers (Hestenes, 1969; Powell, 1969).

Each row gets a slack, and its breach a price and a steep quadratic penalty. What is left has limits only, which the
active-set method meets exactly. Rows may repeat or depend on each other, since nothing solves with them alone.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, large_kernel, vectors
from bregman.compiled.status import NO_CONVERGENCE, OK
from bregman.domains.maps.active_set import Limits, descend, limits
from bregman.domains.maps.multiplier import ACCEPTABLE, CLOSE, Plane

# How much steeper a penalty begins than the quadratic. Each round gains as many digits as the matrix loses.
_STEEP, _STEEPER, _MOST_ROUNDS = 1e3, 100.0, 60


@jit_struct
class MetricRows(NamedTuple):
    """``rows`` has a column for each coordinate and then for each slack. The rest is scratch space."""

    box: Limits
    rows: Array
    levels: Array
    matrix: Array
    gradient: Array
    point: Array
    prices: Array
    penalties: Array
    breaches: Array
    sizes: Array

    def minimize(self, A: Array, g: Array, w: Array) -> int:
        return _settle(self, A, g, w)


def metric_rows(rows: Array, levels: Array, equations: int, lower: Array, upper: Array) -> MetricRows:
    """The projection onto ``rows @ w ≤ levels`` within limits. The first rows are ``equations``."""
    slacks = np.eye(len(rows))[:, equations:]
    count, size = slacks.shape[1], len(lower) + slacks.shape[1]
    box = limits(np.append(lower, np.zeros(count)), np.append(upper, np.full(count, np.inf)), False)
    scratch = np.empty((size, size)), *np.empty((2, size)), *np.empty((4, len(rows)))
    return MetricRows(box, np.ascontiguousarray(np.hstack([rows, slacks])), np.array(levels), *scratch)


@jitable
def _begin(metric: MetricRows, A: Array, g: Array, w: Array) -> None:
    d, rows, point = len(w), metric.rows, metric.point
    vectors.copy(w, point[:d])
    for k in range(len(rows)):
        row, count, give = rows[k], 0.0, 0.0
        for i in range(d):
            if row[i] != 0.0 and A[i, i] > 0.0:
                count, give = count + 1.0, give + row[i] * row[i] / A[i, i]
        slack = len(point) - len(rows) + k
        if slack >= d:
            point[slack] = max(metric.levels[k] - vectors.dot(row[:d], w), 0.0)
        metric.penalties[k] = _STEEP * count / give if give > 0.0 else max(vectors.max_norm(g), 1e-100)
        metric.prices[k], metric.sizes[k], metric.breaches[k] = 0.0, 0.0, np.inf


@jitable
def _model(metric: MetricRows, A: Array, g: Array, w: Array) -> None:
    """Write the penalized quadratic's Hessian, and its gradient at the present point."""
    d, matrix, gradient, point = len(w), metric.matrix, metric.gradient, metric.point
    for i in range(len(point)):
        vectors.fill(matrix[i], 0.0)
        gradient[i] = g[i] if i < d else 0.0
    for i in range(d):
        vectors.copy(A[i], matrix[i][:d])
        vectors.add_scaled(gradient[:d], point[i] - w[i], A[i], gradient[:d])
    for k in range(len(metric.rows)):
        row, penalty = metric.rows[k], metric.penalties[k]
        breach = vectors.dot(row, point) - metric.levels[k]
        vectors.add_scaled(gradient, metric.prices[k] + penalty * breach, row, gradient)
        for i in range(len(point)):
            if row[i] != 0.0:
                vectors.add_scaled(matrix[i], penalty * row[i], row, matrix[i])
    for i in range(len(point)):
        # Rounding must not leave a singular matrix with negative curvature.
        matrix[i, i] *= 1.0 + 2e-16 * np.sqrt(len(point))


@large_kernel
def _settle(metric: MetricRows, A: Array, g: Array, w: Array) -> int:
    _begin(metric, A, g, w)
    worst, last = np.inf, np.inf
    for _ in range(_MOST_ROUNDS):
        _model(metric, A, g, w)
        if descend(metric.box, metric.matrix, metric.gradient, metric.point) != OK:
            return NO_CONVERGENCE
        last, worst = worst, 0.0
        for k in range(len(metric.rows)):
            breach, terms = Plane(metric.rows[k], metric.levels[k], True).terms(metric.point)
            # Where all of a row's terms go to 0, the first ones set the scale.
            size = metric.sizes[k] = max(terms + 1e-290, 0.1 * metric.sizes[k])
            metric.prices[k] += metric.penalties[k] * breach
            if abs(breach) > max(0.05 * metric.breaches[k], CLOSE * size):
                metric.penalties[k] *= _STEEPER
            metric.breaches[k], worst = abs(breach), max(worst, abs(breach) / size)
        if worst <= CLOSE or 0.5 * last < worst <= 0.01 * ACCEPTABLE:
            break
    vectors.copy(metric.point[: len(w)], w)
    return OK if worst <= ACCEPTABLE else NO_CONVERGENCE
