"""The portfolios that the releases stored go on with the same numbers."""

import json
from datetime import date, timedelta

import numpy as np
import own_functions as own
import polars as pl
import pytest
from pins import SOLVED, noise, only, read

import bregman as bg
from bregman.cli import main

pytestmark = pytest.mark.interpreted

N = 16
PRICES = (50 * np.exp(noise(1, N, 3).cumsum(axis=0) / 20)).round(2)
GAPPED = PRICES.copy()
# A late listing, a holiday and a delisting.
GAPPED[:3, 2] = GAPPED[6] = GAPPED[13:, 0] = np.nan
OPTIONS = {
    "eg": {},
    "eg-limited": {"rate": 0.5, "fee": 0.002, "min_weight": 0.1, "max_weight": 0.6},
    "ons": {"method": "ons", "fee": 0.001},
    "ogd": {"method": "ogd"},
    "uniform": {"method": "uniform", "fee": 0.01},
    "learner": {"method": bg.OMD(bg.Simplex(3, upper=[0.5, 0.6, 1]), rate=0.4)},
    "greedy-ons": {"method": bg.ONS(bg.Simplex(3))},
    "mlpoly": {"method": bg.MLPoly(3)},
}


def table(prices):
    days = [date(2024, 1, 25) + timedelta(day) for day in range(N)]
    return pl.DataFrame({"date": days, **dict(zip("ABC", prices.T, strict=True))}).fill_nan(None)


def check_continuing(released, prices, *, save=True, **options):
    def half_way():
        fund = bg.Portfolio(**options)
        fund.run(table(prices).head(9))
        return fund

    for fund in released.stored("half-way", half_way, save=save):
        result = fund.run(table(prices).tail(9))
        names = "wealth weights next_weights turnover max_drawdown bound skipped assets"
        released.gave("second", read(result, names), keys=True)


@pytest.mark.parametrize("name", OPTIONS)
def test_method(released, name):
    check_continuing(released, GAPPED, **OPTIONS[name])
    fresh = released.pickled("fresh", lambda: bg.Portfolio(**OPTIONS[name]))
    assert np.array_equal(fresh.run(PRICES).wealth, bg.portfolio(PRICES, **OPTIONS[name]).wealth)


def test_own_geometry(released):
    geometry = bg.Separable(own.cosh, own.sinh, own.cosh, convexity=1)
    check_continuing(released, PRICES, method=bg.OMD(bg.Simplex(3), geometry, rate=0.5), save=False)


@only("0.2")
def test_chosen_assets_held_through_gaps(released):
    check_continuing(released, GAPPED, assets=["C", "A"], hold_gaps=True)


def test_times_with_a_zone(released):
    prices = table(PRICES).with_columns(pl.col("date").cast(pl.Datetime).dt.replace_time_zone("UTC"))

    def half_way():
        fund = bg.Portfolio()
        fund.run(prices.head(9))
        return fund

    for fund in released.stored("half-way", half_way):
        released.gave("second", read(fund.run(prices), "wealth skipped"))


def test_command(released, tmp_path, capsys):
    def command(prices, *arguments):
        prices.write_csv(tmp_path / "in.csv", date_format="%m/%d/%Y")
        capsys.readouterr()
        assert (
            main(["portfolio", str(tmp_path / "in.csv"), "--json", "--fee", "0.001", *map(str, arguments)])
            == 0
        )
        return json.loads(capsys.readouterr().out)

    state = released.file("state.bregman", lambda path: command(table(PRICES).head(9), "--state", path))
    summary = command(table(PRICES), "--state", state)
    kept = {name: summary[name] for name in ("wealth", "next_weights", "skipped")}
    released.gave("continued-summary", kept, SOLVED, keys=True)
