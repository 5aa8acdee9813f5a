"""Reading a table of outcomes, and matching it with the forecasts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.clock import show_time
from bregman.forecasts.options import Options
from bregman.forecasts.panel import across, cells, hub, spellings
from bregman.forecasts.panel.hub_files import TIMES, absent
from bregman.forecasts.panel.indexes import with_index_roles
from bregman.forecasts.panel.keyed import shown_format
from bregman.forecasts.panel.keys import Keys, codes_of, read_keys, refuse_other_clock, series_labels
from bregman.forecasts.panel.outcomes import Outcomes, Releases
from bregman.forecasts.panel.roles import (
    LONG_NAMES,
    USUAL_NAMES,
    Key,
    Roles,
    as_key,
    candidates,
    ignored_columns,
    parts,
)
from bregman.forecasts.panel.several import Keyed, concatenate
from bregman.forecasts.panel.sources import Located, frame_of, through, within_sentence
from bregman.tables.columns import Place, find_column, inert, listing, require_column
from bregman.tables.text import counted
from bregman.tables.times import fitting_formats


def without_bare_outcomes(
    tables: Sequence[Located], options: Options
) -> tuple[list[Located], Located | None]:
    """Long tables without their rows that have no forecast and lack its model or its cutoff, and those rows."""
    if not (options.model_column or options.value_column):
        return list(tables), None
    own = [
        parts(options.value_column) or LONG_NAMES["value"],
        parts(options.model_column) or LONG_NAMES["model"],
    ]
    own += [
        parts(options.cutoff) or USUAL_NAMES["cutoff"],
        parts(options.quantile_column),
        parts(options.horizon),
    ]
    kept, bare = [], []
    for part in tables:
        value, model, cutoff, *_ = names = [find_column(part.table.columns, *usual) for usual in own]
        rows = pl.Series([False])
        if value and model and (empty := inert(absent(part.table[value]))).any():
            rows = empty & (absent(part.table[model]) | (absent(part.table[cutoff]) if cutoff else False))
        if rows.any():
            alone = part.where(rows)
            bare.append(replace(alone, table=frame_of(c for c in alone.table if c.name not in names)))
        kept += [] if rows.all() else [part.where(~rows)]
    return (kept, concatenate(bare)) if kept and bare else (kept or bare, None)


def read_outcomes(part: Located, wide: Keyed, options: Options) -> tuple[Outcomes, list[str]]:
    """The table of outcomes, matched with the rows of ``wide``, and notes on how it was read."""
    if wide.keys.time is None:
        raise InputError(
            f"A table of outcomes is matched by time, and {wide.part.source} has no time column. "
            "Name it with time (--time)."
        )
    if part.table.is_empty():
        return _none_yet(part, wide, options), [f"{part.source} has no rows."]
    dated, spelling = across.dated_columns(part, options)
    if dated and not find_column(part.table.columns, options.target, *hub.OUTCOMES):
        part = across.melted(part, dated, parts(wide.roles.series))
        options = replace(options, date_format=options.date_format or spelling)
    roles = _roles(part, wide, options)
    assert roles.target is not None
    options, notes = _with_date_order(part, roles, wide, options)
    claimed = frozenset(() if wide.keys.labels is None else wide.keys.labels.unique().cast(pl.String))
    keys, changes = _keys(part, roles, wide, options, claimed)
    y, groups = cells.finite_numbers(part.table[roles.target], part.place), keys.groups()

    # Each outcome has one value in a release, and the last release counts.
    release, moment, releases = hub.release_column(part), None, None
    if release:
        moment = _times(part, release, wide, options).time
    cure = "Keep the right one, or name every column that tells series apart with series (--series)."
    cells_of = groups if moment is None else cells.group_rows(groups.of_row, moment)
    rows = cells.rows_with_values(y, cells_of, part.place, cure)
    rows = rows[rows >= 0]
    if moment is not None and len(rows):
        rows = rows[np.argsort(moment[rows], kind="stable")]
        _, from_end, row_of = np.unique(groups.of_row[rows][::-1], return_index=True, return_inverse=True)
        releases = Releases(moment[rows], row_of[::-1], y.to_numpy()[rows], through(part.place, rows))
        rows = rows[::-1][from_end]
        notes.append(
            f"{part.source} has {counted(len(np.unique(releases.moment)), 'release')} by {release!r}. Each row "
            "learnt from the one that was out at its cutoff, and is scored on the latest, of "
            f"{show_time(releases.moment[-1], keys.clock, options.timezone)}."
        )

    keys = keys.take(rows)
    table = pl.DataFrame({"time": keys.time, "y": y.to_numpy()[rows]})
    if keys.labels is not None:
        table = table.with_columns(series=keys.labels.cast(pl.String))
    name = _name(roles.target, wide, options)
    outcomes = Outcomes(name, table, through(part.place, rows), np.empty(0, np.int64), releases, claimed)
    outcomes = replace(outcomes, source_rows=outcomes.find(wide.keys.labels, wide.keys.time))
    return outcomes, [*notes, *spellings.noted(changes)]


def _keys(
    part: Located, roles: Roles, wide: Keyed, options: Options, claimed: frozenset[str]
) -> tuple[Keys, dict[str, str]]:
    """The outcomes' keys, with their series spelt as the forecasts' ``claimed`` ones; and the changes for that."""
    keys = _times(part, roles.time, wide, options, roles.series)
    labels = (
        _labels(part, roles, wide)
        if len(parts(roles.series)) < len(parts(wide.roles.series))
        else keys.labels
    )
    if labels is None:
        return keys, {}
    own = spellings.usual_spellings(labels, lambda: np.asarray(keys.time))
    own = {name: usual for name, usual in own.items() if not {name, usual} <= claimed}
    changes = spellings.spelt_like({own.get(name, name) for name in labels.unique().cast(pl.String)}, claimed)
    changes |= {name: changes.get(usual, usual) for name, usual in own.items()}
    labels = labels.cast(pl.String).replace(changes) if changes else labels
    return replace(keys, labels=labels, series=codes_of(labels)).unified(), changes


def _times(part: Located, time: Key, wide: Keyed, options: Options, series: Key = None) -> Keys:
    keys = read_keys(part, Roles(time=time, series=series), options, None, wide.keys.clock)
    refuse_other_clock(wide.part.source, wide.keys, part.source, keys)
    return keys


def _with_date_order(part: Located, roles: Roles, wide: Keyed, options: Options) -> tuple[Options, list[str]]:
    """The outcomes may have day and month the other way round, or too few dates to show which comes first."""
    fitting, given = fitting_formats(part.table[parts(roles.time)[0]]), options.date_format
    chosen = []
    if len(fitting) == 1 and given and not given.startswith(fitting[0]):
        chosen = fitting
    elif len(fitting) > 1 and not given:
        readings = [
            _times(part, roles.time, wide, replace(options, date_format=f), roles.series) for f in fitting
        ]
        times, forecast = np.array([keys.time for keys in readings]), np.asarray(wide.keys.time)
        met = np.isin(times[:, np.ptp(times, axis=0) > 0], forecast).sum(axis=1)
        chosen = [spelling for spelling, meets in zip(fitting, met, strict=True) if meets]
        # If the forecasts' order and their dates speak against each other, neither settles it.
        if (usual := shown_format([wide])) in fitting:
            chosen = [usual] if usual in chosen or not chosen else []
    if len(chosen) != 1:
        return options, []
    note = f"Read the dates of {within_sentence(part.source)} as {chosen[0]}."
    return replace(options, date_format=chosen[0]), [note]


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
        return as_key(found) or find_column(columns, *usual)

    time = like(wide.roles.time, (*USUAL_NAMES["time"], *TIMES))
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
    free = [name for name in free if not find_column([name], *hub.RELEASES)]
    target = find_column(free, options.target)
    if target is None and (wide.roles.value or part.across):
        target = find_column(free, *hub.OUTCOMES, *parts(wide.roles.value))
    if target is None and options.target == "y" and len(free) == 1:
        target = free[0]
    return replace(
        roles, target=target or require_column(free, options.target, "target (--target)", part.source)
    )


def _labels(part: Located, roles: Roles, wide: Keyed) -> pl.Series:
    """The series of each outcome. A key that has one value in all the forecasts need not be repeated here."""
    theirs, ours = parts(wide.roles.series), parts(roles.series)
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


def unmatched(outcomes: Outcomes, wide: Keyed, source: str, *, resumed: bool) -> list[str]:
    """Refuse outcomes whose keys are written otherwise throughout, and note the series that have none."""
    time, table, notes = wide.keys.time, outcomes.table, []
    if time is None or table.is_empty():
        return []
    theirs = set(table["series"].unique()) if outcomes.claimed else set()
    if (lost := sorted(outcomes.claimed - theirs)) and (spare := sorted(theirs - outcomes.claimed)):
        notes = [
            f"{source} has no outcome for the series {listing(lost)}, and has some for {listing(spare)}, "
            "which have no forecast."
        ]
        # A state may hold earlier forecasts of those.
        if len(lost) == len(outcomes.claimed) and not resumed:
            raise InputError(f"{notes[0]} Name the series alike in both tables.")
    if (outcomes.source_rows < 0).all():
        known = table["time"].to_numpy()
        due = np.unique(time[(time >= known.min()) & (time <= known.max())])
        # A day's files may have a few late rows between the outcomes of rows that a state holds.
        if len(due) > (5 if resumed else 1) and not np.isin(due, known).any():
            raise InputError(
                f"{source} has an outcome for none of the {counted(len(due), 'time')} that are forecast in the period "
                "that it covers. Let both tables date a period by the same day, and in the same time zone."
            )
    return notes
