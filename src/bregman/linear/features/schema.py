"""What a model knows of its input's columns, and what to do with each column of a new table."""

import fnmatch
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bregman.errors import IncompatibleError, InputError
from bregman.linear.features.hashing import encode, seed_of
from bregman.linear.features.pairing import COLUMN, Pairing, pairing_of
from bregman.linear.features.tokens import Spellings, spellings_with
from bregman.linear.rows import Records, record_type
from bregman.linear.settings import MAX_NUMBER_COLUMNS, ModelSettings
from bregman.tables.cells import evident_decimal
from bregman.tables.columns import find_column, fold, is_index, listing, require_column

# A column's role. It is undecided until it has had a value.
SKIP, NUMBER, CATEGORY, WORDS, UNDECIDED, LABEL, WEIGHT = range(7)
# A column in a plan. Its code is a number's slot or else its seed, and its name is text[name:name_end].
COLUMN_PLAN = record_type(np.int64, "role code name name_end ngrams")
# A model that has met so many namespaces stops listing them.
MAX_NAMESPACES = 1000


@dataclass(frozen=True)
class ColumnPlan:
    """For each column of one table, a record in ``columns``. ``text`` holds the names."""

    columns: Records
    text: bytes
    pairing: Pairing
    spellings: Spellings

    def having(self, *roles: int) -> list[int]:
        """The positions of the columns with one of these roles."""
        return [position for position, role in enumerate(self.columns["role"].tolist()) if role in roles]


