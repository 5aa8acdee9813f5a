"""Domains given by linear equations or inequalities."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import Domain, checked_geometry, narrowed
from bregman.domains.maps.clip import box_map
from bregman.domains.maps.multiplier import Constrained, Plane
from bregman.domains.maps.newton import TINY, Continuation, dual_newton
from bregman.domains.programs import LinearProgram, Optimum, rounding
from bregman.domains.systems import System, independent, no_limits, normalized, simplified
from bregman.errors import InputError, NumericalError
from bregman.geometries import Euclidean, Geometry, Mahalanobis
from bregman.tables.alignment import aligned, columns_of, index_of

# Past this many coordinates, one linear program stands in for the two to a coordinate that the extent needs.
_MOST_PROGRAMS = 100


class Polyhedron(Domain):
    """Linear equations and inequalities, within limits. A geometry with limits uses the part within its own."""

    equations: System
    inequalities: System
    """Both leave out rows on one coordinate, which are limits."""
    _rows: Array
    _levels: Array
    _count: int

    def _constrain(self, equations: System, inequalities: System, lower: Array, upper: Array) -> None:
        """Set the constraints, in the form that solvers need. The caller checks that some point meets them."""
        equations, inequalities, lower, upper = simplified(equations, inequalities, lower, upper)
        self._set_limits(len(lower), lower, upper)
        (A, b), (C, levels) = independent(*normalized(*equations)), normalized(*inequalities)
        self._set(equations=equations, inequalities=inequalities, _count=len(b))
        self._set(_rows=np.vstack([A, C]), _levels=np.concatenate([b, levels]))

    @cached_property
    def _conditioned(self) -> System:
        """The same constraints, in the form that Newton's method needs."""
        rows, levels, count = self._rows.copy(), self._levels.copy(), self._count
        if count > 1:
            basis, triangle = np.linalg.qr(rows[:count].T)
            pivots = np.abs(triangle.diagonal())
            # Nearly parallel rows would ruin Newton's matrix. Others are kept as given, for their exact zeros.
            if 0 < pivots.min() <= 1e-4 * pivots[0]:
                rows[:count], levels[:count] = basis.T, np.linalg.solve(triangle.T, levels[:count])
        return rows, levels

    @cached_property
    def _parts(self) -> dict[Geometry, Self]:
        return {}

    def within(self, geometry: Geometry) -> Self:
        # Narrowing costs a linear program, and every projection asks for it.
        if checked_geometry(geometry) not in self._parts:
            self._parts[geometry] = super().within(geometry)
        return self._parts[geometry]

    @cached_property
    def program(self) -> LinearProgram:
        """The constraints, as a solver of linear programs."""
        return LinearProgram(self._rows, self._levels, self._count, self.lower, self.upper)

    @cached_property
    def member(self) -> Array | None:
        """Some point of the domain, or None if it is empty."""
        if (self.lower > self.upper).any():
            return None
        rows, levels = (part[: self._count] for part in self._conditioned)
        point = np.clip(np.linalg.lstsq(rows, levels)[0], self.lower, self.upper)
        if not self.program.holds(point):
            point = self.program.repaired(point)
        if self.contains(point) and self.program.holds(point):
            return np.asarray(point)
        found = self._optimum(np.zeros(self.d))
        return found.point if found and self._violation(found.point) <= 1e-9 else None

    def _is_empty(self) -> bool:
        return self.member is None

    def _violation(self, w: Array) -> float:
        A, b = (np.concatenate(parts) for parts in zip(self.equations, self.inequalities, strict=True))
        excess, size = A @ w - b, np.abs(A).sum(axis=1) * np.abs(w).max() + np.abs(b) + TINY * 1e20
        equal = np.arange(len(b)) < len(self.equations[1])
        return float(np.max(np.where(equal, np.abs(excess), excess) / size, initial=0.0))

    def _optimum(self, g: Array) -> Optimum | None:
        """A minimizer of ⟨g, ·⟩, or None if the domain is empty or there is no lowest value."""
        found = self.program.minimize(checks.finite(g, "the slope"))
        if found and not found.checked:
            raise NumericalError(
                f"A linear program on {self} was not solved accurately. Bring the columns of A to one scale."
            )
        return found

    def linear_minimum(self, g: Array) -> tuple[float, Array]:
        if not (found := self._optimum(np.asarray(g, dtype=np.float64))):
            return -np.inf, np.where(g == 0, 0.0, np.copysign(np.inf, -g))
        return float(g @ found.point), found.point

    def extent(self) -> tuple[Array, Array]:
        return self._boxes[0]

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.program.implied_limits).all() or np.isfinite(self.extent()).all())

    @cached_property
    def enclosure(self) -> tuple[Array, Array]:
        """A box that is proven to hold the domain, whatever the rounding."""
        implied = self.program.implied_limits
        return implied if np.isfinite(implied).all() else self._boxes[1]

    @cached_property
    def _boxes(self) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        lower, upper, limits = np.array(self.lower), np.array(self.upper), (self.lower, self.upper)
        if self.whole and len(self._levels) < self.d + (self._count < self.d):
            # Too few rows to enclose anything.
            return limits, limits
        if self.d > _MOST_PROGRAMS and np.isfinite(lower).all():
            value, level, errors = self._lowest(-np.ones(self.d))
            extent = lower, np.minimum(upper, lower + (-value - lower.sum()))
            spare = errors @ np.abs(lower) - level - lower.sum() + rounding(self.d) * np.abs(lower).sum()
            proven = np.minimum(upper, lower + spare / (1 - errors.max())) if errors.max() < 1 else upper
            return extent, (lower, proven)
        levels, errors = np.empty((2, self.d)), np.zeros((self.d, self.d))
        for i in range(self.d):
            axis = np.eye(1, self.d, i)[0]
            (lower[i], levels[0, i], below), (top, levels[1, i], above) = (
                self._lowest(axis),
                self._lowest(-axis),
            )
            upper[i], errors[i] = -top, np.maximum(below, above)
            if upper[i] - lower[i] == np.inf:
                # Nothing depends on the other coordinates of an unbounded domain.
                return (lower, np.maximum(lower, upper)), limits
        # Every point has |v| ≤ sizes + errors @ |v|. That bounds |v| if the errors shrink some positive vector.
        sizes = np.abs(levels).max(axis=0) + TINY
        sizes += 4 * errors @ sizes
        shrinkage = (errors @ sizes / sizes).max()
        margin = errors @ sizes / (1 - shrinkage) if shrinkage < 0.9 else np.inf
        proven_box = np.maximum(levels[0] - margin, self.lower), np.minimum(margin - levels[1], self.upper)
        return (lower, np.maximum(lower, upper)), proven_box

    def _lowest(self, g: Array) -> tuple[float, float, Array]:
        """The least ⟨g, v⟩, and a level and errors with ⟨g, v⟩ ≥ level − ⟨errors, |v|⟩ all over the domain."""
        if not (found := self.program.minimize(g)) or not np.isfinite(found.point).all():
            return -np.inf, -np.inf, np.zeros(self.d)
        slope, terms = self.program.residual(g, found.multipliers)
        limit = np.where(slope > 0, self.lower, self.upper)
        held, noise = found.point == limit, rounding(len(self._levels) + self.d)
        parts = np.concatenate([slope[held] * limit[held], -found.multipliers * self._levels])
        level = float(parts.sum() - noise * np.abs(parts).sum())
        errors = noise * terms + np.where(held, 0.0, np.abs(slope))
        value = float(g @ found.point) if found.checked else level - float(errors @ np.abs(found.point))
        return value, level, errors

    def _rotated(self, geometry: Mahalanobis) -> Domain:
        (rows, levels), count, back = self.program.with_limits(), self._count, geometry.axes.T
        rotated = narrowed(self, -np.inf, np.inf)
        systems = (rows[:count] @ back, levels[:count]), (rows[count:] @ back, levels[count:])
        rotated._constrain(*systems, *no_limits(self.d))
        return rotated

    def _mirror(self, geometry: Geometry) -> Any:
        box = box_map(geometry, self.lower, self.upper)
        if len(self._levels) == 0:
            return box
        if len(self._levels) == 1:
            plane = Plane(np.array(self._rows[0]), float(self._levels[0]), self._count == 1)
            return Constrained(box, plane, np.empty(self.d))
        if not geometry.separable and not self.whole:
            # Such a map has a derivative only where no limit binds.
            return dual_newton(
                box_map(geometry, *no_limits(self.d)), *self.program.with_limits(), self._count
            )
        newton = dual_newton(box, *self._conditioned, self._count)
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
        return max(float(np.abs(np.asarray(self.member)).max()), self.program.unit)


