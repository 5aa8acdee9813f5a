"""The daily job's rule: a later value for a cell replaces the earlier one, however the files were grouped."""

import copy
import multiprocessing
import runpy
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bregman as bg
from bregman.cli import main

SEARCH = runpy.run_path(str(Path(__file__).resolve().parents[2] / "benchmarks" / "schedules.py"))
TIME, Y = pl.col("time"), pl.col("y")


@pytest.mark.parametrize(
    "seed",
    [*range(14), 56, 138, 421, *(pytest.param(k, marks=pytest.mark.slow) for k in range(14, 56))],
)
def test_a_messy_schedule_equals_the_tidy_job(seed):
    for name, gap in SEARCH["gaps_of"](seed).items():
        assert gap <= 1e-9, name


@pytest.mark.parametrize("seed", range(6))
def test_files_from_before_the_history_block_nothing(seed):
    assert SEARCH["goes_on_with"](seed, keep=seed % 3)


@pytest.fixture
def table(panel):
    """Two series, whose last day has no outcome yet."""
    return panel(21, series=2).with_columns(pl.when(TIME < 20).then(Y))


def fed(*tables, **options):
    combiner = bg.Combiner(level=[60], **options)
    for table in tables:
        combiner.run(table)
    return combiner


def assert_ends_as(table, result, **options):
    """The result's last day is that of one backtest of ``table``."""
    expected = bg.combine(table, level=[60], **options).table
    ours, theirs = (
        each.filter(time=20).select("series", "^combined.*$") for each in (result.table, expected)
    )
    assert len(ours) == table["series"].n_unique()
    assert_frame_equal(ours.sort("series"), theirs, rel_tol=1e-12, abs_tol=0)


@pytest.mark.parametrize("keep", [0, None])
def test_vendors_may_come_one_after_another(keep, table):
    combiner, today = fed(table.filter(TIME < 20), keep=keep), table.filter(time=20)
    for name in "cab":
        result = combiner.run(today.select("series", "time", name))
    assert_ends_as(table, result)


@pytest.mark.parametrize("keep", [0, None])
def test_a_pending_row_is_issued_again_with_corrected_forecasts(keep, table):
    wrong = table.with_columns(pl.col("a", "b") / pl.when(TIME == 20).then(10).otherwise(1))
    assert_ends_as(table, fed(wrong, keep=keep).run(table.filter(time=20)))


def test_forecasts_that_are_corrected_after_the_outcome_teach_but_leave_the_record(table):
    combiner = fed(table.filter(TIME < 20).with_columns(pl.col("a") + 3 * (TIME == 15)))
    issued = combiner.history().select("^combined.*$")
    combiner.run(table.filter(time=15).drop("y"))
    assert combiner.history().select("^combined.*$").equals(issued)
    assert_ends_as(table, combiner.run(table.filter(time=20)))


@pytest.mark.parametrize("keep", [0, None])
@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_an_outcome_waits_for_its_forecasts(method, keep, table):
    day = table.filter(time=19)
    combiner = fed(
        table.filter(TIME < 19), day.select("series", "time", "y"), day.drop("y"), keep=keep, method=method
    )
    assert_ends_as(table, combiner.run(table.filter(time=20)), method=method)


def test_a_late_outcome_serves_the_pending_row_that_is_issued_again(table):
    """That holds whether or not another series' rows make the table reach back to the outcome."""
    outcome, today = table.filter(time=19).select("series", "time", "y"), table.filter(time=20)
    early = table.with_columns(pl.when(TIME < 19).then(Y), pl.col("a") + (TIME == 20))
    for again in today, pl.concat([table.filter(time=17, series="s1"), today]):
        assert_ends_as(table, fed(early, outcome).run(again))


def test_late_rows_may_lie_between_the_outcomes_of_their_day(table):
    late, others = table.filter(TIME.is_in([17, 18])), table.filter(~TIME.is_in([17, 18]), TIME < 20)
    combiner = fed(others, late.select("series", "time", "y"))
    combiner.run(late.drop("y"), others.filter(TIME >= 16).select("series", "time", "y"))
    assert combiner.history().select(table.columns).equals(table.filter(TIME < 20))


def test_a_model_that_has_never_come_changes_no_interval(table):
    assert_ends_as(table.with_columns(d=pl.lit(None, float)), fed().run(table))


def test_a_series_may_send_a_day_late_with_overlapping_horizons(rng):
    series, cutoff, horizon = np.indices((2, 24, 7)).reshape(3, -1)
    y = 9 + np.sin(cutoff + horizon + series)
    forecasts = {name: y + rng.normal(size=len(y)) for name in "ab"}
    table = pl.DataFrame(
        {"series": series, "cutoff": cutoff, "time": cutoff + horizon + 1, "y": y} | forecasts
    )
    combiner, sent = (
        bg.Combiner(keep=4),
        pl.col("cutoff") + ((pl.col("cutoff") == 5) & (pl.col("series") == 1)),
    )
    for day in range(24):
        outcomes = table.filter(day >= TIME).select("series", "time", "y").unique(["series", "time"])
        result = combiner.run(table.filter(sent == day).drop("y"), outcomes)
    assert result.predictions == pytest.approx(bg.combine(table).predictions[cutoff == 23], rel=1e-9)


