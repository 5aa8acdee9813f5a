"""ML-Poly (Gaillard, Stoltz and van Erven, 2014), made scale-free.

With r = ⟨g, w⟩ − g a round's regret against each expert, R = Σr, S = Σr², and B the largest |r| so far,

    η = 1/(B² + S),    w ∝ η·max(R, 0),    R_i ≤ √(C·(B² + S_i)),  where C = Σ_t Σ_j η_j r_j².

R and S are kept in units of B and B², so nothing overflows.
"""

from typing import NamedTuple

import numpy as np

from bregman import checks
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
from bregman.learners.base import Learner
from bregman.learners.row_stats import RowStats, scan_row, start_scan
from bregman.learners.rule import Rule, Sums, restrict, rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record

# Counts give exact ties, which rounding would break either way, and max(R, 0) would magnify the outcome.
# So a difference this small beside its terms is taken as 0.
TIE = 2.0**-42
_CANCELLED = 1e-9


class MLPolyScalars(Record):
    range: float
    """B."""
    cost: float
    """C."""
    mass: float
    """The sum of the unnormalized weights."""


@jitable
def regrets(g: Array, i: int, linear_loss: float) -> Lanes:
    """The round's regret against the experts from ``i`` on."""
    return _regrets(g, i, 1.0, linear_loss, TIE * abs(linear_loss))


@jitable
def _regrets(x: Array, i: int, slope: float, linear_loss: float, tie: float) -> Lanes:
    return where(inside(x, i), _unless_tied(linear_loss - slope * load(x, i), tie), 0.0)


@jitable
def _unless_tied(r: Lanes, tie: float) -> Lanes:
    return where(abs(r) > tie, r, 0.0)


@rule_struct
class MLPolyStruct(NamedTuple):
    """The update is fused with the scan of the next row."""

    scalars: Ref[MLPolyScalars]
    weights: Array
    unnormalized: Array
    regret: Array
    rates: Array

    def scan_row(self, x: Array) -> RowStats:
        return scan_row(x, self.unnormalized, self.scalars[0].mass)

    def update(
        self, x: Array, slope: float, linear_loss: float, stats: RowStats, upcoming: Array, sums: Sums
    ) -> tuple[int, RowStats]:
        scalars, unnormalized, totals, rates = self.scalars[0], self.unnormalized, self.regret, self.rates
        size = max(abs(linear_loss - slope * stats.low), abs(linear_loss - slope * stats.high))
        tie = max(TIE * abs(slope) * stats.size(), 1e-300)
        widened = size > max(scalars.range, tie)
        if widened:
            self.widen(x, slope, linear_loss, tie, size)

        unit, first = 1.0 / max(scalars.range, 1e-300), x[0]
        costs, masses, scan = splat(0.0), splat(0.0), start_scan(upcoming)
        same_length(x, (unnormalized, totals, rates, upcoming))
        for i in range(0, len(x), WIDTH):
            # Past the end the rates are 0, so any finite regret will do there.
            r = _unless_tied(linear_loss - slope * load_or(x, i, first), tie) * unit
            total, rate = load(totals, i) + r, load(rates, i)
            total = where(abs(total) <= _CANCELLED * abs(r), 0.0, total)
            cost = rate * r * r
            rate = rate / (1.0 + cost)
            weights = rate * maximum(total, 0.0)
            scan = scan.add(upcoming, i, weights)
            store(totals, i, total)
            store(rates, i, rate)
            store(unnormalized, i, weights)
            costs, masses = costs + cost, masses + weights
        scalars.cost += 0.0 if widened else sum_of(costs)
        scalars.mass = mass = sum_of(masses)
        status = OK if size < np.inf else OVERFLOW
        if mass > 1e-300:
            return status, scan.finish(mass)
        vectors.fill(unnormalized, 1.0)
        scalars.mass = len(unnormalized)
        return status, self.scan_row(upcoming)

    def widen(self, x: Array, slope: float, linear_loss: float, tie: float, size: float) -> None:
        """Raise B to ``size``. The round is charged at the old rates, or the new ones if it is the first."""
        old = self.scalars[0].range
        shrink, unit, costs = old / size, 1.0 / (old if old > 0.0 else size), splat(0.0)
        for i in range(0, len(x), WIDTH):
            r, rate = _regrets(x, i, slope, linear_loss, tie) * unit, load_or(self.rates, i, 1.0)
            costs += rate * r * r if old > 0.0 else r * r / (1.0 + r * r)
            store(self.regret, i, shrink * load(self.regret, i))
            store(self.rates, i, rate / (rate + shrink * shrink * (1.0 - rate)))
        self.scalars[0].cost += sum_of(costs)
        self.scalars[0].range = size

    def finalize(self, sums: Sums) -> None:
        for i in range(0, len(self.unnormalized), WIDTH):
            store(self.weights, i, load(self.unnormalized, i) / self.scalars[0].mass)
            store(
                sums.gradients, i, sums.totals[0].linear_loss - self.scalars[0].range * load(self.regret, i)
            )

    def share(self, awake: Array, out: Array) -> None:
        restrict(self.unnormalized, awake, out)


class MLPolyRule(Rule):
    """The rule. "raw" holds the unnormalized weights, "regret" R/B, and "rates" ηB² = 1/(1 + S/B²)."""

    scalars = MLPolyScalars

    def __init__(self, d: int) -> None:
        self.domain = Simplex(d)

    def arrays(self) -> Shapes:
        return dict.fromkeys(("raw", "regret", "rates"), (self.domain.d,))

    def initialize(self, state: StateBuffer) -> None:
        state["weights"], state["mass"] = 1 / self.domain.d, self.domain.d
        state["raw"] = state["rates"] = 1.0

    def struct(self, state: StateBuffer) -> MLPolyStruct:
        return MLPolyStruct(
            as_record(state.scalars, MLPolyScalars),
            state["weights"],
            state["raw"],
            state["regret"],
            state["rates"],
        )

    def dual(self, state: StateBuffer) -> Array:
        return state["rates"] * state["regret"] / (state.number("range") or 1.0)

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        each = expert_bounds(state.scalars, state["rates"])
        return float(each.max() if comparator is None else comparator @ each)


def expert_bounds(scalars: Array, rates: Array) -> Array:
    """The bound on the regret against each expert, for one state or for many along the leading axes."""
    size, cost = (scalars[..., MLPolyScalars.offset(name), None] for name in ("range", "cost"))
    return np.asarray(size * np.sqrt(cost / rates))


class MLPoly(Learner):
    """ML-Poly over ``d`` experts (Gaillard, Stoltz and van Erven, 2014).

    Each expert's weight is proportional to the positive part of the regret against it, at a rate of its own.
    There is nothing to tune, and the weights do not depend on the scale of the losses.

    Parameters
    ----------
    d : int
        The number of experts.
    """

    def __init__(self, d: int) -> None:
        d = checks.count(d, "d")
        super().__init__(MLPolyRule(d), d=d)
