import copy
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bregman as bg
from bregman.linear.merging import merge

both_rules = pytest.mark.parametrize("rate", [None, 0.1])


def continued(start, X, y):
    model = copy.deepcopy(start)
    model.learn(X, y)
    return model


@pytest.mark.parametrize(
    ("rate", "partitions", "rounds"), [(None, 2, 1), (None, 4, 4), (None, 16, 4), (0.1, 2, 1), (0.1, 4, 4)]
)
def test_partitions_come_close_to_a_single_pass(a9a, log_loss, rate, partitions, rounds):
    X, y = a9a
    model = bg.LinearModel(rate=rate, bits=8)
    single = continued(model, X[:26_000], y[:26_000])
    for batch in np.array_split(np.arange(26_000), rounds):
        parts = [continued(model, X[rows], y[rows]) for rows in np.array_split(batch, partitions)]
        model = functools.reduce(functools.partial(merge, model), parts)
    assert model.rows == single.rows
    held_out = [log_loss(each.predict(X[26_000:]), y[26_000:]) for each in (model, single)]
    assert held_out[0] < 1.02 * held_out[1]


@both_rules
@pytest.mark.parametrize(("loss", "tolerance"), [("logistic", 1e-3), ("squared", 1e-10)])
def test_the_shape_of_the_tree_hardly_matters(sample, rate, loss, tolerance):
    X, y = sample
    start = continued(bg.LinearModel(rate=rate, loss=loss, l1=0.1, l2_per_row=0.01), X[:100], y[:100])
    before = pickle.dumps(start)
    a, b, c = (continued(start, X[i : i + 100], y[i : i + 100]) for i in (100, 200, 300))
    left, right = merge(start, merge(start, a, b), c), merge(start, merge(start, c, a), b)
    assert_allclose(left.learn(X, y), right.learn(X, y), atol=tolerance)
    assert_allclose(merge(start, start, a).learn(X, y), copy.deepcopy(a).learn(X, y), atol=1e-10)
    assert pickle.dumps(start) == before


def test_separate_features_are_kept_whole(sample):
    X, y = sample
    X[:200, 5:] = X[200:, :5] = 0
    start = bg.LinearModel(rate=0.5, intercept=False)
    merged = merge(start, continued(start, X[:200], y[:200]), continued(start, X[200:], y[200:]))
    assert_allclose(merged.predict(X), continued(start, X, y).predict(X))


@both_rules
def test_partitions_may_meet_labels_and_columns_in_any_order(shop, rate):
    shop = shop.with_columns(shop["price"] / 5000)
    first, second = shop[:300].sort("y"), shop[300:].sort("y", descending=True)[:, ::-1]
    free, fixed = bg.LinearModel(rate=rate), bg.LinearModel(rate=rate, classes=[0, 1])
    merged = merge(free, continued(free, first, "y"), continued(free, second, "y"))
    aligned = merge(fixed, continued(fixed, first, "y"), continued(fixed, second[:, ::-1], "y"))
    assert_allclose(merged.predict(shop), aligned.predict(shop))
    assert dict(merged.top_features()) == pytest.approx(dict(aligned.top_features()))
    assert "pay=card" in dict(merged.top_features())


def test_several_classes(rng):
    y = rng.integers(0, 3, 400)
    X, start = np.eye(3)[y], bg.LinearModel(bits=4)
    y[[0, 200]] = 0, 2
    first = continued(start, X[:200], y[:200])
    merged = merge(start, first, continued(start, X[200:], y[200:]))
    assert merged.predict(np.eye(3)).diagonal().min() > 0.8
    with pytest.raises(bg.BregmanError, match="Give classes"):
        merge(start, first, continued(start, X[y < 2][:20], y[y < 2][:20]))
    with pytest.raises(bg.BregmanError, match="same start"):
        merge(bg.LinearModel(), first, first)
