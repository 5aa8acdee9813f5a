"""The memory that one row passes through, and the kernels that take a dict's cells to its prediction."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import bind, jit_struct, jitable, kernel
from bregman.compiled.text import find
from bregman.linear.features.cells import tokenize
from bregman.linear.features.names import FeatureNames, NameStore
from bregman.linear.features.pairing import COLUMN, NAMESPACE, name_features, name_rows
from bregman.linear.features.tokens import Spellings, Tokens, make_tokens
from bregman.linear.readers.blocks import HEADER
from bregman.linear.rows import Indices, Records, RowWriter, SparseRows, record_type, spare_places
from bregman.linear.rules import ftrl_proximal, mixture
from bregman.linear.rules.scorer import Scorer

# What comes before each text cell of a dict. Like white space, it is trimmed off.
SEPARATOR = "\0"
_SEPARATOR = ord(SEPARATOR)
# The learning loop sees each field as an array of one row.
_EXAMPLE = record_type(np.float64, "target weight score")

# Takes a dict's text, its target and weight, and the names if it is to be learnt from. Gives the prediction or NaN.
Step = Callable[[bytes, float, float, bool, NameStore], float]


@jitable
def prediction_of(score: float, logistic: bool) -> float:
    """What users get for the positive class's score, or for a regression's."""
    if not logistic:
        return score + 0.0
    return 1.0 / (1.0 + math.exp(-score)) if score > -700.0 else math.exp(score)


@jit_struct
class DictCells(NamedTuple):
    """A plan for so many ``numbers`` and ``texts``, with the buffers that they go to.

    The score is multiplied by ``sign``. That is zero if the row's tokens are all that is wanted.
    """

    plan: Records
    numbers: int
    texts: int
    largest: float
    sign: float
    logistic: bool
    values: Array
    bounds: Indices
    spellings: Spellings
    tokens: Tokens
    out: RowWriter
    example: Records

    def write(self, text: bytes, target: float, weight: float, naming: bool, names: NameStore) -> bool:
        """Make a row of ``text``, which is the plan's names and then each text cell.

        Return False if a number is too large, or if a cell holds the separator.
        """
        tokens, cells, size = self.tokens, 0, len(text)
        for at in range(size):
            tokens.text[at] = text[at]
        tokens.text[size] = _SEPARATOR
        at = find(tokens.text, 0, 0, _SEPARATOR, _SEPARATOR)
        while at < size:
            self.bounds[cells] = at
            at, cells = find(tokens.text, at + 1, 0, _SEPARATOR, _SEPARATOR), cells + 1
        self.bounds[cells] = size
        fits = cells == self.texts
        for j in range(self.numbers):
            if self.spellings.is_code(self.values[j]):
                self.values[j] = np.nan
            fits &= not abs(self.values[j]) > self.largest
        if not fits:
            return False
        tokenize(self.plan, self.values, self.bounds, self.spellings, tokens)
        self.out.put_rows(tokens.starts, tokens.slots, tokens.values, 0, 1)
        if naming:
            name_rows(tokens, 0, 1, COLUMN, names)
        example = self.example[0]
        example.target, example.weight, example.score = target, weight, 0.0
        return True

    def prediction(self) -> float:
        """The prediction, once the loop has run."""
        return prediction_of(self.sign * self.example[0].score, self.logistic)


@kernel
def _step_mixture(
    cells: DictCells, loop: Any, text: bytes, target: float, weight: float, naming: bool, names: NameStore
) -> float:
    if not cells.write(text, target, weight, naming, names):
        return np.nan
    if cells.sign:
        mixture.run(*loop)
    return cells.prediction()


@kernel
def _step_at_rate(
    cells: DictCells, loop: Any, text: bytes, target: float, weight: float, naming: bool, names: NameStore
) -> float:
    if not cells.write(text, target, weight, naming, names):
        return np.nan
    if cells.sign:
        ftrl_proximal.run(*loop)
    return cells.prediction()


class RowBuffers:
    """Room for a row of ``room`` bytes, and the learning loop of ``scorer`` bound to it."""

    def __init__(self, scorer: Scorer, room: int) -> None:
        self._settings, entries = scorer.settings, room * scorer.settings.ngrams
        self.room, self.tokens = room, make_tokens([bytes(room)], 1, entries, scorer.settings.mask)
        self.text = self.tokens.text.data
        self.numbers, self._bounds = np.empty(room), np.empty(room + 1, np.int64)
        self.headers, self._example = np.empty(1, HEADER), np.zeros(1, _EXAMPLE)
        places = spare_places(entries)
        self.writer = RowWriter(np.zeros(2, np.int64), np.zeros(entries, np.int32), np.zeros(entries), places)
        targets, weights, scores = np.split(self._example.view(np.float64), 3)
        rows = SparseRows(*self.writer[:3]).frozen()
        self._loop = scorer.arguments(rows, readonly(targets), readonly(weights), scores, entries)
        # These are quicker to reach than an array's items.
        views: list[Any] = [array.data for array in (targets, weights, scores)]
        self._target, self._weight, self._score = views
        self._run = partial(bind(scorer.loop.run, *self._loop), *self._loop)
        self._step: Any = None
        self._name: Any = None

    def step(self, plan: Records, numbers: int, texts: int, sign: float, spellings: Spellings) -> Step:
        """The compiled work on the dicts that follow this plan. See `DictCells`."""
        settings = self._settings
        scratch = self.numbers, self._bounds, spellings, self.tokens, self.writer, self._example
        cells = DictCells(
            plan, numbers, texts, settings.largest_value, sign, settings.loss == "logistic", *scratch
        )
        if self._step is None:
            step = _step_mixture if settings.rate is None else _step_at_rate
            self._step = bind(step, cells, self._loop, b"", 0.0, 0.0, False, FeatureNames(0).store)
        return partial(self._step, cells, self._loop)

    def run(self, target: float, weight: float, offset: float) -> float:
        """Score the line that was written, and learn from it unless its weight is zero."""
        self._target[0], self._weight[0], self._score[0] = target, weight, offset
        self._run()
        return float(self._score[0])

    def note_names(self, names: FeatureNames) -> None:
        """Let the line's features name their slots."""
        names.make_room()
        self._name = self._name or bind(name_features, self.tokens, 0, 1, NAMESPACE, names.store)
        self._name(self.tokens, 0, 1, NAMESPACE, names.store)
