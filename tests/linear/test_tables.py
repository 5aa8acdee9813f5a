"""The rules for tables that ``train``, ``predict`` and ``evaluate`` share with the other commands."""

import io
import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_array_equal

import bregman as bg
from bregman.linear.readers import delimited


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def predicted(run, *words):
    return pl.read_csv(run("predict", *words, "--model", "m").encode())["prediction"]


def test_dicts_and_lazy_frames_are_tables(shop):
    expected = bg.LinearModel().learn(shop, "y")
    for form in (shop.lazy(), shop.to_dict(as_series=False), shop.to_dict(), shop.to_dicts()):
        assert_array_equal(bg.LinearModel().learn(form, "y"), expected)


@pytest.mark.parametrize("first", ["2024-01-{:02}", "{}", "shop {}"])
@pytest.mark.parametrize(
    "below", ["Sum,480,510", "Total,480,510\r\n\n", '"Sum",480,510\nSource: our own books\n']
)
def test_totals_and_remarks_below_the_data_are_skipped(run, train, notes, monkeypatch, first, below):
    rows = "day,y,a\n" + "".join(f"{first.format(i + 1)},{i}.5,{i % 3}\n" for i in range(20))
    train(write("clean.csv", rows), "--loss", "squared", model="clean")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50)
    said = notes("train", write("a.csv", rows + below), "--loss", "squared", "--model", "m")
    assert "a.csv, line 22: skipped" in said
    assert Path("m").read_bytes() == Path("clean").read_bytes()
    assert (
        len(predicted(run, "a.csv"))
        == json.loads(run("evaluate", "a.csv", "--model", "m", "--json"))["rows"]
        == 20
    )


@pytest.mark.parametrize(
    "last", ["Average,1", "Total,1\nGood,0\nTotal,0", "a remark: of five words or more,", '"x\nSum",1']
)
def test_a_last_row_that_may_be_data_is_kept(run, train, last):
    rows = write("a.csv", f"rating,y\nGood,1\nPoor,0\n{last}\n")
    train(rows)
    assert len(predicted(run, rows)) == pl.read_csv(rows).height


@pytest.mark.parametrize("command", ["train", "predict", "evaluate"])
@pytest.mark.parametrize(
    ("ending", "line"), [("", "1,2,5,"), ("", "1,2,u,,"), (",", "1,2,5,u"), (",", "1,2,5,,")]
)
def test_an_extra_cell_is_an_error_even_if_the_row_ends_in_an_empty_one(run, train, command, ending, line):
    rows = "y,a,b\n" + f"1,1.5,u{ending}\n0,2.5,{ending}\n" * 3
    assert train(write("good.csv", rows))["rows"] == 6
    assert "bad.csv, line 8 has" in run(
        command, write("bad.csv", f"{rows}{line}\n"), "--model", "m", status=2
    )


@pytest.mark.parametrize("save", ["write_csv", "write_parquet", "write_excel"])
def test_words_for_no_value(run, train, shop, save):
    gaps = pl.int_range(pl.len()) % 5
    model = bg.LinearModel()
    table = shop.select(
        pl.when(gaps != at).then(name) for at, name in enumerate(["pay", "price", "store", "y"])
    )
    model.learn(table.drop_nulls("y"), "y")
    spelt = table.with_columns(
        pl.col("pay").fill_null("Donnée NON disponible"),
        pl.col("price").fill_null(-999.0),
        pl.col("store").cast(pl.String).fill_null("ND")
        if save != "write_parquet"
        else pl.col("store").fill_null(-999),
        pl.col("y").fill_null(-999),
    )
    getattr(spelt, save)(content := io.BytesIO())
    Path("data").write_bytes(content.getvalue())
    words = ["--missing", "nd", "--missing=-999", "--missing", "donnée non disponible"]
    assert train("data", *words)["unlabelled"] == 120
    assert_array_equal(predicted(run, "data", *words), model.predict(table))
    # The model remembers the spellings, for files, frames and dicts alike.
    assert_array_equal(predicted(run, "data"), model.predict(table))
    saved = bg.load("m")
    assert_array_equal(saved.predict(spelt), model.predict(table))
    assert [saved.predict_one(row) for row in spelt.to_dicts()] == pytest.approx(
        model.predict(table), rel=1e-12
    )
    assert train("data")["unlabelled"] == 120
    assert "-999" in json.loads(run("export", "m"))["missing"]


