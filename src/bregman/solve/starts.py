"""Where Newton's method begins. On a simplex, few free weights make its first step cheap."""

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, Reals, Simplex
from bregman.losses import SQUARED
from bregman.solve.rows import Rows
from bregman.solve.steps import nearest


def first_square(rows: Rows, domain: Domain, squares: Array) -> Array:
    """A start for the squared loss, given each column's sum of ``squares``."""
    if isinstance(domain, Reals) and not rows.ridge:
        # An orthogonal factorization keeps the digits that XᵀX loses.
        lengths = np.where(squares > 0, np.sqrt(squares), 1.0)
        return np.asarray(np.linalg.lstsq(rows.X / lengths, rows.y)[0] / lengths, dtype=np.float64)
    if isinstance(domain, Simplex):
        return domain.linear_minimum(squares)[1]
    return nearest(domain, np.zeros(domain.d))


@np.errstate(all="ignore")
def first_point(rows: Rows, domain: Domain) -> Array:
    """A start for any loss: the first of a few guesses at which it is finite, or else the last."""
    if rows.kind == SQUARED:
        return first_square(rows, domain, np.einsum("ij,ij->j", rows.X, rows.X))
    w = nearest(domain, np.zeros(domain.d))
    if not np.isfinite(rows.total(w)):
        w = nearest(domain, np.ones(domain.d))
    if not np.isfinite(rows.total(w)):
        # Aim at predictions of 1, where a logarithm is defined.
        w = nearest(domain, np.asarray(np.linalg.lstsq(rows.X, np.ones(len(rows.X)))[0], dtype=np.float64))
    if isinstance(domain, Simplex) and domain.d > 200 and np.isfinite(rows.total(w)):
        vertex = domain.linear_minimum(rows.local(rows.X @ w, 0.0).slopes @ rows.X)[1]
        return vertex if np.isfinite(rows.total(vertex)) else w
    return w
