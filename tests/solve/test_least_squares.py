import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize

import bregman as bg
from bregman.errors import InputError

X = np.array([[1, 5, 2], [2, 1, 9], [3, 7, 4], [4, 2, 1]])
Y = np.array([4, 1.25, 6, 2.5])


@pytest.mark.parametrize("unit", [1, 1e-6, 1e7, 1e-170, 1e140])
def test_worked_value_at_any_scale(unit):
    result = bg.least_squares(X * unit, Y * unit, bg.Simplex(3))
    assert result.success
    assert result.x == pytest.approx([0.25, 0.75, 0], abs=1e-12)


def test_duplicate_and_empty_columns():
    result = bg.least_squares(np.hstack([X, X, np.zeros((4, 1))]).tolist(), Y, bg.Simplex(7))
    assert result.success
    assert result.x[:3] + result.x[3:6] == pytest.approx([0.25, 0.75, 0], abs=1e-9)


@pytest.mark.parametrize(("rows", "d"), [(30, 8), (8, 30), (400, 150), (20, 3000), (300, 400)])
@pytest.mark.parametrize("common", [0, 100])
def test_the_gap_is_that_of_the_point_returned(rows, d, common, rng):
    A = rng.normal(size=(rows, d)) + common * rng.normal(size=(rows, 1))
    y = A.mean(axis=1) + 3 * rng.normal(size=rows)
    for domain in bg.Simplex(d), bg.Simplex(d, upper=4 / d), bg.L1Ball(d, 2), bg.Box(np.zeros(d), 2 / d):
        result = bg.least_squares(A, y, domain)
        residuals = A @ result.x - y
        gradient = 2 * residuals @ A
        assert result.success
        assert domain.contains(result.x)
        assert result.fun == pytest.approx(residuals @ residuals, rel=1e-12, abs=1e-12)
        assert gradient @ result.x - domain.linear_minimum(gradient)[0] <= 1e-10 * (y @ y)


def test_unbounded_domains_agree_with_scipy_and_name_their_test(rng):
    A, y = rng.normal(size=(50, 8)) * np.logspace(-4, 4, 8), rng.normal(size=50)
    free, positive = bg.least_squares(A, y, bg.Reals(8)), bg.least_squares(A, y, bg.Orthant(8))
    assert free.x == pytest.approx(np.linalg.lstsq(A, y)[0], rel=1e-6)
    assert positive.x == pytest.approx(optimize.nnls(A, y)[0], rel=1e-6)
    assert free.success
    assert positive.success
    assert "weaker test" in free.message


@pytest.mark.parametrize(("offset", "span"), [(1.7e9, 100), (1.7e12, 1e4)])
def test_a_column_of_unix_times_beside_a_constant_one(offset, span, rng):
    t = rng.uniform(size=200)
    A, y = np.column_stack([np.ones(200), offset + span * t]), 3 * t + 0.3 * rng.normal(size=200)
    result = bg.least_squares(A, y, bg.Box([-np.inf, 0], np.inf))
    assert result.success
    assert result.x[1] * span == pytest.approx(np.polyfit(t, y, 1)[0], rel=1e-5)


def test_a_start_is_used_and_left_alone(rng):
    A, y, start = rng.normal(size=(50, 8)), rng.normal(size=50), np.full(8, 1 / 8)
    cold, warm = bg.least_squares(A, y, bg.Simplex(8)), bg.least_squares(A, y, bg.Simplex(8), start=start)
    assert warm.x == pytest.approx(cold.x, abs=1e-12)
    assert (start == 1 / 8).all()
    assert bg.least_squares(A, y, bg.Simplex(8), start=cold.x).nit == 0


def test_running_out_of_time_is_no_success(rng):
    result = bg.least_squares(
        rng.normal(size=(20, 3000)), rng.normal(size=20), bg.Simplex(3000), time_limit=1e-9
    )
    assert not result.success
    assert "time limit" in result.message
    assert result.x.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("A", "y", "domain", "words"),
    [
        (np.where(X == 9, np.nan, X), Y, bg.Simplex(3), r"X\[1, 2\] is nan"),
        (np.where(X == 9, np.inf, X), Y, bg.Reals(3), r"X\[1, 2\] is inf"),
        (X, [1, 2, np.inf, 3], bg.Simplex(3), r"y\[2\]"),
        (X, Y[:3], bg.Simplex(3), "shape"),
        (X, Y, bg.Simplex(2), "shape"),
        (X[:0], Y[:0], bg.Simplex(3), "no rows"),
        (X, Y, "simplex", "domain"),
    ],
)
def test_bad_input(A, y, domain, words):
    with pytest.raises(InputError, match=words):
        bg.least_squares(A, y, domain)


def test_the_synthetic_control_finds_the_effect():
    found = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "synthetic_control.py"))
    assert found["effect"] == pytest.approx(found["TRUE_EFFECT"], abs=1)
    assert found["rank"] == 1


def test_limits_whose_difference_rounds():
    X, even = np.diag([1.0, 2, 3, 4]), np.full(4, 0.25)
    for lower in np.arange(-50, 25, 3) / 100:
        for upper in 0.3, 0.4, 0.45, 0.6:
            domain = bg.Simplex(4, lower=lower, upper=upper)
            result = bg.least_squares(X, X @ even, domain)
            assert result.success
            assert result.x == pytest.approx(even, abs=1e-12)
            assert lower <= domain.linear_minimum(even.cumsum())[1].max() <= upper
    run = bg.FTRL(bg.Simplex(4, lower=0.03, upper=0.3)).run(X, X @ even)
    assert run.regret == pytest.approx(run.losses.sum(), rel=1e-9)


