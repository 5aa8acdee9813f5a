"""Which columns of a Spark DataFrame a linear model reads, and how their Arrow form becomes its input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import Column, functions, types
from scipy import sparse

from bregman.errors import InputError
from bregman.spark.frames import in_utc, literally
from bregman.tables.columns import listing, require_column


@dataclass(frozen=True)
class FeatureColumns:
    """Named columns, or else a single column that holds each row's vector."""

    names: list[str]
    form: str

    @classmethod
    def among(cls, columns: dict[str, types.DataType], vector: str | None) -> "FeatureColumns":
        """The column called ``vector`` or, without one, all of ``columns``."""
        if vector is not None:
            name = require_column(list(columns), vector, "features", "data")
            if not _form(columns[name]):
                raise InputError(
                    f"features names a column of vectors, but {name!r} holds {columns[name].simpleString()}. "
                    "To use ordinary columns, leave features out."
                )
            return cls([name], _form(columns[name]))
        if not columns:
            raise InputError("data has no column to take as a feature.")
        return cls(list(columns), "columns")

    def selected(self) -> list[Column]:
        """The columns in types that Arrow carries, named apart from any of the user's."""
        columns = [literally(name) for name in self.names]
        if self.form != "columns":
            columns = [functions.unwrap_udt(columns[0]) if self.form == "vector" else columns[0]]
        return [column.alias(f"feature{position}") for position, column in enumerate(columns)]

    def read(self, chunk: pa.Table) -> Any:
        """What `LinearModel` takes, from a chunk that has the `selected` columns."""
        if self.form == "columns":
            return pl.DataFrame(
                [pl.Series(name, in_utc(chunk[f"feature{k}"])) for k, name in enumerate(self.names)]
            )
        vectors = chunk["feature0"].combine_chunks()
        if vectors.null_count:
            raise InputError(f"Column {self.names[0]!r} has a null in place of a vector. Leave that row out.")
        lists = vectors.field("values") if self.form == "vector" else vectors
        lengths = lists.value_lengths().to_numpy().astype(np.int64)
        starts = np.append(0, lengths.cumsum())
        indices = np.arange(starts[-1]) - np.repeat(starts[:-1], lengths)
        width = int(lengths.max())
        if self.form == "vector":
            # Only the sparse vectors have a size and indices.
            sizes = vectors.field("size")
            are_sparse = sizes.is_valid().to_numpy(zero_copy_only=False)
            indices[np.repeat(are_sparse, lengths)] = vectors.field("indices").flatten().to_numpy()
            width = max(width, int(sizes.fill_null(0).to_numpy().max()))
        values = lists.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return sparse.csr_array((values, indices, starts), shape=(len(chunk), width))


def vector_columns(columns: dict[str, types.DataType]) -> list[str]:
    """The columns that hold Spark ML vectors, or arrays of numbers."""
    return [name for name, kind in columns.items() if _form(kind)]


def only_vector(columns: dict[str, types.DataType]) -> str:
    """The one column of vectors."""
    vectors = vector_columns(columns)
    if len(vectors) != 1:
        raise InputError(
            f"The model learnt from vectors, but {len(vectors)} of data's columns ({listing(list(columns))}) "
            'hold them. Name one with features="...".'
        )
    return vectors[0]


def _form(kind: types.DataType) -> str:
    if isinstance(kind, types.ArrayType) and isinstance(kind.elementType, types.NumericType):
        return "array"
    return "vector" if isinstance(kind, types.UserDefinedType) and kind.simpleString() == "vector" else ""
