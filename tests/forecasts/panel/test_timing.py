"""What a row may know: whole days, lengths, windows, steps and lags."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Known, to_panel

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)


def read(table, **options):
    return to_panel(table, None, Options.checked(**options), Known())


def timed(panel, times):
    return panel(len(times)).to_pandas().assign(time=times)


def ticks(times):
    return pd.DatetimeIndex(times).as_unit("us").asi8


@pytest.mark.parametrize("frequency", ["15min", "1h", "12h"])
@pytest.mark.parametrize("zone", [None, "America/Denver", "+05:30"])
def test_rows_within_a_day_learn_only_from_earlier_days(frequency, zone, panel):
    times = pd.date_range("2025-10-31", "2025-11-04", freq=frequency, tz=zone, inclusive="left")
    table = timed(panel, times)
    found = read(table)
    assert np.array_equal(found.knows, ticks(times.normalize()) - 1)
    assert found.knowledge == "Each row learnt only from outcomes of earlier days."
    long_day = times.day == 2
    before = bg.combine(table).predictions
    after = bg.combine(table.assign(y=table["y"] + 3 * long_day)).predictions
    assert np.array_equal(before[times.day != 3], after[times.day != 3])
    assert not np.allclose(before, after)


def test_serial_dates_and_unix_times_have_days_too(panel):
    hours = np.arange(72)
    expected = bg.combine(timed(panel, pd.date_range("2025-01-01", periods=72, freq="h")))
    for times in (45658 + hours / 24).round(4), 1_735_689_600 + 3600 * hours:
        table = expected.table.drop(columns="combined").assign(time=times)
        assert np.allclose(bg.combine(table).predictions, expected.predictions, rtol=1e-12)


def test_days_of_text_with_offsets_are_the_local_ones(panel):
    for start in "2025-03-29", "2025-10-25":
        times = pd.date_range(start, periods=70, freq="h", tz="Europe/Rome")
        knows = read(timed(panel, [time.isoformat() for time in times])).knows
        assert np.array_equal(knows, ticks(times.normalize()) - 1)


@pytest.mark.parametrize("spell", [int, "{:02}:00".format])
def test_hour_24_belongs_to_the_day_that_it_ends(spell, panel):
    days = np.repeat(pd.date_range("2025-06-01", periods=3), 24)
    table = (
        panel(72).to_pandas().drop(columns="time").assign(day=days, hour=list(map(spell, range(1, 25))) * 3)
    )
    assert np.array_equal(read(table, time=["day", "hour"]).knows, ticks(days) - 1)


@pytest.mark.parametrize(
    ("frequency", "options"), [("5min", {}), ("1D", {}), ("1h", {"delay": 0}), ("1h", {"delay": 3})]
)
def test_other_times_and_an_outright_delay_go_row_by_row(frequency, options, panel):
    table = timed(panel, pd.date_range("2025-01-01 06:00", periods=60, freq=frequency))
    expected = bg.combine(table.drop(columns="time"), **options).predictions
    assert np.array_equal(bg.combine(table, **options).predictions, expected)


def test_a_day_that_comes_in_parts_is_read_like_a_whole_one(panel, tmp_path):
    table = timed(panel, pd.date_range("2025-01-01", periods=96, freq="h"))
    combiner, found = bg.Combiner(), []
    for start, stop in (0, 24), (24, 31), (31, 32), (32, 48), (48, 96):
        found.append(combiner.run(table[start:stop]).predictions)
        combiner.save(tmp_path / "state")
        combiner = bg.load(tmp_path / "state")
    explicit = table.assign(cutoff=table["time"].dt.normalize() - HOUR)
    assert np.allclose(np.concatenate(found), bg.combine(table).predictions, rtol=1e-12)
    assert np.allclose(np.concatenate(found), bg.combine(explicit).predictions, rtol=1e-12)


def test_a_cutoff_of_a_week_starts_on_mondays(panel):
    times = pd.date_range("2025-01-01", periods=20)
    assert np.array_equal(
        read(timed(panel, times), cutoff="1w").knows, ticks(times.to_period("W").start_time) - 1
    )
    with pytest.raises(InputError, match="needs dates"):
        read(panel(), cutoff="1w")


@pytest.mark.parametrize("start", ["2025-03-26", "2025-10-22"])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_lag_in_days_goes_by_the_calendar_and_one_in_hours_does_not(start, as_text, panel):
    days = pd.date_range(start, periods=9)
    local = days.tz_localize("Europe/Rome")
    table = timed(panel, [time.isoformat() for time in local] if as_text else local)
    assert np.array_equal(read(table, lag="2d").knows, ticks((days - 2 * DAY).tz_localize("Europe/Rome")) - 1)
    assert np.array_equal(read(table, lag="48h").knows, ticks(local - 48 * HOUR) - 1)


@pytest.mark.parametrize("label", [pl.col("number"), 30 - pl.col("number"), pl.format("round_{}", "number")])
@pytest.mark.parametrize("time", [pl.col("ds"), pl.col("ds").dt.epoch("d")])
def test_the_labels_of_windows_serve_as_cutoffs(label, time, backtest):
    table = backtest.with_columns(time, number=pl.col("cutoff").dt.day()).with_columns(window=label)
    result = bg.combine(table.drop("cutoff", "number"), cutoff="window")
    assert np.allclose(result.predictions, bg.combine(backtest).predictions, rtol=1e-12)


@pytest.mark.parametrize("absent", ["ds", "cutoff"])
def test_a_step_gives_the_time_from_the_origin_or_the_origin_from_the_time(absent, backtest):
    table = backtest.with_columns(horizon=(pl.col("ds") - pl.col("cutoff")).dt.total_days()).drop(absent)
    found, expected = read(table, step="1d"), read(backtest)
    assert np.array_equal(found.time, expected.time)
    assert np.array_equal(found.knows, expected.knows)
    assert np.array_equal(bg.combine(table, step="1d").predictions, bg.combine(backtest).predictions)


def test_origins_and_horizons_are_refused_without_a_step(backtest):
    table = backtest.with_columns(horizon=(pl.col("ds") - pl.col("cutoff")).dt.total_days()).drop("ds")
    with pytest.raises(InputError, match="--step"):
        bg.combine(table)


def test_a_state_that_goes_row_by_row_refuses_a_day_at_once(panel, tmp_path):
    table, job = timed(panel, pd.date_range("2025-05-01", periods=30, freq="h")), bg.Combiner()
    for hour in range(4):
        # Each run sends all the earlier rows again, and the coming hour without its outcome.
        job.run(table[: hour + 1].assign(y=table["y"][:hour]))
    with pytest.raises(InputError, match=r'cutoff="1d".*--delay 0'):
        job.run(table)
    job.save(tmp_path / "state")
    table.to_csv(tmp_path / "t.csv", index=False)
    words = [
        "combine",
        str(tmp_path / "t.csv"),
        "--state",
        str(tmp_path / "state"),
        "--output",
        str(tmp_path / "o.csv"),
    ]
    assert (main(words), main([*words, "--delay", "0"])) == (2, 0)
    assert np.allclose(pl.read_csv(tmp_path / "o.csv")["combined"], bg.combine(table, delay=0).predictions)
