"""Whether a new column holds numbers or categories, from its name and from cells that are text."""

import re
from collections.abc import Collection, Iterable

from bregman.linear.features.schema import CATEGORY, NUMBER, UNDECIDED
from bregman.tables import cells

_TRUTHS = {"true", "false"}
# Leading zeros, or more digits than a number would keep.
_CODE = re.compile(r"0[0-9]+|[0-9]{19,}")
_PERCENTAGE = re.compile(r"[+-]?[0-9][0-9.,]*\s?%")
_WHOLE = re.compile(r"-?[0-9]+([.,]00?)?")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|sku|zip|(?<!of )code|(zip|post)code|(user|item|product|customer|store|movie)id)|id .*"
)


def is_identifier(name: str, values: Iterable[object]) -> bool:
    """Whether a column is called as ``item_id`` and ``zipCode`` are, and its first ``values`` are whole numbers."""
    words = _WORDS.findall(name)
    if not _IDENTIFIER.fullmatch(" ".join(words).lower()):
        return False
    texts = [str(value).strip() for value in values]
    # With a count of one digit, "code" or "zip" alone is more likely a word of a document.
    return all(map(_WHOLE.fullmatch, texts)) and (
        len(words) > 1 or any(text[1:2].isdigit() for text in texts)
    )


def role_of(name: str, column: Iterable[str], missing: Collection[str] = ()) -> int:
    """The role of a column of text. A few words among numbers leave it one of numbers, so that they are reported."""
    values = {cell.strip() for cell in set(column) if not cells.is_missing(cells.unescape(cell).strip())}
    own = cells.with_float_forms(missing)
    values = {cell for cell in values if cell.lower() not in own}
    words, most = 0, max(2, len(values) / 20)
    for cell in values:
        words += not (cells.is_number(cell) or cell.lower() in _TRUTHS or _PERCENTAGE.fullmatch(cell))
        if words > most or 2 * words >= len(values) or _CODE.fullmatch(cell):
            return CATEGORY
    return UNDECIDED if not values else CATEGORY if is_identifier(name, values) else NUMBER
