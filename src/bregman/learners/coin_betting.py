"""Coin betting with the Krichevsky-Trofimov estimator (Orabona and Pál, 2016).

A gambler starts with a wealth of 1, and bets the share (Σc)/t of it on the coin c = −g/L in round t. The bet is the
decision. The paper knows a limit L on ‖g‖. Here L is the largest norm so far, and a gradient that raises it is first
shrunk to the old L (after Cutkosky, 2019). Raising L scales the past coins and the profit alike, which keeps the
wealth above the paper's potential, since that is convex. So, with ΔL a round's rise after the first,

    regret ≤ L·(1 + ‖u‖√(T ln(1 + 24T²‖u‖²))) + Σ ΔL_t (‖w_t‖ + ‖u‖).
"""

import math
from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Reals
from bregman.learners.base import Learner
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record


class BettingScalars(Record):
    rounds: float
    limit: float
    """L."""
    profit: float
    """−Σ⟨g, w⟩ for the shrunk gradients, so that the wealth is 1 + profit/L."""
    rise: float
    """ΣΔL."""
    rise_cost: float
    """ΣΔL‖w‖."""


@rule_struct
class BettingStruct(NamedTuple):
    """``coins`` is −Σg for the shrunk gradients."""

    scalars: Ref[BettingScalars]
    weights: Array
    coins: Array

    def step(self, g: Array, linear_loss: float) -> int:
        scalars = self.scalars[0]
        scalars.rounds += 1.0
        shrink = self.raise_limit(vectors.norm(g))
        if scalars.limit == 0.0:
            return OK
        scalars.profit -= shrink * linear_loss
        vectors.add_scaled(self.coins, -shrink, g, self.coins)
        wealth = 1.0 + scalars.profit / scalars.limit
        vectors.scale(wealth / (scalars.rounds + 1.0) / scalars.limit, self.coins, self.weights)
        return OK if vectors.all_finite(self.weights) else OVERFLOW

    def raise_limit(self, size: float) -> float:
        """Take in a gradient's norm, and return the factor that shrinks it to the former limit."""
        scalars = self.scalars[0]
        former, scalars.limit = scalars.limit, max(scalars.limit, size)
        # Before the first gradient nothing was at stake, so any limit would have done.
        if not 0.0 < former < size:
            return 1.0
        scalars.rise += size - former
        scalars.rise_cost += (size - former) * vectors.norm(self.weights)
        return former / size


class BettingRule(Rule):
    """The rule, on all of space."""

    scalars = BettingScalars

    def __init__(self, d: int) -> None:
        self.domain = Reals(d)

    def arrays(self) -> Shapes:
        return {"coins": (self.domain.d,)}

    def struct(self, state: StateBuffer) -> BettingStruct:
        return BettingStruct(as_record(state.scalars, BettingScalars), state["weights"], state["coins"])

    def dual(self, state: StateBuffer) -> Array:
        return state["coins"].copy()

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        if comparator is None:
            return np.inf
        scalars, size = as_record(state.scalars, BettingScalars)[0], math.hypot(*comparator)
        logarithm = 2 * math.log(math.hypot(1, 24**0.5 * scalars.rounds * size))
        betting = scalars.limit * (1 + size * math.sqrt(scalars.rounds * logarithm))
        return float(betting + scalars.rise * size + scalars.rise_cost)


class CoinBetting(Learner):
    """A learner on all of space that needs no rate (Orabona and Pál, 2016).

    Its steps grow geometrically while the gradients agree, so it soon reaches an optimum at any distance. Its
    regret against u is about ‖u‖√(T ln T) times the largest gradient, where a fixed rate pays ‖u‖². The domain is
    unbounded, so ``bound`` is None; a run's ``bound_against(u)`` is finite for every ``u``.

    Parameters
    ----------
    d : int
        The number of weights.

    Examples
    --------
    >>> learner = CoinBetting(1)
    >>> learner.run([[-1.0]] * 3).next_weights
    array([1.875])
    """

    def __init__(self, d: int) -> None:
        d = checks.count(d, "d")
        super().__init__(BettingRule(d), d=d)
