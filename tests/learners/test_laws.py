"""Laws that hold for every valid mix of parts, on seeded random cases."""

import copy
import pickle

import numpy as np
import pytest
from scipy.optimize import linprog

import bregman as bg
from bregman.learners import Learner
from bregman.learners.ftrl import FTRLRule

D = 5
EUCLIDEAN, ENTROPY = bg.Euclidean(), bg.Entropy()
PLAIN, LIMITED = bg.Simplex(D), bg.Simplex(D, lower=[0, 0.05, 0, 0.1, 0], upper=0.4)
BOX = bg.Box(np.linspace(0, 0.4, D), 2)
PAIRS = [
    *((domain, EUCLIDEAN) for domain in (bg.Reals(D), bg.Orthant(D), BOX, PLAIN, LIMITED)),
    *((domain, ENTROPY) for domain in (bg.Orthant(D), BOX, PLAIN, LIMITED)),
    *((ball(D, 2), geometry) for ball in (bg.L1Ball, bg.L2Ball) for geometry in (EUCLIDEAN, ENTROPY)),
]

COMPILED = [(PLAIN, ENTROPY), (bg.Reals(D), EUCLIDEAN)]
each_pair = pytest.mark.parametrize(
    ("domain", "geometry"),
    [pytest.param(*pair, marks=() if pair in COMPILED else pytest.mark.interpreted) for pair in PAIRS],
    ids=repr,
)


def learners(domain, geometry):
    for rate in 0.3, bg.InverseSqrt(0.5), bg.AdaGrad(0.5), None:
        yield bg.FTRL(domain, geometry, rate=rate)
        yield bg.OMD(domain, geometry, rate=rate)
        yield bg.OMD(domain, geometry, rate=rate, stabilized=True)
    if geometry == EUCLIDEAN and domain in (bg.Reals(D), BOX, PLAIN):
        yield bg.OMD(domain, geometry, rate=bg.AdaGrad(diagonal=True))
    if (domain, geometry) == (PLAIN, ENTROPY):
        yield bg.MLPoly(D)
        yield bg.FTRL(domain, start=[0.6, 0.1, 0.1, 0.1, 0.1])


def points(domain, geometry, rng, n):
    raw = 2 * rng.normal(size=(n, D))
    return (
        raw
        if domain is None and geometry == EUCLIDEAN
        else np.exp(raw)
        if domain is None
        else bg.project(points(None, geometry, rng, n), domain, geometry)
    )


@pytest.mark.parametrize(("domain", "geometry"), PAIRS, ids=repr)
def test_projections_are_feasible_and_obey_the_pythagorean_inequality(domain, geometry, rng):
    outside, inside = points(None, geometry, rng, 40), points(domain, geometry, rng, 40)
    for y, nearest, u in zip(outside, bg.project(outside, domain, geometry), inside, strict=True):
        assert domain.contains(nearest, 1e-13)
        parts = geometry.divergence(u, nearest) + geometry.divergence(nearest, y)
        assert parts <= geometry.divergence(u, y) + 1e-10


@pytest.mark.interpreted
@pytest.mark.parametrize(("domain", "geometry"), PAIRS, ids=repr)
@pytest.mark.slow
def test_regret_never_passes_its_bound(domain, geometry, rng):
    comparators = points(domain, geometry, rng, 5)
    for learner in learners(domain, geometry):
        for hints in (False, True) if learner._rule.takes_hints else (False,):
            player = copy.deepcopy(learner)
            player.update(np.zeros(D))
            for t in range(24):
                # First noise with a drift, then an adversary who charges most for the largest weight.
                w = player.next_weights
                g = rng.normal(size=D) + np.linspace(-0.3, 0.3, D) if t < 14 else 2.0 * (w == w.max()) - 0.5
                player.update(g, hint=g if hints else None)
                assert player.bound is None or player.regret <= player.bound, learner
            assert hints or (player.bound is not None) == domain.bounded, learner
            run = player.run(np.empty((0, D)))
            for u in comparators:
                bound = run.bound_against(u)
                assert (hints and bound is None) or run.regret_against(u) <= bound, learner


