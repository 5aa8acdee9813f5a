import pickle

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bregman as bg
from bregman.sklearn import ConvexRegressor, OnlineClassifier, OnlineRegressor

pytestmark = pytest.mark.slow


def expected_failures(estimator):
    if isinstance(estimator, ConvexRegressor):
        return {}
    reason = "Online, one step of twice the weight differs from two steps, and the order of the rows matters."
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


@parametrize_with_checks(
    [
        OnlineClassifier(),
        OnlineClassifier("hinge", rate=0.5),
        OnlineRegressor(),
        OnlineRegressor("pinball"),
        ConvexRegressor(),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it, one check skips itself.
    check(estimator)


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(300, 6)) * (rng.random((300, 6)) < 0.6)
    return X, X @ [2, -1, 0, 0, 1, 0] + 0.5 + 0.3 * rng.normal(size=300)


@pytest.mark.parametrize("options", [{}, {"rate": 0.3, "l1": 2.0, "l2": 0.5, "beta": 0.5}], ids=str)
def test_batches_of_any_form_give_the_linear_model(rows, options):
    X, y = rows
    classifier, regressor = OnlineClassifier(**options), OnlineRegressor(**options)
    for part, form in (slice(1), np.asarray), (slice(1, 90), sparse.csc_matrix), (slice(90, None), list):
        classifier.partial_fit(form(X[part]), y[part] > 0, classes=[False, True])
        regressor.partial_fit(form(X[part]), y[part])
    logistic, squared = bg.LinearModel(**options), bg.LinearModel(loss="squared", **options)
    logistic.learn(X, y > 0)
    squared.learn(X, y)
    np.testing.assert_allclose(classifier.predict_proba(X)[:, 1], logistic.predict(X), rtol=1e-10)
    np.testing.assert_allclose(regressor.predict(X), squared.predict(X), rtol=1e-10)
    refitted = clone(regressor).set_params(passes=1, shuffle=False).fit(X, y)
    np.testing.assert_allclose(refitted.coef_, regressor.coef_, rtol=1e-10)


@pytest.mark.parametrize("edges", [[0], [-1, 1]])
def test_coefficients_give_the_scores(rows, edges):
    X, y = rows
    model = OnlineClassifier().fit(X, np.digitize(y, edges))
    assert model.coef_.shape == (3 if len(edges) == 2 else 1, 6)
    np.testing.assert_allclose((X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X))


def test_the_regression_tends_to_least_squares(rows):
    model, best = OnlineRegressor(passes=100).fit(*rows), LinearRegression().fit(*rows)
    assert 1 - OnlineRegressor().fit(*rows).score(*rows) < 1.05 * (1 - best.score(*rows))
    np.testing.assert_allclose([*model.coef_, model.intercept_], [*best.coef_, best.intercept_], atol=0.01)
    assert OnlineRegressor(fit_intercept=False).fit(*rows).intercept_ == 0


def test_the_pinball_loss_finds_its_quantile(rows):
    X, y = rows
    covered = y <= OnlineRegressor("pinball", quantile=0.9, passes=20).fit(X, y).predict(X)
    assert covered.mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_unscaled_columns_score_near_a_scaled_logistic_regression(load):
    X, y = load(return_X_y=True)
    peer = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), X, y).mean()
    assert cross_val_score(OnlineClassifier(), X, y).mean() > peer - 0.05


def test_labels_that_differ_only_in_spelling_stay_apart():
    X, y = np.tile(np.eye(4), (30, 1)), np.tile(["no", "No", "0", "1"], 30)
    np.testing.assert_array_equal(OnlineClassifier().fit(X, y).predict(X), y)


