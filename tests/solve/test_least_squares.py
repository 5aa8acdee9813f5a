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
