"""The fast path for Vowpal Wabbit's commonest features: names with no value, parted by single spaces.

Hashing is most of the work of reading them. So a batch of names is found first, and then hashed side by side in a
loop that the compiler turns into vector arithmetic. The keys are those of `numerals.feature_key`.
"""

import numpy as np

from bregman.compiled import jitable
from bregman.compiled.text import PADDING, Bytes, word
from bregman.linear.features.hashing import byte_masks, last_key
from bregman.linear.features.numerals import feature_key, non_digits
from bregman.linear.features.tokens import SPACE, Tokens, signed
from bregman.linear.readers.bitmasks import between, lowest_bit
from bregman.linear.rows import Record, natural

# A batch is hashed in whole groups, each of which fills a vector.
_BATCH, _GROUP, _FEWEST = 64, 16, 4
_COLON, _BAR = b":|"

# Each name's length and its first eight bytes as two words; then its key, and whether that is sure to be right.
NAME_BATCH = np.dtype(
    (np.record, [(field, np.uint32, _BATCH) for field in ("length", "first", "second", "key", "sure")])
)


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
            first, second = byte_masks(min(end - at, 8))
            batch.length[count] = end - at
            batch.first[count], batch.second[count] = word(text, at) & first, word(text, at + 4) & second
            at, count, spaces = end + 1, count + 1, spaces & (spaces - 1)
        if others:
            return count, False
        window += PADDING


@jitable
def _hash_batch(batch: Record, count: int, seed: int) -> bool:
    """The key is sure for a name of up to eight bytes that is not all digits. Return whether all are."""
    # With every input in an array of 32-bit words, the compiler puts twice as many names in a vector.
    doubts, lanes = 0, (natural(count) + _GROUP - 1) // _GROUP * _GROUP
    for i in range(_BATCH):
        batch.key[i] = seed
    for i in range(lanes):
        length, first, second = signed(batch.length[i]), signed(batch.first[i]), signed(batch.second[i])
        batch.key[i] = last_key(signed(batch.key[i]), first, second, length, length)
        batch.sure[i] = (length <= 8) & ((_letters(first) | _letters(second)) & 0x80808080 != 0)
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
def _letters(block: int) -> int:
    """`non_digits`, but for the zeros that follow the name."""
    return non_digits(block) & ((block + 0x7F7F7F7F) | block)
