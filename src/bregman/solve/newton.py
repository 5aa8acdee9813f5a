"""Newton's method for a loss summed over rows. Each step minimizes a quadratic exactly on the domain.

A loss that may have kinks is averaged over a window, which is narrowed stage by stage.
"""

from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled.roots import find_root
from bregman.domains import Domain
from bregman.losses import LINEAR, LOG, LOG_WEALTH, SQUARED
from bregman.solve import results, sparsity, steps
from bregman.solve.rows import SMOOTH, Best, LocalModel, Tangent, TotalLoss

_ROUNDING, _FAR = 1e-15, 1e40
_STAGES, _NARROWING = 15, 0.1


class Newton:
    """Keeps the best point seen, and the tangent that gives the highest bound under the objective.

    ``predicted_gain`` is what the last quadratic model left to gain. It is exact for the squared loss, up to
    rounding, but it is no proof.
    """

    def __init__(self, rows: TotalLoss, domain: Domain, tolerance: float, deadline: float = np.inf) -> None:
        self.rows, self.domain, self.tolerance, self.deadline = rows, domain, tolerance, deadline
        self.point, self.value, self.size = np.full(domain.d, np.nan), np.inf, np.inf
        self._least = -np.inf if rows.kind in (None, LINEAR, LOG_WEALTH) else 0.0
        self.tangent: Tangent | None = None
        self._highest: Tangent | None = None
        # This bound leaves rounding out, so it only says when to stop.
        self._bound = -np.inf
        self.negligible = 0.0
        """A gap that is small enough whatever the size of the losses."""
        self.predicted_gain, self.iterations, self._far = np.inf, 0, np.inf

    @np.errstate(all="ignore")
    def best(self, radius: Array | None = None, lengths: Array | None = None) -> Best:
        """The best point and its proven gap. The arguments are those of ``TotalLoss.lower_bound``."""
        tangent = self._highest if radius is None else self.tangent
        bound = self.rows.lower_bound(self.domain, tangent, radius, lengths) if tangent else -np.inf
        # A bound above a value that was reached proves nothing.
        bound = max(bound, self._least) if bound <= self.value + 1e-9 * self.size else self._least
        return Best(self.point, self.value, max(self.value - bound, 0.0))

    @property
    def settled(self) -> bool:
        """Whether the gap meets the tolerance, if rounding is left out."""
        return bool(
            self.value - max(self._bound, self._least)
            <= max(self.tolerance * self.size, self.negligible)
            < np.inf
        )

    @np.errstate(all="ignore")
    def solve(self, w: Array, hessian: Array | None = None) -> "Newton":
        """Run from ``w``, where the loss is finite. A ``hessian`` that is given is taken as constant."""
        if self.rows.kind in (None, LOG_WEALTH) and not self.domain.bounded:
            self._far = _FAR * max(np.abs(self.rows.X @ w).max(), np.abs(self.rows.y).max(), 1.0)
        if self.rows.kind in SMOOTH:
            self._descend(w, 0.0, hessian)
            return self
        # A start on the kinks, as the last round's leader is, has residuals that say nothing of the scale.
        residuals, terms = np.abs(self.rows.X @ w - self.rows.y), np.abs(self.rows.X) @ np.abs(w)
        width = float(max(residuals.mean(), 1e-3 * terms.mean())) or 1.0
        last = None
        for _ in range(_STAGES):
            end = self._descend(w, width, None)
            if np.abs(self.rows.X @ end).max() > self._far:
                break
            if self.settled or self.predicted_gain <= self.tolerance * self.size * 0.01 < np.inf:
                break
            # The minimum moves in a line as the window narrows, once the rows inside it stay the same.
            w = end if last is None else steps.feasible_near(self.domain, end + _NARROWING * (end - last))
            w, last, width = w if np.isfinite(self.rows.total(w)) else end, end, width * _NARROWING
        return self

    def _descend(self, w: Array, width: float, hessian: Array | None) -> Array:
        rows, idle = self.rows, 0
        for _ in range(200 + (20 * len(w) if width else len(w) // 10)):
            p = rows.X @ w
            if np.abs(p).max() > self._far:
                # Out here curvatures underflow, and a model would promise nothing where the fall has no end.
                self.predicted_gain = np.inf
                break
            local = rows.local(p, width)
            g = local.slopes @ rows.X + rows.ridge * w
            if not (np.isfinite(g).all() and np.isfinite(local.slack + local.values.sum())):
                break
            signs = sparsity.subgradient(self.domain, g, w, rows.l1) if rows.l1 else 0.0
            gap = self._note(w, g, signs, local)
            if self.settled or idle == 2 or gap < 0.01 * local.slack or results.passed(self.deadline):
                break
            self.iterations += 1
            region, g = sparsity.orthant(self.domain, g, w, rows.l1, signs)
            whole = hessian is not None or width or (rows.ridge and rows.kind != SQUARED)
            columns = steps.EVERY if whole else steps.working_set(region, g, w, len(w if rows.ridge else p))
            A = self._hessian(local, p, columns) if hessian is None else hessian
            if rows.kind == SQUARED and columns is steps.EVERY:
                hessian = A
            target = steps.model_minimum(region, A, g, w, columns)
            if target is None:
                break
            step = target - w
            gain, noise = float(-g @ step), _ROUNDING * float(np.abs(g) @ (np.abs(w) + np.abs(target)))
            # The model's own gain lies between half of this and all of it.
            self.predicted_gain = min(self.predicted_gain, abs(gain) + local.slack) if width else abs(gain)
            idle += gain <= noise + _ROUNDING * self.size
            length = 1.0
            if rows.kind != SQUARED:
                line = _Line(rows, width, w, step, p, rows.X @ step, 0.1 * abs(gain) + noise)
                length = find_root(line, max(gain, 1e-300))
            if not length > 0:
                break
            w = target if length == 1 else np.clip(w + length * step, self.domain.lower, self.domain.upper)
        return w

    def _note(self, w: Array, g: Array, signs: Array | float, local: LocalModel) -> float:
        """Take in the bounds that this point gives, and return the gap of the averaged objective."""
        penalty = self.rows.penalty(w)
        value, size = float(local.values.sum()) + penalty, float(np.abs(local.values).sum()) + penalty
        tangent = Tangent(w, value - local.slack, local.slopes, g, signs)
        gap = self.rows.fall(self.domain, tangent, 0.0)
        # Among values equal to rounding, the later point is the more accurate.
        if value <= self.value + 4 * _ROUNDING * size and steps.is_feasible(self.domain, w):
            self.point, self.value, self.size, self.tangent = w, value, size, tangent
        if tangent.level - gap > self._bound:
            self._bound, self._highest = tangent.level - gap, tangent
        return gap

    def _hessian(self, local: LocalModel, p: Array, columns: Any) -> Array:
        rows, X = self.rows, self.rows.X[:, columns]
        curved = steps.EVERY if local.curvatures.all() else local.curvatures > 0
        weighted = X[curved] * np.sqrt(local.curvatures[curved, None])
        A = weighted.T @ weighted
        damping = np.zeros(len(A))
        if rows.kind not in (SQUARED, LOG_WEALTH, LOG):
            # Along a flat direction the step is then long but finite, and the line search cuts it.
            typical = np.abs(local.slopes).mean() / (np.abs(p).mean() + np.abs(rows.y).mean() or 1.0)
            damping = 1e-13 * A.diagonal() + 1e-12 * typical * np.einsum("ij,ij->j", X, X)
        A.flat[:: len(A) + 1] += rows.ridge + damping
        return np.asarray(A)


class _Line(NamedTuple):
    """How steeply the objective falls along a step, as an equation in the share of it that is taken."""

    rows: TotalLoss
    width: float
    w: Array
    step: Array
    p: Array
    change: Array
    level_enough: float

    def residual(self, x: float) -> float:
        local = self.rows.local(self.p + x * self.change, self.width)
        fall = -float(local.slopes @ self.change + self.rows.ridge * ((self.w + x * self.step) @ self.step))
        if not np.isfinite(fall + local.values.sum()):
            return -np.inf
        return 0.0 if abs(fall) <= self.level_enough or (x >= 1 and fall > 0) else fall
