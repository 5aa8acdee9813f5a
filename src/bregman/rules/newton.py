"""Online Newton Step, which projects in the metric A = εI + Σggᵀ.

    greedy (Hazan, Agarwal and Kale, 2007)             project w − A⁻¹g/γ
    lazy (Agarwal, Hazan, Kale and Schapire, 2006)     project −δ(1 + 1/β) A⁻¹Σg

For the greedy form, with x = ⟨g, w − u⟩, every sequence and every comparator u obey

    Σ (x − γx²/2) ≤ (γε/2)‖u − w₁‖² + Σ gᵀA⁻¹g/(2γ).

The left side is at least the true regret if the losses curve enough. It is not at least the linearized one.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OVERFLOW
from bregman.domains import Domain
from bregman.domains.maps.metric import MetricPart, metric_map
from bregman.geometries import Euclidean
from bregman.rules.base import Rule, rule_struct
from bregman.rules.memory import Memory, Shapes, aligned

STABILITY = 0


@rule_struct
class NewtonPart(NamedTuple):
    """``root`` is the upper Cholesky factor of ``matrix``, which only the greedy form keeps."""

    metric: MetricPart
    lazy: bool
    gain: float
    scalars: Array
    weights: Array
    matrix: Array
    root: Array
    total: Array
    target: Array
    slope: Array

    def step(self, g: Array, paid: float) -> int:
        A, w, slope, trace = self.matrix, self.weights, self.slope, 0.0
        if not self.lazy:
            self.scalars[STABILITY] += self.absorb(g)
        for i in range(len(g)):
            vectors.add_scaled(A[i], g[i], g, A[i])
            pull = vectors.dot(A[i], w)
            trace += A[i, i]
            self.total[i] += g[i]
            slope[i] = pull + self.gain * self.total[i] if self.lazy else self.gain * g[i]
            self.target[i] = pull - slope[i]
        return self.metric.minimize(A, slope, w) if np.isfinite(trace) else OVERFLOW

    def absorb(self, g: Array) -> float:
        """Rotate ``g`` into the factor. Return gᵀA⁻¹g for the new A, which is 1 − det(old)/det(new)."""
        R, rest, share = self.root, self.slope, 0.0
        for i in range(len(g)):
            rest[i] = g[i]
        for i in range(len(g)):
            length = math.hypot(R[i, i], rest[i])
            cosine, sine = R[i, i] / length, rest[i] / length
            share += (1.0 - share) * sine * sine
            for j in range(i, len(g)):
                R[i, j], rest[j] = cosine * R[i, j] + sine * rest[j], cosine * rest[j] - sine * R[i, j]
        return share


@dataclass
class NewtonRule(Rule):
    """``gain`` is 1/γ, or δ(1 + 1/β) if ``lazy``. ``curved`` says that all losses so far curve enough."""

    domain: Domain
    start: Array
    lazy: bool
    gain: float
    epsilon: float
    curved: bool = False

    scalars = ("stability",)

    def arrays(self) -> Shapes:
        d = self.domain.d
        return {"matrix": (d, d), "root": (0, 0) if self.lazy else (d, d), "total": (d,), "target": (d,)}

    def begin(self, memory: Memory) -> None:
        memory["weights"], memory["target"] = self.start, self.epsilon * self.start
        np.fill_diagonal(memory["matrix"], self.epsilon)
        np.fill_diagonal(memory["root"], math.sqrt(self.epsilon))

    def struct(self, memory: Memory) -> NewtonPart:
        metric: Any = metric_map(self.domain)
        weights, matrix, root, total, target = (memory[name] for name in ("weights", *self.arrays()))
        state = memory.scalars, weights, matrix, root, total, target
        return NewtonPart(metric, self.lazy, self.gain, *state, aligned(self.domain.d))

    def dual(self, memory: Memory) -> Array:
        return memory["target"].copy()

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        return self.right_side(memory, comparator) if self.curved else np.inf

    def right_side(self, memory: Memory, comparator: Array | None) -> float:
        """The right side of the greedy form's inequality."""
        if comparator is None:
            distance = self.domain.reach(Euclidean(), self.start, np.zeros(self.domain.d))
        else:
            distance = Euclidean().divergence(comparator, self.start)
        return self.epsilon * distance / self.gain + self.gain * memory.number("stability") / 2
