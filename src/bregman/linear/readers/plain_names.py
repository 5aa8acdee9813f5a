"""The fast path for Vowpal Wabbit's commonest features: names with no value, parted by single spaces.

Hashing is most of the work of reading them. So a batch of names is found first, and then hashed side by side in a
loop that the compiler turns into vector arithmetic. The keys are those of `numerals.feature_key`.
"""

import numpy as np

from bregman.compiled import jitable
from bregman.compiled.text import PADDING, Bytes, between, lowest_bit, word
from bregman.linear.features.hashing import last_key, past_eight
from bregman.linear.features.numerals import feature_key, non_digits
from bregman.linear.features.tokens import SPACE, Tokens, signed
from bregman.linear.rows import Record, natural

# A batch is hashed in whole groups, each of which fills a vector.
_BATCH, _GROUP, _FEWEST = 64, 16, 4
_COLON, _BAR = b":|"

# Each name's length and the four words from its start on; then its key, and whether that is sure to be right.
_FIELDS = "length", "a", "b", "c", "d", "key", "sure"
NAME_BATCH = np.dtype((np.record, [(field, np.uint32, _BATCH) for field in _FIELDS]))


@jitable
def read_plain_names(
    tokens: Tokens, at: int, e: int, group: tuple[int, int, int], value: float, batch: Record
) -> tuple[int, int]:
    """Read as many such names as follow. Return where they end, and the next entry."""
    text, more = tokens.text, True
    while more:
        count, more = _find_batch(text, at, batch)
        if count < _FEWEST or not _hash_batch(batch, count, group[0]):
            _hash_others(tokens, at, batch, count, group[0])
        for i in range(count):
            end = at + signed(batch.length[i])
            tokens.add(e + i, signed(batch.key[i]), group, at, end, value)
            at = end + 1
        e += count
    return at, e


@jitable
def _find_batch(text: Bytes, at: int, batch: Record) -> tuple[int, bool]:
    """Fill the batch with the next names. Return how many they are, and whether more may follow."""
    count, window = 0, at
    while True:
        others = between(text, window, 0, SPACE - 1) | between(text, window, _COLON, _COLON)
        others |= between(text, window, _BAR, _BAR)
        # The spaces before the first byte that ends the run.
        spaces = between(text, window, SPACE, SPACE) & (others ^ (others - 1))
        while spaces:
            end = window + lowest_bit(spaces)
            if end == at or count == _BATCH:
                return count, end > at
            batch.length[count], batch.a[count], batch.b[count] = end - at, word(text, at), word(text, at + 4)
            batch.c[count], batch.d[count] = word(text, at + 8), word(text, at + 12)
            at, count, spaces = end + 1, count + 1, spaces & (spaces - 1)
        if others:
            return count, False
        window += PADDING


@jitable
def _hash_batch(batch: Record, count: int, seed: int) -> bool:
    """The key is sure for a name of up to 16 bytes that is not all digits. Return whether all are."""
    # With every input in an array of 32-bit words, the compiler puts twice as many names in a vector.
    doubts, lanes = 0, (natural(count) + _GROUP - 1) // _GROUP * _GROUP
    for i in range(_BATCH):
        batch.key[i] = seed
    for i in range(lanes):
        length, state = signed(batch.length[i]), signed(batch.key[i])
        a, b = _first_bytes(batch.a[i], length), _first_bytes(batch.b[i], length - 4)
        c, d = _first_bytes(batch.c[i], length - 8), _first_bytes(batch.d[i], length - 12)
        state, first, second, size = (
            (past_eight(state, a, b), c, d, length - 8) if length > 8 else (state, a, b, length)
        )
        batch.key[i] = last_key(state, first, second, size, length)
        letters = _letters(a) | _letters(b) | _letters(c) | _letters(d)
        batch.sure[i] = (length <= 16) & (letters & 0x80808080 != 0)
    for i in range(count):
        doubts |= batch.sure[i] == 0
    return not doubts


@jitable
def _hash_others(tokens: Tokens, at: int, batch: Record, count: int, seed: int) -> None:
    for i in range(count):
        end = at + signed(batch.length[i])
        if count < _FEWEST or not batch.sure[i]:
            batch.key[i] = feature_key(tokens.text, at, end, seed, tokens.mask)
        at = end + 1


@jitable
def _first_bytes(block: int, size: int) -> int:
    return signed(block) & (1 << 8 * min(max(size, 0), 4)) - 1


@jitable
def _letters(block: int) -> int:
    """`non_digits`, but for the zeros that follow the name."""
    return non_digits(block) & ((block + 0x7F7F7F7F) | block)
