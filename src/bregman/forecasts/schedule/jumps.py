"""Refuse a time far beyond a series' usual step, such as a mistyped year, before a state takes it for the present.

A jump is a gap that no series has a time in, after which little has come. So a series may pause while others go on.
"""

from contextlib import suppress
from datetime import datetime

import numpy as np

from bregman.errors import InputError
from bregman.forecasts.clock import DAY, show_time
from bregman.forecasts.rows import Rows, pad, repeats, sort_order
from bregman.forecasts.schedule.base import Schedule

# A gap of so many times a series' widest step is no jump. Between plain numbers, it may be far wider.
SURE_STEPS, _STEPS_FOR_NUMBERS = 3.1, 100
# A mistyped year is longer than so many days, and a break between seasons is shorter.
_LONGEST_BREAK = 350
# Dates that sort as numbers, by their count of digits.
_DIGITS = {6: "%Y%m", 7: "%Y%j", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def no_steps() -> Rows:
    """Those of a state that has no series."""
    return Rows(newest=np.empty(0), widest=np.empty(0))


def new_times(schedule: Schedule, newest: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The series, the time and a row of each time that is after its series' ``newest``."""
    rows, newest = schedule.rows, pad(newest, len(schedule.labels), np.nan)
    series, times, row = rows.series, rows.time.astype(np.float64), np.arange(len(rows))
    if schedule.by_cutoff:
        # Horizons may be spaced in any way, so the later ones count only once they have an outcome.
        row = np.flatnonzero(~repeats(series, rows.cutoff) | ~np.isnan(rows.y))
        row = row[sort_order(series[row], rows.time[row])]
        series, times = series[row], times[row]
    if not (new := ~(times <= newest[series]) & ~repeats(series, times)).all():
        series, times, row = series[new], times[new], row[new]
    return series, times, row


def steps_after(
    schedule: Schedule, steps: Rows, *, accept_jump: bool, whole: tuple[float, float, float] | None = None
) -> Rows:
    """Each series' ``newest`` time and ``widest`` step, once it has had the schedule's rows.

    If other machines hold more series, ``whole`` has the `last_gap` and the widest step of them all.
    """
    count, panel = len(schedule.labels), schedule.panel
    newest, widest = (pad(column, count, np.nan).copy() for column in (steps.newest, steps.widest))
    series, times, row = new_times(schedule, newest)
    if panel.time is None or not len(series):
        return Rows(newest=newest, widest=widest)
    earlier, later, elsewhere = whole or (*last_gap(times, np.fmax.reduce(newest)), np.nan)
    heads = np.flatnonzero(~repeats(series))
    owners, before = series[heads], np.roll(times, 1)
    before[heads], newest[owners] = newest[owners], np.maximum.reduceat(times, heads)

    gaps, crosses = times - before, (times >= later) & ~(before >= later)
    widest[owners] = np.fmax(widest[owners], np.fmax.reduceat(np.where(crosses, np.nan, gaps), heads))
    # A series that has shown no step goes by the others.
    usual = np.where(widest > 0, widest, np.fmax.reduce(widest, initial=elsewhere))[series]
    jumped = crosses & _is_jump(earlier, later, usual, panel.clock)
    if jumped.any() and not accept_jump:
        start, end = (show_time(tick, panel.clock, panel.zone) for tick in (earlier, later))
        raise InputError(
            f"{schedule.place(row[jumped.argmax()])}: the time jumps from {start} to {end}, far beyond the series' "
            "usual step. Correct it, or insist with accept_jump=True (--accept-jump)."
        )
    np.fmax.at(widest, series[crosses & ~jumped], gaps[crosses & ~jumped])
    return Rows(newest=newest, widest=widest)


def last_gap(times: np.ndarray, present: float) -> tuple[float, float]:
    """The ends of the widest gap from the ``present`` on, among those ten times as long as all that follows."""
    moments = np.unique(np.append(times[~(times <= present)], [] if np.isnan(present) else present))
    if len(moments) < 2:
        return np.inf, np.inf
    gaps = np.diff(moments)
    at = np.where(moments[-1] - moments[1:] < gaps / 10, gaps, 0).argmax()
    return moments[at], moments[at + 1]


def _is_jump(earlier: float, later: float, usual: np.ndarray, clock: str) -> np.ndarray:
    if later == np.inf:
        return np.zeros(len(usual), bool)
    gap, days = later - earlier, _days_between(earlier, later, clock)
    if days is None:
        return np.asarray((usual > 0) & (gap > _STEPS_FOR_NUMBERS * usual))
    # With no step to go by, the series may be a yearly one.
    return (days > _LONGEST_BREAK) & np.where(usual > 0, gap > SURE_STEPS * usual, days > SURE_STEPS * 366)


def _days_between(earlier: float, later: float, clock: str) -> float | None:
    """None unless the times are dates, be they Unix times or numbers such as 20241231."""
    if clock != "numbers":
        return (later - earlier) / DAY if "dates" in clock else None
    texts = [show_time(time, clock) for time in (earlier, later)]
    if texts[0].startswith(("19", "20")):
        with suppress(KeyError, ValueError):
            start, end = (datetime.strptime(text, _DIGITS[len(text)]) for text in texts)
            return (end - start).days
    return next(
        ((later - earlier) / 86_400 / unit for unit in (1, 1000) if 9e8 <= earlier / unit <= 4e9), None
    )
