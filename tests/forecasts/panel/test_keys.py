import copy
import datetime
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.panel import join_label, split_label


def test_several_columns_name_a_series_and_never_run_together(panel):
    table, pairs = panel(8, series=4), [("a/b", "c"), ("a", "b/c"), ("a\\", "/c"), ("a", "")]
    store, item = np.repeat(pairs, 8, axis=0).T
    result = bg.combine(table.drop("series").with_columns(store=store, item=item), series=["store", "item"])
    assert np.array_equal(result.predictions, bg.combine(table).predictions)
    assert set(result.next_weights) == {join_label(pair) for pair in pairs}
    assert {tuple(split_label(label)) for label in result.next_weights} == set(pairs)


def test_a_state_knows_a_series_of_several_columns_in_any_types(panel, tmp_path):
    table = panel(8, series=2).with_columns(store=7)
    combiner = bg.Combiner(series=["store", "series"])
    combiner.run(table.filter(pl.col("time") < 4))
    combiner.save(tmp_path / "state")
    late = table.with_columns(expected=bg.combine(table.drop("store")).predictions).filter(
        pl.col("time") >= 4
    )
    result = bg.load(tmp_path / "state").run(late.drop("expected").cast({"store": pl.Float64}))
    assert np.array_equal(result.predictions, late["expected"])


@pytest.mark.parametrize("spell", [int, "{:02}:00".format, lambda hour: f"{hour - 1:02}:00 - {hour:02}:00"])
def test_a_date_and_an_hour_that_ends_at_24_make_the_time(spell, panel):
    table = panel(48)
    day, hour = [f"02/{28 + k // 24}/2024" for k in range(48)], [spell(k % 24 + 1) for k in range(48)]
    given = table.drop("time").with_columns(day=pl.Series(day), hour=pl.Series(hour)).reverse()
    assert np.array_equal(
        bg.combine(given, time=["day", "hour"], delay=0).predictions[::-1], bg.combine(table).predictions
    )
    with pytest.raises(bg.BregmanError, match=r"repeats the 'day'.*'hour'"):
        bg.combine(given, time="day", forecasters=["a", "b"])


@pytest.mark.parametrize("long", [False, True])
def test_the_day_of_25_hours_works_for_every_series_and_model(long, panel):
    table, zone = panel(25, series=2), "America/Chicago"
    start = datetime.datetime(2024, 11, 3, 5, tzinfo=datetime.UTC)
    hours = [(start + datetime.timedelta(hours=k)).astimezone(zoneinfo.ZoneInfo(zone)) for k in table["time"]]
    local = table.with_columns(time=pl.Series([f"{hour:%Y-%m-%d %H:%M}" for hour in hours]))
    given, options = local, {}
    if long:
        given, options = local.unpivot(index=["series", "time", "y"]), {"model_column": "variable"}
    with pytest.raises(bg.BregmanError, match="--timezone"):
        bg.combine(given, **options)
    result = bg.combine(given, timezone=zone, delay=0, **options)
    assert np.array_equal(result.predictions, bg.combine(table).predictions)
    assert result.table["time"].equals(local["time"])


@pytest.mark.parametrize("names", [("instances", "timepoints"), (None, None), ("item_id", "timestamp")])
@pytest.mark.parametrize("ids", [pl.col("series"), pl.col("series").str.slice(1).cast(int)])
@pytest.mark.parametrize("times", [pl.col("time"), pl.col("time").cast(pl.Date)])
def test_the_levels_of_an_index_are_the_series_and_the_time(names, ids, times, panel):
    table = panel(10, series=3).with_columns(ids, times)
    frame = table.to_pandas().set_index(["series", "time"]).rename_axis(names)[::-1]
    result = bg.combine(frame)
    assert np.array_equal(result.predictions[::-1], bg.combine(table).predictions)
    assert result.table.index.equals(frame.index)
    combiner, late = bg.Combiner(), (table["time"].rank("dense") > 5).to_numpy()[::-1]
    combiner.run(frame[~late])
    assert np.array_equal(combiner.run(frame[late]).predictions, result.predictions[late])


def test_an_index_of_three_levels_or_beside_a_time_column_names_the_series(panel):
    table = panel(10, series=4)
    frame = table.to_pandas().assign(store=np.repeat([1, 2], 20), item=np.tile(np.repeat(["x", "y"], 10), 2))
    frame, expected = frame.drop(columns="series"), bg.combine(table).predictions
    assert np.array_equal(bg.combine(frame.set_index(["store", "item"])).predictions, expected)
    indexed = frame.rename(columns={"time": "step"}).set_index(["store", "item", "step"])
    assert np.array_equal(bg.combine(indexed).predictions, expected)


def test_an_index_that_only_labels_one_series_rows_leaves_it_whole(panel):
    table = panel(24)
    frame, expected = table.to_pandas(), bg.combine(table).predictions
    months = pd.MultiIndex.from_product([[2023, 2024], range(1, 13)], names=["year", "month"])
    for given in (
        frame.drop(columns="time").set_index(months),
        frame.drop(columns="time").set_index(months.set_names([None, None])),
        frame.assign(weekday=np.arange(24) % 7).set_index(["weekday", "time"]),
        frame.drop(columns="time").set_index([np.repeat(["train", "test"], 12), np.arange(24)]),
        frame.assign(part=np.repeat(["train", "test"], 12)).set_index(["part", "time"]),
        frame.set_index(pd.Index([f"row {k}" for k in range(24)], name="id")),
    ):
        assert np.array_equal(bg.combine(given).predictions, expected)


