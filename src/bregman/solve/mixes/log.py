"""The log loss of probabilities on a simplex for many blocks of rows, by Newton's method in one compiled loop."""

import math

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.compiled import large_kernel, vectors
from bregman.compiled.status import OK
from bregman.domains import Simplex
from bregman.domains.maps.active_set import Limits, descend, limits
from bregman.domains.programs import rounding
from bregman.domains.vertices import find_vertex
from bregman.losses import NamedLoss
from bregman.solve.mixes.bound import PlaneBound, plane_bound

# Past about this many multiplications for a block's Hessian, BLAS is worth a call from Python.
_MOST_WORK = 2e7
# Far below this probability the loss stops being a logarithm.
_LEAST_CHANCE = 1e-14


def log_mixes(X: Array, y: Array, starts: NDArray[np.int64], loss: NamedLoss, domain: Simplex) -> Array:
    """Each block's least total loss, or NaN where the block is large or the answer is not proven."""
    d, lengths = domain.d, np.diff(starts)
    longest = lengths[lengths <= _MOST_WORK / d**2].max(initial=0)
    totals = np.full(len(lengths), np.nan)
    if longest and domain.lower.min() >= 0:
        data = checks.readonly(X), checks.readonly(y), checks.readonly(starts)
        scratch = np.empty((2 * d + 2, longest)), np.empty((d, d)), np.empty((3, d))
        box, sure_miss = limits(domain.lower, domain.upper, True), loss.value(0.0, 1.0)
        _solve(*data, sure_miss, box, plane_bound(domain), *scratch, totals)
    return totals


@large_kernel
def _solve(
    X: Array,
    y: Array,
    starts: NDArray[np.int64],
    sure_miss: float,
    box: Limits,
    bound: PlaneBound,
    per_row: Array,
    hessian: Array,
    points: Array,
    totals: Array,
) -> None:
    d, w, g, target = len(hessian), points[0], points[1], points[2]
    for s in range(len(totals)):
        if starts[s + 1] - starts[s] > per_row.shape[1]:
            continue
        # Row i holds the probability that forecaster i gave to each outcome. If all gave 0, no mix helps.
        n, valid = 0, True
        for t in range(starts[s], starts[s + 1]):
            total = 0.0
            for i in range(d):
                per_row[i, n] = X[t, i] if y[t] > 0.0 else 1.0 - X[t, i]
                total += per_row[i, n]
                valid &= (X[t, i] >= 0.0) & (X[t, i] <= 1.0) & (y[t] == y[t])
            n += 1 if total > 0.0 else 0
        mixed, change = per_row[2 * d][:n], per_row[2 * d + 1][:n]
        vectors.fill(g, 0.0)
        find_vertex(bound.vertex, g, w)
        for _ in range(60 if valid else 0):
            vectors.fill(mixed, 0.0)
            for i in range(d):
                vectors.add_scaled(mixed, w[i], per_row[i], mixed)
            if n > 0 and not vectors.smallest(mixed) > _LEAST_CHANCE:
                break
            for i in range(d):
                ratios = per_row[d + i][:n]
                for t in range(n):
                    ratios[t] = per_row[i, t] / mixed[t]
                g[i] = -vectors.total(ratios)
                bound.error[i], bound.radius[i] = -rounding(n) * g[i], np.inf
                for j in range(i + 1):
                    hessian[i, j] = hessian[j, i] = vectors.dot(ratios, per_row[d + j][:n])
            gap = bound.gap(g, w)
            if gap <= 1e-12 * n:
                value = (starts[s + 1] - starts[s] - n) * sure_miss
                for t in range(n):
                    value -= math.log(mixed[t])
                totals[s] = max(value, 0.0) if gap <= 1e-8 * value or value < 1e-12 * n else np.nan
                break
            vectors.copy(w, target)
            if descend(box, hessian, g, target) != OK:
                break
            # The quadratic model holds while no probability falls by much.
            vectors.fill(change, 0.0)
            for i in range(d):
                vectors.add_scaled(change, target[i] - w[i], per_row[d + i], change)
            share = 0.5 / max(-vectors.smallest(change), 0.5)
            for i in range(d):
                w[i] = target[i] if share == 1.0 else w[i] + share * (target[i] - w[i])
