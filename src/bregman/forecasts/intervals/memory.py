"""What the intervals keep between calls, as named arrays that a state can save.

Names that start with "series." are by series. Those that start with "queue." are by outcome, for outcomes
that the weights are done with but that some series' next row may not use yet. "clock" is when the last
outcome that has been learnt from became known.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.intervals.calibrator import SCALES, Calibrator, Cases, SeriesErrors
from bregman.forecasts.intervals.histogram import BINS
from bregman.forecasts.rows import Indices

Calibration = dict[str, NDArray[Any]]

_FIRST_SHARES = (1.0, 0.0, 0.5)
_LEARNT = ("histograms", "counts", "quantiles", "shares")


def open_calibrator(saved: Calibration, alphas: Array, series: int, horizons: int) -> Calibrator:
    """A copy of what was saved, with room for so many series and horizons."""

    def grown(name: str, fill: float, length: int, *shape: int) -> Array:
        old = saved.get(name, np.empty((0, *shape)))
        return np.concatenate([old, np.full((max(length - len(old), 0), *shape), fill)])

    levels = len(alphas)
    return Calibrator(
        alphas,
        histograms=grown("histograms", 0.0, horizons, levels, SCALES, BINS),
        counts=grown("counts", 0.0, horizons, levels, SCALES),
        quantiles=grown("quantiles", np.nan, horizons, levels, SCALES, 2),
        shares=saved.get("shares", np.tile(_FIRST_SHARES, (levels, 1))).copy(),
        errors=SeriesErrors(*(grown(f"series.{name}", 0.0, series) for name in SeriesErrors._fields)),
    )


def snapshot(calibrator: Calibrator) -> Calibration:
    """The reverse of ``open_calibrator``."""
    by_series = {f"series.{name}": array.copy() for name, array in calibrator.errors._asdict().items()}
    return by_series | {name: getattr(calibrator, name).copy() for name in _LEARNT}


def with_queue(cases: Cases, saved: Calibration) -> Cases:
    """``cases``, and then the saved queue."""
    if not len(saved.get("queue.series", ())):
        return cases
    return Cases(*(np.concatenate([new, saved[f"queue.{name}"]]) for name, new in cases._asdict().items()))


def as_queue(cases: Cases, rows: Indices) -> Calibration:
    """These rows, to be saved as the queue."""
    return {f"queue.{name}": array[rows] for name, array in cases._asdict().items()}


def keep_series(saved: Calibration, indices: Indices) -> Calibration:
    """A copy with only these series, numbered anew in this order. What others taught the panel stays."""
    if not saved:
        return {}
    numbers = np.full(len(saved["series.total"]), -1)
    numbers[indices] = np.arange(len(indices))
    queued = numbers[saved["queue.series"]]
    rows = {"series": indices, "queue": np.flatnonzero(queued >= 0)}
    kept = {name: array[rows.get(name.partition(".")[0], ...)] for name, array in saved.items()}
    return kept | {"queue.series": queued[queued >= 0]}
