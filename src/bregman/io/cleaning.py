"""From the cells below a header to a clean table: what is not data goes, and numbers become numbers."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from bregman.io.dialect import Layout
from bregman.tables import cells, numbers
from bregman.tables.columns import by_any_name, listing
from bregman.tables.table import Table
from bregman.tables.text import shorten

_PROSE = re.compile(r"^[#*(©`]|: |(\S+ ){4}")
FOOTER_ROWS = 10

__all__ = ["FOOTER_ROWS", "Table", "is_footer", "tidy", "without_missing"]


def tidy(table: Table, layout: Layout, text: Collection[str], decimal: str | None) -> Table:
    """Clean ``table``. The columns in ``text`` stay text."""
    trimmed = (_trim(column) for column in table.frame if column.dtype == pl.String)
    table = replace(table, frame=table.frame.with_columns(trimmed))
    table = _drop_footer(_drop_repeated_headers(_drop_blank_rows(table), layout))
    frame = _without_words(table.frame, layout.missing, text)
    candidates = [column for column in frame if column.dtype == pl.String and column.name not in text]
    pointed = layout.decimal == "." and any(column.dtype.is_float() and column.count() for column in frame)
    converted, assumed = numbers.convert(
        candidates, table.place, decimal=decimal, delimiter=layout.delimiter, pointed=pointed
    )
    frame = frame.with_columns(converted)
    # Between commas, 1.234 is not in doubt. A workbook has no delimiter to go by.
    if assumed and (layout.delimiter != "," or table.unit == "row"):
        name, row = next(iter(assumed.items()))
        table.notes.append(
            f"{numbers.cell_at(table.frame[name], row, table.place)} was read as {frame[name][row]:g}, since no "
            "number shows the decimal mark. If its mark parts thousands, "
            f"give --decimal {'.' if layout.delimiter == ';' else ','}"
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
def _trim(column: pl.Series) -> pl.Series:
    """`cells.unescape` on a whole column, with empty text as null."""
    if not column.str.contains(r"^[\s']|\s$|^$").any():
        return column
    cell = pl.nth(0)
    rest = cell.str.slice(1)
    escaped = cell.str.starts_with("'") & rest.str.contains(cells.HAZARD) & ~rest.str.contains(cells.HARMLESS)
    trimmed = pl.when(escaped).then(rest).otherwise(cell.str.strip_chars()).replace("", None)
    return column.to_frame().select(trimmed).to_series()


def _keep(table: Table, rows: pl.Series) -> Table:
    lines = table.lines
    numbered = (
        pl.int_range(lines.start, lines.stop, eager=True) if isinstance(lines, range) else pl.Series(lines)
    )
    return replace(table, frame=table.frame.filter(rows), lines=numbered.filter(rows))  # type: ignore[arg-type]


def _drop_blank_rows(table: Table) -> Table:
    if not all(column.null_count() for column in table.frame):
        return table
    return _keep(table, table.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())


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
    return _keep(table, ~repeats)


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
    dates = (at for at, cell in enumerate(model) if cells.is_value(cell) and not cells.is_number(cell))
    return cells.is_value(model[index]) or any(not row[at] for at in dates)
