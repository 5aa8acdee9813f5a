"""Invert a link that has no formula for its inverse.

Newton's method works at any scale, but is slow. So each octave of moderate θ is cut into cells, and a
polynomial is fitted to the inverse on each. A cell is used only if its fit is exact to rounding.
"""

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel
from bregman.geometries.coordinatewise import CoordinatewiseStruct

# The cells cover 2⁻¹² ≤ |θ| < 2²⁸. A float's exponent and leading bits name its cell, and the rest its place.
_LOWEST, _OCTAVES, _CELL_BITS, _TERMS = -12, 40, 7, 7
_PLACE_BITS, _CELLS = 52 - _CELL_BITS, _OCTAVES << _CELL_BITS
_FIRST_CELL = (1023 + _LOWEST) << _CELL_BITS
_SIZE_MASK = (1 << 63 - _PLACE_BITS) - 1


@jitable
def invert(geometry: CoordinatewiseStruct, knots: Array, pieces: Array, theta: float) -> float:
    """The w whose link is θ, which must lie within the link's range."""
    w = look_up(pieces, theta)
    return _newton(geometry, knots, theta) if np.isnan(w) else w


@jitable
def look_up(pieces: Array, theta: float) -> float:
    """The value of θ's polynomial, or NaN if it has none."""
    bits = np.float64(theta).view(np.int64)
    cell = (bits >> _PLACE_BITS & _SIZE_MASK) - _FIRST_CELL
    if not 0 <= cell < _CELLS:
        return np.nan
    piece = pieces[cell + (_CELLS if bits < 0 else 0)]
    x, w = (bits & ((1 << _PLACE_BITS) - 1)) * 2.0 ** (1 - _PLACE_BITS) - 1.0, piece[0]
    for k in range(1, _TERMS):
        w = w * x + piece[k]
    return float(w)


@jitable
def _newton(geometry: CoordinatewiseStruct, knots: Array, theta: float) -> float:
    """Solve link(w) = θ by Newton's method, within the bracket that a table of links and points gives."""
    first, last = 0, len(knots) - 1
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if knots[middle, 0] <= theta else (first, middle)
    low, high = knots[first, 1], knots[last, 1]
    if not (np.isfinite(knots[first, 0] - knots[last, 0]) and high - low < np.inf):
        return float(high if last == len(knots) - 1 else low)
    w = low + (theta - knots[first, 0]) / (knots[last, 0] - knots[first, 0]) * (high - low)
    width, previous = high - low, np.inf
    while low < w < high:
        miss = geometry.link_at(0, w) - theta
        low, high = (w, high) if miss < 0.0 else (low, w)
        step = np.divide(miss, geometry.hessian_at(0, w))
        if miss == 0.0 or 0.0 < abs(step) <= 1e-9 * width:
            return float(w if miss == 0.0 else w - step)
        if not (low < w - step < high and abs(step) < 0.5 * previous):
            step = w - (0.5 * low + 0.5 * high)
        w, previous = w - step, abs(step)
    return float(w)


@kernel
def _solve(geometry: CoordinatewiseStruct, thetas: Array, points: Array, curvatures: Array) -> None:
    for k in range(len(thetas)):
        points[k] = geometry.inverse_link_at(0, thetas[k])
        curvatures[k] = geometry.hessian_at(0, points[k])


def no_pieces() -> Array:
    """Polynomials that leave every θ to Newton's method."""
    return np.full((2 * _CELLS, _TERMS), np.nan)


@np.errstate(all="ignore")
def fit_pieces(geometry: CoordinatewiseStruct) -> Array:
    """Each cell's polynomial, highest power first, or NaN where none is good enough."""
    # Chebyshev's nodes fix the fit. It is tried between them and at the ends, where it errs most.
    places = np.cos(np.pi * np.arange(2 * _TERMS + 1) / (2 * _TERMS))
    edges = ((_FIRST_CELL + np.arange(_CELLS + 1)) << _PLACE_BITS).view(np.float64)
    sizes = edges[:-1, None] + np.diff(edges)[:, None] * (places + 1) / 2
    thetas = np.vstack([sizes, -sizes])
    points, curvatures = np.empty((2, *thetas.shape))
    _solve(geometry, thetas.reshape(-1), points.reshape(-1), curvatures.reshape(-1))

    powers, middle = np.vander(places, _TERMS), points[:, _TERMS]
    pieces = np.linalg.solve(powers[1::2], (points[:, 1::2] - middle[:, None]).T).T
    pieces[:, -1] += middle
    exact = np.abs(pieces @ powers.T - points) <= 2e-15 * (np.abs(points) + np.abs(thetas / curvatures))
    sound = (exact & np.isfinite(curvatures) & (curvatures > 0)).all(axis=1)
    return np.where(sound[:, None], pieces, np.nan)
