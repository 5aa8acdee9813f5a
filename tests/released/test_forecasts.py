"""The combiners that release 0.1 stored open and go on, and its named rules keep their numbers."""

import copy
import json
from datetime import date

import numpy as np
import own_functions as own
import polars as pl
import pytest
from forecast_tables import backtest, bands, changed, panel, series, with_pending_rows
from pins import SOLVED, compare, only, plain, read

import bregman as bg
from bregman.cli import main

pytestmark = [only("0.1"), pytest.mark.interpreted]

RULES = ["mlpoly", "boa", "adahedge", "eg", "ogd", "fixed-share", "mean", "median"]
NAMED = {method: {"method": method} for method in RULES} | {
    "eg-rate": {"method": "eg", "rate": 0.1},
    "eg-inverse-sqrt": {"method": "eg", "rate": bg.InverseSqrt(0.2)},
    "ogd-rate": {"method": "ogd", "rate": 0.05},
    "fixed-share-rate": {"method": "fixed-share", "rate": 0.1},
}
DEFAULT = {
    "auto": {},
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


EARLY = pl.col("time") < date(2024, 3, 4)


def check_numbers(released, name, result):
    released.gave(name, read(result, "predictions weights next_weights bound skipped"), keys=True)
    released.gave(f"{name}-solved", {"regret": result.regret}, SOLVED, keys=True)


def check_continuing(released, first, second, *, issued=0, save=True, **options):
    """The first ``issued`` rows of the second table were learnt from or predicted in the first."""

    def half_way(table=first):
        combiner = bg.Combiner(**options)
        combiner.run(table)
        return combiner

    for combiner in released.stored("half-way", half_way, save=save):
        if "cutoff" in first.columns and options.get("method", "auto") == "auto":
            # Outcomes after the last cutoff were stored as pending, and today's method learns from them. Without
            # them, the weights are those that the release had without them.
            last, twin = first["cutoff"].max(), copy.deepcopy(combiner)
            assert twin.history().filter(pl.col("ds") > last)["y"].is_not_null().sum() == 8
            twin.rewind(last)
            untold = half_way(changed(first, "y", pl.col("ds") > last))
            compare(
                plain(twin.next_weights), released.then("weights-untold", untold.next_weights), 1e-9, "untold"
            )
        else:
            released.gave("weights-between", combiner.next_weights, 1e-9)
        # With a history, the revised forecasts of the second table would be learnt from.
        combiner.keep = 0
        result = combiner.run(second)
        if options.get("method", "auto") != "auto":
            check_numbers(released, "second", result)
            continue
        then = released.then("second", read(result, "predictions skipped"))
        compare(plain(result.predictions[:issued]), then["predictions"][:issued], 0, "issued")
        assert result.skipped == then["skipped"]
        assert np.array_equal(np.isnan(result.predictions), np.isnan(then["predictions"]))


@pytest.mark.parametrize("name", NAMED)
def test_combine(released, name):
    check_numbers(released, "panel", bg.combine(panel(), **NAMED[name]))
    check_numbers(released, "delay", bg.combine(series(), delay=2, **NAMED[name]))


@pytest.mark.parametrize("name", NAMED | DEFAULT)
def test_pending_rows(released, name):
    options = (NAMED | DEFAULT)[name]
    check_continuing(released, *with_pending_rows(series()), issued=5, **options)
    for combiner in released.stored("fresh", lambda: bg.Combiner(**options)):
        assert np.array_equal(combiner.run(series()).predictions, bg.combine(series(), **options).predictions)


@pytest.mark.parametrize("name", LEARNERS)
def test_learner_as_method(released, name):
    learner = LEARNERS[name]()
    learner.update([0.3, -0.2, 0.1])
    check_continuing(released, *with_pending_rows(series()), method=learner)


def test_own_loss(released):
    loss = bg.Loss(own.log_cosh, own.log_cosh_slope)
    check_continuing(released, *with_pending_rows(series()), issued=5, loss=loss, save=False)


@pytest.mark.parametrize("method", ["auto", *RULES])
def test_cutoffs(released, method):
    first, second = backtest().filter(pl.col("cutoff") < 8), backtest().filter(pl.col("cutoff") >= 8)
    check_continuing(released, first, second, method=method)


def test_forecasts_after_a_backtest(released):
    future = series(3).slice(18, 3).drop("y").rename({"time": "ds"}).with_columns(unique_id=3)
    check_continuing(released, backtest(), future)


@pytest.mark.parametrize("method", ["auto", "mlpoly", "eg", "median"])
def test_quantiles(released, method):
    check_continuing(
        released, *with_pending_rows(bands()), issued=5, method=method, quantiles=[0.1, 0.5, 0.9]
    )


@pytest.mark.parametrize("method", ["auto", "boa", "adahedge"])
def test_delay(released, method):
    check_continuing(released, panel().filter(EARLY), panel().filter(~EARLY), method=method, delay=2)


@pytest.mark.parametrize("method", ["auto", *RULES])
def test_forecasters_and_series_come_and_go(released, method):
    first = panel().filter(EARLY, series="north").drop("c")
    check_continuing(released, first, panel().filter(~EARLY).drop("a"), method=method)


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

    for combiner in released.stored("combiner", make):
        issued = [[combiner.predict(rows[t]), combiner.update(rows[t], y[t])] for t in range(6, 10)]
        then = np.array(released.then("end", [issued, combiner.next_weights])[0])
        means = series().select("a", "b", "c").to_numpy()[6:10].mean(axis=1, keepdims=True)
        assert np.abs(issued - then).mean() < np.abs(means - then).mean()
        assert kind != "timed" or issued[0] == then[0].tolist()


def test_command(released, tmp_path, capsys):
    def command(table, state):
        table.write_csv(tmp_path / "in.csv", date_format="%d/%m/%Y")
        capsys.readouterr()
        assert main(["combine", str(tmp_path / "in.csv"), "--json", "--state", str(state)]) == 0
        return json.loads(capsys.readouterr().out)

    summary = command(
        panel(), released.file("state.bregman", lambda path: command(panel().filter(EARLY), path))
    )
    released.gave("continued-summary", {"skipped": summary["skipped"]}, keys=True)
