"""Add several linear constraints to a mirror map, by Newton's method on their multipliers.

For Cw = b the answer is w = M(θ − Cᵀν), where ν minimizes F*(θ − Cᵀν) + ⟨b, ν⟩. Each step solves with
C·∇M·Cᵀ and searches along the result. Inequalities join the equations one at a time, the most violated
first, and leave when their multiplier falls to 0.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.compiled.roots import find_root, unless_close
from bregman.compiled.status import NO_CONVERGENCE, OK
from bregman.domains.maps import MirrorMap
from bregman.domains.maps.clip import Clip
from bregman.domains.maps.multiplier import ACCEPTABLE, CLOSE, Plane

# What rounding leaves in any constraint, beside the largest one's terms; and what counts as 0 at any scale.
_NOISE, TINY = 1e-14, 1e-290
# A power of two, so that shrinking and growing lose nothing.
_STAGE = 8.0


class SmoothMap(MirrorMap, Protocol):
    """A mirror map with a derivative."""

    def derivative(self, link: Array, w: Array, direction: Array, out: Array) -> None:
        """How M moves as θ moves in ``direction``, given what ``apply`` left."""


@jitable
def _solve(matrix: Array, size: int, values: Array) -> None:
    """Solve in place by Cholesky's method, given a lower triangle.

    The diagonal is lifted a little, so a singular matrix gives a long step where it has no curvature.
    """
    largest = 0.0
    for j in range(size):
        largest = max(largest, matrix[j, j])
    least = 1e-30 * largest if largest > 1e-250 else 1.0
    for j in range(size):
        row = matrix[j]
        for k in range(j):
            row[k] = (row[k] - vectors.dot(row[:k], matrix[k][:k])) / matrix[k, k]
        lift = 1e-14 * size * row[j] + least
        row[j] = math.sqrt(max(row[j] - vectors.dot(row[:j], row[:j]), 0.0) + lift)
        values[j] = (values[j] - vectors.dot(row[:j], values[:j])) / row[j]
    for j in range(size - 1, -1, -1):
        values[j] /= matrix[j, j]
        vectors.add_scaled(values[:j], -values[j], matrix[j][:j], values[:j])


@jit_struct
class LineSlope(NamedTuple):
    """How fast the dual objective falls along the Newton step, at ``length`` times that step."""

    newton: "DualNewton"
    tight: int
    theta: Array
    w: Array
    at_start: float

    def residual(self, length: float) -> float:
        newton = self.newton
        vectors.add_scaled(self.theta, -length, newton.normal, newton.link)
        if newton.inner.apply(newton.link, self.w) != OK:
            return -np.inf
        return unless_close(newton.fall(self.tight, self.w), self.at_start, 1e-4)


@jit_struct
class DualNewton(NamedTuple):
    """The map ``inner`` under rows·w ≤ levels, of which the first are ``equations``.

    The first ``count`` of ``active`` are tight.
    """

    inner: SmoothMap
    rows: Array
    levels: Array
    equations: int
    active: NDArray[np.int64]
    multipliers: Array
    change: Array
    gram: Array
    normal: Array
    link: Array

    def apply(self, theta: Array, w: Array) -> int:
        status, _ = self.settle(self.equations, theta, w)
        vectors.copy(self.link, theta)
        return status

    def settle(self, count: int, theta: Array, w: Array) -> tuple[int, int]:
        """Shift ``theta`` until M(θ) meets the constraints. Return a status and how many are tight."""
        best, stalls = np.inf, 0
        for _ in range(500 + 10 * len(w) + 100 * len(self.active)):
            vectors.copy(theta, self.link)
            status = self.inner.apply(self.link, w)
            if status != OK:
                return status, count
            error, noise, tolerable = self.measure(count, w)
            stalls, best = 0 if error < 0.5 * best else stalls + 1, min(best, error)
            if error == 0.0 or (stalls > 0 and tolerable):
                row = self.most_violated(w, noise)
                if row < 0:
                    return OK, count
                if count == len(self.active):
                    break
                vectors.fill(self.change, 0.0)
                self.active[count], self.multipliers[count] = row, 0.0
                self.change[count] = self.plane(row).excess(w, 0.0)
                count, best = count + 1, np.inf
            self.aim(count, w)
            count = self.advance(count, theta, w)
            if count < 0:
                break
        return NO_CONVERGENCE, count

    def plane(self, row: int) -> Plane:
        return Plane(self.rows[row], self.levels[row], True)

    def measure(self, count: int, w: Array) -> tuple[float, float, bool]:
        """Put the residuals in ``change``. Return the worst relative one, the noise, and if they would do."""
        error, noise, unacceptable = 0.0, TINY, 0.0
        for k in range(count):
            excess, size = self.plane(self.active[k]).terms(w)
            self.change[k] = unless_close(excess, size + TINY / CLOSE, CLOSE)
            if self.change[k] != 0.0:
                error = max(error, abs(excess) / (size + abs(self.levels[self.active[k]])))
            noise = max(noise, _NOISE * size)
            unacceptable = max(unacceptable, abs(unless_close(excess, size, 0.1 * ACCEPTABLE)))
        return error, noise, unacceptable <= noise

    def most_violated(self, w: Array, noise: float) -> int:
        worst, most = -1, 10.0 * noise
        for row in range(self.equations, len(self.levels)):
            excess = self.plane(row).excess(w, ACCEPTABLE)
            if excess > most:
                worst, most = row, excess
        return worst

    def aim(self, count: int, w: Array) -> None:
        """Turn the residuals in ``change`` into the Newton step, and put its image under Cᵀ in ``normal``."""
        for j in range(count):
            self.inner.derivative(self.link, w, self.rows[self.active[j]], self.normal)
            for k in range(j + 1):
                self.gram[j, k] = vectors.dot(self.rows[self.active[k]], self.normal)
        _solve(self.gram, count, self.change)
        vectors.fill(self.normal, 0.0)
        for k in range(count):
            vectors.add_scaled(self.normal, self.change[k], self.rows[self.active[k]], self.normal)

    def fall(self, count: int, w: Array) -> float:
        """The residuals' component along the step, scaled so that it cannot underflow."""
        total, size = 0.0, max(vectors.max_norm(self.change[:count]), 1e-300)
        for k in range(count):
            total += self.change[k] / size * self.plane(self.active[k]).excess(w, CLOSE)
        return total

    def advance(self, count: int, theta: Array, w: Array) -> int:
        """Take the step. Return how many constraints stay active, or -1 if the search found no end."""
        leaving, length = -1, np.inf
        for k in range(self.equations, count):
            if self.change[k] < 0.0 and self.multipliers[k] < -self.change[k] * length:
                leaving, length = k, self.multipliers[k] / -self.change[k]
        line = LineSlope(self, count, theta, w, self.fall(count, w))
        if leaving < 0 or line.residual(length) < 0.0:
            leaving, length = -1, min(find_root(line, max(line.at_start, 0.0)), length)
        if not length < np.inf:
            return -1
        # Moving θ itself, not ν, lets later steps refine it however large it was.
        vectors.add_scaled(theta, -length, self.normal, theta)
        for k in range(count):
            self.multipliers[k] = max(self.multipliers[k] + length * self.change[k], 0.0)
        if leaving < 0:
            return count
        self.active[leaving], self.multipliers[leaving] = self.active[count - 1], self.multipliers[count - 1]
        return count - 1


