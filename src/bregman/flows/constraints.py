"""Equality constraints c(w) = 0, and the projection that keeps a flow on them."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains import Affine, Domain, Simplex
from bregman.domains.base import checked_geometry
from bregman.errors import IncompatibleError, InputError, NumericalError
from bregman.flows.metric import Metric
from bregman.frozen import Frozen
from bregman.geometries import Geometry

# Wide enough for a start that was rounded to float32.
FEASIBLE = 2e-7
# Normals that are this close to dependent, relative to their size, are taken to be redundant.
_DEPENDENT = 1e-11


class Constraint(Frozen):
    """The smooth constraints c(w) = 0, linear or not. Some may be redundant.

    Parameters
    ----------
    value : callable
        c(w): a number, or a vector of m numbers.
    jacobian : callable
        The derivative of c at w: an m × d matrix, or a vector for one constraint.

    Examples
    --------
    >>> sphere = Constraint(lambda w: w @ w - 1, lambda w: 2 * w)
    """

    value: Callable[[Array], ArrayLike]
    jacobian: Callable[[Array], ArrayLike]

    def __init__(self, value: Callable[[Array], ArrayLike], jacobian: Callable[[Array], ArrayLike]) -> None:
        if not (callable(value) and callable(jacobian)):
            raise InputError(
                "A Constraint needs two functions of w. For a constant matrix, use Affine(A, b)."
            )
        super().__init__(value=value, jacobian=jacobian)


AnyConstraint = Constraint | Domain | None


class Surface:
    """Any constraint as c(w) = 0, with the limits that a simplex adds to it."""

    def __init__(self, source: Constraint | Domain, equations: Constraint, w: Array) -> None:
        self.source, self._equations = source, equations
        self._shape = checks.floats(equations.value(w.copy()), "the constraint's value").size, len(w)
        self._rank = self._shape[0]
        if isinstance(source, Constraint):
            # Redundant curved equations may look independent just off the surface, so count them once, here.
            rounded = len(self.unmet(w, 1e-13 * np.abs(w).max())) > 0
            singular = np.linalg.svd(_unit_rows(self.jacobian(w))[0], compute_uv=False)
            self._rank = int(np.sum(singular > (10 * FEASIBLE if rounded else _DEPENDENT)))

    @classmethod
    def of(cls, constraint: AnyConstraint, geometry: Geometry, w: Array) -> Self | None:
        if constraint is None:
            return None
        if isinstance(constraint, Constraint):
            return cls(constraint, constraint, w)
        if not isinstance(constraint, Simplex | Affine):
            raise IncompatibleError(
                f"A flow is constrained by equations: a Simplex, an Affine or a flows.Constraint, not "
                f"{constraint!r}. To stay in a box, use the FermiDirac geometry."
            )
        if constraint.d != len(w):
            raise InputError(f"{constraint} has {constraint.d} coordinates, but the point has {len(w)}.")
        constraint.within(geometry)
        A, b = (constraint.A, constraint.b) if isinstance(constraint, Affine) else (np.ones((1, len(w))), 1.0)
        return cls(constraint, Constraint(lambda w: A @ w - b, lambda w: A), w)

    def value(self, w: Array) -> Array:
        value = np.atleast_1d(checks.floats(self._equations.value(w.copy()), "the constraint's value"))
        return _finite(checks.shaped(value, "the constraint's value", self._shape[0]), "value")

    def jacobian(self, w: Array) -> Array:
        rows = np.atleast_2d(checks.floats(self._equations.jacobian(w.copy()), "the constraint's Jacobian"))
        return _finite(checks.shaped(rows, "the constraint's Jacobian", *self._shape), "Jacobian")

    def frame(self, metric: Metric, jacobian: Array) -> Array:
        """A matrix B that blends the equations into independent ones, with B J H⁻¹ Jᵀ Bᵀ = I.

        Then BᵀB stands in for the inverse of J H⁻¹ Jᵀ, which redundant equations make singular.
        """
        rows, lengths = _unit_rows(metric.whiten(jacobian))
        left, singular, _ = np.linalg.svd(rows, full_matrices=False)
        rank = min(self._rank, int(np.sum(singular > _DEPENDENT)))
        blend: Array = (left[:, :rank] / singular[:rank]).T / lengths
        return blend

    def normals(self, metric: Metric, w: Array) -> Array:
        """Rows N that span those of J and are orthonormal under H⁻¹, so that P = I − NᵀN H⁻¹."""
        jacobian = self.jacobian(w)
        return self.frame(metric, jacobian) @ jacobian

    def tangent(self, metric: Metric, w: Array, g: Array) -> Array:
        """P g: the gradient, plus the force that keeps the motion along the surface."""
        normals = self.normals(metric, w)
        # The second pass removes the first one's rounding, which would force short steps near a limit.
        for _ in range(2):
            g = g - (normals @ metric.velocity(g)) @ normals
        return g

    def unmet(self, w: Array, slack: float) -> Array:
        """The values of c that moving each coordinate by ``slack`` could not explain."""
        value = self.value(w)
        return np.extract(np.abs(value) > slack * np.abs(self.jacobian(w)).sum(axis=1), value)

    def require(self, w: Array, name: str) -> None:
        """Refuse a point that is not feasible."""
        slack = FEASIBLE * np.abs(w).max()
        if len(unmet := self.unmet(w, slack)):
            cure = "bregman.project gives the nearest one" if isinstance(self.source, Domain) else "check c"
            raise InputError(
                f"{name} is infeasible: the constraint is off by {unmet[0]:.3g} there, where it must be 0. "
                f"Begin at a point that satisfies it ({cure})."
            )
        if (i := self.first_outside(w, slack)) is not None:
            raise InputError(f"{name} is infeasible: {name}[{i}] is {w[i]:g}, outside {self.source}.")

    def first_outside(self, w: Array, slack: float) -> int | None:
        """The first coordinate that breaks the limits of a simplex."""
        if isinstance(self.source, Simplex):
            outside = (w < self.source.lower - slack) | (w > self.source.upper + slack)
            if outside.any():
                return int(outside.argmax())
        return None


def _unit_rows(rows: Array) -> tuple[Array, Array]:
    lengths = np.linalg.norm(rows, axis=1)
    lengths[lengths == 0] = np.inf
    return rows / lengths[:, None], lengths


def _finite(array: Array, name: str) -> Array:
    if not np.isfinite(array).all():
        raise NumericalError(f"The constraint's {name} is not finite at a point that the flow needs.")
    return array


def tangent_projection(w: ArrayLike, geometry: Geometry, constraint: AnyConstraint) -> Array:
    """The matrix P = I − Jᵀ(J H⁻¹ Jᵀ)⁻¹ J H⁻¹, for the constraint's Jacobian J and the Hessian H at ``w``.

    P acts on gradients. Its transpose acts on velocities, and maps them into the tangent space.
    Redundant constraints change nothing.

    Parameters
    ----------
    w : array of shape (d,)
        The point at which to project.
    geometry : Geometry
        The geometry, whose Hessian is H.
    constraint : Simplex, Affine, Constraint or None
        The equations. Without any, P is the identity.

    Returns
    -------
    ndarray of shape (d, d)
        P.

    Examples
    --------
    >>> from bregman import Entropy, Simplex
    >>> tangent_projection([0.75, 0.25], Entropy(), Simplex(2))
    array([[ 0.25, -0.25],
           [-0.75,  0.75]])
    """
    point = checked_geometry(geometry).checked(w, "w")
    surface = Surface.of(constraint, geometry, point)
    if surface is None:
        return np.eye(len(point))
    metric = Metric.at(geometry, point)
    normals = surface.normals(metric, point)
    return np.eye(len(point)) - normals.T @ normals @ metric.matrix
