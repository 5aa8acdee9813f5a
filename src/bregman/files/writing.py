"""Writing a table in the format that its name calls for."""

import errno
import os
import re
from pathlib import Path

import polars as pl

from bregman.errors import FileError
from bregman.files import cells
from bregman.files.atomic import PathLike, replacing
from bregman.files.numbers import is_text

_PARQUET = (".parquet", ".pq")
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
    name = Path(path).name.lower()
    if not name.endswith(_PARQUET):
        frame = _for_spreadsheets(frame, path)
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            if name.endswith(_PARQUET):
                frame.write_parquet(file)
            elif name.endswith(".gz"):
                import gzip

                with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                    for start in range(0, frame.height or 1, _BATCH_ROWS):
                        rows = frame.slice(start, _BATCH_ROWS)
                        packed.write(rows.write_csv(separator=separator, include_header=not start).encode())
            else:
                frame.write_csv(file, separator=separator)
        except (pl.exceptions.PolarsError, OSError) as error:
            # Polars gives the system's error code only in its message.
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
            if isinstance(error, OSError):
                raise
            raise OSError(errno.EIO, str(error).splitlines()[0]) from error


def _for_spreadsheets(frame: pl.DataFrame, path: PathLike) -> pl.DataFrame:
    columns = {}
    for column in frame:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise FileError(
                f"Cannot write column {column.name!r} to {os.fspath(path)}: CSV has no place for "
                f"{column.dtype}. End the name in .parquet."
            )
        columns[cells.escape(column.name)] = _plain(column)
    return pl.DataFrame(columns)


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
