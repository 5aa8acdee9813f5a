"""A dict as a row of a table."""

import datetime
import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from bregman.linear.features.canonical import composed
from bregman.linear.features.names import NameStore
from bregman.linear.features.schema import CATEGORY, NUMBER, UNDECIDED, WORDS, ColumnPlan
from bregman.linear.serving.buffers import SEPARATOR, RowBuffers

Row = Mapping[Any, Any]

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# What Python raises for a cell that is not there, or not of the type that was hoped for.
UNUSUAL = (TypeError, ValueError, KeyError, OverflowError, struct.error)
_NUMBERS = (int, float)


class DictLayout:
    """How to read the dicts that have these keys, in this order. The last one ``needed`` so much room.

    ``columns`` counts the keys that are features.
    """

    def __init__(self, keys: Sequence[Any], plan: ColumnPlan, buffers: RowBuffers, sign: float) -> None:
        def getter(positions: list[int]) -> Callable[[Row], Sequence[Any]]:
            chosen = [keys[position] for position in positions]
            return itemgetter(*chosen) if len(chosen) > 1 else lambda row: [row[key] for key in chosen]

        numbers, texts = plan.having(NUMBER), plan.having(CATEGORY, WORDS)
        self.needed = len(keys)
        self._numbers, self._texts = getter(numbers), getter(texts)
        self._undecided = [keys[position] for position in plan.having(UNDECIDED)]
        self._text_roles = plan.columns["role"][texts].tolist()
        self._names = plan.text.decode(errors="surrogatepass") + SEPARATOR * bool(texts)
        self._pack = struct.Struct(f"{len(numbers)}d").pack_into
        self._into, self._verbatim = buffers.numbers.data, plan.spellings.verbatim
        self.columns = len(numbers) + len(texts)
        self._keys, self._room = len(keys), buffers.room - len(keys)
        self._plan = plan.columns, len(numbers), len(texts)
        self._step, self.step_words = buffers.steps(self._plan, sign, plan.spellings)

    def step(
        self, row: Row, target: float, weight: float, naming: bool, names: NameStore, words: int = 0
    ) -> float:
        """Run a row. The result is NaN, and nothing has changed, if it is too long for the buffers or too unusual.

        So many ``words`` are in the buffers already.
        """
        try:
            self._pack(self._into, 16 * words, *self._numbers(row))
            cells = SEPARATOR.join(self._texts(row))
        except UNUSUAL:
            try:
                cells = self._convert(row, 16 * words)
            except UNUSUAL:
                return math.nan
        text = (self._names + (cells if cells.isascii() or self._verbatim else composed(cells))).encode(
            errors="replace"
        )
        if len(text) + 2 * words > self._room:
            self.needed = len(text) + 2 * words + self._keys
        elif not (self._undecided and any(row[key] is not None for key in self._undecided)):
            return self._step(((self._plan, text, naming, names), words, target, weight))
        return math.nan

    def _convert(self, row: Row, offset: int) -> str:
        """Write the numbers and give the text, for a row in which some are of another type."""
        self._pack(
            self._into, offset, *[x if type(x) in _NUMBERS else as_number(x) for x in self._numbers(row)]
        )
        cells = list(self._texts(row))
        for at, cell in enumerate(cells):
            if type(cell) is not str:
                cells[at] = "" if cell is None else _as_text(cell, self._text_roles[at])
        return SEPARATOR.join(cells)


def as_number(cell: Any) -> Any:
    """A cell that stands for a plain number or for none, as a float. Any other stays as it is."""
    if isinstance(cell, str):
        return float(cell) if _PLAIN_NUMBER.fullmatch(cell) else cell or math.nan
    return math.nan if cell is None else cell


def _as_text(cell: Any, role: int) -> Any:
    """A cell as a CSV file would have it, where that is hashed as a frame's is. Any other stays as it is."""
    if role == WORDS and isinstance(cell, list | tuple | np.ndarray):
        return " ".join(cell)
    if isinstance(cell, float):
        # Programs differ on when to write an exponent.
        return cell if 0 < abs(cell) < 1e-4 or abs(cell) >= 1e15 else str(cell)
    return str(cell) if isinstance(cell, Integral | datetime.date) else cell
