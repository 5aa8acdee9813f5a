"""The work of `LinearModel.predict_one` and `LinearModel.learn_one`."""

import dataclasses
import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from bregman.errors import InputError
from bregman.linear import targets
from bregman.linear.features.hashing import encode
from bregman.linear.features.pairing import COLUMN, Pairing, pairing_of, to_rows
from bregman.linear.features.schema import UNDECIDED, FeatureSchema
from bregman.linear.inputs import is_untyped, own_columns, prepare
from bregman.linear.labels import Labels
from bregman.linear.rows import LARGEST_VALUE, LARGEST_WEIGHT, SparseRows
from bregman.linear.serving.buffers import RowBuffers, prediction_of
from bregman.linear.serving.dicts import DictLayout, Row
from bregman.linear.serving.lines import LineParser
from bregman.linear.serving.words import Vocabulary, WordLayout
from bregman.linear.state import ModelState

_FIRST_ROOM = 1 << 11
_ROOM_PERIOD = 1 << 10
_MOST_LAYOUTS = 1 << 13
_SOURCE = "The row"
_LEAK_CURE = "Start a new model, and pass y=row.pop({0}) or ignore={0}."


class RowServer:
    """Lends each call a workspace that no other thread is using.

    A dict like those before it takes the short way that each method starts with, since every call in Python counts.
    """

    def __init__(self, state: ModelState) -> None:
        self._state = state
        self._idle: list[_RowWorkspace] = []
        self._vocabulary = Vocabulary(state)

    def predict(self, row: Row | str) -> Any:
        """The row's prediction."""
        state = self._state
        try:
            space = self._idle.pop()
        except IndexError:
            space = self._renewed(None)
        if space.vocabulary.edition != state.edition:
            self._renewed(space)
        try:
            if type(row) is dict and (layout := space.usual) is not None:
                prediction = layout.step(row, 0.0, 0.0, False, state.names.store)
                if prediction == prediction:
                    return prediction
            return space.predict(row)
        finally:
            self._idle.append(space)

    def learn(self, row: Row | str, y: Any, weight: Any) -> Any:
        """The row's prediction from before it was learnt from."""
        if type(weight) is not float or not 0.0 <= weight <= LARGEST_WEIGHT:
            weight = _checked_weight(weight)
        state = self._state
        try:
            space = self._idle.pop()
        except IndexError:
            space = self._renewed(None)
        if space.vocabulary.edition != state.edition:
            self._renewed(space)
        try:
            if (
                type(row) is dict
                and space.direct
                and (layout := space.to_learn.get(tuple(row), space.words[True]))
            ):
                labels, target = space.target(y)
                # Now and then a row goes the long way, which makes room for more names.
                if labels is state.labels and state.rows % _ROOM_PERIOD and not state.leaks.active:
                    target = 1.0 - target if space.classifies else target
                    prediction = layout.step(row, target, weight, True, state.names.store)
                    if prediction == prediction:
                        state.rows += weight != 0.0
                        return prediction
            return space.learn(row, y, weight)
        finally:
            self._idle.append(space)

    def _renewed(self, space: "_RowWorkspace | None") -> "_RowWorkspace":
        """``space``, or else a new one, for the model as it is now."""
        if self._vocabulary.edition != self._state.edition:
            self._vocabulary = Vocabulary(self._state)
        if space is None:
            return _RowWorkspace(self._state, self._vocabulary)
        space.vocabulary = self._vocabulary
        space.forget()
        return space


