"""``combine`` over a Spark DataFrame.

The rows and the state are shuffled together by series, and each task takes as many whole series at a time as it can
hold. ``forecasts.distributed`` does the work on them.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, functions, types

from bregman.errors import BregmanError, IncompatibleError, InputError
from bregman.forecasts.distributed.call import ShardedCall, Share, options_for
from bregman.forecasts.distributed.shards import has_shared_shard
from bregman.spark.columns import PANEL, Columns, kept_share
from bregman.spark.frames import chunks, column_types, restored
from bregman.tables.columns import listing

_STATE = {"series": types.StringType(), "header": types.StringType(), "shard": types.BinaryType()}

Batches = Iterable[pa.RecordBatch]


class Combination:
    """Two lazy DataFrames that come from one computation. Call `persist` first if you will use both.

    Attributes
    ----------
    table : DataFrame
        The input, in no particular order, with a column "combined", or "combined_q0.9" and so on.
    state : DataFrame
        A row for each series seen so far, to save and pass to the next run. Under "auto" and "pooled" one more
        row, whose series is "(all series)", holds what they share.
    """

    def __init__(self, both: DataFrame, columns: list[str], call: ShardedCall) -> None:
        self._both = both
        results = [functions.col(f"output{k}").alias(name) for k, name in enumerate(call.outputs)]
        self.table = both.where("given").select(*restored(columns, call.outputs), *results)
        kept = both.where("shard IS NOT NULL").select("series", "shard")
        if call.shared is not None:
            panel = pa.table({"series": [PANEL], "shard": [call.shared]})
            kept = kept.union(both.sparkSession.createDataFrame(panel))
        self.state = kept.select("series", functions.lit(call.after).alias("header"), "shard")

    def persist(self) -> Self:
        """Keep the results on the executors once they have been computed.

        Returns
        -------
        Combination
            This same result.
        """
        self._both.persist()
        return self

    def unpersist(self) -> Self:
        """Free what `persist` kept.

        Returns
        -------
        Combination
            This same result.
        """
        self._both.unpersist()
        return self


def combine(
    data: DataFrame, *, state: DataFrame | None = None, accept_jump: bool = False, **options: Any
) -> Combination:
    """Combine the forecasts of many series, with the same predictions as `bregman.combine`.

    Parameters
    ----------
    data : DataFrame
        It needs a series column, and a time column of dates, timestamps or numbers. One series must fit in the
        memory of one task.
    state : DataFrame, optional
        The ``state`` of the run before, to go on from as a `bregman.Combiner` with ``keep=0`` does. A revision of a
        recent outcome that it has learnt from is refused, unless ``keep=0`` is given: then it is passed over.
    accept_jump : bool
        Take a time that lies far beyond its series' step, which is otherwise refused as a slip.
    **options
        As for `bregman.combine`, except ``level``, ``hierarchy``, ``timezone``, ``step`` and those of long tables.
        Those left out are taken from the state. The call itself reads the rows, and for a backtest several times.

    Returns
    -------
    Combination
        The rows with their predictions, and the new state. Both are lazy.
    """
    kinds, header = column_types(data, "data"), _header(state)
    chosen = options_for(header, options)
    zone = str(data.sparkSession.conf.get("spark.sql.session.timeZone"))
    columns = Columns.of(kinds, chosen, zone, resumed=header is not None)
    rows, shared = columns.labelled(data), None
    sample = columns.sample(rows)
    chosen = chosen if header else columns.with_horizon(chosen, sample, data)
    call = ShardedCall.settle(
        header,
        chosen,
        sample,
        accept_jump=accept_jump,
        accept_revisions=options.get("keep") == 0,
    )
    columns = columns.settled(call)
    if state is not None and header is not None:
        kept, shared = _series_and_panel(state, call)
        rows = rows.unionByName(kept.withColumn("given", functions.lit(False)), allowMissingColumns=True)
    rows = rows.repartition("series").sortWithinPartitions("series")
    call = call.surveyed(shared, partial(_over_shares, rows, columns.share))
    outputs = [types.StructField(f"output{k}", types.DoubleType()) for k in range(len(call.outputs))]
    both = rows.mapInArrow(partial(_advance, call, columns), types.StructType([*rows.schema, *outputs]))
    return Combination(both, list(kinds), call)


def next_weights(state: DataFrame) -> DataFrame:
    """The weights for the coming round.

    Parameters
    ----------
    state : DataFrame
        The ``state`` of a run.

    Returns
    -------
    DataFrame
        The columns "series", "horizon", "forecaster" and "weight". A horizon that is a length of time is
        counted in microseconds.
    """
    header = _header(state)
    if header is None:
        raise InputError("The state is empty, so it has no weights.")
    call = ShardedCall.idle(header)
    kept, shared = _series_and_panel(state, call)
    call = call.surveyed(shared, partial(_over_shares, kept, kept_share), coming=True)

    def read(batches: Batches) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch(call.next_weights(kept_share(chunk))) for chunk in chunks(batches))

    return kept.mapInArrow(read, "series string, horizon long, forecaster string, weight double")


def _advance(call: ShardedCall, columns: Columns, batches: Batches) -> Iterator[pa.RecordBatch]:
    """The same rows with their predictions, and with each series' new shard on its last row."""
    for chunk in chunks(batches, whole="series"):
        predictions = np.full((len(call.outputs), len(chunk)), np.nan)
        predictions[:, chunk["given"].to_numpy()], new = call.advance(columns.share(chunk))
        labels = pl.Series(chunk["series"])
        ends = labels.is_last_distinct()
        column = pa.array([new[label] for label in labels.filter(ends)], chunk["shard"].type)
        places = pa.array(ends.cum_sum().to_numpy() - 1, mask=~ends.to_numpy())
        out = chunk.drop_columns("shard").append_column("shard", column.take(places))
        for k, values in enumerate(predictions):
            out = out.append_column(f"output{k}", pa.array(values, mask=np.isnan(values)))
        yield from out.to_batches()


