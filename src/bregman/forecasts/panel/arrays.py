"""A panel from a matrix of forecasts: one series, in row order."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.roles import OPTION_OF

# Larger arrays are used where they lie. Smaller ones are copied, so that the caller may reuse them.
_WORTH_BORROWING = 1 << 22


def from_arrays(X: Any, y: Any, options: Options, known: Known) -> Panel:
    """The columns are the forecasters that are known or named, or else they are numbered."""
    if y is None and not known.names:
        raise InputError("An array of forecasts needs the outcomes too, as in combine(X, y).")
    for option in (*OPTION_OF.values(), "ignore", "context", "step"):
        if getattr(options, option) is not None:
            raise InputError(f"{option} names a column, but an array has no names. Pass a data frame.")
    if options.lag is not None:
        raise InputError("lag needs a time column, but an array has none. Count rows with delay instead.")
    if options.quantiles == "all" or len(options.quantiles or ()) > 1:
        raise InputError("Several quantiles need a data frame, with columns named as in 'model_q0.9'.")
    names = list(known.names or options.forecasters or ())
    matrix = checks.shaped(X, "X", None, len(names) or None)
    if not matrix.size:
        raise InputError(
            f"X has shape {matrix.shape}. It needs a row for each round and a column for each forecaster."
        )
    borrowed = matrix.size > _WORTH_BORROWING
    matrix = matrix if borrowed else matrix.copy()
    return Panel(
        y=np.full(len(matrix), np.nan) if y is None else checks.shaped(y, "y", len(matrix)).copy(),
        names=names or [str(column) for column in range(matrix.shape[1])],
        read=partial(read_matrix, matrix),
        matrix=matrix,
        borrowed=borrowed,
    )


def read_matrix(matrix: Array, output: int, names: Sequence[str], rows: slice | NDArray[np.int64]) -> Array:
    """The `Panel.read` of a matrix, which has one output and all the names."""
    return matrix[rows]
