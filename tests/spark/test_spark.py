"""These run on two executor processes. Each Spark job costs about a second, so each test checks a good deal."""

import gzip
import os
import pickle
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pyspark
import pytest
from polars.testing import assert_frame_equal
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import log_loss

import bregman as bg
import bregman.spark as bs
from bregman.spark import columns, frames, linear

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]


@pytest.fixture
def upload(spark):
    def make(frame, partitions=2):
        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        return spark.createDataFrame(table).repartition(partitions).localCheckpoint()

    return make


def download(data):
    return pl.DataFrame(data.toArrow())


def panel(rng, series=40, days=30):
    count = series * days
    y = np.repeat(rng.uniform(10, 100, series), days) + rng.normal(size=count)
    forecasts = {name: y + rng.normal(size=count) * (k + 1) for k, name in enumerate(["a", "b.1", "c`"])}
    forecasts["a"][rng.random(count) < 0.1] = np.nan
    keys = {"unique_id": np.repeat(np.arange(series), days), "day": np.tile(np.arange(days), series)}
    time = (pl.duration(days="day") + datetime(2024, 3, 20, tzinfo=UTC)).alias("ds")
    return pl.DataFrame(keys | {"y": y} | forecasts, nan_to_null=True).with_columns(time)


def assert_same(result, expected, keys=("unique_id", "ds")):
    table = download(result.table).with_columns(pl.col("ds").dt.convert_time_zone("UTC"))
    assert table.columns == expected.table.columns
    assert_frame_equal(table.sort(keys), expected.table.sort(keys), rel_tol=1e-10, abs_tol=0)


def test_daily_runs_through_saved_state_equal_one_local_combiner(spark, upload, rng, tmp_path):
    rows, day, series = panel(rng), pl.col("day"), pl.col("unique_id")
    days = [
        rows.filter(day < 15, series < 30).with_columns(y=pl.when(day < 13).then("y")).drop("c`"),
        # Outcomes come in, a forecaster joins and one leaves, and series come and go.
        rows.filter(day.is_between(10, 20), series >= 10).drop("b.1"),
        rows.filter(day >= 13).with_columns(series.cast(pl.Float64)),
    ]
    local, state, options = bg.Combiner(delay=1, keep=0), None, {"delay": 1}
    for number, today in enumerate(days):
        spark.conf.set("spark.sql.shuffle.partitions", [2, 3, 2][number])
        result = bs.combine(upload(today.drop("day")), state=state, **options).persist()
        assert_same(result, local.run(today.drop("day")))
        result.state.write.parquet(str(tmp_path / str(number)))
        result.unpersist()
        state, options = spark.read.parquet(str(tmp_path / str(number))), {}

    weights = download(bs.next_weights(state))
    assert {(s, name): w for s, _, name, w in weights.rows()} == pytest.approx(
        {(str(s), name): w for s, own in local.next_weights.items() for name, w in own.items()}, abs=1e-10
    )
    today = upload(days[-1].drop("day"))
    with pytest.raises(bg.BregmanError, match="started with method = 'auto'"):
        bs.combine(today, state=state, method="eg")
    with pytest.raises(bg.BregmanError, match="the outcome is revised"):
        bs.combine(today.withColumn("y", today["y"] + 1), state=state)
    slip = upload(
        rows.filter(day == 29, series == 3).drop("day").with_columns(pl.col("ds").dt.offset_by("9y"))
    )
    with pytest.raises(bg.BregmanError, match="accept_jump"):
        bs.combine(slip, state=state)
    assert bs.combine(slip, state=state, accept_jump=True).table.where("combined > 0").count() == 1
    with pytest.raises(bg.BregmanError, match="mixes runs"):
        bs.combine(today, state=state.union(spark.read.parquet(str(tmp_path / "0"))))
    with pytest.raises(bg.BregmanError, match="orders its rows by zoned dates"):
        bs.combine(today.withColumn("ds", functions.lit(1)), state=state)


