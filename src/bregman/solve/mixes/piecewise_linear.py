"""Absolute, pinball and percentage loss on a simplex for many blocks of rows, in one compiled loop.

This is the simplex method in the form of Barrodale and Roberts (1973). At a vertex, d − 1 conditions hold:
a row's error is zero, or a weight is at a limit. Each has an edge that breaks it and keeps the others. A
step follows the steepest edge through as many kinks as pay, and the one where it stops takes that place.

Most rows of a long block never change sides near the answer (Portnoy and Koenker, 1997). So a sample is solved
first, and then the rows nearest to their kinks, with the others folded into a linear term. That keeps the work
linear in the number of rows. The last steps, if any are left, see every row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct, large_kernel, vectors
from bregman.compiled.lanes import (
    WIDTH,
    load,
    minimum,
    splat,
    store,
    sum_of,
    where,
)
from bregman.domains import Simplex
from bregman.domains.programs import rounding
from bregman.domains.vertices import SimplexVertex, find_vertex
from bregman.losses import PERCENTAGE, NamedLoss
from bregman.solve.mixes.bound import PlaneBound, plane_bound
from bregman.solve.mixes.selection import weighted_quantile

# Past about this many cells in a block, a dense method loses to HiGHS.
_MOST_CELLS, _MOST_COLUMNS = 2e7, 500
_GOLDEN = 0.6180339887498949


@jit_struct
class Tableau(NamedTuple):
    """One block. ``held[b]`` is the row of edge b's condition, or −1 − i for weight i.

    The vectors from ``residuals`` to ``rows`` have an entry for each row, and are cut to the block's length ``n``.
    """

    vertex: SimplexVertex
    left: float
    right: float
    errors: Array
    edges: Array
    held: NDArray[np.int64]
    residuals: Array
    shifts: Array
    slopes: Array
    change: Array
    times: Array
    jumps: Array
    rows: NDArray[np.int64]
    weights: Array
    gradient: Array
    costs: Array
    breaks: Array
    folded: Array

    def mix(self, w: Array, out: Array) -> None:
        vectors.fill(out, 0.0)
        for i in range(len(w)):
            if w[i] != 0.0:
                vectors.add_scaled(out, w[i], self.errors[i], out)

    def total(self, residuals: Array) -> float:
        total = splat(0.0)
        for t in range(0, len(residuals), WIDTH):
            r = load(residuals, t)
            total += r * where(r > 0.0, self.right, self.left)
        return sum_of(total)

    def begin(self, n: int) -> float:
        """Go to the vertex of the best columns, and return its loss."""
        w, costs, residuals = self.weights, self.costs, self.residuals[:n]
        for i in range(len(w)):
            costs[i] = self.total(self.errors[i][:n]) * (1.0 + 1e-12 * i) + 1e-300 * i
        find_vertex(self.vertex, costs, w)
        last = 0
        for i in range(len(w)):
            if w[i] > self.vertex.lower[i] and (w[last] == self.vertex.lower[last] or costs[i] > costs[last]):
                last = i
        for b in range(len(w)):
            self.held[b] = -1 - b
            for i in range(len(w)):
                self.edges[b, i] = (1.0 if i == b else 0.0) - (1.0 if i == last else 0.0)
        self.mix(w, residuals)
        start = self.total(residuals)
        for t in range(n):
            # Counts tie, and many kinks in one place could make the walk go round. Part them a little.
            phase = t * t * _GOLDEN
            self.shifts[t] = 1e-11 * start / n * (0.5 + (phase - np.floor(phase)))
        return start

    def narrow(self, n: int, count: int, sample: bool) -> int:
        """Bring about ``count`` rows to the front, and return how many: a sample, or those nearest to their kinks."""
        residuals, keys, times = self.residuals[:n], self.change[:n], self.times[:n]
        self.mix(self.weights, residuals)
        vectors.add_scaled(residuals, 1.0, self.shifts, residuals)
        for row in self.held:
            if row >= 0:
                residuals[row] = 0.0
        vectors.fill(self.folded, 0.0)
        if count >= n:
            return n
        for t in range(0, n, WIDTH):
            size = splat(1e-300)
            for i in range(len(self.weights)):
                size += abs(load(self.errors[i][:n], t))
            store(keys, t, minimum(abs(load(residuals, t)) / size, 1.0))
        for t in range(n if sample else 0):
            keys[t] = t * _GOLDEN - np.floor(t * _GOLDEN)
        vectors.copy(keys, times)
        vectors.fill(self.jumps[:n], 1.0)
        weighted_quantile(times, self.jumps[:n], self.rows, float(count))
        front = 0
        for t in range(n):
            if keys[t] <= times[0]:
                self.swap(front, t)
                front += 1
        self.set_slopes(n)
        for i in range(0 if sample else len(self.weights)):
            self.folded[i] = vectors.dot(self.slopes[front:n], self.errors[i][front:n])
        return front

    def swap(self, a: int, b: int) -> None:
        for i in range(len(self.weights)):
            self.errors[i, a], self.errors[i, b] = self.errors[i, b], self.errors[i, a]
            self.held[i] = a if self.held[i] == b else b if self.held[i] == a else self.held[i]
        self.residuals[a], self.residuals[b] = self.residuals[b], self.residuals[a]
        self.shifts[a], self.shifts[b] = self.shifts[b], self.shifts[a]

    def set_slopes(self, n: int) -> None:
        for t in range(0, n, WIDTH):
            r = load(self.residuals[:n], t)
            store(self.slopes[:n], t, where(r > 0.0, self.right, where(r < 0.0, self.left, 0.0)))

    def steepest(self, n: int, least: float) -> tuple[int, float]:
        """The edge to follow, turned downhill, and its slope. Leave each row's slope in ``slopes``."""
        w, g, slopes = self.weights, self.gradient, self.slopes[:n]
        self.set_slopes(n)
        for i in range(len(w)):
            g[i] = self.folded[i] + vectors.dot(slopes, self.errors[i][:n])
        best, fall, sign = -1, 0.0, 0.0
        for b in range(len(w)):
            rate, squares, row = 0.0, 0.0, self.held[b]
            for i in range(len(w)):
                rate, squares = rate + g[i] * self.edges[b, i], squares + self.edges[b, i] ** 2
            if row >= 0:
                slopes[row] = min(max(-rate, self.left), self.right)
                excess = rate + slopes[row]
            else:
                raised = w[-1 - row] - self.vertex.lower[-1 - row]
                room = self.vertex.room[-1 - row]
                excess = rate if room > 0.0 and (raised > 0.5 * room) == (rate > 0.0) else 0.0
            if abs(excess) > least * squares**0.5:
                best, fall, sign = b, abs(excess), np.copysign(1.0, -excess)
                least = fall / squares**0.5
        for i in range(len(w) if best >= 0 else 0):
            self.edges[best, i] *= sign
        return best, fall

    def follow(self, n: int, b: int, fall: float) -> None:
        """Move along edge ``b`` until the loss rises or a weight reaches a limit, and exchange conditions."""
        w, edge, residuals, change = self.weights, self.edges[b], self.residuals[:n], self.change[:n]
        times, jumps, rows = self.times[:n], self.jumps[:n], self.rows
        self.mix(edge, change)
        length, stop, size = np.inf, -1, 0.0
        for i in range(len(w)):
            size = max(size, abs(edge[i]))
            if i != b and self.held[i] >= 0:
                change[self.held[i]] = 0.0
        for i in range(len(w)):
            limit = self.vertex.lower[i] + (self.vertex.room[i] if edge[i] > 0.0 else 0.0)
            if abs(edge[i]) > 1e-11 * size and (limit - w[i]) / edge[i] < length:
                length, stop = max((limit - w[i]) / edge[i], 0.0), -1 - i
        # The kinks on the way, and by how much each raises the slope.
        rise = splat(0.0)
        for t in range(0, n, WIDTH):
            r, c = load(residuals, t), load(change, t)
            jump = where((r * c < 0.0) & (abs(r) < length * abs(c)), abs(c) * (self.right - self.left), 0.0)
            store(times, t, abs(r) / abs(c))
            store(jumps, t, jump)
            rise += jump
        if sum_of(rise) > fall:
            m = 0
            for t in range(n):
                jump_here = jumps[t]
                times[m], jumps[m], rows[m] = times[t], jump_here, t
                m += jump_here > 0.0
            weighted_quantile(times[:m], jumps[:m], rows, fall)
            length, stop = times[0], rows[0]
        vectors.add_scaled(residuals, length, change, residuals)
        if stop >= 0:
            residuals[stop] = 0.0
        for i in range(len(w)):
            w[i] += length * edge[i]
        self.exchange(b, stop)

    def exchange(self, b: int, stop: int) -> None:
        d, edges, breaks = len(self.held), self.edges, self.breaks
        for a in range(d):
            breaks[a] = edges[a, -1 - stop] if stop < 0 else 0.0
            for i in range(d if stop >= 0 else 0):
                breaks[a] += edges[a, i] * self.errors[i, stop]
        for i in range(d):
            unit = edges[b, i] / breaks[b]
            for a in range(d):
                edges[a, i] = unit if a == b else edges[a, i] - breaks[a] * unit
        self.held[b] = stop


