"""Bregman momentum: the rate of change of the divergence from a reference point."""

from numpy.typing import ArrayLike

from bregman import checks
from bregman.domains.base import checked_geometry
from bregman.flows.metric import Metric
from bregman.geometries import Geometry


def momentum(w: ArrayLike, velocity: ArrayLike, reference: ArrayLike, geometry: Geometry) -> float:
    """d/dt D(w, w₀) = ⟨f(w) − f(w₀), ẇ⟩.

    Parameters
    ----------
    w, velocity, reference : array of shape (d,)
        The point w, its velocity ẇ, and the reference point w₀.
    geometry : Geometry
        The geometry, whose link is f.

    Returns
    -------
    float
        The rate at which the divergence from the reference point changes.
    """
    point = checked_geometry(geometry).checked(w, "w")
    theta = checks.finite(geometry.link(point), "the link of w")
    origin = geometry.link(geometry.checked(reference, "reference", len(point)))
    offset = theta - checks.finite(origin, "the link of reference")
    return float(offset @ checks.vector(velocity, "velocity", len(point)))


def dual_momentum(theta: ArrayLike, velocity: ArrayLike, reference: ArrayLike, geometry: Geometry) -> float:
    """The same number as ``momentum``, from dual quantities: (θ − θ₀)ᵀ H*(θ) θ̇.

    Parameters
    ----------
    theta, velocity, reference : array of shape (d,)
        The dual point θ = f(w), its velocity θ̇, and the dual reference point θ₀ = f(w₀).
    geometry : Geometry
        The geometry. H* is the Hessian of its conjugate.

    Returns
    -------
    float
        The rate at which the divergence from the reference point changes.
    """
    dual = checks.vector(theta, "theta")
    offset = dual - checks.vector(reference, "reference", len(dual))
    metric = Metric.at(geometry, checked_geometry(geometry).inverse_link(dual))
    return float(offset @ metric.velocity(checks.vector(velocity, "velocity", len(dual))))
