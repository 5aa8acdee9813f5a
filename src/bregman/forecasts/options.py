"""The options of ``combine``, checked once."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from bregman import checks, frozen, losses
from bregman.domains import Simplex
from bregman.errors import IncompatibleError, InputError
from bregman.learners import Learner
from bregman.losses import Loss, LossStruct
from bregman.rates import Rate, checked_rate
from bregman.tables.columns import fold
from bregman.tables.durations import as_duration

METHODS = (
    "auto",
    "pooled",
    "mlpoly",
    "boa",
    "adahedge",
    "eg",
    "ogd",
    "fixed-share",
    "mean",
    "median",
    "linear-pool",
)
_AVERAGES = ("mean", "median", "linear-pool")
_WITH_A_RATE = ("eg", "ogd", "fixed-share")
_COLUMNS = (
    "target",
    "time",
    "series",
    "cutoff",
    "horizon",
    "model_column",
    "value_column",
    "quantile_column",
)
# The options that a state may change, since they do not bear on what it has learnt.
_CHANGEABLE = ("date_format", "ignore", "keep")
_OF_ERRORS = ("squared", "absolute", "percentage")
_LOSSES = tuple(name for name in losses.NAMES if name != "linear")


@dataclass(frozen=True, kw_only=True)
class Options:
    """See ``combine`` for their meaning."""

    target: str = "y"
    forecasters: tuple[str, ...] | None = None
    time: str | tuple[str, ...] | None = None
    series: str | tuple[str, ...] | None = None
    cutoff: str | None = None
    # None leaves it to the table, and 0 says outright that each outcome is known before the next row.
    delay: int | None = None
    method: str | Learner = "auto"
    rate: Rate | float | None = None
    loss: str | Loss = "squared"
    # A tuple of levels, or "all" until the first table has shown them.
    quantiles: Any = None
    guard: bool = True
    date_format: str | None = None
    horizon: str | None = None
    ignore: tuple[str, ...] | None = None
    timezone: str | None = None
    lag: str | float | None = None
    model_column: str | None = None
    value_column: str | None = None
    quantile_column: str | None = None
    level: tuple[float, ...] | None = None
    debias: bool | None = None
    step: str | float | None = None
    context: tuple[str, ...] | None = None
    hierarchy: Any = None
    minimum: float | None = None
    # By forecaster, or by position for arrays.
    prior: dict[str, float] | None = None
    keep: int | None = None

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
        if options.delay and options.lag:
            raise IncompatibleError("Both delay and lag say when outcomes are known. Keep only one of them.")
        for name in ("debias", "context", "prior"):
            # Averages learn nothing, so a context only breaks their scores down.
            if getattr(options, name) and not (
                options.pools or (name == "context" and options.method in _AVERAGES)
            ):
                raise IncompatibleError(f"{name} needs the method auto or pooled, not {options.method}.")
        options._check_outputs()
        if options.level and options.quantiles:
            raise IncompatibleError(
                "level puts intervals around a point forecast, and quantiles combines the forecasters' own "
                "quantiles. Ask for one of them."
            )
        if options.rate is not None and options.method not in _WITH_A_RATE:
            raise IncompatibleError(
                f"The method {options.method} takes no rate. Leave it out, or use {', '.join(_WITH_A_RATE)}."
            )
        if options.method == "fixed-share" and isinstance(options.rate, Rate):
            raise IncompatibleError(f"fixed-share takes a number as its rate, or none, not {options.rate}.")
        return options

    @property
    def pools(self) -> bool:
        """Whether the method is the engine, and not a named rule."""
        return self.method in ("auto", "pooled")

    @property
    def shared(self) -> bool:
        """Whether series learn from one another, and so share a clock."""
        return self.pools or self.level is not None or self.hierarchy is not None

    @property
    def corrects(self) -> bool:
        """Whether corrections are let in."""
        return self.method == "auto" and self.loss in _OF_ERRORS if self.debias is None else self.debias

    @property
    def contexts(self) -> int:
        """One for each context column, and for several one more, which is all of them together."""
        count = len(self.context or ())
        return count + (count > 1)

    def settled(self, found: dict[str, Any]) -> "Options":
        """These options with what a table has decided, such as the names of its keys."""
        if self.level and found.get("quantiles"):
            raise IncompatibleError(
                "This table holds quantiles, so level has no point forecast to go around."
            )
        return (replace(self, **found) if found else self)._check_outputs()

    def _check_outputs(self) -> "Options":
        if self.quantiles and self.hierarchy is not None:
            raise IncompatibleError(
                "quantiles do not add up, so hierarchy cannot reconcile them. Combine point forecasts, and ask for "
                "intervals with level (--level)."
            )
        if self.loss in ("log", "logistic", "hinge") and self.hierarchy is not None:
            raise IncompatibleError(
                f"Under the {self.loss} loss, outcomes are yes or no, which do not add up. Leave out hierarchy."
            )
        if self.debias and self.loss not in _OF_ERRORS:
            what = "quantiles" if self.quantiles else f"the loss {self.loss!r}"
            raise IncompatibleError(
                f"debias moves a forecast by its mean error, which does not suit {what}. "
                "Leave it out, or use the squared, absolute or percentage loss."
            )
        return self

    def loss_parts(self) -> list[LossStruct]:
        """The loss of each output."""
        return [losses.resolve(self.loss, level) for level in self.quantiles or [None]]

    def values(self) -> dict[str, Any]:
        """The options by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def chosen(self) -> dict[str, Any]:
        """The options that have a value."""
        return {name: value for name, value in self.values().items() if value is not None}

    def confirmed(self, given: dict[str, Any], source: str) -> "Options":
        """These options, if ``given`` agrees with them. Only ``keep`` and how tables are read may change.

        A summing table may also gain series.
        """
        if isinstance(self.hierarchy, dict) and not isinstance(given.get("hierarchy", ""), str):
            from bregman.forecasts.reconcile.structure import grown

            others = {name: value for name, value in given.items() if name != "hierarchy"}
            return replace(self, hierarchy=grown(self.hierarchy, _hierarchy(given["hierarchy"]))).confirmed(
                others, source
            )
        kept = self.values()
        for name, value in given.items():
            value = _CHECKS.get(name, _name)(value)
            if not self._agrees(name, value):
                raise IncompatibleError(
                    f"{source} was started with {name} = {kept[name]!r}, so it cannot go on with {value!r}. "
                    "Leave that option out, or start a new state."
                )
        return replace(
            self,
            **{
                name: _CHECKS.get(name, _name)(given[name])
                for name in (*_CHANGEABLE, "delay")
                if name in given
            },
        )

    def _agrees(self, name: str, value: Any) -> bool:
        kept = getattr(self, name)
        if name in _COLUMNS:
            return kept is not None and _folded(value) == _folded(kept)
        if name in ("lag", "step"):
            return kept is not None and as_duration(value, name) == as_duration(kept, name)
        if name == "debias":
            return bool(value == self.corrects)
        if name == "method":
            return repr(value) == repr(kept)
        if name == "delay":
            return bool(value == (kept or 0)) and not self.cutoff
        if name == "forecasters":
            return set(value) == set(kept or ())
        # Quantiles turn the default loss into the pinball loss.
        return bool(
            value == kept
            or name in _CHANGEABLE
            or (self.quantiles and (name, value) in (("loss", "squared"), ("quantiles", "all")))
        )

    def to_plain(self) -> dict[str, Any]:
        """As JSON values. A learner's state is not among them."""
        method = self.method._recipe() if isinstance(self.method, Learner) else self.method
        return self.chosen() | {"method": method, "rate": frozen.to_plain(self.rate)}


