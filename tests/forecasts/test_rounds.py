"""The fast path for one plain row, against the stages."""

import copy

import numpy as np
import pytest

import bregman as bg


@pytest.mark.parametrize("spell", [list, tuple, np.array, lambda x: dict(zip("210", x[::-1], strict=True))])
@pytest.mark.parametrize("method", ["auto", "mlpoly"])
def test_it_leaves_the_state_that_the_stages_do(method, spell, panel):
    table = panel(30, missing=0.3)
    X, y = table.select("a", "b", "c").to_numpy().copy(), table["y"].to_numpy().copy()
    X[9], y[[4, 20]], X[25, 0] = np.nan, np.nan, 1e6
    fast, slow = bg.Combiner(method=method), bg.Combiner(method=method)
    fast.run(X[:1], y[:1])
    slow.run(X[:1], y[:1])
    for t in range(1, 30):
        expected = slow.run(X[t : t + 1], y[t : t + 1]).predictions[0]
        np.testing.assert_array_equal([fast.predict(spell(X[t])), fast.update(spell(X[t]), y[t])], expected)
    assert fast._quick is not None
    ours, theirs = copy.deepcopy(fast)._saved(), slow._saved()
    assert ours.header == theirs.header
    assert ours.arrays.keys() == theirs.arrays.keys()
    for name, array in ours.arrays.items():
        np.testing.assert_allclose(array, theirs.arrays[name], rtol=1e-15, err_msg=name)


@pytest.mark.parametrize(
    ("row", "y"),
    [([1.0, np.inf], 1.0), ([1.0, 2.0], np.inf), ([1.0], 1.0), ([1.0, "x"], 1.0), ([1e200, 3e200], -1e200)],
)
def test_a_bad_row_is_refused_and_changes_nothing(row, y):
    combiner = bg.Combiner(guard=False)
    for outcome in 1.0, 1.2:
        combiner.update([1.0, 2.0], outcome)
    weights = combiner.next_weights
    with pytest.raises(bg.BregmanError):
        combiner.update(row, y)
    assert np.array_equal(combiner.next_weights, weights)


def test_a_new_name_joins_and_a_missing_one_sleeps():
    combiner = bg.Combiner(method="mlpoly")
    for _ in range(2):
        combiner.update({"a": 1.0, "b": 2.0}, 1.0)
    assert combiner.update({"b": 2.0, "c": 4.0}, 1.0) == 3.0
    assert list(combiner.next_weights) == ["a", "b", "c"]
