"""Scores by series, horizon or forecaster, as columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman import losses
from bregman.checks import Array
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.horizons import are_lengths
from bregman.forecasts.scoring import gain
from bregman.forecasts.scoring.evaluation import Evaluation
from bregman.forecasts.scoring.totals import (
    BASELINES,
    COMBINED,
    FORECASTS,
    MEAN,
    MEAN_PRESENT,
    OWN,
    ErrorTotals,
    add_up,
)

Columns = dict[str, NDArray[Any]]


def by_group(evaluation: Evaluation, group: NDArray[Any], count: int) -> Columns:
    """The combined forecast's scores in each of ``count`` groups. ``group`` is each row's."""
    totals, schedule = evaluation.totals, evaluation.schedule

    def summed(values: NDArray[Any]) -> Array:
        return np.bincount(group, values, count).astype(float)

    def mean(values: Array) -> Array:
        known = ~np.isnan(values)
        return np.asarray(summed(np.where(known, values, 0)) / summed(known))

    error = evaluation.run.predictions[central_output(evaluation)] - evaluation.y
    own, scored = summed(totals.by_row[COMBINED]), summed(totals.scored)
    with np.errstate(all="ignore"):
        columns = {
            "rows": summed(totals.scored > 0).astype(np.int64),
            "rmse": mean(error**2) ** 0.5,
            "mae": mean(np.abs(error)),
            "bias": mean(error),
            "availability": summed(totals.forecasts) / (scored * len(schedule.names)),
            "loss": own / scored,
            "ratio": gain.ratio(own, summed(totals.by_row[MEAN])) ** evaluation.power,
        }
        for level, measures in evaluation.interval_rows.items():
            columns[f"coverage-{level:g}"] = mean(measures["coverage"])
            columns[f"interval_score-{level:g}"] = mean(measures["score"])
    return columns


def by_horizon(evaluation: Evaluation) -> Columns:
    """`by_group` for each horizon, with the geometric mean over series of the ratio."""
    count = len(evaluation.schedule.horizon_labels)
    columns = by_group(evaluation, evaluation.schedule.rows.horizon, count)
    own, mean, _ = losses_by_horizon(evaluation)
    return columns | {"series_ratio": gain.typical_ratio(own, mean) ** evaluation.power}


def horizon_keys(schedule: Schedule) -> NDArray[Any]:
    """What the user calls each horizon. Lengths of time, which a schedule has in microseconds, are given as such."""
    labels = np.array(schedule.horizon_labels)
    return labels.astype("timedelta64[us]") if are_lengths(labels, schedule.panel.clock) else labels


def losses_by_horizon(evaluation: Evaluation) -> Array:
    """The losses of the combined forecast, the mean and the median, by series and horizon."""
    rows, shape = (
        evaluation.schedule.rows,
        (len(evaluation.schedule.series), len(evaluation.schedule.horizon_labels)),
    )
    cells = rows.series.astype(np.int64) * shape[1] + rows.horizon
    sums = [np.bincount(cells, each, shape[0] * shape[1]) for each in evaluation.totals.by_row]
    return np.reshape(sums, (3, *shape)).astype(float)


def by_forecaster(evaluation: Evaluation) -> Columns:
    """The scores of the combined forecast, the mean, the median and each forecaster, on the rows that it gave."""
    run, totals, output = evaluation.run, evaluation.totals, central_output(evaluation)

    def under(loss: str, quantile: float | None = None) -> ErrorTotals:
        return add_up(run.schedule, run.predictions, evaluation.y, [(output, losses.resolve(loss, quantile))])

    def counts(totals: ErrorTotals) -> Array:
        return np.append([totals.scored.sum()] * 3, totals.by_forecaster[:, FORECASTS].sum(axis=0))

    def means(totals: ErrorTotals) -> Array:
        sums: Array = np.append(totals.by_row.sum(axis=1), totals.by_forecaster[:, OWN].sum(axis=0))
        return sums / counts(totals)

    own = np.hstack([evaluation.by_series[:, :3], totals.by_forecaster[:, OWN]])
    mean = np.hstack([evaluation.by_series[:, [MEAN] * 3], totals.by_forecaster[:, MEAN_PRESENT]])
    squared = under("squared")
    with np.errstate(all="ignore"):
        return {
            "rows": counts(squared).astype(np.int64),
            "rmse": means(squared) ** 0.5,
            "mae": means(under("absolute")),
            # These two pinball losses differ by half the signed error.
            "bias": 2 * (means(under("pinball", 0.25)) - means(under("pinball", 0.75))),
            "availability": counts(totals) / totals.scored.sum(),
            "loss": means(totals),
            "ratio": gain.total_ratio(own, mean) ** evaluation.power,
            "series_ratio": gain.typical_ratio(own, mean) ** evaluation.power,
        }


def row_names(forecasters: list[str]) -> list[str]:
    """The names of the rows of `by_forecaster`. The first three are put in brackets if a forecaster has theirs."""
    return [
        *(f"({name})" if name in forecasters else name for name in ("combined", *BASELINES)),
        *forecasters,
    ]


def central_output(evaluation: Evaluation) -> int:
    """The output that stands for the point forecast: the quantile nearest to the median."""
    return int(np.abs(np.array(evaluation.schedule.options.quantiles or [0.5]) - 0.5).argmin())
