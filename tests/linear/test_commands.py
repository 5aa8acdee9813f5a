import gzip
import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import bregman as bg
from bregman.io.read import write_table
from bregman.linear import outputs
from bregman.linear.readers import columnar

pytestmark = pytest.mark.slow


def write(name, content):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def content_of(name):
    with open(name, "rb") as file:
        return file.read()


@pytest.mark.parametrize(
    ("file", "options", "slack"),
    [
        ("adult.csv.gz", ["--target", "income"], 1.02),
        ("a9a.libsvm.gz", [], 1.02),
        ("rcv1-small.vw.gz", [], 1.02),
        ("open-bandit-men.csv.gz", ["--target", "click"], 1.05),
    ],
)
def test_the_default_is_close_to_the_best_peer(train, streams, best_peer, file, options, slack):
    assert train(streams / file, *options)["loss"] < slack * best_peer[file]


def test_the_summary_is_that_of_the_library(run, train, shop, log_loss):
    shop = shop.with_columns(w=pl.col("store") / 4, y=pl.col("y").replace_strict({0: "no", 1: "yes"}))
    shop.write_csv("shop.csv")
    model = bg.LinearModel(categories=["store"], interactions=[("pay", "store")], ignore=["note"], l1=0.1)
    p, y = model.learn(shop.drop("w"), "y", sample_weight=shop["w"], passes=2), shop["y"] == "yes"
    options = [
        "--category",
        "store",
        "--interact",
        "store,pay",
        "--ignore",
        "note",
        "--l1",
        0.1,
        "--weight",
        "w",
    ]
    summary = train("shop.csv", "--passes", 2, *options)
    assert (summary["rows"], summary["total_rows"], summary["positive"]) == (600, 1200, "yes")
    assert summary["loss"] == pytest.approx(np.average(-np.log(np.where(y, p, 1 - p)), weights=shop["w"]))
    assert summary["auc"] == pytest.approx(roc_auc_score(y, p, sample_weight=shop["w"]), abs=1e-4)
    assert_array_equal(bg.load("m").predict(shop), model.predict(shop))
    shown = run("train", "shop.csv", "--model", "m")
    assert "Positive class             'yes'" in shown
    assert "pay=card" in shown
    assert "'w'" not in shown
    assert json.loads(run("inspect", "m", "--json"))["number_columns"] == ["price"]


def parquet(table):
    table.write_parquet(content := io.BytesIO())
    return content.getvalue()


def workbook(table):
    table.write_excel(content := io.BytesIO())
    return content.getvalue()


SAVED_AS = {
    "tsv": lambda t: t.write_csv(separator="\t"),
    "gzip": lambda t: gzip.compress(t.write_csv().encode()),
    "semicolons": lambda t: t.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n").encode(
        "cp1252"
    ),
    "utf-16": lambda t: t.write_csv(quote_style="always").encode("utf-16"),
    "titled": lambda t: "\ufeffReturns, 2024\n\n" + t.write_csv().replace("\n", "\n\n,,,,\n").rstrip(),
    "index": lambda t: t.to_pandas().replace("", np.nan).astype({"store": float}).to_csv(na_rep="N/A"),
    "thousands": lambda t: t.with_columns(price=pl.Series([f"${p:,}" for p in t["price"]])).write_csv(),
    "joined": lambda t: t[:300].write_csv() + t[300:].write_csv(),
    "booleans": lambda t: t.cast({"y": pl.Boolean}).rename({"y": " Y "}).write_csv(),
    "parquet": parquet,
    "packed parquet": lambda t: gzip.compress(parquet(t.cast({"y": pl.Boolean}))),
    "workbook": workbook,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_gives_the_frames_model(train, shop, form, monkeypatch):
    monkeypatch.setattr(columnar, "_BATCH_CELLS", 1000)
    model = bg.LinearModel(categories=["store"])
    model.learn(shop, "y")
    assert train(write("data", SAVED_AS[form](shop)), "--category", "store")["rows"] == 600
    assert_array_equal(bg.load("m").predict(shop), model.predict(shop))


