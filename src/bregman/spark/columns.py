"""The columns of a DataFrame of forecasts: their roles on the driver, and their values in a task."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import available_timezones

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from bregman.errors import InputError
from bregman.forecasts.distributed.call import ShardedCall, Share
from bregman.forecasts.options import Options
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.panel.labels import ESCAPES, SEPARATOR
from bregman.forecasts.panel.roles import Roles, candidates, find_roles, parts
from bregman.spark.frames import in_utc, literally, numbered
from bregman.tables.columns import find_column, listing
from bregman.tables.table import Table

# The series of the state's row for what all series share.
PANEL = "(all series)"

_NUMBERS = (types.NumericType, types.NullType)
_TIMES = (types.DateType, types.TimestampType, types.TimestampNTZType)
_READABLE = (*_NUMBERS, *_TIMES, types.StringType, types.BooleanType, types.DayTimeIntervalType)
# The most rows and cells that come to the driver, to show what the columns mean.
_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 2_000_000


@dataclass(frozen=True)
class Columns:
    """What a task needs to make a table from its rows.

    Attributes
    ----------
    kinds : dict
        The type of each of the input's columns.
    used : list of str
        Those that the table has. Others are only carried along.
    pooled : bool
        Whether the series learn from one another.
    zone : str or None
        The session's time zone, in which days begin, unless it has a name that only Java knows.
    """

    kinds: dict[str, types.DataType]
    roles: Roles
    used: list[str]
    pooled: bool
    zone: str | None

    @classmethod
    def of(cls, kinds: dict[str, types.DataType], options: Options, zone: str, *, resumed: bool) -> "Columns":
        """Find the columns' roles, and refuse those that tasks could not agree on."""
        names = list(kinds)
        roles = find_roles(names, options, "The table", needs_target=not resumed, resumed=resumed)
        if roles.series is None or roles.time is None:
            lacking = "time" if roles.series else "series"
            raise InputError(
                f"On Spark the table needs a {lacking} column, and none of {listing(names)} has a usual "
                f'name for one. Name it with {lacking}="...".'
            )
        for name in (*parts(roles.cutoff), *parts(roles.time)):
            # Tasks that each guessed the spelling of their own dates might not agree.
            if not isinstance(kinds[name], (types.NumericType, *_TIMES)):
                raise InputError(
                    f"Column {name!r} holds {kinds[name].simpleString()}, not times. "
                    "Convert it with to_date or to_timestamp."
                )
        named = {find_column(names, name) for name in (*(options.ignore or ()), *(options.context or ()))}
        used = [name for name in names if isinstance(kinds[name], _READABLE) or name in named]
        return cls(kinds, roles, used, options.pools, zone if zone in available_timezones() else None)

    def sample(self, rows: DataFrame) -> Table:
        """Some whole series of the `labelled` rows, whatever their partitions. With none, a row of their types."""
        places = {name: str(at) for at, name in enumerate(self.kinds)}
        keys = [places[name] for name in self.roles.keys]
        carried = [place for name, place in places.items() if name not in self.used]
        first = rows.drop(*carried).orderBy(functions.xxhash64("series"), *keys)
        if len(chunk := first.limit(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.used))).toArrow()):
            table = self._table(chunk)
            # A local call would take a column of text that is all empty for a forecaster.
            frame, texts = table.frame, self._texts(self.used)
            blank = [pl.lit("text").alias(name) for name in texts if not frame[name].count()]
            return replace(table, frame=frame.with_columns(blank))
        row: dict[str, Any] = {name: _made_up(self.kinds[name], 1) for name in self.used}
        for name, year in (self.roles.cutoff, 2000), (parts(self.roles.time)[0], 2001):
            row |= {name: _made_up(self.kinds[name], year)} if name else {}
        return Table(pl.DataFrame([row]), "The table", (), places=lambda _: "The table")

    def with_horizon(self, options: Options, sample: Table, data: DataFrame) -> Options:
        """A column called "horizon" may say nothing if it has one value, so see whether other series have more."""
        name = self.roles.horizon
        if name is None or options.horizon or options.delay or not isinstance(self.kinds[name], _NUMBERS):
            return options
        if sample.frame[name].n_unique() > 1 or len(data.select(literally(name)).distinct().take(2)) < 2:
            return options
        return replace(options, horizon=name)

    def settled(self, call: ShardedCall) -> "Columns":
        """With only the columns that the call has a use for."""
        options, kinds = call.options, self.kinds
        used = [name for name in self.used if name not in call.unused]
        contexts = {find_column(used, name) for name in options.context or ()}
        for name in self._texts([name for name in candidates(used, Roles()) if name not in contexts]):
            raise InputError(
                f"Column {name!r} holds numbers as text. Cast it to double, or leave it out with ignore."
            )
        zoned = isinstance(kinds[parts(self.roles.time)[0]], types.TimestampType)
        if zoned and cutoff_length(options) and self.zone is None:
            raise InputError(
                "When a day begins depends on spark.sql.session.timeZone, which names no region. Set it to one, as "
                'in "Asia/Kolkata", or add a cutoff column.'
            )
        return replace(self, used=used)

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
        return kept._replace(table=self._table(chunk.filter(given))) if given.any() else kept

    def _table(self, chunk: pa.Table) -> Table:
        keys, sources = parts(self.roles.series), {name: str(at) for at, name in enumerate(self.kinds)}
        sources |= {name: f"key{k}" if keys[1:] else "series" for k, name in enumerate(keys)}
        frame = pl.DataFrame([pl.Series(name, in_utc(chunk[sources[name]])) for name in self.used])
        frame = frame.with_columns(
            pl.selectors.datetime(time_zone="*").dt.convert_time_zone(self.zone or "UTC")
        )
        labels, times = pl.Series(chunk["series"]), frame[list(parts(self.roles.time))]
        if self.pooled and PANEL in labels:
            raise InputError(f"The name {PANEL!r} is kept for the state's own use. Give that series another.")

        def place(row: int) -> str:
            return f"Series {listing([labels[int(row)]])} at {' '.join(map(str, times.row(int(row))))}"

        return Table(frame, "The table", (), places=place)

    def _texts(self, names: list[str]) -> list[str]:
        keys = self.roles.keys
        return [name for name in names if isinstance(self.kinds[name], types.StringType) and name not in keys]


def kept_share(chunk: pa.Table) -> Share:
    """The series in some rows of a state."""
    return Share(chunk["series"].to_pylist(), chunk["shard"].to_pylist())


def _made_up(kind: types.DataType, number: int) -> datetime | timedelta | float | str:
    if isinstance(kind, _NUMBERS):
        return number if isinstance(kind, types.IntegralType) else float(number)
    if isinstance(kind, _TIMES):
        return datetime(
            max(number, 2000), 1, 1, tzinfo=UTC if isinstance(kind, types.TimestampType) else None
        )
    return timedelta(days=1) if isinstance(kind, types.DayTimeIntervalType) else "text"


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
