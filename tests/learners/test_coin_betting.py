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


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_units_of_the_data_do_not_matter(loss, rng):
    X, best = rng.normal(size=(1000, 5)), rng.normal(size=5)
    y = X @ best + 0.1 * rng.normal(size=1000)
    plain = CoinBetting(5).run(X, y, loss)
    assert plain.losses.sum() < 0.5 * (y @ y if loss == "squared" else np.abs(y).sum())
    for columns, targets in (1, 2.0**-10), (1, 2.0**20), (2.0**12, 1):
        run, u = CoinBetting(5).run(X * columns, y * targets, loss), best * targets / columns
        assert run.predictions == pytest.approx(plain.predictions * targets, rel=1e-9)
        assert all(run.regret_against(v) <= run.bound_against(v) for v in (0 * u, u, -u))


def test_observe_sizes_the_first_bet_as_run_does(rng):
    X, y, observer = rng.normal(size=(9, 2)), 1e-3 * rng.normal(size=9), CoinBetting(2)
    X[1] = 0
    for x, target in zip(X, y, strict=True):
        observer.observe(lambda w, x=x, y=target: ((w @ x - y) ** 2, 2 * (w @ x - y) * x), True)
    assert observer.next_weights == pytest.approx(CoinBetting(2).run(X, y).next_weights, rel=1e-9)
    assert 0 < np.abs(observer.next_weights).max() < 1e-2
