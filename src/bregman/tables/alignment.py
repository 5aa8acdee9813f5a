"""Match pandas objects by their labels. Anything else has no labels, and goes by position."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bregman.errors import InputError


def index_of(values: Any) -> Any:
    """The row labels of a pandas series or frame, or else None."""
    return values.index if hasattr(values, "iloc") else None


def columns_of(values: Any) -> Any:
    """The column labels of a pandas frame, or else None."""
    return getattr(values, "columns", None) if hasattr(values, "iloc") else None


def aligned(values: Any, name: str, labels: Any, source: str = "X.index") -> Any:
    """``values`` with its rows in the order of ``labels``, which the caller's user knows as ``source``.

    Rows with other labels are left out. It refuses if the labels do not say which row is which.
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
    result = _like_first(columns)
    for name, values in columns.items():
        if index_of(values) is not None and len(values) != len(result[name]):
            raise InputError(
                f"The index of {name} has other labels than that of the first series. To match by label, put "
                "them in one DataFrame."
            )
    return result


def _like_first(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    labels, source, result = None, "", {}
    for name, values in columns.items():
        result[name] = aligned(values, str(name), labels, source)
        if labels is None:
            labels, source = index_of(values), f"{name}.index"
    return result


def _are_row_numbers(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.name is None and np.array_equal(index, np.arange(len(index)))
