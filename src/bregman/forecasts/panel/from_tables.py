"""A panel from tables: read each one's keys, stack them, make one row for each key, and pick the columns."""

from collections.abc import Mapping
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
from bregman.forecasts.panel.forecasters import Forecasters, find_forecasters, read_columns
from bregman.forecasts.panel.keyed import read_keyed, shown_format
from bregman.forecasts.panel.long import alike_models, pivot, with_medians_as_points
from bregman.forecasts.panel.notes import holds, lone_repeated_hour, unread_windows, unused_earlier_times
from bregman.forecasts.panel.roles import OPTION_OF, Roles, candidates, ignored_columns, parts, require_target
from bregman.forecasts.panel.several import Keyed, join, stack
from bregman.forecasts.panel.sources import Library, Located, as_frame, located, tables_in
from bregman.tables import labels, numbers
from bregman.tables.columns import find_column, fold, listing, require_column
from bregman.tables.frames import Frame, is_table


def from_tables(data: Any, y: Any, given: Options, known: Known) -> Panel:
    """Read one table or a list of them, with the outcomes in a column, an array or a table of their own."""
    frames, apart = [as_frame(table) for table in tables_in(data)], y is not None and is_table(y)
    tables = [located(frame, f"Table {k + 1}" if len(frames) > 1 else None) for k, frame in enumerate(frames)]
    tables, options, set_aside = hub.as_long_tables(tables, given, resumed=bool(known.names))
    each, warnings = read_keyed(tables, options, known, has_outcomes=y is not None, outcomes_apart=apart)
    warnings += _label_warnings(data, y, tables, each)

    # From here on there is one row for each series, cutoff and time.
    if each[0].roles.model:
        wide, models, long = pivot(stack(each))
        wide = _with_outcome_rows(wide, models, options, needed=y is None and not known.names)
        if long.has_levels and hub.wants_points(options, bool(known.names)):
            models = with_medians_as_points(models)
        elif long.has_levels and options.quantiles is None:
            options = replace(options, quantiles="all")
        warnings += alike_models(models)
    else:
        (wide, set_aside), models, long = join(each, options, known), None, None
    reshaped = long is not None or len(frames) > 1

    outcome_table = None
    if y is None or apart:
        values = _outcome_column(wide)
    else:
        wide, values = _outcomes_by_position(y, wide, frames[0], reshaped)
    if apart:
        own = located(as_frame(y), "The table of outcomes", may_be_empty=True)
        outcome_table = outcomes.read_outcomes(own, wide, options)
        values = outcomes.merged(values, outcome_table, wide.part.place)
        warnings += outcomes.unmatched(outcome_table, wide, own.source)
        set_aside = [*set_aside, *[f"{own.source} has no rows."] * own.table.is_empty()]

    found, ignored = _forecasters(wide, models, options, known)
    if y is None and not wide.roles.target:
        _refuse_joiners(found, wide, options, known)
    keys = horizons.with_implied_cutoffs(wide.keys, wide.roles.horizon, options, resumed=bool(known.names))
    if keys.cutoff is None and not options.delay and options.lag is None:
        warnings += unused_earlier_times(wide, ignored, options)
    warnings += unread_windows(wide, found.names, options, known, timed=keys.cutoff is not None)
    if known.names:
        warnings += lone_repeated_hour(wide, options)
    return Panel(
        y=values,
        names=found.names,
        read=partial(read_columns, found.outputs),
        roles=wide.roles,
        series=keys.series,
        labels=keys.labels,
        time=keys.time,
        cutoff=keys.cutoff,
        horizon=keys.horizon,
        lag=horizons.lag_in_ticks(options, keys),
        clock=keys.clock,
        zone=options.timezone or _zone(frames[0], each[0]),
        place=wide.part.place,
        frame=Frame(wide.part.table) if reshaped else frames[0],
        long=long,
        library=Library.of(frames[0]) if reshaped else None,
        ignored=ignored,
        by_level=found.by_level,
        own_quantiles=found.own_quantiles,
        outcomes=outcome_table,
        settled=_settled(given, known, wide.roles, found, each),
        warnings=warnings,
        set_aside=[*set_aside, *found.notes],
    )


