"""The caller's table, whatever library made it: columns come out as Polars series, results go back in kind."""

import sys
import zoneinfo
from collections.abc import Mapping
from datetime import timezone, tzinfo
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.errors import InputError
from bregman.tables.alignment import DATED
from bregman.tables.columns import Place, row_number
from bregman.tables.table import Table
from bregman.tables.table import is_table as is_table

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    class _HasColumns(Protocol):
        @property
        def columns(self) -> Any: ...

    # The caller's type of frame, in which results go back. Input of no such type gives a Polars frame.
    FrameT = TypeVar("FrameT", bound=_HasColumns, default=pl.DataFrame)


def eager(data: Any) -> Any:
    """A mapping of columns, a list of rows by name, a lazy frame or a file's table, as a data frame.

    Anything else comes back as it is.
    """
    if isinstance(data, Table):
        return data.frame
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, Mapping):
        return _from_python({str(name): column for name, column in data.items()})
    return _from_python(data) if isinstance(data, list) and is_table(data) else data


def _from_python(data: Any) -> pl.DataFrame:
    try:
        frame = pl.DataFrame(_with_nulls(data), strict=False, infer_schema_length=None)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise InputError(
            f"The columns of a table must be of one length and each of one type: {error}"
        ) from None
    # Among text, pandas marks a missing cell with NaN, which Polars has just spelt out.
    for name in (column.name for column in frame if column.dtype == pl.String and "NaN" in column):
        cells = data[name] if isinstance(data, Mapping) else [row.get(name) for row in data]
        spelt = pl.Series([isinstance(cell, float) for cell in cells]) & (frame[name] == "NaN")
        frame = frame.with_columns(frame[name].set(spelt, None))
    return frame


def _with_nulls(data: Any) -> Any:
    """Columns or rows with None for pandas' NA and NaT, which ``to_dict`` leaves in them."""
    if (pandas := sys.modules.get("pandas")) is None:
        return data
    marks = {type(pandas.NA), type(pandas.NaT)}

    def cleaned(part: Any) -> Any:
        if isinstance(part, Mapping) and not marks.isdisjoint(map(type, part.values())):
            return dict(zip(part, cleaned(list(part.values())), strict=True))
        if isinstance(part, list | tuple) and not marks.isdisjoint(map(type, part)):
            return [None if type(cell) in marks else cell for cell in part]
        return part

    if isinstance(data, Mapping):
        return {name: cleaned(column) for name, column in data.items()}
    return [cleaned(row) for row in data]


