"""A dict as a row of a table."""

import datetime
import math
import numbers
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from bregman.linear.features.schema import CATEGORY, NUMBER, UNDECIDED, WORDS, ColumnPlan
from bregman.linear.serving.buffers import SEPARATOR, RowBuffers

Row = Mapping[Any, Any]

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# What Python raises for a cell of another type than was hoped for.
_UNUSUAL = (TypeError, ValueError, OverflowError, struct.error)


class DictLayout:
    """How to read the dicts that have these keys, in this order. The last one ``needed`` so much room."""

    def __init__(self, keys: Sequence[Any], plan: ColumnPlan, buffers: RowBuffers) -> None:
        def getter(*roles: int) -> Callable[[Row], Sequence[Any]]:
            chosen = [keys[position] for position in plan.having(*roles)]
            return itemgetter(*chosen) if len(chosen) > 1 else lambda row: [row[key] for key in chosen]

        self.pairing = plan.pairing
        self._numbers, self._texts = getter(NUMBER), getter(CATEGORY, WORDS)
        self._undecided = [keys[position] for position in plan.having(UNDECIDED)]
        self._text_roles = plan.columns["role"][plan.having(CATEGORY, WORDS)].tolist()
        counts = len(plan.having(NUMBER)), len(self._text_roles)
        self._names = plan.text.decode(errors="surrogatepass") + SEPARATOR * bool(counts[1])
        self._pack, self._into = struct.Struct(f"{counts[0]}d").pack_into, memoryview(buffers.numbers)
        self._room, self._keys = buffers.room, len(keys)
        self.needed = len(keys)
        self._write, self._arguments = buffers.cell_writer(plan.columns, counts)

    def write(self, row: Row) -> bool:
        """Fill the buffers. Return False for a row that is too long for them, or too unusual."""
        try:
            self._pack(self._into, 0, *self._numbers(row))
            text = (self._names + SEPARATOR.join(self._texts(row))).encode()
        except _UNUSUAL:
            try:
                self._pack(self._into, 0, *map(_as_number, self._numbers(row)))
                cells = map(_as_text, self._texts(row), self._text_roles)
                text = (self._names + SEPARATOR.join(cells)).encode()
            except _UNUSUAL:
                return False
        if self._undecided and any(row[key] is not None for key in self._undecided):
            return False
        self.needed = len(text) + self._keys
        return self.needed <= self._room and self._write(text, *self._arguments)


def _as_number(cell: Any) -> Any:
    if isinstance(cell, str):
        return float(cell) if _PLAIN_NUMBER.fullmatch(cell) else cell or math.nan
    return math.nan if cell is None else cell


def _as_text(cell: Any, role: int) -> Any:
    """A cell as a CSV file would have it, where that is hashed as a frame's is. Any other stays as it is."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    if role == WORDS and isinstance(cell, list | tuple | np.ndarray):
        return " ".join(cell)
    if isinstance(cell, float):
        # Programs differ on when to write an exponent.
        return cell if 0 < abs(cell) < 1e-4 or abs(cell) >= 1e15 else str(cell)
    return str(cell) if isinstance(cell, numbers.Integral | datetime.date) else cell
