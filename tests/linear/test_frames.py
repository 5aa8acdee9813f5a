import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import murmurhash3_32

import bregman as bg
from bregman.linear import state
from bregman.linear.features import names, pairing


def murmur(data, seed=0):
    return murmurhash3_32(data, seed, positive=True)


def used_slots(model):
    return set(model._state.scorers[0].touched().tolist())


def test_the_hash_is_murmur3_seeded_by_the_column():
    values = ["é" * (length % 2) + "x" * length for length in range(1, 40)]
    model = bg.LinearModel(intercept=False, interactions=True, bits=22)
    model.learn(pl.DataFrame({"a": values, "site": "b"}), [1] * len(values))
    keys, other = [murmur(value, murmur("a")) for value in values], murmur("b", murmur("site"))
    pairs = [murmur(max(key, other).to_bytes(4, "little"), min(key, other)) for key in keys]
    assert used_slots(model) == {key % 2**22 for key in [*keys, other, *pairs]}


def test_a_table_is_its_one_hot_matrix(shop):
    matrix = shop.drop("y").to_dummies(["pay", "note"]).drop("note_").to_numpy()
    for rate in (None, 1e-4):
        expected = bg.LinearModel(rate=rate).learn(matrix, shop["y"])
        assert_allclose(bg.LinearModel(rate=rate).learn(shop, "y"), expected, atol=1e-12)


def test_every_library_and_type_gives_one_model(shop):
    expected = bg.LinearModel().learn(shop.drop("y"), shop["y"])
    pandas = shop.to_pandas()
    forms = [pandas, pandas.astype(object), pandas.convert_dtypes(), shop.to_arrow()]
    forms += [pandas.astype({"pay": "category"}), pandas.replace("", np.nan), pandas.replace("", "N/A")]
    forms += [shop.cast({"pay": pl.Categorical, "store": pl.Float32, "price": pl.Decimal(9, 2)})]
    forms += [shop.with_row_index("Unnamed: 0")]
    for form in forms:
        assert_array_equal(bg.LinearModel().learn(form, "y"), expected)


@pytest.mark.parametrize("categories", [(), "sto*"])
def test_a_column_may_change_its_type_order_and_case(shop, categories):
    expected = bg.LinearModel(categories=categories).learn(shop, "y")
    model = bg.LinearModel(categories=categories)
    model.learn(shop[:200], "y")
    floats = shop.cast({"store": pl.Float64})
    assert_array_equal(model.learn(floats[200:400], "y"), expected[200:400])
    changed = floats[400:].cast({"store": pl.String}).rename(str.upper)[:, ::-1]
    assert_allclose(model.learn(changed, "y"), expected[400:], atol=1e-12)


def test_a_column_that_starts_empty_is_judged_when_it_has_values(shop):
    table = shop.to_pandas()
    table.loc[:99, "pay"] = None
    model = bg.LinearModel()
    model.learn(table[:100].assign(pay=np.nan), "y")
    assert_array_equal(model.learn(table[100:], "y"), bg.LinearModel().learn(table, "y")[100:])


def test_units_do_not_matter_even_in_a_crowded_table(shop):
    expected = bg.LinearModel(bits=1).learn(shop, "y")
    for unit in (1e9, 1e-9):
        scaled = shop.with_columns(pl.col("price") * unit)
        assert_allclose(bg.LinearModel(bits=1).learn(scaled, "y"), expected, atol=1e-12)


def test_pandas_categories_dates_and_odd_names():
    days = np.array(["2024-01-01", "2024-01-02", "2024-01-01"], "datetime64[s]")
    table = pd.DataFrame({"^code$": pd.Categorical([7.0, None, 8.0]), "day": days, "*": [1, 2, 3]})
    model = bg.LinearModel()
    model.learn(table, [0, 1, 1])
    found = sorted(name for name, _ in model.top_features())
    assert found == ["*", "^code$=7", "^code$=8", "day=2024-01-01", "day=2024-01-02"]


def test_named_targets_and_weights_never_become_features(shop):
    plain = bg.LinearModel()
    expected = plain.learn(shop.drop("y", "store"), shop["y"], sample_weight=shop["store"])
    model = bg.LinearModel()
    assert_array_equal(model.learn(shop[:300], "y", sample_weight="store"), expected[:300])
    rest = shop[300:]
    assert_array_equal(model.learn(rest, rest["y"], sample_weight=rest["store"]), expected[300:])
    with pytest.raises(bg.BregmanError, match="learnt with 'y' as y"):
        model.learn(shop.with_columns(z=1), "z")
    with pytest.raises(bg.BregmanError, match="sample_weight names a column, 'w', but X is no data frame"):
        bg.LinearModel().learn([[1]], [1], sample_weight="w")


def test_a_table_of_numbers_has_its_arrays_coefficients(sample, shop):
    X, y = sample
    for labels in (y, y + (X[:, 0] > 0.5)):
        model, expected = bg.LinearModel(), bg.LinearModel()
        model.learn(pd.DataFrame(X, columns=list("kjihgfedcba")), labels)
        expected.learn(X, labels)
        for found, wanted in zip(model.coefficients(), expected.coefficients(), strict=True):
            assert_allclose(found, wanted, atol=1e-12)
    model = bg.LinearModel()
    model.learn(shop, "y")
    with pytest.raises(bg.BregmanError, match="Each value of 'pay'"):
        model.coefficients()


