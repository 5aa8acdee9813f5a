"""The work of `LinearModel.predict_one` and `LinearModel.learn_one`."""

import dataclasses
import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from bregman.errors import InputError
from bregman.linear import targets
from bregman.linear.features.hashing import encode
from bregman.linear.features.pairing import Pairing, to_rows
from bregman.linear.features.schema import UNDECIDED, FeatureSchema
from bregman.linear.inputs import own_columns, prepare
from bregman.linear.labels import Labels
from bregman.linear.rows import LARGEST_VALUE, LARGEST_WEIGHT, SparseRows
from bregman.linear.serving.buffers import RowBuffers
from bregman.linear.serving.dicts import DictLayout, Row
from bregman.linear.serving.lines import LineParser
from bregman.linear.state import ModelState

_FIRST_ROOM = 1 << 11
_MOST_LAYOUTS = 1 << 13
_SOURCE = "The row"


class RowServer:
    """Lends each call a workspace that no other thread is using."""

    def __init__(self, state: ModelState) -> None:
        self._state = state
        self._idle: list[_RowWorkspace] = []

    def predict(self, row: Row | str) -> Any:
        """The row's prediction."""
        space = self._borrow()
        try:
            return space.predict(row)
        finally:
            self._idle.append(space)

    def learn(self, row: Row | str, y: Any, weight: Any) -> Any:
        """The row's prediction from before it was learnt from."""
        space = self._borrow()
        try:
            return space.learn(row, y, _checked_weight(weight))
        finally:
            self._idle.append(space)

    def _borrow(self) -> "_RowWorkspace":
        try:
            space = self._idle.pop()
        except IndexError:
            return _RowWorkspace(self._state)
        if space.schema is not self._state.schema or space.labels is not self._state.labels:
            space.forget()
        return space


