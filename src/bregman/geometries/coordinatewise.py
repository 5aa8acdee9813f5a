"""Geometries that are a sum of one function per coordinate. Each states its formulas for one number."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct_with, jitable, kernel, vectors
from bregman.geometries.base import Geometry, GeometryStruct

_NODE = 0.5 - 0.15**0.5


class CoordinatewiseStruct(GeometryStruct, Protocol):
    """The formulas at coordinate ``i``. ``coordinatewise_struct`` derives the vector methods from them."""

    def potential_at(self, i: int, w: float) -> float:
        """The coordinate's share of F, its limit on the boundary included."""

    def link_at(self, i: int, w: float) -> float:
        """The first derivative, its limits on the boundary and at infinity included."""

    def inverse_link_at(self, i: int, theta: float) -> float:
        """The inverse of the link; past either end of its range, that end of the geometry's limits."""

    def hessian_at(self, i: int, w: float) -> float:
        """The second derivative."""

    def divergence_at(self, i: int, u: float, w: float) -> float:
        """The coordinate's share of D, accurate also where u is close to w."""


@jitable
def above_tangent(geometry: CoordinatewiseStruct, i: int, u: float, w: float, link: float) -> float:
    """The definition of the divergence."""
    if u == w:
        return 0.0
    return max(geometry.potential_at(i, u) - geometry.potential_at(i, w) - link * (u - w), 0.0)


def _divergence_at(self: CoordinatewiseStruct, i: int, u: float, w: float) -> float:
    step = u - w
    first, middle, last = self.hessian_at(i, w), self.hessian_at(i, w + 0.5 * step), self.hessian_at(i, u)
    gap = above_tangent(self, i, u, w, self.link_at(i, w))
    level = max(abs(first - middle), abs(last - middle)) < 1e-3 * middle < np.inf
    if not (level and gap < 1e-4 * (abs(self.potential_at(i, w)) + abs(self.link_at(i, w) * step))):
        return gap
    # The definition has cancelled. D is also step² ∫(1 − s)H(w + s·step) ds, taken here at Gauss's nodes.
    early, late = self.hessian_at(i, w + _NODE * step), self.hessian_at(i, u - _NODE * step)
    return step * step * (5 / 18 * ((1.0 - _NODE) * early + _NODE * late) + 2 / 9 * middle)


def _potential(self: CoordinatewiseStruct, w: Array) -> float:
    total = 0.0
    for i in range(len(w)):
        total += self.potential_at(i, w[i])
    return total


def _link(self: CoordinatewiseStruct, w: Array, out: Array) -> None:
    for i in range(len(w)):
        out[i] = self.link_at(i, w[i])


def _inverse_link(self: CoordinatewiseStruct, theta: Array, out: Array) -> None:
    for i in range(len(theta)):
        out[i] = self.inverse_link_at(i, theta[i])


def _divergence(self: CoordinatewiseStruct, u: Array, w: Array) -> float:
    total = 0.0
    for i in range(len(w)):
        total += self.divergence_at(i, u[i], w[i])
    return total


def _divergence_from(self: CoordinatewiseStruct, u: Array, w: Array, link: Array) -> float:
    total = 0.0
    for i in range(len(w)):
        total += above_tangent(self, i, u[i], w[i], link[i])
    return total


def _dual_norm(self: CoordinatewiseStruct, g: Array) -> float:
    return vectors.norm(g)


coordinatewise_struct = jit_struct_with(
    divergence_at=_divergence_at,
    potential=_potential,
    link=_link,
    inverse_link=_inverse_link,
    divergence=_divergence,
    divergence_from=_divergence_from,
    dual_norm=_dual_norm,
)


@kernel
def _hessian(geometry: CoordinatewiseStruct, w: Array, out: Array) -> None:
    for i in range(len(w)):
        out[i] = geometry.hessian_at(i, w[i])


@kernel
def _divergences(geometry: CoordinatewiseStruct, u: Array, w: Array, out: Array) -> None:
    for i in range(len(w)):
        out[i] = geometry.divergence_at(i, u[i], w[i])


class Coordinatewise(Geometry):
    """A geometry whose struct is a ``CoordinatewiseStruct``."""

    separable = True

    def hessian(self, w: ArrayLike) -> Array:
        """Evaluate the Hessian of F.

        Parameters
        ----------
        w : array of shape (d,)
            A point within the geometry's limits.

        Returns
        -------
        ndarray of shape (d,)
            The diagonal. All other entries are 0.
        """
        point = self.checked(w, "w")
        out = np.empty(len(point))
        _hessian(self.struct(len(point)), checks.readonly(point), out)
        return out


def divergences(geometry: Geometry, u: Array, w: Array) -> Array:
    """Each coordinate's share of D(u, w), in a separable geometry."""
    out = np.empty(len(w))
    _divergences(geometry.struct(len(w)), np.array(u), np.array(w), out)
    return out
