"""The exact minimum of a convex quadratic, within limits and perhaps at a fixed sum.

This is a primal active-set method. It takes a Newton step in the free coordinates, holds any that reaches
a limit, and frees the held one that gains most. A Cholesky factor follows these changes at O(n²) each.
Under a fixed sum, one free coordinate, the balance, takes up the others' moves.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, large_kernel, vectors
from bregman.compiled.status import NO_CONVERGENCE, OK

_ROUNDING = 1e-15
# Curvature below this share of the diagonal is noise. Raising it to that makes a long step, to a limit.
_FLAT = 4e-15


@jit_struct
class Limits(NamedTuple):
    """``lower ≤ w ≤ upper``, with Σw kept as it is if ``summed``. The rest is scratch space."""

    lower: Array
    upper: Array
    summed: bool
    factor: Array
    free: NDArray[np.int64]
    step: Array
    roots: Array

    def minimize(self, A: Array, g: Array, w: Array) -> int:
        return descend(self, A, g, w)


def limits(lower: Array, upper: Array, summed: bool) -> Limits:
    """A ``Limits`` with scratch space of its own."""
    d = len(lower)
    scratch = np.empty((d, d)), np.empty(d, np.int64), np.empty(d), np.empty(d)
    return Limits(np.array(lower), np.array(upper), summed, *scratch)


@jitable
def _newton_step(box: Limits, A: Array, g: Array, factored: int, n: int, balance: int) -> None:
    """Extend the factor from ``factored`` rows to ``n``, and solve for the step of the free coordinates."""
    L, step = box.factor, box.step
    share = 1.0 if box.summed else 0.0
    corner = share * A[balance, balance]
    for a in range(n):
        i, row = box.free[a], L[a]
        for b in range(a + 1 if a >= factored else 0):
            j = box.free[b]
            entry = A[i, j] - share * A[i, balance] - (share * A[balance, j] - corner)
            entry -= vectors.dot(row[:b], L[b][:b])
            floor = _FLAT * (A[i, i] + corner) + 1e-200
            row[b] = entry / L[b, b] if b < a else math.sqrt(max(abs(entry), floor))
        step[a] = (share * g[balance] - g[i] - vectors.dot(row[:a], step[:a])) / row[a]
    for a in range(n - 1, -1, -1):
        step[a] /= L[a, a]
        vectors.add_scaled(step, -step[a], L[a], step[:a])


@jitable
def _hold(box: Limits, a: int, n: int) -> None:
    """Take row ``a`` out of the factor, which leaves ``n``, and rotate it back to a triangle."""
    L = box.factor
    for r in range(a, n):
        box.free[r] = box.free[r + 1]
        for c in range(r + 2):
            L[r, c] = L[r + 1, c]
    for c in range(a, n):
        length = math.sqrt(L[c, c] * L[c, c] + L[c, c + 1] * L[c, c + 1])
        cosine, sine = L[c, c] / length, L[c, c + 1] / length
        for r in range(c, n):
            left, right = L[r, c], L[r, c + 1]
            L[r, c], L[r, c + 1] = cosine * left + sine * right, cosine * right - sine * left


@large_kernel
def descend(box: Limits, A: Array, g: Array, w: Array) -> int:
    """Move ``w``, which is feasible, to the minimum of the quadratic with Hessian ``A`` and gradient ``g`` there.

    ``A`` may be singular. ``g`` follows ``w``. The nearer the start is to the answer's face, the less work.
    """
    lower, upper, summed, _, free, step, roots = box
    n = factored = balance = 0
    for i in range(len(w)):
        # A coordinate that rounding left past its limit would be neither free nor held.
        w[i] = min(max(w[i], lower[i]), upper[i])
        roots[i] = math.sqrt(abs(A[i, i]))
        if w[i] - lower[i] > w[balance] - lower[balance]:
            balance = i
        if lower[i] < w[i] < upper[i]:
            free[n] = i
            n += 1
    unbalanced, travel, noise = summed and n > 0, 0.0, _ROUNDING
    for _ in range(100 + 30 * len(w)):
        if unbalanced:
            # The balance enters every entry of the reduced Hessian, so a large one would drown the rest.
            n -= 1
            for a in range(n):
                if roots[free[a]] < roots[free[n]]:
                    free[a], free[n] = free[n], free[a]
            balance, factored, unbalanced = free[n], 0, False
        _newton_step(box, A, g, factored, n, balance)
        factored, moving = n, n + summed
        if summed:
            free[n], step[n] = balance, 0.0
            for a in range(n):
                step[n] -= step[a]

        length, blocked, stop = 1.0, -1, 0.0
        for a in range(moving):
            i = free[a]
            limit = lower[i] if step[a] < 0.0 else upper[i]
            if step[a] != 0.0 and (limit - w[i]) / step[a] <= length:
                length, blocked, stop = (limit - w[i]) / step[a], a, limit
        for a in range(moving):
            i, move = free[a], length * step[a]
            w[i] = stop if a == blocked else min(max(w[i] + move, lower[i]), upper[i])
            vectors.add_scaled(g, move, A[i], g)
            travel += roots[i] * abs(move)
        if blocked == n:
            unbalanced = True
        elif blocked >= 0:
            n = factored = n - 1
            _hold(box, blocked, n)
            if length == 0.0 and blocked == n:
                # The coordinate just freed went straight back, so its gain was rounding.
                noise *= 2.0
        else:
            price, base = (g[balance], roots[balance]) if summed else (0.0, 0.0)
            entering, steepest = -1, 0.0
            for i in range(len(w)):
                gain = (price - g[i]) * ((w[i] == lower[i]) * 1.0 - (w[i] == upper[i]) * 1.0)
                size = roots[i] + base + 1e-150
                if gain > steepest * size and gain > noise * (size * travel + abs(price)):
                    entering, steepest = i, gain / size
            if entering < 0:
                return OK if np.isfinite(travel) else NO_CONVERGENCE
            for a in range(n):
                if free[a] == entering:
                    # It is free already, and sits on its limit with a gain that is rounding.
                    entering, noise = -1, noise * 2.0
            if entering >= 0:
                free[n] = entering
                n += 1
                if roots[entering] < 0.01 * base:
                    free[n], unbalanced = balance, True
                    n += 1
    return NO_CONVERGENCE
