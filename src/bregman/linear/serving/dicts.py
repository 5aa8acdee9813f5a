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

from bregman.linear.features.names import NameStore
from bregman.linear.features.schema import CATEGORY, NUMBER, UNDECIDED, WORDS, ColumnPlan
from bregman.linear.features.tokens import Spellings
from bregman.linear.serving.buffers import SEPARATOR, RowBuffers

Row = Mapping[Any, Any]

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# What Python raises for a cell that is not there, or not of the type that was hoped for.
_UNUSUAL = (TypeError, ValueError, KeyError, OverflowError, struct.error)
_NUMBERS = (int, float)


class DictLayout:
    """How to read the dicts that have these keys, in this order. The last one ``needed`` so much room.

    ``columns`` counts the keys that are features.
    """

    def __init__(
        self, keys: Sequence[Any], plan: ColumnPlan, buffers: RowBuffers, sign: float, spellings: Spellings
    ) -> None:
        def getter(positions: list[int]) -> Callable[[Row], Sequence[Any]]:
            chosen = [keys[position] for position in positions]
            return itemgetter(*chosen) if len(chosen) > 1 else lambda row: [row[key] for key in chosen]

        numbers, texts = plan.having(NUMBER), plan.having(CATEGORY, WORDS)
        self.pairing, self.needed = plan.pairing, len(keys)
        self._numbers, self._texts = getter(numbers), getter(texts)
        self._undecided = [keys[position] for position in plan.having(UNDECIDED)]
        self._text_roles = plan.columns["role"][texts].tolist()
        self._names = plan.text.decode(errors="surrogatepass") + SEPARATOR * bool(texts)
        self._pack = struct.Struct(f"{len(numbers)}d").pack_into
        self._into = buffers.numbers.data
        self.columns = len(numbers) + len(texts)
        self._keys, self._room = len(keys), buffers.room - len(keys)
        self._plan = plan.columns, len(numbers), len(texts)
        self._step = buffers.step(self._plan, sign, spellings)

    def step(self, row: Row, target: float, weight: float, naming: bool, names: NameStore) -> float:
        """Run a row. The result is NaN, and nothing has changed, if it is too long for the buffers or too unusual."""
        try:
            self._pack(self._into, 0, *self._numbers(row))
            text = (self._names + SEPARATOR.join(self._texts(row))).encode()
        except _UNUSUAL:
            try:
                text = self._convert(row)
            except _UNUSUAL:
                return math.nan
        if len(text) > self._room:
            self.needed = len(text) + self._keys
        elif not (self._undecided and any(row[key] is not None for key in self._undecided)):
            return self._step((self._plan, text, target, weight, naming, names))
        return math.nan

    def _convert(self, row: Row) -> bytes:
        """Write the numbers and give the text, for a row in which some are of another type."""
        self._pack(self._into, 0, *[x if type(x) in _NUMBERS else _as_number(x) for x in self._numbers(row)])
        cells = list(self._texts(row))
        for at, cell in enumerate(cells):
            if type(cell) is not str:
                cells[at] = "" if cell is None else _as_text(cell, self._text_roles[at])
        return (self._names + SEPARATOR.join(cells)).encode()


def _as_number(cell: Any) -> Any:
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
