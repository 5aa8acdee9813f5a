"""What every domain offers."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.compiled import kernel, status
from bregman.domains.maps import MirrorMap
from bregman.domains.maps.rotated import Rotated
from bregman.domains.vertices import find_vertex
from bregman.errors import IncompatibleError, InputError
from bregman.frozen import Frozen
from bregman.geometries import Entropy, Euclidean, Geometry, Mahalanobis
from bregman.geometries.coordinatewise import divergences
from bregman.tables.alignment import agreed_labels, aligned, coordinate_labels, index_of


@kernel
def _mirror_rows(mirror: MirrorMap, thetas: Array, out: Array) -> int:
    for row in range(len(out)):
        code = mirror.apply(thetas[row], out[row])
        if code != status.OK:
            return code
    return status.OK


class Domain(Frozen, ABC):
    """A closed convex set: the limits ``lower ≤ w ≤ upper``, and whatever constraint a subclass adds.

    ``first & second`` holds the points that lie in both, for any domains but balls.
    """

    d: int
    lower: Array
    upper: Array
    sums_to_one = False
    _labels: Any = None
    """The pandas labels of the coordinates, if the domain was given any. They are not saved."""

    def _set_limits(self, d: int, lower: Array | float, upper: Array | float) -> None:
        self._set(d=d, lower=np.broadcast_to(np.array(lower), d), upper=np.broadcast_to(np.array(upper), d))

    def _label(self, *parts: object) -> None:
        self._set(
            _labels=next((labels for part in parts if (labels := coordinate_labels(part)) is not None), None)
        )

    def __and__(self, other: "Domain") -> "Domain":
        from bregman.domains.intersection import intersect

        return intersect(self, checked_domain(other))

    @abstractmethod
    def _mirror(self, geometry: Geometry) -> Any:
        """The ``MirrorMap`` for a geometry that is defined on all of this domain."""

    def vertex(self) -> Any:
        """The minimizer of linear functions, in the form that compiled code takes.

        Returns
        -------
        LinearMinimizer or None
            None if the domain needs a linear program, which ``linear_minimum`` solves.
        """
        return None

    def _violation(self, w: Array) -> float:
        """By how much ``w`` breaks the subclass's constraint, relative to its size."""
        return 0.0

    def extent(self) -> tuple[Array, Array]:
        """A box that holds the domain.

        Returns
        -------
        lower, upper : ndarray of shape (d,)
            The smallest and largest value of each coordinate, or bounds on them.
        """
        return self.lower, self.upper

    @cached_property
    def whole(self) -> bool:
        """Whether no coordinate has a limit of its own, from the domain or from a geometry."""
        return bool(np.isinf(self.lower).all() and np.isinf(self.upper).all())

    @cached_property
    def bounded(self) -> bool:
        """Whether the domain has a finite diameter."""
        return bool(np.isfinite(self.extent()).all())

    @property
    def diameter(self) -> float:
        """An upper bound on the Euclidean distance between two points."""
        lower, upper = self.extent()
        return float(np.linalg.norm(upper - lower))

    @property
    def mass(self) -> float:
        """An upper bound on the L1 norm of a point."""
        return float(np.abs(self.extent()).max(axis=0).sum())

    @property
    def length(self) -> float:
        """An upper bound on the L2 norm of a point."""
        return min(self.mass, float(np.linalg.norm(np.abs(self.extent()).max(axis=0))))

    def contains(self, point: ArrayLike, tolerance: float = 1e-9) -> bool:
        """Say whether a point lies in the domain.

        Parameters
        ----------
        point : array of shape (d,)
            The point to test.
        tolerance : float
            How far outside it may lie, relative to its largest coordinate.

        Returns
        -------
        bool
            False also if a coordinate is NaN or infinite.
        """
        w = checks.shaped(point, "point", self.d)
        if not np.isfinite(w).all():
            return False
        slack = tolerance * np.abs(w).max()
        within = (w >= self.lower - slack).all() and (w <= self.upper + slack).all()
        return bool(within and self._violation(w) <= tolerance)

    def checked(self, point: ArrayLike, name: str) -> Array:
        """Refuse a point that lies outside the domain.

        Parameters
        ----------
        point : array of shape (d,)
            The point to check.
        name : str
            What an error message calls the argument.

        Returns
        -------
        ndarray of shape (d,)
            A copy, with any rounding past the limits removed.
        """
        w = checks.vector(point, name, self.d)
        labels_of(self, point, name)
        if not self.contains(w):
            shown = np.array2string(w, separator=", ", threshold=8)
            raise InputError(
                f"{name} = {shown} lies outside {self}. bregman.project gives the nearest point."
            )
        return np.clip(w, self.lower, self.upper)

    def within(self, geometry: Geometry) -> Self:
        """The part of the domain where ``geometry`` is defined. Decisions and comparators both lie there.

        Parameters
        ----------
        geometry : Geometry
            The geometry of the steps.

        Returns
        -------
        Domain
            A domain of the same class, which is this one if nothing is lost.
        """
        lower, upper = checked_geometry(geometry).limits(self.d)
        if self._covered(lower, upper):
            return self
        if self.sums_to_one and self.lower.min() < 0:
            self._refuse_to_narrow(geometry, "lower limits within that range")
        part = narrowed(self, lower, upper, _geometry=geometry)
        if not (part.lower <= part.upper).all() or part._is_empty():
            raise IncompatibleError(f"{geometry} is defined at no point of {self}. Use Euclidean().")
        return part

    def _refuse_to_narrow(self, geometry: Geometry, cure: str) -> None:
        lower, upper = checked_geometry(geometry).limits(self.d)
        if not self._covered(lower, upper):
            raise IncompatibleError(
                f"{geometry} cannot be used on {self}: it is defined from {np.max(lower):g} to "
                f"{np.min(upper):g} only. Use Euclidean() here, or choose {cure}."
            )

    def _covered(self, lower: Array | float, upper: Array | float) -> bool:
        return bool((self.lower >= lower).all() and (self.upper <= upper).all())

    def _is_empty(self) -> bool:
        """Whether the subclass's constraint rules out every point within the limits."""
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return (*super().__reduce__(), vars(self).get("_geometry"))

    def __setstate__(self, geometry: Geometry) -> None:
        self._set(**vars(self.within(geometry)))

    def __repr__(self) -> str:
        geometry = vars(self).get("_geometry")
        return super().__repr__() + (f" where {geometry} is defined" if geometry else "")

    def default_geometry(self) -> Geometry:
        """The geometry that learners use when none is given.

        Returns
        -------
        Geometry
            ``Entropy()`` on a simplex, and ``Euclidean()`` elsewhere.
        """
        return Entropy() if self.sums_to_one else Euclidean()

    def mirror(self, geometry: Geometry) -> Any:
        """The mirror map onto the domain, in the form that compiled code takes.

        Parameters
        ----------
        geometry : Geometry
            The geometry of the steps.

        Returns
        -------
        MirrorMap
            A new map, with scratch space of its own. A pair that has none raises ``IncompatibleError``.
        """
        domain = self.within(geometry)
        if not isinstance(geometry, Mahalanobis) or geometry.separable:
            return domain._mirror(geometry)
        inner = domain._rotated(geometry).mirror(Mahalanobis(geometry.scales))
        return Rotated(inner, geometry.axes, geometry.axes.T.copy(), np.empty(self.d), np.empty(self.d))

    def _rotated(self, geometry: Mahalanobis) -> "Domain":
        """The domain in coordinates along the axes of a full matrix."""
        raise IncompatibleError(
            f"Mahalanobis with a full matrix has no projection onto {self}. Use its diagonal, or Reals, an "
            "L2Ball, Affine or Halfspaces."
        )

    def mirror_points(self, geometry: Geometry, thetas: Array) -> Array:
        """Apply the mirror map to several dual points.

        Parameters
        ----------
        geometry : Geometry
            The geometry of the steps.
        thetas : ndarray of shape (n, d)
            One dual point to a row. They are overwritten with the links of the results.

        Returns
        -------
        ndarray of shape (n, d)
            The points of the domain.
        """
        points = np.empty_like(thetas)
        if code := _mirror_rows(self.mirror(geometry), thetas, points):
            raise status.failure(code, f"Mapping onto {self} under {geometry}")
        return points

    def center(self, geometry: Geometry) -> Array:
        """Find the point of the domain with the least potential.

        Parameters
        ----------
        geometry : Geometry
            The geometry of the steps.

        Returns
        -------
        ndarray of shape (d,)
            The point.
        """
        return geometry.inverse_link(np.zeros(self.d), self)

    def linear_minimum(self, g: Array) -> tuple[float, Array]:
        """Minimize a linear function on the domain.

        Parameters
        ----------
        g : ndarray of shape (d,)
            The slope of the function ⟨g, ·⟩.

        Returns
        -------
        value, point : float and ndarray of shape (d,)
            The least value, which may be -inf, and a point that reaches it.
        """
        point = np.clip(0.0, self.lower, self.upper)
        find_vertex(self.vertex(), np.array(g, dtype=np.float64), point)
        return float(g @ point), point

    def max_divergence(self, geometry: Geometry, anchor: Array, tilt: Array) -> float:
        """Bound D(u, anchor) − ⟨tilt, u − anchor⟩ over all u in the domain, as regret bounds need.

        Parameters
        ----------
        geometry : Geometry
            The geometry of the steps.
        anchor : ndarray of shape (d,)
            The point from which the divergence is measured.
        tilt : ndarray of shape (d,)
            The slope of the linear term.

        Returns
        -------
        float
            The bound, which is infinite on an unbounded domain.
        """
        if not self.bounded:
            return np.inf
        bound = geometry.max_potential(self)
        if bound < np.inf:
            # What remains once F(u) is replaced by its upper bound is linear in u.
            slope = geometry.link(anchor) + tilt
            bound += float(slope @ anchor) - geometry.potential(anchor) - self.linear_minimum(slope)[0]
        return max(min(bound, self._chords(geometry, anchor, tilt)) if geometry.separable else bound, 0.0)

    def _chords(self, geometry: Geometry, anchor: Array, tilt: Array) -> float:
        """The same bound in a separable geometry.

        Each coordinate's share is convex, so it lies below its chord, and the chords make a linear
        function. That is exact on a box and on the plain simplex.
        """
        lower, upper = self.extent()
        at_lower, at_upper = (divergences(geometry, u, anchor) - tilt * (u - anchor) for u in (lower, upper))
        if not np.isfinite([at_lower, at_upper]).all():
            return np.inf
        slope = np.divide(at_upper - at_lower, upper - lower, out=np.zeros(self.d), where=upper > lower)
        return float(at_lower.sum() + slope @ (self.linear_minimum(-slope)[1] - lower))


