"""Bytes of text as the bits of a mask, so that a parser finds several words with one read.

The bodies are the definitions, and run when Numba is off.
"""

from typing import Any

from llvmlite import ir
from numba import types

from bregman.compiled.jit import primitive
from bregman.compiled.text import PADDING, Bytes, byte

_INT8, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_WINDOW = ir.VectorType(_INT8, PADDING)


def between(text: Bytes, at: int, low: int, high: int) -> int:
    """A mask with bit i set if the byte i places on lies from ``low`` to ``high``. It covers ``PADDING`` bytes."""
    return sum((low <= byte(text, at + i) <= high) << i for i in range(PADDING))


def lowest_bit(mask: int) -> int:
    """The position of the lowest bit that is set. One must be."""
    return (mask & -mask).bit_length() - 1


def _between(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    def spread(value: Any) -> Any:
        one = builder.insert_element(_WINDOW(ir.Undefined), builder.trunc(value, _INT8), _INT32(0))
        return builder.shuffle_vector(one, one, ir.VectorType(_INT32, PADDING)(None))

    text, at, low, high = values
    address = builder.gep(context.make_array(signature.args[0])(context, builder, text).data, [at])
    window = builder.load(builder.bitcast(address, _WINDOW.as_pointer()), align=1)
    inside = builder.icmp_unsigned("<=", builder.sub(window, spread(low)), spread(builder.sub(high, low)))
    return builder.zext(builder.bitcast(inside, ir.IntType(PADDING)), _INT64)


def _lowest_bit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.cttz(values[0], ir.IntType(1)(1))


primitive(between, lambda text, *_: types.int64(text, *[types.int64] * 3), _between)
primitive(lowest_bit, lambda _: types.int64(types.int64), _lowest_bit)
