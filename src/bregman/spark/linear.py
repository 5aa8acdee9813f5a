"""Train a `LinearModel` on a Spark DataFrame, and predict with it.

Training goes in rounds. Each partition learns from its next slice of rows, starting from the broadcast model,
and the results are merged in a tree. A task only returns a model and changes nothing, so one that is run again
is not counted twice. The tree has a fixed shape, so neither does the order in which tasks finish matter.
"""

import copy
import itertools
import logging
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, functions, types

from bregman import checks
from bregman.errors import BregmanError, IncompatibleError, InputError
from bregman.linear import distributed
from bregman.linear.merging import merge
from bregman.linear.model import LinearModel
from bregman.linear.state import MAX_CLASSES
from bregman.spark.features import FeatureColumns, only_vector, vector_columns
from bregman.spark.frames import chunks, column_types, literally, numbered, restored
from bregman.tables.columns import fold, listing

if TYPE_CHECKING:
    # The client for Spark Connect has no such class.
    from pyspark import Broadcast

log = logging.getLogger("bregman.spark")

_FAN_IN = 4
_FEWEST_ROUNDS, _ROUNDS_PER_PARTITION, _MOST_ROUNDS = 8, 3, 32
# Spark's row ids keep the partition above these bits, and the row's position in it below.
_POSITION_BITS = 33
# Fewer rows in a partition may be in order by chance. Sorted outcomes explain this share of the ids' variance.
_FEWEST_SORTED, _SORTED_SHARE = 20, 0.5
_NODES = "node long, outcome binary"

_Outcome = LinearModel | BregmanError


def train(
    data: DataFrame,
    model: LinearModel | None = None,
    *,
    target: str = "y",
    features: str | None = None,
    weight: str | None = None,
    rounds: int | None = None,
    passes: int = 1,
) -> LinearModel:
    """Learn a linear model from all partitions at once.

    Each partition should be a fair sample of the rows, so rows that are sorted by their target are shuffled. The
    fewer partitions there are, the closer the result is to one machine's.

    Parameters
    ----------
    data : DataFrame
        Every column but the target and the weight is a feature, as in `LinearModel.learn`.
    model : LinearModel, optional
        Its settings, and what it has learnt so far. It is not changed. By default, ``LinearModel()``.
    target : str
        The column of labels or outcomes.
    features : str, optional
        A column of Spark ML vectors or of arrays to learn from instead. It need not be named if it is the
        only column left.
    weight : str, optional
        The column of sample weights.
    rounds : int, optional
        How many times the partitions' models are merged in each pass. More cost more traffic, and come
        closer to learning on one machine. By default, three for each partition, but from 8 to 32.
    passes : int
        How many times to go through the rows.

    Returns
    -------
    LinearModel
        A new model, which has learnt from all the rows.
    """
    rounds = None if rounds is None else checks.count(rounds, "rounds")
    passes = checks.count(passes, "passes")
    model = LinearModel() if model is None else copy.deepcopy(_checked(model))
    columns = column_types(data, "data")
    roles = distributed.take_columns(model, list(columns), target, weight)
    left = distributed.possible_features(model, list(columns))
    inputs = _features_to_learn({name: columns[name] for name in left}, features)
    context = _context(data)
    rows = _placed(
        data.select(*inputs.selected(), *(literally(name).alias(role) for role, name in roles.items()))
    )
    try:
        partitions, longest, is_sorted = _survey(rows, model, roles["target"])
        if is_sorted:
            log.info("The rows are sorted by their target, so they are shuffled.")
            key = functions.xxhash64("id")
            rows = _placed(rows.unpersist().repartition(partitions, key).sortWithinPartitions(key))
            partitions, longest, _ = _survey(rows, model, roles["target"])
        rounds = rounds or min(max(_ROUNDS_PER_PARTITION * partitions, _FEWEST_ROUNDS), _MOST_ROUNDS)
        slices = _slices(longest, rounds) * passes
        for number, (start, stop) in enumerate(slices, 1):
            shared = context.broadcast(pickle.dumps(model))
            try:
                share = rows.where(rows["position"].between(start, stop - 1))
                model = _Round(shared, inputs).play(share, partitions)
            finally:
                shared.destroy()
            log.info("Round %d of %d: %d rows learnt from", number, len(slices), model.rows)
    finally:
        rows.unpersist()
    return model


