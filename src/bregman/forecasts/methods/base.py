"""What every way of combining forecasts offers."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.compiled.lanes import WIDTH, load, load_or, splat, store, sum_of, where
from bregman.domains import Simplex
from bregman.losses import LossPart
from bregman.rules.base import PAID, ROUNDS, Sums
from bregman.rules.memory import Memory, Shapes, aligned
from bregman.rules.mlpoly import TIE
from bregman.rules.sight import Sight

# A series' marks: whether a forecaster has slept, an outcome has come late, or a forecaster has joined.
SLEPT, LATE, JOINED = range(3)
# What the guard set aside in a row, as bits.
WILD_FORECAST, WILD_OUTCOME = 1, 2

Fields = dict[str, Array]
"""The named parts of many series' memories, with the series along the leading axes."""


class MixerPart(Protocol):
    """A method and one series' state, as compiled code sees them. NaN in ``x`` is a forecaster asleep.

    ``note`` is the method's own record of a row, kept from its prediction until its outcome is in.
    """

    def look(self, x: Array) -> Sight:
        """The row's ``Sight``, whose prediction is NaN if anyone is asleep."""

    def predict(self, x: Array, sight: Sight, note: Array, weights: Array) -> tuple[float, int]:
        """The prediction, NaN if no one is awake, and the guard's bits. ``weights`` is filled unless empty."""

    def learn(
        self, x: Array, sight: Sight, p: float, y: float, loss: LossPart, note: Array, upcoming: Array
    ) -> tuple[int, int, Sight]:
        """Learn from a row that was predicted as ``p``. Return a status, the guard's bits and the next sight."""

    def settle(self, weights: Array) -> None:
        """Bring the sums up to date, and write the weights for a coming row with everyone awake."""


@jitable
def slope_at(loss: LossPart, p: float, y: float, size: float) -> float:
    """The loss's slope, with a prediction that is within rounding of the outcome taken as a tie."""
    return loss.slope(y if abs(p - y) <= TIE * size else p, y)


@jitable
def mark_awake(x: Array, out: Array) -> float:
    """Write 1 for each forecast that is there and 0 for each that is not. Return how many are."""
    counts = splat(0.0)
    for i in range(0, len(x), WIDTH):
        values = load_or(x, i, np.nan)
        awake = where(values == values, 1.0, 0.0)
        store(out, i, awake)
        counts += awake
    return sum_of(counts)


@jitable
def awake_dot(weights: Array, x: Array) -> tuple[float, float]:
    """Σ w·x and Σ w, over the forecasters who are awake."""
    products, masses = splat(0.0), splat(0.0)
    for i in range(0, len(x), WIDTH):
        values, shares = load(x, i), load(weights, i)
        products += where(values == values, values * shares, 0.0)
        masses += where(values == values, shares, 0.0)
    return sum_of(products), sum_of(masses)


@jitable
def stand_in(x: Array, p: float, out: Array) -> None:
    """Give each sleeper the prediction itself, so that the regret against it is 0."""
    for i in range(0, len(x), WIDTH):
        values = load(x, i)
        store(out, i, where(values == values, values, p))


@jitable
def book_regret(sums: Sums, x: Array, p: float, slope: float) -> None:
    """Count a round for a method that has no rule to keep its sums."""
    sums.ledger[ROUNDS] += 1.0
    for i in range(0, len(x), WIDTH):
        values = load(x, i)
        store(sums.gradients, i, load(sums.gradients, i) + where(values == values, slope * (values - p), 0.0))


class Method(ABC):
    """The fixed side of a method. Each series has a ``Memory`` of its own, whose names go into saved files."""

    domain: Simplex
    note_width = 0

    def common_arrays(self) -> Shapes:
        """The arrays that every method's memory has."""
        return {"ledger": (2,), "gradient_sum": (self.domain.d,), "marks": (3,)}

    def sums(self, memory: Memory) -> Sums:
        """The part that keeps the regret."""
        return Sums(memory["ledger"], memory["gradient_sum"], aligned(self.domain.d))

    @abstractmethod
    def memory(self) -> Memory:
        """The state of a series before its first row."""

    @abstractmethod
    def struct(self, memory: Memory) -> Any:
        """A ``MixerPart`` that works on ``memory`` in place."""

    def regret(self, memory: Memory) -> float:
        """The largest linearized regret against a forecaster while awake, or against a mix within limits."""
        total = memory["gradient_sum"]
        best = total.min() if self.domain.plain else self.domain.linear_minimum(total)[0]
        return float(memory["ledger"][PAID] - best)

    @abstractmethod
    def obstacle(self, marks: Array) -> str:
        """Why series with these marks have no bound; empty if they have one."""

    def bound(self, memory: Memory) -> float:
        """A bound on ``regret``, where there is no obstacle."""
        return np.inf

    def admit(self, fields: Fields, old: int) -> None:
        """Complete the state of forecasters from ``old`` on, who start as if they had slept until now."""
        fields["gradient_sum"][..., old:] = fields["ledger"][..., PAID, None]
        fields["marks"][..., [SLEPT, JOINED]] = fields["ledger"][..., ROUNDS, None] > 0
