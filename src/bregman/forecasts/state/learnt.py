"""What the stages have learnt, and the rows that they still wait for. Its size does not grow with the rounds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.forecasts import intervals
from bregman.forecasts.engine.model import EngineModel
from bregman.forecasts.engine.setup import Setup
from bregman.forecasts.floors import negative_since
from bregman.forecasts.memory import Memory, prefixed, under
from bregman.forecasts.model import Model
from bregman.forecasts.options import Options
from bregman.forecasts.reconcile import Recent
from bregman.forecasts.rows import Indices, Rows, pad
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import pending

Arrays = dict[str, NDArray[Any]]
# The columns of stored rows whose last axis is the forecaster, and what a new forecaster has in them.
_BY_FORECASTER = {"X": np.nan, "model_bounds": np.nan, "weights": 0.0}


@dataclass(frozen=True)
class Learnt:
    """It is never changed in place.

    Attributes
    ----------
    series : Rows
        As `Schedule.series`. It may lack series that the state has met since.
    pending : Rows
        Beside what every stored row has: the model's own ``predictions``, the ``weights`` and ``offsets``, and the
        ``notes`` and ``interval_notes`` to learn from. ``age`` counts the later rows that its stream has learnt from,
        and ``waited`` the later runs of its series.
    calibration : Memory or None
        What the intervals have learnt.
    recent : Recent or None
        What reconciling has learnt. With it, stored rows also have their ``unreconciled`` prediction.
    given_up : int
        How many rows the run that made this stopped waiting for.
    """

    model: Model
    series: Rows
    pending: Rows
    calibration: Memory | None
    recent: Recent | None = None
    given_up: int = field(default=0, compare=False)

    @classmethod
    def new(cls, options: Options, names: list[str], *, apart: bool) -> "Learnt":
        """Before the first row."""
        from bregman.forecasts.methods.streams import StreamModel

        d, outputs, levels = len(names), len(options.loss_parts()), len(options.level or ())
        model = (
            EngineModel.new(Setup(options, names), apart=apart) if options.pools else StreamModel(options, d)
        )
        waiting = pending.no_rows(outputs, d, options.contexts, levels).but(
            **{name: np.empty(0, np.int64) for name in ("age", "waited")},
            **{name: np.empty((0, outputs)) for name in ("predictions", "offsets")},
            weights=np.empty((0, outputs, d)),
            notes=np.empty((0, outputs, model.note_width)),
            interval_notes=np.empty((0, intervals.note_width(levels) if levels else 0)),
        )
        calibration = intervals.new_calibration(levels, d) if levels else None
        if options.hierarchy is None:
            return cls(model, _new_series(0, 0), waiting, calibration)
        return cls(model, _new_series(0, 0), waiting.but(unreconciled=np.empty(0)), calibration, Recent())

    def series_table(self, count: int) -> Rows:
        """``series``, filled out to so many."""
        return (
            self.series.join(_new_series(len(self.series), count))
            if count > len(self.series)
            else self.series
        )

    def after(self, run: Run) -> "Learnt":
        """With all that ``run`` learnt. It must have been made from this, to be remembered."""
        schedule, outputs, rows, series = run.schedule, run.outputs, run.schedule.rows, run.schedule.series
        taught = outputs.used & run.predicted
        owners, times = rows.series[taught], rows.time[taught]
        last = series.last.astype(np.result_type(series.last, times))
        last[owners[series.learnt[owners] == 0]] = times.min(initial=0) if len(times) else 0
        np.maximum.at(last, owners, times)
        learnt = series.learnt + np.bincount(owners, minlength=len(series))
        series = series.but(learnt=learnt, last=last, negative=negative_since(schedule, outputs.used))

        stays, waiting, given_up = pending.still_waiting(schedule, outputs.used, taught)
        weights = outputs.weights(stays)
        columns = {"predictions": outputs.predictions[:, stays], "offsets": run.offsets(stays)}
        columns |= {"notes": outputs.notes(stays), "weights": weights}
        waiting = waiting.but(
            **issued_in(run, stays), **{name: a.swapaxes(0, 1) for name, a in columns.items()}
        )
        notes = run.intervals.notes(stays) if run.intervals else np.empty((len(stays), 0))
        calibration = run.intervals.calibration if run.intervals else None
        return Learnt(
            outputs.model_after(),
            series,
            waiting.but(interval_notes=notes),
            calibration,
            run.recent,
            given_up,
        )

    def with_forecasters(self, names: list[str], kept: Indices | None = None) -> "Learnt":
        """See `Model.with_forecasters`."""
        model, calibration, notes = (
            self.model.with_forecasters(names, kept),
            self.calibration,
            self.pending.notes,
        )
        if kept is None:
            notes, calibration = (
                pad(notes, model.note_width, 0.0),
                calibration and calibration.resized(forecaster=len(names)),
            )
        else:
            calibration, d = calibration and calibration.taken("forecaster", kept), self.pending.X.shape[2]
            if model.note_width < self.model.note_width:  # Then a note ends in a number for each forecaster.
                notes = np.concatenate([notes[..., :-d], notes[..., -d:][..., kept]], axis=-1)
        waiting = forecasters_of(self.pending, len(names), kept).but(notes=notes)
        predictions = np.where(np.isnan(waiting.X).all(axis=-1), np.nan, waiting.predictions)
        return Learnt(model, self.series, waiting.but(predictions=predictions), calibration, self.recent)

    def keep_series(self, indices: Indices) -> "Learnt":
        """With only these series, in order. What the others taught the panel stays."""
        own, calibration = indices[indices < len(self.series)], self.calibration
        calibration = calibration and calibration.taken("series", own[own < calibration.sizes["series"]])
        series, waiting = (renumbered(rows, indices) for rows in (self.series, self.pending))
        return Learnt(
            self.model.keep_series(own),
            series,
            waiting,
            calibration,
            self.recent and self.recent.keep_series(indices),
        )

    def arrays(self) -> Arrays:
        """What a saved file holds of it."""
        arrays = (
            self.model.arrays()
            | prefixed("series", vars(self.series))
            | prefixed("pending", vars(self.pending))
        )
        arrays |= prefixed("recent", self.recent._asdict()) if self.recent else {}
        return arrays | (prefixed("calibration", self.calibration.saved()) if self.calibration else {})

    def loaded(self, arrays: Arrays) -> "Learnt":
        """The reverse of `arrays`, for one that is new."""
        calibration = self.calibration and self.calibration.loaded(
            under("calibration", arrays), "series", "band", "value"
        )
        series = Rows(**{name: arrays[f"series.{name}"] for name in vars(self.series)})
        waiting = like(self.pending, under("pending", arrays), len(series))
        recent = self.recent and Recent(**under("recent", arrays))
        if recent and not recent.outcomes.shape == recent.predictions.shape == (
            len(recent.outcomes),
            *recent.times.shape,
        ):
            raise ValueError("the recent outcomes do not fit their times")
        return Learnt(self.model.loaded(arrays), series, waiting, calibration, recent)


def issued_in(run: Run, rows: Indices) -> Arrays:
    """The cells of these rows and what was issued for them, as a stored row has them."""
    schedule, outputs = run.schedule, len(run.predictions)
    X = np.empty((0, outputs, len(schedule.names)))
    cells: Arrays = {
        "X": np.stack([schedule.read(k, rows) for k in range(outputs)], axis=1) if len(rows) else X,
        "model_bounds": schedule.model_bounds[:, rows].swapaxes(0, 1),
        "issued": run.predictions[:, rows].T,
        "flags": run.outputs.flags[:, rows].T,
        "bounds": run.intervals.bounds[rows] if run.intervals else np.empty((len(rows), 0, 2)),
    }
    return cells | ({} if run.unreconciled is None else {"unreconciled": run.unreconciled[rows]})


def like(empty: Rows, arrays: Arrays, series: int) -> Rows:
    """Saved rows, which must have the shapes of ``empty``, since compiled code would read past their ends."""
    rows = Rows(**{name: arrays[name] for name in vars(empty)})
    for name, column in vars(rows).items():
        free = 2 if name == "model_bounds" else 1
        if len(column) != len(rows) or column.shape[free:] != vars(empty)[name].shape[free:]:
            raise ValueError(f"the column {name!r} does not fit the others")
    if len(rows) and not 0 <= rows.series.min() <= rows.series.max() < series:
        raise ValueError("a row belongs to no series")
    return rows


def forecasters_of(rows: Rows, d: int, kept: Indices | None) -> Rows:
    """Stored rows with the forecasters at ``kept``, or else with room for ``d``."""
    columns = {name: array for name, array in vars(rows).items() if name in _BY_FORECASTER}
    if kept is None:
        return rows.but(**{name: pad(array, d, _BY_FORECASTER[name]) for name, array in columns.items()})
    return rows.but(**{name: array[..., kept] for name, array in columns.items()})


def renumbered(rows: Rows, staying: Indices) -> Rows:
    """The rows of the series that are ``staying``, which are numbered anew."""
    rows = rows.take(np.isin(rows.series, staying))
    return rows.but(series=np.searchsorted(staying, rows.series).astype(rows.series.dtype))


def _new_series(start: int, stop: int) -> Rows:
    numbers = np.arange(start, stop)
    zeros = {name: np.zeros_like(numbers) for name in ("learnt", "last")}
    return Rows(
        series=numbers, horizons=np.ones_like(numbers), **zeros, negative=np.full(len(numbers), np.inf)
    )
