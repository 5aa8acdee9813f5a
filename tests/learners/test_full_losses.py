"""Rules on the losses themselves, and the strongly convex rate."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize

import bregman as bg

interpreted = pytest.mark.interpreted
POINTS, LABELS = np.array([[1, 0], [0, 2], [1, 1.0]]), np.array([1, -1, 1.0])
SVM = {"loss": "hinge", "l2": 0.5}
CURVED = bg.StronglyConvex(0.5)


def close(expected, tolerance=1e-9):
    return pytest.approx(expected, rel=0, abs=tolerance)


def regression(rng, rounds, d=3):
    X = rng.normal(size=(rounds, d))
    return X, X @ np.linspace(-1, 1, d) + rng.normal(size=rounds)


def square(x, y, w):
    return (w @ x - y) ** 2, 2 * (w @ x - y) * x


@pytest.mark.parametrize("rule", [bg.FTRL, bg.OMD])
def test_the_cheap_forms_of_the_svm(rule):
    run = rule(bg.Reals(2), rate=CURVED).run(POINTS, LABELS, **SVM, history=True)
    assert [*run.weights[1], *run.weights[2], *run.next_weights] == close([2, 0, 1, -2, 4 / 3, -2 / 3])
    assert run.bound == close(4.9166666667)
    assert run.regret == close(run.losses.sum() - 3 * 0.4791666667)


@interpreted
@pytest.mark.parametrize(
    "learner", [bg.FTL(bg.Reals(2)), bg.FTRL(bg.Reals(2), rate=CURVED, linearize=False)], ids=repr
)
def test_the_exact_form_of_the_svm(learner):
    run = learner.run(POINTS, LABELS, **SVM, history=True)
    assert [*run.weights[1], *run.next_weights] == close([1, 0, 1, -0.5], 1e-7)
    assert run.regret == close(run.losses.sum() - 3 * 0.4791666667, 1e-7)
    assert run.regret < run.bound


@interpreted
def test_lazy_and_greedy_part_once_the_projection_acts(rng):
    X, y = regression(rng, 30)
    y, ball = np.sign(y), bg.L2Ball(3, 0.5)
    lazy, greedy, pushes = np.zeros((3, 3))
    for t, (x, label) in enumerate(zip(X, y, strict=True), 1):
        pushes = pushes + label * x * (label * x @ lazy < 1)
        lazy = bg.project(pushes / (0.5 * t), ball)
        greedy = bg.project(greedy - (0.5 * greedy - label * x * (label * x @ greedy < 1)) / (0.5 * t), ball)
    assert bg.FTRL(ball, rate=CURVED).run(X, y, **SVM).next_weights == close(lazy)
    assert bg.OMD(ball, rate=CURVED).run(X, y, **SVM).next_weights == close(greedy)
    assert np.abs(lazy - greedy).max() > 1e-3


@interpreted
@pytest.mark.parametrize("rule", [bg.FTRL, bg.OMD])
@pytest.mark.parametrize("domain", [bg.Reals(3), bg.L2Ball(3, 0.5)], ids=repr)
@pytest.mark.slow
def test_the_logarithmic_bound_covers_the_regret_of_a_learner_that_continues(rule, domain, rng):
    X, y = regression(rng, 2000)
    whole, learner = rule(domain, rate=CURVED).run(X, np.sign(y), **SVM), rule(domain, rate=CURVED)
    learner.run(X[:700], np.sign(y[:700]), **SVM)
    rest = learner.run(X[700:], np.sign(y[700:]), **SVM)
    assert whole.regret <= rest.regret <= rest.bound == whole.bound
    u = np.array([0.1, -0.2, 0.3])
    assert whole.regret_against(u) <= rest.regret_against(u) <= rest.regret
    # Losses that are flatter than was promised void the bound for good.
    assert learner.run(X[:1], [1], loss="hinge", l2=0.4).bound is None
    assert learner.run(X[:1], [1], **SVM).bound is None


@pytest.mark.parametrize(
    "matrix", [np.eye(3), pytest.param(np.diag([1, 2, 3]) + 1, marks=interpreted)], ids=["diagonal", "full"]
)
@pytest.mark.parametrize("l2", [0, pytest.param(0.3, marks=interpreted)])
def test_ftrl_on_squares_is_ridge_regression(matrix, l2, rng):
    (X, y), start = regression(rng, 12), np.array([1, 0, -2.0])
    learner = bg.FTRL(bg.Reals(3), bg.Mahalanobis(matrix), rate=0.2, start=start, linearize=False)
    run = learner.run(X, y, l2=l2, history=True)
    for t, w in enumerate([*run.weights, run.next_weights]):
        system = 2 * X[:t].T @ X[:t] + matrix / 0.2 + t * l2 * np.eye(3)
        assert w == close(np.linalg.solve(system, 2 * X[:t].T @ y[:t] + matrix @ start / 0.2))
    best = np.linalg.solve(2 * X.T @ X + 12 * l2 * np.eye(3), 2 * X.T @ y)
    assert run.regret == close(run.losses.sum() - np.sum((X @ best - y) ** 2) - 6 * l2 * best @ best)
    G = 2 * (run.predictions - y)[:, None] * X + l2 * run.weights
    bound = (best - start) @ matrix @ (best - start) / 0.4 + 0.1 * np.sum(G.T * np.linalg.solve(matrix, G.T))
    assert run.regret < run.bound_against(best) == close(bound)


@interpreted
def test_ftl_on_squares_is_least_squares(rng):
    X, y = regression(rng, 12)
    run = bg.FTL(bg.Reals(3)).run(X, y, history=True)
    for t in range(1, 12):
        assert run.weights[t] == close(np.linalg.lstsq(X[:t], y[:t])[0], 1e-8)
    assert run.bound is None


@interpreted
@pytest.mark.parametrize("geometry", [bg.Entropy(), bg.Euclidean(), bg.Tempered(0.5)], ids=repr)
def test_each_decision_solves_its_problem(geometry, rng):
    X, y = regression(rng, 5)
    learner = bg.FTRL(bg.Simplex(3), geometry, rate=bg.InverseSqrt(1), linearize=False)
    learner.run(X[:2], np.sign(y[:2]), loss="logistic")
    learner.update(X[2])
    learner.run(X[3:4], y[3:4])
    learner.observe(partial(square, X[4], y[4]), True)

    def total(w):
        return (
            np.log1p(np.exp(-np.sign(y[:2]) * (X[:2] @ w))).sum()
            + X[2] @ w
            + np.sum((X[3:] @ w - y[3:]) ** 2)
        )

    uniform = np.full(3, 1 / 3)
    reference = minimize(
        lambda w: total(w) + geometry.divergence(w, uniform) * 6**0.5,
        uniform,
        bounds=[(1e-12, 1)] * 3,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    )
    assert learner.next_weights == close(reference.x, 1e-6)
    assert learner.regret <= learner.bound


@interpreted
def test_observe_takes_losses_with_kinks():
    learner, paid = bg.FTL(bg.Box(-9, 9)), 0
    for target in 4, -1, 7, 2, 3:
        paid += learner.observe(lambda w, c=target: abs(w[0] - c), lambda w, c=target: np.sign(w - c))
    assert learner.next_weights == close([3], 1e-6)
    assert learner.regret == close(paid - 10, 1e-6)


@interpreted
@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (bg.FTRL(bg.Reals(3), rate=0.3, linearize=False), {}),
        (bg.FTRL(bg.L2Ball(3), linearize=False), {"loss": "pinball", "quantile": 0.8}),
        (bg.FTL(bg.Reals(3)), {}),
        (bg.FTL(bg.Box([-1] * 3, 1)), {"l2": 1}),
    ],
    ids=repr,
)
def test_a_split_or_saved_run_reports_the_same_true_regret(learner, options, rng, tmp_path):
    X, y = regression(rng, 9)
    whole = copy.deepcopy(learner).run(X, y, **options)
    learner.run(X[:2], y[:2], **options)
    learner = pickle.loads(pickle.dumps(learner))
    early = learner.run(X[2:6], y[2:6], **options)
    regret = learner.regret
    learner.save(tmp_path / "learner")
    rest = bg.load(tmp_path / "learner").run(X[6:], y[6:], **options)
    learner.update([1, 0, 0])
    assert np.array_equal(rest.next_weights, whole.next_weights)
    assert (rest.regret, rest.bound, rest.linearized) == (whole.regret, whole.bound, False)
    assert early.regret == regret
    assert rest.regret <= rest.bound if learner.domain.bounded else rest.bound is None


@interpreted
def test_squared_losses_take_no_more_room_as_they_come(rng):
    learner, sizes = bg.FTRL(bg.Reals(3), rate=1, linearize=False), set()
    for _ in range(2):
        learner.run(*regression(rng, 500))
        sizes.add(len(pickle.dumps(learner)))
    assert len(sizes) == 1


@interpreted
def test_the_leader_goes_on_from_linear_losses_and_works_on_a_polytope():
    learner = bg.FTL(bg.Box(-2, 2))
    learner.run([[1.0], [2.0]])
    run = learner.run([[1.0]], [1.0])
    assert (run.next_weights[0], run.regret, run.bound) == (close(-0.5), close(0 - 4 + 9 - 0.75), None)
    triangle = bg.Halfspaces([[-1, 0], [0, -1], [1, 2]], [0, 0, 2])
    assert bg.FTL(triangle).run([[1, 1], [-2, -4]]).next_weights == close([0, 1])


@interpreted
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.run([[1, 0], [0, 1]]), "no leader"),
        (lambda it: it.run([[1, 0], [np.nan, 0]], [1, 2]), r"X\[1, 0\] is nan"),
        (lambda it: it.run([[1, 0], [1, 0]], [1, 1e200]), "row 1"),
        (lambda it: it.update([1, 0], hint=[1, 0]), "takes no hints"),
        (lambda it: it.observe(lambda w: w @ w, lambda w: [1.0]), r"shape \(2,\)"),
        (lambda it: it.observe(lambda w: 9 * w @ w, lambda w: 5 - w), "did not converge"),
        (lambda it: it.observe(np.sum, True), "value and the gradient together"),
    ],
)
def test_a_failed_round_leaves_the_learner_as_it_was(call, message):
    learner = bg.FTL(bg.Reals(2))
    learner.run([[1, 0]], [3])
    before = pickle.dumps(learner)
    with pytest.raises(bg.BregmanError, match=message):
        call(learner)
    assert pickle.dumps(learner) == before


@interpreted
def test_a_function_that_changes_after_its_round_is_noticed(tmp_path):
    learner, target = bg.FTL(bg.Box(-9, 9)), np.ones(1)
    learner.observe(partial(square, np.ones(1), target[0, ...]), True)
    assert pickle.loads(pickle.dumps(learner)).regret == close(1)
    with pytest.raises(bg.BregmanError, match="Use pickle"):
        learner.save(tmp_path / "learner")
    target *= -1
    with pytest.raises(bg.BregmanError, match="call 1 of observe has changed"):
        learner.update([1])


@interpreted
@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bg.StronglyConvex(0), "lam must be positive"),
        (lambda: bg.FTRL(bg.Simplex(2), rate=CURVED), "Euclidean"),
        (lambda: bg.OMD(bg.Reals(2), rate=CURVED, stabilized=True), "plain OMD"),
        (lambda: bg.FTRL(bg.Simplex(2), rate=bg.AdaHedge(), linearize=False), "linearize=True"),
    ],
)
def test_bad_mixes_are_refused(build, message):
    with pytest.raises(bg.BregmanError, match=message):
        build()
