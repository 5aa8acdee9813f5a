"""How the entries of a tensor make up the points of a geometry and a domain."""

import warnings

import torch
from torch import Tensor

from bregman.checks import Array
from bregman.domains import Box, Domain
from bregman.domains.base import checked_domain, checked_geometry
from bregman.domains.box import Rectangle
from bregman.errors import InputError
from bregman.geometries import Geometry
from bregman.torch.formulas import constant, coordinates, formulas


class TensorLayout:
    """Each slice along ``dim`` is one point, or with ``dim=None`` the whole tensor is.

    Where the geometry and the domain treat all coordinates alike and apart, any shape will do.
    """

    def __init__(self, tensor: Tensor, geometry: Geometry, domain: Domain | None, dim: int | None) -> None:
        if not tensor.is_floating_point():
            raise InputError(f"A parameter must hold real floating-point numbers, not {tensor.dtype}.")
        self.geometry, self.device = checked_geometry(geometry), tensor.device
        self.dtype = torch.promote_types(tensor.dtype, torch.float32)
        size = coordinates(geometry)
        self.coupled = domain is not None and not isinstance(checked_domain(domain), Rectangle)
        if isinstance(domain, Box) and domain.d == 1 and size is not None:
            domain = Box(domain.lower.repeat(size), domain.upper.repeat(size))
        sizes: dict[Geometry | Domain, int] = {} if size is None else {geometry: size}
        if domain is not None and (self.coupled or size or _differ(domain.lower) or _differ(domain.upper)):
            sizes[domain] = domain.d
        self.domain, self.d = domain, size or (domain.d if domain else 1)
        self.dim = _checked_dim(tensor, dim) if sizes else -1
        for owner, d in sizes.items():
            found = tensor.numel() if self.dim is None else tensor.shape[self.dim]
            if found != d:
                raise InputError(
                    f"{owner} has {d} coordinates, but a parameter of shape {tuple(tensor.shape)} has {found} "
                    f"along dim={dim}. Choose another dim, or dim=None for the whole tensor."
                )
        self.by_rows = not sizes or self.dim not in (None, 0)
        """Whether each point lies within one row."""

    def points(self, tensor: Tensor) -> Tensor:
        """The tensor with its coordinates last."""
        return tensor.reshape(-1) if self.dim is None else tensor.movedim(self.dim, -1)

    def entries(self, points: Tensor, like: Tensor) -> Tensor:
        """The inverse of ``points``."""
        return points.reshape(like.shape) if self.dim is None else points.movedim(-1, self.dim)

    def check_start(self, tensor: Tensor, advice: str) -> None:
        """Refuse values where the geometry is undefined. This reads from the device, so no step may call it."""
        if tensor.is_meta:
            return
        w = self.points(tensor.detach().to(self.dtype))
        lower, upper = (constant(limit, self.device, self.dtype) for limit in self.geometry.limits(self.d))
        outside = ~((w >= lower) & (w <= upper) & w.isfinite())
        name = f"A parameter of shape {tuple(tensor.shape)}"
        if outside.any():
            raise InputError(
                f"{name} holds {float(w[outside][0]):g}, where {self.geometry} is undefined. {advice}"
            )
        stuck = formulas(self.geometry, self.device, self.dtype).link(w).isinf()
        if stuck.any():
            message = f"{name} holds {float(w[stuck][0]):g}, a value that {self.geometry} never leaves."
            if self.coupled and stuck.all(-1).any():
                raise InputError(f"{message} Start further inside.")
            warnings.warn(f"{message} Start further inside, unless a saved state follows.", stacklevel=2)


def _differ(limits: Array) -> bool:
    return bool(limits.min() < limits.max())


def _checked_dim(tensor: Tensor, dim: object) -> int | None:
    if dim is None or tensor.ndim == 0:
        return None
    if isinstance(dim, bool) or not isinstance(dim, int) or not -tensor.ndim <= dim < tensor.ndim:
        raise InputError(f"dim={dim!r} is not a dimension of a parameter of shape {tuple(tensor.shape)}.")
    return dim % tensor.ndim