def backtest(rng, days):
    """Three horizons of series that two columns name, with characters that a joined name must escape."""
    rows = panel(rng, series=8, days=days).join(pl.DataFrame({"h": [1, 2, 7]}), how="cross")
    store = pl.when(pl.col("unique_id") < 4).then(pl.lit("a/b")).otherwise(pl.lit("c\\"))
    return rows.with_columns(
        pl.col("a", "b.1") + pl.Series(rng.normal(size=len(rows))),
        store=store,
        item=pl.col("unique_id") % 4,
        cutoff=pl.col("ds") - pl.duration(days="h"),
        made=pl.col("day") - pl.col("h"),
    ).drop("unique_id")


def assert_close(result, expected, keys):
    actual = download(result.table.select(*keys, "combined")).sort(keys)["combined"]
    np.testing.assert_allclose(actual, expected.table.sort(keys)["combined"], rtol=1e-9)


def test_corrections_and_contexts_through_saved_state_equal_one_local_combiner(spark, upload, rng, tmp_path):
    rows, made = backtest(rng, 30), pl.col("made")
    rows = rows.with_columns(
        pl.col("a", "b.1", "c`") + 4, busy=(pl.col("day") % 3 + pl.col("item")).cast(pl.String)
    )
    days = [
        rows.filter(made < 6, pl.col("item") > 0, pl.col("h") > 1).drop("c`"),
        # A forecaster, a horizon and some series join, and others are absent with outcomes still to be learnt.
        rows.filter(made >= 6, pl.col("item") < 2),
    ]
    options = {"series": ["store", "item"], "horizon": "h", "ignore": ["day", "made"], "context": "busy"}
    options |= {"prior": {"a": 3, "b.1": 1}, "minimum": rows["y"].quantile(0.2)}
    local, state = bg.Combiner(**options, keep=0), None
    for number, today in enumerate(days):
        result = bs.combine(upload(today), state=state, **options).persist()
        assert_close(result, last := local.run(today), ["store", "item", "day", "h"])
        result.state.write.parquet(str(tmp_path / str(number)))
        result.unpersist()
        state, options = spark.read.parquet(str(tmp_path / str(number))), {}

    assert np.nanmin(last.offsets) < -1
    expected = {
        (label, horizon, name): weight
        for label, own in local.next_weights.items()
        for horizon, weights in own.items()
        for name, weight in weights.items()
    }
    assert {row[:3]: row[3] for row in download(bs.next_weights(state)).rows()} == pytest.approx(expected)
    with pytest.raises(bg.BregmanError, match="keep that row"):
        bs.next_weights(state.where("series LIKE 'a%'"))


def test_a_horizon_column_and_a_lag_in_a_zone_that_only_java_knows(spark, upload, rng):
    rows = panel(rng, series=3, days=4).join(pl.DataFrame({"horizon": [1, 2]}), how="cross")
    data, options = upload(rows), {"lag": "1d", "ignore": ["day"]}
    hours = upload(
        rows.filter(horizon=1).select("unique_id", pl.col("ds").min() + pl.duration(hours="day"), "y", "a")
    )
    spark.conf.set("spark.sql.session.timeZone", "+05:30")
    try:
        assert_close(
            bs.combine(data, **options), bg.combine(rows, **options), ["unique_id", "day", "horizon"]
        )
        with pytest.raises(bg.BregmanError, match="timeZone, which names no region"):
            bs.combine(hours)
    finally:
        spark.conf.set("spark.sql.session.timeZone", "Europe/Paris")


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_hours_are_forecast_a_day_at_once_in_the_sessions_zone(upload, rng, method):
    rows = panel(rng, series=4, days=60).filter(pl.col("day") % 24 >= 4 * pl.col("unique_id"))
    time = (pl.col("ds").min() + pl.duration(hours="day")).dt.convert_time_zone("Europe/Paris")
    # The flag is known by its values, and the empty column is no forecaster.
    rows = rows.with_columns(ds=time, sale=(pl.col("day") % 5 == 0).cast(pl.Int8)).drop("day")
    expected = bg.combine(rows, method=method, cutoff="1d")
    result = bs.combine(upload(rows.with_columns(remark=pl.lit(None, pl.String))), method=method)
    assert_close(result, expected, ["unique_id", "ds"])