def dual_newton(inner: SmoothMap, rows: Array, levels: Array, equations: int) -> DualNewton:
    """The map, with its scratch space. Equations must be independent."""
    m, d = rows.shape
    room = min(m, 2 * d + 2)
    scratch = np.zeros(room), np.zeros(room), np.zeros((room, room)), np.empty(d), np.empty(d)
    return DualNewton(
        inner, np.array(rows, order="C"), np.array(levels), equations, np.arange(room), *scratch
    )


@jit_struct
class Continuation(NamedTuple):
    """Newton's method, led along a path, for a coordinate-wise map ``box`` that is far from linear.

    A large θ leaves most weights on a limit, where they show no curvature. So θ is shrunk to within
    ``unit`` of ``center`` and grown back in stages, each starting from the last. And θ may have no finite
    image, under Burg's link or an exponential one. So ``box`` is cut to a cutoff, which widens until no weight
    touches it.
    """

    newton: DualNewton
    box: Clip
    lower: Array
    upper: Array
    center: Array
    unit: float
    cutoff: float

    def apply(self, theta: Array, w: Array) -> int:
        newton, size, shrink = self.newton, 0.0, 1.0
        for i in range(len(w)):
            size = max(size, abs(theta[i] - self.center[i])) if np.isfinite(theta[i]) else size
        while size * shrink > _STAGE * self.unit and shrink > 1e-300:
            shrink /= _STAGE
        self.stretch(shrink, theta)
        count, cutoff = newton.equations, self.cutoff
        while True:
            for i in range(len(w)):
                self.box.lower[i], self.box.upper[i] = max(self.lower[i], -cutoff), min(self.upper[i], cutoff)
            status, count = newton.settle(count, theta, w)
            if status != OK or cutoff > 1e290:
                return status if cutoff == self.cutoff else self.box.failure_code(0, np.inf)
            if shrink < 1.0:
                shrink *= _STAGE
                self.stretch(_STAGE, theta)
                vectors.scale(_STAGE, newton.multipliers, newton.multipliers)
            elif vectors.max_norm(w) < cutoff:
                vectors.copy(newton.link, theta)
                return OK
            else:
                cutoff *= 1e3

    def stretch(self, factor: float, theta: Array) -> None:
        for i in range(len(theta) if factor != 1.0 else 0):
            theta[i] = self.center[i] + factor * (theta[i] - self.center[i])
