"""The memory that one row passes through, and the kernels that fill it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import bind, kernel
from bregman.linear.features.cells import tokenize
from bregman.linear.features.names import FeatureNames
from bregman.linear.features.pairing import name_features
from bregman.linear.features.tokens import SPELLINGS, Spellings, Tokens, make_tokens
from bregman.linear.readers.blocks import HEADER
from bregman.linear.rows import Indices, Records, RowWriter, SparseRows, spare_places
from bregman.linear.rules.scorer import Scorer

# What comes before each text cell of a dict. Like white space, it is trimmed off.
SEPARATOR = "\0"
_SEPARATOR = ord(SEPARATOR)


class RowBuffers:
    """Room for a row of ``room`` bytes, and the learning loop of ``scorer`` bound to it.

    ``target``, ``weight`` and ``score`` are views of one number each, which are quicker to reach than an array's.
    """

    def __init__(self, scorer: Scorer, room: int) -> None:
        self.room, entries = room, room * scorer.settings.ngrams
        self.tokens = make_tokens([bytes(room)], 1, entries, scorer.settings.mask)
        self.text = memoryview(self.tokens.text)
        self.numbers, self.bounds = np.empty(room), np.empty(room + 1, np.int64)
        self.headers = np.empty(1, HEADER)
        places = spare_places(entries)
        self.writer = RowWriter(np.zeros(2, np.int64), np.zeros(entries, np.int32), np.zeros(entries), places)
        self.rows = SparseRows(*self.writer[:3]).frozen()
        targets, weights, scores = np.zeros(1), np.zeros(1), np.zeros(1)
        self.target, self.weight, self.score = map(memoryview, (targets, weights, scores))
        self.arguments = scorer.arguments(self.rows, readonly(targets), readonly(weights), scores, entries)
        self.run = bind(scorer.loop.run, *self.arguments)
        self._largest = scorer.settings.largest_value
        self._write_cells: Any = None
        self._name_features: Any = None

    def cell_writer(
        self, plan: Records, counts: tuple[int, int]
    ) -> tuple[Callable[..., bool], tuple[Any, ...]]:
        """`write_cells`, and its arguments after the text."""
        arguments = (
            plan,
            counts,
            self._largest,
            self.numbers,
            self.bounds,
            SPELLINGS,
            self.tokens,
            self.writer,
        )
        self._write_cells = self._write_cells or bind(write_cells, b"", *arguments)
        return self._write_cells, arguments

    def note_names(self, names: FeatureNames, joiner: int) -> None:
        """Let the row's features name their slots."""
        names.make_room()
        self._name_features = self._name_features or bind(
            name_features, self.tokens, 0, 1, joiner, names.store
        )
        self._name_features(self.tokens, 0, 1, joiner, names.store)


@kernel
def write_cells(
    text: bytes,
    plan: Records,
    counts: tuple[int, int],
    largest: float,
    numbers: Array,
    bounds: Indices,
    spellings: Spellings,
    tokens: Tokens,
    out: RowWriter,
) -> bool:
    """Make tokens and a row of a dict's cells. ``text`` is the plan's names, and then each text cell.

    ``counts`` says how many numbers and text cells there are. Return False if a number is too large, or if
    a cell holds the separator.
    """
    cells = 0
    for at in range(len(text)):
        tokens.text[at] = text[at]
        if text[at] == _SEPARATOR:
            bounds[cells] = at
            cells += 1
    bounds[cells] = len(text)
    fits = cells == counts[1]
    for j in range(counts[0]):
        fits &= not abs(numbers[j]) > largest
    if fits:
        tokenize(plan, numbers, bounds, spellings, tokens)
        out.put_rows(tokens.starts, tokens.slots, tokens.values, 0, 1)
    return fits
