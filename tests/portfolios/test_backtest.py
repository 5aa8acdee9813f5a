import copy
import csv
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.errors import IncompatibleError, InputError, NumericalError

NAN = np.nan
METHODS = ["eg", "ons", "ogd", "uniform"]


@pytest.fixture
def prices(rng):
    return 50 * rng.lognormal(0, 0.05, (60, 4)).cumprod(axis=0)


@pytest.fixture
def gappy(prices):
    """One asset lists late, one is delisted, one is halted, and there is a holiday."""
    prices[:10, 0] = prices[40:, 1] = prices[20:23, 2] = prices[30] = NAN
    return prices


@pytest.mark.parametrize("file", ["nyse-o.csv.gz", "djia.csv.gz"])
def test_reference_wealth(file, data):
    with open(data / "portfolios" / "reference-scores.csv") as scores:
        rows = {row["strategy"]: row for row in csv.DictReader(scores) if row["file"] == file}
    table = pl.read_csv(data / "portfolios" / file)
    for fee, column in (0, "final_wealth"), (0.001, "final_wealth_fee_0.001"):
        for method, strategy in ("uniform", "uniform CRP"), ("eg", "EG"):
            result = bg.portfolio(table, method=method, fee=fee, relatives=True)
            assert result.wealth[-1] == pytest.approx(float(rows[strategy][column]), abs=1e-6)
        assert result.baselines["best_asset"][-1] == pytest.approx(
            float(rows["best stock"][column]), abs=1e-6
        )
        assert result.baselines["best_mix"][-1] == pytest.approx(float(rows["BCRP"][column]), abs=1e-4)
    best, own = (float(rows[strategy]["final_wealth"]) for strategy in ("BCRP", "EG"))
    assert result.regret == pytest.approx(np.log(best / own), abs=1e-5)
    ons = bg.portfolio(table, method="ons", relatives=True)
    assert ons.wealth[-1] == pytest.approx(float(rows["ONS, accurate projection"]["final_wealth"]), abs=1e-5)
    assert ons.bound is None
    with pytest.raises(InputError, match="pass relatives=True"):
        bg.portfolio(table)


def test_worked_values():
    result = bg.portfolio({"A": [1, 2, 2], "B": [1, 1, 3]}, method="uniform")
    assert list(result.wealth) == [1, 1.5, 3]
    assert list(result.baselines["buy_and_hold"]) == [1, 1.5, 2.5]
    assert (result.best_asset, list(result.baselines["best_asset"])) == ("B", [1, 1, 3])
    # After the first day the holdings are (2/3, 1/3), and a third of the wealth is traded.
    charged = bg.portfolio([[1, 1], [2, 1], [2, 3], [1, 1.5]], method="uniform", fee=0.03)
    assert charged.turnover == pytest.approx([0, 1 / 3, 1 / 2])
    assert charged.wealth == pytest.approx(np.cumprod([1, 1.5, 1.99, 0.485]))
    assert charged.drawdown == pytest.approx([0, 0, 0, 0.515])
    assert charged.max_drawdown == pytest.approx(0.515)


@pytest.mark.parametrize("method", METHODS)
def test_no_weight_depends_on_a_later_price(method, gappy):
    whole = bg.portfolio(gappy, method=method)
    for day in 0, 9, 10, 20, 23, 30, 39, 40, 58:
        assert (bg.portfolio(gappy[: day + 1], method=method).next_weights == whole.weights[day]).all()


@pytest.mark.parametrize(("method", "cap"), [*((method, 1) for method in METHODS), ("ons", 0.52)])
def test_listings_and_delistings(method, cap, gappy):
    result = bg.portfolio(gappy, method=method, max_weight=cap, hold_gaps=False)
    assert result.weights.sum(axis=1) == pytest.approx(1)
    assert result.weights.max() <= cap + 1e-12
    assert not result.weights[:10, 0].any()
    assert not result.weights[40:, 1].any()
    assert not result.weights[20:23, 2].any()
    moves = pd.DataFrame(gappy).ffill().pct_change().fillna(0).to_numpy()[1:] + 1
    assert result.wealth[1:] == pytest.approx((result.weights * moves).sum(axis=1).cumprod())
    assert "'1', '2'" in result.notes[0]


