"""The work of `LinearModel.predict_one` and `LinearModel.learn_one`."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from bregman.errors import DataWarning, InputError
from bregman.linear import targets
from bregman.linear.features.hashing import encode
from bregman.linear.features.pairing import Pairing, to_rows
from bregman.linear.features.schema import UNDECIDED, FeatureSchema
from bregman.linear.features.tokens import SPELLINGS, spellings_with
from bregman.linear.inputs import own_columns, prepare
from bregman.linear.labels import Labels
from bregman.linear.rows import LARGEST_VALUE, LARGEST_WEIGHT, SparseRows
from bregman.linear.serving.buffers import RowBuffers, prediction_of
from bregman.linear.serving.dicts import DictLayout, Row
from bregman.linear.serving.lines import LineParser
from bregman.linear.state import ModelState
from bregman.tables.cells import evident_decimal

_FIRST_ROOM = 1 << 11
_ROOM_PERIOD = 1 << 10
_MOST_LAYOUTS = 1 << 13
_SOURCE = "The row"


class RowServer:
    """Lends each call a workspace that no other thread is using.

    A dict like those before it takes the short way that each method starts with, since every call in Python counts.
    """

    def __init__(self, state: ModelState) -> None:
        self._state = state
        self._idle: list[_RowWorkspace] = []

    def predict(self, row: Row | str) -> Any:
        """The row's prediction."""
        state = self._state
        try:
            space = self._idle.pop()
        except IndexError:
            space = _RowWorkspace(state)
        try:
            if space.schema is not state.schema or space.labels is not state.labels:
                space.forget()
            elif type(row) is dict and (layout := space.complete) is not None:
                prediction = layout.step(row, 0.0, 0.0, False, state.names.store)
                if prediction == prediction:
                    return prediction
            return space.predict(row)
        finally:
            self._idle.append(space)

    def learn(self, row: Row | str, y: Any, weight: Any) -> Any:
        """The row's prediction from before it was learnt from."""
        state = self._state
        if type(weight) is not float or not 0.0 <= weight <= LARGEST_WEIGHT:
            weight = _checked_weight(weight)
        try:
            space = self._idle.pop()
        except IndexError:
            space = _RowWorkspace(state)
        try:
            if space.schema is not state.schema or space.labels is not state.labels:
                space.forget()
            elif type(row) is dict and space.direct and (layout := space.to_learn.get(tuple(row))):
                labels, target = space.target(y)
                # Now and then a row goes the long way, which makes room for more names.
                if labels is state.labels and state.rows % _ROOM_PERIOD:
                    target = 1.0 - target if space.classifies else target
                    prediction = layout.step(row, target, weight, True, state.names.store)
                    if prediction == prediction:
                        state.rows += weight != 0.0
                        return prediction
            return space.learn(row, y, weight)
        finally:
            self._idle.append(space)


