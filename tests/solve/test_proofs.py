"""No lower bound passes the minimum, at any scale."""

import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

import bregman as bg
from bregman import losses
from bregman.solve.gaps import local_gap, proven_gap
from bregman.solve.hindsight import best_fixed
from bregman.solve.objective import Cut, Objective

SEARCH = runpy.run_path(str(Path(__file__).resolve().parents[2] / "benchmarks" / "proofs.py"))


def search(seeds):
    found = {seed: SEARCH["examine"](seed, {}) for seed in seeds}
    assert not {seed: words for seed, words in found.items() if words - {"success", "refused"}}
    return np.mean(["success" in words for words in found.values()])


def test_a_few_problems_of_the_search():
    assert search([*range(0, 44, 3), 87, 95, -6, -7, -19]) == 1


@pytest.mark.slow
def test_every_job_on_every_domain_at_every_spread():
    assert search(range(15 * 13 * 4)) > 0.95


@pytest.mark.slow
def test_least_squares_with_up_to_2000_coordinates():
    assert search([seed for seed in range(-70, 0) if SEARCH["JOBS"][seed % 13][0] == "least_squares"]) > 0.9


@pytest.mark.parametrize("tiny", [1e-3, 1e-10, 1e-25])
def test_a_tiny_entry_in_a_constraint_counts(tiny):
    domain = bg.Halfspaces([[1, -tiny], [0, 1], [-1, 0], [0, -1]], [1, 1 / tiny, 0, 0])
    linear = bg.minimize(lambda w: -w[0], domain, jac=lambda w: [-1, 0])
    squares = bg.least_squares([[1, 0]], [3], domain)
    for result, least in (linear, -2), (squares, 1):
        assert result.success
        assert result.fun == pytest.approx(least, rel=1e-8)
        assert result.fun - result.gap <= least
    absolute = best_fixed(np.array([[1.0, 0]]), np.array([3.0]), losses.resolve("absolute"), 0, domain)
    assert absolute.value == pytest.approx(1)


def test_least_absolute_deviations_on_a_plane():
    rng = np.random.default_rng(1016)
    rng.choice([3, 12])
    X = rng.normal(size=(30, 12)) * 10 ** rng.uniform(-1.5, 1.5, 12)
    y = X @ rng.dirichlet(np.ones(12)) + rng.normal(size=30)
    equations = np.block([[X, np.eye(30), -np.eye(30)], [np.ones(12), np.zeros(60)]])
    bounds = [(None, None)] * 12 + [(0, None)] * 60
    least = linprog(np.r_[np.zeros(12), np.ones(60)], A_eq=equations, b_eq=np.r_[y, 1], bounds=bounds).fun
    result = bg.minimize(
        lambda w: (np.abs(X @ w - y).sum(), np.sign(X @ w - y) @ X), bg.Affine(np.ones(12), 1), jac=True
    )
    assert result.success
    assert result.fun == pytest.approx(least, rel=1e-7)
    assert result.fun - result.gap <= least


def test_a_plane_above_the_function_is_rejected():
    objective = Objective(lambda w: (w @ w, 2 * w), True, bg.Box([-2.0], 2), np.ones(1))
    before = objective.gap
    objective.offer(Cut(np.zeros(1), objective.best.value + 1e-6, np.zeros(1)))
    assert objective.gap == before > 0


def test_a_distant_tangent_is_lowered_by_its_rounding():
    # At 1e17 the 1 in |w - 1| is lost, so the tangent as computed passes through (1, 1).
    cut = Cut(np.array([1e17]), 1e17 - 1, np.ones(1))
    assert cut.safely_at(np.array([1024.0])) <= 1023 < cut.at(np.array([1024.0]))


@pytest.mark.parametrize("start", [None, [5.0]])
def test_a_minimum_on_a_kink(start):
    result = bg.minimize(
        lambda w: (w[0] - 1) ** 2 + 3 * abs(w[0]),
        bg.Reals(1),
        jac=lambda w: 2 * (w - 1) + 3 * np.sign(w),
        start=start,
    )
    assert result.success
    assert (result.x[0], result.fun) == pytest.approx((0, 1), abs=1e-8)