@pytest.mark.parametrize("loss", ["squared", "pinball", "hinge"])
def test_sparse_files_give_the_matrixs_model(run, train, sample, loss):
    X, y = sample[0].round(3), 2 * sample[1] - 1
    rows = [" ".join(f"{j}:{x}" for j, x in enumerate(row) if x) for row in X]
    model = bg.LinearModel(loss=loss)
    p = model.learn(X, y)
    expected = {"squared": (p - y) ** 2, "pinball": abs(p - y) / 2, "hinge": np.maximum(1 - p * y, 0)}[loss]
    for name, bar in [("libsvm", ""), ("vw", "| ")]:
        write("data", "".join(f"{label} {bar}{row}\n" for label, row in zip(y, rows, strict=True)))
        assert train("data", "--loss", loss, model=name)["loss"] == pytest.approx(expected.mean())
        printed = pl.read_csv(run("predict", "data", "--model", name).encode())
        assert_array_equal(printed["prediction"], model.predict(X))
    assert_array_equal(bg.load("libsvm").coefficients()[0], model.coefficients()[0])


def test_namespaces_tags_and_initial_scores(run, train):
    write("a.vw", "1 |u a |i x |junk j\n-1 |u a |i y\n-1 |u b |i x\n1 |u b |i y\n 'no_label |u b\n" * 50)
    assert train("a.vw", "--interact", "u,i", "--ignore", "junk")["unlabelled"] == 50
    names = dict(bg.load("m").top_features(99))
    assert names["i^x & u^a"] > 1
    assert "junk^j" not in names
    write("b.vw", "'=cmd |u a |i x\n1 1 2 |u a |i x\n")
    table = pl.read_csv(run("predict", "b.vw", "--model", "m").encode())
    assert table["tag"].to_list() == ["'=cmd", None]
    assert np.diff(np.log(1 / table["prediction"].to_numpy() - 1)) == pytest.approx([-2])


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_several_classes_and_each_kind_of_output(run, train, shop, name, monkeypatch):
    monkeypatch.setattr(outputs, "_PART_CELLS", 1)
    shop = shop.with_columns(hint=pl.col("pay").str.slice(2, 1))
    shop = pl.concat([shop[:300].filter(pl.col("pay") != "cash"), shop[300:]])
    shop[:200].write_csv("a.csv")
    shop[200:].write_csv("b.csv")
    model = bg.LinearModel()
    p, own = model.learn(shop, "pay"), shop["pay"].to_numpy()[:, None] == np.array(model.classes)
    summary = train("a.csv", "b.csv", "--target", "pay")
    assert summary["loss"] == pytest.approx(-np.log(p[own]).mean())
    assert summary["auc"] > 0.95
    before = content_of("m")
    run("predict", "a.csv", "b.csv", "--model", "m", "--output", name)
    table = pl.read_parquet(name) if "parquet" in name else pl.read_csv(name, separator=",\t"["tsv" in name])
    assert table["prediction"].equals(shop["pay"])
    assert_allclose(table.select(f"probability_{label}" for label in model.classes), model.predict(shop))
    assert content_of("m") == before


GOOD = {"csv": "y,a,b\n" + "1,1.5,u\n0,2.5,v\n" * 3, "libsvm": "1 1:1\n0 2:1\n" * 3 + "\n"}
GOOD["vw"] = "1 | a\n0 | b\n" * 3 + "\n"


