"""From the cells below a header to a clean table: what is not data goes, and numbers become numbers."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from bregman.io.dialect import Layout
from bregman.io.sections import refuse_second_table
from bregman.tables import cells, numbers
from bregman.tables.columns import by_any_name, listing
from bregman.tables.table import Table
from bregman.tables.text import shorten

_PROSE = re.compile(r"^[#*(©`]|: |(\S+ ){4}")
FOOTER_ROWS = 10

__all__ = ["FOOTER_ROWS", "Table", "is_footer", "tidy", "without_missing"]


def tidy(table: Table, layout: Layout, text: Collection[str], decimal: str | None) -> Table:
    """Clean ``table``. The columns in ``text`` stay text."""
    # Between commas, 1.234 is not in doubt. A workbook has no delimiter to go by.
    commas = layout.delimiter == "," and table.unit == "line"
    pointed = layout.decimal == "." or (commas and layout.decimal is None)
    columns = [_plain(column) if pointed and column.name not in text else column for column in table.frame]
    table = replace(
        table, frame=table.frame.with_columns(_trim(c) if c.dtype == pl.String else c for c in columns)
    )
    table = _drop_blank_rows(table)
    _refuse_second_table(table, layout)
    table = _drop_footer(_drop_repeated_headers(table, layout))
    frame = _without_words(table.frame, layout.missing, text)
    values = [column for column in frame if column.name not in text]
    converted, assumed = numbers.convert(values, table.place, decimal, None if commas else layout.delimiter)
    frame = frame.with_columns(converted)
    if assumed:
        name, row = next(iter(assumed.items()))
        table.notes.append(
            f"{numbers.cell_at(table.frame[name], row, table.place)} was read as {frame[name][row]:g}, since all "
            "its column has three decimals (--decimal changes that)."
        )
        table = replace(table, assumed=tuple(assumed))
    unnamed = [name for name in layout.names if name in layout.unnamed]
    frame = frame.drop(name for name in unnamed if not frame[name].count())
    if kept := [name for name in unnamed if name and name in frame.columns]:
        table.notes.append(f"{table.source}: the header has no name for {listing(kept)}.")
    return replace(table, frame=without_missing(frame, layout.missing, text), levels=layout.levels)


def without_missing(frame: pl.DataFrame, words: Collection[str], keys: Collection[str]) -> pl.DataFrame:
    """``frame`` with null in place of NaN and, outside the ``keys``, of the user's ``words`` for no value."""
    floats = (column for column in frame if column.dtype.is_float())
    # A sum is the quickest way to find a NaN.
    frame = frame.with_columns(_without_nan(column) for column in floats if math.isnan(column.sum()))
    return _without_words(frame, words, keys)


@by_any_name
def _without_nan(column: pl.Series) -> pl.Series:
    return column.fill_nan(None)


def _without_words(frame: pl.DataFrame, words: Collection[str], keys: Collection[str]) -> pl.DataFrame:
    if not words:
        return frame
    return frame.with_columns(numbers.blank(column, words) for column in frame if column.name not in keys)


@by_any_name
def _plain(column: pl.Series) -> pl.Series:
    """A column of nothing but plain numbers, as numbers. Most are, and need no closer look."""
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        return column
    return column if numbers.is_code(column) else numbers.narrowed(values, column)


@by_any_name
def _trim(column: pl.Series) -> pl.Series:
    """`cells.unescape` on a whole column, with empty text as null."""
    if not column.str.contains(r"^[\s']|\s$|^$").any():
        return column
    cell = pl.nth(0)
    rest = cell.str.slice(1)
    escaped = cell.str.starts_with("'") & rest.str.contains(cells.HAZARD) & ~rest.str.contains(cells.HARMLESS)
    trimmed = pl.when(escaped).then(rest).otherwise(cell.str.strip_chars()).replace("", None)
    return column.to_frame().select(trimmed).to_series()


def _drop_blank_rows(table: Table) -> Table:
    if not all(column.null_count() for column in table.frame):
        return table
    return table.where(table.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())


def _refuse_second_table(table: Table, layout: Layout) -> None:
    """Its title and header would be rows in which no column of numbers has a digit first."""
    first = zip(layout.names, map(str.strip, layout.sample[0] if layout.sample else ()), strict=False)
    valued = [table.frame[name].alias("") for name, cell in first if cells.is_number(cell)]
    if texts := [column for column in valued if column.dtype == pl.String]:
        odd = ~pl.any_horizontal(text.str.contains(r"^[^\p{L}]").fill_null(False) for text in texts)
        near = table.where(pl.select(odd | odd.shift(1) | odd.shift(-1)).to_series().fill_null(False))
        frame = _without_words(near.frame, layout.missing, ())
        rows = (["" if cell is None else str(cell) for cell in row] for row in frame.iter_rows())
        place = f"{table.source}, {table.unit}"
        refuse_second_table(zip(near.lines, rows, strict=True), layout.names, place, layout.skip_lines + 1)


def _drop_repeated_headers(table: Table, layout: Layout) -> Table:
    """Files that were joined end to end have the header more than once."""
    frame = table.frame
    named = [frame[name] for name in layout.names if name not in layout.unnamed]
    if len(named) < 2 or any(column.dtype != pl.String for column in named):
        return table
    repeats = pl.select(
        pl.all_horizontal(column.alias("").eq_missing(column.name) for column in named)
    ).to_series()
    if (row := numbers.first(repeats)) is None:
        return table
    table.notes.append(f"{table.place(row)}: skipped the column names where they come again.")
    return table.where(~repeats)


def _drop_footer(table: Table) -> Table:
    """Drop totals and remarks from the end, but never what could be a row of data."""
    rows = [
        ["" if cell is None else str(cell) for cell in row] for row in table.frame.tail(FOOTER_ROWS).rows()
    ]
    model = ["" if cell is None else str(cell) for cell in table.frame.row(0)] if rows else []
    end = table.frame.height
    while end > 1 and rows and is_footer(rows[-1], model):
        end -= 1
        label = next(filter(None, rows.pop()))
        table.notes.append(f"{table.place(end)}: skipped {shorten(label)!r} below the data.")
    return replace(table, frame=table.frame.head(end), lines=table.lines[:end])


def is_footer(row: Sequence[str], model: Sequence[str]) -> bool:
    """Whether ``row``, which is not blank, is a total or a remark in a table whose first row is ``model``."""
    index, label = next((index, cell) for index, cell in enumerate(row) if cell)
    if not cells.is_total(label):
        out_of_place = cells.is_value(model[0]) and len(row) > 2
        return len(row) > 1 and cells.is_remark(row) and (out_of_place or bool(_PROSE.search(label)))
    # A series may be called "Total", but then its row has a date like the others.
    dates = (at for at, cell in enumerate(model) if cells.is_date(cell))
    return cells.is_value(model[index]) or any(not row[at] for at in dates)
