"""Exponentiated gradient: the fast path of FTRL with entropy on the plain simplex, at any rate.

Read ``ftrl`` first: this file plays the same decisions, and is tested against it. Here the three steps and the next
row's prediction are fused into one pass of vector instructions.

The weights are w ∝ a·exp(−ηΣg), and δ is ⟨g, w⟩ less the change in the soft minimum of Σg. So the certificate comes
from the normalizer that a round computes anyway, and AdaHedge, which sets η from Σδ, may start at η = ∞.
"""

from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, kernel, vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import (
    WIDTH,
    Lanes,
    load,
    load_or,
    min_of,
    minimum,
    same_length,
    splat,
    stir,
    store,
    sum_of,
    where,
)
from bregman.compiled.status import OK, OVERFLOW
from bregman.learners.data import RunData
from bregman.learners.loop import LoopBuffers
from bregman.learners.mirror_rule import MirrorRule, MirrorScalars, close_round, open_round
from bregman.learners.row_stats import RowStats, scan_row, start_scan
from bregman.learners.rule import Sums, restrict, rule_struct
from bregman.learners.state import Ref, Shapes, StateBuffer, as_record
from bregman.losses import LossStruct
from bregman.rates import ADAHEDGE, AdaHedge, Schedule

# Below this sum of weights, they are worked out again from the least cumulative loss.
_UNDERFLOW = 1e-20
# From this many numbers on, a run repays the compiling of a loop of its own.
_LONG_RUN = 100_000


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
    return vectors.exp2(_exponent(lag, rate))


@jitable
def _exponent(lag: Lanes, rate: float) -> Lanes:
    return where(lag > 0.0, -vectors.LOG2_E * rate * lag, 0.0)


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

        underflowed = not mass > _UNDERFLOW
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


@kernel
def _long_run(
    rule: FusedEGStruct,
    loss: LossStruct,
    X: Array,
    y: Array,
    buffers: LoopBuffers,
    record: Array,
    coefficients: tuple[float, ...],
) -> bool:
    """``loop.play`` with ``update`` written into it, for a uniform prior, a constant rate and no hints.

    It plays the same decisions to the bit. No weight is stored before the end, and the scalars and the last block of
    the cumulative losses stay in registers. At a constant rate Σδ telescopes, so one logarithm serves all rounds.
    On underflow or failure it gives up, with the state unchanged.
    """
    scalars, totals, losses, last = rule.scalars[0], buffers.sums.totals[0], buffers.sums.latest, len(X) - 1
    rate, prior, whole = scalars.rate, rule.prior[0], len(losses) // WIDTH * WIDTH
    vectors.copy(rule.cumulative_loss, losses)
    rest, lead, low, shift, mass = load_or(losses, whole, np.inf), scalars.lead, scalars.low, 0.0, 1.0
    linear_loss, hint_error, excess = totals.linear_loss, scalars.hint_error, 0.0
    digest, stats = splat(0.0), rule.scan_row(X[0])
    for t in range(len(X)):
        x, upcoming, p = X[t], X[min(t + 1, last)], stats.prediction
        value, slope = loss.value(p, y[t]), loss.slope(p, y[t])
        shift, size = min(slope * stats.low, slope * stats.high), abs(slope) * stats.size()
        digest = stir(stir(digest, stats.checksum), splat(y[t]))
        lows, masses, scan, i = splat(np.inf), splat(0.0), start_scan(upcoming), 0
        same_length(x, (losses, upcoming))
        while i + WIDTH <= len(x):
            block = load(losses, i) - low + slope * load(x, i)
            store(losses, i, block)
            weights = prior * vectors.exp2_with(_exponent(block - shift, rate), coefficients)
            scan, lows, masses = scan.add(upcoming, i, weights), minimum(block, lows), masses + weights
            i += WIDTH
        if i < len(x):
            rest = rest - low + slope * load(x, i)
            weights = prior * vectors.exp2_with(_exponent(rest - shift, rate), coefficients)
            scan, lows, masses = scan.add(upcoming, i, weights), minimum(rest, lows), masses + weights
        lead, low, mass = lead + low, min_of(lows), sum_of(masses)
        stats = scan.finish(mass)
        if not (mass > _UNDERFLOW and np.isfinite(value + y[t])):
            return False
        record[0, t], record[1, t], paid = p, value, slope * p
        linear_loss, excess, hint_error = (
            linear_loss + paid,
            excess + (paid - low),
            hint_error + rate * size * size,
        )

    store(losses, whole, rest)
    level = shift - low - np.log(mass) / rate
    if not np.isfinite(linear_loss + excess + level + (abs(lead) + vectors.max_norm(losses))):
        return False
    close_round(rule.schedule, scalars, rate, excess - (level - scalars.level), 0.0)
    scalars.rounds, totals.rounds = scalars.rounds + len(X), totals.rounds + len(X)
    scalars.lead, scalars.low, scalars.level, scalars.mass = lead, low, level, mass
    scalars.hint_error, totals.linear_loss = hint_error, linear_loss
    vectors.copy(losses, rule.cumulative_loss)
    rule.weigh(losses, shift, rate, rule.prior, rule.unnormalized)
    rule.finalize(buffers.sums)
    store(buffers.digest, 0, digest)
    return True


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
        prior, varied = self.anchor, self.anchor.min() < self.anchor.max()
        if varied or not prior.flags.writeable:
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
            int(varied),
        )

    def fast_run(self, state: StateBuffer, struct: Any, data: RunData, buffers: Any, record: Array) -> bool:
        plain = data.hints is None and not (data.l2 or struct.varied or state.number("hinted"))
        if data.X.size < _LONG_RUN or not plain or not isinstance(self.rate, float):
            return False
        return _long_run(struct, data.loss, data.X, data.y, buffers, record, vectors.EXP2_COEFFICIENTS)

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