def test_marking_and_ignoring_columns(shop):
    expected = bg.LinearModel().learn(shop.drop("note").cast({"store": pl.String}), "y")
    assert_array_equal(bg.LinearModel(categories=["store"], ignore=["note"]).learn(shop, "y"), expected)
    array = shop.drop("y").to_numpy()
    assert_array_equal(bg.LinearModel(categories=[2], ignore=[3]).learn(array, shop["y"]), expected)


@pytest.mark.parametrize("interactions", [True, [("B", "a")]])
def test_interactions_learn_what_no_single_column_tells(rng, interactions, monkeypatch):
    table = pl.DataFrame({name: rng.choice(["p", "q"], 500) for name in "abc"})
    y = (table["a"] == "p") & (table["b"] == "q") | (table["a"] == "q") & (table["b"] == "p")
    model = bg.LinearModel(interactions=interactions)
    expected = model.learn(table, y)
    assert_array_equal(model.predict(table[:, ::-1]) > 0.5, y)
    top = {frozenset(name.split(" & ")): effect > 0 for name, effect in model.top_features(4)}
    assert top == {frozenset([f"a={a}", f"b={b}"]): a != b for a in "pq" for b in "pq"}
    monkeypatch.setattr(pairing, "_CHUNK_FEATURES", 2)
    assert_array_equal(bg.LinearModel(interactions=interactions).learn(table, y), expected)


def test_top_features_are_named_and_ranked_free_of_units(shop):
    model = bg.LinearModel(ignore="store")
    model.learn(shop, "y", passes=3)
    top = dict(pickle.loads(pickle.dumps(model)).top_features(2))
    assert top == pytest.approx({"pay=card": 2.2, "price": 2.2}, abs=0.8)
    assert dict(model.top_features(2, label=0)) == {name: -effect for name, effect in top.items()}
    assert {"pay=crédit", 'note=say "hi"'} < dict(model.top_features(99)).keys()


def test_a_late_feature_takes_over_its_name_in_bounded_memory(rng, monkeypatch):
    monkeypatch.setattr(names, "_SPARE_BYTES", 20_000)
    monkeypatch.setattr(state, "SAVED_NAMES", 10)
    model = bg.LinearModel(bits=8)
    for batch in range(30):
        table = pl.DataFrame({"id": [f"user {batch} {i}" for i in range(9000)]})
        model.learn(table, rng.random(9000) < 0.2)
    model.learn(pl.DataFrame({"id": ["late"] * 2000}), [1] * 2000)
    assert len(model._state.names.store.text) < 60_000
    assert len(model._state.saved().arrays["names"]) == 10
    assert pickle.loads(pickle.dumps(model)).top_features(10) == model.top_features(10)
    assert model.top_features(1)[0][0] == "id=late"
    for name, _ in model.top_features(256):
        slot = murmur(name.removeprefix("id="), murmur("id")) % 256
        assert model._state.name(slot) == name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.with_columns(price=pl.lit(np.inf), new=1), "row 0, column 'price': 'inf' is infinite"),
        (lambda t: t.with_columns(price=pl.lit("cheap")), "'cheap' is not a number"),
        (lambda t: t.with_columns(new=pl.lit([1, 2])), "'new' holds List"),
        (lambda t: t.select("y", other=1), "lacks 'price'"),
        (lambda t: t.drop("y"), "no column 'y'"),
        (lambda t: np.ones((2, 4)), "learnt from named columns"),
        (lambda t: pd.DataFrame([[1, 2]], columns=["y", "y"]), "2 columns of X are called 'y'"),
    ],
)
def test_a_bad_table_is_refused_with_the_state_unchanged(shop, change, message):
    model = bg.LinearModel()
    model.learn(shop, "y")
    before = pickle.dumps(model)
    with pytest.raises(bg.BregmanError, match=message):
        model.learn(change(shop), "y")
    assert pickle.dumps(model) == before


def test_predicting_passes_over_new_columns_but_needs_the_old(shop):
    model = bg.LinearModel(bits=2)
    model.learn(shop, "y")
    assert_array_equal(model.predict(shop.with_columns(id=pl.lit("x"))), model.predict(shop.drop("y")))
    with pytest.raises(bg.BregmanError, match="lacks 'pay'"):
        model.predict(shop.drop("pay"))
    model.learn(shop.drop("pay"), "y")
    assert_array_equal(model.predict(shop.drop("pay")), model.predict(shop.with_columns(pay=None)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["prise"]}, "Did you mean 'price'"),
        ({"categories": ["x*"]}, "no column 'x"),
        ({"interactions": [("pay", "shop")]}, "no column 'shop'"),
        ({"interactions": [("pay", "store")]}, "'store' is a number column"),
    ],
)
def test_options_must_fit_the_table(shop, options, message):
    with pytest.raises(bg.BregmanError, match=message):
        bg.LinearModel(**options).learn(shop, "y")
