"""Features as they are found in text: each with its slot, its value, and where its name is written."""

import re
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable
from bregman.compiled.text import PADDING, Bytes, byte
from bregman.linear.features.canonical import SHORTEST_CLOCK, may_be_time, respell, squeeze, truth, whole_end
from bregman.linear.features.hashing import text_key
from bregman.linear.rows import Indices, Records, Slots, natural, record_type
from bregman.tables.cells import MISSING, with_float_forms

# A hashed feature. Its name is text[start:end], within the column or namespace text[group:group_end].
ENTRY = record_type(np.uint32, "key seed group group_end start end")

# How many blocks may wait between the thread that reads and the one that learns.
BLOCKS_AHEAD = 2

NEWLINE, SPACE, POINT, MINUS, ZERO, APOSTROPHE = b"\n .-0'"
_CODE = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")


@jitable
def signed(field: int) -> int:
    """A field of an entry as a signed number, since Numba mixes signs by way of floats."""
    return int(field) & 0xFFFFFFFF


@jit_struct
class Tokens(NamedTuple):
    """Row t has the entries from ``starts[t]`` to ``starts[t + 1]``. A slot may come more than once."""

    text: Bytes
    starts: Indices
    slots: Slots
    values: Array
    entries: Records
    mask: int

    def add(self, e: int, key: int, group: tuple[int, int, int], start: int, end: int, value: float) -> None:
        """Write a hashed feature. ``group`` is the seed of its column or namespace, and the span of that name."""
        entry = self.entries[natural(e)]
        entry.key, entry.start, entry.end = key, start, end
        entry.seed, entry.group, entry.group_end = group
        self.add_number(e, key & self.mask, value)

    def add_cell(self, e: int, group: tuple[int, int, int], start: int, end: int) -> None:
        """Write the feature for a category of a table."""
        end = whole_end(self.text, start, end)
        self.add(e, text_key(self.text, start, end, group[0]), group, start, end, 1.0)

    def add_number(self, e: int, slot: int, value: float) -> None:
        """Write a slot and a value, which is all there is to a number column."""
        self.slots[natural(e)], self.values[natural(e)] = slot, value


def make_tokens(
    texts: Sequence[bytes], rows: int, entries: int, mask: int, spent: Tokens | None = None
) -> Tokens:
    """Room for so many rows and entries over a padded copy of ``texts``, end to end.

    It takes over the memory of ``spent`` if that is enough: fresh pages cost about as much as parsing does.
    """
    size, starts = sum(map(len, texts)) + PADDING, np.zeros(rows + 1, np.int64)
    if spent is None or len(spent.text) < size or len(spent.slots) < entries:
        size, entries = size + size // 8, entries + entries // 8
        fields = np.empty(entries, ENTRY)
        spent = Tokens(
            np.zeros(size, np.uint8), starts, np.empty(entries, np.int32), np.empty(entries), fields, mask
        )
    at = 0
    for text in texts:
        spent.text[at : at + len(text)] = np.frombuffer(text, np.uint8)
        at += len(text)
    return spent._replace(starts=starts)


class TokenPool:
    """Tokens for one block after another, each in the memory of a block that the learner is done with."""

    def __init__(self) -> None:
        self._lent: deque[Tokens] = deque()

    def make(self, texts: Sequence[bytes], rows: int, entries: int, mask: int) -> Tokens:
        """As `make_tokens`."""
        spent = self._lent.popleft() if len(self._lent) > BLOCKS_AHEAD + 1 else None
        return make_tokens(texts, rows, entries, mask, spent)

    def lend(self, tokens: Tokens) -> None:
        """Note that ``tokens`` are about to be handed on."""
        self._lent.append(tokens)


@jitable
def trimmed(text: Bytes, start: int, end: int) -> tuple[int, int]:
    """The span without the white space around it."""
    while start < end and byte(text, start) <= SPACE:
        start += 1
    while start < end and byte(text, end - 1) <= SPACE:
        end -= 1
    return start, end


