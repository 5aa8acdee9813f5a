"""Reading bytes in compiled code, several at a time.

Nothing checks these reads, so a buffer needs ``PADDING`` spare bytes after the last one of interest.
The bodies are the definitions. They run when Numba is off, and then a read outside the buffer raises.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from bregman.compiled.jit import jitable, primitive

Bytes = NDArray[np.uint8]

PADDING = 32

_INT8, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_WINDOW = ir.VectorType(_INT8, PADDING)


def _read(text: Bytes, start: int, size: int) -> bytes:
    if not 0 <= start <= len(text) - size:
        raise IndexError(f"bytes {start} to {start + size} are outside a buffer of {len(text)}")
    return text[start : start + size].tobytes()


def byte(text: Bytes, at: int) -> int:
    """One byte, as a signed 64-bit integer."""
    return _read(text, at, 1)[0]


def word(text: Bytes, at: int) -> int:
    """Four bytes in little-endian order, as a signed 64-bit integer."""
    return int.from_bytes(_read(text, at, 4), "little")


def between(text: Bytes, at: int, low: int, high: int) -> int:
    """A mask with bit i set if the byte i places on lies from ``low`` to ``high``. It covers ``PADDING`` bytes."""
    return sum((low <= value <= high) << i for i, value in enumerate(_read(text, at, PADDING)))


def distance(text: Bytes, at: int, low: int, first: int, second: int) -> int:
    """How far it is to a byte below ``low``, or equal to ``first`` or ``second``; at most ``PADDING``."""
    window = _read(text, at, PADDING)
    return next((i for i, b in enumerate(window) if b < low or b in (first, second)), PADDING)


def lowest_bit(mask: int) -> int:
    """The position of the lowest bit that is set. One must be."""
    return (mask & -mask).bit_length() - 1


@jitable
def find(text: Bytes, at: int, low: int, first: int, second: int) -> int:
    """The position of the next byte below ``low``, or equal to ``first`` or ``second``. One must exist."""
    while True:
        step = distance(text, at, low, first, second)
        at += step
        if step < PADDING:
            return at


def _define(function: Any, item: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba ``function``. ``emit`` gets the builder, the ``item`` read, and the other arguments."""

    def typer(*given: Any) -> Any:
        text = given[0]
        if (text.dtype, text.ndim, text.layout) != (types.uint8, 1, "C"):
            return None
        return types.int64(text, *[types.int64] * (len(given) - 1))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), item.as_pointer())
        return builder.zext(emit(builder, builder.load(address, align=1), *values[2:]), _INT64)

    primitive(function, typer, lower)


def _mask(builder: Any, window: Any, sign: str, value: Any) -> Any:
    one = builder.insert_element(_WINDOW(ir.Undefined), builder.trunc(value, _INT8), _INT32(0))
    spread = builder.shuffle_vector(one, one, ir.VectorType(_INT32, PADDING)(None))
    return builder.bitcast(builder.icmp_unsigned(sign, window, spread), ir.IntType(PADDING))


def _between(builder: Any, window: Any, low: Any, high: Any) -> Any:
    return builder.and_(_mask(builder, window, ">=", low), _mask(builder, window, "<=", high))


def _distance(builder: Any, window: Any, low: Any, first: Any, second: Any) -> Any:
    equal = builder.or_(_mask(builder, window, "==", first), _mask(builder, window, "==", second))
    return builder.cttz(builder.or_(_mask(builder, window, "<", low), equal), ir.IntType(1)(0))


_define(byte, _INT8, lambda builder, value: value)
_define(word, _INT32, lambda builder, value: value)
_define(between, _WINDOW, _between)
_define(distance, _WINDOW, _distance)
primitive(
    lowest_bit,
    lambda _: types.int64(types.int64),
    lambda context, builder, signature, values: builder.cttz(values[0], ir.IntType(1)(1)),
)
