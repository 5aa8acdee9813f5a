"""NumPy arrays and SciPy sparse matrices as rows. Column j has slot j, if the table is that large."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array, readonly
from bregman.compiled import kernel, vectors
from bregman.errors import InputError
from bregman.linear.features.hashing import index_key
from bregman.linear.features.names import FeatureNames
from bregman.linear.features.pairing import COLUMN, pairing_of, to_rows
from bregman.linear.features.schema import FeatureSchema
from bregman.linear.features.tokens import ZERO, Tokens, make_tokens
from bregman.linear.rows import Indices, SparseRows, too_large, without_repeats
from bregman.linear.settings import ModelSettings

# Large enough to hide the cost of a call, and small enough for a converted chunk to stay in the cache.
_CHUNK_VALUES = 1 << 17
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


class DenseRows:
    """An array whose columns have these ``slots`` and ``names``, and the schema of a model that has learnt from it."""

    def __init__(
        self, array: NDArray[Any], slots: Indices, names: Sequence[object], schema: FeatureSchema
    ) -> None:
        self._array, self._slots, self._names, self.schema = array, slots.astype(np.int32), names, schema
        self.size, self.width = array.shape

    def uses_column(self, column: int) -> bool:
        """Whether any row has a value in this column."""
        return bool((np.abs(self._array[:, column : column + 1]) > 0).any())

    def sample(self, rows: Indices) -> dict[str, Any]:
        """These rows of each column, by its name."""
        return dict(zip(map(str, self._names), self._array[rows].T, strict=True))

    def chunks(self, names: FeatureNames | None) -> Iterator[SparseRows]:
        """The rows, in order."""
        step = _CHUNK_VALUES // (self.width + 1) + 1
        slots = np.tile(self._slots, min(step, self.size))
        for first in range(0, self.size, step):
            part = np.ascontiguousarray(self._array[first : first + step], np.float64)
            starts = self.width * np.arange(len(part) + 1)
            yield SparseRows(starts, slots[: part.size], part.reshape(-1)).frozen()


class MatrixRows:
    """A checked matrix in compressed rows, and the schema of a model that has learnt from it."""

    def __init__(self, matrix: Any, settings: ModelSettings, schema: FeatureSchema) -> None:
        self._settings, self.schema, (self.size, self.width) = settings, schema, matrix.shape
        self._starts = starts = matrix.indptr.astype(np.int64)
        fits = len(starts) == self.size + 1 and starts[-1] <= min(len(matrix.data), len(matrix.indices))
        if not (fits and starts[0] == 0 and (np.diff(starts) >= 0).all()):
            raise InputError("X is not a valid sparse matrix: its row pointers do not fit. Build it again.")
        self._values = matrix.data[: starts[-1]]
        self._indices = indices = np.ascontiguousarray(matrix.indices[: starts[-1]])
        # A negative index is a huge one when read without its sign.
        if len(indices) and int(indices.view(f"u{indices.itemsize}").max()) >= self.width:
            raise InputError("X is not a valid sparse matrix: an index is out of range. Build it again.")
        if (at := first_beyond(self._values, settings.largest_value)) is not None:
            row = int(np.searchsorted(starts, at, side="right")) - 1
            raise _too_large(row, indices[at], self._values[at], settings)

    def uses_column(self, column: int) -> bool:
        """Whether any row has a value in this column."""
        return bool((np.abs(self._values[self._indices == column]) > 0).any())

    def sample(self, rows: Indices) -> dict[str, Any]:
        """No column is dense enough to be the target."""
        return {}

    def chunks(self, names: FeatureNames | None) -> Iterator[SparseRows]:
        """The rows, in order. ``names`` gets the indices that share slots."""
        first, mask = 0, self._settings.mask
        while first < self.size:
            limit = self._starts[first] + _CHUNK_VALUES
            last = max(int(np.searchsorted(self._starts, limit, side="right")) - 1, first + 1)
            low, high = self._starts[first], self._starts[last]
            starts, indices = self._starts[first : last + 1] - low, self._indices[low:high]
            values = np.ascontiguousarray(self._values[low:high], dtype=np.float64)
            if self.width > mask + 1:
                tokens = make_tokens([bytes(_INDEX_DIGITS * len(values))], last - first, len(values), mask)
                tokens.starts[:] = starts
                _spell(indices.astype(np.int64), readonly(values), tokens)
                yield from to_rows(tokens, last - first, pairing_of(self._settings, COLUMN, ()), names)
            else:
                rows = SparseRows(starts, indices.astype(np.int32, copy=False), values).frozen()
                yield rows if _ascend(rows) else without_repeats(rows, mask)
            first = last


def matrix_rows(X: Any, settings: ModelSettings, schema: FeatureSchema) -> DenseRows | MatrixRows:
    """Check an array or a sparse matrix."""
    dense = not hasattr(X, "tocsr")
    # Real types are converted a chunk at a time.
    if dense and not (type(X) is np.ndarray and X.dtype.kind in "biuf"):
        X = checks.floats(X, "X")
    if len(X.shape) != 2:
        raise InputError(
            f"X must have two dimensions, a row for each example, but its shape is {X.shape}. "
            "Write a single row as [row]."
        )
    if X.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, but its type is {X.dtype}.")
    width = X.shape[1]
    schema = schema.unnamed("X", width, dense=dense)
    if not dense or width > settings.mask + 1:
        from scipy.sparse import csr_array

        return MatrixRows(csr_array(X.astype(np.float64)) if dense else X.tocsr(), settings, schema)
    if first_beyond(X.ravel("K"), settings.largest_value) is not None:
        row, column = np.argwhere(np.abs(X) > settings.largest_value)[0]
        raise _too_large(row, column, X[row, column], settings)
    return DenseRows(X, np.arange(width), range(width), schema)


def _too_large(row: int, column: int, value: float, settings: ModelSettings) -> InputError:
    return InputError(f"X[{row}, {column}], {value}, {too_large(value, settings.largest_value)}")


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