@pytest.mark.parametrize(
    ("form", "line", "message"),
    [
        ("csv", "1,inf,u", "column 'a': 'inf' is infinite"),
        ("csv", "1,1e200,u", "'1e200' is larger than"),
        ("csv", "1,oops,u", "'oops' is not a number"),
        ("csv", "1,2", "has 2 cells, but the header has 3"),
        ("csv", "1,2,u,v", "has 4 cells"),
        ("csv", '1,2,"u', "quotation mark"),
        ("csv", "oops,2,u", "'oops' is text"),
        ("csv", "0.5,2,u", "squared loss"),
        ("libsvm", "1 2:-inf", "'2:-inf' is infinite"),
        ("libsvm", "1 2:1e999", "is infinite"),
        ("vw", "1 | x:1.5kg", "no number after its colon"),
        ("vw", "1 | x:-Infinity", "is infinite"),
        ("csv", "1,2,u,", "has 4 cells"),
        ("libsvm", "1 2:x", "no number after its colon"),
        ("libsvm", "1 -2:1", "not a feature"),
        ("libsvm", "1 2", "not a feature"),
        ("libsvm", "1,2 2:1", "not a label"),
        ("vw", "1 a b", "has no bar"),
        ("vw", "1 |a:1e30 x:1e30", "larger than"),
        ("vw", "1 | x:", "no number"),
        ("vw", "1 -2 | x", "zero or positive"),
        ("vw", "1 1 1 1 | x", "does not fit before the bar"),
    ],
)
def test_a_bad_line_stops_the_run_or_is_counted(run, train, form, line, message):
    good = write(f"good.{form}", GOOD[form])
    bad = write(f"bad.{form}", GOOD[form] + line + "\n" + "\n".join(GOOD[form].split("\n")[1:3]))
    train(good, "--rate", 0.1)
    before = content_of("m")
    error = run("train", good, bad, "--model", "m", status=2)
    assert f"{bad}, line 8" in error
    assert message in error
    assert content_of("m") == before
    summary = train(bad, "--skip-bad")
    assert (summary["rows"], summary["skipped"]) == (8, 1)


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, workbook])
def test_a_spoilt_number_or_a_total_is_not_learnt(run, train, notes, shop, save):
    spoilt = shop.with_columns(shop["price"].cast(pl.String).scatter(3, "about 5"))
    assert "5, column 'price': 'about 5'" in run("train", write("a", save(spoilt)), "--model", "m", status=2)
    total = shop.select(pay=pl.lit("Total"), price=pl.sum("price"), store=None, note=None, y=pl.sum("y"))
    write("b", save(pl.concat([shop, total])))
    assert "602: skipped 'Total' below the data" in notes("train", "b", "--model", "m")
    assert train("b")["classes"] == [0, 1]


def test_parquet_regression_with_weights_and_gaps(run, train, shop):
    shop = shop.with_columns(
        shop["price"].clone().scatter(0, None), shop["store"].cast(float).scatter(1, np.inf)
    )
    options = [write("a", parquet(shop)), "--target", "price", "--weight", "y", "--loss", "squared"]
    assert "a, row 2, column 'store'" in run("train", *options, "--model", "m", status=2)
    summary = train(*options, "--skip-bad")
    assert (summary["rows"], summary["unlabelled"], summary["skipped"]) == (598, 1, 1)
    model = bg.LinearModel(loss="squared")
    model.learn(shop[2:].drop("y"), "price", sample_weight=shop["y"][2:])
    assert_array_equal(bg.load("m").predict(shop[2:]), model.predict(shop[2:]))


def test_a_skipped_line_keeps_its_place_in_the_output(run, train):
    train(write("a.csv", GOOD["csv"]))
    write("b.csv", "b,a\nu,1\nu,inf\nv,2\n")
    assert "b.csv, line 3" in run("predict", "b.csv", "--model", "m", "--output", "out.csv", status=2)
    assert not [name for name in os.listdir() if "out" in name]
    run("predict", "b.csv", "--model", "m", "--output", "out.csv", "--skip-bad")
    assert pl.read_csv("out.csv")["prediction"].is_nan().to_list() == [False, True, False]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train a.csv --model m --loss hinge", "--loss cannot change"),
        ("train a.csv --model m --target z", "no column 'z'"),
        ("train a.csv gone.csv --model m", "Cannot read gone.csv"),
        ("train - --model m --passes 2", "only once"),
        ("train a.csv --model a.csv", "would overwrite"),
        ("train a.vw --model m", "learnt from named columns"),
        ("train empty.csv --model m", "nothing to learn"),
        ("train a.vw --model new --category a", "no named columns"),
        ("train doubt.csv --model new", "--decimal"),
        ("predict a.csv --model m --output m", "would overwrite"),
        ("predict a.csv --model a.vw", "not a state or model"),
    ],
)
def test_misuse_is_refused(run, train, words, message):
    train(write("a.csv", GOOD["csv"]))
    write("a.vw", GOOD["vw"])
    write("empty.csv", "y,a,b\n")
    write("doubt.csv", 'y,a\n1,"1,234"\n0,"2,345"\n')
    before = content_of("m")
    assert message in run(*words.split(), status=2)
    assert content_of("m") == before
    assert not os.path.exists("new")


