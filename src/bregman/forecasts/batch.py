"""One call's input, as checked arrays in the caller's row order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.compiled.threads import in_threads
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.roles import Roles
from bregman.forecasts.rows import Indices
from bregman.tables.columns import Place, row_number

if TYPE_CHECKING:
    import polars as pl

    from bregman.tables.frames import Frame

# Larger arrays are used where they lie. Smaller ones are copied, so that the caller may reuse them.
_WORTH_BORROWING = 1 << 22
_BLOCK = 1 << 17

Reader = Callable[[int, Sequence[str], slice | Indices], Array]


@dataclass(frozen=True, kw_only=True)
class Batch:
    """``read(output, names, rows)`` gives those models' forecasts as a matrix, NaN where there is none.

    ``series`` holds whole numbers, and ``labels`` the series' own names. ``clock`` says what
    ``time`` and ``cutoff`` count: "rows", "numbers", or the microseconds of "dates" or "zoned dates".
    ``by_level`` says that quantiles came from columns named for their level.
    """

    y: Array
    names: list[str]
    read: Reader
    roles: Roles = field(default_factory=Roles)
    series: NDArray[Any] | None = None
    labels: "pl.Series | None" = None
    time: NDArray[Any] | None = None
    cutoff: NDArray[Any] | None = None
    clock: str = "rows"
    place: Place = row_number
    frame: "Frame | None" = None
    matrix: Array | None = None
    borrowed: bool = False
    ignored: Sequence[str] = ()
    by_level: bool = False

    def __len__(self) -> int:
        return len(self.y)

    def forecasts(self, outputs: int, names: list[str], source: Indices | None) -> Array:
        """The forecasts by output, row and name. Row i is the input's row ``source[i]``, or empty if that is -1."""
        if self.matrix is not None and source is None:
            return self.matrix[None]
        count = len(self) if source is None else len(source)
        # Reading in order and writing at random misses the cache once a row, not once a cell. A spare last
        # row takes those that have no place.
        X = np.empty((outputs, count + 1, len(names)))
        if source is not None:
            places = np.full(len(self) + 1, count)
            places[source] = np.arange(count)
            X[:, np.flatnonzero(source < 0)] = np.nan
        height = max(_BLOCK // len(names), 256)

        def move(start: int) -> None:
            rows = slice(start, min(start + height, len(self)))
            for output in range(outputs):
                block = self.read(output, names, rows)
                self.refuse_infinite(block, names, start)
                X[output, rows if source is None else places[rows]] = block

        in_threads(move, range(0, len(self), height))
        return X[:, :count]

    def refuse_infinite(self, block: Array, names: Sequence[str], start: int = 0) -> None:
        """Name the first infinite value in ``block``, whose rows are the input's from ``start`` on."""
        if np.isinf(block).any():
            row, column = np.argwhere(np.isinf(block))[0]
            raise InputError(
                f"{self.place(start + row)}, column {names[column]!r}: the value is {block[row, column]}. "
                "Correct it, or leave it empty (NaN) if it is missing."
            )


def _slice(matrix: Array, output: int, names: Sequence[str], rows: slice | Indices) -> Array:
    return matrix[rows]


def from_arrays(X: Any, y: Any, options: Options, known: Sequence[str]) -> Batch:
    """One series in row order. The columns are the forecasters that are named or ``known``, or else numbered."""
    for role in ("time", "series", "cutoff"):
        if getattr(options, role) is not None:
            raise InputError(f"{role} names a column, but an array has no names. Pass a data frame.")
    if len(options.quantiles or ()) > 1:
        raise InputError("Several quantiles need a data frame, with columns named as in 'model_q0.9'.")
    names = list(known or options.forecasters or ())
    matrix = checks.shaped(X, "X", None, len(names) or None)
    if not matrix.size:
        raise InputError(
            f"X has shape {matrix.shape}. It needs a row for each round and a column for each forecaster."
        )
    borrowed = matrix.size > _WORTH_BORROWING
    matrix = matrix if borrowed else matrix.copy()
    return Batch(
        y=np.full(len(matrix), np.nan) if y is None else checks.shaped(y, "y", len(matrix)).copy(),
        names=names or [str(column) for column in range(matrix.shape[1])],
        read=partial(_slice, matrix),
        matrix=matrix,
        borrowed=borrowed,
    )