def test_a_sparse_matrix_is_named():
    from scipy import sparse

    with pytest.raises(bg.BregmanError, match=r"X\.toarray\(\)"):
        bg.least_squares(sparse.eye_array(2), [1, 2], bg.Simplex(2))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("l2", [0, 2.5])
def test_weights_a_ridge_and_an_intercept_agree_with_scikit_learn(l2, intercept, rng):
    from sklearn.linear_model import Ridge

    A, y, weights = rng.normal(size=(30, 4)) + 5, rng.normal(size=30) + 50, rng.integers(0, 4, 30)
    peer = Ridge(l2, fit_intercept=intercept).fit(A, y, weights)
    result = bg.least_squares(A, y, bg.Reals(4), sample_weight=weights, l2=l2, intercept=intercept)
    assert result.success
    assert result.x == pytest.approx(peer.coef_)
    assert result.intercept == pytest.approx(peer.intercept_)
    assert result.fun == pytest.approx(weights @ (peer.predict(A) - y) ** 2 + l2 * peer.coef_ @ peer.coef_)


@pytest.mark.parametrize("unit", [1, 1e-80, 1e80])
def test_every_option_on_a_simplex(unit, rng):
    import cvxpy as cp

    A, y, weights = rng.normal(size=(20, 5)), rng.normal(size=20) + 7, rng.random(20)
    w, c = cp.Variable(5, nonneg=True), cp.Variable()
    total = weights @ cp.square(A @ w + c - y) + 0.3 * cp.sum_squares(w)
    least = cp.Problem(cp.Minimize(total), [cp.sum(w) == 1]).solve(solver="CLARABEL")
    options = {"sample_weight": weights, "l2": 0.3 * unit**2, "intercept": True}
    result = bg.least_squares(A * unit, y * unit, bg.Simplex(5), **options)
    assert "proven" in result.message
    assert result.fun / unit**2 == pytest.approx(least, rel=1e-7)
    assert [*result.x, result.intercept / unit] == pytest.approx([*w.value, float(c.value)], abs=1e-4)


def test_an_intercept_takes_up_a_constant_column_and_a_huge_level(rng):
    A = np.column_stack([rng.integers(0, 9, 7), np.full(7, 0.1)])
    result = bg.least_squares(A, 3 * A[:, 0] + 1e12, bg.Reals(2), intercept=True, sample_weight=rng.random(7))
    assert result.x == pytest.approx([3, 0], abs=1e-12)
    assert result.intercept == pytest.approx(1e12, abs=1e-3)
    assert not result.unique


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sample_weight": [1, -1, 1, 1]}, r"sample_weight\[1\] is -1"),
        ({"sample_weight": [0, 0, 0, 0]}, "zero"),
        ({"sample_weight": [1, 1]}, "shape"),
        ({"l2": -1}, "l2"),
        ({"intercept": 3.0}, "True or False"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(InputError, match=words):
        bg.least_squares(X, Y, bg.Simplex(3), **options)


def test_the_message_says_when_weights_are_not_unique():
    twice = np.hstack([X, X[:, :1]])
    assert "Other weights" in bg.least_squares(twice, Y, bg.Simplex(4)).message
    assert "Other weights" not in bg.least_squares(twice, Y, bg.Simplex(4), l2=1e-3).message
    # A column that is repeated but not used leaves no choice.
    assert bg.least_squares(np.hstack([X, X[:, 2:]]), Y, bg.Simplex(4)).unique
    assert bg.least_squares([[1, 1]], [5], bg.L2Ball(2)).unique
    assert not bg.least_squares([[1, 1]], [1], bg.L2Ball(2)).unique


SIGNS = 2.0 * np.array(list(np.ndindex(2, 2, 2, 2))) - 1
WALLS = np.vstack([np.ones(4), -np.eye(4)])


@pytest.mark.parametrize(
    ("domain", "walls", "levels"),
    [
        (bg.Simplex(4), np.vstack([WALLS, -np.ones(4)]), [1, 0, 0, 0, 0, -1]),
        (bg.Box([0] * 4, 1), np.vstack([np.eye(4), -np.eye(4)]), [1] * 4 + [0] * 4),
        (bg.L1Ball(4), SIGNS, [1] * 16),
        (bg.Halfspaces(WALLS, [1, 0, 0, 0, 0]), WALLS, [1, 0, 0, 0, 0]),
    ],
    ids=["simplex", "box", "l1", "halfspaces"],
)
def test_uniqueness_is_that_of_the_set_of_minimizers(domain, walls, levels, rng):
    """Small whole numbers make many ties. The set has one point if a random slope is level on it."""
    answers = []
    for _ in range(60):
        A = rng.integers(-1, 3, (rng.integers(1, 5), 4))
        result, slope = bg.least_squares(A, rng.integers(-1, 4, len(A)) / 2, domain), rng.normal(size=4)
        ends = [
            optimize.linprog(g, walls, levels, A, A @ result.x, (None, None)).fun for g in (slope, -slope)
        ]
        assert result.unique == (abs(sum(ends)) < 1e-7), (A, result.x)
        answers.append(result.unique)
    assert 5 < sum(answers) < 55
