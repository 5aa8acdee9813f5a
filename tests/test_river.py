import copy
import math
import pickle

import numpy as np
import pytest
from own_regressor import Column
from river import checks, datasets, ensemble, evaluate, linear_model, metrics, optim, preprocessing

import bregman as bg
from bregman.forecasts.options import METHODS
from bregman.river import CombinedRegressor

pytestmark = pytest.mark.slow


def columns(count=3):
    return [Column(k) for k in range(count)]


def play(model, X, y):
    predictions = []
    for row, outcome in zip(X.tolist(), y.tolist(), strict=True):
        predictions.append(model.predict_one(dict(enumerate(row))))
        model.learn_one(dict(enumerate(row)), outcome)
    return np.array(predictions, float)


@pytest.fixture
def panel(rng):
    y = 10 + rng.normal(size=60).cumsum()
    return y[:, None] + rng.normal(size=(60, 3)) * [0.5, 1, 3], y


def example():
    return CombinedRegressor(**next(CombinedRegressor._unit_test_params()))


@pytest.mark.parametrize("check", list(checks.yield_checks(example())), ids=lambda check: check.__name__)
def test_rivers_own_checks(check):
    check(example())


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS if method != "linear-pool"),
        {"method": "eg", "rate": 0.05, "loss": "absolute"},
        {"method": bg.FTRL(bg.Simplex(3, upper=0.5))},
    ],
    ids=str,
)
def test_it_is_combine_one_row_at_a_time(panel, options):
    X, y = panel
    X[20:25, 1] = np.nan
    model, expected = CombinedRegressor(columns(), **options).clone(), bg.combine(X, y, **options)
    assert model.weights == pytest.approx([1 / 3] * 3)
    np.testing.assert_allclose(play(model, X, y), expected.predictions, rtol=1e-12)
    np.testing.assert_allclose(model.weights, expected.next_weights, atol=1e-12)


def test_a_quantile_is_learnt_under_the_pinball_loss(panel):
    X, y = panel[0] + [0.5, 1.5, 4], panel[1]
    expected = bg.combine(X, y, quantiles=[0.9]).predictions
    np.testing.assert_allclose(play(CombinedRegressor(columns(), quantile=0.9), X, y), expected, rtol=1e-12)


def test_quantile_models_that_start_untrained_are_not_refused():
    models = [
        linear_model.LinearRegression(loss=optim.losses.Quantile(0.9), intercept_lr=lr) for lr in (0.01, 0.1)
    ]
    model = CombinedRegressor(models, quantile=0.9)
    for y in range(100, 300):
        model.learn_one({}, y)
    assert model.weights[1] > 0.5


def test_large_errors_do_not_underflow_the_weights(panel):
    X, y = panel[0] * 1000, panel[1] * 1000
    assert play(ensemble.EWARegressor(columns()), X, y)[-1] == 0
    for options in {}, {"method": "eg", "rate": 0.5}:
        predictions = play(CombinedRegressor(columns(), **options), X, y)
        assert ((X.min(axis=1) - 1e-6 <= predictions) & (predictions <= X.max(axis=1) + 1e-6)).all()


def test_progressive_validation_in_a_pipeline_beats_every_member():
    def score(model):
        model = preprocessing.StandardScaler() | model.clone()
        return evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE()).get()

    optimizers = optim.SGD(0.01), optim.RMSProp(), optim.AdaGrad()
    models = [linear_model.LinearRegression(optimizer, intercept_lr=0.1) for optimizer in optimizers]
    assert score(CombinedRegressor(models)) < min(map(score, models))


def test_models_without_a_finite_prediction_sit_the_row_out():
    model = CombinedRegressor(columns(4))
    assert model.predict_one({}) is None
    model.learn_one({}, 1)
    assert model.predict_one({0: 7.0, 1: math.inf, 2: math.nan}) == 7


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_goes_on_alike(panel, duplicate):
    model = CombinedRegressor(columns())
    play(model, *panel)
    twin = duplicate(model)
    np.testing.assert_array_equal(play(twin, *panel), play(model, *panel))


@pytest.mark.parametrize("outcome", [math.nan, math.inf, None, "1"])
def test_a_bad_outcome_reaches_no_model(outcome):
    model = CombinedRegressor(columns())
    with pytest.raises(bg.BregmanError, match="y must be a finite number"):
        model.learn_one({0: 1, 1: 2, 2: 3}, outcome)
    assert [member.rows for member in model] == [0, 0, 0]


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (columns(1), {}, "at least two"),
        (columns(1) * 2, {}, "listed twice"),
        ([Column(0), linear_model.LogisticRegression()], {}, "not a river regressor"),
        ([Column(0), preprocessing.StandardScaler() | linear_model.LogisticRegression()], {}, "not a river"),
        (preprocessing.StandardScaler() | Column(0), {}, "at least two"),
        (columns(), {"method": "best"}, "no method 'best'"),
        (columns(), {"quantile": 90}, "between 0 and 1"),
    ],
)
def test_misuse_is_refused_at_once(models, options, message):
    with pytest.raises(bg.BregmanError, match=message):
        CombinedRegressor(models, **options)


def test_a_model_added_later_is_refused():
    model = CombinedRegressor(columns())
    model.append(Column(3))
    with pytest.raises(bg.BregmanError, match="began with 3"):
        model.predict_one({})
