"""Where the sparse parsers hand their tokens, a few rows at a time.

A block's tokens are too many for the processor's cache. So unless they must be paired, each few rows are named at
once, only their slots and values are kept, and their tokens are written over by the next few.
"""

from typing import NamedTuple

import numpy as np

from bregman.compiled import jit_struct
from bregman.linear.features.names import FeatureNames, NameStore
from bregman.linear.features.namespaces import NamespaceTable
from bregman.linear.features.pairing import NAMESPACE, name_rows
from bregman.linear.features.tokens import Tokens
from bregman.linear.readers.plain_names import NAME_BATCH
from bregman.linear.rows import Records, natural

_PART_ENTRIES = 1 << 9


@jit_struct
class RowSink(NamedTuple):
    """Notes the ``namespaces``. If it ``writes``, rows go to ``out``; if it is ``naming``, names go to ``names``.

    ``batch`` is the parser's working space.
    """

    namespaces: NamespaceTable
    writes: bool
    out: Tokens
    naming: bool
    names: NameStore
    batch: Records

    def offer(self, tokens: Tokens, first: int, t: int, last: bool) -> int:
        """Take the rows from ``first`` to ``t`` if they are enough or the ``last``. Return the first not taken."""
        used = tokens.starts[t]
        if not last and not (self.writes and used >= _PART_ENTRIES):
            return first
        self.namespaces.note(tokens, used)
        if self.naming:
            name_rows(tokens, first, t, NAMESPACE, self.names)
        if self.writes:
            base = natural(self.out.starts[first])
            for row in range(first + 1, t + 1):
                self.out.starts[row] = base + tokens.starts[row]
            for e in range(used):
                self.out.slots[base + e], self.out.values[base + e] = tokens.slots[e], tokens.values[e]
        if not last:
            tokens.starts[t] = 0
        return t


def make_sink(
    namespaces: NamespaceTable, out: Tokens, names: FeatureNames | None, *, writes: bool
) -> RowSink:
    """A sink that names its rows' features if it ``writes`` them and has ``names``."""
    naming = writes and names is not None
    if names and naming:
        names.make_room()
    return RowSink(namespaces, writes, out, naming, (names or FeatureNames(0)).store, np.zeros(1, NAME_BATCH))
