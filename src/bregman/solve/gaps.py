"""Proven limits on how far a plane falls on a domain. Every gap that a solver reports comes from here.

Each is a bound by weak duality: the constraints join the plane with multipliers, and what is left is maximized
coordinate by coordinate. That holds for any multipliers, so a solver that gets them wrong gives a loose bound and
never a false one. The slope ``g`` may be off by ``error`` in each coordinate, and rounding is added on top.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.domains import Domain, L1Ball, L2Ball, Simplex
from bregman.domains.balls import Ball
from bregman.domains.polyhedra import Polyhedron
from bregman.domains.programs import rounding

# A constraint counts as tight within this share of its terms.
_TIGHT = 1e-9
# Past this many coordinates, a dense fit of the multipliers costs more than the solve that it would prove.
_MOST_FITTED = 1000


def proven_gap(domain: Domain, g: Array, w: Array, error: Array | float = 0.0) -> float:
    """How far a convex function with gradient ``g`` at ``w`` can fall on the domain (Jaggi, 2013), or infinity."""
    if isinstance(domain, Simplex):
        gap = _on_simplex(domain, g, w, error)
    elif isinstance(domain, Ball):
        gap = _on_ball(domain, g, w, error)
    elif isinstance(domain, Polyhedron):
        gap = _on_polyhedron(domain, g, w, error)
    else:
        gap = _within(g, error, w - domain.lower, domain.upper - w)
    return _reported(gap)


def local_gap(
    domain: Domain, g: Array, w: Array, error: Array | float, radius: Array | float, curvature: float = 0.0
) -> float:
    """The same within ``radius`` of ``w`` in each coordinate, for a function with at least this ``curvature``.

    The multipliers are fitted to the constraints that are tight at ``w``, so it is small only near a minimum.
    """
    down, up = np.minimum(w - domain.lower, radius), np.minimum(domain.upper - w, radius)
    rows, levels, equality = _linear_constraints(domain, w)
    weights = np.where(np.isfinite(radius), radius, np.abs(w).max() or 1.0) * np.ones(len(w))
    if isinstance(domain, L1Ball):
        weights = weights * (w != 0)
    y = _fitted(domain, rows, levels, equality, g, w, weights)
    if isinstance(domain, L1Ball) and y[0] > 0:
        # Where a weight is 0, any number from -1 to 1 serves as its sign.
        rows = np.where(w != 0, rows, np.clip(-g / y[0], -1, 1))
    slope, error, slack = _lagrangian(rows, levels, y, g, w, error)
    return _reported(slack + _within(slope, error, down, up, curvature))


def _reported(gap: float) -> float:
    return max(float(gap), 0.0) if math.isfinite(gap) else np.inf


def _within(g: Array, error: Array | float, down: Array, up: Array, curvature: float = 0.0) -> float:
    """The largest −⟨g, m⟩ + ⟨error, |m|⟩ − (curvature/2)‖m‖² over the moves −down ≤ m ≤ up."""
    rates = np.abs(g) + error
    if curvature:
        moves = np.minimum(np.maximum(down, 0), np.maximum(g + error, 0) / curvature)
        falls = moves * (g + error - curvature / 2 * moves)
        moves = np.minimum(np.maximum(up, 0), np.maximum(error - g, 0) / curvature)
        falls = np.maximum(falls, moves * (error - g - curvature / 2 * moves))
    else:
        # A slope of 0 gains nothing even on an endless move, and fmax drops the NaN of 0 · ∞.
        falls = np.fmax(np.fmax(np.maximum(g + error, 0) * down, np.maximum(error - g, 0) * up), 0)
    return float(falls.sum()) * (1 + rounding(len(g))) if math.isfinite(rates.sum()) else np.inf


def _lagrangian(
    rows: Array, levels: Array, y: Array, g: Array, w: Array, error: Array | float
) -> tuple[Array, Array, float]:
    """The slope with the constraints added, its error, and the price of the constraints' slack at ``w``."""
    terms, noise = np.abs(y) @ np.abs(rows), rounding(len(y) + len(w))
    slack = y @ (levels - rows @ w) + noise * (terms @ np.abs(w) + np.abs(y) @ np.abs(levels))
    slope = g + y @ rows
    return slope, error + noise * (terms + np.abs(slope)), float(slack)


def _on_simplex(domain: Simplex, g: Array, w: Array, error: Array | float) -> float:
    """The multiplier is the cost at which the mass runs out, when the cheapest weights are filled first."""
    costs = g - error
    if domain.plain:
        price = costs.min()
    else:
        order = costs.argsort()
        filled = np.minimum(domain.upper - domain.lower, 2 * domain.mass)[order].cumsum()
        price = costs[order[min(filled.searchsorted(1 - domain.lower.sum()), len(g) - 1)]]
    # A part common to all coordinates would cost digits, so the weights' sum is taken without rounding.
    excess = math.fsum([-1.0, *w[w != 0].tolist()])
    up = np.minimum(domain.upper, domain.mass) - w
    return float(price * excess + _within(g - price, error, w - domain.lower, up))


def _on_ball(domain: Ball, g: Array, w: Array, error: Array | float) -> float:
    radius, noise = domain.radius, rounding(len(w))
    steepness = np.maximum(np.maximum((error + g) * (domain.lower < 0), (error - g) * (domain.upper > 0)), 0)
    largest = steepness.max()
    dual_norm = largest if isinstance(domain, L1Ball) or not largest else np.hypot.reduce(steepness)
    gap = float(g @ w + (error + noise * np.abs(g)) @ np.abs(w) + (1 + noise) * radius * dual_norm)
    if not isinstance(domain, L2Ball) or domain.whole:
        return gap
    # A geometry's limits may keep the lowest point from where it would be on the whole ball.
    vertex = domain.linear_minimum(g)[1]
    free = (domain.lower < vertex) & (vertex < domain.upper) & (vertex != 0)
    price = float(np.abs(g[free] / vertex[free]).max(initial=0.0))
    slack = price / 2 * (radius * radius * (1 + 2 * noise) - w @ w)
    error = error + noise * (np.abs(g) + price * np.abs(w))
    down, up = w - np.maximum(domain.lower, -radius), np.minimum(domain.upper, radius) - w
    return min(float(gap), float(slack + _within(g + price * w, error, down, up, price)))


