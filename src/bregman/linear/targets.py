"""Checking what a caller passes as targets and sample weights."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.linear.features.arrays import first_beyond
from bregman.linear.labels import Labels, distinct, plain
from bregman.linear.rows import LARGEST_VALUE, LARGEST_WEIGHT, too_large
from bregman.linear.settings import ModelSettings


def column(values: Any, name: str, size: int) -> NDArray[Any]:
    """``values`` as an array with one for each of so many rows."""
    if isinstance(values, str):
        raise InputError(
            f"{name} names a column, {values!r}, but X is no data frame. Pass the values instead."
        )
    try:
        # A list keeps its own values: NumPy would turn [1, "a", None] into three strings.
        array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have one value for each row: {error}") from None
    if array.shape not in ((size,), (size, 1)):
        raise InputError(
            f"{name} must have one value for each of X's {size} rows, but its shape is {array.shape}."
        )
    if hasattr(values, "mask") and np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.array(None), array)
    return array.reshape(size)


def _numbers(values: Any, name: str, size: int, largest: float) -> Array:
    array = checks.finite(checks.floats(column(values, name, size), name), name)
    if (row := first_beyond(array, largest)) is not None:
        raise InputError(f"{name}[{row}], {array[row]}, {too_large(array[row], largest)}")
    return array


def encoded(y: Any, size: int, settings: ModelSettings, labels: Labels) -> tuple[Labels, Array]:
    """`class_codes`, or for a regression the same ``labels`` and the outcomes."""
    if settings.classifies:
        return class_codes(y, size, labels)
    return labels, _numbers(y, "y", size, LARGEST_VALUE)


def weights(sample_weight: Any, size: int) -> Array:
    """A weight for each row. One number stands for all."""
    if sample_weight is None:
        return np.ones(size)
    if isinstance(sample_weight, numbers.Real) or getattr(sample_weight, "shape", None) == ():
        sample_weight = np.full(size, sample_weight)
    array = _numbers(sample_weight, "sample_weight", size, LARGEST_WEIGHT)
    if (array < 0).any():
        row = np.argmax(array < 0)
        raise InputError(f"sample_weight[{row}] is {array[row]}, but a weight must be zero or positive.")
    return array


def class_codes(y: Any, size: int, labels: Labels) -> tuple[Labels, Array]:
    """The classes with those of ``y`` added, and each row's code."""
    values = column(y, "y", size)
    firsts, which = distinct(values)
    established, codes = len(labels.seen) == 2, []
    for row in firsts.tolist():
        label = plain(values[row])
        if label is None:
            raise InputError(f"y[{row}] is missing. Leave out the rows that have no label.")
        try:
            labels = labels.admitting(label, established)
        except InputError as error:
            raise InputError(f"y[{row}]: {error}") from None
        codes.append(labels.code_of(label))
    return labels, np.array(codes, np.float64)[which]
