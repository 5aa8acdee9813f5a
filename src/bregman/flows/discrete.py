"""Mirror descent in discrete time, by any scheme."""

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.errors import NumericalError
from bregman.flows.constraints import AnyConstraint
from bregman.flows.problem import Function, Problem
from bregman.flows.reparameterization import Reparameterization
from bregman.flows.schemes import iterates
from bregman.geometries import Geometry


@np.errstate(all="ignore")
def step(
    gradient: Function,
    w: ArrayLike,
    h: float,
    geometry: Geometry,
    constraint: AnyConstraint = None,
    *,
    scheme: str | Reparameterization = "explicit",
) -> Array:
    """Take one step of length ``h`` along the mirror flow, and return the next point.

    Parameters
    ----------
    gradient : callable
        ∇L(w).
    w : array of shape (d,)
        The present point. It must satisfy the constraint.
    h : float
        The length of the step in time, or the learning rate.
    geometry : Geometry
        The geometry of the flow.
    constraint : Simplex, Affine or Constraint, optional
        Equations that the next point satisfies.
    scheme : str or Reparameterization
        With no constraint: "explicit", "implicit" or "natural". With one: "projected", "lagrange",
        "lagrange-implicit" or "projected-natural". Either way: "reparameterized", or a map of your own.

    Returns
    -------
    ndarray of shape (d,)
        The next point.

    Examples
    --------
    >>> from bregman import Entropy, Simplex
    >>> step(lambda w: [0, 1], [0.5, 0.5], 0.4, Entropy(), Simplex(2), scheme="projected-natural")
    array([0.6, 0.4])
    """
    point: Array = _path(Problem(gradient, w, geometry, constraint, "w"), h, 1, scheme)[1]
    return point


@np.errstate(all="ignore")
def iterate(
    gradient: Function,
    start: ArrayLike,
    h: float,
    steps: int,
    geometry: Geometry,
    constraint: AnyConstraint = None,
    *,
    scheme: str | Reparameterization = "explicit",
) -> Array:
    """Take several steps of length ``h`` along the mirror flow.

    The scheme's own variable, θ or u, is carried from step to step, so a weight that underflows can recover.

    Parameters
    ----------
    gradient : callable
        ∇L(w).
    start : array of shape (d,)
        The first point. It must satisfy the constraint.
    h : float
        The length of each step in time, or the learning rate.
    steps : int
        How many steps to take.
    geometry : Geometry
        The geometry of the flow.
    constraint : Simplex, Affine or Constraint, optional
        Equations that every point satisfies.
    scheme : str or Reparameterization
        Any scheme that ``step`` takes.

    Returns
    -------
    ndarray of shape (steps + 1, d)
        The start, and then each point. Row n approximates the flow at time n·h.
    """
    problem = Problem(gradient, start, geometry, constraint, "start")
    return _path(problem, h, checks.count(steps, "steps", least=0), scheme)


def _path(problem: Problem, h: float, steps: int, scheme: str | Reparameterization) -> Array:
    points, surface = iterates(problem, checks.positive(h, "h"), scheme), problem.surface
    path = np.tile(problem.start, (steps + 1, 1))
    for n in range(1, steps + 1):
        try:
            path[n] = next(points)
        except NumericalError as error:
            raise NumericalError(f"Step {n}, of length {h:g}, cannot be taken. {error}") from None
        if surface is not None and (i := surface.first_outside(path[n], 1e-12)) is not None:
            raise NumericalError(
                f"Step {n} takes w[{i}] to {path[n, i]:g}, outside {surface.source}. This scheme has no "
                f"projection onto those limits under {problem.geometry}. Use Affine(A, b) for the whole plane."
            )
    return path
