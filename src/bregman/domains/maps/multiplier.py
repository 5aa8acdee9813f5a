"""Add one constraint to a mirror map, by finding its Lagrange multiplier ν."""

from typing import NamedTuple, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.lanes import WIDTH, load, maximum, minimum, splat, store, sum_of
from bregman.compiled.roots import find_root, unless_close
from bregman.compiled.status import NO_CONVERGENCE, OK
from bregman.domains.maps import BoxMap
from bregman.domains.maps.clip import Clip

# Relative errors: the aim, what will do once progress stops, and the last resort where a link is coarse.
CLOSE, ACCEPTABLE, _FEASIBLE = 4e-15, 1e-11, 5e-10
# Each pass gains 15 digits of the multiplier, and a float has at most 309.
_MOST_PASSES = 24


class ConstraintStruct(Protocol):
    """A convex constraint c(w) ≤ 0, or an affine one c(w) = 0."""

    @property
    def equality(self) -> bool: ...

    def shift(self, theta: Array, nu: float, out: Array) -> None:
        """The dual point θ − ν∇c(w)."""

    def excess(self, w: Array, tolerance: float) -> float:
        """c(w), or 0 if that is within a relative ``tolerance`` of 0."""


@jit_struct
class Plane(NamedTuple):
    """⟨normal, w⟩ = level, or ≤ level."""

    normal: Array
    level: float
    equality: bool

    def shift(self, theta: Array, nu: float, out: Array) -> None:
        vectors.add_scaled(theta, -nu, self.normal, out)

    def excess(self, w: Array, tolerance: float) -> float:
        excess, size = self.terms(w)
        return unless_close(excess, size, tolerance)

    def terms(self, w: Array) -> tuple[float, float]:
        """The excess, and the size of the terms that made it."""
        total, size = splat(0.0), splat(0.0)
        for i in range(0, len(w), WIDTH):
            terms = load(self.normal, i) * load(w, i)
            total += terms
            size += abs(terms)
        return sum_of(total) - self.level, sum_of(size)


@jit_struct
class L1Constraint(NamedTuple):
    """‖w‖₁ ≤ radius, for a geometry that is symmetric in each sign."""

    radius: float
    equality: bool = False

    def shift(self, theta: Array, nu: float, out: Array) -> None:
        for i in range(0, len(out), WIDTH):
            dual = load(theta, i)
            store(out, i, dual - minimum(maximum(dual, -nu), nu))

    def excess(self, w: Array, tolerance: float) -> float:
        size = splat(0.0)
        for i in range(0, len(w), WIDTH):
            size += abs(load(w, i))
        return unless_close(sum_of(size) - self.radius, self.radius, tolerance)


@jit_struct
class Shrinkage(NamedTuple):
    """One coordinate of f(w) + νw = θ, as an equation in f(w)."""

    box: Clip
    i: int
    theta: float
    nu: float

    def residual(self, link: float) -> float:
        pull = self.nu * self.box.point_at(self.i, link)
        return unless_close(self.theta - link - pull, abs(link) + abs(pull), 4e-16)


@jit_struct
class L2Constraint(NamedTuple):
    """‖w‖₂ ≤ radius, for a coordinate-wise geometry."""

    box: Clip
    radius: float
    equality: bool = False

    def shift(self, theta: Array, nu: float, out: Array) -> None:
        for i in range(len(out)):
            if nu == 0.0 or np.isinf(theta[i]):
                out[i] = theta[i]
            else:
                equation = Shrinkage(self.box, i, theta[i], nu)
                out[i] = find_root(equation, equation.residual(0.0))

    def excess(self, w: Array, tolerance: float) -> float:
        return unless_close(vectors.norm(w) - self.radius, self.radius, tolerance)


@jit_struct
class MultiplierEquation(NamedTuple):
    """The constraint's excess as a function of its multiplier."""

    mirror: "Constrained"
    theta: Array
    w: Array

    def residual(self, nu: float) -> float:
        self.mirror.constraint.shift(self.theta, nu, self.mirror.trial)
        self.mirror.inner.points(self.mirror.trial, self.w)
        return self.mirror.constraint.excess(self.w, CLOSE)


@jit_struct
class Constrained(NamedTuple):
    """The map ``inner`` under one more constraint."""

    inner: BoxMap
    constraint: ConstraintStruct
    trial: Array

    def apply(self, theta: Array, w: Array) -> int:
        # Where θ is huge, no float is close enough to ν. So shift θ by the nearest and solve for the rest.
        for attempt in range(_MOST_PASSES):
            vectors.copy(theta, self.trial)
            status = self.inner.apply(self.trial, w)
            tolerance = CLOSE if attempt < 2 else ACCEPTABLE if attempt < _MOST_PASSES - 1 else _FEASIBLE
            excess = self.constraint.excess(w, tolerance)
            if excess == 0.0 or (excess < 0.0 and not self.constraint.equality):
                vectors.copy(self.trial, theta)
                return status
            nu = find_root(MultiplierEquation(self, theta, w), excess)
            if np.isnan(nu):
                break
            self.constraint.shift(theta, nu, theta)
        return NO_CONVERGENCE if status == OK else status
