"""The words of a text column, and their n-grams. Saved models depend on these rules, so they can never change.

A word is a run of letters, digits and underscores, in lower case. `WORD` says which characters count.
"""

import numpy as np

from bregman.compiled import jitable
from bregman.compiled.text import Bytes, byte
from bregman.linear.features.hashing import text_key
from bregman.linear.features.tokens import SPACE, Tokens

# Beyond ASCII, any character counts but the signs of Latin-1, general punctuation, and East Asian punctuation.
WORD = "[0-9A-Za-z_\u00c0-\u1fff\u2070-\u2fff\u3040-\U0010ffff]+"


def _lower_case(code: int) -> int:
    lower = chr(code).lower()
    if code < 0xC0 and not (code < 0x80 and (lower.isalnum() or lower == "_")):
        return SPACE
    # Words are rewritten in place, so a letter must keep its length.
    return ord(lower) if len(lower.encode()) == len(chr(code).encode()) else code


# For each character below U+2000, which takes in Latin, Greek and Cyrillic: its lower case, or a space.
_LOWER = np.arange(0x2000, dtype=np.int16)
for _block in (range(0x800), range(0x1E00, 0x2000)):
    _LOWER[_block] = [_lower_case(code) for code in _block]


def lower_cases() -> dict[str, str]:
    """The letters that change, and what they become. Programming languages differ on a few, such as Σ and İ."""
    return {chr(code): chr(lower) for code, lower in enumerate(_LOWER.tolist()) if lower not in (code, SPACE)}


@jitable
def _long_character(text: Bytes, at: int) -> int:
    """`_LOWER` for a character of three or four bytes, or -1 if it stays as it is."""
    code = (byte(text, at) & 0x1F) << 12 | (byte(text, at + 1) & 0x3F) << 6 | byte(text, at + 2) & 0x3F
    if 0x1E00 <= code < 0x2000:
        return int(_LOWER[code])
    return SPACE if 0x2000 <= code < 0x2070 or 0x3000 <= code < 0x3040 else -1


@jitable
def _keep_words(text: Bytes, start: int, end: int) -> int:
    """Rewrite a cell as its words with one space between them, and return where it then ends."""
    kept = at = start
    while at < end:
        lead, size = byte(text, at), 1
        if lead < 0x80:
            code = int(_LOWER[lead])
        elif lead < 0xE0:
            code, size = int(_LOWER[(lead & 0x1F) << 6 | byte(text, at + 1) & 0x3F]), 2
        else:
            code, size = _long_character(text, at), 3 + (lead >= 0xF0)
        if code < 0:
            for i in range(size):
                text[kept + i] = byte(text, at + i)
            kept += size
        elif code >= 0x800:
            text[kept], text[kept + 1], text[kept + 2] = 0xE1, 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
            kept += 3
        elif code >= 0x80:
            text[kept], text[kept + 1] = 0xC0 | code >> 6, 0x80 | code & 0x3F
            kept += 2
        elif code != SPACE or (kept > start and byte(text, kept - 1) != SPACE):
            text[kept] = code
            kept += 1
        at += size
    return kept - (kept > start and byte(text, kept - 1) == SPACE)


@jitable
def add_words(tokens: Tokens, e: int, group: tuple[int, int, int], start: int, end: int, ngrams: int) -> int:
    """Write a feature for each run of up to ``ngrams`` words in a cell, and return the next entry."""
    text = tokens.text
    end = _keep_words(text, start, end)
    for first in range(start, end):
        if first > start and byte(text, first - 1) != SPACE:
            continue
        last, words = first, 0
        while words < ngrams and last < end:
            last += 1
            if last == end or byte(text, last) == SPACE:
                tokens.add(e, text_key(text, first, last, group[0]), group, first, last, 1.0)
                e, words = e + 1, words + 1
    return e
