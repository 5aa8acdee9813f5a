"""Bring a user's scalar functions into compiled loops."""

import inspect
import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from bregman.compiled.cache import FOREIGN
from bregman.compiled.jit import jit_struct
from bregman.errors import InputError

T = TypeVar("T", bound=type)

_serial = itertools.count(1)


def compile_scalar(function: Callable[..., float], name: str, arity: int) -> Callable[..., float]:
    """Compile a function of ``arity`` floats now, so that a fault in it is reported under its own name."""
    if not callable(function):
        raise InputError(f"{name} must be a function, not {function!r}.")
    if numba.config.DISABLE_JIT:
        return _like_compiled(function)
    signature = numba.float64(*[numba.float64] * arity)
    try:
        build = numba.njit(signature, error_model="numpy")
        compiled: Any = build(_never_raising(build(_in_python(function, arity)), arity))
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line.strip() and "nopython" not in line]
        raise InputError(
            f"{name} cannot be compiled. It must be a Python function of {arity} number(s) that returns a "
            f"number, using arithmetic, math and NumPy only. The compiler says: {' '.join(lines[:1])}"
        ) from None
    return compiled  # type: ignore[no-any-return]


def _in_python(function: Callable[..., float], arity: int) -> Any:
    """Numba compiles only functions written in Python, which ``math.exp`` and ``np.cosh`` are not."""
    if isinstance(function, np.ufunc) or inspect.isbuiltin(function):
        return (lambda x: function(x)) if arity == 1 else (lambda x, y: function(x, y))
    return getattr(function, "py_func", function)


def _never_raising(function: Callable[..., float], arity: int) -> Callable[..., float]:
    """Give NaN where the function raises, as Numba's ``0.0**-2`` does: a loop cannot be left half way."""

    def one(x: float) -> float:
        try:
            return function(x)
        except Exception:
            return np.nan

    def two(x: float, y: float) -> float:
        try:
            return function(x, y)
        except Exception:
            return np.nan

    return one if arity == 1 else two


def _like_compiled(function: Callable[..., float]) -> Callable[..., float]:
    """With Numba off, give NaN or infinity where compiled code would, rather than raise."""

    def call(*numbers: float) -> float:
        try:
            with np.errstate(all="ignore"):
                return float(function(*map(np.float64, numbers)))
        except OverflowError:
            return np.inf
        except (ValueError, ZeroDivisionError):
            return np.nan

    return call


def foreign_part(cls: T, decorate: Callable[[T], T] = jit_struct) -> T:
    """Like ``jit_struct``, for a class that closes over a user's functions. Its loops are not cached."""
    cls.__name__ = cls.__qualname__ = f"{FOREIGN}{cls.__name__}{next(_serial)}"
    return decorate(cls)
