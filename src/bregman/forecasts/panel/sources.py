"""The user's tables, each with the places of its rows, and the way back to the library that made them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.tables.columns import Place
from bregman.tables.frames import Frame


@dataclass(frozen=True)
class Located:
    """A table, what messages call it, and where each of its rows was written.

    ``index_names`` are the columns that were the levels of a pandas index. The user never wrote the ``added`` ones.
    """

    table: pl.DataFrame
    source: str
    place: Place
    index_names: Sequence[str] = ()
    added: Sequence[str] = ()

    def take(self, rows: NDArray[np.int64]) -> "Located":
        """Some of the rows, which keep their places."""
        return replace(self, table=self.table[rows], place=through(self.place, rows))


def tables_in(data: Any) -> list[Any]:
    """One table, or each of a list of them."""
    several = isinstance(data, list | tuple) and not isinstance(data[0], Mapping)
    return list(data) if several else [data]


def as_frame(table: Any) -> Frame:
    """A frame in which each level of a pandas MultiIndex is a column, named or not."""
    levels = table.index.nlevels if hasattr(table, "iloc") else 1
    return Frame(table, whole_index=levels > 1)


def located(frame: Frame, label: str | None = None, *, may_be_empty: bool = False) -> Located:
    """``frame`` with its places. A ``label`` tells it from other frames, if it came from no file."""
    source, place = frame.source, frame.place
    if label and source == "The table":
        source, place = label, partial(_labelled, label, place)
    if frame.polars.is_empty() and not may_be_empty:
        raise InputError(f"{source} has no rows.")
    return Located(frame.polars, source, place, frame.index_names)


def within_sentence(place: str) -> str:
    """A table's name or a place in it, where it does not start a sentence."""
    return f"t{place[1:]}" if place.startswith("The table") else place


def through(place: Place, rows: NDArray[np.int64]) -> Place:
    """The places of a table whose row i is ``rows[i]`` of the one that ``place`` describes."""
    return partial(_through, place, rows)


def end_to_end(places: Sequence[Place], starts: NDArray[np.int64]) -> Place:
    """The places of stacked tables, which begin at the rows ``starts``."""
    return partial(_end_to_end, places, starts)


def _through(place: Place, rows: NDArray[np.int64], row: int) -> str:
    return place(int(rows[row]))


def _end_to_end(places: Sequence[Place], starts: NDArray[np.int64], row: int) -> str:
    part = int(np.searchsorted(starts, row, side="right")) - 1
    return places[part](int(row - starts[part]))


def _labelled(label: str, place: Place, row: int) -> str:
    return f"{label}, {place(row)}"


@dataclass(frozen=True)
class Library:
    """A data frame library other than Polars, and the time zones of the columns that came from it."""

    backend: Any
    zones: dict[str, str]

    @classmethod
    def of(cls, frame: Frame) -> "Library | None":
        return None if frame.backend is None else cls(frame.backend, frame.zones)

    def convert(self, table: pl.DataFrame) -> Any:
        """``table`` as a frame of this library. Polars' own conversion would need PyArrow."""
        import narwhals as nw

        columns = {}
        for column in table:
            values = column.to_numpy()
            own = nw.new_series(
                column.name, column.to_list() if values.dtype == object else values, backend=self.backend
            )
            if getattr(column.dtype, "time_zone", None):
                own = own.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zones.get(column.name, "UTC"))
            columns[column.name] = own.fill_nan(None) if own.dtype.is_float() else own
        return nw.from_dict(columns).to_native()
