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
from bregman.geometries.base import GeometryPart
from bregman.losses import LossPart
from bregman.rules.base import PAID, ROUNDS, Rule, RulePart, Sums, rounded_up
from bregman.rules.memory import Memory, aligned
from bregman.rules.mirror import RATE, MirrorRule
from bregman.rules.mlpoly import TIE, MLPolyRule
from bregman.rules.sight import Sight, look_at

COST, FIRST_RATE, LAST_RATE = range(3)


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
class DelayBooks(NamedTuple):
    """The sums behind FTRL's bound under delay. A row's note holds its rate, then Σg when it was issued."""

    geometry: GeometryPart
    scalars: Array
    totals: Array

    def issue(self, gradient_sum: Array, note: Array) -> None:
        note[0] = self.scalars[RATE]
        vectors.copy(gradient_sum, note[1:])

    def missing(self, gradient_sum: Array, note: Array, scratch: Array) -> float:
        vectors.add_scaled(gradient_sum, -1.0, note[1:], scratch)
        return self.geometry.dual_norm(scratch)

    def arrive(self, size: float, missing: float, note: Array) -> None:
        totals = self.totals
        # Rounds at an infinite rate played the anchor, as they would have at the first finite one.
        if totals[FIRST_RATE] == np.inf:
            totals[FIRST_RATE] = note[0] if note[0] < np.inf else self.scalars[RATE]
        rate = min(note[0], totals[FIRST_RATE])
        if size > 0.0:
            totals[COST] += rate * size * (0.5 * size + missing) if rate <= totals[LAST_RATE] else np.inf
            totals[LAST_RATE] = rate


@jit_struct
class LearningPart(NamedTuple):
    rule: RulePart
    centered: bool
    limited: bool
    lazy: bool
    sums: Sums
    delays: DelayBooks
    upper: Array
    awake: Array
    scratch: Array

    def look(self, x: Array) -> Sight:
        return self.rule.look(x)

    def predict(self, x: Array, sight: Sight, note: Array, weights: Array) -> tuple[float, int]:
        if self.lazy or len(weights):
            self.settle(weights)
        if self.lazy:
            self.delays.issue(self.sums.gradients, note)
        if not np.isnan(sight.prediction):
            return sight.prediction, 0
        if mark_awake(x, self.awake) == 0.0:
            return np.nan, 0
        self.rule.share(self.awake, self.scratch)
        if self.limited:
            cap(self.scratch, self.awake, self.upper)
        vectors.copy(self.scratch, weights)
        return awake_dot(self.scratch, x)[0], 0

    def learn(
        self, x: Array, sight: Sight, p: float, y: float, loss: LossPart, note: Array, upcoming: Array
    ) -> tuple[int, int, Sight]:
        missing = 0.0
        if self.lazy:
            self.rule.settle(self.sums)
            missing = self.delays.missing(self.sums.gradients, note, self.scratch)
        slope = slope_at(loss, p, y, sight.size())
        paid = slope * p
        if self.centered or np.isnan(sight.prediction):
            stand_in(x, p, self.scratch)
            x = self.scratch
            if self.centered:
                paid = 0.0
                for i in range(0, len(x), WIDTH):
                    offsets = load(x, i) - p
                    store(self.scratch, i, where(abs(offsets) > TIE * sight.size(), offsets, 0.0))
            sight = look_at(x, x, 1.0)
        self.sums.ledger[ROUNDS] += 1.0
        self.sums.ledger[PAID] += paid
        status, sight = self.rule.follow(x, slope, paid, sight, upcoming, self.sums)
        if self.lazy:
            self.delays.arrive(abs(slope) * self.delays.geometry.dual_norm(x), missing, note)
        return status, 0, sight

    def settle(self, weights: Array) -> None:
        self.rule.settle(self.sums)
        vectors.copy(self.rule.weights, weights)


class Learning(Method):
    """A rule on a simplex.

    With ``centered`` the prediction is subtracted from the forecasts first. That changes no regret, and keeps
    a rate that adapts to the size of the gradients from depending on the level of the data.
    """

    def __init__(self, rule: Rule, *, centered: bool, start: Memory | None = None) -> None:
        assert isinstance(rule.domain, Simplex)
        self.rule, self.domain, self.centered, self.start = rule, rule.domain, centered, start
        used = start is not None and bool(start["ledger"][ROUNDS])
        self.lazy = rule if isinstance(rule, MirrorRule) and rule.lazy and not used else None
        self.note_width = 1 + self.domain.d if self.lazy else 0

    def memory(self) -> Memory:
        memory = self.rule.memory({**self.common_arrays(), "delays": (3,)})
        memory["delays"] = np.array([0.0, np.inf, np.inf])
        for name, value in (self.start.fields if self.start else {}).items():
            memory[name] = value
        return memory

    def struct(self, memory: Memory) -> LearningPart:
        d = self.domain.d
        geometry = self.lazy.geometry if self.lazy else Euclidean()
        return LearningPart(
            self.rule.struct(memory),
            self.centered,
            not self.domain.plain,
            self.lazy is not None,
            self.sums(memory),
            DelayBooks(geometry.struct(d), memory.scalars, memory["delays"]),
            np.array(self.domain.upper),
            aligned(d),
            aligned(d),
        )

    def obstacle(self, marks: Array) -> str:
        if marks[LATE] and not self.lazy:
            return "outcomes came late, and then only FTRL (eg, adahedge) keeps one"
        if marks[JOINED] and not isinstance(self.rule, MLPolyRule):
            return "a forecaster joined after the start, and then only mlpoly keeps one"
        if marks[SLEPT] and not self.domain.plain:
            return "forecasters slept while weights were limited"
        return ""

    def bound(self, memory: Memory) -> float:
        if not (memory["marks"][LATE] and self.lazy):
            return rounded_up(self.rule.bound(memory, None), memory["ledger"])
        totals = memory["delays"]
        return float(
            self.lazy.reach / totals[LAST_RATE] + totals[COST] / self.lazy.geometry.convexity(self.domain)
        )

    def admit(self, fields: Fields, old: int) -> None:
        super().admit(fields, old)
        joining.admit(self.rule, fields, old)