def predict(
    data: DataFrame, model: LinearModel, *, features: str | None = None, output: str = "prediction"
) -> DataFrame:
    """``data`` with a column of what `LinearModel.predict` gives: a number, or an array with one for each class.

    Parameters
    ----------
    data : DataFrame
        Rows with the columns that the model learnt from.
    model : LinearModel
        A model that has learnt, on Spark or elsewhere.
    features : str, optional
        For a model that learnt from vectors, their column, if several hold vectors.
    output : str
        The new column's name. It replaces a column of that name.

    Returns
    -------
    DataFrame
        All of ``data``'s columns, and the new one.
    """
    columns, learnt = column_types(data, "data"), distributed.feature_columns(_checked(model))
    if learnt is not None and features is None:
        # Report a missing column now, not from inside a task.
        model.predict(pl.DataFrame(schema=list(columns)))
        known = {fold(name) for name in learnt}
        inputs = FeatureColumns.among(
            {name: kind for name, kind in columns.items() if fold(name) in known}, None
        )
    else:
        inputs = FeatureColumns.among(columns, features or only_vector(columns))
    shared, kept = _context(data).broadcast(pickle.dumps(model)), len(columns)

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        own = pickle.loads(shared.value)
        for chunk in chunks(batches):
            values = own.predict(inputs.read(chunk))
            column = pa.array(values.ravel())
            if values.ndim == 2:
                column = pa.ListArray.from_arrays(np.arange(0, values.size + 1, values.shape[1]), column)
            yield from chunk.select(range(kept)).append_column("output", column).to_batches()

    rows = data.select(*numbered(columns), *inputs.selected())
    kind = types.ArrayType(types.DoubleType()) if len(model.classes) > 2 else types.DoubleType()
    scored = rows.mapInArrow(score, types.StructType(rows.schema.fields[:kept]).add("output", kind))
    return scored.select(*restored(list(columns), [output]), scored["output"].alias(output))


