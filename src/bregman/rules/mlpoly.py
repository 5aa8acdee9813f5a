"""ML-Poly (Gaillard, Stoltz and van Erven, 2014), made scale-free.

With r = ⟨g, w⟩ − g a round's regret against each expert, R = Σr, S = Σr², and B the largest |r| so far,

    η = 1/(B² + S),    w ∝ η·max(R, 0),    R_i ≤ √(C·(B² + S_i)),  where C = Σ_t Σ_j η_j r_j².

R and S are kept in units of B and B², so nothing overflows. Forgetting, which multiplies R by a factor
and S and B² by its square, then changes B alone.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jitable, vectors
from bregman.compiled.lanes import WIDTH, Lanes, load, load_or, max_of, maximum, splat, store, sum_of, where
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Simplex
from bregman.rules.base import Rule, rule_part
from bregman.rules.memory import Memory, Shapes

RANGE, COST = range(2)
# Counts give exact ties, which rounding would break either way, and max(R, 0) would magnify the outcome.
# So a difference this small beside its terms is taken as 0.
TIE = 2.0**-45
_CANCELLED = 1e-9


@jitable
def regrets(g: Array, i: int, paid: float) -> Lanes:
    """The round's regret against the experts from ``i`` on."""
    r = paid - load_or(g, i, paid)
    return where(abs(r) <= TIE * abs(paid), 0.0, r)


@rule_part
class MLPolyPart(NamedTuple):
    forgetting: float
    scalars: Array
    weights: Array
    regret: Array
    rates: Array

    def step(self, g: Array, paid: float) -> int:
        sizes = splat(0.0)
        for i in range(0, len(g), WIDTH):
            sizes = maximum(abs(regrets(g, i, paid)), sizes)
        size = max_of(sizes)
        self.scalars[RANGE] *= self.forgetting
        if size < 1e-300:
            return OK
        widened = size > self.scalars[RANGE]
        if widened:
            self.widen(g, paid, size)

        unit = 1.0 / self.scalars[RANGE]
        costs, masses = splat(0.0), splat(0.0)
        for i in range(0, len(g), WIDTH):
            r = regrets(g, i, paid) * unit
            total, rate = load(self.regret, i) + r, load(self.rates, i)
            total = where(abs(total) <= _CANCELLED * abs(r), 0.0, total)
            cost = rate * r * r
            rate = rate / (1.0 + cost)
            weights = rate * maximum(total, 0.0)
            store(self.regret, i, total)
            store(self.rates, i, rate)
            store(self.weights, i, weights)
            costs += cost
            masses += weights
        if not widened:
            self.scalars[COST] += sum_of(costs)
        mass = sum_of(masses)
        if mass > 1e-300:
            vectors.scale(1.0 / mass, self.weights, self.weights)
        else:
            vectors.fill(self.weights, 1.0 / len(g))
        return OK if size < np.inf else OVERFLOW

    def widen(self, g: Array, paid: float, size: float) -> None:
        """Raise B to ``size``. The round is charged at the old rates, or the new ones if it is the first."""
        old = self.scalars[RANGE]
        shrink, costs = old / size, splat(0.0)
        for i in range(0, len(g), WIDTH):
            r, rate = regrets(g, i, paid) / (old if old > 0.0 else size), load_or(self.rates, i, 1.0)
            costs += rate * r * r if old > 0.0 else r * r / (1.0 + r * r)
            store(self.regret, i, shrink * load(self.regret, i))
            store(self.rates, i, rate / (rate + shrink * shrink * (1.0 - rate)))
        self.scalars[COST] += sum_of(costs)
        self.scalars[RANGE] = size


class MLPolyRule(Rule):
    """The rule. "rates" holds ηB² = 1/(1 + S/B²). The bound is for a forgetting factor of 1."""

    scalars = ("range", "cost")

    def __init__(self, d: int, forgetting: float = 1.0) -> None:
        self.domain, self.forgetting = Simplex(d), forgetting

    def arrays(self) -> Shapes:
        return dict.fromkeys(("regret", "rates"), (self.domain.d,))

    def begin(self, memory: Memory) -> None:
        memory["weights"], memory["rates"] = 1 / self.domain.d, 1.0

    def part(self, memory: Memory) -> MLPolyPart:
        return MLPolyPart(
            self.forgetting, memory.scalars, memory["weights"], memory["regret"], memory["rates"]
        )

    def dual(self, memory: Memory) -> Array:
        return memory["rates"] * memory["regret"] / (memory.number("range") or 1.0)

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        if self.forgetting != 1:
            return np.inf
        each = memory.number("range") * np.sqrt(memory.number("cost") / memory["rates"])
        return float(each.max() if comparator is None else comparator @ each)
