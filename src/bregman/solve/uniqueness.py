"""Whether a least squares fit has one set of weights.

All minimizers give the same fit. So there is another exactly if some move stays in the domain and has X @ move = 0.
"""

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.domains import Domain, L1Ball, L2Ball, Simplex
from bregman.domains.polyhedra import Polyhedron
from bregman.solve.faces import held_limits, linear_part, multipliers, nonnegative_fit, tight_normals

# A column of length 1 that others match to within this distance cannot be told from them in XᵀX.
_DEPENDENT = 3e-7
# Up to this many columns, it is quicker to factor them all than to find those that could move.
_FEW = 100


def is_unique(
    X: Array, hessian: Array | None, domain: Domain, w: Array, g: Array, lengths: Array, size: float
) -> bool:
    """Whether the minimizer ``w``, with gradient ``g``, is the only one.

    The columns of ``X`` have the given ``lengths``, and ``size`` is that of the terms in the residuals.
    """
    units = np.where(lengths > 0, lengths, lengths.max() or 1.0)
    if len(w) <= min(_FEW, len(X)) and len(_root(X, hessian, np.arange(len(w)), units)) == len(w):
        return True
    # A weight that only rounding keeps from a limit, or from 0, has no room to move that way.
    dust = 1e-12 * np.minimum(np.abs(w).max(), size / units)
    for place in 0.0, domain.lower, domain.upper:
        w = np.where(np.abs(w - place) <= dust, place, w)
    normals, noise = tight_normals(domain, w), 1e-9 * size * lengths
    if isinstance(domain, L2Ball):
        if len(normals) and (np.abs(g) > noise)[w != 0].any():
            return True
        normals = normals[:0]
    on_l1_sphere = isinstance(domain, L1Ball) and len(normals) > 0
    rising, falling = ~held_limits(domain, w)[::-1]
    free = rising & falling & ((w != 0) | (not on_l1_sphere))
    # A coordinate that the gradient presses against its limit is there in every minimizer.
    if isinstance(domain, Simplex):
        noise = noise + noise.max()
        dearest, cheapest = g.max(where=falling, initial=-np.inf), g.min(where=rising, initial=np.inf)
        rising, falling = rising & (g <= dearest + noise), falling & (g >= cheapest - noise)
    elif isinstance(domain, Polyhedron):
        y, rows = multipliers(domain, g, w), domain.program.rows
        g, noise = g + y @ rows, noise + 1e-9 * np.abs(y) @ np.abs(rows)
        # That holds for any multipliers that balance the gradient.
        if (np.where(rising, -g, 0) <= noise).all() and (np.where(falling, g, 0) <= noise).all():
            rising, falling = rising & (g <= noise), falling & (g >= -noise)
    else:
        price = np.abs(g[free]).max(initial=0.0) - noise.max() if on_l1_sphere else 0.0
        rising, falling = rising & (g + price <= noise), falling & (g - price >= -noise)
    if not len(columns := np.flatnonzero(free | rising | falling)):
        return True

    units = units[columns]
    normals = normals[:, columns] / units
    scales = np.abs(normals).max(axis=1, initial=1e-300)
    normals = normals / scales[:, None]
    root = _root(X, hessian, columns, units)
    if len(root) == len(columns):
        return True
    table, free = np.vstack([root, normals]), free[columns]
    up, down = rising[columns] & ~free, falling[columns] & ~free
    one_way = np.hstack([table[:, up], -table[:, down]])
    if on_l1_sphere:
        # Leaving 0 uses up the radius in either direction.
        one_way[-1] = 1 / np.concatenate([units[up], units[down]]) / scales
    slacks = np.eye(len(table))[:, len(root) + linear_part(domain).equations :]
    return not _has_null_move(table[:, free], np.hstack([one_way, slacks]))


def _root(X: Array, hessian: Array | None, columns: NDArray[np.intp], units: Array) -> Array:
    """Rows with the null space of the scaled columns. They are fewer than the columns exactly if it is not trivial."""
    from scipy.linalg.lapack import dpstrf

    if len(columns) > len(X):
        return X[:, columns] / units
    gram = (
        2 * X[:, columns].T @ X[:, columns] if hessian is None else hessian.take(columns, 0).take(columns, 1)
    )
    gram /= 2 * units
    gram /= units[:, None]
    factor, order, rank, _ = dpstrf(gram.T, tol=_DEPENDENT**2, lower=1, overwrite_a=1)
    return np.asarray(factor if rank == len(columns) else np.tril(factor)[order.argsort(), :rank].T)


def _has_null_move(free: Array, one_way: Array) -> bool:
    """Whether some mix of the columns is 0, with no negative share of a ``one_way`` column and not all shares 0."""
    basis, singular, _ = np.linalg.svd(free, full_matrices=False)
    if np.count_nonzero(singular > _DEPENDENT) < free.shape[1]:
        return True
    if not one_way.shape[1]:
        return False
    system = np.vstack([one_way - basis @ (basis.T @ one_way), np.ones(one_way.shape[1])])
    target = np.append(np.zeros(len(one_way)), 1.0)
    return bool(np.linalg.norm(system @ nonnegative_fit(system, target) - target) <= _DEPENDENT)