@pytest.mark.parametrize("keep", [5, None])
def test_a_new_model_earns_its_weight_with_its_backtest(keep, table):
    table = table.with_columns(d=Y.fill_null(pl.col("a")) + TIME.sin() / 50)
    combiner = fed(table.filter(TIME < 20).drop("d"), keep=keep)
    combiner.run(table.filter(TIME < 20).select("series", "time", "y", "d"))
    for weights in combiner.next_weights.values():
        assert max(weights, key=weights.get) == "d"
    if keep is None:
        assert_ends_as(table, combiner.run(table.filter(time=20)))


@pytest.mark.parametrize("keep", [0, 5, None])
def test_a_new_series_earns_its_weights_with_its_backtest(keep, table):
    swapped = table.filter(series="s1").rename({"a": "c", "c": "a"}).select(table.columns)
    combiner = fed(table.filter(series="s0"), keep=keep)
    result = combiner.run(swapped)
    assert result.skipped == 0
    assert result.next_weights["s1"]["c"] > result.next_weights["s1"]["a"]


@pytest.mark.parametrize("after", [0, 3, 15, None])
@pytest.mark.parametrize("before", [0, 3, None])
def test_keep_may_change(before, after, table, tmp_path):
    combiner = fed(table.filter(TIME < 10), keep=before)
    combiner.keep = after
    combiner.save(tmp_path / "state")
    combiner = bg.load(tmp_path / "state")
    for day in range(10, 20):
        combiner.run(table.filter(time=day).with_columns(Y + (after != 0 and day == 17)))
    combiner.run(table.filter(time=17))
    if after:
        assert combiner.history()["time"].min() == max(20 - after, {0: 9, 3: 6, None: 0}[before])
    assert_ends_as(table, combiner.run(table.filter(time=20)))


@pytest.mark.parametrize(("step", "count"), [("1d", 60), ("1h", 14 * 24 + 1)])
def test_the_default_history_is_60_times_and_at_least_14_days(step, count, panel):
    times = pl.datetime(2024, 1, 1).dt.offset_by(pl.format(f"{{}}{step[1]}", TIME))
    assert len(fed(panel(400).with_columns(time=times), delay=0).history()) == count


def test_the_command_can_be_run_again_and_keep_changed(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.write_csv("in.csv")
    for k, more in enumerate([[], [], ["--keep", "30"], ["--keep", "4"], []]):
        outputs = ["--output", f"out{k}.csv", "--weights", f"weights{k}.csv"]
        assert main(["combine", "in.csv", "--state", "state", "--level", "60", *outputs, *more]) == 0
    for name in "out", "weights":
        assert len({Path(f"{name}{k}.csv").read_text() for k in range(4)}) == 1
    assert bg.load("state").history()["time"].min() == 16


@pytest.mark.parametrize("keep", [0, None])
@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_predict_gives_what_run_would_and_changes_nothing(convert, keep, table):
    combiner = fed(table.filter(TIME < 15), keep=keep)
    later = table.filter(TIME >= 12).with_columns(
        Y + 1, d=pl.col("a") + 1, series=pl.col("series").replace("s1", "new")
    )
    for coming in map(convert, [table.filter(time=15).drop("y"), later]):
        before, expected = copy.deepcopy(combiner), copy.deepcopy(combiner).run(coming)
        result = combiner.predict(coming)
        assert result.table.equals(expected.table)
        assert result.weights.equals(expected.weights)
        assert combiner._saved().header == before._saved().header
        np.testing.assert_equal(combiner._saved().arrays, before._saved().arrays)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_kills_during_saves_lose_nothing(panel, rng, tmp_path):
    table, path = panel(21, series=300), tmp_path / "state"
    days = [fed(table.filter(day > TIME)) for day in (19, 20)]
    whole, torn = {day._saved().header["state"]["rows_seen"]: day._saved().arrays for day in days}, 0

    def save_for_ever():
        while True:
            for day in days:
                day.save(path)

    days[0].save(path)
    while torn < 200:
        writer = multiprocessing.get_context("fork").Process(target=save_for_ever)
        writer.start()
        time.sleep(rng.uniform(0.02, 0.06))
        writer.kill()
        writer.join()
        assert writer.exitcode < 0
        torn += any(tmp_path.glob("*draft"))
        combiner = bg.load(path)
        saved = combiner._saved()
        np.testing.assert_equal(saved.arrays, whole[saved.header["state"]["rows_seen"]])
        combiner.save(path)
        assert not any(tmp_path.glob("*draft"))
    assert_ends_as(table.sort("series"), combiner.run(table.filter(TIME >= 19)))


@pytest.mark.parametrize(("factor", "side"), [(1000, "larger"), (0.01, "smaller")])
def test_a_day_in_another_unit_is_refused(rng, factor, side):
    y = rng.normal(100, 5, 21)
    table = pl.DataFrame({"time": range(21), "y": y, "a": y + rng.normal(size=21), "b": y + 3})
    combiner, today = bg.Combiner(), table.tail(1).drop("y")
    combiner.run(table.head(20))
    with pytest.raises(bg.BregmanError, match=f"30 times {side}"):
        combiner.run(today.with_columns(pl.col("a", "b") * factor))
    assert combiner.run(today.with_columns(a=0.1, b=1.0)).predictions < 3
    assert combiner.run(today).predictions == pytest.approx(y[-1], abs=5)
    insisted = combiner.run(today.with_columns(pl.col("a", "b") * factor), accept_jump=True)
    assert insisted.predictions == pytest.approx(y[-1] * factor, abs=5 * max(factor, 1))