@pytest.mark.parametrize(
    ("word", "label", "category"),
    [("-1", "-1.0", "-1.0"), ("-1", "-1,0", "-1,00"), ("-1.0", "-1", "-1"), ("-1", "-1.000e+00", "-1.00")],
)
def test_a_code_for_no_value_covers_labels_and_categories_saved_as_floats(run, train, word, label, category):
    def rows(label, category):
        cells = (f"{[0, 1, label][i % 3]};{[4, 5, 6, category][i % 4]}\n" for i in range(60))
        return "y;store\n" + "".join(cells)

    train(write("clean.csv", rows("", "")), "--category", "store", model="clean")
    summary = train(write("coded.csv", rows(label, category)), "--category", "store", f"--missing={word}")
    assert (summary["classes"], summary["unlabelled"]) == ([0, 1], 20)
    expected = bg.load("clean").predict({"store": ["4", None]})
    assert_array_equal(bg.load("m").predict({"store": ["4", category]}), expected)
    assert bg.load("m").predict_one({"store": category}) == pytest.approx(expected[1], rel=1e-12)


def test_a_word_among_numbers_suggests_missing_and_not_skipping_most_rows(run):
    write("a.csv", "y,a\n" + "".join(f"{i % 2},{i if i % 3 == 0 else 'ND'}\n" for i in range(30)))
    error = run("train", "a.csv", "--model", "m", status=2)
    assert "--missing" in error
    assert "--skip-bad" not in error


def test_a_file_with_no_header_takes_its_names_from_columns(run, train, shop):
    shop.write_csv("headed.tsv", separator="\t")
    shop.write_csv("bare", separator="\t", include_header=False)
    names = ["--columns", ",".join(shop.columns)]
    train("headed.tsv", model="headed")
    assert train("bare", *names)["rows"] == 600
    assert_array_equal(predicted(run, "bare", *names), bg.load("headed").predict(shop))
    assert json.loads(run("evaluate", "bare", *names, "--model", "m", "--json"))["rows"] == 600
    assert "--columns gives 2 names" in run("train", "bare", "--columns", "y,a", "--model", "n", status=2)
    assert "no columns" in run("train", write("a.vw", "1 | a\n"), *names, "--model", "n", status=2)


@pytest.mark.parametrize("save", ["write_csv", "write_parquet", "write_excel"])
def test_a_columns_name_is_never_a_pattern(run, train, shop, save):
    names = {"pay": "^pay$", "price": "^GSPC in $", "store": "^w.*$", "note": "a[1]", "y": "^y|z$"}
    table, model = shop.with_columns(a1=pl.col("price") % 2), bg.LinearModel(ignore="note")
    model.learn(table, "y", sample_weight="store")
    odd = table.to_pandas().rename(columns=names)
    {"write_csv": odd.to_csv, "write_parquet": odd.to_parquet, "write_excel": odd.to_excel}[save](
        name := "a." + {"write_csv": "csv", "write_parquet": "parquet", "write_excel": "xlsx"}[save],
        index=False,
    )
    summary = train(name, "--target", "^y|z$", "--weight", "^w.*$", "--ignore", "a[1]")
    assert (summary["number_columns"], summary["category_columns"]) == (["^GSPC in $", "a1"], ["^pay$"])
    assert predicted(run, name).to_numpy() == pytest.approx(model.predict(table))
    assert bg.LinearModel().learn(odd, "^y|z$").shape == (600,)


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_standard_output_gets_the_data_and_nothing_else(run, train, output):
    train(write("a.csv", "y,a\n1,u\n0,v\n"))
    assert run("predict", "a.csv", "--model", "m", "--output", output) == run(
        "predict", "a.csv", "--model", "m"
    )
    assert json.loads(run("export", "m", "--output", output))["categories"] == ["a"]
