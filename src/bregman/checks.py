"""Turn what callers pass into checked numbers and arrays."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.errors import InputError

Array = NDArray[np.float64]


def number(value: object, name: str) -> float:
    """Return a finite real number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive(value: object, name: str, *, or_zero: bool = False) -> float:
    """Return a finite number above zero, or from zero up."""
    result = number(value, name)
    if result < 0 or (result == 0 and not or_zero):
        raise InputError(f"{name} must be {'zero or ' if or_zero else ''}positive, not {value!r}.")
    return result


def fraction(value: object, name: str) -> float:
    """Return a number strictly between 0 and 1."""
    result = number(value, name)
    if not 0 < result < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {value!r}.")
    return result


def count(value: object, name: str, *, least: int = 1) -> int:
    """Return a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def choice(value: object, name: str, choices: Collection[str]) -> str:
    """Return one of the named choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
    return value


def floats(values: Any, name: str) -> Array:
    """Return a contiguous float64 array, which may be the caller's own: never write to it."""
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is a sparse matrix, where an array is needed. Pass {name}.toarray().")
    # NumPy would turn the times in a Polars frame into counts.
    for column, dtype in values.collect_schema().items() if hasattr(values, "collect_schema") else ():
        if dtype.is_temporal():
            raise InputError(f"Column {column!r} of {name} holds times. Drop it, or cast it to numbers.")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    if type(values) is not np.ndarray and hasattr(values, "mask") and np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def finite(array: Array, name: str) -> Array:
    """Return ``array``, or name its first entry that is NaN or infinite."""
    good = np.isfinite(array)
    if not good.all():
        index = np.unravel_index(np.argmin(good), array.shape)
        place = f"[{', '.join(map(str, index))}]" if index else ""
        raise InputError(f"{name}{place} is {array[index]}, but every value must be finite.")
    return array


def shaped(values: Any, name: str, *shape: int | None) -> Array:
    """Return a float64 array of the given shape, in which None stands for any length."""
    array = floats(values, name)
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if n is None else str(n) for n in shape) + "," * (len(shape) == 1)
        raise InputError(f"{name} must have shape ({wanted}), but its shape is {array.shape}.")
    return array


def vector(values: Any, name: str, size: int | None = None) -> Array:
    """Return a finite vector."""
    return finite(shaped(values, name, size), name)


def readonly(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written to.

    Numba compiles apart for read-only arrays. Passing every input this way compiles once.
    """
    view = array.view()
    view.flags.writeable = False
    return view
