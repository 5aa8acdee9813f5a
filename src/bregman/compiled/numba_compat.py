"""What the decorators need of Numba: through its private parts where they are in place, or else its public ones.

The public way gives the same results. But it compiles more slowly, and anew in each process.
"""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any, Protocol

import numba
from llvmlite import ir
from numba.extending import lower_builtin, overload_method, register_jitable, type_callable

try:
    from bregman.compiled import numba_private
except ImportError as error:
    logging.getLogger("bregman.compiled").info("Using Numba's public compiler, since %s", error)
    numba_private = None  # type: ignore[assignment]
    # A first compile loads Numba's typing of fields, which must come before that of methods with the same names.
    numba.njit(lambda: None)()

HAS_PRIVATE_PARTS = numba_private is not None
# Fused multiply-add is the only liberty taken: NaN has a meaning here, and sums keep their order.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False, "no_cfunc_wrapper": True}
_HELPER = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}


class Store(Protocol):
    """Where a kernel's machine code is kept between processes."""

    def load(self, signature: str, target: str) -> bytes | None: ...

    def save(self, signature: str, target: str, code: bytes) -> None: ...


def dispatcher(function: Callable[..., Any], store: Store, *, unroll: bool) -> Any:
    """``function`` compiled on demand for calls from Python, without the GIL."""
    options = _OPTIONS | {"nogil": True}
    if numba_private:
        return numba_private.dispatcher(function, store, options, unroll=unroll)
    return numba.njit(**options)(function)


@functools.cache
def inline(function: Callable[..., Any]) -> Any:
    """Let compiled code call ``function``, whose body it takes in unless that is marked as ``outlined``."""
    options = _HELPER | {"forceinline": not hasattr(function, "outlined")}
    return numba_private.inline(function, options) if numba_private else register_jitable(**options)(function)


def add_method(cls: type, name: str, method: Callable[..., Any]) -> None:
    """Let compiled code call ``method`` on instances of the named tuple ``cls``."""
    if numba_private:
        numba_private.add_method(cls, name, inline(method))
    else:
        _methods_called(name)[cls] = inline(method)


def add_attributes(kind: type, field: Callable[[Any, str], Any]) -> None:
    """See `numba_private.add_attributes`. Without the private parts there is no use for such a type."""
    if numba_private:
        numba_private.add_attributes(kind, field)


@functools.cache
def _methods_called(name: str) -> dict[type, Callable[..., Any]]:
    methods: dict[type, Callable[..., Any]] = {}

    @overload_method(numba.types.BaseNamedTuple, name, strict=False, jit_options=_HELPER)  # type: ignore[untyped-decorator]
    def choose(owner: Any, *given: Any) -> Any:
        method = methods.get(owner.instance_class)
        return method and (lambda owner, *given: method(owner, *given))

    return methods


def primitive(function: Any, typer: Callable[..., Any], lower: Callable[..., Any], *kinds: Any) -> None:
    """Give ``function`` machine code of its own, with no wrapper to compile.

    ``typer`` takes the arguments' types, and returns a signature or None. ``lower`` serves each of ``kinds``,
    which are tuples of types, or by default any call.
    """
    (numba_private.add_typing if numba_private else _add_typing)(function, typer)
    for kind in kinds or [(numba.types.VarArg(numba.types.Any),)]:
        lower_builtin(function, *kind)(lower)


def _add_typing(function: Any, typer: Callable[..., Any]) -> None:
    def typed(*given: Any) -> Any:
        # Without names for them, Numba would gather the arguments into one tuple.
        named = [inspect.Parameter(f"x{k}", inspect.Parameter.POSITIONAL_ONLY) for k in range(len(given))]
        vars(typed)["pysig"] = inspect.Signature(named)
        return typer(*given)

    type_callable(function)(lambda context: typed)


def unpack_tuple(builder: Any, value: Any) -> list[Any]:
    """Emit the reading of each element of an aggregate."""
    return [builder.extract_value(value, k) for k in range(len(value.type.elements))]


def stack_slot(builder: Any, kind: Any) -> Any:
    """Emit room for one value, made once for the whole function."""
    with builder.goto_entry_block():
        return builder.alloca(kind)


def declare_function(module: Any, signature: Any, name: str) -> Any:
    """The function of this name in ``module``, which gains it if need be."""
    return module.globals.get(name) or ir.Function(module, signature, name)


def machine_code(kernel: Any, kinds: tuple[Any, ...]) -> tuple[int, Any]:
    """Where a kernel's code for arguments of these types starts, and the type of its result."""
    kernel.compile(kinds)
    result = kernel.overloads[kinds]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result.signature.return_type


def call_code(context: Any, builder: Any, code: Any, signature: Any, values: list[Any]) -> Any:
    """Emit a call of `machine_code`."""
    convention, shape = context.call_conv, (signature.return_type, signature.args)
    function = builder.inttoptr(code, convention.get_function_type(*shape).as_pointer())
    status, result = convention.call_function(builder, function, *shape, values)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return result


def size_of(kernel: Any, kind: Any) -> int:
    """The bytes in which a kernel holds a value of this type."""
    return int(kernel.targetctx.get_abi_sizeof(kernel.targetctx.get_value_type(kind)))
