"""Proven limits on how far a plane falls on a domain. Every gap that a solver reports comes from here.

Each is a bound by weak duality: the constraints join the plane with multipliers, and what is left is maximized
coordinate by coordinate. That holds for any multipliers, so a solver that gets them wrong gives a loose bound and
never a false one. The slope ``g`` may be off by ``error`` in each coordinate, and rounding is added on top.
"""

import math

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, L1Ball, L2Ball, Simplex
from bregman.domains.balls import Ball
from bregman.domains.polyhedra import Polyhedron
from bregman.domains.programs import LinearProgram, rounding
from bregman.solve.faces import held_limits, linear_part, multipliers, tight_normals


def proven_gap(
    domain: Domain, g: Array, w: Array, error: Array | float = 0.0, *, quick: bool = False
) -> float:
    """How far a convex function with gradient ``g`` at ``w`` can fall on the domain (Jaggi, 2013), or infinity.

    If ``quick``, no linear program is solved, and the gap on a polyhedron is tight only near a minimum.
    """
    if isinstance(domain, Simplex):
        gap = _on_simplex(domain, g, w, error)
    elif isinstance(domain, Ball):
        gap = _on_ball(domain, g, w, error)
    elif isinstance(domain, Polyhedron):
        gap = _on_polyhedron(domain, g, w, error, quick)
    elif domain.whole and g.any():
        gap = np.inf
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
    program = linear_part(domain, w)
    if not len(program.rows):
        return _reported(_within(g, error, down, up, curvature))
    weights = np.where(np.isfinite(radius), radius, np.abs(w).max() or 1.0)
    y = multipliers(domain, g, w, weights * (w != 0) if isinstance(domain, L1Ball) else weights)
    if isinstance(domain, L1Ball) and y[0] > 0:
        # Where a weight is 0, any number from -1 to 1 serves as its sign.
        program.rows = np.where(w != 0, program.rows, np.clip(-g / y[0], -1, 1))
    slope, error, slack = _lagrangian(program, y, g, w, error)
    return _reported(slack + _within(slope, error, down, up, curvature))


def penalized_gap(
    domain: Domain, g: Array, w: Array, error: Array | float, l1: float, height: float = np.inf
) -> float:
    """The same for that function plus l1·‖w‖₁. It is finite on any domain if the penalty outweighs every slope.

    A function that is known to fall by no more than ``height`` lies above its tangent's mix with that floor, which
    is as gentle as need be. For the lasso, this is the usual duality gap.
    """
    y = multipliers(domain, g, w, 1.0, l1)
    slope, error, slack = _lagrangian(linear_part(domain, w), y, g, w, error)
    down, up = (
        (w > domain.lower, w < domain.upper) if height < np.inf else np.isinf([domain.lower, domain.upper])
    )
    steepest = np.maximum((error + slope) * down, (error - slope) * up).max() * (1 + rounding(1))
    share = 1.0 if steepest <= l1 else l1 / steepest
    # The fall is greatest at a limit or at the penalty's kink.
    ends = np.array([domain.lower, domain.upper, np.clip(0.0, domain.lower, domain.upper)])
    ends = np.where(np.isfinite(ends), ends, w)
    moves, noise = np.abs(ends - w), rounding(1) * (l1 + share * np.abs(slope))
    falls = share * (error * moves - slope * (ends - w)) - l1 * (np.abs(ends) - np.abs(w)) + noise * moves
    total = share * slack + np.maximum(falls.max(axis=0), 0.0).sum() * (1 + rounding(len(w)))
    return _reported(total + (0.0 if share == 1 else (1 - share + rounding(1)) * height))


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
    program: LinearProgram, y: Array, g: Array, w: Array, error: Array | float
) -> tuple[Array, Array, float]:
    """The slope with the constraints added, its error, and the price of the constraints' slack at ``w``."""
    rows, levels = program.rows, program.levels
    terms, noise = np.abs(y) @ np.abs(rows), rounding(len(y) + len(w))
    slack = y @ (levels - rows @ w) + noise * (terms @ np.abs(w) + np.abs(y) @ np.abs(levels))
    slope = g + y @ rows
    return slope, error + noise * (terms + np.abs(slope)), float(slack)


def _on_simplex(domain: Domain, g: Array, w: Array, error: Array | float) -> float:
    """The multiplier is the cost at which the mass runs out, when the cheapest weights are filled first."""
    costs = g - error
    if isinstance(domain, Simplex) and domain.plain:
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


def _on_polyhedron(domain: Polyhedron, g: Array, w: Array, error: Array | float, quick: bool) -> float:
    program, (lower, upper) = domain.program, domain.enclosure

    def priced(y: Array) -> float:
        slope, errors, slack = _lagrangian(program, y, g, w, error)
        if domain.sums_to_one:
            return slack + _on_simplex(domain, slope, w, errors)
        gap = _within(slope, errors, w - lower, upper - w)
        return slack + (gap if gap < np.inf else _from_vertex(domain, y, slope, w, errors))

    gap = _within(g, error, w - lower, upper - w)
    if gap == 0 or not np.isfinite(g).all():
        return gap
    if domain.bounded or len(tight_normals(domain, w)) + held_limits(domain, w).sum() >= len(w):
        gap = min(gap, priced(multipliers(domain, g, w, program.units)))
    # The multipliers of a linear program do better only away from a minimum.
    if (
        domain.bounded
        and not quick
        and gap > 1e-10 * (np.abs(g) @ np.abs(w))
        and (found := program.minimize(g))
    ):
        gap = min(gap, priced(found.multipliers))
    return gap


def _from_vertex(domain: Polyhedron, y: Array, slope: Array, w: Array, error: Array) -> float:
    """What is left of the gap at a vertex, where d constraints have multipliers that outweigh the slope's error.

    Any move from there slackens those constraints, and that costs more than the error can gain.
    """
    held = np.where(slope > 0, w == domain.lower, w == domain.upper) & (np.abs(slope) > error)
    used = (y != 0) | domain.program.equal
    if used.sum() + held.sum() != len(w):
        return np.inf
    rows, levels = domain.program.rows[used], domain.program.levels[used]
    basis = np.vstack([rows, np.eye(len(w))[held]]) * domain.program.units
    basis /= (lengths := np.abs(basis).max(axis=1))[:, None]
    if not np.linalg.cond(basis) < 1e12:
        return np.inf
    unbalanced = np.where(held, 0.0, np.abs(slope) + error) * domain.program.units
    gains = 2 * unbalanced @ np.abs(np.linalg.inv(basis)) / lengths
    costs = np.concatenate([np.where(domain.program.equal, np.inf, y)[used], (np.abs(slope) - error)[held]])
    slacks = np.abs(levels - rows @ w) + rounding(len(w)) * (np.abs(rows) @ np.abs(w) + np.abs(levels))
    return float(gains[: len(rows)] @ slacks) if (gains <= costs).all() else np.inf
