"""The default method, which has nothing to tune.

Five members run side by side, each learning at its own prediction: ML-Poly with a long, a medium and a short
memory, the mean and the median. Another ML-Poly mixes them. So the prediction is always a convex mix of the
forecasts, and its regret is at most the top rule's against the long memory plus that member's own.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, part, vectors
from bregman.compiled.lanes import splat
from bregman.compiled.status import OK
from bregman.domains import Simplex
from bregman.forecasts.methods.base import (
    LATE,
    SLEPT,
    WILD_FORECAST,
    WILD_OUTCOME,
    Fields,
    Method,
    awake_dot,
    book_regret,
    mark_awake,
    slope_at,
    stand_in,
)
from bregman.forecasts.methods.guard import Guard
from bregman.forecasts.methods.joining import admit_to_mlpoly
from bregman.forecasts.methods.median import add_median_weights, middles, remember_median
from bregman.losses import LossPart
from bregman.rules.base import Sums, restrict
from bregman.rules.memory import Memory, aligned
from bregman.rules.mlpoly import MASS, RANGE, MLPolyPart, MLPolyRule, expert_bounds
from bregman.rules.sight import Sight, look_at

FORGETTING = (1.0, 0.99, 0.9)
POOL = len(FORGETTING)
# A row's note starts with the members' predictions.
MEAN, MEDIAN, LOWER, UPPER, CENTER, LIMIT, _NOTE_WIDTH = range(POOL, POOL + 7)
MEMBERS = MEDIAN + 1


@part
class Stack(NamedTuple):
    """The states of several ML-Poly rules, one to a row."""

    scalars: Array
    raw: Array
    regret: Array
    rates: Array

    def member(self, k: int, forgetting: float) -> MLPolyPart:
        return MLPolyPart(
            forgetting, self.scalars[k], self.raw[k], self.raw[k], self.regret[k], self.rates[k]
        )


@jitable
def _range(x: Array) -> tuple[float, float]:
    return vectors.smallest(x), vectors.largest(x)


@part
class AutoPart(NamedTuple):
    pool: Stack
    top: Stack
    guard: Guard
    sums: Sums
    excess: Array
    recent: Array
    kept: Array
    awake: Array
    scratch: Array

    def look(self, x: Array) -> Sight:
        return look_at(x, self.recent, 1.0)

    def predict(self, x: Array, sight: Sight, note: Array, weights: Array) -> tuple[float, int]:
        everyone = count = mark_awake(x, self.awake)
        if count == 0.0:
            return np.nan, 0
        lower, upper = middles(x, int(count), self.scratch)
        low, high = sight.low, sight.high
        note[CENTER], note[LIMIT] = self.guard.fence(x, int(count), lower, upper, (low, high), self.scratch)
        if note[LIMIT] < np.inf:
            self.guard.screen(x, note[CENTER], note[LIMIT], self.kept)
            x, count = self.kept, mark_awake(self.kept, self.awake)
            lower, upper = middles(x, int(count), self.scratch)
            low, high = _range(x)

        note[LOWER], note[UPPER], note[MEDIAN] = lower, upper, 0.5 * lower + 0.5 * upper
        note[MEAN] = awake_dot(self.awake, x)[0] / count
        for k in range(POOL):
            total, mass = awake_dot(self.pool.raw[k], x)
            note[k] = total / mass if mass > 1e-300 else note[MEAN]
        if len(weights):
            self.blend(weights)
            add_median_weights(x, lower, upper, 1.0, self.share(MEDIAN), weights)
        p = 0.0
        for k in range(MEMBERS):
            p += self.top.raw[0, k] * note[k]
        return min(max(p / self.top.scalars[0, MASS], low), high), WILD_FORECAST if count < everyone else 0

    def share(self, k: int) -> float:
        return float(self.top.raw[0, k] / self.top.scalars[0, MASS])

    def blend(self, out: Array) -> None:
        """The weights that every member but the median gives to those who are awake."""
        vectors.scale(self.share(MEAN) / vectors.total(self.awake), self.awake, out)
        for k in range(POOL):
            restrict(self.pool.raw[k], self.awake, self.scratch)
            vectors.add_scaled(out, self.share(k), self.scratch, out)

    def learn(
        self, x: Array, sight: Sight, p: float, y: float, loss: LossPart, note: Array, upcoming: Array
    ) -> tuple[int, int, Sight]:
        slope = slope_at(loss, p, y, sight.size())
        book_regret(self.sums, x, p, slope)
        low, high = sight.low, sight.high
        if note[LIMIT] < np.inf:
            self.guard.screen(x, note[CENTER], note[LIMIT], self.kept)
            x = self.kept
            low, high = _range(x)
        remember_median(x, note[LOWER], note[UPPER], self.recent)
        trusted = self.guard.outcome(
            y, p, (sight.low, sight.high), max(high - note[MEDIAN], note[MEDIAN] - low)
        )
        span = Sight(p, low, high, splat(0.0))

        status, slopes = OK, 0.0
        for k in range(POOL + 1):
            if k < POOL:
                rule, forecasts, own = self.pool.member(k, FORGETTING[k]), self.scratch, note[k]
                stand_in(x, own, forecasts)
            else:
                rule, forecasts, own = self.top.member(0, 1.0), note[:MEMBERS], p
                span = look_at(forecasts, forecasts, 1.0)
            own_slope = slope_at(loss, own, trusted, max(abs(low), abs(high)))
            status = max(
                status, rule.follow(forecasts, own_slope, own_slope * own, span, forecasts, self.sums)[0]
            )
            slopes += abs(own_slope) if k in (0, POOL) else 0.0
        if trusted != y or note[LIMIT] < np.inf:
            # The two rules' bounds cover what they were fed. Take that back, and charge the round in full.
            self.excess[0] += slopes * (high - low) + max(slope * (p - sight.low), slope * (p - sight.high))
        return status, WILD_OUTCOME if trusted != y else 0, self.look(upcoming)

    def settle(self, weights: Array) -> None:
        vectors.fill(self.awake, 1.0)
        self.blend(weights)
        restrict(self.recent, self.awake, self.scratch)
        vectors.add_scaled(weights, self.share(MEDIAN), self.scratch, weights)


class Auto(Method):
    """The method. ``clips`` says whether the loss's slope grows with the error, so that outcomes need guarding."""

    note_width = _NOTE_WIDTH

    def __init__(self, d: int, *, guard: bool, clips: bool) -> None:
        self.domain, self.guard, self.clips = Simplex(d), guard, clips

    def memory(self) -> Memory:
        arrays = {**self.common_arrays(), "guard": (5,), "recent": (self.domain.d,)}
        starts = {}
        for stack, rows, d in ("pool", POOL, self.domain.d), ("top", 1, MEMBERS):
            fresh = MLPolyRule(d).memory()
            for name in Stack._fields:
                start = starts[f"{stack}_{name}"] = fresh.scalars if name == "scalars" else fresh[name]
                arrays[f"{stack}_{name}"] = (rows, len(start))
        memory = Memory(("excess",), arrays)
        for name, start in starts.items():
            memory[name] = start
        return memory

    def part(self, memory: Memory) -> AutoPart:
        d = self.domain.d
        return AutoPart(
            _stack(memory.fields, "pool"),
            _stack(memory.fields, "top"),
            Guard(self.guard, self.guard and self.clips, memory["guard"]),
            self.sums(memory),
            memory.scalars,
            memory["recent"],
            aligned(d),
            aligned(d),
            aligned(d),
        )

    def regret(self, memory: Memory) -> float:
        if self.obstacle(memory["marks"]):
            return super().regret(memory)
        # Both are at least the true regret, and the bound covers the second.
        pool, top = _stack(memory.fields, "pool"), _stack(memory.fields, "top")
        chained = top.scalars[0, RANGE] * top.regret[0, 0] + pool.scalars[0, RANGE] * pool.regret[0].max()
        return min(super().regret(memory), float(chained) + memory.number("excess"))

    def obstacle(self, marks: Array) -> str:
        if marks[LATE]:
            return "outcomes came late, and then only FTRL (eg, adahedge) keeps one"
        return "forecasters slept, and then auto has none; mlpoly has" if marks[SLEPT] else ""

    def bound(self, memory: Memory) -> float:
        pool, top = _stack(memory.fields, "pool"), _stack(memory.fields, "top")
        chained = (
            expert_bounds(top.scalars[0], top.rates[0])[0]
            + expert_bounds(pool.scalars[0], pool.rates[0]).max()
        )
        return float(chained) + memory.number("excess")

    def admit(self, fields: Fields, old: int) -> None:
        super().admit(fields, old)
        pool = _stack(fields, "pool")
        admit_to_mlpoly(pool.regret, pool.raw, pool.scalars[..., MASS], old)


def _stack(fields: Fields, stack: str) -> Stack:
    return Stack(*(fields[f"{stack}_{name}"] for name in Stack._fields))