def test_a_sample_with_one_horizon_does_not_hide_the_others(spark, upload, rng, monkeypatch):
    monkeypatch.setattr(columns, "_SAMPLE_ROWS", 8)
    rows, name = panel(rng, series=3, days=8).drop("day"), functions.col("unique_id").cast("string")
    sampled = upload(rows).orderBy(functions.xxhash64(name)).first()["unique_id"]
    rows = rows.with_columns(horizon=pl.when(unique_id=sampled).then(1).otherwise(3))
    result = bs.combine(upload(rows), method="mlpoly")
    assert_same(result, bg.combine(rows, method="mlpoly"))

    idle = bs.combine(upload(rows).limit(0), state=result.state)
    assert sorted(idle.state.collect()) == sorted(result.state.collect())


def test_a_time_of_two_columns(upload, rng):
    rows = panel(rng, series=3, days=30)
    rows = rows.with_columns(ds=pl.date(2024, 1, pl.col("day") // 24 + 1), hour=pl.col("day") % 24)
    rows, options = rows.drop("day"), {"time": ["ds", "hour"]}
    assert_close(
        bs.combine(upload(rows), **options), bg.combine(rows, **options), ["unique_id", "ds", "hour"]
    )


@pytest.mark.parametrize("method", ["auto", "eg"])
def test_quantiles_at_several_horizons_with_other_columns_carried_along(upload, rng, method):
    rows = panel(rng, series=6, days=12).join(pl.DataFrame({"ahead": [1, 2]}), how="cross")
    rows = rows.select(
        pl.format("shop {}", "unique_id").alias("unique_id"),
        "ds",
        (pl.col("ds") - pl.duration(days="ahead")).alias("cutoff"),
        "y",
        *((pl.col(m) + gap).alias(f"{m}_q{q}") for m in ("a", "b.1") for q, gap in ((0.1, -2), (0.9, 2))),
        given=pl.lit("by hand"),
        shard=pl.concat_list("day", "ahead"),
    )
    options = {"quantiles": [0.1, 0.9], "method": method}
    table = download(bs.combine(upload(rows), **options).table)
    table = table.with_columns(pl.col("ds", "cutoff").dt.convert_time_zone("UTC"))
    keys = "unique_id", "ds", "cutoff"
    expected = bg.combine(rows, **options).table
    assert_frame_equal(
        table.sort(keys), expected.sort(keys), check_exact=method == "eg", rel_tol=1e-10, abs_tol=0
    )


@pytest.mark.parametrize(
    ("schema", "options", "message"),
    [
        ("time int, y double, a double", {}, "needs a series column"),
        ("series int, y double, a double", {}, "needs a time column"),
        ("series int, time string, y double, a double", {}, "to_date"),
        ("series int, time int, a double", {}, "target"),
        ("series int, time int, y double, a string", {}, "no number column"),
        ("series int, time int, y string, a double", {}, "column 'y'"),
        ("series int, time int, y double, a double, a double", {}, "2 columns"),
        ("series array<int>, time int, y double, a double", {}, "Name each series"),
        ("series int, time int, y double, a double", {"level": [80]}, "option level is not available"),
        ("series int, time int, y double, a double", {"timezone": "UTC"}, "option timezone"),
        ("series int, time int, y double, a double", {"model_column": "a"}, "option model_column"),
        ("series int, time int, y double, a double", {"forecasters": ["b"]}, "no forecasts from 'b'"),
        (
            "series int, time int, y double, a double",
            {"state": "yesterday"},
            "state must be a Spark DataFrame",
        ),
    ],
)
def test_a_table_that_cannot_be_combined_is_refused_at_once(spark, schema, options, message):
    with pytest.raises(bg.BregmanError, match=message):
        bs.combine(spark.createDataFrame([], schema), **options)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"a": [1, np.inf]}, "Series 's' at 2, column 'a': the value is inf"),
        ({"time": [1, 1]}, "Series 's' at 1 repeats"),
        ({"b": ["1.5", "2.5"]}, "'b' holds numbers as text"),
    ],
)
def test_the_row_or_column_at_fault_is_named(upload, values, message):
    frame = pl.DataFrame({"series": "s", "time": [1, 2], "y": 1.0, "a": 1.0} | values, strict=False)
    with pytest.raises(bg.BregmanError, match=message):
        bs.combine(upload(frame))


