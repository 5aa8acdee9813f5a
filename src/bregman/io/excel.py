"""The cells of a spreadsheet, as text that keeps every digit."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from bregman.errors import FileError, InputError
from bregman.io.dialect import SAMPLE_ROWS, Layout, arrange
from bregman.io.sections import Row
from bregman.io.workbook_checks import WorkbookChecks
from bregman.tables import cells
from bregman.tables.columns import by_any_name, find_column, fold, listing
from bregman.tables.table import Table


def read_workbook(
    content: bytes,
    source: str,
    sheet: str | None,
    keys: set[str],
    decimal: str | None,
    header_line: int | None,
    missing: Iterable[str],
    columns: str | Sequence[str] | None,
) -> tuple[Table, Layout]:
    """The cells below the header of a workbook's table. ``keys`` are the folded names of its text columns."""
    import fastexcel

    try:
        checks = WorkbookChecks(content, source)
        book = fastexcel.read_excel(content)
        if sheet is None:
            name = _only_table(book, source)
        elif (name := find_column(book.sheet_names, sheet) or "") == "":
            raise InputError(
                f"{source} has no sheet {sheet!r}. Give --sheet one of {listing(book.sheet_names)}."
            )
        notes = checks.notes(name)
        # Text that spells a number is read as a float too, but only a true number is read as a flag.
        text, numbers, flags = (
            _load(book, name, dtype).to_polars() for dtype in ("string", "float", "boolean")
        )
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        KeyError,
        ParseError,
    ) as error:
        raise FileError(
            f"{source} is damaged, has a password, or is not a workbook. Save it again as xlsx or CSV."
        ) from error
    grid = pl.DataFrame([_restore(*pair) for pair in zip(text, numbers, strict=True)])
    label = f"{source}, sheet {name!r}"
    top = _first_rows(grid, SAMPLE_ROWS + (header_line or 0))
    layout = arrange(top, label, decimal=decimal, header_line=header_line, missing=missing, columns=columns)
    grid.columns = list(layout.names)
    grid = grid.with_columns(
        _settle(column, flag, decimal)
        for column, flag in zip(grid, flags, strict=True)
        if fold(column.name) not in keys
    )
    lines = range(layout.skip_lines + 1, grid.height + 1)
    return Table(grid.slice(layout.skip_lines), label, lines, "row", [*notes, *layout.notes]), layout


@by_any_name
def _settle(column: pl.Series, flags: pl.Series, decimal: str | None) -> pl.Series:
    """Spell the sheet's own numbers so that, unlike typed text, 1.234 cannot be taken for thousands."""
    if decimal == ",":
        spelt = column.str.replace(".", ",", literal=True)
    else:
        spelt = column.str.replace(r"^(-?\d+\.\d{3})$", "${1}0")
    return spelt.zip_with(flags.is_not_null(), column)


def _first_rows(grid: pl.DataFrame, count: int = SAMPLE_ROWS) -> Iterator[Row]:
    """The top of ``grid``, numbered as the spreadsheet numbers it."""
    for number, row in enumerate(grid.head(count).iter_rows(), 1):
        yield number, [cell or "" for cell in row]


def _load(book: Any, name: str, dtype: str, rows: int | None = None) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)


def _only_table(book: Any, source: str) -> str:
    """The one visible sheet with rows of values. Sheets of notes, and empty ones, do not count."""
    names: list[str] = book.sheet_names
    if len(names) == 1:
        return names[0]
    tables = []
    for name in names:
        sheet = _load(book, name, "string")
        rows = (row for _, row in _first_rows(sheet.to_polars()))
        if sheet.visible == "visible" and any(sum(map(cells.is_value, row)) > 1 for row in rows):
            tables.append(name)
    if len(tables) != 1:
        raise InputError(f"{source} has the sheets {listing(tables or names)}. Choose one with --sheet.")
    return tables[0]


def _restore(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Undo what reading as text does: nine decimals at most, a date for every time, and midnight for every date."""
    text = _without_day_zero(text)
    if text.str.ends_with(" 00:00:00").sum() == text.str.contains(r" \d\d:\d\d:\d\d").sum():
        text = text.str.strip_suffix(" 00:00:00")
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)


def _without_day_zero(text: pl.Series) -> pl.Series:
    """A time of day is stored as a moment of the day from which the workbook counts."""
    days = text.str.extract(r"^(\d{4}-\d\d-\d\d) \d\d:").drop_nulls()
    # Earlier dates can only be typed text, and then so is this one.
    if days.min() == "1899-12-31":
        return text.str.strip_prefix("1899-12-31 ")
    # Some workbooks count from 1904, which in the others is a true date.
    if days.max() == days.min() == "1904-01-01" and text.str.ends_with(" 00:00:00").sum() < len(days):
        return text.str.strip_prefix("1904-01-01 ")
    return text
