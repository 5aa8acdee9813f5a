"""NumPy arrays and SciPy sparse matrices as rows. Column j has slot j, if the table is that large."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array, readonly
from bregman.compiled import kernel, vectors
from bregman.errors import InputError
from bregman.linear.features import pairing
from bregman.linear.features.hashing import index_key
from bregman.linear.features.names import FeatureNames
from bregman.linear.features.schema import FeatureSchema
from bregman.linear.features.tokens import ZERO, Tokens, make_tokens
from bregman.linear.rows import Indices, SparseRows, too_large, without_repeats
from bregman.linear.settings import ModelSettings

# Large enough to hide the cost of a call, and small enough for a converted chunk to stay in the cache.
_CHUNK_VALUES = 1 << 19
_INDEX_DIGITS = 19


def first_beyond(values: NDArray[Any], largest: float) -> int | None:
    """The position of the first value of a flat array that is larger in magnitude. NaN is not."""
    for start in range(0, len(values), _CHUNK_VALUES):
        chunk = np.ascontiguousarray(values[start : start + _CHUNK_VALUES], dtype=np.float64)
        if _max_norm(readonly(chunk)) > largest:
            return start + int(np.argmax(np.abs(chunk) > largest))
    return None


_max_norm = kernel(vectors.max_norm)


def slots_of(width: int, mask: int) -> Indices:
    """The slot of each column of an array."""
    slots = np.arange(width)
    if width > mask + 1:
        _hash_indices(slots, mask)
    return slots


@kernel
def _hash_indices(indices: Indices, mask: int) -> None:
    for j in range(len(indices)):
        indices[j] = index_key(indices[j], 0, mask) & mask


class MatrixRows:
    """A checked array or sparse matrix, and the schema of a model that has learnt from it."""

    def __init__(self, X: Any, settings: ModelSettings, schema: FeatureSchema, *, learning: bool) -> None:
        self._settings = settings
        self._indices: NDArray[Any] | None = None
        if hasattr(X, "tocsr"):
            self._take_sparse(X)
        else:
            self._take_dense(X)
        self.schema = schema.unnamed("X", self.width, dense=self._indices is None)
        schema.check_indices("X", learning=learning)
        if (at := first_beyond(self._values, settings.largest_value)) is not None:
            row = int(np.searchsorted(self._starts, at, side="right")) - 1
            column = at - self._starts[row] if self._indices is None else self._indices[at]
            value = self._values[at]
            raise InputError(f"X[{row}, {column}], {value}, {too_large(value, settings.largest_value)}")

    def _take_dense(self, X: Any) -> None:
        # Real types are converted a chunk at a time.
        array = X if type(X) is np.ndarray and X.dtype.kind in "biuf" else checks.floats(X, "X")
        _check_shape(array.shape)
        self.size, self.width = array.shape
        self._starts = np.arange(self.size + 1) * self.width
        self._values = np.ascontiguousarray(array).reshape(-1)

    def _take_sparse(self, X: Any) -> None:
        _check_shape(X.shape)
        if X.dtype.kind not in "biuf":
            raise InputError(f"X must hold real numbers, but its type is {X.dtype}.")
        matrix = X.tocsr()
        self.size, self.width = matrix.shape
        self._starts = starts = matrix.indptr.astype(np.int64)
        fits = len(starts) == self.size + 1 and starts[-1] <= min(len(matrix.data), len(matrix.indices))
        if not (fits and starts[0] == 0 and (np.diff(starts) >= 0).all()):
            raise InputError("X is not a valid sparse matrix: its row pointers do not fit. Build it again.")
        self._values = matrix.data[: starts[-1]]
        self._indices = indices = np.ascontiguousarray(matrix.indices[: starts[-1]])
        # A negative index is a huge one when read without its sign.
        if len(indices) and int(indices.view(f"u{indices.itemsize}").max()) >= self.width:
            raise InputError("X is not a valid sparse matrix: an index is out of range. Build it again.")

    def uses_column(self, column: int) -> bool:
        """Whether any row has a value in this column."""
        cells = self._starts[:-1] + column if self._indices is None else self._indices == column
        return column < self.width and bool((np.abs(self._values[cells]) > 0).any())

    def chunks(self, names: FeatureNames | None) -> Iterator[SparseRows]:
        """The rows, in order. ``names`` gets the indices that share slots."""
        columns, first = np.empty(0, np.int32), 0
        while first < self.size:
            limit = self._starts[first] + _CHUNK_VALUES
            last = max(int(np.searchsorted(self._starts, limit, side="right")) - 1, first + 1)
            low, high = self._starts[first], self._starts[last]
            if self._indices is None and len(columns) < high - low:
                columns = np.tile(np.arange(self.width, dtype=np.int32), last - first)
            indices = columns[: high - low] if self._indices is None else self._indices[low:high]
            starts = self._starts[first : last + 1] - low
            values = np.ascontiguousarray(self._values[low:high], dtype=np.float64)
            if self.width > self._settings.mask + 1:
                yield from self._hashed(starts, indices.astype(np.int64), values, names)
            else:
                rows = SparseRows(starts, indices.astype(np.int32, copy=False), values).frozen()
                # Leaving out a dense row's zeros makes its sums run exactly as a sparse row's do.
                tidy = (np.abs(values) > 0).all() if self._indices is None else _ascend(rows)
                yield rows if tidy else without_repeats(rows)
            first = last

    def _hashed(
        self, starts: Indices, indices: Indices, values: Array, names: FeatureNames | None
    ) -> Iterator[SparseRows]:
        count = len(starts) - 1
        tokens = make_tokens([bytes(_INDEX_DIGITS * len(values))], count, len(values), self._settings.mask)
        tokens.starts[:] = starts
        _spell(indices, readonly(values), tokens)
        return pairing.to_rows(tokens, count, pairing.pairing_of(self._settings, pairing.COLUMN, ()), names)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"X must have two dimensions, a row for each example, but its shape is {shape}. "
            "Write a single row as [row]."
        )


@kernel
def _ascend(rows: SparseRows) -> bool:
    """Whether each row's slots rise. If so, all falls lie between rows, which a vector loop can count."""
    later, earlier, falls = rows.slots[1:], rows.slots[:-1], 0
    for e in range(len(later)):
        falls += later[e] <= earlier[e]
    for t in range(len(rows.starts) - 1):
        e = rows.starts[t]
        if 0 < e < rows.starts[t + 1]:
            falls -= rows.slots[e] <= rows.slots[e - 1]
    return falls == 0


@kernel
def _spell(indices: Indices, values: Array, tokens: Tokens) -> None:
    """Make a token of each index, with its decimal digits for a name."""
    for e in range(len(indices)):
        rest = indices[e]
        start = end = (e + 1) * _INDEX_DIGITS
        while rest > 0 or start == end:
            start -= 1
            tokens.text[start] = ZERO + rest % 10
            rest //= 10
        tokens.add(e, index_key(indices[e], 0, tokens.mask), (0, 0, 0), start, end, values[e])
