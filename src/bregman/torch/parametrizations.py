"""Maps w = q(u) under which gradient descent on u follows a geometry's mirror flow in w."""

import torch
from torch import Tensor

from bregman.domains import Domain, Simplex
from bregman.domains.base import checked_geometry
from bregman.errors import IncompatibleError, InputError
from bregman.geometries import Burg, Entropy, Euclidean, Geometry
from bregman.torch.formulas import formulas
from bregman.torch.layout import TensorLayout

_EUCLIDEAN = Euclidean()


class Reparameterization(torch.nn.Module):
    """A module for ``torch.nn.utils.parametrize.register_parametrization``, with the geometry's own map.

    As the learning rate shrinks, plain SGD on the underlying tensors becomes mirror descent on the weight
    (Amid and Warmuth, 2020). The maps are those of ``bregman.flows.reparameterize``.

    Parameters
    ----------
    geometry : Geometry
        A built-in coordinate-wise geometry. The weight must start within its limits.
    domain : Simplex, optional
        With ``Entropy()``, keep the weight on a plain simplex, as w = u²/Σu².
    dim : int or None
        Each slice along this dimension is one point. With None the whole tensor is.
    inner : Geometry
        The geometry in which u is trained. With ``Entropy()`` it may be ``Burg()``: then w = (ln u)²/4,
        and the optimizer to use is ``MirrorDescent`` under ``Burg()``.
    """

    def __init__(
        self,
        geometry: Geometry,
        domain: Domain | None = None,
        *,
        dim: int | None = -1,
        inner: Geometry = _EUCLIDEAN,
    ) -> None:
        super().__init__()
        formulas(checked_geometry(geometry), torch.device("cpu"), torch.float64)
        entropy = isinstance(geometry, Entropy)
        if domain is not None and not (entropy and isinstance(domain, Simplex) and domain.plain):
            raise IncompatibleError(
                f"No map is known for {geometry} on {domain}. Use Entropy() on a plain Simplex, or MirrorDescent."
            )
        if not (isinstance(inner, Euclidean) or (entropy and isinstance(inner, Burg))):
            raise IncompatibleError(
                f"No map is known from {inner} to {geometry}. inner is Euclidean(), or Burg() with Entropy()."
            )
        self.geometry, self.domain, self.dim, self.inner = geometry, domain, dim, inner

    def forward(self, *originals: Tensor) -> Tensor:
        """Compute the weight.

        Parameters
        ----------
        *originals : Tensor
            The underlying tensors u: two for the hyperbolic geometry, and one for the others.

        Returns
        -------
        Tensor
            The weight w = q(u).
        """
        layout = TensorLayout(originals[0], self.geometry, self.domain, self.dim)
        points = (layout.points(u.to(layout.dtype)) for u in originals)
        if isinstance(self.inner, Burg):
            points = (u.log() for u in points)
        w = formulas(self.geometry, layout.device, layout.dtype).map(*points)
        if self.domain is not None:
            w = w / w.sum(-1, keepdim=True)
        return layout.entries(w, originals[0]).to(originals[0].dtype)

    def right_inverse(self, weight: Tensor) -> Tensor | tuple[Tensor, ...]:
        """Find the underlying tensors for a weight, as they must be for the two flows to match.

        Parameters
        ----------
        weight : Tensor
            The weight w.

        Returns
        -------
        Tensor or tuple of Tensor
            What ``forward`` maps to w.
        """
        layout = TensorLayout(weight, self.geometry, self.domain, self.dim)
        layout.check_start(
            weight, "Start within its limits, or for weights of either sign use Hyperbolic(beta)."
        )
        w = layout.points(weight.to(layout.dtype))
        if self.domain is not None and not weight.is_meta:
            sums = w.sum(-1, keepdim=True)
            if (off := (sums - 1).abs() > max(1e-5, 2 * torch.finfo(weight.dtype).eps)).any():
                raise InputError(
                    f"The weight sums to {float(sums[off][0]):g} along dim={self.dim}, not 1. Divide it by its sum."
                )
        points = formulas(self.geometry, layout.device, layout.dtype).inverse_map(w)
        if isinstance(self.inner, Burg):
            points = tuple(u.exp() for u in points)
        originals = tuple(layout.entries(u, weight).to(weight.dtype).contiguous() for u in points)
        return originals if len(originals) > 1 else originals[0]

    def extra_repr(self) -> str:
        """Describe the module when it is printed.

        Returns
        -------
        str
            The geometry, and the domain if there is one.
        """
        return ", ".join(repr(part) for part in (self.geometry, self.domain) if part is not None)