def test_chunks_are_bounded_and_keep_each_series_whole(monkeypatch, rng):
    monkeypatch.setattr(frames, "CHUNK_ROWS", 10)
    keys = np.repeat(np.arange(50), rng.integers(1, 20, 50))
    parts = [c["key"].to_numpy() for c in frames.chunks(pa.table({"key": keys}).to_batches(4), whole="key")]
    np.testing.assert_array_equal(np.concatenate(parts), keys)
    assert sum(len(set(part)) for part in parts) == 50
    assert max(map(len, parts)) < 10 + 4 + 20


def click_log(rng, count):
    """39 Zipf-distributed categories, each value with an effect on the odds."""
    codes = rng.zipf(1.3, (count, 39)) % np.geomspace(10, 100_000, 39).astype(int)
    scores = sum(rng.normal(0, 0.3, 100_000)[column] for column in codes.T)
    clicks = rng.random(count) < 1 / (1 + np.exp(1.5 + scores.mean() - scores))
    return pl.DataFrame(codes, [f"c{k}" for k in range(39)]).with_columns(y=clicks)


def test_a_click_log_is_learnt_within_two_percent_of_one_machine(upload, rng):
    rows = click_log(rng, 50_000)
    learn, held = rows[:40_000], rows[40_000:]
    start = bg.LinearModel(categories=["c*"], bits=16)
    model = bs.train(upload(learn, 4), start)
    assert (type(model), model.rows, start.rows) == (bg.LinearModel, 40_000, 0)
    start.learn(learn, "y")
    assert log_loss(held["y"], model.predict(held)) < 1.02 * log_loss(held["y"], start.predict(held))


def test_a9a_is_learnt_within_two_percent_of_one_machine(spark, data):
    with gzip.open(data / "streams" / "a9a.libsvm.gz") as file:
        X, y = load_svmlight_file(file)
    rows = [
        (label, Vectors.sparse(123, row.indices, row.data))
        for label, row in zip(y[:24_000].tolist(), X, strict=False)
    ]
    model = bs.train(
        spark.createDataFrame(spark.sparkContext.parallelize(rows, 2), ["y", "x"]), bg.LinearModel(bits=8)
    )
    local = bg.LinearModel(bits=8)
    local.learn(X[:24_000], y[:24_000])
    X, y = X[24_000:], y[24_000:]
    assert log_loss(y, model.predict(X)) < 1.02 * log_loss(y, local.predict(X))


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_rows_sorted_by_their_target_are_shuffled(upload, rng, loss):
    x = rng.normal(size=2000)
    y = 2 * x + rng.logistic(size=2000)
    rows = pl.DataFrame({"x": x, "y": y if loss == "squared" else y > 0})
    local = bg.LinearModel(loss=loss, bits=4)
    model = bs.train(upload(rows, 2).repartitionByRange(2, "y").sortWithinPartitions("y"), local, rounds=2)
    local.learn(rows, "y")
    assert model.rows == 2000
    assert model.evaluate(rows, "y")["loss"] < 1.03 * local.evaluate(rows, "y")["loss"]


def test_a_task_that_fails_once_is_not_counted_twice(upload, rng, tmp_path, monkeypatch):
    rows = upload(click_log(rng, 2000).select("c0", "c9", "y"))
    start = bg.LinearModel(categories=["c*"], bits=10)
    expected = bs.train(rows, start, rounds=2)

    class Flaky(linear._Round):
        def _learn(self, batches):
            yield from super()._learn(batches)
            task = pyspark.TaskContext.get()
            (tmp_path / f"{task.stageId()} {task.partitionId()} {task.attemptNumber()}").write_text(
                str(os.getpid())
            )
            if pickle.loads(self.start.value).rows and (task.partitionId(), task.attemptNumber()) == (1, 0):
                raise OSError("This task has learnt its rows and sent its model, and now it fails.")

    monkeypatch.setattr(linear, "_Round", Flaky)
    model = bs.train(rows, start, rounds=2)
    assert sorted(path.name[-3:] for path in tmp_path.iterdir()) == ["0 0", "0 0", "1 0", "1 0", "1 1"]
    assert str(os.getpid()) not in {path.read_text() for path in tmp_path.iterdir()}
    assert model.rows == 2000
    assert model.top_features(100) == expected.top_features(100)


