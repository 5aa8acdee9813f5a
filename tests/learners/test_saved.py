"""Files that earlier versions wrote must load, and continue as those learners would have.

Run this file to write the fixture of a new learner. It never replaces one.
"""

from pathlib import Path

import numpy as np
import pytest

import bregman as bg
from bregman import Ader, Bandit, CoinBetting
from bregman.state.archive import VERSION

pytestmark = pytest.mark.interpreted
FOLDER = Path(__file__).parents[1] / "fixtures" / "learners"
X = np.array([[1, 0, 0.5], [0, 1, 0.25], [0.5, -0.5, 1], [1, 0, -1], [0.25, 2, 0], [-1, 0.5, 0.5]])
Y = np.array([1, -1, 1, -1, -1, 1])
SIMPLEX, REALS = bg.Simplex(3), bg.Reals(3)
LEARNERS = {
    "hedge": (lambda: bg.FTRL(SIMPLEX), {}),
    "descent": (lambda: bg.OMD(SIMPLEX, rate=bg.InverseSqrt(1)), {}),
    "diagonal-adagrad": (lambda: bg.OMD(REALS, rate=bg.AdaGrad(diagonal=True)), {}),
    "strongly-convex": (lambda: bg.OMD(REALS, rate=bg.StronglyConvex(0.5)), {"loss": "hinge", "l2": 0.5}),
    "leader": (lambda: bg.FTL(bg.Box([-1] * 3, 1)), {"loss": "linear"}),
    "exact-svm": (lambda: bg.FTL(REALS), {"loss": "hinge", "l2": 0.5}),
    "least-squares": (lambda: bg.FTRL(REALS, bg.Mahalanobis([1, 2, 4]), rate=0.5, linearize=False), {}),
    "mlpoly": (lambda: bg.MLPoly(3), {}),
    "boa": (lambda: bg.BOA(3), {}),
    "fixed-share": (lambda: bg.FixedShare(3, rate=0.5, share=0.1), {}),
    "implicit": (lambda: bg.OMD(SIMPLEX, rate=bg.InverseSqrt(1), scheme="implicit"), {}),
    "natural": (lambda: bg.OMD(SIMPLEX, scheme="natural"), {}),
    "reparameterized": (lambda: bg.OMD(REALS, bg.Hyperbolic(0.5), scheme="reparameterized"), {}),
    "coin-betting": (lambda: CoinBetting(3), {}),
    "ader": (lambda: Ader(SIMPLEX, rounds=6), {}),
    "bandit": (lambda: Bandit(3, seed=1), {}),
}


def play(name, learner, rows):
    if name == "bandit":
        return learner.run(np.abs(X[rows]) / 2)
    return learner.run(X[rows], Y[rows], **LEARNERS[name][1])


def after_four_rounds(name):
    learner = LEARNERS[name][0]()
    if name == "coin-betting":
        # The stored one began with a wealth of 1, as one that sees only gradients does.
        for x, y in zip(X[:4], Y[:4], strict=True):
            learner.update(2 * (learner.next_weights @ x - y) * x)
    else:
        play(name, learner, slice(4))
    return learner


@pytest.mark.parametrize("version", ["", "-3"], ids=["1", "3"])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_saved_learner_continues(name, version):
    learners = bg.load(FOLDER / f"{name}{version}.bregman"), after_four_rounds(name)
    old, new = (play(name, learner, slice(4, None)) for learner in learners)
    assert repr(learners[0]) == repr(learners[1])
    assert old.next_weights == pytest.approx(new.next_weights, abs=1e-7)
    assert (old.regret, old.bound) == pytest.approx((new.regret, new.bound))


if __name__ == "__main__":
    for name in LEARNERS:
        if not (path := FOLDER / f"{name}-{VERSION}.bregman").exists():
            after_four_rounds(name).save(path)
