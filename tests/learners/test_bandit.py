import pickle

import numpy as np
import pytest
from scipy.optimize import brentq

import bregman as bg
from bregman import Bandit


def test_it_plays_the_papers_probabilities_and_run_is_choose_and_update(rng):
    table, bandit, estimates = rng.uniform(size=(60, 4)), Bandit(4, seed=3), np.zeros(4)
    run = Bandit(4, seed=3).run(table, history=True)
    for t, row in enumerate(table):
        rate, lags = 2 / np.sqrt(t + 1), estimates - estimates.min()
        shift = brentq(lambda x, rate=rate, lags=lags: np.sum(4 / (rate * (lags + x)) ** 2) - 1, 1e-3, 1e3)
        w = bandit.next_weights
        assert w == pytest.approx(4 / (rate * (lags + shift)) ** 2, abs=1e-9)
        assert np.array_equal(w, run.weights[t])
        arm = bandit.choose()
        assert (row[arm], arm) == (run.losses[t], bandit.choose())
        bandit.update(row[arm])
        estimates[arm] += row[arm] / w[arm]
    assert bandit.regret == pytest.approx(run.losses.sum() - estimates.min())
    assert run.regret == run.regrets[-1] == pytest.approx(run.losses.sum() - table.sum(axis=0).min())
    assert run.bound == pytest.approx(4 * np.sqrt(4 * 60))
    assert (run.bound_in_expectation, bandit.bound_in_expectation, bg.MLPoly(2).bound_in_expectation) == (
        True,
        True,
        False,
    )


def test_the_mean_regret_grows_as_log_t_on_a_stochastic_problem(rng):
    means, regrets = np.array([0.3, 0.5, 0.6, 0.7]), []
    for seed in range(8):
        table = (rng.uniform(size=(20_000, 4)) < means).astype(float)
        weights = Bandit(4, seed).run(table, history=True).weights
        regrets.append(np.cumsum(weights @ (means - means.min()))[[199, 1999, 19_999]])
    # Each tenfold of T adds the same under log T, and 3.2 times as much as the last under √T.
    first, second = np.diff(np.mean(regrets, axis=0))
    assert second < 1.8 * first


def test_the_mean_regret_is_within_the_bound_when_the_best_arm_changes():
    table = np.repeat([[0, 1, 1], [1, 0, 1.0]], [1000, 2000], axis=0)
    runs = [Bandit(3, seed).run(table) for seed in range(10)]
    assert np.mean([run.regret for run in runs]) <= runs[0].bound


def test_losses_that_come_late_are_weighted_by_the_probabilities_of_their_draws(rng):
    bandit, estimates = Bandit(3, seed=0), np.zeros(3)
    for batch in range(40):
        twin, requests = pickle.loads(pickle.dumps(bandit)), [bandit.draw() for _ in range(20)]
        assert twin.draw() == requests[0]
        assert batch or len(set(requests)) == 3
        for arm, probability in reversed(requests):
            loss = float(rng.random() < [0.7, 0.2, 0.6][arm])
            bandit.update(loss, arm=arm, probability=probability)
            estimates[arm] += loss / probability
    rate, lags = 2 / np.sqrt(801), estimates - estimates.min()
    shift = brentq(lambda x: np.sum(4 / (rate * (lags + x)) ** 2) - 1, 1e-3, 1e3)
    assert bandit.next_weights == pytest.approx(4 / (rate * (lags + shift)) ** 2, abs=1e-9)
    assert bandit.next_weights[1] > 0.9
    assert bandit.bound is None


def test_a_named_arm_that_is_not_late_keeps_the_bound(rng):
    plain, named = Bandit(3, seed=0), Bandit(3, seed=0)
    for loss in rng.uniform(size=20):
        arm = plain.choose()
        named.update(loss, arm=arm, probability=plain.next_weights[arm])
        plain.update(loss)
    assert np.array_equal(named.next_weights, plain.next_weights)
    assert named.bound == plain.bound == pytest.approx(4 * np.sqrt(60))


def test_it_can_be_saved_between_a_choice_and_its_loss(rng, tmp_path):
    bandit, table = Bandit(5), rng.uniform(size=(1030, 5))
    bandit.run(table)
    arm = bandit.choose()
    bandit.save(tmp_path / "bandit")
    twins = bg.load(tmp_path / "bandit"), pickle.loads(pickle.dumps(bandit))
    assert twins[0].choose() == arm
    for each in bandit, *twins:
        each.update(0.5)
    expected = bandit.run(table).losses
    assert all(np.array_equal(twin.run(table).losses, expected) for twin in twins)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.update(0.5), "Call choose"),
        (lambda it: it.update(0.5, arm=1), "go together"),
        (lambda it: it.update(0.5, arm=2, probability=0.5), "arms are 0 to 1"),
        (lambda it: it.update(0.5, arm=1, probability=0), "must be positive"),
        (lambda it: it.update(0.5, arm=1, probability=50), "above 1"),
        (lambda it: it.update(1.5), "from 0 to 1"),
        (lambda it: it.update([0.1, 0.2]), "finite number"),
        (lambda it: it.run([[0, 1], [0, -1]]), r"losses\[1, 1\] is -1"),
        (lambda it: it.observe(np.sum, np.ones_like), "choose and update"),
        (lambda it: Bandit(2, seed=-1), "seed must be"),
    ],
)
def test_misuse_is_refused(call, message):
    bandit = Bandit(2, seed=0)
    with pytest.raises(bg.BregmanError, match=message):
        call(bandit)
    assert bandit.rounds == 0
