"""One pass over the rows, which adds up the losses of the combined forecast and of all its rivals."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import jitable, kernel
from bregman.compiled.threads import in_threads
from bregman.forecasts.medians import middles
from bregman.forecasts.rows import Indices
from bregman.forecasts.schedule import PIECE, Schedule
from bregman.losses import LossStruct

BASELINES = ("mean", "median")
COMBINED, MEAN, MEDIAN = range(3)
# A forecaster's sums: its loss, the mean's loss in the same rows and in the others, and its number of forecasts.
OWN, MEAN_PRESENT, MEAN_MISSING, FORECASTS = range(4)


class ErrorTotals(NamedTuple):
    """Losses where there is an outcome and a prediction, added up over the outputs.

    Attributes
    ----------
    by_row : ndarray of shape (3, rows)
        Those of the combined forecast, the mean and the median.
    scored, forecasts : ndarray of shape (rows,)
        How many outputs of the row were scored, and how many forecasts they had.
    by_forecaster : ndarray of shape (series, 4, forecasters)
    """

    by_row: Array
    scored: Array
    forecasts: Array
    by_forecaster: Array


@jitable
def _loss_of(loss: LossStruct, p: float, y: float) -> float:
    """A loss that is undefined, such as 0·ln 0 in a user's own, counts as infinite."""
    value = loss.value(p, y)
    return np.inf if np.isnan(value) else value


@kernel
def _add_up(
    loss: LossStruct, X: Array, p: Array, y: Array, starts: Indices, totals: ErrorTotals, scratch: Array
) -> None:
    for series in range(len(starts) - 1):
        sums = totals.by_forecaster[series]
        for row in range(starts[series], starts[series + 1]):
            x, count, total = X[row - starts[0]], 0, 0.0
            for k in range(len(x)):
                if not np.isnan(x[k]):
                    count, total = count + 1, total + x[k]
            if np.isnan(y[row] + p[row]) or not count:
                continue
            lower, upper = middles(x, count, scratch)
            of_mean = _loss_of(loss, total / count, y[row])
            totals.by_row[COMBINED, row] += _loss_of(loss, p[row], y[row])
            totals.by_row[MEAN, row] += of_mean
            totals.by_row[MEDIAN, row] += _loss_of(loss, lower / 2 + upper / 2, y[row])
            totals.scored[row] += 1
            totals.forecasts[row] += count
            for k in range(len(x)):
                if np.isnan(x[k]):
                    sums[MEAN_MISSING, k] += of_mean
                else:
                    sums[OWN, k] += _loss_of(loss, x[k], y[row])
                    sums[MEAN_PRESENT, k] += of_mean
                    sums[FORECASTS, k] += 1.0


def add_up(
    schedule: Schedule, predictions: Array, y: Array, losses: Sequence[tuple[int, LossStruct]]
) -> ErrorTotals:
    """The totals of these outputs, each under its loss. ``predictions`` are by output and row."""
    count, d, starts = len(y), len(schedule.names), schedule.starts
    counts = np.zeros((2, count), np.int32)
    totals = ErrorTotals(np.zeros((3, count)), counts[0], counts[1], np.zeros((len(starts) - 1, 4, d)))

    def work(series: tuple[int, int]) -> None:
        own, edges = totals._replace(by_forecaster=totals.by_forecaster[slice(*series)]), starts[series[0] :]
        edges = edges[: series[1] - series[0] + 1]
        for output, loss in losses:
            X = np.ascontiguousarray(schedule.read(output, slice(int(edges[0]), int(edges[-1]))))
            _add_up(loss, readonly(X), readonly(predictions[output]), readonly(y), edges, own, np.empty(d))

    # Threads must not each begin the one whole copy that a resumed run needs.
    schedule.read(0, slice(0, 0))
    cuts = np.searchsorted(starts, np.arange(0, count, max(PIECE // d, 1)))
    in_threads(work, list(pairwise(sorted({*cuts.tolist(), len(starts) - 1}))))
    return totals