def test_grid_search_over_a_text_pipeline_survives_pickle():
    texts, labels = ["good fine", "bad awful", "fine great", "awful poor"] * 10, ["up", "down"] * 20
    pipeline = make_pipeline(HashingVectorizer(n_features=1000), OnlineClassifier(rate=0.5))
    search = GridSearchCV(pipeline, {"onlineclassifier__l1": [1e6, 0]}, cv=2, scoring="neg_log_loss")
    restored = pickle.loads(pickle.dumps(search.fit(texts, labels)))
    assert restored.best_params_ == {"onlineclassifier__l1": 0}
    assert restored.predict(["great", "poor"]).tolist() == ["up", "down"]


def test_only_the_logistic_loss_has_probabilities(rows):
    X, y = rows
    assert hasattr(OnlineClassifier(), "predict_proba")
    assert not hasattr(OnlineClassifier("hinge"), "predict_proba")
    assert not hasattr(OnlineClassifier("hinge").fit(X, y > 0).set_params(loss="logistic"), "predict_proba")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.partial_fit(X, y + 1), r"y\[\d+\] is 2, which is not among"),
        (lambda model, X, y: model.partial_fit(X, y, classes=[0, 1, 2]), "not the same"),
        (lambda model, X, y: model.partial_fit(X * np.inf, y), "infinity"),
        (lambda model, X, y: model.fit(X[:, :2], y, sample_weight=-y), "zero or positive"),
        (lambda model, X, y: model.fit(X[:, :2], 0 * y), "one class"),
        (lambda model, X, y: model.set_params(loss="squared").fit(X, y), "Choose from logistic, hinge"),
        (lambda model, X, y: model.set_params(passes=0).fit(X, y), "passes must be"),
    ],
)
def test_a_refused_call_leaves_the_fit_as_it_was(rows, call, message):
    X, y = rows[0] + 5, (rows[1] > 0).astype(int)
    model = OnlineClassifier().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(bg.BregmanError, match=message):
        call(model, X, y)
    np.testing.assert_array_equal(model.decision_function(X), before)


def test_a_refused_first_call_leaves_it_unfitted(rows):
    model = OnlineClassifier()
    with pytest.raises(bg.BregmanError, match="classes must be passed"):
        model.partial_fit(rows[0], rows[1] > 0)
    with pytest.raises(NotFittedError):
        model.predict(rows[0])


@pytest.mark.parametrize("upper", [1.0, 0.4])
def test_convex_weights_agree_with_a_general_solver(rows, rng, upper):
    X, y = rows
    weights = rng.random(len(y))
    model = ConvexRegressor(upper=upper).fit(X, y, sample_weight=weights)
    peer = optimize.minimize(
        lambda w: np.average((X @ w - y) ** 2, weights=weights),
        np.full(6, 1 / 6),
        bounds=[(0, upper)] * 6,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    )
    np.testing.assert_allclose(model.coef_, peer.x, atol=1e-6)
    assert 0 <= model.gap_ < 1e-6


def test_stacking_prefers_the_better_estimators():
    X, y = load_diabetes(return_X_y=True)
    members = [("line", LinearRegression()), ("near", KNeighborsRegressor()), ("flat", DummyRegressor())]
    stack = StackingRegressor(members, final_estimator=ConvexRegressor()).fit(X, y)
    weights = stack.final_estimator_.coef_
    assert weights.sum() == pytest.approx(1)
    assert weights[0] > weights[1] > weights[2] >= 0
    np.testing.assert_allclose(stack.predict(X), stack.transform(X) @ weights)


@pytest.mark.parametrize("build", [OnlineClassifier, OnlineRegressor, ConvexRegressor])
def test_one_sample_weight_stands_for_every_row(rng, build):
    X = rng.normal(size=(40, 3))
    y = (X[:, 0] > 0).astype(int)
    for method in {"fit", "partial_fit"} & set(dir(build)):
        extra = {"classes": [0, 1]} if build is OnlineClassifier and method == "partial_fit" else {}
        one, each = (getattr(build(), method)(X, y, sample_weight=w, **extra) for w in (2.5, [2.5] * 40))
        assert np.array_equal(one.coef_, each.coef_)
