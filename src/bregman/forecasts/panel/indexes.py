"""Keys that a pandas index holds, or the unnamed first column that one leaves in a file."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bregman.forecasts.options import Options
from bregman.forecasts.panel.roles import Roles, as_key, ignored_columns, parts
from bregman.forecasts.panel.sources import Located
from bregman.tables.columns import fold, inert, is_index, name_of
from bregman.tables.times import dates_or_none, looks_dated

# Levels with these names are the parts of one time, and not a series and its time.
_CALENDAR = frozenset({"year", "quarter", "month", "week", "day", "hour", "minute"})


def with_index_renamed(part: Located, options: Options) -> Options:
    """The options of a state that began with an unnamed index, for a table that may name it otherwise.

    It has one name in pandas, another in CSV and a third in Parquet.
    """
    time = options.time
    if not isinstance(time, str) or time in part.table.columns or not (time == "timestamp" or is_index(time)):
        return options
    dated = _dated_index(part, Roles(), options)
    return options if dated is None else replace(options, time=dated)


def with_index_roles(part: Located, roles: Roles, options: Options) -> Roles:
    """``roles``, with the time and the series taken from the index where no column has them.

    The time is the level of dates, or else the last level of numbers. The other levels name the series, if the
    rows need telling apart: where they do not, a level is only a label, such as a weekday.
    """
    if roles.time is None:
        roles = replace(roles, time=_dated_index(part, roles, options))
    spared = {*roles.taken, *ignored_columns(part.index_names, options)}
    levels = [inert(part.table[name]) for name in part.index_names if name not in spared]
    levels = [level for level in levels if not (level.null_count() or _is_dated(level, options))]
    if roles.time is None:
        counts = [level for level in levels if level.dtype.is_numeric()]
        if len(part.index_names) < 2 or not counts or any(map(_is_part_of_a_date, counts[:-1])):
            return roles
        if (counts[-1].diff() > 0).all() and not roles.model:
            return roles
        roles = replace(roles, time=name_of(counts[-1]))
    names = [
        name_of(level)
        for level in levels
        if name_of(level) != roles.time and fold(level.name) not in _CALENDAR
    ]
    if roles.series is not None or not names:
        return roles
    # An index beside a time column may just number the rows.
    groups_rows = set(parts(roles.time)) <= set(part.index_names) or _repeats(part, names)
    needed = _repeats(part, [*roles.keys, *parts(roles.model), *parts(roles.quantile)])
    by_position = any(name_of(level) == roles.time for level in levels)
    return replace(roles, series=as_key(names)) if by_position or (groups_rows and needed) else roles


def _is_part_of_a_date(level: pl.Series) -> bool:
    return fold(level.name) in _CALENDAR or bool(level.is_between(1900, 2100).all())


def _dated_index(part: Located, roles: Roles, options: Options) -> str | None:
    """The first index that holds dates and has no role."""
    spared = {*roles.taken, *ignored_columns(part.table.columns, options)}
    for column in part.table:
        indexes = is_index(column.name) or column.name in part.index_names
        if indexes and column.name not in spared and _is_dated(column, options):
            return column.name
    return None


def _is_dated(column: pl.Series, options: Options) -> bool:
    return looks_dated(column) or dates_or_none(column, options.date_format) is not None


def _repeats(part: Located, names: Sequence[str]) -> bool:
    """Whether some rows agree in all these columns."""
    columns = pl.DataFrame({str(position): part.table[name] for position, name in enumerate(names)})
    return columns.n_unique() < len(columns)
