import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bregman as bg

FIXTURE = Path(__file__).parents[1] / "fixtures" / "linear-model-1.bregman"
both_rules = pytest.mark.parametrize("rate", [None, 0.3])


def test_a_worked_example_leaves_the_weight_at_exactly_zero():
    model = bg.LinearModel(loss="squared", rate=1, l1=1, intercept=False)
    model.learn([[1]], [-1])  # The gradient is 2.
    assert model.predict([[1]]) == pytest.approx([-1 / 3])
    model.learn([[1]], [-1 / 3 + 1.25])  # The gradient is -2.5.
    assert model.predict([[1]]) == [0]
    assert model.top_features() == []


def test_the_default_is_close_to_the_best_peer(a9a, adult, best_peer, log_loss):
    assert log_loss(bg.LinearModel().learn(*a9a), a9a[1]) < 1.02 * best_peer["a9a.libsvm.gz"]
    p = bg.LinearModel().learn(adult, "income")
    assert log_loss(p, adult["income"] == ">50K") < 1.02 * best_peer["adult.csv.gz"]


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "pinball"])
def test_the_default_ignores_the_units_and_order_of_columns(sample, loss):
    X, y = sample
    units = 10.0 ** np.array([9, -9, 200, -200, 0, 1, 2, 3, 4, 5, 6])
    expected = bg.LinearModel(loss=loss).learn(X, y)
    assert_allclose(bg.LinearModel(loss=loss).learn((X * units)[:, ::-1], y), expected, atol=1e-10)


@pytest.mark.parametrize("loss", ["squared", "pinball"])
def test_the_default_ignores_the_unit_and_origin_of_the_target(rng, loss):
    X = rng.normal(size=(3000, 5))
    y = X @ [3, -2, 1, 0, 0] + 0.1 * rng.normal(size=3000)
    model = bg.LinearModel(loss=loss)
    p = model.learn(X, y)
    assert_allclose(model.coefficients()[0], [3, -2, 1, 0, 0], atol=0.05)
    moved = bg.LinearModel(loss=loss).learn(X, 1e9 * y + 1e12)
    assert_allclose((moved[1:] - 1e12) / 1e9, p[1:], atol=1e-7)


@both_rules
def test_the_pinball_loss_finds_its_quantile(rng, rate):
    X = rng.normal(size=(6000, 3))
    y = X @ [1, 2, 0] + rng.exponential(size=6000)
    y[1000] = 1e9
    p = bg.LinearModel(loss="pinball", quantile=0.9, rate=rate).learn(X, y)
    assert np.mean(y[3000:] <= p[3000:]) == pytest.approx(0.9, abs=0.02)
    assert np.abs(p - X @ [1, 2, 0] - np.log(10))[3000:].mean() < 0.3


@both_rules
@pytest.mark.parametrize("C", [1.0, 0.01])
def test_passes_reach_the_svm_optimum(a9a, rate, C):
    from sklearn.svm import LinearSVC

    X, y = a9a[0][:3000], a9a[1][:3000]
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    penalty = 1 / (C * len(y))

    def objective(w, b):
        return penalty / 2 * (w @ w + b * b) + np.maximum(1 - y * (X @ w + b), 0).mean()

    peer = LinearSVC(C=C, loss="hinge", max_iter=100_000, random_state=0).fit(X, y)
    model = bg.LinearModel(loss="hinge", rate=rate, l2_per_row=penalty)
    model.learn(X, y, passes=200)
    assert objective(*model.coefficients()) < 1.01 * objective(peer.coef_[0], peer.intercept_[0])


