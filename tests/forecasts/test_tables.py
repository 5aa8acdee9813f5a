import datetime
from functools import partial

import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bregman as bg


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, pa.table])
def test_results_come_back_in_the_callers_type(kind, panel):
    table = panel(series=2, missing=0.2).with_columns(remark=pl.lit("text"))
    expected, given = bg.combine(table), kind(table.to_dict(as_series=False))
    result = bg.combine(given)
    assert np.array_equal(result.predictions, expected.predictions)
    assert type(result.table) is type(result.weights) is type(given)
    assert np.array_equal(result.table["combined"], expected.predictions)
    assert np.array_equal(result.weights["b"], expected.weights["b"])
    assert result.next_weights == expected.next_weights
    assert list(result.next_weights["s1"]) == ["a", "b", "c"]
    assert np.array_equal(bg.combine(result.table).predictions, expected.predictions)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=40),
        pd.date_range("2024-03-30", periods=40, freq="h", tz="Europe/Paris", name="ds"),
        pd.period_range("2024-01", periods=40, freq="M"),
        pd.RangeIndex(40, name="Time"),
    ],
)
def test_a_pandas_index_of_times_orders_the_rows(index, panel):
    table = panel(missing=0.1)
    frame = table.drop("time").to_pandas().set_index(index).astype({"b": "Float64", "c": object})[::-1]
    result = bg.combine(frame, delay=0)
    assert np.array_equal(result.predictions[::-1], bg.combine(table).predictions)
    assert result.weights.index.equals(frame.index)
    assert result.table.index.equals(frame.index)


@pytest.mark.parametrize("ids", [pl.col("series"), pl.col("series").str.slice(1).cast(pl.Int16) - 50])
@pytest.mark.parametrize("times", [pl.col("time"), pl.col("time") / 7])
def test_a_named_rule_takes_each_series_alone_in_any_row_order_and_thread_count(
    ids, times, panel, monkeypatch
):
    table = panel(200, series=200, d=11, missing=0.1).with_columns(ids, times)
    combine = partial(bg.combine, method="mlpoly")
    alone = np.concatenate([combine(part).predictions for part in table.partition_by("series")])
    shuffled = table.with_columns(combined=alone).sample(fraction=1, shuffle=True, seed=1)
    for threads in 1, 3:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        assert np.array_equal(combine(shuffled).predictions, shuffled["combined"])
    monkeypatch.undo()
    assert np.array_equal(combine(table).predictions, alone)


def test_an_infinite_forecast_in_a_large_table_is_named(panel):
    table = panel(200, series=200, d=11).reverse()
    table[31_000, "c"] = np.inf
    with pytest.raises(bg.BregmanError, match="row 31000, column 'c'"):
        bg.combine(table)


def test_empty_outcomes_and_rows_without_a_forecast(panel):
    table, time = panel(), pl.col("time")
    holes = table.with_columns(
        pl.when(time != 5).then(pl.col("y")), pl.when(time != 9).then(pl.col("a", "b", "c"))
    )
    result, without = bg.combine(holes), bg.combine(table.filter(~time.is_in([5, 9])))
    assert np.array_equal(np.delete(result.predictions, [5, 9]), without.predictions)
    assert result.predictions[5] == bg.combine(table).predictions[5]
    assert result.table["combined"][9] is None
    assert (result.without_forecast, result.skipped, result.scores) == (1, 0, without.scores)
    assert result.regret == without.regret


@pytest.mark.parametrize("delay", [0, 1, 5, 100])
@pytest.mark.parametrize("method", ["auto", "boa"])
def test_an_outcome_is_first_used_after_its_delay(method, delay, panel):
    table, combine = panel(series=2), partial(bg.combine, method=method, delay=delay)
    changed = table.with_columns(pl.col("y") + 3 * (pl.col("time") == 12) * (pl.col("series") == "s0"))
    moved = combine(table).predictions != combine(changed).predictions
    reached = (pl.col("series") == "s0") | (method == "auto")
    assert np.array_equal(moved, table.select(reached & (pl.col("time") > 12 + delay)).to_series())


