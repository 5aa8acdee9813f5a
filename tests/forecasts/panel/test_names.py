import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

pytestmark = pytest.mark.filterwarnings("error::bregman.DataWarning")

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
        ["Fold"],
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
