"""What solvers ask of a domain: the minimum of a quadratic, and the nearest point."""

import contextlib
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, L1Ball, Simplex, project
from bregman.domains.balls import Ball
from bregman.domains.box import Rectangle
from bregman.domains.maps import metric
from bregman.domains.polyhedra import Polyhedron
from bregman.errors import BregmanError
from bregman.solve.polyhedra import quadratic_program

EVERY = slice(None)
FEW = 16
"""Up to this many columns, a working set saves nothing."""
LIMITED = Rectangle, Simplex, L1Ball
"""The domains on whose faces most coordinates can rest."""


def model_minimum(domain: Domain, A: Array, g: Array, w: Array, columns: Any = EVERY) -> Array | None:
    """The v with the least ⟨g, v − w⟩ + ½(v − w)ᵀA(v − w), or None. Only ``columns``, which ``A`` covers, move."""
    projection = metric.metric_map(domain, columns)
    if projection is None:
        found = quadratic_program(domain, A, g, w)
        return None if found is None else repaired(domain, found)
    point = np.array(w)
    point[columns], code = metric.quadratic_minimum(projection, A, g[columns], w[columns])
    return None if code or not np.isfinite(point).all() else point


def is_wide(domain: Domain, rank: int) -> bool:
    """Whether there are many columns, and more than the ``rank`` that an optimum needs free."""
    return domain.d > max(rank, 200) and isinstance(domain, LIMITED)


def working_set(domain: Domain, g: Array, w: Array, rank: int) -> Any:
    """The columns worth moving: the free ones, and as many again of those that gain most."""
    if not isinstance(domain, LIMITED) or domain.d <= FEW:
        return EVERY
    rising, falling = w < domain.upper, w > domain.lower
    free = w != 0 if isinstance(domain, L1Ball) else rising & falling
    kept = int(free.sum())
    if kept > 2 * rank + 200 and not isinstance(domain, L1Ball):
        free, kept = np.zeros(domain.d, bool), rank
    count = kept + min(domain.d // 6, 100)
    if 2 * (kept + count) > domain.d:
        return EVERY
    # Correlated columns gain by trading places, so take the best to raise and the best to lower alike.
    ups, downs = np.flatnonzero(rising & ~free), np.flatnonzero(falling & ~free)
    chosen = np.flatnonzero(free), ups[np.argsort(g[ups])[:count]], downs[np.argsort(-g[downs])[:count]]
    return np.unique(np.concatenate(chosen))


def nearest(domain: Domain, point: Array) -> Array:
    """The Euclidean projection, also onto a ball that a geometry has narrowed."""
    if isinstance(domain, Rectangle):
        return np.clip(point, domain.lower, domain.upper)
    if isinstance(domain, Ball) and not domain.whole:
        inside = np.clip(0.0, domain.lower, domain.upper)
        found = model_minimum(domain, np.eye(domain.d), inside - point, inside)
        return inside if found is None else found
    return project(point, domain)


def is_feasible(domain: Domain, w: Array) -> bool:
    """Whether a solver's own point may be an answer.

    On a polyhedron it may miss, if the scales are uneven or the point still carries the rounding of a far larger one.
    """
    if not isinstance(domain, Polyhedron):
        return True
    return domain.program.holds(w) or (not domain.program.uneven and domain.contains(w))


def repaired(domain: Domain, w: Array) -> Array | None:
    """A solver's own point, put back if it has just missed a polyhedron. None if that fails."""
    if not isinstance(domain, Polyhedron) or is_feasible(domain, w):
        return w
    point = domain.program.repaired(w)
    return point if is_feasible(domain, point) else None


def feasible_near(domain: Domain, point: Array) -> Array:
    """The nearest point, or any point of a polyhedron on which that is not found. It serves as a guess."""
    if not isinstance(domain, Polyhedron):
        return nearest(domain, point)
    found = None
    with contextlib.suppress(BregmanError):
        found = repaired(domain, nearest(domain, point))
    return np.array(domain.member) if found is None else found
