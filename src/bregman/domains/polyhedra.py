"""Domains given by linear equations or inequalities."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import Domain, checked_geometry
from bregman.domains.maps.clip import box_map
from bregman.domains.maps.multiplier import Constrained, Plane
from bregman.domains.maps.newton import TINY, Continuation, dual_newton
from bregman.errors import InputError, NumericalError
from bregman.geometries import Euclidean, Geometry, Mahalanobis

# Past this many coordinates, one linear program stands in for the two to a coordinate that the extent needs.
_MOST_PROGRAMS = 100


class Polyhedron(Domain):
    """Linear constraints, one to a row of ``A``. A geometry with limits uses the part within them."""

    equality: ClassVar[bool]
    A: Array
    b: Array
    _rows: Array
    _levels: Array
    _parts: dict[Geometry, Self]

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        rows = checks.finite(checks.shaped(np.atleast_2d(checks.floats(A, "A")), "A", None, None), "A")
        if not rows.size:
            raise InputError(f"A needs at least one row and one column, but its shape is {rows.shape}.")
        levels = checks.vector(np.atleast_1d(checks.floats(b, "b")), "b", len(rows))
        super().__init__(A=rows, b=levels)
        self._set_limits(rows.shape[1], -np.inf, np.inf)
        # Powers of two bring the rows to one size without rounding.
        used = rows.any(axis=1)
        exponents = -np.frexp(np.abs(rows[used]).max(axis=1))[1]
        rows, levels = self._essential(
            np.ldexp(rows[used], exponents[:, None]), np.ldexp(levels[used], exponents)
        )
        self._set(_rows=rows, _levels=levels)
        if self._is_empty():
            sign = "=" if self.equality else "≤"
            raise InputError(f"The domain is empty: no w has A @ w {sign} b. Remove the rows that conflict.")

    @abstractmethod
    def _essential(self, rows: Array, levels: Array) -> tuple[Array, Array]:
        """The same constraints, in the form that Newton's method needs."""

    def _set_limits(self, d: int, lower: Array | float, upper: Array | float) -> None:
        super()._set_limits(d, lower, upper)
        self._set(_parts={})
        for known in "_member", "_extent":
            vars(self).pop(known, None)

    def within(self, geometry: Geometry) -> Self:
        # Narrowing costs a linear program, and every projection asks for it.
        if checked_geometry(geometry) not in self._parts:
            self._parts[geometry] = super().within(geometry)
        return self._parts[geometry]

    @cached_property
    def _member(self) -> Array | None:
        """Some point of the domain."""
        if self.whole and self.equality:
            point = np.asarray(np.linalg.lstsq(self._rows, self._levels)[0], dtype=float)
        else:
            point = np.clip(0.0, self.lower, self.upper)
        found = point if self.contains(point) else self._program(np.zeros(self.d))
        return found if found is not None and self._violation(found) <= 1e-9 else None

    def _is_empty(self) -> bool:
        return self._member is None

    def _violation(self, w: Array) -> float:
        excess = self.A @ w - self.b
        size = np.abs(self.A).sum(axis=1) * np.abs(w).max() + np.abs(self.b) + TINY * 1e20
        return float(np.max((np.abs(excess) if self.equality else excess) / size))

    @property
    def _unit(self) -> float:
        """The size of a typical coordinate, to judge by the constraints."""
        sizes = np.abs(self._levels[self._levels != 0])
        return float(np.median(sizes)) if len(sizes) else 1.0

    def _program(self, g: Array) -> Array | None:
        """A minimizer of ⟨g, ·⟩, or None if the domain is empty or there is no lowest value."""
        from scipy.optimize import linprog

        side, unit = "eq" if self.equality else "ub", self._unit
        problem: dict[str, Any] = {
            f"A_{side}": self._rows,
            f"b_{side}": self._levels / unit,
            "bounds": np.transpose([self.lower, self.upper]) / unit,
            "options": {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
        }
        result = linprog(g / (np.abs(g).max() or 1.0), **problem)
        if result.status in (2, 3) or "unbounded or infeasible" in result.message:
            return None
        if result.status != 0:
            raise NumericalError(f"A linear program on {self} failed: {result.message} Rescale A's columns.")
        return np.asarray(np.clip(unit * np.asarray(result.x), self.lower, self.upper))

    def linear_minimum(self, g: Array) -> tuple[float, Array]:
        point = self._program(g)
        if point is None:
            return -np.inf, np.where(g == 0, 0.0, np.copysign(np.inf, -g))
        return float(g @ point), point

    def extent(self) -> tuple[Array, Array]:
        return self._extent

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        lower, upper = np.array(self.lower), np.array(self.upper)
        if self.whole and len(self._levels) < self.d + (not self.equality):
            # Too few rows to enclose anything.
            return lower, upper
        if self.d > _MOST_PROGRAMS and np.isfinite(lower).all():
            spare = -self.linear_minimum(-np.ones(self.d))[0] - lower.sum()
            return lower, np.minimum(upper, lower + spare)
        for i in range(self.d):
            axis = np.eye(1, self.d, i)[0]
            lower[i], upper[i] = self.linear_minimum(axis)[0], -self.linear_minimum(-axis)[0]
            if upper[i] - lower[i] == np.inf:
                # Nothing depends on the other coordinates of an unbounded domain.
                break
        return lower, np.maximum(lower, upper)

    def _rotated(self, geometry: Mahalanobis) -> Domain:
        return type(self)(self.A @ geometry.axes.T, self.b)

    def _mirror(self, geometry: Geometry) -> Any:
        box = box_map(geometry, self.lower, self.upper)
        if len(self._levels) == 0:
            return box
        if len(self._levels) == 1:
            plane = Plane(np.array(self._rows[0]), float(self._levels[0]), self.equality)
            return Constrained(box, plane, np.empty(self.d))
        newton = dual_newton(box, self._rows, self._levels, self.equality)
        if not geometry.separable or (self.whole and isinstance(geometry, Euclidean | Mahalanobis)):
            return newton
        # How far the link moves while a weight crosses the domain.
        unit = self._span * float(geometry.hessian(np.clip(self._span, self.lower, self.upper)).min())
        center = np.nan_to_num(geometry.link(np.clip(0.0, self.lower, self.upper)), posinf=0.0, neginf=0.0)
        limits = np.array(self.lower), np.array(self.upper)
        return Continuation(
            newton, box, *limits, center, unit if 0 < unit < np.inf else 1.0, 1e3 * self._span
        )

    @property
    def _span(self) -> float:
        """A size at which the domain has points."""
        return max(float(np.abs(np.asarray(self._member)).max()), self._unit)


class Affine(Polyhedron):
    """The vectors with ``A @ w = b``. A geometry on w ≥ 0 uses those that are not negative.

    Parameters
    ----------
    A : array of shape (m, d) or (d,)
        One equation to a row. Redundant rows do no harm.
    b : array of shape (m,) or float
        The right sides.
    """

    equality = True

    def _essential(self, rows: Array, levels: Array) -> tuple[Array, Array]:
        if len(rows) < 2:
            return rows, levels
        from scipy.linalg import qr

        basis, triangle, order = qr(rows.T, mode="economic", pivoting=True)
        pivots = np.abs(triangle.diagonal())
        rank = np.count_nonzero(pivots > 1e-12 * pivots[0])
        kept = order[:rank]
        if pivots[rank - 1] > 1e-4 * pivots[0]:
            return rows[kept], levels[kept]
        # Nearly parallel rows would ruin Newton's matrix. Others are kept as given, for their exact zeros.
        levels = np.linalg.solve(triangle[:rank, :rank].T, levels[kept]).astype(float)
        return np.array(basis.T[:rank], dtype=float, order="C"), levels


class Halfspaces(Polyhedron):
    """The vectors with ``A @ w ≤ b``. A geometry on w ≥ 0 uses those that are not negative.

    Parameters
    ----------
    A : array of shape (m, d) or (d,)
        One inequality to a row. Redundant rows do no harm.
    b : array of shape (m,) or float
        The right sides.
    """

    equality = False

    def _essential(self, rows: Array, levels: Array) -> tuple[Array, Array]:
        return rows, levels
