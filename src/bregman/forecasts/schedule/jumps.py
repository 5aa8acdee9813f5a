"""Refuse a time far beyond a series' usual step, such as a mistyped year, before a state takes it for the present."""

import numpy as np

from bregman.errors import InputError
from bregman.forecasts.clock import DAY, show_time
from bregman.forecasts.rows import Rows, pad, repeats, sort_order
from bregman.forecasts.schedule.base import Schedule

# A jump is so many times the widest step before it. Between dates it is also longer than a break between seasons.
_FACTOR, _FACTOR_FOR_DATES, _LEAST_FOR_DATES = 100, 12, 270 * DAY


def no_steps() -> Rows:
    """Those of a state that has no series."""
    return Rows(newest=np.empty(0), widest=np.empty(0))


def steps_after(schedule: Schedule, steps: Rows, *, accept_jump: bool) -> Rows:
    """Each series' ``newest`` time and ``widest`` step, once it has had the schedule's rows."""
    rows, count = schedule.rows, len(schedule.labels)
    newest, widest = (pad(column, count, np.nan).copy() for column in (steps.newest, steps.widest))
    series, times, row = rows.series, rows.time.astype(np.float64), np.arange(len(rows))
    if schedule.by_cutoff:
        # Horizons may be spaced in any way, so the later ones count only once they have an outcome.
        row = np.flatnonzero(~repeats(series, rows.cutoff) | ~np.isnan(rows.y))
        row = row[sort_order(series[row], rows.time[row])]
        series, times = series[row], times[row]
    if not (new := ~(times <= newest[series]) & ~repeats(series, times)).all():
        series, times, row = series[new], times[new], row[new]
    if schedule.panel.time is None or not len(series):
        return Rows(newest=newest, widest=widest)
    heads = np.flatnonzero(~repeats(series))
    owners, gaps = series[heads], np.diff(times, prepend=0)
    # A new series goes by the others.
    before = np.where(np.isnan(newest[owners]), np.fmax.reduce(newest), newest[owners])
    gaps[heads] = np.fmax(times[heads] - before, 0)
    newest[owners] = times[np.append(heads[1:], len(times)) - 1]

    # A series' widest step is a jump if it dwarfs all its others and little has come since.
    longest = np.maximum.reduceat(gaps, heads)
    candidates = np.flatnonzero(gaps == np.repeat(longest, np.diff(heads, append=len(gaps))))
    at = candidates[np.append(np.diff(series[candidates]) > 0, True)]
    gaps[at] = 0
    usual = np.fmax(widest[owners], np.maximum.reduceat(gaps, heads))
    usual = np.where(usual > 0, usual, np.fmax.reduce(np.append(widest, usual)))
    dated = "dates" in schedule.panel.clock
    limit = np.maximum(_FACTOR_FOR_DATES * usual, _LEAST_FOR_DATES) if dated else _FACTOR * usual
    jumped = (usual > 0) & (longest > limit) & (newest[owners] - times[at] < longest / 10)
    widest[owners] = np.where(jumped, usual, np.maximum(usual, longest))
    if jumped.any() and not accept_jump:
        first, panel = jumped.argmax(), schedule.panel
        ends = times[at[first]] - longest[first], times[at[first]]
        earlier, time = (show_time(tick, panel.clock, panel.zone) for tick in ends)
        raise InputError(
            f"{schedule.place(row[at[first]])}: the time jumps from {earlier} to {time}, far beyond the series' usual "
            "step. Correct it, or insist with accept_jump=True (--accept-jump)."
        )
    return Rows(newest=newest, widest=widest)
