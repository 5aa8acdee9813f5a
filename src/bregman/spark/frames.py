"""Spark DataFrames on the driver, and their Arrow batches on the executors."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from bregman.errors import InputError

# How much a task takes on at once. Spark's own batches are too small to be worth a call each.
CHUNK_ROWS = 1 << 17
CHUNK_BYTES = 64 << 20


def column_types(data: object, name: str) -> dict[str, types.DataType]:
    """The type of each column of a DataFrame."""
    if not isinstance(data, DataFrame):
        raise InputError(f"{name} must be a Spark DataFrame, not a {type(data).__name__}.")
    if data.isStreaming:
        raise InputError(f"{name} is a stream. Pass its batches, with foreachBatch.")
    for column, count in Counter(data.columns).most_common(1):
        if count > 1:
            raise InputError(f"{count} columns of {name} are called {column!r}. Give each a name of its own.")
    return {field.name: field.dataType for field in data.schema}


def literally(name: str) -> Column:
    """The column with this name, even if Spark would take a dot in it for a path."""
    return functions.col("`" + name.replace("`", "``") + "`")


def numbered(names: Iterable[str]) -> list[Column]:
    """These columns renamed to their positions, where no user's name can clash with one of ours."""
    return [literally(name).alias(str(position)) for position, name in enumerate(names)]


def restored(names: list[str], replaced: Iterable[str]) -> list[Column]:
    """Undo `numbered`, leaving out the columns that results will replace. Spark's names ignore case."""
    gone = {name.lower() for name in replaced}
    return [functions.col(str(at)).alias(name) for at, name in enumerate(names) if name.lower() not in gone]


def in_utc(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Timestamps in UTC. They come in the session's zone, which may have a name that only Java knows."""
    zoned = pa.types.is_timestamp(column.type) and column.type.tz
    return column.cast(pa.timestamp(column.type.unit, "UTC")) if zoned else column


def chunks(batches: Iterable[pa.RecordBatch], whole: str | None = None) -> Iterator[pa.Table]:
    """Gather batches into tables of a bounded size, never cutting a run of equal values in column ``whole``."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        if rows >= CHUNK_ROWS or size >= CHUNK_BYTES:
            cut = 0 if whole is None else _leading(batch[whole], held[-1][whole][-1])
            if cut < len(batch):
                yield pa.Table.from_batches([*held, batch[:cut]])
                held, rows, size, batch = [], 0, 0, batch[cut:]
        if len(batch):
            held.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
    if held:
        yield pa.Table.from_batches(held)


def _leading(values: pa.Array, value: pa.Scalar) -> int:
    """How many of the sorted ``values`` equal ``value``, which is no greater than any of them."""
    return int(values.to_pylist().count(value.as_py()))
