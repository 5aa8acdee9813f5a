"""The points that two polyhedral domains share."""

import numpy as np

from bregman.checks import Array
from bregman.domains.balls import Ball
from bregman.domains.base import Domain
from bregman.domains.box import Box, Rectangle
from bregman.domains.polyhedra import Polyhedron
from bregman.domains.simplex import Simplex
from bregman.domains.systems import System
from bregman.errors import IncompatibleError, InputError
from bregman.tables.alignment import agreed_labels


def intersect(first: Domain, second: Domain) -> Domain:
    """``first & second``, as a box or a simplex where that says as much, since those have faster maps."""
    for part in first, second:
        if isinstance(part, Ball):
            raise IncompatibleError(
                f"{part} cannot be part of an intersection. Those join Simplex, Box, Orthant, Reals, Affine "
                "and Halfspaces. For a limit on the sum of weights that are not negative, use Halfspaces."
            )
    if first.d != second.d:
        raise InputError(f"{first} has {first.d} coordinates, but {second} has {second.d}.")
    labels = agreed_labels(first._labels, second._labels, "the second domain")
    both: Domain
    if isinstance(first, Rectangle | Simplex) and isinstance(second, Rectangle | Simplex):
        lower, upper = np.maximum(first.lower, second.lower), np.minimum(first.upper, second.upper)
        summed = first.sums_to_one or second.sums_to_one
        both = Simplex(first.d, lower=lower, upper=upper) if summed else Box(lower, upper)
    else:
        both = Intersection(first, second)
    both._set(_labels=labels)
    return both


class Intersection(Polyhedron):
    """What ``first & second`` makes.

    Parameters
    ----------
    first, second : Domain
        Any domains but balls.
    """

    first: Domain
    second: Domain

    def __init__(self, first: Domain, second: Domain) -> None:
        super().__init__(first=first, second=second)
        self._set(sums_to_one=first.sums_to_one or second.sums_to_one)
        pairs = zip(_systems(first), _systems(second), strict=True)
        equations, inequalities = ((np.vstack([A, C]), np.concatenate([b, e])) for (A, b), (C, e) in pairs)
        limits = np.maximum(first.lower, second.lower), np.minimum(first.upper, second.upper)
        self._constrain(equations, inequalities, *limits)
        if self._is_empty():
            raise InputError(f"The domain is empty: no point lies in both {first} and {second}. Loosen one.")

    def extent(self) -> tuple[Array, Array]:
        return self.enclosure

    @property
    def diameter(self) -> float:
        return min([super().diameter, *(part.diameter for part in self._simplices)])

    @property
    def mass(self) -> float:
        return min([super().mass, *(part.mass for part in self._simplices)])

    @property
    def _simplices(self) -> list[Domain]:
        return [part for part in (self.first, self.second) if part.sums_to_one]

    def __repr__(self) -> str:
        geometry = vars(self).get("_geometry")
        return f"{self.first} & {self.second}" + (f" where {geometry} is defined" if geometry else "")


def _systems(domain: Domain) -> tuple[System, System]:
    """The equations and the inequalities."""
    if isinstance(domain, Polyhedron):
        return domain.equations, domain.inequalities
    count = int(domain.sums_to_one)
    return (np.ones((count, domain.d)), np.ones(count)), (np.empty((0, domain.d)), np.empty(0))
