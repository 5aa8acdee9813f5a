"""Maps w = q(u) under which one geometry's flow is another's (Amid and Warmuth, 2020)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import checked_geometry
from bregman.errors import InputError, NumericalError
from bregman.flows import newton
from bregman.flows.metric import Metric
from bregman.flows.problem import Function
from bregman.frozen import Frozen
from bregman.geometries import Euclidean, Geometry

_EUCLIDEAN = Euclidean()
# Tried in turn when there is no inverse. They avoid 0 and 1, where the usual maps are flat.
_GUESSES = (0.7, 1.7, -0.7, 7.0)


@dataclass(frozen=True, eq=False)
class Verdict:
    """Whether H_F(w)⁻¹ = J H_K(u)⁻¹ Jᵀ at some points. It is true if that holds at all of them.

    Attributes
    ----------
    holds : bool
    errors : ndarray of shape (n,)
        The largest relative difference between the two sides at each point.
    row, entry : int and pair of int, or None
        The first point where the condition fails, and the entry of the matrix that is most wrong there.
    message : str
    """

    holds: bool
    errors: Array
    row: int | None
    entry: tuple[int, int] | None
    message: str

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        return self.message


class Reparameterization(Frozen):
    """A map w = q(u), with a geometry K on u. Pass it as a flow's ``form`` or a step's ``scheme``.

    The flow is mirror descent under K on the loss L(q(u)), which for Euclidean K is plain gradient flow.
    It traces the mirror flow of a geometry F wherever H_F(w)⁻¹ = J H_K(u)⁻¹ Jᵀ: see ``check``.

    Parameters
    ----------
    map : callable
        q(u), from k numbers to d ≤ k.
    jacobian : callable
        Its derivative J at u, a d × k matrix. A vector is the diagonal of J, or with k = 2d, 3d, … the
        diagonals of square blocks side by side.
    geometry : Geometry
        K, the geometry on u.
    inverse : callable, optional
        A u with q(u) = w, from which a flow starts. Without it, k = d and u is solved for.

    Examples
    --------
    >>> from bregman import Entropy
    >>> square = Reparameterization(lambda u: u**2 / 4, lambda u: u / 2)
    >>> square.check(Entropy(), [0.5, 0.3, 0.2]).holds
    True
    """

    map: Function
    jacobian: Function
    geometry: Geometry
    inverse: Function | None

    def __init__(
        self,
        map: Function,
        jacobian: Function,
        *,
        geometry: Geometry = _EUCLIDEAN,
        inverse: Function | None = None,
    ) -> None:
        if not (callable(map) and callable(jacobian) and (inverse is None or callable(inverse))):
            raise InputError("The map, its jacobian and its inverse must each be a function of one vector.")
        super().__init__(map=map, jacobian=jacobian, geometry=checked_geometry(geometry), inverse=inverse)

    @np.errstate(all="ignore")
    def check(self, geometry: Geometry, points: ArrayLike, *, tolerance: float = 1e-8) -> Verdict:
        """Say whether, and where not, this map turns its own geometry's flow into that of ``geometry``.

        Parameters
        ----------
        geometry : Geometry
            F, the geometry on w.
        points : array of shape (d,) or (n, d)
            The points w at which to compare H_F(w)⁻¹ with J H_K(u)⁻¹ Jᵀ, such as the rows of a path.
        tolerance : float
            The largest relative difference that counts as none.

        Returns
        -------
        Verdict
            True if the two agree at every point. It has the relative ``errors``, the first ``row`` and
            ``entry`` that fail, and a ``message``.
        """
        rows = checks.shaped(np.atleast_2d(checks.floats(points, "points")), "points", None, None)
        if not rows.size:
            raise InputError("points is empty, but the check needs at least one point.")
        lifted = (Lift(self, checked_geometry(geometry).checked(w, "points")) for w in rows)
        return compare_metrics(
            geometry, ((lift, lift.start) for lift in lifted), checks.positive(tolerance, "tolerance")
        )


class Lift:
    """A reparameterization, started at the u that it maps to ``w``. It checks what the functions return."""

    def __init__(self, source: Reparameterization, w: Array) -> None:
        self.source, self.geometry, self.d = source, source.geometry, len(w)
        self.start = self._search(w) if source.inverse is None else self._invert(source.inverse, w)

    def point(self, u: Array) -> Array:
        return _finite(checks.shaped(self.source.map(u.copy()), "map(u)", self.d), "map").copy()

    def jacobian(self, u: Array) -> Array:
        jacobian = checks.floats(self.source.jacobian(u.copy()), "jacobian(u)")
        if jacobian.shape != (len(u),) or len(u) % self.d:
            checks.shaped(jacobian, "jacobian(u)", self.d, len(u))
        return _finite(jacobian, "jacobian")

    def pull_back(self, jacobian: Array, g: Array) -> Array:
        """Jᵀg."""
        return jacobian * np.tile(g, len(jacobian) // self.d) if jacobian.ndim == 1 else g @ jacobian

    def metric(self, u: Array, jacobian: Array) -> Metric:
        """J H_K⁻¹ Jᵀ, which plays the part of H_F⁻¹."""
        own = Metric.at(self.geometry, u)
        if jacobian.ndim == 1 and own.root.ndim == 1:
            return Metric(np.hypot.reduce(np.abs(own.whiten(jacobian)).reshape(-1, self.d)))
        return Metric(own.whiten(self._dense(jacobian)))

    def _dense(self, jacobian: Array) -> Array:
        return np.tile(np.eye(self.d), len(jacobian) // self.d) * jacobian if jacobian.ndim == 1 else jacobian

    def check_jacobian(self, u: Array) -> None:
        """Compare the Jacobian with a central difference, since a wrong one would give a plausible path."""
        nudge = 1e-6 * u * np.cos(np.arange(len(u)))
        jacobian = self._dense(self.jacobian(u))
        error = np.abs((self.point(u + nudge) - self.point(u - nudge)) / 2 - jacobian @ nudge)
        allowed = 1e-3 * np.abs(jacobian) @ np.abs(nudge) + 1e-12 * (1 + np.abs(self.point(u)))
        if (error > allowed).any():
            raise InputError(
                f"Row {np.argmax(error > allowed)} of jacobian(u) is not the derivative of map(u) at "
                f"u = {_shown(u)}. Entry [i, j] must be ∂w[i]/∂u[j]."
            )

    def _reaches(self, u: Array, w: Array) -> bool:
        return bool(np.abs(self.point(u) - w).max() <= 1e-9 * np.abs(w).max() + 1e-14 * np.abs(u).max())

    def _invert(self, inverse: Function, w: Array) -> Array:
        u = self.geometry.checked(inverse(w.copy()), "inverse(w)").copy()
        if not self._reaches(u, w):
            raise InputError(f"map(inverse(w)) is {_shown(self.point(u))}, not w = {_shown(w)}.")
        return u

    def _search(self, w: Array) -> Array:
        lower, upper = self.geometry.limits(self.d)
        cure = "Give the Reparameterization an inverse=, a function from w to u."
        for guess in _GUESSES:
            try:
                u = newton.solve(lambda u: self.point(u) - w, np.full(self.d, guess), np.full(self.d, 1e-3))
            except (ValueError, IndexError) as error:
                raise InputError(f"The map does not take {self.d} numbers to {self.d}. {cure}") from error
            if u is not None and ((u > lower) & (u < upper)).all() and self._reaches(u, w):
                return u
        raise NumericalError(f"No u was found that the map takes to w = {_shown(w)}. {cure}")


def compare_metrics(geometry: Geometry, places: Iterable[tuple[Lift, Array]], tolerance: float) -> Verdict:
    """Compare the two inverse Hessians at each u."""
    errors: list[float] = []
    row, entry, message = None, None, f"The map reproduces the flow of {geometry} at every point checked."
    for lift, u in places:
        lift.check_jacobian(u)
        w = lift.point(u)
        found = lift.metric(u, lift.jacobian(u)).matrix
        inside = np.clip(w, *geometry.limits(len(w)))
        wanted = Metric.at(geometry, inside).matrix
        scale = np.sqrt(np.maximum(np.diag(found), np.diag(wanted)))
        error = np.nan_to_num(np.abs(found - wanted) / scale / scale[:, None])
        if error.max() > tolerance and row is None:
            i, j = divmod(int(error.argmax()), len(w))
            row, entry = len(errors), (i, j)
            message = (
                f"The map does not reproduce the flow of {geometry}. At point {row}, w = {_shown(w)}, entry "
                f"[{i}, {j}] of the inverse Hessian is {wanted[i, j]:.9g}, but the map gives {found[i, j]:.9g}."
            )
        errors.append(error.max())
    return Verdict(row is None, np.array(errors), row, entry, message)


def _finite(array: Array, name: str) -> Array:
    if not np.isfinite(array).all():
        raise NumericalError(f"{name}(u) is not finite at a point that the flow needs.")
    return array


def _shown(vector: Array) -> str:
    return np.array2string(vector, separator=", ", threshold=8, precision=6)
