"""One pass over the rows, which adds up the losses of the combined forecast and of all its rivals."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import jitable, kernel
from bregman.compiled.threads import in_threads
from bregman.forecasts.medians import middles
from bregman.forecasts.rows import Indices
from bregman.forecasts.schedule import PIECE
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
    errors : ndarray of shape (6, 3 + forecasters)
        The `ErrorSums` of the central output: those three's, and then each forecaster's.
    """

    by_row: Array
    scored: Array
    forecasts: Array
    by_forecaster: Array
    errors: Array


class ErrorSums(NamedTuple):
    """Sums over the rows that have a point forecast and an outcome. An error is the forecast less the outcome."""

    rows: Array
    signed: Array
    absolute: Array
    squared: Array
    outcomes: Array
    absolute_outcomes: Array


@jitable
def _loss_of(loss: LossStruct, p: float, y: float) -> float:
    """A loss that is undefined, such as 0·ln 0 in a user's own, counts as infinite."""
    value = loss.value(p, y)
    return np.inf if np.isnan(value) else value


@kernel
def _add_losses(
    loss: LossStruct, X: Array, y: Array, starts: Indices, totals: ErrorTotals, leading: Array, scratch: Array
) -> None:
    """``leading`` comes with the combined forecasts in its first column, and gets the means and medians."""
    for series in range(len(starts) - 1):
        sums = totals.by_forecaster[series]
        for row in range(starts[series], starts[series + 1]):
            x, three, count, total = X[row - starts[0]], leading[row - starts[0]], 0, 0.0
            for k in range(len(x)):
                if not np.isnan(x[k]):
                    count, total = count + 1, total + x[k]
            if np.isnan(y[row] + three[COMBINED]) or not count:
                three[COMBINED] = three[MEAN] = three[MEDIAN] = np.nan
                continue
            lower, upper = middles(x, count, scratch)
            three[MEAN], three[MEDIAN] = total / count, lower / 2 + upper / 2
            of_mean = _loss_of(loss, three[MEAN], y[row])
            totals.by_row[COMBINED, row] += _loss_of(loss, three[COMBINED], y[row])
            totals.by_row[MEAN, row] += of_mean
            totals.by_row[MEDIAN, row] += _loss_of(loss, three[MEDIAN], y[row])
            totals.scored[row] += 1
            totals.forecasts[row] += count
            for k in range(len(x)):
                if np.isnan(x[k]):
                    sums[MEAN_MISSING, k] += of_mean
                else:
                    sums[OWN, k] += _loss_of(loss, x[k], y[row])
                    sums[MEAN_PRESENT, k] += of_mean
                    sums[FORECASTS, k] += 1.0


@kernel
def _sum_errors(X: Array, y: Array, sums: Array) -> None:
    """The `ErrorSums` of each column, as the rows of ``sums``."""
    for k in range(X.shape[1]):
        rows = signed = absolute = squared = outcomes = absolute_outcomes = 0.0
        for row in range(len(y)):
            error = X[row, k] - y[row]
            if not np.isnan(error):
                rows, signed, absolute = rows + 1, signed + error, absolute + abs(error)
                squared, outcomes = squared + error * error, outcomes + y[row]
                absolute_outcomes += abs(y[row])
        for place, value in enumerate((rows, signed, absolute, squared, outcomes, absolute_outcomes)):
            sums[k, place] = value


def add_up(
    read: Callable[[int, slice], Array],
    predictions: Array,
    y: Array,
    starts: Indices,
    losses: Sequence[LossStruct],
    central: int = 0,
) -> ErrorTotals:
    """The totals of all outputs, each under its loss. Series s has the rows from ``starts[s]`` to the next.

    ``read(output, rows)`` gives the forecasts, and ``predictions`` are by output and row.
    """
    # This first read also keeps threads from each beginning the one whole copy that a resumed run needs.
    count, d = len(y), read(0, slice(0, 0)).shape[1]
    counts, errors = np.zeros((2, count), np.int32), np.zeros((len(ErrorSums._fields), 3 + d))
    totals = ErrorTotals(
        np.zeros((3, count)), counts[0], counts[1], np.zeros((len(starts) - 1, 4, d)), errors
    )

    def work(series: tuple[int, int]) -> Array:
        own, edges = totals._replace(by_forecaster=totals.by_forecaster[slice(*series)]), starts[series[0] :]
        edges = edges[: series[1] - series[0] + 1]
        rows = slice(int(edges[0]), int(edges[-1]))
        leading, sums = np.empty((rows.stop - rows.start, 3)), np.empty(errors.shape[::-1])
        for output, loss in enumerate(losses):
            X, leading[:, COMBINED] = np.ascontiguousarray(read(output, rows)), predictions[output, rows]
            _add_losses(loss, readonly(X), readonly(y), edges, own, leading, np.empty(d))
            if output == central:
                scored = np.where(np.isnan(leading[:, COMBINED]), np.nan, y[rows])
                _sum_errors(readonly(leading), scored, sums[:3])
                _sum_errors(readonly(X), scored, sums[3:])
        return sums.T

    cuts = np.searchsorted(starts, np.arange(0, count, max(PIECE // d, 1)))
    with np.errstate(all="ignore"):
        errors += sum(in_threads(work, list(pairwise(sorted({*cuts.tolist(), len(starts) - 1})))))
    return totals
