"""The parabolas and their solver, run as plain Python."""

import numpy as np
import pytest
from scipy.optimize import minimize as general_solver

from bregman import losses
from bregman.forecasts.engine import moments
from bregman.forecasts.engine.solver import minimize

SQUARED, ABSOLUTE = (
    moments.Parabolas(losses.resolve(name), name == "squared") for name in ("squared", "absolute")
)


def summed(X, y):
    d = X.shape[1]
    sums, z, present = np.zeros((d + moments.EXTRA, 16)), np.zeros(16), np.zeros(16)
    for x, outcome in zip(X, y, strict=True):
        center = np.nanmedian(x)
        low, high = moments.deviations(x, center, np.inf, z, present)
        parabola = SQUARED.fit(center, outcome, low, high)
        moments.add_row(sums, z, present, parabola.curvature, parabola.pull, 1.0)
    return sums


@pytest.mark.parametrize(("d", "gaps"), [(2, 0.0), (5, 0.0), (11, 0.0), (11, 0.5)])
def test_the_weights_are_those_of_a_general_solver_on_the_rows_themselves(rng, d, gaps):
    y = rng.normal(size=30)
    X = y[:, None] + rng.normal(size=(30, d)) * rng.uniform(0.3, 3, d) + rng.normal(size=d)
    X[:, 1:][rng.random((30, d - 1)) < gaps] = np.nan
    median, shares, ridge = np.nanmedian(X, axis=1), (~np.isnan(X)).mean(axis=0), 0.7
    Z = np.nan_to_num(X - median[:, None])
    expected = general_solver(
        lambda w: ((median + Z @ w - y) ** 2).sum() + ridge * shares @ w**2,
        np.full(d, 1 / shares.sum()),
        method="SLSQP",
        bounds=[(0, None)] * d,
        constraints={"type": "eq", "fun": lambda w: shares @ w - 1},
        options={"ftol": 1e-11},
    ).x
    found = []
    for guess in np.zeros(d), np.eye(d)[-1], rng.random(d):
        with np.errstate(invalid="ignore"):
            minimize(summed(X, y), ridge, np.zeros(d + 4), guess)
        found.append(guess)
    np.testing.assert_allclose(found[0], expected, atol=1e-4)
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-12)


def test_the_parabola_of_the_absolute_loss_has_worked_values():
    # The losses at 9, 11 and 13 are 1.5, 0.5 and 2.5. The parabola 0.375t² - 0.5t has the same differences.
    parabola = ABSOLUTE.fit(10.0, 10.5, -1.0, 3.0)
    assert parabola == (0.375, 0.25, 2.0)


def test_a_far_forecast_is_pulled_to_the_fence_and_a_wild_one_left_out():
    z, present = np.zeros(8), np.zeros(8)
    moments.deviations(np.array([9.0, 10.0, 15.0, 2e30, np.nan]), 10.0, 2.0, z, present)
    assert (z[:5].tolist(), present[:5].tolist()) == ([-1, 0, 2, 0, 0], [1, 1, 1, 0, 0])
