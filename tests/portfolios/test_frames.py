"""Telling the time from the assets, in each kind of frame."""

import pickle
from datetime import time, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bregman as bg
from bregman.errors import InputError

DATES = pd.date_range("2024-01-01", periods=3)
NUMBERED = [20240101, 20240102, 20240103]
# Equal weights earn 1.5 and then 0.75. Sorted by A, or backwards, they earn something else.
PLAIN = pd.DataFrame({"A": [2.5, 5, 1.25], "B": [1.0, 1, 1.25]})
DATED = PLAIN.set_axis(DATES)
WEALTH = [1, 1.5, 1.125]


def backtest(table, **options):
    result = bg.portfolio(table, method="uniform", **options)
    assert (list(result.wealth), len(result.assets)) == (WEALTH, 2)
    assert list(pickle.loads(pickle.dumps(result)).table.shape) == list(result.table.shape)
    return result


@pytest.mark.parametrize(
    ("table", "name"),
    [
        (PLAIN.reset_index(), "index"),
        (DATED.reset_index().reset_index(), "level_0"),
        (DATED.assign(trade_dt=NUMBERED), "trade_dt"),
        (DATED.assign(trade_dt=NUMBERED).astype(float), "trade_dt"),
    ],
)
def test_row_numbers_and_dates_are_not_bought(table, name):
    assert f"Left out '{name}'" in backtest(table).notes[0]


@pytest.mark.parametrize("dtype", [int, float, str])
def test_dates_as_numbers_are_the_time(dtype):
    table = PLAIN.assign(trade_dt=NUMBERED).astype({"trade_dt": dtype})[::-1]
    for each in table, table.rename(columns={"A": "DS"}):
        backtest(each)


def test_a_known_asset_is_not_taken_for_something_else():
    fund = bg.Portfolio(method="uniform")
    fund.run({"day": [1], "index": [2.5], "coin": [10120050.5]})
    assert fund.run({"day": [2], "index": [5], "coin": [20240101]}).wealth[-1] == 2


@pytest.mark.parametrize("ticker", ["DS", "TIME", "time", "DATE", "DAY"])
def test_dates_win_over_a_ticker(ticker):
    plain, dated = (frame.rename(columns={"A": ticker}) for frame in (PLAIN, DATED))
    for table in (
        dated,
        dated.set_axis(DATES.strftime("%d %b %Y")),
        plain.assign(Date=DATES),
        plain.assign(Date=NUMBERED),
        plain.assign(when=DATES.strftime("%Y-%m-%d")).astype(str),
    ):
        assert backtest(table[::-1]).assets == [ticker, "B"]
    for dates, words in (["01/02/2024"] * 3, "ambiguous"), (["2024-01-01", "2024-01-02", "?!"], "not a date"):
        with pytest.raises(InputError, match=words):
            bg.portfolio(plain.assign(when=dates))
    with pytest.raises(InputError, match="look like prices"):
        bg.portfolio(plain)


@pytest.mark.parametrize("dtype", [int, float, str])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("time", [1, 2, 3]),
        ("Jahr", [2024] * 3),
        ("fiscal_year", [2025] * 3),
        ("weekday", [0, 1, 2]),
        ("Month", [1] * 3),
        ("total_volume", [900, 700, 800]),
        ("Vol", [900, 700, 800]),
    ],
)
def test_parts_of_the_date_and_volumes_are_no_assets(name, values, dtype):
    table = DATED.assign(**{name: values}).astype({name: dtype})
    assert f"Left out '{name}'" in backtest(table).notes[0]
    assert bg.portfolio(table, assets=["A", name]).assets == ["A", name]


def test_a_part_of_the_date_is_told_under_any_name_and_stays_out_on_later_days():
    dates = pd.bdate_range("2024-01-01", periods=9)
    table = pd.DataFrame({"A": range(1, 10), "Wochentag": dates.day_of_week + 1}, dates).astype(float)
    fund = bg.Portfolio()
    assert fund.run(table[:8]).assets == ["A"]
    assert fund.run(table[8:]).wealth[-1] == pytest.approx(9)


def test_whole_numbers_that_may_be_no_prices_are_refused(rng):
    with pytest.raises(InputError, match=r"'Jahr' could hold years or prices.*--asset"):
        bg.portfolio(DATED.assign(Jahr=[2019, 2020, 2020]))
    with pytest.raises(InputError, match=r"'Umsatz' jumps about like a volume.*--asset"):
        bg.portfolio({"A": [2.5] * 20, "Umsatz": rng.integers(10**5, 10**6, 20)})
    yen = (30_000 * rng.lognormal(0, 0.05, 3).cumprod()).round()
    assert (
        bg.portfolio(DATED.assign(gold=[2023.0, 2024, 2023], DAY=[61, 63, 60], yen=yen, cash=2000)).notes
        == []
    )


