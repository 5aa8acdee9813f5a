"""The weights that minimize a group's loss: one step of follow-the-regularized-leader on the simplex.

A call takes well under a microsecond from a good guess, since it pivots on the moments where they lie.
"""

from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, outlined, vectors
from bregman.compiled.lanes import (
    WIDTH,
    any_of,
    load,
    load_whole,
    maximum,
    minimum,
    splat,
    store,
    store_whole,
    sum_of,
    where,
)
from bregman.forecasts.engine.moments import NAN
from bregman.forecasts.memory import EXTRA, LINEAR, PRESENT, ROWS, SQUARES

# Keeps the solve well conditioned where forecasters repeat one another over very many rows.
_LEAST_RIDGE = 1e-6
# A mean loss that is larger by the usual loss costs a factor of e to this power.
_SHARPNESS = 5.0


@jit_struct
class Solver(NamedTuple):
    """Scratch space that the members share. Each puts its moments in ``tableau``, which a solve destroys."""

    tableau: Array
    scratch: Array

    def solve(self, ridge: float, w: Array) -> None:
        """Write the best weights over the guess in ``w``. Moments without Q get exponential weights."""
        if len(self.tableau) > EXTRA:
            minimize(self.tableau, ridge, self.scratch, w)
        else:
            exponential(self.tableau, w)


@jitable
def exponential(moments: Array, w: Array) -> None:
    """Weights that fall exponentially with each forecaster's mean loss, and are 1 for one as good as the median."""
    rate = _SHARPNESS / moments[ROWS, 0]
    for i in range(0, len(w), WIDTH):
        exponent = rate * (2.0 * load_whole(moments[LINEAR], i) - load_whole(moments[SQUARES], i))
        store_whole(w, i, vectors.exp(minimum(maximum(exponent, -300.0), 300.0)))


@jitable
def _sweep(tableau: Array, k: int, column: Array) -> None:
    """Goodnight's sweep operator, which brings forecaster k into the support or takes it out again.

    Q's diagonal is read and kept in ``SQUARES`` alone, where it is a vector.
    """
    rows = tableau[LINEAR:]
    for i in range(len(rows)):
        column[i] = rows[i, k]
    own = tableau[EXTRA + k]
    inverse, own[k] = 1.0 / tableau[SQUARES, k], NAN
    for j in range(0, tableau.shape[1], WIDTH):
        pivots = load_whole(own, j)
        others = pivots == pivots
        for i in range(len(rows)):
            reduced = load_whole(rows[i], j) - (column[i] * inverse) * pivots
            store_whole(rows[i], j, where(others, reduced, column[i] * abs(inverse)))
        store_whole(own, j, where(others, pivots * abs(inverse), 0.0))
        diagonal = load_whole(tableau[SQUARES], j) - (pivots * inverse) * pivots
        store_whole(tableau[SQUARES], j, where(others, diagonal, -inverse))


@jitable
@outlined
def minimize(tableau: Array, ridge: float, scratch: Array, w: Array) -> None:
    """Minimize the loss plus a ridge, over w ≥ 0 whose part that is present adds up to 1 in the mean row.

    With no gaps that is the simplex. This is a primal active-set method, in which Q's diagonal is negative for just
    those forecasters who are in the support. Every step keeps w feasible and lowers the loss.
    """
    diagonal, shares = tableau[SQUARES], tableau[ROWS]
    d, per_row, masses = len(tableau) - EXTRA, 1.0 / shares[0], splat(0.0)
    for j in range(0, d, WIDTH):
        share, squares = per_row * load_whole(tableau[PRESENT], j), load_whole(diagonal, j)
        store_whole(shares, j, share)
        store_whole(tableau[PRESENT], j, share)
        store_whole(diagonal, j, squares + _LEAST_RIDGE * squares + ridge * (share + _LEAST_RIDGE))
        masses += share * load(w, j)
    mass, pivot, best = sum_of(masses), -1, scratch[:d]
    for k in range(d):
        w[k] = w[k] / mass if mass > 1e-6 else 1.0
    for _ in range(10 * d + 10):
        for k in range(d):
            if k == pivot or (pivot < 0 and w[k] > 0.0):
                _sweep(tableau, k, scratch)
        excesses, reaches = splat(0.0), splat(0.0)
        for j in range(0, d, WIDTH):
            share = where(load_whole(diagonal, j) < 0.0, load_whole(shares, j), 0.0)
            excesses += share * load_whole(tableau[LINEAR], j)
            reaches += share * load_whole(tableau[PRESENT], j)
        multiplier, done = (sum_of(excesses) - 1.0) / sum_of(reaches), True
        for j in range(0, d, WIDTH):
            # In the support this is the best weight, and outside it the rate at which the loss would fall.
            values = load_whole(tableau[LINEAR], j) - multiplier * load_whole(tableau[PRESENT], j)
            store(best, j, values)
            done = done and not any_of(values * load_whole(diagonal, j) > 0.0)
        if done:
            for j in range(0, d, WIDTH):
                store(w, j, maximum(load(best, j), 0.0))
            break
        leaving, entering, step, gain = -1, -1, 1.0, 1e-12
        for k in range(d):
            if diagonal[k] > 0.0:
                if best[k] > gain * diagonal[k] and k != pivot:
                    entering, gain = k, best[k] / diagonal[k]
                best[k] = 0.0
            elif best[k] < 0.0 and w[k] <= step * (w[k] - best[k]):
                leaving, step = k, w[k] / (w[k] - best[k])
        for k in range(d):
            moved = best[k] + (1.0 - step) * (w[k] - best[k])
            w[k] = moved if moved > 0.0 and k != leaving else 0.0
        pivot = leaving if leaving >= 0 else entering
        if pivot < 0:
            break
