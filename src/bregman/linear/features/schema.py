"""What a model knows of its input's columns, and what to do with each column of a new table."""

import fnmatch
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bregman.errors import IncompatibleError, InputError
from bregman.linear.features.hashing import encode, seed_of
from bregman.linear.features.pairing import COLUMN, Pairing, pairing_of
from bregman.linear.rows import Records, record_type
from bregman.linear.settings import MAX_NUMBER_COLUMNS, ModelSettings
from bregman.tables.columns import find_column, fold, is_index, listing, require_column

# A column's role. It is undecided until it has had a value.
SKIP, NUMBER, CATEGORY, UNDECIDED, LABEL, WEIGHT = range(6)
# A column in a plan. Its code is a number's slot or a category's seed, and its name is text[name:name_end].
COLUMN_PLAN = record_type(np.int64, "role code name name_end")


@dataclass(frozen=True)
class ColumnPlan:
    """For each column of one table, a record in ``columns``. ``text`` holds the names."""

    columns: Records
    text: bytes
    pairing: Pairing

    def having(self, role: int) -> list[int]:
        """The positions of the columns with this role."""
        return [int(position) for position in np.flatnonzero(self.columns["role"] == role)]


@dataclass(frozen=True)
class FeatureSchema:
    """The input that a model has learnt from.

    Attributes
    ----------
    named : bool or None
        Whether it was tables, with named columns. None until there has been any.
    numbers, categories : tuple of str
        The tables' columns. The number columns have the slots after the intercept's, in this order.
    optional : tuple of str
        Those that some table lacked.
    width : int
        The most columns that an array has had.
    dense : bool
        Whether all input so far has been dense arrays, which must all be that wide.
    """

    named: bool | None = None
    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    width: int = 0
    dense: bool = False

    def unnamed(self, source: str, width: int = 0, *, dense: bool = False) -> "FeatureSchema":
        """The schema after input whose features are numbered, or are in namespaces."""
        if self.named:
            raise IncompatibleError(
                f"The model learnt from named columns ({listing(self.numbers + self.categories)}), but "
                f"{source} has none. Give it a table with those columns."
            )
        if dense and self.dense and width != self.width:
            raise InputError(f"{source} has {width} columns, but the model learnt from {self.width}.")
        return FeatureSchema(
            False, width=max(self.width, width), dense=dense and (self.dense or self.named is None)
        )

    def table(
        self,
        settings: ModelSettings,
        source: str,
        names: Sequence[str],
        role_of: Callable[[int], int] | None,
        reserved: dict[int, int],
    ) -> tuple["FeatureSchema", ColumnPlan]:
        """The schema after a table, and the plan for reading it.

        ``role_of`` judges a new column by its position, and is None when predicting, which passes over
        new columns. ``reserved`` gives the roles of the columns that are no features.
        """
        if self.named is False:
            raise IncompatibleError(
                f"The model learnt from features with no column names, but {source} is a table. "
                "Give it the kind of input that it learnt from."
            )
        strict = self.named is None and role_of is not None
        ignored = select(names, settings.ignore, "ignore", source, strict)
        marked = select(names, settings.categories, "categories", source, strict)
        for name in settings.paired if strict else ():
            require_column(names, name, "interactions", source)

        known = dict.fromkeys(self.numbers, NUMBER) | dict.fromkeys(self.categories, CATEGORY)
        usual = _usual_names(names, known)
        roles = []
        for position, name in enumerate(usual):
            if position in reserved or name in known:
                roles.append(reserved[position] if position in reserved else known[name])
            elif role_of is None or name in ignored or (is_index(name) and name not in marked):
                roles.append(SKIP)
            else:
                roles.append(CATEGORY if name in marked else role_of(position))

        present = {name for position, name in enumerate(usual) if position not in reserved}
        absent = [name for name in known if name not in present]
        if role_of is None:
            self._require(absent, len(known), source)
            schema = self
        else:
            new = [(name, role) for name, role in zip(usual, roles, strict=True) if name not in known]
            schema = replace(
                self,
                named=True,
                numbers=self.numbers + tuple(name for name, role in new if role == NUMBER),
                categories=self.categories + tuple(name for name, role in new if role == CATEGORY),
                optional=tuple(sorted({*self.optional, *absent})),
            )
            if known and len(absent) == len(known):
                self._require(absent, len(known), source)
        return schema, schema._plan(settings, usual, roles)

    def _require(self, absent: list[str], known: int, source: str) -> None:
        needed = absent if len(absent) == known else [name for name in absent if name not in self.optional]
        if needed:
            raise InputError(
                f"{source} lacks {listing(needed)}, which the model learnt from. "
                "Add each such column, empty if its values are unknown."
            )

    def _plan(self, settings: ModelSettings, names: Sequence[str], roles: list[int]) -> ColumnPlan:
        if len(self.numbers) > MAX_NUMBER_COLUMNS:
            raise InputError(
                f"A model can have {MAX_NUMBER_COLUMNS:,} number columns, not {len(self.numbers):,}. "
                "Give it an array, a sparse matrix or a LIBSVM file."
            )
        for name in settings.paired:
            if find_column(self.categories, name) is None and find_column(self.numbers, name) is not None:
                raise InputError(
                    f"Interactions pair categories, but {name!r} is a number column. Mark it as a category."
                )
        slots = {name: settings.mask + 2 + index for index, name in enumerate(self.numbers)}
        columns, text = np.zeros(len(names), COLUMN_PLAN), bytearray()
        for position, (name, role) in enumerate(zip(names, roles, strict=True)):
            code, start = slots[name] if role == NUMBER else 0, len(text)
            if role == CATEGORY:
                code = seed_of(name)
                text += encode(name)
            columns[position] = role, code, start, len(text)
        spelt = {name: find_column(self.categories, name) or name for name in settings.paired}
        pairs = {(min(spelt[a], spelt[b]), max(spelt[a], spelt[b])) for a, b in settings.pairs}
        return ColumnPlan(columns, bytes(text), pairing_of(settings, COLUMN, sorted(pairs)))


def _usual_names(names: Sequence[str], known: Collection[str]) -> list[str]:
    """``names``, but as the model first saw them where only case and spaces differ."""
    given = set(names)
    lost = [name for name in known if name not in given]
    if not lost:
        return list(names)
    counts = Counter(fold(name) for name in [*lost, *(name for name in names if name not in known)])
    matches = {fold(name): name for name in lost if counts[fold(name)] == 2}
    return [name if name in known else matches.get(fold(name), name) for name in names]


def select(names: Sequence[str], wanted: Sequence[str], option: str, source: str, strict: bool) -> set[str]:
    """The columns that ``wanted`` gives by name, or by a pattern such as ``user_*``."""
    chosen: set[str] = set()
    for pattern in wanted:
        found = find_column(names, pattern)
        matches = [found] if found is not None else [n for n in names if fnmatch.fnmatchcase(n, pattern)]
        if strict and not matches:
            require_column(names, pattern, option, source)
        chosen.update(matches)
    return chosen
