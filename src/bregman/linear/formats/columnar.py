"""Parquet files and workbooks, which come as frames."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from bregman.errors import FileError
from bregman.files import numbers
from bregman.files.columns import Place
from bregman.files.streams import Source
from bregman.files.tables import read_table
from bregman.linear.formats.blocks import Block, Request
from bregman.linear.frames import Frame, as_text
from bregman.linear.schema import LABEL, Schema, reserve
from bregman.linear.settings import Settings

_BATCH_CELLS = 1 << 20

log = logging.getLogger("bregman.linear")


def read(source: Source, request: Request, settings: Settings, schema: Schema) -> Iterator[Block]:
    """The blocks of a Parquet file or a workbook."""
    with contextlib.ExitStack() as stack:
        file = source.seekable() if source.format == "parquet" else None
        if file is None:
            # Both formats keep their index at the end.
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            file = stack.enter_context(Path(folder, "copy").open("w+b"))
            file.writelines(source.raw_blocks())
            file.seek(0)
        frames = (
            _parquet(file, source.name)
            if source.format == "parquet"
            else _workbook(file, source.name, request)
        )
        for frame, place in frames:
            block = _block(frame, place, source.name, request, settings, schema)
            schema = block.schema
            yield block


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


def _workbook(file: BinaryIO, name: str, request: Request) -> Iterator[tuple[pl.DataFrame, Place]]:
    try:
        table = read_table(
            file.name, sheet=request.sheet, decimal=request.decimal, header_line=request.header_line
        )
    except FileError as error:
        raise FileError(str(error).replace(file.name, name)) from error
    for note in table.notes:
        log.info("%s", note.replace(file.name, name))
    yield table.frame, lambda row: table.place(row).replace(file.name, name)


def _block(
    frame: pl.DataFrame, place: Place, name: str, request: Request, settings: Settings, schema: Schema
) -> Block:
    columns = frame.get_columns()
    reserved = reserve(frame.columns, request.target, request.weight, name)
    learning = request.target is not None
    data = Frame(columns, settings, schema, learning=learning, reserved=reserved, source=name, place=place)
    targets, weights, labels = np.full(data.size, np.nan), np.ones(data.size), pl.Series([None])
    for position, role in reserved.items():
        column = columns[position]
        if role == LABEL and settings.classifies:
            text = as_text(column)
            labels = (
                column.set(numbers.is_missing(text), None)
                if column.dtype.is_numeric()
                else text.set(numbers.is_missing(text), None)
            )
            targets = text.rank("dense").fill_null(0).to_numpy().astype(np.float64)
        else:
            values = numbers.as_numbers(column, place).cast(pl.Float64).to_numpy()
            (targets if role == LABEL else weights)[:] = values
    return Block(data.schema, place, targets, labels.item, weights, data.faults, data.chunks)
