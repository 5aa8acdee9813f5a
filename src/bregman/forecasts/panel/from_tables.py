"""A panel from tables: find each one's keys, stack them, make one row for each key, and pick the columns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import horizons, hub, outcomes
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.forecasters import find_forecasters, read_columns
from bregman.forecasts.panel.keyed import read_keyed, shown_format
from bregman.forecasts.panel.long import pivot
from bregman.forecasts.panel.notes import holds, unused_earlier_times
from bregman.forecasts.panel.roles import OPTION_OF, candidates, ignored_columns, parts
from bregman.forecasts.panel.several import Keyed, join, stack
from bregman.forecasts.panel.sources import Library, as_frame, frames_of, located
from bregman.tables import numbers
from bregman.tables.columns import find_column, fold, listing, require_column
from bregman.tables.frames import Frame, is_table


def from_tables(data: Any, y: Any, options: Options, known: Known) -> Panel:
    """Read one table or a list of them, with the outcomes in a column, an array or a table of their own."""
    frames, given = frames_of(data), options
    tables = [located(frame, f"Table {k + 1}" if len(frames) > 1 else None) for k, frame in enumerate(frames)]
    by_table = y is not None and is_table(y)
    set_aside: list[str] = []
    added_model = False
    if hub.is_hub(tables[0].table.columns):
        added_model = not any(
            find_column(t.table.columns, hub.MODEL, *parts(given.model_column)) for t in tables
        )
        tables = [hub.with_model(table, options) for table in tables]
        options = hub.with_hub_columns(options, tables[0].table.columns)
        tables, set_aside, by_quantile = hub.usable_rows(tables, options, bool(known.names))
    else:
        by_quantile = (
            bool(options.quantile_column) and options.loss in ("squared", "pinball") and not known.names
        )

    each, warnings = read_keyed(tables, options, known, outcomes_apart=by_table, has_outcomes=y is not None)
    stacked, long = stack(each), None
    if stacked.roles.model:
        wide, columns, long = pivot(stacked, options)
        if by_quantile and options.quantiles is None and set(long.levels) - {None}:
            options = replace(options, quantiles="all")
        if added_model:
            long = replace(long, table=long.table.drop(hub.MODEL))
        columns = {name: columns[name] for name in candidates(list(columns), type(wide.roles)())}
    else:
        wide = join(stacked, options, known)
    reshaped = long is not None or len(frames) > 1
    part, keys = wide.part, wide.keys
    if keys.horizon is not None and keys.cutoff is None:
        lagged, resumed = options.lag is not None, bool(known.names)
        keys = horizons.with_implied_cutoffs(keys, str(wide.roles.horizon), lagged=lagged, resumed=resumed)

    date_format = options.date_format or shown_format(each)
    if y is not None and not by_table:
        wide, values = _outcomes_by_position(y, wide, frames[0], reshaped)
    else:
        values = _outcome_column(wide)
    table_of_outcomes = None
    if by_table:
        own = located(as_frame(y), "The table of outcomes")
        table_of_outcomes = outcomes.read_outcomes(own, wide, options)
        values = outcomes.merged(values, table_of_outcomes, part.place)
        warnings += outcomes.unmatched(table_of_outcomes, wide, own.source)
    roles = wide.roles

    free = [name for name in candidates(part.table.columns, roles) if name not in part.index_names]
    if long is None:
        columns = {name: part.table[name] for name in free}
    header = list(columns) if long else part.table.columns
    if not known.names:
        _check_ignored(options, [*stacked.part.table.columns, *columns], part.source)
    found = find_forecasters(columns, header, options, known, part.source, part.place)
    if y is None and not roles.target and (new := [name for name in found.names if name not in known.names]):
        raise InputError(
            f"{part.source} has no column {options.target!r}, and {listing(new)} would join as forecasters. "
            f"If the outcome is among them, rename it. If not, add an empty column {options.target!r}."
        )
    used = {column.name for output in found.outputs for column in output.values()}
    ignored = free if long else [name for name in free if name not in used]
    if keys.cutoff is None and not options.delay and options.lag is None:
        spare = [name for name in ignored if name not in ignored_columns(ignored, options)]
        warnings += unused_earlier_times(wide, spare, options)

    settled: dict[str, Any] = {} if date_format == given.date_format else {"date_format": date_format}
    if not known.names:
        settled |= {option: getattr(roles, role) for role, option in OPTION_OF.items()}
    if found.levels != given.quantiles:
        settled |= {"quantiles": found.levels, "loss": "pinball"}
    return Panel(
        y=values,
        names=found.names,
        read=partial(read_columns, found.outputs),
        roles=roles,
        series=keys.series,
        labels=keys.labels,
        time=keys.time,
        cutoff=keys.cutoff,
        horizon=keys.horizon,
        lag=horizons.lag_in_ticks(options, keys.clock),
        clock=keys.clock,
        zone=options.timezone or _zone(frames[0], each[0]),
        place=part.place,
        frame=Frame(part.table) if reshaped else frames[0],
        long=long,
        library=Library.of(frames[0]) if reshaped else None,
        ignored=ignored,
        by_level=found.by_level,
        own_quantiles=found.own_quantiles,
        outcomes=table_of_outcomes,
        settled=settled,
        warnings=warnings,
        set_aside=set_aside,
    )


def _outcome_column(wide: Keyed) -> Array:
    if wide.roles.target is None:
        return np.full(len(wide.part.table), np.nan)
    return numbers.as_numbers(wide.part.table[wide.roles.target], wide.part.place).cast(pl.Float64).to_numpy()


def _outcomes_by_position(y: Any, wide: Keyed, frame: Frame, reshaped: bool) -> tuple[Keyed, Array]:
    """The outcomes in ``y``. A column that they were taken from is then no forecaster."""
    if isinstance(y, str):
        raise InputError(f"y takes the outcomes themselves. To name their column, pass target={y!r}.")
    values = checks.shaped(y, "y", None if reshaped else len(wide.part.table)).copy()
    if reshaped and not len(values) == len(wide.part.table) == 1:
        raise InputError(
            "The outcomes of a long table, or of several tables, cannot go by position. Put them in a column, "
            "or pass a table of keys and outcomes."
        )
    frame.refuse_reordered(y)
    if holds(wide.part.table, own := str(getattr(y, "name", None)), values):
        wide = replace(wide, roles=replace(wide.roles, target=own))
    return wide, values


def _check_ignored(options: Options, columns: list[str], source: str) -> None:
    """A misspelt name in ``ignore`` would leave its column in."""
    for name in options.ignore or ():
        if not ignored_columns(columns, replace(options, ignore=(name,))) and not any(
            fold(column).startswith(f"{fold(name)} ") for column in columns
        ):
            require_column(columns, name, "ignore (--ignore)", source)


def _zone(frame: Frame, first: Keyed) -> str | None:
    """The zone that the user's own times are in."""
    for name in parts(first.roles.time):
        column = frame.zoned.get(name, first.part.table[name])
        if zone := getattr(column.dtype, "time_zone", None):
            return str(zone)
    return None
