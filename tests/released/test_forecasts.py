"""``combine``, ``Combiner`` and ``bregman combine``."""

import json
from datetime import date, timedelta

import numpy as np
import own_functions as own
import polars as pl
import pytest
from pins import EXACT, SOLVED, noise, read

import bregman as bg
from bregman.cli import main

N, HALF = 24, 14
METHODS = ["auto", "mlpoly", "boa", "adahedge", "eg", "ogd", "fixed-share", "mean", "median"]
OPTIONS = {method: {"method": method} for method in METHODS} | {
    "eg-rate": {"method": "eg", "rate": 0.1},
    "eg-inverse-sqrt": {"method": "eg", "rate": bg.InverseSqrt(0.2)},
    "ogd-rate": {"method": "ogd", "rate": 0.05},
    "fixed-share-rate": {"method": "fixed-share", "rate": 0.1},
    "absolute": {"loss": "absolute"},
    "percentage": {"loss": "percentage"},
    "pinball": {"loss": "pinball"},
    "unguarded": {"guard": False},
    "chosen": {"forecasters": ["c", "a"]},
}
LEARNERS = {
    "limited": lambda: bg.FTRL(bg.Simplex(3, upper=0.45)),
    "omd": lambda: bg.OMD(bg.Simplex(3), bg.Tempered(0.5), rate=0.05),
    "mlpoly": lambda: bg.MLPoly(3),
    "boa": lambda: bg.BOA(3),
    "fixed-share": lambda: bg.FixedShare(3, rate=0.1, share=0.05),
    "ons": lambda: bg.ONS(bg.Simplex(3)),
}


def series(seed=0, n=N):
    y, errors = (20 + noise(seed, n).cumsum()).round(3), noise(seed + 100, 3, n)
    forecasts = (y + errors * [[0.5], [1], [2]] + [[0], [1], [-1]]).round(3)
    return pl.DataFrame({"time": range(n), "y": y, **dict(zip("abc", forecasts, strict=True))})


def changed(table, column, where, value=None):
    return table.with_columns(pl.when(where).then(value).otherwise(column).alias(column))


def panel():
    """Two series by date, out of order, with missing and wild values."""
    t = pl.col("time")
    north = changed(changed(series(1), "b", t % 5 == 2), "c", t == 17, 900.0)
    south = changed(changed(series(2), "y", t == 4), "y", t == 19, -700.0)
    for name in "abc":
        south = changed(south, name, t == 7)
    table = pl.concat(
        [south.with_columns(series=pl.lit("south")), north.with_columns(series=pl.lit("north"))]
    )
    days = [date(2024, 2, 20) + timedelta(day) for day in table["time"]]
    return table.with_columns(time=pl.Series(days)).sort("time", "series", descending=True)


def backtest():
    """Three horizons from each of eight cutoffs, for two series."""
    return pl.concat(
        series(seed)
        .slice(cutoff + 1, 3)
        .with_columns(pl.col("a") + cutoff / 8, unique_id=seed, cutoff=cutoff)
        .rename({"time": "ds"})
        for seed in (3, 4)
        for cutoff in range(0, 16, 2)
    )


def bands():
    shifts = {0.1: -0.6, 0.5: 0, 0.9: 0.2}
    columns = {f"{name}_q{q}": pl.col(name) + shift for name in "abc" for q, shift in shifts.items()}
    return series(5).select("time", "y", **columns)


def check(released, name, result):
    names = "predictions weights next_weights coverage flagged linearized bound"
    names += " forecasters rows skipped without_forecast"
    scores = dict(result.scores)
    solved = {"best_mix": scores.pop("best_mix"), "regret": result.regret}
    table = result.table
    combined = table.select("^combined.*$") if isinstance(table, pl.DataFrame) else table
    released.gave(name, read(result, names) | {"scores": scores, "table": combined})
    released.gave(f"{name}-solved", solved, SOLVED)
    if result.linearized:
        released.gave(f"{name}-regret", result.regret, EXACT)


def check_continuing(released, first, second, *, save=True, **options):
    def half_way():
        combiner = bg.Combiner(**options)
        combiner.run(first)
        return combiner

    for _, combiner in released.each_way("fresh", lambda: bg.Combiner(**options), save=save):
        check(released, "first", combiner.run(first))
    for _, combiner in released.each_way("half-way", half_way, save=save):
        released.gave("weights-between", combiner.next_weights)
        check(released, "second", combiner.run(second))
        released.gave("weights-after", combiner.next_weights)


def with_pending_rows(table):
    """The first table lacks its last three outcomes, which the second brings with revised forecasts."""
    first = changed(table.head(HALF), "y", pl.col("time") >= HALF - 3)
    return first, table.slice(HALF - 5).with_columns(pl.col(table.columns[2]) + 0.25)


