"""Each built-in geometry's own map w = q(u), under which its flow is plain gradient flow."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.domains.base import checked_geometry
from bregman.errors import IncompatibleError
from bregman.flows.reparameterization import Reparameterization
from bregman.geometries import Euclidean, Geometry, Mahalanobis
from bregman.geometries.parameter_maps import CoordinateMap, DifferenceOfSquaresMap, coordinate_map


class _Linear:
    """A^(−½)u, for a matrix or a diagonal A."""

    def __init__(self, A: Array) -> None:
        if A.ndim == 2:
            values, vectors = np.linalg.eigh(A)
            self.root = vectors * values**-0.5 @ vectors.T
        else:
            self.root = A**-0.5

    def map(self, u: Array) -> Any:
        return self.root @ u if self.root.ndim == 2 else self.root * u

    def jacobian(self, u: Array) -> Any:
        return self.root if self.root.ndim == 2 else self.root * np.ones(len(u))

    def inverse(self, w: Array) -> Any:
        return np.linalg.solve(self.root, w) if self.root.ndim == 2 else w / self.root


@dataclass(frozen=True, eq=False)
class _Coordinatewise:
    """A map on whole vectors. If a weight has two parameters, they lie end to end."""

    formulas: CoordinateMap

    @property
    def count(self) -> int:
        return 2 if isinstance(self.formulas, DifferenceOfSquaresMap) else 1

    def map(self, u: Array) -> Any:
        return self._evaluate(u)[0]

    def jacobian(self, u: Array) -> Any:
        return np.concatenate(self._evaluate(u)[1 : 1 + self.count])

    def inverse(self, w: Array) -> Any:
        return np.concatenate(self.formulas.lift(slice(None), np.asarray(w))[: self.count])

    def _evaluate(self, u: Array) -> tuple[Any, Any, Any]:
        parts = np.reshape(u, (self.count, -1))
        return self.formulas.evaluate(slice(None), parts[0], parts[-1])


def reparameterize(geometry: Geometry) -> Reparameterization:
    """The map w = q(u) under which the mirror flow of a built-in geometry is gradient flow in u.

    ==============  ==========================================
    Euclidean       u
    Mahalanobis(A)  A^(−½)u
    Entropy         u²/4
    Burg            exp(u)
    Tempered(τ)     ((2 − τ)|u|/2)^(2/(2 − τ))
    FermiDirac      l + s(1 + sin(u/√s))/2, with s = r − l
    Hyperbolic(β)   (u² − v²)/4, started at uv = 2β
    ==============  ==========================================

    Parameters
    ----------
    geometry : Geometry
        One of the geometries above.

    Returns
    -------
    Reparameterization
        The map with its Jacobian and inverse, to pass as a ``form`` or a ``scheme``.
    """
    own: _Linear | _Coordinatewise
    if isinstance(checked_geometry(geometry), Euclidean | Mahalanobis):
        own = _Linear(geometry.matrix_or_diagonal if isinstance(geometry, Mahalanobis) else np.ones(1))
    elif (formulas := coordinate_map(geometry, geometry.size or 1)) is not None:
        own = _Coordinatewise(formulas)
    else:
        raise IncompatibleError(
            f"No reparameterization of {geometry} is known. Pass a flows.Reparameterization of your own, "
            "or use the mirror form."
        )
    return Reparameterization(own.map, own.jacobian, inverse=own.inverse)