@both_rules
def test_every_form_of_a_matrix_gives_one_model(sample, rate):
    X, y = sample
    X = np.round(8 * X)
    expected = bg.LinearModel(rate=rate).learn(X, y)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    frozen = X.copy()
    frozen.flags.writeable = False
    forms = [sparse.csr_matrix(X), sparse.csc_array(X), sparse.coo_array(X.astype(int)), wide, frozen]
    forms += [X.tolist(), X.astype(np.float32), np.asfortranarray(X), np.where(X == 0, np.nan, X)]
    for form in [*forms, np.ma.masked_equal(np.where(X == 0, 77, X), 77)]:
        assert_allclose(bg.LinearModel(rate=rate).learn(form, y), expected, atol=1e-14 if rate else 0, rtol=0)

    # Each value in two halves, in falling order of columns.
    halves = np.hstack([X, X])[:, ::-1] / 2
    columns = np.tile(np.arange(11)[::-1], 2 * len(X))
    untidy = sparse.csr_array((halves.ravel(), columns, 22 * np.arange(len(X) + 1)))
    assert_allclose(bg.LinearModel(rate=rate).learn(untidy, y), expected, atol=1e-12)
    assert untidy.nnz == halves.size


@both_rules
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "pinball"])
def test_learning_returns_what_predict_would_have(sample, rate, loss):
    X, y = sample
    options = {"rate": rate, "loss": loss, "l1": 0.2, "l2": 0.1, "l2_per_row": 0.01}
    expected = bg.LinearModel(**options).learn(X[:60], y[:60])
    model = bg.LinearModel(**options)
    for t in range(60):
        assert model.predict(X[[t]]) == expected[t]
        assert model.learn(X[[t]], y[[t]]) == expected[t]


@both_rules
def test_saving_copying_and_predicting_change_nothing(sample, rate, tmp_path):
    X, y = sample
    expected = bg.LinearModel(rate=rate).learn(X, y)[150:]
    model = bg.LinearModel(rate=rate)
    model.learn(X[:150], y[:150])
    before = pickle.dumps(model)
    model.predict(1e3 * X)
    assert pickle.dumps(model) == before
    assert len(before) < 10_000
    model.save(tmp_path / "m")
    for each in (bg.load(tmp_path / "m"), pickle.loads(before), copy.deepcopy(model), model):
        assert_array_equal(each.learn(X[150:], y[150:]), expected)


def test_a_model_in_the_first_format_still_predicts_the_same():
    import polars as pl

    model = bg.load(FIXTURE)
    table = pl.DataFrame({"pay": ["card", "cash"], "price": [100, 4000], "store": [3, None]})
    assert model.classes == ("kept", "returned")
    assert_allclose(model.predict(table), [0.8113528607, 0.3237357778])
    assert model.top_features(1)[0][0] == "pay=card"


@pytest.mark.parametrize(
    ("name", "opened", "continued"),
    [
        ("1-verbatim", [0.5473159075, 0.5400735973, 0.4251230146], [0.611592625, 0.5889039929, 0.417600222]),
        ("3", [0.3304184934, 0.3304184934, 0.35548571], None),
    ],
)
def test_a_stored_model_keeps_the_features_that_it_learnt_with(name, opened, continued):
    rng, model = np.random.default_rng(3), bg.load(FIXTURE.with_name(f"linear-model-{name}.bregman"))
    cities = ["Zu\u0308rich", "New  York", "Bern"]
    rows = {"city": [cities[0], "Z\u00fcrich", cities[1]], "member": [True, True, False]}
    rows |= {"year": [2016, 2016, None], "item_id": [101] * 3}
    assert_allclose(model.predict(rows), opened)
    city, member, year = rng.choice(cities, 200), rng.random(200) < 0.5, rng.integers(2015, 2025, 200)
    table = {"city": city, "member": member, "year": year, "item_id": rng.integers(100, 104, 200)}
    model.learn(table, (year - 2020) / 2 + 2 * member - 2 * (city == "Bern") + rng.logistic(size=200) > 0)
    assert model.rows == 400
    if continued:
        assert_allclose(model.predict(rows), continued)


@both_rules
def test_passes_repeat_the_rows_and_report_the_first(sample, rate):
    X, y = sample
    once, twice = bg.LinearModel(rate=rate), bg.LinearModel(rate=rate)
    assert_array_equal(twice.learn(X, y, passes=2), once.learn(X, y))
    once.learn(X, y)
    assert_array_equal(twice.predict(X), once.predict(X))
    assert twice.rows == 800


