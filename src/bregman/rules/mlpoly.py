"""ML-Poly (Gaillard, Stoltz and van Erven, 2014), made scale-free.

With r = ⟨g, w⟩ − g a round's regret against each expert, R = Σr, S = Σr², and B the largest |r| so far,

    η = 1/(B² + S),    w ∝ η·max(R, 0),    R_i ≤ √(C·(B² + S_i)),  where C = Σ_t Σ_j η_j r_j².

R and S are kept in units of B and B², so nothing overflows.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, vectors
from bregman.compiled.lanes import (
    WIDTH,
    Lanes,
    inside,
    load,
    load_or,
    maximum,
    same_length,
    splat,
    store,
    sum_of,
    where,
)
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Simplex
from bregman.rules.base import PAID, Rule, Sums, restrict, rule_struct
from bregman.rules.memory import Memory, Shapes
from bregman.rules.sight import Sight, look_at, start_scan

RANGE, COST, MASS = range(3)
# Counts give exact ties, which rounding would break either way, and max(R, 0) would magnify the outcome.
# So a difference this small beside its terms is taken as 0.
TIE = 2.0**-42
_CANCELLED = 1e-9


@jitable
def regrets(g: Array, i: int, paid: float) -> Lanes:
    """The round's regret against the experts from ``i`` on."""
    return _regrets(g, i, 1.0, paid, TIE * abs(paid))


@jitable
def _regrets(x: Array, i: int, slope: float, paid: float, tie: float) -> Lanes:
    return where(inside(x, i), _unless_tied(paid - slope * load(x, i), tie), 0.0)


@jitable
def _unless_tied(r: Lanes, tie: float) -> Lanes:
    return where(abs(r) > tie, r, 0.0)


@rule_struct
class MLPolyPart(NamedTuple):
    """``raw`` holds the weights times MASS."""

    scalars: Array
    weights: Array
    raw: Array
    regret: Array
    rates: Array

    def look(self, x: Array) -> Sight:
        return look_at(x, self.raw, self.scalars[MASS])

    def follow(
        self, x: Array, slope: float, paid: float, sight: Sight, upcoming: Array, sums: Sums
    ) -> tuple[int, Sight]:
        scalars, raw, totals, rates = self.scalars, self.raw, self.regret, self.rates
        size = max(abs(paid - slope * sight.low), abs(paid - slope * sight.high))
        tie = max(TIE * abs(slope) * sight.size(), 1e-300)
        widened = size > max(scalars[RANGE], tie)
        if widened:
            self.widen(x, slope, paid, tie, size)

        unit, first = 1.0 / max(scalars[RANGE], 1e-300), x[0]
        costs, masses, scan = splat(0.0), splat(0.0), start_scan(upcoming)
        same_length(x, (raw, totals, rates, upcoming))
        for i in range(0, len(x), WIDTH):
            # Past the end the rates are 0, so any finite regret will do there.
            r = _unless_tied(paid - slope * load_or(x, i, first), tie) * unit
            total, rate = load(totals, i) + r, load(rates, i)
            total = where(abs(total) <= _CANCELLED * abs(r), 0.0, total)
            cost = rate * r * r
            rate = rate / (1.0 + cost)
            weights = rate * maximum(total, 0.0)
            scan = scan.add(upcoming, i, weights)
            store(totals, i, total)
            store(rates, i, rate)
            store(raw, i, weights)
            costs, masses = costs + cost, masses + weights
        scalars[COST] += 0.0 if widened else sum_of(costs)
        scalars[MASS] = mass = sum_of(masses)
        status = OK if size < np.inf else OVERFLOW
        if mass > 1e-300:
            return status, scan.finish(mass)
        vectors.fill(raw, 1.0)
        scalars[MASS] = len(raw)
        return status, self.look(upcoming)

    def widen(self, x: Array, slope: float, paid: float, tie: float, size: float) -> None:
        """Raise B to ``size``. The round is charged at the old rates, or the new ones if it is the first."""
        old = self.scalars[RANGE]
        shrink, unit, costs = old / size, 1.0 / (old if old > 0.0 else size), splat(0.0)
        for i in range(0, len(x), WIDTH):
            r, rate = _regrets(x, i, slope, paid, tie) * unit, load_or(self.rates, i, 1.0)
            costs += rate * r * r if old > 0.0 else r * r / (1.0 + r * r)
            store(self.regret, i, shrink * load(self.regret, i))
            store(self.rates, i, rate / (rate + shrink * shrink * (1.0 - rate)))
        self.scalars[COST] += sum_of(costs)
        self.scalars[RANGE] = size

    def settle(self, sums: Sums) -> None:
        for i in range(0, len(self.raw), WIDTH):
            store(self.weights, i, load(self.raw, i) / self.scalars[MASS])
            store(sums.gradients, i, sums.ledger[PAID] - self.scalars[RANGE] * load(self.regret, i))

    def share(self, awake: Array, out: Array) -> None:
        restrict(self.raw, awake, out)


class MLPolyRule(Rule):
    """The rule. "rates" holds ηB² = 1/(1 + S/B²)."""

    scalars = ("range", "cost", "mass")

    def __init__(self, d: int) -> None:
        self.domain = Simplex(d)

    def arrays(self) -> Shapes:
        return dict.fromkeys(("raw", "regret", "rates"), (self.domain.d,))

    def begin(self, memory: Memory) -> None:
        memory["weights"], memory["mass"] = 1 / self.domain.d, self.domain.d
        memory["raw"] = memory["rates"] = 1.0

    def struct(self, memory: Memory) -> MLPolyPart:
        return MLPolyPart(
            memory.scalars,
            memory["weights"],
            memory["raw"],
            memory["regret"],
            memory["rates"],
        )

    def dual(self, memory: Memory) -> Array:
        return memory["rates"] * memory["regret"] / (memory.number("range") or 1.0)

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        each = expert_bounds(memory.scalars, memory["rates"])
        return float(each.max() if comparator is None else comparator @ each)


def expert_bounds(scalars: Array, rates: Array) -> Array:
    """The bound on the regret against each expert."""
    return float(scalars[RANGE]) * np.sqrt(float(scalars[COST]) / rates)
