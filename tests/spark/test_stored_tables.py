"""The state tables that the releases wrote open with their weights and pending rows, and go on."""

import polars as pl
import pytest
from forecast_tables import changed, series
from pins import only

import bregman.spark as bs

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]
TIME, CUTOFF = pl.col("time"), pl.col("cutoff")


def check_continuing(released, spark, **options):
    def upload(table):
        return spark.createDataFrame(table.to_arrow())

    def download(frame, *keys):
        return pl.DataFrame(frame.toArrow()).sort(keys)

    table = pl.concat(
        series(seed).with_columns(pl.col("a") + lead / 8, series=pl.lit(name), cutoff=TIME - lead)
        for seed, name in ((1, "north"), (2, "south"))
        for lead in (1, 2)
    ).filter(CUTOFF.is_between(0, 21))
    first = changed(table.filter(CUTOFF < 18), "y", TIME >= 18)
    path = released.file(
        "state.parquet",
        lambda path: download(bs.combine(upload(first), **options).state, "series").write_parquet(path),
    )
    state = upload(pl.read_parquet(path))
    weights = download(bs.next_weights(state), "series", "horizon", "forecaster")
    if options.get("debias"):
        # Its sums carry over, but not the two members that corrected a bias.
        then = pl.Series(released.then("next_weights", weights["weight"].to_list()))
        assert (weights["weight"] - then).abs().sum() < (1 / 3 - then).abs().sum() / 5
    else:
        released.gave("next_weights", weights["weight"].to_list(), 1e-9)
    result = bs.combine(upload(table.filter(TIME >= 18)), state=state).persist()
    now = download(result.table, "series", "cutoff", "time")
    assert download(bs.next_weights(result.state), "series")["weight"].sum() == pytest.approx(4)
    result.unpersist()
    released.gave("issued", now.filter(CUTOFF < 18)["combined"].to_list())
    then = pl.Series(released.then("next_day", now["combined"].to_list()))
    mean = now.select("a", "b", "c").mean_horizontal()
    limit = 1e-12 if options.get("method") == "mlpoly" else (mean - then).abs().mean()
    assert (now["combined"] - then).abs().mean() < limit


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_a_state_table_goes_on(released, spark, method):
    check_continuing(released, spark, method=method)


@only("0.2")
@pytest.mark.parametrize("debias", [False, True])
def test_a_pooled_state_table_goes_on(released, spark, debias):
    check_continuing(released, spark, method="pooled", debias=debias)
