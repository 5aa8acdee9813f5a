"""Numbers worked out independently, to ten decimals."""

import math

import numpy as np
import pytest

import bregman as bg

G = np.array([[1, 0, 0.5], [0, 1, 0.25], [0.5, -0.5, 1], [1, 0, -1]])
SIMPLEX, BALL, BOX = bg.Simplex(3), bg.L2Ball(3), bg.Box([-1] * 3, 1)
ROOT = bg.InverseSqrt(1)
EG_4 = (0.2831883930, 0.4668987272, 0.2499128797)


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-9)


@pytest.mark.parametrize(
    ("make", "fourth", "regret", "bound"),
    [
        (lambda: bg.FTRL(SIMPLEX, rate=0.5), EG_4, 0.8957928870, 2.5179878192),
        (lambda: bg.OMD(SIMPLEX, rate=0.5), EG_4, 0.8957928870, 2.5179878192),
        (lambda: bg.FTRL(SIMPLEX, rate=ROOT), EG_4, 0.9349101772, 2.5935227079),
        (lambda: bg.OMD(SIMPLEX, rate=ROOT, stabilized=True), EG_4, 0.9349101772, 2.5935227079),
        (
            lambda: bg.OMD(SIMPLEX, rate=ROOT),
            (0.2261090877, 0.5398336626, 0.2340572496),
            0.9008188881,
            2.9962416317,
        ),
        (
            lambda: bg.FTRL(BALL, rate=1),
            (-0.6359987280, -0.2119995760, -0.7419985160),
            2.1832115566,
            2.6793536923,
        ),
        (
            lambda: bg.OMD(BALL, rate=1),
            (-0.5961657648, -0.0881400020, -0.7980085970),
            2.3213639590,
            2.7361200093,
        ),
        (
            lambda: bg.OMD(BOX, rate=bg.AdaGrad(0.5)),
            (-0.5752504754, -0.2007610947, -0.5618800513),
            3.3157137746,
            30.1364086281,
        ),
        (
            lambda: bg.OMD(BOX, rate=bg.AdaGrad(0.5, diagonal=True)),
            (-0.7236067977, -0.2763932023, -1),
            3.1777864045,
            18.6242607960,
        ),
        (lambda: bg.FTRL(SIMPLEX), (0.2116386788, 0.6270486460, 0.1613126752), 1.2282224749, 2.4227931678),
    ],
)
def test_four_rounds(make, fourth, regret, bound):
    run = make().run(G, history=True)
    assert run.weights[3] == close(fourth)
    assert (run.regret, run.bound) == close((regret, bound))


def test_four_rounds_of_mlpoly():
    run = bg.MLPoly(3).run(G, history=True)
    assert run.weights[3] == close((0.1749191828, 0.7657648299, 0.0593159873))
    assert (run.regret_against([0, 1, 0]), run.bound_against([0, 1, 0])) == close(
        (1.4704419052, 3.9841348300)
    )


@pytest.mark.parametrize(
    ("rule", "fourth", "regret"),
    [
        (bg.FTRL, (-0.5881716977, 0, -0.8087360843), 2.5621732957),
        (bg.OMD, (-0.5108654717, 0.1919463816, -0.8379576698), 2.7801568535),
    ],
)
def test_four_rounds_with_hints(rule, fourth, regret):
    learner = rule(BALL, rate=1)
    for g in G:
        played = learner.next_weights
        learner.update(g, hint=g)
    assert played == close(fourth)
    assert (learner.regret, learner.bound) == close((regret, 5.9375))


def test_the_leader_fails_where_a_regularized_one_does_not():
    slopes = np.array([0.5] + [(-1) ** t for t in range(1, 100)])[:, None]
    leader = bg.FTL(bg.Box(-1, 1)).run(slopes)
    assert (leader.regret, leader.bound) == (99.5, None)
    assert bg.FTRL(bg.Box(-1, 1), rate=0.1).run(slopes).regret == close(5.45)


def test_omd_forgets_what_the_projection_removed():
    assert bg.OMD(bg.Box(-1, 1), rate=1).run([[2], [-1]]).next_weights == [0]
    assert bg.FTRL(bg.Box(-1, 1), rate=1).run([[2], [-1]]).next_weights == [-1]


