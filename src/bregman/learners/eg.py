"""Exponentiated gradient: the fast path of FTRL with entropy on the plain simplex, at any rate.

Read ``ftrl`` first: this file plays the same decisions, and is tested against it. Here the three steps and the next
row's prediction are fused into one pass of vector instructions.

The weights are w ∝ a·exp(−ηΣg), and δ is ⟨g, w⟩ less the change in the soft minimum of Σg. So the certificate comes
from the normalizer that a round computes anyway, and AdaHedge, which sets η from Σδ, may start at η = ∞.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, vectors
from bregman.compiled.lanes import (
    WIDTH,
    Lanes,
    load,
    load_or,
    min_of,
    minimum,
    same_length,
    splat,
    store,
    sum_of,
    where,
)
from bregman.compiled.status import OK, OVERFLOW
from bregman.learners.mirror_rule import MirrorRule, MirrorScalars, close_round, open_round
from bregman.learners.row_stats import RowStats, scan_row, start_scan
from bregman.learners.rule import Sums, restrict, rule_struct
from bregman.learners.state import Ref, Shapes, StateBuffer, aligned, as_record
from bregman.rates import ADAHEDGE, AdaHedge, Schedule


class EGScalars(MirrorScalars):
    lead: float
    """What has been taken off every cumulative loss, so that the leaders' stay small and exact."""
    low: float
    """The least cumulative loss, which moves into ``lead`` in the next round."""
    level: float
    """The soft minimum of the cumulative losses, less ``low``."""
    mass: float
    """The sum of the unnormalized weights."""


@jitable
def discount(lag: Lanes, rate: float) -> Lanes:
    """exp(−rate·lag) for lag ≥ 0. A leader keeps its weight even at an infinite rate."""
    return vectors.exp2(where(lag > 0.0, -vectors.LOG2_E * rate * lag, 0.0))


