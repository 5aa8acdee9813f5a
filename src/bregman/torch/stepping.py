"""What the optimizers share: a dual state of at least float32, dense or sparse steps, and plain checkpoints."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple, overload

import torch
from torch import Tensor
from torch.optim import Optimizer

from bregman import checks, frozen
from bregman.errors import InputError

Group = dict[str, Any]
State = dict[str, Any]

_PARTS = ("geometry", "domain")


class RowSelection(NamedTuple):
    """The rows that a step reads and writes: all, or those of a sparse gradient.

    An index may repeat, since to merge repeats would wait for the device. They are written the same values.
    """

    indices: Tensor | None = None

    def of(self, tensor: Tensor) -> Tensor:
        return tensor if self.indices is None else tensor.index_select(0, self.indices)

    def write(self, tensor: Tensor, values: Tensor) -> None:
        if self.indices is None:
            tensor.copy_(values)
        else:
            tensor.index_copy_(0, self.indices, values.to(tensor.dtype))


def touched_rows(gradient: Tensor) -> RowSelection:
    return RowSelection(gradient._indices()[0] if gradient.is_sparse and gradient.sparse_dim() == 1 else None)


def learning_rate(group: Group) -> float | Tensor:
    """The group's rate. A tensor loses its axes, so that it cannot change the shape of what it multiplies."""
    rate: float | Tensor = group["lr"]
    return rate.reshape(()) if isinstance(rate, Tensor) else rate


def accumulate(total: Tensor, gradient: Tensor, scale: float | Tensor) -> None:
    """Add ``scale`` times a dense or sparse gradient, in the precision of the total."""
    if (indices := touched_rows(gradient).indices) is None:
        total.add_(gradient.to_dense().to(total.dtype) * scale)
    else:
        total.index_add_(0, indices, gradient._values().to(total.dtype) * scale)


class DualOptimizer(Optimizer, ABC):
    """An optimizer whose state is in the dual space, and which writes each parameter from it.

    The state also holds the ``point`` last written. Where a parameter no longer equals it, somebody else has
    set the parameter, and the state starts again from there.
    """

    @abstractmethod
    def _check(self, parameter: Tensor, group: Group) -> None:
        """Refuse a parameter that does not suit its group."""

    @abstractmethod
    def _advance(self, parameter: Tensor, gradient: Tensor, sign: float, group: Group) -> None:
        """Step along ``sign`` times the gradient."""

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters with options of their own.

        Parameters
        ----------
        param_group : dict
            The tensors under "params", and any of the optimizer's options.
        """
        super().add_param_group(param_group)
        group = self.param_groups.pop()
        rate = group["lr"]
        if isinstance(rate, Tensor) and rate.numel() != 1:
            raise InputError(f"lr must be one number, not a tensor of shape {tuple(rate.shape)}.")
        if not (isinstance(rate, Tensor) and rate.is_meta):
            checks.positive(rate.item() if isinstance(rate, Tensor) else rate, "lr", or_zero=True)
        for parameter in group["params"]:
            self._check(parameter, group)
        self.param_groups.append(group)

    @overload
    def step(self, closure: None = None) -> None: ...

    @overload
    def step(self, closure: Callable[[], float]) -> float: ...

    def step(self, closure: Callable[[], float] | None = None) -> float | None:
        """Take one step.

        Parameters
        ----------
        closure : callable, optional
            Computes the gradients first, and returns the loss.

        Returns
        -------
        float or None
            The closure's loss, if there is a closure.
        """
        with torch.enable_grad():
            loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        self._advance(parameter, parameter.grad, 1.0 if group["maximize"] else -1.0, group)
        return loss

    def _state(self, parameter: Tensor, *names: str) -> State:
        """The parameter's state. A new one matches no parameter, so the first step starts it."""
        state: State = self.state[parameter]
        if not state:
            dtype = torch.promote_types(parameter.dtype, torch.float32)
            state.update({name: torch.zeros_like(parameter, dtype=dtype) for name in names})
            state["point"] = torch.full_like(parameter, torch.nan)
        return state

    def state_dict(self) -> dict[str, Any]:
        """The state as tensors and plain values, which ``torch.load`` reads without running any code.

        Returns
        -------
        dict
            The ``state`` and the ``param_groups``, as for any optimizer.
        """
        with self.register_state_dict_post_hook(
            lambda _, saved: _converted(saved, frozen.to_plain), prepend=True
        ):
            return super().state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from a checkpoint.

        Parameters
        ----------
        state_dict : dict
            What ``state_dict`` returned, or anything that the registered pre-hooks turn into that.
        """
        final: dict[str, Any] = {}

        def convert(_: Optimizer, saved: dict[str, Any]) -> dict[str, Any]:
            final.update(_converted(saved, frozen.from_plain))
            return final

        # These run between the caller's hooks: after the last pre-hook, and before the first post-hook.
        with (
            self.register_load_state_dict_pre_hook(convert),
            self.register_load_state_dict_post_hook(lambda _: self._restore_precision(final), prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _restore_precision(self, saved: dict[str, Any]) -> None:
        """PyTorch rounds the state to each parameter's type, so take it from the source again."""
        keys, parameters = (
            chain.from_iterable(g["params"] for g in each)
            for each in (saved["param_groups"], self.param_groups)
        )
        for key, parameter in zip(keys, parameters, strict=True):
            wide = torch.promote_types(parameter.dtype, torch.float32)
            for name, value in saved["state"].get(key, {}).items():
                if isinstance(value, Tensor):
                    dtype = parameter.dtype if name == "point" else wide
                    self.state[parameter][name] = value.to(parameter.device, dtype, copy=True)


def _converted(saved: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    groups = [
        group | {name: convert(group[name]) for name in _PARTS if name in group}
        for group in saved["param_groups"]
    ]
    return saved | {"param_groups": groups}
