"""`LinearModel` as a classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import validate_data

from bregman.checks import Array
from bregman.errors import InputError
from bregman.linear.model import decision_scores, facts_of
from bregman.sklearn.fitting import all_or_nothing
from bregman.sklearn.online import FEATURES, OnlineEstimator
from bregman.tables.alignment import aligned_rows


class OnlineClassifier(ClassifierMixin, OnlineEstimator):  # type: ignore[misc]
    """A linear classifier learnt by FTRL-Proximal, which by default needs no scaling and no rate.

    Parameters
    ----------
    loss : {"logistic", "hinge"}
        Only the first gives probabilities.
    rate, beta, l1, l2, l2_per_row : float
        As for `bregman.LinearModel`.
    fit_intercept : bool
        Whether each row has a constant feature.
    passes : int
        How many times `fit` goes through the rows.
    shuffle : bool
        Whether `fit` takes the rows in a new random order on each pass.
    random_state : int, RandomState or None
        Decides that order.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    model_ : LinearModel
        Its classes are positions in ``classes_``.
    """

    _losses = ("logistic", "hinge")

    def __init__(
        self,
        loss: str = "logistic",
        *,
        rate: float | None = None,
        beta: float = 1.0,
        l1: float = 0.0,
        l2: float = 0.0,
        l2_per_row: float = 0.0,
        fit_intercept: bool = True,
        passes: int = 5,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the start.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            Numbers. NaN is an absent feature.
        y : array of shape (rows,)
            The labels.
        sample_weight : float or array of shape (rows,), optional
            Multiplies each row's loss.

        Returns
        -------
        self
            The fitted estimator.
        """
        y, sample_weight = aligned_rows(X, y=y, sample_weight=sample_weight)
        with all_or_nothing(self):
            X, labels = validate_data(self, X, y, **FEATURES)
            check_classification_targets(labels)
            self._start_with(labels)
            self._learn_passes(X, self._codes(labels), sample_weight)
        return self

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Go on with one pass over these rows, in order.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            Numbers. NaN is an absent feature.
        y : array of shape (rows,)
            The labels.
        classes : array, optional
            All the labels. The first call must list them.
        sample_weight : float or array of shape (rows,), optional
            Multiplies each row's loss.

        Returns
        -------
        self
            The fitted estimator.
        """
        y, sample_weight = aligned_rows(X, y=y, sample_weight=sample_weight)
        with all_or_nothing(self):
            first = not hasattr(self, "model_")
            X, labels = validate_data(self, X, y, reset=first, **FEATURES)
            if first:
                if classes is None:
                    raise InputError("classes must be passed on the first call to partial_fit.")
                self._start_with(classes)
            elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
                raise InputError(
                    f"classes={classes!r} is not the same as on the first call, {self.classes_}."
                )
            self._learn(X, self._codes(labels), sample_weight)
        return self

    def decision_function(self, X: Any) -> Array:
        """Score each row.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            Numbers. NaN is an absent feature.

        Returns
        -------
        ndarray of shape (rows, classes), or (rows,) for two classes
            The scores. Of two classes, they are the second one's.
        """
        X = self._features(X)
        return decision_scores(self.model_, X)

    def predict(self, X: Any) -> Any:
        """Classify each row.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            Numbers. NaN is an absent feature.

        Returns
        -------
        ndarray of shape (rows,)
            Each row's likeliest class.
        """
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)]

    def _has_probabilities(self) -> bool:
        return bool(
            (facts_of(self.model_)["loss_name"] if hasattr(self, "model_") else self.loss) == "logistic"
        )

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each class, under the logistic loss.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            Numbers. NaN is an absent feature.

        Returns
        -------
        ndarray of shape (rows, classes)
            A column for each of ``classes_``.
        """
        X = self._features(X)
        chances = self.model_.predict(X)
        return chances if chances.ndim == 2 else np.column_stack([1 - chances, chances])

    @property
    def coef_(self) -> Array:
        """The weights, of shape (classes, features), or (1, features) for two classes."""
        return np.atleast_2d(self._coefficients()[0])

    @property
    def intercept_(self) -> Array:
        """The intercept for each row of ``coef_``."""
        return np.atleast_1d(self._coefficients()[1])

    def _start_with(self, labels: ArrayLike) -> None:
        self.classes_ = unique_labels(labels)
        if len(self.classes_) < 2:
            raise InputError(f"There is only one class, {self.classes_}. A classifier needs two or more.")
        self._start(classes=range(len(self.classes_)))

    def _codes(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        """Positions in ``classes_``. The labels themselves will not do: `LinearModel` takes "no" for "No"."""
        if not (known := np.isin(labels, self.classes_)).all():
            row = int(known.argmin())
            raise InputError(f"y[{row}] is {labels[row]}, which is not among the classes {self.classes_}.")
        return np.asarray(np.searchsorted(self.classes_, labels))
