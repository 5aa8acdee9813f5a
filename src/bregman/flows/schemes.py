"""Eight ways to take a step of length h. Each is first order."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.domains import Domain, Simplex
from bregman.errors import IncompatibleError, NumericalError
from bregman.flows import newton
from bregman.flows.forms import TINY, ReparameterizedForm
from bregman.flows.metric import Metric
from bregman.flows.problem import Problem, mirror
from bregman.flows.reparameterization import Reparameterization


class Iterate(NamedTuple):
    """A point with its link, which remembers a weight that has underflowed."""

    w: Array
    theta: Array


class Stepper:
    """The schemes that move w or θ. Without a constraint, P is the identity and nothing is projected."""

    def __init__(self, problem: Problem, h: float) -> None:
        self.problem, self.geometry, self.surface, self.h = problem, problem.geometry, problem.surface, h

    def projected(self, here: Iterate) -> Iterate:
        """Π(f*(θ − hPg))."""
        return self._project(here, here.theta - self.h * self._tangent_gradient(here.w))

    def lagrange(self, here: Iterate) -> Iterate:
        """f*(θ − hg − hJᵀλ), with J taken here and the λ that satisfies the constraint."""
        move = -self.h * self.problem.gradient(here.w)
        if self.surface is None or self._domain is not None:
            return self._mirror(here.theta + move, self._domain)
        return self._solve(here, lambda w: move, "The search for the multiplier", turning=False)

    def implicit(self, here: Iterate) -> Iterate:
        """The w′ that minimizes D(w′, w)/h + L(w′), subject to the constraint."""
        self.problem.gradient(here.w)  # Let a faulty gradient fail by its own name.

        def move(w: Array) -> Array:
            return -self.h * self.problem.gradient(w)

        if self.surface is not None and not self._limited:
            return self._solve(here, move, "The implicit step", turning=True)

        def residual(share: float, shift: Array) -> Array:
            return shift - share * move(self._mirror(here.theta + shift, self._domain).w)

        shift = newton.follow(residual, self._units(here), "The implicit step")
        return self._mirror(here.theta + shift, self._domain)

    def natural(self, here: Iterate) -> Iterate:
        """Π(w − hH⁻¹Pg)."""
        velocity = Metric.at(self.geometry, here.w).velocity(self._tangent_gradient(here.w))
        y, limits = here.w - self.h * velocity, self.problem.limits
        if not np.isfinite(y).all():
            raise NumericalError(
                "A value grew too large for float64. Rescale the loss or take a smaller step."
            )
        room, left = (np.array([w - limits[0], limits[1] - w]) for w in (here.w, y))
        # To land on an edge that the geometry never leaves is as bad as to cross it, unless rounding did it.
        landed = (left < 1e-15 * room) & np.isinf(self.problem.ends) & (room > 1e-12 * np.abs(limits) + TINY)
        if (crossed := (left < 0) | landed).any():
            reach = np.where(crossed, room / np.abs(velocity), np.inf)
            side, i = np.unravel_index(reach.argmin(), reach.shape)
            fault = (
                "go negative"
                if y[i] < -1e-15 * here.w[i] and limits[side, i] == 0
                else f"reach the edge, {limits[side, i]:g}"
            )
            raise NumericalError(
                f"The natural-gradient step would {fault}: it takes w[{i}] to "
                f"{y[i]:g}, where {self.geometry} cannot go on. Take h below {reach.min():.6g}, or a mirror step."
            )
        there = Iterate(y, self.geometry.link(y))
        return there if self.surface is None else self._project(here, there.theta)

    def _tangent_gradient(self, w: Array) -> Array:
        g = self.problem.gradient(w)
        return g if self.surface is None else self.surface.tangent(Metric.at(self.geometry, w), w, g)

    @cached_property
    def _domain(self) -> Domain | None:
        """The constraint, if it has a mirror map of its own in this geometry."""
        if self.surface is None or not isinstance(self.surface.source, Domain):
            return None
        try:
            self.surface.source.mirror(self.geometry)
        except IncompatibleError:
            return None
        return self.surface.source

    @cached_property
    def _limited(self) -> bool:
        """Whether the mirror map enforces limits that the geometry alone would not."""
        domain = self._domain
        return isinstance(domain, Simplex) and not (domain.plain and (self.problem.limits[0] >= 0).all())

    def _mirror(self, theta: Array, domain: Domain | None) -> Iterate:
        if domain is None:
            return Iterate(mirror(self.geometry, theta), np.clip(theta, *self.problem.ends))
        links = theta[None].copy()
        return Iterate(domain.mirror_points(self.geometry, links)[0], links[0])

    def _project(self, here: Iterate, theta: Array) -> Iterate:
        """The Bregman projection of the point whose link is θ."""
        if self.surface is None or self._domain is not None:
            return self._mirror(theta, self._domain)
        move = np.where(np.isfinite(here.theta), theta - here.theta, 0.0)
        return self._solve(here, lambda w: move, "The projection onto the constraint", turning=True)

    def _units(self, here: Iterate) -> Array:
        unit = self.problem.dual_unit(here.w, float(np.abs(here.w).max()) or 1e-12)
        return unit + np.where(np.isfinite(here.theta), np.abs(here.theta), 0.0)

    def _solve(self, here: Iterate, move: Callable[[Array], Array], what: str, *, turning: bool) -> Iterate:
        """Solve θ′ = θ + move(w′) − Jᵀλ and c(w′) = 0. If ``turning``, J is taken at w′."""
        surface, d = self.surface, len(here.w)
        assert surface is not None
        jacobian, units = surface.jacobian(here.w), self._units(here)
        metric = Metric.at(self.geometry, here.w)
        # The p-norm's metric vanishes at the origin, though a step leaves it.
        frame = surface.frame(metric if metric.root.any() else Metric(np.ones(d)), jacobian)
        frame /= np.abs(frame @ jacobian).max(axis=1, keepdims=True)  # Gives λ the units of θ.

        def residual(share: float, unknowns: Array) -> Array:
            shift, multipliers = unknowns[:d], unknowns[d:]
            w = mirror(self.geometry, here.theta + shift)
            force = multipliers @ frame @ (surface.jacobian(w) if turning else jacobian)
            return np.concatenate([shift - share * move(w) + force, frame @ surface.value(w)])

        unknowns = newton.follow(residual, np.append(units, np.full(len(frame), units.min())), what)
        there = self._mirror(here.theta + unknowns[:d], None)
        if len(surface.unmet(there.w, 1e-9 * np.abs([here.w, there.w]).max())):
            raise NumericalError(f"{what} did not converge to a feasible point. Take a smaller step.")
        return there


_UNCONSTRAINED = {"explicit": "lagrange", "implicit": "lagrange-implicit", "natural": "projected-natural"}
_CONSTRAINED = {
    "projected": Stepper.projected,
    "lagrange": Stepper.lagrange,
    "lagrange-implicit": Stepper.implicit,
    "projected-natural": Stepper.natural,
}
SCHEMES = (*_UNCONSTRAINED, "reparameterized", *_CONSTRAINED)


def iterates(problem: Problem, h: float, scheme: str | Reparameterization) -> Iterator[Array]:
    """The points that follow the start, without end."""
    if isinstance(scheme, Reparameterization):
        form = ReparameterizedForm(problem, scheme)
        form.warn_unless_equivalent([form.start], stacklevel=6)
        return _reparameterized(form, h)
    if checks.choice(scheme, "scheme", SCHEMES) == "reparameterized":
        return _reparameterized(ReparameterizedForm(problem), h)
    if scheme in _UNCONSTRAINED and problem.surface is not None:
        raise IncompatibleError(
            f'The scheme "{scheme}" takes no constraint. Use scheme="{_UNCONSTRAINED[scheme]}", which does.'
        )
    return _stepped(Stepper(problem, h), _CONSTRAINED[_UNCONSTRAINED.get(scheme, scheme)])


def _stepped(stepper: Stepper, advance: Callable[[Stepper, Iterate], Iterate]) -> Iterator[Array]:
    here = Iterate(stepper.problem.start, stepper.geometry.link(stepper.problem.start))
    while True:
        here = advance(stepper, here)
        yield here.w


def _reparameterized(form: ReparameterizedForm, h: float) -> Iterator[Array]:
    """Explicit steps in u. With a constraint they are tangent, and each is followed by a return to it."""
    x, w = form.start, form.problem.start
    while True:
        x = form.retract(x + h * form.velocity(x), 1e-13 * (np.abs(w).max() or h))
        w = form.point(x)
        yield w
