"""Writing predictions as they come, in constant memory."""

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
from bregman.io import write as writing
from bregman.io.atomic import PathLike, descriptor_of, replacing

_PART_CELLS = 1 << 21


def write(batches: Iterator[dict[str, Any]], path: PathLike | None) -> None:
    """Write batches of columns to a file in the format that its name calls for, or as CSV to standard output."""
    frames = _frames(batches)
    plain = (writing.for_spreadsheets(frame, path or "standard output") for frame in frames)
    if path is None or descriptor_of(path) == 1:
        for text in writing.as_text(plain):
            sys.stdout.write(text.decode())
            sys.stdout.flush()
        return
    with replacing(path) as draft:
        if writing.is_parquet(path):
            _write_parquet(frames, draft)
        else:
            with draft.open("wb") as file:
                writing.write_text(plain, path, file)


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