def predicted(run, name):
    return pl.read_csv(run("predict", name, "--model", "m").encode())["prediction"]


def lower_workbook(table):
    table.write_excel(content := io.BytesIO(), position="A4")
    return content.getvalue()


@pytest.mark.parametrize("columns", [["price", "pay"], ["price"], ["pay"]])
@pytest.mark.parametrize(
    "save",
    [
        pl.DataFrame.write_csv,
        lambda t: t.write_csv(separator="\t", line_terminator="\r\n"),
        lambda t: t.to_pandas().to_csv(index=False),
        parquet,
        workbook,
        lower_workbook,
    ],
)
def test_an_empty_row_keeps_its_place_in_the_predictions(run, shop, columns, save):
    model = bg.LinearModel()
    model.learn(shop[columns], shop["y"])
    model.save("m")
    table = shop.select(pl.col(columns).gather(pl.Series([None, None, 0, None, 1, 2, None])))
    # A sheet ends at its last value.
    table = table[:-1] if save in (workbook, lower_workbook) else table
    assert_allclose(predicted(run, write("data", save(table))), model.predict(table))


def test_a_blank_line_among_several_columns_is_no_row(run, train):
    train(write("a.csv", GOOD["csv"]))
    assert len(predicted(run, write("b.csv", "a,b\n\n,\n1,u\n\n2,v\n\n"))) == 3
    write("c.csv", "a,b\n,\n\n1,u\ninf,v\n")
    assert "c.csv, line 5" in run("predict", "c.csv", "--model", "m", status=2)


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, parquet, workbook])
@pytest.mark.parametrize("classes", [["none", "mild", "severe"], ["-", "+"], [1, 2, "NA"]])
def test_a_declared_or_known_class_is_never_a_missing_label(train, shop, save, classes):
    labels = [str(classes[store % len(classes)]) for store in shop["store"]]
    table = shop.with_columns(y=pl.Series(["?", None, *labels[2:]]))
    write("data", save(table))
    model = bg.LinearModel(classes=classes)
    model.learn(table[2:], "y")
    summary = train("data", "--classes=" + ",".join(map(str, classes)))
    assert (summary["rows"], summary["unlabelled"], summary["classes"]) == (598, 2, classes)
    assert_array_equal(bg.load("m").predict(shop), model.predict(shop))
    model = bg.LinearModel()
    model.learn(shop[:3].with_columns(y=pl.Series(list(map(str, classes * 2))[::-1][:3])), "y")
    model.save("known")
    assert train("data", model="known")["rows"] == 598


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, parquet, workbook])
@pytest.mark.parametrize("classes", [[0, 1], [-1, 1], ["U", "V"]])
def test_a_class_is_kept_where_its_spelling_is_given_to_missing(train, shop, save, classes):
    code, model = classes[0], bg.LinearModel(classes=classes)
    table = shop.select("price", y=pl.Series(classes).gather(shop["y"]))
    cells = pl.Series(classes).gather(shop["store"] % 2)
    model.learn(table.with_columns(kind=cells.replace(code, None)), "y")
    write("data", save(table := table.with_columns(kind=cells)))
    assert train("data", f"--missing={code}", "--classes={},{}".format(*classes))["rows"] == 600
    expected = model.evaluate(table.with_columns(kind=cells.replace(code, None)), "y")
    assert bg.load("m").evaluate(table, "y") == expected


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, parquet, workbook])
def test_a_note_counts_the_spellings_taken_for_no_label(notes, save):
    write("data", save(pl.DataFrame({"a": range(9), "y": ["mild", "NA", "bad", "NA"] * 2 + [None]})))
    said = notes("train", "data", "--model", "m", "--passes", 2)
    assert said.count("no label") == 1
    assert "Took 'NA' for \"no label\" in 4 rows" in said
    assert "--classes" in said


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("y,w,a,z", "--target z", "still has that column"),
        ("y,w,a,z", "--weight z", "still has that column"),
        ("y,w,a,z", "--target w --weight y", "still has that column"),
        ("z,w,a,b", "--target a", "learnt from as a feature"),
        ("y,z,a,b", "--weight A", "learnt from as a feature"),
        ("z,w,a,late", "--target late", "ignored as a feature"),
    ],
)
def test_a_model_keeps_its_target_and_weight(run, train, header, options, message):
    rows = "\n1,1,1,0\n0,1,0,1\n"
    train(write("a.csv", "y,w,a,late" + rows), "--weight", "w", "--ignore", "late")
    before = content_of("m")
    assert message in run("train", write("b.csv", header + rows), "--model", "m", *options.split(), status=2)
    assert content_of("m") == before


