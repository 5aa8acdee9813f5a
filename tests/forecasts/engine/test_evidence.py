"""What must be earned: the weight of a newcomer or of a column of zeros, a correction, and a context's weights."""

import numpy as np
import polars as pl
import pytest

import bregman as bg


def rmse(predictions, y):
    return np.sqrt(np.mean((np.asarray(predictions) - np.asarray(y)) ** 2))


def grid(series, times):
    return dict(zip(("series", "time"), np.indices((series, times)).reshape(2, -1), strict=True))


def test_a_newcomer_who_was_right_twice_does_not_carry_the_panel_at_its_peak(rng):
    keys = grid(40, 11)
    time = keys["time"]
    y = 100 + 5 * rng.normal(size=len(time))
    # The others share a shock in the newcomer's two rounds, in all series at once.
    old = {name: y + rng.normal(size=len(y)) * 3 - 8 * np.isin(time, (8, 9)) for name in "abcd"}
    new = np.where(time < 8, np.nan, y + 25 * (time == 10))
    result = bg.combine(pl.DataFrame(keys | {"y": y, "new": new} | old), method="pooled", guard=False)
    assert result.weights.filter(time == 10)["new"].mean() < 0.2


def test_a_shared_bias_is_corrected_and_the_offsets_say_by_how_much(rng):
    keys = grid(20, 60)
    y, bias = 50 + rng.normal(size=1200), rng.normal(scale=4, size=20)[keys["series"]]
    X = (y + bias)[:, None] + rng.normal(size=(1200, 3))
    table = pl.DataFrame(keys | {"y": y} | dict(zip("abc", X.T, strict=True)))
    result, late = bg.combine(table), keys["time"] >= 30
    assert rmse(result.predictions[late], y[late]) < 1.3 / np.sqrt(3)
    assert rmse(result.offsets[late], -bias[late]) < 0.5
    np.testing.assert_allclose(
        (result.weights.to_numpy() * X).sum(axis=1) + result.offsets, result.predictions
    )
    np.testing.assert_array_equal(
        bg.combine(table, debias=False).predictions, bg.combine(table, method="pooled").predictions
    )


def test_a_correction_with_nothing_to_find_costs_next_to_nothing(rng):
    keys = grid(20, 60)
    y = 50 + 10 * rng.normal(size=1200)
    table = pl.DataFrame(keys | {"y": y} | {name: y + rng.normal(size=1200) for name in "abc"})
    assert rmse(bg.combine(table).predictions, y) < 1.003 * rmse(
        bg.combine(table, method="pooled").predictions, y
    )


@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("side", [0, 1])
def test_probabilities_stay_probabilities(rng, loss, side):
    chance = rng.beta(0.6, 0.6, size=1500)
    y, X = 1.0 * (rng.random(1500) < np.minimum(chance + 0.3, 1)), np.column_stack([chance, chance**1.2])
    X, y = (1 - X, 1 - y) if side else (X, y)
    result = bg.combine(X, y, loss=loss)
    assert 0 <= result.predictions.min() <= result.predictions.max() <= 1
    assert result.offsets.any() == (loss == "squared")


@pytest.mark.parametrize("method", ["auto", "pooled"])
@pytest.mark.parametrize("rounding", [-np.inf, 0.3], ids=["only zeros", "mostly zeros"])
def test_a_column_of_zeros_does_not_shrink_sparse_demand(rng, method, rounding):
    keys = grid(200, 30)
    rate = rng.gamma(2, 0.15, 200)[keys["series"]]
    y, noisy = rng.poisson(rate), rate * rng.lognormal(0, 0.1, len(rate))
    table = pl.DataFrame(keys | {"y": y, "noisy": noisy, "zero": np.floor(rate + rounding).clip(0)})
    result = bg.combine(table, method=method, forecasters=["noisy", "zero"])
    assert result.predictions.sum() == pytest.approx(y.sum(), rel=0.06)


def test_a_forecaster_whose_zeros_are_right_keeps_its_weight(rng):
    keys = grid(200, 30)
    rate = rng.gamma(2, 0.15, 200)[keys["series"]]
    y = rng.poisson(rate)
    result = bg.combine(
        pl.DataFrame(keys | {"y": y, "rate": rate, "orders": y * rng.uniform(0.9, 1.1, len(y))})
    )
    assert result.weights["orders"].filter(keys["time"] > 5).mean() > 0.9