def test_a_row_uses_exactly_the_outcomes_up_to_its_cutoff(backtest):
    day = datetime.date(2024, 1, 11)
    changed = backtest.with_columns(pl.col("y") + 3 * (pl.col("ds") == day))
    moved = bg.combine(backtest).predictions != bg.combine(changed).predictions
    assert np.array_equal(moved, backtest["cutoff"] >= day)


def test_a_named_rule_gives_each_horizon_its_own_weights(backtest):
    result = bg.combine(backtest.sample(fraction=1, shuffle=True, seed=0), method="mlpoly")
    assert result.forecasters == ["Naive", "ETS", "Theta"]
    for horizon in 1, 2, 3:
        rows = result.table.filter((pl.col("ds") - pl.col("cutoff")).dt.total_days() == horizon)
        assert np.array_equal(
            bg.combine(rows.drop("cutoff"), delay=horizon - 1, method="mlpoly").predictions, rows["combined"]
        )
    assert list(result.next_weights["s0"]) == [1, 2, 3]


def test_irregular_cutoffs_leak_nothing(rng):
    cutoff = np.repeat(np.arange(30), 2)
    time = cutoff + np.sort([rng.choice(np.arange(1, 9), 2, replace=False) for _ in range(30)]).ravel()
    y = rng.normal(size=40)
    table = pl.DataFrame({"time": time, "cutoff": cutoff, "y": y[time], "a": rng.normal(size=60), "b": 0.5})
    before = bg.combine(table, method="eg", rate=0.1).predictions
    for moment in np.unique(time):
        after = bg.combine(
            table.with_columns(pl.col("y") + (pl.col("time") == moment)), method="eg", rate=0.1
        )
        lanes = np.flatnonzero(time == moment) % 2
        assert np.array_equal(
            after.predictions != before, (cutoff >= moment) & np.isin(np.arange(60) % 2, lanes)
        )


def test_quantiles_never_cross_and_report_their_coverage(backtest):
    # This rule's weights differ enough from level to level for its quantiles to cross.
    combine = partial(bg.combine, method="mlpoly")
    result = combine(backtest, quantiles=[0.9, 0.1, 0.5])
    assert result.table.columns[-3:] == ["combined_q0.1", "combined_q0.5", "combined_q0.9"]
    assert (np.diff(result.predictions) >= 0).all()
    alone = [combine(backtest, quantiles=[level]).predictions for level in (0.1, 0.5, 0.9)]
    assert (np.diff(alone, axis=0) < 0).any()
    assert np.array_equal(result.predictions, np.sort(np.transpose(alone)))
    y = backtest["y"].to_numpy()[:, None]
    assert list(result.coverage.values()) == list((y <= result.predictions).mean(axis=0))
    pinball = ((y < result.predictions) - np.array([0.1, 0.5, 0.9])) * (result.predictions - y)
    assert result.scores["combined"] == pytest.approx(pinball.mean())
    renamed = backtest.rename(lambda name: name.replace("-lo-80", "_q0.1").replace("-hi-80", "_q0.90"))
    assert np.array_equal(combine(renamed, quantiles=[0.1, 0.5, 0.9]).predictions, result.predictions)
    assert bg.combine(backtest, quantiles=[0.1, 0.9], forecasters=["ETS"]).weights.columns == [
        "ETS_q0.1",
        "ETS_q0.9",
    ]


def test_series_names_that_look_alike_are_pointed_out(panel):
    table = panel(series=3).with_columns(pl.col("series").replace({"s1": "Zu\u0308rich", "s2": "zürich."}))
    assert "look alike" in bg.combine(table).notes[0]
    assert not bg.combine(panel(series=3)).notes


