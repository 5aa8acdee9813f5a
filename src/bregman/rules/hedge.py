"""Exponentiated gradient: FTRL with entropy on the plain simplex, at any rate.

Here w ∝ a·exp(−ηΣg), and δ is ⟨g, w⟩ less the change in the soft minimum of Σg. So the certificate comes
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
    max_of,
    maximum,
    min_of,
    minimum,
    splat,
    store,
    sum_of,
    where,
)
from bregman.compiled.status import OK, OVERFLOW
from bregman.rates import ADAHEDGE, AdaHedge, Schedule
from bregman.rules import mirror
from bregman.rules.base import restrict, rule_part
from bregman.rules.memory import Memory, Shapes, aligned
from bregman.rules.mirror import HINTED, RATE, MirrorRule, close_round, open_round

LEVEL, LEAD = len(mirror.SCALARS), len(mirror.SCALARS) + 1


@jitable
def discount(lag: Lanes, rate: float) -> Lanes:
    """exp(−rate·lag) for lag ≥ 0. A leader keeps its weight even at an infinite rate."""
    return vectors.exp(where(lag > 0.0, -rate * lag, 0.0))


@rule_part
class HedgePart(NamedTuple):
    """``lag`` is Σg less its least entry, so that it stays exact for the leaders however long the run."""

    schedule: Schedule
    scalars: Array
    weights: Array
    lag: Array
    hint: Array
    prior: Array

    def step(self, g: Array, paid: float) -> int:
        lows, sizes = splat(np.inf), splat(0.0)
        for i in range(0, len(g), WIDTH):
            gradient = load(g, i)
            lows = minimum(load_or(self.lag, i, np.inf) + gradient, lows)
            sizes = maximum(abs(gradient), sizes)
        low, size = min_of(lows), max_of(sizes)
        miss = size
        if self.scalars[HINTED]:
            vectors.add_scaled(g, -1.0, self.hint, self.hint)
            miss = vectors.max_norm(self.hint)
            vectors.fill(self.hint, 0.0)
        rate = open_round(self.schedule, self.scalars, size, False)

        masses = splat(0.0)
        for i in range(0, len(g), WIDTH):
            lag = load(self.lag, i) + load(g, i) - low
            weights = load(self.prior, i) * discount(lag, rate)
            store(self.lag, i, lag)
            store(self.weights, i, weights)
            masses += weights
        mass = sum_of(masses)
        level = np.log(mass)
        stability = paid - low + (level - self.scalars[LEVEL]) / rate
        next_rate = close_round(self.schedule, self.scalars, rate, stability, miss)
        if next_rate != rate:
            mass = self.weigh(self.lag, 0.0, self.prior, self.weights)
            level = np.log(mass)
        vectors.scale(1.0 / mass, self.weights, self.weights)
        self.scalars[LEVEL] = level
        self.scalars[LEAD] += low
        return OK if np.isfinite(stability) else OVERFLOW

    def weigh(self, lag: Array, low: float, prior: Array, out: Array) -> float:
        """Write the weights at the coming rate, not yet normalized, and return their sum."""
        masses, rate = splat(0.0), self.scalars[RATE]
        for i in range(0, len(out), WIDTH):
            weights = load(prior, i) * discount(load(lag, i) - low, rate)
            store(out, i, weights)
            masses += weights
        return sum_of(masses)

    def lean(self, hint: Array) -> int:
        self.scalars[HINTED] = 1.0
        if self.scalars[RATE] == np.inf and self.schedule.kind != ADAHEDGE:
            return OK
        vectors.copy(hint, self.hint)
        vectors.add_scaled(self.lag, 1.0, hint, self.weights)
        mass = self.weigh(self.weights, vectors.smallest(self.weights), self.prior, self.weights)
        vectors.scale(1.0 / mass, self.weights, self.weights)
        return OK

    def share(self, awake: Array, out: Array) -> None:
        if restrict(self.weights, awake, out) > 1e-200:
            return
        # The leaders sleep, and the others' weights have underflowed.
        low = np.inf
        for i in range(len(out)):
            out[i] = self.prior[i] * awake[i]
            low = min(low, self.lag[i]) if awake[i] > 0.0 else low
        vectors.scale(1.0 / self.weigh(self.lag, low, out, out), out, out)


class Hedge(MirrorRule):
    """The rule. Stabilized OMD, and plain OMD at a constant rate, make the same decisions."""

    scalars = (*mirror.SCALARS, "level", "lead")

    @property
    def reach(self) -> float:
        return float(-np.log(self.anchor.min()))

    def natural_scale(self) -> float:
        return self.reach if isinstance(self.rate, AdaHedge) else super().natural_scale()

    def arrays(self) -> Shapes:
        return dict.fromkeys(("lag", "hint"), (self.domain.d,))

    def part(self, memory: Memory) -> HedgePart:
        prior = aligned(self.domain.d)
        prior[:] = self.anchor
        return HedgePart(
            self.schedule, memory.scalars, memory["weights"], memory["lag"], memory["hint"], prior
        )

    def dual(self, memory: Memory) -> Array:
        total = memory["lag"] + memory["hint"]
        # AdaHedge's rate may be infinite, and then only differences from the leader mean anything.
        total += -total.min() if self.schedule.kind == ADAHEDGE else memory.number("lead")
        return self.anchor_link - np.where(total != 0, memory.number("rate"), 0.0) * total

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        if self.schedule.kind != ADAHEDGE:
            return super().bound(memory, comparator)
        # δ is measured at the point played, so this holds with hints too.
        stability = memory.number("stability")
        return stability + (stability if comparator is None else self.distance_cost(memory, comparator))