def test_corrections_do_not_shrink_sparse_demand(rng):
    y = rng.poisson(3, (100, 200)) * (rng.random((100, 200)) < rng.uniform(0.05, 0.2, (100, 1)))
    before = pl.col("y").shift()
    table = pl.DataFrame(grid(100, 200)).sort("series", "time").with_columns(y=1.0 * y.ravel())
    models = {"week": before.rolling_mean(7), "smooth": before.ewm_mean(alpha=0.1), "naive": before}
    table = table.with_columns(**{name: own.over("series") for name, own in models.items()}).drop_nulls()
    assert bg.combine(table).predictions.sum() == pytest.approx(table["y"].sum(), rel=0.06)


def test_intervals_widen_on_the_occasions_that_are_noisy(rng):
    holiday, y = rng.random(1500) < 0.15, rng.normal(100, 10, 1500)
    shared = y + np.where(holiday, 8, 1) * rng.normal(size=1500)
    models = {name: shared + rng.normal(0, 0.5, 1500) for name in "ab"}
    table = pl.DataFrame({"time": range(1500), "y": y, "holiday": holiday} | models)
    coverage = bg.combine(table, context="holiday", level=[80]).scores_by("holiday")["coverage-80"]
    assert coverage.to_list() == pytest.approx([0.8, 0.8], abs=0.06)


def test_solar_power_is_not_corrected_at_night(rng):
    sun = np.sin(np.arange(1200) * np.pi / 12).clip(0).round(3)
    X = 80 * sun[:, None] * rng.lognormal(0, 0.05, (1200, 3))
    result = bg.combine(X, 100 * sun)
    assert result.offsets[sun > 0][-100:].mean() > 5
    assert not result.predictions[sun == 0].any()


def test_zeros_get_the_weight_by_which_the_others_are_too_high(rng):
    y = 3 + 0.1 * rng.normal(size=200)
    result = bg.combine(np.tile([0.0, 10.0], (200, 1)), y, method="pooled")
    assert result.weights[-1] == pytest.approx([0.7, 0.3], abs=0.01)
    assert result.next_weights == pytest.approx([0.7, 0.3], abs=0.01)


def test_a_prior_is_played_first_and_given_up_for_evidence(rng):
    y = 100 + rng.normal(size=200)
    X = y[:, None] + rng.normal(size=(200, 3)) * [0.2, 0.2, 3] + [0, 0, 15]
    result = bg.combine(X, y, prior=[1, 0, 3], method="pooled")
    assert result.weights[0] == pytest.approx([0.25, 0, 0.75])
    assert result.weights[-1, 2] < 0.03


@pytest.mark.parametrize("unit", [1e-30, 3.0, 1e25])
def test_rounding_of_a_prior_does_not_count_as_a_tested_move(rng, unit):
    y = 20 + 3 * rng.normal(size=40)
    X = y[:, None] + rng.normal(size=(40, 3)) * [1, 2, 3]
    options = {"prior": [3, 1, 1], "quantiles": [0.5], "delay": 3}
    scaled = bg.combine(unit * X, unit * y, **options).predictions
    assert scaled / unit == pytest.approx(bg.combine(X, y, **options).predictions, rel=1e-9)


def swapping(rng, days=1000):
    y, swapped = 100 + 10 * rng.normal(size=days), rng.random(days) < 0.1
    small, large = rng.normal(size=days), 8 * rng.normal(size=days)
    forecasts = {"a": y + np.where(swapped, large, small), "b": y + np.where(swapped, small, large)}
    return pl.DataFrame({"time": range(days), "y": y, "holiday": swapped} | forecasts), rmse(
        (64 * small + large) / 65, 0
    )


def test_each_value_of_a_context_gets_weights_of_its_own(rng):
    table, best = swapping(rng)
    assert bg.combine(table.drop("holiday")).scores["combined"] ** 0.5 > 2 * best
    assert bg.combine(table, context="holiday").scores["combined"] ** 0.5 < 1.15 * best


def test_a_context_that_says_nothing_costs_next_to_nothing(rng):
    table = swapping(rng)[0].with_columns(holiday=pl.Series(rng.integers(7, size=1000)))
    plain, with_it = (
        bg.combine(each, context=name).scores["combined"] ** 0.5
        for each, name in ((table.drop("holiday"), None), (table, "holiday"))
    )
    assert with_it < 1.01 * plain


@pytest.mark.slow
def test_several_contexts_may_matter_only_together(rng):
    table, best = swapping(rng, 2000)
    table = table.with_columns(first=pl.Series(rng.random(2000) < 0.5))
    table = table.with_columns(second=pl.col("first") ^ pl.col("holiday")).drop("holiday")
    assert bg.combine(table, context=["first", "second"]).scores["combined"] ** 0.5 < 1.2 * best
