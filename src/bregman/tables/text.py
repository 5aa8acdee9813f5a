"""Users' text and numbers, made fit to show."""

import math
import re

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or reorder a line, as in ``\\x1b``."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def quoted(text: str) -> str:
    """``text`` in quotes, as its owner would type it. Unlike ``repr``, this leaves a backslash single."""
    return repr(text).replace("\\\\", "\\")


def shorten(text: str, width: int = 60) -> str:
    """Cut out the middle of a long text: names that share a start often differ at the end."""
    if len(text) <= width:
        return text
    tail = width // 3
    return f"{text[: width - tail - 1]}…{text[-tail:]}"


def number(value: float, digits: int = 5) -> str:
    """``value`` to about ``digits`` significant digits, with an exponent only at the extremes."""
    if math.isnan(value):
        return "n/a"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"