def with_horizon(backtest):
    return backtest.with_columns(horizon=(pl.col("ds") - pl.col("cutoff")).dt.total_days())


def test_a_horizon_column_is_no_forecaster_and_places_rows_that_follow_a_gap(backtest):
    table = with_horizon(backtest)
    assert np.array_equal(bg.combine(table).predictions, bg.combine(backtest).predictions)
    gone = (pl.col("horizon") == 1) & (pl.col("ds").dt.day() % 3 == 0)
    result = bg.combine(table.filter(~gone).rename({"horizon": "h"}), horizon="h", method="mlpoly").table
    whole = bg.combine(table, method="mlpoly").table
    assert result.filter(h=3)["combined"].equals(whole.filter(horizon=3)["combined"])


@pytest.mark.parametrize(
    "spell", [pl.col("horizon"), pl.duration(days="horizon"), pl.format("{} days", "horizon")]
)
def test_horizons_stand_in_for_cutoffs(spell, backtest):
    table = with_horizon(backtest).drop("cutoff").with_columns(horizon=spell)
    assert np.array_equal(bg.combine(table).predictions, bg.combine(backtest).predictions)


@pytest.mark.parametrize("frequency", ["D", "B", "MS", "ME"])
def test_horizons_without_cutoffs_go_on_through_a_state(frequency, backtest):
    backtest = backtest.filter(pl.col("cutoff").dt.day() <= 7)
    calendar = pd.date_range("2024-01-01", periods=40, freq=frequency).to_numpy()
    table = with_horizon(backtest).with_columns(ds=calendar[backtest["ds"].dt.day().to_numpy()])
    combiner, parts = bg.Combiner(), []
    for window in table.partition_by("cutoff", include_key=False):
        truth = table.filter(pl.col("ds") < window["ds"].min()).select("unique_id", "ds", "y")
        parts.append(combiner.run(window.with_columns(y=None), truth if len(truth) else None).table)
    found = pl.concat(parts, how="vertical_relaxed").sort("unique_id", maintain_order=True)
    assert np.allclose(found["combined"], bg.combine(backtest).predictions, rtol=1e-12)


def test_one_horizon_of_three_steps_is_a_delay_of_two(panel):
    table = panel(series=2)
    assert np.allclose(
        bg.combine(table.with_columns(horizon=3)).predictions, bg.combine(table, delay=2).predictions
    )


def test_a_column_called_horizon_that_gives_none_is_not_used_as_one(panel):
    table = panel()
    for vendor in pl.col("a"), (pl.col("a") * 100).round():
        scaled = table.with_columns(pl.col("y", "b", "c") * (vendor / pl.col("a")).round(), Horizon=vendor)
        assert bg.combine(scaled.drop("a")).forecasters == ["b", "c", "Horizon"]
    expected = bg.combine(table).predictions
    assert np.array_equal(bg.combine(table.with_columns(horizon=pl.lit("day ahead"))).predictions, expected)
    with pytest.raises(bg.BregmanError, match=r"row 0.*count from 1"):
        bg.combine(table.with_columns(horizon=pl.col("time") % 2))
    with pytest.raises(bg.BregmanError, match=r"row 0, column 'h': '1.5' is not a horizon"):
        bg.combine(table.with_columns(h=1.5), horizon="h")


@pytest.mark.parametrize(
    ("dated", "lag", "message"),
    [(True, 7, "needs a unit, as in '7d'"), (False, "7d", "must be a number too")],
)
def test_a_lag_must_suit_the_times(dated, lag, message, panel, shops):
    with pytest.raises(bg.BregmanError, match=message):
        bg.combine(shops if dated else panel(), lag=lag)


def test_a_state_refuses_a_repeated_hour_that_comes_alone(panel):
    hours = ["01:00", "02:00", "02:00", "03:00"]
    table = panel(4).with_columns(time=pl.Series([f"2024-10-27 {hour}" for hour in hours]))
    combiner = bg.Combiner(timezone="Europe/Berlin", delay=0)
    combiner.run(table[:1])
    with pytest.raises(bg.BregmanError, match="row 0: 2024-10-27 02:00 comes twice in Europe/Berlin"):
        copy.deepcopy(combiner).run(table[2:])
    copy.deepcopy(combiner).run(table[1:2].with_columns(pl.col("time") + "+02:00"))
    assert np.array_equal(combiner.run(table[1:]).predictions, bg.combine(table.drop("time")).predictions[1:])


def test_a_lag_is_not_counted_in_the_digits_of_dates(shops):
    digits = shops.with_columns(pl.col("time").dt.strftime("%Y%m%d").cast(int))
    for lag in 2, "2d":
        with pytest.raises(bg.BregmanError, match="--date-format %Y%m%d"):
            bg.combine(digits, lag=lag)
    result = bg.combine(digits, lag="2d", date_format="%Y%m%d")
    assert np.array_equal(result.predictions, bg.combine(shops, lag="2d").predictions)
