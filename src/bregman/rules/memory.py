"""A rule's state: named numbers and arrays in one buffer, so that one copy saves or restores all of it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bregman.checks import Array
from bregman.compiled.lanes import WIDTH

Shapes = Mapping[str, tuple[int, ...]]


def aligned(size: int) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(size + WIDTH)
    start = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[start : start + size]


class Memory:
    """``memory[name]`` is a view of an array. Compiled code finds the numbers, in order, in ``scalars``."""

    def __init__(self, scalars: Sequence[str], arrays: Shapes) -> None:
        self._layout = scalars, arrays
        sizes = [len(scalars), *map(math.prod, arrays.values())]
        starts = np.cumsum([0, *(-(-size // WIDTH) * WIDTH for size in sizes)])
        self.buffer = aligned(int(starts[-1]))
        self.scalars, *blocks = (
            self.buffer[start : start + n] for start, n in zip(starts, sizes, strict=False)
        )
        self.fields: dict[str, Array] = {name: self.scalars[i, ...] for i, name in enumerate(scalars)}
        self.fields |= {name: block.reshape(arrays[name]) for name, block in zip(arrays, blocks, strict=True)}

    def __getitem__(self, name: str) -> Array:
        return self.fields[name]

    def __setitem__(self, name: str, value: Array | float) -> None:
        self.fields[name][...] = value

    def number(self, name: str) -> float:
        """One of the scalars."""
        return float(self.fields[name])

    def split(self, buffers: Array) -> dict[str, Array]:
        """Views by name of many buffers like this one, which lie along the last axis."""
        views = {}
        for name, field in self.fields.items():
            start = (field.ctypes.data - self.buffer.ctypes.data) // field.itemsize
            views[name] = buffers[..., start : start + field.size].reshape(*buffers.shape[:-1], *field.shape)
        return views

    def copy(self) -> "Memory":
        """An independent memory with the same content."""
        twin = Memory(*self._layout)
        twin.buffer[:] = self.buffer
        return twin

    def __reduce__(self) -> tuple[object, ...]:
        return Memory, self._layout, self.buffer

    def __setstate__(self, buffer: Array) -> None:
        self.buffer[:] = buffer
