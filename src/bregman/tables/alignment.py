"""Match pandas objects by their labels. Anything else has no labels, and goes by position."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bregman.errors import InputError

# What pandas infers for an index of dates.
DATED = ("datetime64", "datetime", "date", "period")


def index_of(values: Any) -> Any:
    """The row labels of a pandas series or frame, or else None."""
    return values.index if hasattr(values, "iloc") else None


def columns_of(values: Any) -> Any:
    """The column labels of a pandas frame, or else None."""
    return getattr(values, "columns", None) if hasattr(values, "iloc") else None


def aligned(values: Any, name: str, labels: Any, source: str = "X.index", *, every_row: bool = False) -> Any:
    """``values`` with its rows in the order of ``labels``, which the caller's user knows as ``source``.

    Rows with other labels are left out, unless ``every_row`` is needed. It refuses if the labels do not say which
    row is which.
    """
    index = index_of(values)
    if index is None or labels is None or index.equals(labels):
        return values
    if _are_row_numbers(index) or _are_row_numbers(labels):
        # Resetting an index leaves these too, and then only the position is right.
        fault = "one of them only numbers the rows"
    elif not index.is_unique:
        fault = f"it has the label {index[index.duplicated()][0]} twice"
    elif index.nlevels != labels.nlevels or (index.nlevels > 1 and index.names != labels.names):
        fault = "their levels differ"
    elif (rows := index.get_indexer(labels)).min(initial=0) < 0:
        fault = f"it lacks the label {labels[rows.argmin()]}"
    elif every_row and len(other := index.difference(labels, sort=False)):
        fault = f"it has other labels, such as {other[0]}"
    else:
        return values.iloc[rows]
    raise InputError(
        f"The index of {name} differs from {source}, and {fault}. To match by label, pass "
        f"{name}.reindex({source}) or put both in one DataFrame. To match by position, pass {name}.to_numpy()."
    )


def aligned_rows(X: Any, **columns: Any) -> list[Any]:
    """Each of the ``columns``, such as ``y`` and ``sample_weight``, in the order of the rows of ``X``."""
    return list(_like_first({"X": X, **columns}).values())[1:]


def aligned_mapping(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    """The columns of one table, with every pandas object in the order of the first. No row is left out."""
    return _like_first(columns, every_row=True)


def _like_first(columns: Mapping[Any, Any], *, every_row: bool = False) -> dict[Any, Any]:
    labels, source, result = None, "", {}
    for name, values in columns.items():
        result[name] = aligned(values, str(name), labels, source, every_row=every_row)
        if labels is None:
            labels, source = index_of(values), f"{name}.index"
    return result


def coordinate_labels(values: Any) -> Any:
    """What pandas calls the coordinates of a vector, or of the rows of a table, or else None."""
    columns = columns_of(values)
    return index_of(values) if columns is None else columns


def agreed_labels(known: Any, labels: Any, name: str) -> Any:
    """The labels of the coordinates. Results have none, so another order is refused and not aligned."""
    if known is None or labels is None or known.equals(labels):
        return labels if known is None else known
    if known.isin(labels).any():
        raise InputError(
            f"The labels of {name} are {list(labels[:6])}, but the coordinates are in another order, or have other "
            f"labels: {list(known[:6])}. Use reindex to give both one index, or to_numpy() to match by position."
        )
    return known


def _are_row_numbers(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.name is None and np.array_equal(index, np.arange(len(index)))
