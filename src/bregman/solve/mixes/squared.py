"""Least squares on a simplex for many short blocks of rows, in one compiled loop."""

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
from bregman.solve.mixes.bound import PlaneBound, plane_bound

# Past about this many multiplications for a block's XᵀX, BLAS is worth a call from Python.
_MOST_WORK = 2e7


def square_mixes(X: Array, y: Array, starts: NDArray[np.int64], domain: Simplex) -> Array:
    """Each block's least sum of squares, or NaN where the block is large or the answer is not proven."""
    d, lengths = domain.d, np.diff(starts)
    longest = lengths[lengths <= _MOST_WORK / d**2].max(initial=0)
    totals = np.full(len(lengths), np.nan)
    if longest:
        box, scratch = limits(domain.lower, domain.upper, True), np.empty((d + 1, longest))
        data = checks.readonly(X), checks.readonly(y), checks.readonly(starts)
        _solve(*data, box, plane_bound(domain), scratch, np.empty((d, d)), np.empty((2, d)), totals)
    return totals


@large_kernel
def _solve(
    X: Array,
    y: Array,
    starts: NDArray[np.int64],
    box: Limits,
    bound: PlaneBound,
    errors: Array,
    gram: Array,
    points: Array,
    totals: Array,
) -> None:
    d, w, g = len(gram), points[0], points[1]
    for s in range(len(totals)):
        first, n = starts[s], starts[s + 1] - starts[s]
        if n > errors.shape[1]:
            continue
        for t in range(n):
            for i in range(d):
                errors[i, t] = X[first + t, i] - y[first + t]
        trace = 0.0
        for i in range(d):
            for j in range(i + 1):
                gram[i, j] = gram[j, i] = vectors.dot(errors[i][:n], errors[j][:n])
            g[i] = gram[i, i]
            trace += g[i]
        if not 1e-100 < trace < 1e100:
            totals[s] = 0.0 if trace == 0.0 else np.nan
            continue
        find_vertex(bound.vertex, g, w)
        start = 0.0
        for i in range(d):
            g[i] = vectors.dot(gram[i], w)
            start += g[i] * w[i]
        if descend(box, gram, g, w) != OK:
            continue

        # The value and the gap come from the residuals, which do not share the rounding of XᵀX.
        residuals = errors[d][:n]
        for t in range(n):
            residuals[t] = 0.0
        for i in range(d):
            vectors.add_scaled(residuals, w[i], errors[i], residuals)
        value = vectors.dot(residuals, residuals)
        for i in range(d):
            g[i] = vectors.dot(residuals, errors[i][:n])
            bound.error[i] = rounding(n) * np.sqrt(value * gram[i, i])
            bound.radius[i] = 2.0 * np.sqrt(value / gram[i, i]) if gram[i, i] > 0.0 else np.inf
        gap = 2.0 * bound.gap(g, w)
        if min(gap, value) <= 1e-10 * value + 1e-14 * start and gap < np.inf:
            totals[s] = value
