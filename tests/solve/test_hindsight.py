"""The best fixed decision, against a general conic solver."""

import math
import subprocess
import sys
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest

import bregman as bg
from bregman import losses
from bregman.errors import InputError, NumericalError
from bregman.solve.hindsight import best_fixed, best_mixes
from bregman.solve.mixes.log import log_mixes
from bregman.solve.mixes.piecewise_linear import piecewise_linear_mixes
from bregman.solve.mixes.squared import square_mixes

pytestmark = pytest.mark.slow

D = 6
ROWS = np.array([[1.0, 2, 0, -1, 0, 3], [0, 1, -1, 1, 2, 0]])
LEVELS = ROWS.mean(axis=1)
DOMAINS = {
    "simplex": (bg.Simplex(D), lambda w: [w >= 0, cp.sum(w) == 1]),
    "short": (bg.Simplex(D, lower=-0.1, upper=0.4), lambda w: [w >= -0.1, w <= 0.4, cp.sum(w) == 1]),
    "box": (bg.Box(-np.ones(D), 0.5), lambda w: [w >= -1, w <= 0.5]),
    "reals": (bg.Reals(D), lambda w: []),
    "orthant": (bg.Orthant(D), lambda w: [w >= 0]),
    "l2": (bg.L2Ball(D), lambda w: [cp.norm(w) <= 1]),
    "l1": (bg.L1Ball(D), lambda w: [cp.norm1(w) <= 1]),
    "positive l1": (bg.L1Ball(D).within(bg.Entropy()), lambda w: [cp.norm1(w) <= 1, w >= 0]),
    "affine": (bg.Affine(ROWS, LEVELS), lambda w: [ROWS @ w == LEVELS]),
    "halfspaces": (bg.Halfspaces(ROWS, LEVELS), lambda w: [ROWS @ w <= LEVELS]),
    "positive l2": (bg.L2Ball(D).within(bg.Entropy()), lambda w: [cp.norm(w) <= 1, w >= 0]),
}
MODELS = {
    "linear": lambda p, y: p,
    "squared": lambda p, y: (p - y) ** 2,
    "absolute": lambda p, y: cp.abs(p - y),
    "pinball": lambda p, y: cp.maximum(0.2 * (p - y), 0.8 * (y - p)),
    "percentage": lambda p, y: cp.abs(p - y) / np.abs(y),
    "logistic": lambda p, y: cp.logistic(-cp.multiply(y, p)),
    "hinge": lambda p, y: cp.pos(1 - cp.multiply(y, p)),
    "log_wealth": lambda p, y: -cp.log(p),
}


def part(name):
    return losses.resolve(name, 0.8 if name == "pinball" else None)


def table(rng, name, rows=40):
    X = rng.normal(size=(rows, D))
    y = X @ rng.normal(size=D) + 3 * rng.normal(size=rows)
    return np.exp(0.3 * X) if name == "log_wealth" else X, np.sign(y) if name in ("hinge", "logistic") else y


def conic(X, y, model, l2, constraints):
    w = cp.Variable(X.shape[1])
    total = cp.sum(model(X @ w, y)) + (len(X) * l2 / 2 * cp.sum_squares(w) if l2 else 0)
    return cp.Problem(cp.Minimize(total), constraints(w)).solve(solver="CLARABEL")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("region", DOMAINS)
def test_every_loss_on_every_domain(name, region, rng):
    domain, constraints = DOMAINS[region]
    for rows, l2 in (40, 0), (40, 0.1), (4, 0.1):
        if name in ("linear", "log_wealth") and not (domain.bounded or l2):
            continue
        X, y = table(rng, name, rows)
        best = best_fixed(X, y, part(name), l2, domain)
        assert best.value == pytest.approx(conic(X, y, MODELS[name], l2, constraints), rel=1e-6, abs=1e-6)
        assert domain.contains(best.point)
        assert best.gap <= 1e-7 * (1 + abs(best.value)) or not (domain.bounded or l2)


