import math

import numpy as np
import pytest

import bregman as bg
from bregman import losses
from bregman.errors import IncompatibleError, InputError
from bregman.solve.hindsight import best_fixed
from bregman.solve.mirror_methods import MirrorStepper, accelerated, averaged
from bregman.solve.objective import Objective

pytestmark = pytest.mark.slow

D = 6
SIMPLEX = bg.Simplex(D)
DOMAINS = [
    SIMPLEX,
    bg.Box(-np.ones(D), 0.1),
    bg.L2Ball(D, 0.3),
    bg.L1Ball(D, 0.5),
    bg.Reals(D),
    bg.Orthant(D),
]


class Fit:
    """A regression whose least value the table solver knows."""

    def __init__(self, rng, name="squared", common=0, d=D):
        self.X = rng.normal(size=(8 * d, d)) + common * rng.normal(size=(8 * d, 1))
        self.y = self.X @ rng.dirichlet(np.full(d, 0.3)) + 0.5 * rng.normal(size=8 * d)
        self.loss = losses.resolve(name)

    def __call__(self, w):
        values, slopes = losses.evaluate(self.loss, self.X @ w, self.y)
        return values.sum(), slopes @ self.X

    def best(self, domain):
        return best_fixed(self.X, self.y, self.loss, 0, domain)


def check(result, fit, domain):
    least = fit.best(domain).value
    assert result.success, result.message
    assert domain.contains(result.x)
    assert result.fun == fit(result.x)[0] == pytest.approx(least, rel=1e-7)
    assert result.fun - result.gap <= least * (1 + 1e-11)
    assert result.gap <= 1e-8 * result.fun or ("weaker test" in result.message and not domain.bounded)


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
@pytest.mark.parametrize(("name", "common"), [("squared", 0), ("squared", 100), ("absolute", 0)])
def test_smooth_ill_conditioned_and_kinked(domain, name, common, rng):
    fit = Fit(rng, name, common)
    check(bg.minimize(fit, domain, jac=True), fit, domain)


@pytest.mark.parametrize(
    ("geometry", "domain"),
    [(bg.Euclidean(), SIMPLEX), (bg.Burg(), bg.Orthant(D)), (bg.Entropy(), bg.Orthant(D))],
    ids=repr,
)
def test_other_geometries(geometry, domain, rng):
    fit = Fit(rng)
    check(bg.minimize(fit, domain, jac=True, geometry=geometry), fit, domain)


def test_many_coordinates(rng):
    fit = Fit(rng, d=310)
    check(bg.minimize(fit, bg.Simplex(310), jac=True), fit, bg.Simplex(310))


@pytest.mark.parametrize("geometry", [bg.Entropy(), bg.Euclidean()], ids=repr)
@pytest.mark.parametrize(
    ("method", "name", "share"), [(accelerated, "squared", 1e-5), (averaged, "absolute", 0.1)]
)
def test_the_mirror_methods_converge_unaided(method, name, share, geometry, rng):
    fit, mirror = Fit(rng, name), MirrorStepper(SIMPLEX, geometry)
    objective, least = Objective(fit, True, SIMPLEX, mirror.inner), fit.best(SIMPLEX).value
    first = objective.gap
    with np.errstate(all="ignore"):
        list(zip(range(1000), method(objective, mirror), strict=False))
    assert objective.best.value - least - 1e-10 <= objective.gap <= share * first


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
@pytest.mark.parametrize("domain", [SIMPLEX, bg.Reals(D)], ids=repr)
def test_units_and_offsets_do_not_stop_it_early(unit, offset, domain, rng):
    fit = Fit(rng)
    result = bg.minimize(lambda w: unit * fit(w)[0] + offset, domain, jac=lambda w: unit * fit(w)[1])
    assert result.success
    assert result.x == pytest.approx(fit.best(domain).point, abs=1e-6)


@pytest.mark.parametrize("place", [1e-9, 1, 1e9])
def test_a_minimum_of_zero_at_any_distance(place):
    steep = np.array([1, 10, 100])
    result = bg.minimize(
        lambda w: steep @ (w - place) ** 2, bg.Reals(3), jac=lambda w: 2 * steep * (w - place)
    )
    assert result.success
    assert result.x == pytest.approx([place] * 3, rel=1e-7, abs=0)


