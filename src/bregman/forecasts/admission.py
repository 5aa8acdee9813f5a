"""Whether a panel suits the options and the state, and the state that can take it."""

import numpy as np

from bregman import losses
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.state import State

_BLOCK = 1 << 16


def state_for(panel: Panel, state: State | None, options: Options) -> State:
    """A state that can take the panel: a new one, ``state`` itself, or a copy that has its new forecasters."""
    _check_values(panel, options)
    if panel.time is None and options.keep:
        raise IncompatibleError(
            "keep needs a time column, to know a row when it comes again. Name it with time (--time)."
        )
    if panel.time is None and options.shared and panel.series is not None:
        raise IncompatibleError(
            "Series that learn from one another need a time column, to tell which of their rows are "
            "simultaneous. Name it with time (--time)."
        )
    if state is None:
        return State.new(
            options,
            panel.names,
            clock=panel.clock,
            by_series=panel.series is not None,
            by_cutoff=panel.cutoff is not None,
            by_level=panel.by_level,
            numbered=panel.labels is not None and panel.labels.dtype.is_integer(),
            unused=list(panel.ignored),
            lag=_lag_of(panel),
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
    known = set(state.names)
    joined = [name for name in panel.names if name not in known]
    return state.with_forecasters(joined) if joined else state


def _check_order(panel: Panel, state: State) -> None:
    """A state that counts dates such as 01.2024 as numbers goes on for as long as they sort rightly."""
    import polars as pl

    from bregman.tables.numeric_dates import sort_wrongly

    assert panel.time is not None
    times = np.concatenate([state.series.last[state.series.learnt], state.pending.time, panel.time])
    if sort_wrongly(pl.Series(times)):
        raise IncompatibleError(
            f"The state counts the dates in {panel.roles.time!r} as plain numbers, and as numbers they are out of "
            "order. Start a new state from the whole history, and say how the dates are written with date_format "
            "(--date-format), as in %m.%Y or %d%m%Y."
        )


def _lag_of(panel: Panel) -> float:
    """Among times such as 0.1, 0.2, ..., rounding must not let an outcome be used a step early."""
    rounded = panel.cutoff is None and panel.time is not None and panel.time.dtype.kind == "f"
    return panel.lag * (1 + 1e-9) if panel.lag and rounded else panel.lag or 0


def _check_values(panel: Panel, options: Options) -> None:
    name, loss = panel.roles.target or "y", options.loss_parts()[0]
    panel.refuse_infinite(panel.y[:, None], [name])
    kind = losses.kind_of(loss)
    if kind == losses.PERCENTAGE and not panel.y.all():
        raise InputError(
            f"{panel.outcome_place(int((panel.y == 0).argmax()))}, column {name!r}: the outcome is 0, where a "
            "percentage is undefined. Leave it empty, or use the absolute loss."
        )
    if kind in (losses.LOGISTIC, losses.HINGE):
        losses.check_outcomes(loss, panel.y[~np.isnan(panel.y)])
    if kind == losses.LOG:
        _check_probabilities(panel, name)


def _check_probabilities(panel: Panel, target: str) -> None:
    if (other := (panel.y != 0) & (panel.y != 1) & ~np.isnan(panel.y)).any():
        row = int(other.argmax())
        raise InputError(
            f"{panel.outcome_place(row)}, column {target!r}: the outcome is {panel.y[row]:g}, but the log loss "
            "needs 1 where the event happened and 0 where it did not."
        )
    for start in range(0, len(panel), _BLOCK):
        block = panel.read(0, panel.names, slice(start, min(start + _BLOCK, len(panel))))
        if (outside := (block < 0) | (block > 1)).any():
            row, column = np.argwhere(outside)[0]
            raise InputError(
                f"{panel.place(start + row)}, column {panel.names[column]!r}: {block[row, column]:g} is no "
                "probability, which the log loss needs. Divide percentages by 100."
            )
