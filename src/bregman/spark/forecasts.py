"""``combine`` over a Spark DataFrame.

The rows and the state are shuffled together by series. Each task then gives as many whole series as it can hold
to one ordinary ``Combiner``. Whatever must be the same in every task, such as who the forecasters are, is
settled first on the driver, from the schema.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from bregman.errors import IncompatibleError, InputError
from bregman.forecasts import Combiner, shards
from bregman.forecasts.panel import output_name
from bregman.forecasts.panel.roles import Roles, candidates, find_roles
from bregman.io.cleaning import Table
from bregman.losses import Loss
from bregman.spark.frames import chunks, column_types, literally, numbered, restored
from bregman.tables import numbers
from bregman.tables.columns import Place, listing

_STATE = {"series": types.StringType(), "header": types.StringType(), "shard": types.BinaryType()}
_NUMBERS = (types.NumericType, types.NullType)


class Combination:
    """Two lazy DataFrames that come from one computation. Call `persist` first if you will use both.

    Attributes
    ----------
    table : DataFrame
        The input, in no particular order, with a column "combined", or "combined_q0.9" and so on.
    state : DataFrame
        A row for each series seen so far, to save and pass to the next run.
    """

    def __init__(self, both: DataFrame, plan: "_Plan") -> None:
        self._both = both
        results = [functions.col(f"output{k}").alias(name) for k, name in enumerate(plan.outputs)]
        self.table = both.where("given").select(*restored(plan.columns, plan.outputs), *results)
        self.state = both.where("shard IS NOT NULL").select(
            "series", functions.lit(plan.after).alias("header"), "shard"
        )

    def persist(self) -> Self:
        """Keep the results on the executors once they have been computed."""
        self._both.persist()
        return self

    def unpersist(self) -> Self:
        """Free what `persist` kept."""
        self._both.unpersist()
        return self


def combine(data: DataFrame, *, state: DataFrame | None = None, **options: Any) -> Combination:
    """Combine the forecasts of many series, with the same predictions as `bregman.combine`.

    Parameters
    ----------
    data : DataFrame
        It needs a series column, and a time column of dates, timestamps or numbers. One series must fit in the
        memory of one task.
    state : DataFrame, optional
        The ``state`` of the run before, to go on from as a `bregman.Combiner` does.
    **options
        As for `bregman.combine`. Those left out are taken from the state.
    """
    plan = _plan(column_types(data, "data"), _header(state), options)
    rows = data.select(
        *numbered(plan.columns),
        _label(data, plan.roles.series or "").alias("series"),
        functions.lit(True).alias("given"),
        functions.lit(None).cast("binary").alias("shard"),
    )
    if state is not None:
        kept = state.select("series", functions.lit(False).alias("given"), "shard")
        rows = rows.unionByName(kept, allowMissingColumns=True)
    outputs = [types.StructField(f"output{k}", types.DoubleType()) for k in range(len(plan.outputs))]
    schema = types.StructType([*rows.schema, *outputs])
    return Combination(
        rows.repartition("series").sortWithinPartitions("series").mapInArrow(plan.run, schema), plan
    )


def next_weights(state: DataFrame) -> DataFrame:
    """The weights for the coming round, in the columns "series", "horizon", "forecaster" and "weight"."""
    header = _header(state)
    if header is None:
        raise InputError("The state is empty, so it has no weights.")
    shards.join(header)

    def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for chunk in chunks(batches):
            labels = chunk["series"].to_pylist()
            nested = shards.join(header, labels, chunk["shard"].to_pylist()).next_weights
            rows = [
                (str(label), horizon, name, weight)
                for label, own in (nested if len(labels) > 1 else {labels[0]: nested}).items()
                for horizon, weights in (own if 1 in own else {1: own}).items()
                for name, weight in weights.items()
            ]
            yield pa.record_batch(
                list(zip(*rows, strict=True)), ["series", "horizon", "forecaster", "weight"]
            )

    schema = "series string, horizon long, forecaster string, weight double"
    return state.select("series", "shard").mapInArrow(read, schema)


@dataclass(frozen=True)
class _Plan:
    """What each task needs to know.

    Attributes
    ----------
    before, after : str
        The headers of the state that comes in and of the one that goes out.
    columns, used, texts : list of str
        All the input's columns, those that the combiner sees, and those that must not hold numbers as text.
    """

    before: str
    after: str
    roles: Roles
    columns: list[str]
    used: list[str]
    texts: list[str]
    outputs: list[str]

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for chunk in chunks(batches, whole="series"):
            yield from self._advance(chunk).to_batches()

    def _advance(self, chunk: pa.Table) -> pa.Table:
        """The same rows with their predictions, and with each series' new shard on its last row."""
        given = chunk["given"].to_numpy()
        kept = chunk.select(["series", "shard"]).filter(~given)
        combiner = shards.join(self.before, kept["series"].to_pylist(), kept["shard"].to_pylist())
        shards.widen(combiner, self.after)
        predictions = np.full((len(self.outputs), len(chunk)), np.nan)
        if given.any():
            predictions[:, given] = combiner.run(self._table(chunk, given)).predictions.T

        labels = pl.Series(chunk["series"])
        ends = labels.is_last_distinct()
        new = shards.split(combiner, self.after)
        column = pa.array([new[label] for label in labels.filter(ends)], chunk["shard"].type)
        places = pa.array(ends.cum_sum().to_numpy() - 1, mask=~ends.to_numpy())
        chunk = chunk.drop_columns("shard").append_column("shard", column.take(places))
        for k, values in enumerate(predictions):
            chunk = chunk.append_column(f"output{k}", pa.array(values, mask=np.isnan(values)))
        return chunk

    def _table(self, chunk: pa.Table, given: Any) -> Table:
        def column(name: str) -> pl.Series:
            source = "series" if name == self.roles.series else str(self.columns.index(name))
            return pl.Series(name, chunk[source].filter(given))

        frame = pl.DataFrame([column(name) for name in self.used])
        keys = frame.select(pl.selectors.by_name(self.roles.series or "", self.roles.time or ""))
        table = _Located(frame, lambda row: "Series {!r} at {}".format(*keys.row(int(row))))
        for name in self.texts:
            values = numbers.numbers_or_none(column(name), table.place)
            if values is not None and values.count():
                raise InputError(
                    f"Column {name!r} holds numbers as text. If it is a forecaster, cast it to double. "
                    "If not, list the forecasters by name."
                )
        return table


