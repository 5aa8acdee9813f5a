"""Structs that compiled code takes by their address.

Numba copies a struct into every call, at seven words for each array. With a hundred arrays that is half the time of
one row, and much of the compile. Here the words are written once, and compiled code reads a field when it needs it.
"""

import hashlib
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox

from bregman.compiled import numba_compat

T = TypeVar("T")
_WORD = ir.IntType(64)
# Numba would take longer to find a struct's type than a small table takes to run.
_TYPES: dict[Any, Any] = {}


def by_address(struct: T) -> T:
    """A stand-in for ``struct`` as a kernel's argument. Each class of struct must always hold the same types."""
    if numba.config.DISABLE_JIT or not numba_compat.HAS_PRIVATE_PARTS:
        return struct
    if (classes := _classes(struct)) not in _TYPES:
        _TYPES[classes] = Address(numba.typeof(struct))
    return cast(T, _Written(struct, _TYPES[classes]))


class _Written:
    """It keeps alive the arrays that its words point to."""

    def __init__(self, struct: Any, kind: Any) -> None:
        self.struct, self._numba_type_ = struct, kind
        self.words = np.array(_words(struct, kind.struct), np.int64)
        self.address = self.words.ctypes.data


def _classes(struct: Any) -> Any:
    return type(struct), *(_classes(part) for part in struct if isinstance(part, tuple))


def _words(struct: Any, kinds: Any) -> list[Any]:
    words: list[Any] = []
    for part, kind in zip(struct, kinds.types, strict=True):
        if isinstance(part, np.ndarray):
            words += part.ctypes.data, part.size, *part.shape, *part.strides
        elif isinstance(part, tuple):
            words += _words(part, kind)
        else:
            words.append(np.float64(part).view(np.int64) if kind == types.float64 else part)
    return words


def _size(kind: Any) -> int:
    """How many `_words` a value has."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(_size, kind))
    return int(2 + 2 * kind.ndim) if isinstance(kind, types.Array) else 1


class Address(types.Type):  # type: ignore[misc]
    """The type of a ``struct`` that lies in memory."""

    def __init__(self, struct: Any) -> None:
        self.struct, self.instance_class = struct, struct.instance_class
        super().__init__(f"&{struct}")

    @property
    def key(self) -> Any:
        return self.struct

    @property
    def mangling_args(self) -> Any:
        # Kernels from the disk cache are told apart by their names alone.
        return f"at_{hashlib.sha256(self.name.encode()).hexdigest()[:16]}", ()

    def field(self, name: str) -> Any:
        """The type of a field, or None."""
        fields = self.struct.fields
        return _as_read(self.struct[fields.index(name)]) if name in fields else None


def _as_read(kind: Any) -> Any:
    """Inner structs stay where they are, unless they hold only numbers."""
    if isinstance(kind, types.BaseNamedTuple):
        return Address(kind) if _size(kind) > len(kind) else kind
    return types.BaseTuple.from_types([*map(_as_read, kind)]) if isinstance(kind, types.BaseTuple) else kind


def _read(context: Any, builder: Any, start: Any, offset: int, kind: Any) -> Any:
    """Emit the reading of a value of this ``kind``, which lies ``offset`` words after ``start``."""

    def word(at: int, as_type: Any = _WORD) -> Any:
        place = builder.bitcast(builder.gep(start, [_WORD(8 * (offset + at))]), as_type.as_pointer())
        value = builder.load(place)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(seen := _as_read(kind), Address):
        return builder.gep(start, [_WORD(8 * offset)])
    if isinstance(kind, types.BaseTuple):
        offsets = np.cumsum([offset, *map(_size, kind)]).tolist()
        parts = [_read(context, builder, start, at, part) for at, part in zip(offsets, kind, strict=False)]
        return context.make_tuple(builder, seen, parts)
    if not isinstance(kind, types.Array):
        stored = types.float64 if kind == types.float64 else types.int64
        return context.cast(builder, word(0, context.get_value_type(stored)), stored, kind)
    array, sizes = context.make_array(kind)(context, builder), types.UniTuple(types.intp, kind.ndim)
    array.data, array.nitems = word(0, array.data.type), word(1)
    array.itemsize = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    array.shape, array.strides = (
        context.make_tuple(builder, sizes, [word(first + axis) for axis in range(kind.ndim)])
        for first in (2, 2 + kind.ndim)
    )
    return array._getvalue()


@lower_getattr_generic(Address)  # type: ignore[untyped-decorator]
def _lower_field(context: Any, builder: Any, kind: Any, start: Any, name: str) -> Any:
    position = kind.struct.fields.index(name)
    return _read(
        context, builder, start, sum(map(_size, kind.struct.types[:position])), kind.struct[position]
    )


@unbox(Address)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, written: Any, call: Any) -> Any:
    address = call.pyapi.object_getattr_string(written, "address")
    start = call.pyapi.long_as_voidptr(address)
    call.pyapi.decref(address)
    return NativeValue(start)


register_model(Address)(models.OpaqueModel)
numba_compat.add_attributes(Address, Address.field)
