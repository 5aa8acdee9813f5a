"""Least squares on a domain."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.base import checked_domain, labels_of
from bregman.domains.polyhedra import Polyhedron
from bregman.errors import InputError
from bregman.solve import faces, results, sparsity, steps
from bregman.solve.newton import Newton
from bregman.solve.rows import NEARBY, TotalLoss
from bregman.solve.starts import first_square, square_hessian
from bregman.solve.uniqueness import is_unique
from bregman.tables.alignment import aligned, aligned_rows, columns_of

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

# A sum of squares below this share of its terms' squares is known only roughly, once they have cancelled.
_CLOSE_FIT = 1e-6


def least_squares(
    X: ArrayLike,
    y: ArrayLike,
    domain: Domain,
    *,
    sample_weight: ArrayLike | None = None,
    l2: float = 0,
    l1: float = 0,
    intercept: bool = False,
    start: ArrayLike | None = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
) -> "OptimizeResult":
    """Minimize ‖Xw − y‖² for ``w`` in ``domain``, and prove how near the answer is.

    An active-set method on XᵀX finds the support and solves on it exactly, so unused weights are exactly 0.
    With more columns than rows, it works on the promising columns or on XXᵀ. Columns may repeat.

    With all options, the objective is Σ sample_weight · (⟨w, x⟩ + c − y)² + l2 · ‖w‖² + l1 · ‖w‖₁.

    Parameters
    ----------
    X : array of shape (n, d)
        One observation to a row.
    y : array of shape (n,)
        The outcomes.
    domain : Domain
        Where ``w`` lies.
    sample_weight : array of shape (n,), optional
        How much each row counts. A weight of 2 is the same as repeating the row.
    l2 : float
        The strength of the ridge penalty l2 · ‖w‖², as ``alpha`` in scikit-learn's ``Ridge``.
    l1 : float
        The strength of the lasso penalty l1 · ‖w‖₁. For n rows it is 2n times ``alpha`` in scikit-learn's ``Lasso``.
    intercept : bool
        Whether to fit a constant c as well. It is neither constrained nor penalized.
    start : array of shape (d,), optional
        A point of the domain to begin from, such as the answer to a similar problem.
    tol : float
        The gap to reach, relative to ``fun``. For a nearly perfect fit, it is relative to a millionth of
        the squared size of the terms that cancel.
    time_limit : float, optional
        Seconds after which no further step is begun.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` holds the weights, ``intercept`` the constant (0 unless it was fitted), and ``fun`` the objective.
        ``fun - gap`` is a proven lower bound on the minimum, and ``success``, ``status`` and ``message`` are as
        from ``minimize``. ``unique`` is false if other weights fit equally well, and ``message`` then says so.

    Examples
    --------
    >>> from bregman import Simplex
    >>> X = [[1, 5, 2], [2, 1, 9], [3, 7, 4], [4, 2, 1]]
    >>> least_squares(X, [4, 1.25, 6, 2.5], Simplex(3)).x.round(9)
    array([0.25, 0.75, 0.  ])
    """
    y, sample_weight = aligned_rows(X, y=y, sample_weight=sample_weight)
    start = aligned(start, "start", columns_of(X), "X.columns", every_row=True)
    table = checks.shaped(X, "X", None, checked_domain(domain).d)
    labels_of(domain, X, "X")
    outcomes, tol = checks.vector(y, "y", len(table)), checks.positive(tol, "tol")
    deadline = results.deadline(time_limit)
    if not len(table):
        raise InputError("X has no rows, so there is nothing to fit.")
    weights, ridge = _checked_weights(sample_weight, len(table)), 2 * checks.positive(l2, "l2", or_zero=True)
    l1 = checks.positive(l1, "l1", or_zero=True)
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False, not {intercept!r}.")
    begin, unit = None if start is None else domain.checked(start, "start"), 1.0
    with np.errstate(all="ignore"):
        rows, means = _plain_problem(table, outcomes, domain, weights, ridge, l1, intercept)
        hessian, diagonal = square_hessian(rows, domain)
        if not 1e-100 < diagonal.max() + rows.y @ rows.y < 1e100:
            largest = max(np.abs(checks.finite(table, "X")).max(), np.abs(outcomes).max(), ridge**0.5)
            unit = math.ldexp(0.5, math.frexp(largest)[1])
            scaled = (
                table / unit,
                outcomes / unit,
                domain,
                weights,
                ridge / unit / unit,
                l1 / unit / unit,
                intercept,
            )
            rows, means = _plain_problem(*scaled)
            hessian, diagonal = square_hessian(rows, domain)
        usable = begin is not None and steps.is_feasible(domain, begin)
        begin = first_square(rows, domain, hessian, diagonal, begin if usable else None)
        newton, lengths = Newton(rows, domain, min(tol, 1e-12), deadline), np.sqrt(diagonal / 2)
        if hessian is None:
            # A wide table is often fitted exactly, and no relative gap is met at 0.
            newton.negligible = newton.tolerance * _CLOSE_FIT * float(lengths**2 @ begin**2 + rows.y @ rows.y)
        newton.solve(begin, hessian)
        if hessian is not None and not (newton.settled or ridge or l1) and newton.tangent:
            _refine(newton, hessian, lengths)
        size = float(lengths @ np.abs(newton.point) + np.linalg.norm(rows.y))
        gap, message = _verdict(newton, hessian, lengths, tol * max(newton.value, _CLOSE_FIT * size * size))
        w, unique = newton.point, bool(ridge) or _is_unique(newton, hessian, lengths, size)
    result = results.result(
        w,
        newton.value * unit * unit,
        gap * unit * unit,
        message,
        nit=newton.iterations + (start is None),
        intercept=0.0 if means is None else float(means[-1] - means[:-1] @ w) * unit,
        unique=unique,
    )
    if result.success and not unique:
        result["message"] = f"{message} {results.NOT_UNIQUE}"
    return result


def _checked_weights(sample_weight: ArrayLike | None, count: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = checks.vector(sample_weight, "sample_weight", count)
    if weights.min() < 0:
        raise InputError(
            f"sample_weight[{weights.argmin()}] is {weights.min():g}, but no weight may be negative."
        )
    if not weights.any():
        raise InputError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def _plain_problem(
    X: Array, y: Array, domain: Domain, weights: Array | None, ridge: float, l1: float, intercept: bool
) -> tuple[TotalLoss, Array | None]:
    """The same objective without weights or an intercept, and the means of X and y that were taken off for one."""
    rows, means = TotalLoss(X, y, losses.resolve("squared"), ridge, l1).centered(domain), None
    if intercept:
        table = np.column_stack([rows.X, rows.y])
        means = np.average(table, axis=0, weights=weights)
        table -= means
        # The second pass takes off the rounding of the first.
        table -= np.average(table, axis=0, weights=weights)
        # What is left of a constant column is rounding, which must not be fitted.
        counted = table if weights is None else table[weights > 0]
        table[:, np.abs(counted).max(axis=0) < 1e-17 * np.abs(means)] = 0.0
        rows = rows._replace(X=np.ascontiguousarray(table[:, :-1]), y=table[:, -1].copy())
    if weights is not None:
        roots = np.sqrt(weights)
        rows = rows._replace(X=rows.X * roots[:, None], y=rows.y * roots)
    return rows, means


def _refine(newton: Newton, hessian: Array, lengths: Array) -> None:
    """Where XᵀX has lost its digits, as to a column of Unix times, solve on the face by an orthogonal factorization."""
    rows, domain = newton.rows, newton.domain
    for _ in range(10):
        w, (free, normals) = newton.point, faces.face(domain, newton.point)
        if not (free.any() and steps.is_singular(hessian, free, 1e-10)):
            return
        moves = np.diag(free / np.where(lengths > 0, lengths, 1.0))[:, free]
        moves = moves @ faces.null_space(normals @ moves)
        step = moves @ np.linalg.lstsq(rows.X @ moves, rows.y - rows.X @ w)[0]
        point = min((steps.feasible_near(domain, w + step / 4**k) for k in range(8)), key=rows.total)
        if not rows.total(point) < (1 - 1e-9) * newton.value:
            return
        newton.solve(point, hessian)


def _verdict(newton: Newton, hessian: Array | None, lengths: Array, allowed: float) -> tuple[float, str]:
    """The proven gap, and the message that says how the solve ended."""
    rows, domain, gap = newton.rows, newton.domain, newton.best(lengths=lengths).gap
    if not allowed < np.inf:
        return np.inf, results.STALLED
    if gap > allowed and hessian is not None and (domain.bounded or newton.settled):
        gap = min(gap, newton.best(_sublevel_radius(hessian, newton.value + allowed), lengths).gap)
    if gap <= allowed:
        return gap, results.PROVEN
    if not domain.bounded and (newton.settled or newton.predicted_gain <= allowed):
        # On a polyhedron the Newton step is itself a solve that may fail, so its word is checked.
        polyhedron = isinstance(domain, Polyhedron)
        if not polyhedron or newton.best(NEARBY * rows.radius(newton.point), lengths).gap <= allowed:
            return gap, results.NO_GAIN
    return gap, results.OUT_OF_TIME if results.passed(newton.deadline) else results.STALLED


def _is_unique(newton: Newton, hessian: Array | None, lengths: Array, size: float) -> bool:
    if not (math.isfinite(size) and newton.tangent):
        return False
    X, l1, (w, _, _, g, signs) = newton.rows.X, newton.rows.l1, newton.tangent
    region, slope = sparsity.orthant(newton.domain, g, w, l1, signs)
    unique = is_unique(X, hessian, region, w, slope, lengths, size)
    if unique or not l1:
        return unique
    # All minimizers lie in this orthant, and have the same penalty as well as the same fit.
    share = lengths.min(where=lengths > 0, initial=lengths.max() or 1.0)
    X = np.vstack([X, np.where(np.asarray(signs) >= 0, share, -share)])
    return is_unique(X, None, region, w, slope, np.hypot(lengths, share), size)


def _sublevel_radius(hessian: Array, value: float) -> Array:
    """How far apart each weight can be in two points whose objective is at most ``value``, on any domain."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    roots = np.sqrt(hessian.diagonal())
    radius, used = np.full(len(roots), np.inf), np.flatnonzero(roots)
    if len(used):
        factor, singular = dpotrf(hessian.take(used, 0).take(used, 1) / roots[used] / roots[used, None])
        inverse_diagonal = np.square(dtrtri(factor)[0]).sum(axis=1)
        # The inverse is then right to a few digits, and the radius is doubled to cover the rest.
        if not singular and inverse_diagonal.sum() < 1e12:
            radius[used] = 2 * np.sqrt(8 * value * inverse_diagonal) / roots[used]
    return radius