D = TypeVar("D", bound=Domain)


def narrowed(domain: D, lower: Array | float, upper: Array | float, **known: Any) -> D:
    """A copy within further limits, which may be empty. It forgets what it had worked out, but for ``known``."""
    kind = type(domain)
    part = object.__new__(kind)
    part._set(
        **{k: v for k, v in vars(domain).items() if not isinstance(getattr(kind, k, 0), cached_property)}
    )
    part._set(lower=np.maximum(domain.lower, lower), upper=np.minimum(domain.upper, upper), **known)
    return part


def labels_of(domain: Domain, values: object, name: str, known: Any = None) -> Any:
    """The pandas labels on which the domain, ``values`` and any ``known`` ones agree, or None."""
    return agreed_labels(known if domain._labels is None else domain._labels, coordinate_labels(values), name)


def checked_domain(domain: object) -> Domain:
    """Return ``domain``, if it is one."""
    if not isinstance(domain, Domain):
        raise InputError(f"The domain must be a set such as Simplex(3) or L2Ball(3), not {domain!r}.")
    return domain


def checked_geometry(geometry: object) -> Geometry:
    """Return ``geometry``, if it is one."""
    if not isinstance(geometry, Geometry):
        raise InputError(f"The geometry must be one such as Euclidean() or Entropy(), not {geometry!r}.")
    return geometry


def checked_limits(lower: ArrayLike, upper: ArrayLike, d: int | None) -> tuple[Array, Array, int]:
    """Return limits, each a number or a vector, and the number of coordinates."""
    upper = aligned(upper, "upper", index_of(lower), "lower.index", every_row=True)
    low, high = checks.floats(lower, "lower"), checks.floats(upper, "upper")
    d = max(low.size, high.size) if d is None else d
    for name, limit in (("lower", low), ("upper", high)):
        if limit.shape not in ((), (d,)) or limit.size == 0:
            raise InputError(f"{name} must be a number or {d} numbers, but its shape is {limit.shape}.")
    wrong = ~((low <= high) & (low < np.inf) & (high > -np.inf))
    if wrong.any():
        i = int(wrong.argmax())
        first, last = np.broadcast_to(low, d)[i], np.broadcast_to(high, d)[i]
        raise InputError(f"The domain is empty: coordinate {i} has lower = {first} and upper = {last}.")
    return low, high, d
