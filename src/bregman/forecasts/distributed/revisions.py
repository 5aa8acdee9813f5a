"""Without a history, an outcome cannot be unlearnt. So shards keep the recent ones, and a revision is refused."""

import numpy as np

from bregman.errors import InputError
from bregman.forecasts.clock import DAY, show_time
from bregman.forecasts.rows import Rows, repeats, sort_order
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.pending import outcomes_in
from bregman.tables.columns import listing

# As far back as a local state's history reaches by default.
_TIMES, _SPAN = 60, 14 * DAY


def no_outcomes() -> Rows:
    """Those of a state that has learnt nothing."""
    return Rows(series=np.empty(0, np.int32), time=np.empty(0), y=np.empty(0))


def remembered(outcomes: Rows, run: Run) -> Rows:
    """The recent ones among ``outcomes`` and those that ``run`` learnt from."""
    both = outcomes.join(run.schedule.rows.take(run.outputs.used & run.predicted, "series", "time", "y"))
    both = both.take(sort_order(both.series, both.time.astype(run.schedule.rows.time.dtype)))
    both = both.take(~np.roll(repeats(both.series, both.time), -1))
    last = np.searchsorted(both.series, both.series, "right") - 1
    span = _SPAN if "dates" in run.schedule.panel.clock else 0
    return both.take((last - np.arange(len(both)) < _TIMES) | (both.time[last] - both.time < span))


def refuse_revised(outcomes: Rows, schedule: Schedule) -> None:
    """Refuse a table that has another value for one of ``outcomes``. Rounding to 32 bits is no revision."""
    if not len(outcomes):
        return
    told = schedule.early.join(schedule.rows.take(schedule.rows.source >= 0, "series", "time", "y"))
    now = outcomes_in(outcomes, told)
    if (revised := ~np.isclose(now, outcomes.y, rtol=2e-7, atol=0)).any():
        at, panel = revised.argmax(), schedule.panel
        raise InputError(
            f"Series {listing([schedule.labels[outcomes.series[at]]])} at "
            f"{show_time(outcomes.time[at], panel.clock, panel.zone)}: the outcome is revised from "
            f"{outcomes.y[at]:.10g} to {now[at]:.10g}, but the state has learnt from it and has no history to replay. "
            "Go on from the state of a run before it came, or give keep=0 to pass over revisions."
        )
