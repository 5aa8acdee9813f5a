"""The forms of the flow. Each has variables x of its own, and its own equation for their velocity."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.errors import NumericalError
from bregman.flows.maps import reparameterize
from bregman.flows.metric import Metric
from bregman.flows.problem import FAR, Problem, mirror
from bregman.flows.reparameterization import Lift, Reparameterization, compare_metrics

TINY = 1e-280


class FlowForm(ABC):
    """The flow in some variables x, which begin at ``start``."""

    start: Array
    stops_at_edges = False
    """Whether x is stuck on the edge of the geometry, where θ would go on."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.geometry, self.surface = problem, problem.geometry, problem.surface

    @abstractmethod
    def point(self, x: Array) -> Array:
        """w."""

    def metric(self, x: Array, w: Array) -> Metric:
        """What turns a force into the velocity of w."""
        return Metric.at(self.geometry, w)

    @abstractmethod
    def apply_force(self, x: Array, w: Array, force: Array) -> Array:
        """The velocity of x under a force, such as −∇L."""

    def response(self, x: Array, w: Array) -> Array:
        """Roughly how far each variable moves when θ moves by 1."""
        return np.abs(self.apply_force(x, w, np.ones(len(w))))

    def velocity(self, x: Array) -> Array:
        w = self.point(x)
        return self.apply_force(x, w, -self.tangent(x, w, self.problem.gradient(w)))

    def tangent(self, x: Array, w: Array, g: Array) -> Array:
        """P g."""
        return g if self.surface is None else self.surface.tangent(self.metric(x, w), w, g)

    def retract(self, x: Array, slack: float) -> Array:
        """Return ``x`` if it meets the constraint to within ``slack``, or else move it back by Newton's method."""
        if self.surface is None:
            return x
        for _ in range(50):
            w = self.point(x)
            if not len(self.surface.unmet(w, slack)):
                return x
            jacobian = self.surface.jacobian(w)
            frame = self.surface.frame(self.metric(x, w), jacobian)
            x = x + self.apply_force(x, w, -(frame @ self.surface.value(w)) @ frame @ jacobian)
        raise NumericalError(
            "The return to the constraint did not converge. Take a smaller step, and check that the Jacobian is "
            "the derivative of the constraint's value and does not vanish where that is 0, as a square's does."
        )


class MirrorForm(FlowForm):
    """θ̇ = −P∇L."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.start = np.clip(self.geometry.link(problem.start), -FAR, FAR)

    def point(self, x: Array) -> Array:
        return mirror(self.geometry, x)

    def metric(self, x: Array, w: Array) -> Metric:
        return self.problem.dual_metric(x, w)

    def apply_force(self, x: Array, w: Array, force: Array) -> Array:
        return force


class DualNaturalForm(MirrorForm):
    """θ̇ = −P H*⁻¹∇L̃, where L̃ is the loss as a function of θ, and H* the Hessian of the conjugate."""

    def velocity(self, x: Array) -> Array:
        w = self.point(x)
        g, metric = self.problem.gradient(w), self.metric(x, w)
        dual_gradient, hessian = metric.velocity(g), self.geometry.hessian(w)
        natural = hessian * dual_gradient if hessian.ndim == 1 else hessian @ dual_gradient
        # On an edge that is ∞ · 0, whose limit is ∇L.
        return -self.tangent(x, w, np.where((metric.diagonal > TINY) & np.isfinite(natural), natural, g))


class NaturalForm(FlowForm):
    """ẇ = −H⁻¹P∇L."""

    stops_at_edges = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.start = problem.start

    def point(self, x: Array) -> Array:
        if not np.isfinite(x).all():
            raise NumericalError("A value grew too large for float64.")
        return x.clip(self.problem.limits[0], self.problem.limits[1])

    def apply_force(self, x: Array, w: Array, force: Array) -> Array:
        return self.metric(x, w).velocity(force)

    def response(self, x: Array, w: Array) -> Array:
        return self.metric(x, w).diagonal


class DualForm(NaturalForm):
    """ẇ = −Pᵀ∇L̃."""

    def velocity(self, x: Array) -> Array:
        w = self.point(x)
        metric = self.metric(x, w)
        dual_gradient = metric.velocity(self.problem.gradient(w))
        if self.surface is None:
            return -dual_gradient
        normals = self.surface.normals(metric, w)
        return metric.velocity((normals @ dual_gradient) @ normals) - dual_gradient


class ReparameterizedForm(FlowForm):
    """d/dt κ(u) = −P_u Jᵀ∇L, where κ is the link on u. P_u Jᵀ is JᵀP, with J H_K⁻¹ Jᵀ in the place of H⁻¹."""

    def __init__(self, problem: Problem, given: Reparameterization | None = None) -> None:
        super().__init__(problem)
        self.lift = Lift(given or reparameterize(self.geometry), problem.start)
        # A user's map is followed wherever it leads.
        self.stops_at_edges = self._proven = given is None
        self.start = np.clip(self.lift.geometry.link(self.lift.start), -FAR, FAR)
        if given is not None:
            self.lift.check_jacobian(self.lift.start)

    def point(self, x: Array) -> Array:
        return self.lift.point(mirror(self.lift.geometry, x))

    def metric(self, x: Array, w: Array) -> Metric:
        u = mirror(self.lift.geometry, x)
        return self.lift.metric(u, self.lift.jacobian(u))

    def apply_force(self, x: Array, w: Array, force: Array) -> Array:
        return self.lift.pull_back(self.lift.jacobian(mirror(self.lift.geometry, x)), force)

    def response(self, x: Array, w: Array) -> Array:
        jacobian = np.abs(self.lift.jacobian(mirror(self.lift.geometry, x)))
        return self.lift.pull_back(jacobian, np.ones(len(w)))

    def warn_unless_equivalent(self, states: Iterable[Array], stacklevel: int) -> None:
        if self._proven:
            return
        places = ((self.lift, mirror(self.lift.geometry, x)) for x in states)
        if not (verdict := compare_metrics(self.geometry, places, 1e-6)):
            warnings.warn(f"{verdict} The result follows the map.", stacklevel=stacklevel)


FORMS: dict[str, type[FlowForm]] = {
    "mirror": MirrorForm,
    "natural": NaturalForm,
    "dual": DualForm,
    "dual-natural": DualNaturalForm,
    "reparameterized": ReparameterizedForm,
}


def choose_form(problem: Problem, form: str | Reparameterization) -> FlowForm:
    if isinstance(form, Reparameterization):
        return ReparameterizedForm(problem, form)
    return FORMS[checks.choice(form, "form", FORMS)](problem)
