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
    min_of,
    minimum,
    same_length,
    splat,
    store,
    sum_of,
    where,
)
from bregman.compiled.status import OK, OVERFLOW
from bregman.rates import ADAHEDGE, AdaHedge, Schedule
from bregman.rules import mirror
from bregman.rules.base import Sums, restrict, rule_struct
from bregman.rules.memory import Memory, Shapes, aligned
from bregman.rules.mirror import HINTED, RATE, MirrorRule, close_round, open_round
from bregman.rules.sight import Sight, look_at, start_scan

LEAD, LOW, LEVEL, MASS = range(len(mirror.SCALARS), len(mirror.SCALARS) + 4)


@jitable
def discount(lag: Lanes, rate: float) -> Lanes:
    """exp(−rate·lag) for lag ≥ 0. A leader keeps its weight even at an infinite rate."""
    return vectors.exp2(where(lag > 0.0, -vectors.LOG2_E * rate * lag, 0.0))


@rule_struct
class HedgePart(NamedTuple):
    """Σg is LEAD + ``lag``. The least lag, LOW, moves into LEAD each round, so the leaders' lags stay exact.

    ``raw`` holds the weights times MASS, and LEVEL is the soft minimum of the lags less LOW.
    ``varied`` is 0 for a uniform ``prior``, whose first block then stands for all and spares the cache.
    """

    schedule: Schedule
    scalars: Array
    weights: Array
    raw: Array
    lag: Array
    hint: Array
    prior: Array
    varied: int

    def look(self, x: Array) -> Sight:
        return look_at(x, self.raw, self.scalars[MASS])

    def follow(
        self, x: Array, slope: float, paid: float, sight: Sight, upcoming: Array, sums: Sums
    ) -> tuple[int, Sight]:
        scalars, raw, lags, prior = self.scalars, self.raw, self.lag, self.prior
        miss = size = abs(slope) * sight.size()
        if scalars[HINTED]:
            vectors.add_scaled(self.hint, -slope, x, self.hint)
            miss = vectors.max_norm(self.hint)
            vectors.fill(self.hint, 0.0)
        rate = open_round(self.schedule, scalars, size, False)

        # The least gradient stands in for the least lag, which is not known until the pass is over.
        old_low, shift = scalars[LOW], min(slope * sight.low, slope * sight.high)
        lows, masses, scan = splat(np.inf), splat(0.0), start_scan(upcoming)
        same_length(x, (raw, lags, prior, upcoming))
        for i in range(0, len(x), WIDTH):
            lag = load_or(lags, i, np.inf) - old_low + slope * load(x, i)
            weights = load(prior, i * self.varied) * discount(lag - shift, rate)
            scan = scan.add(upcoming, i, weights)
            store(lags, i, lag)
            store(raw, i, weights)
            lows, masses = minimum(lag, lows), masses + weights
        low, mass = min_of(lows), sum_of(masses)
        sight = scan.finish(mass)

        redone = not mass > 1e-20
        if redone:
            shift, mass = low, self.weigh(lags, low, rate, prior, raw)
        level = shift - low - np.log(mass) / rate
        stability = paid - low - (level - scalars[LEVEL])
        next_rate = close_round(self.schedule, scalars, rate, stability, miss)
        if next_rate != rate:
            mass = self.weigh(lags, low, next_rate, prior, raw)
            level = -np.log(mass) / next_rate
        scalars[LEAD] += old_low
        scalars[LOW], scalars[LEVEL], scalars[MASS] = low, level, mass
        if redone or next_rate != rate:
            sight = self.look(upcoming)
        return (OK if np.isfinite(stability) else OVERFLOW), sight

    def weigh(self, lag: Array, low: float, rate: float, prior: Array, out: Array) -> float:
        """Write the weights, not yet normalized, and return their sum."""
        masses = splat(0.0)
        for i in range(0, len(out), WIDTH):
            weights = load(prior, i) * discount(load(lag, i) - low, rate)
            store(out, i, weights)
            masses += weights
        return sum_of(masses)

    def settle(self, sums: Sums) -> None:
        vectors.scale(1.0 / self.scalars[MASS], self.raw, self.weights)
        for i in range(0, len(self.lag), WIDTH):
            store(sums.gradients, i, load(self.lag, i) + self.scalars[LEAD])

    def lean(self, hint: Array) -> int:
        raw, rate = self.raw, self.scalars[RATE]
        self.scalars[HINTED] = 1.0
        if rate < np.inf or self.schedule.kind == ADAHEDGE:
            vectors.copy(hint, self.hint)
            vectors.add_scaled(self.lag, 1.0, hint, raw)
            self.scalars[MASS] = self.weigh(raw, vectors.smallest(raw), rate, self.prior, raw)
            vectors.scale(1.0 / self.scalars[MASS], raw, self.weights)
        return OK

    def share(self, awake: Array, out: Array) -> None:
        if restrict(self.raw, awake, out) > 1e-200:
            return
        # The leaders sleep, and the others' weights have underflowed.
        low = np.inf
        for i in range(len(out)):
            out[i] = self.prior[i] * awake[i]
            low = min(low, self.lag[i]) if awake[i] > 0.0 else low
        vectors.scale(1.0 / self.weigh(self.lag, low, self.scalars[RATE], out, out), out, out)


class Hedge(MirrorRule):
    """The rule. Stabilized OMD, and plain OMD at a constant rate, make the same decisions."""

    scalars = (*mirror.SCALARS, "lead", "low", "level", "mass")

    @property
    def reach(self) -> float:
        return float(-np.log(self.anchor.min()))

    def natural_scale(self) -> float:
        return self.reach if isinstance(self.rate, AdaHedge) else super().natural_scale()

    def arrays(self) -> Shapes:
        return dict.fromkeys(("raw", "lag", "hint"), (self.domain.d,))

    def begin(self, memory: Memory) -> None:
        super().begin(memory)
        memory["raw"], memory["mass"] = self.anchor, 1.0

    def struct(self, memory: Memory) -> HedgePart:
        prior = aligned(self.domain.d)
        prior[:] = self.anchor
        return HedgePart(
            self.schedule,
            memory.scalars,
            memory["weights"],
            memory["raw"],
            memory["lag"],
            memory["hint"],
            prior,
            int(prior.min() < prior.max()),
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