class _RowWorkspace:
    """Buffers, and what can be worked out once for a model with these columns and classes.

    It is ``direct`` if one run of the loop does all, as it does with one score and no interactions. That
    score is the one of code 0, so two classes have the targets 1 and 0 for the codes 0 and 1.
    """

    def __init__(self, state: ModelState) -> None:
        self._state, self._buffers = state, RowBuffers(state.scorers[0], _FIRST_ROOM)
        self._logistic, self.classifies = state.settings.loss == "logistic", state.settings.classifies
        self.forget()

    def forget(self) -> None:
        """Start afresh with the model as it is now."""
        state = self._state
        self.schema, self.labels = state.schema, state.labels
        self.direct = len(state.scorers) == 1 and not state.settings.interactions
        # By a dict's keys. There is none for keys that would change the schema.
        self._to_predict: dict[Any, DictLayout | None] = {}
        self.to_learn: dict[Any, DictLayout | None] = {}
        # One with all the model's columns. It can predict any dict that has them, whatever else that has.
        self.complete: DictLayout | None = None
        self._lines: LineParser | None = None
        self._codes: dict[Any, float] = {}
        self._sign = state.labels.sign if self.classifies else 1.0
        own = self.schema.missing
        self._spellings = spellings_with(own, evident_decimal(own) or ".") if own else SPELLINGS

    def predict(self, row: Row | str) -> Any:
        """Score a row."""
        if isinstance(row, str):
            pairing, _, _, _, offset = self._write_line(row, learning=False)
            _check_offset(offset, self.labels)
            return self._run_line(pairing, None, 0.0, offset)
        if (prediction := self._run_dict(row, None, 0.0)) is not None:
            return prediction
        data, _ = prepare(self._state, _as_table(row), {}, learning=False, source=_SOURCE)
        return _first(self._state.predictions(self._state.score_all(data.chunks(None))))

    def learn(self, row: Row | str, y: Any, weight: float) -> Any:
        """Score a row and learn from it. Nothing changes until all is checked."""
        if not isinstance(row, str):
            self._layout(row, True)
            labels, target = self.target(y)
            if labels is not self.labels and isinstance(y, str) and y in row:
                warnings.warn(
                    f"y is {y!r}, a key of the row, but learn_one takes the label itself, so that is now a class. "
                    f"If the label is under that key, start a new model and pass y=row.pop({y!r}).",
                    DataWarning,
                    stacklevel=4,
                )
            prediction = self._run_dict(row, target, weight) if labels is self.labels else None
            return self._learn_as_table(row, labels, target, weight) if prediction is None else prediction
        pairing, schema, label, importance, offset = self._write_line(row, learning=True)
        weight = _checked_weight(weight * importance)
        labels, target = self.target(label if y is None else y)
        _check_offset(offset, labels)
        if labels is not self.labels or schema is not self.schema:
            self._state.admit(labels)
            self._state.schema = schema
            self.forget()
        return self._run_line(pairing, target, weight, offset)

    def _write_line(self, line: str, *, learning: bool) -> tuple[Pairing, FeatureSchema, float, float, float]:
        text = encode(line.rstrip("\n") + "\n")
        if len(text) > self._buffers.room:
            self._grow(len(text))
        if self._lines is None:
            self._lines = LineParser(self._state.settings, self.schema, self._buffers)
        return self._lines.pairing, *self._lines.write(text, learning=learning)

    def _run_dict(self, row: Row, target: float | None, weight: float) -> Any:
        """Score a dict, and learn from it if it has a target. Give None if it has a new column or an unusual cell."""
        state, learning = self._state, target is not None
        if (layout := self._layout(row, learning)) is None:
            return None
        if learning:
            state.names.make_room()
        prediction = layout.step(
            row, self._loop_target(target), weight, learning and self.direct, state.names.store
        )
        if math.isnan(prediction):
            if layout.needed <= self._buffers.room:
                return None
            self._grow(layout.needed)
            return self._run_dict(row, target, weight)
        if not self.direct:
            return self._run_tokens(layout.pairing, target, weight, 0.0)
        if learning:
            state.rows += weight != 0.0
        elif layout.columns == len(self.schema.roles) > 0:
            self.complete = layout
        return prediction

    def _layout(self, row: Row, learning: bool) -> DictLayout | None:
        if not isinstance(row, Mapping):
            raise InputError(
                f"A row must be a dict or a line of text, not a {type(row).__name__}. "
                "For a row of an array, give [row] to predict or learn."
            )
        state, keys, layouts = self._state, tuple(row), self.to_learn if learning else self._to_predict
        if keys in layouts:
            return layouts[keys]
        names, judge = _names(keys), (lambda _: UNDECIDED) if learning else None
        reserved = own_columns(state, names) if learning else {}
        schema, plan = self.schema.table(state.settings, _SOURCE, names, judge, reserved)
        if len(layouts) >= _MOST_LAYOUTS:
            layouts.clear()
        same, sign = schema == self.schema, self._sign * self.direct
        layouts[keys] = DictLayout(keys, plan, self._buffers, sign, self._spellings) if same else None
        return layouts[keys]

    def _grow(self, needed: int) -> None:
        self._buffers = RowBuffers(self._state.scorers[0], 2 * needed)
        self.forget()

    def target(self, y: Any) -> tuple[Labels, float]:
        """The classes with ``y`` among them, and its code; or the outcome."""
        if self.classifies:
            try:
                return self.labels, self._codes[y]
            except (KeyError, TypeError):
                pass
        elif isinstance(y, (int, float)) and abs(y) <= LARGEST_VALUE:
            return self.labels, float(y)
        if y is None or (isinstance(y, float) and math.isnan(y)):
            raise InputError("The row has no label. Give y, or use predict_one.")
        labels, goals = targets.encoded([y], 1, self._state.settings, self.labels)
        if self.classifies and labels is self.labels:
            self._codes[y] = goals.item()
        return labels, goals.item()

    def _loop_target(self, target: float | None) -> float:
        return 0.0 if target is None else 1.0 - target if self.classifies else target

    def _run_line(self, pairing: Pairing, target: float | None, weight: float, offset: float) -> Any:
        """Score the line in the buffers, and learn from it if it has a target."""
        if not self.direct:
            return self._run_tokens(pairing, target, weight, offset)
        names, learning = self._state.names, target is not None
        if learning:
            names.make_room()
            self._state.rows += weight != 0.0
        score = self._buffers.run(
            self._loop_target(target), weight, self._sign * offset, learning, names.store
        )
        return prediction_of(self._sign * score, self._logistic)

    def _run_tokens(self, pairing: Pairing, target: float | None, weight: float, offset: float) -> Any:
        names = None if target is None else self._state.names
        return self._run_batch(next(to_rows(self._buffers.tokens, 1, pairing, names)), target, weight, offset)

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
