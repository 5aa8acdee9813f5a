"""Gradient descent at the rate 1/(λt), for losses that are λ-strongly convex.

Such a loss lies above the parabola ⟨g, u − w⟩ + (λ/2)‖u − w‖² through the point w that was played. With
z = g − λw and the Euclidean projection Π, the two forms are

    lazy:     w ← Π(−Σz/(λt)), the leader of the parabolas
    greedy:   w ← Π(w − g/(λt)), which for the hinge loss is Pegasos (Shalev-Shwartz et al., 2007)

For both, the regret on the parabolas, and so on the losses, is at most Σ‖g_t‖²/(2λt).
"""

from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.alignment import aligned
from bregman.domains import Domain
from bregman.domains.maps import MirrorMap
from bregman.geometries import Euclidean
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record


class StronglyConvexScalars(Record):
    rounds: float
    cost: float
    """Σ‖g‖²/(2λt), which is the bound."""
    squares: float
    """Σ‖w‖²."""
    too_flat: float
    """1 once a loss may have been flatter than λ."""


@rule_struct
class StronglyConvexStruct(NamedTuple):
    """Unless ``trusted``, the losses may be flatter than λ, and a round gives up the certificate."""

    mirror: MirrorMap
    lam: float
    lazy: bool
    trusted: bool
    scalars: Ref[StronglyConvexScalars]
    weights: Array
    slopes: Array
    dual: Array
    link: Array

    def step(self, g: Array, linear_loss: float) -> int:
        w, scalars = self.weights, self.scalars[0]
        scalars.rounds += 1.0
        rate = 1.0 / (self.lam * scalars.rounds)
        scalars.cost += 0.5 * rate * vectors.dot(g, g)
        scalars.squares += vectors.dot(w, w)
        if not self.trusted:
            scalars.too_flat = 1.0
        vectors.add_scaled(g, -self.lam, w, self.link)
        vectors.add_scaled(self.slopes, 1.0, self.link, self.slopes)
        if self.lazy:
            vectors.scale(-rate, self.slopes, self.dual)
        else:
            vectors.add_scaled(w, -rate, g, self.dual)
        vectors.copy(self.dual, self.link)
        return self.mirror.apply(self.link, w)


class StronglyConvexRule(Rule):
    """The rule. "slopes" holds Σz."""

    scalars = StronglyConvexScalars
    needs_more_than_gradients = True

    def __init__(self, domain: Domain, start: Array, lam: float, lazy: bool) -> None:
        self.domain, self.start, self.lam, self.lazy = domain, start, lam, lazy

    def arrays(self) -> Shapes:
        return dict.fromkeys(("slopes", "dual"), (self.domain.d,))

    def initialize(self, state: StateBuffer) -> None:
        state["weights"] = state["dual"] = self.start

    def struct(self, state: StateBuffer) -> StronglyConvexStruct:
        views = (
            as_record(state.scalars, StronglyConvexScalars),
            state["weights"],
            state["slopes"],
            state["dual"],
        )
        mirror = self.domain.mirror(Euclidean())
        return StronglyConvexStruct(mirror, self.lam, self.lazy, False, *views, aligned(self.domain.d))

    def for_curvature(self, struct: Any, curvature: float) -> Any:
        return struct._replace(trusted=curvature >= self.lam)

    def dual(self, state: StateBuffer) -> Array:
        return state["dual"].copy()

    def baseline(self, state: StateBuffer, total: Array, comparator: Array | None) -> float:
        curvature, slopes = self.lam * state.number("rounds"), state["slopes"]
        if state.number("too_flat") or not curvature:
            return super().baseline(state, total, comparator)
        u = Euclidean().inverse_link(-slopes / curvature, self.domain) if comparator is None else comparator
        return float(slopes @ u + curvature / 2 * (u @ u)) + self.lam / 2 * state.number("squares")

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return np.inf if state.number("too_flat") else state.number("cost")
