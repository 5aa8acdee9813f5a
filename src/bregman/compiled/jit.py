"""Three decorators from which every compiled loop is made.

``kernel`` marks a function that Python calls, ``jitable`` one that kernels call, and ``jit_struct`` a
``NamedTuple`` whose methods kernels call. Structs nest, and each mix of them compiles to its own loop.

Compiled code does not allocate: the caller passes outputs and scratch space. That spares reference
counting, which would otherwise cost more than a small round does. Set ``NUMBA_DISABLE_JIT=1`` to run
the same code as plain Python.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from bregman.checks import readonly
from bregman.compiled import numba_compat
from bregman.compiled.cache import DiskCache
from bregman.compiled.numba_compat import primitive as primitive

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

_homes: dict[str, str] = {}


def kernel(function: F) -> F:
    """Compile ``function`` when it is first called, keep the code on disk, and run it without the GIL."""
    return _kernel(function, unroll=True)


def large_kernel(function: F) -> F:
    """A ``kernel`` with so many loops that unrolling them would cost a first run more than it saves later."""
    return _kernel(function, unroll=False)


def _kernel(function: F, *, unroll: bool) -> F:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    return cast(F, numba_compat.dispatcher(function, DiskCache(function), unroll=unroll))


def jitable(function: F) -> F:
    """Let compiled code call ``function``, which stays an ordinary function for Python."""
    return cast(F, numba_compat.inline(function))


def outlined(function: F) -> F:
    """Mark a helper or a method that is large or seldom run, so that its callers share one copy of its code."""
    vars(function)["outlined"] = True
    return function


def jit_struct(cls: T) -> T:
    """Let compiled code call the methods of a ``NamedTuple``, with arguments by position.

    A struct needs at least one field, and a name of its own: Numba tells structs apart by class name.
    """
    if _homes.setdefault(cls.__name__, cls.__module__) != cls.__module__:
        raise TypeError(f"{_homes[cls.__name__]} already has a struct called {cls.__name__}")
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            numba_compat.add_method(cls, name, method)
    return cls


def jit_struct_with(**defaults: Callable[..., Any]) -> Callable[[T], T]:
    """A ``jit_struct`` decorator that supplies the methods a class leaves out. Named tuples cannot inherit them."""

    def decorate(cls: T) -> T:
        for name, method in defaults.items():
            if name not in vars(cls):
                setattr(cls, name, method)
        return jit_struct(cls)

    return decorate


def bind(function: F, *examples: Any) -> F:
    """Return a kernel's machine code for arguments like ``examples``, to call without dispatch.

    That saves about a microsecond a call. Nothing checks the types of later arguments.
    """
    if numba.config.DISABLE_JIT:
        return function
    return cast(F, cast(Any, function).compile(tuple(map(numba.typeof, examples))))


# In compiled code `readonly` changes only the type, so that inputs and scratch space share a helper's code.
primitive(
    readonly,
    lambda array: array.copy(readonly=True)(array),
    lambda context, builder, signature, values: values[0],
)
