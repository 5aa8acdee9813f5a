"""What every geometry offers, to users and to compiled loops."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import kernel, status
from bregman.errors import IncompatibleError, InputError
from bregman.frozen import Frozen


class GeometryStruct(Protocol):
    """A potential F with link f = ∇F, as compiled code sees it."""

    def potential(self, w: Array) -> float:
        """F(w)."""

    def link(self, w: Array, out: Array) -> None:
        """f(w)."""

    def inverse_link(self, theta: Array, out: Array) -> None:
        """The inverse of f, and +inf above its range."""

    def divergence(self, u: Array, w: Array) -> float:
        """D(u, w), accurate also where u is close to w."""

    def divergence_from(self, u: Array, w: Array, link: Array) -> float:
        """D(u, w), given f(w). It stays right where w has been rounded onto the boundary."""

    def dual_norm(self, g: Array) -> float:
        """The dual of the norm that ``Geometry.convexity`` refers to."""


class Region(Protocol):
    """What a geometry needs to know of a domain."""

    d: int
    sums_to_one: bool

    @property
    def mass(self) -> float:
        """The largest L1 norm."""

    @property
    def length(self) -> float:
        """The largest L2 norm."""

    def extent(self) -> tuple[Array, Array]:
        """The smallest and largest value of each coordinate."""

    def mirror_points(self, geometry: "Geometry", thetas: Array) -> Array:
        """The constrained mirror map, row by row."""


_POTENTIAL, _INVERSE_LINK, _DIVERGENCE, _DUAL_NORM = range(4)


@kernel
def _evaluate(geometry: GeometryStruct, which: int, a: Array, b: Array, out: Array) -> float:
    if which == _POTENTIAL:
        return geometry.potential(a)
    if which == _DIVERGENCE:
        return geometry.divergence(a, b)
    if which == _DUAL_NORM:
        return geometry.dual_norm(a)
    geometry.inverse_link(a, out)
    return 0.0


@kernel
def _link_rows(geometry: GeometryStruct, points: Array, out: Array) -> None:
    for row in range(len(points)):
        geometry.link(points[row], out[row])


class Geometry(Frozen, ABC):
    """A strictly convex potential F. Its link f = ∇F carries points into the dual space."""

    separable = False
    """Whether F is a sum of one function per coordinate, so that its struct is a ``CoordinatewiseStruct``."""
    symmetric = False
    """Whether F is unchanged when a coordinate changes sign."""
    size: int | None = None
    """The number of coordinates, if the geometry fixes it."""

    @abstractmethod
    def struct(self, d: int) -> Any:
        """The geometry in the form that compiled code takes.

        Parameters
        ----------
        d : int
            The number of coordinates.

        Returns
        -------
        GeometryStruct
            F, its link and its divergence, for compiled loops.
        """

    def limits(self, d: int) -> tuple[Array | float, Array | float]:
        """The box outside which F is undefined.

        Parameters
        ----------
        d : int
            The number of coordinates.

        Returns
        -------
        lower, upper : float or ndarray of shape (d,)
            The limits of each coordinate, which may be infinite.
        """
        return -np.inf, np.inf

    def check_size(self, d: int) -> None:
        """Refuse a number of coordinates that the geometry does not have.

        Parameters
        ----------
        d : int
            The number of coordinates.
        """
        if self.size not in (None, d):
            raise IncompatibleError(f"{self} has {self.size} coordinates, not {d}.")

    def convexity(self, domain: Region) -> float:
        """The modulus of strong convexity.

        Parameters
        ----------
        domain : Domain
            The set on which it must hold.

        Returns
        -------
        float
            A μ with D(u, w) ≥ μ‖u − w‖²/2 in the geometry's own norm, or 0 if none is known.
        """
        return 0.0

    def max_potential(self, domain: Region) -> float:
        """An upper bound on F over a bounded domain.

        Parameters
        ----------
        domain : Domain
            The set on which it must hold.

        Returns
        -------
        float
            The bound, which is infinite if none is known.
        """
        return np.inf

    def potential(self, w: ArrayLike) -> float:
        """Evaluate the potential.

        Parameters
        ----------
        w : array of shape (d,)
            A point within the geometry's limits.

        Returns
        -------
        float
            F(w).
        """
        point = self.checked(w, "w")
        return self._call(_POTENTIAL, point, point)[0]

    def link(self, w: ArrayLike) -> Array:
        """Carry a point into the dual space.

        Parameters
        ----------
        w : array of shape (d,)
            A point within the geometry's limits.

        Returns
        -------
        ndarray of shape (d,)
            The dual point f(w) = ∇F(w). It may be infinite on the geometry's limits.
        """
        return self.links(checks.shaped(w, "w", None), "w").reshape(-1)

    def links(self, points: Array, name: str) -> Array:
        """Carry several points into the dual space.

        Parameters
        ----------
        points : ndarray of shape (d,) or (n, d)
            One point, or one to a row.
        name : str
            What an error message calls the argument.

        Returns
        -------
        ndarray of shape (n, d)
            The link of each point.
        """
        rows = np.atleast_2d(self._inside(checks.finite(points, name), name))
        out = np.empty(rows.shape)
        _link_rows(self.struct(rows.shape[1]), checks.readonly(rows), out)
        return out

    @abstractmethod
    def hessian(self, w: ArrayLike) -> Array:
        """Evaluate the Hessian of F.

        Parameters
        ----------
        w : array of shape (d,)
            A point within the geometry's limits.

        Returns
        -------
        ndarray of shape (d,) or (d, d)
            The diagonal if F is a sum over the coordinates, and otherwise the whole matrix.
        """

    def divergence(self, u: ArrayLike, w: ArrayLike) -> float:
        """The Bregman divergence D(u, w) = F(u) − F(w) − ⟨f(w), u − w⟩.

        Parameters
        ----------
        u, w : array of shape (d,)
            Points within the geometry's limits.

        Returns
        -------
        float
            How far F(u) lies above the tangent at ``w``.
        """
        first = self.checked(u, "u")
        return self._call(_DIVERGENCE, first, self.checked(w, "w", len(first)))[0]

    def inverse_link(self, theta: ArrayLike, domain: Region | None = None) -> Array:
        """Apply the mirror map, which maximizes ⟨θ, w⟩ − F(w) over w.

        Parameters
        ----------
        theta : array of shape (d,)
            A dual point θ.
        domain : Domain, optional
            The set that w is kept to. By default, every point where F is defined.

        Returns
        -------
        ndarray of shape (d,)
            The maximizer. Without a domain, it is the point whose link is θ.
        """
        dual = _dual_point(theta, domain)
        if domain is not None:
            return domain.mirror_points(self, dual[None].copy()).reshape(-1)
        point = self._call(_INVERSE_LINK, dual, dual)[1]
        if not np.isfinite(point).all():
            raise status.failure(status.OUT_OF_RANGE, f"The inverse link of {self}")
        return point

    def conjugate(self, theta: ArrayLike, domain: Region | None = None) -> float:
        """Evaluate the conjugate F*(θ), the largest value of ⟨θ, w⟩ − F(w).

        ``Entropy`` on a ``Simplex`` is the one exception: it returns 1 less, which is log-sum-exp.

        Parameters
        ----------
        theta : array of shape (d,)
            A dual point θ.
        domain : Domain, optional
            The set that w is kept to. By default, every point where F is defined.

        Returns
        -------
        float
            F*(θ), which may be infinite.
        """
        dual = _dual_point(theta, domain)
        point = (
            self._call(_INVERSE_LINK, dual, dual)[1] if domain is None else self.inverse_link(dual, domain)
        )
        if not np.isfinite(point).all():
            return np.inf
        return float(dual[point != 0] @ point[point != 0]) - self._call(_POTENTIAL, point, point)[0]

    def checked(self, w: ArrayLike, name: str, d: int | None = None) -> Array:
        """Refuse a point at which the potential is not defined.

        Parameters
        ----------
        w : array of shape (d,)
            The point to check.
        name : str
            What an error message calls the argument.
        d : int, optional
            The length that it must have.

        Returns
        -------
        ndarray of shape (d,)
            ``w`` as float64.
        """
        return self._inside(checks.vector(w, name, d), name)

    def _inside(self, points: Array, name: str) -> Array:
        lower, upper = self.limits(points.shape[-1])
        if np.isinf(lower).all() and np.isinf(upper).all():
            return points
        outside = (points < lower) | (points > upper)
        if outside.any():
            at = tuple(np.argwhere(outside)[0].tolist())
            low, high = (np.broadcast_to(limit, points.shape)[at] for limit in (lower, upper))
            raise InputError(
                f"{name}{list(at)} is {points[at]}, but {self} is defined from {low:g} to {high:g}."
            )
        return points

    def _call(self, which: int, a: Array, b: Array) -> tuple[float, Array]:
        out = np.empty(len(a))
        return _evaluate(self.struct(len(a)), which, checks.readonly(a), checks.readonly(b), out), out


def dual_norm(geometry: Geometry, g: Array) -> float:
    """The norm in which the geometry measures gradients."""
    return geometry._call(_DUAL_NORM, g, g)[0]


def _dual_point(theta: ArrayLike, domain: Region | None) -> Array:
    """A dual point may hold -inf, which is the link of a weight of 0 under entropy."""
    if domain is not None and not isinstance(getattr(domain, "d", None), int):
        raise InputError(f"domain must be a domain such as Simplex(3), not {domain!r}.")
    dual = checks.shaped(theta, "theta", None if domain is None else domain.d)
    checks.finite(np.where(dual == -np.inf, 0.0, dual), "theta")
    return dual
