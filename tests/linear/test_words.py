"""Dicts keyed by words, one row at a time."""

import copy
import pickle
from collections import Counter

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import bregman as bg
from bregman.linear.features.schema import FeatureSchema


@pytest.fixture
def documents(rng):
    words = ["code", "id", "y", "né", 17, ("a", "b"), *(f"w{index}" for index in range(300))]
    rows = [
        dict(Counter(words[j] for j in rng.integers(0, len(words), rng.integers(1, 9)))) for _ in range(400)
    ]
    return rows, rng.integers(0, 3, len(rows))


def as_table(rows):
    return pl.DataFrame(
        [{str(key): cell for key, cell in row.items()} for row in rows], infer_schema_length=None
    )


@pytest.mark.parametrize(
    "options", [{}, {"rate": 0.3}, {"loss": "squared"}, {"classes": [0, 1, 2]}, {"ignore": "w1*"}]
)
@pytest.mark.parametrize("more", [{}, {"site": "news", "price": 2.5, "gap": None}])
def test_words_are_learnt_as_their_table_is(documents, options, more):
    rows, y = documents
    rows, y = [{"w10": 1}, *(row | more for row in rows[1:])], y % (3 if "classes" in options else 2)
    whole, single = bg.LinearModel(**options), bg.LinearModel(**options)
    rows[0] |= {"w0": 1}
    expected = whole.learn(as_table(rows), y)
    for t, row in enumerate(rows):
        assert_allclose(single.predict_one(row), before := single.learn_one(row, y[t]), atol=1e-12)
        assert t < 3 or np.allclose(before, expected[t], rtol=0, atol=1e-10)
        single = copy.deepcopy(single) if t == 200 else single
    assert dict(single.top_features(20)) == pytest.approx(dict(whole.top_features(20)))


def test_unknown_words_count_for_nothing_and_case_is_forgiven():
    model = bg.LinearModel()
    for row, label in [({"good": 1, "film": 1}, 1), ({"dull": 1}, 0), ({"long": 2.0, "dull": True}, 0)] * 5:
        model.learn_one(row, label)
    assert model.predict_one({}) == model.predict_one({"unseen": 3}) == model.predict_one({"good": None})
    assert (
        model.predict_one({"Good": 1, "unseen": 1})
        == model.predict_one({"good": "1"})
        > model.predict_one({})
    )
    before = pickle.dumps(model)
    with pytest.raises(bg.BregmanError, match="infinite"):
        model.learn_one({"new": 1, "good": np.inf}, 1)
    assert pickle.dumps(model) == before


def test_a_model_with_categories_needs_some_column_that_it_knows():
    model = bg.LinearModel()
    model.learn_one({"site": "news", "good": 1, "film": 1}, 1)
    assert model.predict_one({"good": 1, "sight": "news"}) == model.predict_one({"good": 1})
    for row in ({"sight": "news"}, {}):
        with pytest.raises(bg.BregmanError, match="lacks"):
            model.predict_one(row)


def test_a_vocabulary_grows_without_going_over_the_known_words(monkeypatch):
    model, tables, table = bg.LinearModel(bits=4), [], FeatureSchema.table
    monkeypatch.setattr(FeatureSchema, "table", lambda *given: tables.append(1) or table(*given))
    for t in range(1400):
        model.learn_one({f"w{t}x{j}": 1 for j in range(50)} | {"odd" if t % 2 else "even": 1}, t % 2)
    assert len(tables) < 20
    model = pickle.loads(pickle.dumps(model))
    assert len(model.coefficients()[0]) == 70_002
    assert model.predict_one({"w1399x49": 1}) > model.predict_one({}) > model.predict_one({"w1398x49": 1})
