"""Refusing a feature that is the target itself. A model that has it scores perfectly, and is of no use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bregman.errors import InputError
from bregman.linear.features.schema import select
from bregman.linear.labels import key_of, plain
from bregman.linear.settings import ModelSettings

SAMPLE_ROWS = 1000
# Fewer rows in all, or with another label than the commonest, could agree by chance.
_FEWEST_ROWS, _FEWEST_OTHERS = 50, 10
_CELLS = (str, float, int, np.number, np.bool_)


class LeakWatch:
    """Follows a new model's first rows. It is ``active`` while some column may yet turn out to be the target."""

    def __init__(self, settings: ModelSettings) -> None:
        self.active, self._settings = True, settings
        # For each column that the target has fixed so far, its value with each label.
        self._fixed: dict[str, dict[Any, Any]] = {}
        self._labels: Counter[Any] = Counter()

    def check(self, columns: Mapping[str, Any], labels: Sequence[Any], cure: str, *, apart: bool) -> None:
        """Take in some rows. ``cure`` has a place for the column's name.

        Classes that come ``apart`` from their table may have been recoded from one of its columns.
        """
        settings, counts = self._settings, self._labels + Counter(labels)
        names = columns.keys() - select(list(columns), settings.ignore, "ignore")
        free = names - select(list(names), settings.categories + settings.text, "categories")
        fixed = {}
        for name in free & self._fixed.keys() if self._labels else free:
            values = dict(self._fixed.get(name, {}))
            pairs = zip(labels, columns[name], strict=True)
            if all(_is_fixed(values, label, cell, settings.classifies) for label, cell in pairs):
                fixed[name] = values
        rows = counts.total() - settings.classifies * max(len(counts) - 2, 0)
        certain = rows >= _FEWEST_ROWS and counts.total() - max(counts.values()) >= _FEWEST_OTHERS
        # If the target fixes every column, there is nothing else to learn from.
        for name in sorted(fixed) if certain and len(fixed) < len(names) else ():
            values = fixed[name]
            if (
                len(set(values.values())) == len(values)
                if apart
                else all(map(_is_same, values, values.values()))
            ):
                kept = " If it is a true feature, name it as a category." * settings.classifies
                raise InputError(
                    f"Column {name!r} gives the target away in all of {counts.total():,} rows, so the model would "
                    f"learn only to copy it. {cure.format(repr(name))}{kept}"
                )
        self._fixed, self._labels, self.active = fixed, counts, bool(fixed) and not certain


def _is_fixed(values: dict[Any, Any], label: Any, cell: Any, classifies: bool) -> bool:
    """Whether a cell has the value that its column had with this class before, or is the outcome itself."""
    if not isinstance(cell, _CELLS):
        return False
    return label in (None, "") or (
        values.setdefault(label, cell) == cell and (classifies or _is_same(label, cell))
    )


def _is_same(label: Any, cell: Any) -> bool:
    goal, value = plain(label), plain(cell)
    return goal is None or (value is not None and key_of(goal) == key_of(value))
