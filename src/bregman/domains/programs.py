"""Linear programs whose answers are checked in the problem's own numbers.

HiGHS has absolute tolerances and drops small entries, so it may solve another problem than the one that it is given.
"""

import contextlib
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.domains.rational_simplex import EmptyPolyhedron, exact_minimum

# Up to this many entries, exact arithmetic takes about a second at most.
_MOST_EXACT = 1500
# Sizes within this ratio of each other need no scaling.
UNEVEN = 2.0**12


@jitable
def rounding(count: int) -> float:
    """The error to allow in a sum of ``count`` products, relative to the sum of their sizes (Higham and Mary, 2019)."""
    return 2.3e-16 * (2.0 + math.sqrt(count))


def column_units(rows: Array, levels: Array) -> Array:
    """Powers of two, one for each coordinate, in which the constraints have entries near 1 (Curtis and Reid, 1972)."""
    table = np.column_stack([rows, levels])
    used = table != 0
    logs = np.log2(np.abs(table), out=np.zeros(table.shape), where=used)
    mask, shifts = used.astype(float), np.zeros(table.shape[1])
    row_totals, column_totals = logs.sum(axis=1), logs.sum(axis=0)
    per_row, per_column = np.maximum(used.sum(axis=1), 1), np.maximum(used.sum(axis=0), 1)
    for _ in range(50):
        last, shifts = shifts, (column_totals - ((row_totals - mask @ shifts) / per_row) @ mask) / per_column
        if np.abs(shifts - last).max() < 1e-3:
            break
    return np.asarray(np.exp2(np.rint(shifts[-1] - shifts[:-1]).clip(-300, 300)))


class Optimum(NamedTuple):
    """A minimizer and a multiplier for each row. It is ``checked`` if they meet the conditions of optimality."""

    point: Array
    multipliers: Array
    checked: bool = True


