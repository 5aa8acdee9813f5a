"""Prices that stop and resume."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main

FIXTURE = Path(__file__).parents[1] / "fixtures" / "portfolio-2.bregman"
HALTED = {"day": [1, 2, 3, 4], "A": [10, None, 14, 14], "B": [5, 5, 5, 10]}


def gapped(seed):
    rng = np.random.default_rng(seed)
    prices = 50 * rng.lognormal(0, 0.1, (30, 3)).cumprod(axis=0)
    prices[1:, :2][rng.random((29, 2)) < 0.2] = np.nan
    prices[:4, 1] = prices[12] = np.nan
    return prices


def test_a_halted_asset_is_kept_and_not_traded():
    result = bg.portfolio(
        {"A": [10, None, None, 2], "B": [5, 15, 30, 30], "C": [1, 1, 1, 1]}, method="uniform"
    )
    # A third of the first wealth stays in A, whatever the others do, and then loses four fifths.
    assert result.weights[:, 0] * result.wealth[:-1] == pytest.approx([1 / 3] * 3)
    assert result.wealth == pytest.approx([1, 5 / 3, 7 / 3, 7 / 3 - 4 / 15])
    assert result.weights[:, 1] == pytest.approx(result.weights[:, 2])
    assert result.notes == ["Held without trading while there was no price: 'A'."]


def test_a_halt_that_breaks_a_limit_refuses_nothing():
    result = bg.portfolio({"A": [10, None, None], "B": [5, 20, 20]}, max_weight=0.6)
    assert result.next_weights == pytest.approx([0.2, 0.8])
    three = bg.portfolio({"A": [10, None], "B": [5, 20], "C": [5, 5]}, max_weight=0.45, rate=5.0)
    assert three.next_weights == pytest.approx([1 / 6, 0.45, 5 / 6 - 0.45])


def test_the_move_across_a_gap_counts_as_regret_if_the_asset_is_sold():
    sold = bg.portfolio(HALTED, method="uniform", hold_gaps=False)
    assert sold.wealth[-1] == pytest.approx(1.5)
    assert sold.regret == pytest.approx(np.log(2 / 1.5))
    assert "Sold at the last price" in sold.notes[0]


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_covers_the_regret_through_halts(seed):
    result = bg.portfolio(gapped(seed)[:, [0, 2]], rate=1.0)
    assert result.regret == pytest.approx(np.log(result.baselines["best_mix"][-1] / result.wealth[-1]))
    assert result.regret <= result.bound


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("relatives", [False, True])
def test_wealth_best_mix_and_regret_agree_and_the_bound_holds(seed, relatives):
    prices = gapped(seed)
    values = prices[1:] / prices[:-1] if relatives else prices
    result = bg.portfolio(values, rate=1.0, relatives=relatives, hold_gaps=False)
    assert result.regret == pytest.approx(np.log(result.baselines["best_mix"][-1] / result.wealth[-1]))
    assert result.regret <= result.bound

    fund = bg.Portfolio(rate=1.0, relatives=relatives, hold_gaps=False)
    fund.run(values[:2])
    *_, last = (fund.run(row[None]) for row in values[2:])
    assert result.regret <= last.regret <= last.bound


def test_the_bound_covers_a_jump_that_the_learner_never_saw():
    result = bg.portfolio({"A": [10, None, 1e30, 1e30], "B": [5, 5, 5, 5]}, rate=1.0, hold_gaps=False)
    assert result.regret == pytest.approx(np.log(1e29))
    assert result.regret <= result.bound


def test_holding_is_repeating_the_last_price_in_one_run_or_day_by_day():
    prices = np.delete(gapped(0), 12, axis=0)
    repeated = pl.DataFrame(prices).fill_nan(None).fill_null(strategy="forward").to_numpy()
    expected = bg.portfolio(repeated, fee=0.01)
    held = bg.portfolio(prices, fee=0.01, hold_gaps=True)
    np.testing.assert_allclose(held.wealth, expected.wealth, rtol=1e-13)
    assert held.regret == pytest.approx(expected.regret)

    fund = bg.Portfolio(fee=0.01, hold_gaps=True)
    assert [fund.run(row[None]).wealth[-1] for row in prices] == pytest.approx(expected.wealth, rel=1e-13)


def test_a_missing_relative_is_held_as_no_move():
    result = bg.portfolio([[1, 1], [np.nan, 2], [2, 1]], method="uniform", relatives=True, hold_gaps=True)
    assert list(result.wealth) == [1, 1, 1.5, 2.25]


def test_a_state_of_format_2_keeps_its_assets_and_holds_gaps(tmp_path, capsys):
    """The fixture is the first two days of ``HALTED``, by the uniform method, with both options."""
    state = str(shutil.copy(FIXTURE, tmp_path))
    pl.DataFrame(HALTED | {"other": [1, 9, 1, 9]}).write_csv(tmp_path / "p.csv")
    assert main(["portfolio", str(tmp_path / "p.csv"), "--state", state, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["wealth"] == pytest.approx(1.2 * 1.5)
    assert main(["portfolio", str(tmp_path / "p.csv"), "--state", state, "--asset", "other"]) == 2
    assert "--asset 'other' contradicts" in capsys.readouterr().err


def test_a_price_of_zero_is_a_loss_unless_prices_resume():
    result = bg.portfolio({"A": [10, 0, 0], "B": [10, 10, 10]}, method="uniform")
    assert (result.wealth[-1], result.notes) == (0.5, ["Lost in full at a price of 0: 'A'."])
    resumed = bg.portfolio({"A": [10, 0, 0, 12], "B": [10, 10, 10, 10]}, method="uniform")
    assert list(resumed.wealth) == [1, 1, 1, 1.1]
    assert "0 as missing" in resumed.notes[0]

    fund = bg.Portfolio(method="uniform")
    daily = [
        fund.run({"day": [day], "A": [price], "B": [10]}).wealth[-1] for day, price in enumerate([10, 0, 12])
    ]
    assert daily == [1, 0.5, 1.1]
