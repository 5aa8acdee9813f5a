"""``least_squares`` and ``minimize``. Answers are pinned to the solver's tolerance, and the path to them is free."""

import numpy as np
import pytest
from pins import SOLVED, noise, read

import bregman as bg

X, Y = noise(1, 12, 3), noise(2, 12) + noise(1, 12, 3) @ [0.8, 0.4, -0.3]
DOMAINS = {
    "reals": bg.Reals(3),
    "orthant": bg.Orthant(3),
    "simplex": bg.Simplex(3),
    "limited": bg.Simplex(3, lower=0.1, upper=0.5),
    "box": bg.Box([-0.2] * 3, 0.4),
    "l2": bg.L2Ball(3, 0.5),
    "l1": bg.L1Ball(3, 0.5),
    "affine": bg.Affine([1, 2, 3], 1),
    "halfspaces": bg.Halfspaces([[1, 1, 1], [1, -1, 0]], [0.2, 0.1]),
}


def smooth(w):
    return np.log(np.cosh(X @ w - Y)).sum(), np.tanh(X @ w - Y) @ X


def kinked(w):
    return np.abs(X @ w - Y).sum(), np.sign(X @ w - Y) @ X


def check(released, result, point_tolerance):
    released.gave("value", read(result, "fun success status"), SOLVED)
    released.gave("point", result.x, point_tolerance)


@pytest.mark.interpreted
@pytest.mark.parametrize("name", DOMAINS)
def test_least_squares(released, name):
    check(released, bg.least_squares(X, Y, DOMAINS[name]), SOLVED)


@pytest.mark.interpreted
@pytest.mark.parametrize("name", DOMAINS)
def test_minimize(released, name):
    # Near a smooth minimum the point is off by the square root of the value's error.
    check(released, bg.minimize(smooth, DOMAINS[name], jac=True), SOLVED**0.5)


@pytest.mark.interpreted
def test_minimize_in_another_geometry(released):
    check(released, bg.minimize(smooth, bg.L2Ball(3, 0.5), jac=True, geometry=bg.Entropy()), SOLVED**0.5)


@pytest.mark.interpreted
def test_minimize_with_kinks(released):
    check(released, bg.minimize(kinked, bg.Simplex(3), jac=True), SOLVED**0.5)


@pytest.mark.interpreted
@pytest.mark.parametrize("name", ["least_squares", "minimize"])
def test_pickled_result(released, name):
    def make():
        return (
            bg.minimize(smooth, bg.Simplex(3), jac=True)
            if name == "minimize"
            else bg.least_squares(X, Y, bg.Simplex(3))
        )

    old = released.pickled("result", make)
    released.gave("fields", dict(old))
    assert set(old) <= set(make())
