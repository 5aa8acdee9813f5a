"""What FTRL and mirror descent share: the way back from the dual space, the rate, and the certificate.

With p the mirror descent step from the point w that was played, each round adds the stability term
δ = ⟨g, w − p⟩ − D(p, w)/η. At any non-increasing rate, for the anchor a and every comparator u,

    FTRL, stabilized OMD:   regret ≤ D(u, a)/η_T + Σ δ_t
    plain OMD:              regret ≤ Σ (1/η_t − 1/η_{t−1}) D(u, w_t) + Σ δ_t

Once hints m are used, Σ η_t ‖g_t − m_t‖²/(2μ) takes the place of Σ δ_t (Rakhlin and Sridharan, 2013).
"""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bregman import rates
from bregman.checks import Array
from bregman.compiled import jitable, vectors
from bregman.compiled.lanes import WIDTH, load, splat, sum_of
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Domain, Simplex
from bregman.domains.base import checked_domain
from bregman.domains.maps import MirrorMap
from bregman.errors import IncompatibleError, InputError, NumericalError
from bregman.geometries import Entropy, Euclidean, Geometry
from bregman.geometries.base import GeometryStruct
from bregman.learners.rule import Rule
from bregman.learners.state import Record, Shapes, StateBuffer
from bregman.rates import ADAGRAD, AdaHedge, Rate, Schedule, checked_rate


@jitable
def map_back(theta: Array, point: Array) -> Array:
    """The point y = ∇F*(θ), written down as its link f(y) = θ.

    Its coordinates would not do: they can underflow to 0, and under Burg's entropy they may not exist, while the
    projection of y is still exact from its link.
    """
    vectors.copy(theta, point)
    return point


@jitable
def project(mirror: MirrorMap, point: Array, w: Array) -> int:
    """Write the Bregman projection of a point from ``map_back`` to ``w``, and its link f(w) to ``point``."""
    return mirror.apply(point, w) if vectors.all_finite(point) else OVERFLOW


class MirrorScalars(Record):
    rounds: float
    rate: float
    """η for the coming round."""
    last_rate: float
    root: float
    """√Σ‖g‖², if the rate needs it."""
    stability: float
    """Σδ."""
    hint_error: float
    """Σ η‖g − m‖², where the hint m is 0 if there was none."""
    hinted: float
    """1 once a hint has been used."""


@jitable
def open_round(schedule: Schedule, scalars: MirrorScalars, size: float, current: bool) -> float:
    """Count a gradient whose dual norm is ``size``, and return the round's rate.

    If ``current``, an AdaGrad rate includes this gradient. It does so anyway for the first that is not
    zero: the rounds up to there played the anchor at any rate, so they may claim the first finite one.
    """
    scalars.rounds += 1.0
    if schedule.kind == ADAGRAD:
        scalars.root = math.hypot(scalars.root, size)
        if current or scalars.rate == np.inf:
            return schedule.rate(scalars.rounds, scalars.root, 0.0)
    return scalars.rate


@jitable
def close_round(
    schedule: Schedule, scalars: MirrorScalars, rate: float, stability: float, hint_error: float
) -> float:
    """Book a round's δ and the dual norm by which its hint missed, and return the next rate."""
    scalars.stability += 0.0 if stability < 0.0 else stability
    if hint_error > 0.0:
        scalars.hint_error += rate * hint_error * hint_error
    scalars.last_rate = rate
    scalars.rate = schedule.rate(scalars.rounds + 1.0, scalars.root, scalars.stability)
    return scalars.rate


@jitable
def stay(scalars: MirrorScalars) -> int:
    """The status of a round at an infinite rate. That is in order while every gradient has been 0."""
    return OK if scalars.root == 0.0 else OVERFLOW


@jitable
def measure(geometry: GeometryStruct, scalars: MirrorScalars, g: Array, hint: Array) -> tuple[float, float]:
    """The dual norms of ``g`` and of its difference from the round's hint, which is then cleared."""
    size = hint_error = geometry.dual_norm(g)
    if scalars.hinted:
        vectors.add_scaled(g, -1.0, hint, hint)
        hint_error = geometry.dual_norm(hint)
        vectors.fill(hint, 0.0)
    return size, hint_error


@jitable
def stability_term(geometry: GeometryStruct, g: Array, rate: float, w: Array, link: Array, p: Array) -> float:
    """δ, given the point played with its link, and the mirror descent step ``p`` from there."""
    gain = splat(0.0)
    for i in range(0, len(g), WIDTH):
        gain += load(g, i) * (load(w, i) - load(p, i))
    return sum_of(gain) - geometry.divergence_from(p, w, link) / rate


