"""Row labels that show the order of the rows."""

import json

import pandas as pd
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main

PRICES = pd.DataFrame({"A": [2.5, 5, 1.25], "B": [1.0, 1, 1.25]})
DATED = PRICES.set_axis(pd.date_range("2024-01-01", periods=3))


def wealth(prices, **options):
    return bg.portfolio(prices, method="uniform", **options).wealth[-1]


@pytest.mark.parametrize("first", [1871, 2020.5, 45000, 202401, 20240101, 1_700_000_000])
def test_an_index_of_dates_as_numbers_puts_the_rows_in_order(first):
    prices = PRICES.set_axis([first, first + 1, first + 2])
    for table in prices, prices[::-1], prices.iloc[[1, 2, 0]], dict(prices[::-1]):
        assert wealth(table) == wealth(table, assets=["A", "B"]) == 1.125


def test_row_numbers_may_come_in_any_order():
    backwards = PRICES.set_axis([2, 1, 0])
    assert wealth(backwards) == wealth(backwards.reset_index()) == wealth(dict(backwards)) == 1.125


def test_a_file_is_sorted_by_its_index_and_goes_on_by_it(tmp_path, capsys):
    prices = PRICES.set_axis([2022, 2023, 2024])
    for k, frame in enumerate((prices, prices.reset_index())):
        for rows in frame[1::-1], frame[2:]:
            rows.to_csv(tmp_path / "p.csv")
            words = [
                str(tmp_path / "p.csv"),
                "--method",
                "uniform",
                "--json",
                "--state",
                str(tmp_path / f"s{k}"),
            ]
            assert main(["portfolio", *words]) == 0
            figures = json.loads(capsys.readouterr().out)
        assert figures["wealth"] == 1.125


def test_series_in_a_dict_go_by_their_labels():
    assert wealth(dict(DATED[::-1])) == wealth({"date": DATED.index[::-1], **DATED[::-1]}) == 1.125
    assert wealth({"A": DATED["A"], "B": DATED["B"][::-1]}) == 1.125
    listed_later = bg.portfolio({"A": DATED["A"], "B": DATED["B"][1:]}, method="uniform")
    assert list(listed_later.wealth) == [1, 2, 1.5]
    assert isinstance(listed_later.table, pl.DataFrame)
    with pytest.raises(bg.BregmanError, match="index of B differs"):
        wealth({"A": PRICES["A"], "B": PRICES["B"].set_axis([3, 4, 5])})
