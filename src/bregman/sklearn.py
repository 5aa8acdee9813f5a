"""Estimators for scikit-learn: `LinearModel` as a classifier and a regressor, and least squares on a simplex."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bregman import checks, extras
from bregman.checks import Array
from bregman.domains import Simplex
from bregman.errors import BregmanError, InputError
from bregman.linear import targets
from bregman.linear.model import LinearModel, decision_scores, facts_of
from bregman.solve import least_squares

extras.require("sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, unique_labels  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["ConvexRegressor", "OnlineClassifier", "OnlineRegressor"]

# NaN is an absent feature.
_FEATURES = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}


@contextmanager
def _all_or_nothing(estimator: Any) -> Iterator[None]:
    """Undo what a failed fit has set: scikit-learn's validation notes the columns before it has checked all."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException as error:
        estimator.__dict__ = before
        if isinstance(error, ValueError) and not isinstance(error, BregmanError):
            raise InputError(str(error)) from error
        raise


def _fit_weights(sample_weight: ArrayLike | None, rows: int) -> Array:
    weights = targets.weights(sample_weight, rows)
    if not weights.any():
        raise InputError("Every sample weight is zero, so there is nothing to fit.")
    return weights


class _Online(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    _losses: tuple[str, ...]

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the constructor's arguments unchecked, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _start(self, **options: Any) -> None:
        checks.choice(self.loss, f"loss for an {type(self).__name__} called", self._losses)
        self.model_ = LinearModel(
            **{name: getattr(self, name) for name in ("loss", "rate", "beta", "l1", "l2", "l2_per_row")},
            # Just enough for each column to have a slot of its own.
            bits=max((self.n_features_in_ - 1).bit_length(), 1),
            intercept=self.fit_intercept,
            **options,
        )

    def _learn_passes(self, X: Any, y: NDArray[Any], sample_weight: ArrayLike | None) -> None:
        weights, random = _fit_weights(sample_weight, len(y)), check_random_state(self.random_state)
        for _ in range(checks.count(self.passes, "passes")):
            order = random.permutation(len(y)) if self.shuffle else slice(None)
            self._learn(X[order], y[order], weights[order])

    def _learn(self, X: Any, y: NDArray[Any], sample_weight: ArrayLike | None) -> None:
        self.model_.learn(X, y, sample_weight=sample_weight)

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_FEATURES)

    def _coefficients(self) -> tuple[Array, Array]:
        check_is_fitted(self)
        return self.model_.coefficients()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class OnlineClassifier(ClassifierMixin, _Online):  # type: ignore[misc]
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
        with _all_or_nothing(self):
            X, labels = validate_data(self, X, y, **_FEATURES)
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
        with _all_or_nothing(self):
            first = not hasattr(self, "model_")
            X, labels = validate_data(self, X, y, reset=first, **_FEATURES)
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


class OnlineRegressor(RegressorMixin, _Online):  # type: ignore[misc]
    """A linear regression learnt by FTRL-Proximal, which by default needs no scaling and no rate.

    Parameters
    ----------
    loss : {"squared", "pinball"}
        The first predicts the mean, and the second a quantile.
    quantile : float, optional
        The level of the pinball loss, 0.5 unless given.
    rate, beta, l1, l2, l2_per_row, fit_intercept, passes, shuffle, random_state
        As for `OnlineClassifier`.

    Attributes
    ----------
    model_ : LinearModel
        The model itself.
    """

    _losses = ("squared", "pinball")

    def __init__(
        self,
        loss: str = "squared",
        *,
        quantile: float | None = None,
        rate: float | None = None,
        beta: float = 1.0,
        l1: float = 0.0,
        l2: float = 0.0,
        l2_per_row: float = 0.0,
        fit_intercept: bool = True,
        passes: int = 20,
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
            The outcomes.
        sample_weight : float or array of shape (rows,), optional
            Multiplies each row's loss.

        Returns
        -------
        self
            The fitted estimator.
        """
        with _all_or_nothing(self):
            X, outcomes = validate_data(self, X, y, y_numeric=True, **_FEATURES)
            self._start(quantile=self.quantile)
            self._learn_passes(X, outcomes, sample_weight)
        return self

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Go on with one pass over these rows, in order.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            Numbers. NaN is an absent feature.
        y : array of shape (rows,)
            The outcomes.
        sample_weight : float or array of shape (rows,), optional
            Multiplies each row's loss.

        Returns
        -------
        self
            The fitted estimator.
        """
        with _all_or_nothing(self):
            first = not hasattr(self, "model_")
            X, outcomes = validate_data(self, X, y, reset=first, y_numeric=True, **_FEATURES)
            if first:
                self._start(quantile=self.quantile)
            self._learn(X, outcomes, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """Predict each row.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            Numbers. NaN is an absent feature.

        Returns
        -------
        ndarray of shape (rows,)
            The predicted values.
        """
        X = self._features(X)
        return self.model_.predict(X)

    @property
    def coef_(self) -> Array:
        """The weight of each feature."""
        return self._coefficients()[0]

    @property
    def intercept_(self) -> float:
        """The prediction for a row of zeros."""
        return float(self._coefficients()[1])


class ConvexRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares with weights that sum to 1 and no intercept, for the last step of a ``StackingRegressor``.

    Parameters
    ----------
    lower, upper : float or array of shape (features,)
        Limits on each weight.
    tol : float
        How far above its minimum the squared error may be, relative to its size.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
        The weights. Unused ones are exactly 0.
    intercept_ : float
        Always 0.
    gap_ : float
        A proven bound on how far the summed squared error is above its minimum.
    """

    def __init__(self, *, lower: ArrayLike = 0.0, upper: ArrayLike = 1.0, tol: float = 1e-8) -> None:
        self.lower, self.upper, self.tol = lower, upper, tol

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the best weights.

        Parameters
        ----------
        X : array of shape (rows, features)
            A column for each member's predictions.
        y : array of shape (rows,)
            The outcomes.
        sample_weight : float or array of shape (rows,), optional
            Multiplies each row's loss.

        Returns
        -------
        self
            The fitted estimator.
        """
        with _all_or_nothing(self):
            X, y = validate_data(self, X, y, y_numeric=True)
            if sample_weight is not None:
                roots = np.sqrt(_fit_weights(sample_weight, len(X)))
                X, y = X * roots[:, None], y * roots
            domain = Simplex(self.n_features_in_, lower=self.lower, upper=self.upper)
            result = least_squares(X, y, domain, tol=self.tol)
        if not result.success:
            warnings.warn(result.message, ConvergenceWarning, stacklevel=2)
        self.coef_, self.intercept_, self.gap_ = result.x, 0.0, result["gap"]
        return self

    def predict(self, X: Any) -> Array:
        """Combine the columns.

        Parameters
        ----------
        X : array of shape (rows, features)
            A column for each member's predictions.

        Returns
        -------
        ndarray of shape (rows,)
            The weighted mean of each row.
        """
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # On features that are not themselves predictions.
        return tags
