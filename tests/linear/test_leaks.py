"""A feature that is the target is refused. One that is merely strong is not."""

import pickle

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.sklearn import OnlineRegressor


@pytest.mark.parametrize(
    "form", [pl.DataFrame, pl.DataFrame.to_pandas, pl.DataFrame.to_dicts, pl.DataFrame.to_dict]
)
@pytest.mark.parametrize("columns", [["price", "y"], ["pay", "price", "y"]])
def test_a_label_left_in_its_table_is_refused(shop, form, columns):
    table, y, model = form(shop[columns]), shop["y"].to_numpy(), bg.LinearModel()
    before = pickle.dumps(model)
    for labels in (y, y.tolist(), y == 0, np.where(y, "back", "kept")):
        with pytest.raises(bg.BregmanError, match=r"Column 'y' gives the target away.*y='y' or ignore='y'"):
            model.learn(table, labels)
    assert pickle.dumps(model) == before
    np.testing.assert_array_equal(bg.LinearModel(ignore="y").learn(table, y), model.learn(table, "y"))


def test_a_named_series_is_refused_in_a_table_of_any_size(shop):
    for table in (shop[:3], shop[:3].to_pandas(), shop[:3, ["price", "y"]].to_pandas()):
        for y in (table["y"], table[["y"]]):
            with pytest.raises(bg.BregmanError, match="y is the column 'y' of X"):
                bg.LinearModel().learn(table, y)


def test_an_outcome_left_in_an_array_is_refused(sample):
    X = sample[0] + np.arange(400)[:, None] % 7
    with pytest.raises(bg.BregmanError, match="Column '4' gives"):
        bg.LinearModel(loss="squared").learn(X, X[:, 4].copy())
    with pytest.raises(bg.BregmanError, match="Column '4' gives"):
        OnlineRegressor().fit(pl.DataFrame(X), X[:, 4])


def test_a_rare_label_is_found_among_many_rows(rng):
    y = rng.random(50_000) < 0.001
    with pytest.raises(bg.BregmanError, match="'fraud'"):
        bg.LinearModel().learn({"amount": rng.random(len(y)), "fraud": y}, y)


@pytest.mark.parametrize(("loss", "target"), [("logistic", "y"), ("logistic", "pay"), ("squared", "price")])
def test_rows_that_come_a_few_at_a_time_are_refused_too(shop, loss, target):
    single, batches = bg.LinearModel(loss=loss), bg.LinearModel(loss=loss)
    with pytest.raises(bg.BregmanError, match=rf"row.pop\('{target}'\)"):
        list(map(single.learn_one, shop.to_dicts(), shop[target]))
    with pytest.raises(bg.BregmanError, match=f"Column '{target}' gives"):
        [batches.learn(part, part[target].to_list()) for part in shop.iter_slices(7)]
    assert max(single.rows, batches.rows) < 60


@pytest.mark.parametrize("save", ["write_csv", "write_parquet"])
def test_a_copy_of_the_target_in_a_file_is_refused(run, train, shop, save):
    getattr(shop.with_columns(returned=pl.col("y") == 1), save)("data")
    assert "--ignore 'returned'" in run("train", "data", "--model", "m", status=2)
    assert train("data", "--ignore", "returned")["rows"] == 600


def test_true_features_are_kept(shop):
    y = shop["y"].to_numpy()
    nearly = shop.with_columns(y=shop["y"].scatter(range(20, 600, 25), 1 - y[20::25]))
    lone = {"city": np.where(y, "Bern", "Chur"), "country": ["CH"] * 600}
    for table, options in [(nearly, {}), (lone, {}), (np.eye(3)[y], {}), (shop, {"categories": "y"})]:
        model = bg.LinearModel(**options)
        model.learn(table, y)
        assert model.evaluate(table, y)["auc"] > 0.95
    model = bg.LinearModel()
    list(map(model.learn_one, nearly.to_dicts(), y))
    assert model.rows == 600


def test_a_column_name_given_to_learn_one_is_refused():
    with pytest.raises(bg.BregmanError, match="takes the label itself"):
        bg.LinearModel().learn_one({"site": "news", "click": 1}, "click")
    assert bg.LinearModel(classes=["ham", "spam"]).learn_one({"spam": 2, "offer": 1}, "spam") == 0.5