def piecewise_linear_mixes(
    X: Array, y: Array, starts: NDArray[np.int64], loss: NamedLoss, domain: Simplex
) -> Array:
    """Each block's least total loss, or NaN where the block is large or the answer is not proven."""
    d, lengths = domain.d, np.diff(starts)
    longest = lengths[lengths <= _MOST_CELLS / d].max(initial=0)
    totals = np.full(len(lengths), np.nan)
    if longest and d <= _MOST_COLUMNS:
        left, right = loss.slope(0.0, 1.0), loss.slope(2.0, 1.0)
        scratch = np.empty((d, longest)), np.empty((d, d)), np.empty(d, np.int64)
        per_row = *np.zeros((6, longest)), np.empty(longest, np.int64)
        tableau = Tableau(domain.vertex(), left, right, *scratch, *per_row, *np.empty((5, d)))
        data = checks.readonly(X), checks.readonly(y), checks.readonly(starts)
        _solve(*data, loss.kind == PERCENTAGE, tableau, plane_bound(domain), totals)
    return totals


@large_kernel
def _solve(
    X: Array,
    y: Array,
    starts: NDArray[np.int64],
    relative: bool,
    tableau: Tableau,
    bound: PlaneBound,
    totals: Array,
) -> None:
    w, g = tableau.weights, tableau.gradient
    lower, room = tableau.vertex.lower, tableau.vertex.room
    for s in range(len(totals)):
        first, n = starts[s], starts[s + 1] - starts[s]
        if n > tableau.errors.shape[1]:
            continue
        poison = 0.0
        for t in range(n):
            unit = abs(y[first + t]) if relative else 1.0
            for i in range(len(w)):
                tableau.errors[i, t] = (X[first + t, i] - y[first + t]) / unit
                poison += 0.0 * tableau.errors[i, t]
        if poison != 0.0:
            continue
        start = tableau.begin(n)
        count = int((4.0 * n * n * len(w)) ** (1 / 3))
        for stage in range(0 if n > 3 * count else 3, 4):
            front = tableau.narrow(n, count if stage < 3 else n, stage == 0)
            for _ in range(100 + 50 * len(w)):
                edge, fall = tableau.steepest(front, 1e-12 * start)
                if edge < 0 or start == 0.0:
                    break
                tableau.follow(front, edge, fall)

        # Any slopes within the loss's range give a lower bound, whatever rounding has done to the edges.
        residuals, slopes = tableau.residuals[:n], tableau.slopes[:n]
        for i in range(len(w)):
            w[i] = min(max(w[i], lower[i]), lower[i] + room[i])
        tableau.mix(w, residuals)
        value, steepest = tableau.total(residuals), max(tableau.right, -tableau.left)
        for i in range(len(w)):
            errors, size = tableau.errors[i][:n], splat(0.0)
            for t in range(0, n, WIDTH):
                size += abs(load(errors, t))
            g[i], bound.error[i] = vectors.dot(slopes, errors), rounding(n) * steepest * sum_of(size)
            bound.radius[i] = 2.0 * value / tableau.costs[i] if tableau.costs[i] > 0.0 else np.inf
        gap = value - vectors.dot(g, w) + bound.gap(g, w)
        if min(gap, value) <= 1e-9 * value + 1e-10 * start and gap < np.inf:
            totals[s] = value
