"""Coin betting with the Krichevsky-Trofimov estimator (Orabona and Pál, 2016).

A gambler starts with a wealth of ε, and bets the share (Σc)/t of it on the coin c = −g/L in round t. The bet is the
decision. The paper knows a limit L on ‖g‖. Here L is the largest norm so far, and a gradient that raises it is first
shrunk to the old L (after Cutkosky, 2019). Raising L scales the past coins and the profit alike, which keeps the
wealth above the paper's potential, since that is convex.

ε has the units of the weights. So the gambler first watches a few rounds from 0, and takes 2Σloss/Σ‖g‖: the distance
to a perfect fit, were the losses squares. With W = Σ‖g‖ of those rounds, and ΔL a later round's rise,

    regret ≤ L·(ε + ‖u‖√(T ln(1 + 24T²‖u‖²/ε²))) + Σ ΔL_t (‖w_t‖ + ‖u‖) + W‖u‖.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Reals
from bregman.learners.base import Learner
from bregman.learners.data import LossFunction
from bregman.learners.row_stats import RowStats
from bregman.learners.rule import Linearized, Rule, rule_struct, tangent
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record
from bregman.losses import LossStruct

_WATCHED = 4


class BettingScalars(Record):
    rounds: float
    limit: float
    """L."""
    profit: float
    """−Σ⟨g, w⟩ for the shrunk gradients, so that the wealth is ε + profit/L."""
    rise: float
    """W + ΣΔL."""
    rise_cost: float
    """ΣΔL‖w‖."""
    capital: float
    """ε, or 0 while watching."""
    watched: float
    losses: float
    """The sum over the watched rounds."""
    loss: float
    """That of the round being watched."""


@rule_struct
class BettingStruct(NamedTuple):
    """``coins`` is −Σg for the shrunk gradients."""

    scalars: Ref[BettingScalars]
    weights: Array
    coins: Array

    def linearize(
        self, loss: LossStruct, l2: float, x: Array, y: float, stats: RowStats, scratch: Array
    ) -> Linearized:
        line = tangent(self, loss, l2, x, y, stats, scratch)
        if self.scalars[0].capital == 0.0:
            self.scalars[0].loss += line.value
        return line

    def step(self, g: Array, linear_loss: float) -> int:
        scalars, size = self.scalars[0], vectors.norm(g)
        if scalars.capital == 0.0 and self.watch(size):
            return OK if np.isfinite(scalars.capital) else OVERFLOW
        scalars.rounds += 1.0
        shrink = self.raise_limit(size)
        if scalars.limit == 0.0:
            return OK
        scalars.profit -= shrink * linear_loss
        vectors.add_scaled(self.coins, -shrink, g, self.coins)
        wealth = scalars.capital + scalars.profit / scalars.limit
        vectors.scale(wealth / (scalars.rounds + 1.0) / scalars.limit, self.coins, self.weights)
        return OK if vectors.all_finite(self.weights) else OVERFLOW

    def watch(self, size: float) -> bool:
        """Take in a gradient's norm at 0, and return whether the round passes without a bet."""
        scalars = self.scalars[0]
        loss, scalars.loss = scalars.loss, 0.0
        if size == 0.0:
            return True
        if not loss > 0.0 and scalars.watched == 0.0:
            # Gradients alone show no units.
            scalars.capital = 1.0
            return False
        scalars.watched, scalars.losses = scalars.watched + 1.0, scalars.losses + max(loss, 0.0)
        scalars.rise, scalars.limit = scalars.rise + size, max(scalars.limit, size)
        if scalars.watched == _WATCHED:
            scalars.capital = 2.0 * scalars.losses / scalars.rise
        return True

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
        logarithm = 2 * math.log(math.hypot(1, 24**0.5 * scalars.rounds * size / (scalars.capital or 1.0)))
        betting = scalars.limit * (scalars.capital + size * math.sqrt(scalars.rounds * logarithm))
        return float(betting + scalars.rise * size + scalars.rise_cost)


class CoinBetting(Learner):
    """A learner on all of space that needs no rate (Orabona and Pál, 2016).

    Its steps grow geometrically while the gradients agree, so it soon reaches an optimum at any distance. Its
    regret against u is about ‖u‖√(T ln T) times the largest gradient, where a fixed rate pays ‖u‖². The domain is
    unbounded, so ``bound`` is None; a run's ``bound_against(u)`` is finite for every ``u``.

    It sizes its first bet by the losses of four rounds, so the data's units do not matter. ``update`` shows it no
    loss, and then its first bet has a norm of 1/2.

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

    def _observe(self, function: LossFunction, value: float, gradient: Any) -> None:
        self._state["loss"] = 0.0 if self._state.number("capital") else value
        try:
            self.update(gradient)
        finally:
            self._state["loss"] = 0.0
