"""Bring linear constraints as users write them into the form that solvers need."""

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.domains.programs import column_units

System = tuple[Array, Array]
"""A matrix and a right side."""


def no_limits(d: int) -> tuple[Array, Array]:
    """Infinite lower and upper limits."""
    return np.full(d, -np.inf), np.full(d, np.inf)


@np.errstate(all="ignore")
def simplified(
    equations: System, inequalities: System, lower: Array, upper: Array
) -> tuple[System, System, Array, Array]:
    """The same set, with rows on one coordinate read as limits, and opposite inequalities as an equation."""
    (A, b), (C, levels) = equations, inequalities
    lower, upper, single = np.array(lower), np.array(upper), np.count_nonzero(C, axis=1) == 1
    places = (C != 0).argmax(axis=1)[single]
    entries = C[single, places]
    ends = levels[single] / entries + 0.0
    np.maximum.at(lower, places[entries < 0], ends[entries < 0])
    np.minimum.at(upper, places[entries > 0], ends[entries > 0])
    # Limits that meet may cross by the rounding of a division.
    upper = np.where((lower > upper) & (lower - upper <= 1e-15 * np.abs(upper)), lower, upper)
    C, levels = C[~single], levels[~single]
    for row in C[levels == 0]:
        # A cap of 0 on weights that cannot be negative holds each of them at 0.
        if not np.where(row > 0, lower, upper)[row != 0].any():
            lower[row != 0] = upper[row != 0] = 0.0
    first, second = _opposites(np.column_stack([C, levels]))
    equations = np.vstack([A, C[first]]), np.concatenate([b, levels[first]])
    return equations, (np.delete(C, first + second, 0), np.delete(levels, first + second)), lower, upper


def _opposites(table: Array) -> tuple[list[int], list[int]]:
    """The rows that a later one negates, and those later ones."""
    seen: dict[bytes, int] = {}
    first, second = [], []
    for k, row in enumerate(table / np.abs(table).max(axis=1, keepdims=True)):
        if (other := seen.get((0.0 - row).tobytes())) is None:
            seen[(row + 0.0).tobytes()] = k
        else:
            first.append(other)
            second.append(k)
    return first, second


def normalized(rows: Array, levels: Array) -> System:
    """The rows that are not empty, brought to one size by powers of two, which round nothing."""
    used = rows.any(axis=1)
    exponents = -np.frexp(np.abs(rows[used]).max(axis=1))[1]
    return np.ldexp(rows[used], exponents[:, None]), np.ldexp(levels[used], exponents)


def independent(rows: Array, levels: Array) -> System:
    """The equations that others do not imply."""
    if len(rows) < 2:
        return rows, levels
    kept = _pivots(rows)
    if len(kept) < len(rows):
        # Rows may look alike only because one column dwarfs the others.
        scaled = rows * column_units(rows, levels)
        kept = max(kept, _pivots(scaled / np.abs(scaled).max(axis=1, keepdims=True)), key=len)
    return rows[kept], levels[kept]


def _pivots(rows: Array) -> NDArray[np.intp]:
    """The positions of as many independent rows as there are, the most independent first."""
    from scipy.linalg import qr

    _, triangle, order = qr(rows.T, mode="economic", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    return np.asarray(order[: np.count_nonzero(pivots > 1e-12 * pivots[0])], dtype=np.intp)
