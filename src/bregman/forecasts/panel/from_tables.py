"""A panel from tables: read each one's keys, stack them, make one row for each key, and pick the columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import across, by_model, outcome_tables
from bregman.forecasts.panel.assembly import assemble
from bregman.forecasts.panel.base import Known, Panel
from bregman.forecasts.panel.distributions import by_category
from bregman.forecasts.panel.hub import CATEGORICAL, learns, read_hub, target_rows, wants_points
from bregman.forecasts.panel.hub_files import is_hub
from bregman.forecasts.panel.keyed import read_keyed
from bregman.forecasts.panel.long import LongForm, pivot, with_medians_as_points
from bregman.forecasts.panel.roles import parts, require_target
from bregman.forecasts.panel.several import Keyed, join, stack
from bregman.forecasts.panel.sources import Library, as_frame, located, located_tables
from bregman.tables import numbers
from bregman.tables.alignment import index_of
from bregman.tables.columns import find_column
from bregman.tables.frames import Frame, is_table
from bregman.tables.text import counted


def from_tables(data: Any, y: Any, given: Options, known: Known) -> Panel:
    """Read one table or several, with the outcomes in a column, an array or a table of their own."""
    (frame, tables), resumed = located_tables(data), bool(known.names)
    reshaped = len(tables) > 1 or tables[0].model is not None
    labels = None if is_table(y) else index_of(y)
    if reshaped and labels is not None and labels.inferred_type != "integer":
        y = y.to_frame(given.target)
    apart = located(as_frame(y), "The table of outcomes", may_be_empty=True) if is_table(y) else None

    # A hub's files and a planner's sheet are long tables in other forms.
    hub, bare = None, None
    if any(is_hub(table.table.columns) for table in tables):
        hub = read_hub(tables, apart, given, resumed=resumed)
        tables, options, apart = [hub.rows], hub.options, apart and target_rows(apart, hub)
    else:
        tables, options = across.gathered(tables, given)
        tables = [by_model.with_model_column(table, options) for table in tables]
        tables, bare = outcome_tables.without_bare_outcomes(tables, options)
    # An outcome under another name must not vote, so only a table that shows what the forecasts are may lack one.
    several_levels = options.quantiles == "all" or len(options.quantiles or ()) > 1
    shown = hub or several_levels or options.quantile_column or options.forecasters
    by_name = find_column({table.model or "" for table in tables}, options.target)
    needy = y is None and not by_name and (learns(options) or not shown)
    each = read_keyed(tables, options, known, has_outcomes=not needy, outcomes_apart=bool(apart))

    # From here on there is one row for each series, cutoff and time.
    models, long, distributions = None, None, None
    if each[0].roles.model:
        wide, models, long = pivot(stack(each))
        wide = _with_outcome_rows(wide, models, options, needed=needy and not resumed)
        models, options = _points_or_quantiles(models, long, options, resumed)
        if hub and hub.output_type in CATEGORICAL:
            models, distributions = by_category(wide, models, long, hub.output_type)
    else:
        wide = join(by_model.renamed(each, options, known), options, known)
    reshaped = reshaped or long is not None

    if y is None or apart:
        values = _outcome_column(wide)
    else:
        wide, values = _outcomes_by_position(y, wide, reshaped)
    outcomes, notes = None, list(wide.part.notes)
    if bare and (apart or not wide.roles.target):
        notes.append(f"Set aside {counted(len(bare.table), 'row')} without a forecast.")
    if own := apart or (bare if wide.roles.target else None):
        outcomes, read = outcome_tables.read_outcomes(own, wide, options)
        values = outcome_tables.merged(values, outcomes, wide.part.place)
        notes += read
        if apart:
            notes += outcome_tables.unmatched(outcomes, wide, own.source, resumed=resumed)

    zone = options.timezone or _zone(frame, each[0])
    panel = assemble(wide, models, values, each, options, known, zone=zone, outcomes_given=y is not None)
    return replace(
        panel,
        frame=Frame(wide.part.table) if reshaped else frame,
        long=long,
        hub=hub,
        distributions=distributions,
        library=Library.of(frame) if reshaped else None,
        outcomes=outcomes,
        settled=panel.settled | ({"lag": options.lag} if hub and learns(options) else {}),
        set_aside=[*notes, *panel.set_aside],
    )


def _points_or_quantiles(
    models: dict[str, pl.Series], long: LongForm, options: Options, resumed: bool
) -> tuple[dict[str, pl.Series], Options]:
    """All the levels of a long table are combined, unless the options ask for some or for a point forecast."""
    if not long.has_levels:
        return models, options
    if wants_points(options, resumed):
        return with_medians_as_points(models), options
    return models, replace(options, quantiles=options.quantiles or "all")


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


def _outcomes_by_position(y: Any, wide: Keyed, reshaped: bool) -> tuple[Keyed, Array]:
    """The outcomes in ``y``. A column that they were taken from is then no forecaster."""
    if isinstance(y, str):
        raise InputError(f"y takes the outcomes themselves. To name their column, pass target={y!r}.")
    values = checks.shaped(y, "y", None if reshaped else len(wide.part.table)).copy()
    if reshaped and not len(values) == len(wide.part.table) == 1:
        raise InputError(
            "The outcomes of a long table, or of several tables, cannot go by position. Put them in a column, "
            "or pass a table of keys and outcomes."
        )
    column = wide.part.table.get_column(
        own := str(getattr(y, "name", None)), default=pl.Series(dtype=pl.String)
    )
    if column.dtype.is_numeric() and np.array_equal(column.cast(pl.Float64), values, equal_nan=True):
        wide = replace(wide, roles=replace(wide.roles, target=own))
    return wide, values


def _zone(frame: Frame, first: Keyed) -> str | None:
    """The zone that the user's own times are in."""
    for name in parts(first.roles.time):
        own = getattr(first.part.table[name].dtype, "time_zone", None)
        if zone := frame.zones.get(name) if name in frame.zoned else own:
            return str(zone)
    return None