class _Located(Table):
    """A table whose rows have no numbers that a user could look up."""

    def __init__(self, frame: pl.DataFrame, place: Place) -> None:
        super().__init__(frame, "The table", ())
        object.__setattr__(self, "place", place)


def _header(state: DataFrame | None) -> str | None:
    """The header of a state table, or None if there is no state."""
    if state is None:
        return None
    found = column_types(state, "state")
    if any(found.get(name) != kind for name, kind in _STATE.items()):
        raise InputError(
            f"state must be the state of an earlier run, with the columns {listing(list(_STATE))} as they were "
            f"written, but it has {listing(list(found))}."
        )
    headers = state.select("header").distinct().take(2)
    if len(headers) > 1:
        raise IncompatibleError(
            "The state mixes runs with different options or forecasters. Pass only the latest run's state."
        )
    return str(headers[0][0]) if headers else None


def _plan(columns: dict[str, types.DataType], header: str | None, options: dict[str, Any]) -> _Plan:
    """Run one made-up row on the driver. That checks the columns and options, and shows what the state becomes."""
    combiner = Combiner(**options)
    if isinstance(combiner._options.loss, Loss):
        raise InputError("A state table holds no code, so it cannot hold your own loss. Use a named one.")
    if header is not None:
        combiner = shards.join(header)
        combiner._options.confirmed({k: v for k, v in options.items() if v is not None}, "The state")
    roles = find_roles(list(columns), combiner._options, "The table", needs_target=header is None)
    if roles.series is None or roles.time is None:
        lacking = "time" if roles.series else "series"
        raise InputError(
            f"On Spark the table needs a {lacking} column, and none of {listing(list(columns))} has a usual "
            f'name for one. Name it with {lacking}="...".'
        )
    row: dict[str, Any] = {name: 1.0 if isinstance(t, _NUMBERS) else "text" for name, t in columns.items()}
    for name, day in ((roles.cutoff, 1), (roles.time, 2)):
        row |= {name: _made_up_time(name, columns[name], day)} if name else {}
    combiner.run(_Located(pl.DataFrame([row]), lambda _: "The table"))

    after = shards.header_of(combiner)
    free = [] if combiner._options.forecasters else candidates(list(columns), roles)
    return _Plan(
        before=header or after,
        after=after,
        roles=roles,
        columns=list(columns),
        used=[name for name, value in row.items() if value != "text" or name == roles.series],
        texts=[name for name in free if isinstance(columns[name], types.StringType)],
        outputs=[output_name("combined", level) for level in combiner._options.quantiles or [None]],
    )


def _made_up_time(name: str, kind: types.DataType, day: int) -> datetime | float:
    if isinstance(kind, types.NumericType):
        return day if isinstance(kind, types.IntegralType) else float(day)
    if isinstance(kind, types.DateType | types.TimestampType | types.TimestampNTZType):
        return datetime(2000, 1, day, tzinfo=UTC if isinstance(kind, types.TimestampType) else None)
    # Tasks that each guessed the spelling of their own dates might not agree.
    raise InputError(
        f"Column {name!r} holds {kind.simpleString()}, not times. Convert it with to_date or to_timestamp."
    )


def _label(data: DataFrame, name: str) -> Column:
    """The series' names as text. A whole number names the same series in every type."""
    kind, column = data.schema[name].dataType, literally(name)
    if isinstance(kind, types.FractionalType):
        whole = column.try_cast("long")
        text = functions.when(whole == column, whole.cast("string")).otherwise(column.cast("string"))
        return functions.when(~functions.isnan(column), text)
    if not isinstance(kind, types.StringType | types.IntegralType | types.BooleanType | types.DateType):
        raise InputError(
            f"Column {name!r} holds {kind.simpleString()}. Name each series by text or a number."
        )
    return column.cast(types.StringType())
