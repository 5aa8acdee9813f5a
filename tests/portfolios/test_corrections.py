"""A later value for a cell replaces the earlier one, and the result is that of one tidy backtest."""

import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.portfolios import recent


def days(a, start=1, b=100):
    return {"date": list(range(start, start + len(a))), "A": a, "B": [b] * len(a)}


def after(*tables, **options):
    fund = bg.Portfolio(method="uniform", **options)
    return [fund.run(table) for table in tables][-1]


@pytest.mark.parametrize("sent", [None, 1000, 0, 90, 149])
@pytest.mark.parametrize("hold_gaps", [None, True, False])
def test_a_wrong_or_late_last_price_is_booked_again(sent, hold_gaps):
    result = after(days([100, sent]), days([150, 300], start=2), hold_gaps=hold_gaps)
    assert list(result.wealth) == [1, 1.25, 1.875]
    assert result.skipped == 1
    assert "'A' have changed" in result.notes[0]


def test_only_the_days_that_changed_are_in_the_result():
    result = after(days([100, 200, 200, 100]), days([100, 200, 200, 200, 400]))
    assert list(result.wealth) == [1.5, 1.5, 2.25]
    assert list(result.table["wealth"]) == [1, 1.5, 1.5, 1.5, 2.25]


def test_an_empty_cell_keeps_the_earlier_value_and_a_relative_is_corrected():
    assert after(days([100, 200]), days([None, 400], start=2)).wealth[-1] == 2.25
    assert after(days([1, 3], b=1), days([1, 2], start=2, b=1), relatives=True).wealth[-1] == 1.5


@pytest.mark.parametrize("factor", [0.25, 0.99, 10])
@pytest.mark.parametrize("again", [2, 3, 4])
def test_a_history_that_was_rescaled_shows_no_false_move(factor, again):
    prices = [100, 104, 102, 108, 112]
    resent = days([round(price * factor, 4) for price in prices[4 - again :]], start=5 - again)
    result = after(days(prices[:4]), resent)
    assert result.wealth[-1] == pytest.approx(after(days(prices)).wealth[-1])
    assert "rescaled" in result.notes[0]


def test_two_prices_that_were_wrong_alike_are_corrected():
    result = after(days([10, 1000, 1100]), days([10, 11], start=2))
    assert result.wealth[-1] == pytest.approx(1.05)


def test_one_price_that_may_be_split_or_corrected_is_refused():
    fund = bg.Portfolio(method="uniform")
    fund.run(days([100, 100]))
    with pytest.raises(bg.BregmanError, match=r"'A' on 2 was 100 and is now 25.*day before.*--accept-jump"):
        fund.run(days([25, 25], start=2))
    assert pickle.loads(pickle.dumps(fund)).run(days([25, 25], start=2), accept_jump=True).wealth[-1] == 0.625
    assert pickle.loads(pickle.dumps(fund)).run(days([100, 25, 25])).wealth[-1] == 0.625
    assert fund.run(days([25, 25, 25])).wealth[-1] == 1


def test_the_state_stops_growing_and_says_what_is_too_old():
    fund, sizes = bg.Portfolio(method="uniform"), []
    for start in range(1, 200, 20):
        fund.run(days([100] * 20, start))
        sizes.append(len(pickle.dumps(fund)))
    assert sizes[-1] <= sizes[4] + 8
    result = fund.run(days([50] * 10 + [100] * 190 + [200]))
    assert (result.wealth[-1], result.skipped, result.linearized) == (1.5, 200, True)
    assert "Skipped 139 of the rows" in result.notes[0]


def test_a_change_to_a_settled_day_is_noted_and_makes_no_false_move(monkeypatch):
    monkeypatch.setattr(recent, "REMEMBERED", 1)
    result = after(days([100, 100]), days([100], start=3), days([70, 100, 200], start=2))
    assert result.wealth[-1] == 1.5
    assert result.notes == ["The values of 'A' on 2 came too late to be booked again."]


def dated(*texts):
    return {"date": list(texts), "A": [2.5] * len(texts)}


