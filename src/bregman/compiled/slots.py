"""Lanes to and from scattered places in a table, with no check of bounds.

The bodies are the definitions, and run when Numba is off.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled.jit import primitive
from bregman.compiled.lanes import WIDTH, Lanes
from bregman.compiled.lowering import LANES

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def load_slot(table: Array, slot: int) -> Lanes:
    """A slot of ``WIDTH`` floats."""
    return np.array(table.reshape(-1, WIDTH)[slot])


def store_slot(table: Array, slot: int, lanes: Lanes) -> None:
    """Write a slot of ``WIDTH`` floats."""
    table.reshape(-1, WIDTH)[slot] = lanes


def load_pairs(table: Array, slots: NDArray[np.int32], start: int, size: int) -> tuple[Lanes, Lanes]:
    """The last two floats of ``WIDTH`` slots of ``size`` floats, which ``slots`` lists from ``start`` on."""
    listed = table.reshape(-1, size)[slots[start + np.arange(WIDTH)]]
    return listed[:, -2], listed[:, -1]


def store_pairs(table: Array, slots: NDArray[np.int32], start: int, firsts: Lanes, seconds: Lanes) -> None:
    """Write ``WIDTH`` slots of two floats. Of two lanes with one slot, the lower wins."""
    for lane in reversed(range(WIDTH)):
        table.reshape(-1, 2)[slots[start + lane]] = firsts[lane], seconds[lane]


def _define(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba ``function``. ``emit`` gets the builder and the arguments, with an array as its address."""

    def typer(*given: Any) -> Any:
        arrays = [(t.dtype, t.ndim, t.layout) for t in given if isinstance(t, types.Array)]
        if arrays != [(types.float64, 1, "C"), (types.int32, 1, "C")][: len(arrays)]:
            return None
        return result(*(types.int64 if isinstance(t, types.Integer) else t for t in given))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(kind: Any, value: Any) -> Any:
            return (
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
            )

        value = emit(builder, *map(convert, signature.args, values))
        if isinstance(result, types.UniTuple):
            return context.make_tuple(builder, result, value)
        return context.get_dummy_value() if result == types.none else value

    primitive(function, typer, lower)


def _address(builder: Any, table: Any, slot: Any, size: Any, count: int) -> Any:
    first = builder.gep(table, [builder.mul(slot, size)])
    return builder.bitcast(first, ir.VectorType(ir.DoubleType(), count).as_pointer())


def _pair_addresses(builder: Any, table: Any, slots: Any, start: Any, size: Any) -> list[Any]:
    listed = (builder.load(builder.gep(slots, [builder.add(start, _INT64(lane))])) for lane in range(WIDTH))
    pairs = builder.gep(table, [builder.sub(size, _INT64(2))])
    return [_address(builder, pairs, builder.zext(slot, _INT64), size, 2) for slot in listed]


def _pick(builder: Any, first: Any, second: Any, lanes: range | list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def _load_pairs(builder: Any, table: Any, slots: Any, start: Any, size: Any) -> list[Any]:
    parts = [builder.load(at, align=8) for at in _pair_addresses(builder, table, slots, start, size)]
    while len(parts) > 2:
        parts = [
            _pick(builder, a, b, range(2 * a.type.count))
            for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return [_pick(builder, parts[0], parts[1], range(side, 2 * WIDTH, 2)) for side in (0, 1)]


def _store_pairs(builder: Any, table: Any, slots: Any, start: Any, firsts: Any, seconds: Any) -> None:
    for lane, address in reversed(list(enumerate(_pair_addresses(builder, table, slots, start, _INT64(2))))):
        builder.store(_pick(builder, firsts, seconds, [lane, WIDTH + lane]), address, align=8)


def _load_slot(builder: Any, table: Any, slot: Any) -> Any:
    return builder.load(_address(builder, table, slot, _INT64(WIDTH), WIDTH), align=8)


def _store_slot(builder: Any, table: Any, slot: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, table, slot, _INT64(WIDTH), WIDTH), align=8)


_define(load_slot, LANES, _load_slot)
_define(store_slot, types.none, _store_slot)
_define(load_pairs, types.UniTuple(LANES, 2), _load_pairs)
_define(store_pairs, types.none, _store_pairs)
