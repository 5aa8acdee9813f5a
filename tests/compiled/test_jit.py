import math
from typing import NamedTuple

import numba
import numpy as np
import pytest

import bregman as bg
from bregman import losses
from bregman.compiled import jit_struct, kernel, lanes, vectors


@kernel
def exponentials(x, out):
    for i in range(0, len(x), lanes.WIDTH):
        lanes.store(out, i, vectors.exp(lanes.load(x, i)))


@kernel
def reductions(a, b):
    return vectors.dot(a, b), vectors.largest(a), vectors.smallest(a), vectors.norm(a), vectors.all_finite(b)


def test_exp_matches_libm(rng):
    x = np.concatenate([rng.uniform(-690, 709, 50_000), rng.normal(size=50_001)])
    out = np.empty_like(x)
    exponentials(x, out)
    np.testing.assert_allclose(out, np.exp(x), rtol=5e-16)
    exponentials(np.array([0, -800, -np.inf, np.nan]), out[:4])
    np.testing.assert_equal(out[:4], [1, 0, 0, np.nan])


@pytest.mark.parametrize("size", [1, 7, 8, 9, 100])
def test_lanes_stop_at_the_end_of_an_array(size, rng):
    a, b = np.full((2, size + 8), np.nan)
    a[:size], b[:size] = -rng.uniform(1, 2, (2, size))
    expected = a[:size] @ b[:size], a[:size].max(), a[:size].min(), np.linalg.norm(a[:size]), True
    assert reductions(a[:size], b[:size]) == pytest.approx(expected)
    exponentials(a[:size], b[:size])
    assert np.isnan(b[size:]).all()


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_norm_survives_extreme_sizes(size):
    assert reductions(np.array([3 * size, 4 * size]), np.zeros(2))[3] / size == pytest.approx(5)


def test_structs_leave_other_named_tuples_alone():
    class Line(NamedTuple):
        slope: float

    assert numba.njit(lambda line: line.slope)(Line(2.0)) == 2


def test_a_struct_needs_a_name_of_its_own():
    class NamedLoss(NamedTuple):
        size: float

    with pytest.raises(TypeError, match="already has a struct"):
        jit_struct(NamedLoss)


@pytest.mark.parametrize(
    ("loss", "p", "y", "value", "slope"),
    [
        ("squared", 3, 1, 4, 4),
        ("absolute", 1, 3, 2, -1),
        ("absolute", 3, 3, 0, 0),
        ("percentage", -3, -4, 0.25, 0.25),
        ("logistic", math.log(3), 1, math.log(4 / 3), -0.25),
        ("logistic", 800, 0, 800, 1),
        ("hinge", 0.25, -1, 1.25, 1),
        ("hinge", 1, 1, 0, 0),
        ("log_wealth", 2, 0, -math.log(2), -0.5),
        (bg.Loss(lambda p, y: (p - y) ** 4, lambda p, y: 4 * (p - y) ** 3), 3, 1, 16, 32),
    ],
)
def test_losses(loss, p, y, value, slope):
    assert np.ravel(losses.evaluate(losses.resolve(loss), [p], [y])) == pytest.approx([value, slope])


def test_pinball():
    values, slopes = losses.evaluate(losses.resolve("pinball", 0.9), [0, 2, 1], [1, 1, 1])
    assert values == pytest.approx([0.9, 0.1, 0])
    assert slopes == pytest.approx([-0.9, 0.1, -0.9])


def test_a_loss_that_cannot_be_compiled_is_named():
    with pytest.raises(bg.BregmanError, match="slope cannot be compiled"):
        bg.Loss(lambda p, y: p, lambda p, y: p.no_such_thing)