class _RowWorkspace:
    """Buffers, and what can be worked out once for a model with these columns and classes.

    It is ``direct`` if one run of the loop does all, as it does with one score and no interactions. That
    score is the one of code 0, so two classes have the targets 1 and 0 for the codes 0 and 1.
    """

    def __init__(self, state: ModelState, vocabulary: Vocabulary) -> None:
        self._state, self._buffers, self.vocabulary = (
            state,
            RowBuffers(state.scorers[0], _FIRST_ROOM),
            vocabulary,
        )
        self._logistic, self.classifies = state.settings.loss == "logistic", state.settings.classifies
        self.forget()

    def forget(self, room: int = 0) -> None:
        """Start afresh with the model as it is now, and with ``room`` for a longer row."""
        state, settings = self._state, self._state.settings
        if room or self._buffers.table is not state.scorers[0].table:
            self._buffers = RowBuffers(state.scorers[0], room or self._buffers.room)
        self.labels, self.direct = state.labels, len(state.scorers) == 1 and not settings.interactions
        # By a dict's keys. There is none for keys that would change the schema.
        self._to_predict: dict[Any, DictLayout | None] = {}
        self.to_learn: dict[Any, DictLayout | None] = {}
        # For rows that lack some of the model's words: one layout to predict, and one to learn.
        self.words = [
            WordLayout(
                self.vocabulary,
                self._buffers,
                lru_cache(_MOST_LAYOUTS)(partial(self._new_layout, learning)),
                learning,
            )
            if self.vocabulary.slots
            else None
            for learning in (False, True)
        ]
        # The one to try first for a prediction. One with all the model's columns serves any dict that has them.
        self.usual: DictLayout | WordLayout | None = self.words[False] if self.direct else None
        self._pairing = pairing_of(settings, COLUMN, state.schema.pairs(settings))
        self._lines: LineParser | None = None
        self._codes: dict[Any, float] = {}
        self._sign = state.labels.sign if self.classifies else 1.0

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
            if self._state.leaks.active:
                self._refuse_leak(row, y)
            prediction = self._run_dict(row, target, weight) if labels is self.labels else None
            if prediction is None:
                return self._learn_as_table(row, labels, target, weight, is_untyped([row], y))
            return prediction
        pairing, schema, label, importance, offset = self._write_line(row, learning=True)
        weight = _checked_weight(weight * importance)
        labels, target = self.target(label if y is None else y)
        _check_offset(offset, labels)
        if labels is not self.labels or schema is not self._state.schema:
            self._state.admit(labels, schema)
            self.forget()
        return self._run_line(pairing, target, weight, offset)

    def _refuse_leak(self, row: Row, y: Any) -> None:
        if self.classifies and not self.labels.seen and isinstance(y, str) and y in row:
            raise InputError(
                f"y is {y!r}, a key of the row, but learn_one takes the label itself. If the label is under that "
                f"key, pass y=row.pop({y!r}). If {y!r} is a class, list them all with classes."
            )
        own = self._state.target, self._state.weight
        columns = {str(key): [cell] for key, cell in row.items() if key not in own}
        self._state.leaks.check(columns, targets.column([y], "y", 1).tolist(), _LEAK_CURE, apart=True)

    def _write_line(self, line: str, *, learning: bool) -> tuple[Pairing, FeatureSchema, float, float, float]:
        text = encode(line.rstrip("\n") + "\n")
        if len(text) > self._buffers.room:
            self.forget(2 * len(text))
        if self._lines is None:
            self._lines = LineParser(self._state.settings, self._state.schema, self._buffers)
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
            self.forget(2 * layout.needed)
            return self._run_dict(row, target, weight)
        if not self.direct:
            return self._run_tokens(self._pairing, target, weight, 0.0)
        if learning:
            state.rows += weight != 0.0
        elif isinstance(layout, DictLayout) and layout.columns == self.vocabulary.columns > 0:
            self.usual = layout
        return prediction

    def _layout(self, row: Row, learning: bool) -> DictLayout | WordLayout | None:
        if not isinstance(row, Mapping):
            raise InputError(
                f"A row must be a dict or a line of text, not a {type(row).__name__}. "
                "For a row of an array, give [row] to predict or learn."
            )
        keys, layouts = tuple(row), self.to_learn if learning else self._to_predict
        if self.vocabulary.slots and len(keys) < self.vocabulary.columns:
            return self.words[learning]
        if not keys:
            raise InputError(
                "The row is empty. Give it its columns, with None for any value that is unknown."
            )
        if keys not in layouts:
            if len(layouts) >= _MOST_LAYOUTS:
                layouts.clear()
            layouts[keys], self.vocabulary.pinned = self._new_layout(learning, keys), True
        return layouts[keys]

    def _new_layout(self, learning: bool, keys: tuple[Any, ...], partial: bool = False) -> DictLayout | None:
        state, names = self._state, [str(key) for key in keys]
        if len(set(names)) < len(names):
            raise InputError("Two keys of the row are spelt alike. Give each a name of its own.")
        judge, reserved = ((lambda _: UNDECIDED), own_columns(state, names)) if learning else (None, {})
        schema, plan = state.schema.table(state.settings, _SOURCE, names, judge, reserved, partial)
        return (
            DictLayout(keys, plan, self._buffers, self._sign * self.direct)
            if schema == state.schema
            else None
        )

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

    def _learn_as_table(self, row: Row, labels: Labels, target: float, weight: float, untyped: bool) -> Any:
        state = self._state
        data, _ = prepare(state, _as_table(row), {}, learning=True, source=_SOURCE, untyped=untyped)
        # Dicts commonly leave out what they lack, so a column that one brings is not required of the others.
        optional = {*data.schema.optional, *(data.schema.roles.keys() - state.schema.roles.keys())}
        schema = dataclasses.replace(data.schema, optional=tuple(sorted(optional)))
        rows = next(data.chunks(state.names))
        state.admit(labels, schema)
        return self._run_batch(rows, target, weight, 0.0)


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
