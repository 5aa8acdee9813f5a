"""Weights of either sign, as the difference of two that are not negative."""

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.flows.continuous import checked_times, integrate
from bregman.flows.problem import Function, checked_gradient, evaluate_gradient, mirror
from bregman.geometries import Tempered


@np.errstate(all="ignore")
def two_sided(
    gradient: Function, d: int, times: ArrayLike, *, alpha: float, tau: float = 1, h: float | None = None
) -> Array:
    """Follow w = w⁺ − w⁻ from 0, where w± = exp_τ(log_τ α ± s) and ṡ = −∇L(w).

    At τ = 1 this is EGU±, with w = 2α sinh(s). On an underdetermined linear system and as α → 0, the
    limit is the solution of least norm ‖w‖_(2−τ): L2 at τ = 0, and L1 at τ = 1.

    Parameters
    ----------
    gradient : callable
        ∇L(w).
    d : int
        The number of weights.
    times : array of shape (n,)
        The times to report, from 0 up, in order.
    alpha : float
        The value α > 0 at which both sides start.
    tau : float
        The temperature τ, from 0 to 1.
    h : float, optional
        Take the discrete updates s ← s − h∇L(w) instead. Time t then stands for round(t/h) of them.

    Returns
    -------
    ndarray of shape (n, d)
        w at each time.
    """
    checked_gradient(gradient)
    if not 0 <= checks.number(tau, "tau") <= 1:
        raise InputError(f"tau must lie between 0 and 1, not {tau!r}.")
    geometry, start = Tempered(tau), np.full(2 * checks.count(d, "d"), checks.positive(alpha, "alpha"))

    def both_gradients(sides: Array) -> Array:
        g = evaluate_gradient(gradient, sides[:d] - sides[d:])
        return np.concatenate([g, -g])

    if h is None:
        path = integrate(both_gradients, start, times, geometry)
    else:
        counts = np.rint(checked_times(times) / checks.positive(h, "h"))
        path, theta = np.empty((len(counts), 2 * d)), geometry.link(start)
        for row, steps in zip(path, np.diff(counts, prepend=0), strict=True):
            for _ in range(int(steps)):
                theta -= h * both_gradients(mirror(geometry, theta))
            row[:] = mirror(geometry, theta)
    return path[:, :d] - path[:, d:]
