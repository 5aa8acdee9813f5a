"""The columns that say which forecaster to trust, as text that does not depend on how a file stored them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.forecasts.panel import cells
from bregman.forecasts.panel.keys import stack_keys
from bregman.forecasts.panel.several import Keyed
from bregman.tables import numbers
from bregman.tables.columns import find_column, inert, name_of, require_column

MOST_NUMBERS = 100


def read_context(name: str, wide: Keyed, tables: Sequence[Keyed], *, needed: bool) -> pl.Series:
    """The column ``name`` for each row of ``wide``, from whichever rows of the user's ``tables`` give it."""
    if needed:
        require_column(wide.part.table.columns, name, "context (--context), or add it", wide.part.source)
    holders = [
        (table, _spelt(inert(table.part.table[own])))
        for table in tables
        if (own := find_column(table.part.table.columns, name)) is not None
    ]
    count = len(wide.part.table)
    empty = pl.repeat(None, count, dtype=pl.String, eager=True).alias("context")
    if wide.keys.time is None or (len(tables) == 1 and not wide.roles.model) or not holders:
        own = find_column(wide.part.table.columns, name)
        return (empty if own is None else _spelt(inert(wide.part.table[own]))).alias(name)
    # The panel's own rows come first, so each is the group of its number.
    keys = stack_keys([replace(table.keys, horizon=None) if table.keys.cutoff is not None else table.keys
                       for table in (wide, *(table for table, _ in holders))])  # fmt: skip
    groups, values = keys.unified().groups(), pl.concat([empty, *(text for _, text in holders)])
    first = cells.take(values, cells.first_filled(values, groups.of_row, len(groups.firsts)))
    if (row := numbers.first(values != first.gather(groups.of_row))) is not None:
        group = int(groups.of_row[row])
        raise InputError(
            f"{wide.part.place(group)}: the context {name!r} is both {first[group]!r} and {values[row]!r} for "
            "these keys. It describes the occasion, so give every model the same value."
        )
    return first[:count].alias(name)


def _spelt(column: pl.Series) -> pl.Series:
    """Yes and no are "1" and "0", whole numbers have no point, and dates at midnight no clock."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"The context {name_of(column)!r} holds {column.dtype}. Use text or whole numbers.")
    distinct = column.unique(maintain_order=True)
    text = distinct.dt.to_string("iso") if column.dtype.is_temporal() else distinct.cast(pl.String)
    text = text.str.strip_chars().str.normalize("NFC")
    for pattern, plain in (
        (r"^(?i:true)$", "1"),
        (r"^(?i:false)$", "0"),
        (r"^(-?\d+)\.0+$", "${1}"),
        (r"^(\d{4}-\d\d-\d\d)[T ]00:00(:00(\.0+)?)?$", "${1}"),
        (r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:00(\.0+)?)?$", "${1} ${2}"),
    ):
        text = text.str.replace(pattern, plain)
    text = text.set(text.is_in(["", "NaN"]).fill_null(False), None)
    values = text.drop_nulls().cast(pl.Float64, strict=False).to_numpy()
    if not np.isnan(values).any() and (
        (np.floor(values) != values).any() or (column.dtype.is_numeric() and len(values) > MOST_NUMBERS)
    ):
        raise InputError(
            f"The context {name_of(column)!r} holds fractions or over {MOST_NUMBERS} different numbers, and each "
            "value gets weights of its own. Bin it into a few labels, such as 'cold', 'mild' and 'hot'."
        )
    return text.gather(column.replace_strict(distinct, pl.int_range(len(text), eager=True))).alias("context")
