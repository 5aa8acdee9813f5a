"""The methods that step in the caller's geometry. Each starts at the best point and yields after every step."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.polyhedra import Polyhedron
from bregman.errors import NumericalError
from bregman.geometries import Geometry, Mahalanobis
from bregman.solve import sparsity, steps
from bregman.solve.objective import ROUNDING, Cut, Objective, linearization_error

_MOST_TRIALS = 60


class PrimalDual(NamedTuple):
    """A point and its link, which still tells where the point has been rounded onto the boundary."""

    point: Array
    link: Array


class MirrorStepper:
    """Mirror steps on a domain. ``inner`` is a point of it that the geometry can move from.

    ``stride`` is the share of a straight step to take. The objective may be undefined on a geometry's limits.
    """

    def __init__(self, domain: Domain, geometry: Geometry) -> None:
        self.domain, self.geometry = domain, geometry
        self.stride = (
            1 - 1e-6 if any(np.isfinite(limit).any() for limit in geometry.limits(domain.d)) else 1.0
        )
        try:
            self.inner = _center(domain, geometry)
        except NumericalError:
            if not isinstance(domain, Polyhedron):
                raise
            self.inner = np.array(domain.member)

    @property
    def composite(self) -> bool:
        """Whether shrinking the dual point gives the step with an L1 penalty."""
        mixing = isinstance(self.geometry, Mahalanobis) and not self.geometry.separable
        return sparsity.keeps_zeros(self.domain) and not mixing

    def pair(self, w: Array, pull: float) -> PrimalDual:
        """``w`` and its link. If ``w`` is on a boundary that the geometry never leaves, ``pull`` it inwards."""
        link = self.geometry.link(w)
        if not np.isfinite(link).all():
            w = np.clip(w + pull * (self.inner - w), self.domain.lower, self.domain.upper)
            link = self.geometry.link(w)
        return PrimalDual(w, np.where(np.isfinite(link), link, 0.0))

    def step(self, pair: PrimalDual, rate: float, g: Array, l1: float = 0.0) -> PrimalDual | None:
        """The composite mirror step (Duchi et al., 2010), or None if it is too long to exist."""
        links = (pair.link - rate * g)[None]
        if l1:
            origin = self.geometry.link(np.clip(0.0, self.domain.lower, self.domain.upper))
            links = sparsity.shrunk(self.domain, links, rate * l1, origin)
        try:
            return PrimalDual(self.domain.mirror_points(self.geometry, links)[0], links[0])
        except NumericalError:
            return None

    def divergence(self, new: PrimalDual, old: PrimalDual) -> float:
        """D(new, old). For a short step it is half of D(new, old) + D(old, new), which does not cancel."""
        change = new.link - old.link
        both = float(change @ (new.point - old.point))
        if np.abs(change).max() <= 1e-4 * np.abs(old.link).max():
            return both / 2
        return min(self.geometry.divergence(new.point, old.point), both)


def _center(domain: Domain, geometry: Geometry) -> Array:
    try:
        point = domain.center(geometry)
    except NumericalError:
        # The potential has no minimum here, so take the point that is nearest to all ones.
        point = geometry.inverse_link(geometry.link(np.ones(domain.d)), domain)
    return point if steps.is_feasible(domain, point) else steps.feasible_near(domain, point)


def _first_rate(pair: PrimalDual, g: Array) -> float:
    return float((np.abs(pair.link).max() or 1.0) / (np.abs(g).max() or 1.0))


def accelerated(objective: Objective, mirror: MirrorStepper) -> Iterator[None]:
    """Accelerated Bregman proximal gradient (Tseng, 2008), with a line search and restarts.

    ``lead`` takes mirror steps of growing size, and the iterate is their mean, weighted by those sizes. The
    momentum is dropped when it points uphill (O'Donoghue and Candès, 2015).
    """
    lead = mirror.pair(objective.best.point, 1e-6)
    here = objective.best if lead.point is objective.best.point else objective.at(lead.point)
    if here is None or (objective.l1 and not mirror.composite):
        return
    rate, total = _first_rate(lead, objective.best.slope), 0.0
    for count in itertools.count(1):
        for _ in range(_MOST_TRIALS):
            if not 0 < rate < np.inf:
                return
            size = rate * (1 + math.sqrt(1 + 4 * total / rate)) / 2
            share = size / (total + size)
            ahead = objective.at(here.point + share * (lead.point - here.point)) if total else here
            moved = ahead and mirror.step(lead, size, ahead.smooth.slope, objective.stepping_l1)
            there = moved and objective.at(here.point + share * (moved.point - here.point))
            if not (ahead and moved and there):
                rate, total = rate / 8, total if ahead else 0.0
                lead = lead if ahead else mirror.pair(here.point, 1e-6)
                continue
            cost = (total + size) * linearization_error(ahead.smooth, there.smooth)
            budget = mirror.divergence(moved, lead)
            if cost <= max(budget, 0.0):
                break
            rate *= min(max(budget / cost, 1e-3), 0.5) if budget > 0 else 0.5
        else:
            return
        rate *= 4.0 if cost <= budget / 16 else 1.2
        if ahead.slope @ (there.point - here.point) > 0 and total:
            lead, total = mirror.pair(there.point, 1e-12), 0.0
        else:
            lead, total = moved, total + size
        here = there
        # The mean is slow to reach a face that the lead is already on.
        if count % 4 == 0 and total and (leader := objective.at(lead.point)) and _descends(here, leader):
            here = leader
        yield


def _descends(first: Cut, second: Cut) -> bool:
    return float(first.slope @ (second.point - first.point)) + linearization_error(first, second) < 0


def averaged(objective: Objective, mirror: MirrorStepper) -> Iterator[None]:
    """Mirror descent with averaging, which needs no smoothness. The mean of the tangents proves the gap.

    The rate is the distance travelled over the root of the summed squared gradients (Ivgi et al., 2023).
    """
    origin = pair = mirror.pair(objective.best.point, 1e-3)
    mean = tangent = objective.at(pair.point)
    rate = 1e-3 * _first_rate(pair, objective.best.slope)
    distance = squares = 0.0
    count = 0
    while tangent and mean and 0 < rate < np.inf:
        moved = mirror.step(pair, rate, tangent.slope)
        there = moved and objective.at(moved.point)
        if moved and there:
            # This is the squared dual norm of the part of the gradient that the domain lets act.
            squares += max(float(tangent.slope @ (pair.point - moved.point)), 0.0) / rate
            distance = max(distance, 2 * mirror.divergence(moved, origin))
            rate = math.sqrt(distance / squares) if distance and squares else 8 * rate
            pair, tangent, count = moved, there, count + 1
            # Later rounds weigh more, so that the early, short steps are forgotten.
            share = 4 / (count + 4)
            point = mean.point + share * (there.point - mean.point)
            value = (1 - share) * mean.safely_at(point) + share * there.safely_at(point)
            error = (1 - share) * mean.error + ROUNDING * (np.abs(mean.slope) + share * np.abs(there.slope))
            mean = Cut(point, value, mean.slope + share * (there.slope - mean.slope), error)
            if count % 8 == 0:
                objective.at(mean.point)
                objective.offer(mean)
        else:
            rate, squares = rate / 8, squares * 4
        yield
