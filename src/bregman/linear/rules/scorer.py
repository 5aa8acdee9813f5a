"""The weights behind one score, with the loop that learns them."""

from typing import Any

import numpy as np

from bregman.checks import Array, readonly
from bregman.linear.rows import Indices, SparseRows
from bregman.linear.rules import ftrl_proximal, mixture
from bregman.linear.settings import ModelSettings

_CACHE_LINE = 64


class Scorer:
    """One output of a model: a regression, or one class against the rest.

    Attributes
    ----------
    table : ndarray of shape (slots, slot size)
        The dual state of each slot. The system hands over its memory only as it is written to.
    totals : ndarray
        The running sums that belong to no feature. ``named_totals`` and ``sums`` are views of them.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.rule = settings.rule()
        self.mixes = settings.rate is None
        self.loop: Any = mixture if self.mixes else ftrl_proximal
        self.rates = mixture.RATES if self.mixes else np.array([settings.rate])
        size = settings.slots * self.loop.SLOT_SIZE
        memory = np.zeros(size + _CACHE_LINE // 8)
        skip = -memory.ctypes.data % _CACHE_LINE // 8
        self.table = memory[skip : skip + size].reshape(settings.slots, -1)
        self.totals = np.zeros(self.loop.TOTALS_SIZE)
        self.named_totals = self.loop.name_totals(self.totals)
        self.sums = (self.named_totals.sums if self.mixes else self.named_totals)[0]

    @property
    def seen(self) -> float:
        """The total weight of the rows learnt from."""
        return float(self.sums.seen)

    def run(self, rows: SparseRows, targets: Array, weights: Array, scores: Array) -> None:
        """Add each row's score to ``scores``, then learn from the row unless its weight is zero."""
        self.loop.run(*self.arguments(rows, readonly(targets), readonly(weights), scores, rows.longest))

    def arguments(
        self, rows: SparseRows, targets: Array, weights: Array, scores: Array, longest: int
    ) -> tuple[Any, ...]:
        """What the loop takes, for rows of at most ``longest`` values."""
        table, space = self.table.reshape(-1), self.loop.scratch(longest)
        return self.rule, table, self.named_totals, rows, targets, weights, scores, space

    def touched(self) -> Indices:
        """The slots whose state is not all zero."""
        return touched_by([self])

    def duals(self, slots: Indices) -> Array:
        """z, with a column for each rate."""
        return self.table.take(slots, axis=0)[:, : len(self.rates)]

    def roots(self, slots: Indices) -> Array:
        """The root of each slot's summed squared gradients."""
        return np.asarray(self.table[slots, self.loop.ROOT])

    def scales(self, slots: Indices) -> Array:
        """What each slot's values are divided by."""
        return np.asarray(self.table[slots, mixture.SCALE] if self.mixes else np.ones(len(slots)))

    def curvatures(self, slots: Indices) -> Array:
        """k, the regularizer's curvature, with a column for each rate."""
        ridge = self.rule.ridge(self.seen)
        return np.asarray((self.rule.beta + self.roots(slots))[:, None] / self.rates + ridge)

    def effects(self, slots: Indices) -> Array:
        """What each slot adds to the score when its value equals its scale."""
        shares = mixture.shares(self.named_totals)[: len(self.rates)] if self.mixes else np.ones(1)
        effects = np.empty(len(slots))
        for start in range(0, len(slots), 1 << 14):
            some = slots[start : start + (1 << 14)]
            weights = -self.rule.excess(self.duals(some)) / self.curvatures(some)
            effects[start : start + len(some)] = weights @ shares
        return effects

    def weights(self, slots: Indices) -> Array:
        """What each slot adds to the score for each unit of its value."""
        scales = self.scales(slots)
        return self.effects(slots) / np.where(scales > 0, scales, 1.0)

    def intercept(self) -> float:
        """The score of an empty row."""
        if self.rule.intercept < 0:
            return 0.0
        base = mixture.baseline(self.rule, self.sums) if self.mixes else 0.0
        return base + float(self.effects(np.array([self.rule.intercept]))[0])

    def copy(self) -> "Scorer":
        """A scorer with the same state."""
        other, slots = Scorer(self.settings), self.touched()
        other.table[slots] = self.table[slots]
        other.totals[:] = self.totals
        return other

    def mirrored(self) -> "Scorer":
        """The scorer that the same rows would have made with their labels swapped."""
        other = self.copy()
        other.table[self.touched(), : len(self.rates)] *= -1
        if self.mixes:
            other.sums.positive, other.sums.negative = self.sums.negative, self.sums.positive
        return other


def touched_by(scorers: list[Scorer]) -> Indices:
    """The slots whose state is not all zero in some scorer."""
    used = np.zeros(len(scorers[0].table), bool)
    for scorer in scorers:
        # A mixture's slot gets its scale first. Otherwise a gradient too small to square leaves only z.
        for column in [mixture.SCALE] if scorer.mixes else range(ftrl_proximal.SLOT_SIZE):
            used |= scorer.table[:, column] != 0
    return np.flatnonzero(used)
