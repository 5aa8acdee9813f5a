"""What every way of combining forecasts offers."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.compiled.lanes import WIDTH, load, load_or, splat, store, sum_of, where
from bregman.domains import Simplex
from bregman.learners.mlpoly import TIE
from bregman.learners.row_stats import RowStats
from bregman.learners.rule import LINEAR_LOSS, ROUNDS, Sums
from bregman.learners.state import Record, Shapes, StateBuffer
from bregman.losses import LossStruct


class Marks(Record):
    """What has happened to a stream that can void a bound. Each is 0 or 1."""

    slept: float
    late: float
    joined: float


# For arrays that hold many streams' marks.
SLEPT, LATE, JOINED = map(Marks.offset, ("slept", "late", "joined"))

Fields = dict[str, Array]
"""The named parts of many series' memories, with the series along the leading axes."""


class MethodStruct(Protocol):
    """A method and one series' state, as compiled code sees them. NaN in ``x`` is a forecaster asleep.

    ``cache`` is the prediction cache: what the method keeps about a row until its outcome is in.
    """

    def scan_row(self, x: Array) -> RowStats:
        """The row's ``RowStats``, whose prediction is NaN if anyone is asleep."""

    def predict(self, x: Array, stats: RowStats, cache: Array, weights: Array) -> float:
        """The prediction, NaN if no one is awake. ``weights`` is filled unless empty."""

    def learn(
        self, x: Array, stats: RowStats, p: float, y: float, loss: LossStruct, cache: Array, upcoming: Array
    ) -> tuple[int, RowStats]:
        """Learn from a row that was predicted as ``p``. Return a status and the next stats."""

    def finalize(self, weights: Array) -> None:
        """Bring the sums up to date, and write the weights for a coming row with everyone awake."""


@jitable
def slope_at(loss: LossStruct, p: float, y: float, size: float) -> float:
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
    sums.totals[0].rounds += 1.0
    for i in range(0, len(x), WIDTH):
        values = load(x, i)
        store(sums.gradients, i, load(sums.gradients, i) + where(values == values, slope * (values - p), 0.0))


class Method(ABC):
    """The fixed side of a method. Each series has a ``StateBuffer`` of its own, whose names go into saved files."""

    domain: Simplex
    cache_width = 0

    def common_arrays(self) -> Shapes:
        """The arrays that every method's memory has."""
        return {"ledger": (2,), "gradient_sum": (self.domain.d,), "marks": (3,)}

    @abstractmethod
    def new_state(self) -> StateBuffer:
        """The state of a series before its first row."""

    @cached_property
    def fresh(self) -> StateBuffer:
        """One ``new_state``, which is never changed."""
        return self.new_state()

    @abstractmethod
    def struct(self, state: StateBuffer) -> Any:
        """A ``MethodStruct`` that works on ``memory`` in place."""

    def regrets(self, fields: Fields) -> Array:
        """The largest linearized regret against a forecaster while awake, or against a mix within limits."""
        totals = fields["gradient_sum"]
        if self.domain.plain:
            best = totals.min(axis=-1)
        else:
            best = np.apply_along_axis(lambda total: self.domain.linear_minimum(total)[0], -1, totals)
        return np.asarray(fields["ledger"][..., LINEAR_LOSS] - best)

    @abstractmethod
    def no_bound_reason(self, marks: Array) -> str:
        """Why series with these marks have no bound; empty if they have one."""

    def bounds(self, buffers: Array) -> Array:
        """A bound on each of the ``regrets``, for streams that have one. Their states lie along the last axis."""
        return np.full(buffers.shape[:-1], np.inf)

    def admit(self, fields: Fields, old: int) -> None:
        """Complete the state of forecasters from ``old`` on, who start as if they had slept until now."""
        fields["gradient_sum"][..., old:] = fields["ledger"][..., LINEAR_LOSS, None]
        fields["marks"][..., [SLEPT, JOINED]] = fields["ledger"][..., ROUNDS, None] > 0

    def dismiss(self, fields: Fields) -> None:
        """Mend a state from which some forecasters have been cut out."""
        fields["marks"][..., [SLEPT, JOINED]] = fields["ledger"][..., ROUNDS, None] > 0
