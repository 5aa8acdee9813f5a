"""Least squares on a domain."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.domains import Domain
from bregman.domains.base import checked_domain
from bregman.errors import InputError
from bregman.solve import results
from bregman.solve.newton import Newton
from bregman.solve.rows import TotalLoss
from bregman.solve.starts import first_square, square_hessian

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

# A sum of squares below this share of its terms' squares is known only roughly, once they have cancelled.
_CLOSE_FIT = 1e-6


def least_squares(
    X: ArrayLike,
    y: ArrayLike,
    domain: Domain,
    *,
    start: ArrayLike | None = None,
    tol: float = 1e-8,
    time_limit: float | None = None,
) -> "OptimizeResult":
    """Minimize ‖Xw − y‖² for ``w`` in ``domain``, and prove how near the answer is.

    An active-set method on XᵀX finds the support and solves on it exactly, so unused weights are exactly 0.
    With more columns than rows, it forms XᵀX for the promising columns only. Columns may repeat.

    Parameters
    ----------
    X : array of shape (n, d)
    y : array of shape (n,)
    domain : Domain
        Where ``w`` lies.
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
        As from ``minimize``, with ``fun`` = ‖Xw − y‖².

    Examples
    --------
    >>> from bregman import Simplex
    >>> X = [[1, 5, 2], [2, 1, 9], [3, 7, 4], [4, 2, 1]]
    >>> least_squares(X, [4, 1.25, 6, 2.5], Simplex(3)).x.round(9)
    array([0.25, 0.75, 0.  ])
    """
    table = checks.shaped(X, "X", None, checked_domain(domain).d)
    outcomes, tol = checks.vector(y, "y", len(table)), checks.positive(tol, "tol")
    deadline = results.deadline(time_limit)
    if not len(table):
        raise InputError("X has no rows, so there is nothing to fit.")
    begin, unit = None if start is None else domain.checked(start, "start"), 1.0
    with np.errstate(all="ignore"):
        rows = TotalLoss(table, outcomes, losses.resolve("squared")).centered(domain)
        hessian, diagonal = square_hessian(rows, domain)
        if not 1e-100 < diagonal.max() + rows.y @ rows.y < 1e100:
            unit = float(max(np.abs(checks.finite(table, "X")).max(), np.abs(outcomes).max())) or 1.0
            rows = TotalLoss(table / unit, outcomes / unit, rows.loss).centered(domain)
            hessian, diagonal = square_hessian(rows, domain)
        begin = first_square(rows, domain, hessian, diagonal) if begin is None else begin
    newton = Newton(rows, domain, min(tol, 1e-12), deadline).solve(begin, hessian)
    point, value, gap = newton.best
    terms = float(np.sqrt(diagonal / 2) @ np.abs(point) + np.linalg.norm(rows.y))
    allowed = tol * max(value, _CLOSE_FIT * terms**2)
    if gap <= allowed:
        message = results.PROVEN
    elif not domain.bounded and newton.predicted_gain <= allowed:
        message = results.NO_GAIN
    else:
        message = results.OUT_OF_TIME if results.passed(deadline) else results.STALLED
    return results.result(
        point, value * unit * unit, gap * unit * unit, message, nit=newton.iterations + (start is None)
    )
