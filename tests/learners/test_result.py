"""Hints, histories and paths in ``run``, and the bound in floating point."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import bregman as bg
from bregman import Ader, CoinBetting

SIMPLEX, BALL = bg.Simplex(3), bg.L2Ball(3)
TABLE = np.array([[1, 0, 0.5], [0, 1, 0.25], [0.5, -0.5, 1], [1, 0, -1]])
interpreted = pytest.mark.interpreted


@interpreted
@pytest.mark.parametrize(("rule", "regret"), [(bg.FTRL, 2.5621732957), (bg.OMD, 2.7801568535)])
def test_the_last_gradient_as_a_hint(rule, regret):
    run = rule(BALL, rate=1).run(TABLE, hints=TABLE)
    assert (run.regret, run.bound) == pytest.approx((regret, 5.9375), abs=1e-9)


@pytest.mark.parametrize(
    "build", [lambda: bg.FTRL(SIMPLEX), pytest.param(lambda: bg.OMD(BALL, rate=0.3), marks=interpreted)]
)
def test_hints_in_a_run_are_those_of_update(build, rng):
    (gradients, hints), stepper = rng.normal(size=(2, 9, 3)), build()
    run = build().run(gradients, hints=hints, history=True)
    assert np.array_equal(build().run(gradients, hints=hints).next_weights, run.next_weights)
    for t in range(9):
        assert np.array_equal(stepper.next_weights, run.weights[t])
        stepper.update(gradients[t], hint=hints[t])
        assert (stepper.regret, stepper.bound) == (run.regrets[t], run.bounds[t])


@interpreted
@pytest.mark.parametrize(
    "build",
    [
        lambda: bg.MLPoly(3),
        lambda: bg.OMD(BALL),
        lambda: bg.ONS(BALL, gamma=0.1),
        lambda: bg.FTRL(BALL, linearize=False),
        lambda: CoinBetting(3),
    ],
)
@pytest.mark.parametrize("earlier", [0, 2])
def test_a_history_holds_what_shorter_runs_report(build, earlier, rng):
    X, y, learner = rng.normal(size=(5, 3)), rng.normal(size=5) * [1, 1, 1, 9, 1], build()
    learner.run(X[:earlier], y[:earlier])
    shorter = [copy.deepcopy(learner).run(X[:t], y[:t]) for t in range(1, 6)]
    run = learner.run(X, y, history=True)
    learner.update(X[0])
    run = pickle.loads(pickle.dumps(run))
    assert run.regrets == pytest.approx([each.regret for each in shorter])
    assert run.bounds == pytest.approx([np.inf if each.bound is None else each.bound for each in shorter])


@interpreted
def test_fixed_share_has_a_bound_against_a_path(rng):
    gradients, learner = rng.normal(size=(6, 3)), bg.FixedShare(3, rate=0.5, share=0.1)
    run, path = learner.run(gradients), np.eye(3)[[0, 0, 2, 2, 1, 1]]
    assert run.regret_against(path) == pytest.approx(run.losses.sum() - np.sum(gradients * path))
    assert run.bound_against(path) == pytest.approx(learner.switching_bound(2))
    for experts in itertools.product(range(3), repeat=3):
        path = 0.9 * np.eye(3)[np.repeat(experts, 2)] + 0.1 / 3
        assert run.regret_against(path) <= run.bound_against(path)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda it: it.run(TABLE).regrets, AttributeError, "history=True"),
        (lambda it: it.run(TABLE, hints=TABLE[1:]), bg.BregmanError, r"hints must have shape \(4, 3\)"),
        (lambda it: it.run(TABLE, hints=TABLE * np.nan), bg.BregmanError, r"hints\[0, 0\] is nan"),
        (lambda it: bg.MLPoly(3).run(TABLE, hints=TABLE), bg.BregmanError, "takes no hints"),
        (lambda it: it.run(TABLE).bound_against(np.eye(3)), bg.BregmanError, r"shape \(4, 3\)"),
        (lambda it: it.run(TABLE).regret_against(TABLE), bg.BregmanError, r"u\[0\] = .* lies outside"),
        (
            lambda it: (it.run(TABLE[:1]), it.run(TABLE[:2]).regret_against(np.eye(3))),
            bg.BregmanError,
            "one run",
        ),
    ],
)
def test_misuse_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(bg.FTRL(SIMPLEX))


@pytest.mark.parametrize("build", [lambda: CoinBetting(3), lambda: Ader(BALL, rounds=9)])
def test_a_new_learner_continues_from_a_file_or_a_pickle(build, rng, tmp_path):
    X, y, learner = rng.normal(size=(9, 3)), rng.normal(size=9), build()
    whole = build().run(X, y)
    learner.run(X[:4], y[:4])
    learner.save(tmp_path / "learner")
    for twin in bg.load(tmp_path / "learner"), pickle.loads(pickle.dumps(learner)):
        rest = twin.run(X[4:], y[4:])
        assert np.array_equal(rest.next_weights, whole.next_weights)
        assert rest.bound_against(X[0] / 9) == whole.bound_against(X[0] / 9)


@pytest.mark.parametrize(
    "build",
    [
        lambda rate: bg.FTRL(SIMPLEX, rate=rate),
        lambda rate: bg.OMD(bg.Reals(3), rate=rate),
        lambda rate: bg.OMD(BALL, rate=rate),
        lambda rate: bg.FixedShare(3, rate=rate, share=1e-30),
        lambda rate: bg.BOA(3),
    ],
)
def test_the_bound_holds_exactly_on_short_runs_that_attain_it(build, rng):
    for trial in range(150):
        learner, rounds = build(10 ** rng.uniform(-4, 3)), rng.integers(1, 6)
        g, signs = rng.normal(size=3) * 10 ** rng.uniform(-3, 3), (-1.0) ** np.arange(rounds)
        X = [np.outer(signs, g), np.tile(g, (rounds, 1)), np.outer(rng.normal(size=rounds), np.ones(3))][
            trial % 3
        ]
        start, far = learner.next_weights, {"y": np.full(rounds, 1e6), "loss": "absolute"}
        run = learner.run(X, **(far if trial % 2 else {}))
        assert learner.regret <= learner.bound if learner.domain.bounded else learner.bound is None
        for u in start, run.next_weights:
            assert run.regret_against(u) <= run.bound_against(u)
