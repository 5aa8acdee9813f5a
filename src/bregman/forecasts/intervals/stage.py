"""The calibration stage: from a schedule and its predictions to intervals."""

from dataclasses import dataclass

import numpy as np

from bregman.checks import Array
from bregman.forecasts.intervals import memory
from bregman.forecasts.intervals.calibrator import Cases, least_outcomes, play
from bregman.forecasts.intervals.memory import Calibration
from bregman.forecasts.intervals.scales import own_reach, spread_of, without_rounding
from bregman.forecasts.model import Outputs
from bregman.forecasts.rows import Flags, Indices, in_blocks
from bregman.forecasts.schedule import Schedule
from bregman.tables.text import counted

# The columns of a row's notes. After them comes the reach of the models' own intervals.
_LEARNT, _SPREAD, _ERROR, _OWN = range(4)
# At most this many outcomes are kept waiting for a series that lags behind the others.
_LONGEST_QUEUE = 100_000


@dataclass
class Intervals:
    """What `calibrate` made.

    Attributes
    ----------
    bounds : ndarray of shape (rows, levels, 2)
        NaN where there is no interval. A row that was issued earlier has those that it got then.
    notes : ndarray of shape (rows, note_width(levels))
        What a pending row must keep, to be learnt from later.
    calibration : dict of ndarray
        What the state must keep.
    remarks : list of str
        Why any new rows have no interval.
    """

    bounds: Array
    notes: Array
    calibration: Calibration
    remarks: list[str]


def note_width(levels: int) -> int:
    """The length of a row's notes."""
    return _OWN + 2 * levels


def calibrate(schedule: Schedule, outputs: Outputs, calibration: Calibration) -> Intervals:
    """Put intervals around the new rows' predictions. ``calibration`` is empty at first, and is not changed."""
    levels, count, predictions = schedule.options.level or (), len(schedule.rows), outputs.predictions[0]
    alphas, clock = 1 - np.array(levels) / 100, float(calibration.get("clock", np.array([-np.inf]))[0])
    notes = _notes(schedule, len(levels))
    cases = memory.with_queue(_cases(schedule, predictions, notes), calibration)
    fresh = (schedule.rows.held < 0) & ~np.isnan(predictions)
    unlearnt = np.isfinite(cases.residual) & np.isfinite(cases.known_at)
    unlearnt[:count] &= notes[:, _LEARNT] == 0
    asked, known = _in_order(fresh, cases.made_at), _in_order(unlearnt, cases.known_at)

    # The state keeps what had been learnt at one moment, and the rows after it are played on from there.
    moment = _moment_to_keep(cases, asked, known)
    early = int(np.searchsorted(cases.made_at[asked], moment, side="left"))
    learnt = int(np.searchsorted(cases.known_at[known], moment, side="right"))
    usable = int(
        np.searchsorted(cases.known_at[known], cases.made_at[asked].max(initial=moment), side="right")
    )
    horizons = int(cases.horizon.max(initial=0)) + 1
    calibrator = memory.open_calibrator(calibration, alphas, len(schedule.series), horizons)
    play(calibrator, cases, asked[:early], known[:learnt])
    kept = memory.snapshot(calibrator)
    play(calibrator, cases, asked[early:], known[learnt:usable])

    leaving = np.append(outputs.used, np.ones(len(unlearnt) - count, dtype=bool))
    kept |= memory.as_queue(cases, known[learnt:][leaving[known[learnt:]]])
    kept["clock"] = np.array([cases.known_at[known[:learnt]].max(initial=clock)])
    notes[:, _ERROR] = cases.error[:count]
    notes[known[:learnt][known[:learnt] < count], _LEARNT] = 1

    bounds = predictions[:, None, None] + cases.offsets[:count] * [-1, 1]
    behind = fresh & (schedule.made_at < clock)
    bounds[behind] = np.nan
    if len(schedule.held):
        bounds[schedule.held] = schedule.issued("bounds")
    return Intervals(bounds, notes, kept, _remarks(levels, np.isnan(bounds[fresh & ~behind, :, 0]), behind))


def _notes(schedule: Schedule, levels: int) -> Array:
    """Each row's scales: as they were for a held row, and from its forecasts for a new one."""
    notes, own = np.full((len(schedule.rows), note_width(levels)), np.nan), schedule.model_bounds
    notes[:, _LEARNT] = 0

    def fill(rows: slice) -> None:
        X = schedule.read(0, rows)
        notes[rows, _SPREAD] = spread_of(X)
        if own is not None:
            notes[rows, _OWN:] = own_reach(X, own[:, :, rows]).reshape(len(X), -1)

    # Threads must not each begin the one whole copy that a resumed run needs.
    schedule.read(0, slice(0, 0))
    in_blocks(fill, len(notes))
    if len(schedule.held):
        notes[schedule.held] = schedule.issued("interval_notes")
    return notes


def _cases(schedule: Schedule, predictions: Array, notes: Array) -> Cases:
    rows, shape = schedule.rows, (len(notes), (notes.shape[1] - _OWN) // 2, 2)
    return Cases(
        series=rows.series.astype(np.int64),
        horizon=rows.horizon.astype(np.int64),
        made_at=schedule.made_at,
        known_at=schedule.known_at,
        residual=without_rounding(rows.y - predictions, predictions),
        spread=notes[:, _SPREAD].copy(),
        error=notes[:, _ERROR].copy(),
        own=notes[:, _OWN:].reshape(shape).copy(),
        offsets=np.full(shape, np.nan),
    )


def _in_order(chosen: Flags, times: Array) -> Indices:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(times[rows], kind="stable")]


def _moment_to_keep(cases: Cases, asked: Indices, known: Indices) -> float:
    """The last moment whose outcomes the next rows of this call's series will all be free to use."""
    if not len(asked):
        return -np.inf
    latest = np.full(int(cases.series.max()) + 1, -np.inf)
    np.maximum.at(latest, cases.series[asked], cases.made_at[asked])
    slowest, newest = latest[latest > -np.inf].min(), latest.max()
    overflow = cases.known_at[known[-_LONGEST_QUEUE]] if len(known) >= _LONGEST_QUEUE else -np.inf
    return float(max(slowest, min(overflow, newest)))


def _remarks(levels: tuple[float, ...], empty: Flags, behind: Flags) -> list[str]:
    remarks = [
        f"No {level:g}% interval yet for {counted(count, 'row')}: it takes {least_outcomes(1 - level / 100):,} "
        "earlier outcomes at the same horizon, from any series."
        for level, count in zip(levels, empty.sum(axis=0).tolist(), strict=True)
        if count
    ]
    if behind.any():
        remarks.append(
            f"No interval for {counted(behind.sum(), 'row')} forecast before outcomes of other series that the "
            "intervals have already learnt from. Send all series together, oldest first."
        )
    return remarks
