"""A band within which nothing is traded, and limits by sector."""

import numpy as np
import pandas as pd
import pytest

import bregman as bg


@pytest.fixture
def prices(rng):
    return 50 * rng.lognormal([0.01, 0.01, 0, 0], 0.05, (80, 4)).cumprod(axis=0)


def test_a_band_trades_as_an_account_of_shares_does(prices):
    shares, values, trades = 0.25 / prices[0], [1.0], 0
    for close in prices[1:]:
        values.append(shares @ close)
        if np.abs(shares * close / values[-1] - 0.25).max() >= 0.05:
            shares, trades = 0.25 * values[-1] / close, trades + 1
    result = bg.portfolio(prices, method="uniform", band=0.05)
    assert result.wealth == pytest.approx(values, rel=1e-12)
    assert result.next_weights == pytest.approx(shares * prices[-1] / values[-1])
    assert 3 < np.count_nonzero(result.turnover > 1e-12) in (trades - 1, trades)


def test_a_wide_band_buys_and_holds(prices):
    result = bg.portfolio(prices, band=0.9, fee=0.01)
    assert result.wealth == pytest.approx(result.baselines["buy_and_hold"], rel=1e-12)


@pytest.mark.parametrize("band", [0.01, 0.3])
def test_limits_and_the_bound_hold_within_a_band(prices, band):
    result = bg.portfolio(prices, rate=1.0, band=band, max_weight=0.3)
    assert result.weights.max() <= 0.3 + 1e-9
    assert result.regret == pytest.approx(np.log(result.baselines["best_mix"][-1] / result.wealth[-1]))
    assert result.regret <= result.bound


@pytest.mark.parametrize("band", [-0.1, 1, 5])
def test_a_band_is_a_share(band):
    with pytest.raises(bg.BregmanError, match="band"):
        bg.Portfolio(band=band)


def test_limits_by_name_must_be_in_the_order_of_the_assets():
    learner = bg.OMD(bg.Simplex(2, upper=pd.Series({"A": 0.3, "B": 1})), rate=0.1)
    assert bg.portfolio({"A": [1.5], "B": [2.5]}, method=learner).next_weights == pytest.approx([0.3, 0.7])
    with pytest.raises(bg.BregmanError, match="another order"):
        bg.portfolio({"B": [2.5], "A": [1.5]}, method=learner)


@pytest.mark.interpreted
@pytest.mark.parametrize("options", [{}, {"band": 0.2}, {"hold_gaps": False}], ids=str)
def test_a_sector_keeps_within_its_cap_while_assets_come_and_go(prices, options, tmp_path):
    learner = bg.OMD(bg.Simplex(4) & bg.Halfspaces([[1, 1, 0, 0]], [0.4]), rate=1.0)
    prices[:5, 3] = prices[20:25, 2] = np.nan
    result = bg.portfolio(prices[:40], method=learner, **options)
    assert result.weights[:, :2].sum(axis=1).max() == pytest.approx(0.4)
    assert result.weights.sum(axis=1) == pytest.approx(1)
    assert result.best_mix[:2].sum() <= 0.4 + 1e-9
    assert result.regret <= result.bound

    fund = bg.Portfolio(method=learner, **options)
    fund.run(prices[:22])
    fund.save(tmp_path / "s")
    assert bg.load(tmp_path / "s").run(prices[22:40]).wealth[-1] == pytest.approx(result.wealth[-1])
