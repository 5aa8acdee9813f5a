"""Finding and reading the keys of each of the user's tables."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bregman.errors import InputError
from bregman.forecasts.options import Options, delay_and_cutoff
from bregman.forecasts.panel.base import Known
from bregman.forecasts.panel.horizons import looks_like_horizons, with_horizons
from bregman.forecasts.panel.indexes import with_index_renamed, with_index_roles
from bregman.forecasts.panel.keys import read_keys
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.panel.roles import ORIGIN_NAME, Roles, find_roles, ignored_columns, parts
from bregman.forecasts.panel.several import Keyed
from bregman.forecasts.panel.sources import Located
from bregman.forecasts.panel.timing import comes_in_days
from bregman.tables import numbers
from bregman.tables.columns import find_column, fold, inert, require_column
from bregman.tables.time_columns import holds_dates
from bregman.tables.times import evident_format


def read_keyed(
    tables: Sequence[Located], options: Options, known: Known, *, has_outcomes: bool, outcomes_apart: bool
) -> list[Keyed]:
    """Each table with its keys."""
    holders = [table for table in tables if find_column(table.table.columns, options.target)] or tables
    # A long table may have its outcomes among its rows.
    is_long = options.model_column or options.value_column
    needy = None if has_outcomes or known.names or is_long else holders[0]
    roles = [_roles(table, options, known, table is needy, len(tables) > 1) for table in tables]
    if not known.names:
        # A lone row may come without the cutoff that later ones will have, but a misspelt name must not pass.
        for role in ("horizon", "cutoff") if outcomes_apart or is_long or len(tables) > 1 else ("horizon",):
            name = None if role == "cutoff" and cutoff_length(options) else getattr(options, role)
            if name and not getattr(roles[0], role):
                require_column(tables[0].table.columns, name, f"{role} (--{role})", tables[0].source)
    formats = _formats(tables, roles)
    each = [
        Keyed(
            table, own, read_keys(table, own, options, formats.get(tuple(table.table.columns)), known.clock)
        )
        for table, own in zip(tables, roles, strict=True)
    ]
    if options.horizon is not None and options.delay:
        raise InputError(
            f"Both delay and the horizon column {options.horizon!r} say when outcomes are known. Keep only one."
        )
    if options.horizon or not (known.names or options.delay or not _horizons_tell(each, options)):
        each = [_with_horizons(table, options) for table in each]
    else:
        each = [replace(table, roles=replace(table.roles, horizon=None)) for table in each]
    for table in each:
        if table.roles.cutoff and table.keys.time is None:
            raise InputError(
                f"{table.part.source} has the cutoff column {table.roles.cutoff!r} but no time. Name it with time "
                "(--time), or else name the horizon (--horizon) and give its length with step (--step)."
            )
    if options.step and not (known.names or each[0].roles.horizon):
        raise InputError("step is the length of one horizon, so name the column of horizons (--horizon).")
    return each


def _roles(table: Located, options: Options, known: Known, needs_target: bool, several: bool) -> Roles:
    resumed = bool(known.names)
    options = with_index_renamed(table, options) if resumed else options
    columns = table.table.columns
    roles = find_roles(
        columns,
        options,
        table.source,
        needs_target=needs_target,
        resumed=resumed,
        or_usual=several,
        not_keys=[name for name in (*known.names, *known.unused) if fold(name) == "item id"],
    )
    if roles.cutoff and options.delay:
        raise delay_and_cutoff(roles.cutoff)
    if resumed:
        return roles
    roles = with_index_roles(table, roles, options)
    if roles.horizon and not roles.cutoff and _counts_from_origin(table, roles, options):
        raise InputError(
            f"{table.source} has the horizon {roles.horizon!r} and the origin of each forecast, but not the time "
            "that is forecast. Name the origin with cutoff (--cutoff), and say how long one horizon is with step "
            "(--step 7d)."
        )
    return roles


def _counts_from_origin(table: Located, roles: Roles, options: Options) -> bool:
    """Whether the only time is named as an origin, and there are horizons to count from it."""
    names = parts(roles.time) or [
        name for name in table.table.columns if not ignored_columns([name], options)
    ]
    origins = (name for name in names if ORIGIN_NAME.search(fold(name)))
    dated = any(roles.time or holds_dates(table.table[name][:1000]) for name in origins)
    return dated and looks_like_horizons(table.table[str(roles.horizon)])


def _formats(tables: Sequence[Located], roles: Sequence[Roles]) -> dict[tuple[str, ...], str | None]:
    """By header, the order of day and month that the tables show together. One day's file may not show it."""
    times: dict[tuple[str, ...], list[pl.Series]] = {}
    for table, own in zip(tables, roles, strict=True):
        if (
            len(tables) > 1
            and own.time is not None
            and numbers.is_text(column := table.table[parts(own.time)[0]])
        ):
            times.setdefault(tuple(table.table.columns), []).append(column.cast(pl.String))
    return {header: evident_format(pl.concat(columns)) for header, columns in times.items()}


def shown_format(each: Sequence[Keyed]) -> str | None:
    """The order of day and month, if the times show it. A later table may have too few dates to."""
    columns = [table.part.table[name] for table in each for name in parts(table.roles.time)[:1]]
    if not columns or each[0].keys.clock == "numbers" or not all(map(numbers.is_text, columns)):
        return None
    shown: str | None = evident_format(pl.concat([column.cast(pl.String) for column in columns]))
    return shown


def _horizons_tell(each: Sequence[Keyed], options: Options) -> bool:
    """Whether a column that no option names, but that is called "horizon", says how far ahead each row is."""
    if any(table.roles.horizon is None or table.keys.clock == "rows" for table in each):
        return False
    columns = [inert(table.part.table[str(table.roles.horizon)]) for table in each]
    if not all(map(looks_like_horizons, columns)):
        return False
    values = {value for column in columns for value in column.unique()}
    if len(values) > 1 or options.step or each[0].keys.time is None:
        return True
    # One value for all rows is the length of a window if there are cutoffs, and adds nothing if it is 1.
    # Within a day it does, since it says that the rows were not forecast all at once.
    alike = (values == {1}) == (each[0].roles.cutoff is not None)
    return alike or each[0].roles.model is not None or (values == {1} and comes_in_days(each[0].keys))


def _with_horizons(table: Keyed, options: Options) -> Keyed:
    if table.roles.horizon is None:
        return table
    column = table.part.table[table.roles.horizon]
    return replace(table, keys=with_horizons(table.keys, column, table.part.place, options))
