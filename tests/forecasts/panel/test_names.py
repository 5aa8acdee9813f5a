import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

# The point forecast, and the 0.1 and 0.9 quantiles, as each library names them.
SPELLINGS = [
    ("{}", "{}-lo-80", "{}-hi-80"),
    ("{}-median", "{}-lo-80.0", "{}-hi-80.0"),
    ("{}", "{}_ql0.1", "{}_ql0.9"),
    ("{}", "{}-q-10", "{}-q-90"),
    ("{}", "{}_q0.100", "{}_q0.900"),
    ("{}_mean", "{}_0.1", "{}_0.9"),
    ("{}", "{}__0.8__lower", "{}__0.8__upper"),
    ("{}", "('{}', 0.8, 'lower')", "('{}', 0.8, 'upper')"),
    ("{}", "{}__0.1", "{}__0.9"),
    ("{}", "('{}', 0.1)", "('{}', 0.9)"),
    ("{}", "{}-q-0.1", "{}-q-0.9"),
    ("{}", "{}_p10", "{}_p90"),
    ("{}", "{} 10%", "{} 90%"),
    ("{}", "{}_10", "{}_90"),
    ("mean_{}", "0.1_{}", "0.9_{}"),
    ("pred_{}", "q_0.1_{}", "q_0.9_{}"),
    ("{}", "{}.lower_80", "{}.upper_80"),
    ("('{}', 'mean')", "('{}', '0.1')", "('{}', '0.9')"),
]
MODELS = ["Naive", "ETS", "Theta"]


@pytest.mark.parametrize("spelling", SPELLINGS, ids=lambda spelling: spelling[2])
def test_each_librarys_names_give_the_same_points_and_quantiles(spelling, backtest):
    names = {
        old.format(model): new.format(model)
        for model in MODELS
        for old, new in zip(SPELLINGS[0], spelling, strict=True)
    }
    table = backtest.rename(names)
    for options in (
        {},
        {"forecasters": ["ETS", "Theta"]},
        {"quantiles": [0.9], "ignore": ["Naive"]},
        {"quantiles": [0.1, 0.5, 0.9], "forecasters": ["ETS", "Theta"]},
    ):
        assert np.array_equal(
            bg.combine(table, **options).predictions, bg.combine(backtest, **options).predictions
        )
    assert list(bg.combine(table, quantiles="all").coverage) == (
        [0.1, 0.5, 0.9] if "median" in spelling[0] else [0.1, 0.9]
    )


@pytest.mark.parametrize(
    "extras",
    [
        ["a-median", "a-lo-90", "a-hi-90", "a-loc", "a-scale", "a-df"],
        ["a_lower", "a_upper"],
        ["a_q0.05_q0.95"],
        ["a-mu-1", "a-std-1", "a-weight-1", "a-mu-2"],
        ["a-sample-0", "a-sample-1"],
        ["a_s0", "a_s1"],
        ["a_boot_0"],
        ["lower_bound", "upper_bound"],
        ["a_min", "a_max"],
        ["a_ci_upper"],
    ],
)
def test_a_model_votes_once_whatever_comes_with_it(extras, panel):
    table = panel()
    result = bg.combine(table.with_columns(**dict.fromkeys(extras, pl.col("a") + 1)))
    assert np.array_equal(result.predictions, bg.combine(table).predictions)


def test_the_parts_of_prophets_forecast_are_no_forecasters(panel):
    table = panel().rename({"a": "yhat"})
    parts = ["trend", "additive_terms", "weekly", "school break", "multiplicative_terms"]
    names = [*parts, *(f"{part}_{side}" for part in ["yhat", *parts] for side in ("lower", "upper")), "cap"]
    assert bg.combine(table.with_columns(**dict.fromkeys(names, 0.5))).forecasters == ["yhat", "b", "c"]


