"""Mirror descent, FTRL and sign-preserving EG as PyTorch optimizers."""

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from bregman.domains import Domain
from bregman.domains.base import checked_domain
from bregman.geometries import Entropy, Euclidean, Geometry
from bregman.torch.layout import TensorLayout
from bregman.torch.mirrors import Mirror, mirror
from bregman.torch.stepping import (
    DualOptimizer,
    Group,
    RowSelection,
    State,
    accumulate,
    learning_rate,
    touched_rows,
)

_ADVICE = "Start within its limits, or for weights of either sign use Hyperbolic(beta) or SignedEG."


def _parts(parameter: Tensor, group: Group) -> tuple[TensorLayout, Mirror]:
    geometry, domain = group["geometry"], group["domain"]
    if geometry is None:
        geometry = Euclidean() if domain is None else checked_domain(domain).default_geometry()
    layout = TensorLayout(parameter, geometry, domain, group["dim"])
    return layout, mirror(geometry, layout.domain, layout.d, layout.device, layout.dtype)


class _MirrorOptimizer(DualOptimizer):
    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor,
        geometry: Geometry | None = None,
        domain: Domain | None = None,
        *,
        dim: int | None = -1,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "geometry": geometry, "domain": domain, "dim": dim, "maximize": maximize}
        )

    def _check(self, parameter: Tensor, group: Group) -> None:
        _parts(parameter, group)[0].check_start(parameter, _ADVICE)

    @staticmethod
    def _restart(
        parameter: Tensor, state: State, rows: RowSelection, layout: TensorLayout, mapping: Mirror
    ) -> Tensor:
        """Take the link of whatever was set from outside as its dual point, and return where that was."""
        now = rows.of(parameter)
        edited = layout.points(now != rows.of(state["point"]))
        if layout.coupled:
            edited = edited.any(-1, keepdim=True).expand_as(edited)
        edited = layout.entries(edited, now)
        link = layout.entries(mapping.formulas.link(layout.points(now.to(layout.dtype))), now)
        rows.write(state["dual"], torch.where(edited, link, rows.of(state["dual"])))
        return edited

    @staticmethod
    def _play(
        parameter: Tensor,
        state: State,
        rows: RowSelection,
        layout: TensorLayout,
        mapping: Mirror,
        theta: Tensor,
    ) -> Tensor:
        """Set the parameter to the mirror map of θ, and return its link."""
        w, link = (layout.entries(points, theta) for points in mapping(layout.points(theta)))
        rows.write(parameter, w)
        rows.write(state["point"], w)
        return link


class MirrorDescent(_MirrorOptimizer):
    """Mirror descent: move to the w of the domain that minimizes D(w, parameter)/lr + ⟨gradient, w⟩.

    Parameters
    ----------
    params : iterable of tensors or of dicts
        As for any optimizer. A group may set each of the options below.
    lr : float or tensor
        The learning rate.
    geometry : Geometry, optional
        A built-in coordinate-wise geometry. By default entropy on a simplex and Euclidean elsewhere.
    domain : Domain, optional
        A simplex, a box or a ball. ``Box(lower, upper)`` of two numbers fits any shape.
    dim : int or None
        Each slice along this dimension is one point of the domain. With None the whole tensor is.
    maximize : bool
        Climb the gradient instead.

    Examples
    --------
    >>> from bregman import Entropy, Simplex
    >>> w = torch.tensor([0.5, 0.5], requires_grad=True)
    >>> optimizer = MirrorDescent([w], 1.0, Entropy(), Simplex(2))
    >>> (w[1] * torch.tensor(3.0).log()).backward()
    >>> optimizer.step()
    >>> w.detach()
    tensor([0.7500, 0.2500])
    """

    def _advance(self, parameter: Tensor, gradient: Tensor, sign: float, group: Group) -> None:
        layout, mapping = _parts(parameter, group)
        rows = touched_rows(gradient) if layout.by_rows and self.state[parameter] else RowSelection()
        state = self._state(parameter, "dual")
        self._restart(parameter, state, rows, layout, mapping)
        accumulate(state["dual"], gradient, sign * learning_rate(group))
        rows.write(state["dual"], self._play(parameter, state, rows, layout, mapping, rows.of(state["dual"])))


class FTRL(_MirrorOptimizer):
    """Follow the Regularized Leader: move to the w that minimizes D(w, start)/lr + ⟨sum of gradients, w⟩.

    The present ``lr`` applies to all past gradients, and what a projection removes is remembered. A sparse
    gradient costs only its rows, unless ``lr`` has changed.

    Parameters
    ----------
    params, lr, geometry, domain, dim, maximize
        As for ``MirrorDescent``.
    """

    def _advance(self, parameter: Tensor, gradient: Tensor, sign: float, group: Group) -> None:
        layout, mapping = _parts(parameter, group)
        state, rate = self._state(parameter, "dual", "total"), learning_rate(group)
        # A new rate moves every row. Whether a tensor is new could be known only by waiting for the device.
        known = None if isinstance(rate, Tensor) else float(rate)
        steady = known is not None and known == state.get("rate")
        rows, state["rate"] = touched_rows(gradient) if layout.by_rows and steady else RowSelection(), known
        edited = self._restart(parameter, state, rows, layout, mapping)
        rows.write(state["total"], rows.of(state["total"]).masked_fill(edited, 0))
        accumulate(state["total"], gradient, sign)
        self._play(
            parameter, state, rows, layout, mapping, rows.of(state["dual"]) + rate * rows.of(state["total"])
        )


class SignedEG(DualOptimizer):
    """Exponentiated gradient for ordinary layers: w ← w·exp(−lr·sign(w)·gradient).

    This is mirror descent on |w| under entropy. Each weight keeps its sign, and one that starts at 0 stays there.

    Parameters
    ----------
    params, lr, maximize
        As for ``MirrorDescent``.
    """

    def __init__(self, params: ParamsT, lr: float | Tensor, *, maximize: bool = False) -> None:
        super().__init__(params, {"lr": lr, "maximize": maximize})

    def _check(self, parameter: Tensor, group: Group) -> None:
        TensorLayout(parameter, Entropy(), None, None).check_start(
            parameter.abs(), "Every weight must be finite."
        )

    def _advance(self, parameter: Tensor, gradient: Tensor, sign: float, group: Group) -> None:
        state = self._state(parameter, "dual")
        w = parameter.to(state["dual"].dtype)
        # A weight that has underflowed is a zero that still has its sign.
        signs = torch.ones_like(w).copysign(w)
        dual = torch.where(parameter != state["point"], w.abs().log(), state["dual"])
        accumulate(dual, signs * gradient.to_dense(), sign * learning_rate(group))
        state["dual"].copy_(dual)
        state["point"].copy_(parameter.copy_(signs * dual.exp()))
