"""Recursive least squares, on a triangular factor so that XᵀX is never formed.

A triangle T of d + 1 rows stands for the sum of squares ‖T·(w, −1)‖².
"""

import math

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel, vectors
from bregman.geometries.base import GeometryStruct


@jitable
def _absorb(triangle: Array, x: Array, y: float, row: Array) -> None:
    """Add (⟨w, x⟩ − y)², by Givens rotations. ``row`` is scratch space."""
    vectors.copy(x, row[:-1])
    row[-1] = y
    for j in range(len(row)):
        if row[j] != 0.0:
            pivots = triangle[j]
            length = math.hypot(pivots[j], row[j])
            cosine, sine = pivots[j] / length, row[j] / length
            for k in range(j, len(row)):
                pivots[k], row[k] = cosine * pivots[k] + sine * row[k], cosine * row[k] - sine * pivots[k]


@kernel
def absorb(triangle: Array, X: Array, y: Array, row: Array) -> None:
    for t in range(len(X)):
        _absorb(triangle, X[t], y[t], row)


@kernel
def recurse(
    geometry: GeometryStruct,
    factor: Array,
    X: Array,
    y: Array,
    w: Array,
    record: Array,
    history: Array,
    row: Array,
) -> int:
    """Play the minimizer of ``factor`` against each row, then add the row. Return how many went well.

    ``record`` takes the predictions, the losses and the gradients' dual norms.
    """
    d = len(w)
    for t in range(len(X)):
        if len(history):
            vectors.copy(w, history[t])
        p = vectors.dot(w, X[t])
        record[0, t], record[1, t] = p, (p - y[t]) * (p - y[t])
        record[2, t] = 2.0 * abs(p - y[t]) * geometry.dual_norm(X[t])
        _absorb(factor, X[t], y[t], row)
        for j in range(d - 1, -1, -1):
            w[j] = (factor[j, d] - vectors.dot(factor[j][j + 1 : d], w[j + 1 :])) / factor[j, j]
        if not (np.isfinite(record[1, t]) and vectors.all_finite(w)):
            return t
    return len(X)
