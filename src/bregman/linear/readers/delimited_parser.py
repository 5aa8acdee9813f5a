"""The compiled parser for CSV and its kin. It reads plain numbers, and leaves any other to its caller."""

from typing import NamedTuple

import numpy as np

from bregman.compiled import jitable, kernel
from bregman.compiled.text import Bytes, byte, distance, find
from bregman.linear.features.cells import add_text, group_of
from bregman.linear.features.hashing import text_key
from bregman.linear.features.numerals import number
from bregman.linear.features.schema import CATEGORY, LABEL, NUMBER, SKIP, UNDECIDED, WEIGHT, WORDS
from bregman.linear.features.tokens import NEWLINE, SPACE, Spellings, Tokens, trimmed
from bregman.linear.readers.blocks import begin, fail
from bregman.linear.readers.escapes import unescaped
from bregman.linear.rows import Records, natural, record_type

BAD_QUOTE, RAGGED = 1, 2
# Why the parser stopped, if not at a column that has its first value.
FINISHED, OPEN_QUOTE, STRAY_QUOTE = -1, -2, -3

ODD_CELL = record_type(np.int64, "row column entry start end")

_QUOTE = ord('"')


class CsvDialect(NamedTuple):
    """``mark`` is the decimal mark, or -1 while it is unknown. Labels are numbers unless it ``classifies``.

    A line of empty cells is a row only if it ``predicts``, where each prediction must keep its place. The
    first ``named`` columns may have values, and any others stand for delimiters that end every row.
    On a ``live`` pipe each line is a row, so a quoted cell cannot run on.
    """

    delimiter: int
    mark: int
    largest: float
    classifies: bool
    predicts: bool
    live: bool
    named: int
    spellings: Spellings


@jitable
def _unquote(text: Bytes, at: int, stop: int) -> tuple[int, int, int]:
    """Undo the doubled quotes of the cell whose content starts at ``at``, in place.

    Return the end of the content, the position after the closing quote or -1, and the line breaks passed.
    """
    end, breaks, doubled = at, 0, False
    while True:
        found = find(text, at, 0, _QUOTE, NEWLINE)
        for i in range(found - at + 1 if doubled else 0):
            text[end + i] = byte(text, at + i)
        end += found - at
        if byte(text, found) == NEWLINE:
            if found + 1 == stop:
                return end, -1, breaks
            at, breaks = found + 1, breaks + 1
        elif byte(text, found + 1) == _QUOTE:
            at, doubled = found + 2, True
        else:
            return end, found + 1, breaks
        end += 1


@jitable
def _plain_categories(
    tokens: Tokens, plan: Records, dialect: CsvDialect, at: int, c: int, e: int, cells: int
) -> tuple[int, int, int, int]:
    """Read categories that need no unquoting, trimming or respelling, in a loop small enough to stay in registers."""
    text = tokens.text
    while c < len(plan) and plan[c].role == CATEGORY:
        end = at + distance(text, at, _QUOTE + 1, dialect.delimiter, dialect.delimiter)
        if byte(text, end) != dialect.delimiter or end == at or dialect.spellings.is_special(text, at, end):
            break
        tokens.add_cell(e, group_of(plan[c]), at, end)
        at, c, e = end + 1, natural(c + 1), e + 1
        cells = c
    return at, c, e, cells


@kernel
def parse(
    tokens: Tokens, at: int, stop: int, plan: Records, dialect: CsvDialect, headers: Records, odd: Records
) -> tuple[int, int, int, int, int]:
    """Read rows from ``at`` to ``stop``. ``odd`` takes each number that is left unread.

    Return how many rows, odd cells and lines were read, where they end, and why there.
    """
    text, delimiter, spellings = tokens.text, dialect.delimiter, dialect.spellings
    t = e = odds = line = 0
    while at < stop:
        header = headers[t]
        begin(header, line)
        row_start, row_odds, c, cells, breaks, more = at, odds, 0, 0, 0, True
        while more:
            at, c, e, cells = _plain_categories(tokens, plan, dialect, at, c, e, cells)
            while byte(text, at) == SPACE:
                at += 1
            if byte(text, at) == _QUOTE:
                start = at + 1
                last = find(text, at, 0, NEWLINE, NEWLINE) + 1 if dialect.live else stop
                end, closed, passed = _unquote(text, start, last)
                if closed < 0:
                    return t, row_odds, line, row_start, STRAY_QUOTE if dialect.live else OPEN_QUOTE
                at, breaks = find(text, closed, 0, delimiter, NEWLINE), breaks + passed
                rest, rest_end = trimmed(text, closed, at)
                if rest < rest_end:
                    fail(header, BAD_QUOTE, c, c)
            else:
                start = at
                end = at = find(text, at, 0, delimiter, NEWLINE)
            more = byte(text, at) != NEWLINE
            at += 1
            cell_end = end
            start, end = trimmed(text, start, end)
            cells = c + 1 if start < end else cells
            role = plan[c].role if c < len(plan) else SKIP
            if role in (CATEGORY, WORDS):
                start, end = unescaped(text, start, end, cell_end)
                e = add_text(tokens, e, plan[c], start, end, spellings)
            elif role == LABEL and dialect.classifies:
                start, end = unescaped(text, start, end, cell_end)
                header.text, header.text_end = start, end
                header.text_key = text_key(text, start, end, 0) << 31 | text_key(text, start, end, 1) >> 1
            elif role == SKIP or (role != WEIGHT and spellings.is_missing(text, start, end)):
                pass
            elif role == UNDECIDED:
                return t, row_odds, line, row_start, c
            else:
                value = number(text, start, end, dialect.mark)
                if role != WEIGHT and spellings.is_code(value):
                    value = np.nan
                elif not abs(value) <= dialect.largest:
                    start, end = unescaped(text, start, end, cell_end)
                    cell = odd[odds]
                    cell.row, cell.column, cell.entry, cell.start, cell.end = t, c, e, start, end
                    odds += role == WEIGHT or not spellings.is_missing(text, start, end)
                if role == NUMBER:
                    tokens.add_number(e, plan[c].code, value)
                    e += 1
                elif role == LABEL:
                    header.outcome = value
                else:
                    header.weight = value
            c = natural(c + 1)
        line += breaks + 1
        if c < len(plan) or cells > dialect.named or (c > len(plan) and cells and delimiter != SPACE):
            fail(header, RAGGED, c, cells)
        if breaks and header.fault:
            return t, row_odds, header.line, row_start, STRAY_QUOTE
        if cells == 0 or header.fault:
            e, odds = tokens.starts[t], row_odds
        if cells or (dialect.predicts and (c > 1 or len(plan) == 1)):
            t += 1
            tokens.starts[t] = e
    return t, odds, line, at, FINISHED