@dataclass(frozen=True)
class _Round:
    """The work of one round. Models travel pickled, and so do errors in the data, which no retry would cure."""

    start: "Broadcast[bytes]"
    inputs: FeatureColumns

    def play(self, rows: DataFrame, partitions: int) -> LinearModel:
        nodes = rows.mapInArrow(self._learn, _NODES)
        while partitions > _FAN_IN:
            families = nodes.withColumn("parent", functions.expr(f"node DIV {_FAN_IN}")).groupBy("parent")
            # Spark would count a method's self among its arguments.
            nodes = families.applyInArrow(lambda children: self._join(children), _NODES)
            partitions = -(-partitions // _FAN_IN)
        outcome = self._merged(nodes.collect())
        if isinstance(outcome, BregmanError):
            raise outcome
        return outcome

    def _learn(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        outcome, node = None, 0
        for chunk in chunks(batches):
            node, first = divmod(chunk["id"][0].as_py(), 1 << _POSITION_BITS)
            outcome = outcome or pickle.loads(self.start.value)
            weights = chunk["weight"].to_numpy() if "weight" in chunk.column_names else None
            try:
                outcome.learn(self.inputs.read(chunk), chunk["target"].to_numpy(), sample_weight=weights)
            except BregmanError as error:
                outcome = type(error)(f"In partition {node}, after its first {first} rows: {error}")
                break
        if outcome is not None:
            yield from _node(node, outcome).to_batches()

    def _join(self, children: pa.Table) -> pa.Table:
        pairs = zip(children["node"].to_pylist(), children["outcome"].to_pylist(), strict=True)
        return _node(children["parent"][0].as_py(), self._merged(pairs))

    def _merged(self, nodes: Iterable[tuple[Any, ...]]) -> _Outcome:
        outcomes: Iterable[_Outcome] = (
            pickle.loads(outcome) for _, outcome in sorted(nodes, key=lambda node: node[0])
        )
        return reduce(partial(_merge, pickle.loads(self.start.value)), outcomes)


def _merge(start: LinearModel, first: _Outcome, second: _Outcome) -> _Outcome:
    if isinstance(first, BregmanError):
        return first
    if isinstance(second, BregmanError):
        return second
    return merge(start, first, second)


def _node(number: int, outcome: _Outcome) -> pa.Table:
    return pa.table({"node": [number], "outcome": [pickle.dumps(outcome)]})


def _slices(longest: int, rounds: int) -> list[tuple[int, int]]:
    """The positions that each round takes from every partition. None is empty."""
    return list(itertools.pairwise(sorted({longest * k // rounds for k in range(rounds + 1)})))


def _placed(rows: DataFrame) -> DataFrame:
    """The rows in the cache, each with its id and its position in its partition."""
    rows = rows.withColumn("id", functions.monotonically_increasing_id())
    # As a column of its own, the position lets each round skip the cached blocks that it does not need.
    return rows.withColumn("position", rows["id"] % (1 << _POSITION_BITS)).persist()


def _survey(rows: DataFrame, model: LinearModel, target: str) -> tuple[int, int, bool]:
    """Count the partitions and the rows of the longest, and say whether the rows are sorted by their target.

    Give ``model`` every class, so that all tasks agree.
    """
    sizes = [functions.max("id"), functions.max("position"), functions.count_if(rows["target"].isNull())]
    trend = functions.expr("regr_r2(id, try_cast(target AS double))")
    sizes.append(functions.lit(0.0) if distributed.classifies(model) else trend)
    last, position, missing, explained = rows.agg(*sizes).collect()[0]
    if last is None:
        raise InputError("data has no rows.")
    if missing:
        raise InputError(f"Column {target!r} is null in {missing:,} of the rows. Leave those out.")
    is_sorted = (explained or 0.0) > _SORTED_SHARE
    if distributed.classifies(model):
        spans = rows.groupBy("target").agg(
            functions.min("id").alias("first"), functions.max("id").alias("last")
        )
        found = spans.sort("target").limit(2 * MAX_CLASSES).toArrow()
        try:
            distributed.admit_classes(model, found["target"].to_numpy())
        except InputError as error:
            raise InputError(f"Among the distinct values of column {target!r}, {error}") from None
        firsts, lasts = (found.sort_by("first")[end].to_numpy() for end in ("first", "last"))
        is_sorted = len(found) > 1 and (firsts[1:] > lasts[:-1]).all()
    return (last >> _POSITION_BITS) + 1, position + 1, bool(is_sorted and position >= _FEWEST_SORTED)


def _features_to_learn(columns: dict[str, types.DataType], vector: str | None) -> FeatureColumns:
    if vector is None and (vectors := vector_columns(columns)):
        if len(columns) > 1:
            raise InputError(
                f"Column {vectors[0]!r} holds vectors, which cannot be mixed with other features "
                f'({listing([name for name in columns if name != vectors[0]])}). Drop it, or pass features="...".'
            )
        vector = vectors[0]
    return FeatureColumns.among(columns, vector)


def _checked(model: object) -> LinearModel:
    if not isinstance(model, LinearModel):
        raise InputError(f"model must be a bregman.LinearModel, not a {type(model).__name__}.")
    return model


def _context(data: DataFrame) -> Any:
    if not hasattr(data.sparkSession, "sparkContext"):
        raise IncompatibleError("Spark Connect cannot broadcast a model. Use a classic Spark session.")
    return data.sparkSession.sparkContext