def test_entropy_never_asks_for_a_value_on_the_boundary():
    costs = np.array([1.0, 5, 30])

    def free_energy(w):
        logs = np.array([math.log(weight) for weight in w])
        return w @ (logs + costs), logs + 1 + costs

    result = bg.minimize(free_energy, bg.Simplex(3), jac=True)
    assert result.success
    assert result.fun == pytest.approx(-np.log(np.exp(-costs).sum()), abs=1e-8)


@pytest.mark.parametrize("domain", [SIMPLEX, bg.Reals(D)], ids=repr)
def test_a_start_at_the_answer_or_at_a_corner(domain, rng):
    fit = Fit(rng)
    again = bg.minimize(fit, domain, jac=True, start=fit.best(domain).point)
    assert again.success
    # With no gap to prove, only further steps can tell an answer from the floor of a narrow valley.
    assert (again.nit == 0) == domain.bounded
    assert again.x == pytest.approx(fit.best(domain).point, abs=1e-9)
    check(bg.minimize(fit, domain, jac=True, start=np.eye(D)[1]), fit, domain)


def test_callbacks_and_history(rng):
    fit, points, values = Fit(rng), [], []
    result = bg.minimize(fit, SIMPLEX, jac=True, callback=points.append)
    bg.minimize(
        fit, SIMPLEX, jac=True, callback=lambda intermediate_result: values.append(intermediate_result.fun)
    )
    assert [fit(point)[0] for point in points] == values == list(result.history["fun"][1:])
    assert len(points) == result.nit == len(result.history["gap"]) - 1
    assert (result.history["fun"] - result.history["gap"] <= result.fun + 1e-12).all()

    stopped = bg.minimize(fit, SIMPLEX, jac=True, callback=lambda w: next(iter(())))
    assert (stopped.success, stopped.nit) == (False, 1)


@pytest.mark.parametrize("sound_calls", [0, 1, 4])
def test_nan_gives_the_reason_and_the_best_point(sound_calls, rng):
    fit, seen = Fit(rng), []

    def failing(w):
        if len(seen) == sound_calls:
            return np.nan, w
        seen.append(fit(w)[0])
        return fit(w)

    result = bg.minimize(failing, SIMPLEX, jac=True)
    assert not result.success
    assert "NaN" in result.message
    assert SIMPLEX.contains(result.x)
    assert result.fun == pytest.approx(min(seen, default=np.nan), nan_ok=True)


@pytest.mark.parametrize(
    ("limit", "words"), [({"time_limit": 1e-9}, "time"), ({"max_iterations": 2}, "iteration")]
)
def test_limits(limit, words, rng):
    fit = Fit(rng)
    result = bg.minimize(fit, SIMPLEX, jac=True, **limit)
    assert not result.success
    assert f"{words} limit" in result.message
    assert 0 < result.fun - fit.best(SIMPLEX).value <= result.gap


def test_no_success_without_convexity_or_a_minimum(rng):
    fit = Fit(rng)
    for fun, domain, words in [
        (lambda w: (fit(w)[0], -fit(w)[1]), SIMPLEX, "not its gradient"),
        (lambda w: (-(w - 0.1) @ (w - 0.1), 0.2 - 2 * w), bg.L2Ball(D), "not convex"),
        (lambda w: (w.sum(), np.ones(D)), bg.Reals(D), "no minimum"),
        (lambda w: (-np.log1p(w).sum(), -1 / (1 + w)), bg.Orthant(D), "no minimum"),
    ]:
        result = bg.minimize(fun, domain, jac=True)
        assert (result.success, result.gap) == (False, np.inf)
        assert words in result.message


@pytest.mark.parametrize(
    ("fun", "options", "words"),
    [
        (sum, {"jac": "2-point"}, "Finite differences"),
        (sum, {"jac": True}, "together"),
        (abs, {"jac": abs}, "one number"),
        (sum, {"jac": lambda w: w[1:]}, "gradient must have shape"),
        (sum, {"jac": abs, "tol": 0}, "tol"),
        (sum, {"jac": abs, "start": np.ones(D)}, "outside"),
    ],
)
def test_bad_input(fun, options, words):
    with pytest.raises(InputError, match=words):
        bg.minimize(fun, SIMPLEX, **options)


def test_an_unsupported_pair_is_refused():
    with pytest.raises(IncompatibleError, match="Entropy"):
        bg.minimize(sum, bg.Reals(D), jac=abs, geometry=bg.Entropy())


