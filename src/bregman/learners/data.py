"""The losses that a learner is given: rows of a table for ``run``, and a function for ``observe``."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.checks import Array
from bregman.errors import InputError
from bregman.losses import Loss, LossStruct, NamedLoss


class RunData(NamedTuple):
    """Rounds whose losses are loss(⟨w, x⟩, y) + (l2/2)‖w‖². The loop finds values that are not finite."""

    X: Array
    y: Array
    loss: LossStruct
    l2: float
    own: Loss | None = None
    hints: Array | None = None

    @classmethod
    def checked(
        cls,
        X: ArrayLike,
        y: ArrayLike | None,
        loss: str | Loss | None,
        l2: float,
        quantile: float | None,
        d: int,
    ) -> "RunData":
        loss = ("linear" if y is None else "squared") if loss is None else loss
        struct = losses.resolve(loss, quantile)
        rows = checks.shaped(X, "gradients" if loss == "linear" else "X", None, d)
        if y is None and isinstance(loss, str) and loss not in ("linear", "log_wealth"):
            raise InputError(f"The {loss} loss needs the outcomes y.")
        outcomes = np.zeros(len(rows)) if y is None else checks.shaped(y, "y", len(rows))
        losses.check_outcomes(struct, outcomes)
        l2, own = checks.positive(l2, "l2", or_zero=True), loss if isinstance(loss, Loss) else None
        return cls(checks.readonly(rows), checks.readonly(outcomes), struct, l2, own)

    @property
    def source(self) -> NamedLoss | Loss:
        """The loss in a form that can be pickled."""
        return self.own or cast(NamedLoss, self.loss)

    @property
    def linear(self) -> bool:
        return losses.kind_of(self.loss) == losses.LINEAR and self.l2 == 0

    def rows(self, start: int, stop: int | None) -> "RunData":
        """Some of the rounds."""
        hints = None if self.hints is None else self.hints[start:stop]
        return self._replace(X=self.X[start:stop], y=self.y[start:stop], hints=hints)

    def total(self, w: Array) -> float:
        """The sum of the losses of one decision, or of a path with a decision for each round."""
        if w.ndim == 1:
            predictions, squares = self.X @ w, len(self.X) * float(w @ w)
        else:
            predictions, squares = np.einsum("ij,ij->i", self.X, w), float(np.vdot(w, w))
        return float(losses.evaluate(self.loss, predictions, self.y)[0].sum() + self.l2 / 2 * squares)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.X, self.y, self.source, self.l2, self.hints)


def _unpickled(X: Array, y: Array, loss: NamedLoss | Loss, l2: float, hints: Array | None) -> RunData:
    struct, own = (losses.resolve(loss), loss) if isinstance(loss, Loss) else (loss, None)
    hints = None if hints is None else checks.readonly(hints)
    return RunData(checks.readonly(X), checks.readonly(y), struct, l2, own, hints)


class LossFunction(NamedTuple):
    """A loss as ``observe`` takes it."""

    fun: Callable[[Array], Any]
    jac: Callable[[Array], ArrayLike] | bool

    def at(self, w: Array) -> tuple[Any, Any]:
        """The value and a subgradient, unchecked."""
        if callable(self.jac):
            return self.fun(w.copy()), self.jac(w.copy())
        answer = self.fun(w.copy())
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise InputError("With jac=True, fun must return the value and the gradient together.")
        return answer[0], answer[1]
