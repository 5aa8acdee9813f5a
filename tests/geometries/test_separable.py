"""A user's own geometry, compiled."""

import math

import numpy as np
import pytest

import bregman as bg


def test_a_function_that_cannot_be_compiled_is_named():
    with pytest.raises(bg.BregmanError, match="link cannot be compiled"):
        bg.Separable(lambda w: w * w / 2, lambda w: float(repr(w).strip()) + object(), lambda w: 1.0)


def test_the_inverse_link_is_found_to_rounding(rng):
    # The Hessian jumps inside a cell of the table, the link has a ceiling, and the inverse grows fast.
    geometry = bg.Separable(
        lambda w: w * math.log(w) - w if w < 3 else w * math.log(3) + 3 * w - 12 - 9 * math.log(w / 3),
        lambda w: math.log(w) if w < 3 else math.log(3) + 3 - 9 / w,
        lambda w: 1 / w if w < 3 else 9 / w**2,
    )
    theta = np.concatenate([-np.geomspace(1e-9, 600, 9999), rng.uniform(0, 4, 9999)])
    expected = np.where(theta < math.log(3), np.exp(theta), 9 / (math.log(3) + 3 - theta))
    np.testing.assert_allclose(geometry.inverse_link(theta), expected, rtol=2e-13)


def test_negative_whole_powers_which_raise_at_zero():
    own = bg.Separable(lambda w: -math.log(w), lambda w: -(w**-1), lambda w: w**-2)
    theta = -np.geomspace(1e-12, 1e12, 50)
    np.testing.assert_allclose(own.inverse_link(theta), -1 / theta, rtol=1e-13)
