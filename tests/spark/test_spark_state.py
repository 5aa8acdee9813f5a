"""The shards of a state table, without Spark."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts import shards

pytestmark = pytest.mark.slow
DAY, SERIES = pl.col("time"), pl.col("series")


def panel(days=12):
    """Made by a formula, so that the saved state stays true to it."""
    rows = (
        pl.DataFrame({"series": list("pqrs")})
        .with_row_index("k")
        .join(pl.select(time=pl.arange(days)), how="cross")
    )
    y = (DAY + 3.0 * pl.col("k")).sin() + 10
    errors = {name: y + (DAY * (n + 2.0) + pl.col("k")).cos() * (n + 1) for n, name in enumerate("abc")}
    return rows.with_columns(y=y, **errors).drop("k")


def first_day(rows):
    return rows.filter(DAY < 6, SERIES != "s").with_columns(y=pl.when(DAY < 4).then("y"))


@pytest.mark.parametrize(
    ("options", "horizons"),
    [
        ({}, 0),
        ({}, 2),
        ({"method": "eg", "delay": 2}, 0),
        ({"method": bg.FTRL(bg.Simplex(3, upper=0.5), rate=0.1)}, 2),
    ],
    ids=str,
)
def test_series_go_on_alike_in_any_grouping(options, horizons):
    rows = panel()
    if horizons:
        rows = pl.concat(rows.with_columns(cutoff=DAY - 1 - h) for h in range(horizons))
    whole = bg.Combiner(**options)
    whole.run(first_day(rows))
    header = shards.header_of(whole)
    pieces = shards.split(whole, header)
    later = rows.filter(DAY >= 4)
    expected = whole.run(later).table
    for labels in ["r", "p"], ["q"], []:
        part, own = (
            shards.join(header, labels, [pieces[label] for label in labels]),
            SERIES.is_in([*labels, "s"]),
        )
        assert part.run(later.filter(own)).table.equals(expected.filter(own))
        assert shards.split(part, header).items() <= shards.split(whole, header).items()


def test_an_absent_series_makes_room_for_a_new_forecaster():
    whole = bg.Combiner(method="fixed-share")
    whole.run(first_day(panel()).drop("c"))
    before = shards.header_of(whole)
    absent = shards.join(before, ["p"], [shards.split(whole, before)["p"]])
    # Times that were whole numbers may become floats, too.
    whole.run(panel().filter(SERIES == "q").with_columns(DAY + 0.5))
    after = shards.header_of(whole)
    shards.widen(absent, after)
    assert shards.split(absent, after)["p"] == shards.split(whole, after)["p"]


@pytest.fixture
def saved():
    state = json.loads(Path(__file__).with_name("spark_state_v1.json").read_text())
    return state["header"], list(state["shards"]), [bytes.fromhex(text) for text in state["shards"].values()]


def test_a_state_of_the_first_version_still_goes_on(saved):
    whole, later = bg.Combiner(method="mlpoly"), panel().filter(DAY >= 4)
    whole.run(first_day(panel()))
    np.testing.assert_allclose(
        shards.join(*saved).run(later).predictions, whole.run(later).predictions, rtol=1e-12
    )


def test_a_damaged_doubled_or_newer_state_is_refused(saved):
    header, labels, pieces = saved
    for bad in None, b"", pieces[0][:-8], pieces[0] + b"\0", pieces[0][:40] + b"\xff" + pieces[0][41:]:
        with pytest.raises(bg.BregmanError, match="series 'p' is damaged"):
            shards.join(header, ["p"], [bad])
    with pytest.raises(bg.BregmanError, match="'p' more than once"):
        shards.join(header, labels * 2, pieces * 2)
    with pytest.raises(bg.BregmanError, match="newer bregman"):
        shards.join(header.replace('"version": 1', '"version": 99'), labels, pieces)
    for bad in header[:-1], "[]", "{}":
        with pytest.raises(bg.BregmanError, match="header is damaged"):
            shards.join(bad, labels, pieces)
