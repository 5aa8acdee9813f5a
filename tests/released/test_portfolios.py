"""``portfolio``, ``Portfolio`` and ``bregman portfolio``."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pins import SOLVED, noise, read

import bregman as bg
from bregman.cli import main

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


def check(released, name, result):
    names = "wealth weights next_weights turnover drawdown max_drawdown bound"
    names += " skipped assets linearized best_asset table"
    baselines = dict(result.baselines)
    solved = [baselines.pop("best_mix", None), result.best_mix, result.regret]
    released.gave(name, read(result, names) | {"baselines": baselines})
    released.gave(f"{name}-solved", solved, 10 * SOLVED)


def check_continuing(released, prices, **options):
    first, second = table(prices).head(9), table(prices).tail(9)

    def half_way():
        fund = bg.Portfolio(**options)
        fund.run(first)
        return fund

    for _, fund in released.each_way("fresh", lambda: bg.Portfolio(**options), save=False):
        check(released, "first", fund.run(first))
    for _, fund in released.each_way("half-way", half_way):
        check(released, "second", fund.run(second))


def test_compiled(released):
    check_continuing(released, PRICES)


@pytest.mark.interpreted
@pytest.mark.parametrize("name", OPTIONS)
def test_method(released, name):
    check(released, "array", bg.portfolio(PRICES, **OPTIONS[name]))
    check(released, "relatives", bg.portfolio(PRICES[1:] / PRICES[:-1], relatives=True, **OPTIONS[name]))
    check_continuing(released, GAPPED, **OPTIONS[name])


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
    for name, arguments in ("backtest", []), ("continued", ["--state", state]):
        summary = command(table(PRICES), "--output", tmp_path / "out.csv", *arguments)
        output = pl.read_csv(tmp_path / "out.csv")
        released.gave(f"{name}-output", [output.columns, output])
        released.gave(f"{name}-summary", summary, 10 * SOLVED)
    assert main(["inspect", str(state), "--json"]) == 0
    released.gave("inspect", json.loads(capsys.readouterr().out))
