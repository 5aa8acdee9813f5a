"""The first stage of ``combine``: from whatever the user has to checked arrays, and back to a table like it.

`to_panel` takes arrays, or tables that are wide or long, one or several. `from_tables` shows the steps.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bregman.forecasts.options import Options
from bregman.forecasts.panel.arrays import from_arrays
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.knowledge import knowledge
from bregman.forecasts.panel.labels import by_label, join_label, split_label
from bregman.forecasts.panel.names import output_name
from bregman.forecasts.panel.values import checked

__all__ = [
    "Known",
    "Panel",
    "join_label",
    "knowledge",
    "output_name",
    "split_label",
    "to_panel",
]


def to_panel(data: Any, y: Any, options: Options, known: Known) -> Panel:
    """Check one call's forecasts and outcomes, given what is ``known`` from the calls before it."""
    data, y, index = by_label(data, y, options.time, timeless=known.clock == "rows")
    if isinstance(data, np.ndarray) or (isinstance(data, list | tuple) and not _holds_tables(data)):
        panel = from_arrays(data, y, options, known)
    else:
        # Arrays are combined without the cost of importing Polars.
        from bregman.forecasts.panel.from_tables import from_tables
        from bregman.forecasts.panel.leaks import refuse_unordered_index

        panel = from_tables(data, y, options, known)
        if panel.time is None and index is not None:
            refuse_unordered_index(index, panel.series)
    options = replace(options, **panel.settled)
    return checked(replace(panel, knowledge=knowledge(options)), options, known)


def _holds_tables(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether these are records or whole tables, and not the rows of a matrix."""
    return bool(items) and (
        isinstance(items[0], Mapping) or any(hasattr(type(items[0]), name) for name in ("columns", "place"))
    )
