"""The memory that one row passes through, and the kernels that take a dict's cells to its prediction."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, jitable, kernel
from bregman.compiled.partial import with_arguments
from bregman.compiled.text import find
from bregman.linear.features.cells import tokenize
from bregman.linear.features.names import FeatureNames, NameStore
from bregman.linear.features.pairing import COLUMN, NAMESPACE, name_rows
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

# A plan's columns, and how many of them are numbers and texts.
DictPlan = tuple[Records, int, int]
# A dict's plan and text, whether its features name their slots, and the names.
DictText = tuple[DictPlan, bytes, bool, NameStore]
# Takes a tuple of a `DictText`, how many words the dict has besides, its target and its weight. Gives the prediction
# or NaN.
Step = Callable[[tuple[Any, ...]], float]


@jitable
def prediction_of(score: float, logistic: bool) -> float:
    """What users get for the positive class's score, or for a regression's."""
    if not logistic:
        return score + 0.0
    return 1.0 / (1.0 + math.exp(-score)) if score > -700.0 else math.exp(score)


@jitable
def _write_row(tokens: Tokens, out: RowWriter, joiner: int, naming: bool, names: NameStore) -> None:
    out.put_only_row(tokens.slots, tokens.values, tokens.starts[1])
    if naming:
        name_rows(tokens, 0, 1, joiner, names)


_write_line = kernel(_write_row)


@jit_struct
class DictCells(NamedTuple):
    """The buffers that a dict's cells go to.

    ``values`` has the words' slots, the words' values, and then the plan's numbers.
    The score is multiplied by ``sign``. That is zero if the row's tokens are all that is wanted.
    """

    largest: float
    sign: float
    logistic: bool
    values: Array
    bounds: Indices
    spellings: Spellings
    tokens: Tokens
    out: RowWriter
    example: Records

    def write(self, row: DictText, words: int, target: float, weight: float) -> bool:
        """Make a row of its text, which is the plan's names and then each text cell.

        Return False if a number is too large, or if a cell holds the separator.
        """
        (columns, numbers, texts), text, naming, names = row
        tokens, cells, size = self.tokens, 0, len(text)
        for at in range(size):
            tokens.text[at] = text[at]
        tokens.text[size] = _SEPARATOR
        at = find(tokens.text, 0, 0, _SEPARATOR, _SEPARATOR)
        while at < size:
            self.bounds[cells] = at
            at, cells = find(tokens.text, at + 1, 0, _SEPARATOR, _SEPARATOR), cells + 1
        self.bounds[cells] = size
        fits = cells == texts
        for j in range(words, 2 * words + numbers):
            if self.spellings.is_code(self.values[j]):
                self.values[j] = np.nan
            fits &= not abs(self.values[j]) > self.largest
        if not fits:
            return False
        tokenize(columns, self.values[2 * words :], self.bounds, self.spellings, tokens)
        for j in range(words):
            tokens.add_number(tokens.starts[1] + j, int(self.values[j]), self.values[words + j])
        tokens.starts[1] += words
        _write_row(tokens, self.out, COLUMN, naming, names)
        example = self.example[0]
        example.target, example.weight, example.score = target, weight, 0.0
        return True

    def prediction(self) -> float:
        """The prediction, once the loop has run."""
        return prediction_of(self.sign * self.example[0].score, self.logistic)


@kernel
def _step_mixture(
    cells: DictCells, loop: Any, row: DictText, words: int, target: float, weight: float
) -> float:
    if not cells.write(row, words, target, weight):
        return np.nan
    if cells.sign:
        mixture.run(*loop)
    return cells.prediction()


@kernel
def _step_at_rate(
    cells: DictCells, loop: Any, row: DictText, words: int, target: float, weight: float
) -> float:
    if not cells.write(row, words, target, weight):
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
        self.table, self.numbers, self._bounds = scorer.table, np.empty(room), np.empty(room + 1, np.int64)
        self.headers, self._example = np.empty(1, HEADER), np.zeros(1, _EXAMPLE)
        places = spare_places(entries)
        self._writer = RowWriter(
            np.zeros(2, np.int64),
            np.zeros(entries, np.int32),
            np.zeros(entries),
            places,
            scorer.settings.mask,
        )
        targets, weights, scores = np.split(self._example.view(np.float64), 3)
        rows = SparseRows(*self._writer[:3]).frozen()
        self._loop = scorer.arguments(
            rows, readonly(targets), readonly(weights), scores, entries, len(scorer.centres.means)
        )
        # These are quicker to reach than an array's items.
        views: list[Any] = [array.data for array in (targets, weights, scores)]
        self._target, self._weight, self._score = views
        self._run = scorer.loop.run
        self._steps: dict[tuple[float, int], tuple[Step, Step]] = {}

    def steps(self, plan: DictPlan, sign: float, spellings: Spellings) -> tuple[Step, Step]:
        """The compiled work on dicts for any plan, and the same with no `DictText` for those that have only words."""
        if (key := (sign, id(spellings))) not in self._steps:
            settings = self._settings
            scratch = self.numbers, self._bounds, spellings, self.tokens, self._writer, self._example
            fixed = DictCells(settings.largest_value, sign, settings.loss == "logistic", *scratch), self._loop
            step = _step_mixture if settings.rate is None else _step_at_rate
            empty = (plan[0][:0], 0, 0), b"", False, FeatureNames(0).store
            self._steps[key] = (
                with_arguments(step, fixed, empty, 0, 0.0, 0.0),
                with_arguments(step, (*fixed, empty), 0, 0.0, 0.0),
            )
        return self._steps[key]

    def run(self, target: float, weight: float, offset: float, naming: bool, names: NameStore) -> float:
        """Score the line whose tokens were written, and learn from it unless its weight is zero."""
        write, run = self._line_kernels
        write((naming, names))
        self._target[0], self._weight[0], self._score[0] = target, weight, offset
        run()
        return float(self._score[0])

    @cached_property
    def _line_kernels(self) -> tuple[Callable[..., None], Callable[..., None]]:
        write = with_arguments(
            _write_line, (self.tokens, self._writer, NAMESPACE), False, FeatureNames(0).store
        )
        return write, with_arguments(self._run, self._loop)
