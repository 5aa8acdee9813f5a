import math

import numpy as np
import pytest
from scipy.optimize import minimize

import bregman as bg

METHODS = ["pooled", "mlpoly", "boa", "adahedge", "eg", "ogd", "fixed-share", "mean", "median"]


def arrays(table):
    return table.drop("time", "y").to_numpy(writable=True), table["y"].to_numpy(writable=True)


@pytest.mark.parametrize("method", METHODS)
def test_small_cases(method):
    assert bg.combine([[10, 20]], [0], method=method).predictions == [15]
    assert bg.combine([[100, 200]] * 3, [150] * 3, method=method).predictions == pytest.approx(150)
    for X in [[7.0]] * 30, [[0.1] * 3] * 30, [[0.0] * 2] * 30:
        result = bg.combine(X, np.arange(30) % 3, method=method)
        assert result.predictions == pytest.approx(X[0][0])
        assert result.next_weights == pytest.approx(1 / len(X[0]))
        assert result.regret == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("method", ["auto", "mlpoly", "boa", "adahedge"])
def test_a_forecaster_who_was_wrong_once_recovers(method):
    result = bg.combine([[0, 40]] * 1001, [0] + [40] * 1000, method=method)
    assert result.predictions[-1] == pytest.approx(40, abs=0.1)


def test_weights_survive_underflow_when_the_leader_sleeps():
    X = [[0, 900, 900 + math.log(3)], [np.nan, 1, 2]]
    result = bg.combine(X, [-1, 0], method="eg", rate=1, loss="absolute")
    assert result.weights[1] == pytest.approx([0, 0.75, 0.25])


@pytest.mark.parametrize("missing", [0, 0.4])
@pytest.mark.parametrize("method", METHODS)
def test_weights_explain_the_prediction_and_regret_is_as_defined(method, missing, panel):
    X, y = arrays(panel(60, d=11, missing=missing))
    result = bg.combine(X, y, method=method)
    p, weights = result.predictions, result.weights
    assert (weights >= 0).all()
    assert not weights[np.isnan(X)].any()
    assert weights.sum(axis=1) == pytest.approx(1)
    assert np.nansum(weights * X, axis=1) == pytest.approx(p, rel=1e-12)
    if method == "pooled" and missing:
        return
    assert result.linearized == bool(missing)
    if missing:
        expected = np.nansum(2 * (p - y)[:, None] * (p[:, None] - X), axis=0).max()
    else:
        total = {"type": "eq", "fun": lambda w: w.sum() - 1}
        best = minimize(
            lambda w: np.sum(((X - y[:, None]) @ w) ** 2),
            np.full(11, 1 / 11),
            bounds=[(0, 1)] * 11,
            constraints=total,
            tol=1e-13,
        )
        expected = np.sum((p - y) ** 2) - best.fun
    assert result.regret == pytest.approx(expected, rel=1e-6)
    certified = method not in ("pooled", "fixed-share", "mean", "median")
    assert result.regret <= result.bound if certified else result.bound is None


@pytest.mark.parametrize("d", [2, 9, 150])
def test_the_plain_averages(d, rng):
    X = rng.poisson(5, size=(30, d)).astype(float)
    X[:, 1:][rng.random((30, d - 1)) < 0.3] = np.nan
    for method, expected in ("mean", np.nanmean(X, axis=1)), ("median", np.nanmedian(X, axis=1)):
        result = bg.combine(X, np.ones(30), method=method)
        assert result.predictions == pytest.approx(expected)
        assert result.scores[method] == pytest.approx(np.mean((expected - 1) ** 2))


@pytest.mark.parametrize("loss", ["squared", "absolute", "pinball"])
@pytest.mark.parametrize("method", ["auto", "mlpoly", "boa", "adahedge", "median"])
def test_ties_in_counts_do_not_depend_on_units_or_order(method, loss, rng):
    for d in 2, 3, 4, 6, 10:
        for level in 0.3, 3, 1000:
            X, y = rng.poisson(level, size=(80, d)).astype(float), rng.poisson(level, size=80)
            X[:, 1:][rng.random((80, d - 1)) < 0.1] = np.nan
            expected, order = bg.combine(X, y, method=method, loss=loss).weights, rng.permutation(d)
            for size in 1e-100, 1e-9, 1e9, 1e100:
                weights = bg.combine(size * X[:, order], size * y, method=method, loss=loss).weights
                np.testing.assert_allclose(weights, expected[:, order], atol=1e-8, rtol=0)


def test_a_learner_gives_what_it_would_alone_and_is_left_alone(panel):
    X, y = arrays(panel())
    learner = bg.FTRL(bg.Simplex(3), rate=bg.InverseSqrt(0.1))
    learner.update([0, 3, 1])
    result = bg.combine(X, y, method=learner)
    run = learner.run(X, y)
    assert learner.rounds == 41
    assert np.array_equal(result.predictions, run.predictions)
    assert (result.regret, result.bound) == pytest.approx((run.regret, run.bound))


def test_limits_on_weights_hold_while_others_sleep(panel):
    X, y = arrays(panel(d=5, missing=0.3))
    result = bg.combine(X, y, method=bg.FTRL(bg.Simplex(5, upper=0.4), rate=1))
    awake = (~np.isnan(X)).sum(axis=1)
    assert (result.weights.max(axis=1) <= np.maximum(0.4, 1 / awake) + 1e-12).all()
    assert result.weights.sum(axis=1) == pytest.approx(1)
    assert result.bound is None


def test_the_worked_example_of_delay():
    gradients = [[1, 0, 0.5], [0, 1, 0.25], [0.5, -0.5, 1], [1, 0, -1]]
    result = bg.combine(gradients, [-9] * 4, method="eg", rate=0.5, loss="absolute", delay=1)
    assert result.weights[3] == pytest.approx((0.3191677685, 0.3191677685, 0.3616644631), abs=1e-9)
    assert (result.regret, result.bound) == pytest.approx((0.6181889383, 4.6972245773), abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_only_ftrl_keeps_a_bound_under_delay(method, panel):
    for delay, missing in (1, 0), (7, 0.3):
        result = bg.combine(panel(missing=missing), method=method, delay=delay)
        assert result.regret <= result.bound if method in ("eg", "adahedge") else result.bound is None


def test_a_late_gradient_is_taken_at_the_issued_prediction(panel):
    X, y = arrays(panel())
    p, R, S, B = [], np.zeros(3), np.zeros(3), 0
    for t, x in enumerate(X):
        if t > 2:
            r = 2 * (p[t - 3] - y[t - 3]) * (p[t - 3] - X[t - 3])
            R, S, B = R + r, S + r * r, max(B, *r**2)
        p.append(np.average(x, weights=R.clip(0) / (B + S) if R.max() > 0 else None))
    assert bg.combine(X, y, method="mlpoly", delay=2).predictions == pytest.approx(p, rel=1e-12)


def test_results_are_not_worked_out_from_changed_arrays(rng):
    X, y = rng.normal(size=(50_000, 100)), rng.normal(size=50_000)
    small = bg.combine(X[:50], y[:50], method="mlpoly")
    large, expected = (
        bg.combine(X, y, method="mlpoly"),
        bg.combine(X[:50].copy(), y[:50], method="mlpoly").scores,
    )
    X[7, 3] = 0
    assert small.scores == expected
    with pytest.raises(bg.BregmanError, match="X has changed"):
        _ = large.scores
