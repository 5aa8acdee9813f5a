"""Kernels with their first arguments built in, for calls that take microseconds.

Each call of a kernel turns every array among its arguments into a pointer and a shape, and a struct may hold dozens.
Here that is done once, into a buffer from which a small kernel calls the real one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types

from bregman.compiled import numba_compat
from bregman.compiled.jit import kernel, primitive


def with_arguments(
    function: Callable[..., Any], fixed: tuple[Any, ...], *examples: Any
) -> Callable[..., Any]:
    """``functools.partial(function, *fixed)``. If there are ``examples``, it takes one tuple of others like them.

    Nothing checks their types. The contents of the fixed arrays may change between calls.
    """
    if numba.config.DISABLE_JIT:
        return lambda others=(): function(*fixed, *others)
    held, given = (types.Tuple([numba.typeof(each) for each in group]) for group in (fixed, examples))
    code, result = numba_compat.machine_code(function, (*held, *given))
    buffer = np.empty(numba_compat.size_of(function, held), np.uint8)
    address = buffer.ctypes.data
    cast(Any, _store).compile((types.intp, held))(address, fixed)
    call = cast(Any, _call).compile((types.TypeRef(types.Pair(result, held)), types.intp, types.intp, given))
    # The first argument is there for its type alone, so it can keep alive what the addresses point to.
    bound = partial(call, (buffer, fixed), code, address)
    return bound if examples else partial(bound, ())


@kernel
def _store(address: int, values: tuple[Any, ...]) -> None:
    _store_at(address, values)


@kernel
def _call(kinds: Any, code: int, address: int, others: tuple[Any, ...]) -> Any:
    return _call_at(kinds, code, address, others)


def _store_at(address: int, values: tuple[Any, ...]) -> None:
    """Write ``values`` as compiled code holds them."""


def _call_at(kinds: Any, code: int, address: int, others: tuple[Any, ...]) -> Any:
    """Call ``code`` on what was stored and on ``others``. ``kinds`` has the types of the result and of the former."""


def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, held = values
    builder.store(held, builder.inttoptr(address, held.type.as_pointer()), align=1)
    return context.get_dummy_value()


def _lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kinds, _, _, given = signature.args
    _, code, address, others = values
    held = kinds.instance_type.second_type
    stored = builder.load(builder.inttoptr(address, ir.PointerType(context.get_value_type(held))), align=1)
    arguments = [*numba_compat.unpack_tuple(builder, stored), *numba_compat.unpack_tuple(builder, others)]
    return numba_compat.call_code(context, builder, code, signature.return_type(*held, *given), arguments)


primitive(_store_at, types.none, _lower_store)
primitive(_call_at, lambda kinds, *rest: kinds.instance_type.first_type(kinds, *rest), _lower_call)
