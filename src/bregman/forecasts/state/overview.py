"""A state's next weights and its summary, which need no new rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from bregman.forecasts.clock import show_time
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.result import Combination
from bregman.forecasts.run import run_stages
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.planning import line_up
from bregman.forecasts.state.base import State
from bregman.forecasts.state.replay import panel_of


def empty_schedule(options: Options, state: State) -> Schedule:
    """That of a table without rows."""
    none = state.learnt.pending.take(slice(0))
    return line_up(none, state.learnt, state.given_labels(), panel_of(none, state, options), state, options)


def as_coming(panel: Panel, state: State) -> Panel:
    """A row without a time, as one that was forecast after all that the state has seen."""
    times = np.append(state.learnt.series.last, state.learnt.pending.time)
    latest = times.max(keepdims=True)
    cutoff = latest if state.by_cutoff else None
    horizon = np.array(state.horizons.values[:1]) if state.horizons.values else None
    knows = latest - state.lag
    return replace(panel, time=latest + 1, cutoff=cutoff, horizon=horizon, knows=knows, clock=state.clock)


def _result(options: Options, state: State) -> Combination:
    return Combination(run_stages(empty_schedule(options, state), state.learnt, remember=False))


def next_weights(options: Options, state: State) -> Any:
    """The weights for each series' coming round."""
    return _result(options, state).next_weights


def summary(options: Options, state: State | None) -> dict[str, Any]:
    """Summarize a saved combiner for ``bregman inspect``."""
    chosen = {name: value for name, value in options.chosen().items() if name != "forecasters"}
    facts = {name: str(value) if name in ("method", "rate") else value for name, value in chosen.items()}
    if state is None:
        return facts
    series, waiting = state.learnt.series, state.learnt.pending
    told = ~np.isnan(waiting.y)
    last = np.append(series.last[series.learnt > 0], waiting.time[told])
    facts |= {"forecasters": state.names, "series_count": len(state.labels)}
    facts |= {"rows_learnt": int(series.learnt.sum() + told.sum()), "rows_pending": int((~told).sum())}
    facts["last_outcome"] = show_time(last.max(), state.clock, state.zone) if len(last) else None
    if not state.labels:
        return facts
    result = _result(options, state)
    return facts | {"regret": result.regret, "bound": result.bound, "next_weights": result.next_weights}


def keyed_weights(result: Combination) -> Any:
    """The weights of a result whose input was a Polars table, after the keys of their rows."""
    keys = result._run.schedule.panel.key_table
    return keys.hstack(result.weights) if keys.width else result.weights
