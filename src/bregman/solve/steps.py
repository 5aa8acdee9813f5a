"""What solvers ask of a domain: the minimum of a quadratic, and the nearest point."""

import contextlib
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, L1Ball, L2Ball, Simplex, project
from bregman.domains.balls import Ball
from bregman.domains.box import Rectangle
from bregman.domains.maps import metric
from bregman.domains.polyhedra import Polyhedron
from bregman.errors import BregmanError
from bregman.solve import faces

EVERY = slice(None)
FEW = 16
"""Up to this many columns, a working set saves nothing."""
# Each inequality adds a coordinate to the model, so past this many only those that are broken join it.
_MANY_ROWS = 100
# A singular model gets this share more curvature. Its step falls a little short, and the next one makes up for that.
_LIFT = 1e-10


def model_minimum(domain: Domain, A: Array, g: Array, w: Array, columns: Any = EVERY) -> Array | None:
    """The v with the least ⟨g, v − w⟩ + ½(v − w)ᵀA(v − w), or None. Only ``columns``, which ``A`` covers, move."""
    program = faces.linear_part(domain)
    rows = program.equal | (len(program.rows) <= _MANY_ROWS)
    while True:
        point = _model_minimum(domain, A, g, w, columns, rows)
        if rows.all():
            break
        excess = np.where(rows, 0.0, np.inf if point is None else program.excess(point))
        if not excess.max() > 0:
            break
        worst = np.argsort(-excess)[: max(rows.sum(), _MANY_ROWS // 4)]
        rows[worst[excess[worst] > 0]] = True
    return None if point is None else repaired(domain, point)


def _model_minimum(domain: Domain, A: Array, g: Array, w: Array, columns: Any, rows: Any) -> Array | None:
    point = np.array(w)
    point[columns] = 0.0
    projection = metric.metric_map(domain, columns, point, rows)
    # Along flat directions rounding makes long steps, which do harm where no limit ends them.
    free = ((domain.lower < w) & (w < domain.upper))[columns]
    flat = (isinstance(domain, L2Ball) or not domain.bounded) and is_singular(A, free)
    for lift in (_LIFT,) if flat else (0.0, _LIFT):
        matrix = A + np.diag(lift * A.diagonal()) if lift else A
        point[columns], code = metric.quadratic_minimum(projection, matrix, g[columns], w[columns])
        if not code and np.isfinite(point).all():
            return point
    return None


def is_singular(A: Array, free: faces.Flags, share: float = 1e-14) -> bool:
    """Whether some free column adds less than this ``share`` of its curvature to that of the others."""
    from scipy.linalg.lapack import dpotrf

    block = A if free.all() else A[free][:, free]
    factor, failed = dpotrf(block.T, lower=1, clean=0)
    return bool(failed or (factor.diagonal() ** 2 < share * block.diagonal()).any())


def working_set(domain: Domain, g: Array, w: Array, rank: int) -> Any:
    """The columns worth moving: the free ones, and as many again of those that gain most."""
    if domain.d <= (FEW if isinstance(domain, Rectangle | Simplex | L1Ball) else 200):
        return EVERY
    if isinstance(domain, Polyhedron):
        g, rank = g + faces.multipliers(domain, g, w) @ domain.program.rows, rank + len(domain.program.rows)
    rising, falling = w < domain.upper, w > domain.lower
    free = w != 0 if isinstance(domain, L1Ball) else rising & falling
    kept = int(free.sum())
    if kept > 2 * rank + 200 and not isinstance(domain, Ball):
        free, kept = np.zeros(domain.d, bool), rank
    count = kept + min(domain.d // 6, 100)
    if 2 * (kept + count) > domain.d:
        return EVERY
    # Correlated columns gain by trading places, so take the best to raise and the best to lower alike.
    ups, downs = np.flatnonzero(rising & ~free), np.flatnonzero(falling & ~free)
    chosen = np.flatnonzero(free), ups[np.argsort(g[ups])[:count]], downs[np.argsort(-g[downs])[:count]]
    return np.unique(np.concatenate(chosen))


def clipped(domain: Domain, point: Array) -> Array:
    """The point within the domain's limits. It may be the one given."""
    return point if domain.whole else np.minimum(np.maximum(point, domain.lower), domain.upper)


def nearest(domain: Domain, point: Array) -> Array:
    """The Euclidean projection, also onto a ball that a geometry has narrowed."""
    if isinstance(domain, Rectangle):
        return clipped(domain, point)
    if isinstance(domain, Ball) and not domain.whole:
        inside, limits = np.clip(0.0, domain.lower, domain.upper), np.array([domain.lower, domain.upper])
        if ((limits == 0) | np.isinf(limits)).all():
            # Projecting onto a ball keeps signs and zeros, so it stays in an orthant.
            return project(np.clip(point, *limits), type(domain)(domain.d, domain.radius))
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
