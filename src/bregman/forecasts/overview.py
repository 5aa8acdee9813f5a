"""What a state holds, without any new rows: its next weights, and the summary of ``bregman inspect``."""

from typing import Any

import numpy as np

from bregman.forecasts.clock import show_time
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.result import Combination
from bregman.forecasts.run import Run
from bregman.forecasts.schedule.planning import in_order, line_up
from bregman.forecasts.state import State
from bregman.forecasts.streams import StreamModel


def empty_run(options: Options, state: State) -> Run:
    """The run of a table that has no rows and names every series."""
    nothing = np.empty(0, np.int64)
    cutoff = nothing if state.by_cutoff else None
    panel = Panel(y=np.empty(0), names=[], read=_no_forecasts, time=nothing, cutoff=cutoff, clock=state.clock)
    schedule = line_up(in_order(panel, 0)[0], state.given_labels(), panel, state, options)
    return Run(schedule, state.model.run(schedule, False), None, state.absences)


def _no_forecasts(output: int, names: Any, rows: Any) -> Any:
    return np.empty((0, len(names)))


def next_weights(options: Options, state: State) -> Any:
    """The weights for each series' coming round."""
    return Combination(empty_run(options, state)).next_weights


def summary(options: Options, state: State | None) -> dict[str, Any]:
    """What ``bregman inspect`` shows."""
    chosen = {name: value for name, value in options.chosen().items() if name != "forecasters"}
    facts = {name: str(value) if name in ("method", "rate") else value for name, value in chosen.items()}
    if state is None:
        return facts
    facts |= {"forecasters": state.names, "series_count": len(state.labels)}
    if isinstance(state.model, StreamModel):
        facts["rows_learnt"] = state.model.rows_learnt
    last = state.series.last[state.series.learnt]
    facts["rows_pending"] = len(state.pending)
    facts["last_outcome"] = show_time(last.max(), state.clock, state.zone) if len(last) else None
    if not state.labels:
        return facts
    result = Combination(empty_run(options, state))
    return facts | {"regret": result.regret, "bound": result.bound, "next_weights": result.next_weights}


def keyed_weights(result: Combination) -> Any:
    """The weights of a result whose input was a Polars table, after the keys of their rows."""
    keys = result._run.schedule.panel.key_table
    return keys.hstack(result.weights) if keys.width else result.weights