@dataclass(frozen=True)
class FeatureSchema:
    """The input that a model has learnt from.

    Attributes
    ----------
    named : bool or None
        Whether it was tables, with named columns. None until there has been any.
    numbers, categories, texts : tuple of str
        The tables' columns. The number columns have the slots after the intercept's, in this order.
    optional : tuple of str
        Those that some table lacked.
    width : int
        The most columns that an array has had.
    dense : bool
        Whether all input so far has been dense arrays, which must all be that wide.
    namespaces : tuple of str
        Those of any Vowpal Wabbit text.
    missing : tuple of str
        The user's own spellings of "no value" in tables, in lower case.
    verbatim : bool
        Whether cells are features as they are written: no category is respelt, and no number is centred.
    """

    named: bool | None = None
    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    width: int = 0
    dense: bool = False
    texts: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    verbatim: bool = False

    @cached_property
    def roles(self) -> dict[str, int]:
        """The role of each column that has been learnt from."""
        kinds = (self.numbers, NUMBER), (self.categories, CATEGORY), (self.texts, WORDS)
        return {name: role for names, role in kinds for name in names}

    def number_slots(self, settings: ModelSettings) -> dict[str, int]:
        """The slot of each number column."""
        return {name: slot for slot, name in enumerate(self.numbers, settings.mask + 2)}

    def pairs(self, settings: ModelSettings) -> list[tuple[str, str]]:
        """The interactions that were asked for by name, as the tables spell them."""
        spelt = {name: find_column(self.categories + self.texts, name) or name for name in settings.paired}
        return sorted({(min(spelt[a], spelt[b]), max(spelt[a], spelt[b])) for a, b in settings.pairs})

    def unnamed(
        self, source: str, width: int = 0, *, dense: bool = False, namespaces: Sequence[str] = ()
    ) -> "FeatureSchema":
        """The schema after input whose features are numbered, or are in namespaces."""
        if self.named:
            raise IncompatibleError(
                f"The model learnt from named columns ({listing(list(self.roles))}), but "
                f"{source} has none. Give it a table with those columns."
            )
        if dense and self.dense and width != self.width:
            raise InputError(f"{source} has {width} columns, but the model learnt from {self.width}.")
        after = FeatureSchema(
            False,
            width=max(self.width, width),
            dense=dense and (self.dense or self.named is None),
            namespaces=tuple(dict.fromkeys([*self.namespaces, *namespaces]))[:MAX_NAMESPACES],
            verbatim=self.verbatim,
        )
        return self if after == self else after

    def require_overlap(
        self, source: str, namespaces: Sequence[str], *, indices: bool, learning: bool
    ) -> None:
        """Refuse input that shares no feature with the model: neither a namespace nor bare ``indices``."""
        if not (self.namespaces or self.width) or not (namespaces or indices):
            return
        if (indices and self.width) or not set(namespaces).isdisjoint(self.namespaces):
            return
        if namespaces and self.namespaces and (learning or len(self.namespaces) >= MAX_NAMESPACES):
            return
        ours, theirs = (
            spell_namespaces(names) if names else "numbered features"
            for names in (self.namespaces, namespaces)
        )
        raise IncompatibleError(
            f"The model learnt from {ours}, but {source} has only {theirs}, so none of its features would count. "
            + self._cure()
        )

    def check_indices(self, source: str, *, learning: bool) -> None:
        """Check an array or a LIBSVM file, which has no way to name a namespace."""
        self.require_overlap(source, (), indices=True, learning=learning)
        if self.namespaces and not learning:
            raise IncompatibleError(
                f"The model also learnt from {spell_namespaces(self.namespaces)}, which {source} cannot have. "
                + self._cure()
            )

    def _cure(self) -> str:
        if self.namespaces:
            return "Give it Vowpal Wabbit lines like those that it learnt from, in Python with predict_one."
        return "Give it an array, a sparse matrix or LIBSVM text."

    def table(
        self,
        settings: ModelSettings,
        source: str,
        names: Sequence[str],
        role_of: Callable[[int], int] | None,
        reserved: dict[int, int],
        partial: bool = False,
    ) -> tuple["FeatureSchema", ColumnPlan]:
        """The schema after a table, and the plan for reading it.

        ``role_of`` judges a new column by its position, and is None when predicting, which passes over
        new columns. ``reserved`` gives the roles of the columns that are no features.
        A ``partial`` table is the rest of a row that has known words too.
        """
        if self.named is False:
            learnt = spell_namespaces(self.namespaces) if self.namespaces else "numbered features"
            raise IncompatibleError(
                f"The model learnt from {learnt} and knows no column names, but {source} is a table. "
                + self._cure()
            )
        strict = self.named is None and role_of is not None
        ignored, marked, worded = (
            select(names, getattr(settings, option), option, source if strict else None)
            for option in ("ignore", "categories", "text")
        )
        for name in settings.paired if strict else ():
            require_column(names, name, "interactions", source)

        known = self.roles
        usual = _usual_names(names, known)
        roles = []
        for position, name in enumerate(usual):
            if position in reserved or name in known:
                roles.append(reserved[position] if position in reserved else known[name])
            elif role_of is None or name in ignored or (is_index(name) and name not in marked | worded):
                roles.append(SKIP)
            elif name in worded:
                roles.append(WORDS)
            else:
                roles.append(CATEGORY if name in marked else role_of(position))

        present = {name for position, name in enumerate(usual) if position not in reserved}
        absent = [name for name in known if name not in present]
        # Input needs some known column, unless the model has only words: number columns that a row may lack.
        optional = set(self.optional)
        apart = len(absent) == len(known) and not partial and not known.keys() <= optional & set(self.numbers)
        needed = absent if apart else [name for name in absent if name not in optional]
        if needed and (role_of is None or apart):
            raise InputError(
                f"{source} lacks {listing(needed)}, which the model learnt from. "
                "Add each such column, empty if its values are unknown."
            )
        schema = self
        if role_of is not None:
            new = [(name, role) for name, role in zip(usual, roles, strict=True) if name not in known]
            schema = replace(
                self,
                named=True,
                numbers=self.numbers + tuple(name for name, role in new if role == NUMBER),
                categories=self.categories + tuple(name for name, role in new if role == CATEGORY),
                texts=self.texts + tuple(name for name, role in new if role == WORDS),
                optional=tuple(sorted({*self.optional, *absent})),
            )
        return schema, schema._plan(settings, usual, roles)

    def _plan(self, settings: ModelSettings, names: Sequence[str], roles: list[int]) -> ColumnPlan:
        if len(self.numbers) > MAX_NUMBER_COLUMNS:
            raise InputError(
                f"A model can have {MAX_NUMBER_COLUMNS:,} number columns, not {len(self.numbers):,}. "
                "Give it an array, a sparse matrix or a LIBSVM file."
            )
        for name in settings.paired:
            if (
                find_column(self.categories + self.texts, name) is None
                and find_column(self.numbers, name) is not None
            ):
                raise InputError(
                    f"Interactions pair categories, but {name!r} is a number column. Mark it as a category."
                )
        slots = self.number_slots(settings)
        columns, text = np.zeros(len(names), COLUMN_PLAN), bytearray()
        for position, (name, role) in enumerate(zip(names, roles, strict=True)):
            code, start = slots[name] if role == NUMBER else 0, len(text)
            if role in (CATEGORY, WORDS):
                code = seed_of(name)
                text += encode(name)
            columns[position] = role, code, start, len(text), settings.ngrams
        spellings = spellings_with(
            frozenset(self.missing), evident_decimal(self.missing) or ".", self.verbatim
        )
        return ColumnPlan(columns, bytes(text), pairing_of(settings, COLUMN, self.pairs(settings)), spellings)


def spell_namespaces(names: Sequence[str]) -> str:
    """Some namespaces, for a message."""
    if list(names) == [""]:
        return "named features of Vowpal Wabbit text"
    return f"the Vowpal Wabbit namespace{'s' * (len(names) > 1)} {listing(sorted(names))}"


def _usual_names(names: Sequence[str], known: Collection[str]) -> list[str]:
    """``names``, but as the model first saw them where only case and spaces differ."""
    given = set(names)
    lost = [name for name in known if name not in given]
    if not lost or all(name in known for name in names):
        return list(names)
    counts = Counter(fold(name) for name in [*lost, *(name for name in names if name not in known)])
    matches = {fold(name): name for name in lost if counts[fold(name)] == 2}
    return [name if name in known else matches.get(fold(name), name) for name in names]


def select(names: Sequence[str], wanted: Sequence[str], option: str, source: str | None = None) -> set[str]:
    """The columns that ``wanted`` gives by name, or by a pattern such as ``user_*``. A ``source`` must have each."""
    chosen: set[str] = set()
    for pattern in wanted:
        found = find_column(names, pattern)
        matches = [found] if found is not None else [n for n in names if fnmatch.fnmatchcase(n, pattern)]
        if source and not matches:
            require_column(names, pattern, option, source)
        chosen.update(matches)
    return chosen
