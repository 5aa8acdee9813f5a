"""`Combination.scores`, with the best forecaster and the best mix that hindsight finds for each stream."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.domains import Simplex
from bregman.errors import NumericalError
from bregman.forecasts.rows import Indices
from bregman.losses import LossStruct

_BLOCK = 1 << 18


class Scoring:
    """One output's rows that have an outcome and a prediction. The best in hindsight are chosen stream by stream.

    For those, a missing forecast counts as its row's mean.
    """

    def __init__(
        self, X: Array, y: Array, predictions: Array, starts: Indices, loss: LossStruct, domain: Simplex
    ) -> None:
        self.scored = ~np.isnan(y + predictions)
        whole = self.scored.all()
        self.X, self.y, self.predictions = (a if whole else a[self.scored] for a in (X, y, predictions))
        self.starts = np.unique(np.concatenate([[0], np.cumsum(self.scored)])[starts])
        self.loss, self.domain = loss, domain

    def losses(self, predictions: Array, y: Array | None = None) -> Array:
        """A loss that is undefined, such as 0·ln 0 in a user's own, counts as infinite."""
        values = losses.evaluate(self.loss, predictions, self.y if y is None else y)[0]
        values[np.isnan(values)] = np.inf
        return values

    def _blocks(self) -> Iterator[slice]:
        height = max(_BLOCK // self.domain.d, 1)
        return (slice(start, start + height) for start in range(0, len(self.y), height))

    @cached_property
    def averages(self) -> Array:
        """Each row's mean and median."""
        out = np.empty((2, len(self.y)))
        for rows in self._blocks():
            ranked = np.sort(self.X[rows], axis=1)
            awake = (~np.isnan(ranked)).sum(axis=1)
            middles = np.take_along_axis(ranked, np.stack([(awake - 1) // 2, awake // 2], axis=1), axis=1)
            out[:, rows] = np.nansum(ranked, axis=1) / awake, middles.mean(axis=1)
        return out

    @cached_property
    def filled(self) -> Array:
        missing = np.isnan(self.X)
        return np.where(missing, self.averages[0][:, None], self.X) if missing.any() else self.X

    @cached_property
    def forecaster_totals(self) -> Array:
        """By stream and forecaster."""
        totals = np.zeros((len(self.starts) - 1, self.domain.d))
        for rows in self._blocks():
            block = self.filled[rows]
            each = self.losses(block.ravel(), np.repeat(self.y[rows], self.domain.d))
            first, last = (
                np.searchsorted(self.starts, [rows.start, rows.start + len(block) - 1], side="right") - 1
            )
            cuts = (self.starts[first : last + 1] - rows.start).clip(0)
            totals[first : last + 1] += np.add.reduceat(each.reshape(block.shape), cuts)
        return totals

    def _best_mix(self) -> float:
        """NaN if the solver could not prove it."""
        from bregman.solve.hindsight import best_mixes

        finite = np.isfinite(self.forecaster_totals)
        with suppress(NumericalError):
            return float(best_mixes(self.filled, self.y, self.starts, self.loss, self.domain).sum())
        if finite.all():
            return np.nan
        # Where a forecaster's loss is infinite, the best stands in for it, which leaves the mixes of the others.
        best = self.forecaster_totals.argmin(axis=1, keepdims=True)
        columns = np.repeat(np.where(finite, np.arange(self.domain.d), best), np.diff(self.starts), axis=0)
        with suppress(NumericalError):
            X = np.take_along_axis(self.filled, columns, axis=1)
            return float(best_mixes(X, self.y, self.starts, self.loss, self.domain).sum())
        return np.nan if finite.any(axis=1).all() else np.inf

    @cached_property
    def totals(self) -> dict[str, float]:
        """The total loss of each way to forecast."""
        with np.errstate(over="ignore", invalid="ignore"):
            return {
                "combined": float(self.losses(self.predictions).sum()),
                "mean": float(self.losses(self.averages[0]).sum()),
                "median": float(self.losses(self.averages[1]).sum()),
                "best_forecaster": float(self.forecaster_totals.min(axis=1).sum()),
                "best_mix": self._best_mix(),
            }
