"""A planner's sheet, which has its dates across the columns: to a long table, and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import cells
from bregman.forecasts.panel.roles import USUAL_NAMES, Key, Roles, as_key, ignored_columns, parts
from bregman.forecasts.panel.sources import Located, frame_of, through
from bregman.tables import dates, numbers
from bregman.tables.cells import is_date, is_total
from bregman.tables.columns import find_column, fold, inert, is_index

TIME, VALUE = "time", "value"
# Spreadsheets show a month as Jan-31.
_SHORT_MONTHS = ("%b-%y", "%b %y", "%B-%y", "%B %y", "%Y")


def dated_columns(part: Located, options: Options) -> tuple[list[str], str | None]:
    """The columns that are named for a date, in a table with no column of times; and the format that they need."""
    columns = part.table.columns
    if find_column(columns, *parts(options.time), *USUAL_NAMES["time"], *parts(options.value_column)):
        return [], None
    names = [name for name in columns if any(map(str.isdigit, name))]
    names = [name for name in names if name not in ignored_columns(names, options)]
    if plain := [name for name in names if is_date(name) or dates.plain_day(name)]:
        return plain, None
    for spelling in filter(None, (options.date_format, *_SHORT_MONTHS)):
        if fitting := [
            name for name in names if (day := dates.by_format(name, spelling)) and 1900 < day.year < 2200
        ]:
            return fitting, None if spelling == "%Y" else spelling
    return [], None


def gathered(tables: Sequence[Located], options: Options) -> tuple[list[Located], Options]:
    """The tables, with any sheet among them made long, and the options that then read it."""
    long = []
    for part in tables:
        names, spelling = dated_columns(part, options)
        if names and part.index_names:
            part = replace(
                part, table=frame_of(part.table[name] for name in (*part.index_names, *part.table.columns))
            )
        texts = [
            column for column in part.table if names and numbers.is_text(column) and column.name not in names
        ]
        # The column that has the outcome's name among its cells names the models.
        own = (c.name for c in texts if fold(options.target) in map(fold, inert(c).drop_nulls().unique()))
        if names and ((model := options.model_column or next(own, None)) or part.model):
            model_column = find_column(part.table.columns, *parts(model))
            if model_column and (totals := _totals(part, texts, model_column)).any():
                part = part.where(~totals).noting([f"{part.place(totals.arg_true()[0])}: skipped a total."])
            series = options.series or _series(part, names, model_column, options)
            part = melted(part, names, parts(series))
            options = replace(options, model_column=model, value_column=VALUE, time=TIME, series=series)
            options = replace(options, date_format=options.date_format or spelling)
        elif len(names) > 1 and texts and not find_column(part.table.columns, options.target):
            raise InputError(
                f"{part.source} has its dates across the columns. Name the column that says whose row it is with "
                "model_column (--model-column), and the row of outcomes with target (--target)."
            )
        long.append(part)
    return long, options


def _totals(part: Located, texts: Sequence[pl.Series], model: str) -> pl.Series:
    """The rows that are no model's, and are called a total."""
    called = (
        inert(c).is_in([cell for cell in inert(c).drop_nulls().unique() if is_total(cell)]) for c in texts
    )
    return (
        pl.select(pl.any_horizontal(False, *called) & inert(part.table[model]).is_null())
        .to_series()
        .fill_null(False)
    )


def _series(part: Located, dated: Sequence[str], model: str | None, options: Options) -> Key:
    """The first of the columns before the dates, and any other that tells one model's rows apart."""
    before = part.table.columns[: part.table.columns.index(dated[0])]
    named = (parts(model), ("cutoff", *parts(options.cutoff)), parts(options.quantile_column))
    keys = [found for names in named if (found := find_column(part.table.columns, *names))]
    others = [
        name
        for name in before
        if name not in {*keys, *ignored_columns(before, options)} and not is_index(name)
    ]
    first = [name for name in others if name == before[0]]
    filled = frame_of(inert(part.table[name]).forward_fill().alias(name) for name in (*keys, *others))
    return as_key(first + cells.telling_columns(filled, keys + first, others))


def melted(part: Located, names: Sequence[str], series: Sequence[str]) -> Located:
    """A row for each cell under the dates ``names``. A series that is named once holds for the rows below it."""
    row, date = np.indices((len(part.table), len(names))).reshape(2, -1)
    values = np.column_stack(
        [cells.finite_numbers(part.table[name], part.place).to_numpy() for name in names]
    )
    keys = {find_column(part.table.columns, name) for name in series}
    # A column of totals belongs to no date.
    others = (column for column in part.table if column.name not in names and not is_total(column.name))
    columns = [
        cells.take(inert(c).forward_fill().alias(c.name) if c.name in keys else c, row) for c in others
    ]
    table = frame_of(
        [*columns, pl.Series(TIME, names).gather(date), pl.Series(VALUE, values.ravel(), nan_to_null=True)]
    )
    return replace(part, table=table, place=through(part.place, row), across=part.table.columns)


def spread(long: pl.DataFrame, header: Sequence[str], roles: Roles) -> pl.DataFrame:
    """The rows of ``long`` in the layout of a sheet with the columns ``header``."""
    names = [
        name for name in (*roles.keys, roles.model, roles.quantile) if name in long.columns and name != TIME
    ]
    rows = cells.group_rows(
        np.zeros(len(long)), *(inert(long[str(name)]).rank("dense").to_numpy() for name in names)
    )
    place_of = {name: position for position, name in enumerate(header)}
    grid = np.full((len(header), len(rows.firsts)), np.nan)
    grid[long[TIME].replace_strict(place_of, return_dtype=pl.Int64), rows.of_row] = long[VALUE]
    return frame_of(
        cells.take(long[name], rows.firsts)
        if name in long.columns
        else pl.Series(name, values, nan_to_null=True)
        for name, values in zip(header, grid, strict=True)
    )