def test_one_partition_is_the_local_model_with_weights_and_passes(spark, rng):
    X, weights = rng.normal(size=(200, 3)) * (rng.random((200, 3)) < 0.7), rng.random(200)
    y = X @ [1, 2, -1]
    # Assembled vectors are dense or sparse, whichever is smaller.
    vectors = [Vectors.dense(x) if x.all() else Vectors.sparse(3, x.nonzero()[0], x[x != 0]) for x in X]
    rows = list(zip(vectors, X.tolist(), y.tolist(), weights.tolist(), strict=True))
    rows = spark.createDataFrame(spark.sparkContext.parallelize(rows, 1), ["v", "array", "y", "w"])
    local = bg.LinearModel(loss="squared", bits=4)
    model = bs.train(rows, local, features="v", weight="w", rounds=1, passes=2)
    local.learn(X, y, sample_weight=weights, passes=2)
    scored = bs.predict(rows, model, features="array").collect()
    assert [row.v for row in scored] == vectors
    np.testing.assert_allclose([row.prediction for row in scored], local.predict(X), rtol=1e-12)
    with pytest.raises(bg.BregmanError, match="Name one with features"):
        bs.predict(rows, model)
    with pytest.raises(bg.BregmanError, match="cannot be mixed"):
        bs.train(rows)
    # The model's own column of weights is no feature, even where it is not named again.
    assert bs.train(rows.drop("array"), model, rounds=1).rows == 600
    with pytest.raises(bg.BregmanError, match="learnt with 'y' as target"):
        bs.train(rows, model, features="v", target="w")


def test_a_tree_of_two_levels_keeps_a_class_that_some_partitions_lack(spark):
    label = "CASE WHEN id % 4 = 0 AND id > 400 THEN 'c' WHEN id % 2 = 0 THEN 'a' ELSE 'b' END"
    rows = spark.range(800, numPartitions=5).selectExpr(f"{label} AS y", f"upper({label}) AS `the.word`")
    model = bs.train(rows, bg.LinearModel(bits=8), rounds=2)
    assert model.rows == 800
    scored = download(bs.predict(rows, model, output="chances"))
    chances = np.array(scored["chances"].to_list())
    np.testing.assert_array_equal(chances, model.predict(scored.select("the.word")))
    assert [model.classes[k] for k in chances.argmax(axis=1)] == scored["y"].to_list()
    with pytest.raises(bg.BregmanError, match=r"lacks 'the\.word'"):
        bs.predict(rows.select("y"), model)


@pytest.mark.parametrize(
    ("y", "x", "message"),
    [
        ("id % 2", "IF(id = 7, double('inf'), 1)", "In partition 1.*column 'x'"),
        ("nullif(id % 2, 0)", "1", "null in 5 of the rows"),
        ("id / 4", "1", "use the squared loss"),
    ],
)
def test_bad_rows_stop_training_with_our_own_error(spark, y, x, message):
    rows = spark.range(10, numPartitions=2).selectExpr(f"{y} AS y", f"{x} AS x")
    with pytest.raises(bg.BregmanError, match=message):
        bs.train(rows, bg.LinearModel(bits=4), rounds=1)
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


@pytest.mark.parametrize(("longest", "rounds"), [(1, 8), (7, 8), (1001, 1), (1001, 7), (2_500_000, 8)])
def test_the_rounds_take_each_row_once(longest, rounds):
    starts, stops = zip(*linear._slices(longest, rounds), strict=True)
    assert (*starts, longest) == (0, *stops)
    assert len(starts) == min(rounds, longest)
