"""Bernstein Online Aggregation (Wintenberger, 2017), made scale-free.

With r = ⟨g, w⟩ − g a round's regret against each of d experts, and B the largest |r| so far, a round
that raises the range from B to B′ is first shrunk to r̄ = rB/B′ (after Cutkosky, 2019). Then

    U += r̄ − ηr̄²,    Q += ηr̄²,    S += r̄²,    η′ = min(1/(2B′), √(ln(d)/S)),    K += mean(1 − η′/η),
    w ∝ η·exp(ηU),    Σr_i ≤ ln(Kd)/η_i + Q_i + B − B₀,  where K starts at 1 and B at B₀.

U, Q, S and η are kept in units of B, so nothing overflows.
"""

import math
from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.lanes import (
    WIDTH,
    inside,
    load,
    load_or,
    max_of,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    sum_of,
    where,
)
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Simplex
from bregman.learners.base import Learner
from bregman.learners.mlpoly import regrets
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record


class BOAScalars(Record):
    range: float
    """B."""
    cost: float
    """K."""


@rule_struct
class BOAStruct(NamedTuple):
    log_experts: float
    scalars: Ref[BOAScalars]
    weights: Array
    credit: Array
    penalty: Array
    squares: Array
    rates: Array
    everyone: Array

    def step(self, g: Array, linear_loss: float) -> int:
        sizes = splat(0.0)
        for i in range(0, len(g), WIDTH):
            sizes = maximum(abs(regrets(g, i, linear_loss)), sizes)
        size, old = max_of(sizes), self.scalars[0].range
        if size < 1e-300:
            return OK
        new = self.scalars[0].range = max(old, size)
        if old > 0.0:
            self.learn(g, linear_loss, 1.0 / new, old / new)
            self.share(self.everyone, self.weights)
        return OK if size < np.inf else OVERFLOW

    def learn(self, g: Array, linear_loss: float, unit: float, shrink: float) -> None:
        """Book the round in the old units, then change to the new ones."""
        costs = splat(0.0)
        for i in range(0, len(g), WIDTH):
            r, rate = regrets(g, i, linear_loss) * unit, load_or(self.rates, i, 0.5)
            penalty = rate * r * r
            squares = (load(self.squares, i) + r * r) * shrink * shrink
            next_rate = minimum(sqrt(self.log_experts / squares), 0.5)
            store(self.credit, i, (load(self.credit, i) + r - penalty) * shrink)
            store(self.penalty, i, (load(self.penalty, i) + penalty) * shrink)
            store(self.squares, i, squares)
            store(self.rates, i, next_rate)
            costs += where(inside(g, i), 1.0 - shrink * next_rate / rate, 0.0)
        self.scalars[0].cost += sum_of(costs) / len(g)

    def share(self, awake: Array, out: Array) -> None:
        # Exponents count from the best that is awake, so those weights cannot all underflow.
        tops, masses = splat(-np.inf), splat(0.0)
        for i in range(0, len(out), WIDTH):
            tops = maximum(
                where(load(awake, i) > 0.0, load(self.rates, i) * load(self.credit, i), -np.inf), tops
            )
        top = max_of(tops)
        for i in range(0, len(out), WIDTH):
            rate = load(self.rates, i)
            weights = load(awake, i) * rate * vectors.exp(minimum(rate * load(self.credit, i) - top, 0.0))
            store(out, i, weights)
            masses += weights
        vectors.scale(1.0 / sum_of(masses), out, out)


class BOARule(Rule):
    """The rule. "credit" holds U/B, "penalty" Q/B, "squares" S/B² and "rates" ηB."""

    scalars = BOAScalars

    def __init__(self, d: int, initial_range: float = 0.0) -> None:
        self.domain, self.initial_range = Simplex(d), initial_range

    def arrays(self) -> Shapes:
        return dict.fromkeys(("credit", "penalty", "squares", "rates"), (self.domain.d,))

    def initialize(self, state: StateBuffer) -> None:
        state["weights"], state["rates"] = 1 / self.domain.d, 0.5
        state["range"], state["cost"] = self.initial_range, 1.0

    def struct(self, state: StateBuffer) -> BOAStruct:
        d = self.domain.d
        arrays = (state[name] for name in ("weights", "credit", "penalty", "squares", "rates"))
        weights, credit, penalty, squares, rates = arrays
        return BOAStruct(
            math.log(max(d, 2)),
            as_record(state.scalars, BOAScalars),
            weights,
            credit,
            penalty,
            squares,
            rates,
            np.ones(d),
        )

    def dual(self, state: StateBuffer) -> Array:
        return np.log(state["rates"]) + state["rates"] * state["credit"]

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        price = math.log(state.number("cost") * self.domain.d)
        each = state.number("range") * (price / state["rates"] + state["penalty"] + 1) - self.initial_range
        return float(each.max() if comparator is None else comparator @ each)


class BOA(Learner):
    """Bernstein Online Aggregation over ``d`` experts (Wintenberger, 2017).

    Exponential weights with a second-order correction and a rate for each expert. There is nothing to tune.

    Parameters
    ----------
    d : int
        The number of experts.
    initial_range : float
        A first guess of the largest regret in one round. At 0 the range is learnt, and the weights do not
        depend on the scale of the losses.
    """

    def __init__(self, d: int, *, initial_range: float = 0) -> None:
        d, initial_range = checks.count(d, "d"), checks.positive(initial_range, "initial_range", or_zero=True)
        super().__init__(BOARule(d, initial_range), d=d, initial_range=initial_range)
