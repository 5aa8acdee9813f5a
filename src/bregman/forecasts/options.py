"""The options of ``combine``, checked once."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from bregman import checks, frozen, losses
from bregman.domains import Simplex
from bregman.errors import IncompatibleError, InputError
from bregman.learners import Learner
from bregman.losses import Loss, LossPart
from bregman.rates import Rate, checked_rate
from bregman.rules.leader import Leader
from bregman.rules.regularized import RegularizedLeader
from bregman.rules.strongly_convex import StronglyConvexRule
from bregman.tables.columns import fold

METHODS = ("auto", "mlpoly", "boa", "adahedge", "eg", "ogd", "fixed-share", "mean", "median")
_WITH_A_RATE = ("eg", "ogd", "fixed-share")
_COLUMNS = ("target", "time", "series", "cutoff")
_LOSSES = tuple(name for name in losses.NAMES if name != "linear")


@dataclass(frozen=True, kw_only=True)
class Options:
    """See ``combine`` for their meaning."""

    target: str = "y"
    forecasters: tuple[str, ...] | None = None
    time: str | None = None
    series: str | None = None
    cutoff: str | None = None
    delay: int = 0
    method: str | Learner = "auto"
    rate: Rate | float | None = None
    loss: str | Loss = "squared"
    quantiles: tuple[float, ...] | None = None
    guard: bool = True
    date_format: str | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        """Options in one spelling, so that equal ones compare equal. None stands for the default."""
        values = {name: _CHECKS.get(name, _name)(value) for name, value in given.items() if value is not None}
        if "quantiles" in values:
            if values.get("loss", "squared") not in ("squared", "pinball"):
                raise IncompatibleError(
                    f"Quantiles are learnt under the pinball loss, not {values['loss']!r}."
                )
            values["loss"] = "pinball"
        options = cls(**values)
        if options.delay and options.cutoff:
            raise delay_and_cutoff(options.cutoff)
        if options.rate is not None and options.method not in _WITH_A_RATE:
            raise IncompatibleError(
                f"The method {options.method} takes no rate. Leave it out, or use {', '.join(_WITH_A_RATE)}."
            )
        if options.method == "fixed-share" and isinstance(options.rate, Rate):
            raise IncompatibleError(f"fixed-share takes a number as its rate, or none, not {options.rate}.")
        return options

    def loss_parts(self) -> list[LossPart]:
        """The loss of each output."""
        return [losses.resolve(self.loss, level) for level in self.quantiles or [None]]

    def values(self) -> dict[str, Any]:
        """The options by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def confirmed(self, given: dict[str, Any], source: str) -> "Options":
        """These options, if ``given`` agrees with them. Only the spelling of dates may change."""
        kept = self.values()
        for name, value in given.items():
            value = _CHECKS.get(name, _name)(value)
            if not self._agrees(name, value):
                raise IncompatibleError(
                    f"{source} was started with {name} = {kept[name]!r}, so it cannot go on with {value!r}. "
                    "Leave that option out, or start a new state."
                )
        return replace(self, date_format=given.get("date_format", self.date_format))

    def _agrees(self, name: str, value: Any) -> bool:
        kept = getattr(self, name)
        if name in _COLUMNS:
            return kept is not None and fold(value) == fold(kept)
        if name == "forecasters":
            return set(value) == set(kept or ())
        # Quantiles turn the default loss into the pinball loss.
        return bool(
            value == kept
            or name == "date_format"
            or (self.quantiles and (name, value) == ("loss", "squared"))
        )

    def to_plain(self) -> dict[str, Any]:
        """As JSON values. A learner's state is not among them."""
        if isinstance(self.loss, Loss):
            raise InputError("A saved file holds no code, so it cannot hold your own loss. Use pickle.")
        method = self.method._recipe() if isinstance(self.method, Learner) else self.method
        return self.values() | {"method": method, "rate": frozen.to_plain(self.rate)}


def delay_and_cutoff(column: str) -> IncompatibleError:
    """The error for two answers to one question."""
    return IncompatibleError(
        f"Both delay and the cutoff column {column!r} say when outcomes are known. Keep only one of them."
    )


def _name(value: object) -> str:
    if not isinstance(value, str | int):
        raise InputError(f"A column is named by one string, not by {value!r}.")
    return str(value)


def _forecasters(value: Any) -> tuple[str, ...]:
    names = tuple(
        map(_name, value if isinstance(value, Iterable) and not isinstance(value, str) else [value])
    )
    if not names or len(set(names)) < len(names):
        raise InputError(f"forecasters must name at least one column, and each once, not {list(names)}.")
    return names


def _quantiles(value: Any) -> tuple[float, ...]:
    levels = sorted(checks.fraction(level, "A quantile") for level in np.ravel(value).tolist())
    if not levels or len(set(levels)) < len(levels):
        raise InputError(f"quantiles must hold at least one level, and each once, not {levels}.")
    return tuple(levels)


def _method(value: object) -> str | Learner:
    if not isinstance(value, Learner):
        return checks.choice(value, "method", METHODS)
    if not isinstance(value.domain, Simplex) or value.domain.lower.min() < 0:
        raise IncompatibleError(
            f"{value} cannot weigh forecasts. Use a learner on a Simplex, with lower >= 0."
        )
    if isinstance(value._rule, Leader | RegularizedLeader | StronglyConvexRule):
        raise IncompatibleError(
            f"{value} needs whole losses or their curvature, and combining gives it gradients. "
            "Use linearized FTRL or OMD at another rate, MLPoly, BOA, FixedShare or ONS."
        )
    return copy.deepcopy(value)


_CHECKS: dict[str, Any] = {
    "forecasters": _forecasters,
    "delay": lambda value: checks.count(value, "delay", least=0),
    "method": _method,
    "rate": checked_rate,
    "loss": lambda value: value if isinstance(value, Loss) else checks.choice(value, "loss", _LOSSES),
    "quantiles": _quantiles,
    "guard": bool,
}
