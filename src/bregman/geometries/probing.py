"""Find out what a user's scalar function does by calling it: where it is defined, and its values at the ends."""

import math
from collections.abc import Callable

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError

Scalar = Callable[[float], float]


def _grid(lower: float, upper: float, octaves: int, per_octave: int) -> Array:
    """Points strictly between the limits, at every scale around 0 and near each limit."""
    sizes = np.exp2(np.arange(-octaves * per_octave, octaves * per_octave) / per_octave)
    points = np.unique(np.concatenate([-sizes, [0.0], sizes, lower + sizes, upper - sizes]))
    return points[(lower < points) & (points < upper)]


def find_limits(potential: Scalar, lower: float, upper: float) -> tuple[float, float]:
    """The interval within the limits on which ``potential`` is defined: the one nearest to 1/2."""
    points = _grid(lower, upper, 60, 4)
    defined = np.isfinite([potential(w) for w in points])
    if not defined.any():
        raise InputError("The potential is not finite at any point that was tried. Give lower and upper.")
    seed = int(np.where(defined, np.abs(points - 0.5), np.inf).argmin())
    gaps = np.flatnonzero(~defined)
    below, above = gaps[gaps < seed], gaps[gaps > seed]
    return (
        _edge(potential, points[below[-1] + 1], points[below[-1]], lower) if len(below) else lower,
        _edge(potential, points[above[0] - 1], points[above[0]], upper) if len(above) else upper,
    )


def _edge(potential: Scalar, inside: float, outside: float, default: float) -> float:
    """Where the potential ends between two points, or ``default`` if it only overflows there."""
    if outside == 0:
        return 0.0
    while (middle := inside / 2 + outside / 2) not in (inside, outside):
        inside, outside = (middle, outside) if math.isfinite(potential(middle)) else (inside, middle)
    beyond = potential(outside + 1e-6 * math.copysign(outside, outside - inside))
    if abs(potential(inside)) > 1e290 or math.isinf(beyond):
        return default
    # Of two neighbouring floats, the limit is the one that a person would have written.
    return min(float(inside), float(outside), key=lambda limit: len(repr(limit))) + 0.0


def end_values(function: Scalar, lower: float, upper: float, diverging: float) -> tuple[float, float]:
    """The function's limits at both ends. One that diverges is ``diverging`` below and +inf above."""
    return _end_value(function, lower, 1.0, diverging), _end_value(function, upper, -1.0, np.inf)


def _end_value(function: Scalar, end: float, inward: float, diverging: float) -> float:
    value = function(math.copysign(0.0, inward) if end == 0 else end)
    if not math.isnan(value):
        return float(value)
    # The formula gives something like 0·∞, so see whether it settles on the way there.
    if math.isinf(end):
        near, nearer = -inward * 1e75, -inward * 1e150
    else:
        near, nearer = (end + inward * max(n * math.ulp(end), n * 1e-300) for n in (1e3, 1))
    value = function(nearer)
    return float(value) if math.isclose(value, function(near), rel_tol=1e-9, abs_tol=1e-9) else diverging


def tabulate(link: Scalar, lower: float, upper: float) -> Array:
    """Rows of a link and its point, both strictly rising, that cover every scale."""
    points = _grid(lower, upper, 1000, 4)
    links = np.array([link(w) for w in points])
    table = np.column_stack([links, points])[np.isfinite(links)]
    if not len(table):
        raise InputError("The link is not finite at any point that was tried. Give lower and upper.")
    # Work outward from moderate values, since overflow can spoil a formula at the extremes.
    middle = int(np.abs(table[:, 1] - 0.5).argmin())
    rising = np.maximum.accumulate(table[middle:, 0])
    falling = np.minimum.accumulate(table[middle::-1, 0])
    kept = np.concatenate([(np.diff(falling) < 0)[::-1], [True], np.diff(rising) > 0])
    return np.asarray(table[kept])
