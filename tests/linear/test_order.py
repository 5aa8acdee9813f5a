"""Rows sorted by their target are shuffled, a stream keeps its order, and pandas rows go by their labels."""

import io
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bregman as bg
from bregman.linear import order
from bregman.sklearn import OnlineClassifier, OnlineRegressor


@pytest.mark.parametrize(
    ("loss", "target"), [("logistic", "y"), ("hinge", "pay"), ("squared", "price"), ("squared", "store")]
)
@pytest.mark.parametrize("descending", [False, True])
def test_sorted_rows_are_learnt_as_well_as_mixed_ones(train, shop, loss, target, descending):
    rows = shop.sort(target, descending=descending)
    rows[:300].write_csv("first.csv")
    rows[300:].write_csv("last.csv")
    summary = train("first.csv", "last.csv", "--loss", loss, "--target", target)
    assert (summary["shuffled"], summary["rows"], summary["total_rows"]) == (True, 600, 600)
    mixed, model = bg.LinearModel(loss=loss), bg.LinearModel(loss=loss)
    mixed.learn(shop, target)
    model.learn(rows, target)
    assert model.evaluate(shop, target)["loss"] < 1.05 * mixed.evaluate(shop, target)["loss"]
    assert_allclose(bg.load("m").predict(shop), model.predict(shop), atol=1e-9)


def test_predictions_go_back_to_their_own_rows(shop, log_loss):
    rows = shop.sort("y")
    mixed = log_loss(bg.LinearModel().learn(shop, "y"), shop["y"])
    assert log_loss(bg.LinearModel().learn(rows, "y"), rows["y"]) == pytest.approx(mixed, rel=0.05)
    assert log_loss(bg.LinearModel().learn(rows, "y", shuffle=False), rows["y"]) < mixed / 2


def is_sorted(targets):
    counts = order.TargetOrder(classifies=True)
    for part in np.array_split(np.asarray(targets, float), 3):
        counts.add(part)
    return counts.is_sorted([])


def test_which_labels_count_as_sorted(rng):
    halves = np.repeat([1, 0], 5000)
    assert all(map(is_sorted, [halves, np.tile(halves, 3), halves ^ (rng.random(10_000) < 0.01)]))
    assert not is_sorted(np.repeat(rng.random(200) < 0.5, 50))
    for share in (0, 0.002, 0.05, 0.5):
        assert not any(is_sorted(rng.random(size) < share) for size in [0, 1, 10, 45, 300, 10_000] * 20)


def test_a_target_that_rises_with_time_keeps_its_order(train, rng):
    table = pl.DataFrame({"day": np.arange(90), "noise": rng.random(90), "y": rng.random(90).cumsum()})
    expected = bg.LinearModel(loss="squared").learn(table, "y", shuffle=False)
    assert_array_equal(bg.LinearModel(loss="squared").learn(table, "y"), expected)
    table.write_csv("a.csv")
    assert not train("a.csv", "--loss", "squared")["shuffled"]


def test_a_continued_model_learns_sorted_rows_once(train, shop):
    shop[:200].write_csv("a.csv")
    pl.concat([shop[200:].sort("y"), shop[:1].with_columns(y=None)]).write_csv("b.csv")
    train("a.csv")
    summary = train("b.csv", "--passes", 2)
    assert (summary["rows"], summary["unlabelled"], summary["total_rows"]) == (400, 1, 1000)


def test_sorted_rows_that_cannot_be_shuffled_are_refused(run, train, shop, monkeypatch):
    def piped():
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.csv").read_bytes())))
        return "-"

    shop.sort("y").write_csv("a.csv")
    assert "Give --shuffle" in run("train", piped(), "--model", "m", status=2)
    assert (
        train(piped(), "--shuffle", model="a")["loss"] > 2 * train(piped(), "--no-shuffle", model="b")["loss"]
    )
    monkeypatch.setattr(order, "MAX_SHUFFLED_VALUES", 1000)
    assert "Shuffle them first" in run("train", "a.csv", "--model", "m", status=2)
    assert not Path("m").exists()


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_pandas_targets_and_weights_go_by_their_labels(shop, name):
    table = shop.to_pandas().rename(index="order {}".format)
    X, given = table[["price"]], {"y": table["y"], "sample_weight": table["store"]}
    calls = [
        lambda **more: bg.LinearModel().learn(X, **more),
        lambda **more: bg.LinearModel().learn({"price": X["price"]}, **more),
        lambda **more: OnlineClassifier(passes=1).fit(X, **more).coef_,
        lambda **more: OnlineClassifier().partial_fit(X, classes=[0, 1], **more).coef_,
        lambda **more: OnlineRegressor(passes=1).fit(X, **more).coef_,
        lambda **more: OnlineRegressor().partial_fit(X, **more).coef_,
    ]
    for call in calls:
        assert_array_equal(call(**given | {name: given[name][::-1]}), call(**given))
        with pytest.raises(bg.BregmanError, match="reindex"):
            call(**given | {name: given[name].reset_index(drop=True)})


def test_a_dict_of_series_goes_by_their_labels(shop):
    table, model = shop.to_pandas().rename(index="order {}".format), bg.LinearModel()
    turned = {"price": table["price"], "pay": table["pay"][::-1]}
    assert_array_equal(
        model.learn(turned, table["y"]), bg.LinearModel().learn(table[["price", "pay"]], table["y"])
    )
    assert model.evaluate(turned, table["y"][::-1]) == model.evaluate(table, "y")
