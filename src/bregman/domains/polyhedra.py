"""Domains given by linear equations or inequalities."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.domains.base import Domain
from bregman.domains.maps.clip import box_map
from bregman.domains.maps.multiplier import Constrained, Plane
from bregman.errors import IncompatibleError, InputError
from bregman.geometries import Geometry


class Polyhedron(Domain):
    """Linear constraints, one to a row of ``A``. A geometry with limits uses the part within them."""

    equality: ClassVar[bool]
    A: Array
    b: Array

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        rows = checks.finite(checks.shaped(np.atleast_2d(checks.floats(A, "A")), "A", None, None), "A")
        if not rows.size:
            raise InputError(f"A needs at least one row and one column, but its shape is {rows.shape}.")
        super().__init__(A=rows, b=checks.vector(np.atleast_1d(checks.floats(b, "b")), "b", len(rows)))
        self._set_limits(rows.shape[1], -np.inf, np.inf)

    def _violation(self, w: Array) -> float:
        excess = self.A @ w - self.b
        size = np.abs(self.A).sum(axis=1) * np.abs(w).max() + np.abs(self.b)
        return float(np.max((np.abs(excess) if self.equality else excess) / np.where(size > 0, size, 1.0)))

    def _mirror(self, geometry: Geometry) -> Any:
        if len(self.b) > 1:
            raise IncompatibleError(f"{geometry} has no projection onto {self}.")
        plane = Plane(np.array(self.A[0]), float(self.b[0]), self.equality)
        return Constrained(box_map(geometry, self.lower, self.upper), plane, np.empty(self.d))

    def vertex(self) -> Any:
        return None


class Affine(Polyhedron):
    """The vectors with ``A @ w = b``.

    Parameters
    ----------
    A : array of shape (m, d) or (d,)
        One equation to a row. Redundant rows do no harm.
    b : array of shape (m,) or float
        The right sides.
    """

    equality = True


class Halfspaces(Polyhedron):
    """The vectors with ``A @ w ≤ b``.

    Parameters
    ----------
    A : array of shape (m, d) or (d,)
        One inequality to a row. Redundant rows do no harm.
    b : array of shape (m,) or float
        The right sides.
    """

    equality = False
