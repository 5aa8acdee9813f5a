"""Dicts keyed by words, of which each row has a few. A row costs the same however many words the model knows."""

import math
import struct
from collections.abc import Callable
from functools import cache
from itertools import compress
from operator import itemgetter, not_
from typing import Any

from bregman.linear.features.names import NameStore
from bregman.linear.features.roles import is_identifier
from bregman.linear.features.schema import select
from bregman.linear.serving.buffers import RowBuffers, Step
from bregman.linear.serving.dicts import UNUSUAL, DictLayout, Row, as_number
from bregman.linear.state import ModelState
from bregman.tables.columns import fold, is_index

_packer = cache(lambda count: struct.Struct(f"{2 * count}d").pack_into)


def _fold(name: str) -> str:
    return name if name.isascii() and name.islower() and name.isalnum() else fold(name)


class Vocabulary:
    """The ``slots`` of a model's words, which are the number columns that a row may lack, all below ``end``.

    It is ``pinned`` once a layout has been made for all the columns, which would not know of a new word.
    """

    def __init__(self, state: ModelState) -> None:
        schema, settings = state.schema, state.settings
        slots, self._state = schema.number_slots(settings), state
        self.edition, self.pinned, self.columns = state.edition, False, len(schema.roles)
        # As floats, they are packed together with the values.
        self.slots: dict[Any, float] = {name: float(slots[name]) for name in schema.optional if name in slots}
        self._folded = {_fold(name): name for name in [*schema.roles, state.target, state.weight] if name}
        self._named, self.end = (
            settings.ignore + settings.categories + settings.text,
            settings.mask + 2 + len(slots),
        )
        self._others = schema.roles.keys() - self.slots.keys()

    def sort_out(
        self, row: Row, slots: list[Any], values: list[Any], learning: bool
    ) -> tuple[dict[Any, Any], dict[str, float]]:
        """Fill the gaps in ``slots``. Return the part of the row that is no words, and the slots for new words."""
        others: dict[Any, Any] = {}
        new: dict[str, float] = {}
        keys = list(row)
        for at in compress(range(len(keys)), map(not_, slots)):
            name, value = str(keys[at]), values[at]
            if name not in self.slots and name not in self._others:
                usual = self._folded.get(_fold(name), name)
                name = name if usual in row else usual
            if name in self.slots:
                slots[at] = self.slots[name]
            elif learning and self._is_word(name, value):
                slots[at] = new.setdefault(name, float(self.end + len(new)))
            else:
                slots[at], values[at] = 0, math.nan
                if learning or name in self._others:
                    others[keys[at]] = value
        return others, new

    def _is_word(self, name: str, value: Any) -> bool:
        state = self._state
        if name in self._others or name in (state.target, state.weight) or isinstance(value, str):
            return False
        if self._named and select([name], self._named, "ignore"):
            return False
        if type(value) is int and value < 10 and name.islower() and name.isalnum():
            return True
        return as_number(value) == value and not is_index(name) and not is_identifier(name, [value])

    def has_room(self, count: int) -> bool:
        """Whether so many words can be added with no other change."""
        return not self.pinned and self.end + count <= len(self._state.scorers[0].table)

    def add(self, new: dict[str, float]) -> None:
        """Take on new words."""
        self._state.add_numbers(new)
        self.slots.update(new)
        self._folded.update(zip(map(_fold, new), new, strict=True))
        self.end, self.columns = self.end + len(new), self.columns + len(new)


class WordLayout:
    """A `DictLayout` for any row that lacks some of the model's columns. ``layout_of`` serves its other keys."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        buffers: RowBuffers,
        layout_of: Callable[[tuple[Any, ...], bool], DictLayout | None],
        learning: bool,
    ) -> None:
        self._vocabulary, self._layout_of, self._learning = vocabulary, layout_of, learning
        self._into, self._room, self.needed = buffers.numbers.data, buffers.room // 2, 0
        self._step: Step | None = None

    def step(self, row: Row, target: float, weight: float, naming: bool, names: NameStore) -> float:
        """As `DictLayout.step`."""
        vocabulary, count = self._vocabulary, len(row)
        if count >= vocabulary.columns or count > self._room:
            self.needed = 2 * count
            return math.nan
        others: dict[Any, Any] = {}
        new: dict[str, float] = {}
        known = True
        try:
            _packer(count)(self._into, 0, *itemgetter(*row)(vocabulary.slots), *row.values())
            if self._step:
                return self._step((count, target, weight))
        except UNUSUAL:
            slots, values = [*map(vocabulary.slots.get, row)], [*row.values()]
            try:
                others, new = vocabulary.sort_out(row, slots, values, self._learning)
                known = any(slot < vocabulary.end for slot in filter(None, slots))
                try:
                    _packer(count)(self._into, 0, *slots, *values)
                except struct.error:
                    _packer(count)(self._into, 0, *slots, *map(as_number, values))
            except UNUSUAL:
                return math.nan
        layout = self._layout_of(tuple(others), known)
        if layout is None or (new and not vocabulary.has_room(len(new))):
            return math.nan
        if others:
            prediction, self.needed = layout.step(others, target, weight, naming, names, count), layout.needed
        else:
            self._step = layout.step_words
            prediction = layout.step_words((count, target, weight))
        if new and prediction == prediction:
            vocabulary.add(new)
        return prediction
