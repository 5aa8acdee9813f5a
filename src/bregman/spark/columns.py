"""The columns of a DataFrame of forecasts: their roles on the driver, and their values in a task."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from bregman.errors import InputError
from bregman.forecasts.distributed.call import Share
from bregman.forecasts.options import Options
from bregman.forecasts.panel.labels import ESCAPES, SEPARATOR
from bregman.forecasts.panel.roles import Roles, candidates, find_roles, ignored_columns, parts
from bregman.io.cleaning import Table
from bregman.spark.frames import in_utc, literally, numbered
from bregman.tables import numbers
from bregman.tables.columns import Place, find_column, listing, require_column

# The series of the state's row for what all series share.
PANEL = "(all series)"

_NUMBERS = (types.NumericType, types.NullType)
_SAMPLE = 200
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Columns:
    """What a task needs to make a table from its rows.

    Attributes
    ----------
    kinds : dict
        The type of each of the input's columns.
    texts : list of str
        The columns that must not hold numbers as text, since a local call would take them for forecasters.
    pooled : bool
        Whether the series learn from one another.
    contexts : tuple of str
        The context columns.
    spaced : bool
        Whether the spacing of the times will say what a row may know.
    """

    kinds: dict[str, types.DataType]
    roles: Roles
    texts: list[str]
    pooled: bool
    contexts: tuple[str, ...]
    spaced: bool

    @classmethod
    def of(cls, kinds: dict[str, types.DataType], options: Options, *, resumed: bool) -> "Columns":
        """Find the columns' roles, and refuse those that tasks could not agree on."""
        names, pooled = list(kinds), options.pools
        roles = find_roles(names, options, "The table", needs_target=not resumed, resumed=resumed)
        if roles.series is None or roles.time is None:
            lacking = "time" if roles.series else "series"
            raise InputError(
                f"On Spark the table needs a {lacking} column, and none of {listing(names)} has a usual "
                f'name for one. Name it with {lacking}="...".'
            )
        if pooled and roles.horizon and not roles.cutoff and isinstance(kinds[roles.horizon], _NUMBERS):
            raise InputError(
                f"On Spark {options.method} needs a cutoff column beside the horizon column {roles.horizon!r}. "
                "Add one, or leave that column out with ignore."
            )
        free = (
            set() if options.forecasters else set(candidates(names, roles)) - ignored_columns(names, options)
        )
        texts = [name for name in names if name in free and isinstance(kinds[name], types.StringType)]
        contexts = tuple(
            require_column(names, name, "context", "The table")
            for name in options.context or ()
            if not resumed or find_column(names, name)
        )
        timed = (
            resumed or roles.cutoff or roles.horizon or options.delay is not None or options.lag is not None
        )
        return cls(
            kinds, roles, [name for name in texts if name not in contexts], pooled, contexts, not timed
        )

    def made_up_rows(self, data: DataFrame) -> Table:
        """A row that has the types of the real ones, at each of the first real times if their spacing matters."""
        roles, kinds = self.roles, self.kinds
        row: dict[str, Any] = {
            name: 1.0 if isinstance(kind, _NUMBERS) else "text" for name, kind in kinds.items()
        }
        first, *rest = parts(roles.time)
        for name, year in (roles.cutoff, 2000), (first, 2001), *((name, 1) for name in rest):
            row |= {name: _made_up_time(name, kinds[name], year)} if name else {}
        if roles.horizon and isinstance(kinds[roles.horizon], types.DayTimeIntervalType):
            row[roles.horizon] = timedelta(days=1)
        frame, times = pl.DataFrame([row]), parts(roles.time)
        if self.spaced and (rest or isinstance(kinds[first], types.TimestampType | types.TimestampNTZType)):
            columns = [literally(name) for name in times]
            real = data.select(*columns).dropna().distinct().orderBy(*columns).limit(_SAMPLE).toArrow()
            if len(real):
                own = pl.DataFrame([pl.Series(name, in_utc(real[k])) for k, name in enumerate(times)])
                frame = frame.drop(times).join(own, how="cross").select(frame.columns)
        # Without outcomes, made-up values can show nothing about the columns.
        blank = [pl.lit(None, pl.Float64).alias(roles.target)] if roles.target and len(frame) > 1 else []
        return _Located(frame.with_columns(blank), lambda _: "The table")

    def horizons(self, data: DataFrame) -> list[int]:
        """The distinct values of the horizon column. Every task must number them alike."""
        name = self.roles.horizon
        if name is None or not self._is_used(name):
            return []
        column = (
            literally(name).try_cast("long") if isinstance(self.kinds[name], _NUMBERS) else literally(name)
        )
        values = [value for (value,) in data.select(column).distinct().collect() if value is not None]
        return [value // _MICROSECOND if isinstance(value, timedelta) else value for value in values]

    def labelled(self, data: DataFrame) -> DataFrame:
        """The rows with their series' names as text, and with room for a shard."""
        names = [_as_text(name, self.kinds[name]) for name in parts(self.roles.series)]
        keys = [column.alias(f"key{k}") for k, column in enumerate(names)] if names[1:] else []
        return data.select(
            *numbered(self.kinds),
            *keys,
            (_joined(names) if keys else names[0]).alias("series"),
            functions.lit(True).alias("given"),
            functions.lit(None).cast("binary").alias("shard"),
        )

    def share(self, chunk: pa.Table) -> Share:
        """Part a chunk of whole series into its shards and its new rows."""
        given = chunk["given"].to_numpy()
        kept = kept_share(chunk.select(["series", "shard"]).filter(~given))
        if not given.any():
            return kept
        keys, sources = parts(self.roles.series), {name: str(at) for at, name in enumerate(self.kinds)}
        sources |= {name: f"key{k}" if keys[1:] else "series" for k, name in enumerate(keys)}

        def column(name: str) -> pl.Series:
            return pl.Series(name, in_utc(chunk[sources[name]].filter(given)))

        frame = pl.DataFrame([column(name) for name in self.kinds if self._is_used(name)])
        labels, times = pl.Series(chunk["series"].filter(given)), frame[list(parts(self.roles.time))]
        if self.pooled and PANEL in labels:
            raise InputError(f"The name {PANEL!r} is kept for the state's own use. Give that series another.")
        table = _Located(
            frame,
            lambda row: f"Series {listing([labels[int(row)]])} at {' '.join(map(str, times.row(int(row))))}",
        )
        for name in self.texts:
            values = numbers.numbers_or_none(column(name), table.place)
            if values is not None and values.count():
                raise InputError(
                    f"Column {name!r} holds numbers as text. If it is a forecaster, cast it to double. "
                    "If not, list the forecasters by name."
                )
        return kept._replace(table=table)

    def _is_used(self, name: str) -> bool:
        """Whether a task's table has this column. Others are only carried along."""
        kind = self.kinds[name]
        if name == self.roles.horizon:
            return isinstance(kind, (*_NUMBERS, types.DayTimeIntervalType))
        return name in (*self.roles.keys, *self.contexts) or isinstance(kind, _NUMBERS)


def kept_share(chunk: pa.Table) -> Share:
    """The series in some rows of a state."""
    return Share(chunk["series"].to_pylist(), chunk["shard"].to_pylist())


class _Located(Table):
    """A table whose rows have no numbers that a user could look up."""

    def __init__(self, frame: pl.DataFrame, place: Place) -> None:
        super().__init__(frame, "The table", ())
        object.__setattr__(self, "place", place)


def _made_up_time(name: str, kind: types.DataType, year: int) -> datetime | float:
    if isinstance(kind, types.NumericType):
        return year if isinstance(kind, types.IntegralType) else float(year)
    if isinstance(kind, types.DateType | types.TimestampType | types.TimestampNTZType):
        return datetime(max(year, 2000), 1, 1, tzinfo=UTC if isinstance(kind, types.TimestampType) else None)
    # Tasks that each guessed the spelling of their own dates might not agree.
    raise InputError(
        f"Column {name!r} holds {kind.simpleString()}, not times. Convert it with to_date or to_timestamp."
    )


def _as_text(name: str, kind: types.DataType) -> Column:
    """A column that names series, as text. A whole number names the same series in every type."""
    column = literally(name)
    if isinstance(kind, types.FractionalType):
        whole = column.try_cast("long")
        text = functions.when(whole == column, whole.cast("string")).otherwise(column.cast("string"))
        return functions.when(~functions.isnan(column), text)
    if not isinstance(kind, types.StringType | types.IntegralType | types.BooleanType | types.DateType):
        raise InputError(
            f"Column {name!r} holds {kind.simpleString()}. Name each series by text or a number."
        )
    return column.cast(types.StringType())


def _joined(names: list[Column]) -> Column:
    """The one name that a local call gives to a series with several columns."""
    for plain, escaped in ESCAPES.items():
        names = [functions.replace(name, functions.lit(plain), functions.lit(escaped)) for name in names]
    return functions.concat_ws(SEPARATOR, *names)
