"""The public class of the linear models."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bregman import checks, migrations
from bregman.checks import Array
from bregman.errors import IncompatibleError, InputError
from bregman.io.atomic import PathLike
from bregman.linear import evaluation, export, summary, targets
from bregman.linear.features.reserved import ReservedColumn
from bregman.linear.features.schema import LABEL, WEIGHT
from bregman.linear.inputs import in_row_order, is_untyped, prepare, refuse_leak
from bregman.linear.labels import Label
from bregman.linear.order import TargetOrder, shuffled
from bregman.linear.rows import with_spans
from bregman.linear.serving.server import RowServer
from bregman.linear.settings import ModelSettings
from bregman.linear.state import KIND, ModelState, restore
from bregman.state import archive
from bregman.state.opening import StateKind
from bregman.tables.text import counted

_FLAGS = {"categories": "category", "interactions": "interact"}

log = logging.getLogger("bregman.linear")


class LinearModel:
    """A sparse linear model, learnt one row at a time by FTRL-Proximal.

    It takes NumPy arrays, SciPy sparse matrices and tables. In a table, a number column is one feature, and
    any other column is hashed to one feature for each of its values. An empty or NaN cell is an absent feature.

    Parameters
    ----------
    loss : {"logistic", "hinge", "squared", "pinball"}
        The first two classify, with any number of classes.
    rate : float, optional
        The learning rate α of the textbook rule. Left out, the model needs no rate and no scaling: it
        centres dense columns, scales each feature, and mixes six rates by how well they do.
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
        Number columns to treat as categories, and columns to leave out. Patterns such as ``"user_*"`` work.
    interactions : bool or sequence of pairs of str
        Pairs of category or text columns whose combinations are features too, or True for every pair.
    text : sequence of str
        Columns of sentences, or of lists of words. Each word is a feature, in lower case and without
        punctuation, whose value is its count.
    ngrams : int
        Each run of up to so many words in a ``text`` column is a feature too.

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
        text: Iterable[str] = (),
        ngrams: int = 1,
    ) -> None:
        # The settings turn the lists among these into tuples.
        more: Any = classes, categories, ignore, interactions, text, ngrams
        self._hold(
            ModelState(ModelSettings(loss, rate, beta, l1, l2, bits, l2_per_row, quantile, intercept, *more))
        )

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels so far, each as it was first spelt. Of two, the second is the positive one."""
        return self._state.labels.classes

    @property
    def rows(self) -> int:
        """How many rows the model has learnt from, counting each pass."""
        return self._state.rows

    def learn(
        self, X: Any, y: Any, *, sample_weight: Any = None, passes: int = 1, shuffle: bool | None = None
    ) -> Array:
        """Predict each row, then learn from it.

        Parameters
        ----------
        X : array, sparse matrix or table
            A row for each example. A table is a data frame, a lazy frame, a dict of columns or a list of dicts.
        y : array, or the name of a column of X
            Labels or outcomes. 1, "1", True and "yes" are one label, and so are 0, "0", False and "no".
        sample_weight : float, array, or the name of a column of X, optional
            Multiplies each row's loss.
        passes : int
            How many times to go through the rows.
        shuffle : bool, optional
            Whether to learn the rows in a random order, which is always the same. Left out, that is done only
            if they are sorted by their target.

        Returns
        -------
        ndarray
            As from `predict`, but each made just before the row was first learnt from.
        """
        state, passes = self._state, checks.count(passes, "passes")
        y, sample_weight = in_row_order(X, y, sample_weight)
        target = ReservedColumn.checked(y, "y", state.target, state) if isinstance(y, str) else None
        weight = None
        if isinstance(sample_weight, str):
            weight = ReservedColumn.checked(sample_weight, "sample_weight", state.weight, state)
        data, named = prepare(
            state, X, {LABEL: target, WEIGHT: weight}, learning=True, untyped=is_untyped(X, y)
        )
        weights = targets.weights(named.get(WEIGHT, sample_weight), data.size)
        labels, goals = targets.encoded(named.get(LABEL, y), data.size, state.settings, state.labels)
        if state.leaks.active and data.size:
            refuse_leak(state, data, y, named.get(LABEL, y), goals)
        if shuffle is None:
            order = TargetOrder(state.settings.classifies)
            order.add(goals if weights.all() else goals[weights > 0])
            if shuffle := order.is_sorted(data.chunks(None)):
                log.info("The rows are sorted by their target, so they are learnt shuffled. See shuffle.")
        parts = list(shuffled(data.chunks(state.names))) if shuffle else None
        if data.size:
            state.admit(labels, data.schema)
            state.target = target.name if target else state.target
            state.weight = weight.name if weight else state.weight
        scores = np.empty((data.size, len(state.scorers)))
        for turn in range(passes):
            for chosen, rows in parts or with_spans(data.chunks(state.names)):
                result = state.learn(rows, goals[chosen], weights[chosen])
                if turn == 0:
                    scores[chosen] = result
        return state.predictions(scores)

    def predict(self, X: Any) -> Array:
        """Predict each row, and change nothing.

        Parameters
        ----------
        X : array, sparse matrix or table
            Rows of the kind that the model learnt from.

        Returns
        -------
        ndarray of shape (rows,), or (rows, classes) for more than two classes
            Probabilities under the logistic loss, margins under the hinge, and otherwise the predicted
            values. For two classes they are the positive one's.
        """
        return self._state.predictions(_scores(self._state, X))

    def learn_one(self, row: Mapping[Any, Any] | str, y: Any = None, *, sample_weight: float = 1.0) -> Any:
        """Predict one row, then learn from it.

        Parameters
        ----------
        row : dict or str
            A row of a table by column name, or a line of Vowpal Wabbit or LIBSVM text.
        y : label or float, optional
            The label or outcome itself, never a column's name. Left out, it is the one that the line starts with.
        sample_weight : float
            Multiplies the row's loss, as any importance weight on the line does.

        Returns
        -------
        float or ndarray
            What `predict_one` would have given just before.
        """
        return self._server.learn(row, y, sample_weight)

    def predict_one(self, row: Mapping[Any, Any] | str) -> Any:
        """Predict one row in a few microseconds, and change nothing. Several threads may call it at once.

        Parameters
        ----------
        row : dict or str
            A row of a table by column name, or a line of Vowpal Wabbit or LIBSVM text. It has the features
            that it would have in a frame or a file.

        Returns
        -------
        float, or ndarray of shape (classes,) for more than two classes
            As from `predict`.
        """
        return self._server.predict(row)

    def evaluate(self, X: Any, y: Any, *, sample_weight: Any = None) -> dict[str, Any]:
        """Measure the predictions for rows whose targets are known, and change nothing.

        Parameters
        ----------
        X : array, sparse matrix or table
            Rows of the kind that the model learnt from.
        y : array, or the name of a column of X
            Their labels or outcomes.
        sample_weight : float, array, or the name of a column of X, optional
            How much each row counts.

        Returns
        -------
        dict
            ``rows``, ``loss_name``, the mean ``loss`` and, for classes, the ``auc``. For any loss but the
            hinge, ``calibration`` sorts the rows by their prediction into up to ten groups, each a dict of
            ``rows``, the ``low`` and ``high`` prediction, and the means ``predicted`` and ``observed``.
        """
        y, sample_weight = in_row_order(X, y, sample_weight)
        state, given = self._state, {LABEL: (y, "y"), WEIGHT: (sample_weight, "sample_weight")}
        wanted = {
            role: ReservedColumn(*pair) if isinstance(pair[0], str) else None for role, pair in given.items()
        }
        data, named = prepare(state, X, wanted, learning=False)
        weights = targets.weights(named.get(WEIGHT, sample_weight), data.size)
        _, goals = targets.encoded(named.get(LABEL, y), data.size, state.settings, state.labels.closed())
        return evaluation.evaluate(state, state.score_all(data.chunks(None)), goals, weights)

    def coefficients(self) -> tuple[Array, Array]:
        """The weight of each column learnt from, and the intercept.

        Tables must have had only number columns. These come in the order in which they first had a value.
        Scores are ``X @ weights.T + intercept``, except that the default rule clips a value that lies far beyond
        those that its column has had, and takes a gap in a dense column for its mean.

        Returns
        -------
        weights : ndarray of shape (columns,), or (classes, columns) for more than two classes
            What each unit of a column's value adds to the score.
        intercept : float, or ndarray of shape (classes,)
            The score of a row of zeros.
        """
        return summary.coefficients(self._state)

    def top_features(self, n: int = 10, *, label: Label | None = None) -> list[tuple[str, float]]:
        """The features that matter most.

        Parameters
        ----------
        n : int
            How many to list, at most.
        label : optional
            The class whose score to explain. Left out, it is the positive one of two, and among more the
            one on which each feature has its largest effect.

        Returns
        -------
        list of (str, float)
            Names and effects on the score, largest first. At a given rate the effect is the weight. By default
            it is the weight times the feature's scale, so that units do not decide the order.
        """
        return summary.top_features(self._state, checks.count(n, "n", least=0), label)

    def save(self, path: PathLike) -> None:
        """Write the model to a file, from which `bregman.load` continues exactly.

        Parameters
        ----------
        path : str or path
            The file, which is replaced all at once.
        """
        archive.write(path, self._state.saved())

    def export(self, path: PathLike) -> None:
        """Write what another system needs to score a row: slots, names, weights, intercept and clipping.

        Parameters
        ----------
        path : str or path
            A JSON file, which is replaced all at once. bregman cannot continue from it.
        """
        export.write(self._state, path)

    def _hold(self, state: ModelState) -> None:
        self._state, self._server = state, RowServer(state)

    @classmethod
    def _of(cls, state: ModelState) -> "LinearModel":
        model = cls.__new__(cls)
        model._hold(state)
        return model

    def __getstate__(self) -> archive.Saved:
        return self._state.saved()

    def __setstate__(self, state: object) -> None:
        self._hold(restore(migrations.unpickled(KIND, self, state)))

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._state.settings.changed().items())
        return f"LinearModel({options})"


def _scores(state: ModelState, X: Any) -> Array:
    return state.score_all(prepare(state, X, {}, learning=False)[0].chunks(None))


def decision_scores(model: LinearModel, X: Any) -> Array:
    """`LinearModel.predict` without the step to probabilities."""
    return model._state.oriented(_scores(model._state, X))


def facts_of(model: LinearModel) -> dict[str, Any]:
    """The model's options, classes and columns, as plain values."""
    return summary.facts(model._state)


def _confirm(model: LinearModel, given: dict[str, Any], source: str) -> None:
    settings = model._state.settings
    for name, value in given.items():
        with contextlib.suppress(InputError):
            if dataclasses.replace(settings, **{name: value}).agrees_with(settings):
                continue
        flag = _FLAGS.get(name, name).replace("_", "-")
        raise IncompatibleError(
            f"{source} has {name}={getattr(settings, name)!r}, which --{flag} cannot change. "
            f"Leave out --{flag}, or give --model a new file."
        )
    log.info("Continuing %s, which has learnt from %s.", source, counted(model.rows, "row"))


STATE_KIND = StateKind(
    name=KIND,
    restore=lambda saved: LinearModel._of(restore(saved)),
    describe=lambda model: facts_of(model) | {"top_features": dict(model.top_features())},
    create=LinearModel,
    confirm=_confirm,
)