@rule_struct
class FusedEGStruct(NamedTuple):
    """``varied`` is 0 for a uniform ``prior``, whose first block then stands for all and spares the cache."""

    schedule: Schedule
    scalars: Ref[EGScalars]
    weights: Array
    unnormalized: Array
    cumulative_loss: Array
    hint: Array
    prior: Array
    varied: int

    def scan_row(self, x: Array) -> RowStats:
        return scan_row(x, self.unnormalized, self.scalars[0].mass)

    def update(
        self, x: Array, slope: float, linear_loss: float, stats: RowStats, upcoming: Array, sums: Sums
    ) -> tuple[int, RowStats]:
        scalars, prior = self.scalars[0], self.prior
        unnormalized, losses = self.unnormalized, self.cumulative_loss
        hint_error = size = abs(slope) * stats.size()
        if scalars.hinted:
            vectors.add_scaled(self.hint, -slope, x, self.hint)
            hint_error = vectors.max_norm(self.hint)
            vectors.fill(self.hint, 0.0)
        rate = open_round(self.schedule, scalars, size, False)

        # The least gradient stands in for the least cumulative loss, which is not known until the pass is over.
        old_low, shift = scalars.low, min(slope * stats.low, slope * stats.high)
        lows, masses, scan = splat(np.inf), splat(0.0), start_scan(upcoming)
        same_length(x, (unnormalized, losses, prior, upcoming))
        for i in range(0, len(x), WIDTH):
            loss = load_or(losses, i, np.inf) - old_low + slope * load(x, i)
            weights = load(prior, i * self.varied) * discount(loss - shift, rate)
            scan = scan.add(upcoming, i, weights)
            store(losses, i, loss)
            store(unnormalized, i, weights)
            lows, masses = minimum(loss, lows), masses + weights
        low, mass = min_of(lows), sum_of(masses)
        stats = scan.finish(mass)

        underflowed = not mass > 1e-20
        if underflowed:
            shift, mass = low, self.weigh(losses, low, rate, prior, unnormalized)
        level = shift - low - np.log(mass) / rate
        stability = linear_loss - low - (level - scalars.level)
        next_rate = close_round(self.schedule, scalars, rate, stability, hint_error)
        if next_rate != rate:
            mass = self.weigh(losses, low, next_rate, prior, unnormalized)
            level = -np.log(mass) / next_rate
        scalars.lead += old_low
        scalars.low, scalars.level, scalars.mass = low, level, mass
        if underflowed or next_rate != rate:
            stats = self.scan_row(upcoming)
        return (OK if np.isfinite(stability) else OVERFLOW), stats

    def weigh(self, losses: Array, low: float, rate: float, prior: Array, out: Array) -> float:
        """Write the weights, not yet normalized, and return their sum."""
        masses = splat(0.0)
        for i in range(0, len(out), WIDTH):
            weights = load(prior, i) * discount(load(losses, i) - low, rate)
            store(out, i, weights)
            masses += weights
        return sum_of(masses)

    def finalize(self, sums: Sums) -> None:
        vectors.scale(1.0 / self.scalars[0].mass, self.unnormalized, self.weights)
        for i in range(0, len(self.cumulative_loss), WIDTH):
            store(sums.gradients, i, load(self.cumulative_loss, i) + self.scalars[0].lead)

    def apply_hint(self, hint: Array) -> int:
        scalars, out = self.scalars[0], self.unnormalized
        scalars.hinted = 1.0
        if scalars.rate < np.inf or self.schedule.kind == ADAHEDGE:
            vectors.copy(hint, self.hint)
            vectors.add_scaled(self.cumulative_loss, 1.0, hint, out)
            scalars.mass = self.weigh(out, vectors.smallest(out), scalars.rate, self.prior, out)
        return OK

    def share(self, awake: Array, out: Array) -> None:
        if restrict(self.unnormalized, awake, out) > 1e-200:
            return
        # The leaders sleep, and the others' weights have underflowed.
        low = np.inf
        for i in range(len(out)):
            out[i] = self.prior[i] * awake[i]
            low = min(low, self.cumulative_loss[i]) if awake[i] > 0.0 else low
        vectors.scale(1.0 / self.weigh(self.cumulative_loss, low, self.scalars[0].rate, out, out), out, out)


class FusedEGRule(MirrorRule):
    """The rule. Stabilized OMD, and plain OMD at a constant rate, make the same decisions.

    "raw" holds the unnormalized weights, and "lag" the cumulative losses less "lead".
    """

    scalars = EGScalars

    @property
    def max_divergence(self) -> float:
        return float(-np.log(self.anchor.min()))

    def natural_scale(self) -> float:
        return self.max_divergence if isinstance(self.rate, AdaHedge) else super().natural_scale()

    def arrays(self) -> Shapes:
        return dict.fromkeys(("raw", "lag", "hint"), (self.domain.d,))

    def initialize(self, state: StateBuffer) -> None:
        super().initialize(state)
        state["raw"], state["mass"] = self.anchor, 1.0

    def struct(self, state: StateBuffer) -> FusedEGStruct:
        prior = aligned(self.domain.d, zeroed=False)
        prior[:] = self.anchor
        return FusedEGStruct(
            self.schedule,
            as_record(state.scalars, EGScalars),
            state["weights"],
            state["raw"],
            state["lag"],
            state["hint"],
            prior,
            int(prior.min() < prior.max()),
        )

    def dual(self, state: StateBuffer) -> Array:
        total = state["lag"] + state["hint"]
        # AdaHedge's rate may be infinite, and then only differences from the leader mean anything.
        total += -total.min() if self.schedule.kind == ADAHEDGE else state.number("lead")
        return self.anchor_link - np.where(total != 0, state.number("rate"), 0.0) * total

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        if self.schedule.kind != ADAHEDGE:
            return super().bound(state, comparator)
        # δ is measured at the point played, so this holds with hints too.
        stability = state.number("stability")
        return stability + (stability if comparator is None else self.distance_cost(state, comparator))
