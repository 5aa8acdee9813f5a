"""A rule's state: named numbers and arrays in one buffer, so that one copy saves or restores all of it."""

import inspect
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from bregman.checks import Array
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH

Shapes = Mapping[str, tuple[int, ...]]


class Record:
    """Names for a row of floats. A subclass annotates its fields, which follow those of its base."""

    dtype: ClassVar[np.dtype[Any]] = np.dtype([])
    keys: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls.keys = (*cls.keys, *inspect.get_annotations(cls))
        hidden = [name for name in cls.keys if hasattr(np.record, name)]
        assert not hidden, f"With Numba off, NumPy's own attributes would hide the fields {hidden}."
        cls.dtype = np.dtype((np.record, np.dtype([(name, np.float64) for name in cls.keys], align=True)))

    @classmethod
    def offset(cls, name: str) -> int:
        """The position of a field, for arrays that hold many rows."""
        return cls.keys.index(name)


R = TypeVar("R", bound=Record)
Ref = Sequence
"""An array of one record, which is how compiled code changes a number in place: ``ref[0].rounds += 1``."""


def as_record(floats: Array, record: type[R]) -> Ref[R]:
    """View the start of ``floats`` as a record."""
    return cast(Ref[R], floats[: len(record.keys)].view(record.dtype))


class StateBuffer:
    """``state[key]`` is a view of a number or an array. The numbers also lie side by side, in ``scalars``."""

    def __init__(self, scalars: Sequence[str], arrays: Shapes) -> None:
        self._layout = scalars, arrays
        self._places: dict[str, tuple[int, tuple[int, ...]]] = {key: (i, ()) for i, key in enumerate(scalars)}
        end = _padded(len(scalars))
        for key, shape in arrays.items():
            self._places[key] = end, shape
            end += _padded(math.prod(shape))
        self.buffer = aligned(end)

    @property
    def scalars(self) -> Array:
        """The numbers, in order."""
        return self.buffer[: len(self._layout[0])]

    @cached_property
    def fields(self) -> dict[str, Array]:
        """Every view, by key."""
        return self.split(self.buffer)

    def __getitem__(self, key: str) -> Array:
        return self.fields[key]

    def __setitem__(self, key: str, value: Array | float) -> None:
        self.fields[key][...] = value

    def number(self, key: str) -> float:
        """One of the scalars."""
        return float(self.buffer[self._places[key][0]])

    def split(self, buffers: Array) -> dict[str, Array]:
        """Views by key of many buffers like this one, which lie along the last axis."""
        return {
            key: buffers[..., start : start + math.prod(shape)].reshape(buffers.shape[:-1] + tuple(shape))
            for key, (start, shape) in self._places.items()
        }

    def copy(self) -> "StateBuffer":
        """An independent state with the same content."""
        twin = object.__new__(StateBuffer)
        twin._layout, twin._places = self._layout, self._places
        twin.buffer = aligned(len(self.buffer), zeroed=False)
        twin.buffer[:] = self.buffer
        return twin

    def __reduce__(self) -> tuple[object, ...]:
        return StateBuffer, self._layout, self.buffer

    def __setstate__(self, buffer: Array) -> None:
        self.buffer[:] = buffer


def _padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH
