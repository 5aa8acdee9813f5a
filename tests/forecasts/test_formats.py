"""A state of each format opens with what it had issued, and goes on. The files are never regenerated."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bregman as bg
from bregman.state import archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
TIME, CUTOFF, Y = pl.col("time"), pl.col("cutoff"), pl.col("y")


def fixture_table():
    """The first 40 rows went into the saved states, the last 2 of them without their outcome."""
    t = np.arange(60.0)
    time = np.datetime64("2024-01-01") + np.arange(60)
    b = np.where(t % 7 == 3, np.nan, np.sin(t) + 0.5)
    return pl.DataFrame(
        {"time": time, "series": "north", "y": np.sin(t), "a": np.sin(t - 0.3), "b": b, "c": 0.0}
    )


@pytest.mark.parametrize("method", ["auto", "mlpoly", "boa", "adahedge", "ogd", "fixed-share", "median"])
def test_a_state_of_format_1_goes_on(method):
    path, table = FIXTURES / f"combiner-{method}-v1.bregman", fixture_table()
    result = bg.load(path).run(table)
    assert result.skipped == 38
    assert (
        result.predictions[38:40].tolist() == archive.read(path).arrays["pending.predictions"][:, 0].tolist()
    )
    if method == "auto":
        anew = bg.combine(table[38:], delay=1)
        assert result.scores["combined"] < anew.scores["combined"]
    else:
        expected = bg.combine(table, method=method, delay=1).predictions
        assert result.predictions[38:] == pytest.approx(expected[38:], rel=1e-10)


def windows_fixture_table():
    """The saved states had the cutoffs up to 24, with outcomes that were 3 too high at time 23."""
    keys = [
        (label, cutoff, cutoff + h) for label in ("north", "south") for cutoff in range(30) for h in (1, 2)
    ]
    table = pl.DataFrame(keys, schema=["series", "cutoff", "time"], orient="row")
    y = (TIME + pl.col("series").str.count_matches("n")).sin()
    return table.with_columns(y=y, a=y + (7 * CUTOFF + TIME).cos(), b=y + 0.5, c=0.0)


@pytest.mark.parametrize("method", ["auto", "pooled"])
def test_a_state_of_format_2_keeps_what_it_issued_and_is_corrected(method):
    path, table = FIXTURES / f"combiner-{method}-v2.bregman", windows_fixture_table()
    combiner, stored = bg.load(path), archive.read(path).arrays
    keys = zip(*(stored[f"kept.{name}"] for name in ("series", "cutoff", "time")), strict=True)
    issued = dict(
        zip(keys, np.hstack([stored["kept.predictions"], stored["kept.bounds"][:, 0]]).tolist(), strict=True)
    )
    history = combiner.history()
    for label, time, cutoff, *_, point, low, high in history.rows():
        assert [point, low, high] == issued[label == "south", cutoff, time]

    later = table.filter(CUTOFF > 24)
    before = combiner.predict(later).predictions
    (note,) = combiner.run(table.filter(time=23)).notes
    assert "2 revised outcomes" in note
    assert_frame_equal(combiner.history(), history.with_columns(Y - 3 * (TIME == 23)))
    result = combiner.run(later)
    assert (result.predictions != before).all()
    assert result.table["combined-lo-60"].is_finite().all()


THIRD = {
    "auto": {"level": [60], "context": ["busy"], "prior": {"a": 2, "b": 1, "c": 1}, "minimum": -5},
    "mlpoly": {"method": "mlpoly", "level": [60]},
    "hierarchy": {"hierarchy": "/", "level": [60]},
}


def third_table(case):
    table = windows_fixture_table()
    if case == "hierarchy":
        totals = table.group_by("cutoff", "time", maintain_order=True).agg(
            pl.col("y", "a", "b", "c").sum() * 1.0
        )
        totals = totals.with_columns(pl.col("a") + 0.3, series=pl.lit("all"))
        table = pl.concat([table.with_columns(series="all/" + pl.col("series")), totals], how="diagonal")
    return table.with_columns(busy=TIME % 3 == 0) if case == "auto" else table


def third_combiner(case, slip=3):
    """As it was saved: the outcome of 23 had a ``slip``, that of 22 came late, and that of 27 early."""
    table, combiner = third_table(case), bg.Combiner(keep=5, **THIRD[case])
    outcomes = table.select("series", "time", Y * (1 + slip * (TIME == 23))).unique(
        ["series", "time"], maintain_order=True
    )
    combiner.run(table.filter(CUTOFF <= 22).drop("y"), outcomes.filter(TIME < 22))
    combiner.run(
        table.filter(CUTOFF.is_in([23, 24])).drop("y"), outcomes.filter(TIME.is_in([22, 23, 24, 27]))
    )
    return combiner


@pytest.mark.parametrize("case", THIRD)
def test_a_state_of_format_3_keeps_what_it_issued_and_is_corrected(case):
    path, table = FIXTURES / f"combiner-{case}-v3.bregman", third_table(case)
    combiner, saved = bg.load(path), archive.read(path)
    stored, labels, history = saved.arrays, saved.header["state"]["labels"], combiner.history()
    keys = zip(*(stored[f"kept.{name}"] for name in ("series", "cutoff", "time")), strict=True)
    issued = dict(
        zip(keys, np.hstack([stored["kept.issued"], stored["kept.bounds"][:, 0]]).tolist(), strict=True)
    )
    assert len(history) == 13 * len(labels)
    for label, time, cutoff, *_, point, low, high in history.rows():
        assert [point, low, high] == issued[labels.index(label), cutoff, time]

    later = table.filter(cutoff=25).drop("y")
    before = combiner.predict(later).predictions
    combiner.run(table.filter(time=23))
    result = combiner.run(later)
    assert (result.predictions != before).all()
    assert result.table["combined-lo-60"].is_finite().all()
    assert (
        combiner.history().filter(time=27)["y"].to_list() == table.filter(cutoff=25, time=27)["y"].to_list()
    )
    if case == "mlpoly":
        assert result.predictions == pytest.approx(
            third_combiner(case, slip=0).run(later).predictions, rel=1e-10
        )


def test_a_large_state_of_format_3_is_unpacked():
    """Its 100 series had the first 10 rows of ``fixture_table``, and were packed as large states are."""
    path = FIXTURES / "combiner-packed-v3.bregman"
    assert {"kept.issued_in.runs", "engine.slow.own.columns"} <= set(archive.read(path).arrays)
    combiner = bg.load(path)
    for series in combiner.history().partition_by("series"):
        assert_frame_equal(
            series.select("time", *"yabc"), fixture_table()[8:10].drop("series").fill_nan(None)
        )
    sums = combiner._saved().arrays["engine.slow.own"][0, :, -3:]
    assert sums.shape == (100, 3, 3)
    assert (sums == sums[0].T).all()
    assert (np.linalg.eigvalsh(sums[0, :2, :2]) > 0).all()
