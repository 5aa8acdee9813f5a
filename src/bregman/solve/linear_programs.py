"""A loss made of two lines, summed over rows, as a linear program."""

from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, L1Ball
from bregman.domains.programs import LinearProgram
from bregman.solve.faces import linear_part
from bregman.solve.rows import TotalLoss


def linear_program(rows: TotalLoss, domain: Domain) -> tuple[Array, Array] | None:
    """Minimize a loss made of two lines. Return the point and each row's slope there, or None on failure.

    Neither is to be trusted until the slopes have given a lower bound.
    HiGHS gets the dual, whose unknowns are the slopes: it has a constraint for each column, not each row.
    """
    from scipy.optimize import linprog

    X, (kinks, left, right) = rows.X, rows.kinks()
    if isinstance(domain, L1Ball):
        X, room = np.hstack([X, -X]), np.concatenate([domain.upper, np.abs(domain.lower)])
        region = LinearProgram(
            np.ones((1, len(room))), np.array([domain.radius]), 0, np.zeros(len(room)), room
        )
    else:
        region = linear_part(domain)
    (normals, levels), fixed = region.with_limits(), region.equations

    # The solver's tolerances are absolute, so bring typical slopes, columns and residuals to 1.
    steepness, sizes = _typical(right - left), np.array([_typical(column, 0.0) for column in X.T])
    sizes[sizes == 0] = _typical(sizes, _typical(kinks))
    unit = _typical(kinks) if kinks.any() else float(np.median(sizes))
    normals = normals * (unit / sizes)
    lengths = np.abs(normals).max(axis=1)
    multipliers = np.tile([0.0, np.inf], (len(levels), 1))
    multipliers[:fixed, 0] = -np.inf
    bounds: Any = np.vstack([np.column_stack([left, right]) / steepness, multipliers])
    costs = np.concatenate([kinks / unit, levels / lengths])
    equations = np.vstack([X / sizes, normals / lengths[:, None]]).T
    if not (np.isfinite(costs).all() and np.isfinite(equations).all()):
        return None
    result = linprog(
        costs,
        A_eq=equations,
        b_eq=np.zeros(len(sizes)),
        bounds=bounds,
        options={"presolve": False, "primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    if result.x is None or not result.success:
        return None
    point = np.clip(result.eqlin.marginals * (unit / sizes), region.lower, region.upper)
    if isinstance(domain, L1Ball):
        point = point[: domain.d] - point[domain.d :]
    slopes = np.clip(result.x[: len(X)] * steepness, left, right)
    return (point, slopes) if domain.contains(point) else None


def _typical(values: Array, default: float = 1.0) -> float:
    sizes = np.abs(values[values != 0])
    return float(np.median(sizes)) if len(sizes) else default
