"""Columns of equal length, and putting them in order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.compiled.threads import in_threads

_BLOCK = 1 << 17

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Rows:
    """Named arrays that share their first axis. ``rows.time`` is one of them."""

    def __init__(self, **columns: NDArray[Any]) -> None:
        vars(self).update(columns)

    def __getattr__(self, name: str) -> NDArray[Any]:
        raise AttributeError(name)

    def __len__(self) -> int:
        return len(self.series)

    def take(self, index: NDArray[Any] | slice, *names: str) -> "Rows":
        """The rows at ``index``, or where it is true, in the columns ``names`` or else in all."""
        if isinstance(index, slice):
            return Rows(**{name: vars(self)[name][index] for name in names or vars(self)})
        at = np.flatnonzero(index) if index.dtype == bool else index
        return Rows(**{name: picked(vars(self)[name], at) for name in names or vars(self)})

    def join(self, other: "Rows") -> "Rows":
        """These rows and then the other's, in the columns that these have."""
        return Rows(
            **{name: np.concatenate([column, vars(other)[name]]) for name, column in vars(self).items()}
        )

    def but(self, **columns: NDArray[Any]) -> "Rows":
        """The same rows with some columns added or replaced."""
        return Rows(**vars(self) | columns)


def picked(column: NDArray[Any], at: NDArray[Any]) -> NDArray[Any]:
    """``column[at]``. For rows of several numbers ``take`` is far quicker, but it would first fill out a view."""
    return column.take(at, axis=0) if column.ndim > 1 and column.flags.c_contiguous else column[at]


def constant(value: float, length: int) -> NDArray[Any]:
    """A read-only column of one value, which takes no memory."""
    return np.broadcast_to(value, length)


def pad(array: NDArray[Any], width: int, fill: float, axis: int = -1) -> NDArray[Any]:
    """The array with one axis filled out to ``width``."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = 0, width - array.shape[axis]
    return np.pad(array, widths, constant_values=fill) if widths[axis][1] else array


def in_blocks(work: Callable[[slice], object], count: int) -> None:
    """Do ``work`` on each block of ``count`` rows, across threads."""
    in_threads(work, [slice(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)])


def gather(column: NDArray[Any], index: Indices) -> NDArray[Any]:
    """``column[index]``."""
    out = np.empty(len(index), column.dtype)
    in_blocks(lambda rows: column.take(index[rows], out=out[rows], mode="clip"), len(index))
    return out


def sort_order(*keys: NDArray[Any]) -> Indices:
    """The stable order by the first key, then the second, and so on."""
    count = len(keys[0])
    if count < 5000:
        return np.lexsort(keys[::-1])
    if (packed := _pack(keys)) is not None:
        packed.sort()
        packed &= (1 << (count - 1).bit_length()) - 1
        return packed
    import polars as pl

    frame = pl.DataFrame({str(position): key for position, key in enumerate(keys)})
    return (
        frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))
        .to_series()
        .to_numpy()
        .astype(np.int64)
    )


def _pack(keys: Sequence[NDArray[Any]]) -> Indices | None:
    """Whole-number keys and the row's number in one word, if they fit. Sorting that is several times quicker."""
    if any(key.dtype.kind not in "iu" for key in keys):
        return None
    lows = [int(key.min()) for key in keys]
    spans = [int(key.max()) - low for key, low in zip(keys, lows, strict=True)]
    if max(map(abs, lows)) > 1 << 61 or max(spans) > 1 << 61:
        return None
    # Times in microseconds are mostly whole days or hours apart.
    units = [
        int(np.gcd.reduce(key[~repeats(key)] - low)) if span >> 24 else 1
        for key, low, span in zip(keys, lows, spans, strict=True)
    ]
    widths = [(span // unit).bit_length() for span, unit in zip(spans, units, strict=True)]
    count = len(keys[0])
    shifts = np.cumsum([(count - 1).bit_length(), *widths[::-1]]).tolist()
    if shifts.pop() > 62:
        return None
    packed = np.empty(count, dtype=np.int64)

    def fill(rows: slice) -> None:
        packed[rows] = np.arange(rows.start, rows.stop)
        for key, low, unit, shift in zip(keys, lows, units, shifts[::-1], strict=True):
            packed[rows] |= (key[rows].astype(np.int64) - low) // unit << shift

    in_blocks(fill, count)
    return packed


def repeats(*keys: NDArray[Any]) -> Flags:
    """Whether each row has the same keys as the one before it."""
    same = np.ones(len(keys[0]), dtype=bool)
    same[:1] = False
    for key in keys:
        same[1:] &= key[1:] == key[:-1]
    return same


def group_starts(repeated: Flags) -> Indices:
    """For each row, where its run of equal keys starts."""
    return np.maximum.accumulate(np.where(repeated, 0, np.arange(len(repeated))))


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """``lengths[k]`` numbers from each ``starts[k]``, end to end."""
    shifts: Indices = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    return shifts + np.arange(len(shifts))


def keys_of(rows: Rows) -> list[NDArray[Any]]:
    """The columns that tell rows apart."""
    return [rows.series, rows.cutoff, rows.time]


def find_rows(keys: Sequence[NDArray[Any]], among: Sequence[NDArray[Any]]) -> Indices:
    """For each row of ``keys``, the last row of ``among`` that has the same keys, or -1."""
    count = len(among[0])
    if not count or not len(keys[0]):
        return np.full(len(keys[0]), -1)
    both = [np.append(theirs[::-1], ours) for theirs, ours in zip(among, keys, strict=True)]
    order = sort_order(*both)
    first = np.empty(len(order), np.int64)
    first[order] = order[group_starts(repeats(*(key[order] for key in both)))]
    return np.maximum(count - 1 - first[count:], -1)