def test_the_target_is_remembered_from_python_and_may_be_renamed(train, notes, shop):
    shop = shop.rename({"y": "click", "store": "w"})
    model = bg.LinearModel()
    model.learn(shop, "click", sample_weight="w")
    model.save("m")
    train(write("a.csv", shop.write_csv()))
    write("b.csv", shop.rename({"click": "clicked"}).write_csv())
    assert "a new name of 'click'" in notes("train", "b.csv", "--model", "m", "--target", "clicked")
    assert train("b.csv")["target"] == "clicked"
    expected = bg.LinearModel()
    expected.learn(shop.drop("click", "w"), shop["click"], sample_weight=shop["w"], passes=4)
    assert_array_equal(bg.load("m").predict(shop), expected.predict(shop))


def test_what_a_vowpal_wabbit_file_cannot_use_is_refused(run):
    write("a.vw", "1 |u a |junk:2 j\n2 |user b\n3 |u c\n")
    for option in ("--ignore use", "--interact u,use"):
        assert "no namespace 'use'" in run("train", "a.vw", "--model", "m", *option.split(), status=2)
    run("train", "a.vw", "--model", "m", "--ignore", "junk")
    write("b.vw", "1 |u a\n2 1 0.5 |u b\n")
    for command in ("train", "predict"):
        assert "b.vw, line 2 has an initial score" in run(command, "b.vw", "--model", "m", status=2)


def test_train_and_inspect_give_one_thing_one_key(run, train):
    train(write("a.csv", GOOD["csv"]))
    trained, held = train("a.csv"), json.loads(run("inspect", "m", "--json"))
    shared = {"loss_name": "logistic", "rate": None, "bits": 20, "total_rows": 12, "classes": [0, 1]}
    shared |= {"positive": 1, "target": "y", "weight": None}
    shared |= {"number_columns": ["a"], "category_columns": ["b"]}
    assert {key: value for key, value in held.items() if key in trained} == shared
    assert {key: trained[key] for key in shared} == shared
    assert trained["rows"] == 6