@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_compiled(released, method):
    check(released, "panel", bg.combine(panel(), method=method))
    check_continuing(released, *with_pending_rows(series()), method=method)


@pytest.mark.parametrize("name", OPTIONS)
def test_combine(released, name):
    check(released, "series", bg.combine(series(), **OPTIONS[name]))
    check(released, "panel", bg.combine(panel(), **OPTIONS[name]))
    check(released, "delay", bg.combine(series(), delay=2, **OPTIONS[name]))


@pytest.mark.parametrize("name", OPTIONS)
def test_pending_rows(released, name):
    check_continuing(released, *with_pending_rows(series()), **OPTIONS[name])


@pytest.mark.interpreted
@pytest.mark.parametrize("name", LEARNERS)
def test_learner_as_method(released, name):
    learner = LEARNERS[name]()
    check(released, "panel", bg.combine(panel(), method=learner))
    learner.update([0.3, -0.2, 0.1])
    check_continuing(released, *with_pending_rows(series()), method=learner)


@pytest.mark.interpreted
def test_own_loss(released):
    loss = bg.Loss(own.log_cosh, own.log_cosh_slope)
    check_continuing(released, *with_pending_rows(series()), loss=loss, save=False)


@pytest.mark.parametrize("method", METHODS)
def test_cutoffs(released, method):
    first, second = backtest().filter(pl.col("cutoff") < 8), backtest().filter(pl.col("cutoff") >= 8)
    check_continuing(released, first, second, method=method)


def test_forecasts_after_a_backtest(released):
    future = series(3).slice(18, 3).drop("y").rename({"time": "ds"}).with_columns(unique_id=3)
    check_continuing(released, backtest(), future)


@pytest.mark.parametrize("method", ["auto", "mlpoly", "eg", "median"])
def test_quantiles(released, method):
    check_continuing(released, *with_pending_rows(bands()), method=method, quantiles=[0.1, 0.5, 0.9])


@pytest.mark.parametrize("method", ["auto", "boa", "adahedge"])
def test_delay(released, method):
    early = pl.col("time") < date(2024, 3, 4)
    check_continuing(released, panel().filter(early), panel().filter(~early), method=method, delay=2)


@pytest.mark.parametrize("method", METHODS)
def test_forecasters_and_series_come_and_go(released, method):
    early = pl.col("time") < date(2024, 3, 4)
    first = panel().filter(early, series="north").drop("c")
    check_continuing(released, first, panel().filter(~early).drop("a"), method=method)


@pytest.mark.parametrize("loss", ["logistic", "hinge", "log_wealth"])
def test_other_losses(released, loss):
    X = np.exp(noise(6, N, 3) / 4) if loss == "log_wealth" else noise(6, N, 3)
    check(released, "arrays", bg.combine(X, np.sign(noise(7, N)), loss=loss))


@pytest.mark.parametrize("kind", ["list", "dict", "timed"])
def test_one_row_at_a_time(released, kind):
    columns = ["time", "a", "b", "c"] if kind == "timed" else ["a", "b", "c"]
    rows, y = series().select(columns).rows(named=kind != "list"), series()["y"]

    def make():
        combiner = bg.Combiner()
        for t in range(6):
            combiner.update(rows[t], y[t])
        combiner.predict(rows[6])
        return combiner

    for _, combiner in released.each_way("combiner", make):
        issued = [[combiner.predict(rows[t]), combiner.update(rows[t], y[t])] for t in range(6, 10)]
        released.gave("end", [issued, combiner.next_weights])


def test_command(released, tmp_path, capsys):
    def command(table, *arguments):
        table.write_csv(tmp_path / "in.csv", date_format="%d/%m/%Y")
        capsys.readouterr()
        assert main(["combine", str(tmp_path / "in.csv"), "--json", *map(str, arguments)]) == 0
        return json.loads(capsys.readouterr().out)

    early = panel().filter(pl.col("time") < date(2024, 3, 4))
    state = released.file("state.bregman", lambda path: command(early, "--state", path))
    for name, arguments in (
        ("backtest", ["--method", "mlpoly", "--delay", 1]),
        ("continued", ["--state", state]),
    ):
        summary = command(panel(), "--output", tmp_path / "out.csv", *arguments)
        summary.pop("notes", None)
        output = pl.read_csv(tmp_path / "out.csv")
        released.gave(f"{name}-output", [output.columns, output])
        released.gave(f"{name}-summary", summary, SOLVED)
    assert main(["inspect", str(state), "--json"]) == 0
    released.gave("inspect", json.loads(capsys.readouterr().out))
