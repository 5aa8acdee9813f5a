"""Values that cannot mean what they were taken to mean, and ordinary ones that resemble them."""

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel


def read(table, y=None, **options):
    return to_panel(table, y, Options.checked(**options), Known())


@pytest.mark.parametrize(
    "values",
    [pl.lit(7.5), pl.lit(0), pl.lit(112), pl.col("a") * 1000, pl.col("a") / 100, pl.col("a") + 273.15],
)
@pytest.mark.parametrize(("rounds", "series"), [(12, 1), (30, 300)])
def test_a_column_far_from_the_rest_is_refused_unless_it_is_named(values, rounds, series, panel):
    table = panel(rounds, series).with_columns(extra=values)
    with pytest.raises(InputError, match=r"'extra' is far from the outcomes.*--ignore extra"):
        read(table)
    assert read(table, forecasters=["a", "b", "extra"]).spoilt_mean
    assert not read(table, ignore=["extra"]).spoilt_mean


def test_weak_forecasters_vote(panel, rng):
    trend = panel(200).with_columns(pl.col("y", "a", "b", "c") + pl.col("time"))
    sparse, noise = rng.poisson(0.2, 200) * 1.0, rng.normal(size=(3, 200))
    for table in (
        trend.with_columns(average=pl.col("y").cum_sum() / (pl.col("time") + 1), biased=pl.col("y") * 1.2),
        trend.with_columns(wild=pl.when(pl.col("time") % 10 == 0).then(1e9).otherwise("a"), zero=0),
        pl.DataFrame({"y": sparse, "zero": 0, "croston": 0.3, "naive": np.minimum(np.roll(sparse, 1), 1)}),
        pl.DataFrame({"y": np.zeros(50), "zero": 0, "croston": 0.3}),
        pl.DataFrame(
            {"y": noise[0], "a": noise[0] + noise[1] / 9, "off": noise[0] + 6, "loud": 30 * noise[2]}
        ),
        pl.DataFrame({"y": noise[0], "shrunk": noise[1] / 50, "drift": 0.01}),
    ):
        assert read(table).names == [name for name in table.columns if name not in ("time", "y")]


@pytest.mark.parametrize("copy", [pl.col("y"), pl.col("y").cast(pl.Float32), pl.col("y").round(1)])
def test_a_copy_of_the_outcome_is_refused_unless_it_is_named(copy, panel):
    table = panel().with_columns(sales=copy)
    with pytest.raises(InputError, match=r"'sales' equals the outcome.*--ignore"):
        read(table)
    assert "equals the outcome" in bg.combine(table, forecasters=["a", "sales"]).notes[0]


@pytest.mark.parametrize("code", [-999, -9999, -99.9, -99])
@pytest.mark.parametrize("column", ["y", "b"])
def test_a_code_for_no_value_is_refused_wherever_it_is(code, column, panel):
    table = panel(5000)
    table[1234, column] = code
    for data, y in (
        (table, None),
        (table.cast({column: pl.Float32}), None),
        (table["a", "b"].to_numpy(), table["y"]),
    ):
        with pytest.raises(InputError, match=rf"row 1234.*--missing {code}"):
            read(data, y)


def test_a_large_code_is_refused_in_a_table(panel):
    with pytest.raises(InputError, match="--missing 99999"):
        read(panel().with_columns(a=pl.when(time=7).then(99999).otherwise("a")))


def test_nines_among_their_like_are_values():
    assert read({"y": [990, 999, 970], "a": [999, 985, 975], "b": [960, 990, 980]}).names == ["a", "b"]


@pytest.mark.parametrize("factor", [1000, 100, 0.1, 0.001])
def test_forecasts_all_in_another_unit_are_refused(factor, panel):
    table = panel(series=3).with_columns(pl.col("a", "b", "c") * factor)
    for data, y in (table, None), (table["a", "b"].to_numpy(), table["y"]):
        with pytest.raises(InputError, match="another scale"):
            read(data, y)


def test_a_state_takes_a_collapse_of_the_outcomes(panel):
    table, combiner = panel(), bg.Combiner()
    combiner.run(table[:30])
    assert np.isfinite(combiner.run(table[30:].with_columns(pl.col("y") / 20)).predictions).all()


def test_forecasts_that_never_meet_are_refused(panel):
    table, odd = panel(d=2), pl.col("time") % 2 == 1
    turns = table.with_columns(a=pl.when(odd).then("a"), b=pl.when(~odd).then("b"))
    with pytest.raises(InputError, match="No row has two forecasts"):
        read(turns)
    assert read(turns, forecasters=["a", "b"]).names == ["a", "b"]
    assert read(panel(5000, d=2).with_columns(b=pl.when(pl.col("time") == 1).then("b"))).names == ["a", "b"]
    assert "'a' is the only forecaster" in bg.combine(table.drop("b")).notes[0]


