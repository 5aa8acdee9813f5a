"""`cells.unescape` for compiled code: the apostrophe that keeps a spreadsheet from running a cell."""

import numpy as np

from bregman.compiled import jitable
from bregman.compiled.text import Bytes, byte, word
from bregman.linear.features.numerals import whole_number
from bregman.linear.features.tokens import APOSTROPHE, MINUS, NEWLINE, POINT, trimmed
from bregman.linear.rows import Indices

_RETURN = ord("\r")


def _packed(characters: str) -> Indices:
    return np.array([int.from_bytes(each.encode(), "little") for each in characters], np.int64)


_WHITE = "".join(filter(str.isspace, map(chr, range(ord("\u3000") + 1))))
_SPACES, _OPENERS = _packed(_WHITE), _packed("=+-@＝＋－＠" + _WHITE)


@jitable
def unescaped(text: Bytes, start: int, end: int, cell_end: int) -> tuple[int, int]:
    """A trimmed cell without its escape, if it has one. Before it was trimmed, it ended at ``cell_end``."""
    if start < end and byte(text, start) == APOSTROPHE and _is_hazard(text, start + 1, cell_end):
        return trimmed(text, start + 1, end)
    return start, end


@jitable
def _is_hazard(text: Bytes, start: int, end: int) -> bool:
    # Half of a line ending is no white space of the cell's.
    end -= byte(text, end) == NEWLINE and byte(text, end - 1) == _RETURN
    first, last = start, end - 1
    while first < end and byte(text, first) == APOSTROPHE:
        first += 1
    if first == end or _is_negative_number(text, start, end):
        return False
    while last > first and byte(text, last) & 0xC0 == 0x80:
        last -= 1
    return _is_among(text, first, _OPENERS) or _is_among(text, last, _SPACES)


@jitable
def _is_negative_number(text: Bytes, start: int, end: int) -> bool:
    point = start
    while point < end and byte(text, point) != POINT:
        point += 1
    whole = byte(text, start) == MINUS and whole_number(text, start + 1, point) != -1
    return whole and (point == end or whole_number(text, point + 1, end) != -1)


@jitable
def _is_among(text: Bytes, at: int, characters: Indices) -> bool:
    """Whether the character at ``at`` is one of these, which have up to three bytes of UTF-8."""
    lead = byte(text, at)
    packed = word(text, at) & (0xFF if lead < 0x80 else 0xFFFF if lead < 0xE0 else 0xFFFFFF)
    found = False
    for character in characters:
        found |= character == packed
    return found
