"""What ``combine`` returns. All but the predictions is worked out when it is first read."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.job import Job, Played
from bregman.forecasts.methods.base import SLEPT, WILD_FORECAST, WILD_OUTCOME
from bregman.forecasts.methods.guard import FACTOR
from bregman.forecasts.roles import output_name
from bregman.forecasts.rows import Flags
from bregman.forecasts.scores import Scoring
from bregman.rules.base import ROUNDS
from bregman.rules.memory import Memory
from bregman.tables.columns import listing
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

    def __init__(self, job: Job, played: Played, joined: list[str]) -> None:
        self._job, self._played, self._joined = job, played, joined
        self._levels: tuple[float | None, ...] = job.options.quantiles or (None,)
        self._issued = _uncrossed(played.sheets.predictions)
        table = job.in_input_order(self._issued.T)
        self.predictions = np.array(
            table if len(self._levels) > 1 else table[:, 0], copy=job.as_given or None
        )
        self.forecasters = list(job.names)
        self.rows = len(job.batch)
        self.skipped = 0 if job.as_given else self.rows - int((job.rows.source >= 0).sum())

    @cached_property
    def table(self) -> Any:
        """The input, in its own type, with a column "combined", or "combined_q0.9" and so on."""
        batch, columns = self._job.batch, self._job.in_input_order(self._issued.T).T.copy()
        if batch.frame is None:
            self._check_input()
            return np.column_stack([batch.read(0, batch.names, slice(None)), *columns])
        return batch.frame.with_columns(
            {output_name("combined", q): c for q, c in zip(self._levels, columns, strict=True)}
        )

    @cached_property
    def weights(self) -> Any:
        """The weights behind each row's prediction, in the input's type, with a column for each forecaster."""
        weights = self._job.in_input_order(self._history.swapaxes(0, 1)).reshape(self.rows, -1)
        frame = self._job.batch.frame
        return (
            weights.copy()
            if frame is None
            else frame.like(dict(zip(self._weight_names, weights.T.copy(), strict=True)))
        )

    @cached_property
    def next_weights(self) -> Any:
        """The weights for the coming round: an array for arrays, and otherwise a dict by forecaster.

        With several series or horizons that is nested, as in ``next_weights[series][horizon][name]``.
        """
        job = self._job
        weights = self._played.ends.next_weights.swapaxes(0, 1).reshape(-1, len(self._weight_names))
        if job.batch.matrix is not None:
            return weights[0].copy()
        return nest(weights, self._weight_names, job.labels, job.series.horizons.tolist(), job.several_series)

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
        pairs = zip(self._job.options.quantiles or (), self._scorings, strict=False)
        return {q: float((s.y <= s.predictions).sum() / (len(s.y) or np.nan)) for q, s in pairs}

    @cached_property
    def flagged(self) -> Flags:
        """For each row, whether the guard set aside one of its forecasts or limited its outcome."""
        return np.asarray(self._flags != 0)

    @cached_property
    def without_forecast(self) -> int:
        """How many rows had no forecast to combine."""
        return int(self._empty.sum())

    @cached_property
    def linearized(self) -> bool:
        """Whether ``regret`` is measured on linearized losses, because forecasters slept or old rows are gone."""
        played_before = self._job.resumed or self._job.method.memory()["ledger"][ROUNDS]
        return bool(played_before or self._marks[SLEPT] or np.isnan(self.scores["best_mix"]))

    @cached_property
    def regret(self) -> float:
        """The total loss less that of the best fixed mix, added up over series, horizons and quantiles.

        If ``linearized``, it is the largest linearized regret against a forecaster over the rounds when that
        one was awake, and covers every round since the state began.
        """
        if self.linearized:
            return self._add_up(self._job.method.regret)
        return sum(s.totals["combined"] - s.totals["best_mix"] for s in self._scorings)

    @cached_property
    def bound(self) -> float | None:
        """A proven bound on ``regret``, or None if none holds for this run."""
        bound = np.inf if self._obstacle else self._add_up(self._job.method.bound)
        return bound if np.isfinite(bound) else None

    @cached_property
    def notes(self) -> list[str]:
        """What was set aside or could not be done, in sentences."""
        job, batch = self._job, self._job.batch
        far = f"over {FACTOR} times further out than the recent worst"
        wild_forecast, wild_outcome = (self._flags & bit > 0 for bit in (WILD_FORECAST, WILD_OUTCOME))
        cases = {
            "skipped as already past, and left empty": job.in_input_order(np.zeros(len(job.rows)), 1.0) > 0,
            "with no forecast to combine": self._empty,
            "at equal weights, since only other horizons have had outcomes": self._untrained(),
            f"flagged for a forecast {far}, which was left out": wild_forecast,
            f"flagged for an outcome {far}, which was not taken at face value": wild_outcome,
        }
        notes = [
            f"{counted(rows.sum(), 'row')} {case} (first: {batch.place(int(rows.argmax()))})."
            for case, rows in cases.items()
            if rows.any()
        ]
        if job.revised:
            notes.append(
                f"{counted(job.revised, 'row')} came again with other forecasts. Those first sent still count."
            )
        if self._joined:
            notes.append(f"New forecasters: {listing(self._joined)}.")
        if job.new_labels:
            notes.append(
                f"New series, at equal weights: {listing([str(label) for label in job.new_labels])}."
            )
        if batch.frame is not None:
            from bregman.forecasts.doubts import doubts

            notes += self._idle_note() + doubts(job, batch.frame.polars)
        return notes

    def _untrained(self) -> Any:
        """The rows whose horizon has learnt nothing although their series has, as when forecasts outrun a backtest."""
        job = self._job
        if not (job.by_cutoff and job.resumed):
            return np.zeros(self.rows, dtype=bool)
        taught = job.method.memory().split(self._played.ends.finals)["ledger"][..., ROUNDS].any(axis=0)
        untrained = ~np.asarray(taught)[job.schedule.lane_of_rows()] & job.series.learnt[job.rows.series]
        return job.in_input_order(untrained & (job.rows.held < 0), False) & ~self._empty

    def _idle_note(self) -> list[str]:
        """An empty column may be one for comments, and is best noticed before a state has it as a forecaster."""
        job, everything = self._job, slice(0, self.rows)
        newcomers = self._joined if job.resumed else job.batch.names
        idle = [
            name
            for name in newcomers
            if all(np.isnan(job.batch.read(k, [name], everything)).all() for k in range(len(self._levels)))
        ]
        if job.options.forecasters or not idle:
            return []
        return [
            f"Empty columns were taken for forecasters who are asleep: {listing(idle)}. "
            "To leave them out, list the others in forecasters (--forecaster)."
        ]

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
        return [output_name(name, level) for level in levels for name in self._job.names]

    @cached_property
    def _empty(self) -> Any:
        return self._job.in_input_order(np.isnan(self._issued).all(axis=0), False)

    @cached_property
    def _flags(self) -> Any:
        return self._job.in_input_order(np.bitwise_or.reduce(self._played.sheets.flags), 0)

    @cached_property
    def _history(self) -> Array:
        kept = self._played.sheets.weights
        return kept if kept.shape[1] else self._replay(weights=True).sheets.weights

    def _replay(self, *, weights: bool) -> Played:
        again = self._job.play(weights=weights)
        pairs = (
            (again.sheets.predictions, self._played.sheets.predictions),
            (again.ends.finals, self._played.ends.finals),
        )
        if not all(np.array_equal(now, then, equal_nan=True) for now, then in pairs):
            raise InputError("X has changed since it was combined. Read the results first, or pass a copy.")
        return again

    def _check_input(self) -> None:
        if self._job.batch.borrowed:
            self._replay(weights=False)

    @cached_property
    def _scorings(self) -> list[Scoring]:
        self._check_input()
        job = self._job
        y = np.where(job.rows.source >= 0, job.rows.y, np.nan) if len(job.held) else job.rows.y
        outputs = zip(job.X, self._issued, job.losses, strict=True)
        return [
            Scoring(X, y, issued, job.schedule.starts, loss, job.method.domain) for X, issued, loss in outputs
        ]

    @cached_property
    def _marks(self) -> Array:
        return np.asarray(self._job.method.memory().split(self._played.ends.finals)["marks"].max(axis=(0, 1)))

    @cached_property
    def _obstacle(self) -> str:
        return self._job.method.obstacle(self._marks)

    def _add_up(self, figure: Callable[[Memory], float]) -> float:
        memory, total = self._job.method.memory(), 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            for buffer in self._played.ends.finals.reshape(-1, len(memory.buffer)):
                memory.buffer[:] = buffer
                total += figure(memory)
        return total


def nest(
    weights: Array, names: list[str], labels: list[Any], horizons: list[int], several_series: bool
) -> Any:
    """Each lane's weights by name, under its series and its horizon where there are several."""
    lanes = (dict(zip(names, row, strict=True)) for row in weights.tolist())
    several_horizons = max(horizons) > 1
    by_series = {
        label: {h + 1: next(lanes) for h in range(count)} if several_horizons else next(lanes)
        for label, count in zip(labels, horizons, strict=True)
    }
    return by_series if several_series else by_series[labels[0]]


def _uncrossed(predictions: Array) -> Array:
    """Sort each row's quantiles, which never raises their summed pinball loss. Gaps stay where they are."""
    if len(predictions) == 1:
        return predictions
    ranked, out = np.sort(predictions.T), predictions.T.copy()
    out[~np.isnan(out)] = ranked[~np.isnan(ranked)]
    return np.ascontiguousarray(out.T)
