"""The public face of the linear models."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.errors import IncompatibleError, InputError
from bregman.io.atomic import PathLike
from bregman.linear import targets
from bregman.linear.features.arrays import MatrixRows, slots_of
from bregman.linear.features.reserved import ReservedColumn, reserve
from bregman.linear.features.schema import LABEL, SKIP, WEIGHT
from bregman.linear.labels import Label, key_of, plain, spell
from bregman.linear.settings import ModelSettings
from bregman.linear.state import ModelState, restore
from bregman.state import archive
from bregman.tables.columns import find_column

if TYPE_CHECKING:
    from bregman.linear.features.frames import FrameRows


class LinearModel:
    """A sparse linear model, learnt one row at a time by FTRL-Proximal.

    It takes NumPy arrays, SciPy sparse matrices and data frames. In a frame, a number column is one
    feature, and a text column is hashed to one feature for each of its values. An empty or NaN cell is an
    absent feature.

    Parameters
    ----------
    loss : {"logistic", "hinge", "squared", "pinball"}
        The first two classify, with any number of classes.
    rate : float, optional
        The learning rate α of the textbook rule. Left out, the model needs no rate and no scaling: it
        divides each feature by its largest magnitude so far, and mixes six rates by how well they do.
    beta : float
        A feature's step is ``rate / (beta + sqrt(sum of its squared gradients))``.
    l1, l2 : float
        Penalties on the weights, set against the loss of the whole stream. ``l1`` makes weights exactly 0.
    bits : int
        Hashed features share ``2**bits`` slots. So do the columns of an array, which collide only beyond that.
    l2_per_row : float
        An L2 penalty that each row adds to, as λ does in the SVM objective ``λ|w|²/2 + mean loss``.
    quantile : float, optional
        The level of the pinball loss, 0.5 unless given.
    intercept : bool
        Whether each row has a constant feature. It is penalized like any other.
    classes : sequence, optional
        All the labels, in order; of two, the second is positive. Left out, classes are added as they come,
        and sorted.
    categories, ignore : sequence of str
        Number columns to treat as text, and columns to leave out. Patterns such as ``"user_*"`` work.
    interactions : bool or sequence of pairs of str
        Pairs of text columns whose combinations are features too, or True for every pair.

    References
    ----------
    McMahan et al. (2013), "Ad click prediction: a view from the trenches", KDD.

    Examples
    --------
    >>> model = LinearModel()
    >>> before = model.learn([[1, 0], [0, 1]] * 50, ["spam", "ham"] * 50)
    >>> model.classes, model.predict([[1, 0], [0, 1]]).round()
    (('ham', 'spam'), array([1., 0.]))
    """

    def __init__(
        self,
        *,
        loss: str = "logistic",
        rate: float | None = None,
        beta: float = 1,
        l1: float = 0,
        l2: float = 0,
        bits: int = 20,
        l2_per_row: float = 0,
        quantile: float | None = None,
        intercept: bool = True,
        classes: Iterable[Label] | None = None,
        categories: Iterable[str] = (),
        ignore: Iterable[str] = (),
        interactions: bool | Iterable[tuple[str, str]] = False,
    ) -> None:
        # The settings turn these into tuples.
        lists: Any = classes, categories, ignore, interactions
        self._state = ModelState(
            ModelSettings(loss, rate, beta, l1, l2, bits, l2_per_row, quantile, intercept, *lists)
        )

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels so far, each as it was first spelt. Of two, the second is the positive one."""
        return self._state.labels.classes

    @property
    def rows(self) -> int:
        """How many rows the model has learnt from, counting each pass."""
        return self._state.rows

    def learn(self, X: Any, y: Any, *, sample_weight: Any = None, passes: int = 1) -> Array:
        """Predict each row, then learn from it.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        y : array, or the name of a column of X
            Labels or outcomes. 1, "1", True and "yes" are one label, and so are 0, "0", False and "no".
        sample_weight : array, or the name of a column of X, optional
            Multiplies each row's loss.
        passes : int
            How many times to go through the rows, in order.

        Returns
        -------
        ndarray
            As from `predict`, but each made just before the row was first learnt from.
        """
        state, passes = self._state, checks.count(passes, "passes")
        target = ReservedColumn.checked(y, "y", state.target, state) if isinstance(y, str) else None
        weight = None
        if isinstance(sample_weight, str):
            weight = ReservedColumn.checked(sample_weight, "sample_weight", state.weight, state)
        data, named = self._prepare(X, {LABEL: target, WEIGHT: weight})
        y, weights = named.get(LABEL, y), targets.weights(named.get(WEIGHT, sample_weight), data.size)
        if state.settings.classifies:
            labels, goals = targets.class_codes(y, data.size, state.labels)
            state.admit(labels)
        else:
            goals = targets.outcomes(y, data.size)
        if data.size:
            state.schema = data.schema
            state.target = target.name if target else state.target
            state.weight = weight.name if weight else state.weight
        scores = np.empty((data.size, len(state.scorers)))
        for turn in range(passes):
            first = 0
            for rows in data.chunks(state.names):
                span = slice(first, first + rows.size)
                result = state.learn(rows, goals[span], weights[span])
                if turn == 0:
                    scores[span] = result
                first = span.stop
        return state.predictions(scores)

    def predict(self, X: Any) -> Array:
        """Predict each row, and change nothing.

        Returns
        -------
        ndarray of shape (rows,), or (rows, classes) for more than two classes
            Probabilities under the logistic loss, margins under the hinge, and otherwise the predicted
            values. For two classes they are the positive one's.
        """
        return self._state.predictions(self._scores(X))

    def coefficients(self) -> tuple[Array, Array]:
        """The weight of each column learnt from, and the intercept.

        Tables must have had only number columns. These come in the order in which they first had a value.
        Scores are ``X @ weights.T + intercept``, except that the default rule counts no value as more than
        four times the largest that its column has had.

        Returns
        -------
        weights : ndarray of shape (columns,), or (classes, columns) for more than two classes
        intercept : float, or ndarray of shape (classes,)
        """
        state = self._state
        schema, mask = state.schema, state.settings.mask
        if schema.categories:
            raise IncompatibleError(
                f"Each value of {schema.categories[0]!r} has a weight of its own. Use top_features to see them."
            )
        slots = mask + 2 + np.arange(len(schema.numbers)) if schema.named else slots_of(schema.width, mask)
        weights = state.oriented(np.column_stack([scorer.weights(slots) for scorer in state.scorers]))
        return weights.T, state.oriented(np.array([[scorer.intercept() for scorer in state.scorers]]))[0]

    def top_features(self, n: int = 10, *, label: Label | None = None) -> list[tuple[str, float]]:
        """The names of the ``n`` features that matter most, each with its effect on the score.

        At a given rate the effect is the weight. By default it is the weight times the feature's largest
        magnitude, so that units do not decide the order; for a category that is the weight again.

        Parameters
        ----------
        n : int
        label : optional
            The class whose score to explain. Left out, it is the positive one of two, and among more the
            one on which each feature has its largest effect.
        """
        state, code = self._state, None
        if label is not None:
            known = plain(label)
            code = None if known is None else state.labels.codes.get(key_of(known))
            if code is None:
                raise InputError(f"There is no class {label!r}. Choose from {spell(self.classes) or 'none'}.")
        several = len(state.scorers) > 1
        scorers = [state.scorers[code]] if several and code is not None else state.scorers
        slots = state.strongest(checks.count(n, "n", least=0), scorers)
        table = np.column_stack([scorer.effects(slots) for scorer in scorers])
        if several:
            effects = table[np.arange(len(slots)), np.abs(table).argmax(axis=1)]
        else:
            effects = state.oriented(table) if code is None else table[:, 0] * (-1) ** code
        return [
            (state.name(slot), effect) for slot, effect in zip(slots.tolist(), effects.tolist(), strict=True)
        ]

    def save(self, path: PathLike) -> None:
        """Write the model to a file, from which `bregman.load` continues exactly."""
        archive.write(path, self._state.saved())

    def _prepare(
        self, X: Any, wanted: dict[int, ReservedColumn | None] | None
    ) -> tuple["MatrixRows | FrameRows", dict[int, Any]]:
        """The checked input, and the values of the ``wanted`` columns by role. That is None when predicting."""
        state = self._state
        settings, schema = state.settings, state.schema
        if settings.needs_names and hasattr(X, "tocsr"):
            raise IncompatibleError(
                "categories, ignore and interactions need a data frame or a dense array, not a sparse matrix."
            )
        if not hasattr(type(X), "columns"):
            if settings.needs_names and not isinstance(X, np.ndarray):
                X = np.array(X, object)
            if not (settings.needs_names and X.ndim == 2):
                return MatrixRows(X, settings, schema), {}
        from bregman.linear.features.frames import FrameRows, columns_of

        columns = columns_of(X)
        names = [column.name for column in columns]
        reserved = reserve(names, wanted or {}, "X")
        values = {role: columns[position].to_numpy() for position, role in reserved.items()}
        # The model's own target and weight are no features, even when their values come as arrays.
        for own in filter(None, (state.target, state.weight) if wanted else ()):
            found = find_column(names, own)
            if found is not None and found not in schema.numbers + schema.categories:
                reserved.setdefault(names.index(found), SKIP)
        frame = FrameRows(columns, settings, schema, learning=wanted is not None, reserved=reserved)
        if frame.faults:
            raise InputError(f"X, {frame.faults[min(frame.faults)]}")
        return frame, values

    def _scores(self, X: Any) -> Array:
        state = self._state
        data, _ = self._prepare(X, None)
        return np.concatenate([np.empty((0, len(state.scorers))), *map(state.score, data.chunks(None))])

    def _decisions(self, X: Any) -> Array:
        """`predict` without the step to probabilities."""
        return self._state.oriented(self._scores(X))

    @classmethod
    def _of(cls, state: ModelState) -> "LinearModel":
        model = cls.__new__(cls)
        model._state = state
        return model

    @classmethod
    def _restore(cls, saved: archive.Saved) -> "LinearModel":
        return cls._of(restore(saved))

    def _facts(self) -> dict[str, Any]:
        """What ``train`` and ``inspect`` both report. ``rows`` and ``loss`` are left for one run's figures."""
        state, classes = self._state, list(self.classes)
        options = state.settings.changed()
        options.pop("loss", None)
        facts = {"loss_name": state.settings.loss, "rate": None, "bits": state.settings.bits} | options
        facts["total_rows"] = self.rows
        if state.settings.classifies:
            has_positive = len(classes) == 2 or (len(classes) == 1 and state.labels.sign > 0)
            facts |= {"classes": classes, "positive": classes[-1] if has_positive else None}
        if state.schema.named:
            facts |= {"target": state.target, "weight": state.weight}
            facts["number_columns"] = list(state.schema.numbers)
            facts["category_columns"] = list(state.schema.categories)
        return facts

    def _describe(self) -> dict[str, Any]:
        return self._facts() | {"top_features": dict(self.top_features())}

    def __getstate__(self) -> archive.Saved:
        return self._state.saved()

    def __setstate__(self, saved: archive.Saved) -> None:
        self._state = restore(saved)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._state.settings.changed().items())
        return f"LinearModel({options})"