@each_pair
def test_run_is_repeated_update_however_it_is_split_or_saved(domain, geometry, rng, tmp_path):
    gradients = rng.normal(size=(20, D))
    for learner in learners(domain, geometry):
        stepper, resumed = copy.deepcopy(learner), copy.deepcopy(learner)
        run = learner.run(gradients, history=True)
        for g, played in zip(gradients, run.weights, strict=True):
            assert np.array_equal(stepper.next_weights, played)
            stepper.update(g)
        resumed.run(gradients[:7])
        resumed = pickle.loads(pickle.dumps(resumed))
        resumed.run(gradients[7:11])
        resumed.save(tmp_path / "learner")
        rest = bg.load(tmp_path / "learner").run(gradients[11:])
        assert np.array_equal(rest.next_weights, run.next_weights)
        assert (rest.regret, rest.bound) == (stepper.regret, stepper.bound) == (run.regret, run.bound)
        assert (run.linearized, rest.linearized) == (False, True)


@each_pair
def test_ftrl_plays_the_mirror_map_of_the_summed_gradients(domain, geometry, rng):
    gradients = rng.normal(size=(30, D))
    learner = bg.FTRL(domain, geometry, rate=bg.InverseSqrt(2))
    theta = geometry.link(learner.next_weights) - 2 / np.sqrt(31) * gradients.sum(axis=0)
    learner.run(gradients)
    assert learner.dual == pytest.approx(theta, abs=1e-12)
    assert learner.next_weights == pytest.approx(geometry.inverse_link(theta, domain), abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("domain", "geometry"), PAIRS, ids=repr)
def test_every_pair_compiles_and_keeps_its_bound(domain, geometry, rng):
    gradients, u = rng.normal(size=(200, D)), points(domain, geometry, rng, 1)[0]
    for rule in bg.FTRL, bg.OMD:
        run = rule(domain, geometry, rate=bg.InverseSqrt(0.1)).run(gradients)
        assert domain.contains(run.next_weights)
        assert run.regret_against(u) <= run.bound_against(u)


@pytest.mark.parametrize("rate", [0.3, 30.0, bg.InverseSqrt(0.5), bg.AdaGrad()], ids=repr)
@pytest.mark.parametrize("d", [3, 8, 21])
def test_fused_eg_is_plain_ftrl(rate, d, rng):
    X, y, start = rng.normal(size=(60, d)), rng.normal(size=60), rng.dirichlet(np.ones(d))
    for anchor in start, np.full(d, 1 / d):
        fused = bg.FTRL(bg.Simplex(d), rate=rate, start=anchor)
        plain = Learner(FTRLRule(bg.Simplex(d), ENTROPY, anchor, rate))
        runs = [learner.run(X, y, loss="absolute", history=True) for learner in (fused, plain)]
        assert runs[0].weights == pytest.approx(runs[1].weights, abs=1e-11)
        assert (fused.regret, fused.bound) == pytest.approx((plain.regret, plain.bound), rel=1e-11)


@pytest.mark.interpreted
@pytest.mark.parametrize("size", [1e-150, 1e150])
def test_defaults_do_not_depend_on_the_scale_of_the_losses(size, rng):
    gradients = rng.normal(size=(50, D))
    for learner in bg.MLPoly(D), bg.FTRL(PLAIN), bg.FTRL(LIMITED), bg.OMD(BOX), bg.OMD(bg.Reals(D)):
        scaled = copy.deepcopy(learner).run(size * gradients)
        assert scaled.next_weights == pytest.approx(learner.run(gradients).next_weights, abs=1e-10)


@pytest.mark.interpreted
@pytest.mark.parametrize("gradients", [np.ones((9, 1)), np.full((9, 3), 0.1), np.zeros((9, 3))])
def test_nothing_to_choose_between(gradients):
    d = gradients.shape[1]
    for learner in (
        bg.MLPoly(d),
        bg.FTRL(bg.Simplex(d)),
        bg.OMD(bg.Simplex(d), EUCLIDEAN),
        bg.FTL(bg.Simplex(d)),
    ):
        run = learner.run(gradients)
        assert run.next_weights == pytest.approx(np.full(d, 1 / d))
        assert run.regret == pytest.approx(0, abs=1e-14)
        assert np.isfinite(learner.dual).all()


