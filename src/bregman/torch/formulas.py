"""The coordinate-wise geometries on tensors, which cannot go through the compiled code and stay on their device.

Each has its link, the inverse, and the map w = q(u) under which its mirror flow is gradient flow in u.
Settings that differ by coordinate run along the last dimension.
"""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from bregman import geometries
from bregman.errors import IncompatibleError
from bregman.geometries import Geometry


def constant(values: ArrayLike, device: torch.device, dtype: torch.dtype) -> Tensor:
    """A tensor to broadcast along the last dimension. It is one number if all the values are equal."""
    array = np.asarray(values, dtype=np.float64)
    # A cached tensor must be usable by autograd, wherever it was first asked for.
    with torch.inference_mode(False):
        return torch.tensor(
            array.flat[0] if array.min() == array.max() else array, dtype=dtype, device=device
        )


class Formulas(ABC):
    @abstractmethod
    def link(self, w: Tensor) -> Tensor:
        """θ = f(w)."""

    @abstractmethod
    def inverse_link(self, theta: Tensor) -> Tensor:
        """w. Past either end of the link's range, that end of the geometry's limits."""

    @abstractmethod
    def map(self, *u: Tensor) -> Tensor:
        """q(u)."""

    @abstractmethod
    def inverse_map(self, w: Tensor) -> tuple[Tensor, ...]:
        """The u from which gradient flow traces the mirror flow."""


class QuadraticFormulas(Formulas):
    def __init__(self, diagonal: Tensor) -> None:
        self.diagonal = diagonal

    def link(self, w: Tensor) -> Tensor:
        return w * self.diagonal

    def inverse_link(self, theta: Tensor) -> Tensor:
        return theta / self.diagonal

    def map(self, *u: Tensor) -> Tensor:
        return u[0] / self.diagonal.sqrt()

    def inverse_map(self, w: Tensor) -> tuple[Tensor, ...]:
        return (w * self.diagonal.sqrt(),)


class TemperedFormulas(Formulas):
    """Entropy is τ = 1."""

    def __init__(self, tau: float) -> None:
        self.bend, self.power = 1 - tau, 1 - tau / 2

    def link(self, w: Tensor) -> Tensor:
        return torch.expm1(self.bend * w.log()) / self.bend if self.bend else w.log()

    def inverse_link(self, theta: Tensor) -> Tensor:
        return torch.exp((self.bend * theta).clamp(min=-1).log1p() / self.bend if self.bend else theta)

    def map(self, *u: Tensor) -> Tensor:
        return (self.power * u[0].abs()).pow(1 / self.power)

    def inverse_map(self, w: Tensor) -> tuple[Tensor, ...]:
        return (w.pow(self.power) / self.power,)


class BurgFormulas(Formulas):
    def link(self, w: Tensor) -> Tensor:
        return -torch.where(w == 0, 0.0, w).reciprocal()  # -0.0 must not give +inf.

    def inverse_link(self, theta: Tensor) -> Tensor:
        return torch.where(theta >= 0, torch.inf, -theta.reciprocal())

    def map(self, *u: Tensor) -> Tensor:
        return u[0].exp()

    def inverse_map(self, w: Tensor) -> tuple[Tensor, ...]:
        return (w.log(),)


class HyperbolicFormulas(Formulas):
    def __init__(self, beta: float) -> None:
        self.beta = beta

    def link(self, w: Tensor) -> Tensor:
        return torch.asinh(w / self.beta)

    def inverse_link(self, theta: Tensor) -> Tensor:
        return self.beta * theta.sinh()

    def map(self, *u: Tensor) -> Tensor:
        plus, minus = u
        return (plus - minus) * (plus + minus) / 4

    def inverse_map(self, w: Tensor) -> tuple[Tensor, ...]:
        half, scale = self.link(w) / 2, (2 * self.beta) ** 0.5
        return scale * half.exp(), scale * (-half).exp()


class FermiDiracFormulas(Formulas):
    def __init__(self, lower: Tensor, upper: Tensor) -> None:
        self.lower, self.upper = lower, upper

    def link(self, w: Tensor) -> Tensor:
        return (w - self.lower).log() - (self.upper - w).log()

    def inverse_link(self, theta: Tensor) -> Tensor:
        # Measured from the nearer limit, where the precision is needed.
        margin = (self.upper - self.lower) * torch.sigmoid(-theta.abs())
        return torch.where(theta > 0, self.upper - margin, self.lower + margin)

    def map(self, *u: Tensor) -> Tensor:
        width = self.upper - self.lower
        return self.lower + width * (1 + torch.sin(u[0] / width.sqrt())) / 2

    def inverse_map(self, w: Tensor) -> tuple[Tensor, ...]:
        width = self.upper - self.lower
        return (width.sqrt() * torch.asin((2 * (w - self.lower) / width - 1).clamp(-1, 1)),)


def coordinates(geometry: Geometry) -> int | None:
    """The number of coordinates, if the geometry has a setting for each."""
    match geometry:
        case geometries.Mahalanobis(scales=scales):
            return len(scales)
        case geometries.FermiDirac(lower=lower, upper=upper) if np.ndim(lower) or np.ndim(upper):
            return max(np.size(lower), np.size(upper))
    return None


@lru_cache(maxsize=256)
def formulas(geometry: Geometry, device: torch.device, dtype: torch.dtype) -> Formulas:
    """The formulas of a geometry. They are cached so that a step copies nothing to the device."""
    match geometry:
        case geometries.Euclidean():
            return QuadraticFormulas(constant(1, device, dtype))
        case geometries.Mahalanobis(separable=True, scales=scales):
            return QuadraticFormulas(constant(scales, device, dtype))
        case geometries.Entropy():
            return TemperedFormulas(1)
        case geometries.Tempered(tau=tau):
            return TemperedFormulas(tau)
        case geometries.Burg():
            return BurgFormulas()
        case geometries.Hyperbolic(beta=beta):
            return HyperbolicFormulas(beta)
        case geometries.FermiDirac(lower=lower, upper=upper):
            return FermiDiracFormulas(constant(lower, device, dtype), constant(upper, device, dtype))
    raise IncompatibleError(
        f"{geometry} has no formulas for tensors. Use Euclidean, Entropy, Burg, Tempered, Hyperbolic, "
        "FermiDirac or a diagonal Mahalanobis."
    )
