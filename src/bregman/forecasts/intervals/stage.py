"""The calibration stage: from a schedule and its predictions to intervals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bregman.checks import Array, readonly
from bregman.forecasts.floors import floors
from bregman.forecasts.intervals.calibrator import KINDS, LAYOUTS, Calibrator, Cases, band_of, least_outcomes
from bregman.forecasts.intervals.occasions import Occasions
from bregman.forecasts.intervals.scales import OWN, Errors, Scales
from bregman.forecasts.memory import Memory, records
from bregman.forecasts.model import Outputs
from bregman.forecasts.rows import Flags, Indices
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.timeline import timeline_of
from bregman.forecasts.walk import Walker
from bregman.tables.text import counted


@dataclass
class Intervals:
    """What `calibrate` made.

    Attributes
    ----------
    bounds : ndarray of shape (rows, levels, 2)
        NaN where there is no interval. A row that was issued earlier has those that it got then.
    notes : callable
        Gives what some pending rows must keep, to be learnt from later.
    calibration : Memory
        What the state must keep.
    """

    bounds: Array
    notes: Callable[[Indices], Array]
    calibration: Memory

    def remarks(self, levels: tuple[float, ...], fresh: Indices) -> list[str]:
        """Why any of the ``fresh`` rows have no interval."""
        empty = [int(np.isnan(self.bounds[:, level, 0])[fresh].sum()) for level in range(len(levels))]
        return [
            f"No {level:g}% interval yet for {counted(count, 'row')}: it takes {least_outcomes(1 - level / 100):,} "
            "earlier outcomes of such rows at the same horizon, from any series."
            for level, count in zip(levels, empty, strict=True)
            if count
        ]


def new_calibration(levels: int, d: int) -> Memory:
    """Before the first row."""
    return Memory.new(LAYOUTS, output=1, series=0, panel=1, band=1, value=0, level=levels, forecaster=d)


def note_width(levels: int) -> int:
    """The length of a row's notes."""
    return OWN + 2 * levels


def calibrate(
    schedule: Schedule, predictions: Array, outputs: Outputs, calibration: Memory, sums: Flags | None
) -> Intervals:
    """Put intervals around the new rows' predictions. ``calibration`` is not changed.

    In a hierarchy, ``sums`` says which rows are an aggregate's.
    """
    levels, rows, timeline = schedule.options.level or (), schedule.rows, schedule.timeline
    if (schedule.blank & ~np.isnan(predictions)).any():
        # A row may have got its prediction from the others.
        new, closed = ~np.isnan(predictions) & (rows.held < 0), schedule.panel.clock == "rows"
        timeline = timeline_of(
            rows.series, rows.made, schedule.known_at, new, ~np.isnan(rows.y), False, closed
        )
    kinds = np.empty(0, np.uint8) if sums is None else (schedule.blank * (1 + sums)).astype(np.uint8)
    bands = (band_of(int(schedule.steps.max())) + 1) * (1 if sums is None else KINDS)
    values = len(schedule.contexts[-1]) + 1 if schedule.contexts else 0
    memory = calibration.resized(
        series=len(schedule.labels), band=max(bands, calibration.sizes["band"]), value=values
    )
    notes, shape = np.empty((timeline.capacity, note_width(len(levels)))), (len(rows), len(levels), 2)
    notes[: len(rows) - len(timeline.asked)] = np.nan
    bounds = np.empty(shape) if len(timeline.asked) == len(rows) else np.full(shape, np.nan)
    if len(schedule.held):
        notes[timeline.places[schedule.held]] = schedule.issued("interval_notes")
        bounds[schedule.held] = schedule.issued("bounds")
    mixes = outputs.predictions[0] if outputs.offsets is None else outputs.predictions[0] - outputs.offsets[0]
    given = (
        rows.series.view(np.uint32),
        schedule.steps[rows.horizon] if schedule.horizons.values else rows.horizon,
        schedule.X[0],
        schedule.model_bounds,
        rows.y,
        predictions,
        mixes,
        floors(schedule),
    )
    cases = Cases._make(
        [
            *(readonly(np.ascontiguousarray(a)) for a in (*given, timeline.places, kinds, rows.values)),
            notes,
            bounds,
        ]
    )

    def build(arrays: Mapping[str, Array]) -> Calibrator:
        scratch = arrays["weights"], arrays["scratch"].reshape(-1)
        scales = Scales(records(arrays["errors"], Errors), arrays["misses"], *scratch)
        parts = cases, scales, Occasions(arrays["occasions"], arrays["new_occasions"])
        return Calibrator(
            1 - np.array(levels) / 100, *parts, *(arrays[name] for name in Calibrator._fields[4:])
        )

    Walker(memory, 0, build, timeline).walk(rows.series)
    used, places = timeline.used, timeline.places
    informed = float(schedule.known_at.max(where=used, initial=memory.informed))
    # A named rule may keep a row pending that the intervals are done with.
    return Intervals(
        bounds,
        lambda at: np.where(used[at, None], np.nan, notes[places[at]]),
        replace(memory, informed=informed),
    )
