"""What ``combine`` returns. All but the predictions is worked out when it is first read."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, cast

import numpy as np

from bregman.checks import Array
from bregman.forecasts.panel import output_name
from bregman.forecasts.rows import Flags
from bregman.forecasts.run import Run
from bregman.forecasts.scoring import Evaluation
from bregman.forecasts.scoring.breakdown import horizon_keys
from bregman.forecasts.scoring.hindsight import Hindsight, Scores
from bregman.forecasts.summary.notes import notes_on
from bregman.forecasts.table_types import TableT
from bregman.tables.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bregman.io.atomic import PathLike


class Combination(Generic[TableT]):
    """A combined forecast, its weights, and how it did.

    Attributes
    ----------
    predictions : ndarray of shape (rows,), or (rows, quantiles) with several
        In the input's row order, and NaN for a row that had no forecast or was skipped.
    forecasters : list of str
        Their names, in the order of the columns of ``weights``.
    rows : int
        The rows of the input, and those that were added at its end for a hierarchy.
    skipped : int
        Those that were too old for the state, or whose outcome was known at their cutoff.
    """

    def __init__(self, run: Run) -> None:
        self._run, schedule = run, run.schedule
        self._levels: tuple[float | None, ...] = schedule.options.quantiles or (None,)
        table = schedule.in_input_order(run.predictions.T)
        self.predictions = np.array(
            table if len(self._levels) > 1 else table[:, 0], copy=schedule.as_given or None
        )
        self.forecasters = list(schedule.names)
        self.rows = len(schedule.panel)
        self.skipped = 0 if schedule.as_given else self.rows - int((schedule.rows.source >= 0).sum())

    @cached_property
    def table(self) -> TableT:
        """The input, in its own type, with a column "combined", or "combined_q0.9" and so on.

        Each ``level`` adds two columns, such as "combined-lo-80" and "combined-hi-80".
        """
        run, schedule = self._run, self._run.schedule
        run.outputs.check_input()
        columns = dict(zip((output_name("combined", q) for q in self._levels), run.predictions, strict=True))
        if run.intervals is not None:
            ends = [(k, f"{level:g}") for k, level in enumerate(schedule.options.level or ())]
            columns |= {f"combined-lo-{level}": run.intervals.bounds[:, k, 0] for k, level in ends[::-1]}
            columns |= {f"combined-hi-{level}": run.intervals.bounds[:, k, 1] for k, level in ends}
        ordered = {name: schedule.in_input_order(column).copy() for name, column in columns.items()}
        return cast(TableT, schedule.panel.table(ordered))

    @cached_property
    def weights(self) -> TableT:
        """The weights behind each row's prediction, in the input's type, with a column for each forecaster."""
        schedule = self._run.schedule
        weights = schedule.in_input_order(self._run.outputs.weights().swapaxes(0, 1)).reshape(self.rows, -1)
        if schedule.panel.frame is None:
            return cast(TableT, weights.copy())
        return cast(TableT, schedule.panel.like(dict(zip(self._weight_names, weights.T.copy(), strict=True))))

    @cached_property
    def offsets(self) -> Array:
        """What each prediction has beyond its weighted forecasts, in the shape of ``predictions``.

        That is its correction, and whatever reconciling, sorting its quantiles or a floor has added.
        """
        run = self._run
        table = run.schedule.in_input_order(run.offsets(np.arange(len(run.schedule.rows))).T)
        return np.array(table if len(self._levels) > 1 else table[:, 0])

    @cached_property
    def next_weights(self) -> Any:
        """The weights for the coming round: an array for arrays, and otherwise a dict by forecaster.

        With several series or horizons that is nested, as in ``next_weights[series][horizon][name]``.
        A horizon that is a length of time is a ``timedelta``.
        """
        schedule = self._run.schedule
        weights = self._run.outputs.next_weights.swapaxes(0, 1).reshape(-1, len(self._weight_names))
        if schedule.panel.matrix is not None:
            return weights[0].copy()
        streams = (dict(zip(self._weight_names, row, strict=True)) for row in weights.tolist())
        horizons = horizon_keys(schedule).tolist()
        by_series = {
            label: {horizon: next(streams) for horizon in horizons[:count]} if horizons[1:] else next(streams)
            for label, count in zip(schedule.labels, schedule.series.horizons.tolist(), strict=True)
        }
        return by_series if schedule.several_series else by_series[schedule.labels[0]]

    @property
    def scores(self) -> dict[str, float]:
        """Mean losses over this call's rows with an outcome; NaN if there is none.

        The keys are "combined", "mean", "median", and the two that need hindsight: "best_forecaster" and "best_mix".
        Those two are chosen for each series and horizon, which flatters them where each has few rows. They can
        take longer than the run, so they are worked out only when they are read.
        """
        return Scores(self._hindsight)

    def scores_by(self, by: str) -> Any:
        """Score this call's rows for each series, horizon, forecaster or value of a context.

        Parameters
        ----------
        by : str
            "series", "horizon", a ``context`` column or a hierarchy's "level", by which the combined forecast is
            scored. Levels also have "rmse_before" reconciling, and the like. Or "forecaster":
            each is scored on the rows that it gave, after three rows for "combined", "mean" and "median".

        Returns
        -------
        data frame
            Of the input's library, or of Polars for arrays. After the keys come "rows", "rmse", "mae", "bias"
            (forecast less outcome), "availability" (the share of forecasts that were there), "loss" (the run's
            own, as a mean) and "ratio" (to the mean's RMSE under squared loss, and otherwise to its loss).
            "series_ratio" is the geometric mean of that ratio over the series. Each ``level`` adds columns such
            as "coverage-80" and "interval_score-80". Last come "wape", "total_ratio" (total forecast over total
            outcome) and, with several quantiles, "wis" (the weighted interval score).
        """
        from bregman.forecasts.scoring.frames import scores_by

        return scores_by(self._evaluation, by)

    @cached_property
    def gain(self) -> dict[str, dict[str, float]]:
        """The share of the total loss of the "mean" and of the "median" that combining saved.

        Each has an "estimate", and "low" and "high" for a 95% interval that allows for shocks common to all series
        and for windows that overlap. Those two are NaN if there are too few windows. All three are NaN if a column
        that is no forecast has spoilt the mean.
        """
        return self._evaluation.gains()

    @cached_property
    def contributions(self) -> dict[str, float]:
        """For each forecaster, the share by which the loss rises without it.

        Reading this combines the table again, from scratch, once for each forecaster.
        """
        from bregman.forecasts.contributions import contributions

        return contributions(self._evaluation)

    @cached_property
    def coverage(self) -> dict[float, float]:
        """For each quantile, the share of outcomes at or below its combined forecast."""
        return self._evaluation.quantile_coverage

    @cached_property
    def interval_scores(self) -> dict[float, dict[str, float]]:
        """For each ``level``, the "coverage", mean "width" and mean interval "score" over so many "rows"."""
        return self._evaluation.interval_scores

    @cached_property
    def flagged(self) -> Flags:
        """For each row, whether the guard set aside one of its forecasts or limited its outcome."""
        run = self._run
        return np.asarray(run.schedule.in_input_order(run.outputs.flags.any(axis=0), False))

    @cached_property
    def without_forecast(self) -> int:
        """How many rows had no forecast to combine."""
        run = self._run
        return int((np.isnan(run.predictions).all(axis=0) & (run.schedule.rows.source >= 0)).sum())

    @cached_property
    def linearized(self) -> bool:
        """Whether ``regret`` is measured on linearized losses, as when forecasters slept or old rows are gone."""
        run = self._run
        apart = run.schedule.resumed or run.unreconciled is not None
        return bool(apart or run.outputs.linearized or np.isnan(self.scores["best_mix"]))

    @cached_property
    def regret(self) -> float:
        """The total loss less that of the best fixed mix, added up over series, horizons and quantiles.

        If ``linearized``, it is the largest linearized regret against a forecaster over the rounds when that
        one was awake, and covers every round since the state began. "auto" and "pooled" then have none, and give NaN.
        """
        if self.linearized:
            return self._run.outputs.regret
        return self._evaluation.losses[0] - self._hindsight.best_mix()

    @cached_property
    def bound(self) -> float | None:
        """A proven bound on ``regret``, or None if none holds for this run."""
        bound = self._run.outputs.bound
        return bound if np.isfinite(bound) else None

    @cached_property
    def notes(self) -> list[str]:
        """What was set aside or could not be done, in sentences."""
        return notes_on(self._run)

    def plot(self) -> "Figure":
        """Draw the forecasts, where combining helped, a ranking of the forecasters, and their weights.

        Returns
        -------
        matplotlib.figure.Figure
            It shows in a notebook, or with ``plt.show()``.
        """
        from bregman import report
        from bregman.forecasts.summary.page import describe

        return report.figure(describe(self))

    def report(self, path: "PathLike") -> None:
        """Write one self-contained HTML page about this result.

        Parameters
        ----------
        path : str or path
            The file to write, or to replace.
        """
        from bregman import report
        from bregman.forecasts.summary.page import describe

        report.write_page(describe(self), path)

    def __repr__(self) -> str:
        return f"<Combination of {len(self.forecasters)} forecasters over {counted(self.rows, 'row')}>"

    @cached_property
    def _weight_names(self) -> list[str]:
        levels = self._levels if len(self._levels) > 1 else (None,)
        return [output_name(name, level) for level in levels for name in self.forecasters]

    @cached_property
    def _evaluation(self) -> Evaluation:
        return Evaluation(self._run)

    @cached_property
    def _hindsight(self) -> Hindsight:
        return Hindsight(self._evaluation)
