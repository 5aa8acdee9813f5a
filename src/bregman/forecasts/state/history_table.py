"""The kept rows as a table, and as a panel that can be scored."""

from dataclasses import replace

import numpy as np
import polars as pl

from bregman.forecasts.clock import as_column
from bregman.forecasts.options import Options, as_list
from bregman.forecasts.panel import Panel, output_name, split_label
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.panel.roles import Roles
from bregman.forecasts.rows import Rows, keys_of, sort_order
from bregman.forecasts.schedule.horizons import are_lengths
from bregman.forecasts.state.base import State
from bregman.forecasts.state.history import History
from bregman.forecasts.state.replay import panel_of
from bregman.tables.frames import Frame


def history_table(history: History, state: State, options: Options) -> pl.DataFrame:
    """Each kept row's keys, its latest outcome, its forecasts, and what was issued for it."""
    kept = _issued(history, state, options)
    columns = _inputs(kept, state, options)
    if options.horizon and not options.cutoff:
        # These cutoffs were worked out from the horizons, and are no times that the user would know.
        del columns["cutoff"]
    for level, values in zip(options.quantiles or [None], kept.issued.T, strict=True):
        columns[output_name("combined", level)] = _numbers(values)
    for k, level in enumerate(options.level or ()):
        for j, side in enumerate(("lo", "hi")):
            columns[f"combined-{side}-{level:g}"] = _numbers(kept.bounds[:, k, j])
    return pl.DataFrame(columns)


def history_panel(history: History, state: State, options: Options, since: float | None) -> Panel:
    """The kept rows from the time ``since`` on, as if the user had sent them again."""
    kept = _issued(history, state, options)
    kept = kept if since is None else kept.take(kept.time >= since)
    return replace(
        panel_of(kept, state, options),
        frame=Frame(pl.DataFrame(_inputs(kept, state, options))),
        roles=Roles(options.target, _time_name(state, options), options.series, _cutoff_name(state, options)),
        series=kept.series if state.by_series else None,
        labels=_labels(state).gather(kept.series) if state.by_series else None,
        context=_contexts(kept, state, options),
    )


def _issued(history: History, state: State, options: Options) -> Rows:
    """The open and the pending rows. Some older ones are there only for the replay."""
    rows, first = history.rows, history.first_time(options.keep, dated="dates" in state.clock)
    at = np.flatnonzero(~np.isnan(rows.issued).all(axis=1) & (np.isnan(rows.y) | (rows.time >= first)))
    return history.rows.take(at[sort_order(*(key[at] for key in keys_of(history.rows)))])


def _inputs(kept: Rows, state: State, options: Options) -> dict[str, pl.Series]:
    columns = {}
    if isinstance(options.series, tuple):
        parts = [split_label(label) + [None] * len(options.series) for label in state.labels]
        for k, name in enumerate(options.series):
            columns[name] = pl.Series([own[k] for own in parts], dtype=pl.String).gather(kept.series)
    elif options.series:
        columns[options.series] = _labels(state).gather(kept.series)
    columns[_time_name(state, options)] = as_column(kept.time, state.clock, state.zone)
    if cutoff := _cutoff_name(state, options):
        columns[cutoff] = as_column(kept.cutoff + state.lag, state.clock, state.zone)
    if options.horizon:
        columns[options.horizon] = _horizons(kept, state)
    columns |= _contexts(kept, state, options)
    columns[options.target] = _numbers(kept.y)
    for position, name in enumerate(state.names):
        for output, level in enumerate(options.quantiles or [None]):
            columns[output_name(name, level)] = _numbers(kept.X[:, output, position])
    return columns


def _contexts(kept: Rows, state: State, options: Options) -> dict[str, pl.Series]:
    return {
        name: pl.Series([None, *values[1:]], dtype=pl.String).gather(numbers)
        for name, values, numbers in zip(options.context or (), state.contexts, kept.values.T, strict=False)
    }


def _horizons(kept: Rows, state: State) -> pl.Series:
    labels = np.array(state.horizons.labels(int(kept.horizon.max(initial=0)) + 1))
    return as_column(
        labels[kept.horizon], "durations" if are_lengths(labels, state.clock) else "numbers", None
    )


def _labels(state: State) -> pl.Series:
    labels = state.given_labels()
    return pl.Series(labels if all(isinstance(label, int) for label in labels) else list(state.labels))


def _time_name(state: State, options: Options) -> str:
    """A date and an hour become one column, which must not pass for either of them."""
    if isinstance(options.time, str):
        return options.time
    taken = "time" in (*as_list(options.series), options.cutoff, options.target, *state.names)
    return "/".join(as_list(options.time)) if taken else "time"


def _cutoff_name(state: State, options: Options) -> str | None:
    named = options.cutoff and not cutoff_length(options)
    return (options.cutoff if named else "cutoff") if state.by_cutoff else None


def _numbers(values: np.ndarray) -> pl.Series:
    return pl.Series(np.ascontiguousarray(values), dtype=pl.Float64, nan_to_null=True)