def _label_warnings(data: Any, y: Any, tables: list[Located], each: list[Keyed]) -> list[str]:
    """What the labels of pandas say against matching rows by position, or taking them in the order given."""
    found = labels.series_warnings(y, has_time=True)
    for given, table, keyed in zip(tables_in(data), tables, each, strict=True):
        timed, series = keyed.keys.time is not None, keyed.keys.series
        columns = {**given, None: y} if isinstance(given, Mapping) and not is_table(y) else given
        found += labels.series_warnings(columns, timed, series)
        found += [] if timed else labels.order_warnings(given, table.table, series)
    return list(dict.fromkeys(found))


def _with_outcome_rows(wide: Keyed, models: dict[str, pl.Series], options: Options, *, needed: bool) -> Keyed:
    """Where no column has the outcomes, a model that goes by the target's name does. It leaves ``models``."""
    if wide.roles.target is not None:
        return wide
    if (name := find_column(models, options.target)) is None:
        if needed:
            require_target(wide.part.table.columns, options, wide.part.source)
        return wide
    part = replace(wide.part, table=wide.part.table.with_columns(models.pop(name)))
    return replace(wide, part=part, roles=replace(wide.roles, target=name))


def _outcome_column(wide: Keyed) -> Array:
    if wide.roles.target is None:
        return np.full(len(wide.part.table), np.nan)
    column: pl.Series = numbers.as_numbers(wide.part.table[wide.roles.target], wide.part.place)
    return column.cast(pl.Float64).to_numpy()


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


def _forecasters(
    wide: Keyed, models: dict[str, pl.Series] | None, options: Options, known: Known
) -> tuple[Forecasters, list[str]]:
    """The forecasters among a long table's ``models``, or else among the columns, and the columns left over."""
    part = wide.part
    free = [name for name in candidates(part.table.columns, wide.roles) if name not in part.index_names]
    if not known.names:
        _refuse_misspelt(options, [*part.table.columns, *(models or ())], part.source)
    if models is not None:
        columns = {name: models[name] for name in candidates(list(models), Roles())}
        found = find_forecasters(columns, list(models), options, known, part.source, part.place)
        return found, [name for name in free if name != hub.TYPE]
    columns = {name: part.table[name] for name in free}
    found = find_forecasters(columns, part.table.columns, options, known, part.source, part.place)
    used = {column.name for output in found.outputs for column in output.values()}
    return found, [name for name in free if name not in used]


def _refuse_misspelt(options: Options, columns: list[str], source: str) -> None:
    """A misspelt name in ``ignore`` would leave its column in. One may stand for a model, as ETS for ETS_mean."""
    for name in options.ignore or ():
        prefixed = any(fold(column).startswith(f"{fold(name)} ") for column in columns)
        if not (prefixed or ignored_columns(columns, replace(options, ignore=(name,)))):
            require_column(columns, name, "ignore (--ignore)", source)


def _refuse_joiners(found: Forecasters, wide: Keyed, options: Options, known: Known) -> None:
    """In a table without the outcome, a new column may be that outcome under another name."""
    if not wide.roles.model and (new := [name for name in found.names if name not in known.names]):
        raise InputError(
            f"{wide.part.source} has no column {options.target!r}, and {listing(new)} would join as forecasters. "
            f"If the outcome is among them, rename it. If not, add an empty column {options.target!r}."
        )


def _settled(
    given: Options, known: Known, roles: Roles, found: Forecasters, each: list[Keyed]
) -> dict[str, Any]:
    """What the tables have decided. From now on the keys are looked for under the names that they had first."""
    settled = {} if known.names else {option: getattr(roles, role) for role, option in OPTION_OF.items()}
    if given.date_format is None and (shown := shown_format(each)):
        settled["date_format"] = shown
    if found.levels != given.quantiles:
        settled |= {"quantiles": found.levels, "loss": "pinball"}
    return settled


def _zone(frame: Frame, first: Keyed) -> str | None:
    """The zone that the user's own times are in."""
    for name in parts(first.roles.time):
        own = getattr(first.part.table[name].dtype, "time_zone", None)
        if zone := frame.zones.get(name) if name in frame.zoned else own:
            return str(zone)
    return None
