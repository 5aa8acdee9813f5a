"""The weights that minimize a group's loss: one step of follow-the-regularized-leader."""

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.compiled.lanes import WIDTH, load, store, where
from bregman.forecasts.pooled.moments import EXTRA, LINEAR, NAN, PRESENT, ROWS

# Keeps the solve well conditioned where forecasters repeat one another over very many rows.
_LEAST_RIDGE = 1e-6


@jitable
def _sweep(tableau: Array, k: int, column: Array) -> None:
    """Goodnight's sweep operator, which brings forecaster k into the support or takes it out again."""
    for i in range(len(tableau) - 1):
        column[i] = tableau[i, k]
    inverse, tableau[k, k] = 1.0 / column[k], NAN
    for j in range(0, tableau.shape[1], WIDTH):
        pivots = load(tableau[k], j)
        others = pivots == pivots
        for i in range(len(tableau) - 1):
            reduced = load(tableau[i], j) - (column[i] * inverse) * pivots
            store(tableau[i], j, where(others, reduced, column[i] * abs(inverse)))
        store(tableau[k], j, where(others, pivots * abs(inverse), -inverse))


@jitable
def minimize(tableau: Array, ridge: float, scratch: Array, w: Array) -> None:
    """Minimize the loss plus a ridge, over w ≥ 0 whose part that is present adds up to 1 in the mean row.

    With no gaps that is the simplex. ``tableau`` holds the moments and is destroyed, ``scratch`` has d + 2 places,
    and ``w`` holds a guess. This is a primal active-set method, in which the tableau's diagonal is negative for
    just those forecasters who are in the support.
    """
    d, rows, mass = len(tableau) - EXTRA, tableau[ROWS, 0], 0.0
    shares, best = tableau[ROWS], scratch
    for k in range(d):
        shares[k] = tableau[PRESENT, k] = tableau[PRESENT, k] / rows
        tableau[k, k] += _LEAST_RIDGE * tableau[k, k] + ridge * (shares[k] + _LEAST_RIDGE)
        mass += shares[k] * w[k]
    for k in range(d):
        w[k] = w[k] / mass if mass > 1e-6 else 1.0
    pivot = -1
    for _ in range(10 * d + 10):
        for k in range(d):
            if k == pivot or (pivot < 0 and w[k] > 0.0):
                _sweep(tableau, k, scratch)
        excess, reach = -1.0, 0.0
        for k in range(d):
            share = shares[k] if tableau[k, k] < 0.0 else 0.0
            excess, reach = excess + share * tableau[LINEAR, k], reach + share * tableau[PRESENT, k]
        multiplier, leaving, entering, step, gain = excess / reach, -1, -1, 1.0, 1e-12
        for k in range(d):
            # In the support this is the best weight, and outside it the rate at which the loss would fall.
            best[k] = tableau[LINEAR, k] - multiplier * tableau[PRESENT, k]
            if tableau[k, k] > 0.0:
                if best[k] > gain * tableau[k, k] and k != pivot:
                    entering, gain = k, best[k] / tableau[k, k]
                best[k] = 0.0
            elif best[k] < 0.0 and w[k] <= step * (w[k] - best[k]):
                leaving, step = k, w[k] / (w[k] - best[k])
        for k in range(d):
            moved = best[k] + (1.0 - step) * (w[k] - best[k])
            w[k] = moved if moved > 0.0 and k != leaving else 0.0
        pivot = leaving if leaving >= 0 else entering
        if pivot < 0:
            break
