"""The laws that every member must keep. Each is run beside the median alone."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.forecasts.engine import setup
from bregman.forecasts.members import Median, members_for

pytestmark = pytest.mark.interpreted

KEYS = ["unique_id", "ds", "cutoff", "day"]
TIME, CUTOFF = pl.col("ds"), pl.col("cutoff")
PRIOR = {"m0": 2, "m1": 1}


def documented_member():
    """The one that the manual adds."""
    page, names = (Path(__file__).parents[3] / "docs/architecture.md").read_text(), {}
    exec(page.partition("## Adding a member")[2].split("```")[1].removeprefix("python"), names)
    return names["Latest"]()


DOCUMENTED = documented_member()


def all_members(contexts, prior):
    return [*members_for(contexts, prior), DOCUMENTED]


@pytest.fixture(params=[member.name for member in all_members(1, [1.0])])
def member(request, monkeypatch):
    def alone(contexts, prior):
        chosen = next(each for each in all_members(contexts, prior) if each.name == request.param)
        chosen.start = 1.0
        return [chosen, Median()]

    monkeypatch.setattr(setup, "members_for", alone)
    return next(each for each in all_members(1, [1.0]) if each.name == request.param)


@pytest.fixture
def options(member):
    return {"context": "day", "method": "pooled"} | ({"prior": PRIOR} if member.name == "prior" else {})


@pytest.fixture
def table(backtest):
    table = backtest(series=3, windows=6, horizons=3, d=3, gaps=0.15)
    return table.with_columns(day=(TIME % 2).cast(pl.String))


def test_the_prediction_is_the_convex_mix_that_the_weights_say(table, options):
    result, X = bg.combine(table, **options), table.select("^m.$").to_numpy()
    weights, some = result.weights.to_numpy(), ~np.isnan(result.predictions)
    assert weights[some].min() >= 0
    assert not weights[np.isnan(X) & some[:, None]].any()
    np.testing.assert_allclose(weights[some].sum(axis=1), 1)
    np.testing.assert_allclose(np.nansum(weights * X, axis=1)[some], result.predictions[some])
    assert not result.offsets[some].any()


def test_no_outcome_reaches_a_row_that_could_not_know_it(table, options):
    later = table.with_columns(y=pl.when(TIME > 6).then(1.1 * pl.col("y")).otherwise("y"))
    before, after = (bg.combine(each, **options).predictions[table["cutoff"] <= 6] for each in (table, later))
    np.testing.assert_array_equal(before, after)


def test_units_and_order_change_nothing(table, options, rng):
    factor = table.select(pl.when(unique_id="s001").then(1e-6).otherwise(7.0)).to_series()
    order = rng.permutation(len(table))
    other = table.with_columns(pl.exclude(KEYS) * factor)[order].select(table.columns[::-1])
    expected = bg.combine(table, **options).predictions * factor.to_numpy()
    np.testing.assert_allclose(bg.combine(other, **options).predictions, expected[order], rtol=1e-9)


def test_day_by_day_with_a_late_joiner_equals_the_backtest(table, options):
    table = table.with_columns(m2=pl.when(CUTOFF >= 4).then("m2")).sort("cutoff", "unique_id", "ds")
    combiner, days = bg.Combiner(**options, keep=0), []
    for day in table.partition_by("cutoff"):
        days.append(combiner.run(day.drop(["m2"] * (day["cutoff"][0] < 4))).predictions)
        combiner = pickle.loads(pickle.dumps(combiner))
    np.testing.assert_allclose(np.concatenate(days), bg.combine(table, **options).predictions, rtol=1e-9)


def test_a_member_that_learns_finds_the_best_forecaster(backtest, options, member):
    table = backtest(series=4, windows=10, horizons=3, d=3).with_columns(day=pl.lit("any"))
    weights = bg.combine(table, **options).weights.filter(table["cutoff"] > 12).mean()
    assert weights["m0"][0] > (0.3 if member.name in ("mean", "median", "prior") else 0.6)
