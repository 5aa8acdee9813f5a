"""Machine code for ``lanes``, as LLVM vectors. LLVM splits them to fit the processor at hand."""

import operator
from collections.abc import Callable
from itertools import repeat
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from bregman.compiled import lanes
from bregman.compiled.jit import primitive
from bregman.compiled.lanes import WIDTH
from bregman.compiled.numba_compat import declare_function, stack_slot, unpack_tuple

_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)


class VectorType(types.Type):  # type: ignore[misc]
    """Numba's type for lanes and for masks."""


LANES, MASK = VectorType("Lanes"), VectorType("Mask")


@register_model(VectorType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS if numba_type == LANES else _FLAGS)


# What a parameter accepts, and the type that its argument is first cast to.
_ACCEPTS: dict[str, Callable[[Any], Any]] = {
    "lanes": lambda t: t if t == LANES else types.float64 if isinstance(t, types.Number) else None,
    "mask": lambda t: t if t == MASK else None,
    "number": lambda t: types.float64 if isinstance(t, types.Number) else None,
    "index": lambda t: types.int64 if isinstance(t, types.Integer) else None,
    "array": lambda t: t if isinstance(t, types.Array) else None,
    "arrays": lambda t: t if isinstance(t, types.BaseTuple) else None,
    "floats": lambda t: (
        t if getattr(t, "layout", "") == "C" and (t.dtype, t.ndim) == (types.float64, 1) else None
    ),
}


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))


def _define(function: Any, result: Any, parameters: str, emit: Callable[..., Any]) -> None:
    """Teach Numba ``function``. ``emit`` gets the builder and the arguments, numbers spread over lanes."""
    kinds = parameters.split()
    is_operator = function.__module__ != lanes.__name__

    def typer(*given: Any) -> Any:
        if len(given) != len(kinds) or (is_operator and LANES not in given and MASK not in given):
            return None
        cast = [_ACCEPTS[kind](t) for kind, t in zip(kinds, given, strict=True)]
        return None if None in cast else result(*cast)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(kind: str, numba_type: Any, value: Any) -> Any:
            if isinstance(numba_type, types.BaseTuple):
                return list(map(convert, repeat(kind), numba_type, unpack_tuple(builder, value)))
            if isinstance(numba_type, types.Array):
                return context.make_array(numba_type)(context, builder, value)
            return _spread(builder, value) if kind == "lanes" and numba_type != LANES else value

        value = emit(builder, *map(convert, kinds, signature.args, values))
        return context.get_dummy_value() if result == types.none else value

    # An operator keeps its meaning for other types.
    own = [(VectorType,) * len(kinds)]
    mixed = [(VectorType, types.Float), (types.Float, VectorType)] if kinds == ["lanes", "lanes"] else []
    primitive(function, typer, lower, *(own + mixed if is_operator else []))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(declare_function(builder.module, signature, name), values)


def _inside(builder: Any, array: Any, start: Any) -> Any:
    left = _spread(builder, builder.sub(array.nitems, start))
    return builder.icmp_signed("<", _WORDS(list(range(WIDTH))), left)


def _block(builder: Any, array: Any, start: Any) -> tuple[Any, Any]:
    """The address of a block, and whether all of it lies in the array. Only the last needs a mask."""
    address = builder.bitcast(builder.gep(array.data, [start]), _FLOATS.as_pointer())
    return address, builder.icmp_signed("<=", builder.add(start, start.type(WIDTH)), array.nitems)


def _load(builder: Any, array: Any, start: Any, fill: Any) -> Any:
    address, whole = _block(builder, array, start)
    result = stack_slot(builder, _FLOATS)
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            builder.store(builder.load(address, align=8), result)
        with otherwise:
            arguments = address, _INT32(8), _inside(builder, array, start), fill
            builder.store(_call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _FLOATS, *arguments), result)
    return builder.load(result)


def _store(builder: Any, array: Any, start: Any, values: Any) -> None:
    address, whole = _block(builder, array, start)
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            builder.store(values, address, align=8)
        with otherwise:
            arguments = values, address, _INT32(8), _inside(builder, array, start)
            _call(builder, f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), *arguments)


