"""Gathering the rows that have the same keys into one, and refusing two values for one cell."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.forecasts.clock import DAY
from bregman.forecasts.panel.roles import Roles, candidates
from bregman.tables import numbers
from bregman.tables.columns import Place, by_any_name, inert, listing, name_of
from bregman.tables.times import is_time_of_day, looks_dated

_HOUR = DAY // 24
# A table may always grow to so many cells when it is made wide, and beyond that by this factor.
MAX_CELLS, MAX_GROWTH = 30_000_000, 100


class Groups(NamedTuple):
    """Row i is in group ``of_row[i]``, and group g is first seen in row ``firsts[g]``. Those are in order."""

    of_row: NDArray[np.int64]
    firsts: NDArray[np.int64]


def group_rows(*keys: NDArray[Any]) -> Groups:
    """Group the rows that agree in all of ``keys``."""
    table = pl.DataFrame({str(position): key for position, key in enumerate(keys)})
    first = table.with_row_index("row").select(pl.col("row").first().over(table.columns))["row"].to_numpy()
    firsts = np.flatnonzero(first == np.arange(len(first), dtype=first.dtype))
    numbers = np.empty(len(first), np.int64)
    numbers[firsts] = np.arange(len(firsts))
    return Groups(numbers[first], firsts)


def distinct_rows(table: pl.DataFrame, names: Sequence[str]) -> int:
    """How many rows differ in these columns."""
    return pl.DataFrame({str(k): table[name] for k, name in enumerate(names)}).n_unique() if names else 1


def telling_columns(table: pl.DataFrame, keys: Sequence[str], others: Sequence[str]) -> list[str]:
    """Those of ``others`` that tell apart rows which ``keys`` and the ones before them do not."""
    found: list[str] = []
    for name in others:
        found += [name] * (
            distinct_rows(table, [*keys, *found, name]) > distinct_rows(table, [*keys, *found])
        )
    return found


def refuse_sparse(rows: int, columns: int, given: int, source: str) -> None:
    """Refuse to spread ``given`` values over a table that would be huge and nearly empty."""
    if rows * columns > max(MAX_CELLS, MAX_GROWTH * given):
        raise InputError(
            f"{source} would have {rows:,} rows of {columns:,} forecasts, nearly all of them missing. The limit is "
            f"{MAX_CELLS:,} cells, or {MAX_GROWTH} for each value given. Check that the forecasters give the same "
            "keys, or combine those that forecast the same things apart from the others."
        )


def first_repeat(cells: NDArray[np.int64]) -> tuple[int, int] | None:
    """The first row whose cell an earlier row has, and that earlier row."""
    filled = np.zeros(cells.max() + 1, dtype=bool)
    filled[cells] = True
    if np.count_nonzero(filled) == len(cells):
        return None
    groups = group_rows(cells)
    row = int((groups.firsts[groups.of_row] != np.arange(len(cells))).argmax())
    return row, int(groups.firsts[groups.of_row[row]])


@by_any_name
def take(column: pl.Series, rows: NDArray[np.int64]) -> pl.Series:
    """Some rows of a column, with null for -1."""
    return column.gather(pl.Series(rows).replace(-1, None) if len(rows) and rows.min() < 0 else rows)


@by_any_name
def first_filled(column: pl.Series, of_row: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """For each of ``count`` groups, its first row with a value in ``column``, or -1."""
    rows, found = np.flatnonzero(column.is_not_null().to_numpy()), np.full(count, len(column))
    np.minimum.at(found, of_row[rows], rows)
    return np.where(found == len(column), -1, found)


@by_any_name
def refuse_two_values(column: pl.Series, kept: NDArray[np.int64], place: Place, cure: str) -> None:
    """A row may repeat the number of the row that is ``kept`` in its place, but not give another."""
    values = column.cast(pl.Float64).to_numpy()
    rows = np.flatnonzero((values != values[kept]) & ~np.isnan(values))
    if len(rows := rows[~np.isclose(values[rows], values[kept[rows]], rtol=1e-9, atol=0)]):
        row, earlier = int(rows[0]), int(kept[rows[0]])
        raise InputError(
            f"{place(earlier)} and {place(row)} give two values of {name_of(column)!r} for the same keys: "
            f"{column[earlier]} and {column[row]}. {cure}"
        )


def rows_with_values(column: pl.Series, groups: Groups, place: Place, cure: str) -> NDArray[np.int64]:
    """For each group, a row with its one number in ``column``, or -1."""
    sources = (
        first_filled(column, groups.of_row, len(groups.firsts)) if column.null_count() else groups.firsts
    )
    refuse_two_values(column, sources[groups.of_row], place, cure)
    return sources


@by_any_name
def finite_numbers(column: pl.Series, place: Place) -> pl.Series:
    """``column`` as floats with null for a missing one, or an error that names the cell that is no such."""
    values: pl.Series = numbers.as_numbers(column, place).cast(pl.Float64)
    if np.isfinite(float(values.sum())):
        return values
    if (row := numbers.first(values.is_infinite())) is not None:
        raise InputError(
            f"{place(row)}, column {name_of(column)!r}: the value is {values[row]}. "
            "Correct it, or leave it empty (NaN) if it is missing."
        )
    return values.fill_nan(None)


def repeated_keys(
    table: pl.DataFrame, roles: Roles, place: Place, row: int, earlier: int, local_time: int | None
) -> InputError:
    """The error for two rows with the same keys, with a cure that suits what else sets them apart.

    ``local_time`` is their time in microseconds, if it is a date without a zone.
    """
    keys = [*roles.keys, *(name for name in (roles.model, roles.quantile) if name)]
    fault = f"{place(row)} repeats the {' and '.join(map(repr, keys))} of {place(earlier)}."
    pair = table[[int(earlier), int(row)]]
    differing = [
        column for column in pair if not (column.dtype.is_nested() or column.dtype == pl.Object)
        if inert(column).n_unique() > 1
    ]  # fmt: skip
    if not differing:
        return InputError(f"{fault} The two rows are the same, so one of them can go.")
    if local_time is not None and _clocks_may_go_back(local_time):
        return InputError(f"{fault} If the clocks went back then, name the zone with timezone (--timezone).")
    free = candidates(table.columns, roles)
    spare = [column for column in differing if column.name in free or column.name.startswith("__index")]
    return InputError(f"{fault} {_cure(spare, roles)}")


def _clocks_may_go_back(ticks: int) -> bool:
    """Whether this is a small hour of a Sunday in autumn, north or south."""
    moment = np.datetime64(ticks, "us").item()
    return (
        moment.weekday() == 6
        and moment.month in (3, 4, 10, 11)
        and _HOUR <= ticks % (24 * _HOUR) <= 4 * _HOUR
    )


def _cure(differing: Sequence[pl.Series], roles: Roles) -> str:
    if clocks := [column.name for column in differing if is_time_of_day(column)]:
        return (
            f"They differ in {clocks[0]!r}. If that is the time of day, name both columns with time (--time)."
        )
    dated = [c.name for c in differing if c.dtype.is_temporal() or looks_dated(c)]
    if dated and not roles.cutoff:
        return f"They differ in {dated[0]!r}. If that is when the forecast was made, name it with cutoff (--cutoff)."
    labels = [column.name for column in differing if not column.dtype.is_numeric()]
    counts = [column.name for column in differing if column.dtype.is_integer()]
    cures = ["the columns that tell series apart with series (--series)"]
    if not roles.model and labels:
        cures.append(
            "a long table's models with model_column and value_column (--model-column, --value-column)"
        )
    if roles.model and not roles.quantile:
        cures.append("the quantile levels with quantile_column (--quantile-column)")
    if counts and not labels:
        cures.append("a date and its hour together with time (--time)")
    shown = labels or [column.name for column in differing]
    lead = f"They differ in {listing(shown)}. " if shown else ""
    return f"{lead}Keep the right one, or name {', or '.join(cures)}."
