"""Writing a table in the format that its name calls for."""

import errno
import gzip
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import polars as pl

from bregman.errors import FileError
from bregman.io.atomic import PathLike, replacing
from bregman.tables import cells
from bregman.tables.columns import by_any_name
from bregman.tables.numbers import is_text

# Other formats' names would mislead whoever opens the file. Any further name gets CSV.
_UNWRITTEN = re.compile(
    r"\.(xls[xmb]?|ods|jsonl?|ndjson|feather|arrow|ipc|html?|zip|bz2|xz|zst|pkl|npy|npz)$"
)
_BATCH_ROWS = 200_000


def check_table_name(path: PathLike) -> None:
    """Refuse a name that promises a format which `write_table` does not write."""
    if unwritten := _UNWRITTEN.search(Path(path).name.lower().removesuffix(".gz")):
        raise FileError(
            f"Cannot write {os.fspath(path)} as {unwritten[0]}. "
            "End the name in .csv, .tsv, .csv.gz or .parquet."
        )


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Replace ``path`` with ``frame``: Parquet, TSV or CSV by its ending, and packed if that is ``.gz``.

    In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe before it, which
    `read_table` takes off again. NaN is written as an empty cell.
    """
    check_table_name(path)
    if not is_parquet(path):
        frame = for_spreadsheets(frame, path)
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            if is_parquet(path):
                # As pandas and Spark do. It takes half the time of Polars' own choice, for slightly larger files.
                frame.write_parquet(file, compression="snappy")
            else:
                starts = range(0, frame.height or 1, _BATCH_ROWS)
                write_text((frame.slice(start, _BATCH_ROWS) for start in starts), path, file)
        except (pl.exceptions.PolarsError, OSError) as error:
            # Polars gives the system's error code only in its message.
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
            if isinstance(error, OSError):
                raise
            raise OSError(errno.EIO, str(error).splitlines()[0]) from error


def is_parquet(path: PathLike) -> bool:
    """Whether the name calls for Parquet."""
    return Path(path).name.lower().endswith((".parquet", ".pq"))


def write_text(frames: Iterable[pl.DataFrame], path: PathLike, file: BinaryIO) -> None:
    """Write a table's parts to ``file``, with the separator and the packing that the name ``path`` calls for."""
    name = Path(path).name.lower()
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    packed = name.endswith(".gz")
    with gzip.GzipFile("", "wb", 3, file, mtime=0) if packed else nullcontext(file) as sink:
        for text in as_text(frames, separator):
            sink.write(text)


def as_text(frames: Iterable[pl.DataFrame], separator: str = ",") -> Iterator[bytes]:
    """The lines of each part of a table, with the header before the first."""
    for index, frame in enumerate(frames):
        # A row of one empty cell would be a blank line, which readers pass over.
        empty, text = "NaN" if frame.width == 1 else "", io.BytesIO()
        frame.write_csv(text, separator=separator, include_header=not index, null_value=empty)
        yield text.getvalue()


def for_spreadsheets(frame: pl.DataFrame, path: PathLike) -> pl.DataFrame:
    """``frame`` with plain cells, none of which can run as a formula."""
    columns = {}
    for column in frame:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise FileError(
                f"Cannot write column {column.name!r} to {os.fspath(path)}: CSV has no place for "
                f"{column.dtype}. End the name in .parquet."
            )
        columns[cells.escape(column.name)] = _plain(column)
    return pl.DataFrame(columns)


@by_any_name
def _plain(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype == pl.Duration:
        column = column.dt.to_string("iso")
    if isinstance(column.dtype, pl.Datetime) and not column.dt.nanosecond().max():
        return column.dt.to_string("%Y-%m-%d %H:%M:%S" + "%:z" * bool(column.dtype.time_zone))
    if not is_text(column):
        return column
    text = column.cast(pl.String)
    hazard = text.str.contains(cells.HAZARD)
    if not hazard.any():
        return text
    return ("'" + text).zip_with((hazard & ~text.str.contains(cells.HARMLESS)).fill_null(False), text)
