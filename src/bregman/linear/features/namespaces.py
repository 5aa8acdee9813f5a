"""Which namespaces some rows use, so that rows which cannot meet a model's features are refused.

An index outside any namespace is the same feature as that column of an array. Any other feature of Vowpal Wabbit
text belongs to a namespace, which is called "" if it has no name.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bregman.compiled import jit_struct
from bregman.compiled.text import Bytes, byte
from bregman.linear.features.hashing import seed_of
from bregman.linear.features.numerals import whole_number
from bregman.linear.features.schema import MAX_NAMESPACES
from bregman.linear.features.tokens import Tokens, signed
from bregman.linear.rows import Records, natural, record_type

# The name of one that is new is text[start:end].
_NAMESPACE = record_type(np.int64, "seed start end seen")
_EXTENT = record_type(np.int64, "listed width")
_STRIDE = 6
_COLON = ord(":")


@jit_struct
class NamespaceTable(NamedTuple):
    """The one record of ``extent`` says how many ``spaces`` there are, and how wide an array the indices need."""

    spaces: Records
    extent: Records

    def note(self, tokens: Tokens, used: int) -> None:
        """Take in the first ``used`` entries."""
        extent, last, k, e = self.extent[0], -1, 0, 0
        while e < used:
            entry = tokens.entries[natural(e)]
            seed = signed(entry.seed)
            # The entries that follow one bar lie together, and one of them tells of a named namespace.
            while seed and e + _STRIDE < used and tokens.entries[natural(e + _STRIDE)].group == entry.group:
                e += _STRIDE
            e += 1
            if seed == 0:
                start, end = signed(entry.start), signed(entry.end)
                if byte(tokens.text, start) == _COLON or whole_number(tokens.text, start, end) != -1:
                    extent.width = max(extent.width, int(tokens.slots[e - 1]) + 1)
                    continue
            if seed == last:
                continue
            last = seed
            # Rows list their namespaces in much the same order, so the search goes on from the last one found.
            for _ in range(extent.listed):
                k = k + 1 if k + 1 < extent.listed else 0
                if self.spaces[k].seed == seed:
                    break
            else:
                if extent.listed == len(self.spaces):
                    continue
                k, new = extent.listed, self.spaces[extent.listed]
                new.seed, new.start, new.end = seed, signed(entry.group), signed(entry.group_end)
                extent.listed += 1
            self.spaces[k].seen = 1


class NamespaceTracker:
    """The owner of a `NamespaceTable`, which starts with the ``known`` ones."""

    def __init__(self, known: Sequence[str]) -> None:
        self.table = NamespaceTable(np.zeros(len(known) + MAX_NAMESPACES, _NAMESPACE), np.zeros(1, _EXTENT))
        self.table.spaces["seed"][: len(known)] = [seed_of(name) for name in known]
        self._names = list(known)
        self.clear(len(known))

    def found(self, text: Bytes) -> tuple[list[str], int]:
        """The namespaces seen so far, and the indices' width. Call it while ``text`` is that of the last tokens."""
        count, width = self.table.extent.item(0)
        spans = self.table.spaces[["start", "end"]][len(self._names) : count].tolist()
        self._names += [text[start:end].tobytes().decode(errors="replace") for start, end in spans]
        return [self._names[k] for k in np.flatnonzero(self.table.spaces["seen"][:count])], width

    def clear(self, count: int) -> None:
        """Keep only the first ``count`` namespaces, and none as seen."""
        self.table.spaces["seen"], self.table.extent[0] = 0, (count, 0)
        del self._names[count:]
