"""The names of series and models: those made of several columns, as "north/tea", and those that look alike."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from bregman.tables.columns import fold

SEPARATOR = "/"
# These keep ("a/b", "c") apart from ("a", "b/c").
ESCAPES = {"\\": "\\\\", SEPARATOR: f"\\{SEPARATOR}"}


def join_label(parts: Sequence[object]) -> str:
    """The name of the series that has these values in its columns."""
    return SEPARATOR.join(str(part).translate(str.maketrans(ESCAPES)) for part in parts)


def split_label(label: str) -> list[str]:
    """The values that `join_label` was given, as text."""
    parts = re.findall(rf"((?:\\.|[^\\{SEPARATOR}])*){SEPARATOR}", label + SEPARATOR, re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]


def respellings(names: Sequence[str]) -> dict[str, str]:
    """Each name that is another of ``names`` with its accents composed otherwise, and that other."""
    first: dict[str, str] = {}
    kept = {name: first.setdefault(unicodedata.normalize("NFC", name), name) for name in names}
    return {name: other for name, other in kept.items() if name != other}


def lookalikes(names: Iterable[object]) -> list[str]:
    """The first two names that differ only by case, spacing, punctuation, Unicode form or a final ".0"."""
    seen: dict[str, str] = {}
    for name in names:
        if isinstance(name, str):
            plain = fold(unicodedata.normalize("NFKC", name)).removesuffix(".0").strip(".,;:'\" ")
            if seen.setdefault(plain, name) != name:
                return [seen[plain], name]
    return []
