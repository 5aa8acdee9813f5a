import numpy as np
import pytest

from bregman import FTRL, CoinBetting, Reals


def test_with_gradients_of_one_size_it_is_the_papers_bettor(rng):
    coins = rng.normal(size=(200, 3)) + 0.2
    coins /= np.linalg.norm(coins, axis=1, keepdims=True)
    wealth = 1.0
    for t, w in enumerate(CoinBetting(3).run(-7 * coins, history=True).weights):
        bet = coins[:t].sum(axis=0) / (t + 1) * wealth
        assert w == pytest.approx(bet, rel=1e-9)
        wealth += bet @ coins[t]


@pytest.mark.parametrize("growth", [1, 1.02, 3])
def test_regret_never_passes_the_bound(growth, rng):
    for trial in range(0, 30, 4):
        learner, G, paid = CoinBetting(2), np.zeros(2), 0.0
        for t in range(60):
            w = learner.next_weights
            # Lure the bettor out, then charge it for having come.
            g = np.sign(w) if t > 2 * trial else rng.normal(size=2) * (trial % 3) - 1
            g = g * growth ** (t if growth < 2 else t // 20)
            learner.update(g)
            G, paid = G + g, paid + g @ w
            run = learner.run(np.empty((0, 2)))
            for u in np.outer([0, 0.1, 3, 1e6], -G):
                assert paid - G @ u <= run.bound_against(u)
        assert learner.bound is None


def test_it_finds_a_far_optimum_long_before_ftrl(rng):
    X, y = np.ones((2000, 1)), 100 + rng.normal(size=2000)
    betting, ftrl = (it.run(X, y, loss="absolute") for it in (CoinBetting(1), FTRL(Reals(1))))
    assert betting.losses.sum() < ftrl.losses.sum() / 4


@pytest.mark.parametrize("size", [1e-150, 1e150])
def test_the_scale_of_the_losses_does_not_matter(size, rng):
    gradients = rng.normal(size=(50, 3))
    assert CoinBetting(3).run(size * gradients).next_weights == pytest.approx(
        CoinBetting(3).run(gradients).next_weights
    )