@pytest.mark.parametrize(
    "names",
    [
        ["ses_0.1", "ses_0.5", "ses_0.9"],
        ["trend", "weekly", "mean"],
        ["ridge", "ridge__0.1", "ridge__0.5"],
        ["x", "x_upper", "z"],
        ["p1", "p2", "p3"],
        ["ma", "ma_7", "ma_56"],
        ["ets", "ets_damped", "ets_additive"],
        ["ses", "ses_0.2", "ses_0.8"],
        ["low", "high", "s1"],
        ["lgbm", "lgbm_std", "lgbm_mean"],
        ["mean", "median", "forecast"],
        ["rolling_mean", "x_lower", "x-scale"],
    ],
)
def test_names_that_only_resemble_a_librarys_stay_forecasters(names, panel):
    table = panel().rename(dict(zip("abc", names, strict=True)))
    assert bg.combine(table).forecasters == names
    assert bg.combine(table, quantiles=[0.5]).forecasters == names


@pytest.mark.parametrize(
    "names", [["gbm_0.9", "rf_0.9", "c"], ["gbm_ql0.9", "b", "c-median"], ["ses_0.1", "ses_0.9", "c"]]
)
def test_columns_that_may_all_be_the_one_quantile_are_taken_as_they_stand(names, panel):
    table = panel(8).rename(dict(zip("abc", names, strict=True)))
    assert bg.combine(table.with_columns(y=None), quantiles=[0.9]).forecasters == names


def test_quantiles_under_bare_levels_need_no_mean(backtest):
    table = backtest.rename(lambda name: name.replace("-lo-80", "_0.1").replace("-hi-80", "_0.9"))
    for quantiles in [0.9], "all":
        expected = bg.combine(backtest, quantiles=quantiles).predictions
        assert np.array_equal(bg.combine(table, quantiles=quantiles).predictions, expected)


def test_one_models_own_autogluon_table_is_read(backtest):
    table = backtest.select(
        "unique_id", "ds", "cutoff", "y", "Theta", mean="ETS", **{"0.1": "ETS-lo-80", "0.9": "ETS-hi-80"}
    )
    assert bg.combine(table).forecasters == ["Theta", "mean"]
    assert np.array_equal(bg.combine(table, quantiles=[0.9], forecasters=["mean"]).predictions, table["0.9"])


def test_sktimes_column_index_is_read(backtest):
    ends = {
        (m, 0.8, side): backtest[f"{m}-{end}-80"]
        for m in MODELS
        for side, end in (("lower", "lo"), ("upper", "hi"))
    }
    keys = backtest.select("unique_id", "ds", "cutoff", "y").to_pandas()
    table = pd.concat([keys, pd.DataFrame(ends)], axis=1)
    expected = bg.combine(backtest, quantiles=[0.1, 0.9]).predictions
    assert np.array_equal(bg.combine(table, quantiles="all").predictions, expected)


def test_a_column_that_is_named_as_a_forecaster_is_one(panel):
    table = panel().rename({"b": "a_lower", "c": "fold"})
    combiner = bg.Combiner(forecasters=["a", "a_lower", "fold"])
    assert combiner.run(table).forecasters == ["a", "a_lower", "fold"]


def test_ignore_takes_a_column_out_of_any_role_and_refuses_a_misspelling(panel):
    table = panel()
    result = bg.combine(table.with_columns(cutoff=5, Year=2024), ignore=["cutoff", "year"])
    assert np.array_equal(result.predictions, bg.combine(table).predictions)
    with pytest.raises(bg.BregmanError, match=r"no column 'yeer'.*Did you mean 'year'"):
        bg.combine(table.with_columns(year=2024), ignore=["yeer"])


def test_the_models_own_bounds_are_found_under_the_forecasters_names(backtest):
    table = backtest.rename({"ETS": "ETS_mean", "ETS-lo-80": "ETS_0.1", "ETS-hi-80": "ETS_0.9"}).drop(
        "Naive-lo-80"
    )
    found = to_panel(table, None, Options(), Known())
    lows = found.quantile_columns((1 - 0.8) / 2)
    assert list(lows) == ["ETS_mean", "Theta"]
    assert np.array_equal(lows["ETS_mean"], backtest["ETS-lo-80"])
    assert found.quantile_columns(0.025) == {}


def test_parameters_leave_the_location_to_vote(panel):
    table = panel()
    for location, scale in ("y_mu", "y_sigma"), ("loc", "scale"), ("mean", "sd"):
        result = bg.combine(table.rename({"a": location}).with_columns(pl.lit(1.5).alias(scale)))
        assert np.array_equal(result.predictions, bg.combine(table).predictions)


