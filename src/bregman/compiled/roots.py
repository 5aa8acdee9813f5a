"""The root of a monotone function of one variable, at any scale."""

import math
from typing import Protocol

import numpy as np

from bregman.compiled.jit import jitable

_MOST_STEPS = 500


class Equation(Protocol):
    """A part to find the root of."""

    def residual(self, x: float) -> float:
        """Non-increasing in ``x``, possibly infinite, and exactly 0 where it is close enough."""


@jitable
def unless_close(residual: float, size: float, tolerance: float) -> float:
    """0 if ``residual`` is negligible beside ``size``."""
    return 0.0 if abs(residual) <= tolerance * size < np.inf else residual


@jitable
def find_root(equation: Equation, at_zero: float) -> float:
    """The root, given ``at_zero = equation.residual(0)``; NaN if there is none.

    The search widens away from 0 until the sign changes, then takes secant steps, and halves the bracket
    whenever one fails to halve the residual. If no float is close enough, the result is the last one on
    the side of 0.
    """
    if not abs(at_zero) > 0.0:
        return at_zero
    direction = 1.0 if at_zero > 0.0 else -1.0
    low, high = 0.0, np.inf
    last, last_value = 0.0, abs(at_zero)
    best, stride, x = last_value, 2.0, 1.0
    for _ in range(_MOST_STEPS):
        value = direction * equation.residual(direction * x)
        if not abs(value) > 0.0:
            return direction * x if value == 0.0 else np.nan
        if value > 0.0:
            low = x
        else:
            high = x
        slope = (value - last_value) / (x - last)
        guess = x - value / slope if slope < 0.0 else np.nan
        last, last_value = x, value
        if abs(value) <= 0.5 * best and low < guess < high:
            x = guess
        elif high == np.inf or low == 0.0:
            # The root's order of magnitude is still unknown.
            x = low * stride if high == np.inf else high / stride
            stride = min(stride * stride, 1e8)
        else:
            x = math.sqrt(low) * math.sqrt(high) if high > 4.0 * low else 0.5 * low + 0.5 * high
        best = min(best, abs(value))
        if not low < x < high:
            return direction * low if high < np.inf else np.nan
    return np.nan
