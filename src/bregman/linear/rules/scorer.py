"""The weights behind one score, with the loop that learns them."""

from typing import Any

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled.alignment import aligned
from bregman.linear.rows import Indices, SparseRows
from bregman.linear.rules import centring, ftrl_proximal, mixture, steps
from bregman.linear.settings import FIRST_COLUMNS, ModelSettings


class Scorer:
    """One output of a model: a regression, or one class against the rest.

    Attributes
    ----------
    table : ndarray of shape (slots, slot size)
        The dual state of each slot. The system hands over its memory only as it is written to.
    totals : ndarray
        The running sums that belong to no feature. ``named_totals`` and ``sums`` are views of them.
    centres : Centres
        The dense columns, and their means.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.rule = settings.rule()
        self.mixes = settings.rate is None
        self.loop: Any = mixture if self.mixes else ftrl_proximal
        self.root = steps.ROOT if self.mixes else ftrl_proximal.ROOT
        self.rates = steps.RATES if self.mixes else np.array([settings.rate])
        self._allocate(FIRST_COLUMNS, 0, np.empty((0, centring.PLACE + 1)))
        self.totals = np.zeros(self.loop.TOTALS_SIZE)
        self.named_totals = self.loop.name_totals(self.totals)
        self.sums = (self.named_totals.sums if self.mixes else self.named_totals)[0]

    def _allocate(self, room: int, first: int, columns: Array) -> None:
        size = (self.settings.mask + 2 + room) * self.loop.SLOT_SIZE
        self.table = aligned(size).reshape(-1, self.loop.SLOT_SIZE)
        self.centres = centring.make_centres(room, first, columns)

    def widen(self, numbers: int, first: int, width: int) -> None:
        """Make room for so many number columns, and watch the ``width`` slots from ``first`` on for dense ones."""
        if numbers > len(self.centres.means):
            slots, table = self.touched(), self.table
            self._allocate(2 * numbers, first, self.columns)
            self.table[slots] = table[slots]
        if self.mixes and self.settings.intercept and width > self.centres.extent[0].width:
            self.centres.extent[0].first, self.centres.extent[0].width = first, width

    @property
    def columns(self) -> Array:
        """What is known of each watched column, as `centring.describe` gives it."""
        return centring.describe(self.centres)

    @columns.setter
    def columns(self, columns: Array) -> None:
        self.centres = centring.make_centres(len(self.centres.means), self.centres.extent[0].first, columns)

    def centred(self) -> tuple[Indices, Array]:
        """The slots of the centred columns, and their means."""
        count = self.centres.extent[0].count
        return self.centres.slots[:count].astype(np.int64), self.centres.means[:count]

    @property
    def seen(self) -> float:
        """The total weight of the rows learnt from."""
        return float(self.sums.seen)

    def run(self, rows: SparseRows, targets: Array, weights: Array, scores: Array) -> None:
        """Add each row's score to ``scores``, then learn from the row unless its weight is zero."""
        sizes = rows.longest, self.centres.extent.item(0)[1]
        self.loop.run(*self.arguments(rows, readonly(targets), readonly(weights), scores, *sizes))

    def arguments(
        self, rows: SparseRows, targets: Array, weights: Array, scores: Array, longest: int, columns: int
    ) -> tuple[Any, ...]:
        """What the loop takes, for rows of at most ``longest`` values and for so many watched ``columns``."""
        common = self.rule, self.table.reshape(-1), self.named_totals, rows, targets, weights, scores
        if not self.mixes:
            return *common, ftrl_proximal.scratch(longest)
        return *common, steps.scratch(longest, columns), self.centres

    def touched(self) -> Indices:
        """The slots whose state is not all zero."""
        return touched_by([self])

    def duals(self, slots: Indices) -> Array:
        """z, with a column for each rate."""
        return self.table.take(slots, axis=0)[:, : len(self.rates)]

    def roots(self, slots: Indices) -> Array:
        """The root of each slot's summed squared gradients."""
        return np.asarray(self.table[slots, self.root])

    def scales(self, slots: Indices) -> Array:
        """What each slot's values are divided by."""
        return np.asarray(self.table[slots, steps.SCALE] if self.mixes else np.ones(len(slots)))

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
        """The score of a row of zeros, were none clipped."""
        if self.rule.intercept < 0:
            return 0.0
        base = mixture.baseline(self.rule, self.sums) if self.mixes else 0.0
        slots, means = self.centred()
        return base + float(self.effects(np.array([self.rule.intercept]))[0] - self.weights(slots) @ means)

    def blank(self) -> "Scorer":
        """A scorer with the same columns that has learnt nothing."""
        other = Scorer(self.settings)
        other._allocate(len(self.centres.means), self.centres.extent[0].first, np.zeros_like(self.columns))
        return other

    def mirrored(self) -> "Scorer":
        """The scorer that the same rows would have made with their labels swapped."""
        other, slots = self.blank(), self.touched()
        other.table[slots], other.totals[:], other.columns = self.table[slots], self.totals, self.columns
        other.table[slots, : len(self.rates)] *= -1
        if self.mixes:
            other.sums.positive, other.sums.negative = self.sums.negative, self.sums.positive
        return other


def touched_by(scorers: list[Scorer]) -> Indices:
    """The slots whose state is not all zero in some scorer."""
    used = np.zeros(len(scorers[0].table), bool)
    for scorer in scorers:
        # A mixture's slot gets its scale first. Otherwise a gradient too small to square leaves only z.
        for column in [steps.SCALE] if scorer.mixes else range(ftrl_proximal.SLOT_SIZE):
            used |= scorer.table[:, column] != 0
    return np.flatnonzero(used)
