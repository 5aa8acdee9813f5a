"""Each built-in geometry's own map w = q(u), under which its flow is plain gradient flow."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bregman.checks import Array
from bregman.domains.base import checked_geometry
from bregman.errors import IncompatibleError
from bregman.flows.reparameterization import Reparameterization
from bregman.geometries import (
    Burg,
    Entropy,
    Euclidean,
    FermiDirac,
    Geometry,
    Hyperbolic,
    Mahalanobis,
    Tempered,
)


class _Map(Protocol):
    def map(self, u: Array) -> Any: ...
    def jacobian(self, u: Array) -> Any: ...
    def inverse(self, w: Array) -> Any: ...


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


@dataclass(frozen=True)
class _Power:
    """(a|u|)^(1/a) with a = 1 − τ/2, which is u²/4 at τ = 1."""

    a: float

    def map(self, u: Array) -> Any:
        return np.power(self.a * np.abs(u), 1 / self.a)

    def jacobian(self, u: Array) -> Any:
        return np.copysign(np.power(self.a * np.abs(u), 1 / self.a - 1), u)

    def inverse(self, w: Array) -> Any:
        return np.power(w, self.a) / self.a


@dataclass(frozen=True, eq=False)
class _Sine:
    """l + s(1 + sin(u/√s))/2, on the interval from l to l + s."""

    lower: Array
    width: Array

    def map(self, u: Array) -> Any:
        return self.lower + self.width * (1 + np.sin(u / np.sqrt(self.width))) / 2

    def jacobian(self, u: Array) -> Any:
        return np.sqrt(self.width) * np.cos(u / np.sqrt(self.width)) / 2

    def inverse(self, w: Array) -> Any:
        return np.sqrt(self.width) * np.arcsin(np.clip(2 * (w - self.lower) / self.width - 1, -1, 1))


@dataclass(frozen=True)
class _DifferenceOfSquares:
    """(u² − v²)/4, on u and v end to end. The flow conserves uv, which starts at 2β."""

    beta: float

    def map(self, u: Array) -> Any:
        plus, minus = u.reshape(2, -1)
        return np.multiply(plus - minus, plus + minus) / 4

    def jacobian(self, u: Array) -> Any:
        return (u.reshape(2, -1) * np.array([[0.5], [-0.5]])).ravel()

    def inverse(self, w: Array) -> Any:
        half = np.arcsinh(w / self.beta) / 2
        return np.sqrt(2 * self.beta) * np.exp(np.concatenate([half, -half]))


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
    own: _Map
    match checked_geometry(geometry):
        case Burg():
            return Reparameterization(np.exp, np.exp, inverse=np.log)
        case Euclidean():
            own = _Linear(np.ones(1))
        case Mahalanobis(matrix_or_diagonal=A):
            own = _Linear(A)
        case Entropy():
            own = _Power(0.5)
        case Tempered(tau=tau):
            own = _Power(1 - tau / 2)
        case FermiDirac(lower=lower, upper=upper):
            own = _Sine(np.asarray(lower), np.asarray(upper) - lower)
        case Hyperbolic(beta=beta):
            own = _DifferenceOfSquares(beta)
        case _:
            raise IncompatibleError(
                f"No reparameterization of {geometry} is known. Pass a flows.Reparameterization of your own, "
                "or use the mirror form."
            )
    return Reparameterization(own.map, own.jacobian, inverse=own.inverse)
