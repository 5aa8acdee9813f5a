"""What every estimator's ``fit`` needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import ArrayLike

from bregman.checks import Array
from bregman.errors import BregmanError, InputError
from bregman.linear import targets


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Undo what a failed fit has set: scikit-learn's validation notes the columns before it has checked all."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException as error:
        estimator.__dict__ = before
        if isinstance(error, ValueError) and not isinstance(error, BregmanError):
            raise InputError(str(error)) from error
        raise


def fit_weights(sample_weight: ArrayLike | None, rows: int) -> Array:
    weights = targets.weights(sample_weight, rows)
    if not weights.any():
        raise InputError("Every sample weight is zero, so there is nothing to fit.")
    return weights
