"""Least squares on a simplex as a regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bregman.checks import Array
from bregman.domains import Simplex
from bregman.errors import NumericalError
from bregman.sklearn.fitting import all_or_nothing, fit_weights
from bregman.solve import least_squares
from bregman.tables.alignment import aligned_rows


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
        y, sample_weight = aligned_rows(X, y=y, sample_weight=sample_weight)
        with all_or_nothing(self):
            X, y = validate_data(self, X, y, y_numeric=True)
            weights = None if sample_weight is None else fit_weights(sample_weight, len(X))
            domain = Simplex(self.n_features_in_, lower=self.lower, upper=self.upper)
            result = least_squares(X, y, domain, sample_weight=weights, tol=self.tol)
            if not result.success:
                raise NumericalError(f"The best weights were not found. {result.message}")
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