@pytest.mark.parametrize(
    ("rounds", "plain", "lazy", "bound"),
    [
        (300, 100.8981660233, 4.2859187355, 12.9057386677),
        (3000, 1001.2038047642, 4.3576974200, 38.8673099069),
        (30000, 10001.2038146554, 4.3576982176, 120.9586886530),
    ],
)
def test_omd_fails_at_a_shrinking_rate_where_ftrl_does_not(rounds, plain, lazy, bound):
    gradients = np.where(np.arange(rounds)[:, None] < rounds // 3, [0, 1], [1, 0])
    assert bg.OMD(bg.Simplex(2), rate=ROOT).run(gradients).regret == close(plain)
    for learner in bg.FTRL(bg.Simplex(2), rate=ROOT), bg.OMD(bg.Simplex(2), rate=ROOT, stabilized=True):
        run = learner.run(gradients)
        assert (run.regret, run.bound) == close((lazy, bound))


@pytest.mark.parametrize("losses", [(1000, 1001), (-1001, -1000)])
def test_large_losses(losses):
    assert bg.FTRL(bg.Simplex(2), rate=1).run([losses]).next_weights == close((0.7310585786, 0.2689414214))


@pytest.mark.parametrize("rule", [bg.FTRL, bg.OMD])
@pytest.mark.parametrize("domain", [bg.Simplex(2), bg.Simplex(2, upper=[1, 1 - 1e-12])], ids=repr)
def test_a_weight_that_underflows_recovers(rule, domain):
    run = rule(domain, rate=1).run([[0, 800], [810, 0]])
    assert run.next_weights == close((0.0000453979, 0.9999546021))
    assert run.regret <= run.bound


def test_entropy_on_the_simplex_has_log_sum_exp_for_its_conjugate():
    theta = 0.5 * np.array([1, 0, -1])
    assert bg.Entropy().conjugate(theta, SIMPLEX) / 0.5 == close(2.3605393413)
    assert bg.Entropy().inverse_link(theta, SIMPLEX) == close((0.5064803911, 0.3071958857, 0.1863237232))
    assert bg.Entropy().conjugate(theta) == close(np.exp(theta).sum())


@pytest.mark.parametrize(
    ("geometry", "divergence", "step"),
    [
        (bg.Euclidean(), 0.07, (0, 0.3, 0.7)),
        (bg.Entropy(), 0.1937941979, (0.3250398871, 0.3215401054, 0.3534200075)),
    ],
    ids=repr,
)
def test_one_step(geometry, divergence, step):
    w = (0.5, 0.3, 0.2)
    assert geometry.divergence((0.2, 0.5, 0.3), w) == close(divergence)
    assert bg.OMD(SIMPLEX, geometry, rate=0.5, start=w).run([[1, 0, -1]]).next_weights == close(step)


def test_entropy_near_the_diagonal_and_on_the_boundary():
    assert bg.Entropy().divergence([0.3 + 1e-9], [0.3]) / (1e-18 / 0.6) == pytest.approx(1)
    assert bg.Entropy().divergence([0, 1], [0.5, 0.5]) == close(math.log(2))
    assert bg.Entropy().divergence([0.5, 0.5], [0, 1]) == math.inf


LIMITED = bg.Simplex(3, lower=0.15, upper=0.6)


@pytest.mark.parametrize(
    ("point", "domain", "geometry", "nearest"),
    [
        ((0.9, 0.6, -1), SIMPLEX, bg.Euclidean(), (0.65, 0.35, 0)),
        ((1e17, 1e17, 0), SIMPLEX, bg.Euclidean(), (0.5, 0.5, 0)),
        ((1e17, 1e17, 0), LIMITED, bg.Euclidean(), (0.425, 0.425, 0.15)),
        ((1e300, 0.3, 0.2), LIMITED, bg.Euclidean(), (0.6, 0.25, 0.15)),
        ((-1e300, -1e300, -1e300), LIMITED, bg.Euclidean(), (1 / 3, 1 / 3, 1 / 3)),
        ((0.9, 0.4, 0.1), LIMITED, bg.Euclidean(), (0.6, 0.25, 0.15)),
        ((0.9, 0.4, 0.1), LIMITED, bg.Entropy(), (0.5884615385, 0.2615384615, 0.15)),
        ((0.9, -0.4, 0.1), bg.L1Ball(3), bg.Euclidean(), (0.75, -0.25, 0)),
        ((1e17, -1e17, 0), bg.L1Ball(3), bg.Euclidean(), (0.5, -0.5, 0)),
        ((3e200, 0, -4e200), BALL, bg.Euclidean(), (0.6, 0, -0.8)),
        ((0, 1, 3), SIMPLEX, bg.Entropy(), (0, 0.25, 0.75)),
    ],
)
def test_projections(point, domain, geometry, nearest):
    assert bg.project(point, domain, geometry) == close(nearest)
