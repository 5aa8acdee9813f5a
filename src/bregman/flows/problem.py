"""The checked arguments that flows and schemes share."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import checked_geometry
from bregman.errors import InputError, NumericalError
from bregman.flows.constraints import AnyConstraint, Surface
from bregman.flows.metric import Metric
from bregman.geometries import Geometry

Function = Callable[[Array], ArrayLike]

FAR = 1e300
"""Stands for the infinite link of a point on the edge of its geometry."""


def evaluate_gradient(gradient: Function, w: Array) -> Array:
    """Call a user's gradient, on a copy that it is free to change."""
    g = checks.shaped(gradient(w.copy()), "gradient(w)", len(w))
    if not np.isfinite(g).all():
        i = int(np.argmin(np.isfinite(g)))
        raise NumericalError(f"gradient(w)[{i}] is {g[i]} where w[{i}] is {w[i]:g}, but it must be finite.")
    return g.copy()


def checked_gradient(gradient: Function) -> Function:
    if not callable(gradient):
        raise InputError(f"gradient must be a function of w, such as lambda w: w - b, not {gradient!r}.")
    return gradient


def mirror(geometry: Geometry, theta: Array) -> Array:
    """The inverse link, also of the infinite links at a geometry's edges."""
    if np.isnan(theta).any():
        raise NumericalError("A value grew too large for float64. Rescale the loss or take a smaller step.")
    return geometry.inverse_link(np.minimum(theta, FAR))


class Problem:
    """A loss, known by its gradient, with a geometry, a feasible start and perhaps a constraint."""

    def __init__(
        self, gradient: Function, start: ArrayLike, geometry: Geometry, constraint: AnyConstraint, name: str
    ) -> None:
        self._gradient, self.geometry = checked_gradient(gradient), checked_geometry(geometry)
        self.start = geometry.checked(start, name).copy()
        if not len(self.start):
            raise InputError(f"{name} is empty, but it needs at least one coordinate.")
        lower, upper = geometry.limits(len(self.start))
        self.limits = np.array([np.broadcast_to(limit, self.start.shape) for limit in (lower, upper)])
        self.surface = Surface.of(constraint, geometry, self.start)
        if self.surface is not None:
            self.surface.require(self.start, name)

    def gradient(self, w: Array) -> Array:
        return evaluate_gradient(self._gradient, w)

    @cached_property
    def ends(self) -> Array:
        """The links of the geometry's limits. A finite one marks an edge that can be reached."""
        ends = np.repeat([[-np.inf], [np.inf]], len(self.start), axis=1)
        for end, limit in zip(ends, self.limits, strict=True):
            if (finite := np.isfinite(limit)).any():
                link = self.geometry.link(np.where(finite, limit, self.start))
                np.copyto(end, link, where=finite & np.isfinite(link))
        return ends

    def dual_metric(self, theta: Array, w: Array) -> Metric:
        """The Hessian of the conjugate. It is zero where θ has passed the link of an edge."""
        metric = Metric.at(self.geometry, w)
        passed = (theta < self.ends[0]) | (theta > self.ends[1])
        return Metric((metric.root.T * ~passed).T) if passed.any() else metric

    def dual_unit(self, w: Array, size: float) -> float:
        """The scale of the dual space at ``w``: roughly the change in θ that moves w by ``size``."""
        theta = np.abs(self.geometry.link(w))
        largest = float(theta[np.isfinite(theta)].max(initial=1.0))
        try:
            mobility = float(Metric.at(self.geometry, w).diagonal.max())
        except NumericalError:  # Mirror steps pass through a point whose Hessian has no inverse.
            return size
        return min(size / mobility, largest) if mobility > 0 else size
