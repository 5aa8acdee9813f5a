"""Whether a panel suits the options and the state, and the state that can take it."""

import numpy as np

from bregman.checks import Array
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.state.base import State
from bregman.tables.columns import listing


def state_for(panel: Panel, state: State | None, options: Options) -> State:
    """A state that can take the panel: a new one, ``state`` itself, or a copy that has its new forecasters."""
    if panel.time is None and options.keep:
        raise IncompatibleError(
            "keep needs a time column, to know a row when it comes again. Name it with time (--time)."
        )
    if panel.time is None and options.level and panel.series is not None:
        raise IncompatibleError(
            "Intervals are calibrated across series, which needs a time column to tell which of their rows are "
            "simultaneous. Name it with time (--time)."
        )
    if options.hierarchy is not None and (panel.time is None or panel.series is None):
        raise IncompatibleError(
            "hierarchy needs a column of series and one of times. Name them with series (--series) and time (--time)."
        )
    if options.hierarchy is not None and panel.distributions is not None:
        raise IncompatibleError(
            "This table holds probabilities, which do not add up over a hierarchy. Leave that out."
        )
    if state is None:
        if unknown := [name for name in options.prior or () if name not in panel.names]:
            raise InputError(
                f"prior names {listing(unknown)}, but the forecasters are {listing(panel.names)}."
            )
        return State.new(
            options,
            panel.names,
            clock=panel.clock,
            by_series=panel.series is not None,
            by_cutoff=panel.cutoff is not None,
            by_level=panel.by_level,
            numbered=panel.labels is not None and panel.labels.dtype.is_integer(),
            unused=list(panel.ignored),
            lag=panel.lag or 0,
            zone=panel.zone,
        )
    if panel.clock != state.clock:
        raise IncompatibleError(
            f"The state orders its rows by {state.clock}, but this table by {panel.clock}. "
            "Give it a time column like the earlier tables', or start a new state."
        )
    if state.clock == "numbers" and panel.frame is not None:
        _check_order(panel, state)
    for role, had, has in (
        ("series", state.by_series, panel.series),
        ("cutoff", state.by_cutoff, panel.cutoff),
    ):
        if has is not None and not had:
            raise IncompatibleError(
                f"This table has a {role} column, but the state has none. Drop it, or start anew."
            )
    if panel.time is not None and not (state.by_cutoff or options.delay is not None or options.lag):
        _check_days(panel, state)
    known = set(state.names)
    joined = [name for name in panel.names if name not in known]
    return state.with_forecasters(state.names + joined) if joined else state


def _check_days(panel: Panel, state: State) -> None:
    """A first table with a single time did not show whether a day's rows are forecast at once."""
    from bregman.forecasts.panel.timing import refuse_days_at_once

    def newest() -> Array:
        series = np.zeros(len(panel), np.int64)
        if panel.series is not None and panel.labels is not None:
            _, firsts, series = np.unique(panel.series, return_index=True, return_inverse=True)
            series = state.identify(panel.labels.gather(firsts).to_list())[series]
        return np.append(state.steps.newest, np.nan)[np.minimum(series, len(state.steps.newest))]

    refuse_days_at_once(panel, newest)


def _check_order(panel: Panel, state: State) -> None:
    """A state that counts dates such as 01.2024 as numbers goes on for as long as they sort rightly."""
    import polars as pl

    from bregman.tables.numeric_dates import sort_wrongly

    assert panel.time is not None
    series, waiting = state.learnt.series, state.learnt.pending
    times = np.concatenate([series.last[series.learnt > 0], waiting.time, panel.time])
    if sort_wrongly(pl.Series(times)):
        raise IncompatibleError(
            f"The state counts the dates in {panel.roles.time!r} as plain numbers, and as numbers they are out of "
            "order. Start a new state from the whole history, and say how the dates are written with date_format "
            "(--date-format), as in %m.%Y or %d%m%Y."
        )
