"""Columns that are no forecasts, and those that show that rows would learn too soon."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.errors import InputError

TIME, ROW = pl.col("time"), pl.int_range(pl.len())


def combined(table, **options):
    return bg.combine(table, **options).predictions.tolist()


@pytest.fixture
def daily(panel):
    """Forty days across a new year, on a scale on which a month or a day could be a forecast."""
    return panel().with_columns(pl.col("y", "a", "b", "c") - 35, (TIME + 20070).cast(pl.Date))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Jahr", TIME.dt.year()),
        ("mes", TIME.dt.month().cast(pl.Float64)),
        ("Tag", TIME.dt.day()),
        ("wd", TIME.dt.weekday() - 1),
        ("fiscal_year", TIME.dt.year() + 1),
        ("off", (TIME.dt.weekday() > 5).cast(int)),
        ("strike", (ROW % 11 == 3).cast(pl.Float64)),
        ("is_open", pl.lit(0)),
        ("store_id", pl.lit(14)),
        ("t", ROW + 1),
    ],
)
def test_a_column_that_is_no_forecast_never_votes(name, values, daily):
    table = daily.with_columns(values.alias(name))
    result = bg.combine(table)
    assert result.predictions.tolist() == combined(daily)
    assert f"Left out {name!r}" in result.notes[0]
    assert name in bg.combine(table, forecasters=["a", name]).forecasters
    combiner = bg.Combiner()
    parts = [combiner.run(part).predictions for part in (table[:25], table[25:26], table[26:])]
    assert np.allclose(np.concatenate(parts), result.predictions, rtol=1e-12)


def test_forecasts_that_happen_to_count_vote(daily):
    for y in TIME.dt.day() + 0.4, ROW + 0.4, TIME.dt.year() + ROW % 3:
        table = daily.select(TIME, y=y, a=y + 1.1, b=y.floor() if "year" not in str(y) else TIME.dt.year())
        assert bg.combine(table.with_columns(y=pl.col("y") + ROW % 2)).forecasters == ["a", "b"]


@pytest.mark.parametrize("spell", [TIME, TIME.dt.strftime("%d/%m/%Y")])
def test_a_sole_column_of_dates_is_the_time(spell, daily):
    table = daily.with_columns(Woche=spell, opened=pl.date(2001, 1, 1)).drop("time")
    assert combined(table.reverse())[::-1] == combined(daily)
    assert combined(table.drop("Woche")) == combined(daily)
    with pytest.raises(InputError, match=r"repeats the 'Woche'.*--series"):
        combined(pl.concat([table.with_columns(shop=pl.lit(shop)) for shop in "pq"]))


def test_dates_written_as_digits_are_the_time_too(daily):
    table = daily.with_columns(Tag=TIME.dt.strftime("%Y%m%d").cast(int)).drop("time")
    assert combined(table.reverse())[::-1] == combined(daily)


def test_several_columns_of_dates_must_go_together(daily):
    table = daily.with_columns(start=TIME, end=TIME + pl.duration(days=1)).drop("time")
    assert combined(table.reverse())[::-1] == combined(daily)
    with pytest.raises(InputError, match=r"dates in 'start', 'end'.*--time"):
        combined(table.with_columns(pl.col("end").reverse()))


def test_years_and_months_put_the_rows_in_order(panel):
    table = panel(24).drop("time")
    for parts in {"year": 2000 + ROW}, {"Year": 2020 + ROW // 12, "Month": ROW % 12 + 1}:
        assert combined(table.with_columns(**parts)) == combined(table)
        assert combined(table.with_columns(**parts).reverse())[::-1] == combined(table)
    for backwards in table.with_columns(week=30 - ROW), table.to_pandas().set_axis(range(2023, 1999, -1)):
        with pytest.raises(InputError, match=r"go back.*Sort the rows"):
            combined(backwards)


def test_a_number_for_the_time_must_agree_with_the_dates(panel):
    with pytest.raises(InputError, match="dates in 'date' go back"):
        combined(panel().with_columns(date=(99 - TIME).cast(pl.Date)))
    with pytest.raises(InputError, match="without the date in 'date'"):
        combined(panel(24).with_columns(date=pl.date(2025, 1, 1)))


def test_a_long_table_without_a_time_is_not_read_as_wide(panel):
    with pytest.raises(InputError, match=r"differ in 'variable'.*--model-column"):
        combined(panel().rename({"time": "period"}).unpivot(index=["period", "y"]).sort("period"))
    with pytest.raises(InputError, match=r"for each 'variable'.*--model-column"):
        combined(panel().drop("time").unpivot(index="y"))


@pytest.mark.parametrize("name", ["issued", "erstellt"])
@pytest.mark.parametrize("kind", [pl.String, pl.Date, pl.Datetime])
def test_an_unused_column_of_earlier_times_is_refused(name, kind, shops):
    table = shops.with_columns((TIME - pl.duration(days=3)).cast(kind).alias(name))
    with pytest.raises(InputError, match=rf"unused column '{name}'.*--cutoff"):
        combined(table)
    assert combined(table, cutoff=name) == pytest.approx(combined(table, delay=2))
    assert combined(table, ignore=[name]) == combined(shops)


def test_forecasts_issued_the_noon_before_may_not_use_that_afternoon(panel):
    table = panel(24).with_columns(time=pl.datetime(2025, 5, 2) + pl.duration(hours=TIME))
    with pytest.raises(InputError, match="'issue_time'"):
        combined(table.with_columns(issue_time=pl.datetime(2025, 5, 1, 12)))


def test_times_that_show_no_leak_are_passed_over(panel):
    table = panel(60).with_columns(time=pl.datetime(2024, 5, 30) + pl.duration(minutes=5 * TIME))
    table = table.with_columns(
        issued=TIME - pl.duration(minutes=5),
        end=TIME + pl.duration(minutes=5),
        day=TIME.dt.date(),
        month=TIME.dt.strftime("%Y-%m"),
        opened=pl.date(2001, 1, 1),
        time_utc=TIME - pl.duration(hours=2),
    )
    assert bg.combine(table).forecasters == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("name", "values", "option"),
    [
        ("fold", TIME // 4, "cutoff"),
        ("cv_window", pl.format("w{}", TIME // 4), "cutoff"),
        ("Lauf", TIME // 4 + 1, "cutoff"),
        ("origin", TIME - 3, "cutoff"),
        ("letzte", TIME // 4 * 4 - 1, "cutoff"),
        ("lead", TIME % 4 + 1, "horizon"),
        ("k", TIME % 4 + 1, "horizon"),
        ("k", (TIME % 4 + 1).cast(pl.String), "horizon"),
    ],
)
def test_windows_origins_and_steps_are_refused_until_they_are_named(name, values, option, panel):
    table = panel(series=2).with_columns(pl.col("y", "a", "b", "c") + 100, values.alias(name))
    with pytest.raises(InputError, match=rf"'{name}'.*--{option}"):
        combined(table)
    plain = table.drop(name)
    assert combined(table, delay=0) == combined(table, ignore=[name]) == combined(plain)
    cutoff = TIME - 3 if name == "origin" else TIME // 4 * 4 - 1
    table, name = (table.rename({name: "window"}), "window") if name == "Lauf" else (table, name)
    assert combined(table, **{option: name}) == pytest.approx(combined(plain.with_columns(cutoff=cutoff)))


def test_windows_in_a_pandas_index_are_refused(daily):
    frame = daily[:4].to_pandas().assign(fold=[0, 0, 1, 1])
    for table in frame, frame.assign(time=frame["time"][[0, 1, 1, 2]].to_numpy()):
        with pytest.raises(InputError, match="their own window"):
            combined(table.set_index(["fold", "time"]))


def test_an_origin_is_never_the_time_of_a_horizon(daily):
    table = daily.with_columns(horizon=ROW % 2 + 1).rename({"time": "forecast_date"})
    for options in {}, {"time": "forecast_date"}:
        with pytest.raises(InputError, match=r"--cutoff.*--step"):
            combined(table, **options)


def test_one_event_that_is_forecast_on_many_days_is_refused(rng):
    days = pd.date_range("2025-02-01", periods=10)
    table = pd.DataFrame(
        {"series": np.repeat(list("pqr"), 10), "date": np.tile(days, 3), "y": np.repeat([1, 0, 1], 10)}
    )
    table = table.assign(a=rng.random(30), b=rng.random(30))
    with pytest.raises(InputError, match="never changes within a series"):
        combined(table, loss="log")
    final = table.assign(final=pd.Timestamp("2025-03-01"))
    with pytest.raises(InputError, match=r"'final'.*--time.*--cutoff"):
        combined(final.assign(y=final["y"] * 0.3 + 0.2))
    assert combined(final, time="final", cutoff="date") == pytest.approx((table["a"] + table["b"]) / 2)


def test_item_id_names_the_series(shops):
    assert combined(shops.rename({"series": "item_id"})) == combined(shops)


@pytest.mark.parametrize(
    ("name", "values"),
    [("lead_time", pl.lit(7)), ("days_ahead", pl.lit(3)), ("lead", pl.format("D+{}", TIME % 4 + 1))],
)
def test_a_fixed_or_spelt_out_lead_is_refused(name, values, panel):
    with pytest.raises(InputError, match=rf"'{name}'.*--horizon"):
        combined(panel().with_columns(values.alias(name)))


def test_a_lead_of_one_step_is_left_out(panel):
    table = panel()
    assert combined(table.with_columns(lead=1)) == combined(table)


def test_a_cutoff_may_be_a_timedelta(daily):
    assert combined(daily, cutoff=timedelta(days=7)) == combined(daily, cutoff="7d") != combined(daily)


def hourly(rng):
    time = pl.Series(pd.date_range("2031-03-04", periods=96, freq="h"))
    y = 100 + 10 * rng.normal(size=96)
    return pl.DataFrame(
        {"time": time, "y": y, "a": y + rng.normal(size=96), "b": y + 3 * rng.normal(size=96)}
    )


def test_hours_in_a_column_of_their_own_are_refused_until_they_are_the_time(rng):
    table = hourly(rng)
    parts = {name: getattr(TIME.dt, name)() for name in ("year", "month", "day", "hour")}
    apart = table.with_columns(**parts).drop("time")
    with pytest.raises(InputError, match=r"hours in 'hour'.*--time"):
        combined(apart)
    assert combined(apart, time=list(parts)) == combined(table)
    assert combined(apart, delay=0) == pytest.approx(combined(table, delay=0))


@pytest.mark.parametrize("spelling", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_hours_that_are_written_as_numbers_do_not_leak(spelling, rng):
    table = hourly(rng)
    digits = table.with_columns(TIME.dt.to_string(spelling).cast(pl.Int64))
    with pytest.raises(InputError, match=f"--date-format {spelling}\\)"):
        combined(digits)
    assert combined(digits, date_format=spelling) == combined(table)


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_unix_times_in_any_unit_come_in_days(unit, rng):
    table = hourly(rng)
    assert combined(table.with_columns(TIME.dt.epoch(unit))) == pytest.approx(combined(table))


def test_two_readings_a_day_or_one_hourly_series_among_daily_ones_come_in_days(rng):
    table, hour = hourly(rng), TIME.dt.hour()
    mixed = pl.concat([table.filter(hour == 0).with_columns(series=0), table.with_columns(series=1)])
    for each in table.filter(hour.is_in([8, 18]))[1:-1], mixed:
        assert combined(each) == combined(each, cutoff="1d")
