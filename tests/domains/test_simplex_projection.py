"""Long vectors take a shortcut onto the simplex."""

import numpy as np
import pytest

import bregman as bg

D = 20_003


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(3, D)),
        lambda rng: rng.random((1, D)) * 8 / D,
        lambda rng: np.sort(rng.random((1, D))) - 5,
        lambda rng: rng.integers(3, size=(1, D)) * 1e17,
        lambda rng: np.zeros((1, D)),
    ],
)
def test_it_agrees_with_sorting(make, rng):
    points = make(rng)
    depths = points - points.max(axis=1, keepdims=True)
    means = (np.cumsum(-np.sort(-depths), axis=1) - 1) / np.arange(1, D + 1)
    expected = np.maximum(depths - means.max(axis=1, keepdims=True), 0)
    np.testing.assert_allclose(bg.project(points, bg.Simplex(D)), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [0, 5, D - 1])
def test_it_overlooks_no_bad_value(value, place, rng):
    point = rng.normal(size=D)
    point[place] = value
    with pytest.raises(bg.BregmanError, match=rf"point\[{place}\] is {value}"):
        bg.project(point, bg.Simplex(D))
