"""Lengths of time, however they are given."""

import math
import re
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

from bregman.errors import InputError

_SPELLINGS = {
    "weeks": "w wk wks week weeks",
    "days": "d day days",
    "hours": "h hr hrs hour hours",
    "minutes": "m min mins minute minutes",
    "seconds": "s sec secs second seconds",
    "milliseconds": "ms",
    "microseconds": "us µs",
}
_UNITS = {word: timedelta(**{unit: 1}) for unit, words in _SPELLINGS.items() for word in words.split()}
_AMOUNT = r"\d+(?:\.\d+)?"
_TERM = re.compile(rf"({_AMOUNT})\s*([^\W\d]+)[\s,]*")
_ISO = re.compile(rf"P((?:{_AMOUNT}[YMWD])*)(?:T((?:{_AMOUNT}[HMS])+))?")
# As in pandas, a capital M is a month.
_CALENDAR = re.compile(r"M|(?i:mo|mos|months?|q|quarters?|y|yrs?|years?)")


def as_duration(value: Any, name: str) -> timedelta | int | float:
    """A length of time that is not negative.

    Parameters
    ----------
    value : str, timedelta or number
        Text such as "7d", "1h30m", "2 weeks" or "P7D"; a timedelta of Python, NumPy or pandas; or a plain
        number, which is in the units of times that are numbers.
    name : str
        The option, for messages.

    Returns
    -------
    timedelta, int or float
        A number only if ``value`` has no unit.
    """
    try:
        length = _read(value, name)
    except OverflowError:
        length = None
    if length is None or (length.total_seconds() if isinstance(length, timedelta) else length) < 0:
        raise InputError(
            f"{name} must be a length of time such as '7d', '36h' or '15min', or a number if the times are "
            f"numbers, and not negative; got {value!r}."
        )
    return length


def spell_duration(length: timedelta | float) -> str:
    """A length as one says it, in the largest unit up to a day that divides it."""
    if not isinstance(length, timedelta):
        return f"{length:g}"
    unit = next((unit for unit in ("day", "hour", "minute") if not length % _UNITS[unit]), "second")
    count = length / _UNITS[unit]
    return f"{count:g} {unit}{'' if count == 1 else 's'}"


def _read(value: Any, name: str) -> timedelta | int | float | None:
    if isinstance(value, np.timedelta64):
        if np.datetime_data(value.dtype)[0] in ("Y", "M"):
            raise _uneven(name, value)
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, timedelta):
        return timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, str):
        return _from_text(value.strip(), name)
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        return None
    return int(value) if isinstance(value, Integral) else float(value)


def _from_text(text: str, name: str) -> timedelta | int | float | None:
    if re.fullmatch(_AMOUNT, text):
        return int(text) if text.isdecimal() else float(text)
    iso = _ISO.fullmatch(text)
    terms = iso[1] + (iso[2] or "").lower() if iso else text
    if not terms or _TERM.sub("", terms):
        return None
    total = timedelta()
    for amount, unit in _TERM.findall(terms):
        if _CALENDAR.fullmatch(unit):
            raise _uneven(name, text)
        if unit.lower() not in _UNITS:
            return None
        total += _UNITS[unit.lower()] * (int(amount) if amount.isdecimal() else float(amount))
    return total


def _uneven(name: str, value: object) -> InputError:
    return InputError(
        f"{name} is {value!r}, but months and years differ in length. Give it in days, as in '31d'."
    )
