"""Row labels that are not read as the time, and what they show about the order of the rows."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.tables.columns import is_index
from bregman.tables.numbers import is_reset_index, is_text

# A spreadsheet's serial dates from 1954 to 2064.
SERIAL_DATES = 20_000, 60_000
# Years, serial dates, months such as 202401, days such as 20240131, and Unix times.
_CALENDARS = (1800, 2100), SERIAL_DATES, (1900_01, 2100_12), (1900_01_01, np.inf)


def series_warnings(data: Any, has_time: bool, groups: NDArray[Any] | None = None) -> list[str]:
    """If a mapping holds pandas series whose labels differ, or are out of order with no time to sort by.

    Order is judged among the rows that agree in ``groups``.
    """
    if not isinstance(data, Mapping):
        return []
    indexes = [column.index for column in data.values() if hasattr(column, "iloc")]
    dated = [index for index in indexes if _may_be_times(index)]
    if any(not dated[0].equals(index) for index in dated) or _reordered(indexes):
        fault = "have different indexes, but are matched by position"
    elif dated and not has_time and _step_back(dated[0].factorize(sort=True)[0], groups):
        fault = "are taken as they come, but their index is not in order"
    else:
        return []
    return [f"The series {fault}. To go by their labels, put them in one pandas.DataFrame."]


def order_warnings(data: Any, columns: Iterable[pl.Series], groups: NDArray[Any] | None = None) -> list[str]:
    """If a table without a time has an index of years or other dates as numbers, and it ever goes back.

    Plain row numbers say nothing, since reversing or sorting a table puts them out of order.
    """
    for labels in _indexes(data, columns):
        if _fits_calendar(labels) and (step := _step_back(labels, groups)):
            return [
                f"The rows are taken as they come, but their index goes back from {step[0]:.15g} to "
                f"{step[1]:.15g}. If it is the time, sort the rows by it, or name it date."
            ]
    return []


def _fits_calendar(values: Array) -> bool:
    """Whether ``values`` all have the size of one kind of date, as row numbers seldom do."""
    return len(values) > 0 and any(low <= values.min() and values.max() <= high for low, high in _CALENDARS)


def _may_be_times(index: Any) -> bool:
    return _fits_calendar(index.to_numpy(float)) if index.dtype.kind in "iuf" else bool(index.nlevels == 1)


def _reordered(indexes: list[Any]) -> bool:
    """Whether some index has the first one's labels in another order."""
    return any(not indexes[0].equals(index) and set(indexes[0]) == set(index) for index in indexes[1:])


def _step_back(values: NDArray[Any], groups: NDArray[Any] | None) -> tuple[Any, Any] | None:
    """The first two neighbours in a group of which the second is smaller."""
    groups = np.zeros(len(values), np.int8) if groups is None else groups
    order = np.argsort(groups, kind="stable")
    values, groups = values[order], groups[order]
    back = np.flatnonzero((values[1:] < values[:-1]) & (groups[1:] == groups[:-1]))
    return (values[back[0]], values[back[0] + 1]) if len(back) else None


def _indexes(data: Any, columns: Iterable[pl.Series]) -> Iterator[Array]:
    """A pandas index of numbers, and the columns that were once an index."""
    if hasattr(data, "iloc") and (index := data.index.get_level_values(0)).dtype.kind in "iuf":
        yield index.to_numpy(float)
    for column in columns:
        if (column.dtype.is_numeric() or is_text(column)) and (
            is_index(column.name) or is_reset_index(column)
        ):
            yield column.cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
