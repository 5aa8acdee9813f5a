"""A panel from tables: read each one's keys, stack them, make one row for each key, and pick the columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import hub, outcomes
from bregman.forecasts.panel.assembly import assemble
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.keyed import read_keyed
from bregman.forecasts.panel.long import alike_models, pivot, with_medians_as_points
from bregman.forecasts.panel.notes import holds
from bregman.forecasts.panel.roles import parts, require_target
from bregman.forecasts.panel.several import Keyed, join, stack
from bregman.forecasts.panel.sources import Library, as_frame, located, tables_in
from bregman.tables import numbers
from bregman.tables.columns import find_column
from bregman.tables.frames import Frame, is_table


def from_tables(data: Any, y: Any, given: Options, known: Known) -> Panel:
    """Read one table or a list of them, with the outcomes in a column, an array or a table of their own."""
    frames, apart = [as_frame(table) for table in tables_in(data)], y is not None and is_table(y)
    tables = [located(frame, f"Table {k + 1}" if len(frames) > 1 else None) for k, frame in enumerate(frames)]
    tables, options, set_aside = hub.as_long_tables(tables, given, resumed=bool(known.names))
    each = read_keyed(tables, options, known, has_outcomes=y is not None, outcomes_apart=apart)
    warnings: list[str] = []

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

    zone = options.timezone or _zone(frames[0], each[0])
    panel = assemble(wide, models, values, each, options, known, zone=zone, outcomes_given=y is not None)
    return replace(
        panel,
        frame=Frame(wide.part.table) if reshaped else frames[0],
        long=long,
        library=Library.of(frames[0]) if reshaped else None,
        outcomes=outcome_table,
        warnings=[*warnings, *panel.warnings],
        set_aside=[*set_aside, *panel.set_aside],
    )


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
    if holds(wide.part.table, own := str(getattr(y, "name", None)), values):
        wide = replace(wide, roles=replace(wide.roles, target=own))
    return wide, values


def _zone(frame: Frame, first: Keyed) -> str | None:
    """The zone that the user's own times are in."""
    for name in parts(first.roles.time):
        own = getattr(first.part.table[name].dtype, "time_zone", None)
        if zone := frame.zones.get(name) if name in frame.zoned else own:
            return str(zone)
    return None
