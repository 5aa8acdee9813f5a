"""What a run returns: its record, its regret, and the bound beside it."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.checks import Array
from bregman.errors import InputError
from bregman.learners import loop
from bregman.losses import Loss, LossPart, NamedLoss
from bregman.rules.base import PAID, Rule, rounded_up
from bregman.rules.memory import Memory


class Data(NamedTuple):
    """Rounds whose losses are loss(⟨w, x⟩, y) + (l2/2)‖w‖². The loop finds values that are not finite."""

    X: Array
    y: Array
    loss: LossPart
    l2: float
    own: Loss | None = None

    @classmethod
    def checked(
        cls,
        X: ArrayLike,
        y: ArrayLike | None,
        loss: str | Loss | None,
        l2: float,
        quantile: float | None,
        d: int,
    ) -> "Data":
        loss = ("linear" if y is None else "squared") if loss is None else loss
        part = losses.resolve(loss, quantile)
        rows = checks.shaped(X, "gradients" if loss == "linear" else "X", None, d)
        if y is None and isinstance(loss, str) and loss not in ("linear", "log_wealth"):
            raise InputError(f"The {loss} loss needs the outcomes y.")
        outcomes = np.zeros(len(rows)) if y is None else checks.shaped(y, "y", len(rows))
        losses.check_outcomes(part, outcomes)
        l2, own = checks.positive(l2, "l2", or_zero=True), loss if isinstance(loss, Loss) else None
        return cls(checks.readonly(rows), checks.readonly(outcomes), part, l2, own)

    @property
    def source(self) -> NamedLoss | Loss:
        """The loss in a form that can be pickled."""
        return self.own or cast(NamedLoss, self.loss)

    @property
    def linear(self) -> bool:
        return losses.kind_of(self.loss) == losses.LINEAR and self.l2 == 0

    def total(self, w: Array) -> float:
        """The sum of the losses of one decision."""
        values = losses.evaluate(self.loss, self.X @ w, self.y)[0]
        return float(values.sum() + len(values) * self.l2 / 2 * (w @ w))


@dataclass(frozen=True)
class Standing:
    """A learner's linearized regret and its bound. A comparator of None stands for the best one."""

    rule: Rule
    memory: Memory
    linearized: ClassVar[bool] = True

    def regret(self, comparator: Array | None) -> float:
        best = self.rule.baseline(self.memory, self.memory["gradient_sum"], comparator)
        return float(self.memory["ledger"][PAID] - best)

    def bound(self, comparator: Array | None) -> float | None:
        with np.errstate(over="ignore", invalid="ignore"):
            bound = rounded_up(self.rule.bound(self.memory, comparator), self.memory["ledger"])
        return float(bound) if np.isfinite(bound) else None


class Run:
    """The record of ``Learner.run``.

    ``regret`` and ``bound`` are totals over the learner's whole life, up to the end of this run.

    Attributes
    ----------
    predictions, losses : ndarray of shape (T,)
        ⟨w, x⟩ and the loss in each round of this run.
    next_weights : ndarray of shape (d,)
        The decision for the round after it.
    linearized : bool
        False for a fresh learner's first run. Later the old data are gone, and ``regret`` is the regret
        on the linearized losses, which is at least the true one. Rules on full losses keep the old ones,
        so for them it stays False.
    """

    def __init__(
        self,
        predictions: Array,
        losses: Array,
        weights: Array | None,
        standing: Standing,
        watched: tuple[Data, Array] | None,
    ) -> None:
        self.predictions, self.losses, self._weights = predictions, losses, weights
        self.next_weights = standing.memory["weights"].copy()
        self.linearized = watched is None and standing.linearized
        self._standing, self._paid = standing, float(losses.sum())
        # The sums that the learner keeps say everything about linear losses.
        self._watched = watched if watched and len(losses) and not watched[0].linear else None

    @property
    def weights(self) -> Array:
        """The decisions, row t being the one played in round t."""
        if self._weights is None:
            raise AttributeError("This run kept no past weights. Pass history=True, or read next_weights.")
        return self._weights

    @cached_property
    def regret(self) -> float:
        """The total loss less that of the best fixed decision, which is solved for on first use."""
        if self._watched is None:
            return self._standing.regret(None)
        from bregman.solve.hindsight import best_fixed

        X, y, loss, l2, _ = self._data(*self._watched)
        return self._paid - best_fixed(X, y, loss, l2, self._standing.rule.domain).value

    def regret_against(self, u: ArrayLike) -> float:
        """The total loss less that of the fixed decision ``u``."""
        comparator = self._standing.rule.domain.checked(u, "u")
        if self._watched is None:
            return self._standing.regret(comparator)
        return self._paid - self._data(*self._watched).total(comparator)

    @cached_property
    def bound(self) -> float | None:
        """A proven bound on ``regret``, or None if the rule has no finite one."""
        return self._standing.bound(None)

    def bound_against(self, u: ArrayLike) -> float | None:
        """A proven bound on ``regret_against(u)``. It can be finite where ``bound`` is not."""
        return self._standing.bound(self._standing.rule.domain.checked(u, "u"))

    @staticmethod
    def _data(data: Data, digest: Array) -> Data:
        now = np.empty_like(digest)
        loop.fingerprint(checks.readonly(data.X), checks.readonly(data.y), now)
        if now.tobytes() != digest.tobytes():
            raise InputError("X or y has changed since the run. Read the regret first, or give run a copy.")
        return data

    def __repr__(self) -> str:
        return f"<Run of {len(self.losses)} rounds, total loss {self._paid:.6g}>"
