"""What FTRL and mirror descent share: the rate's bookkeeping, and the certificate.

With p the mirror descent step from the point w that was played, each round adds the stability term
δ = ⟨g, w − p⟩ − D(p, w)/η. At any non-increasing rate, for the anchor a and every comparator u,

    FTRL, stabilized OMD:   regret ≤ D(u, a)/η_T + Σ δ_t
    plain OMD:              regret ≤ Σ (1/η_t − 1/η_{t−1}) D(u, w_t) + Σ δ_t

Once hints m are used, Σ η_t ‖g_t − m_t‖²/(2μ) takes the place of Σ δ_t (Rakhlin and Sridharan, 2013).
"""

import math
from functools import cached_property

import numpy as np

from bregman import rates
from bregman.checks import Array
from bregman.compiled import jitable
from bregman.domains import Domain
from bregman.geometries import Geometry
from bregman.rates import ADAGRAD, Rate, Schedule
from bregman.rules.base import Rule
from bregman.rules.memory import Memory

SCALARS = ("rounds", "rate", "last_rate", "root", "stability", "surprise", "hinted")
ROUNDS, RATE, LAST_RATE, ROOT, STABILITY, SURPRISE, HINTED = range(len(SCALARS))


@jitable
def open_round(schedule: Schedule, scalars: Array, size: float, current: bool) -> float:
    """Count a gradient whose dual norm is ``size``, and return the round's rate.

    If ``current``, an AdaGrad rate includes this gradient. It does so anyway for the first that is not
    zero: the rounds up to there played the anchor at any rate, so they may claim the first finite one.
    """
    scalars[ROUNDS] += 1.0
    if schedule.kind == ADAGRAD:
        scalars[ROOT] = math.hypot(scalars[ROOT], size)
        if current or scalars[RATE] == np.inf:
            return schedule.rate(scalars[ROUNDS], scalars[ROOT], 0.0)
    return float(scalars[RATE])


@jitable
def close_round(schedule: Schedule, scalars: Array, rate: float, stability: float, miss: float) -> float:
    """Book a round's δ and the dual norm by which its hint missed, and return the next rate."""
    scalars[STABILITY] += 0.0 if stability < 0.0 else stability
    if miss > 0.0:
        scalars[SURPRISE] += rate * miss * miss
    scalars[LAST_RATE] = rate
    scalars[RATE] = schedule.rate(scalars[ROUNDS] + 1.0, scalars[ROOT], scalars[STABILITY])
    return float(scalars[RATE])


class MirrorRule(Rule):
    """A rule with a geometry, an anchor and a rate."""

    takes_hints = True
    lazy = True
    """Whether this is FTRL, which continues from the dual point and not from its projection."""

    def __init__(self, domain: Domain, geometry: Geometry, anchor: Array, rate: Rate | float) -> None:
        self.domain, self.geometry, self.anchor, self.rate = domain, geometry, anchor, rate
        self.anchor_link = np.where(domain.lower == domain.upper, 0.0, geometry.link(anchor))

    @cached_property
    def reach(self) -> float:
        """The largest D(u, anchor)."""
        return self.domain.reach(self.geometry, self.anchor, np.zeros(self.domain.d))

    def natural_scale(self) -> float:
        """The scale at which an adaptive rate balances the two terms of the bound."""
        return math.sqrt(self.reach)

    @cached_property
    def schedule(self) -> Schedule:
        adaptive = isinstance(self.rate, rates.AdaGrad | rates.AdaHedge)
        return rates.schedule(self.rate, self.natural_scale() if adaptive else 1.0)

    def begin(self, memory: Memory) -> None:
        memory["weights"] = self.anchor
        memory["rate"] = self.schedule.rate(1.0, 0.0, 0.0)
        memory["last_rate"] = np.inf

    def distance_cost(self, memory: Memory, comparator: Array | None) -> float:
        """The first term of the bound."""
        rate = memory.number("last_rate")
        if rate == np.inf:
            return 0.0
        return (
            self.reach if comparator is None else self.geometry.divergence(comparator, self.anchor)
        ) / rate

    def surprise_cost(self, memory: Memory) -> float:
        """Σ η‖g − m‖²/(2μ), where the hint m is 0 if there was none."""
        convexity = self.geometry.convexity(self.domain)
        return memory.number("surprise") / (2 * convexity) if convexity > 0 else np.inf

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        steps = self.surprise_cost(memory) if memory.number("hinted") else memory.number("stability")
        return self.distance_cost(memory, comparator) + steps