@pytest.mark.parametrize(
    "table",
    [
        PLAIN.astype("float64[pyarrow]"),
        PLAIN.astype("Float64"),
        PLAIN.rename_axis("id"),
        DATED[::-1].astype("float64[pyarrow]"),
        DATED[::-1].reset_index().convert_dtypes(dtype_backend="pyarrow"),
        DATED[::-1].set_axis(pd.MultiIndex.from_product([["close"], ["A", "B"]]), axis=1).astype("float32"),
        PLAIN.set_axis(pd.MultiIndex.from_product([["fund"], DATES]))[::-1],
        PLAIN.set_axis(pd.MultiIndex.from_product([[7], DATES], names=["fund", "on"]))[::-1],
        PLAIN.set_axis(pd.MultiIndex.from_product([["fund"], DATES.strftime("%Y-%m-%d")]))[::-1],
        pl.from_pandas(DATED[::-1].reset_index()).lazy(),
        pa.Table.from_pandas(DATED[::-1]),
    ],
)
def test_kinds_of_frame(table):
    result = backtest(table)
    assert type(result.table) is (pl.DataFrame if isinstance(table, pl.LazyFrame) else type(table))


@pytest.mark.parametrize("dtype", ["float64[pyarrow]", "Float64", "int64[pyarrow]"])
def test_missing_prices_in_nullable_columns(dtype):
    table = pd.DataFrame({"A": [None, 1, 3], "B": [1, 2, 2]}).astype(dtype)
    assert list(bg.portfolio(table, method="uniform").wealth) == [1, 2, 4]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "dateutil/Asia/Tokyo", timezone(timedelta(minutes=330))])
def test_times_keep_their_zone(zone):
    dated = DATED.tz_localize(zone)
    for table in dated[::-1], dated[::-1].reset_index(names="time"):
        result = backtest(table)
        pd.testing.assert_series_equal(result.table["time"], pd.Series(dated.index, name="time"))
        assert list(result.table["wealth"]) == WEALTH
        assert list(result._report().times) == list(DATES)


def test_polars_and_arrow_times_keep_their_zone():
    table = pl.from_pandas(DATED.tz_localize("Asia/Tokyo").reset_index(names="date"))
    for each in table[::-1], table[::-1].to_arrow():
        times = pl.DataFrame(backtest(each).table)["date"]
        assert (times.dtype.time_zone, list(times.dt.day())) == ("Asia/Tokyo", [1, 2, 3])


@pytest.mark.parametrize("name", ["Date", "Datum"])
@pytest.mark.parametrize("clocks", [["15:00", "14:00", "13:00"], [time(15), time(14), time(13)]])
def test_dates_win_over_a_time_of_day(name, clocks):
    backtest(PLAIN.assign(Time=clocks, **{name: DATES})[::-1])
    with pytest.raises(InputError, match="needs its date"):
        bg.portfolio(PLAIN.assign(Time=clocks))


@pytest.mark.parametrize("dtype", [int, float, str])
@pytest.mark.parametrize(
    "counts",
    [[45355, 45356, 45359], [45322, 45351, 45382], [202311, 202312, 202401], [2022, 2023, 2024]],
)
def test_a_first_column_that_counts_time_is_not_bought(counts, dtype):
    table = pd.DataFrame({"Datum": counts}).astype(dtype).join(PLAIN)
    for each in table, table[::-1]:
        with pytest.raises(InputError, match=r"'Datum' counts.* time="):
            bg.portfolio(each)
        backtest(each, time="Datum")
    assert "Left out 'Datum'" in backtest(table.assign(date=DATES)).notes[0]


def test_row_numbers_under_any_name_are_not_bought():
    with pytest.raises(InputError, match="'Nr' counts"):
        bg.portfolio({"Nr": range(11, 31), "A": [2.5] * 20})
    assert "Left out 'X'" in backtest(pd.DataFrame({"X": [1, 2, 3]}).join(PLAIN)).notes[0]


@pytest.mark.parametrize(
    "prices",
    [
        [100, 101, 102, 103, 104],
        [45355, 45900, 46210],
        [2030, 2041, 2055],
        [5] * 6,
        [30000, 31000, 32000, 33000],
        [10, 20, 30, 40, 50],
    ],
)
def test_whole_prices_are_bought(prices):
    result = bg.portfolio({"A": prices})
    assert (result.wealth[-1], result.notes) == (pytest.approx(prices[-1] / prices[0]), [])


def test_a_time_in_parts_is_joined_if_their_names_say_which_they_are():
    table = pd.DataFrame({"month": [11, 12, 1], "year": [2023, 2023, 2024]}).join(PLAIN)
    backtest(table[::-1])
    with pytest.raises(InputError, match="'Jahr', 'month' each look like a part of the time"):
        bg.portfolio(table.rename(columns={"year": "Jahr"})[["Jahr", "month", "A", "B"]])


def test_a_date_format_is_not_passed_over():
    table = pd.DataFrame({"Datum": [13112024.0, 12122024, 11012025]}).join(PLAIN)
    backtest(table[::-1], date_format="%d%m%Y")
    with pytest.raises(InputError, match="No column has dates like"):
        bg.portfolio(table.assign(Datum=[2024.09, 2024.10, 2024.11]), date_format="%Y.%m")


def test_results_are_not_taken_for_prices():
    for table in PLAIN, DATED:
        with pytest.raises(InputError, match="results, not prices"):
            bg.portfolio(bg.portfolio(table).table)
