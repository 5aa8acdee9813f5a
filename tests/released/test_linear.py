"""The linear models and scikit-learn estimators that the releases stored predict as they did, and go on."""

import json

import numpy as np
import polars as pl
import pytest
from pins import noise, only, read
from scipy import sparse

import bregman as bg
from bregman.cli import main
from bregman.sklearn import ConvexRegressor, OnlineClassifier, OnlineRegressor

N = 30
X = np.where(noise(1, N, 4) > -0.5, noise(2, N, 4) * [1, 2, 0.5, 4], 0)
VALUE = (X @ [1, -0.5, 2, 0] + noise(3, N) / 2 + 0.3).round(3)
BINARY, THREE = (VALUE > 0).astype(int), np.array(["low", "mid", "high"])[np.digitize(VALUE, [-0.5, 1])]
WEIGHT = 1 + np.arange(N) % 3 / 2
TABLE = pl.DataFrame(
    {
        "site": [["news", "shop", "café", None][t % 4] for t in range(N)],
        "ad": [f"ad{t % 3}" for t in range(N)],
        "item": np.arange(N) % 5,
        "price": [None if t % 7 == 3 else X[t, 0] for t in range(N)],
        "size": X[:, 1],
        "new": X[:, 2] > 0,
    }
)
TASKS = {
    "logistic": ({}, BINARY),
    "hinge": ({"loss": "hinge", "l2_per_row": 0.01}, 2 * BINARY - 1),
    "squared": ({"loss": "squared", "l1": 0.1, "l2": 0.5}, VALUE),
    "pinball": ({"loss": "pinball", "quantile": 0.8, "intercept": False}, VALUE),
    "classes": ({"classes": ["low", "mid", "high"]}, THREE),
    "late-classes": ({"beta": 0.5}, THREE),
}


def check_model(released, rows, y, **options):
    def half_way():
        model = bg.LinearModel(**options)
        model.learn(rows[:18], y[:18], sample_weight=WEIGHT[:18], passes=2)
        return model

    for model in released.stored("half-way", half_way):
        released.gave("opened", model.predict(rows[18:]))
        values = {"before": model.learn(rows[18:], y[18:]), "after": model.predict(rows[:6])}
        # Only a given rate names a rule. The default may learn better than it did.
        released.gave(
            "half-way", read(model, "classes rows") | (values if options.get("rate") else {}), keys=True
        )


@only("0.1")
@pytest.mark.interpreted
@pytest.mark.parametrize("rate", [None, 0.2])
@pytest.mark.parametrize("task", TASKS)
def test_arrays(released, task, rate):
    options, y = TASKS[task]
    check_model(
        released, sparse.csr_array(X) if task in ("hinge", "squared") else X, y, rate=rate, bits=6, **options
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"rate": 0.2, "categories": ["item"], "ignore": ["size"]}, {"interactions": True, "bits": 4}],
    ids=["default", "categories", "interactions"],
)
def test_frames(released, options):
    check_model(released, TABLE, np.where(BINARY, "spam", "ham"), **options)


@only("0.2")
@pytest.mark.parametrize("rate", [None, 0.2])
def test_text(released, rate):
    table = TABLE.with_columns(note=pl.format("Café {} and the {} sale", "ad", "item"))
    check_model(released, table, THREE, text=["note"], ngrams=2, bits=10, rate=rate)


def lines(kind):
    if kind == "csv":
        return TABLE.with_columns(y=BINARY).write_csv()
    if kind == "svm":
        features = [" ".join(f"{j + 1}:{x}" for j, x in enumerate(row) if x) for row in X]
        return "".join(f"{2 * y - 1} {text}\n" for y, text in zip(BINARY, features, strict=True))
    return "".join(
        f"{BINARY[t]} {WEIGHT[t]} 'row{t} |user u{t % 4} 7 age:{X[t, 0]} |item:0.5 i{t % 3} size:{X[t, 1]}\n"
        for t in range(N)
    )


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("csv", ["--category", "item", "--interact", "site,ad"]),
        ("svm", ["--rate", 0.2]),
        ("vw", ["--interact", "all"]),
    ],
    ids=["csv", "libsvm", "vw"],
)
def test_commands(released, tmp_path, capsys, kind, flags):
    def command(*arguments):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == 0
        return capsys.readouterr().out

    def train(model):
        return json.loads(command("train", rows, "--model", model, "--json", *flags))

    rows, output = tmp_path / f"rows.{kind}", tmp_path / "out.csv"
    rows.write_text(lines(kind), encoding="utf-8")
    model = released.file("old.bregman", train)
    command("predict", rows, "--model", model, "--output", output)
    released.gave("opened", pl.read_csv(output))
    train(model)
    assert bg.load(model).rows == 2 * N


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.interpreted
@pytest.mark.parametrize("name", ["classifier", "three-classes", "regressor", "convex"])
def test_sklearn(released, name):
    build, y = {
        "classifier": (lambda: OnlineClassifier(passes=2), BINARY),
        "three-classes": (lambda: OnlineClassifier("hinge", rate=0.2, passes=2), THREE),
        "regressor": (lambda: OnlineRegressor(passes=2), VALUE),
        "convex": (lambda: ConvexRegressor(upper=0.6), VALUE),
    }[name]
    fresh = released.pickled("fresh", build)
    assert np.array_equal(fresh.fit(X, y).coef_, build().fit(X, y).coef_)
    estimator = released.pickled("fitted", lambda: build().fit(X[:18], y[:18]))
    released.gave("opened", [estimator.coef_, estimator.predict(X)])
    if name != "convex":
        before = estimator.coef_.copy()
        assert not np.array_equal(estimator.partial_fit(X[18:], y[18:]).coef_, before)
