"""The named methods, and a learner's days in a market where some assets cannot be held."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled.status import OK
from bregman.domains import Domain, Simplex, project
from bregman.errors import InputError, NumericalError
from bregman.geometries import Entropy, Euclidean
from bregman.learners import OMD, ONS, Learner
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import StateBuffer
from bregman.portfolios.market import Days, Flags
from bregman.rates import Rate

NAMES = ("eg", "ons", "ogd", "uniform")
EG_RATE = 0.05


@rule_struct
class ConstantStruct(NamedTuple):
    weights: Array

    def step(self, g: Array, linear_loss: float) -> int:
        return OK


class Constant(Rule):
    """Keep to the most even weights that the limits allow."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain

    def initialize(self, state: StateBuffer) -> None:
        even = np.full(self.domain.d, 1 / self.domain.d)
        state["weights"] = even if self.domain.contains(even, 0.0) else project(even, self.domain)

    def struct(self, state: StateBuffer) -> ConstantStruct:
        return ConstantStruct(state["weights"])


class Uniform(Learner):
    """The learner that learns nothing."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(Constant(domain), domain=domain)


def build(name: str, rate: Rate | float | None, domain: Simplex) -> Learner:
    """A fresh learner for one of ``NAMES``."""
    if name == "eg":
        return OMD(domain, Entropy(), rate=rate)
    if name == "ogd":
        return OMD(domain, Euclidean(), rate=rate)
    return ONS(domain, lazy=True) if name == "ons" else Uniform(domain)


def among(weights: Array, tradable: Flags, domain: Domain, when: Callable[[], str]) -> Array:
    """``weights`` spread over the tradable assets in proportion, then moved into the limits."""
    if tradable.all() or not tradable.any():
        return weights * tradable
    kept, lower, upper = weights[tradable], domain.lower[tradable], domain.upper[tradable]
    kept = kept / kept.sum() if kept.sum() > 1e-300 else np.full(len(kept), 1 / len(kept))
    if (kept < lower).any() or (kept > upper).any():
        try:
            kept = project(kept, Simplex(len(kept), lower=lower, upper=upper))
        except InputError:
            raise InputError(
                f"{when()}: only {len(kept)} of the assets can be held, and their weight limits allow no "
                "total of 1. Widen the limits, or add a column of constant prices as cash."
            ) from None
    held = np.zeros(len(weights))
    held[tradable] = kept
    return held


class Played(NamedTuple):
    """The weights held, what they earned before fees, and the relatives that the learner was shown.

    ``slip`` is the log wealth lost because limits kept the holdings from following the learner's weights.
    """

    weights: Array
    growth: Array
    shown: Array
    slip: float
    bound: float | None


def play(learner: Learner, days: Days, place: Callable[[int], str]) -> Played:
    """Let ``learner`` go through the days.

    An asset that cannot be held is shown as earning what the portfolio did, so it neither gains nor loses.
    """
    x, tradable = days.relatives, days.tradable
    if tradable.all() and x.all() and days.open.all():
        run = learner.run(x, loss="log_wealth", history=True)
        return Played(run.weights, run.predictions, x, 0.0, run.bound)

    weights, growth, shown, slip = np.empty(x.shape), np.empty(len(x)), x.copy(), 0.0
    plain = np.asarray((tradable & (x > 0)).all(axis=1)) & days.open
    edges = np.flatnonzero(~(np.append(plain, False) & np.insert(plain, 0, False)))
    for first, end in itertools.pairwise(edges.tolist()):
        if plain[first]:
            run = learner.run(x[first:end], loss="log_wealth", history=True)
            weights[first:end], growth[first:end] = run.weights, run.predictions
            continue
        weights[first] = among(learner.next_weights, tradable[first], learner.domain, partial(place, first))
        growth[first] = weights[first] @ x[first] if days.open[first] and tradable[first].any() else 1.0
        if not days.open[first]:
            continue
        if not growth[first] > 0:
            raise NumericalError(
                f"{place(first)}: the portfolio loses all its wealth, so it cannot go on. If a price of 0 "
                "stands for an unknown one, leave it empty."
            )
        shown[first, ~tradable[first]] = growth[first]
        slip += np.log(learner.run(shown[first:end], loss="log_wealth").predictions[0] / growth[first])
    return Played(weights, growth, shown, float(slip), learner.bound)