class Frame:
    """The columns of whatever `eager` takes, or of any frame that Narwhals can read.

    A level of a pandas index counts as a column if it has a name or holds dates. With ``whole_index``, so
    does any level but a lone one of numbers, under a name that `columns.is_index` knows.

    Attributes
    ----------
    polars : polars.DataFrame
        The columns. A foreign frame's times with a zone are in UTC.
    zoned : dict
        Those columns of times, as they were.
    zones : dict
        The names of their zones, where those are known.
    index_names : list of str
        The columns that came from the index.
    """

    _table: Table | None = None

    def __init__(self, data: Any, *, whole_index: bool = False) -> None:
        self._foreign: Any = None
        self.zoned: dict[str, Any] = {}
        self.zones: dict[str, str] = {}
        self.index_names: list[str] = []
        if isinstance(data, str | PathLike):
            raise InputError(
                f"Cannot read this {type(data).__name__} as a table. Read the file first, as with polars.read_csv."
            )
        if isinstance(data, Table):
            self._table = data
        data = _from_python(data) if isinstance(data, list) else eager(data)
        if isinstance(data, pl.DataFrame):
            self.polars = data.clone()
            return
        import narwhals as nw

        try:
            self._foreign = nw.from_native(data, eager_only=True).clone()
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot read this {type(data).__name__} as a table: {error}") from None
        columns = {_plain_name(name): self._foreign.get_column(name) for name in self._foreign.columns}
        index = nw.maybe_get_index(self._foreign)
        levels = [] if index is None else index.names
        for level, name in enumerate(levels):
            values = index.get_level_values(level)  # type: ignore[union-attr]
            if name is None and whole_index and (values.dtype.kind not in "iuf" or len(levels) > 1):
                name = f"__index_level_{level}__"
            if name is None and values.inferred_type in DATED:
                name = "timestamp"
            if name is not None and str(name) not in columns:
                self.index_names.append(str(name))
                columns[str(name)] = nw.from_native(values.to_series(), series_only=True)
        self.polars = pl.DataFrame([_to_polars(name, column) for name, column in columns.items()])
        zoned = (name for name, dtype in self.polars.schema.items() if getattr(dtype, "time_zone", None))
        self.zoned = {name: columns[name] for name in zoned}
        self.zones = {name: zone for name, column in self.zoned.items() if (zone := _zone_name(column))}

    @property
    def source(self) -> str:
        """What messages call the table, at the start of a sentence."""
        return self._table.source if self._table else "The table"

    @property
    def place(self) -> Place:
        """Says where a row came from."""
        return self._table.place if self._table else row_number

    @property
    def labels(self) -> dict[str, Any]:
        """The names of columns that are no text, by what they are called in ``polars``."""
        names = () if self._foreign is None else self._foreign.columns
        return {str(name): name for name in names if not isinstance(name, str | tuple)}

    @property
    def backend(self) -> Any:
        """Narwhals' name for the library that made the table, or None for Polars."""
        return None if self._foreign is None else self._foreign.implementation

    def with_columns(self, columns: dict[str, Array]) -> Any:
        """The table and ``columns``, in which NaN is a missing value."""
        if self._foreign is None:
            return self.polars.with_columns(self.like(columns))
        import narwhals as nw

        backend = self._foreign.implementation
        added = (
            nw.new_series(name, values, backend=backend).fill_nan(None) for name, values in columns.items()
        )
        return self._foreign.with_columns(*added).to_native()

    def like(self, columns: dict[str, Array]) -> Any:
        """A table of the same kind, and the same index, with only ``columns``."""
        if self._foreign is None:
            return pl.DataFrame(columns, nan_to_null=True)
        import narwhals as nw

        table = (
            nw.from_dict(columns, backend=self._foreign.implementation)
            .select(nw.all().fill_nan(None))
            .to_native()
        )
        if (index := nw.maybe_get_index(self._foreign)) is not None:
            table.index = index
        return table


def _plain_name(label: Any) -> str:
    """Under two levels of pandas columns, ``frame["y"] = ...`` makes the label ("y", "")."""
    alone = isinstance(label, tuple) and all(level == "" for level in label[1:])
    return str(label[0] if alone else label)


def _pandas_zone(column: Any) -> tzinfo | None:
    """The zone of a column of pandas. Narwhals does not take it for times if that zone came from dateutil."""
    return getattr(getattr(column.to_native(), "dtype", None), "tz", None)


def _zone_name(column: Any) -> str | None:
    if (name := getattr(column.dtype, "time_zone", None)) or (zone := _pandas_zone(column)) is None:
        return name
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    # dateutil shows a zone as tzfile('/usr/share/zoneinfo/Asia/Tokyo').
    name = str(zone).removeprefix("tzfile('").removesuffix("')").rpartition("zoneinfo/")[2]
    return name if name in zoneinfo.available_timezones() else None


def _to_polars(name: str, column: Any) -> pl.Series:
    """Polars' own conversion would need PyArrow."""
    import narwhals as nw

    missing, native = column.is_null().to_numpy(), column.to_native()
    if str(getattr(native, "dtype", "")).startswith("period"):
        return pl.Series(name, native.dt.to_timestamp().to_numpy())
    if _pandas_zone(column):
        column = nw.from_native(native.dt.tz_convert("UTC"), series_only=True)
    if isinstance(column.dtype, nw.Datetime):
        zone = column.dtype.time_zone
        naive = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zone else column
        times = pl.Series(naive.to_numpy().astype("datetime64[us]"))
        return (times.dt.replace_time_zone("UTC") if zone else times).alias(name)
    if (column.dtype.is_integer() or column.dtype.is_float()) and (
        values := column.to_numpy()
    ).dtype.kind in "iuf":
        return pl.Series(name, values, nan_to_null=True)
    cells = [None if gone else cell for cell, gone in zip(column.to_list(), missing, strict=True)]
    return pl.Series(name, [_plain(cell) for cell in cells], strict=False)


def _plain(cell: Any) -> Any:
    # A long double is its own ``item``.
    return (
        float(cell)
        if isinstance(cell, np.floating)
        else cell.item()
        if isinstance(cell, np.generic)
        else cell
    )
