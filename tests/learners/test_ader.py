import numpy as np
import pytest

import bregman as bg
from bregman import Ader

BALL = bg.L2Ball(2)


def circle(rounds, turns):
    angles = np.linspace(0, 2 * np.pi * turns, rounds)
    return 0.9 * np.column_stack([np.cos(angles), np.sin(angles)])


def test_it_is_adahedge_over_projected_gradient_descent(rng):
    gradients = rng.normal(size=(40, 2)) + circle(40, 1)
    run = Ader(BALL, rounds=40).run(gradients, history=True)
    ranks = np.arange(1, 6)
    experts = [bg.OMD(BALL, rate=bg.AdaGrad(2.0 ** (i - 1) * 2 / np.sqrt(2))) for i in ranks]
    mix = bg.FTRL(bg.Simplex(5), start=1.2 / (ranks * (ranks + 1)))
    for g, played in zip(gradients, run.weights, strict=True):
        points = np.array([expert.next_weights for expert in experts])
        assert played == pytest.approx(mix.next_weights @ points, abs=1e-9)
        mix.update((points - played) @ g)
        for expert in experts:
            expert.update(g)


def test_it_follows_a_drifting_target_that_ftrl_loses(rng):
    path, X = circle(3000, 6), rng.normal(size=(3000, 2))
    y = np.sum(X * path, axis=1) + 0.1 * rng.normal(size=3000)
    ader, ftrl = Ader(BALL, rounds=3000).run(X, y), bg.FTRL(BALL).run(X, y)
    assert ader.losses.sum() < ftrl.losses.sum() / 2
    assert ader.regret_against(path) == pytest.approx(
        ader.losses.sum() - np.sum((np.sum(X * path, axis=1) - y) ** 2)
    )
    assert ader.regret_against(path) <= ader.bound_against(path)
    assert ftrl.bound_against(path) is None


@pytest.mark.parametrize(
    "build", [lambda: Ader(BALL, rounds=30), lambda: bg.OMD(BALL), lambda: bg.OMD(BALL, rate=0.3)]
)
@pytest.mark.parametrize("stay", [1, 7, 90])
def test_regret_never_passes_the_bound_against_a_path(build, stay, rng):
    for noise in 0, 0.3, 5:
        learner, gradients = build(), np.empty((90, 2))
        for t in range(90):
            # Charge for wherever the learner stands.
            if t % stay == 0:
                push = learner.next_weights + 1e-3
            gradients[t] = push / np.linalg.norm(push) + noise * rng.normal(size=2)
            learner.update(gradients[t])
        sums = np.add.reduceat(gradients, range(0, 90, stay))
        best = np.repeat(-sums / np.linalg.norm(sums, axis=1, keepdims=True), stay, axis=0)[:90]
        run = build().run(gradients)
        assert 0 < run.regret_against(best) <= run.bound_against(best)
        assert run.regret <= run.bound


def test_an_unbounded_domain_is_refused():
    with pytest.raises(bg.BregmanError, match=r"unbounded.*CoinBetting"):
        Ader(bg.Reals(2), rounds=10)
