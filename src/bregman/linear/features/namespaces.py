"""Which namespaces some rows use, so that rows which cannot meet a model's features are refused.

An index outside any namespace is the same feature as that column of an array. Any other feature of Vowpal Wabbit
text belongs to a namespace, which is called "" if it has no name.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bregman.compiled import kernel
from bregman.compiled.text import byte
from bregman.linear.features.hashing import seed_of
from bregman.linear.features.numerals import whole_number
from bregman.linear.features.schema import MAX_NAMESPACES
from bregman.linear.features.tokens import Tokens, signed
from bregman.linear.rows import Indices

_COLON = ord(":")


def seeds_of(names: Sequence[str]) -> Indices:
    """The seed of each namespace."""
    return np.array([seed_of(name) for name in names], np.int64)


def find_namespaces(tokens: Tokens, used: int, known: Sequence[str]) -> tuple[list[str], int]:
    """The namespaces of the first ``used`` entries, and the width of an array that would hold their indices."""
    names, seeds = list(known), seeds_of(known)
    while True:
        seen = np.zeros(len(names), bool)
        unknown, width = mark_namespaces(tokens, used, seeds, seen)
        found = [name for name, there in zip(names, seen, strict=True) if there]
        if unknown < 0:
            return found, width
        entry = tokens.entries[unknown]
        names.append(tokens.text[entry.group : entry.group_end].tobytes().decode(errors="replace"))
        if len(names) > MAX_NAMESPACES:
            return [*found, names[-1]], width
        seeds = np.append(seeds, entry.seed)


@kernel
def mark_namespaces(tokens: Tokens, used: int, seeds: Indices, seen: NDArray[np.bool_]) -> tuple[int, int]:
    """Mark the ``seeds`` that are used. Return the first entry that has another, or -1, and the indices' width."""
    unknown, width, last, k = -1, 0, -1, 0
    for e in range(used):
        entry = tokens.entries[e]
        seed = signed(entry.seed)
        if seed == 0:
            start, end = signed(entry.start), signed(entry.end)
            if byte(tokens.text, start) == _COLON or whole_number(tokens.text, start, end) != -1:
                width = max(width, int(tokens.slots[e]) + 1)
                continue
        if seed == last:
            continue
        last = seed
        # Rows list their namespaces in much the same order, so the search goes on from the last one found.
        for _ in range(len(seeds)):
            k = k + 1 if k + 1 < len(seeds) else 0
            if seeds[k] == seed:
                seen[k] = True
                break
        else:
            unknown = e if unknown < 0 else unknown
    return unknown, width


def from_names(names: Iterable[tuple[int, str]]) -> tuple[list[str], int]:
    """`find_namespaces` for a model in format version 1, which kept only the name in each slot."""
    found: dict[str, None] = {}
    width = 0
    for slot, name in names:
        if name.isdecimal() or name.startswith(":"):
            width = max(width, slot + 1)
        elif " & " not in name:
            found[name.partition("^")[0] if "^" in name else ""] = None
    return list(found), width