def test_the_leader_on_a_limited_simplex_solves_the_linear_program(rng):
    for g in rng.integers(-3, 4, size=(30, D)):
        best = linprog(g, A_eq=np.ones((1, D)), b_eq=[1], bounds=np.transpose([LIMITED.lower, LIMITED.upper]))
        leader = bg.FTL(LIMITED).run([g]).next_weights
        assert LIMITED.contains(leader)
        assert leader @ g == pytest.approx(best.fun)


@pytest.mark.interpreted
@pytest.mark.parametrize(
    ("domain", "geometry", "best"),
    [
        (bg.L2Ball(2), EUCLIDEAN, -5),
        (bg.L1Ball(2), EUCLIDEAN, -4),
        (bg.L2Ball(2), ENTROPY, -3),
        (bg.L1Ball(2), ENTROPY, -3),
    ],
    ids=repr,
)
def test_comparators_lie_where_the_geometry_is_defined(domain, geometry, best):
    run = bg.FTRL(domain, geometry).run([[4, -3]])
    assert run.losses[0] - run.regret == pytest.approx(best)


@pytest.mark.parametrize(
    ("options", "value", "slope"),
    [
        ({}, lambda e: e**2, lambda e: 2 * e),
        ({"loss": "absolute", "l2": 0.3}, abs, np.sign),
        ({"loss": "pinball", "quantile": 0.9}, lambda e: max(0.1 * e, -0.9 * e), lambda e: (e > 0) - 0.9),
    ],
)
def test_losses_of_a_prediction_match_a_numpy_loop(options, value, slope, rng):
    X, y, l2 = rng.normal(size=(50, 11)), rng.normal(size=50), options.get("l2", 0)
    run = bg.FTRL(bg.Simplex(11), rate=0.2).run(X, y, **options)
    w = np.full(11, 1 / 11)
    for x, outcome, prediction, loss in zip(X, y, run.predictions, run.losses, strict=True):
        assert (prediction, loss) == pytest.approx((w @ x, value(w @ x - outcome) + l2 / 2 * w @ w))
        w = w * np.exp(-0.2 * (slope(w @ x - outcome) * x + l2 * w))
        w /= w.sum()
    u = np.eye(11)[0]
    assert run.regret_against(u) == pytest.approx(run.losses.sum() - sum(map(value, X @ u - y)) - 25 * l2)


def test_ten_million_rounds_leave_the_weights_feasible(rng):
    gradients = 1000 + rng.normal(size=(500_000, 3))
    for learner in bg.FTRL(bg.Simplex(3), rate=0.1), bg.MLPoly(3):
        for _ in range(20):
            learner.run(gradients)
        assert learner.domain.contains(learner.next_weights, 1e-14)
        assert learner.regret <= learner.bound


@pytest.mark.parametrize("d", [3, 8, 10, 100])
@pytest.mark.parametrize("rate", [0.05, 30.0])
def test_a_long_run_of_eg_gives_the_bits_of_short_ones(d, rate, rng):
    X, y = rng.normal(size=(240_000 // d, d)), rng.normal(size=240_000 // d)
    long, short = (bg.FTRL(bg.Simplex(d), rate=rate) for _ in range(2))
    runs = [long.run(X[rows], y[rows]) for rows in np.split(np.arange(len(X)), 2)]
    pieces = [short.run(X[rows], y[rows]) for rows in np.split(np.arange(len(X)), 10)]
    for name in "predictions", "losses":
        assert np.array_equal(*(np.hstack([getattr(run, name) for run in each]) for each in (runs, pieces)))
    assert (list(long.next_weights), long.rounds, long.regret) == (
        list(short.next_weights),
        len(X),
        short.regret,
    )
    assert long.bound == pytest.approx(short.bound, rel=1e-13)
    assert runs[0].regret_against(np.eye(d)[0]) <= runs[0].bound
    before, X[-1, 0] = pickle.dumps(long), np.nan
    with pytest.raises(bg.BregmanError, match="is nan"):
        long.run(X, y)
    assert pickle.dumps(long) == before
