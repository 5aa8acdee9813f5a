"""Notice a time far beyond a series' usual step, such as a mistyped year. A state would skip all rows before it."""

import numpy as np

from bregman.checks import Array
from bregman.forecasts.clock import DAY, show_time
from bregman.forecasts.rows import repeats, sort_order
from bregman.forecasts.schedule import Schedule

# A jump is this many times the widest step before it. Between dates it is also longer than any run of holidays.
_FACTOR, _LEAST_FOR_DATES = 50, 27 * DAY


def track(schedule: Schedule) -> tuple[dict[str, Array], list[str]]:
    """Each series' ``newest`` time, its ``widest_step``, and the time ``before_jump`` if it has just jumped.

    A warning comes with them if any has.
    """
    rows, table = schedule.rows, schedule.series
    newest, widest, before = table.newest.copy(), table.widest_step.copy(), table.before_jump.copy()
    series, times, row = rows.series, rows.time.astype(np.float64), np.arange(len(rows))
    if schedule.by_cutoff:
        # Horizons may be spaced in any way, so the later ones count only once they have an outcome.
        row = np.flatnonzero(~repeats(series, rows.cutoff) | ~np.isnan(rows.y))
        row = row[sort_order(series[row], rows.time[row])]
        series, times = series[row], times[row]
    if not (new := ~(times <= newest[series]) & ~repeats(series, times)).all():
        series, times, row = series[new], times[new], row[new]
    if not len(series):
        return {}, []
    heads = np.flatnonzero(~repeats(series))
    owners, steps = series[heads], np.diff(times, prepend=0)
    steps[heads] = np.nan_to_num(times[heads] - newest[owners])
    newest[owners] = times[np.append(heads[1:], len(times)) - 1]

    # A series' widest step is a jump if it dwarfs all its others and little has come since.
    longest = np.maximum.reduceat(steps, heads)
    candidates = np.flatnonzero(steps == np.repeat(longest, np.diff(heads, append=len(steps))))
    at = candidates[np.append(np.diff(series[candidates]) > 0, True)]
    steps[at] = 0
    usual = np.fmax(widest[owners], np.maximum.reduceat(steps, heads))
    least = _LEAST_FOR_DATES if "dates" in schedule.panel.clock else 0
    jumped = (usual > 0) & (longest > np.maximum(_FACTOR * usual, least))
    jumped &= newest[owners] - times[at] < longest / 10
    widest[owners] = np.where(jumped, usual, np.maximum(usual, longest))
    before[owners] = np.where(jumped, times[at] - longest, np.nan)
    columns = {"newest": newest, "widest_step": widest, "before_jump": before}
    if not jumped.any():
        return columns, []
    at, panel = at[jumped.argmax()], schedule.panel
    time, earlier = (show_time(tick, panel.clock, panel.zone) for tick in (times[at], before[series[at]]))
    return columns, [
        f"{schedule.place(row[at])}: the time jumps from {earlier} to {time}, far beyond the series' usual step. "
        f"Once its outcome is learnt, earlier rows are skipped. If it is a slip, rewind the state to {earlier}."
    ]
