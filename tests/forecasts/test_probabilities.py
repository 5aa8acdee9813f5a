"""Forecasts of a yes/no event, under the log loss."""

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.errors import InputError
from bregman.forecasts.options import METHODS


def log_loss(p, y):
    return -np.log(np.where(y == 1, p, 1 - p)).mean()


@pytest.fixture
def events(rng):
    """The true chance, its rounding to 0 or 1, and a forecaster who always says 0."""
    chance = rng.beta(1, 3, 1500)
    return np.column_stack([chance, chance.round(), 0 * chance]), (rng.random(1500) < chance) * 1.0


def test_auto_finds_the_true_chance_among_those_who_are_sure(events):
    X, y = events
    # Everyone is sure and wrong once.
    X[20], y[20] = 0, 1
    result = bg.combine(X, y, loss="log")
    ours, best, mean = (log_loss(p[21:], y[21:]) for p in (result.predictions, X[:, 0], X.mean(axis=1)))
    assert ours - best < (mean - best) / 4
    assert result.predictions == pytest.approx((result.weights * X).sum(axis=1))
    assert np.isfinite(
        [result.scores[name] for name in ("combined", "mean", "median", "best_forecaster")]
    ).all()


@pytest.mark.interpreted
@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_probabilities_and_can_be_saved(method, events, tmp_path):
    X, y = (values[:40] for values in events)
    X[5], y[5], X[6], y[6] = 0, 1, 1, 0
    combiner = bg.Combiner(loss="log", method=method)
    combiner.run(X[:20], y[:20])
    combiner.save(tmp_path / "state")
    later = bg.load(tmp_path / "state").run(X[20:], y[20:]).predictions
    assert later == pytest.approx(bg.combine(X, y, loss="log", method=method).predictions[20:])
    assert ((later >= 0) & (later <= 1)).all()


@pytest.mark.parametrize(
    ("row", "y", "message"),
    [([0.2, 35.0], 1, "column '1': 35 is no probability"), ([0.2, 0.3], 2, "outcome is 2")],
)
def test_what_is_no_probability_or_event_is_named(row, y, message):
    combiner = bg.Combiner(loss="log")
    for _ in range(2):
        combiner.update([0.2, 0.4], 1)
    with pytest.raises(InputError, match=message):
        combiner.update(row, y)


def test_solar_flares_are_forecast_better_than_by_the_mean(data):
    scores = bg.combine(pl.read_parquet(data / "panels" / "solar-flares.parquet"), loss="log").scores
    assert scores["combined"] < scores["mean"]