def test_a_users_loss_with_a_kink_and_a_curve(rng):
    own = bg.Loss(lambda p, y: max(p - y, (p - y) ** 2 - 2 * (p - y)), _slope)
    X, y = table(rng, "own")
    for domain, constraints in DOMAINS.values():
        expected = conic(X, y, lambda p, y: cp.maximum(p - y, (p - y) ** 2 - 2 * (p - y)), 0, constraints)
        assert best_fixed(X, y, losses.resolve(own), 0, domain).value == pytest.approx(expected, rel=1e-6)


def _slope(p, y):
    return 1.0 if 0 <= p - y <= 3 else 2 * (p - y) - 2


def test_a_total_without_a_least_value_is_never_a_number():
    X, y = np.array([[1.0, 2.0], [2.0, 1.0], [1.0, 1.0]]), np.ones(3)
    assert best_fixed(X, y, part("log_wealth"), 0, bg.Orthant(2)).value == -np.inf
    assert best_fixed(X, y, part("linear"), 0, bg.Reals(2)).value == -np.inf
    own = losses.resolve(bg.Loss(lambda p, y: -math.log(p), lambda p, y: -1 / p))
    with pytest.raises(NumericalError, match="was not found"):
        best_fixed(X, y, own, 0, bg.Orthant(2))
    with pytest.raises(NumericalError, match="was not found"):
        best_fixed(X * [1, -1] + [0, 1.5], y, own, 0, bg.Reals(2))
    with pytest.raises(NumericalError, match="finite"):
        best_fixed(-X, y, part("log_wealth"), 0, bg.Simplex(2))


def test_an_infimum_that_is_not_attained():
    """The first two rows can be told apart for ever; the last two cost 2 ln 2 at best."""
    X, y = np.array([[1.0, 0], [-1, 0], [0, 1], [0, 1]]), np.array([1.0, -1, 1, -1])
    assert best_fixed(X[:2], y[:2], part("logistic"), 0, bg.Reals(2)).value == pytest.approx(0, abs=1e-9)
    assert best_fixed(X, y, part("logistic"), 0, bg.Reals(2)).value == pytest.approx(
        2 * math.log(2), abs=1e-9
    )


def test_a_run_reads_its_regret_from_the_solver(rng):
    X, y = table(rng, "absolute")
    run = bg.FTRL(bg.Simplex(D)).run(X, y, loss="absolute")
    least = conic(X, y, MODELS["absolute"], 0, DOMAINS["simplex"][1])
    assert run.regret == pytest.approx(run.losses.sum() - least, abs=1e-5)


