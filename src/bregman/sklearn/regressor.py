"""`LinearModel` as a regressor."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from bregman.checks import Array
from bregman.sklearn.fitting import all_or_nothing
from bregman.sklearn.online import FEATURES, OnlineEstimator
from bregman.tables.alignment import aligned_rows


class OnlineRegressor(RegressorMixin, OnlineEstimator):  # type: ignore[misc]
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
        y, sample_weight = aligned_rows(X, y=y, sample_weight=sample_weight)
        with all_or_nothing(self):
            X, outcomes = validate_data(self, X, y, y_numeric=True, **FEATURES)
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
        y, sample_weight = aligned_rows(X, y=y, sample_weight=sample_weight)
        with all_or_nothing(self):
            first = not hasattr(self, "model_")
            X, outcomes = validate_data(self, X, y, reset=first, y_numeric=True, **FEATURES)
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
