"""From the cells of a frame or a dict to tokens."""

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.linear.features.schema import CATEGORY, NUMBER, WORDS
from bregman.linear.features.tokens import Spellings, Tokens, trimmed
from bregman.linear.features.words import add_words
from bregman.linear.rows import Indices, Record, Records


@jitable
def group_of(column: Record) -> tuple[int, int, int]:
    """The seed of a column in a plan, and the span of its name."""
    return column.code, column.name, column.name_end


@jitable
def add_text(tokens: Tokens, e: int, column: Record, start: int, end: int, spellings: Spellings) -> int:
    """Write the category or the words of a trimmed cell, unless it is missing. Return the next entry."""
    if column.role == CATEGORY:
        return spellings.add_category(tokens, e, group_of(column), start, end)
    if spellings.is_missing(tokens.text, start, end):
        return e
    return add_words(tokens, e, group_of(column), start, end, column.ngrams)


@jitable
def tokenize(plan: Records, values: Array, bounds: Indices, spellings: Spellings, tokens: Tokens) -> None:
    """``values`` has the numbers row by row, and ``bounds`` the starts of the texts column by column."""
    count, e, number = len(tokens.starts) - 1, 0, 0
    for t in range(count):
        cell = t
        for c in range(len(plan)):
            if plan[c].role == NUMBER:
                tokens.add_number(e, plan[c].code, values[number])
                e, number = e + 1, number + 1
            elif plan[c].role == CATEGORY or plan[c].role == WORDS:
                start, end = trimmed(tokens.text, bounds[cell], bounds[cell + 1])
                e = add_text(tokens, e, plan[c], start, end, spellings)
                cell += count
        tokens.starts[t + 1] = e
