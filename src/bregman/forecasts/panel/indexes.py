"""Keys that a pandas index holds, or the unnamed first column that one leaves in a file."""

from dataclasses import replace

import numpy as np
import polars as pl

from bregman.forecasts.options import Options
from bregman.forecasts.panel.keys import codes_of, read_keys, series_labels
from bregman.forecasts.panel.roles import Roles, as_key, ignored_columns, parts
from bregman.forecasts.panel.sources import Located
from bregman.tables.columns import fold, is_index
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

    The time is the level of dates, or else the last level of numbers. The other levels name the series.
    """
    if roles.time is None:
        roles = replace(roles, time=_dated_index(part, roles, options))
    spared = {*roles.taken, *ignored_columns(part.index_names, options)}
    levels = [part.table[name] for name in part.index_names if name not in spared]
    levels = [level for level in levels if not (level.null_count() or _is_dated(level, options))]
    by_position = roles.time is None
    if by_position:
        counts = [level.name for level in levels if level.dtype.is_numeric()]
        if len(part.index_names) < 2 or not counts or all(fold(level.name) in _CALENDAR for level in levels):
            return roles
        roles = replace(roles, time=counts[-1])
        levels = [level for level in levels if level.name != roles.time]
    if roles.series is None and levels:
        indexed = set(parts(roles.time)) <= set(part.index_names)
        proposed = replace(roles, series=as_key([level.name for level in levels]))
        # An index beside a time column may just number the rows, and one of blocks in time just labels them.
        if by_position or ((indexed or _repeats(levels, part)) and _overlap(part, proposed, options)):
            return proposed
    return roles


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


def _repeats(levels: list[pl.Series], part: Located) -> bool:
    codes = codes_of(series_labels(levels, part.place))
    return len(np.unique(codes)) < len(codes)


def _overlap(part: Located, roles: Roles, options: Options) -> bool:
    """Whether there is one series, or some series begins before another has ended."""
    keys = read_keys(part, replace(roles, cutoff=None), options)
    table = pl.DataFrame({"series": keys.series, "time": keys.time})
    spans = table.group_by("series").agg(start=pl.min("time"), end=pl.max("time")).sort("start")
    return len(spans) == 1 or bool((spans["start"][1:] <= spans["end"].cum_max()[:-1]).any())
