"""Keys without a usual name: those in a pandas index, and a time that only its values show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.cells import distinct_rows
from bregman.forecasts.panel.roles import ORIGIN_NAME, Key, Roles, as_key, ignored_columns, parts
from bregman.forecasts.panel.sources import Located
from bregman.tables import numbers, time_columns
from bregman.tables.columns import fold, inert, is_index, listing, name_of
from bregman.tables.times import as_times, dates_or_none, looks_dated, ticks

_HEAD = 1000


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
        roles = replace(roles, time=_dated_index(part, roles, options) or _unnamed_time(part, roles, options))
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
        if name_of(level) != roles.time and time_columns.part_named(level.name) in (None, "weekday", "period")
    ]
    if roles.series is not None or not names:
        return roles
    # An index beside a time column may just number the rows.
    groups_rows = set(parts(roles.time)) <= set(part.index_names) or _repeats(part, names)
    needed = _repeats(part, [*roles.keys, *parts(roles.model), *parts(roles.quantile)])
    by_position = any(name_of(level) == roles.time for level in levels)
    return replace(roles, series=as_key(names)) if by_position or (groups_rows and needed) else roles


def _unnamed_time(part: Located, roles: Roles, options: Options) -> Key:
    """The sole column of dates, the latest of several that go together, or else years that are out of order."""
    spared = {*roles.taken, *ignored_columns(part.table.columns, options), *(options.forecasters or ())}
    free = [inert(column) for column in part.table if column.name not in spared]
    dated = [column for column in free if time_columns.holds_dates(column[:_HEAD], options.date_format)]
    dated = dated or [
        column for column in free if len(column) > 2 and time_columns.counts_dates(column[:_HEAD])
    ]
    series = [*parts(roles.series), *parts(roles.model), *parts(roles.quantile)]
    if dated and (count := distinct_rows(part.table, series)) < len(part.table):
        moving = [column for column in dated if distinct_rows(part.table, [*series, name_of(column)]) > count]
        # A date that never moves, such as a shop's opening, is no time, unless the rows are one day of many series.
        labels = (column for column in free if numbers.is_text(column) and column is not dated[0])
        dated = moving or dated * bool(
            roles.cutoff or any(column.n_unique() == len(column) for column in labels)
        )
    if roles.horizon:
        dated = [column for column in dated if not ORIGIN_NAME.search(fold(name_of(column)))]
    if len(dated) > 1:
        times = [ticks(as_times(column, part.place, date_format=options.date_format))[1] for column in dated]
        if any(
            (np.argsort(own, kind="stable") != np.argsort(times[0], kind="stable")).any() for own in times
        ):
            raise InputError(
                f"{part.source} has dates in {listing([name_of(c) for c in dated])}. Name the time that is "
                "forecast with time (--time), and any time when the forecast was made with cutoff (--cutoff)."
            )
        dated = [dated[int(np.argmax([own.mean() for own in times]))]]
    return name_of(dated[0]) if dated else _unordered_years(part, free, series)


def _unordered_years(part: Located, free: list[pl.Series], series: list[str]) -> Key:
    """A year, perhaps with its quarter or month, or an index of such numbers. In order, they need not be read."""
    found = {time_columns.named_part(column): column for column in free}
    for column in free:
        if is_index(column.name) and (values := time_columns.whole_numbers(column)) is not None:
            found |= {"year": column} if time_columns.fits_calendar(values) else {}
    smaller = next(
        (each for each in (["month", "day"], ["month"], ["quarter"], ["week"]) if set(each) <= set(found)), []
    )
    names = [name_of(found[key]) for key in ("year", *smaller) if "year" in found]
    if not names or _repeats(part, [*series, *names]):
        return None
    order = np.lexsort([numbers.as_numbers(part.table[name]).to_numpy() for name in reversed(names)])
    return None if (np.diff(order) > 0).all() else as_key(names)


def _is_part_of_a_date(level: pl.Series) -> bool:
    return time_columns.part_named(level.name) not in (None, "weekday", "period") or bool(
        level.is_between(1900, 2100).all()
    )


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
    return distinct_rows(part.table, names) < len(part.table)
