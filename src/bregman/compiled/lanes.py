"""Eight floats at a time: explicit vector arithmetic for the inner loops.

    total = splat(0.0)
    for i in range(0, len(x), WIDTH):
        total += load(x, i) * load(w, i)
    return sum_of(total)

``load`` and ``store`` stop at the end of a contiguous array, so there is no remainder loop, and a short
vector costs one pass. The order of every sum is fixed, which an auto-vectorizer does not promise.
Lanes take ``+ - * /``, ``abs`` and comparisons, with each other and with numbers; masks take ``& | ~``.

The bodies below are the definitions, and run when Numba is off. ``lowering`` gives each its machine code.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array

WIDTH = 8

Lanes = Array
Mask = NDArray[np.bool_]


def splat(value: float) -> Lanes:
    """The same value in every lane."""
    return np.full(WIDTH, value, dtype=np.float64)


def load_or(array: Array, start: int, fill: float) -> Lanes:
    """The values from ``start`` on, and ``fill`` in lanes past the end."""
    lanes = splat(fill)
    values = array[start : start + WIDTH]
    lanes[: len(values)] = values
    return lanes


def load(array: Array, start: int) -> Lanes:
    """The values from ``start`` on, and zero in lanes past the end."""
    return load_or(array, start, 0.0)


def store(array: Array, start: int, lanes: Lanes) -> None:
    """Write the lanes that fit, from ``start`` on."""
    array[start : start + WIDTH] = lanes[: len(array) - start]


def load_whole(array: Array, start: int) -> Lanes:
    """``load``, with no test for the end of an array whose length is a multiple of ``WIDTH``."""
    return array[start : start + WIDTH].reshape(WIDTH).copy()


def store_whole(array: Array, start: int, lanes: Lanes) -> None:
    """``store``, likewise."""
    array[start : start + WIDTH].reshape(WIDTH)[:] = lanes


def inside(array: Array, start: int) -> Mask:
    """Which lanes from ``start`` on lie within ``array``."""
    return np.arange(start, start + WIDTH) < len(array)


def where(mask: Mask, yes: Lanes | float, no: Lanes | float) -> Lanes:
    """Choose lane by lane."""
    return np.where(mask, yes, no)


def with_lane(lanes: Lanes, lane: int, value: float) -> Lanes:
    """The same lanes, with ``value`` in one of them."""
    return np.where(np.arange(WIDTH) == lane, value, lanes)


def maximum(a: Lanes | float, b: Lanes | float) -> Lanes:
    """``a`` where it is the larger, else ``b``. So a NaN in ``a`` is passed over."""
    return np.where(a > b, a, b)


def minimum(a: Lanes | float, b: Lanes | float) -> Lanes:
    """``a`` where it is the smaller, else ``b``. So a NaN in ``a`` is passed over."""
    return np.where(a < b, a, b)


def sqrt(lanes: Lanes) -> Lanes:
    """The square root of each lane."""
    return np.sqrt(lanes)


def power_of_two(rounded: Lanes) -> Lanes:
    """2ᵏ, given k + 1023 + 1.5·2⁵²: the low bits of that sum are the exponent field."""
    return (rounded.view(np.uint64) << np.uint64(52)).view(np.float64)


def stir(digest: Lanes, lanes: Lanes) -> Lanes:
    """Fold the bits of ``lanes`` into a running checksum, whose lanes are bit patterns, not numbers."""
    old, new = digest.view(np.uint64), lanes.view(np.uint64)
    mixed = old ^ (old >> np.uint64(29))
    return np.asarray((mixed + (mixed << np.uint64(17))) ^ new).view(np.float64)


def sum_of(lanes: Lanes) -> float:
    """The sum across lanes."""
    return np.float64(lanes.sum())


def max_of(lanes: Lanes) -> float:
    """The largest lane."""
    return np.float64(lanes.max())


def min_of(lanes: Lanes) -> float:
    """The smallest lane."""
    return np.float64(lanes.min())


def any_of(mask: Mask) -> bool:
    """Whether any lane is set."""
    return bool(mask.any())


def same_length(array: Array, others: tuple[Array, ...]) -> None:
    """Promise that arrays are equally long, so that a loop over them all tests for their end once."""
    assert all(len(other) == len(array) for other in others)


def prefetch(array: NDArray[Any], offset: int) -> None:
    """Ask for the cache line ``offset`` items after the start of ``array``. Any offset is safe."""
