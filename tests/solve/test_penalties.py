"""The L1 penalty, wide tables and dependent columns, against other solvers."""

import numpy as np
import pytest

import bregman as bg
from bregman.errors import InputError


def domains(d):
    halves = bg.Halfspaces([np.arange(d) % 2, 1 - np.arange(d) % 2], [0.3, 0.9])
    return {
        "reals": (bg.Reals(d), lambda w: []),
        "orthant": (bg.Orthant(d), lambda w: [w >= 0]),
        "box": (bg.Box(np.full(d, -0.1), 0.3), lambda w: [w >= -0.1, w <= 0.3]),
        "ball": (bg.L2Ball(d, 0.5), lambda w: [(w**2).sum() <= 0.25]),
        "plane": (bg.Affine(np.ones(d), 1), lambda w: [w.sum() == 1]),
        "long-short": (
            bg.Simplex(d, lower=-0.2) & halves,
            lambda w: [w.sum() == 1, w >= -0.2, w <= 1, halves.A @ w <= halves.b],
        ),
    }


def squares(X, y):
    return lambda w: (np.square(X @ w - y).sum(), 2 * (X @ w - y) @ X)


def clarabel(X, y, rules, l1=0, l2=0):
    import cvxpy as cp

    w = cp.Variable(X.shape[1])
    total = cp.sum_squares(X @ w - y) + l1 * cp.norm1(w) + l2 * cp.sum_squares(w)
    return cp.Problem(cp.Minimize(total), rules(w)).solve("CLARABEL"), w.value


@pytest.mark.parametrize(("rows", "d"), [(30, 8), (80, 50)])
@pytest.mark.parametrize("name", domains(2))
def test_the_penalty_has_a_proven_gap_and_exact_zeros(name, rows, d, rng):
    X, (domain, rules) = rng.normal(size=(rows, d)), domains(d)[name]
    y = X[:, :3] @ [1, -0.5, 0.5] + 0.3 * rng.normal(size=rows)
    least, w = clarabel(X, y, rules, l1=9)
    for result in bg.least_squares(X, y, domain, l1=9), bg.minimize(squares(X, y), domain, jac=True, l1=9):
        assert result.success
        assert result.gap <= 1e-8 * result.fun
        assert result.fun == pytest.approx(least, rel=1e-7)
        assert np.array_equal(result.x == 0, np.abs(w) < 1e-5)
        assert not result.x.all()


@pytest.mark.parametrize(("rows", "d"), [(300, 250), (40, 600)])
@pytest.mark.parametrize(("alpha", "ratio"), [(0.3, 1), (0.01, 1), (0.05, 0.5)])
def test_lasso_and_elastic_net_agree_with_scikit_learn(alpha, ratio, rows, d, rng):
    from sklearn.linear_model import ElasticNet

    X = rng.normal(size=(rows, d)) + 2
    y = X[:, :5] @ rng.normal(size=5) + rng.normal(size=rows)
    peer = ElasticNet(alpha, l1_ratio=ratio, tol=1e-12, max_iter=100_000).fit(X, y)
    l1, l2 = 2 * rows * alpha * ratio, rows * alpha * (1 - ratio)
    result = bg.least_squares(X, y, bg.Reals(d), l1=l1, l2=l2, intercept=True)
    assert result.gap <= 1e-8 * result.fun
    assert result.unique
    assert [*result.x, result.intercept] == pytest.approx([*peer.coef_, peer.intercept_], abs=1e-6)
    assert np.array_equal(result.x == 0, peer.coef_ == 0)


def test_worked_values_of_the_penalty():
    target = np.array([3.0, -0.5, -2])
    for geometry in None, bg.Mahalanobis([1, 2, 4]):
        result = bg.minimize(squares(np.eye(3), target), bg.Reals(3), jac=True, l1=2, geometry=geometry)
        assert result.x == pytest.approx([2, 0, -1], rel=1e-7, abs=0)
        assert (result.fun, *result.jac) == pytest.approx((8.25, -2, 1, 2))
    assert not bg.least_squares(np.eye(3), target, bg.Reals(3), l1=7).x.any()
    assert not bg.least_squares([[1, 1]], [3], bg.Reals(2), l1=1).unique
    assert bg.least_squares([[1, 2]], [3], bg.Reals(2), l1=1).unique
    with pytest.raises(InputError, match="l1 must be zero or positive"):
        bg.minimize(np.sum, bg.Reals(3), jac=np.ones_like, l1=-1)


def test_a_function_with_kinks_gets_exact_zeros_too(rng):
    from sklearn.linear_model import QuantileRegressor

    X = rng.normal(size=(40, 6))
    y = X[:, 0] + rng.normal(size=40)
    peer = QuantileRegressor(alpha=0.1, fit_intercept=False).fit(X, y).coef_
    result = bg.minimize(
        lambda w: (np.abs(X @ w - y).sum(), np.sign(X @ w - y) @ X), bg.Reals(6), jac=True, l1=8
    )
    assert result.success
    assert result.x == pytest.approx(peer, abs=1e-6)
    assert np.array_equal(result.x == 0, np.abs(peer) < 1e-12)


@pytest.mark.parametrize("l2", [0, 1e-6, 3])
@pytest.mark.parametrize("name", domains(2))
def test_wide_tables(name, l2, rng):
    X, y, (domain, rules) = rng.normal(size=(12, 1100)), 30 * rng.normal(size=12), domains(1100)[name]
    result = bg.least_squares(X, y, domain, l2=l2)
    assert result.message.startswith("The proven gap")
    assert domain.contains(result.x)
    assert result.fun == pytest.approx(clarabel(X, y, rules, l2=l2)[0], rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("name", domains(2))
def test_columns_that_depend_on_a_few(name, rng):
    X, y = rng.normal(size=(200, 10)) @ rng.normal(size=(10, 150)), rng.normal(size=200)
    result = bg.least_squares(X, y, domains(150)[name][0])
    assert result.success
    assert not result.unique
    assert result.fun == pytest.approx(np.linalg.lstsq(X[:, :10], y)[1][0], rel=1e-10)


@pytest.mark.parametrize("spread", [0, 1.5])
def test_many_smooth_coordinates_take_few_steps(spread, rng):
    X, y = rng.normal(size=(800, 400)) * 10 ** rng.uniform(-spread, spread, 400), rng.normal(size=800)
    result = bg.minimize(squares(X, y), bg.Reals(400), jac=True)
    assert result.success
    assert result.fun == pytest.approx(np.linalg.lstsq(X, y)[1][0], rel=1e-10)
    assert result.nfev < (2000 if spread else 120)
