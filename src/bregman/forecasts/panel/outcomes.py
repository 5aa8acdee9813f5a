"""Outcomes that come as a table of their own, with a row for each series and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import cells, hub
from bregman.forecasts.panel.indexes import with_index_roles
from bregman.forecasts.panel.keys import read_keys, refuse_other_clock, series_labels
from bregman.forecasts.panel.roles import USUAL_NAMES, Key, Roles, as_key, candidates, ignored_columns, parts
from bregman.forecasts.panel.several import Keyed
from bregman.forecasts.panel.sources import Located, through, within_sentence
from bregman.tables.columns import Place, find_column, inert, listing, require_column
from bregman.tables.text import counted


@dataclass(frozen=True)
class Outcomes:
    """The known outcomes, in the columns "series" (as text), "time" (in ticks) and "y".

    ``name`` is what to call their column, and ``source_rows`` has for each row of the panel its row here, or -1.
    """

    name: str
    table: pl.DataFrame
    place: Place
    source_rows: NDArray[np.int64]

    def at(self, labels: Sequence[Any] | pl.Series | None, times: NDArray[Any]) -> Array:
        """The outcome of each series at each time, NaN where there is none."""
        return self.values(self.find(labels, times))

    def values(self, rows: NDArray[np.int64]) -> Array:
        """The outcomes in ``rows``, NaN for -1."""
        return np.append(self.table["y"].to_numpy(), np.nan)[rows]

    def up_to(self, labels: Sequence[Any], times: NDArray[Any]) -> NDArray[np.bool_]:
        """Which outcomes belong to one of these series, and are at or before its time."""
        limits: Any = times.max()
        if "series" in self.table.columns:
            names = _plain(pl.Series([str(label) for label in labels]))
            limits = pl.DataFrame({"series": names, "limit": times}).unique("series")
            limits = self.table.join(limits, on="series", how="left", maintain_order="left")["limit"]
        return np.array((self.table["time"] <= limits).fill_null(False))

    def find(self, labels: Sequence[Any] | pl.Series | None, times: NDArray[Any]) -> NDArray[np.int64]:
        """The row for each series and time, or -1."""
        ours, theirs = self.table.drop("y"), pl.DataFrame({"time": times})
        if "series" in ours.columns:
            text = (
                labels if isinstance(labels, pl.Series) else pl.Series([str(label) for label in labels or ()])
            )
            theirs = theirs.with_columns(series=_plain(text))
        if ours.schema["time"] != theirs.schema["time"]:
            ours, theirs = (each.cast({"time": pl.Float64}) for each in (ours, theirs))
        found = theirs.join(ours.with_row_index("row"), on=ours.columns, how="left", maintain_order="left")
        return found["row"].cast(pl.Int64).fill_null(-1).to_numpy()


def _plain(labels: pl.Series) -> pl.Series:
    """Labels as text that is the same whichever system wrote their accents."""
    text = labels.cast(pl.String)
    return text if text.str.len_bytes().sum() == text.str.len_chars().sum() else text.str.normalize("NFC")


def read_outcomes(part: Located, wide: Keyed, options: Options) -> Outcomes:
    """The table of outcomes, matched with the rows of ``wide``."""
    if wide.keys.time is None:
        raise InputError(
            f"A table of outcomes is matched by time, and {wide.part.source} has no time column. "
            "Name it with time (--time)."
        )
    if part.table.is_empty():
        return _none_yet(part, wide, options)
    roles = _roles(part, wide, options)
    keys = read_keys(part, roles, options, None, wide.keys.clock).unified()
    refuse_other_clock(wide.part.source, wide.keys, part.source, keys)
    assert roles.target is not None
    groups = keys.groups()
    cure = "Keep the right one, or name every column that tells series apart with series (--series)."
    y = cells.one_value_each(
        cells.finite_numbers(part.table[roles.target], part.place), groups, part.place, cure
    )
    known = np.flatnonzero(~np.isnan(y.to_numpy()))
    rows = cells.first_filled(part.table[roles.target], groups)[known]
    table = pl.DataFrame({"time": keys.take(rows).time, "y": y.to_numpy()[known]})
    if wide.roles.series:
        table = table.with_columns(series=_plain(_labels(part, roles, wide).gather(rows)))
    outcomes = Outcomes(
        _name(roles.target, wide, options), table, through(part.place, rows), np.empty(0, np.int64)
    )
    return replace(outcomes, source_rows=outcomes.find(wide.keys.labels, wide.keys.time))


def _none_yet(part: Located, wide: Keyed, options: Options) -> Outcomes:
    """A day may bring no outcomes. Its table may then lack even the columns."""
    target = _roles(part, wide, options).target if part.table.width else None
    table = pl.DataFrame({"time": wide.keys.time, "y": np.nan}).clear()
    if wide.roles.series:
        table = table.with_columns(series=pl.Series(dtype=pl.String))
    name = _name(target or options.target, wide, options)
    return Outcomes(name, table, part.place, np.full(len(wide.part.table), -1))


def _name(own: str, wide: Keyed, options: Options) -> str:
    """What the result calls the outcomes, whose table calls them ``own``."""
    return wide.roles.target or (options.target if own in wide.part.table.columns else own)


def _roles(part: Located, wide: Keyed, options: Options) -> Roles:
    """The keys go by the names that the forecasts have for them, or else by their usual ones."""
    skipped = ignored_columns(part.table.columns, options)
    columns = [name for name in part.table.columns if name not in skipped]

    def like(key: Key, usual: Sequence[str]) -> Key:
        found = [own for name in parts(key) if (own := find_column(columns, name)) is not None]
        return as_key(found) if found or key is None else find_column(columns, *usual)

    time = like(wide.roles.time, (*USUAL_NAMES["time"], *hub.TIMES))
    single = len(parts(wide.roles.series)) == 1
    roles = Roles(time=time, series=like(wide.roles.series, USUAL_NAMES["series"] if single else ()))
    if roles.time is None or (single and roles.series is None):
        found = with_index_roles(part, roles, options)
        roles = replace(found, series=found.series if single else roles.series)
    # One column may stand for the forecasts' date and hour, but not if it is just one of those.
    absent = [name for name in parts(wide.roles.time) if find_column(columns, name) is None]
    if roles.time is None or 0 < len(absent) < len(parts(wide.roles.time)):
        raise InputError(
            f"{part.source} has no column {listing(absent)}; it has {listing(columns)}. "
            "Give its time the name that the forecasts' time has."
        )
    free = [name for name in candidates(columns, roles) if name not in part.index_names]
    target = find_column(free, options.target)
    if target is None and wide.roles.value:
        target = find_column(free, *hub.OUTCOMES, wide.roles.value)
    if target is None and options.target == "y" and len(free) == 1:
        target = free[0]
    return replace(
        roles, target=target or require_column(free, options.target, "target (--target)", part.source)
    )


def _labels(part: Located, roles: Roles, wide: Keyed) -> pl.Series:
    """The series of each outcome. A key that has one value in all the forecasts need not be repeated here."""
    theirs, ours = parts(wide.roles.series), parts(roles.series)
    if len(ours) == len(theirs):
        return series_labels([part.table[name] for name in ours], part.place)
    columns = []
    for name in theirs:
        if (own := find_column(ours, name)) is not None:
            columns.append(part.table[own])
        elif (values := inert(wide.part.table[name]).unique(maintain_order=True)).len() == 1:
            columns.append(values.new_from_index(0, len(part.table)))
        else:
            raise InputError(
                f"{part.source} has no column {name!r}, so it does not say which of "
                f"{listing(values.cast(pl.String).to_list())} an outcome is for. Add that column."
            )
    return series_labels(columns, part.place)


def merged(own: Array, outcomes: Outcomes, place: Place) -> Array:
    """The outcome of each row, from the table of outcomes or else from the forecasts' ``own`` column."""
    given = outcomes.values(outcomes.source_rows)
    clash = ~(np.isnan(own) | np.isnan(given) | np.isclose(own, given, rtol=1e-9, atol=0))
    if clash.any():
        row = int(clash.argmax())
        other = within_sentence(outcomes.place(outcomes.source_rows[row]))
        raise InputError(
            f"{place(row)} and {other} give two values of {outcomes.name!r} "
            f"for the same keys: {own[row]} and {given[row]}. Correct one."
        )
    return np.where(np.isnan(given), own, given)


def unmatched(outcomes: Outcomes, wide: Keyed, source: str) -> list[str]:
    """A warning if keys seem to be written in two ways, so that rows miss outcomes which the table has."""
    labels, time, table = wide.keys.labels, wide.keys.time, outcomes.table
    if time is None or table.is_empty():
        return []
    if labels is not None:
        ours, theirs = set(_plain(labels.unique())), set(table["series"].unique())
        if (lost := sorted(ours - theirs)) and (spare := sorted(theirs - ours)):
            return [
                f"{source} has no outcome for the series {listing(lost)}, and has some for {listing(spare)}, "
                "which have no forecast. If they are the same series, spell them alike."
            ]
    start, end = table["time"].to_numpy().min(), table["time"].to_numpy().max()
    due = int(((time >= start) & (time <= end)).sum())
    if due and (outcomes.source_rows < 0).all():
        return [
            f"{source} has an outcome for none of the {counted(due, 'row')} in the period that it covers. "
            "Check that both tables date a period by the same day, and in the same time zone."
        ]
    return []
