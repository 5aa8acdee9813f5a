"""The fast paths for one row, against the stages."""

import copy
from datetime import date, datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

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
        # The fast path starts each solve from the last weights, which can move the last bit.
        found = fast.predict(spell(X[t])), fast.update(spell(X[t]), y[t])
        np.testing.assert_allclose(found, expected, rtol=1e-15)
    assert fast._quick is not None
    ours, theirs = copy.deepcopy(fast)._saved(), slow._saved()
    assert ours.header == theirs.header
    assert ours.arrays.keys() == theirs.arrays.keys()
    for name, array in ours.arrays.items():
        np.testing.assert_allclose(array, theirs.arrays[name], rtol=1e-12, err_msg=name)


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


TIMES = {
    "numbers": lambda t: t,
    "fractions": lambda t: t / 4,
    "dates": lambda t: date(2024, 2, 20) + timedelta(t),
    "datetimes": lambda t: datetime(2024, 2, 20, 6) + timedelta(minutes=5 * t),
}


def through_the_stages(combiner, row, y):
    return combiner.run(pl.DataFrame([row | {"y": y}], schema_overrides={"y": pl.Float64})).predictions[0]


def assert_alike(fast, slow):
    assert_frame_equal(fast.history(), slow.history(), rel_tol=1e-12)
    for label, weights in slow.next_weights.items():
        assert fast.next_weights[label] == pytest.approx(weights, rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"minimum": 0.5}, {"loss": "absolute"}, {"level": [60]}], ids=str)
@pytest.mark.parametrize("times", TIMES)
def test_rows_with_times_get_what_the_stages_give(times, options, rng, tmp_path):
    """Series join and miss rounds, and outcomes come at once, after a ``predict``, late, early or never."""
    fast, slow, late, quick = bg.Combiner(**options), bg.Combiner(**options), [], 0

    def send(row, y):
        ours = fast.predict(row) if y is None else fast.update(row, y)
        assert ours == pytest.approx(through_the_stages(slow, row, y), rel=1e-12, nan_ok=True)

    for t in range(24):
        for label in ["north", "south", "east"][: 2 + (t > 9)]:
            y, chance = max(3 * np.sin(t / 3) + 2, -0.3 if label == "east" else 0), rng.random()
            x = np.where(rng.random(3) < 0.1, np.nan, abs(y + 1 + rng.normal(size=3) * [0.2, 1, 2]))
            row = {"series": label, "time": TIMES[times](t)} | dict(zip("abc", x.tolist(), strict=True))
            path = fast._quick
            if t == 14 and label == "north":
                send(row | dict.fromkeys("abc", np.nan), y)
                late.append((row, None))
            elif chance < 0.06:
                send(row, None)
                late.append((row, y))
            elif chance < 0.4:
                send(row, None)
                send(row, y)
            elif chance < 0.95:
                send(row, y)
            quick += path is not None and path is fast._quick
        if t % 8 == 7:
            while late:
                send(*late.pop())
            fast.save(tmp_path / "state")
            fast = bg.load(tmp_path / "state")
    assert quick > 35
    assert_alike(fast, slow)


def two_series(days):
    combiners = bg.Combiner(), bg.Combiner()
    for day, label in product(range(days), "pq"):
        row = {"series": label, "time": TIMES["dates"](day), "a": 1.0 + day, "b": 3.0 + day}
        combiners[0].update(row, 1.5 + day)
        through_the_stages(combiners[1], row, 1.5 + day)
    return combiners


@pytest.mark.parametrize(
    ("cells", "y", "message"),
    [
        ({"a": np.inf}, 1.0, "inf"),
        ({}, np.inf, "inf"),
        ({"a": "many"}, 1.0, "not a number"),
        ({}, 1e200, "not finite"),
        ({"time": None}, 1.0, "time"),
        ({"time": date(2025, 2, 25)}, 1.0, "jumps"),
        ({"series": None}, 1.0, "series"),
    ],
)
def test_a_bad_row_with_a_time_is_refused_and_the_others_stay(cells, y, message):
    (fast, slow), row = two_series(5), {"series": "p", "time": TIMES["dates"](5), "a": 6.0, "b": 9.0}
    assert fast._quick is not None
    with pytest.raises(bg.BregmanError, match=message):
        fast.update(row | cells, y)
    assert fast.update(row, 7.0) == through_the_stages(slow, row, 7.0)
    assert_alike(fast, slow)


def test_an_outcome_that_came_early_reaches_a_row_that_comes_alone():
    fast, slow = two_series(4)
    table = pl.DataFrame({"series": "p", "time": [TIMES["dates"](4)], "a": 5.0, "b": 7.0})
    for combiner in fast, slow:
        combiner.run(
            table, pl.DataFrame({"series": "p", "time": list(map(TIMES["dates"], (4, 6))), "y": 9.0})
        )
    for day in range(5, 9):
        row = {"series": "p", "time": TIMES["dates"](day), "a": 1.0 + day, "b": 3.0 + day}
        assert fast.predict(row) == pytest.approx(through_the_stages(slow, row, None), rel=1e-12)
