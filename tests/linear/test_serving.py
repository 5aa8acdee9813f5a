"""One row at a time: from dicts, from lines, and on a pipe."""

import dataclasses
import datetime
import decimal
import os
import pickle
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bregman as bg

EXACT = {"rtol": 1e-14, "atol": 0}


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({}, "y"),
        ({"rate": 1e-4, "loss": "hinge", "categories": ["store"]}, "y"),
        ({"loss": "squared", "ignore": ["y"], "text": ["note"], "ngrams": 2}, "price"),
        ({"interactions": True, "bits": 4}, "y"),
        ({"classes": ["cash", "card", "crédit", "gift voucher"]}, "pay"),
    ],
)
def test_dicts_learn_and_predict_as_their_frame_does(shop, options, target):
    X, y = shop.drop(target), shop[target]
    whole, single = bg.LinearModel(**options), bg.LinearModel(**options)
    whole.learn(X[:20], y[:20])
    single.learn(X[:20], y[:20])
    weights = shop["store"].to_numpy() % 3
    before = [
        single.learn_one(row, label, sample_weight=weight)
        for row, label, weight in zip(X.to_dicts(), y, weights, strict=True)
    ]
    assert_allclose(before, whole.learn(X, y, sample_weight=weights), **EXACT)
    assert_allclose([single.predict_one(row) for row in shop.to_dicts()], whole.predict(X), **EXACT)
    assert (single.rows, single.classes) == (whole.rows, whole.classes)
    assert single.top_features(1)[0][1] == whole.top_features(1)[0][1]


def test_a_new_model_takes_columns_and_classes_as_they_come():
    rows = [{"a": "u"}, {"a": "v", "n": None}, {"n": 2.0, "a": "u"}, {"n": 1}, {"b": "w", "a": "v"}] * 8
    y = ["no", "no", "yes", "maybe", "yes"] * 8
    whole, single = bg.LinearModel(), bg.LinearModel()
    whole.learn(pl.DataFrame(rows), y)
    for row, label in zip(rows, y, strict=True):
        single.predict_one(row)
        single.learn_one(row, label)
    assert_allclose([single.predict_one(row) for row in rows], whole.predict(rows), atol=1e-12)
    assert dict(single.top_features()) == pytest.approx(dict(whole.top_features()))


def test_a_cell_of_any_type_is_the_feature_that_a_frame_has():
    moment = datetime.datetime(2024, 1, 31, 9, 30, 0, 250_000)
    cells = [17, 17.0, np.int32(17), 0.5, 1e-5, 1e16, True, np.bool_(False), " New York ", "a\0b", "x" * 5000]
    cells += [moment, moment.date(), moment.time(), pd.Timestamp(moment), datetime.timedelta(days=1), b"raw"]
    cells += [np.datetime64("2024-02-01"), decimal.Decimal("2.5")]
    for cell in cells:
        frame = pl.DataFrame({"c": np.array([cell]) if isinstance(cell, np.datetime64) else [cell], "n": [3]})
        model = bg.LinearModel(categories=["c"], bits=12)
        model.learn(frame, [1], passes=3)
        expected, absent = model.predict(frame)[0], model.predict_one({"c": None, "n": 3})
        assert expected > absent
        for number in (3, 3.0, "3", np.float32(3), decimal.Decimal(3), " 3e0"):
            assert model.predict_one({"c": cell, "n": number}) == pytest.approx(expected, rel=1e-14), cell
    empty = model.predict_one({"c": None, "n": None})
    for nothing in (np.nan, "", "NA", pd.NA, pd.NaT):
        assert model.predict_one({"c": nothing, "n": nothing}) == pytest.approx(empty, rel=1e-14)


LINES = [
    "1 2 0.5 'tag |user u1 age:31 |item:0.5 i1 city:paris",
    "-1 |user u2 age:58 |junk j |item i2 i2\n",
    "1 |user u1 |item i2 " + " ".join(f"w{i}" for i in range(900)),
    "-1 |",
]


