"""BOA and fixed share."""

import itertools

import numpy as np
import pytest

import bregman as bg
from bregman.learners.boa import BOARule

G = np.array([[1, 0, 0.5], [0, 1, 0.25], [0.5, -0.5, 1], [1, 0, -1]])


@pytest.mark.parametrize(
    ("learner", "fourth", "regret", "bound"),
    [
        (bg.BOA(3), (0.3993473810, 0.2832842054, 0.3173684136), 1.0089972789, 5.0634197231),
        (bg.BOA(3, initial_range=2), (0.3162072130, 0.3863528355, 0.2974399514), 0.8310880446, 4.7132420070),
        (
            bg.FixedShare(3, rate=0.5, share=0.1),
            (0.2961617144, 0.4471876605, 0.2566506251),
            0.8974908352,
            3.1536031224,
        ),
    ],
    ids=repr,
)
def test_four_rounds(learner, fourth, regret, bound):
    run = learner.run(G, history=True)
    found = *run.weights[3], run.regret_against([0, 1, 0]), run.bound_against([0, 1, 0])
    assert found == pytest.approx((*fourth, regret, bound), rel=0, abs=1e-9)


def test_boa_matches_its_formulas_while_the_range_grows_and_the_rates_fall(rng):
    d = 11
    gradients = rng.normal(size=(400, d)) * np.linspace(1, 3, 400)[:, None] + np.linspace(0, 1, d)
    run = bg.BOA(d, initial_range=0.5).run(gradients, history=True)
    (U, Q, S), B, K, eta = np.zeros((3, d)), 0.5, 1, np.ones(d)
    for g, played in zip(gradients, run.weights, strict=True):
        w = eta * np.exp(eta * U) / (eta @ np.exp(eta * U))
        assert played == pytest.approx(w, abs=1e-12)
        wider = max(B, np.abs(w @ g - g).max())
        r = (w @ g - g) * B / wider
        U, Q, S, B = U + r - eta * r**2, Q + eta * r**2, S + r**2, wider
        slower = np.minimum(1 / (2 * B), np.sqrt(np.log(d) / S))
        K, eta = K + np.mean(1 - slower / eta), slower
    assert (eta < 1 / (2 * B)).any()
    assert run.regret < run.bound == pytest.approx(max(np.log(K * d) / eta + Q + B - 0.5))


@pytest.mark.parametrize("size", [1e-18, 1e18, 1e-200, 1e200])
def test_boa_does_not_depend_on_the_scale_of_the_losses(size, rng):
    gradients = np.vstack([np.full((2, 7), 3), rng.poisson(2, size=(200, 7))])
    plain, scaled = (bg.BOA(7).run(factor * gradients, history=True) for factor in (1, size))
    assert scaled.weights == pytest.approx(plain.weights, abs=1e-12)
    assert scaled.bound / size == pytest.approx(plain.bound)


def test_boa_shares_among_experts_whose_weights_have_underflowed():
    rule, out = BOARule(3), np.empty(3)
    memory = rule.new_state()
    memory["credit"] = 2 * np.array([0, -900, -900 - np.log(3)])
    rule.struct(memory).share(np.array([0.0, 1, 1]), out)
    assert out == pytest.approx([0, 0.75, 0.25])


@pytest.mark.parametrize("share", [1e-9, 0.2, 0.95])
def test_fixed_share_is_within_its_bound_of_every_sequence_of_experts(share, rng):
    gradients = 5 * rng.normal(size=(7, 3))
    learner = bg.FixedShare(3, rate=3, share=share)
    linear_loss = learner.run(gradients).losses.sum()
    paths = np.array(list(itertools.product(range(3), repeat=7)))
    totals, switches = gradients[np.arange(7), paths].sum(axis=1), np.count_nonzero(np.diff(paths), axis=1)
    for k in range(9):
        assert linear_loss - totals[switches <= k].min() <= learner.switching_bound(k) + 1e-9
    assert learner.switching_bound(0) == learner.bound
    assert learner.switching_bound(99) == learner.switching_bound(6)


@pytest.mark.parametrize("d", [1, 3])
def test_nothing_to_choose_between(d):
    for learner in bg.BOA(d), bg.FixedShare(d, rate=1, share=0.1):
        run = learner.run(np.full((9, d), 0.1))
        assert run.next_weights == pytest.approx(np.full(d, 1 / d))
        assert run.regret <= run.bound + 1e-14
