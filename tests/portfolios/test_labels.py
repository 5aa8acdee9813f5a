"""Row labels that are not read as the time."""

import pandas as pd
import pytest

import bregman as bg
from bregman.cli import main

pytestmark = pytest.mark.filterwarnings("error::bregman.DataWarning")

PRICES = pd.DataFrame({"A": [2.5, 5, 1.25], "B": [1.0, 1, 1.25]})
DATED = PRICES.set_axis(pd.date_range("2024-01-01", periods=3))


def wealth(prices, **options):
    return bg.portfolio(prices, method="uniform", **options).wealth[-1]


@pytest.mark.parametrize("first", [1871, 2020.5, 45000, 202401, 20240101, 1_700_000_000])
def test_an_index_of_dates_as_numbers_warns_if_it_goes_back(first):
    prices = PRICES.set_axis([first, first + 1, first + 2])
    for options in ({}, {"assets": ["A", "B"]}):
        with pytest.warns(bg.DataWarning, match=f"goes back from {first + 2} to {first + 1}"):
            wealth(prices[::-1], **options)
    assert wealth(prices) == wealth(prices[::-1].rename_axis("date"), time="date") == 1.125


def test_row_numbers_may_come_in_any_order():
    backwards = PRICES.set_axis([2, 1, 0])
    assert wealth(backwards) == wealth(backwards.reset_index()) == wealth(dict(backwards)) == 1.125
    assert wealth({"A": PRICES["A"], "B": PRICES["B"].set_axis([3, 4, 5])}) == 1.125


def test_a_file_warns_of_its_index_and_mentions_a_volume_once(tmp_path, capsys):
    prices = PRICES.set_axis([2024, 2023, 2022]).assign(total_volume=[900, 700, 800])
    for frame in (prices, prices.reset_index()):
        frame.to_csv(tmp_path / "prices.csv")
        assert main(["portfolio", str(tmp_path / "prices.csv"), "--method", "uniform"]) == 0
        notes = capsys.readouterr().err
        assert (notes.count("from 2024 to 2023"), notes.count("total_volume")) == (1, 1)


def test_series_in_a_dict_warn_unless_their_dates_agree_and_are_in_order():
    assert wealth(dict(DATED)) == wealth({"date": DATED.index[::-1], **DATED[::-1]}) == 1.125
    for other in (DATED["B"][::-1], DATED["B"].shift(freq="D")):
        with pytest.warns(bg.DataWarning, match="different indexes"):
            wealth({"A": DATED["A"], "B": other})
    with pytest.warns(bg.DataWarning, match="not in order") as caught:
        wealth(dict(DATED[::-1]))
    assert caught[0].filename == __file__
    assert wealth(pd.DataFrame({"A": DATED["A"], "B": DATED["B"][::-1]})) == 1.125
