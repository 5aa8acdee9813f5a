"""A run's losses, gathered in the ways that results, summaries and pages need."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.forecasts.rows import Indices
from bregman.forecasts.run import Run
from bregman.forecasts.scoring import gain
from bregman.forecasts.scoring.totals import (
    BASELINES,
    COMBINED,
    MEAN,
    MEAN_MISSING,
    OWN,
    ErrorTotals,
    add_up,
)


class Windows(NamedTuple):
    """The windows that have a scored row. A window is the rows of one series that were forecast together.

    ``losses`` are those of the combined forecast, the mean and the median, and ``first`` is the first row.
    `gain.window_blocks` explains ``block`` and ``inflation``.
    """

    first: Indices
    series: Indices
    block: Indices
    losses: Array
    inflation: float = 1.0


class Evaluation:
    """The scores of a run that take one pass over its rows, and no solver.

    Attributes
    ----------
    counted : ndarray of bool
        The rows that this call sent. With a table of outcomes, also their series' pending rows that now have one.
    y : ndarray
        The outcomes of those rows.
    power : float
        A ratio of losses to this power is the ratio of the errors that people are shown.
    central : int
        The output that stands for the point forecast: the quantile nearest to the median.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.schedule = run, run.schedule
        rows = run.schedule.rows
        self.counted = rows.source >= 0
        if run.schedule.panel.outcomes is not None and len(run.schedule.held):
            self.counted |= np.isin(rows.series, rows.series[self.counted]) & ~np.isnan(rows.y)
        self.y = np.where(self.counted, rows.y, np.nan) if len(run.schedule.held) else rows.y
        self.power = 0.5 if run.schedule.options.loss == "squared" else 1.0
        self.central = int(np.abs(np.array(run.schedule.options.quantiles or [0.5]) - 0.5).argmin())

    @cached_property
    def before(self) -> "Evaluation":
        """That of a hierarchy's predictions before they were made to add up."""
        assert self.run.unreconciled is not None
        return Evaluation(replace(self.run, predictions=self.run.unreconciled[None], intervals=None))

    @cached_property
    def totals(self) -> ErrorTotals:
        """Under the run's own loss."""
        self.run.outputs.check_input()
        schedule, losses = self.schedule, self.schedule.options.loss_parts()
        return add_up(schedule.read, self.run.predictions, self.y, schedule.starts, losses, self.central)

    @cached_property
    def scored(self) -> int:
        """How many predictions were scored, with each quantile as one."""
        return int(self.totals.scored.sum())

    @cached_property
    def losses(self) -> list[float]:
        """The total losses of the combined forecast, the mean and the median."""
        scored = self.totals.scored > 0
        with np.errstate(over="ignore"):
            return [float(each[scored].sum()) for each in self.totals.by_row]

    @cached_property
    def windows(self) -> Windows:
        """Their losses and blocks."""
        schedule, totals = self.schedule, self.totals
        made_at, known_at = schedule.made_at, schedule.known_at
        if schedule.panel.time is None:
            # Without times, the k-th rows of all series are taken to share their shocks.
            made_at = np.arange(len(made_at), dtype=float) - schedule.starts[schedule.rows.series]
            known_at = made_at + 1 + (schedule.options.delay or 0)
        heads = gain.window_heads(schedule.rows.series, made_at)
        if not len(heads):
            return Windows(heads, heads, heads, np.empty((3, 0)))
        scored = np.maximum.reduceat(totals.scored, heads) > 0
        first, last = heads[scored], np.append(heads[1:], len(made_at))[scored] - 1
        block, inflation = gain.window_blocks(made_at[first], known_at[last])
        losses = np.add.reduceat(totals.by_row, heads, axis=1)[:, scored]
        return Windows(first, schedule.rows.series[first].astype(np.int64), block, losses, inflation)

    @cached_property
    def by_block(self) -> Array:
        """The losses of the combined forecast, the mean and the median, by series and block."""
        windows = self.windows
        shape = len(self.schedule.series), int(windows.block.max(initial=0)) + 1
        cells = windows.series * shape[1] + windows.block
        return np.array(
            [np.bincount(cells, each, np.prod(shape)).reshape(shape) for each in windows.losses], float
        )

    @cached_property
    def by_series(self) -> Array:
        """The losses by series of the combined forecast, the mean, the median, and then of each forecaster.

        A missing forecast counts as its row's mean, so that all are scored on the same rows.
        """
        sums = self.totals.by_forecaster
        return np.hstack([self.by_block.sum(axis=2).T, sums[:, OWN] + sums[:, MEAN_MISSING]])

    @cached_property
    def scored_series(self) -> Indices:
        """The series that have a scored row."""
        return np.unique(self.windows.series)

    @property
    def typical(self) -> bool:
        """Whether comparisons should lead with the geometric mean over series."""
        return len(self.scored_series) > 1

    def error(self, total: Array | float, count: Array | int) -> Array:
        """Total losses as the errors that people are shown: the RMSE, the weighted interval score or the mean loss."""
        factor = 2 if len(self.run.predictions) > 1 else 1
        with np.errstate(all="ignore"):
            return np.asarray((factor * total / np.where(count, count, np.nan)) ** self.power)

    def gains(self, *, typical: bool = False) -> dict[str, dict[str, float]]:
        """The share of each baseline's loss that the combined forecast saved."""
        own, *baselines = self.by_block
        found = {
            name: gain.gain(own, other, self.windows.inflation, typical=typical)
            for name, other in zip(BASELINES, baselines, strict=True)
        }
        if self.schedule.panel.spoilt_mean:
            found["mean"] = dict.fromkeys(found["mean"], np.nan)
        return found

    def ratios(self, baseline: int = MEAN, *, typical: bool = False) -> Array:
        """The errors of the columns of ``by_series``, as shares of a baseline's."""
        compare = gain.typical_ratio if typical else gain.total_ratio
        return np.asarray(compare(self.by_series, self.by_series[:, baseline, None]) ** self.power)

    def series_ahead(self, baseline: int = MEAN) -> int:
        """In how many series the combined forecast beat a baseline by more than rounding."""
        own, other = self.by_series[:, COMBINED], self.by_series[:, baseline]
        return int(((own < other) & ~np.isclose(own, other, rtol=1e-9, atol=0)).sum())

    @cached_property
    def quantile_coverage(self) -> dict[float, float]:
        """For each quantile, the share of outcomes at or below its combined forecast."""
        pairs = zip(self.schedule.options.quantiles or (), self.run.predictions, strict=False)
        return {q: float((self.y <= p).sum() / (np.isfinite(self.y + p).sum() or np.nan)) for q, p in pairs}

    @cached_property
    def interval_rows(self) -> dict[float, dict[str, Array]]:
        """For each level, whether each row was covered, its width, and its interval score. NaN is no interval."""
        found, y = {}, self.y
        if self.run.intervals is None:
            return {}
        for k, level in enumerate(self.schedule.options.level or ()):
            low, high = self.run.intervals.bounds[:, k].T
            miss, width = np.maximum(low - y, 0) + np.maximum(y - high, 0), high - low + 0 * y
            covered = (miss <= 1e-13 * np.abs(y)) + 0 * width
            found[level] = {"coverage": covered, "width": width, "score": width + miss * 200 / (100 - level)}
        return found

    @cached_property
    def interval_scores(self) -> dict[float, dict[str, float]]:
        """For each level, the means of ``interval_rows`` and the number of rows behind them."""
        found = {}
        for level, measures in self.interval_rows.items():
            count = int(np.isfinite(measures["width"]).sum())
            means = {name: float(np.nansum(values) / (count or np.nan)) for name, values in measures.items()}
            found[level] = means | {"rows": count}
        return found