@pytest.mark.parametrize(
    ("lines", "flags", "options"),
    [
        (LINES, [], {}),
        (
            LINES,
            ["--interact", "user,item", "--ignore", "junk"],
            {"interactions": [("user", "item")], "ignore": "junk"},
        ),
        (["1 1:0.5 7:2 # a|b", "-1 qid:3 2:1 7:-1\r\n", "1"], ["--loss", "squared"], {"loss": "squared"}),
    ],
)
def test_lines_learn_and_predict_as_their_file_does(run, train, lines, flags, options):
    Path("data").write_text("".join(line.rstrip() + "\n" for line in lines * 5))
    train("data", *flags)
    expected = pl.read_csv(run("predict", "data", "--model", "m").encode())["prediction"][: len(lines)]
    single = bg.LinearModel(**options)
    for line in lines * 5:
        single.learn_one(line)
    for model in (single, bg.load("m")):
        assert_allclose([model.predict_one(line) for line in lines], expected, **EXACT)
    assert single.top_features(3) == bg.load("m").top_features(3)


def test_a_label_may_come_apart_from_its_line():
    first, second = bg.LinearModel(), bg.LinearModel()
    for label in (1, 0, 1):
        assert first.learn_one(f"{label} 3 |a x") == second.learn_one("|a x", label, sample_weight=3)


@pytest.mark.parametrize(
    ("row", "y", "message"),
    [
        ({"a": "u", "n": np.inf}, 1, "column 'n': 'inf' is infinite"),
        ({"a": "u", "n": "cheap"}, 1, "'cheap' is not a number"),
        ({"a": ["u"], "n": 1}, 1, "name it as text"),
        ({"a": "u", "n": 1, "new": 2}, 0.5, "squared loss"),
        ({"a": "u", "n": 1}, None, "no label"),
        ({"other": 1}, 1, "lacks 'n', 'a'"),
        ({}, 1, "empty"),
        ([1, 2], 1, "a dict or a line"),
        ("1 | a", 1, "named columns"),
    ],
)
def test_a_bad_dict_is_refused_with_the_state_unchanged(row, y, message):
    model = bg.LinearModel()
    model.learn({"a": ["u", "v"], "n": [1, 2]}, [0, 1])
    before = pickle.dumps(model)
    with pytest.raises(bg.BregmanError, match=message):
        model.learn_one(row, y)
    assert pickle.dumps(model) == before
    with pytest.raises(bg.BregmanError, match="The row lacks 'n'"):
        model.predict_one({"a": "u", "m": 1})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 |u x:1e999", "is infinite"),
        ("1 -2 |u x", "zero or positive"),
        ("|u x", "no label"),
        ("1 |u x\n1 |u y", "several lines"),
        (" ", "empty"),
        ("2 1 0.5 |u x", "initial score"),
        ("1 3:1", "namespace 'u', but the line has only numbered features"),
        ({"u": "x"}, "namespace 'u' and knows no column names"),
    ],
)
def test_a_bad_line_is_refused_with_the_state_unchanged(line, message):
    model = bg.LinearModel(classes=[0, 1, 2])
    model.learn_one("0 |u x")
    before = pickle.dumps(model)
    with pytest.raises(bg.BregmanError, match=message):
        model.learn_one(line)
    assert pickle.dumps(model) == before


def as_released(model):
    """The model as format version 1 would have kept it, with no word of its namespaces."""
    saved = model.__getstate__()
    del saved.header["schema"]["namespaces"]
    saved.header["schema"]["width"] = 0
    other = bg.LinearModel()
    other.__setstate__(dataclasses.replace(saved, version=1))
    return other