def test_a_model_without_a_point_forecast_votes_by_its_median_or_the_mean_of_its_samples(panel):
    table, a = panel(), pl.col("a")
    for columns in (
        {"m_q0.1": a - 1, "m_q0.5": a, "m_q0.9": a + 9},
        {"m_0.1": a - 1, "m_0.5": a, "m_0.9": a + 9},
        {"P10": a - 1, "P50": a, "P90": a + 9},
        {"y_s0": a - 1, "y_s1": a - 2, "y_s2": a + 3},
        {"renamed": a, "0.1": a - 1, "0.5": a, "0.9": a + 9},
    ):
        given, combiner = table.with_columns(**columns).drop("a"), bg.Combiner()
        parts = [combiner.run(part).predictions for part in (given[:30], given[30:31], given[31:])]
        assert np.allclose(np.concatenate(parts), bg.combine(table).predictions, rtol=1e-9), columns


@pytest.mark.parametrize("names", [("a_floor", "a_ceiling"), ("aUnten", "aOben")])
def test_columns_that_always_enclose_their_model_are_its_bounds(names, panel):
    table = panel()
    given = table.with_columns((pl.col("a") - 2).alias(names[0]), (pl.col("a") + 5).alias(names[1]))
    combiner = bg.Combiner()
    parts = [combiner.run(part).predictions for part in (given[:39], given[39:])]
    assert np.allclose(np.concatenate(parts), bg.combine(table).predictions, rtol=1e-12)


def test_two_levels_of_pandas_columns_may_hold_the_keys_too(panel):
    table = panel().to_pandas()
    frame = pd.concat(
        {m: pd.DataFrame({"mean": table[m], 0.1: table[m] - 1, 0.9: table[m] + 1}) for m in "abc"}, axis=1
    )
    frame["y"], frame["time"] = table["y"], table["time"]
    result = bg.combine(frame[::-1])
    assert result.forecasters == ["a", "b", "c"]
    assert np.array_equal(result.table["combined"][::-1], bg.combine(table).predictions)


def test_quantiles_vote_only_when_they_are_named(panel):
    table = panel().with_columns(**{"m_q0.1": pl.col("a") - 1, "m_q0.9": pl.col("a") + 1})
    assert "Left out 'm'" in bg.combine(table).notes[0]
    assert bg.combine(table, forecasters=["a", "m_q0.1", "m_q0.9"]).forecasters == ["a", "m_q0.1", "m_q0.9"]


def test_levels_that_timegpt_has_cut_are_restored(backtest):
    table = backtest.rename(lambda name: name.replace("-lo-80", "-q-2").replace("-hi-80", "-q-97"))
    assert list(bg.combine(table, quantiles="all").coverage) == [0.025, 0.975]
    assert bg.combine(table.drop("ETS-q-97"), quantiles=[0.025]).forecasters == MODELS


@pytest.mark.slow
def test_chronos_votes_once_beside_statsforecast(rng):
    chronos, statsforecast = pytest.importorskip("chronos"), pytest.importorskip("statsforecast")
    models, days = pytest.importorskip("statsforecast.models"), pd.date_range("2025-01-01", periods=63)
    sales = 50 + np.tile(5 * np.sin(np.arange(63) * 2 * np.pi / 7), 2) + rng.normal(size=126)
    table = pd.DataFrame(
        {"item_id": np.repeat(["p", "q"], 63), "timestamp": np.tile(days, 2), "target": sales}
    )
    past, keys = table[table["timestamp"] < days[-7]], ["item_id", "timestamp"]
    own = chronos.BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-tiny").predict_df(
        past, prediction_length=7
    )
    naive = statsforecast.StatsForecast([models.SeasonalNaive(7)], freq="D").forecast(
        df=past, h=7, level=[80], id_col="item_id", time_col="timestamp", target_col="target"
    )
    both = own.merge(naive, on=keys).merge(table, on=keys).assign(cutoff=days[-8])
    result = bg.combine(both, target="target")
    assert result.forecasters == ["predictions", "SeasonalNaive"]
    assert np.allclose(result.predictions, (both["predictions"] + both["SeasonalNaive"]) / 2)
    upper = bg.combine(both, target="target", quantiles=[0.9]).predictions
    assert np.allclose(upper, (both["0.9"] + both["SeasonalNaive-hi-80"]) / 2)
