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
from bregman.domains import Domain
from bregman.domains.maps import MirrorPart
from bregman.geometries import Euclidean
from bregman.rules.base import Rule, rule_struct
from bregman.rules.memory import Memory, Shapes, aligned

ROUNDS, COST, SQUARES, DOUBTED = range(4)


@rule_struct
class StronglyConvexPart(NamedTuple):
    """Unless ``trusted``, the losses may be flatter than λ, and a round gives up the certificate."""

    mirror: MirrorPart
    lam: float
    lazy: bool
    trusted: bool
    scalars: Array
    weights: Array
    slopes: Array
    dual: Array
    link: Array

    def step(self, g: Array, paid: float) -> int:
        w = self.weights
        self.scalars[ROUNDS] += 1.0
        rate = 1.0 / (self.lam * self.scalars[ROUNDS])
        self.scalars[COST] += 0.5 * rate * vectors.dot(g, g)
        self.scalars[SQUARES] += vectors.dot(w, w)
        if not self.trusted:
            self.scalars[DOUBTED] = 1.0
        vectors.add_scaled(g, -self.lam, w, self.link)
        vectors.add_scaled(self.slopes, 1.0, self.link, self.slopes)
        if self.lazy:
            vectors.scale(-rate, self.slopes, self.dual)
        else:
            vectors.add_scaled(w, -rate, g, self.dual)
        vectors.copy(self.dual, self.link)
        return self.mirror.apply(self.link, w)


class StronglyConvexRule(Rule):
    """The rule. "slopes" holds Σz, and "squares" Σ‖w‖²."""

    scalars = ("rounds", "cost", "squares", "doubted")

    def __init__(self, domain: Domain, start: Array, lam: float, lazy: bool) -> None:
        self.domain, self.start, self.lam, self.lazy = domain, start, lam, lazy

    def arrays(self) -> Shapes:
        return dict.fromkeys(("slopes", "dual"), (self.domain.d,))

    def begin(self, memory: Memory) -> None:
        memory["weights"] = memory["dual"] = self.start

    def struct(self, memory: Memory) -> StronglyConvexPart:
        state = memory.scalars, memory["weights"], memory["slopes"], memory["dual"]
        mirror = self.domain.mirror(Euclidean())
        return StronglyConvexPart(mirror, self.lam, self.lazy, False, *state, aligned(self.domain.d))

    def told(self, part: Any, curvature: float) -> Any:
        return part._replace(trusted=curvature >= self.lam)

    def dual(self, memory: Memory) -> Array:
        return memory["dual"].copy()

    def baseline(self, memory: Memory, total: Array, comparator: Array | None) -> float:
        curvature, slopes = self.lam * memory.number("rounds"), memory["slopes"]
        if memory.number("doubted") or not curvature:
            return super().baseline(memory, total, comparator)
        u = Euclidean().inverse_link(-slopes / curvature, self.domain) if comparator is None else comparator
        return float(slopes @ u + curvature / 2 * (u @ u)) + self.lam / 2 * memory.number("squares")

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        return np.inf if memory.number("doubted") else memory.number("cost")
