"""Estimators for scikit-learn: `LinearModel` as a classifier and a regressor, and least squares on a simplex."""

from bregman import extras

extras.require("sklearn")

from bregman.sklearn.classifier import OnlineClassifier  # noqa: E402
from bregman.sklearn.convex import ConvexRegressor  # noqa: E402
from bregman.sklearn.regressor import OnlineRegressor  # noqa: E402

__all__ = ["ConvexRegressor", "OnlineClassifier", "OnlineRegressor"]

# Pickles then name the public module, and not the files behind it.
ConvexRegressor.__module__ = OnlineClassifier.__module__ = OnlineRegressor.__module__ = __name__
