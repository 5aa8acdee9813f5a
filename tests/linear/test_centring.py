"""A dense column far from zero is learnt as easily as one near it, and the model stays linear."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import bregman as bg
from bregman.linear.merging import merge


@pytest.fixture
def weather(rng):
    """A year, a Unix time and a temperature in kelvin, then a mostly empty column; and an outcome linear in all."""
    X = rng.uniform([2001, 1.70e9, 270, 0], [2020, 1.71e9, 300, 1], (1500, 4)).round(1)
    X[:, 3] *= rng.random(1500) < 0.2
    return X, (X - [2010, 1.705e9, 285, 0]) @ SLOPES + 0.1 * rng.normal(size=1500)


SLOPES = np.array([0.5, -1e-6, 0.2, 4])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "options", [{"loss": "squared"}, {"loss": "pinball"}, {"loss": "squared", "l1": 1e-3, "l2": 1e-3}]
)
def test_the_slopes_are_found_in_one_pass(weather, form, options):
    X, y = weather
    model = bg.LinearModel(**options)
    model.learn(form(X), y)
    weights, intercept = model.coefficients()
    assert_allclose(weights, SLOPES, rtol=0.05)
    assert_allclose(model.predict(form(X)), X @ weights + intercept, atol=1e-8)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_classifier_hardly_depends_on_the_origin(weather, loss):
    X, y = weather[0], weather[1] > 0
    near, far = bg.LinearModel(loss=loss), bg.LinearModel(loss=loss)
    near.learn(X - [2010, 1.705e9, 285, 0], y)
    far.learn(X, y)
    assert far.evaluate(X, y)["auc"] > 0.99
    assert_allclose(far.coefficients()[0], near.coefficients()[0], rtol=0.15)


def test_rows_give_one_model_however_they_come(train, weather):
    X, y = weather[0][:300], weather[1][:300]
    table = pl.DataFrame(X, schema=list("abcd")).with_columns(y=y)
    whole, single, split = (bg.LinearModel(loss="squared", bits=4) for _ in range(3))
    expected = whole.learn(X, y)
    assert_allclose([single.learn_one(row, row.pop("y")) for row in table.to_dicts()], expected, atol=1e-9)
    for part in np.split(np.arange(300), [1, 5, 8, 9, 70]):
        assert_array_equal(split.learn(X[part], y[part]), expected[part])
        split = copy.deepcopy(split)
    table.write_csv("a.csv")
    dump_svmlight_file(X, y, "a.svm")
    for name, rows in [("a.csv", table), ("a.svm", X)]:
        train(name, "--loss", "squared", model=name + ".m")
        assert_allclose(bg.load(name + ".m").predict(rows), whole.predict(X), atol=1e-6)


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("arrange", [np.asarray, np.sort])
def test_years_may_come_in_order_and_have_gaps(rng, gaps, arrange):
    year, sign = arrange(rng.integers(2015, 2025, 2000)).astype(float), rng.choice([-1, 1], 2000)
    y, model = 2 * (year - 2015) + sign, bg.LinearModel(loss="squared")
    known = rng.random(2000) >= gaps
    model.learn({"year": np.where(known, year, np.nan), "sign": sign}, np.where(known, y, y.mean()), passes=5)
    assert_allclose(model.predict({"year": [2015, 2024, None], "sign": [0] * 3}), [0, 18, 9], atol=1.5)


def test_zero_is_a_number_in_a_centred_column(rng):
    x = np.append(rng.integers(1, 9, 100), rng.integers(0, 9, 900))[:, None]
    for form in (np.asarray, sparse.csr_array, pl.DataFrame):
        model = bg.LinearModel(loss="squared")
        model.learn(form(x), 3.0 * x[:, 0] + 1)
        assert_allclose(model.predict(form(np.array([[0], [1], [8]]))), [1, 4, 25], atol=0.2)
    assert model.predict_one({"column_0": 0}) == pytest.approx(1, abs=0.2)


def test_a_column_that_turns_out_to_be_sparse_tells_by_its_absence(rng):
    y = np.append(np.ones(12), rng.random(1000) < 0.4)
    table, model = {"refund": np.where(y, rng.uniform(1, 4, len(y)), np.nan)}, bg.LinearModel(classes=[0, 1])
    model.learn(table, y)
    assert model.evaluate(table, y)["auc"] == 1


def test_partitions_that_centred_apart_are_merged(weather):
    X, y = weather
    start = bg.LinearModel(loss="squared", bits=4)
    start.learn(X[:4], y[:4])
    early = (X[:, 0] < 2010) & (np.arange(1500) % 2 > 0)
    sides = [copy.deepcopy(start) for _ in range(3)]
    for side, rows in zip(sides, [early, ~early, slice(2)], strict=True):
        side.learn(X[rows], y[rows], passes=1 + 2 * (rows is early))
    merged = merge(start, merge(start, sides[0], sides[1]), sides[2])
    assert merged.evaluate(X, y)["loss"] < 0.02 * y.var()