@pytest.mark.parametrize(
    ("domain", "slope", "vertex"),
    [
        (bg.Halfspaces([[-1, 0.3], [0.2, -1]], [-0.7, -0.8]), [1.0, 2.0], [1.0, 1.0]),
        (bg.L2Ball(2, 5), [-3.0, -4.0], [3.0, 4.0]),
        (bg.Simplex(2, lower=0.1, upper=0.9), [1.0, 2.0], [0.9, 0.1]),
    ],
    ids=["cone", "ball", "simplex"],
)
def test_a_start_at_the_answer_is_proven(domain, slope, vertex):
    result = bg.minimize(lambda w: w @ slope, domain, jac=lambda w: slope, start=vertex)
    assert result.success
    assert result.gap < 1e-12


def test_a_gentle_coordinate_is_not_taken_for_a_flat_one():
    units = np.array([1e-9, 1e9])
    result = bg.minimize(
        lambda w: ((w / units - 1) ** 2).sum() + 1, bg.Reals(2), jac=lambda w: 2 * (w / units - 1) / units
    )
    assert result.success
    assert result.x == pytest.approx(units, rel=1e-3)


def test_rounding_is_allowed_for(rng):
    """The gap is at least the one that exact arithmetic gives."""
    exact = np.vectorize(Fraction)
    for _ in range(100):
        g, w = 1e6 + rng.normal(size=4), rng.dirichlet(np.ones(4))
        assert proven_gap(bg.Simplex(4), g, w) * (1 + 1e-15) >= exact(g) @ exact(w) - exact(g).min()
        assert proven_gap(bg.L1Ball(4), -g, w) >= exact(g).max() - exact(g) @ exact(w)


@pytest.mark.parametrize(
    "domain",
    [
        bg.Box([-1] * 3, 2),
        bg.Simplex(3, lower=-0.2, upper=0.6),
        bg.L1Ball(3),
        bg.L2Ball(3),
        bg.L2Ball(3).within(bg.FermiDirac(0, 0.7)),
        bg.Halfspaces([[1, 1, 1], *-np.eye(3)], [1, 0, 0, 0]),
    ],
    ids=["box", "simplex", "l1", "l2", "limited l2", "polytope"],
)
@np.errstate(all="ignore")
def test_gaps_hold_for_every_slope_within_the_error(domain, rng):
    for g, h in rng.normal(size=(10, 2, 3)):
        w = domain.linear_minimum(h)[1]
        assert proven_gap(domain, g, w) == pytest.approx(g @ w - domain.linear_minimum(g)[0], abs=1e-12)
        assert local_gap(domain, h, w, 0.0, 10.0) < 1e-12
        true = g + 0.1 * rng.choice([-1, 1], 3)
        fall = true @ w - domain.linear_minimum(true)[0]
        assert min(proven_gap(domain, g, w, 0.1), local_gap(domain, g, w, 0.1, 10.0)) >= fall - 1e-12


def test_a_leader_that_rests_on_a_kink():
    run = bg.FTRL(bg.Box(0, 10), linearize=False).run([[2]] * 2, [3] * 2, loss="absolute")
    assert run.next_weights == pytest.approx([1.5])


@pytest.mark.parametrize(
    ("seed", "loss"),
    [
        (0, "absolute"),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [(1, "pinball"), (3, "percentage")]),
    ],
)
def test_kinked_losses_under_an_entropic_regularizer(seed, loss):
    rng, rate = np.random.default_rng(seed), 0.5
    X, y = rng.normal(size=(12, 3)), rng.normal(size=12)
    w = bg.FTRL(bg.Simplex(3), rate=rate, linearize=False).run(X, y, loss=loss).next_weights
    weights = {"absolute": 1.0, "pinball": 0.5, "percentage": 1 / np.abs(y)}[loss]

    def objective(points):
        return (weights * np.abs(points @ X.T - y)).sum(axis=-1) + (points * np.log(points)).sum(
            axis=-1
        ) / rate

    nearby = w * np.exp(rng.normal(size=(4000, 3)) * np.logspace(-6, 0, 4000)[:, None])
    assert objective(w) <= objective(nearby / nearby.sum(axis=1, keepdims=True)).min() + 1e-6
