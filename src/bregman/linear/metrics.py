"""The progressive loss and AUC of a stream, in constant memory."""

from collections.abc import Iterable

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.linear.settings import ModelSettings
from bregman.linear.state import log_probabilities

# Scores s are counted in bins of s/(1 + |s|), with zero in the middle of one.
_HALF_BINS = 1 << 15


class ProgressiveMetrics:
    """Weighted totals over scores that were made before learning, with a column for each scorer."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._total = self._weight = 0.0
        # For each scorer, the weight in each bin of the other classes' rows, and of its own class's.
        self._counts: list[Array] = []

    def add(self, scores: Array, targets: Array, weights: Array) -> None:
        """Count some rows."""
        if not weights.all():
            scores, targets, weights = (array[weights > 0] for array in (scores, targets, weights))
        self._total += float((weights * row_losses(self._settings, scores, targets)).sum())
        self._weight += float(weights.sum())
        if not self._settings.classifies:
            return
        if len(self._counts) == 1 < scores.shape[1]:
            self._counts.append(self._counts[0][::-1].copy())
        self._counts += [
            np.zeros(2 * (2 * _HALF_BINS + 1)) for _ in range(scores.shape[1] - len(self._counts))
        ]
        for code, (counts, column) in enumerate(
            zip(self._counts, ranking(self._settings, scores).T, strict=True)
        ):
            bins = np.rint(column / (1 + np.abs(column)) * _HALF_BINS).astype(np.int64) + _HALF_BINS
            np.add.at(counts, bins + (targets == code) * (2 * _HALF_BINS + 1), weights)

    @property
    def loss(self) -> float:
        """The mean loss, or NaN before any row."""
        return self._total / self._weight if self._weight else np.nan

    @property
    def auc(self) -> float:
        """The area under the ROC curve, averaged over classes. It is NaN until two classes have been seen."""
        return area_under_curve(counts.reshape(2, -1) for counts in self._counts)


def row_losses(settings: ModelSettings, scores: Array, targets: Array) -> Array:
    """The loss of each row. ``scores`` has a column for each scorer, and ``targets`` are outcomes or class codes."""
    loss = settings.rule().loss
    if not settings.classifies:
        return losses.evaluate(loss, scores[:, 0], targets)[0]
    if scores.shape[1] > 1 and settings.loss == "logistic":
        return -log_probabilities(scores)[np.arange(len(targets)), targets.astype(np.int64)]
    # Among several hinges the worst counts, which for two classes is the usual one.
    each = [losses.evaluate(loss, column, 1.0 * (targets == code))[0] for code, column in enumerate(scores.T)]
    return np.asarray(np.max(each, axis=0))


def ranking(settings: ModelSettings, scores: Array) -> Array:
    """What ranks the rows as the predictions do: for several classes, the log-odds of their probabilities."""
    if settings.loss != "logistic" or scores.shape[1] == 1:
        return scores
    logs = log_probabilities(scores)
    return np.asarray(logs - np.log(np.maximum(-np.expm1(logs), 1e-300)))


def area_under_curve(histograms: Iterable[Array]) -> float:
    """The mean AUC of some classes. Each has the weight of the others' rows, and of its own, by rising score."""
    areas = [
        (own / own.sum() * (others.cumsum() - others / 2)).sum() / others.sum()
        for others, own in histograms
        if others.any() and own.any()
    ]
    return float(np.mean(areas)) if areas else np.nan
