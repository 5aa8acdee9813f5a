"""Bring a user's scalar functions into compiled loops."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from bregman.compiled.cache import FOREIGN
from bregman.compiled.jit import part
from bregman.errors import InputError

T = TypeVar("T", bound=type)

_serial = itertools.count(1)


def compile_scalar(function: Callable[..., float], name: str, arity: int) -> Callable[..., float]:
    """Compile a function of ``arity`` floats now, so that a fault in it is reported under its own name."""
    if not callable(function):
        raise InputError(f"{name} must be a function, not {function!r}.")
    signature = numba.float64(*[numba.float64] * arity)
    try:
        compiled: Any = numba.njit(signature, error_model="numpy")(
            getattr(function, "py_func", None) or function
        )
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line.strip() and "nopython" not in line]
        raise InputError(
            f"{name} cannot be compiled. It must be a Python function of {arity} number(s) that returns a "
            f"number, using arithmetic, math and NumPy only. The compiler says: {' '.join(lines[:1])}"
        ) from None
    return compiled  # type: ignore[no-any-return]


def foreign_part(cls: T) -> T:
    """Like ``part``, for a class that closes over a user's functions. Its loops are not cached."""
    cls.__name__ = cls.__qualname__ = f"{FOREIGN}{cls.__name__}{next(_serial)}"
    return part(cls)