def test_limits_hold_and_the_bound_survives_them(gappy):
    learner = bg.OMD(bg.Simplex(4, upper=[0.6, 0.55, 0.5, 0.5]), rate=30.0)
    result = bg.portfolio(gappy, method=learner, hold_gaps=False)
    assert (result.weights <= learner.domain.upper + 1e-12).all()
    assert result.weights.sum(axis=1) == pytest.approx(1)
    assert result.regret <= result.bound
    assert learner.rounds == 0
    with pytest.raises(InputError, match="row 1: only 3"):
        bg.portfolio(gappy, max_weight=0.3)


def test_the_bound_covers_the_regret(rng):
    for method in "eg", "ogd", bg.ONS(bg.Simplex(4), gamma=0.2):
        for _ in range(5):
            relatives = rng.lognormal(rng.normal(0, 0.05, 4), 0.1, (200, 4))
            result = bg.portfolio(relatives, method=method, relatives=True)
            assert result.regret == pytest.approx(
                np.log(result.baselines["best_mix"][-1] / result.wealth[-1])
            )
            assert result.regret <= result.bound


def test_a_holiday_changes_nothing(gappy):
    through, without = (
        bg.portfolio(p, method="ons", fee=0.01) for p in (gappy, np.delete(gappy, 30, axis=0))
    )
    assert list(np.delete(through.wealth, 30)) == list(without.wealth)
    assert through.regret == pytest.approx(without.regret)


def test_relatives_equal_prices(gappy):
    gappy[30] = gappy[29]
    from_relatives = bg.portfolio(gappy[1:] / gappy[:-1], relatives=True, fee=0.01, hold_gaps=False)
    assert from_relatives.wealth == pytest.approx(
        bg.portfolio(gappy, fee=0.01, hold_gaps=False).wealth, rel=1e-12
    )


@pytest.mark.parametrize("method", METHODS)
def test_units_and_the_order_of_columns_do_not_matter(method, prices):
    other = bg.portfolio((prices * [1e-9, 1, 1e9, 3])[:, ::-1], method=method)
    assert other.weights[:, ::-1] == pytest.approx(bg.portfolio(prices, method=method).weights, abs=1e-10)


def test_a_price_of_zero_is_a_bankruptcy():
    result = bg.portfolio([[1, 1], [0, 1], [0, 2]], method="uniform")
    assert (list(result.wealth), list(result.next_weights)) == ([1, 0.5, 1], [0, 1])
    assert result.regret == pytest.approx(np.log(2))
    with pytest.raises(NumericalError, match="row 2: the portfolio loses all"):
        bg.portfolio([[1, 1], [0, 1], [0, 0]])


def test_one_day_one_asset_and_no_prices_at_first():
    assert list(bg.portfolio([[3, 4]]).next_weights) == [0.5, 0.5]
    assert (bg.portfolio([[3, 4]]).regret, list(bg.portfolio([[3], [6]]).wealth)) == (0, [1, 2])
    late = bg.portfolio([[NAN, NAN], [1, 1], [2, 2]], fee=0.1)
    assert list(late.wealth) == list(late.baselines["buy_and_hold"]) == [1, 1, 2]


def test_frames_keep_their_type_and_are_put_in_order(prices):
    expected, dates = bg.portfolio(prices), pd.date_range("2024-01-01", periods=60)
    frame = pd.DataFrame(prices, dates, list("abcd"))
    for table in (
        frame[::-1],
        frame[::-1].tz_localize("Europe/Paris"),
        frame[::-1].to_period("D"),
        frame[::-1].set_axis(dates[::-1].strftime("%d %b %Y")),
        frame[::-1].reset_index(names="Date").astype({"a": "Float64"}),
        frame.reset_index(drop=True).assign(day=range(60)),
        pl.from_pandas(frame[::-1].reset_index(names="when")),
    ):
        result = bg.portfolio(table)
        assert (result.wealth == expected.wealth).all()
        assert type(result.table) is type(table)
        assert list(result.table["weight_c"])[1:] == list(expected.weights[:, 2])
        assert list(result.table["wealth"]) == list(expected.wealth)


