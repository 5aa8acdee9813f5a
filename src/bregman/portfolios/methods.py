"""The named methods, and a learner's days in a market where some assets cannot be held."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled.status import OK
from bregman.domains import Domain, Simplex, project
from bregman.geometries import Entropy, Euclidean
from bregman.learners import OMD, ONS, Learner
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import StateBuffer
from bregman.portfolios import trading
from bregman.portfolios.market import Days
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


class Played(NamedTuple):
    """The weights held, those for the coming day, the growth before fees, and the relatives that the learner saw.

    ``slip`` is the log wealth lost because the holdings could not follow the learner's weights.
    """

    weights: Array
    next_weights: Array
    growth: Array
    shown: Array
    slip: float
    bound: float | None


def play(learner: Learner, days: Days, holdings: Array, band: float, place: Callable[[int], str]) -> Played:
    """Let ``learner`` go through the days, and follow it from ``holdings`` as far as halts and ``band`` allow."""
    limits = trading.Limits(learner.domain)
    played = _wanted(learner, days, limits, place)
    if not band and days.halted is None:
        return played
    wanted = np.vstack([played.weights, played.next_weights])
    weights, growth = trading.follow(wanted, played.growth, days, holdings, limits, band, place)
    slip = played.slip + float(np.log(played.growth / growth).sum())
    return played._replace(weights=weights[:-1], next_weights=weights[-1], growth=growth, slip=slip)


def _wanted(learner: Learner, days: Days, limits: trading.Limits, place: Callable[[int], str]) -> Played:
    """An asset that cannot be held is shown as earning what the others did, so it neither gains nor loses."""
    x, tradable, slip = days.relatives, days.tradable, 0.0
    if tradable.all() and x.all() and days.open.all():
        run = learner.run(x, loss="log_wealth", history=True)
        weights, growth, shown, bound = run.weights, run.predictions, x, run.bound
    else:
        weights, growth, shown = np.empty(x.shape), np.empty(len(x)), x.copy()
        plain = np.asarray((tradable & (x > 0)).all(axis=1)) & days.open
        edges = np.flatnonzero(~(np.append(plain, False) & np.insert(plain, 0, False)))
        for first, end in itertools.pairwise(edges.tolist()):
            if plain[first]:
                run = learner.run(x[first:end], loss="log_wealth", history=True)
                weights[first:end], growth[first:end] = run.weights, run.predictions
                continue
            weights[first] = limits.among(learner.next_weights, tradable[first], partial(place, first))
            growth[first] = weights[first] @ x[first] if days.open[first] and tradable[first].any() else 1.0
            if not days.open[first]:
                continue
            if not growth[first] > 0:
                raise trading.ruin(place(first))
            shown[first, ~tradable[first]] = growth[first]
            slip += np.log(learner.run(shown[first:end], loss="log_wealth").predictions[0] / growth[first])
        bound = learner.bound
    coming = limits.among(learner.next_weights, days.listed, lambda: "After the last row")
    return Played(weights, coming, growth, shown, float(slip), bound)
