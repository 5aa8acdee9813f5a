"""FTRL, mirror descent and its stabilized form, in any geometry.

All three take the step θ = γ(θ₀ − ηg) + (1 − γ)f(a) and play M(θ). They differ in two choices:

    FTRL             θ₀ is the last θ     γ = η_{t+1}/η_t, which makes θ = f(a) − η_{t+1} Σg
    stabilized OMD   θ₀ = f(w)            γ = η_{t+1}/η_t   (Fang et al., 2020)
    plain OMD        θ₀ = f(w)            γ = 1
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.lanes import WIDTH, load, splat, store, sum_of
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Domain
from bregman.domains.maps import MirrorPart
from bregman.geometries import Euclidean, Geometry
from bregman.geometries.base import GeometryPart
from bregman.rates import CONSTANT, AdaGrad, Rate, Schedule
from bregman.rules import mirror
from bregman.rules.base import rule_struct
from bregman.rules.memory import Memory, Shapes, aligned
from bregman.rules.mirror import HINTED, LAST_RATE, RATE, MirrorRule, close_round, open_round

LAZY, STABILIZED, PLAIN = range(3)
DISTANCE, SPREAD = len(mirror.SCALARS), len(mirror.SCALARS) + 1


@rule_struct
class DescentPart(NamedTuple):
    geometry: GeometryPart
    mirror: MirrorPart
    schedule: Schedule
    form: int
    scalars: Array
    weights: Array
    dual: Array
    link: Array
    hint: Array
    tilt: Array
    anchor: Array
    anchor_link: Array
    probe: Array
    probe_link: Array

    def step(self, g: Array, paid: float) -> int:
        size = miss = self.geometry.dual_norm(g)
        if self.scalars[HINTED]:
            vectors.add_scaled(g, -1.0, self.hint, self.hint)
            miss = self.geometry.dual_norm(self.hint)
            vectors.fill(self.hint, 0.0)
        rate = open_round(self.schedule, self.scalars, size, self.form == PLAIN)
        if rate == np.inf:
            return OK if size == 0.0 else OVERFLOW
        if self.form == PLAIN and self.schedule.kind != CONSTANT:
            self.book_drift(1.0 / rate - 1.0 / self.scalars[LAST_RATE])

        vectors.add_scaled(self.link, -rate, g, self.probe_link)
        status = self.mirror.apply(self.probe_link, self.probe)
        # FTRL can go on where the probe does not exist, but it loses its certificate.
        stability = self.stability(g, rate) if status == OK else np.inf
        next_rate = close_round(self.schedule, self.scalars, rate, stability, miss)

        kept = 1.0 if self.form == PLAIN else next_rate / rate
        origin = self.dual if self.form == LAZY else self.link
        for i in range(0, len(g), WIDTH):
            moved = load(origin, i) - rate * load(g, i)
            store(self.dual, i, kept * moved + (1.0 - kept) * load(self.anchor_link, i))
        if not vectors.all_finite(self.dual):
            return OVERFLOW
        if self.form != PLAIN:
            vectors.copy(self.dual, self.link)
            return self.mirror.apply(self.link, self.weights)
        vectors.copy(self.probe, self.weights)
        vectors.copy(self.probe_link, self.link)
        if self.schedule.kind != CONSTANT:
            self.scalars[DISTANCE] = self.geometry.divergence_from(self.anchor, self.weights, self.link)
        return status

    def stability(self, g: Array, rate: float) -> float:
        gain = splat(0.0)
        for i in range(0, len(g), WIDTH):
            gain += load(g, i) * (load(self.weights, i) - load(self.probe, i))
        return sum_of(gain) - self.geometry.divergence_from(self.probe, self.weights, self.link) / rate

    def book_drift(self, weight: float) -> None:
        """Keep Σ weight·D(u, w) for every u, through D(u, w) = D(u, a) + D(a, w) − ⟨f(w) − f(a), u − a⟩."""
        self.scalars[SPREAD] += weight * self.scalars[DISTANCE]
        for i in range(0, len(self.tilt), WIDTH):
            drift = load(self.link, i) - load(self.anchor_link, i)
            store(self.tilt, i, load(self.tilt, i) + weight * drift)

    def lean(self, hint: Array) -> int:
        self.scalars[HINTED] = 1.0
        if self.scalars[RATE] == np.inf:
            return OK
        vectors.copy(hint, self.hint)
        origin = self.dual if self.form == LAZY else self.link
        vectors.add_scaled(origin, -self.scalars[RATE], hint, self.probe_link)
        return self.mirror.apply(self.probe_link, self.weights)


class Descent(MirrorRule):
    """The rule in one of its three forms."""

    scalars = (*mirror.SCALARS, "distance", "spread")

    def __init__(
        self, domain: Domain, geometry: Geometry, anchor: Array, rate: Rate | float, form: int
    ) -> None:
        super().__init__(domain, geometry, anchor, rate)
        self.form, self.lazy = form, form == LAZY
        self._adagrad = form == PLAIN and isinstance(rate, AdaGrad) and isinstance(geometry, Euclidean)
        # No bound is known for hints in the stabilized form. A hint is scaled before its gradient is
        # known, so neither is there one for a rate that depends on that gradient.
        self._proves_hints = form == LAZY or (form == PLAIN and not isinstance(rate, AdaGrad))

    def natural_scale(self) -> float:
        return self.domain.diameter / 2**0.5 if self._adagrad else super().natural_scale()

    def arrays(self) -> Shapes:
        return dict.fromkeys(("dual", "link", "hint", "tilt"), (self.domain.d,))

    def begin(self, memory: Memory) -> None:
        super().begin(memory)
        memory["dual"] = memory["link"] = self.anchor_link

    def struct(self, memory: Memory) -> DescentPart:
        d = self.domain.d
        return DescentPart(
            self.geometry.struct(d),
            self.domain.mirror(self.geometry),
            self.schedule,
            self.form,
            memory.scalars,
            memory["weights"],
            memory["dual"],
            memory["link"],
            memory["hint"],
            memory["tilt"],
            self.anchor,
            self.anchor_link,
            aligned(d),
            aligned(d),
        )

    def dual(self, memory: Memory) -> Array:
        if not memory["hint"].any():
            return memory["dual"].copy()
        return memory["dual" if self.lazy else "link"] - memory.number("rate") * memory["hint"]

    def distance_cost(self, memory: Memory, comparator: Array | None) -> float:
        rate, tilt = memory.number("last_rate"), memory["tilt"]
        if not tilt.any():
            return super().distance_cost(memory, comparator) + memory.number("spread")
        if comparator is None:
            return self.domain.reach(self.geometry, self.anchor, rate * tilt) / rate + memory.number("spread")
        drift = memory.number("spread") - float(tilt @ (comparator - self.anchor))
        return super().distance_cost(memory, comparator) + drift

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        if memory.number("hinted") and not self._proves_hints:
            return np.inf
        if self._adagrad and comparator is None:
            return adagrad_bound(self.domain.diameter, self.schedule.scale, memory.number("root"))
        return super().bound(memory, comparator)


def adagrad_bound(width: Array | float, scale: float, root: Array | float) -> float:
    """Σ (width²/(2c) + c)·√Σg², over coordinates or for the whole domain."""
    cost = np.where(np.asarray(root) > 0, np.square(width) / (2 * scale) + scale, 0.0)
    return float(np.sum(cost * root))