@both_rules
def test_weights_count_and_a_zero_leaves_the_row_out(sample, rate):
    X, y = sample
    kept = np.arange(400) % 3 > 0
    p = bg.LinearModel(rate=rate).learn(np.where(kept[:, None], X, 1e6), y, sample_weight=kept)
    assert_array_equal(p[kept], bg.LinearModel(rate=rate).learn(X[kept], y[kept]))
    p = bg.LinearModel(rate=rate).learn(np.ones((4000, 1)), [0, 1] * 2000, sample_weight=[1, 3] * 2000)
    assert p[-1] == pytest.approx(0.75, abs=0.01)


@both_rules
def test_coefficients_give_the_scores(sample, rate):
    X, y = sample
    for labels in (y, 1 - y, y + (X[:, 0] > 0.5) * (2 - y)):
        model = bg.LinearModel(rate=rate, l1=0.5, loss="hinge")
        model.learn(X, labels)
        weights, intercept = model.coefficients()
        assert_allclose(X @ weights.T + intercept, model.predict(X), atol=1e-12)


def test_columns_beyond_the_table_are_hashed_and_keep_their_names():
    columns = [5, 2**20 + 5, 2**32 + 5]
    X = sparse.csr_array(([1.0] * 300, columns * 100, range(301)), shape=(300, 2**33))
    model = bg.LinearModel(loss="squared", rate=1, intercept=False)
    model.learn(X, [3, 2, 1] * 100)
    assert dict(model.top_features()) == pytest.approx({"5": 3, "1048581": 2, "4294967301": 1}, abs=0.01)


@both_rules
def test_spellings_of_labels_give_one_model(sample, rate):
    X, y = sample
    expected = bg.LinearModel(rate=rate).learn(X, y)
    spellings = [
        (-1, 1),
        (False, True),
        ("0", "1"),
        ("no", "YES"),
        (0.0, 1.0),
        ("ham", "spam"),
        (1, 2),
        ("9", "10"),
    ]
    for pair in spellings:
        model = bg.LinearModel(rate=rate)
        assert_array_equal(model.learn(X, np.array(pair)[y]), expected)
        assert model.classes == pair
    model = bg.LinearModel(rate=rate)
    model.learn(X[:100], y[:100] == 1)
    assert_array_equal(model.learn(X[100:], [["no", "+1"][label] for label in y[100:]]), expected[100:])
    assert_allclose(bg.LinearModel(rate=rate, classes=[1, 0]).learn(X, y), 1 - expected)


@both_rules
def test_classes_may_come_late_in_any_split(rng, rate):
    y = np.concatenate([[3] * 5, rng.choice([3, 1], 100), rng.integers(0, 4, 900)])
    X = np.eye(4)[y] + 0.2 * rng.normal(size=(len(y), 4))
    whole, split, declared = (bg.LinearModel(rate=rate, classes=c) for c in (None, None, [3, 2, 1, 0]))
    p = whole.learn(X, y)
    declared.learn(X, y)
    for part in np.split(np.arange(len(y)), [3, 50, 107, 500]):
        last = split.learn(X[part], y[part])
        split = copy.deepcopy(split)
    assert_array_equal(last, p[500:])
    assert_allclose(p.sum(axis=1), 1)
    assert p[:105, [0, 2]].max() < 1e-12
    assert whole.classes == (0, 1, 2, 3)
    assert np.mean(whole.predict(X).argmax(axis=1) == y) > 0.97
    assert np.mean(3 - declared.predict(X).argmax(axis=1) == y) > 0.97
    assert [whole.top_features(1, label=label)[0][0] for label in range(4)] == list("0123")


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[1, 2], [3, np.inf]], [0, 1], {}, r"X\[1, 1\], inf, is infinite"),
        (sparse.csr_array([[1, 0], [0, 1e200]]), [0, 1], {}, r"X\[1, 1\], 1e\+200, is larger"),
        ([[1, 2, 3]], [0], {}, "3 columns, but the model learnt from 2"),
        ([1, 2], [0], {}, "two dimensions"),
        ([["a", "b"]], [0], {}, "real numbers"),
        ([[1, 2]], [0, 1], {}, "one value for each"),
        ([[1, 2], [1, 2]], [2, None], {}, r"y\[1\] is missing"),
        ([[1, 2], [1, 2]], np.array([1, np.nan]), {}, r"y\[1\] is missing"),
        ([[1, 2]], [0.3], {}, "squared loss"),
        ([[1, 2]], [-1], {}, "third class or another spelling"),
        (np.ones((2000, 2)), range(2000), {}, "room for"),
        ([[1, 2]], [2], {"sample_weight": [-1]}, "zero or positive"),
        ([[1, 2]], [2], {"sample_weight": [1e200]}, "overflow"),
        ([[1, 2]], [2], {"passes": 0}, "passes"),
    ],
)
def test_bad_input_is_refused_with_the_state_unchanged(X, y, options, message):
    model = bg.LinearModel(rate=0.1)
    model.learn([[1, 0], [0, 1]], [0, 1])
    before = pickle.dumps(model)
    with pytest.raises(bg.BregmanError, match=message):
        model.learn(X, y, **options)
    assert pickle.dumps(model) == before


