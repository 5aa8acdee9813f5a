"""Where Newton's method begins. The nearer that is to the answer's face, the cheaper its first step."""

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, Reals, Simplex
from bregman.solve import steps
from bregman.solve.rows import SMOOTH, TotalLoss

# From this many columns on, a few gradient steps find the support sooner than adding one column at a time.
_MANY, _GRADIENT_STEPS = 128, 25


def square_hessian(rows: TotalLoss, domain: Domain) -> tuple[Array | None, Array]:
    """The Hessian of the squared loss, or None where working sets replace it, and its diagonal."""
    if steps.is_wide(domain, len(rows.X)) and not rows.ridge:
        return None, 2 * np.einsum("ij,ij->j", rows.X, rows.X)
    A = rows.X.T @ rows.X
    A *= 2
    A.flat[:: len(A) + 1] += rows.ridge
    return A, A.diagonal()


def first_square(rows: TotalLoss, domain: Domain, A: Array | None, diagonal: Array) -> Array:
    """A start for the squared loss, given ``square_hessian``. With the whole Hessian, it is all but exact."""
    if isinstance(domain, Reals) and not rows.ridge:
        # An orthogonal factorization keeps the digits that XᵀX loses.
        lengths = np.where(diagonal > 0, np.sqrt(diagonal), 1.0)
        return np.asarray(np.linalg.lstsq(rows.X / lengths, rows.y)[0] / lengths, dtype=np.float64)
    origin = np.zeros(domain.d)
    w = (
        domain.linear_minimum(diagonal)[1]
        if isinstance(domain, Simplex)
        else steps.feasible_near(domain, origin)
    )
    if A is None or not np.isfinite(diagonal).all():
        return w
    g = A @ w - (2 * (rows.y @ rows.X) if rows.y.any() else 0.0)
    if domain.d >= _MANY and isinstance(domain, steps.LIMITED) and diagonal.any():
        w, g = _gradient_steps(domain, A, g, w)
    found = steps.model_minimum(domain, A, g, w)
    return w if found is None else found


def _gradient_steps(domain: Domain, A: Array, g: Array, w: Array) -> tuple[Array, Array]:
    """Projected gradient steps on a quadratic, at the rates of Barzilai and Borwein. Return ``w`` and ``g``."""
    rate = 1 / A.diagonal().max()
    for _ in range(_GRADIENT_STEPS):
        target = steps.feasible_near(domain, w - rate * g)
        step = target - w
        turn = A @ step
        gain, curvature = -g @ step, step @ turn
        if not (gain > 0 and curvature > 1e-12 * (step @ step) / rate):
            break
        # A step that overshoots is still taken whole if it gains, since it lands on a face.
        share = 1.0 if curvature <= 2 * gain else gain / curvature
        w, g = target if share == 1 else w + share * step, g + share * turn
        rate = step @ step / curvature
    return np.clip(w, domain.lower, domain.upper), g


def first_point(rows: TotalLoss, domain: Domain) -> Array:
    """A start for any loss: the first of a few guesses at which it is finite, or else the last."""
    if isinstance(domain, Simplex) and domain.plain:
        w = np.full(domain.d, 1 / domain.d)
    else:
        w = steps.feasible_near(domain, np.zeros(domain.d))
    if not np.isfinite(rows.total(w)):
        w = steps.feasible_near(domain, np.ones(domain.d))
        if not np.isfinite(rows.total(w)):
            # Aim at predictions of 1, where a logarithm is defined.
            aim = np.linalg.lstsq(rows.X, np.ones(len(rows.X)))[0]
            return steps.feasible_near(domain, np.asarray(aim, dtype=np.float64))
    if isinstance(domain, Simplex) and domain.d > steps.FEW and rows.kind in SMOOTH:
        vertex = domain.linear_minimum(rows.local(rows.X @ w, 0.0).slopes @ rows.X)[1]
        return vertex if np.isfinite(rows.total(vertex)) else w
    return w
