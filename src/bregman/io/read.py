"""Reading a table as people save it, and writing one."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from bregman.errors import FileError, InputError
from bregman.io.atomic import PathLike
from bregman.io.cleaning import tidy, without_missing
from bregman.io.csv import read_rows
from bregman.io.dialect import column_names, sniff
from bregman.io.excel import read_workbook
from bregman.io.source import Source, open_source
from bregman.io.write import check_table_name, write_table
from bregman.tables.cells import missing_words
from bregman.tables.columns import fold
from bregman.tables.periods import with_periods_as_dates
from bregman.tables.table import Table

__all__ = ["Table", "check_table_name", "read_table", "write_table"]

MAX_UNPACKED_BYTES = 16 << 30

_TYPED: dict[str, Any] = {
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
    "arrow stream": pl.read_ipc_stream,
}


def read_table(
    path: PathLike,
    *,
    text: Iterable[str | None] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    missing: Iterable[str] | None = None,
    columns: str | Sequence[str] | None = None,
    first_as_text: bool = False,
    may_be_empty: bool = False,
) -> Table:
    """Read a CSV, TSV, Parquet, Arrow or Excel file, packed or not. The content tells which.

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
    missing : iterable of str, optional
        Further spellings of "no value", such as ND or -999. They do not apply to the ``text`` columns.
    columns : str or sequence of str, optional
        The names for a file without a header, as a list or with commas between them. They replace the
        names of a Parquet file, and those on ``header_line``.
    first_as_text : bool
        The first column stays text too, whatever its name.
    may_be_empty : bool
        Column names without any rows are no error.

    Returns
    -------
    Table
        The columns, the line of each row, and notes on what was skipped or assumed.
    """
    keys = {fold(name) for name in text if name is not None}
    words = missing_words(missing)
    options: dict[str, Any] = {
        "decimal": decimal,
        "header_line": header_line,
        "missing": words,
        "columns": columns,
    }
    with open_source(path, encoding) as source:
        if source.format in _TYPED:
            return _with_rows(_read_typed(source, keys, words, columns), may_be_empty)
        if source.format == "workbook":
            table, layout = read_workbook(
                _whole(source, source.raw_blocks()), source.name, sheet, keys, **options
            )
        else:
            layout = sniff(source.head(), source.name, delimiter=delimiter, **options)
            content = source.plain_text(MAX_UNPACKED_BYTES) or _whole(source, source.blocks())
            frame, lines = read_rows(content, layout, source.name)
            table = Table(frame, source.name, lines, notes=[*source.notes, *layout.notes])
    named = {name for name in layout.names if fold(name) in keys} | set(layout.names[:first_as_text])
    return _with_rows(tidy(table, layout, named, decimal), may_be_empty)


def _with_rows(table: Table, may_be_empty: bool) -> Table:
    if table.frame.is_empty() and not may_be_empty:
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


def _read_typed(
    source: Source, keys: set[str], words: frozenset[str], columns: str | Sequence[str] | None
) -> Table:
    try:
        frame = _TYPED[source.format](source.seekable() or _whole(source, source.raw_blocks()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FileError(
            f"{source.name} is a truncated or damaged {source.format.title()} file. Write it again."
        ) from error
    if columns is not None:
        names = column_names(columns)
        if not len(set(names)) == len(names) == frame.width:
            raise InputError(
                f"--columns needs {frame.width} different names, one for each column of {source.name}."
            )
        frame.columns = names
    frame = without_missing(
        with_periods_as_dates(frame), words, [name for name in frame.columns if fold(name) in keys]
    )
    return Table(frame, source.name, range(1, frame.height + 1), "row")
