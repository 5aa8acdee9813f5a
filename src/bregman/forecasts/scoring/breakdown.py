"""Scores by forecaster, or by any grouping of the rows, as columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    ErrorSums,
)

Columns = dict[str, NDArray[Any]]


class Grouping(NamedTuple):
    """The groups' ``keys``, and each row's ``group`` as a place among them."""

    keys: Any
    group: NDArray[Any]

    def sums(self, values: NDArray[Any]) -> Array:
        """The sum of each group's values."""
        return np.bincount(self.group, values, len(self.keys)).astype(float)


def horizons(schedule: Schedule) -> Grouping:
    """The rows by horizon."""
    return Grouping(horizon_keys(schedule), schedule.rows.horizon)


def horizon_keys(schedule: Schedule) -> NDArray[Any]:
    """What the user calls each horizon. Lengths of time, which a schedule has in microseconds, are given as such."""
    labels = np.array(schedule.horizon_labels)
    return labels.astype("timedelta64[us]") if are_lengths(labels, schedule.panel.clock) else labels


def context_values(schedule: Schedule, column: str) -> Grouping:
    """The rows by their value in a context column. Rows of earlier calls have none."""
    values = schedule.panel.context[column].extend_constant(None, 1).gather(schedule.rows.source)
    keys = values.unique().sort(nulls_last=True)
    return Grouping(keys, (values.rank("dense") - 1).fill_null(len(keys) - 1).to_numpy())


def levels(schedule: Schedule) -> tuple[Grouping, Columns]:
    """The rows by their level in the hierarchy, and each level's number, count of series and first series."""
    from bregman.forecasts.reconcile.structure import Hierarchy

    hierarchy = Hierarchy(schedule.options.hierarchy, schedule.labels)
    order = np.argsort(labels := np.array(hierarchy.labels)[hierarchy.nodes])
    own = hierarchy.levels[hierarchy.nodes]
    keys, firsts, counts = np.unique(own[order], return_index=True, return_counts=True)
    described = {"level": keys, "series": counts, "example": labels[order[firsts]]}
    return Grouping(keys, np.searchsorted(keys, own)[schedule.rows.series]), described


@np.errstate(all="ignore")
def by_group(evaluation: Evaluation, grouping: Grouping, *, typical: bool = True) -> Columns:
    """The combined forecast's scores in each group. ``typical`` adds the ratio in the typical series."""
    totals, summed = evaluation.totals, grouping.sums

    def mean(values: Array) -> Array:
        known = ~np.isnan(values)
        return np.asarray(summed(np.where(known, values, 0)) / summed(known))

    errors = evaluation.run.predictions[evaluation.central] - evaluation.y
    known = ~np.isnan(errors)
    errors, y = np.where(known, errors, 0), np.where(known, evaluation.y, 0)
    sums = ErrorSums(*map(summed, (known, errors, np.abs(errors), errors**2, y, np.abs(y))))
    own, scored = summed(totals.by_row[COMBINED]), summed(totals.scored)
    columns = {
        "availability": summed(totals.forecasts) / (scored * len(evaluation.schedule.names)),
        "loss": own / scored,
        "ratio": gain.ratio(own, summed(totals.by_row[MEAN])) ** evaluation.power,
    }
    if typical:
        columns["series_ratio"] = typical_ratios(evaluation, grouping)[COMBINED]
    for level, measures in evaluation.interval_rows.items():
        columns[f"coverage-{level:g}"] = mean(measures["coverage"])
        columns[f"interval_score-{level:g}"] = mean(measures["score"])
    return _with_errors(evaluation, sums, columns)


@np.errstate(all="ignore")
def typical_ratios(evaluation: Evaluation, grouping: Grouping, baseline: int = MEAN) -> Array:
    """In each group's typical series, the combined, mean and median errors as shares of a baseline's."""
    schedule, count = evaluation.schedule, len(grouping.keys)
    cell = schedule.rows.series.astype(np.int64) * count + grouping.group
    if len(schedule.series) * count > len(cell):
        cells, cell = np.unique(cell, return_inverse=True)
    else:
        cells = np.arange(len(schedule.series) * count)
    losses = np.array([Grouping(cells, cell).sums(each) for each in evaluation.totals.by_row])
    summed = Grouping(grouping.keys, cells % count).sums
    logs = gain.log_ratio(losses, losses[baseline])
    return np.exp([evaluation.power * summed(np.nan_to_num(each)) / summed(~np.isnan(each)) for each in logs])


@np.errstate(all="ignore")
def by_forecaster(evaluation: Evaluation) -> Columns:
    """The scores of the combined forecast, the mean, the median and each forecaster, on the rows that it gave."""
    totals = evaluation.totals
    counts = np.append([evaluation.scored] * 3, totals.by_forecaster[:, FORECASTS].sum(axis=0))
    own = np.hstack([evaluation.by_series[:, :3], totals.by_forecaster[:, OWN]])
    mean = np.hstack([evaluation.by_series[:, [MEAN] * 3], totals.by_forecaster[:, MEAN_PRESENT]])
    columns = {
        "availability": counts / evaluation.scored,
        "loss": own.sum(axis=0) / counts,
        "ratio": gain.total_ratio(own, mean) ** evaluation.power,
        "series_ratio": gain.typical_ratio(own, mean) ** evaluation.power,
    }
    return _with_errors(evaluation, ErrorSums(*totals.errors), columns)


def _with_errors(evaluation: Evaluation, sums: ErrorSums, columns: Columns) -> Columns:
    """``columns``, between the plain measures of error and those that planners ask for."""
    columns = {
        "rows": sums.rows.astype(np.int64),
        "rmse": (sums.squared / sums.rows) ** 0.5,
        "mae": sums.absolute / sums.rows,
        "bias": sums.signed / sums.rows,
        **columns,
        "wape": sums.absolute / np.where(sums.absolute_outcomes, sums.absolute_outcomes, np.nan),
        "total_ratio": 1 + sums.signed / np.where(sums.outcomes, sums.outcomes, np.nan),
    }
    # Over the median and the ends of central intervals, the weighted interval score is twice the mean pinball loss.
    return columns | ({"wis": 2 * columns["loss"]} if len(evaluation.run.predictions) > 1 else {})


def row_names(forecasters: list[str]) -> list[str]:
    """The names of the rows of `by_forecaster`. The first three are put in brackets if a forecaster has theirs."""
    return [
        *(f"({name})" if name in forecasters else name for name in ("combined", *BASELINES)),
        *forecasters,
    ]
