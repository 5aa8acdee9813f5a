"""Vector arithmetic for compiled code, on contiguous float64 arrays."""

import math

import numpy as np

from bregman.checks import Array
from bregman.compiled.jit import jitable
from bregman.compiled.lanes import (
    WIDTH,
    Lanes,
    load,
    load_or,
    max_of,
    maximum,
    min_of,
    minimum,
    power_of_two,
    splat,
    store,
    sum_of,
    where,
)

LOG2_E = 1 / math.log(2)
# ln 2 in two pieces, the first short enough for its product with an exponent to be exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52 + 1023
# The Chebyshev interpolant of (2^r - 1)/r on [-1/2, 1/2], lowest power first.
EXP2_COEFFICIENTS = (
    0.6931471805599453,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
)


@jitable
def _exp2_near_zero(r: Lanes, c: tuple[float, ...]) -> Lanes:
    # Estrin's scheme: at small d the length of this chain sets the time of a round.
    r2 = r * r
    r4 = r2 * r2
    low = c[0] + c[1] * r + (c[2] + c[3] * r) * r2
    middle = c[4] + c[5] * r + (c[6] + c[7] * r) * r2
    high = c[8] + c[9] * r + c[10] * r2
    return 1.0 + r * (low + (middle + high * r4) * r4)


@jitable
def exp2(x: Lanes) -> Lanes:
    """2^x for x up to 1023, to about two units in the last place and exactly 1 at 0.

    Below -950 it is 0, because subnormal numbers would slow every product that they enter.
    """
    return exp2_with(x, EXP2_COEFFICIENTS)


@jitable
def exp2_with(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """``exp2``, for a kernel that is passed the coefficients. Those stay in registers, which constants do not."""
    rounded = x + _ROUNDER
    return where(
        x < -950.0, 0.0, _exp2_near_zero(x - (rounded - _ROUNDER), coefficients) * power_of_two(rounded)
    )


@jitable
def exp(x: Lanes) -> Lanes:
    """Like ``exp2`` in base e, for x up to 709, and 0 below -690."""
    inner = maximum(-690.0, x)
    rounded = inner * LOG2_E + _ROUNDER
    k = rounded - _ROUNDER
    rest = (inner - k * _LN2_HIGH - k * _LN2_LOW) * LOG2_E
    return where(x < -690.0, 0.0, _exp2_near_zero(rest, EXP2_COEFFICIENTS) * power_of_two(rounded))


@jitable
def dot(a: Array, b: Array) -> float:
    """The inner product."""
    total = splat(0.0)
    for i in range(0, len(a), WIDTH):
        total += load(a, i) * load(b, i)
    return sum_of(total)


@jitable
def total(a: Array) -> float:
    """The sum."""
    result = splat(0.0)
    for i in range(0, len(a), WIDTH):
        result += load(a, i)
    return sum_of(result)


@jitable
def largest(a: Array) -> float:
    """The largest entry that is not NaN."""
    result = splat(-np.inf)
    for i in range(0, len(a), WIDTH):
        result = maximum(load_or(a, i, -np.inf), result)
    return max_of(result)


@jitable
def smallest(a: Array) -> float:
    """The smallest entry that is not NaN."""
    result = splat(np.inf)
    for i in range(0, len(a), WIDTH):
        result = minimum(load_or(a, i, np.inf), result)
    return min_of(result)


@jitable
def max_norm(a: Array) -> float:
    """The largest magnitude."""
    result = splat(0.0)
    for i in range(0, len(a), WIDTH):
        result = maximum(abs(load(a, i)), result)
    return max_of(result)


@jitable
def norm(a: Array) -> float:
    """The Euclidean norm, also where the squares would overflow or vanish."""
    squares = dot(a, a)
    if not (squares < 1e-280 or squares > 1e280):
        return math.sqrt(squares)
    size = max_norm(a)
    if size == 0.0 or size == np.inf:
        return size
    squares = 0.0
    for i in range(len(a)):
        squares += (a[i] / size) ** 2
    return size * math.sqrt(squares)


@jitable
def all_finite(a: Array) -> bool:
    """Whether no entry is NaN or infinite."""
    poison = splat(0.0)
    for i in range(0, len(a), WIDTH):
        poison += load(a, i) * 0.0
    return sum_of(poison) == 0.0


@jitable
def copy(source: Array, out: Array) -> None:
    """``out = source``."""
    for i in range(0, len(out), WIDTH):
        store(out, i, load(source, i))


@jitable
def fill(out: Array, value: float) -> None:
    """``out = value``."""
    for i in range(0, len(out), WIDTH):
        store(out, i, splat(value))


@jitable
def scale(factor: float, a: Array, out: Array) -> None:
    """``out = factor * a``."""
    for i in range(0, len(out), WIDTH):
        store(out, i, factor * load(a, i))


@jitable
def add_scaled(a: Array, factor: float, b: Array, out: Array) -> None:
    """``out = a + factor * b``."""
    for i in range(0, len(out), WIDTH):
        store(out, i, load(a, i) + factor * load(b, i))


@jitable
def softmax(theta: Array, out: Array) -> float:
    """Write exp(theta), normalized, to ``out`` and turn ``theta`` into its logarithm. Return lse(theta)."""
    top = largest(theta)
    mass = splat(0.0)
    for i in range(0, len(out), WIDTH):
        weights = exp(load_or(theta, i, -np.inf) - top)
        store(out, i, weights)
        mass += weights
    size = sum_of(mass)
    shift = np.log(size)
    scale(1.0 / size, out, out)
    for i in range(0, len(out), WIDTH):
        store(theta, i, load(theta, i) - top - shift)
    return float(top + shift)