def delay_and_cutoff(column: str) -> IncompatibleError:
    """The error for two answers to one question."""
    return IncompatibleError(
        f"Both delay and the cutoff column {column!r} say when outcomes are known. Keep only one of them."
    )


def _name(value: object) -> str:
    if not isinstance(value, str | int):
        raise InputError(f"A column is named by one string, not by {value!r}.")
    return str(value)


def as_list(value: Any) -> list[Any]:
    """The items of ``value``, or ``value`` alone if it is one thing."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _folded(names: str | tuple[str, ...]) -> list[str]:
    return [fold(name) for name in as_list(names)]


def _names(value: Any, option: str) -> tuple[str, ...]:
    names = tuple(map(_name, as_list(value)))
    if not names or len(set(names)) < len(names):
        raise InputError(f"{option} must name at least one column, and each once, not {list(names)}.")
    return names


def _key(value: Any, option: str) -> str | tuple[str, ...]:
    names = _names(value, option)
    return names[0] if len(names) == 1 else names


def _prior(value: Any) -> dict[str, float]:
    pairs = value.items() if hasattr(value, "items") else enumerate(as_list(value))
    weights = {str(name): checks.number(weight, "A prior weight") for name, weight in pairs}
    if not weights or min(weights.values()) < 0 or not 0 < sum(weights.values()) < np.inf:
        raise InputError(f"prior takes weights that are not negative and not all 0, not {weights}.")
    return weights


def _minimum(value: Any) -> float:
    return -np.inf if value == -np.inf else checks.number(value, "minimum")


def _span(value: Any, option: str) -> str | float:
    """As given if that is text or a number, which a saved file can hold."""
    span = as_duration(value, option)
    if not isinstance(span, timedelta):
        return span
    return value if isinstance(value, str) else f"{span // timedelta(microseconds=1)}us"


def _timezone(value: Any) -> str:
    from bregman.tables.zones import check_timezone

    return check_timezone(value)


def _levels(value: Any) -> tuple[float, ...]:
    levels = sorted(checks.number(level, "A level") for level in np.ravel(value).tolist())
    if not levels or len(set(levels)) < len(levels) or levels[0] < 1 or levels[-1] >= 100:
        raise InputError(
            f"level takes percentages from 1 to below 100, each once, as in [80, 95], not {levels}."
        )
    return tuple(levels)


def _quantiles(value: Any) -> tuple[float, ...] | str:
    if isinstance(value, str) and value == "all":
        return value
    levels = sorted(checks.fraction(level, "A quantile") for level in np.ravel(value).tolist())
    if not levels or len(set(levels)) < len(levels):
        raise InputError(f"quantiles must hold at least one level, and each once, not {levels}.")
    return tuple(levels)


def _hierarchy(value: Any) -> Any:
    from bregman.forecasts.reconcile.structure import checked_hierarchy
    from bregman.tables.table import Table

    return checked_hierarchy(value.frame if isinstance(value, Table) else value)


def _method(value: object) -> str | Learner:
    if not isinstance(value, Learner):
        return checks.choice(value, "method", METHODS)
    if not isinstance(value.domain, Simplex) or value.domain.lower.min() < 0:
        raise IncompatibleError(
            f"{value} cannot weigh forecasts. Use a learner on a Simplex, with lower >= 0."
        )
    if value._rule.needs_more_than_gradients:
        raise IncompatibleError(
            f"{value} needs whole losses or their curvature, and combining gives it gradients. "
            "Use linearized FTRL or OMD at another rate, MLPoly, BOA, FixedShare or ONS."
        )
    return copy.deepcopy(value)


_CHECKS: dict[str, Any] = {
    "forecasters": partial(_names, option="forecasters"),
    "time": partial(_key, option="time"),
    "series": partial(_key, option="series"),
    "ignore": lambda value: tuple(map(_name, as_list(value))) or None,
    "cutoff": lambda value: _span(value, "cutoff") if isinstance(value, timedelta) else _name(value),
    "timezone": _timezone,
    "lag": partial(_span, option="lag"),
    "step": partial(_span, option="step"),
    "context": partial(_names, option="context"),
    "hierarchy": _hierarchy,
    "minimum": _minimum,
    "prior": _prior,
    "level": _levels,
    "debias": bool,
    "keep": lambda value: checks.count(value, "keep", least=0),
    "delay": lambda value: checks.count(value, "delay", least=0),
    "method": _method,
    "rate": checked_rate,
    "loss": lambda value: value if isinstance(value, Loss) else checks.choice(value, "loss", _LOSSES),
    "quantiles": _quantiles,
    "guard": bool,
}