@pytest.mark.parametrize("start", [None, [900.0, -900.0]])
def test_a_generous_box_does_not_loosen_the_tolerance(start):
    def quartic(w):
        return ((w - 3) ** 4).sum() + 1, 4 * (w - 3) ** 3

    result = bg.minimize(quartic, bg.Box([-1e6] * 2, [1e6] * 2), jac=True, start=start)
    assert result.success
    assert result.fun - 1 <= result.gap <= 1.1e-8
    early = bg.minimize(quartic, bg.Box([-1e6] * 2, [1e6] * 2), jac=True, max_iterations=3)
    assert not early.success


def test_poisson_regression_in_a_box_where_it_grows_hugely(rng):
    X = rng.normal(size=(200, 5))
    counts = rng.poisson(np.exp(X @ rng.normal(size=5) / 2))

    def loss(w):
        return (np.exp(X @ w) - counts * (X @ w)).sum(), (np.exp(X @ w) - counts) @ X

    expected = np.zeros(5)
    for _ in range(100):
        expected -= np.linalg.solve(X.T * np.exp(X @ expected) @ X, loss(expected)[1]) / 2
    result = bg.minimize(loss, bg.Box([-20] * 5, [20] * 5), jac=True)
    assert result.success
    assert result.x == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("domain", [bg.Orthant(2), bg.Box([0, 0], [5, 5])], ids=repr)
def test_a_barrier_on_the_default_start(domain):
    result = bg.minimize(lambda w: (w - np.log(w)).sum(), domain, jac=lambda w: 1 - 1 / w)
    assert result.success
    assert result.x == pytest.approx([1, 1], abs=1e-6)


TREND = np.column_stack([np.ones(11), np.arange(0, 101, 10.0)])
COUNTS = np.array([3, 3, 4, 5, 6, 7, 9, 11, 13, 16, 20.0])


@pytest.mark.parametrize(
    ("domain", "options"),
    [
        (bg.Box([-5, -5], 5), {"start": [1, 1]}),
        (bg.Box([0, 0], 2), {"geometry": bg.Entropy()}),
        (bg.Reals(2), {"start": [1, 1]}),
        (bg.L2Ball(2, 3), {"start": [1, 1]}),
    ],
    ids=repr,
)
def test_a_start_with_a_huge_value_does_not_loosen_the_tolerance(domain, options):
    def loss(w):
        return (np.exp(TREND @ w) - COUNTS * (TREND @ w)).sum(), (np.exp(TREND @ w) - COUNTS) @ TREND

    expected = np.array([1.0, 0.02])
    for _ in range(20):
        expected -= np.linalg.solve(TREND.T * np.exp(TREND @ expected) @ TREND, loss(expected)[1])
    result = bg.minimize(loss, domain, jac=True, **options)
    assert result.success
    assert result.fun == pytest.approx(loss(expected)[0], rel=1e-8)


@pytest.mark.parametrize("offset", [1e4, 1e5, 1e6])
def test_a_narrow_valley_is_followed_on_an_unbounded_domain(offset):
    A = TREND + np.array([0, offset])
    result = bg.minimize(
        lambda w: ((A @ w - COUNTS) ** 2).sum(), bg.Reals(2), jac=lambda w: 2 * (A @ w - COUNTS) @ A
    )
    assert result.fun == pytest.approx(np.linalg.lstsq(TREND, COUNTS)[1][0], rel=1e-6)


def test_a_restart_from_the_answer_succeeds(rng):
    for A, b in zip(rng.normal(size=(30, 6, 3)), rng.normal(size=(30, 6)), strict=True):

        def loss(w, A=A, b=b):
            return ((A @ w - b) ** 2).sum(), 2 * (A @ w - b) @ A

        first = bg.minimize(loss, bg.Orthant(3), jac=True)
        assert bg.minimize(loss, bg.Orthant(3), jac=True, start=first.x).success


@pytest.mark.parametrize("domain", [SIMPLEX, bg.Box(-np.ones(D), 1), bg.Reals(D)], ids=str)
def test_a_start_at_a_maximum_is_no_proof(domain):
    assert not bg.minimize(lambda w: (-w @ w, -2 * w), domain, jac=True, max_iterations=20).success
    assert not bg.minimize(lambda w: (w[0], 0 * w), domain, jac=True, max_iterations=20).success
    assert bg.minimize(lambda w: (w @ w, 2 * w), domain, jac=True, max_iterations=20).success