def at_row_3(name, value):
    return lambda table: table.with_columns(
        pl.when(pl.col("time") == 3).then(pl.lit(value)).otherwise(name).alias(name)
    )


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (at_row_3("time", 7), {}, "row 7 repeats the 'time' of row 3"),
        (at_row_3("b", np.inf), {}, "row 3, column 'b'.*inf"),
        (at_row_3("y", -np.inf), {}, "row 3, column 'y'.*inf"),
        (at_row_3("b", "oops"), {}, "row 3, column 'b': 'oops' is not a number"),
        (at_row_3("time", None), {}, "row 3.*time is missing"),
        (at_row_3("y", 0.0), {"loss": "percentage"}, "row 3.*percentage"),
        (lambda t: at_row_3("cutoff", 3)(t.with_columns(cutoff=-1)), {}, "row 3.*not before"),
        (lambda t: at_row_3("series", None)(t.with_columns(series=1)), {}, "row 3.*no name"),
        (lambda t: t.with_columns(cutoff=-1), {"delay": 1}, "Both delay and the cutoff"),
        (lambda t: t.rename({"y": "load"}), {}, "no column 'y'"),
        (lambda t: t.select("time", "y"), {}, "no number column"),
        (lambda t: t.clear(), {}, "no rows"),
        (lambda t: t, {"forecasters": ["a", "z"]}, "no forecasts from 'z'"),
        (lambda t: t, {"forecasters": ["a", "y"]}, "no forecasts from 'y'"),
        (lambda t: t, {"series": "y"}, "two roles"),
        (lambda t: t, {"quantiles": [0.1, 0.9]}, "no forecasts of the 0.1 quantile"),
        (lambda t: t, {"quantiles": [90]}, "between 0 and 1"),
        (lambda t: t, {"quantiles": [0.9], "loss": "absolute"}, "pinball"),
        (lambda t: t, {"method": "best"}, "Choose from auto"),
        (lambda t: t, {"rate": 0.1}, "auto takes no rate"),
        (lambda t: t, {"method": "eg", "rate": 0}, "positive"),
        (lambda t: t, {"delay": -1}, "delay"),
        (lambda t: t, {"method": bg.MLPoly(4)}, "4 weights, but there are 3"),
        (lambda t: t, {"method": bg.OMD(bg.L2Ball(3))}, "on a Simplex"),
        (lambda t: t, {"method": bg.FTL(bg.Simplex(3))}, "whole losses"),
        (lambda t: t.to_numpy(), {}, "needs the outcomes"),
        (lambda t: "forecasts.csv", {}, "Cannot read this str"),
    ],
)
def test_bad_input_is_named(spoil, options, message, panel):
    with pytest.raises(bg.BregmanError, match=message):
        bg.combine(spoil(panel()), **options)


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_an_infinite_forecast_in_an_array_is_named(method):
    with pytest.raises(bg.BregmanError, match="row 1, column '0'"):
        bg.combine([[1, 2], [np.inf, np.nan]], [1, np.nan], method=method)


@pytest.mark.parametrize("options", [{}, {"quantiles": [0.1, 0.9]}])
def test_the_page_and_the_plot_keep_names_as_text(options, backtest, tmp_path):
    result = bg.combine(backtest.rename(lambda name: name.replace("ETS", "<b>$x^$")), **options)
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;$x^$" in page
    assert "<b>$x" not in page
    assert "Was combining worth it?" in page
    assert "Error by horizon" in page
    assert len(result.plot().axes) >= 3


def test_a_point_forecast_is_not_taken_for_a_quantile_that_its_model_lacks(backtest):
    with pytest.raises(bg.BregmanError, match="no forecasts from 'ETS'"):
        bg.combine(backtest, quantiles=[0.8], forecasters=["ETS"])


def test_outcomes_for_other_dates_are_refused(panel):
    table = panel().drop("time").to_pandas().set_index(pd.date_range("2024-01-01", periods=40))
    with pytest.raises(bg.BregmanError, match="lacks the label 2024-02-09"):
        bg.combine(table[["a", "b"]].iloc[1:], table["y"].iloc[:-1])
