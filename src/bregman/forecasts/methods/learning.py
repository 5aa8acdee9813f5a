"""Combine forecasts with one of the engine's rules.

The rule is fed the gradient slope·x at the prediction that was issued, with that prediction standing in for
each sleeper's forecast. Its bound then covers the regret against each forecaster over the rounds when that
one was awake.

When outcomes come late only FTRL keeps a bound. With o the sum of the gradients that were still missing
when a round was played, regret ≤ D(u, a)/η_T + Σ η_t (½‖g_t‖² + ‖g_t‖‖o_t‖)/μ.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH, load, store, where
from bregman.domains import Simplex
from bregman.forecasts.methods import joining
from bregman.forecasts.methods.base import (
    JOINED,
    LATE,
    SLEPT,
    Fields,
    Method,
    awake_dot,
    mark_awake,
    slope_at,
    stand_in,
)
from bregman.geometries import Euclidean
from bregman.geometries.base import GeometryStruct
from bregman.learners.mirror_rule import MirrorRule, MirrorScalars
from bregman.learners.mlpoly import TIE, MLPolyRule
from bregman.learners.row_stats import RowStats, scan_row
from bregman.learners.rule import ROUNDS, Rule, RuleStruct, Sums, rounded_up, sums_of
from bregman.learners.state import Record, Ref, StateBuffer, as_record
from bregman.losses import LossStruct


class DelayScalars(Record):
    cost: float
    first_rate: float
    last_rate: float


@jitable
def cap(shares: Array, awake: Array, upper: Array) -> None:
    """Hand what a share holds above its limit to the others, in proportion to their room, as far as it goes."""
    surplus, room, total = 0.0, 0.0, 0.0
    for i in range(len(shares)):
        surplus += max(shares[i] - upper[i], 0.0)
        room += awake[i] * max(upper[i] - shares[i], 0.0)
        total += awake[i] * upper[i]
    for i in range(len(shares) if surplus > 0.0 and total > 0.0 else 0):
        spare = awake[i] * max(upper[i] - shares[i], 0.0)
        within = min(shares[i], upper[i]) + spare * surplus / room
        shares[i] = within if surplus < room else awake[i] * upper[i] / total


@jit_struct
class DelayBound(NamedTuple):
    """The sums behind FTRL's bound under delay. A row's cache holds its rate, then Σg when it was issued."""

    geometry: GeometryStruct
    scalars: Ref[MirrorScalars]
    totals: Ref[DelayScalars]

    def issue(self, gradient_sum: Array, cache: Array) -> None:
        cache[0] = self.scalars[0].rate
        vectors.copy(gradient_sum, cache[1:])

    def missing(self, gradient_sum: Array, cache: Array, scratch: Array) -> float:
        vectors.add_scaled(gradient_sum, -1.0, cache[1:], scratch)
        return self.geometry.dual_norm(scratch)

    def arrive(self, size: float, missing: float, cache: Array) -> None:
        totals = self.totals[0]
        # Rounds at an infinite rate played the anchor, as they would have at the first finite one.
        if totals.first_rate == np.inf:
            totals.first_rate = cache[0] if cache[0] < np.inf else self.scalars[0].rate
        rate = min(cache[0], totals.first_rate)
        if size > 0.0:
            totals.cost += rate * size * (0.5 * size + missing) if rate <= totals.last_rate else np.inf
            totals.last_rate = rate


@jit_struct
class LearningStruct(NamedTuple):
    rule: RuleStruct
    centered: bool
    limited: bool
    lazy: bool
    sums: Sums
    delays: DelayBound
    upper: Array
    awake: Array
    scratch: Array

    def scan_row(self, x: Array) -> RowStats:
        return self.rule.scan_row(x)

    def predict(self, x: Array, stats: RowStats, cache: Array, weights: Array) -> float:
        if self.lazy or len(weights):
            self.finalize(weights)
        if self.lazy:
            self.delays.issue(self.sums.gradients, cache)
        if not np.isnan(stats.prediction):
            return stats.prediction
        if mark_awake(x, self.awake) == 0.0:
            return np.nan
        self.rule.share(self.awake, self.scratch)
        if self.limited:
            cap(self.scratch, self.awake, self.upper)
        vectors.copy(self.scratch, weights)
        return awake_dot(self.scratch, x)[0]

    def learn(
        self, x: Array, stats: RowStats, p: float, y: float, loss: LossStruct, cache: Array, upcoming: Array
    ) -> tuple[int, RowStats]:
        missing = 0.0
        if self.lazy:
            self.rule.finalize(self.sums)
            missing = self.delays.missing(self.sums.gradients, cache, self.scratch)
        slope = slope_at(loss, p, y, stats.size())
        linear_loss = slope * p
        if self.centered or np.isnan(stats.prediction):
            stand_in(x, p, self.scratch)
            x = self.scratch
            if self.centered:
                linear_loss = 0.0
                for i in range(0, len(x), WIDTH):
                    offsets = load(x, i) - p
                    store(self.scratch, i, where(abs(offsets) > TIE * stats.size(), offsets, 0.0))
            stats = scan_row(x, x, 1.0)
        self.sums.totals[0].rounds += 1.0
        self.sums.totals[0].linear_loss += linear_loss
        status, stats = self.rule.update(x, slope, linear_loss, stats, upcoming, self.sums)
        if self.lazy:
            self.delays.arrive(abs(slope) * self.delays.geometry.dual_norm(x), missing, cache)
        return status, stats

    def finalize(self, weights: Array) -> None:
        self.rule.finalize(self.sums)
        vectors.copy(self.rule.weights, weights)


class Learning(Method):
    """A rule on a simplex.

    With ``centered`` the prediction is subtracted from the forecasts first. That changes no regret, and keeps
    a rate that adapts to the size of the gradients from depending on the level of the data.
    """

    def __init__(self, rule: Rule, *, centered: bool, start: StateBuffer | None = None) -> None:
        assert isinstance(rule.domain, Simplex)
        self.rule, self.domain, self.centered, self.start = rule, rule.domain, centered, start
        used = start is not None and bool(start["ledger"][ROUNDS])
        self.lazy = rule if isinstance(rule, MirrorRule) and rule.lazy and not used else None

    @property
    def cache_width(self) -> int:  # type: ignore[override]
        return 1 + self.domain.d if self.lazy else 0

    def new_state(self) -> StateBuffer:
        state = self.rule.new_state({**self.common_arrays(), "delays": (3,)})
        state["delays"] = np.array([0.0, np.inf, np.inf])
        for name, value in (self.start.fields if self.start else {}).items():
            state[name] = value
        return state

    def struct(self, state: StateBuffer) -> LearningStruct:
        d = self.domain.d
        geometry = self.lazy.geometry if self.lazy else Euclidean()
        rates = state.scalars if self.lazy else np.zeros(len(MirrorScalars.keys))
        return LearningStruct(
            self.rule.struct(state),
            self.centered,
            not self.domain.plain,
            self.lazy is not None,
            sums_of(state),
            DelayBound(
                geometry.struct(d), as_record(rates, MirrorScalars), as_record(state["delays"], DelayScalars)
            ),
            np.array(self.domain.upper),
            aligned(d),
            aligned(d),
        )

    def no_bound_reason(self, marks: Array) -> str:
        if marks[LATE] and not self.lazy:
            return "outcomes came late, and then only FTRL (eg, adahedge) keeps one"
        if marks[JOINED] and not isinstance(self.rule, MLPolyRule):
            return "a forecaster joined after the start, and then only mlpoly keeps one"
        if marks[SLEPT] and not self.domain.plain:
            return "forecasters slept while weights were limited"
        return ""

    def bounds(self, buffers: Array) -> Array:
        state, bounds = self.new_state(), np.empty(buffers.shape[:-1])
        for index in np.ndindex(bounds.shape):
            state.buffer[:] = buffers[index]
            bounds[index] = self._bound(state)
        return bounds

    def _bound(self, state: StateBuffer) -> float:
        if not (state["marks"][LATE] and self.lazy):
            return rounded_up(self.rule.bound(state, None), state["ledger"])
        totals = as_record(state["delays"], DelayScalars)[0]
        return float(
            self.lazy.max_divergence / totals.last_rate
            + totals.cost / self.lazy.geometry.convexity(self.domain)
        )

    def admit(self, fields: Fields, old: int) -> None:
        super().admit(fields, old)
        joining.admit(self.rule, fields, old)

    def dismiss(self, fields: Fields) -> None:
        super().dismiss(fields)
        joining.dismiss(self.rule, fields)
