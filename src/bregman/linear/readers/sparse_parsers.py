"""Compiled parsers for LIBSVM and Vowpal Wabbit text. Each takes whole lines, and returns the number of rows."""

import numpy as np

from bregman.compiled import jitable, kernel
from bregman.compiled.text import Bytes, byte, find, word
from bregman.linear.features.hashing import index_key, text_key
from bregman.linear.features.numerals import feature_key, number, whole_number
from bregman.linear.features.tokens import MINUS, NEWLINE, POINT, SPACE, ZERO, Tokens
from bregman.linear.readers.blocks import begin, fail
from bregman.linear.readers.plain_names import read_plain_names
from bregman.linear.readers.sink import RowSink
from bregman.linear.rows import Indices, Record, Records

BAD_LABEL, BAD_PAIR, BAD_VALUE, BAD_HEADER, NO_BAR = range(1, 6)

_COLON, _BAR, _HASH, _QUOTE, _PLUS = b":|#'+"
_QID, _NAN, _INFI, _NITY = (int.from_bytes(text, "little") for text in (b"qid:", b"nan ", b"infi", b"nity"))
# Any byte below this ends a word.
_PRINTING = SPACE + 1


@jitable
def _next_word(text: Bytes, at: int) -> int:
    while byte(text, at) <= SPACE and byte(text, at) != NEWLINE:
        at += 1
    return at


@jitable
def _value(text: Bytes, start: int, end: int) -> float:
    """A number; NaN for "nan", which is an absent value; and infinity for anything else."""
    value = number(text, start, end, POINT)
    if np.isnan(value) and not (end - start == 3 and word(text, start) & 0xFFFFFF | 0x20202020 == _NAN):
        return np.inf
    return value


@jitable
def _is_word(text: Bytes, start: int, end: int) -> bool:
    """Whether a value is a word, as in city:paris. One that starts as a number does, or is infinite, is not."""
    at = start + (byte(text, start) in (_PLUS, MINUS))
    letters = word(text, at) | 0x20202020
    if end - at == 3 and letters & 0xFFFFFF == _INFI & 0xFFFFFF:
        return False
    if end - at == 8 and letters == _INFI and word(text, at + 4) | 0x20202020 == _NITY:
        return False
    return start < end and not ZERO <= byte(text, at + (byte(text, at) == POINT)) <= ZERO + 9


@kernel
def parse_libsvm(tokens: Tokens, largest: float, headers: Records, sink: RowSink) -> int:
    """Read lines of ``[label] [qid:n] index:value ... [# comment]``."""
    text, at, t, taken = tokens.text, 0, 0, 0
    for line in range(len(headers)):
        header = headers[t]
        begin(header, line)
        at, words, e = _next_word(text, at), 0, tokens.starts[t]
        while byte(text, at) != NEWLINE and byte(text, at) != _HASH:
            colon = find(text, at, _PRINTING, _COLON, _HASH)
            paired = byte(text, colon) == _COLON
            end = find(text, colon, _PRINTING, _HASH, _HASH)
            value = _value(text, colon + 1 if paired else at, end)
            if not paired and words == 0:
                header.outcome = value
                if np.isinf(value):
                    fail(header, BAD_LABEL, at, end)
            elif not paired or whole_number(text, at, colon) == -1:
                if word(text, at) != _QID:
                    fail(header, BAD_PAIR, at, end)
            elif abs(value) > largest:
                fail(header, BAD_VALUE, at, end)
            else:
                tokens.add(e, feature_key(text, at, colon, 0, tokens.mask), (0, 0, 0), at, colon, value)
                e += 1
            at, words = _next_word(text, end), words + 1
        at = find(text, at, 0, NEWLINE, NEWLINE) + 1
        if words:
            tokens.starts[t + 1] = tokens.starts[t] if header.fault else e
            t += 1
        taken = sink.offer(tokens, taken, t, line + 1 == len(headers))
    return t


@jitable
def _read_header(text: Bytes, at: int, header: Record) -> int:
    """Read ``[label [importance [initial score]]] [tag]``, and return where it ends."""
    numbers = 0
    while byte(text, at) != NEWLINE and byte(text, at) != _BAR:
        end = find(text, at, _PRINTING, _BAR, _BAR)
        quoted = byte(text, at) == _QUOTE
        if header.text_end:
            fail(header, BAD_HEADER, at, end)
        elif quoted or byte(text, end) == _BAR:
            header.text, header.text_end = at + quoted, end
        else:
            value = _value(text, at, end)
            if numbers > 2 or np.isinf(value) or (numbers and np.isnan(value)):
                fail(header, BAD_HEADER if numbers else BAD_LABEL, at, end)
            elif numbers == 0:
                header.outcome = value
            elif numbers == 1:
                header.weight = value
            else:
                header.offset = value
            numbers += 1
        at = _next_word(text, end)
    return at


@jitable
def _read_features(
    tokens: Tokens, at: int, e: int, largest: float, ignored: Indices, header: Record, batch: Record
) -> tuple[int, int]:
    """Read from the first bar to the end of the line. Return where that is, and the next entry."""
    text = tokens.text
    group, scale, unnamed, wanted = (0, 0, 0), 1.0, 0, True
    while byte(text, at) != NEWLINE:
        if wanted and abs(scale) <= largest:
            at, e = read_plain_names(tokens, at, e, group, scale, batch)
            at = _next_word(text, at)
            if byte(text, at) == NEWLINE:
                break
        opens = byte(text, at) == _BAR
        at += opens
        colon = end = find(text, at, _PRINTING, _COLON, _BAR)
        value = 1.0
        if byte(text, colon) == _COLON:
            end = find(text, colon, _PRINTING, _BAR, _BAR)
            value = _value(text, colon + 1, end)
        worded = not opens and np.isinf(value) and colon > at and _is_word(text, colon + 1, end)
        if worded:
            # As in Vowpal Wabbit, the namespace's scale does not apply.
            value = 1.0
        elif opens:
            group, scale, unnamed, wanted = (text_key(text, at, colon, 0), at, colon), value, 0, True
            for seed in ignored:
                wanted &= seed != group[0]
        else:
            value *= scale
        if wanted and abs(value) > largest:
            fail(header, BAD_VALUE, at, end)
        elif wanted and not opens:
            # Values with no name are numbered within their namespace.
            if colon == at:
                key, colon, unnamed = index_key(unnamed, group[0], tokens.mask), end, unnamed + 1
            else:
                key = feature_key(text, at, colon, group[0], tokens.mask)
            if worded:
                key, colon = text_key(text, colon + 1, end, key), end
            tokens.add(e, key, group, at, colon, value)
            e += 1
        at = _next_word(text, end)
    return at, e


@kernel
def parse_wabbit(tokens: Tokens, largest: float, ignored: Indices, headers: Records, sink: RowSink) -> int:
    """Read lines of ``header |namespace[:scale] feature[:value] ... |...``, but not the ``ignored`` seeds."""
    text, at, t, taken = tokens.text, 0, 0, 0
    for line in range(len(headers)):
        first = at = _next_word(text, at)
        if byte(text, at) != NEWLINE:
            header = headers[t]
            begin(header, line)
            at = _read_header(text, at, header)
            if byte(text, at) == NEWLINE:
                header.fault = 0
                fail(header, NO_BAR, first, at)
            at, e = _read_features(tokens, at, tokens.starts[t], largest, ignored, header, sink.batch[0])
            tokens.starts[t + 1] = tokens.starts[t] if header.fault else e
            t += 1
        at += 1
        taken = sink.offer(tokens, taken, t, line + 1 == len(headers))
    return t
