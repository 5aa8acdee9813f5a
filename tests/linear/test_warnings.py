"""Input that would give a plausible model or prediction, but a wrong one, gets a warning. Sound input gets none."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import bregman as bg
from bregman.linear.order import TargetOrder
from bregman.sklearn import OnlineClassifier, OnlineRegressor

pytestmark = pytest.mark.filterwarnings("error::bregman.DataWarning")


@pytest.mark.parametrize(
    ("loss", "target", "sign"),
    [
        ("logistic", "y", "changes only 1 time in 600 rows"),
        ("hinge", "pay", "changes only 3 times in 600 rows"),
        ("squared", "price", "never falls"),
        ("squared", "store", "never falls"),
    ],
)
def test_rows_sorted_by_their_target(notes, shop, loss, target, sign):
    bg.LinearModel(loss=loss).learn(shop, target)
    with pytest.warns(bg.DataWarning, match=sign):
        bg.LinearModel(loss=loss).learn(shop.sort(target), target)
    shop.write_csv("mixed.csv")
    shop.sort(target)[:300].write_csv("first.csv")
    shop.sort(target)[300:].write_csv("last.csv")
    words = "--loss", loss, "--target", target
    assert "sorted" not in notes("train", "mixed.csv", "--model", "a", *words)
    assert sign in notes("train", "first.csv", "last.csv", "--model", "b", *words)


@pytest.mark.parametrize("share", [0, 0.002, 0.05, 0.5])
def test_rows_in_a_random_order_do_not_seem_sorted(rng, share):
    for size in [0, 1, 10, 45, 300, 10_000] * 20:
        for classifies in (False, True):
            order = TargetOrder(classifies)
            order.add(1.0 * (rng.random(size) < share))
            order.warn_if_sorted()
    order.add(np.repeat([1.0, 0.0], 10**5))
    with pytest.warns(bg.DataWarning, match="shuffle"):
        order.warn_if_sorted()


@pytest.mark.parametrize("empty", [0, 2])
def test_a_matrix_that_was_shifted_down_from_a_file(train, sample, empty):
    X, y = sample
    X[:, :empty] = 0
    dump_svmlight_file(X, y, "a.svm", zero_based=False)
    train("a.svm")
    model, direct = bg.load("m"), bg.LinearModel()
    direct.learn(X, y)
    assert_allclose(
        model.predict(load_svmlight_file("a.svm", zero_based=True)[0]), direct.predict(X), rtol=1e-9
    )
    for shifted in (X, load_svmlight_file("a.svm")[0]):
        with pytest.warns(bg.DataWarning, match=f"from {empty + 1} to 11, but X has 11 columns"):
            model.predict(shifted)


@pytest.mark.parametrize("dense", [True, False])
def test_a_file_that_was_shifted_up_from_a_matrix(notes, sample, dense):
    X, y = sample
    dump_svmlight_file(X, y, "zero.svm")
    dump_svmlight_file(X, y, "one.svm", zero_based=False)
    model = bg.LinearModel()
    model.learn(X if dense else load_svmlight_file("zero.svm")[0], y)
    model.save("m")
    assert "off by one" not in notes("evaluate", "zero.svm", "--model", "m")
    assert "has an index 11 and no index 0" in notes("evaluate", "one.svm", "--model", "m")
    model.predict_one(Path("zero.svm").read_text().splitlines()[0])
    if dense:
        with pytest.warns(bg.DataWarning, match="off by one"):
            model.predict_one("1:0.5 11:2")


def test_a_target_that_is_also_a_feature(shop):
    for table in (shop, shop.to_pandas()):
        for y in (table["y"], table[["y"]]):
            with pytest.warns(bg.DataWarning, match="pass y='y'"):
                bg.LinearModel().learn(table, y)
            bg.LinearModel(ignore="y").learn(table, y)
        bg.LinearModel().learn(table, table["store"] > 4)
    columns = shop.to_dict(as_series=False)
    with pytest.warns(bg.DataWarning, match="pass y='y'"):
        bg.LinearModel().learn(columns, columns["y"])


def test_a_column_name_given_to_learn_one():
    with pytest.warns(bg.DataWarning, match="takes the label itself"):
        bg.LinearModel().learn_one({"site": "news", "click": 1}, "click")
    bg.LinearModel(classes=["ham", "spam"]).learn_one({"spam": 2, "offer": 1}, "spam")


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_a_series_with_the_index_in_another_order(shop, name):
    table = shop.to_pandas().sample(frac=1, random_state=0)
    X, given = table[["price"]], {"y": table["y"], "sample_weight": table["store"]}
    model = bg.LinearModel()
    classifier, regressor = OnlineClassifier(passes=1), OnlineRegressor(passes=1)
    fits = classifier.fit, classifier.partial_fit, regressor.fit, regressor.partial_fit
    for call in (model.learn, model.evaluate, *fits):
        call(X, **given)
        with pytest.warns(bg.DataWarning, match=f"{name} has the index of X in another order"):
            call(X, **given | {name: given[name].sort_index()})


def test_a_dict_of_series_in_different_orders(shop):
    table = shop.to_pandas().sample(frac=1, random_state=0)
    X = {"price": table["price"], "store": table["store"]}
    bg.LinearModel().learn(X, table["y"])
    with pytest.warns(bg.DataWarning, match="matched by position"):
        bg.LinearModel().learn(X | {"store": table["store"][::-1]}, table["y"])


@pytest.mark.parametrize("cells", [["12.5", "3", ""], ["130", "?", "95"]])
def test_numbers_that_were_left_as_text(cells):
    with pytest.warns(bg.DataWarning, match="'a' holds numbers as text"):
        bg.LinearModel().learn(pd.DataFrame({"a": cells}), [0, 1, 0])
    bg.LinearModel(categories="a").learn({"a": cells}, [0, 1, 0])
    bg.LinearModel().learn(pl.DataFrame({"id": ["17", "nan", ""], "size": ["1.5", "XL", "?"]}), [0, 1, 0])


def test_a_row_from_a_csv_reader():
    with pytest.warns(bg.DataWarning, match="'price' holds numbers as text"):
        bg.LinearModel().learn_one({"site": "news", "price": "12.5"}, "1")
