"""Writing predictions as they come, in constant memory."""

import gzip
import io
import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from bregman.errors import InputError
from bregman.files.atomic import PathLike, replacing
from bregman.files.cells import HAZARD, escape

_PART_CELLS = 1 << 21


def write(batches: Iterator[dict[str, Any]], path: PathLike | None) -> None:
    """Write batches of columns to a file in the format that its name calls for, or as CSV to standard output."""
    frames = _frames(batches)
    if path is None:
        for text in _as_text(frames, ","):
            sys.stdout.write(text)
            sys.stdout.flush()
        return
    name = Path(path).name.lower()
    with replacing(path) as draft:
        if name.endswith((".parquet", ".pq")):
            _write_parquet(frames, draft)
            return
        separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
        with draft.open("wb") as file, _packing(file, name) as sink:
            for text in _as_text(frames, separator):
                sink.write(text.encode())


def _packing(file: io.BufferedWriter, name: str) -> io.BufferedIOBase:
    return gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) if name.endswith(".gz") else file


def _frames(batches: Iterator[dict[str, Any]]) -> Iterator[pl.DataFrame]:
    names = None
    for batch in batches:
        if list(batch) != (names := names or list(batch)):
            raise InputError("Only some of the files are Vowpal Wabbit's, with tags. Predict those apart.")
        types = {
            name: pl.String if isinstance(values, list) else pl.Float64 for name, values in batch.items()
        }
        yield pl.DataFrame(batch, types, nan_to_null=True)
    if names is None:
        yield pl.DataFrame(schema={"prediction": pl.Float64})


def _as_text(frames: Iterator[pl.DataFrame], separator: str) -> Iterator[str]:
    for index, frame in enumerate(frames):
        # A row of one empty cell would be a blank line, which readers pass over.
        empty = "NaN" if frame.width == 1 else ""
        texts = (column for column in frame if column.dtype == pl.String)
        safe = frame.with_columns(column.replace(_escapes(column)) for column in texts)
        yield safe.write_csv(separator=separator, include_header=not index, null_value=empty)


def _escapes(column: pl.Series) -> dict[str, str]:
    """What to write for each text that a spreadsheet would run as a formula."""
    return {text: escape(text) for text in column.filter(column.str.contains(HAZARD)).unique()}


def _write_parquet(frames: Iterator[pl.DataFrame], draft: Path) -> None:
    """Polars cannot add to a Parquet file, so parts are written and then joined."""
    with tempfile.TemporaryDirectory(dir=draft.parent, prefix=draft.name) as folder:
        parts: list[Path] = []
        for first in frames:
            more = _PART_CELLS // (max(first.height, 1000) * first.width)
            content = io.BytesIO()
            pl.concat([first, *itertools.islice(frames, more)]).write_parquet(content)
            parts.append(Path(folder) / f"{len(parts)}.parquet")
            parts[-1].write_bytes(content.getbuffer())
        if len(parts) == 1:
            shutil.copyfile(parts[0], draft)
        else:
            pl.scan_parquet(parts, glob=False).sink_parquet(draft)
