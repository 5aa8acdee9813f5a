"""Row labels that are not read as the time, and warnings where they show that the rows are out of order."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.portfolios.counters import fits_calendar
from bregman.portfolios.diagnostics import warn
from bregman.tables.columns import is_index
from bregman.tables.numbers import is_reset_index


def warn_of_series(prices: Any, has_time: bool) -> None:
    """Warn if a mapping holds pandas series whose times differ, or are out of order with nothing to sort by."""
    if not isinstance(prices, Mapping):
        return
    indexes = [column.index for column in prices.values() if hasattr(column, "iloc")]
    if not (indexes := [index for index in indexes if _may_be_times(index)]):
        return
    if not all(map(indexes[0].equals, indexes)):
        fault = "have different indexes, but are matched by position"
    elif not (has_time or indexes[0].is_monotonic_increasing):
        fault = "are taken as they come, but their index is not in order"
    else:
        return
    warn(f"The series {fault}. To go by their dates, pass pandas.DataFrame(prices).")


def _may_be_times(index: Any) -> bool:
    if index.dtype.kind in "iuf":
        return len(index) > 0 and fits_calendar(index.to_numpy(float))
    return bool(index.nlevels == 1)


def warn_of_order(prices: Any, columns: list[pl.Series]) -> None:
    """Warn if a table without a time has an index of years or other dates as numbers, and it ever goes back.

    Plain row numbers say nothing, since reversing or sorting a table puts them out of order.
    """
    for labels in _indexes(prices, columns):
        if len(back := np.flatnonzero(np.diff(labels) < 0)) and fits_calendar(labels):
            warn(
                f"The rows are taken as they come, but their index goes back from {labels[back[0]]:.15g} to "
                f"{labels[back[0] + 1]:.15g}. If it is the time, sort the rows by it, or name it date."
            )
            return


def _indexes(prices: Any, columns: list[pl.Series]) -> Iterator[Array]:
    """A pandas index of numbers, and the columns that were once an index."""
    if hasattr(prices, "iloc") and (index := prices.index.get_level_values(0)).dtype.kind in "iuf":
        yield index.to_numpy(float)
    for column in columns:
        if is_index(column.name) or is_reset_index(column):
            yield column.cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