@pytest.mark.parametrize(
    ("labels", "classes"), [(("-1", "+1"), (-1, 1)), (("0.0", "1.0"), (0, 1)), (("01", "02"), ("01", "02"))]
)
def test_labels_that_are_plain_whole_numbers_are_numbers(train, labels, classes):
    train(write("a.csv", "a,y\n1,{}\n2,{}\n".format(*labels)))
    assert repr(bg.load("m").classes) == repr(classes)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_and_its_own_csv_have_the_same_features(train, library):
    stamps = pd.Series(
        pd.to_datetime(["2024-01-01", "2024-01-02 03:04:50.25", "2024-01-03 10:00"], format="ISO8601")
    )
    table = pd.DataFrame({"y": [0, 1, 1], "flag": [True, False, True], "day": stamps.dt.normalize()})
    table = table.assign(stamp=stamps, date=stamps.dt.date, time=stamps.dt.time)
    table = table.assign(
        zoned=stamps.dt.tz_localize("Europe/Paris"), fine=stamps.dt.as_unit("ns") + pd.Timedelta(1)
    )
    if library == "pandas":
        table = table.assign(month=stamps.dt.to_period("M"))
        table.to_csv("a.csv", index=False)
    else:
        table = pl.from_pandas(table)
        table.write_csv("a.csv")
    model = bg.LinearModel(categories=["flag"])
    model.learn(table, "y")
    train("a.csv", "--category", "flag")
    found = dict(bg.load("m").top_features(99))
    assert found == dict(model.top_features(99))
    assert {"flag=1", "day=2024-01-02", "stamp=2024-01-01", "time=03:04:50.25"} < found.keys()