class _Rows(Polyhedron):
    """A polyhedron as users give it."""

    A: Array
    b: Array

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        b = aligned(b, "b", None if columns_of(A) is None else index_of(A), "A.index", every_row=True)
        rows = checks.finite(checks.shaped(np.atleast_2d(checks.floats(A, "A")), "A", None, None), "A")
        if not rows.size:
            raise InputError(f"A needs at least one row and one column, but its shape is {rows.shape}.")
        levels = checks.vector(np.atleast_1d(checks.floats(b, "b")), "b", len(rows))
        super().__init__(A=rows, b=levels)
        self._label(A)
        equal = np.full(len(rows), isinstance(self, Affine))
        self._constrain(
            (rows[equal], levels[equal]), (rows[~equal], levels[~equal]), *no_limits(rows.shape[1])
        )
        if self._is_empty():
            sign = "=" if equal[0] else "≤"
            raise InputError(f"The domain is empty: no w has A @ w {sign} b. Remove the rows that conflict.")


class Affine(_Rows):
    """The vectors with ``A @ w = b``. A geometry on w ≥ 0 uses those that are not negative.

    Parameters
    ----------
    A : array of shape (m, d) or (d,)
        One equation to a row. Redundant rows do no harm.
    b : array of shape (m,) or float
        The right sides.
    """


class Halfspaces(_Rows):
    """The vectors with ``A @ w ≤ b``. A geometry on w ≥ 0 uses those that are not negative.

    Parameters
    ----------
    A : array of shape (m, d) or (d,)
        One inequality to a row. Redundant rows do no harm, and a row on one coordinate is met exactly.
    b : array of shape (m,) or float
        The right sides.
    """
