"""The constrained mirror maps on tensors. Each acts along the last dimension.

No value is ever read back to the host, so every search takes a fixed number of steps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bregman.checks import Array
from bregman.domains import Domain, L1Ball, L2Ball, Simplex
from bregman.domains.box import Rectangle
from bregman.errors import IncompatibleError
from bregman.geometries import Entropy, Euclidean, Geometry
from bregman.torch.formulas import QuadraticFormulas, constant, formulas


def bracket(falling: Callable[[Tensor], Tensor], like: Tensor) -> tuple[Tensor, Tensor]:
    """Neighbouring floats around each root of a falling function, the one nearer to 0 first.

    Floats of one sign are ordered as their bit patterns, so a root is found one bit at a time, at any scale.
    """
    bits = torch.zeros_like(like, dtype=torch.int64 if like.dtype == torch.float64 else torch.int32)
    sign = falling(torch.zeros_like(like)).sign()
    for bit in reversed(range(8 * like.element_size() - 1)):
        trial = bits | (1 << bit)
        bits = torch.where(sign * falling(sign * trial.view(like.dtype)) > 0, trial, bits)
    return sign * bits.view(like.dtype), sign * (bits + 1).view(like.dtype)


def _total(w: Tensor) -> Tensor:
    return w.sum(-1, keepdim=True)


def _length(w: Tensor) -> Tensor:
    size = w.abs().amax(-1, keepdim=True).clamp(torch.finfo(w.dtype).tiny, torch.finfo(w.dtype).max)
    return size * _total((w / size).square()).sqrt()


def _onto_simplex(point: Tensor, mass: float) -> Tensor:
    """The Euclidean projection onto w ≥ 0, Σw = mass."""
    point = point - point.amax(-1, keepdim=True)
    counts = torch.arange(1, point.shape[-1] + 1, dtype=point.dtype, device=point.device)
    levels = (point.sort(-1, descending=True).values.cumsum(-1) - mass) / counts
    return (point - levels.amax(-1, keepdim=True)).clamp(min=0)


class Mirror:
    """The mirror map onto limits on each coordinate. Subclasses add a constraint that couples them."""

    def __init__(
        self,
        geometry: Geometry,
        lower: Array | float,
        upper: Array | float,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.geometry, self.formulas = geometry, formulas(geometry, device, dtype)
        self.lower, self.upper = constant(lower, device, dtype), constant(upper, device, dtype)
        self.floor = torch.where(self.lower.isinf(), self.lower, self.formulas.link(self.lower))
        self.ceiling = torch.where(self.upper.isinf(), self.upper, self.formulas.link(self.upper))

    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """The point of the domain that maximizes ⟨θ, w⟩ − F(w), and its link."""
        return self.clipped(theta), theta.clamp(self.floor, self.ceiling)

    def clipped(self, theta: Tensor) -> Tensor:
        return self.formulas.inverse_link(theta).clamp(self.lower, self.upper)


class SoftmaxMirror(Mirror):
    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        link = theta.log_softmax(-1)
        return link.exp(), link


class EuclideanSimplexMirror(Mirror):
    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        w = _onto_simplex(theta, 1.0)
        return w, w


class AnySimplexMirror(Mirror):
    """clip(f*(θ − ν)), with the ν that makes the sum 1."""

    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        theta = theta - torch.where(theta == torch.inf, 0.0, theta).amax(-1, keepdim=True)
        ends = bracket(lambda nu: _total(self.clipped(theta - nu)) - 1, theta[..., :1])
        near, far = (self.clipped(theta - nu) for nu in ends)
        # Where θ is large, no float is close enough to ν, and the point lies between those of its neighbours.
        share = ((_total(near) - 1) / (_total(near) - _total(far))).nan_to_num(0.0).clamp(0, 1)
        return near.lerp(far, share), (theta - ends[1]).clamp(self.floor, self.ceiling)


class BallMirror(Mirror, ABC):
    """A ball, for which a subclass says how the multiplier ν ≥ 0 moves θ."""

    def __init__(self, radius: float, *settings: Any) -> None:
        super().__init__(*settings)
        self.radius = radius

    @abstractmethod
    def norm(self, w: Tensor) -> Tensor:
        """The norm of each point."""

    @abstractmethod
    def shift(self, theta: Tensor, nu: Tensor) -> Tensor:
        """θ − ν∇c(w), for the constraint c."""

    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        def excess(nu: Tensor) -> Tensor:
            return (self.norm(self.clipped(self.shift(theta, nu))) - self.radius).clamp(min=0)

        return super().__call__(self.shift(theta, bracket(excess, theta[..., :1])[1]))


class AnyL1BallMirror(BallMirror):
    def norm(self, w: Tensor) -> Tensor:
        return _total(w.abs())

    def shift(self, theta: Tensor, nu: Tensor) -> Tensor:
        return theta - (theta.clamp(-nu, nu) if self.geometry.symmetric else nu)


class AnyL2BallMirror(BallMirror):
    def norm(self, w: Tensor) -> Tensor:
        return _length(w)

    def shift(self, theta: Tensor, nu: Tensor) -> Tensor:
        """The link f(w) that solves f(w) + νw = θ."""
        if isinstance(self.formulas, QuadraticFormulas):
            return theta * self.formulas.diagonal / (self.formulas.diagonal + nu)
        link = bracket(lambda link: theta - link - nu * self.clipped(link), theta)[0]
        return torch.where((nu == 0) | ~theta.isfinite(), theta, link)


class EuclideanL1BallMirror(AnyL1BallMirror):
    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        on_surface = _onto_simplex(theta.abs(), self.radius).copysign(theta)
        w = torch.where(self.norm(theta) <= self.radius, theta, on_surface)
        return w, w


class EuclideanL2BallMirror(AnyL2BallMirror):
    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        w = theta / (self.norm(theta) / self.radius).clamp(min=1)
        return w, w


@lru_cache(maxsize=256)
def mirror(
    geometry: Geometry, domain: Domain | None, d: int, device: torch.device, dtype: torch.dtype
) -> Mirror:
    """The mirror map for a pair on ``d`` coordinates, or an error that says why it has none."""
    formulas(geometry, device, dtype)
    if domain is None:
        return Mirror(geometry, *geometry.limits(d), device, dtype)
    domain, euclidean = domain.within(geometry), isinstance(geometry, Euclidean)
    settings = geometry, domain.lower, domain.upper, device, dtype
    if isinstance(domain, Rectangle):
        return Mirror(*settings)
    if isinstance(domain, Simplex):
        if domain.plain and isinstance(geometry, Entropy | Euclidean):
            return (EuclideanSimplexMirror if euclidean else SoftmaxMirror)(*settings)
        # Clipping at a limit that the others imply would leave the multiplier, and so the links, undetermined.
        implied = domain.upper >= domain.lower + 1 - domain.lower.sum()
        upper = np.where(implied, geometry.limits(d)[1], domain.upper)
        return AnySimplexMirror(geometry, domain.lower, upper, device, dtype)
    if isinstance(domain, L2Ball):
        return (EuclideanL2BallMirror if euclidean else AnyL2BallMirror)(domain.radius, *settings)
    if isinstance(domain, L1Ball):
        domain.mirror(geometry)  # Refuses a geometry for which the constraint is not a simple shift.
        return (EuclideanL1BallMirror if euclidean else AnyL1BallMirror)(domain.radius, *settings)
    raise IncompatibleError(f"Tensors cannot be projected onto {domain}. Use a simplex, a box or a ball.")
