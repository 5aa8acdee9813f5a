"""The penalty l1·‖w‖₁. It is linear on each orthant, and a mirror step takes it in by shrinking the dual point."""

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, Simplex
from bregman.domains.base import narrowed
from bregman.domains.polyhedra import Polyhedron
from bregman.solve import faces


def signed(domain: Domain) -> faces.Flags:
    """The coordinates that can take either sign."""
    return (domain.lower < 0) & (domain.upper > 0)


def keeps_zeros(domain: Domain) -> bool:
    """Whether projecting a shrunk point gives the composite step. Linear constraints would shift its zeros."""
    return not (isinstance(domain, Polyhedron | Simplex) and signed(domain).any())


def shrunk(domain: Domain, theta: Array, amount: float, origin: Array | float = 0.0) -> Array:
    """``theta`` after a step of this ``amount`` on ‖w‖₁. ``origin`` is the link of 0."""
    if not amount:
        return theta
    pull = np.clip(theta - origin, -amount, amount)
    moved = np.where(np.abs(pull) < amount, origin, theta - pull)
    return np.where(signed(domain), moved, theta - np.where(domain.upper > 0, amount, -amount))


def subgradient(domain: Domain, g: Array, w: Array, l1: float) -> Array:
    """The subgradient of ‖w‖₁ that best offsets the slope ``g``."""
    if not (keeps_zeros(domain) or w.all()):
        g = g + faces.multipliers(domain, g, w, 1.0, l1) @ faces.linear_part(domain).rows
    at_zero = np.where(signed(domain), np.clip(-g / l1, -1, 1), np.where(domain.upper > 0, 1.0, -1.0))
    return np.where(w == 0, at_zero, np.sign(w))


def orthant(domain: Domain, g: Array, w: Array, l1: float, signs: Array | float) -> tuple[Domain, Array]:
    """The part of the domain that has the ``signs`` of a subgradient at ``w``, and the penalized slope there."""
    if not l1:
        return domain, g
    positive = np.asarray(signs) >= 0
    if signed(domain).any():
        domain = narrowed(domain, np.where(positive, 0.0, -np.inf), np.where(positive, np.inf, 0.0), member=w)
    return domain, g + np.where(positive, l1, -l1)