def test_a_column_of_remarks_is_left_out_with_a_note():
    result = bg.portfolio({"date": [1, 2], "A": [1, 2], "remarks": ["checked", None], "later": [None, None]})
    assert (result.assets, list(result.wealth)) == (["A", "later"], [1, 2])
    assert "'remarks'" in result.notes[0]


def test_a_result_owns_its_data_and_can_be_copied(prices):
    relatives = prices[1:] / prices[:-1]
    result, regret = bg.portfolio(relatives, relatives=True), bg.portfolio(prices).regret
    relatives[:] = 1
    assert pickle.loads(pickle.dumps(result)).regret == copy.deepcopy(result).regret == pytest.approx(regret)
    assert pickle.loads(pickle.dumps(bg.portfolio(pd.DataFrame(prices)))).table.shape == (60, 7)


def test_the_plot_shows_the_wealth(prices):
    result = bg.portfolio(prices)
    lines = [line.get_ydata() for axes in result.plot().axes for line in axes.lines]
    assert any(np.array_equal(line, result.wealth) for line in lines)


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        ({"A": [1, -2], "B": [1, 1]}, {}, "row 1, column 'A': -2 cannot be a price"),
        ([[1, 1], [1, np.inf]], {}, "row 1, column 1: inf"),
        ([[0.01, -0.02]], {}, "returns, add 1"),
        ([[50, 20], [51, 19]], {"relatives": True}, "look like prices"),
        ([[NAN, NAN]], {}, "no prices"),
        (np.empty((0, 2)), {}, "no prices"),
        ([1, 2], {}, "a column for each asset"),
        ({"A": [1, 2], "B": [1]}, {}, "one length"),
        ({"date": [1, 1], "A": [1, 2]}, {}, "same time"),
        ({"A": [1, 2], "ticker": ["a", "b"]}, {}, "'ticker': 'a' is not a price"),
        ({"date": [1, 1], "ticker": ["a", "b"], "A": [1, 2]}, {}, "each asset a column"),
        ({"A": [1, 2]}, {"time": "when"}, "no column 'when'"),
        ([[1, 1]], {"fee": 1}, "fee"),
        ([[1, 1]], {"fee": -0.1}, "fee"),
        ([[1, 1]], {"rate": 0}, "rate"),
        ([[1, 1]], {"method": "best"}, "Choose from eg"),
        ([[1, 1]], {"max_weight": 0.4}, "max_weight"),
        ([[1, 1]], {"min_weight": 0.6}, "min_weight"),
    ],
)
def test_bad_input(table, options, words):
    with pytest.raises(InputError, match=words):
        bg.portfolio(table, **options)


def test_options_that_do_not_go_together():
    for options in (
        {"method": "ons", "rate": 1},
        {"method": bg.MLPoly(2), "max_weight": 0.9},
        {"method": bg.MLPoly(3)},
        {"method": bg.ONS(bg.Reals(2))},
    ):
        with pytest.raises(IncompatibleError):
            bg.portfolio([[1, 1]], **options)


def test_a_first_relative_of_zero_is_not_foreseen():
    relatives = np.array([[0, 1, np.nan], [0, 1, 0], [0, 2, 0]])
    assert list(bg.portfolio(relatives, relatives=True, method="uniform").wealth) == [1, 0.5, 0.25, 0.5]
    account = bg.Portfolio(relatives=True, method="uniform")
    assert [account.run(row[None]).wealth[-1] for row in relatives] == [0.5, 0.25, 0.5]


def test_a_bandit_is_refused_by_name():
    with pytest.raises(bg.BregmanError, match="A Bandit"):
        bg.Portfolio(method=bg.Bandit(2))