def _on_polyhedron(domain: Polyhedron, g: Array, w: Array, error: Array | float) -> float:
    program, (lower, upper) = domain.program, domain.enclosure
    rows, levels, down, up = program.rows, program.levels, w - lower, upper - w
    alone = _within(g, error, down, up)
    if alone == 0 or not np.isfinite(g).all():
        return alone
    if domain.bounded:
        found = program.minimize(g)
        y = found.multipliers if found else np.zeros(len(rows))
    elif len(tight_normals(domain, w)) + held_limits(domain, w).sum() >= len(w):
        y = _fitted(domain, rows, levels, domain.equality, g, w, program.units)
    else:
        return alone
    slope, error, slack = _lagrangian(rows, levels, y, g, w, error)
    gap = slack + _within(slope, error, down, up)
    return min(alone, gap if gap < np.inf else slack + _from_vertex(domain, y, slope, w, error))


def _from_vertex(domain: Polyhedron, y: Array, slope: Array, w: Array, error: Array) -> float:
    """What is left of the gap at a vertex, where d constraints have multipliers that outweigh the slope's error.

    Any move from there slackens those constraints, and that costs more than the error can gain.
    """
    held = np.where(slope > 0, w == domain.lower, w == domain.upper) & (np.abs(slope) > error)
    used = (y != 0) | domain.equality
    if used.sum() + held.sum() != len(w):
        return np.inf
    rows, levels = domain.program.rows[used], domain.program.levels[used]
    basis = np.vstack([rows, np.eye(len(w))[held]]) * domain.program.units
    basis /= (lengths := np.abs(basis).max(axis=1))[:, None]
    if not np.linalg.cond(basis) < 1e12:
        return np.inf
    unbalanced = np.where(held, 0.0, np.abs(slope) + error) * domain.program.units
    gains = 2 * unbalanced @ np.abs(np.linalg.inv(basis)) / lengths
    costs = np.concatenate([y[used] + (np.inf if domain.equality else 0), (np.abs(slope) - error)[held]])
    slacks = np.abs(levels - rows @ w) + rounding(len(w)) * (np.abs(rows) @ np.abs(w) + np.abs(levels))
    return float(gains[: len(rows)] @ slacks) if (gains <= costs).all() else np.inf


def _linear_constraints(domain: Domain, w: Array) -> tuple[Array, Array, bool]:
    """Rows and levels that hold all over the domain, and whether as equations. A ball gives its tangent at ``w``."""
    if isinstance(domain, Polyhedron):
        return domain.program.rows, domain.program.levels, domain.equality
    if isinstance(domain, Simplex):
        return np.ones((1, len(w))), np.ones(1), True
    if isinstance(domain, Ball):
        normal = np.sign(w) if isinstance(domain, L1Ball) else w / (np.hypot.reduce(np.abs(w)) or 1.0)
        return normal[None], np.array([domain.radius]), False
    return np.empty((0, len(w))), np.empty(0), False


def tight_normals(domain: Domain, w: Array) -> Array:
    """The normals of the constraints, other than limits, that ``w`` meets with equality."""
    rows, levels, equality = _linear_constraints(domain, w)
    return rows if equality else rows[_tight(rows, levels, equality, w)]


def _tight(rows: Array, levels: Array, equality: bool, w: Array) -> NDArray[np.bool_]:
    size = np.abs(rows) @ (np.abs(w) + 1e-4 * np.abs(w).max()) + np.abs(levels)
    return np.asarray((levels - rows @ w <= _TIGHT * size) | equality)


def held_limits(domain: Domain, w: Array) -> NDArray[np.bool_]:
    """Which coordinates rest on their lower limit, and which on their upper."""
    blur = 1e-13 * np.abs(w).max() if isinstance(domain, Polyhedron) else 0.0
    return np.array([w - domain.lower <= blur, domain.upper - w <= blur])


def _fitted(
    domain: Domain, rows: Array, levels: Array, equality: bool, g: Array, w: Array, weights: Array
) -> Array:
    """Multipliers for the tight rows that leave the least weighted slope, once the limits have taken their part."""
    y, tight = np.zeros(len(rows)), _tight(rows, levels, equality, w)
    if not tight.any() or len(w) > _MOST_FITTED:
        return y
    axes, (low, high) = np.eye(len(w)), held_limits(domain, w)
    normals = np.vstack([rows[tight], -axes[low], axes[high], -rows[tight & equality]]) * weights
    lengths = np.abs(normals).max(axis=1)
    lengths[lengths == 0] = 1.0
    shares = nonnegative_fit((normals / lengths[:, None]).T, -g * weights) / lengths
    y[tight] = shares[: tight.sum()] - (shares[-tight.sum() :] if equality else 0.0)
    return y


def nonnegative_fit(A: Array, b: Array) -> Array:
    """The x ≥ 0 with the least ‖Ax − b‖, or zeros if it is not found."""
    from scipy.optimize import nnls

    size = np.abs(b).max()
    if not (0 < size < np.inf and np.isfinite(A).all()):
        return np.zeros(A.shape[1])
    try:
        return np.asarray(size * nnls(A, b / size, maxiter=20 * sum(A.shape))[0])
    except RuntimeError:
        return np.zeros(A.shape[1])
