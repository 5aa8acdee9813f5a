import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bregman as bg


def test_worked_values():
    gradients = [[1, 0, 0.5], [0, 1, 0.25], [0.5, -0.5, 1], [1, 0, -1]]
    run = bg.FTRLProximal(3, rate=1, l1=0.6, l2=0.1).run(gradients, history=True)
    assert_allclose(run.weights[3], [-0.4159010498, 0, -0.5357215601], atol=1e-10)
    assert run.regret_against([-1, 0, 0]) == pytest.approx(2.5294055232, abs=1e-10)
    assert run.bound_against([-1, 0, 0]) == pytest.approx(3.1038060097, abs=1e-10)
    assert run.bound is None


def test_a_weight_returns_to_exactly_zero():
    learner = bg.FTRLProximal(1, rate=1, l1=1)
    learner.update([2])
    assert learner.next_weights == pytest.approx([-1 / 3])
    learner.update([-2.5])
    assert learner.next_weights == [0]


def test_the_bound_holds(rng):
    for _ in range(50):
        rate, beta, l1, l2 = 10 ** rng.uniform(-2, 1, 4)
        run = bg.FTRLProximal(4, rate=rate, beta=beta, l1=l1, l2=l2).run(rng.normal(0.3, 1, (60, 4)))
        for u in [run.next_weights, *rng.normal(size=(5, 4))]:
            assert run.regret_against(u) <= run.bound_against(u)


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "pinball"])
def test_the_sparse_loop_is_the_dense_rule(sample, loss):
    X, y = sample
    options = {"rate": 0.4, "beta": 0.7, "l1": 1.5, "l2": 0.3}
    run = bg.FTRLProximal(12, **options).run(np.column_stack([X, np.ones(len(X))]), y, loss=loss)
    model = bg.LinearModel(loss=loss, **options)
    expected = 1 / (1 + np.exp(-run.predictions)) if loss == "logistic" else run.predictions
    assert_allclose(model.learn(sparse.csr_array(X), y), expected, atol=1e-12)
    assert_allclose(np.append(*model.coefficients()), run.next_weights, atol=1e-12)


def test_it_resumes_and_refuses_overflow(rng, tmp_path):
    gradients, learner = rng.normal(size=(20, 3)), bg.FTRLProximal(3, rate=1, l1=0.5)
    whole = pickle.loads(pickle.dumps(learner)).run(gradients)
    learner.run(gradients[:10])
    with pytest.raises(bg.BregmanError, match="too large"):
        learner.update([1e200, 0, 0])
    learner.save(tmp_path / "state")
    rest = bg.load(tmp_path / "state").run(gradients[10:])
    assert_array_equal(rest.next_weights, whole.next_weights)
    assert rest.bound_against([1, 2, 3]) == whole.bound_against([1, 2, 3])
    with pytest.raises(bg.BregmanError, match="both be zero"):
        bg.FTRLProximal(3, rate=1, beta=0)
