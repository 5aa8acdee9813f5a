"""Least squares with more columns than rows, through the rows' Gram matrix."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled.roots import find_root, unless_close
from bregman.domains import Domain, L2Ball, Reals
from bregman.solve import faces, sparsity, steps
from bregman.solve.rows import TotalLoss

_MOST_STEPS = 30


def is_round(domain: Domain) -> bool:
    """Whether rotations leave the domain as it is. The best point then lies in the span of the rows."""
    return isinstance(domain, Reals | L2Ball) and domain.whole


def row_space(X: Array, domain: Domain) -> tuple[Array, Array, Domain]:
    """An orthonormal basis of the rows' span, in columns, and the table and a round domain in that basis."""
    basis, triangle = np.linalg.qr(X.T)
    small = L2Ball(len(X), domain.radius) if isinstance(domain, L2Ball) else Reals(len(X))
    return basis, triangle.T, small


def ridge_minimum(rows: TotalLoss, domain: Domain) -> Array:
    """Newton's method on the dual, whose unknowns are the residuals r (Li, Sun and Toh, 2018).

    The weights are the composite projection of 2Xᵀr/ridge. The equation for r is linear while they keep their face.
    """
    X, gain = rows.X, 2 / rows.ridge
    residuals, theta, last = np.zeros(len(X)), np.zeros(domain.d), None
    w = _weights(rows, domain, theta)
    for _ in range(_MOST_STEPS):
        free, normals = faces.face(domain, w)
        free &= (w != 0) | (not rows.l1)
        if last is not None and np.array_equal(free, last[0]) and len(normals) == last[1]:
            break
        moving, along = X if free.all() else X[:, free], X @ normals.T
        matrix = np.eye(len(X)) + gain * (moving @ moving.T - along @ along.T)
        error = rows.y - residuals - (X @ w if w.any() else 0.0)
        try:
            step = np.linalg.solve(matrix, error)
        except np.linalg.LinAlgError:
            break
        line = _DualLine(rows, domain, theta, step @ X, w, float(error @ step), float(step @ step))
        if not (length := find_root(line, max(line.rise, 0.0))) > 0:
            break
        residuals, theta = residuals + length * step, theta + length * gain * line.turn
        w, last = _weights(rows, domain, theta), (free, len(normals)) if length == 1 else None
    return w


def _weights(rows: TotalLoss, domain: Domain, theta: Array) -> Array:
    return steps.feasible_near(domain, sparsity.shrunk(domain, theta, rows.l1 / rows.ridge))


class _DualLine(NamedTuple):
    """How steeply the dual rises along a step in the residuals, whose image under Xᵀ is ``turn``."""

    rows: TotalLoss
    domain: Domain
    theta: Array
    turn: Array
    w: Array
    rise: float
    squares: float

    def residual(self, x: float) -> float:
        moved = _weights(self.rows, self.domain, self.theta + x * 2 / self.rows.ridge * self.turn) - self.w
        return unless_close(self.rise - x * self.squares - float(self.turn @ moved), self.rise, 0.1)