class MirrorRule(Rule):
    """A rule with a geometry, an anchor and a rate."""

    scalars: ClassVar[type[Record]] = MirrorScalars
    takes_hints = True
    lazy = True
    """Whether this is FTRL, which continues from the dual point and not from its projection."""

    def __init__(self, domain: Domain, geometry: Geometry, anchor: Array, rate: Rate | float) -> None:
        self.domain, self.geometry, self.anchor, self.rate = domain, geometry, anchor, rate

    @cached_property
    def anchor_link(self) -> Array:
        """f(anchor), with 0 for a coordinate that cannot move."""
        return np.where(self.domain.lower == self.domain.upper, 0.0, self.geometry.link(self.anchor))

    @cached_property
    def max_divergence(self) -> float:
        """The largest D(u, anchor)."""
        return self.domain.max_divergence(self.geometry, self.anchor, np.zeros(self.domain.d))

    def natural_scale(self) -> float:
        """The scale at which an adaptive rate balances the two terms of the bound."""
        return math.sqrt(self.max_divergence)

    @cached_property
    def schedule(self) -> Schedule:
        adaptive = isinstance(self.rate, rates.AdaGrad | rates.AdaHedge)
        return rates.schedule(self.rate, self.natural_scale() if adaptive else 1.0)

    def initialize(self, state: StateBuffer) -> None:
        state["weights"] = self.anchor
        state["rate"] = self.schedule.rate(1.0, 0.0, 0.0)
        state["last_rate"] = np.inf

    def distance_cost(self, state: StateBuffer, comparator: Array | None) -> float:
        """The first term of the bound."""
        rate = state.number("last_rate")
        if rate == np.inf:
            return 0.0
        if comparator is None:
            return self.max_divergence / rate
        return self.geometry.divergence(comparator, self.anchor) / rate

    def hint_cost(self, state: StateBuffer) -> float:
        """Σ η‖g − m‖²/(2μ)."""
        convexity = self.geometry.convexity(self.domain)
        return state.number("hint_error") / (2 * convexity) if convexity > 0 else np.inf

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        steps = self.hint_cost(state) if state.number("hinted") else state.number("stability")
        return self.distance_cost(state, comparator) + steps

    def magnitude(self, state: StateBuffer) -> float:
        rate = state.number("last_rate")
        if rate == np.inf:
            return 0.0
        # δ holds a difference of potentials over η, and the sum behind the hints' cost bounds Σ‖g‖².
        gradients = math.sqrt(state.number("hint_error") / rate) * float(np.abs(state["weights"]).sum())
        return math.sqrt(state.number("rounds")) * (
            self._potential_size / rate + (gradients if gradients < np.inf else 0.0)
        )

    @cached_property
    def _potential_size(self) -> float:
        if isinstance(self.geometry, Euclidean):
            # Its divergence is computed without the potential.
            return 0.0
        return abs(self.geometry.potential(self.anchor)) + float(
            np.abs(self.anchor_link) @ np.abs(self.anchor)
        )


class DescentScalars(MirrorScalars):
    distance: float
    """D(a, w)."""
    spread: float
    """Σ (1/η_t − 1/η_{t−1}) D(a, w_t)."""


class DescentRule(MirrorRule):
    """The state of FTRL and OMD in any geometry: "dual" is θ, "link" is f(w), and "hint" is m.

    Only plain OMD uses "tilt", "distance" and "spread", but saved files have them for both.
    """

    scalars = DescentScalars

    def arrays(self) -> Shapes:
        return dict.fromkeys(("dual", "link", "hint", "tilt"), (self.domain.d,))

    def initialize(self, state: StateBuffer) -> None:
        super().initialize(state)
        state["dual"] = state["link"] = self.anchor_link

    def dual(self, state: StateBuffer) -> Array:
        if not state["hint"].any():
            return state["dual"].copy()
        return state["dual" if self.lazy else "link"] - state.number("rate") * state["hint"]


def checked_arguments(
    domain: Domain, rate: object, start: ArrayLike | None
) -> tuple[Rate | float | None, Array | None]:
    """The rate and the start as a learner keeps them."""
    checked_domain(domain)
    rate = None if rate is None else checked_rate(rate)
    return rate, None if start is None else domain.checked(start, "start")


def setting(domain: Domain, geometry: Geometry | None, start: Array | None) -> tuple[Domain, Geometry, Array]:
    """The part of the domain where the geometry is defined, the geometry, and the anchor."""
    geometry = domain.default_geometry() if geometry is None else geometry
    if start is None and is_eg(domain, geometry):
        # The general way takes longer than tens of rounds of the fast path.
        return domain, geometry, np.full(domain.d, 1 / domain.d)
    domain = domain.within(geometry)
    # Refuse a pair that has no projection now, not in the first round.
    domain.mirror(geometry)
    return domain, geometry, _anchor(domain, geometry, start)


def _anchor(domain: Domain, geometry: Geometry, start: Array | None) -> Array:
    """The first decision, which must have a finite link or it could never be left."""
    try:
        anchor = domain.center(geometry) if start is None else geometry.checked(start, "start")
    except NumericalError:
        raise InputError(
            f"No point of {domain} minimizes the potential of {geometry}. Give a start."
        ) from None
    stuck = ~np.isfinite(geometry.link(anchor)) & (domain.lower < domain.upper)
    if stuck.any():
        i = int(stuck.argmax())
        raise InputError(
            f"start[{i}] is {anchor[i]:g}, a value that {geometry} never leaves. Start further inside."
        )
    return anchor


def is_eg(domain: Domain, geometry: Geometry) -> bool:
    """Whether this is entropy on the plain simplex, where the step is exponentiated gradient."""
    return isinstance(domain, Simplex) and domain.plain and isinstance(geometry, Entropy)


def check_adahedge(domain: Domain, geometry: Geometry, rate: Rate | float | None) -> None:
    """Refuse AdaHedge anywhere but for exponentiated gradient."""
    if isinstance(rate, AdaHedge) and not is_eg(domain, geometry):
        raise IncompatibleError(
            f"AdaHedge() needs Entropy() on a simplex without limits, not {geometry} on {domain}. Use AdaGrad()."
        )