class LinearProgram:
    """``rows @ v ≤ levels`` within ``lower ≤ v ≤ upper``. The first ``equations`` rows hold with equality.

    Each row's largest entry is near 1.
    """

    def __init__(self, rows: Array, levels: Array, equations: int, lower: Array, upper: Array) -> None:
        self.rows, self.levels, self.equations, self.lower, self.upper = rows, levels, equations, lower, upper
        self.equal = np.arange(len(rows)) < equations

    @cached_property
    def _limit_sizes(self) -> Array:
        return np.asarray(np.nan_to_num(np.abs([self.lower, self.upper]), posinf=0.0).max(axis=0))

    @cached_property
    def unit(self) -> float:
        """The size of a typical coordinate, to judge by the constraints."""
        sizes = np.abs(self.levels if self.levels.any() else self._limit_sizes)
        return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    @cached_property
    def units(self) -> Array:
        """The size of each coordinate, to judge by the constraints."""
        units, sizes = column_units(self.rows, self.levels), np.ldexp(1.0, np.frexp(self._limit_sizes)[1])
        boxed = np.isfinite(self.upper - self.lower) & (sizes < units)
        unknown = ~self.rows.any(axis=0) | (not self.levels.any())
        return np.where((self._limit_sizes > 0) & (boxed | unknown), sizes, units)

    @cached_property
    def implied_limits(self) -> tuple[Array, Array]:
        """A box that is proven to hold the polyhedron: how far each row lets each coordinate go on its own."""
        rows = np.vstack([self.rows, -self.rows[self.equal]])
        levels = np.concatenate([self.levels, -self.levels[self.equal]])
        cheapest = np.where(rows > 0, self.lower, np.where(rows < 0, self.upper, 0.0))
        terms, noise = rows * cheapest, rounding(len(self.lower))
        with np.errstate(all="ignore"):
            spare = levels - terms.sum(axis=1) + noise * (np.abs(terms).sum(axis=1) + np.abs(levels))
            ends, known = cheapest + spare[:, None] / rows, np.isfinite(spare)[:, None]
        lower = ends.max(axis=0, where=known & (rows < 0), initial=-np.inf)
        upper = ends.min(axis=0, where=known & (rows > 0), initial=np.inf)
        return np.maximum(lower, self.lower), np.minimum(upper, self.upper)

    def excess(self, v: Array) -> Array:
        """By how much ``v`` breaks each row."""
        excess = self.rows @ v - self.levels
        return np.where(self.equal, np.abs(excess), excess)

    @cached_property
    def uneven(self) -> bool:
        """Whether a tolerance relative to the largest coordinate could hide a breach in another."""
        tiny = (np.abs(self.rows) < 1e-8) & (self.rows != 0)
        return bool(self.units.max() > UNEVEN * self.units.min() or tiny.any())

    def holds(self, v: Array, tolerance: float = 1e-9, noise: float = 1e-13) -> bool:
        """Whether each row holds, relative to its own terms, once every coordinate may be off by ``noise``."""
        blur = noise * self.units * max(np.abs(v / self.units).max(), 1.0) if noise else 0.0
        allowed = np.abs(self.rows) @ (tolerance * np.abs(v) + blur) + tolerance * np.abs(self.levels)
        return bool((self.excess(v) <= allowed).all())

    def repaired(self, v: Array) -> Array:
        """``v``, moved back onto the rows that it breaks by the least change in the coordinates' own units."""
        broken = self.equal.copy()
        for _ in range(3):
            excess = self.rows @ v - self.levels
            broken |= excess > 0
            units = self.units * ((self.lower < v) & (v < self.upper))
            rows = self.rows[broken] * units
            lengths = np.abs(rows).max(axis=1, initial=1e-300)
            if not np.isfinite(target := excess[broken] / lengths).all():
                break
            v = np.clip(
                v - units * np.linalg.lstsq(rows / lengths[:, None], target)[0], self.lower, self.upper
            )
        return v

    def minimize(self, g: Array) -> Optimum | None:
        """Where ⟨g, v⟩ is least, or None if there is no point or no least value."""
        doubtful = []
        for found in self._attempts(g):
            if self._is_optimal(g, found, 1e-12, 0.0):
                return found
            doubtful.append(found)
        if len(g) * (len(self.rows) + len(g)) <= _MOST_EXACT:
            # Rows that conflict only by rounding still make a domain, and HiGHS's answer is the one for it.
            with contextlib.suppress(EmptyPolyhedron, OverflowError):
                (rows, levels), count = self.with_limits(), self.equations
                both_ways = np.vstack([rows, -rows[:count]]), np.concatenate([levels, -levels[:count]])
                if (exact := exact_minimum(g, *both_ways)) is None:
                    return None
                exact[1][:count] -= exact[1][len(rows) :]
                return Optimum(np.clip(exact[0], self.lower, self.upper), exact[1][: len(self.rows)])
        for found in doubtful:
            if self._is_optimal(g, found, 1e-9, 1e-13):
                return found
        return doubtful[-1]._replace(checked=False) if doubtful else None

    def residual(self, g: Array, multipliers: Array) -> tuple[Array, Array]:
        """The slope of the Lagrangian, and the sizes of the terms in it."""
        return g + multipliers @ self.rows, np.abs(g) + np.abs(multipliers) @ np.abs(self.rows)

    def _attempts(self, g: Array) -> Iterator[Optimum]:
        """HiGHS's answers, first to the problem as it stands and then with its columns scaled."""
        if found := self._highs(g, np.full(len(g), self.unit)):
            yield found
        if self.uneven and (found := self._highs(g, self.units)):
            yield found

    def _highs(self, g: Array, units: Array) -> Optimum | None:
        from scipy.optimize import linprog

        size = units.max()
        rows, costs = self.rows * (units / size), g * (units / size)
        lengths = np.ldexp(1.0, np.frexp(np.abs(rows).max(axis=1))[1])
        rows, levels = rows / lengths[:, None], np.clip(self.levels / lengths / size, -1e300, 1e300)
        steepest, count = np.abs(costs).max() or 1.0, self.equations
        bounds: Any = np.transpose([self.lower / units, self.upper / units])
        result = linprog(
            costs / steepest,
            A_ub=rows[count:],
            b_ub=levels[count:],
            A_eq=rows[:count],
            b_eq=levels[:count],
            bounds=bounds,
            options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
        )
        if result.status in (2, 3) or "unbounded or infeasible" in result.message:
            return None
        if result.status != 0:
            return Optimum(np.full(len(g), np.nan), np.zeros(len(rows)), False)
        y = -np.concatenate([result.eqlin.marginals, result.ineqlin.marginals]) * steepest / lengths
        # Solvers tell a face by equality, which scaling back need not keep.
        scaled = np.asarray(result.x)
        held = [scaled <= self.lower / units, scaled >= self.upper / units]
        point = np.select(held, [self.lower, self.upper], np.clip(units * scaled, self.lower, self.upper))
        return Optimum(point, np.where(self.equal, y, np.maximum(y, 0.0)))

    def _is_optimal(self, g: Array, found: Optimum, tolerance: float, noise: float) -> bool:
        """Whether the point is feasible, the multipliers balance ``g``, and only tight constraints have one."""
        v, y, _ = found
        slope, terms = self.residual(g, y)
        held = np.where(slope > 0, v == self.lower, v == self.upper)
        blur = noise * (terms * self.units).max() / self.units if noise else 0.0
        balanced = held | (np.abs(slope) <= tolerance * terms + blur)
        slack, size = y @ (self.levels - self.rows @ v), terms @ np.abs(v) + np.abs(y) @ np.abs(self.levels)
        return bool(balanced.all() and slack <= tolerance * size and self.holds(v, tolerance, noise))

    def with_limits(self) -> tuple[Array, Array]:
        """The rows and levels, and after them one row for each finite limit."""
        axes, low, high = np.eye(len(self.lower)), np.isfinite(self.lower), np.isfinite(self.upper)
        levels = np.concatenate([self.levels, -self.lower[low], self.upper[high]])
        return np.vstack([self.rows, -axes[low], axes[high]]), levels
