import numpy as np
import pytest
from sklearn.metrics import log_loss

import bregman as bg
from bregman import losses

LOG = losses.resolve("log")


def test_the_log_loss_is_that_of_scikit_learn(rng):
    p, y = rng.uniform(size=50), rng.integers(2, size=50).astype(float)
    values, slopes = losses.evaluate(LOG, p, y)
    assert values.mean() == pytest.approx(log_loss(y, p), rel=1e-12)
    assert slopes == pytest.approx((p - y) / (p * (1 - p)))


def test_the_log_loss_is_finite_and_convex_up_to_certainty():
    p = np.array([0, 1e-300, 1e-16, 1e-15, 1e-14, 0.5, 1 - 1e-16, 1])
    for y in 0.0, 1.0:
        values, slopes = losses.evaluate(LOG, p, np.full(len(p), y))
        assert np.isfinite([values, slopes]).all()
        assert values[p == y] == 0
        tangents = values[:, None] + slopes[:, None] * (p - p[:, None])
        assert (tangents <= values + 1e-12).all()


def test_the_log_loss_refuses_what_is_no_probability_or_outcome():
    learner = bg.MLPoly(2)
    with pytest.raises(bg.BregmanError, match="outcomes of 0 or 1, but one is -1"):
        learner.run([[0.2, 0.4]], [-1], loss="log")
    with pytest.raises(bg.BregmanError, match="not finite"):
        learner.run([[20, 40]], [1], loss="log")


def test_an_unknown_loss_raises():
    with pytest.raises(bg.BregmanError, match="There is no loss 'huber'"):
        losses.resolve("huber")
    with pytest.raises(bg.BregmanError, match="loss is unknown"):
        losses.evaluate(losses.NamedLoss(len(losses.NAMES)), np.ones(1), np.ones(1))
