"""Mirror descent in continuous time."""

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.flows.constraints import AnyConstraint
from bregman.flows.forms import ReparameterizedForm, choose_form
from bregman.flows.problem import Function, Problem
from bregman.flows.reparameterization import Reparameterization
from bregman.geometries import Geometry

# Above this many variables, the dense Jacobian that LSODA keeps costs too much.
_LARGE = 2000


@np.errstate(all="ignore")
def integrate(
    gradient: Function,
    start: ArrayLike,
    times: ArrayLike,
    geometry: Geometry,
    constraint: AnyConstraint = None,
    *,
    form: str | Reparameterization = "mirror",
    method: str | None = None,
    tolerance: float = 1e-12,
) -> Array:
    """Follow the mirror flow d/dt f(w) = −∇L(w), where f is the geometry's link.

    Parameters
    ----------
    gradient : callable
        ∇L(w), for a smooth loss L.
    start : array of shape (d,)
        w at time 0. It must satisfy the constraint.
    times : array of shape (n,)
        The times to report, from 0 up, in order.
    geometry : Geometry
        The geometry of the flow.
    constraint : Simplex, Affine or Constraint, optional
        Equations that hold along the path.
    form : str or Reparameterization
        The variables to integrate: θ = f(w) for "mirror" and "dual-natural", w for "natural" and "dual",
        and u for "reparameterized", where w = q(u) is the geometry's own map. All give the same path.
        A map of your own is followed as it is, with a warning if that is not the flow of ``geometry``.
    method : str, optional
        SciPy's "LSODA", "DOP853", "RK45", "Radau" or "BDF". By default LSODA, which copes with stiffness,
        or DOP853 above 2,000 variables.
    tolerance : float
        The relative error allowed in each of the integrator's steps.

    Returns
    -------
    ndarray of shape (n, d)
        w at each time.

    Examples
    --------
    >>> from bregman import Entropy, Simplex
    >>> integrate(lambda w: [0, np.log(3)], [0.5, 0.5], [0, 1, 2], Entropy(), Simplex(2))
    array([[0.5 , 0.5 ],
           [0.75, 0.25],
           [0.9 , 0.1 ]])
    """
    from bregman.flows.integrator import METHODS, Integrator

    problem, moments = Problem(gradient, start, geometry, constraint, "start"), checked_times(times)
    if not 1e-13 <= checks.number(tolerance, "tolerance") <= 1e-2:
        raise InputError(f"tolerance must lie between 1e-13 and 0.01, not {tolerance!r}.")
    chosen = choose_form(problem, form)
    if method is None:
        method = "LSODA" if len(chosen.start) <= _LARGE else "DOP853"
    states = Integrator(chosen, moments, checks.choice(method, "method", METHODS), float(tolerance)).run()
    if isinstance(chosen, ReparameterizedForm):
        chosen.warn_unless_equivalent(states, stacklevel=4)
    path = np.reshape([chosen.point(x) for x in states], (len(moments), len(problem.start)))
    path[moments == 0] = problem.start
    return path


def checked_times(times: ArrayLike) -> Array:
    moments = checks.vector(times, "times")
    backwards = np.diff(moments, prepend=0.0) < 0
    if backwards.any():
        i = int(backwards.argmax())
        raise InputError(f"times[{i}] is {moments[i]:g}, but the flow starts at 0 and times must not fall.")
    return moments
