"""Several tables as one: put end to end, and then joined on their keys."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import cells
from bregman.forecasts.panel.base import Known
from bregman.forecasts.panel.forecasters import offered_columns
from bregman.forecasts.panel.keys import Keys, refuse_other_clock, stack_keys
from bregman.forecasts.panel.roles import OPTION_OF, Roles, candidates, parts
from bregman.forecasts.panel.sources import Located, end_to_end, through
from bregman.tables import numbers
from bregman.tables.columns import fold, listing
from bregman.tables.text import counted

_CURE = "Correct one. If they are different things, give their columns different names, or ignore them."


@dataclass(frozen=True)
class Keyed:
    """A table whose keys have been read. If it was several, ``starts`` has the first row of each."""

    part: Located
    roles: Roles
    keys: Keys
    starts: Sequence[int] = (0,)

    def repeated(self, row: int, earlier: int) -> InputError:
        """The error for two rows with the same keys."""
        local = self.keys.local_time(row)
        return cells.repeated_keys(self.part.table, self.roles, self.part.place, row, earlier, local)

    def origins(self) -> NDArray[np.int64]:
        """For each row, the number of the table that it came from."""
        return np.repeat(np.arange(len(self.starts)), np.diff([*self.starts, len(self.part.table)]))


def stack(tables: Sequence[Keyed]) -> Keyed:
    """The rows of all ``tables``. Each column goes by the name that it first has, and is empty where absent."""
    if len(tables) == 1:
        return tables[0]
    first = tables[0]
    for other in tables[1:]:
        _refuse_unlike(first, other)
    target = next((each.roles.target for each in tables if each.roles.target), None)
    roles, spellings = replace(first.roles, target=target), dict[str, str]()
    pieces: dict[str, dict[int, pl.Series]] = {}
    for number, each in enumerate(tables):
        names = {
            own: name
            for role, key in vars(each.roles).items()
            for own, name in zip(parts(key), parts(getattr(roles, role)), strict=False)
        }
        for column in each.part.table:
            name = names.get(column.name) or spellings.setdefault(fold(column.name), column.name)
            name = column.name if number in pieces.get(name, ()) else name
            pieces.setdefault(name, {})[number] = column
    table = pl.DataFrame([_stacked(name, own, tables, name in roles.keys) for name, own in pieces.items()])
    starts = np.cumsum([0, *(len(each.part.table) for each in tables[:-1])])
    part = Located(
        table,
        f"The table made of {first.part.source} and {len(tables) - 1:,} more",
        end_to_end([each.part.place for each in tables], starts),
        first.part.index_names,
        first.part.added,
    )
    return Keyed(part, roles, stack_keys([each.keys for each in tables]).unified(), starts.tolist())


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


def _stacked(name: str, pieces: dict[int, pl.Series], tables: Sequence[Keyed], is_key: bool) -> pl.Series:
    """One column from its ``pieces``, in a type that suits them all."""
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
    blocks = [
        filled[number].cast(kind, strict=False)
        if number in filled
        else pl.repeat(None, len(each.part.table), dtype=kind, eager=True)
        for number, each in enumerate(tables)
    ]
    return pl.concat(blocks).alias(name)


def join(tables: Sequence[Keyed], options: Options, known: Known) -> tuple[Keyed, list[str]]:
    """Wide tables with one row for each key, and a note on unmatched rows. They may repeat values, but not differ."""
    stacked = stack(tables)
    if len(stacked.starts) == 1 or stacked.keys.time is None:
        return stacked, []
    part, roles, groups = stacked.part, stacked.roles, stacked.keys.groups()
    for start, stop in zip(stacked.starts, [*stacked.starts[1:], len(part.table)], strict=True):
        if repeat := cells.first_repeat(groups.of_row[start:stop], len(groups.firsts)):
            raise stacked.repeated(start + repeat[0], start + repeat[1])
    free = {name: part.table[name] for name in candidates(part.table.columns, roles)}
    found = offered_columns({n: c for n, c in free.items() if n not in part.index_names}, options, known)
    wanted = {fold(name) for name in options.forecasters or ()}
    columns = []
    for column in part.table:
        values = None
        if (meaning := found.get(column.name)) and not wanted:
            values = numbers.numbers_or_none(column, part.place)
        elif column.name == roles.target or (meaning and {fold(column.name), fold(meaning.model)} & wanted):
            values = column
        if values is None:
            columns.append(cells.take(column, cells.first_filled(column, groups)))
        else:
            checked = cells.finite_numbers(values, part.place)
            checked = values if values.dtype.is_integer() else checked
            columns.append(cells.one_value_each(checked, groups, part.place, _CURE))
    # A row is said to be where its outcome is.
    places = cells.first_filled(part.table[roles.target], groups) if roles.target else groups.firsts
    joined = replace(part, table=pl.DataFrame(columns), place=through(part.place, places))
    return Keyed(joined, roles, stacked.keys.take(groups.firsts)), _unmatched(tables, stacked, groups)


def _unmatched(tables: Sequence[Keyed], stacked: Keyed, groups: cells.Groups) -> list[str]:
    """Tables with different forecasters are meant to meet, so the rows that meet none may have misspelt keys."""
    numeric = ([column.name for column in each.part.table if column.dtype.is_numeric()] for each in tables)
    headers = [
        frozenset(map(fold, candidates(names, each.roles)))
        for names, each in zip(numeric, tables, strict=True)
    ]
    kinds = list(dict.fromkeys(headers))
    if len(kinds) == 1 or frozenset.intersection(*kinds):
        return []
    kind = np.array([kinds.index(header) for header in headers])[stacked.origins()]
    alone = np.ones(len(groups.firsts), dtype=bool)
    alone[groups.of_row[kind != kind[groups.firsts][groups.of_row]]] = False
    if not alone.any():
        return []
    first = stacked.part.place(int(groups.firsts[alone.argmax()]))
    return [
        f"{counted(int(alone.sum()), 'row')} with keys that no other forecaster's table has (first: {first})."
    ]
