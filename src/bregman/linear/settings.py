"""The options of a linear model, checked."""

import dataclasses
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from bregman import checks, losses
from bregman.errors import InputError
from bregman.linear.labels import Label, declare, key_of
from bregman.linear.rows import LARGEST_RATE, LARGEST_SCALED_VALUE, LARGEST_VALUE
from bregman.linear.rules.base import Hyperparameters

LOSSES = ("logistic", "hinge", "squared", "pinball")
MAX_BITS = 28
MAX_NGRAMS = 8
# After the hashed slots come the intercept's, and one for each number column of a table, with room to grow.
FIRST_COLUMNS, MAX_NUMBER_COLUMNS = (1 << 16) - 1, 1 << 21


@dataclass(frozen=True)
class ModelSettings:
    """The arguments of `LinearModel`, in a form that can be compared and saved."""

    loss: str = "logistic"
    rate: float | None = None
    beta: float = 1.0
    l1: float = 0.0
    l2: float = 0.0
    bits: int = 20
    l2_per_row: float = 0.0
    quantile: float | None = None
    intercept: bool = True
    classes: tuple[Label, ...] | None = None
    categories: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    interactions: bool | tuple[tuple[str, str], ...] = False
    text: tuple[str, ...] = ()
    ngrams: int = 1

    def __post_init__(self) -> None:
        checks.choice(self.loss, "loss", LOSSES)
        level = cast(losses.NamedLoss, losses.resolve(self.loss, self.quantile)).quantile
        if not isinstance(self.intercept, bool | np.bool_):
            raise InputError(f"intercept must be True or False, not {self.intercept!r}.")
        if self.classes is not None and not self.classifies:
            raise InputError(f"classes go with the logistic and hinge losses, not with {self.loss!r}.")
        checked: dict[str, Any] = {
            "rate": None if self.rate is None else _moderate(self.rate, "rate"),
            "beta": checks.positive(self.beta, "beta", or_zero=True),
            "l1": checks.positive(self.l1, "l1", or_zero=True),
            "l2": checks.positive(self.l2, "l2", or_zero=True),
            "bits": checks.count(self.bits, "bits"),
            "l2_per_row": checks.positive(self.l2_per_row, "l2_per_row", or_zero=True),
            "quantile": level if self.loss == "pinball" else None,
            "intercept": bool(self.intercept),
            "classes": None if self.classes is None else declare(self.classes),
            "categories": _names(self.categories, "categories"),
            "ignore": _names(self.ignore, "ignore"),
            "interactions": _pairs(self.interactions),
            "text": _names(self.text, "text"),
            "ngrams": checks.count(self.ngrams, "ngrams"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.bits > MAX_BITS:
            raise InputError(f"bits can be at most {MAX_BITS}, not {self.bits}.")
        if self.beta > LARGEST_VALUE:
            raise InputError(f"beta can be at most {LARGEST_VALUE:g}, not {self.beta:g}.")
        if self.rate is None and self.beta < 1 / LARGEST_VALUE:
            raise InputError(
                f"With no rate, beta must be at least {1 / LARGEST_VALUE:g}, not {self.beta:g}: a feature's "
                "first step is divided by it. Use beta=1, or give a rate."
            )
        if self.beta + self.l2 < 1 / LARGEST_VALUE:
            raise InputError(
                "beta and l2 cannot both be zero: a new feature would have no weight. Use beta=1."
            )
        self._check_columns()

    def _check_columns(self) -> None:
        if both := sorted(set(self.ignore) & {*self.categories, *self.text, *self.paired}):
            raise InputError(
                f"{both[0]!r} is ignored, so it cannot be a category, text or part of an interaction."
            )
        if both := sorted({*self.text} & {*self.categories}):
            raise InputError(f"{both[0]!r} cannot be both text and a category. Name it once.")
        if self.ngrams > MAX_NGRAMS:
            raise InputError(f"ngrams can be at most {MAX_NGRAMS}, not {self.ngrams}.")
        if self.ngrams > 1 and not self.text:
            raise InputError("ngrams joins the words of text columns, but none is named. Name one as text.")

    @property
    def classifies(self) -> bool:
        """Whether the targets are labels rather than numbers."""
        return self.loss in LOSSES[:2]

    @property
    def mask(self) -> int:
        """The last hashed slot."""
        return (1 << self.bits) - 1

    @property
    def largest_value(self) -> float:
        """The largest magnitude that a feature may have."""
        return LARGEST_SCALED_VALUE if self.rate is None else LARGEST_VALUE

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        """The interactions that were asked for by name."""
        return () if isinstance(self.interactions, bool) else self.interactions

    @property
    def paired(self) -> tuple[str, ...]:
        """The names in `pairs`."""
        return tuple(name for pair in self.pairs for name in pair)

    @property
    def needs_names(self) -> bool:
        """Whether any option speaks of columns."""
        return bool(self.categories or self.text or self.ignore or self.interactions)

    def rule(self) -> Hyperparameters:
        """The settings as the loops take them."""
        loss = cast(losses.NamedLoss, losses.resolve(self.loss, self.quantile))
        intercept = self.mask + 1 if self.intercept else -1
        penalties = self.l1, self.l2, self.l2_per_row
        return Hyperparameters(loss, self.rate or 0.0, self.beta, *penalties, intercept, any(penalties))

    def agrees_with(self, other: "ModelSettings") -> bool:
        """Whether the two are the same, but for how the classes are spelt."""
        keys = [[key_of(label) for label in each.classes or ()] for each in (self, other)]
        return keys[0] == keys[1] and dataclasses.replace(self, classes=other.classes) == other

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {field.name: value for field, value in values if value != field.default}


def _moderate(value: object, name: str) -> float:
    result = checks.positive(value, name)
    if not 1 / LARGEST_VALUE <= result <= LARGEST_RATE:
        raise InputError(
            f"{name} must lie between {1 / LARGEST_VALUE:g} and {LARGEST_RATE:g}, not {value!r}."
        )
    return result


def _name(value: object, option: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Integral):
        raise InputError(f"{option} must hold names of columns, not {value!r}.")
    return str(value)


def _names(values: object, option: str) -> tuple[str, ...]:
    if values is None:
        return ()
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(sorted({_name(value, option) for value in listed}))


def _pairs(values: Any) -> bool | tuple[tuple[str, str], ...]:
    if values is None or isinstance(values, bool | np.bool_):
        return bool(values)
    pairs = set()
    for pair in values if isinstance(values, Iterable) else [values]:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(
                f"interactions must be True or a list of pairs, as in [('site', 'ad')], not {values!r}."
            )
        first, second = sorted(_name(name, "interactions") for name in pair)
        pairs.add((first, second))
    return tuple(sorted(pairs)) or False