@pytest.mark.parametrize(
    ("earlier", "stray"),
    [
        (["2024-01-02", "2024-01-03"], "2042-01-04"),
        (["2024-01-02"], "2042-01-03"),
        (["2024-01-05", "2024-01-08", "2024-01-09"], "2025-01-10"),
        (["2024-01-31", "2024-02-29", "2024-03-31"], "2025-04-30"),
        ([1, 2, 3], 404),
        ([20240102, 20240103], 20250104),
    ],
)
def test_a_time_far_from_the_others_is_refused_until_it_is_insisted_on(earlier, stray):
    fund = bg.Portfolio()
    fund.run(dated(*earlier))
    before = pickle.dumps(fund)
    for call in lambda: fund.run(dated(stray)), lambda: bg.portfolio(dated(*earlier, stray)):
        with pytest.raises(bg.BregmanError, match=f"{stray} is far from the others.*--accept-jump"):
            call()
    assert pickle.dumps(fund) == before
    assert len(fund.run(dated(stray), accept_jump=True).weights) == 1
    assert len(fund.run(dated(stray)).weights) == 0


def test_a_mistyped_earlier_year_is_refused_in_a_backtest():
    with pytest.raises(bg.BregmanError, match="row 2: the time 2014-01-04"):
        bg.portfolio(dated("2024-01-02", "2024-01-03", "2014-01-04", "2024-01-05"))


@pytest.mark.parametrize(
    "times",
    [
        ["2024-05-30", "2024-05-31", "2024-10-01"],
        ["2020-12-31", "2021-12-31", "2022-12-31"],
        ["2024-01-05 15:58", "2024-01-05 15:59", "2024-01-08 09:30"],
        [20241230, 20241231, 20250102],
        [1_700_000_000, 1_700_000_060, 1_700_250_000],
    ],
)
def test_a_break_is_no_jump(times):
    assert len(after(*map(dated, times)).weights) == 1


def messy_schedule(rng, tidy):
    """Tables that come late, in parts, twice, wrong at first, or with all days so far."""
    late = []
    for day in range(len(tidy)):
        row, fate = tidy[day], rng.integers(7) if day else 0
        if fate == 1:
            late.append(row)
        elif fate == 2:
            yield row.drop("A")
            late.append(row.select("date", "A"))
        elif fate == 3:
            yield row.with_columns(pl.col("B") * rng.uniform(0.8, 1.2))
            late.append(row)
        else:
            yield from ([row], [tidy[: day + 1]], [row, row], [tidy[max(day - 2, 0) : day + 1]])[
                max(fate - 3, 0)
            ]
        if day % 3 == 2 or day == len(tidy) - 1:
            yield from late
            late = []


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 100))]
)
def test_a_messy_job_ends_as_the_tidy_backtest(seed, monkeypatch):
    monkeypatch.setattr(recent, "REMEMBERED", 5)
    rng = np.random.default_rng(seed)
    prices = 50 * rng.lognormal(0, 0.05, (18, 3)).cumprod(axis=0)
    prices[1:][rng.random((17, 3)) < 0.1] = np.nan
    dates = [date(2024, 3, 1) + timedelta(day) for day in range(18)]
    tidy = pl.DataFrame({"date": dates, **dict(zip("ABC", prices.T, strict=True))}).fill_nan(None)
    options = {
        "rate": 2.0,
        "fee": 0.01,
        "band": [0, 0.04][seed % 2],
        "hold_gaps": [None, True, False][seed % 3],
    }
    fund, expected = bg.Portfolio(**options), bg.portfolio(tidy, **options)
    for table in messy_schedule(rng, tidy):
        fund = pickle.loads(pickle.dumps(fund))
        result = fund.run(table)
    assert result.wealth[-1] == pytest.approx(expected.wealth[-1], rel=1e-12)
    assert result.next_weights == pytest.approx(expected.next_weights, abs=1e-12)
    assert result.max_drawdown == pytest.approx(expected.max_drawdown, abs=1e-12)
