"""Absolute, pinball and percentage loss on a simplex for many blocks of rows, in one compiled loop.

This is the simplex method in the form of Barrodale and Roberts (1973). At a vertex, d − 1 conditions hold:
a row's error is zero, or a weight is at a limit. Each has an edge that breaks it and keeps the others. A
step follows the steepest edge through as many kinks as pay, and the one where it stops takes that place.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct, kernel, vectors
from bregman.domains import Simplex
from bregman.domains.vertices import SimplexVertex, find_vertex
from bregman.losses import PERCENTAGE, NamedLoss

# Past about this many cells in a block, a dense method loses to HiGHS.
_MOST_CELLS, _MOST_COLUMNS = 2e7, 500
_GOLDEN = 0.6180339887498949


@jit_struct
class Tableau(NamedTuple):
    """One block. ``held[b]`` is the row of edge b's condition, or −1 − i for weight i.

    The vectors with an entry for each row are cut to the block's length ``n``.
    """

    vertex: SimplexVertex
    left: float
    right: float
    errors: Array
    edges: Array
    held: NDArray[np.int64]
    per_row: Array
    per_column: Array

    def mix(self, w: Array, out: Array) -> None:
        for t in range(len(out)):
            out[t] = 0.0
        for i in range(len(w)):
            if w[i] != 0.0:
                vectors.add_scaled(out, w[i], self.errors[i], out)

    def total(self, residuals: Array) -> float:
        total = 0.0
        for r in residuals:
            total += r * (self.right if r > 0.0 else self.left)
        return total

    def begin(self, n: int) -> float:
        """Go to the vertex of the best columns, and return its loss."""
        w, costs, residuals = self.per_column[0], self.per_column[1], self.per_row[0][:n]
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
            residuals[t] += 1e-11 * start / n * (0.5 + t * t * _GOLDEN % 1.0)
        return start

    def steepest(self, n: int, least: float) -> tuple[int, float]:
        """The edge to follow, turned downhill, and its slope. Leave each row's slope in ``per_row[1]``."""
        w, g, residuals, slopes = self.per_column[0], self.per_column[1], self.per_row[0], self.per_row[1]
        for t in range(n):
            slopes[t] = self.right if residuals[t] > 0.0 else self.left if residuals[t] < 0.0 else 0.0
        for i in range(len(w)):
            g[i] = vectors.dot(slopes[:n], self.errors[i][:n])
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
                best, fall, sign, least = (
                    b,
                    abs(excess),
                    np.copysign(1.0, -excess),
                    abs(excess) / squares**0.5,
                )
        for i in range(len(w) if best >= 0 else 0):
            self.edges[best, i] *= sign
        return best, fall

    def follow(self, n: int, b: int, fall: float) -> None:
        """Move along edge ``b`` until the loss rises or a weight reaches a limit, and exchange conditions."""
        w, edge, residuals, change = self.per_column[0], self.edges[b], self.per_row[0], self.per_row[1]
        times, jumps, rows = self.per_row[2], self.per_row[3], self.per_row[4]
        passed, zeros = self.per_row[5], self.per_row[6]
        self.mix(edge, change[:n])
        length, stop, size = np.inf, -1, 0.0
        for i in range(len(w)):
            size = max(size, abs(edge[i]))
            if i != b and self.held[i] >= 0:
                change[self.held[i]] = 0.0
        for i in range(len(w)):
            limit = self.vertex.lower[i] + (self.vertex.room[i] if edge[i] > 0.0 else 0.0)
            if abs(edge[i]) > 1e-11 * size and (limit - w[i]) / edge[i] < length:
                length, stop = max((limit - w[i]) / edge[i], 0.0), -1 - i
        m, rise = 0, 0.0
        for t in range(n):
            if residuals[t] * change[t] < 0.0 and abs(residuals[t]) < length * abs(change[t]):
                times[m], rows[m] = -residuals[t] / change[t], t
                jumps[m] = abs(change[t]) * (self.right - self.left)
                m, rise = m + 1, rise + jumps[m]
        if rise > fall:
            # The kinks use up the fall in order, just as a vertex's cheapest coordinates use up its mass.
            find_vertex(SimplexVertex(zeros[:m], jumps[:m], jumps[:m], fall), times[:m], passed[:m])
            length = 0.0
            for k in range(m):
                if passed[k] > 0.0 and times[k] >= length:
                    length, stop = times[k], int(rows[k])
        for t in range(n):
            residuals[t] = 0.0 if t == stop else residuals[t] + length * change[t]
        for i in range(len(w)):
            w[i] += length * edge[i]
        self.exchange(b, stop)

    def exchange(self, b: int, stop: int) -> None:
        d, edges, breaks = len(self.held), self.edges, self.per_column[2]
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
        tableau = Tableau(domain.vertex(), left, right, *scratch, np.zeros((7, longest)), np.empty((3, d)))
        data = checks.readonly(X), checks.readonly(y), checks.readonly(starts)
        _solve(*data, loss.kind == PERCENTAGE, tableau, totals)
    return totals


@kernel
def _solve(
    X: Array, y: Array, starts: NDArray[np.int64], relative: bool, tableau: Tableau, totals: Array
) -> None:
    w, g, corner = tableau.per_column[0], tableau.per_column[1], tableau.per_column[2]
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
        for _ in range(100 + 50 * len(w)):
            edge, fall = tableau.steepest(n, 1e-12 * start)
            if edge < 0 or start == 0.0:
                break
            tableau.follow(n, edge, fall)

        # Any slopes within the loss's range give a floor, whatever rounding has done to the edges.
        mass, residuals, slopes = 0.0, tableau.per_row[0][:n], tableau.per_row[1]
        for i in range(len(w)):
            w[i], g[i] = min(max(w[i], lower[i]), lower[i] + room[i]), 0.0
            mass += w[i]
            for t in range(n):
                g[i] += min(max(slopes[t], tableau.left), tableau.right) * tableau.errors[i, t]
        find_vertex(tableau.vertex, g, corner)
        tableau.mix(w, residuals)
        value, floor = tableau.total(residuals), 0.0
        for i in range(len(w)):
            floor += g[i] * corner[i]
        if abs(mass - 1.0) < 1e-11 and value - max(floor, 0.0) <= 1e-9 * value + 1e-10 * start:
            totals[s] = value
