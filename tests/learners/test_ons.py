import pickle

import numpy as np
import pytest

import bregman as bg
from bregman.domains.maps.metric import metric_map, quadratic_minimum
from bregman.errors import IncompatibleError, InputError, NumericalError

TABLE = np.array([(1, 0, 0.5), (0, 1, 0.25), (0.5, -0.5, 1), (1, 0, -1)])


def test_worked_values_on_the_ball():
    learner, u = bg.ONS(bg.L2Ball(3), gamma=0.5, epsilon=1), np.array([-1.0, 0, 0])
    run = learner.run(TABLE, history=True)
    x = ((run.weights - u) * TABLE).sum(axis=1)
    assert run.weights[3] == pytest.approx([-0.5168667108, -0.1623197293, -0.8405362031], abs=1e-9)
    assert (x - x * x / 4).sum() == pytest.approx(1.5971035920, abs=1e-9)
    assert learner._rule.right_side(learner._state, u) == pytest.approx(2.4311701300, abs=1e-9)
    assert run.bound is run.bound_against(u) is learner.bound is None


@pytest.mark.parametrize(
    "domain",
    [
        bg.Simplex(8),
        bg.Simplex(8, lower=-0.1, upper=0.25),
        bg.Box(-np.ones(8), 0.5),
        bg.L2Ball(8),
        bg.L1Ball(8, 2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("rank", [0, 2, 20])
def test_the_projection_leaves_no_direction_of_descent(domain, rank, rng):
    metric, w = metric_map(domain), np.full(8, 1 / 8)
    for unit in np.logspace(-9, 9, 40):
        root = rng.normal(size=(rank, 8)) * np.logspace(-2, 0, 8)
        A, g = unit * root.T @ root, unit * rng.normal(size=8) * rng.choice([0.01, 1, 100])
        point, code = quadratic_minimum(metric, A, g, w)
        slope, w = g + A @ (point - w), point
        assert code == 0
        assert domain.contains(point, 1e-12)
        assert slope @ point - domain.linear_minimum(slope)[0] <= 1e-11 * (np.abs(g).sum() + np.trace(A))


@pytest.mark.parametrize("lazy", [False, True])
def test_without_limits_it_is_the_closed_form(lazy, rng):
    learner, A, total, w = bg.ONS(bg.Reals(4), lazy=lazy, epsilon=2), 2 * np.eye(4), np.zeros(4), np.zeros(4)
    for g in rng.normal(size=(30, 4)):
        learner.update(g)
        A, total = A + np.outer(g, g), total + g
        w = -0.25 * np.linalg.solve(A, total) if lazy else w - np.linalg.solve(A, g) / 0.5
        assert learner.next_weights == pytest.approx(w, abs=1e-12)
        assert learner.dual == pytest.approx(A @ w, abs=1e-10)


@pytest.mark.parametrize(("loss", "gamma"), [("log_wealth", 0.5), ("squared", 0.1), ("logistic", 0.05)])
def test_the_bound_covers_the_true_regret(loss, gamma, rng):
    for _ in range(10):
        X, y = rng.uniform(0.7, 1.3, (300, 4)) + rng.uniform(0, 0.1, 4), rng.integers(0, 2, 300)
        learner = bg.ONS(bg.Simplex(4), gamma=gamma, epsilon=rng.choice([0.01, 1, 100]))
        run = learner.run(X, y, loss=loss)
        later = learner.run(X, y, loss=loss)
        assert run.regret <= run.bound
        assert all(run.regret_against(u) <= run.bound_against(u) <= run.bound + 1e-9 for u in np.eye(4))
        assert later.bound is learner.bound is None


def test_no_bound_where_the_losses_curve_too_little(rng):
    X, y, simplex = rng.uniform(0.9, 1.1, (50, 4)), np.zeros(50), bg.Simplex(4)
    assert bg.ONS(simplex, gamma=0.6).run(X, loss="log_wealth").bound is None
    assert bg.ONS(simplex).run(X**30, loss="log_wealth").bound is None
    assert bg.ONS(simplex, lazy=True).run(X, loss="log_wealth").bound is None
    assert bg.ONS(simplex).run(3 * X, y).bound is None
    assert bg.ONS(simplex, gamma=0.01).run(X, y, loss="absolute").bound is None


@pytest.mark.parametrize("lazy", [False, True])
def test_run_update_pickle_and_save_agree(lazy, rng, tmp_path):
    gradients, whole = rng.normal(size=(20, 5)), bg.ONS(bg.Simplex(5, upper=0.5), lazy=lazy)
    learner = pickle.loads(pickle.dumps(whole))
    for g in gradients:
        learner.update(g)
        learner.save(tmp_path / "ons")
        learner = pickle.loads(pickle.dumps(bg.load(tmp_path / "ons")))
    assert (learner.next_weights == whole.run(gradients).next_weights).all()


def test_misuse():
    learner = bg.ONS(bg.Simplex(2))
    with pytest.raises(NumericalError, match="too large"):
        learner.update([1e200, 0])
    assert (learner.rounds, list(learner.next_weights)) == (0, [0.5, 0.5])
    with pytest.raises(InputError, match="gamma"):
        bg.ONS(bg.Simplex(2), gamma=0)
    for domain, options in (bg.Simplex(2), {"lazy": True, "gamma": 1}), (bg.Simplex(2), {"delta": 1}):
        with pytest.raises(IncompatibleError, match="has no"):
            bg.ONS(domain, **options)
