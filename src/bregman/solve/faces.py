"""The constraints that a point meets with equality, and their multipliers."""

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.domains import Domain, L1Ball
from bregman.domains.balls import Ball
from bregman.domains.box import Rectangle
from bregman.domains.polyhedra import Polyhedron
from bregman.domains.programs import LinearProgram

Flags = NDArray[np.bool_]

# A constraint counts as tight within this share of its terms.
_TIGHT = 1e-9


def linear_part(domain: Domain, w: Array | None = None) -> LinearProgram:
    """Linear constraints that hold all over the domain. A ball gives its tangent at ``w``, if there is a ``w``."""
    if isinstance(domain, Polyhedron):
        return domain.program
    if isinstance(domain, Ball) and w is not None:
        normal = np.sign(w) if isinstance(domain, L1Ball) else w / (np.hypot.reduce(np.abs(w)) or 1.0)
        return LinearProgram(normal[None], np.array([domain.radius]), 0, domain.lower, domain.upper)
    count = int(domain.sums_to_one)
    return LinearProgram(np.ones((count, domain.d)), np.ones(count), count, domain.lower, domain.upper)


def _tight(program: LinearProgram, w: Array) -> Flags:
    if program.equations == len(program.rows):
        return program.equal
    size = np.abs(program.rows) @ (np.abs(w) + 1e-4 * np.abs(w).max()) + np.abs(program.levels)
    return np.asarray((program.levels - program.rows @ w <= _TIGHT * size) | program.equal)


def tight_normals(domain: Domain, w: Array) -> Array:
    """The normals of the constraints, other than limits, that ``w`` meets with equality. Equations come first."""
    if isinstance(domain, Rectangle):
        return np.empty((0, domain.d))
    program = linear_part(domain, w)
    return np.asarray(program.rows[_tight(program, w)])


def held_limits(domain: Domain, w: Array) -> Flags:
    """Which coordinates rest on their lower limit, and which on their upper."""
    blur = 1e-13 * np.abs(w).max() if isinstance(domain, Polyhedron) and not domain.program.uneven else 0.0
    return np.array([w - domain.lower <= blur, domain.upper - w <= blur])


def face(domain: Domain, w: Array) -> tuple[Flags, Array]:
    """The coordinates that are free at ``w``, and orthonormal rows that span the tight normals on those."""
    free, normals = (domain.lower < w) & (w < domain.upper), tight_normals(domain, w)
    if not len(normals):
        return free, normals
    if isinstance(domain, L1Ball):
        free &= w != 0
    _, sizes, axes = np.linalg.svd(normals * free, full_matrices=False)
    return free, axes[sizes > 1e-12 * sizes[0]] * free


def null_space(rows: Array) -> Array:
    """An orthonormal basis, in columns, of the vectors orthogonal to some independent rows."""
    return np.asarray(np.linalg.qr(rows.T, mode="complete")[0][:, len(rows) :])


def multipliers(domain: Domain, g: Array, w: Array, weights: Array | float = 1.0, l1: float = 0.0) -> Array:
    """One for each row of ``linear_part``. They leave the least weighted slope that limits and ``l1`` cannot take."""
    program = linear_part(domain, w)
    y, tight = np.zeros(len(program.rows)), _tight(program, w)
    if not tight.any():
        return y
    normals, (low, high) = program.rows[tight] * weights, held_limits(domain, w)
    rising, falling = (w == 0) & (domain.upper > 0), (w == 0) & (domain.lower < 0)
    slopes = (g + l1 * np.where(w == 0, 2.0 * rising - 1, np.sign(w))) * weights
    if l1:
        # A zero is a limit for each of the two ways to leave it.
        both = rising & falling
        normals, slopes = (
            np.hstack([normals, normals[:, both]]),
            np.append(slopes, ((g - l1) * weights)[both]),
        )
        low, high = np.append(low | rising, ~both[both]), np.append(high | (falling & ~rising), both[both])
    y[tight] = _fit(normals, program.equations, slopes, low, high)
    return y


def _fit(normals: Array, equations: int, g: Array, low: Flags, high: Flags) -> Array:
    """The free coordinates usually settle the multipliers. If not, held ones join them as they are violated."""
    free, count = ~(low | high), len(normals)
    used, outward = free.copy(), 1.0 * high - low
    for _ in range(5):
        held = np.flatnonzero(~free[used])
        axes = np.zeros((len(held), used.sum()))
        axes[np.arange(len(held)), held] = outward[used][held]
        table = np.vstack([normals[:, used], -normals[:equations, used], axes])
        lengths = np.abs(table).max(axis=1, initial=0.0)
        lengths[lengths == 0] = 1.0
        shares = nonnegative_fit((table / lengths[:, None]).T, -g[used]) / lengths
        y: Array = shares[:count]
        y[:equations] -= shares[count : count + equations]
        wrong = np.where(used, 0.0, outward * (g + y @ normals))
        if not wrong.max() > 0 or (free.any() and np.linalg.matrix_rank(normals[:, free]) == count):
            break
        worst = np.argsort(-wrong)[: 32 + len(held)]
        used[worst[wrong[worst] > 0]] = True
    return y


def nonnegative_fit(A: Array, b: Array) -> Array:
    """The x ≥ 0 with the least ‖Ax − b‖, or zeros if it is not found."""
    from scipy.optimize import nnls

    size = np.abs(b).max(initial=0.0)
    if not (0 < size < np.inf and np.isfinite(A).all()):
        return np.zeros(A.shape[1])
    try:
        return np.asarray(size * nnls(A, b / size, maxiter=20 * sum(A.shape))[0])
    except RuntimeError:
        return np.zeros(A.shape[1])
