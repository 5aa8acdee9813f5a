"""Diagonal AdaGrad: Euclidean mirror descent with a rate for each coordinate (Duchi et al., 2011)."""

import math
from typing import NamedTuple

import numpy as np

from bregman import rates
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK
from bregman.domains import Domain
from bregman.domains.maps import MirrorMap
from bregman.geometries.mahalanobis import DiagonalMetric, Mahalanobis
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record


def adagrad_bound(width: Array | float, scale: float, root: Array | float) -> float:
    """Σ (width²/(2c) + c)·√Σg², over coordinates or for the whole domain."""
    cost = np.where(np.asarray(root) > 0, np.square(width) / (2 * scale) + scale, 0.0)
    return float(np.sum(cost * root))


class DiagonalScalars(Record):
    spread: float
    """½Σσ(w − a)², where σ is a round's growth of the metric. With ``tilt``, Σσ(w − a), it gives ½Σσ(u − w)²."""


@rule_struct
class DiagonalStruct(NamedTuple):
    """``mirror`` projects in the metric diag(root)/scale, which it reads from ``metric``."""

    mirror: MirrorMap
    scale: float
    scalars: Ref[DiagonalScalars]
    weights: Array
    root: Array
    dual: Array
    tilt: Array
    anchor: Array
    metric: Array
    link: Array

    def step(self, g: Array, linear_loss: float) -> int:
        for i in range(len(g)):
            root = math.hypot(self.root[i], g[i])
            drift = self.weights[i] - self.anchor[i]
            pull = (root - self.root[i]) / self.scale * drift
            self.tilt[i] += pull
            self.scalars[0].spread += 0.5 * pull * drift
            self.root[i] = root
        # A coordinate that has seen no gradient costs nothing to move. This stands in for its metric of 0.
        least = 1e-15 * vectors.largest(self.root)
        if least == 0.0:
            return OK
        for i in range(len(g)):
            self.metric[i] = (self.root[i] if self.root[i] > 0.0 else least) / self.scale
            self.link[i] = self.dual[i] = self.metric[i] * self.weights[i] - g[i]
        return self.mirror.apply(self.link, self.weights)


class _MovingMetric(Mahalanobis):
    """A diagonal metric whose struct reads an array that the rule keeps changing."""

    _metric: Array

    def __init__(self, matrix_or_diagonal: Array) -> None:
        super().__init__(matrix_or_diagonal)
        self._set(_metric=matrix_or_diagonal)

    def struct(self, d: int) -> DiagonalMetric:
        return DiagonalMetric(self._metric)


class DiagonalAdaGradRule(Rule):
    """Its regret is at most Σ_i (width_i²/(2c) + c)·√Σg_i²."""

    scalars = DiagonalScalars

    def __init__(self, domain: Domain, anchor: Array, rate: rates.AdaGrad) -> None:
        self.domain, self.anchor = domain, anchor
        lower, upper = domain.extent()
        self.widths = upper - lower
        self.scale = rates.schedule(rate, float(self.widths.max()) / 2**0.5).scale

    def arrays(self) -> Shapes:
        return dict.fromkeys(("root", "dual", "tilt"), (self.domain.d,))

    def initialize(self, state: StateBuffer) -> None:
        state["weights"] = state["dual"] = self.anchor

    def struct(self, state: StateBuffer) -> DiagonalStruct:
        metric = np.ones(self.domain.d)
        return DiagonalStruct(
            self.domain.mirror(_MovingMetric(metric)),
            self.scale,
            as_record(state.scalars, DiagonalScalars),
            state["weights"],
            state["root"],
            state["dual"],
            state["tilt"],
            self.anchor,
            metric,
            np.empty(self.domain.d),
        )

    def dual(self, state: StateBuffer) -> Array:
        return state["dual"].copy()

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        root = state["root"]
        if comparator is None:
            return adagrad_bound(self.widths, self.scale, root)
        offset = comparator - self.anchor
        return (
            adagrad_bound(offset, self.scale, root) - float(state["tilt"] @ offset) + state.number("spread")
        )
