"""From a feature's name to its 32-bit key, whose low bits are its slot.

The hash is MurmurHash3 (x86, 32 bits), by Austin Appleby. Saved models depend on every bit of this
module's results, so they can never change.
"""

import numpy as np

from bregman.compiled import jitable
from bregman.compiled.text import PADDING, Bytes, word

_WORD = 0xFFFFFFFF
_MASKS = np.array([divmod((1 << 8 * size) - 1, 1 << 32)[::-1] for size in range(9)], np.uint32)


@jitable
def _scramble(block: int) -> int:
    block = block * 0xCC9E2D51 & _WORD
    return ((block << 15 | block >> 17) & _WORD) * 0x1B873593 & _WORD


@jitable
def _turn(state: int) -> int:
    state &= _WORD
    return (((state << 13 | state >> 19) & _WORD) * 5 + 0xE6546B64) & _WORD


@jitable
def _finish(state: int, length: int) -> int:
    state ^= length
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    return state ^ state >> 16


@jitable
def _absorb(state: int, block: int, size: int) -> int:
    """Take in a block of ``size`` bytes, without a branch: short names vary in length at random."""
    state ^= _scramble(block)
    turned = _turn(state)
    return turned if size >= 4 else state


@jitable
def byte_masks(size: int) -> tuple[int, int]:
    """What picks the first ``size`` bytes, at most eight, out of two words."""
    return int(_MASKS[size & 15, 0]) & _WORD, int(_MASKS[size & 15, 1]) & _WORD


@jitable
def text_key(text: Bytes, start: int, end: int, seed: int) -> int:
    """The hash of ``text[start:end]``."""
    state, at = seed & _WORD, start
    while end - at > 8:
        state = past_eight(state, word(text, at), word(text, at + 4))
        at += 8
    first, second = byte_masks(end - at)
    return last_key(state, word(text, at) & first, word(text, at + 4) & second, end - at, end - start)


@jitable
def past_eight(state: int, first: int, second: int) -> int:
    """Take in two whole words."""
    return _absorb(_absorb(state, first, 4), second, 4)


@jitable
def last_key(state: int, first: int, second: int, size: int, length: int) -> int:
    """Finish the hash of ``length`` bytes with the last ``size`` of them, at most eight, which fill two words."""
    return _finish(_absorb(_absorb(state, first, size), second, size - 4), length)


@jitable
def index_key(index: int, seed: int, mask: int) -> int:
    """Small indices get consecutive slots. One that would wrap is hashed, as eight little-endian bytes."""
    if index <= mask:
        return (seed + index) & _WORD
    return _finish(_absorb(_absorb(seed, index & _WORD, 4), index >> 32, 4), 8)


@jitable
def pair_key(first: int, second: int) -> int:
    """The hash of the larger key's four little-endian bytes, with the smaller as the seed."""
    return _finish(_absorb(min(first, second), max(first, second), 4), 4)


def encode(name: str) -> bytes:
    """The bytes of a name."""
    return name.encode("utf-8", "surrogatepass")


def seed_of(name: str) -> int:
    """The seed for the features of a column or namespace: the hash of its name."""
    data = encode(name)
    return text_key(np.frombuffer(data + bytes(PADDING), np.uint8), 0, len(data), 0)