@pytest.mark.parametrize(("level", "shift"), [(0.95, 8), (0.1, -6)])
def test_a_quantile_that_point_forecasts_cannot_reach_is_refused(level, shift, panel, rng):
    table = panel(300, d=2).with_columns(pl.col("y") + rng.normal(0, 5, 300))
    with pytest.raises(InputError, match=r"point forecasts.*--level"):
        read(table, quantiles=[level])
    assert read(table.with_columns(pl.col("a", "b") + shift), quantiles=[level]).names == ["a", "b"]


def test_probabilities_under_the_logistic_loss_are_refused(rng):
    chances = rng.random((50, 2))
    y = (rng.random(50) < chances[:, 0]) * 1.0
    with pytest.raises(InputError, match='loss="log"'):
        read(chances, y, loss="logistic")
    assert not read(np.log(chances / (1 - chances)), y, loss="logistic").set_aside


def test_every_real_table_is_taken_with_all_its_models(data):
    tables = {
        path.name: pl.read_parquet(path)
        for path in sorted(data.glob("*/*.parquet"))
        if "unique_id" in pl.read_parquet_schema(path)
    }
    paths = (path for path in sorted(data.glob("forecasts/*.csv")) if "reference" not in path.stem)
    tables |= {path.name: pl.read_csv(path, infer_schema_length=None) for path in paths}
    assert len(tables) > 20
    for name, table in tables.items():
        columns = set(table.columns) - {"unique_id", "series", "ds", "time", "cutoff", "y"}
        models = {column.split("_q0.")[0].split("-lo-")[0].split("-hi-")[0] for column in columns}
        found = read(table)
        assert (len(found.names), found.set_aside) == (len(models), []), name


@pytest.mark.parametrize(
    "copy",
    [
        pl.when(pl.int_range(pl.len()) == 20).then(pl.col("a")).otherwise("y"),
        pl.when(pl.int_range(pl.len()) < 15).then("y"),
        pl.col("y").cast(pl.Int64),
        (pl.col("y") / 10).round() * 10,
    ],
    ids=["revised", "incomplete", "truncated", "in tens"],
)
def test_an_imperfect_copy_of_the_outcome_is_refused(copy):
    rng = np.random.default_rng(0)
    y = 10_000 + 100 * rng.normal(size=60)
    table = pl.DataFrame({"y": y, "a": y + rng.normal(0, 50, 60), "b": y + rng.normal(0, 50, 60)})
    with pytest.raises(InputError, match="'sales' equals the outcome"):
        read(table.with_columns(sales=copy))


@pytest.mark.parametrize(("rounds", "series"), [(2, 3), (1, 6), (400, 1), (400, 200)])
def test_a_naive_forecast_of_an_outcome_that_rarely_moves_is_no_copy(rounds, series):
    rng = np.random.default_rng(0)
    moves = rng.normal(size=(series, rounds + 1)) * (rng.random((series, rounds + 1)) < 0.04 * (rounds > 2))
    y = 50 + np.arange(series)[:, None] + moves.cumsum(axis=1)
    table = pl.DataFrame({"series": np.repeat(range(series), rounds), "y": y[:, 1:].ravel()})
    assert read(table.with_columns(naive=y[:, :-1].ravel(), b=pl.col("y") + 0.7)).names == ["naive", "b"]


def test_good_forecasts_of_a_large_level_are_no_copies(panel):
    assert read(panel().with_columns(pl.col("y", "a", "b", "c") + 1e9)).names == ["a", "b", "c"]


def test_forecasts_of_the_mean_of_a_skewed_outcome_have_its_unit():
    table = pl.DataFrame({"y": [0.1, 0.2, 0.1, 9.0, 0.3, 0.2], "a": 2.5, "b": [2.1, 2.2, 2.0, 1.9, 3.0, 2.8]})
    assert read(table).names == ["a", "b"]


def test_the_outcome_is_no_context(panel):
    with pytest.raises(InputError, match="'y' cannot be a context"):
        read(panel().with_columns(pl.col("y").round()), context="Y")


def test_a_copy_is_refused_in_a_table_of_one_time(panel):
    with pytest.raises(InputError, match="'sales' equals the outcome"):
        read(panel(1, 12).with_columns(sales="y"))


def test_a_day_of_nothing_but_codes_is_refused(panel):
    combiner = bg.Combiner()
    combiner.run(panel(20))
    with pytest.raises(InputError, match="--missing -999"):
        combiner.run(panel(21)[-1].drop("y").with_columns(a=-999.0, b=-999.0, c=-999.0))
