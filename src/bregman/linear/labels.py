"""Class labels: which spellings are one class, and which class is the positive one."""

import math
import numbers
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.linear.features.canonical import composed
from bregman.linear.rows import Indices
from bregman.tables.text import shorten

Label = bool | int | float | str
# Numbers sort before text.
Key = tuple[bool, float, str]

_TRUTHS = {"false": 0, "no": 0, "true": 1, "yes": 1}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
# No leading zeros, and no more digits than a reader of JSON keeps.
_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,14}))(?:\.0+)?")
_COMMA_NUMBER = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]{1,2})?")
# Whole whatever the decimal mark is said to be, unlike 1,000.
_COMMA_WHOLE = re.compile(r"[+-]?[0-9]+,(?!000$)0+")
_MINUS_ONE, _ZERO, _ONE = ((False, value, "") for value in (-1, 0, 1))


def plain(value: object) -> Label | None:
    """A label as a plain Python value, or None if it is missing."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, int):
        return value
    if isinstance(value, numbers.Real):
        number = float(value)
        return None if math.isnan(number) else int(number) if number.is_integer() else number
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    raise InputError(f"A label must be a number, a boolean or text, not {value!r}.")


def with_point(text: str, decimal: str | None = None) -> str:
    """``text`` with a decimal point, if it is a number with a decimal comma. ``decimal`` is its file's mark."""
    pattern = _COMMA_NUMBER if decimal == "," else _COMMA_WHOLE
    return text.replace(",", ".") if pattern.fullmatch(text) else text


def from_text(text: str) -> Label:
    """A label from a file or a command line, where a plain whole number cannot be told from its digits."""
    whole = _WHOLE.fullmatch(text.strip())
    return int(whole[1]) if whole else text


def key_of(label: Label) -> Key:
    """Equal for 1, 1.0, "+1", "1,0", True and "yes", and for text that differs only in case, spaces or Unicode form."""
    if not isinstance(label, str):
        return False, label, ""
    label = " ".join(composed(label).split())
    text = with_point(label).casefold()
    if text in _TRUTHS:
        return False, _TRUTHS[text], ""
    if len(text) < 100 and _NUMBER.fullmatch(text):
        return False, int(text) if text.lstrip("+-").isdigit() else float(text), ""
    # Single letters keep their case: they may be the letters themselves.
    return True, 0, text if len(text) > 1 else label


def is_among(label: str, words: Collection[str], decimal: str | None) -> bool:
    """Whether ``label`` is one of the lower-case ``words``, or the same number as one."""
    own, *others = (with_point(text.lower(), decimal) for text in (label, *words))
    if not _NUMBER.fullmatch(own):
        return own in others
    return any(float(own) == float(other) for other in others if _NUMBER.fullmatch(other))


def is_class(spelling: str, others: Iterable[Label]) -> bool:
    """Whether a usual spelling of "no value" is a class in a file with these ``others``, as none is beside mild."""
    keys = {key_of(label): label for label in others}
    words = [str(label) for key, label in keys.items() if key[0]]
    if spelling == "NA" and words and all(word.isupper() for word in words):
        raise InputError(
            f"the label 'NA' may be a class like {spell(words)}, or stand for no label. "
            "List all the classes with --classes, or give --missing NA."
        )
    # Python writes None among numbers.
    if spelling.lower() in ("none", "nil"):
        return bool(words) or spelling != "None" or len(keys) < 2
    return spelling == "-" and "+" in words


def declare(classes: object) -> tuple[Label, ...]:
    """Check the classes that a user lists."""
    listed = list(classes) if isinstance(classes, Iterable) and not isinstance(classes, str) else []
    labels = tuple(label for label in map(plain, listed) if label is not None)
    if len(listed) < 2 or len(set(map(key_of, labels))) < len(listed):
        raise InputError(f"classes must list two or more different labels, not {classes!r}.")
    return labels


def spell(labels: Iterable[Label]) -> str:
    """A few labels, for a message."""
    shown = [shorten(repr(label)) for label in labels]
    return ", ".join(shown[:8]) + ", ..." * (len(shown) > 8)


@dataclass(frozen=True)
class Labels:
    """The classes known so far. A class's code is its position in ``seen``, and never changes."""

    seen: tuple[Label, ...]
    declared: bool
    limit: int

    @cached_property
    def codes(self) -> dict[Key, int]:
        """The code for each key."""
        return {key_of(label): code for code, label in enumerate(self.seen)}

    @cached_property
    def order(self) -> list[int]:
        """The codes in the order that users see: as declared, or else sorted."""
        codes = list(range(len(self.seen)))
        return codes if self.declared else sorted(codes, key=lambda code: key_of(self.seen[code]))

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels in that order. Of two, the second is positive."""
        return tuple(self.seen[code] for code in self.order)

    @property
    def outputs(self) -> int:
        """How many scores tell the classes apart."""
        return len(self.seen) if len(self.seen) > 2 else 1

    @property
    def sign(self) -> float:
        """With at most two classes: 1 if code 0 is the positive one, and -1 if not."""
        if len(self.seen) == 1:
            return 1.0 if key_of(self.seen[0])[1] > 0 else -1.0
        return 1.0 if self.order[-1:] == [0] else -1.0

    def closed(self) -> "Labels":
        """The same codes, with any other label refused."""
        return Labels(self.seen, True, self.limit)

    def code_of(self, label: Label) -> int:
        """The code of a known label."""
        return self.codes[key_of(label)]

    def admitting(self, label: Label, established: bool, *, listed: bool = False) -> "Labels":
        """These classes and ``label``. They are ``established`` if a model has learnt with them.

        A label that the user has ``listed`` is no slip, even if it is the only word among numbers.
        """
        key = key_of(label)
        if key in self.codes:
            return self
        shown = shorten(repr(label))
        if self.declared:
            raise InputError(f"the label {shown} is not among the model's classes ({spell(self.seen)}).")
        if key[1] % 1 != 0:
            raise InputError(
                f"the label {shown} is not a whole number or text. To predict numbers, use the squared loss."
            )
        stray = key[0] and not listed and len(self.seen) > 1
        if stray and all(_NUMBER.fullmatch(with_point(str(each))) for each in self.seen):
            raise InputError(
                f"the label {shown} is text, but those before it are numbers ({spell(self.classes)}). "
                "Correct it, or give all the classes from the start."
            )
        if established and {*self.codes, key} == {_MINUS_ONE, _ZERO, _ONE}:
            raise InputError(
                f"the label {shown} comes after {spell(self.classes)}, and may be a third class or another "
                "spelling of the negative one. Use one spelling, or give the classes -1, 0, 1 from the start."
            )
        if len(self.seen) >= self.limit:
            raise InputError(
                f"the label {shown} would be class {self.limit + 1}, and the model has room for {self.limit}. "
                "To predict numbers, use the squared loss; for more classes, use fewer bits."
            )
        return Labels((*self.seen, label), False, self.limit)


def distinct(values: NDArray[Any]) -> tuple[Indices, Indices]:
    """The row where each value first appears, in order, and for each row which of those it equals."""
    if values.dtype.kind == "O":
        found: dict[object, int] = {}
        try:
            values = np.array([found.setdefault(value, len(found)) for value in values.tolist()], np.int64)
        except TypeError:
            raise InputError("Each label must be a number, a boolean or text.") from None
    if len(values):
        # Two classes need no sort.
        other = values != values[0]
        second = int(other.argmax())
        if np.array_equal(values == values[second], other):
            return np.array([0, second]), other.astype(np.int64)
    _, firsts, which = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[which]
