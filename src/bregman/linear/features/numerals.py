"""Numbers in text, read by compiled code."""

import numpy as np

from bregman.compiled import jitable
from bregman.compiled.text import Bytes, byte, word
from bregman.linear.features.canonical import truth
from bregman.linear.features.hashing import byte_masks, index_key, text_key
from bregman.linear.features.tokens import MINUS, ZERO

_PLUS, _E = b"+e"
_POWERS = np.array([float(f"1e{k}") for k in range(309)])
# So many digits always fit in 63 bits.
_DIGITS = 18


@jitable
def number(text: Bytes, start: int, end: int, mark: int) -> float:
    """The value of a plain decimal number, or of true or false, or else NaN.

    It is exact for up to 15 digits and exponents up to 22, and otherwise off by the last place or two.
    """
    first = byte(text, start)
    at = start + (first in (MINUS, _PLUS))
    whole, exponent, digits, pointed = 0, 0, 0, False
    while at < end:
        digit = byte(text, at) - ZERO
        if 0 <= digit <= 9:
            digits += 1
            if whole < 10 ** (_DIGITS - 1):
                whole = 10 * whole + digit
                exponent -= pointed
            else:
                exponent += not pointed
        elif digit == mark - ZERO and not pointed:
            pointed = True
        else:
            break
        at += 1
    if digits == 0:
        flag = truth(text, start, end)
        return float(flag) if flag >= 0 else np.nan
    if at < end:
        sign = byte(text, at + 1)
        begin = at + 1 + (sign in (MINUS, _PLUS))
        power = whole_number(text, begin, end) if byte(text, at) | 32 == _E else -1
        if power < 0:
            return np.nan
        exponent += -power if sign == MINUS else power
    value = float(whole)
    if abs(exponent) > 308:
        value = value * _POWERS[308] * 10.0 if exponent > 0 else value / _POWERS[308]
        exponent = 0 if exponent > 0 else max(exponent + 308, -308)
    value = value * _POWERS[exponent] if exponent >= 0 else value / _POWERS[-exponent]
    return float(-value if first == MINUS else value)


@jitable
def whole_number(text: Bytes, start: int, end: int) -> int:
    """The value of a run of digits, or -1 if there is anything else or nothing, or -2 if it is too long."""
    value = 0
    for at in range(start, end):
        digit = byte(text, at) - ZERO
        if not 0 <= digit <= 9:
            return -1
        value = -2 if value < 0 or value >= 10 ** (_DIGITS - 1) else 10 * value + digit
    return value if start < end else -1


@jitable
def non_digits(block: int) -> int:
    """The top bit of a block's first byte that is no digit is set, and none of those before it."""
    return ((block ^ 0x30303030) + 0x76767676) | block


@jitable
def feature_key(text: Bytes, start: int, end: int, seed: int, mask: int) -> int:
    """The key of a name, which is an index if it is all digits."""
    # Most hexadecimal names start with a digit, so one test of eight bytes beats a branch on each.
    first, second = byte_masks(min(end - start, 8))
    if (non_digits(word(text, start)) & first | non_digits(word(text, start + 4)) & second) & 0x80808080 == 0:
        index = whole_number(text, start, end)
        if index >= 0:
            return index_key(index, seed, mask)
    return text_key(text, start, end, seed)
