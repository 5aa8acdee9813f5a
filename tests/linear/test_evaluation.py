"""`LinearModel.evaluate`, ``bregman evaluate`` and ``--holdout``."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import bregman as bg


def test_the_figures_are_scikit_learns(run, shop):
    from sklearn.calibration import calibration_curve

    model, test = bg.LinearModel(ignore="store"), shop[300:]
    model.learn(shop[:300], "y")
    model.save("m")
    before, p, y, w = pickle.dumps(model), model.predict(test), test["y"], test["store"]
    figures = model.evaluate(test, "y", sample_weight="store")
    assert figures["loss"] == pytest.approx(metrics.log_loss(y, p, sample_weight=w), rel=1e-12)
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=w), rel=1e-12)
    groups = model.evaluate(test.drop("y"), y)["calibration"]
    expected = calibration_curve(y, p, n_bins=10, strategy="quantile")
    assert_allclose([[group[key] for group in groups] for key in ("observed", "predicted")], expected)
    assert pickle.dumps(model) == before

    pl.concat([test, test[:1].with_columns(y=None)]).write_csv("test.csv")
    printed = json.loads(run("evaluate", "test.csv", "--model", "m", "--weight", "store", "--json"))
    assert printed == figures | {"skipped": 0, "unlabelled": 1}
    assert "Probability of '1'" in run("evaluate", "test.csv", "--model", "m")


def test_several_classes(shop):
    model = bg.LinearModel()
    model.learn(shop, "pay")
    p, figures = model.predict(shop), model.evaluate(shop, "pay")
    assert figures["loss"] == pytest.approx(metrics.log_loss(shop["pay"], p))
    right = np.array(model.classes)[p.argmax(axis=1)] == shop["pay"].to_numpy()
    assert sum(group["rows"] * group["observed"] for group in figures["calibration"]) == pytest.approx(
        right.sum()
    )


def test_regressions_and_margins(sample):
    X, y = sample
    mean, upper, svm = (
        bg.LinearModel(loss="squared"),
        bg.LinearModel(loss="pinball", quantile=0.8),
        bg.LinearModel(loss="hinge"),
    )
    for model in (mean, upper, svm):
        model.learn(X, y)
    assert mean.evaluate(X, y)["loss"] == pytest.approx(metrics.mean_squared_error(y, mean.predict(X)))
    assert "auc" not in mean.evaluate(X, y)
    figures = upper.evaluate(X, y)
    assert figures["loss"] == pytest.approx(metrics.mean_pinball_loss(y, upper.predict(X), alpha=0.8))
    assert np.mean([group["observed"] for group in figures["calibration"]]) == pytest.approx(
        np.mean(y <= upper.predict(X))
    )
    assert svm.evaluate(X, y)["loss"] == pytest.approx(metrics.hinge_loss(y, svm.predict(X)))
    assert "calibration" not in svm.evaluate(X, y)


def test_what_cannot_be_evaluated_is_refused(run, shop):
    model = bg.LinearModel()
    model.learn(shop, "y")
    model.save("m")
    with pytest.raises(bg.BregmanError, match="label -1 is not among the model's classes"):
        model.evaluate(shop, 2 * shop["y"] - 1)
    tables = {
        "label 2 is not among": shop.with_columns(y=2),
        "lacks 'price'": shop.drop("price"),
        "no column 'y'": shop.drop("y"),
        "nothing to evaluate": shop.with_columns(y=None),
    }
    for message, table in tables.items():
        table.write_csv("a.csv")
        assert message in run("evaluate", "a.csv", "--model", "m", status=2)


def test_a_holdout_stops_the_passes_and_keeps_the_best(run, train, shop, rng, log_loss):
    shop = shop.with_columns(noise=pl.Series([f"n{i}" for i in rng.integers(0, 300, 600)]))
    shop[:250].write_csv("a.csv")
    shop[250:].write_csv("b.csv")
    summary = train("a.csv", "b.csv", "--holdout", 0.25, "--passes", 50)
    losses, best = summary["holdout_losses"], summary["best_pass"]
    assert len(losses) == best + 1 < 50
    assert losses[-1] > losses[-2] == summary["holdout_loss"]

    held = np.arange(1, 601) * (5**0.5 - 1) / 2 % 1 < 0.25
    assert (summary["rows"], summary["held_out"]) == (600 - held.sum(), held.sum())
    model = bg.LinearModel()
    model.learn(shop.filter(~held), "y", passes=best)
    assert_array_equal(bg.load("m").predict(shop), model.predict(shop))
    assert summary["holdout_loss"] == pytest.approx(
        log_loss(model.predict(shop)[held], shop["y"].filter(held))
    )
    assert (summary["total_rows"], summary["target"]) == (model.rows, "y")
    assert "Pass kept" in run("train", "a.csv", "--model", "one", "--holdout", 0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [("a.csv 10", "between 0 and 1"), ("a.csv 0.0001", "no row"), ("- 0.1", "only once")],
)
def test_a_holdout_that_cannot_work_is_refused(run, shop, words, message):
    shop.write_csv("a.csv")
    file, share = words.split()
    assert message in run("train", file, "--holdout", share, "--model", "m", status=2)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_the_auc_of_several_classes_is_that_of_the_predictions(shop, loss):
    model = bg.LinearModel(loss=loss)
    model.learn(shop, "pay")
    columns = zip(model.classes, model.predict(shop).T, strict=True)
    expected = np.mean([metrics.roc_auc_score(shop["pay"] == label, column) for label, column in columns])
    assert model.evaluate(shop, "pay")["auc"] == pytest.approx(expected, rel=1e-9)