@pytest.mark.parametrize("reopen", [lambda model: pickle.loads(pickle.dumps(model)), as_released])
def test_input_that_cannot_meet_the_features_is_refused(run, train, reopen):
    def trained(text):
        Path("a.vw").write_text(text * 20)
        Path("m").unlink(missing_ok=True)
        train("a.vw")
        return reopen(bg.load("m"))

    X = sparse.csr_array([[0, 2.0, 0]])
    model = trained("1 |f 1:2\n-1 |f 2:1\n")
    calls = [lambda: model.predict(X), lambda: model.learn(X, [1]), lambda: model.evaluate(X.toarray(), [1])]
    for call in [
        *calls,
        model.coefficients,
        lambda: model.predict_one("|g 1:2"),
        lambda: model.predict_one("1:2"),
    ]:
        with pytest.raises(bg.BregmanError, match="namespace 'f'"):
            call()
    for name, text in [("b.vw", "|g 1:2\n"), ("b.svm", "1 1:2\n")]:
        Path(name).write_text(text)
        assert "namespace 'f'" in run("predict", name, "--model", "m", status=2)

    model = trained("1 | spam\n-1 | ham\n")
    with pytest.raises(bg.BregmanError, match="named features"):
        model.predict(X)

    model = trained("1 | 1:2\n-1 | 2:1\n")
    assert model.predict(X) == pytest.approx([model.predict_one("| 1:2")])
    assert np.sign(model.coefficients()[0]).tolist() == [0, 1, -1]
    with pytest.raises(bg.BregmanError, match="only the Vowpal Wabbit namespace 'f'"):
        model.predict_one("|f 1:2")

    model = trained("1 | 1:2 |f a\n-1 | 2:1 |f b\n")
    with pytest.raises(bg.BregmanError, match="namespace 'f'"):
        model.predict(X)


def test_a_namespace_that_the_model_lacks_is_noted(notes):
    Path("a.vw").write_text("1 |u a\n-1 |u b\n")
    Path("b.vw").write_text("|u a |item x\n")
    notes("train", "a.vw", "--model", "m")
    assert "namespace 'item', which the model has not" in notes("predict", "b.vw", "--model", "m")


def test_threads_may_predict_at_once(shop):
    model = bg.LinearModel()
    model.learn(shop, "y")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: [model.predict_one(row) for row in shop.to_dicts()], range(8)))
    assert_allclose(found, [model.predict(shop)] * 8, **EXACT)


@pytest.mark.skipif(sys.platform == "win32", reason="select needs sockets there")
@pytest.mark.parametrize(
    ("header", "lines"), [(b"", ["| a:1 b:2", "| b", "| café"]), (b"c,n\n", ["Total,1", "café,2", "u,"])]
)
def test_a_pipe_gets_each_answer_before_it_sends_the_next_line(tmp_path, header, lines):
    rows = [{"c": "Total", "n": 1}, {"c": "café", "n": 2}, {"c": "u", "n": None}] if header else lines
    model = bg.LinearModel()
    for label, row in enumerate(rows):
        model.learn_one(row, label % 2)
    model.save(tmp_path / "m")
    command = [sys.executable, "-m", "bregman", "predict", "-", "--model", tmp_path / "m"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        job.stdin.write(header)
        for line, row in zip(lines, rows, strict=True):
            job.stdin.write(line.encode() + b"\n")
            assert select.select([job.stdout], [], [], 120)[0], f"no answer to {line!r}"
            answer = os.read(job.stdout.fileno(), 999).splitlines()[-1].split(b",")[0]
            assert float(answer) == pytest.approx(model.predict_one(row), rel=1e-14)
        job.stdin.close()
        assert job.wait(60) == 0


@pytest.mark.parametrize("first", [0, 3])
def test_each_line_on_a_pipe_gets_its_own_answer(run, monkeypatch, first):
    model = bg.LinearModel()
    model.learn({"c": ["u", "a, b"], "n": [1, 2]}, [0, 1])
    model.save("m")
    lines = ["u,1"] * first + ['"open,1', "u,1", '"a, b",2', 'shut",2', "u,1", 'u,"2']

    def piped(*words, status=0):
        reading, writing = os.pipe()
        os.write(writing, "\n".join(["c,n", *lines, ""]).encode())
        os.close(writing)
        with open(reading) as pipe:
            monkeypatch.setattr(sys, "stdin", pipe)
            return run("predict", "-", "--model", "m", *words, status=status)

    assert f"line {first + 2}: a quotation mark is not closed" in piped(status=2)
    u, both, shut = model.predict({"c": ["u", "a, b", 'shut"'], "n": [1, 2, 2]})
    expected = [u] * first + [np.nan, u, both, shut, u, np.nan]
    assert_allclose(pl.read_csv(piped("--skip-bad").encode())["prediction"], expected)
