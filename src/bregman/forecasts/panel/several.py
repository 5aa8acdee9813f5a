"""Several tables as one: put end to end, or joined on their keys."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import cells, spellings
from bregman.forecasts.panel.base import Known
from bregman.forecasts.panel.forecasters import offered_columns
from bregman.forecasts.panel.keys import Keys, codes_of, refuse_other_clock, stack_keys
from bregman.forecasts.panel.roles import OPTION_OF, Roles, candidates, parts
from bregman.forecasts.panel.sources import Located, end_to_end, frame_of, through
from bregman.tables import numbers
from bregman.tables.columns import fold, inert, listing
from bregman.tables.text import counted

_CURE = (
    "Correct one. If they are different forecasters, name each after its file (--name-by-file), or pass a dict "
    "of tables by name. If they are no forecasts, ignore them."
)

# For each column of the tables together, its piece in each table that has it.
Pieces = dict[str, dict[int, pl.Series]]


@dataclass(frozen=True)
class Keyed:
    """A table whose keys have been read."""

    part: Located
    roles: Roles
    keys: Keys

    def repeated(self, row: int, earlier: int) -> InputError:
        """The error for two rows with the same keys."""
        local = self.keys.local_time(row)
        return cells.repeated_keys(self.part.table, self.roles, self.part.place, row, earlier, local)


def concatenate(
    tables: Sequence[Located], keys: Collection[str] = (), pieces: Pieces | None = None
) -> Located:
    """The rows of all ``tables``. A column is empty where it is absent, and ``keys`` never become numbers."""
    if len(tables) == 1:
        return tables[0]
    heights, columns = [len(each.table) for each in tables], []
    for name, own in (pieces or _pieces(tables, [{}] * len(tables))).items():
        alike = _of_one_type(own, name in keys)
        gap = inert(next(iter(alike.values()))).clear(max(heights))
        blocks = [alike.get(number, gap[:height]) for number, height in enumerate(heights)]
        columns.append(pl.concat(blocks, rechunk=True).alias(name))
    starts = np.cumsum([0, *heights[:-1]])
    return replace(
        tables[0],
        table=frame_of(columns),
        source=f"The table made of {tables[0].source} and {len(tables) - 1:,} more",
        place=end_to_end([each.place for each in tables], starts),
        starts=starts.tolist(),
        across=list(dict.fromkeys(name for each in tables for name in each.across)),
        notes=[note for each in tables for note in each.notes],
    )


def _pieces(tables: Sequence[Located], renames: Sequence[Mapping[str, str]]) -> Pieces:
    """Each column goes by the name that it first has, unless ``renames`` gives it one."""
    pieces: Pieces = {}
    first: dict[str, str] = {}
    for number, (each, names) in enumerate(zip(tables, renames, strict=True)):
        for column in each.table:
            name = names.get(column.name) or first.setdefault(fold(column.name), column.name)
            pieces.setdefault(column.name if number in pieces.get(name, ()) else name, {})[number] = column
    return pieces


def _of_one_type(pieces: dict[int, pl.Series], is_key: bool) -> dict[int, pl.Series]:
    filled = {number: piece for number, piece in pieces.items() if piece.count()} or pieces
    if not is_key and any(numbers.is_text(piece) for piece in filled.values()):
        # Each table has its own decimal mark. A column that fails here is refused where it is used.
        with contextlib.suppress(InputError):
            if any(piece.dtype.is_numeric() for piece in filled.values()):
                filled = {number: numbers.as_numbers(piece) for number, piece in filled.items()}
    kinds = {piece.dtype for piece in filled.values()}
    kind = next(iter(kinds))
    if len(kinds) > 1:
        whole, numeric = all(k.is_integer() for k in kinds), all(k.is_numeric() for k in kinds)
        kind = pl.Int64() if whole else pl.Float64() if numeric else pl.String()
    return {number: piece.cast(kind, strict=False) for number, piece in (pieces | filled).items()}


def _shared_roles(tables: Sequence[Keyed]) -> tuple[Roles, Pieces]:
    """The first table's roles, and all the tables' columns under its names for those."""
    for other in tables[1:]:
        _refuse_unlike(tables[0], other)
    roles = replace(tables[0].roles, target=next((t.roles.target for t in tables if t.roles.target), None))
    renames = [
        {
            own: name
            for role, key in vars(each.roles).items()
            for own, name in zip(parts(key), parts(getattr(roles, role)), strict=False)
        }
        for each in tables
    ]
    return roles, _pieces([each.part for each in tables], renames)


def stack(tables: Sequence[Keyed]) -> Keyed:
    """The rows of all ``tables``, with their keys."""
    return tables[0] if len(tables) == 1 else _stacked(tables, *_shared_roles(tables))


def _stacked(tables: Sequence[Keyed], roles: Roles, pieces: Pieces) -> Keyed:
    part = concatenate([each.part for each in tables], [*roles.keys, *parts(roles.model)], pieces)
    keys = stack_keys([each.keys for each in tables]).unified()
    if keys.labels is not None and (changes := spellings.usual_spellings(keys.labels, part.origins)):
        labels = keys.labels.cast(pl.String).replace(changes)
        keys, part = (
            replace(keys, labels=labels, series=codes_of(labels)),
            part.noting(spellings.noted(changes)),
        )
    return Keyed(part, roles, keys)


def _refuse_unlike(first: Keyed, other: Keyed) -> None:
    for role, option in OPTION_OF.items():
        if len(parts(getattr(first.roles, role))) != len(parts(getattr(other.roles, role))):
            has, lacks = (first, other) if getattr(first.roles, role) is not None else (other, first)
            raise InputError(
                f"{has.part.source} has the {option} {listing(parts(getattr(has.roles, role)))}, but "
                f"{lacks.part.source} has no such column, so their rows cannot be matched. Add it. If that "
                "table holds the outcomes alone, give it as such (--outcomes)."
            )
    refuse_other_clock(first.part.source, first.keys, other.part.source, other.keys)
    if first.keys.time is None and {*map(fold, first.part.table.columns)} != {
        *map(fold, other.part.table.columns)
    }:
        raise InputError(
            f"{first.part.source} and {other.part.source} have different columns and no time to be joined on. "
            "Name it with time (--time)."
        )


def join(tables: Sequence[Keyed], options: Options, known: Known) -> Keyed:
    """Wide tables with one row for each key. They may repeat values, but not differ."""
    if len(tables) == 1 or tables[0].keys.time is None:
        return stack(tables)
    # Only the keys are stacked. Each other column meets just the tables that have it.
    roles, pieces = _shared_roles(tables)
    stacked = _stacked(tables, roles, {name: pieces[name] for name in roles.keys})
    part, groups = stacked.part, stacked.keys.groups()
    rows_of = np.split(np.arange(len(part.table)), part.starts[1:])
    for each, rows in zip(tables, rows_of, strict=True):
        if repeat := cells.first_repeat(groups.of_row[rows]):
            raise each.repeated(*repeat)
    cells.refuse_sparse(
        len(groups.firsts),
        len(pieces),
        sum(t.part.table.width * len(t.part.table) for t in tables),
        part.source,
    )
    whole = {n: pl.concat(_of_one_type(own, n in roles.keys).values()).alias(n) for n, own in pieces.items()}
    free = {name: whole[name] for name in candidates(list(whole), roles) if name not in part.index_names}
    found, wanted = offered_columns(free, options, known), {fold(name) for name in options.forecasters or ()}
    columns, places = [], groups.firsts
    for name, column in whole.items():
        rows = np.concatenate([rows_of[number] for number in pieces[name]])
        place, values = through(part.place, rows), None
        if (meaning := found.get(name)) and not wanted:
            values = numbers.numbers_or_none(column, place)
        elif name == roles.target or (meaning and {fold(name), fold(meaning.model)} & wanted):
            values = column
        if values is not None:
            checked = cells.finite_numbers(values, place)
            column = values if values.dtype.is_integer() else checked
        sources = cells.first_filled(column, groups.of_row[rows], len(groups.firsts))
        if values is not None and len(pieces[name]) > 1:
            cells.refuse_two_values(column, sources[groups.of_row[rows]], place, _CURE)
        columns.append(cells.take(column, sources))
        if name == roles.target:
            # A row is said to be where its outcome is.
            places = np.where(sources < 0, places, rows[sources])
    joined = replace(part, table=frame_of(columns), place=through(part.place, places), starts=(0,))
    return Keyed(joined.noting(_unmatched(tables, part, groups)), roles, stacked.keys.take(groups.firsts))


def _unmatched(tables: Sequence[Keyed], stacked: Located, groups: cells.Groups) -> list[str]:
    """Tables with different forecasters are meant to meet, so the user may like to know of rows that meet none."""
    numeric = ([column.name for column in each.part.table if column.dtype.is_numeric()] for each in tables)
    headers = [
        frozenset(map(fold, candidates(names, each.roles)))
        for names, each in zip(numeric, tables, strict=True)
    ]
    kinds = {header: number for number, header in enumerate(headers)}
    if len(kinds) == 1 or frozenset.intersection(*kinds):
        return []
    kind = np.array([kinds[header] for header in headers])[stacked.origins()]
    alone = np.ones(len(groups.firsts), dtype=bool)
    alone[groups.of_row[kind != kind[groups.firsts][groups.of_row]]] = False
    if not alone.any():
        return []
    first = stacked.place(int(groups.firsts[alone.argmax()]))
    return [
        f"{counted(int(alone.sum()), 'row')} with keys that no other forecaster's table has (first: {first})."
    ]
