"""A data frame is taken as a plain array, which its user may not expect."""

import warnings
from typing import Any

from bregman.errors import DataWarning


def warn_of_dates(X: Any) -> None:
    """Warn of each column of times in a Polars frame, which NumPy turns into counts without complaint."""
    for name, dtype in X.collect_schema().items() if hasattr(X, "collect_schema") else ():
        if dtype.is_temporal():
            warnings.warn(
                f"Column {name!r} of X holds times, which are taken as numbers and given a weight. Drop it, or "
                "cast it to numbers if this is meant.",
                DataWarning,
                stacklevel=3,
            )


def warn_if_reordered(X: Any, **columns: Any) -> None:
    """Warn of each of the ``columns`` that has the index of ``X`` in another order.

    Other labels are no sign of a fault, since outcomes are often shifted on purpose.
    """
    for name, column in columns.items():
        if not (hasattr(X, "iloc") and hasattr(column, "iloc")) or X.index.equals(column.index):
            continue
        if set(X.index) == set(column.index):
            warnings.warn(
                f"{name} has the index of X in another order, and rows are matched by position. Pass "
                f"{name}.reindex(X.index) to match them by label, or {name}.to_numpy() if this is meant.",
                DataWarning,
                stacklevel=3,
            )
