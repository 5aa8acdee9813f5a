import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

pytestmark = pytest.mark.filterwarnings("error::bregman.DataWarning")


@pytest.mark.parametrize(
    "values", [pl.lit(2024), pl.col("time") % 12 + 1, pl.col("a") * 1000, pl.col("a") / 100]
)
@pytest.mark.parametrize(("rounds", "series"), [(12, 1), (30, 300)])
def test_a_column_far_from_the_rest_is_warned_of_and_spoils_the_mean(values, rounds, series, panel):
    table = panel(rounds, series).with_columns(extra=values)
    with pytest.warns(bg.DataWarning, match=r"'extra' is far from the outcomes.*--ignore extra"):
        bg.combine(table)
    assert to_panel(table, None, Options(), Known()).spoilt_mean
    assert not to_panel(table, None, Options(ignore=("extra",)), Known()).spoilt_mean


def test_several_far_columns_are_all_named(panel):
    with pytest.warns(bg.DataWarning, match="--ignore year --ignore 'day of week'"):
        bg.combine(panel(d=2).with_columns(year=2024, **{"day of week": pl.col("time") % 7}))


def test_weak_forecasters_are_not_warned_of(panel, rng):
    trend = panel(200).with_columns(pl.col("y", "a", "b", "c") + pl.col("time"))
    sparse = rng.poisson(0.2, 200) * 1.0
    for table in (
        trend.with_columns(average=pl.col("y").cum_sum() / (pl.col("time") + 1), biased=pl.col("y") * 1.2),
        trend.with_columns(wild=pl.when(pl.col("time") % 10 == 0).then(1e9).otherwise("a")),
        pl.DataFrame({"y": sparse, "zero": 0, "croston": 0.3, "naive": np.roll(sparse, 1)}),
        pl.DataFrame({"y": np.zeros(50), "zero": 0, "croston": 0.3}),
    ):
        assert not to_panel(table, None, Options(), Known()).warnings


@pytest.mark.parametrize("as_text", [False, True])
def test_an_unused_column_of_earlier_times_is_warned_of(as_text, shops):
    table = shops.with_columns(
        issued=(pl.col("time") - pl.duration(days=3)).cast(pl.String if as_text else pl.Date)
    )
    with pytest.warns(bg.DataWarning, match=r"row 1: the unused column 'issued'.*--cutoff"):
        bg.combine(table)
    for options in {"cutoff": "issued"}, {"ignore": ["issued"]}, {"delay": 2}:
        bg.combine(table, **options)


def test_times_that_show_no_leak_are_not_warned_of(panel):
    time = pl.col("time")
    table = panel(60).with_columns(time=pl.datetime(2024, 5, 30) + pl.duration(hours=time))
    table = table.with_columns(
        start=time - pl.duration(hours=1),
        end=time + pl.duration(hours=1),
        day=time.dt.date(),
        month=time.dt.strftime("%Y-%m"),
        week=time.dt.truncate("1d") - pl.duration(days=time.dt.day() % 2),
        opened=pl.date(2001, 1, 1),
        time_utc=time - pl.duration(hours=2),
    )
    assert bg.combine(table).forecasters == ["a", "b", "c"]


def test_forecasts_that_never_meet_are_warned_of(panel):
    table, odd = panel(d=2), pl.col("time") % 2 == 1
    with pytest.warns(bg.DataWarning, match="No row has two forecasts"):
        bg.combine(table.with_columns(a=pl.when(odd).then("a"), b=pl.when(~odd).then("b")))
    with pytest.warns(bg.DataWarning, match="'a' is the only forecaster"):
        bg.combine(table.drop("b"))
    bg.combine(table, forecasters=["a"])
    bg.combine(panel(5000, d=2).with_columns(b=pl.when(pl.col("time") == 1).then("b")))


def test_a_quantile_that_point_forecasts_cannot_reach_is_warned_of(panel, rng):
    table = panel(300, d=2).with_columns(pl.col("y") + rng.normal(0, 5, 300))
    with pytest.warns(bg.DataWarning, match=r"0.95 quantile is at or above [45]\d% of the outcomes"):
        bg.combine(table, quantiles=[0.95])
    bg.combine(table.with_columns(pl.col("a", "b") + 8), quantiles=[0.95])


def test_probabilities_under_the_logistic_loss_are_warned_of(rng):
    chances = rng.random((50, 2))
    y = (rng.random(50) < chances[:, 0]) * 1.0
    options = Options(loss="logistic")
    assert 'loss="log"' in to_panel(chances, y, options, Known()).warnings[0]
    assert not to_panel(np.log(chances / (1 - chances)), y, options, Known()).warnings


def test_no_real_table_is_warned_of(data):
    panels, forecasts = sorted(data.glob("panels/*.parquet")), sorted(data.glob("forecasts/*.csv"))
    tables = {path.stem: pl.read_parquet(path) for path in panels}
    tables |= {
        p.stem: pl.read_csv(p, infer_schema_length=None) for p in forecasts if "reference" not in p.stem
    }
    assert len(tables) > 10
    for name, table in tables.items():
        by_level = name.removesuffix("-official").endswith("-q")
        assert not to_panel(table, None, Options(quantiles="all" if by_level else None), Known()).warnings, (
            name
        )
