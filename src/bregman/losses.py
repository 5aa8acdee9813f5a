"""Losses of a prediction p, given an outcome y."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, kernel
from bregman.compiled.foreign import compile_scalar, foreign_part
from bregman.errors import InputError

# Saved files hold a loss's position, so new ones go at the end.
NAMES = ("linear", "squared", "absolute", "pinball", "percentage", "logistic", "hinge", "log_wealth", "log")
LINEAR, SQUARED, ABSOLUTE, PINBALL, PERCENTAGE, LOGISTIC, HINGE, LOG_WEALTH, LOG = range(len(NAMES))

LEAST_PROBABILITY = 1e-15
"""Below this, the log loss goes on along its tangent. So it is convex, and finite at a probability of 0."""
# A mix of probabilities can leave [0, 1] by rounding.
_ROUNDING = 1e-9


class LossStruct(Protocol):
    """A loss as compiled code sees it."""

    def value(self, p: float, y: float) -> float:
        """The loss."""

    def slope(self, p: float, y: float) -> float:
        """A subgradient with respect to ``p``."""


@jitable
def _log_loss(chance: float) -> float:
    """−ln of the probability that was given to the outcome. It is infinite if that is no probability."""
    if chance < -_ROUNDING or chance > 1.0 + _ROUNDING:
        return np.inf
    if chance < LEAST_PROBABILITY:
        return 1.0 - max(chance, 0.0) / LEAST_PROBABILITY - math.log(LEAST_PROBABILITY)
    return 0.0 - math.log(chance)


@jit_struct
class NamedLoss(NamedTuple):
    """Every built-in loss. One predictable branch a round is cheaper than one compiled loop a loss.

    For the logistic, hinge and log losses a label above 0 is positive and any other is negative.
    """

    kind: int
    quantile: float = 0.5

    def value(self, p: float, y: float) -> float:
        if self.kind == SQUARED:
            return (p - y) * (p - y)
        if self.kind == LINEAR:
            return p
        if self.kind == LOG_WEALTH:
            return float(-np.log(p))
        if self.kind in (LOGISTIC, HINGE):
            margin = p if y > 0 else -p
            if self.kind == HINGE:
                return max(1.0 - margin, 0.0)
            return max(-margin, 0.0) + math.log1p(math.exp(-abs(margin)))
        if self.kind == LOG:
            return _log_loss(p if y > 0 else 1.0 - p)
        # The others are piecewise linear, and 0 at p = y.
        return self.slope(p, y) * (p - y)

    def slope(self, p: float, y: float) -> float:
        if self.kind == SQUARED:
            return 2.0 * (p - y)
        if self.kind == LINEAR:
            return 1.0
        if self.kind == PINBALL:
            return (1.0 if y < p else 0.0) - self.quantile
        if self.kind == LOG_WEALTH:
            return -1.0 / p
        if self.kind in (LOGISTIC, HINGE):
            label = 1.0 if y > 0 else -1.0
            if self.kind == HINGE:
                return -label if label * p < 1.0 else 0.0
            return float(-label / (1.0 + np.exp(label * p)))
        sign = 1.0 if p > y else -1.0 if p < y else 0.0
        if self.kind == ABSOLUTE:
            return sign
        if self.kind == PERCENTAGE:
            return sign / abs(y)
        if self.kind == LOG:
            return -1.0 / max(p, LEAST_PROBABILITY) if y > 0 else 1.0 / max(1.0 - p, LEAST_PROBABILITY)
        raise InputError("This loss is unknown. A newer version of bregman may have saved it.")


@dataclass(frozen=True)
class Loss:
    """A loss of your own, which runs in the same compiled loops as the built-in ones.

    Parameters
    ----------
    value, slope : callable
        The loss ``value(p, y)`` of a prediction, and its derivative (or a subgradient) in ``p``. They
        may use arithmetic, ``math`` and NumPy. Certificates hold if the loss is convex in ``p``.

    Examples
    --------
    >>> log_cosh = Loss(lambda p, y: math.log(math.cosh(p - y)), lambda p, y: math.tanh(p - y))
    """

    value: Callable[[float, float], float]
    slope: Callable[[float, float], float]
    _part: LossStruct = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        value, slope = compile_scalar(self.value, "value", 2), compile_scalar(self.slope, "slope", 2)

        @foreign_part
        class OwnLoss(NamedTuple):
            unused: int = 0

            def value(self, p: float, y: float) -> float:
                return value(p, y)

            def slope(self, p: float, y: float) -> float:
                return slope(p, y)

        object.__setattr__(self, "_part", OwnLoss())

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Loss, (self.value, self.slope)


def resolve(loss: str | Loss, quantile: float | None = None) -> LossStruct:
    """The compiled form of a loss as callers name it. The pinball loss is at level 0.5 unless told."""
    if quantile is not None and loss != "pinball":
        raise InputError(f"A quantile goes with loss='pinball', not with {loss!r}.")
    if isinstance(loss, Loss):
        return loss._part
    level = 0.5 if quantile is None else checks.fraction(quantile, "quantile")
    return NamedLoss(NAMES.index(checks.choice(loss, "loss", NAMES)), level)


def kind_of(loss: LossStruct) -> int | None:
    """Which built-in loss this is, or None for a user's own."""
    return loss.kind if isinstance(loss, NamedLoss) else None


def check_outcomes(loss: LossStruct, y: Array) -> None:
    """Refuse outcomes for which the loss means nothing."""
    kind = kind_of(loss)
    if kind == PERCENTAGE and not y.all():
        raise InputError(
            f"y[{np.argmin(y != 0)}] is 0, where a percentage is undefined. Use loss='absolute'."
        )
    if kind in (LOGISTIC, HINGE) and not (np.isin(y, (-1, 1)).all() or np.isin(y, (0, 1)).all()):
        labels = ", ".join(f"{label:g}" for label in np.unique(y)[:5])
        raise InputError(f"The {NAMES[kind]} loss needs labels 0 and 1, or -1 and 1, but y holds {labels}.")
    if kind == LOG and (other := (y != 0) & (y != 1) & ~np.isnan(y)).any():
        raise InputError(f"The log loss needs outcomes of 0 or 1, but one is {y[other][0]:g}.")


def evaluate(loss: LossStruct, p: Array, y: Array) -> tuple[Array, Array]:
    """The values and slopes of a loss at many predictions."""
    values, slopes = np.empty(len(p)), np.empty(len(p))
    p, y = checks.floats(p, "p"), checks.shaped(y, "y", len(p))
    _evaluate(loss, checks.readonly(p), checks.readonly(y), values, slopes)
    return values, slopes


@kernel
def _evaluate(loss: LossStruct, p: Array, y: Array, values: Array, slopes: Array) -> None:
    for t in range(len(p)):
        values[t] = loss.value(p[t], y[t])
        slopes[t] = loss.slope(p[t], y[t])
