"""Rows go by position, which a pandas user may not expect."""

import warnings
from typing import Any

from bregman.errors import DataWarning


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
