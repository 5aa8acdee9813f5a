"""All that a linear model has learnt, and the step from rows to scores."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.linear.features.names import FeatureNames
from bregman.linear.features.schema import FeatureSchema
from bregman.linear.labels import Labels
from bregman.linear.leaks import LeakWatch
from bregman.linear.rows import Indices, SparseRows
from bregman.linear.rules import ftrl_proximal, steps
from bregman.linear.rules.scorer import Scorer, touched_by
from bregman.linear.settings import FIRST_COLUMNS, ModelSettings
from bregman.state.archive import Saved

KIND = "linear model"
MAX_CLASSES = 1000
MAX_TABLE_BYTES = 8 << 30
SAVED_NAMES = 1 << 16

# The score of a class that has not been seen yet: next to impossible, or just beyond the margin.
UNSEEN_SCORE = {"logistic": -36.0, "hinge": -1.0}


class ModelState:
    """The scorers of a model, and what its features and classes are called.

    Two classes have one scorer, for code 0: the order in which labels turn up then never changes the
    weights, only their reading. More classes have a scorer each, in order of their codes.

    Attributes
    ----------
    rows : int
        How many rows have been learnt from, counting each pass.
    target, weight : str or None
        The columns that the targets and the sample weights were last taken from.
    edition : int
        Counts the changes to the schema and the classes, but for those by `add_numbers`.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        slot_bytes = 8 * (steps if settings.rate is None else ftrl_proximal).SLOT_SIZE
        limit = max(min(MAX_CLASSES, MAX_TABLE_BYTES // (slot_bytes * (settings.mask + FIRST_COLUMNS))), 2)
        self.labels = Labels((), False, limit)
        for label in settings.classes or ():
            self.labels = self.labels.admitting(label, established=False, listed=True)
        self.labels = dataclasses.replace(self.labels, declared=settings.classes is not None)
        self.scorers = [Scorer(settings) for _ in range(self.labels.outputs)]
        self._schema, self.edition, self.leaks = FeatureSchema(), 0, LeakWatch(settings)
        self._added: list[str] = []
        self.names = FeatureNames(settings.mask + 1)
        self.rows = 0
        self.target: str | None = None
        self.weight: str | None = None

    @property
    def schema(self) -> FeatureSchema:
        """The input that the model has learnt from."""
        if added := self._added:
            # Threads that predict may come here together.
            old = self._schema
            numbers, optional = tuple(dict.fromkeys([*old.numbers, *added])), sorted({*old.optional, *added})
            self._schema = dataclasses.replace(old, numbers=numbers, optional=tuple(optional))
            self._added = []
        return self._schema

    def admit(self, labels: Labels, schema: FeatureSchema) -> None:
        """Make room for new classes and columns."""
        if labels == self.labels and schema == self.schema:
            return
        scorers, mask = self.scorers, self.settings.mask
        if len(scorers) == 1 < labels.outputs:
            scorers = [scorers[0], scorers[0].mirrored()]
        self.scorers = scorers + [Scorer(self.settings) for _ in range(labels.outputs - len(scorers))]
        self.labels, self._schema, self.edition = labels, schema, self.edition + 1
        # Hashed features are no columns, and so wide a matrix is a sparse one.
        indexed = not schema.namespaces and schema.width <= min(mask + 1, FIRST_COLUMNS)
        first, width = (mask + 2, len(schema.numbers)) if schema.named else (0, schema.width * indexed)
        for scorer in self.scorers:
            scorer.widen(len(schema.numbers), first, 0 if schema.verbatim else width)

    def add_numbers(self, names: Iterable[str]) -> None:
        """Add number columns that rows may lack, at a cost that does not grow with the schema. They must have room."""
        self._added += names

    @property
    def counts_from_zero(self) -> bool:
        """Whether the model has learnt from an index 0, as it never does from most LIBSVM files."""
        return self.schema.dense or any(scorer.table[0].any() for scorer in self.scorers)

    def learn(self, rows: SparseRows, targets: Array, weights: Array, offsets: Array | None = None) -> Array:
        """Score each row, then learn from it. ``targets`` are outcomes, or the codes of admitted classes.

        A row of weight zero is only scored. The result has a column for each scorer.
        """
        scores = self._start(rows.size, offsets)
        for code, scorer in enumerate(self.scorers):
            if not self.settings.classifies:
                scorer.run(rows, targets, weights, scores[code])
                continue
            own = targets == code
            if self.has_started(code):
                scorer.run(rows, own.astype(np.float64), weights, scores[code])
                continue
            # A late class starts at its first row, however the stream is cut into batches.
            waiting = ~np.logical_or.accumulate(own & (weights > 0))
            scorer.run(rows, own.astype(np.float64), np.where(waiting, 0.0, weights), scores[code])
            first = int(waiting.sum())
            scores[code, : first + 1] = UNSEEN_SCORE[self.settings.loss]
            if first < rows.size and self.settings.loss == "logistic":
                # Laplace's rule: after n rows, something new has odds of 1 to n + 1.
                scores[code, first] = -math.log(self.rows + np.count_nonzero(weights[:first]) + 1)
        self.rows += int(np.count_nonzero(weights))
        return scores.T

    def score(self, rows: SparseRows, offsets: Array | None = None) -> Array:
        """Each row's scores, with a column for each scorer. Nothing changes."""
        scores, zeros = self._start(rows.size, offsets), np.zeros(rows.size)
        for code, scorer in enumerate(self.scorers):
            if self.has_started(code):
                scorer.run(rows, zeros, zeros, scores[code])
            else:
                scores[code] = UNSEEN_SCORE[self.settings.loss]
        return scores.T

    def score_all(self, chunks: Iterable[SparseRows]) -> Array:
        """`score` of one chunk after another."""
        return np.concatenate([np.empty((0, len(self.scorers))), *map(self.score, chunks)])

    def has_started(self, code: int) -> bool:
        """Whether a class has a score of its own yet. One that comes late starts at its first row."""
        return code < 2 or self.labels.declared or bool(self.scorers[code].seen)

    def _start(self, size: int, offsets: Array | None) -> Array:
        scores = np.zeros((len(self.scorers), size))
        if offsets is not None and len(self.scorers) == 1:
            scores[0] = self.oriented(offsets[:, None])
        return scores

    def oriented(self, values: Array) -> Array:
        """A column for each scorer as users see it: the positive class's, or one for each class in order."""
        if len(self.scorers) > 1:
            return values[:, self.labels.order]
        return values[:, 0] * (self.labels.sign if self.settings.classifies else 1.0) + 0.0

    def predictions(self, scores: Array) -> Array:
        """What users get for scores: probabilities under the logistic loss, and otherwise the scores."""
        scores = self.oriented(scores)
        if self.settings.loss != "logistic":
            return scores
        if scores.ndim == 2:
            return np.exp(log_probabilities(scores))
        with np.errstate(over="ignore"):
            odds = np.exp(np.negative(scores, out=scores), out=scores)
        return np.reciprocal(np.add(odds, 1.0, out=odds), out=odds)

    def strongest(self, count: int, scorers: list[Scorer]) -> Indices:
        """The slots with the largest effect in any of ``scorers``, largest first. Each has some effect."""
        slots = touched_by(scorers)
        sizes = np.zeros(len(slots))
        for scorer in scorers:
            np.maximum(sizes, np.abs(scorer.effects(slots)), out=sizes)
        kept = np.flatnonzero((sizes > 0) & (slots != self.settings.mask + 1))
        if count < len(kept):
            kept = kept[sizes[kept] >= np.partition(sizes[kept], -count)[-count]]
        return slots[kept[np.argsort(-sizes[kept], kind="stable")[:count]]]

    def name(self, slot: int) -> str:
        """What the feature in a slot is called."""
        if slot > self.settings.mask:
            return self.schema.numbers[slot - self.settings.mask - 2]
        name = self.names.get(slot)
        return name if name is not None else str(slot) if slot < self.schema.width else f"slot {slot}"

    def saved_names(self) -> dict[str, NDArray[Any]]:
        """The names worth keeping. Any other comes back when its feature does."""
        named = np.flatnonzero(self.names.store.votes)
        return self.names.export(
            named if len(named) <= SAVED_NAMES else self.strongest(SAVED_NAMES, self.scorers)
        )

    def saved(self) -> Saved:
        """The state as it is kept on disk, with only the slots that are in use."""
        settings, schema = dataclasses.asdict(self.settings), dataclasses.asdict(self.schema)
        header = {
            "settings": settings,
            "schema": schema,
            "labels": self.labels.seen,
            "rows": self.rows,
            "target": self.target,
            "weight": self.weight,
        }
        arrays = self.saved_names()
        for code, scorer in enumerate(self.scorers):
            slots = scorer.touched()
            arrays[f"slots{code}"], arrays[f"table{code}"] = (
                slots.astype(np.uint32),
                scorer.table.take(slots, axis=0),
            )
            arrays[f"totals{code}"] = scorer.totals.copy()
            arrays[f"columns{code}"] = scorer.columns
        return Saved(KIND, header, arrays)


def restore(saved: Saved) -> ModelState:
    """The state that `ModelState.saved` describes."""
    header, arrays = saved.header, saved.arrays
    state = ModelState(ModelSettings(**header["settings"]))
    schema: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in header["schema"].items()}
    state.admit(dataclasses.replace(state.labels, seen=tuple(header["labels"])), FeatureSchema(**schema))
    state.rows, state.target, state.weight = int(header["rows"]), header["target"], header["weight"]
    state.leaks.active = not state.rows
    state.names.adopt(arrays)
    for code, scorer in enumerate(state.scorers):
        scorer.table[arrays[f"slots{code}"]] = arrays[f"table{code}"]
        scorer.totals[:] = arrays[f"totals{code}"]
        scorer.columns = arrays[f"columns{code}"]
    return state


def log_probabilities(scores: Array) -> Array:
    """Each class's probability against the rest, divided by their sum, in logarithms."""
    logs = -np.logaddexp(0.0, -scores)
    return np.asarray(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
