"""Where Newton's method begins. The nearer that is to the answer's face, the cheaper its first step."""

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, L1Ball, L2Ball, Reals, Simplex
from bregman.solve import sparsity, steps, wide
from bregman.solve.rows import SMOOTH, TotalLoss

# From this many columns on, a few gradient steps find the support sooner than adding one column at a time.
_MANY = 128
# They end once the face has stayed the same for this long.
_SETTLED, _GRADIENT_STEPS = 5, 150


def square_hessian(rows: TotalLoss, domain: Domain) -> tuple[Array | None, Array]:
    """The Hessian of the squared loss, or None where working sets replace it, and its diagonal."""
    if domain.d > 200 and (domain.d > len(rows.X) or _is_sparse(rows)):
        return None, 2 * np.einsum("ij,ij->j", rows.X, rows.X) + rows.ridge
    A = rows.X.T @ rows.X
    A *= 2
    A.flat[:: len(A) + 1] += rows.ridge
    return A, A.diagonal()


def _is_sparse(rows: TotalLoss) -> bool:
    """Whether the L1 penalty outweighs most columns' slopes at 0, so that few will be used."""
    return bool(rows.l1 and np.mean(2 * np.abs(rows.y @ rows.X) > rows.l1) < 0.6)


def first_square(
    rows: TotalLoss, domain: Domain, A: Array | None, diagonal: Array, start: Array | None
) -> Array:
    """A start for the squared loss, given ``square_hessian`` and any of the caller's. It is often all but exact."""
    if A is None and domain.d > len(rows.X) and np.isfinite(diagonal).all():
        if isinstance(domain, L2Ball) and domain.whole and not rows.l1:
            basis, table, small = wide.row_space(rows.X, domain)
            rows = rows._replace(X=table)
            return basis @ first_square(rows, small, *square_hessian(rows, small), None)
        if rows.ridge and (not rows.l1 or sparsity.keeps_zeros(domain)):
            return wide.ridge_minimum(rows, domain)
    if start is not None:
        return start
    if isinstance(domain, Reals) and not (rows.ridge or rows.l1):
        # An orthogonal factorization keeps the digits that XᵀX loses.
        lengths = np.where(diagonal > 0, np.sqrt(diagonal), 1.0)
        return np.asarray(np.linalg.lstsq(rows.X / lengths, rows.y)[0] / lengths, dtype=np.float64)
    if isinstance(domain, Simplex):
        w = domain.linear_minimum(diagonal)[1]
    elif A is None and domain.sums_to_one:
        # Working sets need a start with few weights in use.
        w = domain.linear_minimum(diagonal.argsort().argsort().astype(float))[1]
    else:
        w = steps.feasible_near(domain, np.zeros(domain.d))
    if A is None or (rows.l1 and not sparsity.keeps_zeros(domain)) or not np.isfinite(diagonal).all():
        return w
    g = A @ w - (2 * (rows.y @ rows.X) if rows.y.any() else 0.0)
    if domain.d >= _MANY and (rows.l1 or isinstance(domain, L1Ball) or not domain.whole) and diagonal.any():
        w, g = _gradient_steps(domain, A, g, w, rows.l1)
    signs = sparsity.subgradient(domain, g, w, rows.l1) if rows.l1 else 0.0
    region, g = sparsity.orthant(domain, g, w, rows.l1, signs)
    found = steps.model_minimum(region, A, g, w)
    return w if found is None else found


def _gradient_steps(domain: Domain, A: Array, g: Array, w: Array, l1: float) -> tuple[Array, Array]:
    """Composite gradient steps on a quadratic, at the rates of Barzilai and Borwein. Return ``w`` and ``g``."""
    rate, free, settled = 1 / A.diagonal().max(), w != 0, 0
    for _ in range(_GRADIENT_STEPS):
        target = steps.feasible_near(domain, sparsity.shrunk(domain, w - rate * g, rate * l1))
        last, free = free, (domain.lower < target) & (target < domain.upper) & (target != 0)
        step, settled = target - w, settled + 1 if (free == last).all() else 0
        turn = A @ step
        gain, curvature = l1 * (np.abs(w) - np.abs(target)).sum() - g @ step, step @ turn
        if settled == _SETTLED or not (gain > 0 and curvature > 1e-12 * (step @ step) / rate):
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
