"""An outcome counts from when it first came, so that nothing is trained on knowledge that nobody had.

It is ``late`` up to the cutoff of the last row of its series that was issued without it. A revised outcome counts as if
it had been right then. A pending row that is issued now has every outcome that it may use, and ends their lateness.
"""

import numpy as np

from bregman.checks import Array
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Rows, find_rows
from bregman.forecasts.schedule import Schedule


class Lateness:
    """What the ``kept`` rows say of the outcomes in a schedule.

    ``passed`` has the moments that each series has been through, and ``issuing`` its pending rows that are issued now.
    """

    def __init__(self, kept: Rows, schedule: Schedule, early: Rows) -> None:
        self.schedule, self.early, rows = schedule, early, schedule.rows
        since = min(each.time.min() if len(each) else np.inf for each in (rows, schedule.early, early))
        kept = kept.take(
            (kept.time >= since) | (kept.late >= since), "series", "time", "made", "y", "late", "issued"
        )
        self.passed = moments_of(kept, early, schedule.options, schedule.by_cutoff)
        self.latest = np.full(len(schedule.labels), -np.inf)
        np.maximum.at(self.latest, self.passed.series, self.passed.made)
        self.issuing = rows.take((rows.held < 0) & np.isnan(rows.y) & ~schedule.blank, "series", "made")

    def of_rows(self) -> Array:
        """``late`` for the schedule's rows."""
        rows, stored, told = self.schedule.rows, self.schedule.pending, self.early
        late = np.where(np.isnan(rows.y), -np.inf, self.latest[rows.series])
        if len(stored):
            told = told.join(stored.take(~np.isnan(stored.earlier_y), *vars(told)))
        if len(told):
            found = find_rows([rows.series, rows.time], [told.series, told.time])
            late = np.minimum(late, np.append(told.late, np.inf)[found])
        return ended(rows.but(late=late), self.passed, self.issuing)


def moments_of(kept: Rows, early: Rows, options: Options, by_cutoff: bool) -> Rows:
    """The moments that each ``series`` has been through, as ``made``: an outcome that comes now follows them all."""
    issued = ~np.isnan(kept.issued).all(axis=1)
    passed = kept.take(issued, "series", "made")
    if options.pools:
        return passed
    # A named rule takes the outcomes that it may use in the order in which they came, even between two rows.
    at_once = issued & (not (by_cutoff or options.lag or options.delay))
    used = early.take(early.late > -np.inf).join(
        kept.take(~np.isnan(kept.y) & (at_once | (kept.late > -np.inf)))
    )
    return passed.join(used.but(made=np.maximum(used.time, np.nextafter(used.late, np.inf))))


def ended(outcomes: Rows, passed: Rows, takers: Rows) -> Array:
    """The outcomes' ``late``, which stops before the first of the ``takers`` that may use each."""
    late = np.where(outcomes.late >= outcomes.time, outcomes.late, -np.inf)
    if not len(at := np.flatnonzero(late > -np.inf)):
        return late
    series, times = outcomes.series[at], outcomes.time[at]
    # Complex numbers sort by their real part first, here the series.
    users, moments = (np.sort(rows.series + 1j * rows.made) for rows in (takers, passed))
    user = np.append(users, -1)[np.searchsorted(users, series + 1j * times)]
    before = np.append(moments, -1)[np.searchsorted(moments, user) - 1]
    sooner = np.where((before.real == series) & (before.imag >= times), before.imag, -np.inf)
    late[at] = np.where((user.real == series) & (user.imag <= late[at]), sooner, late[at])
    return late