@jit_struct
class Spellings(NamedTuple):
    """The ways to write "no value", with tables that rule most cells out at a glance.

    Bit n of ``missing[b]`` says that a spelling starts with byte b and has n bytes, or at least that many if n
    is ``SHORTEST_CLOCK``. ``special`` says the same of these, of the cells that `respell` may change, and of
    those that may be escaped. ``words`` has each spelling in lower case, on a line of its own, and ``codes``
    the numbers among them. Unless categories are ``verbatim``, true is 1 and white space is squeezed.
    """

    missing: Indices
    special: Indices
    words: Bytes
    codes: Array
    verbatim: bool

    def is_missing(self, text: Bytes, start: int, end: int) -> bool:
        """Whether a trimmed cell stands for no value."""
        if start == end:
            return True
        if not self.missing[byte(text, start)] >> min(end - start, SHORTEST_CLOCK) & 1:
            return False
        at, same = start, True
        for i in range(len(self.words)):
            if byte(self.words, i) != NEWLINE:
                letter = byte(text, min(at, end))
                same &= byte(self.words, i) == (letter + 32 if 65 <= letter <= 90 else letter)
                at += 1
            elif same and at == end:
                return True
            else:
                at, same = start, True
        return False

    def is_code(self, value: float) -> bool:
        """Whether a number stands for no value, however it was written."""
        found = False
        for code in self.codes:
            found |= code == value
        return found

    def is_special(self, text: Bytes, start: int, end: int) -> bool:
        """Whether a trimmed cell that is not empty may be missing or escaped, or need respelling."""
        first = byte(text, start)
        if not self.special[first] >> min(end - start, SHORTEST_CLOCK) & 1:
            return False
        long_word = self.missing[first] >> SHORTEST_CLOCK != 0
        return bool(
            (end - start < SHORTEST_CLOCK) | (first == APOSTROPHE) | long_word | may_be_time(text, start)
        )

    def add_category(self, tokens: Tokens, e: int, group: tuple[int, int, int], start: int, end: int) -> int:
        """Write a table's trimmed cell as a feature, unless it is missing. Return the next entry."""
        if not self.verbatim:
            end = squeeze(tokens.text, start, end)
        if start == end or self.is_special(tokens.text, start, end):
            if self.is_missing(tokens.text, start, end):
                return e
            flag = truth(tokens.text, start, end)
            if flag >= 0 and not self.verbatim:
                tokens.text[start], end = ZERO + flag, start + 1
            end = respell(tokens.text, start, end)
        tokens.add_cell(e, group, start, end)
        return e + 1


@cache
def spellings_with(own: frozenset[str], decimal: str, verbatim: bool) -> Spellings:
    """The usual spellings and the user's ``own``, in which numbers have this ``decimal`` mark."""
    # Compiled code folds only the case of ASCII letters.
    forms = {form for word in own for form in (word, word.upper(), word.capitalize(), word.title())}
    words = sorted({text.encode().lower() for text in MISSING | with_float_forms(forms) if text})
    # No time starts with a to f, but with them a column of hexadecimal identifiers always branches one way.
    special = [*words, b"true", b"false", *(b"%x" % digit * SHORTEST_CLOCK for digit in range(16))]
    special += [b"'" * size for size in range(2, SHORTEST_CLOCK + 1)]
    tables = np.zeros((2, 256), np.int64)
    for table, listed in zip(tables, (words, special), strict=True):
        for spelling in listed:
            table[[spelling[0], spelling.upper()[0]]] |= 1 << min(len(spelling), SHORTEST_CLOCK)
    codes = [word.replace(decimal, ".") for word in own]
    return Spellings(
        tables[0],
        tables[1],
        np.frombuffer(b"\n".join([*words, b""]), np.uint8).copy(),
        np.array([float(code) for code in codes if _CODE.fullmatch(code)]),
        verbatim,
    )
