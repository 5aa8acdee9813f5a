"""What ``combine`` returns. All but the predictions is worked out when it is first read."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.forecasts.notes import notes_on
from bregman.forecasts.panel import output_name
from bregman.forecasts.rows import Flags
from bregman.forecasts.run import Run
from bregman.forecasts.scores import Scoring
from bregman.tables.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bregman.io.atomic import PathLike


class Combination:
    """A combined forecast, its weights, and how it did.

    Attributes
    ----------
    predictions : ndarray of shape (rows,), or (rows, quantiles) with several
        In the input's row order, and NaN for a row that had no forecast or was skipped.
    forecasters : list of str
    rows : int
        The rows of the input.
    skipped : int
        Those that came at or before the last outcome that the state had learnt from.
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

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if "_job" in attributes:  # Pickled by version 0.1.
            attributes = vars(Combination(attributes["_job"].as_run(attributes["_joined"])))
        vars(self).update(attributes)

    @cached_property
    def table(self) -> Any:
        """The input, in its own type, with a column "combined", or "combined_q0.9" and so on."""
        run = self._run
        run.outputs.check_input()
        columns = run.schedule.in_input_order(run.predictions.T).T.copy()
        names = [output_name("combined", level) for level in self._levels]
        return run.schedule.panel.table(dict(zip(names, columns, strict=True)))

    @cached_property
    def weights(self) -> Any:
        """The weights behind each row's prediction, in the input's type, with a column for each forecaster."""
        schedule = self._run.schedule
        weights = schedule.in_input_order(self._run.outputs.weights().swapaxes(0, 1)).reshape(self.rows, -1)
        if schedule.panel.frame is None:
            return weights.copy()
        return schedule.panel.like(dict(zip(self._weight_names, weights.T.copy(), strict=True)))

    @cached_property
    def next_weights(self) -> Any:
        """The weights for the coming round: an array for arrays, and otherwise a dict by forecaster.

        With several series or horizons that is nested, as in ``next_weights[series][horizon][name]``.
        """
        schedule = self._run.schedule
        weights = self._run.outputs.next_weights.swapaxes(0, 1).reshape(-1, len(self._weight_names))
        if schedule.panel.matrix is not None:
            return weights[0].copy()
        streams = (dict(zip(self._weight_names, row, strict=True)) for row in weights.tolist())
        horizons = schedule.horizon_labels
        by_series = {
            label: {horizon: next(streams) for horizon in horizons[:count]} if horizons[1:] else next(streams)
            for label, count in zip(schedule.labels, schedule.series.horizons.tolist(), strict=True)
        }
        return by_series if schedule.several_series else by_series[schedule.labels[0]]

    @cached_property
    def scores(self) -> dict[str, float]:
        """Mean losses over this call's rows with an outcome; NaN if there is none.

        The keys are "combined", "mean", "median", and the two that need hindsight: "best_forecaster" and "best_mix".
        """
        count = sum(len(scoring.y) for scoring in self._scorings) or np.nan
        return {key: sum(s.totals[key] for s in self._scorings) / count for key in self._scorings[0].totals}

    @cached_property
    def coverage(self) -> dict[float, float]:
        """For each quantile, the share of outcomes at or below its combined forecast."""
        pairs = zip(self._run.schedule.options.quantiles or (), self._scorings, strict=False)
        return {q: float((s.y <= s.predictions).sum() / (len(s.y) or np.nan)) for q, s in pairs}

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
        """Whether ``regret`` is measured on linearized losses, because forecasters slept or old rows are gone."""
        run = self._run
        return bool(run.schedule.resumed or run.outputs.linearized or np.isnan(self.scores["best_mix"]))

    @cached_property
    def regret(self) -> float:
        """The total loss less that of the best fixed mix, added up over series, horizons and quantiles.

        If ``linearized``, it is the largest linearized regret against a forecaster over the rounds when that
        one was awake, and covers every round since the state began.
        """
        if self.linearized:
            return self._run.outputs.regret
        return sum(s.totals["combined"] - s.totals["best_mix"] for s in self._scorings)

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
        """A Matplotlib figure of the forecast, the weights and the cumulative loss."""
        from bregman import report
        from bregman.forecasts.reporting import describe

        return report.figure(describe(self))

    def report(self, path: "PathLike") -> None:
        """Write one self-contained HTML page about this result."""
        from bregman import report
        from bregman.forecasts.reporting import describe

        report.write_page(describe(self), path)

    def __repr__(self) -> str:
        return f"<Combination of {len(self.forecasters)} forecasters over {counted(self.rows, 'row')}>"

    @cached_property
    def _weight_names(self) -> list[str]:
        levels = self._levels if len(self._levels) > 1 else (None,)
        return [output_name(name, level) for level in levels for name in self.forecasters]

    @cached_property
    def _scorings(self) -> list[Scoring]:
        """Each output's rows, in the order of their streams."""
        run, schedule = self._run, self._run.schedule
        run.outputs.check_input()
        y = (
            np.where(schedule.rows.source >= 0, schedule.rows.y, np.nan)
            if len(schedule.held)
            else schedule.rows.y
        )
        order: Any = schedule.by_stream[0] if schedule.by_cutoff else slice(None)
        starts = schedule.by_stream[1] if schedule.by_cutoff else schedule.starts
        outputs = zip(schedule.X, run.predictions, schedule.options.loss_parts(), strict=True)
        return [
            Scoring(X[order], y[order], p[order], starts, loss, run.outputs.domain) for X, p, loss in outputs
        ]
