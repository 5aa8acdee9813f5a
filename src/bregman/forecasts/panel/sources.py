"""The user's tables, each with the places of its rows, and the way back to the library that made them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.tables.columns import Place
from bregman.tables.frames import Frame, is_table


@dataclass(frozen=True)
class Located:
    """A table, what messages call it, and where each of its rows was written.

    Attributes
    ----------
    index_names, added
        The columns that were the levels of a pandas index, and those that the user never wrote.
    model : str or None
        The name that the user has given to the table's forecaster.
    starts
        The first row of each table that this one was made of.
    across
        If the user's table had its dates across the columns, the names of all those columns.
    notes
        What was set aside or taken for something else.
    """

    table: pl.DataFrame
    source: str
    place: Place
    index_names: Sequence[str] = ()
    added: Sequence[str] = ()
    model: str | None = None
    starts: Sequence[int] = (0,)
    across: Sequence[str] = ()
    notes: Sequence[str] = ()

    def take(self, rows: NDArray[np.int64]) -> "Located":
        """Some of the rows, in order. They keep their places."""
        starts = np.searchsorted(rows, self.starts).tolist()
        return replace(self, table=self.table[rows], place=through(self.place, rows), starts=starts)

    def where(self, kept: pl.Series) -> "Located":
        """The rows that are flagged as ``kept``."""
        return self if kept.all() else self.take(np.flatnonzero(kept.to_numpy()))

    def adding(self, name: str, values: pl.Series | str) -> "Located":
        """The table with a column that the user never wrote."""
        return replace(
            self, table=self.table.with_columns(pl.lit(values).alias(name)), added=(*self.added, name)
        )

    def noting(self, notes: Sequence[str]) -> "Located":
        return replace(self, notes=[*self.notes, *notes])

    def origins(self) -> NDArray[np.int32]:
        """For each row, the number of the table that it came from."""
        heights = np.diff([*self.starts, len(self.table)])
        return np.repeat(np.arange(len(self.starts), dtype=np.int32), heights)


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """A table of ``columns``. Given a list, Polars would invent a name for an unnamed index."""
    return pl.DataFrame({column.name: column for column in columns})


def located_tables(data: Any) -> tuple[Frame, list[Located]]:
    """One table, a list of them, or a dict that has either by model; after the frame of the first."""
    by_model = isinstance(data, Mapping) and data and all(map(_are_tables, data.values()))
    named = data.items() if by_model else [(None, data)]
    pairs = [(key, table) for key, own in named for table in (own if _is_list(own) else [own])]
    frames, tables = [as_frame(table) for _, table in pairs], []
    for number, ((key, _), frame) in enumerate(zip(pairs, frames, strict=True), 1):
        label = f"Table {key!r}" if by_model else f"Table {number}" if len(frames) > 1 else None
        tables.append(replace(located(frame, label), model=str(key) if by_model else None))
    return frames[0], tables


def _is_list(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and not isinstance(data[0], Mapping)


def _are_tables(data: Any) -> bool:
    first = data[0] if _is_list(data) else data
    return not isinstance(first, Mapping | list) and is_table(first)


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
    # The columns whose names are no text, such as dates, by their names as text.
    labels: dict[str, Any]

    @classmethod
    def of(cls, frame: Frame) -> "Library | None":
        return None if frame.backend is None else cls(frame.backend, frame.zones, frame.labels)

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
        native = nw.from_dict(columns).to_native()
        return native.rename(columns=self.labels) if self.labels else native