def test_ctrl_c_saves_a_model_that_resumes_as_if_unbroken(train, adult):
    adult[:5000].write_csv("a.csv")
    train("a.csv", "--target", "income", model="whole")
    lines = adult[:5000].write_csv().encode().splitlines(keepends=True)
    # The child says when it has learnt something, and its input then stays open.
    script = (
        "import sys; from bregman.cli import main; from bregman.linear import streaming as s; count = s._count;"
        "s._count = lambda *a: (count(*a), print('learnt', file=sys.stderr, flush=True)); sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "train", "-", "--target", "income", "--model", "m", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | {"PYTHONHASHSEED": "77"}, **pipes) as job:
        job.stdin.write(b"".join(lines[:3001]))
        job.stdin.flush()
        assert b"learnt\n" in job.stderr
        job.send_signal(signal.SIGINT)
        assert job.wait(60) == 130
        done = json.loads(job.stdout.read())["rows"]
        assert f"standard input, line {done + 1}." in job.stderr.read().decode()
    train(write("rest.csv", b"".join([lines[0], *lines[done + 1 :]])))
    assert_array_equal(bg.load("m").predict(adult), bg.load("whole").predict(adult))


def sheet(*rows):
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        page = book.add_worksheet()
        for line, row in enumerate(rows):
            page.write_row(line, 0, row)
    return content.getvalue()


@pytest.mark.parametrize("below", [[["Source: our CRM"]], [[], ["Total", 9], ["* in euros"]]])
@pytest.mark.parametrize("rows", [[(1.5, "u")], [(1.5, "u"), (None, None), (2.5, "v")]])
def test_what_is_below_a_sheets_data_gets_no_prediction(run, train, rows, below):
    train(write("a.csv", GOOD["csv"]))
    expected = bg.load("m").predict(pl.DataFrame(rows, ["a", "b"], orient="row"))
    assert_array_equal(predicted(run, write("b", sheet(["a", "b"], *rows, *below))), expected)


@pytest.mark.parametrize("style", [None, "%.2f", "%.3f", "%.1e"])
def test_labels_with_a_decimal_comma_are_the_same_classes(train, shop, style):
    text = shop.select("pay", pl.col("y").cast(float)).to_pandas()
    write("b.csv", text.to_csv(sep=";", decimal=",", index=False, float_format=style))
    train(write("a.csv", shop.select("pay", "y").write_csv()))
    assert train("b.csv")["classes"] == [0, 1]
    model = bg.LinearModel()
    model.learn(shop.select("pay"), shop["y"], passes=2)
    assert_array_equal(bg.load("m").predict(shop), model.predict(shop))


def test_a_comma_in_a_label_is_a_decimal_mark_only_where_it_can_be(run, train):
    assert train(write("a.csv", "a;y\nu;1,0\nv;0,0\n"), model="whole")["classes"] == [0, 1]
    assert "squared loss" in run("train", write("b.csv", "a;y\nu;1,0\nv;0,5\n"), "--model", "m", status=2)
    assert train(write("c.csv", 'a,y\n1.5,"1,000"\n2.5,"1,2"\n'))["classes"] == ["1,000", "1,2"]
    model = bg.LinearModel()
    model.learn(np.eye(4), [0, 1, "1,0", "0,00"])
    assert model.classes == (0, 1)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet"])
def test_text_that_bregman_wrote_is_read_back_as_it_was(run, train, name):
    keys = [
        "-EU",
        "'-EU",
        "=x",
        "@a long name, quoted",
        "+Europe-and-Asia",
        " a",
        "b ",
        "'b",
        "-",
        "'-5",
        "-5",
    ]
    table = pl.DataFrame({"first": keys, "y": keys[:8] + keys[:3], "last": keys[::-1]})
    write_table(table, name)
    model = bg.LinearModel(bits=12)
    model.learn(table, "y")
    assert train(name, "--bits", 12)["classes"] == sorted((key.strip() for key in keys[:8]), key=str.casefold)
    assert {"first=-EU", "first='-EU", "last=b", "last='b"} < dict(model.top_features(99)).keys()
    assert_array_equal(bg.load("m").predict(table), model.predict(table))
    printed = pl.read_csv(run("predict", name, "--model", "m").encode())
    assert_array_equal(printed.drop("prediction"), model.predict(table))


def test_escaped_cells_of_a_number_column_are_numbers_or_missing(run, train):
    train(write("a.csv", "y,a\n1,1.5\n0,'-\n0,'--\n"))
    expected = bg.load("m").predict(pl.DataFrame({"a": [2, 5, None, -1000]}))
    assert_array_equal(predicted(run, write("b.csv", "a\n2\n'+5\n'-\n'-1e3\n")), expected)


def test_an_apostrophe_stays_at_the_end_of_a_windows_line(train):
    assert train(write("a.csv", "a,y\r\n1,'tis\r\n2,tis\r\n"))["classes"] == ["'tis", "tis"]


@pytest.mark.parametrize("option", ["Ver", "v*"])
def test_a_sheets_categories_stay_text(run, train, option):
    table = pl.DataFrame({"ver": ["1.10", "1.1", "1,234"] * 5, "y": [1, 0, 0] * 5})
    model = bg.LinearModel()
    model.learn(table, "y")
    expected = model.predict(table)
    assert expected[0] > 0.5 > expected[1]
    train(write("a", workbook(table)), "--category", option)
    assert_array_equal(predicted(run, "a"), expected)
    model.save("m")
    assert_array_equal(predicted(run, "a"), expected)


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, parquet, workbook])
def test_booleans_are_numbers_in_every_format(run, train, shop, save):
    table = shop.select("price", card=pl.col("pay") == "card", y=pl.col("y") > 0, w=pl.col("store") > 2)
    table = table.with_columns(table["card"].scatter(3, None))
    model = bg.LinearModel(loss="squared")
    model.learn(table.cast(pl.Float64), "y", sample_weight="w")
    train(write("a", save(table)), "--loss", "squared", "--weight", "w")
    assert_array_equal(predicted(run, "a"), model.predict(table))


@pytest.mark.parametrize("text", ["y;a\n1;1,030\n0;987\n", "y\ta\n1\t1.030\n0\t987\n"])
def test_a_mark_that_may_part_thousands_is_refused(run, text):
    assert "030' has two readings" in run("train", write("a.csv", text), "--model", "m", status=2)


def test_a_comma_between_semicolons_is_otherwise_a_decimal_mark(train, notes):
    assert "decimal comma" in notes("train", write("a.csv", "y;a\n1;1,030\n0;2,500\n"), "--model", "usual")
    train(write("b.csv", "y,a\n1,1.030\n0,2.500\n"))
    assert content_of("usual") == content_of("m")


def test_one_row_is_not_plural(notes):
    notes("train", write("a.csv", "y,a\n1,u\n"), "--model", "m")
    assert "Predicted 1 row." in notes("predict", "a.csv", "--model", "m")
    assert "Predicted 2 rows." in notes("predict", "a.csv", "a.csv", "--model", "m")
    assert "learnt from 1 row." in notes("train", "a.csv", "--model", "m")
