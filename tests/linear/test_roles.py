"""What a column holds, which spellings are one category or one label, and input that cannot mean what it seems to."""

import csv
import io
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.metrics import roc_auc_score

import bregman as bg
from bregman.linear.model import facts_of


@pytest.mark.parametrize("name", ["shop_id", "shopId", "ShopID", "id_shop", "zip code", "storeid", "SKU"])
def test_whole_numbers_that_name_things_are_categories(train, shop, name):
    table = shop.select("price", "y", (pl.col("store") + 100).alias(name))
    expected = bg.LinearModel(categories=name).learn(table, "y")
    for form in (table, table.to_pandas(), table.cast(pl.Float64).to_pandas()):
        assert_array_equal(bg.LinearModel().learn(form, "y"), expected)
    model = bg.LinearModel()
    assert_allclose([model.learn_one(row, row.pop("y")) for row in table.to_dicts()], expected, rtol=1e-12)
    table.write_csv("a.csv")
    assert train("a.csv")["category_columns"] == [name]


def test_amounts_stay_numbers():
    table, model = (
        {"paid": [10, 20], "lines_of_code": [30, 10], "grid": [11, 12], "fit_id": [0.5, 1]},
        bg.LinearModel(),
    )
    model.learn(table, [0, 1])
    assert facts_of(model)["number_columns"] == list(table)


def test_rows_of_text_are_read_as_their_file_is(train, shop):
    text = shop.with_columns(zone=pl.format("0{}", "store")).write_csv()
    Path("a.csv").write_text(text, "utf-8")
    train("a.csv")
    rows, whole, single = list(csv.DictReader(io.StringIO(text))), bg.LinearModel(), bg.LinearModel()
    whole.learn(rows, "y")
    for row in rows:
        single.learn_one(row, int(row.pop("y")))
    for model in (whole, single):
        assert facts_of(model)["number_columns"] == ["price", "store"]
        assert_allclose(model.predict(rows), bg.load("m").predict(rows), rtol=1e-9)


def test_text_in_a_frame_is_numbers_only_where_it_shows_so():
    table = pd.DataFrame({"a": ["12.5", "3", ""], "b": ["130", "?", "95"], "c": ["17", "nan", "4"]})
    model = bg.LinearModel()
    model.learn(table.assign(d=["1.5", "XL", "?"], e=pd.Categorical([0.5, 1.5, 0.5])), [0, 1, 0])
    assert (facts_of(model)["number_columns"], facts_of(model)["category_columns"]) == (
        ["a", "b"],
        ["c", "d", "e"],
    )


@pytest.mark.parametrize("option", ["categories", "text"])
def test_a_category_has_one_hash_in_every_spelling_and_interface(run, option):
    usual = "São Tomé"
    spellings = [
        unicodedata.normalize("NFD", usual),
        "São\u00a0Tomé",
        "\u3000São  Tomé\u200b",
        "\uff33ão\tTomé ",
    ]
    model = bg.LinearModel(**{option: "place"})
    model.learn({"place": [usual, "Lomé"] * 10}, [1, 0] * 10)
    model.save("m")
    table = pl.DataFrame({"place": spellings, "other": 1})
    table.write_csv("a.csv")
    table.write_parquet("a.parquet")
    found = [*model.predict(table), *map(model.predict_one, table.to_dicts())]
    for name in ("a.csv", "a.parquet"):
        found.extend(pl.read_csv(run("predict", name, "--model", "m").encode())["prediction"])
    assert_allclose(found, model.predict_one({"place": usual}), rtol=1e-14)
    assert found[0] > 0.8


def test_true_is_the_category_one():
    model = bg.LinearModel(categories="member")
    model.learn({"member": [True, False] * 10}, [1, 0] * 10)
    for yes, no in [(1, 0), (1.0, 0.0), ("TRUE", "false"), (True, 0)]:
        assert_array_equal(
            model.predict([{"member": yes}, {"member": no}]), model.predict({"member": [True, False]})
        )
        assert model.predict_one({"member": yes}) > 0.8 > 0.2 > model.predict_one({"member": no})


def test_a_label_has_one_class_in_every_unicode_form():
    model = bg.LinearModel()
    model.learn(np.eye(4), ["très bon", "nul", "tre\u0300s bon", "très\u00a0bon"])
    assert model.classes == ("nul", "très bon")


@pytest.mark.parametrize("save", ["write_csv", "write_parquet"])
@pytest.mark.parametrize(
    ("labels", "count"),
    [("None low high", 3), ("none some", 2), ("nil yes", 2), ("+ -", 2), ("0 1 None", 2), ("ham spam NA", 2)],
)
def test_a_word_for_no_value_is_a_class_where_the_others_show_it(train, save, labels, count):
    getattr(pl.DataFrame({"y": labels.split() * 6}).with_row_index("x"), save)("data")
    summary = train("data")
    assert (len(summary["classes"]), summary["rows"]) == (count, 6 * count)


def test_a_code_that_may_be_a_class_is_refused(run, train):
    Path("a.csv").write_text("x,y\n" + "1,EU\n2,NA\n3,APAC\n" * 3)
    assert "--classes, or give --missing NA" in run("train", "a.csv", "--model", "m", status=2)
    assert train("a.csv", "--missing", "NA", model="a")["rows"] == 6
    assert train("a.csv", "--classes", "EU,NA,APAC", model="b")["rows"] == 9


def test_the_progressive_auc_of_several_classes_is_that_of_the_probabilities(train, shop):
    shop[:80].write_csv("a.csv")
    classes = sorted(set(shop["pay"]))
    p = bg.LinearModel(classes=classes).learn(shop[:80], "pay")
    expected = roc_auc_score(shop["pay"][:80], p, multi_class="ovr")
    assert train("a.csv", "--target", "pay", "--classes", ",".join(classes))["auc"] == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("name", ["a.txt", "a.ffm", "a.svm", "a.csv"])
def test_libffm_text_is_refused_by_name(run, name):
    Path(name).write_text("\n-1\t2:71:.5 5:9:1e-3 \r\n+1 0:3:1\n")
    assert "libffm" in run("train", name, "--model", "m", "--skip-bad", status=2)
    with pytest.raises(bg.BregmanError, match="libffm"):
        bg.LinearModel().learn_one("1 0:3:1")


@pytest.mark.parametrize("empty", [0, 2])
def test_a_matrix_that_was_shifted_down_from_a_file_is_refused(train, sample, empty):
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
        with pytest.raises(bg.BregmanError, match=f"from {empty + 1} to 11, but X has 11 columns"):
            model.predict(shifted)


@pytest.mark.parametrize("dense", [True, False])
def test_a_file_that_was_shifted_up_from_a_matrix_is_refused(run, sample, dense):
    X, y = sample
    dump_svmlight_file(X, y, "zero.svm")
    dump_svmlight_file(X, y, "one.svm", zero_based=False)
    model = bg.LinearModel()
    model.learn(X if dense else load_svmlight_file("zero.svm")[0], y)
    model.save("m")
    run("evaluate", "zero.svm", "--model", "m")
    assert "has an index 11 and no index 0" in run("evaluate", "one.svm", "--model", "m", status=2)
    if dense:
        with pytest.raises(bg.BregmanError, match="off by one"):
            model.predict_one("1:0.5 11:2")
