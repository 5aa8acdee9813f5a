"""Mirror maps that need no root finder."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, kernel, vectors
from bregman.compiled.lanes import WIDTH, any_of, load, load_or, maximum, splat, store, sum_of, where
from bregman.compiled.status import OK, OVERFLOW

_STRIDE = 127


@jit_struct
class Softmax(NamedTuple):
    """Entropy on the plain simplex."""

    unused: int = 0

    def apply(self, theta: Array, w: Array) -> int:
        return OK if np.isfinite(vectors.softmax(theta, w)) else OVERFLOW


@jitable
def _find_cut(values: Array, mass: float) -> tuple[float, float]:
    """The ν at which (values − ν)₊ sums to ``mass``, as the largest value and the rest.

    This is Newton's method on ν from below, which ends exactly, after a few passes and no sort. Values
    are taken relative to the largest, so that huge ones do not swallow the mass.
    """
    top = vectors.largest(values)
    level, support = -mass, np.inf
    while True:
        totals, counts = splat(0.0), splat(0.0)
        for i in range(0, len(values), WIDTH):
            depth = load_or(values, i, -np.inf) - top
            # A NaN counts as kept, so that it reaches the level and is reported.
            dropped = depth <= level
            totals += where(dropped, 0.0, depth)
            counts += where(dropped, 0.0, 1.0)
        count = sum_of(counts)
        if count >= support:
            return top, level
        level, support = (sum_of(totals) - mass) / count, count


@jitable
def _cut(values: Array, top: float, level: float, out: Array) -> int:
    for i in range(0, len(values), WIDTH):
        store(out, i, maximum(load(values, i) - top - level, 0.0))
    return OK if np.isfinite(level) else OVERFLOW


@jitable
def cut_to_mass(values: Array, mass: float, out: Array) -> int:
    """Write (values − ν)₊ to ``out``, with ν such that it sums to ``mass``."""
    top, level = _find_cut(values, mass)
    return _cut(values, top, level, out)


@jitable
def _sieve(values: Array, least: float, out: Array) -> int:
    """Copy the values from ``least`` up to ``out``, and count them. Any that is not finite is kept, as NaN."""
    count = 0
    for i in range(0, len(values), WIDTH):
        block = load(values, i)
        if any_of(~(block + block * 0.0 < least)):
            for k in range(i, min(i + WIDTH, len(values))):
                value = out[count] = values[k] + values[k] * 0.0
                count += 0 if value < least else 1
    return count


@kernel
def onto_simplex(points: Array, out: Array) -> int:
    """The Euclidean projection of each row onto the plain simplex, reading a long row only twice.

    The ν of some of the values is no higher than that of all, so a sample rules out most of the rest.
    """
    for row in range(len(points)):
        values = points[row]
        if len(values) > 64 * _STRIDE:
            sample = out[row][: len(values) // _STRIDE]
            for k in range(len(sample)):
                sample[k] = values[k * _STRIDE]
            top, level = _find_cut(sample, 1.0)
            count = _sieve(values, top + level, out[row])
            top, level = _find_cut(out[row][:count], 1.0)
        elif vectors.all_finite(values):
            top, level = _find_cut(values, 1.0)
        else:
            return OVERFLOW
        if _cut(values, top, level, out[row]) != OK:
            return OVERFLOW
    return OK


@jit_struct
class EuclideanSimplex(NamedTuple):
    """The Euclidean projection onto the plain simplex."""

    unused: int = 0

    def apply(self, theta: Array, w: Array) -> int:
        status = cut_to_mass(theta, 1.0, w)
        vectors.copy(w, theta)
        return status


@jit_struct
class EuclideanL1(NamedTuple):
    """The Euclidean projection onto an L1 ball: magnitudes go onto a simplex and keep their signs."""

    radius: float

    def apply(self, theta: Array, w: Array) -> int:
        for i in range(0, len(w), WIDTH):
            store(w, i, abs(load(theta, i)))
        status = OK if vectors.total(w) <= self.radius else cut_to_mass(w, self.radius, w)
        for i in range(0, len(w), WIDTH):
            size = load(w, i)
            point = where(load(theta, i) < 0.0, 0.0 - size, size)
            store(w, i, point)
            store(theta, i, point)
        return status


@jit_struct
class EuclideanL2(NamedTuple):
    """The Euclidean projection onto an L2 ball."""

    radius: float

    def apply(self, theta: Array, w: Array) -> int:
        length = vectors.norm(theta)
        if length > self.radius:
            vectors.scale(self.radius / length, theta, theta)
        vectors.copy(theta, w)
        return OK if np.isfinite(length) else OVERFLOW