def panel(rng, kind, rows, d):
    y = 60_000 + 100 * rng.normal(size=rows)
    X = y[:, None] + 100 * (rng.normal(size=(rows, d)) + rng.normal(size=(rows, 1)))
    if kind == "duplicates":
        X[:, d // 2 :] = X[:, : d // 2]
    if kind == "counts":
        return rng.poisson(2, (rows, d)) + 1.0, rng.poisson(2, rows) + 1.0
    return X, y


@pytest.mark.parametrize("name", ["squared", "absolute", "pinball", "percentage"])
@pytest.mark.parametrize(("kind", "d"), [("levels", 10), ("duplicates", 60), ("counts", 6)])
def test_the_compiled_loops_prove_each_block(name, kind, d, rng):
    starts = np.cumsum([0, 85, 0, 1, 3, 30])
    X, y = panel(rng, kind, starts[-1], d)
    loss, power = part(name), {"squared": 2, "percentage": 0}.get(name, 1)
    for domain in bg.Simplex(d), bg.Simplex(d, lower=0.01, upper=0.25):
        blocks = [slice(*pair) for pair in pairwise(starts)]
        expected = np.array([best_fixed(X[b], y[b], loss, 0, domain).value for b in blocks])
        for unit in 1, 1e-9, 1e9:
            data = unit * X, unit * y, starts
            totals = (
                square_mixes(*data, domain)
                if name == "squared"
                else piecewise_linear_mixes(*data, loss, domain)
            )
            assert totals / unit**power == pytest.approx(expected, rel=1e-8, abs=1e-9 * expected.max())


@pytest.mark.parametrize("name", ["squared", "absolute"])
def test_a_wild_forecast_costs_the_others_no_digits(name, rng):
    X, y = panel(rng, "levels", 40 * 50, 5)
    starts, wild = np.arange(41) * 50, np.column_stack([np.full(len(X), 1e13), X])
    totals = best_mixes(wild, y, starts, part(name), bg.Simplex(6))
    # The wild column can only serve as a shift upwards.
    for s in range(0, 40, 4):
        errors = (X - y[:, None])[50 * s : 50 * s + 50] / 100
        shifted = np.column_stack([np.ones(50), errors])
        least = conic(shifted, np.zeros(50), MODELS[name], 0, lambda w: [w >= 0, cp.sum(w[1:]) == 1])
        assert totals[s] / (1e4 if name == "squared" else 1e2) == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("name", ["squared", "absolute"])
def test_blocks_that_are_not_data_are_refused(name):
    X, y = np.array([[1.0, 2], [np.nan, 1]]), np.ones(2)
    with pytest.raises(InputError, match="nan"):
        best_mixes(X, y, [0, 2], part(name), bg.Simplex(2))
    with pytest.raises(InputError, match="starts"):
        best_mixes(X, y, [0, 3], part(name), bg.Simplex(2))


def test_the_best_squared_mix_does_not_wait_for_scipys_solvers():
    script = """
import sys, numpy as np, bregman as bg
from bregman.losses import resolve
from bregman.solve.hindsight import best_fixed
best_fixed(np.eye(3), np.ones(3), resolve("squared"), 0, bg.Simplex(3))
assert "scipy.optimize" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_empty_column_has_no_units_of_its_own(unit):
    X, y = unit * np.array([[0, 1, 1], [0, 2, 0], [0, 3, 1], [0, 1, 2]]), unit * np.array([2, 4, 6, 2])
    assert best_fixed(X, y, losses.resolve("absolute"), 0, bg.Affine([[1, 1, 1]], [1])).value < 1e-9 * unit


@pytest.mark.parametrize("name", ["absolute", "pinball"])
@pytest.mark.parametrize("kind", ["levels", "counts"])
def test_long_blocks_are_solved_on_their_nearest_rows_with_the_same_answer(name, kind, rng):
    X, y = panel(rng, kind, 2500, 4)
    for domain in bg.Simplex(4), bg.Simplex(4, lower=0.01, upper=0.26):
        total = piecewise_linear_mixes(X, y, np.array([0, 2500]), part(name), domain)[0]
        assert total == pytest.approx(best_fixed(X, y, part(name), 0, domain).value, rel=1e-9)


@pytest.mark.parametrize("digits", [6, 1, 0])
def test_the_log_loss_with_forecasts_of_exactly_0_and_1(digits, rng):
    odds = 2 * rng.normal(size=200)
    y = 1.0 * (rng.logistic(size=200) < odds)
    X = (1 / (1 + np.exp(-odds[:, None] - rng.normal(size=(200, 4))))).round(digits)
    X[0], loss, domain = 1 - y[0], part("log"), bg.Simplex(4)
    chances = np.where(y[:, None] > 0, X, 1 - X)
    possible = chances[chances.any(axis=1)]
    least = conic(possible, None, MODELS["log_wealth"], 0, DOMAINS["simplex"][1])
    least += (len(X) - len(possible)) * loss.value(0.0, 1.0)
    assert best_fixed(X, y, loss, 0, domain).value == pytest.approx(least, rel=1e-7)
    assert log_mixes(X, y, np.array([0, 0, 200]), loss, domain) == pytest.approx([0, least], rel=1e-7)
    assert best_mixes(np.column_stack([X[:, 1:], y]), y, [0, 200], loss, domain) == pytest.approx(
        [0], abs=1e-9
    )
