"""Fixed share (Herbster and Warmuth, 1998): w ← (1 − α)·softmax(ln w − ηg) + α/d.

With δ = ⟨g, w⟩ + ln⟨w, exp(−ηg)⟩/η, the regret of T rounds against experts that switch k times is at most

    (ln d + k ln(d/α) − (T − 1 − k) ln(1 − α))/η + Σδ.
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.lanes import WIDTH, load, splat, store, sum_of
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Simplex
from bregman.errors import InputError
from bregman.learners.base import Learner
from bregman.learners.eg import discount
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import Record, Ref, StateBuffer, as_record

# No weight falls below α/d. From here up that is far from underflow, so the weights can be the state.
_LEAST_SHARE = 1e-200


class FixedShareScalars(Record):
    rounds: float
    stability: float
    """Σδ."""


@rule_struct
class FixedShareStruct(NamedTuple):
    rate: float
    spread: float
    scalars: Ref[FixedShareScalars]
    weights: Array

    def step(self, g: Array, linear_loss: float) -> int:
        low, masses = vectors.smallest(g), splat(0.0)
        for i in range(0, len(g), WIDTH):
            weights = load(self.weights, i) * discount(load(g, i) - low, self.rate)
            store(self.weights, i, weights)
            masses += weights
        mass = sum_of(masses)
        kept, floor = (1.0 - self.spread) / mass, self.spread / len(g)
        for i in range(0, len(g), WIDTH):
            store(self.weights, i, kept * load(self.weights, i) + floor)
        stability = linear_loss - low + np.log(mass) / self.rate
        self.scalars[0].rounds += 1.0
        self.scalars[0].stability += 0.0 if stability < 0.0 else stability
        return OK if np.isfinite(stability) else OVERFLOW


class FixedShareRule(Rule):
    """The rule, at a constant rate."""

    scalars: ClassVar[type[Record]] = FixedShareScalars

    def __init__(self, d: int, rate: float, share: float) -> None:
        if share < _LEAST_SHARE:
            raise InputError(f"share must be at least {_LEAST_SHARE:g}. For none, use FTRL on a Simplex.")
        self.domain, self.rate, self.share = Simplex(d), rate, share

    def initialize(self, state: StateBuffer) -> None:
        state["weights"] = 1 / self.domain.d

    def struct(self, state: StateBuffer) -> FixedShareStruct:
        return FixedShareStruct(
            self.rate, self.share, as_record(state.scalars, FixedShareScalars), state["weights"]
        )

    def dual(self, state: StateBuffer) -> Array:
        return np.log(state["weights"])

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return self.switching_bound(state, 0)

    def magnitude(self, state: StateBuffer) -> float:
        return math.sqrt(state.number("rounds")) / self.rate

    def path_bound(self, state: StateBuffer, path: Array) -> float:
        # A path of mixtures is a mix of sequences of experts, whose mean count of switches is its total variation.
        return self.switching_bound(state, float(np.abs(np.diff(path, axis=0)).sum()) / 2)

    def switching_bound(self, state: StateBuffer, switches: float) -> float:
        """The bound against every sequence of experts with at most that many switches."""
        chances, d = state.number("rounds") - 1, self.domain.d
        if chances < 0:
            return 0.0
        stay, switch = -math.log1p(-self.share), math.log(d / self.share)
        price = math.log(d) + chances * stay + min(switches, chances) * max(switch - stay, 0.0)
        return price / self.rate + state.number("stability")


class FixedShare(Learner):
    """Exponential weights that can follow a best expert that changes (Herbster and Warmuth, 1998).

    Parameters
    ----------
    d : int
        The number of experts.
    rate : float
        The constant rate η.
    share : float
        The fraction of all weight that is spread evenly after each round. About k/T suits k switches in
        T rounds.
    """

    _rule: FixedShareRule

    def __init__(self, d: int, *, rate: float, share: float) -> None:
        d, rate, share = checks.count(d, "d"), checks.positive(rate, "rate"), checks.fraction(share, "share")
        super().__init__(FixedShareRule(d, rate, share), d=d, rate=rate, share=share)

    def switching_bound(self, switches: int) -> float:
        """A proven bound on the regret so far against any sequence of experts with at most that many switches.

        Parameters
        ----------
        switches : int
            How often the sequence may change its expert. With none, this is ``bound``.

        Returns
        -------
        float
            The bound.
        """
        bound = self._rule.switching_bound(self._state, checks.count(switches, "switches", least=0))
        return self._certificate().rounded_up(bound, None)
