"""Reading a table as people save it, and writing one."""

import io
from collections.abc import Iterable

import polars as pl

from bregman.errors import FileError
from bregman.io.atomic import PathLike
from bregman.io.cleaning import Table, tidy, without_nan
from bregman.io.csv import read_rows
from bregman.io.dialect import Layout, sniff
from bregman.io.excel import read_workbook
from bregman.io.source import Source, open_source
from bregman.io.write import check_table_name, write_table
from bregman.tables.columns import fold

__all__ = ["Table", "check_table_name", "read_table", "write_table"]

MAX_UNPACKED_BYTES = 16 << 30


def read_table(
    path: PathLike,
    *,
    text: Iterable[str | None] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    first_as_text: bool = False,
) -> Table:
    """Read a CSV, TSV, Parquet or Excel file, packed or not. The content tells which.

    A column is of numbers if all its cells are numbers or missing; missing is null, and infinities are
    kept. Any other column is text, so see `numbers.numbers_or_none` before passing one over.

    Parameters
    ----------
    path : str or path
        ``-`` is standard input.
    text : iterable of str
        Columns that hold keys or times and stay text, matched regardless of case and spaces. Names that
        the file lacks, and None, are ignored. Parquet keeps its own types.
    delimiter, decimal, encoding, sheet, header_line : optional
        Each settles what is otherwise told from the file.
    first_as_text : bool
        The first column stays text too, whatever its name.
    """
    keys = {fold(name) for name in text if name is not None}
    with open_source(path, encoding) as source:
        if source.format == "parquet":
            return _with_rows(_read_parquet(source))
        if source.format == "workbook":
            content = _whole(source, source.raw_blocks())
            table, layout = read_workbook(content, source.name, sheet, keys, decimal, header_line)
        else:
            layout = sniff(
                source.head(), source.name, delimiter=delimiter, decimal=decimal, header_line=header_line
            )
            content = source.plain_text(MAX_UNPACKED_BYTES) or _whole(source, source.blocks())
            frame, lines = read_rows(content, layout, source.name, _named(layout, keys, first_as_text))
            table = Table(frame, source.name, lines, notes=[*source.notes, *layout.notes])
    return _with_rows(tidy(table, layout, _named(layout, keys, first_as_text), decimal))


def _named(layout: Layout, keys: set[str], first: bool) -> set[str]:
    return {name for name in layout.names if fold(name) in keys} | set(layout.names[:first])


def _with_rows(table: Table) -> Table:
    if table.frame.is_empty():
        raise FileError(f"{table.source} has column names but no rows. Add the data below them.")
    return table


def _whole(source: Source, blocks: Iterable[bytes]) -> bytes:
    content = io.BytesIO()
    for block in blocks:
        content.write(block)
        if content.tell() > MAX_UNPACKED_BYTES:
            raise FileError(
                f"{source.name} is larger than the limit of {MAX_UNPACKED_BYTES >> 30} GiB of text. "
                "Save it as Parquet, or split it."
            )
    return content.getvalue()


def _read_parquet(source: Source) -> Table:
    try:
        frame = pl.read_parquet(source.seekable() or _whole(source, source.raw_blocks()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FileError(f"{source.name} is a truncated or damaged Parquet file. Write it again.") from error
    return Table(without_nan(frame), source.name, range(1, frame.height + 1), "row")
