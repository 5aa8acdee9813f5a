"""FTRL-Proximal: a rate for each coordinate, with L1 and L2 penalties (McMahan et al., 2013)."""

import math
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Reals
from bregman.rules.base import Rule, rule_struct
from bregman.rules.memory import Memory, Shapes

_SPREAD, _STABILITY = range(2)


@rule_struct
class ProximalPart(NamedTuple):
    """Plays −soft(z, l1)/k, where k = (β + root)/rate + l2. Each growth σ of k is centred on that round's w.

    For the bound it keeps Σσw in ``centres``, and Σσw² and Σg²/k in ``scalars``.
    """

    rate: float
    beta: float
    l1: float
    l2: float
    scalars: Array
    weights: Array
    z: Array
    root: Array
    centres: Array

    def step(self, g: Array, paid: float) -> int:
        spread = stability = 0.0
        for i in range(len(g)):
            root = math.sqrt(self.root[i] * self.root[i] + g[i] * g[i])
            pull = (root - self.root[i]) / self.rate * self.weights[i]
            step = 1.0 / ((self.beta + root) / self.rate + self.l2)
            z = self.z[i] + g[i] - pull
            spread += pull * self.weights[i]
            stability += g[i] * g[i] * step
            self.centres[i] += pull
            self.z[i], self.root[i] = z, root
            self.weights[i] = (min(max(z, -self.l1), self.l1) - z) * step
        self.scalars[_SPREAD] += spread
        self.scalars[_STABILITY] += stability
        return OK if vectors.all_finite(self.scalars) else OVERFLOW


class ProximalRule(Rule):
    """Its regret against u is at most l1‖u‖₁ + ½(l2 + β/rate)‖u‖² + ½Σ[σ(u − w)² + g²/k]."""

    scalars = ("spread", "stability")

    def __init__(self, d: int, rate: float, beta: float, l1: float, l2: float) -> None:
        self.domain = Reals(d)
        self.rate, self.beta, self.l1, self.l2 = rate, beta, l1, l2

    def arrays(self) -> Shapes:
        return dict.fromkeys(("z", "root", "centres"), (self.domain.d,))

    def begin(self, memory: Memory) -> None:
        """Everything starts at zero."""

    def struct(self, memory: Memory) -> ProximalPart:
        state = (memory[name] for name in ("weights", "z", "root", "centres"))
        return ProximalPart(self.rate, self.beta, self.l1, self.l2, memory.scalars, *state)

    def dual(self, memory: Memory) -> Array:
        return 0.0 - memory["z"]

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        if comparator is None:
            return np.inf
        curvatures = (self.beta + memory["root"]) / self.rate + self.l2
        squares = curvatures @ comparator**2 - 2 * memory["centres"] @ comparator + memory.number("spread")
        return float(self.l1 * np.abs(comparator).sum() + (squares + memory.number("stability")) / 2)
