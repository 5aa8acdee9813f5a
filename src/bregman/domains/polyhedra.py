"""Domains given by linear equations or inequalities."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import Domain, checked_geometry
from bregman.domains.maps.clip import box_map
from bregman.domains.maps.multiplier import Constrained, Plane
from bregman.domains.maps.newton import TINY, Continuation, dual_newton
from bregman.domains.programs import LinearProgram, Optimum, column_units, rounding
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
        """The same constraints, without equations that others imply."""

    @property
    def _conditioned(self) -> tuple[Array, Array]:
        """The same constraints, in the form that Newton's method needs."""
        return self._rows, self._levels

    def _set_limits(self, d: int, lower: Array | float, upper: Array | float) -> None:
        super()._set_limits(d, lower, upper)
        self._set(_parts={})
        for known in "program", "member", "_boxes":
            vars(self).pop(known, None)

    def within(self, geometry: Geometry) -> Self:
        # Narrowing costs a linear program, and every projection asks for it.
        if checked_geometry(geometry) not in self._parts:
            self._parts[geometry] = super().within(geometry)
        return self._parts[geometry]

    @cached_property
    def program(self) -> LinearProgram:
        """The constraints, as a solver of linear programs."""
        return LinearProgram(self._rows, self._levels, self.equality, self.lower, self.upper)

    @cached_property
    def member(self) -> Array | None:
        """Some point of the domain, or None if it is empty."""
        if self.whole and self.equality:
            point = np.asarray(np.linalg.lstsq(*self._conditioned)[0], dtype=float)
        else:
            point = np.clip(0.0, self.lower, self.upper)
        if self.contains(point) and self.program.holds(point):
            return point
        found = self._optimum(np.zeros(self.d))
        return found.point if found and self._violation(found.point) <= 1e-9 else None

    def _is_empty(self) -> bool:
        return self.member is None

    def _violation(self, w: Array) -> float:
        excess = self.A @ w - self.b
        size = np.abs(self.A).sum(axis=1) * np.abs(w).max() + np.abs(self.b) + TINY * 1e20
        return float(np.max((np.abs(excess) if self.equality else excess) / size))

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

    @property
    def enclosure(self) -> tuple[Array, Array]:
        """The extent, widened until it is proven to hold the domain whatever the rounding."""
        return self._boxes[1]

    @cached_property
    def _boxes(self) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        lower, upper, limits = np.array(self.lower), np.array(self.upper), (self.lower, self.upper)
        if self.whole and len(self._levels) < self.d + (not self.equality):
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
        return type(self)(self.A @ geometry.axes.T, self.b)

    def _mirror(self, geometry: Geometry) -> Any:
        box = box_map(geometry, self.lower, self.upper)
        if len(self._levels) == 0:
            return box
        if len(self._levels) == 1:
            plane = Plane(np.array(self._rows[0]), float(self._levels[0]), self.equality)
            return Constrained(box, plane, np.empty(self.d))
        newton = dual_newton(box, *self._conditioned, self.equality)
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
        kept = _independent(rows)
        if len(kept) < len(rows):
            # Rows may look alike only because one column dwarfs the others.
            scaled = rows * column_units(rows, levels)
            kept = max(kept, _independent(scaled / np.abs(scaled).max(axis=1, keepdims=True)), key=len)
        return rows[kept], levels[kept]

    @cached_property
    def _conditioned(self) -> tuple[Array, Array]:
        if len(self._rows) < 2:
            return self._rows, self._levels
        basis, triangle = np.linalg.qr(self._rows.T)
        pivots = np.abs(triangle.diagonal())
        if not 0 < pivots.min() <= 1e-4 * pivots[0]:
            return self._rows, self._levels
        # Nearly parallel rows would ruin Newton's matrix. Others are kept as given, for their exact zeros.
        return np.array(basis.T, dtype=float, order="C"), np.linalg.solve(triangle.T, self._levels).astype(
            float
        )


def _independent(rows: Array) -> NDArray[np.intp]:
    """The positions of as many independent rows as there are, the most independent first."""
    from scipy.linalg import qr

    _, triangle, order = qr(rows.T, mode="economic", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    return np.asarray(order[: np.count_nonzero(pivots > 1e-12 * pivots[0])], dtype=np.intp)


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