class _RowWorkspace:
    """Buffers, and what can be worked out once for a model with these columns and classes."""

    def __init__(self, state: ModelState) -> None:
        self._state, self._buffers = state, RowBuffers(state.scorers[0], _FIRST_ROOM)
        self._logistic, self._classifies = state.settings.loss == "logistic", state.settings.classifies
        self.forget()

    def forget(self) -> None:
        """Start afresh with the model as it is now."""
        state = self._state
        self.schema, self.labels = state.schema, state.labels
        self._lines: LineParser | None = None
        # By a dict's keys, for predicting and for learning.
        self._layouts: tuple[dict[Any, DictLayout | None], ...] = {}, {}
        self._codes: dict[Any, float] = {}
        self._direct = len(state.scorers) == 1 and not state.settings.interactions
        self._sign = state.labels.sign if self._classifies else 1.0

    def predict(self, row: Row | str) -> Any:
        """Score a row."""
        if isinstance(row, str):
            pairing, _, _, _, offset = self._write_line(row, learning=False)
            _check_offset(offset, self.labels)
            return self._run(pairing, None, 0.0, offset)
        if layout := self._write_dict(row, False):
            return self._run(layout.pairing, None, 0.0, 0.0)
        data, _ = prepare(self._state, _as_table(row), {}, learning=False, source=_SOURCE)
        return _first(self._state.predictions(self._state.score_all(data.chunks(None))))

    def learn(self, row: Row | str, y: Any, weight: float) -> Any:
        """Score a row and learn from it. Nothing changes until all is checked."""
        if isinstance(row, str):
            pairing, schema, label, importance, offset = self._write_line(row, learning=True)
            y, weight = label if y is None else y, _checked_weight(weight * importance)
        elif layout := self._write_dict(row, True):
            pairing, schema, offset = layout.pairing, self.schema, 0.0
        else:
            return self._learn_as_table(row, *self._target(y), weight)
        labels, target = self._target(y)
        _check_offset(offset, labels)
        if labels is not self.labels or schema is not self.schema:
            self._state.admit(labels)
            self._state.schema = schema
            self.forget()
        return self._run(pairing, target, weight, offset)

    def _write_line(self, line: str, *, learning: bool) -> tuple[Pairing, FeatureSchema, float, float, float]:
        text = encode(line.rstrip("\n") + "\n")
        if len(text) > self._buffers.room:
            self._grow(len(text))
        if self._lines is None:
            self._lines = LineParser(self._state.settings, self.schema, self._buffers)
        return self._lines.pairing, *self._lines.write(text, learning=learning)

    def _write_dict(self, row: Row, learning: bool) -> DictLayout | None:
        """Fill the buffers, unless the row has a new column or an unusual cell."""
        if type(row) is not dict and not isinstance(row, Mapping):
            raise InputError(
                f"A row must be a dict or a line of text, not a {type(row).__name__}. "
                "For a row of an array, give [row] to predict or learn."
            )
        keys = tuple(row)
        try:
            layout = self._layouts[learning][keys]
        except KeyError:
            layout = self._new_layout(keys, learning)
        if layout is None or layout.write(row):
            return layout
        if layout.needed <= self._buffers.room:
            return None
        self._grow(layout.needed)
        return self._write_dict(row, learning)

    def _new_layout(self, keys: tuple[Any, ...], learning: bool) -> DictLayout | None:
        state, names, layouts = self._state, _names(keys), self._layouts[learning]
        judge = (lambda _: UNDECIDED) if learning else None
        reserved = own_columns(state, names) if learning else {}
        schema, plan = self.schema.table(state.settings, _SOURCE, names, judge, reserved)
        if len(layouts) >= _MOST_LAYOUTS:
            layouts.clear()
        layouts[keys] = DictLayout(keys, plan, self._buffers) if schema == self.schema else None
        return layouts[keys]

    def _grow(self, needed: int) -> None:
        self._buffers = RowBuffers(self._state.scorers[0], 2 * needed)
        self.forget()

    def _target(self, y: Any) -> tuple[Labels, float]:
        """The classes with ``y`` among them, and its code; or the outcome."""
        if self._classifies:
            if isinstance(y, Hashable) and (code := self._codes.get(y)) is not None:
                return self.labels, code
        elif isinstance(y, int | float) and abs(y) <= LARGEST_VALUE:
            return self.labels, float(y)
        if y is None or (isinstance(y, float) and math.isnan(y)):
            raise InputError("The row has no label. Give y, or use predict_one.")
        labels, goals = targets.encoded([y], 1, self._state.settings, self.labels)
        if self._classifies and labels is self.labels:
            self._codes[y] = goals.item()
        return labels, goals.item()

    def _run(self, pairing: Pairing, target: float | None, weight: float, offset: float) -> Any:
        """Score the row in the buffers, and learn from it if it has a target."""
        state, buffers = self._state, self._buffers
        if not self._direct:
            rows = next(to_rows(buffers.tokens, 1, pairing, None if target is None else state.names))
            return self._run_batch(rows, target, weight, offset)
        if target is not None:
            buffers.note_names(state.names, pairing.joiner)
            state.rows += weight != 0
            # The one scorer of two classes is that of code 0.
            buffers.target[0] = 1.0 - target if self._classifies else target
        buffers.weight[0], buffers.score[0] = weight, self._sign * offset
        buffers.run(*buffers.arguments)
        score = self._sign * buffers.score[0]
        if not self._logistic:
            return score + 0.0
        return 1.0 / (1.0 + math.exp(-score)) if score > -700.0 else math.exp(score)

    def _run_batch(self, rows: SparseRows, target: float | None, weight: float, offset: float) -> Any:
        """A batch of one row, which serves for interactions and for more than two classes too."""
        state, offsets = self._state, np.array([offset])
        if target is None:
            return _first(state.predictions(state.score(rows, offsets)))
        return _first(state.predictions(state.learn(rows, np.array([target]), np.array([weight]), offsets)))

    def _learn_as_table(self, row: Row, labels: Labels, target: float, weight: float) -> Any:
        state = self._state
        data, _ = prepare(state, _as_table(row), {}, learning=True, source=_SOURCE)
        # Dicts commonly leave out what they lack, so a column that one brings is not required of the others.
        optional = {*data.schema.optional, *(data.schema.roles.keys() - state.schema.roles.keys())}
        schema = dataclasses.replace(data.schema, optional=tuple(sorted(optional)))
        rows = next(data.chunks(state.names))
        state.admit(labels)
        state.schema = state.schema if schema == state.schema else schema
        return self._run_batch(rows, target, weight, 0.0)


def _names(keys: tuple[Any, ...]) -> list[str]:
    names = [str(key) for key in keys]
    if not names:
        raise InputError("The row is empty. Give it its columns, with None for any value that is unknown.")
    if len(set(names)) < len(names):
        raise InputError("Two keys of the row are spelt alike. Give each a name of its own.")
    return names


def _as_table(row: Row) -> Any:
    from bregman.linear.features.frames import frame_of_row

    return frame_of_row(row)


def _first(predictions: Any) -> Any:
    return predictions[0] if predictions.ndim == 2 else predictions.item()


def _checked_weight(weight: Any) -> float:
    if isinstance(weight, float | int) and 0 <= weight <= LARGEST_WEIGHT:
        return float(weight)
    return float(targets.weights(weight, 1)[0])


def _check_offset(offset: float, labels: Labels) -> None:
    if abs(offset) > LARGEST_VALUE:
        raise InputError(f"The line's initial score, {offset}, is larger than {LARGEST_VALUE:g}. Rescale it.")
    if offset and labels.outputs > 1:
        raise InputError(
            f"The line has an initial score, but each of the {labels.outputs} classes has a score of its own. "
            "Leave it out, or keep to two classes."
        )
