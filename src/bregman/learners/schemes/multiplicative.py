"""The fast path of the natural and reparameterized schemes, for entropy on the plain simplex or the orthant.

There both multiply each weight by a polynomial, with ḡ = ⟨g, w⟩ on the simplex and 0 on the orthant:

    natural           w ← w(1 − η(g − ḡ))        approximated EG (Kivinen and Warmuth, 1997)
    reparameterized   w ← w(1 − η(g − ḡ)/2)²     gradient descent on u, with w = u²/4

On the simplex the weights are then divided by their sum. This is tested against the plain schemes.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.lanes import WIDTH, inside, load, maximum, min_of, minimum, splat, store, sum_of, where
from bregman.compiled.status import LEFT_GEOMETRY, OK, OVERFLOW
from bregman.domains import Domain
from bregman.geometries import Entropy
from bregman.learners.mirror_rule import MirrorScalars, stay
from bregman.learners.rule import rule_struct
from bregman.learners.schemes.base import SchemeRule, count_round
from bregman.learners.state import Ref, StateBuffer, as_record
from bregman.rates import ADAGRAD, Rate, Schedule

# A weight of 0 would never recover, and subnormal numbers would slow every product.
_LEAST_WEIGHT = 1e-280


@rule_struct
class MultiplicativeStruct(NamedTuple):
    squared: bool
    sums_to_one: bool
    schedule: Schedule
    scalars: Ref[MirrorScalars]
    weights: Array

    def step(self, g: Array, linear_loss: float) -> int:
        size = vectors.max_norm(g) if self.schedule.kind == ADAGRAD else 0.0
        w, rate = self.weights, count_round(self.schedule, self.scalars[0], size)
        if rate == np.inf:
            return stay(self.scalars[0])
        rate, mean = 0.5 * rate if self.squared else rate, linear_loss if self.sums_to_one else 0.0
        least, masses = splat(1.0), splat(0.0)
        for i in range(0, len(w), WIDTH):
            factors = where(inside(w, i), 1.0 - rate * (load(g, i) - mean), 1.0)
            weights = load(w, i) * (factors * factors if self.squared else factors)
            store(w, i, maximum(_LEAST_WEIGHT, weights))
            least, masses = minimum(factors, least), masses + weights
        mass = sum_of(masses)
        if not self.squared and min_of(least) < 1e-15:
            return LEFT_GEOMETRY
        if self.sums_to_one:
            vectors.scale(1.0 / mass, w, w)
        return OK if np.isfinite(mass) else OVERFLOW


class MultiplicativeRule(SchemeRule):
    """The rule. If ``squared`` it is the reparameterized scheme, and otherwise the natural one."""

    def __init__(self, domain: Domain, anchor: Array, rate: Rate | float, squared: bool) -> None:
        super().__init__(domain, Entropy(), anchor, rate)
        self.squared = squared

    def struct(self, state: StateBuffer) -> MultiplicativeStruct:
        scalars = as_record(state.scalars, MirrorScalars)
        return MultiplicativeStruct(
            self.squared, self.domain.sums_to_one, self.schedule, scalars, state["weights"]
        )