def _over_shares(
    rows: DataFrame,
    share: Callable[[pa.Table], Share],
    work: Callable[[Share], Any],
    merge: Callable[[Any, Any], Any],
) -> Any:
    """Each task merges its own results and one more merges theirs, so the driver receives a single one.

    A refusal travels as a result, since Spark would try the task again and then wrap the error in its own.
    """

    def merged(results: Iterator[Any]) -> Iterator[pa.RecordBatch]:
        try:
            found = [reduce(merge, results, first) for first in results]
        except BregmanError as error:
            found = [error]
        return (pa.record_batch({"result": [pickle.dumps(each)]}) for each in found)

    def own(batches: Batches) -> Iterator[pa.RecordBatch]:
        return merged(work(share(chunk)) for chunk in chunks(batches, whole="series"))

    def theirs(batches: Batches) -> Iterator[pa.RecordBatch]:
        return merged(_unpickled(cell.as_py()) for batch in batches for cell in batch["result"])

    found = rows.mapInArrow(own, "result binary").repartition(1).mapInArrow(theirs, "result binary").collect()
    return _unpickled(found[0][0]) if found else None


def _unpickled(cell: bytes) -> Any:
    if isinstance(result := pickle.loads(cell), BregmanError):
        raise result
    return result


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


def _series_and_panel(state: DataFrame, call: ShardedCall) -> tuple[DataFrame, bytes | None]:
    """The shards of the series, and the one that they share."""
    kept, is_panel = state.select("series", "shard"), functions.col("series") == PANEL
    if not has_shared_shard(call.before):
        return kept, None
    found = kept.where(is_panel).limit(2).collect()
    if len(found) != 1:
        raise InputError(
            f"The state must have one row whose series is {PANEL!r}, but it has {'several' if found else 'none'}. "
            "Pass only the latest run's state, and keep that row when you filter it."
        )
    return kept.where(~is_panel), bytes(found[0]["shard"] or b"")
