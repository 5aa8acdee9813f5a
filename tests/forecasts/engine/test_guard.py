"""What the guard holds back, and what it lets through."""

import numpy as np
import pytest

import bregman as bg


def one_good_model(rng, rows=61):
    y = 100 + rng.normal(size=rows)
    return y[:, None] + rng.normal(size=(rows, 3)) * [0.2, 3, 3], y


@pytest.mark.parametrize("promotion", [30, 130, 150, 200, 300])
def test_a_clean_record_buys_a_forecaster_distance(rng, promotion):
    X, y = one_good_model(rng)
    X[-1] = promotion, 100, 100
    result = bg.combine(X, y)
    assert result.predictions[-1] - 100 == pytest.approx(promotion - 100, rel=0.06)
    assert not result.flagged.any()


@pytest.mark.parametrize("who", [0, 1])
def test_a_value_a_thousand_times_too_large_is_set_aside_whoever_gave_it(rng, who):
    X, y = one_good_model(rng)
    X[-1, who] *= 1000
    result = bg.combine(X, y)
    assert abs(result.predictions[-1] - 100) < 8
    assert (np.flatnonzero(result.flagged).tolist(), result.weights[-1, who]) == ([60], 0)
    assert "1 row flagged for a forecast" in result.notes[0]
    assert not bg.combine(X, y, method="mlpoly").flagged.any()


def test_a_row_is_flagged_when_the_fence_changes_it(rng):
    y = 100 + rng.normal(size=61)
    X = y[:, None] + rng.normal(size=(61, 3))
    X[:60, 0] = y[:60] + 1.3 * (X[:60, 0] - y[:60])
    X[-1] = 120, 100, 100
    guarded, free = bg.combine(X, y), bg.combine(X, y, guard=False)
    assert guarded.predictions[-1] < free.predictions[-1] - 1
    assert np.flatnonzero(guarded.flagged).tolist() == [60]


def test_a_lasting_shift_that_one_forecaster_saw_coming_is_followed(rng):
    X, y = one_good_model(rng, 200)
    y[100:] += 1e4
    X[100:, 2] += 1e4
    result = bg.combine(X, y)
    assert result.flagged.sum() == 1
    assert np.abs(result.predictions - y)[120:].max() < 0.02 * 1e4


@pytest.mark.parametrize(("period", "size"), [(365, -90), (168, 40), (8760, 500)])
def test_the_guard_misses_a_rare_event_only_once(period, size, rng):
    event = np.arange(4 * period) % period == period - 7
    y = 100 + size * event + rng.normal(size=len(event))
    X = 100 + rng.normal(size=(len(y), 3))
    X[:, 0] = y + 0.3 * rng.normal(size=len(y))
    X[-1, 1] = 1e6
    result = bg.combine(X, y)
    assert result.flagged[-1]
    assert result.flagged[:-1].mean() < 0.002
    assert np.abs(result.predictions - y)[event][1:].max() < 0.3 * abs(size)


@pytest.mark.parametrize("wild", [0, 7])
def test_a_forecaster_that_repeats_a_stuck_reading_earns_no_trust(wild, rng):
    y = 50 + rng.normal(size=2000)
    y[100:102] = 999_999
    X = np.column_stack([50 + rng.normal(size=(2000, 7)), np.append(50, y[:-1])])
    X[1000, wild] = 1e6
    result = bg.combine(X, y)
    assert result.flagged[1000]
    assert abs(result.predictions[1000] - 50) < 3
