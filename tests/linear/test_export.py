import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bregman as bg


@pytest.fixture(scope="module")
def scores():
    """The scorer that the manual shows."""
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    [code] = [block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "def scores" in block]
    exec(code, scope := {})
    return scope["scores"]


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({}, "y"),
        ({"classes": [1, 0], "l1": 1, "l2_per_row": 0.01, "categories": "store", "bits": 3}, "y"),
        ({"text": ["note", "pay"], "ngrams": 2, "interactions": True, "bits": 5}, "y"),
        ({"text": "note", "interactions": [("PAY", "note"), ("note", "note")], "loss": "hinge"}, "y"),
        ({"loss": "squared", "rate": 0.01, "intercept": False}, "store"),
        ({"loss": "pinball", "quantile": 0.9}, "price"),
        ({}, "pay"),
    ],
)
def test_the_manuals_scorer_equals_predict(run, scores, shop, options, target):
    model = bg.LinearModel(**options)
    model.learn(shop, target)
    model.save("m")
    run("export", "m", "--output", "m.json")
    export = json.loads(Path("m.json").read_text())
    unseen = shop[:20].with_columns(
        pay=pl.lit("cheque"), price=pl.col("price") * -1e3, note=pl.lit("hi hi, Hi A!")
    )
    table = pl.concat([shop[:20], unseen, shop.clear(1)])
    found = np.array([list(scores(export, row)) for row in table.to_dicts()])
    if export["loss"] == "logistic":
        found = expit(found) / (expit(found).sum(axis=1, keepdims=True) if found.shape[1] > 1 else 1)
    assert_allclose(found.squeeze(), model.predict(table), rtol=1e-9, atol=1e-9)
    assert export["classes"] == list(model.classes)


def test_the_manuals_scorer_reads_letters_and_spaces_as_the_model_does(scores, tmp_path):
    rows = [{"t": text, "c": text} for text in ("VIỆT Ở", "ΟΔΟΣ", "İyi", "ＡＢ", "ẞ Ⱥ Ἀ", "shop\xa0")]
    model = bg.LinearModel(text="t")
    model.learn(rows * 3, [0, 1] * 9)
    model.export(tmp_path / "m.json")
    export = json.loads((tmp_path / "m.json").read_text())
    assert_allclose([expit(*scores(export, row)) for row in rows], model.predict(rows), rtol=1e-9)
    assert {"t=việt", "t=ở", "t=ἀ"} <= set(export["names"].values())


def test_an_arrays_export_has_its_coefficients_by_name(sample, tmp_path):
    model = bg.LinearModel()
    model.learn(*sample)
    model.export(tmp_path / "m.json")
    export = json.loads((tmp_path / "m.json").read_text())
    (weights, intercept), [score] = model.coefficients(), export["scores"]
    assert {export["names"][slot]: weight for slot, weight in score["weights"].items()} == {
        str(column): weight for column, weight in enumerate(weights)
    }
    assert score["intercept"] == intercept
    assert list(score["clip"].values()) == list(4 * np.abs(sample[0]).max(axis=0))


def test_an_export_overwrites_no_model_and_poses_as_no_table(run):
    bg.LinearModel().save("m")
    assert "would overwrite" in run("export", "m", "--output", "m", status=2)
    assert "End the name in .json" in run("export", "m", "--output", "m.csv", status=2)