def test_a_broken_sparse_matrix_is_refused():
    for field, value in [("indices", 7), ("indices", -1), ("indptr", 9)]:
        X = sparse.csr_array(np.eye(3))
        getattr(X, field)[1] = value
        with pytest.raises(bg.BregmanError, match="not a valid sparse matrix"):
            bg.LinearModel().learn(X, [0, 1, 0])


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "pinball"])
@pytest.mark.parametrize(("rate", "largest"), [(None, 1e300), (1e9, 1e50)])
def test_the_most_extreme_input_leaves_the_state_finite(rng, loss, rate, largest):
    X = rng.choice([-largest, largest, 1, 5e-324, 0], size=(300, 9))
    y = rng.choice([-1e50, 1e50, 1e-300, 0] if loss in ("squared", "pinball") else [0, 1], size=300)
    model = bg.LinearModel(loss=loss, rate=rate, beta=1e-50)
    p = model.learn(X, y, sample_weight=rng.choice([1e15, 1, 1e-300], size=300))
    assert np.isfinite(p).all()
    assert all(np.isfinite(array).all() for array in model._state.saved().arrays.values())


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "absolute"},
        {"rate": 0},
        {"beta": 0},
        {"beta": 0, "l2": 1},
        {"beta": 1e-300, "l2": 1},
        {"beta": 0, "l2_per_row": 1, "rate": 1},
        {"beta": 1e308},
        {"l1": -1},
        {"bits": 40},
        {"quantile": 0.5},
        {"classes": [1, "yes"]},
        {"loss": "squared", "classes": [0, 1]},
        {"interactions": ["a", "b"]},
        {"ignore": "a", "categories": "a"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(bg.BregmanError):
        bg.LinearModel(**options)


@pytest.mark.parametrize(
    "options",
    [{"beta": 1e-50, "l2": 1}, {"beta": 1e-50, "l2_per_row": 1e-3}, {"beta": 0, "l2": 1, "rate": 0.5}],
)
def test_the_least_beta_still_learns(rng, options):
    X = rng.normal(size=(2000, 3))
    model = bg.LinearModel(loss="squared", **options)
    assert np.isfinite(model.learn(X, X @ [2, -1, 0])).all()
    assert_allclose(model.coefficients()[0], [2, -1, 0], atol=0.05)


def test_no_rows_are_no_trouble():
    model = bg.LinearModel(l1=1)
    assert model.learn(np.empty((0, 3)), []).shape == model.predict(np.empty((0, 3))).shape == (0,)
    assert model.predict([[1, 2]]) == [0.5]
    assert repr(model) == "LinearModel(l1=1.0)"
