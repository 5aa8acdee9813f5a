"""Domains as systems of linear constraints, and the two problems that are solved exactly on those."""

from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, L1Ball
from bregman.domains.polyhedra import Polyhedron
from bregman.domains.programs import UNEVEN
from bregman.solve.rows import TotalLoss

_ROUNDING = 1e-13


class Constraints(NamedTuple):
    """``normals @ w ≤ levels``, or equal to them, within ``lower ≤ w ≤ upper``. Normals have length 1."""

    normals: Array
    levels: Array
    equality: bool
    lower: Array
    upper: Array

    @classmethod
    def of(cls, domain: Domain) -> "Constraints":
        """The linear constraints of a domain. A ball has its limits only."""
        if isinstance(domain, Polyhedron):
            normals, levels, equality = domain.program.rows, domain.program.levels, domain.equality
        elif domain.sums_to_one:
            normals, levels, equality = np.ones((1, domain.d)), np.ones(1), True
        else:
            normals, levels, equality = np.empty((0, domain.d)), np.empty(0), True
        lengths = np.linalg.norm(normals, axis=1)
        real = lengths > 0
        normals, levels = normals[real] / lengths[real, None], levels[real] / lengths[real]
        return cls(normals, levels, equality, domain.lower, domain.upper)

    def scaled(self, units: Array) -> "Constraints":
        """The same constraints on ``w / units``."""
        lengths = np.hypot.reduce(np.abs(self.normals * units), axis=1)
        normals, levels = self.normals * units / lengths[:, None], self.levels / lengths
        return Constraints(normals, levels, self.equality, self.lower / units, self.upper / units)

    def all_rows(self) -> tuple[Array, Array, int]:
        """Normals and levels with the finite limits added, and how many leading ones are equalities."""
        axes, low, high = np.eye(len(self.lower)), np.isfinite(self.lower), np.isfinite(self.upper)
        normals = np.vstack([self.normals, -axes[low], axes[high]])
        levels = np.concatenate([self.levels, -self.lower[low], self.upper[high]])
        return normals, levels, len(self.levels) * self.equality

    def quadratic_minimum(self, A: Array, g: Array, w: Array) -> Array | None:
        """The v with the least ⟨g, v − w⟩ + ½(v − w)ᵀA(v − w), by a primal active-set method from ``w``."""
        from scipy.linalg import null_space

        normals, levels, fixed = self.all_rows()
        active = list(range(fixed))
        for _ in range(100 + 10 * len(levels)):
            face = null_space(normals[active]) if active else np.eye(len(w))
            curvatures, axes = np.linalg.eigh(face.T @ A @ face)
            axes = face @ axes
            step = axes @ (-(g @ axes) / np.maximum(curvatures, 1e-15 * np.trace(A) + 1e-200))
            rates, room = normals @ step, np.maximum(levels - normals @ w, 0.0)
            closing = rates > _ROUNDING * np.abs(step).max()
            closing[active] = False
            lengths = np.divide(room, rates, out=np.full(len(room), np.inf), where=closing)
            length = lengths.min(initial=1.0)
            w, g = w + length * step, g + length * (A @ step)
            if not np.isfinite(g).all():
                break
            if length < 1:
                active.append(int(lengths.argmin()))
                continue
            multipliers = np.linalg.lstsq(normals[active].T, -g)[0][fixed:]
            if multipliers.min(initial=0.0) >= -_ROUNDING * np.abs(g).max():
                return np.asarray(np.clip(w, self.lower, self.upper))
            del active[fixed + int(multipliers.argmin())]
        return None


def natural_units(domain: Domain, steepness: Array, change: float) -> Array:
    """Each coordinate's move, as a power of two, that changes the objective by ``change`` or crosses the domain."""
    lower, upper = domain.extent()
    units = np.minimum(change / steepness, np.where(upper > lower, upper - lower, np.inf))
    known = (units > 1e-150) & (units < 1e150)
    guess = domain.program.units if isinstance(domain, Polyhedron) else np.ones(domain.d)
    guess = guess * (np.median(units[known] / guess[known]) if known.any() else 1.0)
    return np.asarray(np.exp2(np.rint(np.log2(np.where(known, units, guess)))))


@np.errstate(all="ignore")
def quadratic_program(domain: Domain, A: Array, g: Array, w: Array) -> Array | None:
    """The v of a polyhedron with the least ⟨g, v − w⟩ + ½(v − w)ᵀA(v − w), or None if it is not found."""
    if not (np.isfinite(A).all() and np.isfinite(g).all()):
        return None
    roots = np.sqrt(np.abs(A.diagonal()))
    change = np.max(np.abs(g) / roots + np.abs(w) * roots, where=roots > 0, initial=0.0)
    units = natural_units(domain, roots, float(change))
    if units.max() <= UNEVEN * units.min():
        return Constraints.of(domain).quadratic_minimum(A, g, w)
    found = (
        Constraints.of(domain)
        .scaled(units)
        .quadratic_minimum(A * units * units[:, None], g * units, w / units)
    )
    return None if found is None else found * units


def linear_program(rows: TotalLoss, domain: Domain) -> tuple[Array, Array] | None:
    """Minimize a loss made of two lines. Return the point and each row's slope there, or None on failure.

    Neither is to be trusted until the slopes have given a lower bound.
    HiGHS gets the dual, whose unknowns are the slopes: it has a constraint for each column, not each row.
    """
    from scipy.optimize import linprog

    X, (kinks, left, right) = rows.X, rows.kinks()
    if isinstance(domain, L1Ball):
        X, room = np.hstack([X, -X]), np.concatenate([domain.upper, np.abs(domain.lower)])
        region = Constraints(
            np.ones((1, len(room))), np.array([domain.radius]), False, np.zeros(len(room)), room
        )
    else:
        region = Constraints.of(domain)
    normals, levels, fixed = region.all_rows()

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