def _prefetch(builder: Any, array: Any, offset: Any) -> None:
    address = builder.bitcast(builder.gep(array.data, [offset]), ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))


def _assume_same_length(builder: Any, array: Any, others: list[Any]) -> None:
    for other in others:
        builder.assume(builder.icmp_signed("==", array.nitems, other.nitems))


def _power_of_two(builder: Any, rounded: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(rounded, _WORDS), _WORDS([52] * WIDTH)), _FLOATS)


def _stir(builder: Any, digest: Any, values: Any) -> Any:
    old, new = builder.bitcast(digest, _WORDS), builder.bitcast(values, _WORDS)
    mixed = builder.xor(old, builder.lshr(old, _WORDS([29] * WIDTH)))
    mixed = builder.add(mixed, builder.shl(mixed, _WORDS([17] * WIDTH)))
    return builder.bitcast(builder.xor(mixed, new), _FLOATS)


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    order = "fcmp_unordered" if sign == "!=" else "fcmp_ordered"
    return lambda builder, a, b: getattr(builder, order)(sign, a, b)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda builder, a: _call(builder, f"llvm.{name}.v{WIDTH}f64", _FLOATS, a)


def _reduction(join: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, values: Any) -> Any:
        while (half := values.type.count // 2) > 0:
            low, high = (ir.VectorType(_INT32, half)(list(range(k, k + half))) for k in (0, half))
            values = join(builder, *(builder.shuffle_vector(values, values, side) for side in (low, high)))
        return builder.extract_element(values, _INT32(0))

    return emit


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), LANES, "lanes lanes", _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), MASK, "lanes lanes", _comparison(_sign))
_define(operator.neg, LANES, "lanes", lambda builder, a: builder.fneg(a))
_define(abs, LANES, "lanes", _intrinsic("fabs"))
_define(operator.and_, MASK, "mask mask", lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, MASK, "mask mask", lambda builder, a, b: builder.or_(a, b))
_define(operator.invert, MASK, "mask", lambda builder, a: builder.xor(a, _FLAGS([1] * WIDTH)))

_define(lanes.splat, LANES, "lanes", lambda builder, a: a)
_define(lanes.load, LANES, "floats index", lambda builder, array, i: _load(builder, array, i, _FLOATS(None)))
_define(lanes.load_or, LANES, "floats index lanes", _load)
_define(lanes.store, types.none, "floats index lanes", _store)
_define(
    lanes.load_whole,
    LANES,
    "floats index",
    lambda builder, *at: builder.load(_block(builder, *at)[0], align=8),
)
_define(
    lanes.store_whole,
    types.none,
    "floats index lanes",
    lambda builder, array, i, values: builder.store(values, _block(builder, array, i)[0], align=8),
)
_define(lanes.inside, MASK, "floats index", _inside)
_define(lanes.where, LANES, "mask lanes lanes", lambda builder, mask, a, b: builder.select(mask, a, b))
_define(
    lanes.with_lane, LANES, "lanes index number", lambda builder, a, i, x: builder.insert_element(a, x, i)
)
_define(lanes.maximum, LANES, "lanes lanes", _choice(">"))
_define(lanes.minimum, LANES, "lanes lanes", _choice("<"))
_define(lanes.sqrt, LANES, "lanes", _intrinsic("sqrt"))
_define(lanes.power_of_two, LANES, "lanes", _power_of_two)
_define(lanes.stir, LANES, "lanes lanes", _stir)
_define(lanes.sum_of, types.float64, "lanes", _reduction(_arithmetic("fadd")))
_define(lanes.max_of, types.float64, "lanes", _reduction(_choice(">")))
_define(lanes.min_of, types.float64, "lanes", _reduction(_choice("<")))
_define(lanes.any_of, types.boolean, "mask", _any)
_define(lanes.same_length, types.none, "floats arrays", _assume_same_length)
_define(lanes.prefetch, types.none, "array index", _prefetch)
