"""Compiled parsers for LIBSVM and Vowpal Wabbit text. Each takes whole lines, and returns the number of rows."""

import numpy as np

from bregman.compiled import jitable, kernel
from bregman.compiled.text import Bytes, byte, distance, find, word
from bregman.linear.formats.blocks import FAULT, OFFSET, OUTCOME, TEXT, TEXT_END, Lines
from bregman.linear.formats.numerals import feature_key, number, whole_number
from bregman.linear.hashing import index_key, text_key
from bregman.linear.rows import Indices
from bregman.linear.tokens import NEWLINE, POINT, SPACE, Tokens

BAD_LABEL, BAD_PAIR, BAD_VALUE, BAD_HEADER, NO_BAR = range(1, 6)

_COLON, _BAR, _HASH, _QUOTE = b":|#'"
_QID, _NAN = int.from_bytes(b"qid:", "little"), int.from_bytes(b"nan ", "little")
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


@kernel
def parse_libsvm(tokens: Tokens, largest: float, lines: Lines) -> int:
    """Read lines of ``[label] [qid:n] index:value ... [# comment]``."""
    text, at, t, e = tokens.text, 0, 0, 0
    for line in range(len(lines.marks)):
        lines.begin(t, line)
        at, words = _next_word(text, at), 0
        while byte(text, at) != NEWLINE and byte(text, at) != _HASH:
            colon = find(text, at, _PRINTING, _COLON, _HASH)
            paired = byte(text, colon) == _COLON
            end = find(text, colon, _PRINTING, _HASH, _HASH)
            value = _value(text, colon + 1 if paired else at, end)
            if not paired and words == 0:
                lines.numbers[t, OUTCOME] = value
                if np.isinf(value):
                    lines.fail(t, BAD_LABEL, at, end)
            elif not paired or whole_number(text, at, colon) == -1:
                if word(text, at) != _QID:
                    lines.fail(t, BAD_PAIR, at, end)
            elif abs(value) > largest:
                lines.fail(t, BAD_VALUE, at, end)
            else:
                tokens.add(e, feature_key(text, at, colon, 0, tokens.mask), (0, 0, 0), at, colon, value)
                e += 1
            at, words = _next_word(text, end), words + 1
        at = find(text, at, 0, NEWLINE, NEWLINE) + 1
        if words:
            e = tokens.starts[t] if lines.marks[t, FAULT] else e
            t += 1
            tokens.starts[t] = e
    return t


@jitable
def _read_header(text: Bytes, at: int, lines: Lines, t: int) -> int:
    """Read ``[label [importance [initial score]]] [tag]``, and return where it ends."""
    field = OUTCOME
    while byte(text, at) != NEWLINE and byte(text, at) != _BAR:
        end = find(text, at, _PRINTING, _BAR, _BAR)
        quoted = byte(text, at) == _QUOTE
        if lines.marks[t, TEXT_END]:
            lines.fail(t, BAD_HEADER, at, end)
        elif quoted or byte(text, end) == _BAR:
            lines.marks[t, TEXT], lines.marks[t, TEXT_END] = at + quoted, end
        else:
            value = _value(text, at, end)
            if field > OFFSET or np.isinf(value) or (field > OUTCOME and np.isnan(value)):
                lines.fail(t, BAD_HEADER if field > OUTCOME else BAD_LABEL, at, end)
            else:
                lines.numbers[t, field] = value
            field += 1
        at = _next_word(text, end)
    return at


@jitable
def _plain_names(
    tokens: Tokens, at: int, e: int, group: tuple[int, int, int], value: float
) -> tuple[int, int]:
    """Read features that have no value of their own, in a loop small enough to stay in registers."""
    text = tokens.text
    while True:
        end = at + distance(text, at, _PRINTING, _COLON, _BAR)
        if byte(text, end) != SPACE or end == at:
            return at, e
        tokens.add(e, feature_key(text, at, end, group[0], tokens.mask), group, at, end, value)
        at, e = end + 1, e + 1


@kernel
def parse_wabbit(tokens: Tokens, largest: float, ignored: Indices, lines: Lines) -> int:
    """Read lines of ``header |namespace[:scale] feature[:value] ... |...``, but not the ``ignored`` seeds."""
    text, at, t, e = tokens.text, 0, 0, 0
    for line in range(len(lines.marks)):
        first = at = _next_word(text, at)
        if byte(text, at) == NEWLINE:
            at += 1
            continue
        lines.begin(t, line)
        at = _read_header(text, at, lines, t)
        if byte(text, at) == NEWLINE:
            lines.marks[t, FAULT] = 0
            lines.fail(t, NO_BAR, first, at)
        group, scale, unnamed, wanted = (0, 0, 0), 1.0, 0, True
        while byte(text, at) != NEWLINE:
            if wanted and abs(scale) <= largest:
                at, e = _plain_names(tokens, at, e, group, scale)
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
            if opens:
                group, scale, unnamed, wanted = (text_key(text, at, colon, 0), at, colon), value, 0, True
                for seed in ignored:
                    wanted &= seed != group[0]
            else:
                value *= scale
            if wanted and abs(value) > largest:
                lines.fail(t, BAD_VALUE, at, end)
            elif wanted and not opens:
                # Values with no name are numbered within their namespace.
                if colon == at:
                    key, colon, unnamed = index_key(unnamed, group[0], tokens.mask), end, unnamed + 1
                else:
                    key = feature_key(text, at, colon, group[0], tokens.mask)
                tokens.add(e, key, group, at, colon, value)
                e += 1
            at = _next_word(text, end)
        at += 1
        e = tokens.starts[t] if lines.marks[t, FAULT] else e
        t += 1
        tokens.starts[t] = e
    return t
