"""One spelling for a category that programs write in several ways. Saved models depend on it.

Each compiled function takes a trimmed cell, may rewrite it in place, and returns where it then ends.
"""

import re
import unicodedata

from bregman.compiled import jitable
from bregman.compiled.text import Bytes, byte, distance, word

# The length of 00:00:00.0, the shortest clock that can change.
SHORTEST_CLOCK = 10

_SPACE, _POINT, _COLON, _PLUS, _MINUS, _ZERO, _NINE, _T, _E = b" .:+-09Te"
_LOWER_CASE = 0x20202020
_TRUE, _FALS, _ONE_ZERO, _TWO_ZEROS = (int.from_bytes(w, "little") for w in (b"true", b"fals", b".0", b".00"))
_DATE_BYTES, _CLOCK_BYTES = len("2024-01-31 "), len("23:59:59")
# Unicode's spaces of any width, none included.
_WIDE_SPACES = [*map(chr, range(0x2000, 0x200C)), *"\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"]
# Ligatures, and letters and digits of another width. NFKC would also change signs, such as ² and the wide comma.
VARIANTS = "[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]+"


def composed(text: str, space: str = " ") -> str:
    """``text`` in Unicode's composed form, with no `VARIANTS` and one kind of ``space``."""
    if text.isascii():
        return text
    for wide in _WIDE_SPACES:
        text = text.replace(wide, space)
    if unicodedata.is_normalized("NFKC", text):
        return text
    return unicodedata.normalize(
        "NFC", re.sub(VARIANTS, lambda run: unicodedata.normalize("NFKC", run[0]), text)
    )


@jitable
def squeeze(text: Bytes, start: int, end: int) -> int:
    """Make each run of white space one space."""
    kept = min(start + distance(text, start, _SPACE, _SPACE, _SPACE), end)
    for at in range(kept, end):
        text[kept] = max(byte(text, at), _SPACE)
        kept += byte(text, kept) > _SPACE or byte(text, kept - 1) > _SPACE
    return kept


@jitable
def whole_end(text: Bytes, start: int, end: int) -> int:
    """Cut 17.0 or 17,00 to 17: a column of codes with a gap is saved as floats."""
    tail = word(text, max(end - 3, start)) & 0xFFFFFF
    # Setting bit 1 turns a comma into a point.
    if tail | 2 != _TWO_ZEROS and tail >> 8 | 2 != _ONE_ZERO:
        return end
    mark = end - 3 if tail | 2 == _TWO_ZEROS else end - 2
    if mark <= start:
        return end
    for at in range(start + (byte(text, start) == _MINUS), mark):
        if not _ZERO <= byte(text, at) <= _NINE:
            return end
    return mark


@jitable
def truth(text: Bytes, start: int, end: int) -> int:
    """1 for true and 0 for false, in any case, and -1 for any other cell. This one changes nothing."""
    letters = word(text, start) | _LOWER_CASE
    if end - start == 4 and letters == _TRUE:
        return 1
    return 0 if end - start == 5 and letters == _FALS and byte(text, start + 4) | 32 == _E else -1


@jitable
def may_be_time(text: Bytes, start: int) -> bool:
    """Whether a long cell starts as a date or a clock does. This one changes nothing, and has no branch."""
    marked = (byte(text, start + 4) == _MINUS) | (byte(text, start + 2) == _COLON)
    return marked & (byte(text, start) <= _NINE)


@jitable
def respell(text: Bytes, start: int, end: int) -> int:
    """Put true and false in lower case, and a time, with or without its date, in its shortest form."""
    if truth(text, start, end) >= 0:
        for at in range(start, end):
            text[at] = byte(text, at) | 32
        return end
    clock = start + _DATE_BYTES
    dated = _is_triple(text, start + 2, end, _MINUS) and _digits_end(text, start, end) == start + 4
    if not (dated and clock < end and byte(text, clock - 1) in (_SPACE, _T)):
        clock = start
    return _shorten(text, start, clock, end) if _is_triple(text, clock, end, _COLON) else end


@jitable
def _digits_end(text: Bytes, at: int, end: int) -> int:
    while at < end and _ZERO <= byte(text, at) <= _NINE:
        at += 1
    return at


@jitable
def _is_triple(text: Bytes, at: int, end: int, mark: int) -> bool:
    """Whether three pairs of digits follow, parted by ``mark``."""
    if at + _CLOCK_BYTES > end or byte(text, at + 2) != mark or byte(text, at + 5) != mark:
        return False
    fits = True
    for pair in range(at, at + _CLOCK_BYTES, 3):
        fits &= _digits_end(text, pair, pair + 2) == pair + 2
    return fits


@jitable
def _shorten(text: Bytes, start: int, clock: int, end: int) -> int:
    """Drop the T, the fraction's last zeros, the offset's colon, and a date's midnight if it has no offset."""
    seconds = zone = clock + _CLOCK_BYTES
    if zone < end and byte(text, zone) == _POINT:
        zone = _digits_end(text, zone + 1, end)
    if zone < end and not _is_offset(text, zone, end):
        return end
    kept = zone
    while kept > seconds and (byte(text, kept - 1) == _ZERO or kept == seconds + 1):
        kept -= 1
    if clock > start:
        text[clock - 1] = _SPACE
        midnight = zone == end and kept == seconds
        for at in range(clock, seconds):
            midnight &= byte(text, at) in (_ZERO, _COLON)
        if midnight:
            return clock - 1
    for at in range(zone, end):
        if byte(text, at) != _COLON:
            text[kept] = byte(text, at)
            kept += 1
    return kept


@jitable
def _is_offset(text: Bytes, at: int, end: int) -> bool:
    """Whether the rest is like +01:00 or -0500."""
    sized = end - at == 5 or (end - at == 6 and byte(text, at + 3) == _COLON)
    signed = sized and byte(text, at) in (_PLUS, _MINUS)
    return signed and _digits_end(text, at + 1, at + 3) == at + 3 and _digits_end(text, end - 2, end) == end
