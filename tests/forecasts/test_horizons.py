"""Horizons and lags: a missing row, a horizon column, and outcomes that become known late."""

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.errors import IncompatibleError

DAYS = np.datetime64("2024-01-01") + np.arange(200)
CALENDARS = {
    "numbers": np.arange(200) * 5,
    "days": DAYS,
    "business days": DAYS[np.is_busday(DAYS)],
    "months": (np.datetime64("2020-01") + np.arange(200)).astype("datetime64[D]"),
}


def windows(rng, times, step, horizons=(1, 2, 3, 4), series="p"):
    """Nine windows. The better forecaster changes with the horizon, so a shifted one shows."""
    label, start, h = (
        np.ravel(a) for a in np.meshgrid(list(series), np.arange(9) * step, horizons, indexing="ij")
    )
    y = np.sin(start + h)
    a, b = (y + rng.normal(size=len(y)) * np.where(h % 2 == side, 0.1, 1) for side in (0, 1))
    keys = {"series": label, "cutoff": times[start], "time": times[start + h]}
    return pl.DataFrame({**keys, "h": h, "y": y, "a": a, "b": b})


def by_column(table):
    return bg.combine(table, horizon="h").predictions


@pytest.mark.parametrize("missing", [8, 17, 18])
@pytest.mark.parametrize("step", [1, 4])
@pytest.mark.parametrize("calendar", CALENDARS)
def test_a_missing_row_shifts_no_horizon(calendar, step, missing, rng):
    table = (
        windows(rng, CALENDARS[calendar], step)
        .with_row_index()
        .filter(pl.col("index") != missing)
        .drop("index")
    )
    expected = by_column(table)
    assert np.array_equal(bg.combine(table.drop("h")).predictions, expected)
    combiner = bg.Combiner()
    daily = [combiner.run(window).predictions for window in table.drop("h").partition_by("cutoff")]
    assert np.array_equal(np.concatenate(daily), expected)


def test_a_horizon_column_equals_ranks_in_a_complete_table(rng):
    table = windows(rng, DAYS, 1, horizons=(1, 7, 28))
    result = bg.combine(table, horizon="h")
    assert np.array_equal(result.predictions, bg.combine(table.drop("h")).predictions)
    assert list(result.next_weights) == [1, 7, 28]
    assert np.array_equal(bg.combine(table[1:].drop("h")).predictions, by_column(table[1:]))


def test_a_horizon_may_first_come_later(rng):
    table = windows(rng, DAYS, 4).filter((pl.col("h") != 2) | (pl.col("cutoff") > DAYS[10]))
    combiner = bg.Combiner(horizon="h")
    daily = [combiner.run(window).predictions for window in table.partition_by("cutoff")]
    np.testing.assert_allclose(np.concatenate(daily), by_column(table), rtol=1e-12)


def test_other_series_show_the_gap_in_a_first_window(rng):
    table, combiner = windows(rng, DAYS, 4, series="pq")[1:], bg.Combiner()
    daily = [combiner.run(window).table for window in table.drop("h").sort("cutoff").partition_by("cutoff")]
    assert pl.concat(daily).sort("series", "time")["combined"].to_list() == by_column(table).tolist()


@pytest.mark.parametrize("calendar", CALENDARS)
def test_windows_cut_short_at_the_end_keep_their_ranks(calendar, rng):
    table = windows(rng, CALENDARS[calendar], 1).filter(pl.col("time") <= CALENDARS[calendar][10])
    assert np.array_equal(bg.combine(table.drop("h")).predictions, by_column(table))


def test_a_gap_that_nothing_shows_is_noted(rng):
    (note,) = bg.Combiner().run(windows(rng, DAYS, 1, horizons=(1, 2, 4)).drop("h")[:3]).notes
    assert "--horizon" in note


def test_a_lag_of_some_steps_is_that_delay(panel):
    table = panel(series=2, missing=0.2)
    expected = bg.combine(table, delay=2).table
    assert bg.combine(table, lag=2).table.equals(expected)
    combiner = bg.Combiner(lag=2)
    daily = pl.concat(combiner.run(day).table for day in table.sort("time").partition_by("time"))
    assert daily.sort("series", "time").equals(expected)
    with pytest.raises(IncompatibleError, match="Both delay and lag"):
        bg.combine(table, lag=2, delay=2)


def test_a_lag_moves_the_cutoffs_and_allows_nowcasts(rng):
    table = windows(rng, DAYS, 1, horizons=(0, 1, 2, 3)).drop("h")
    made = table.with_columns(pl.col("cutoff") + pl.duration(days=2))
    result, open_ = bg.combine(made, lag="2d"), (table["time"] > table["cutoff"]).to_numpy()
    assert np.array_equal(result.predictions[open_], bg.combine(table.filter(open_)).predictions)
    assert np.isnan(result.predictions[~open_]).all()
    assert result.skipped == 9
    assert result.notes[0].startswith("9 rows set aside, since the outcome was already known")


def test_rounding_and_a_change_of_the_clocks_do_not_shorten_a_lag(panel):
    table = panel()
    expected = bg.combine(table, delay=2).predictions
    assert np.array_equal(bg.combine(table.with_columns(pl.col("time") / 10), lag=0.2).predictions, expected)
    autumn = table.with_columns(time=np.datetime64("2024-10-10") + np.arange(len(table)))
    for lag in "2d", "60h":
        assert np.array_equal(bg.combine(autumn, lag=lag, timezone="Europe/Berlin").predictions, expected)


def test_a_first_day_that_starts_at_noon_goes_on_like_the_backtest(rng):
    hours = pl.datetime_range(pl.datetime(2024, 1, 1, 12), pl.datetime(2024, 1, 9, 23), "1h", eager=True)
    y = rng.normal(size=len(hours))
    table = pl.DataFrame({"time": hours, "y": y} | {name: y + rng.normal(size=len(y)) for name in "abc"})
    combiner = bg.Combiner()
    daily = [combiner.run(day).predictions for _, day in table.group_by(hours.dt.date(), maintain_order=True)]
    np.testing.assert_allclose(np.concatenate(daily), bg.combine(table).predictions, rtol=1e-9)
