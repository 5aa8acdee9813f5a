"""From local times to instants, across the days on which the clocks change."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from bregman.errors import InputError
from bregman.tables import numbers
from bregman.tables.columns import Place, name_of

_INSTANT = timedelta(microseconds=1)
# The rows this close to a repeated hour show which way the table runs.
_NEAR = timedelta(hours=4)


def check_timezone(name: str) -> str:
    """``name``, if it is a zone of the IANA database."""
    try:
        if isinstance(name, str) and name[:1].isalpha():
            pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(name)
            return name
    except pl.exceptions.PolarsError:
        pass
    raise InputError(
        f"The time zone {name!r} is unknown. Give one such as 'Europe/Berlin', 'US/Central' or 'UTC'."
    )


def instants(local: pl.Series, timezone: str, which: str = "earliest", *, ending: bool = False) -> pl.Series:
    """``local`` in UTC, null where the clocks skipped it. ``which`` picks one pass of a repeated hour.

    With ``ending``, a time is the end of a period, and is told by the clock that ran during the period.
    """
    if ending:
        during = instants(local - _INSTANT, timezone, which) + _INSTANT
        return during.fill_null(instants(local, timezone, which)) if during.null_count() else during
    zoned = local.dt.replace_time_zone(timezone, ambiguous=which, non_existent="null")  # type: ignore[arg-type]
    return zoned.dt.convert_time_zone("UTC")


def localize(
    local: pl.Series, timezone: str, place: Place, groups: Sequence[pl.Series] = (), *, ending: bool = False
) -> pl.Series:
    """Dates or datetimes of ``timezone``, in UTC. A date stands for the start of its day.

    Among the rows that agree in ``groups``, row order tells the two passes of a repeated hour apart.
    """
    check_timezone(timezone)
    daily, local = local.dtype == pl.Date, local.cast(pl.Datetime("us"))
    # Looking up the zone is the slow part, and a table of many series has few distinct times.
    distinct = local.unique()
    ending = ending and not _ends_by_the_new_clock(local, distinct, timezone)
    early, late = (instants(distinct, timezone, which, ending=ending) for which in ("earliest", "latest"))
    if daily:
        # In some zones it is midnight that the clocks skip.
        early = late = early.fill_null(instants(distinct + timedelta(hours=1), timezone))
    times = local.replace_strict(distinct, early, return_dtype=early.dtype)
    if (row := numbers.first(times.is_null()) if early.null_count() else None) is not None:
        raise InputError(
            f"{place(row)}, column {name_of(local)!r}: there was no {local[row]:%Y-%m-%d %H:%M} in {timezone}, "
            "since the clocks went forward. Check the time zone; if these times ignore summer time, leave it out."
        )
    if (repeated := distinct.filter(early != late)).is_empty():
        return times
    rows = _second_passes(local, repeated.sort(), groups, place)
    return times.scatter(rows, instants(local.gather(rows), timezone, "latest", ending=ending))


def _ends_by_the_new_clock(local: pl.Series, distinct: pl.Series, timezone: str) -> bool:
    """Whether a period that ends as the clocks go back from 03:00 is labelled 02:00, so that 02:00 recurs."""
    new, old = (
        instants(distinct, timezone, ending=ending) != instants(distinct, timezone, "latest", ending=ending)
        for ending in (False, True)
    )
    counts = [local.is_in(distinct.filter(only).implode()).sum() for only in (new & ~old, old & ~new)]
    return counts[0] > counts[1] > 0


def _second_passes(
    local: pl.Series, repeated: pl.Series, groups: Sequence[pl.Series], place: Place
) -> pl.Series:
    """The rows whose time is one of ``repeated``, as the clocks showed it for the second time."""
    changes = repeated.filter((repeated.diff() > _NEAR).fill_null(True))
    time, change, keys = pl.col("time"), pl.col("change"), ["change", *map(str, range(len(groups)))]
    near = pl.DataFrame(
        {"time": local, **{str(index): group for index, group in enumerate(groups)}}
    ).with_row_index("row")
    near = pl.concat(
        near.filter(time.is_between(moment - _NEAR, moment + _NEAR)).with_columns(change=moment)
        for moment in changes
    )
    twice = time.is_in(repeated.implode())
    steps = pl.when(twice).then(change).otherwise(time).to_physical().diff()
    near = near.with_columns(rises=(steps > 0).any().over(keys), falls=(steps < 0).any().over(keys)).filter(
        twice
    )
    near = near.with_columns(paired=pl.len().over([*keys, "time"]) == 2)
    if len(mixed := near.filter("rises", "falls", "paired")):
        row = mixed["row"][0]
        raise InputError(
            f"{place(row)}, column {name_of(local)!r}: the clocks showed {local[row]:%Y-%m-%d %H:%M} twice, and the "
            "rows are not in an order that tells which is which. Keep the rows in the order of time, or write "
            "each time with its offset, as in +01:00."
        )
    near = near.sort(pl.col("row").cast(pl.Int64) * pl.when("falls").then(-1).otherwise(1))
    again = ~time.is_first_distinct().over(keys)
    went_back = (time.to_physical().diff().fill_null(0) < 0).cum_max().over(keys)
    return near.filter(pl.when("paired").then(again).otherwise(went_back))["row"]
