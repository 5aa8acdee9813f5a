"""Three decorators from which every compiled loop is made.

``kernel`` marks a function that Python calls, ``jitable`` one that kernels call, and ``part`` a
``NamedTuple`` whose methods kernels call. Parts nest, and each mix of them compiles to its own loop.

Compiled code does not allocate: the caller passes outputs and scratch space. That spares reference
counting, which would otherwise cost more than a small round does. Set ``NUMBA_DISABLE_JIT=1`` to run
the same code as plain Python.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import lower_builtin, register_jitable

from bregman.compiled.cache import DiskCache
from bregman.compiled.pipeline import HelperCompiler, KernelCompiler, LargeCompiler

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

# Fused multiply-add is the only liberty taken: NaN has a meaning here, and sums keep their order.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
_INNER = {**OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "pipeline_class": HelperCompiler}

_methods: dict[tuple[type, str], type] = {}
_homes: dict[str, str] = {}


def kernel(function: F) -> F:
    """Compile ``function`` when it is first called, keep the code on disk, and run it without the GIL."""
    return _kernel(function, KernelCompiler)


def large_kernel(function: F) -> F:
    """A ``kernel`` with so many loops that unrolling them would cost a first run more than it saves later."""
    return _kernel(function, LargeCompiler)


def _kernel(function: F, compiler: type) -> F:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    dispatcher = numba.njit(nogil=True, pipeline_class=compiler, **OPTIONS)(function)
    dispatcher._cache = DiskCache(function)
    return cast(F, dispatcher)


def jitable(function: F) -> F:
    """Let compiled code call ``function``, which stays an ordinary function for Python."""
    return cast(F, register_jitable(**_INNER)(function))


def jit_struct(cls: T) -> T:
    """Let compiled code call the methods of a ``NamedTuple``, with arguments by position.

    A part needs at least one field, and a name of its own: Numba tells parts apart by class name.
    """
    if _homes.setdefault(cls.__name__, cls.__module__) != cls.__module__:
        raise TypeError(f"{_homes[cls.__name__]} already has a part called {cls.__name__}")
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            _methods[cls, name] = _method_call(method)
    return cls


def jit_struct_with(**defaults: Callable[..., Any]) -> Callable[[T], T]:
    """A ``part`` decorator that supplies the methods a class leaves out. Named tuples cannot inherit them."""

    def decorate(cls: T) -> T:
        for name, method in defaults.items():
            if name not in vars(cls):
                setattr(cls, name, method)
        return jit_struct(cls)

    return decorate


@functools.cache
def _method_call(method: Callable[..., Any]) -> type:
    """Teach Numba that ``owner.method(x)`` is ``method(owner, x)``."""
    jitable(method)

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = (method, "bound")

        def generic(self, given: Any, keywords: Any) -> Any:
            function = self.context.resolve_value_type(method)
            return function.get_call_type(self.context, (self.this, *given), keywords).as_method()

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = context.typing_context.resolve_value_type(method)
        call = context.get_function(
            function, function.get_call_type(context.typing_context, signature.args, {})
        )
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, values)

    lower_builtin(Call.key, numba.types.VarArg(numba.types.Any))(lower)
    return Call


@infer_getattr
class _PartMethods(AttributeTemplate):  # type: ignore[misc]
    key = numba.types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        call = _methods.get((owner.instance_class, name))
        return call and numba.types.BoundFunction(call, owner)


def primitive(function: Any, typer: Callable[..., Any], lower: Callable[..., Any], *kinds: Any) -> None:
    """Give ``function`` machine code of its own, with no wrapper to compile.

    ``typer`` takes the arguments' types, and returns a signature or None. ``lower`` serves each of ``kinds``,
    which are tuples of types, or by default any call.
    """

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, keywords: Any) -> Any:
            return typer(*given)

    infer_global(function)(Typing)
    for kind in kinds or [(numba.types.VarArg(numba.types.Any),)]:
        lower_builtin(function, *kind)(lower)


def bind(function: F, *examples: Any) -> F:
    """Return a kernel's machine code for arguments like ``examples``, to call without dispatch.

    That saves about a microsecond a call. Nothing checks the types of later arguments.
    """
    if numba.config.DISABLE_JIT:
        return function
    return cast(F, cast(Any, function).compile(tuple(map(numba.typeof, examples))))
