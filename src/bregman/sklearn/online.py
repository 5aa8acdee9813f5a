"""A `LinearModel` inside an estimator."""

from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from bregman import checks
from bregman.checks import Array
from bregman.linear.model import LinearModel
from bregman.sklearn.fitting import fit_weights

# NaN is an absent feature.
FEATURES = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}


class OnlineEstimator(BaseEstimator):  # type: ignore[misc]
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
        # scikit-learn requires that a column of a bare array can be fitted to itself.
        self.model_._state.leaks.active = hasattr(self, "feature_names_in_")

    def _learn_passes(self, X: Any, y: NDArray[Any], sample_weight: ArrayLike | None) -> None:
        weights, random = fit_weights(sample_weight, len(y)), check_random_state(self.random_state)
        for _ in range(checks.count(self.passes, "passes")):
            order = random.permutation(len(y)) if self.shuffle else slice(None)
            self._learn(X[order], y[order], weights[order])

    def _learn(self, X: Any, y: NDArray[Any], sample_weight: ArrayLike | None) -> None:
        self.model_.learn(X, y, sample_weight=sample_weight, shuffle=False)

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **FEATURES)

    def _coefficients(self) -> tuple[Array, Array]:
        check_is_fitted(self)
        return self.model_.coefficients()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
