"""Newton's method for the equations inside a step."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bregman.checks import Array
from bregman.errors import NumericalError

Residual = Callable[[Array], Array]

_CONVERGED, _ROUNDING = 1e-13, 1e-9
_SHORTEST_STRIDE = 2.0**-40


def follow(family: Callable[[float, Array], Array], unit: Array, what: str) -> Array:
    """The root x of ``family(1, x)``, given that 0 is close to one of ``family(0, x)``.

    Where Newton's method cannot get there at once, it follows the root as the share of the step grows.
    ``unit`` is the scale of each unknown.
    """
    x, slope, done, stride = np.zeros(len(unit)), np.zeros(len(unit)), 0.0, 1.0
    for _ in range(200):
        share = min(done + stride, 1.0)
        root = solve(partial(family, share), x + (share - done) * slope, unit)
        if root is None:
            stride = (share - done) / 4
            if stride < max(_SHORTEST_STRIDE, 1e-4 * done):
                break
        elif share == 1:
            return root
        else:
            x, slope, done, stride = root, (root - x) / (share - done), share, 3 * stride
    raise NumericalError(
        f"{what} did not converge: its equations were solved only up to {done:.0%} of the step, and may have "
        "no solution beyond. Take a smaller step, and check that the functions given are smooth."
    )


def solve(residual: Residual, x: Array, unit: Array) -> Array | None:
    """A root near ``x``, or None. ``residual`` raises ``NumericalError`` where it is undefined."""
    value = _attempt(residual, x)
    for _ in range(30):
        if value is None or not value.any():
            return None if value is None else x
        scale = unit + np.abs(x)
        jacobian = _differences(residual, x, value, scale)
        if jacobian is None:
            return None
        try:
            inverse = np.linalg.inv(jacobian)
        except np.linalg.LinAlgError:
            return None
        move = inverse @ value
        # Progress is measured in the unknowns, where neither stiffness nor the residual's units matter.
        distance = np.max(np.abs(move) / scale)
        if distance <= _CONVERGED:
            return x - move
        for damping in 0.5 ** np.arange(10):
            value = _attempt(residual, x - damping * move)
            if value is not None and np.max(np.abs(inverse @ value) / scale) < (1 - damping / 4) * distance:
                break
        else:
            return x if distance <= _ROUNDING else None
        x = x - damping * move
    return None


def _attempt(residual: Residual, x: Array) -> Array | None:
    try:
        value = residual(x)
    except NumericalError:
        return None
    return value if np.isfinite(value).all() else None


def _differences(residual: Residual, x: Array, value: Array, scale: Array) -> Array | None:
    """The Jacobian by forward differences, each widened until it rises above rounding."""
    columns = []
    for i in range(len(x)):
        for width in scale[i] * np.logspace(-8, 8, 5):
            nudged = x.copy()
            nudged[i] -= width
            if (moved := _attempt(residual, nudged)) is None:
                return None
            change = value - moved
            if np.abs(change).max() > 1e-11 * np.abs(value).max():
                break
        columns.append(change / (x[i] - nudged[i]))
    return np.transpose(columns)
