"""Parquet files and workbooks, which come as frames."""

import contextlib
import logging
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from bregman.errors import FileError, InputError
from bregman.io.read import Table, read_table
from bregman.io.source import Source
from bregman.linear.features.frames import (
    FrameRows,
    as_text,
    blanked,
    role_as_in_a_file,
    role_by_type,
    truths_as_digits,
)
from bregman.linear.features.pairing import rows_of
from bregman.linear.features.schema import LABEL, FeatureSchema, select
from bregman.linear.labels import Labels
from bregman.linear.leaks import SAMPLE_ROWS
from bregman.linear.readers.blocks import ParsedBlock, ReadOptions
from bregman.linear.readers.footers import is_lone_total, note_skipped
from bregman.linear.settings import ModelSettings
from bregman.tables import numbers
from bregman.tables.columns import Place, by_any_name, inert

_BATCH_CELLS = 1 << 20

log = logging.getLogger("bregman.linear")


def read(
    source: Source, request: ReadOptions, settings: ModelSettings, schema: FeatureSchema, labels: Labels
) -> Iterator[ParsedBlock]:
    """The blocks of a Parquet file or a workbook."""
    with contextlib.ExitStack() as stack:
        file = source.seekable() if source.format == "parquet" else None
        if file is None:
            # Both formats keep their index at the end.
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            file = stack.enter_context(Path(folder, "copy").open("w+b"))
            file.writelines(source.raw_blocks())
            file.seek(0)
        typed = source.format == "parquet"
        if typed and request.columns:
            raise InputError(f"{source.name} is Parquet, which names its own columns. Leave out --columns.")
        frames = (
            _parquet(file, source.name) if typed else _workbook(file, source.name, request, settings, schema)
        )
        for frame, place in frames:
            reserved = request.reserve(frame.columns, source.name)
            columns = blanked(frame.get_columns(), schema.missing, reserved, labels)
            data = FrameRows(
                columns,
                settings,
                schema,
                learning=request.learns,
                reserved=reserved,
                source=source.name,
                place=place,
                judge=role_by_type if typed else role_as_in_a_file,
            )
            block = _block(data, {role: inert(columns[at]) for at, role in reserved.items()}, place, settings)
            if not typed:
                block.decimal = request.decimal
            schema = block.schema
            yield block


def _without_total(table: Table, place: Place) -> Table:
    """Drop a total that reading has kept, because it stands in a column of text."""
    firsts, last = inert(table.frame.to_series(0)).cast(pl.String), table.frame.height - 1
    if last < 1 or not is_lone_total(firsts[last] or "", lambda: int((firsts == firsts[last]).sum())):
        return table
    note_skipped(place(last), firsts[last])
    return replace(table, frame=table.frame.head(last), lines=table.lines[:last])


def _parquet(file: BinaryIO, name: str) -> Iterator[tuple[pl.DataFrame, Place]]:
    try:
        table = pl.scan_parquet(file, glob=False)
        step, total = (
            max(_BATCH_CELLS // max(len(table.collect_schema()), 1), 1),
            table.select(pl.len()).collect().item(),
        )
        for first in range(0, total, step):
            yield table.slice(first, step).collect(), _rows_from(name, first + 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FileError(f"{name} is a truncated or damaged Parquet file. Write it again.") from error


def _rows_from(name: str, first: int) -> Place:
    return lambda row: f"{name}, row {first + row}"


def _workbook(
    file: BinaryIO, name: str, request: ReadOptions, settings: ModelSettings, schema: FeatureSchema
) -> Iterator[tuple[pl.DataFrame, Place]]:
    # As text, 1.10 stays apart from 1.1, and labels keep the spellings of "no value", which may be classes.
    patterns = [*settings.categories, *settings.text]
    text = [*schema.categories, *schema.texts, *patterns]
    if request.target and settings.classifies:
        text.append(request.target.name)
    if request.target and any(re.search(r"[*?[]", pattern) for pattern in patterns):
        # A pattern needs the names first, and any decimal mark will do for those.
        names = _sheet(file, name, replace(request, decimal="."), text).frame.columns
        text += select(names, patterns, "categories")
    table = _sheet(file, name, request, text)
    for note in table.notes:
        log.info("%s", note.replace(file.name, name))
    table = _without_total(table, lambda row: table.place(row).replace(file.name, name))
    if request.target is None:
        table = _with_empty_rows(table, file)
    yield table.frame, lambda row: table.place(row).replace(file.name, name)


def _sheet(file: BinaryIO, name: str, request: ReadOptions, text: Sequence[str]) -> Table:
    try:
        return read_table(
            file.name,
            text=text,
            sheet=request.sheet,
            decimal=request.decimal,
            header_line=request.header_line,
            missing=request.missing,
            columns=request.columns,
        )
    except FileError as error:
        raise FileError(str(error).replace(file.name, name)) from error


def _with_empty_rows(table: Table, file: BinaryIO) -> Table:
    """Put back the rows that reading drops, so that the predictions line up with the sheet."""
    import fastexcel

    filled = table.lines
    first = filled[0]
    if first > 2:
        book = fastexcel.read_excel(file.read())
        name = next(name for name in book.sheet_names if table.source.endswith(f", sheet {name!r}"))
        above = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=first - 1, dtypes="string")
        rows = enumerate(above.to_polars().iter_rows(), 1)
        first = 1 + max((line for line, row in rows if any(cell and cell.strip() for cell in row)), default=0)
    lines = range(first, filled[-1] + 1)
    sources = pl.repeat(None, len(lines), dtype=pl.Int64, eager=True)
    sources = sources.scatter(np.asarray(filled) - first, np.arange(table.frame.height))
    return replace(
        table, frame=pl.DataFrame([_gather(column, sources) for column in table.frame]), lines=lines
    )


@by_any_name
def _gather(column: pl.Series, rows: pl.Series) -> pl.Series:
    return column.gather(rows)


def _block(
    data: FrameRows, columns: dict[int, pl.Series], place: Place, settings: ModelSettings
) -> ParsedBlock:
    """``columns`` has the target's and the weights' columns, by role."""
    targets, weights, labels = np.full(data.size, np.nan), np.ones(data.size), pl.Series([None])
    for role, column in columns.items():
        if role == LABEL and settings.classifies:
            text = as_text(column)
            labels = column if column.dtype.is_float() or column.dtype.is_integer() else text
            targets = text.rank("dense").fill_null(0).to_numpy().astype(np.float64)
        else:
            (targets if role == LABEL else weights)[:] = (
                numbers.as_numbers(truths_as_digits(column), place).cast(pl.Float64).to_numpy()
            )
    block = ParsedBlock(
        data.schema, place, targets, labels.item, weights, data.faults, partial(rows_of, list(data.pieces()))
    )
    rows = np.arange(min(data.size, SAMPLE_ROWS))
    block.sample = lambda: (data.sample(rows), (labels if settings.classifies else targets)[rows])
    return block
