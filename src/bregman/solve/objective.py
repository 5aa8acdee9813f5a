"""A user's convex function, and all that its evaluations have proven so far."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.base import labels_of, narrowed
from bregman.domains.box import Rectangle
from bregman.domains.programs import UNEVEN
from bregman.errors import InputError, NumericalError
from bregman.solve import sparsity, steps
from bregman.solve.faces import linear_part
from bregman.solve.gaps import local_gap, penalized_gap, proven_gap

ROUNDING = 1e-15
# Where the minimum is near 0, its size says nothing, and at most this share of the variation stands in for it.
_LEAST_SIZE = 1e-4


class Cut(NamedTuple):
    """A plane below the objective, of the given ``value`` at ``point``.

    An evaluation gives a tangent. A mean of tangents has a slope that is known only to within ``error``.
    With an L1 penalty, a tangent also has the ``signs`` of the penalty's subgradient, and the ``plain`` function's own.
    """

    point: Array
    value: float
    slope: Array
    error: Array | float = 0.0
    signs: Array | float = 0.0
    plain: "Cut | None" = None

    @property
    def smooth(self) -> "Cut":
        """The tangent without the penalty."""
        return self.plain or self

    def at(self, w: Array) -> float:
        return self.value + float(self.slope @ (w - self.point))

    def safely_at(self, w: Array) -> float:
        """The plane's value less all that rounding may have added, which for a distant tangent can be a lot."""
        move, sizes = w - self.point, ROUNDING * np.abs(self.slope)
        noise = ROUNDING * abs(self.value) + (sizes + self.error) @ np.abs(move) + sizes @ np.abs(self.point)
        return float(self.value + self.slope @ move - noise)


class Objective:
    """Methods evaluate through ``at`` and may ``offer`` means of tangents. They need no test of their own.

    ``estimate`` is the gap on a bounded domain. Elsewhere it is no proof: it is the steepest feasible slope times
    the size of the point. ``variation`` measures how much the objective changes over the domain.
    """

    def __init__(
        self,
        fun: Callable[[Array], Any],
        jac: Any,
        domain: Domain,
        start: Array,
        l1: float = 0.0,
        tol: float = 1e-8,
    ) -> None:
        self.l1, self.tol, self._floor, self._quick = l1, tol, -np.inf, False
        self.fun, self.jac, self.domain, self.bounded = fun, jac, domain, domain.bounded
        self.scales = np.ones(domain.d)
        """What steps have learnt of the inverse curvature along each coordinate, up to a common factor."""
        self.calls, self.last_fault, self.convex = 0, -np.inf, True
        self.estimate, self.variation = np.inf, 0.0
        self._steepest, self.uneven, self._watch_scales = np.zeros(domain.d), False, False
        self._distances = np.full(domain.d, np.inf)
        first = self._evaluate(start)
        self.finite = first is not None
        self.best = self._first = self._last = self._proof = first or Cut(start, np.nan, np.zeros(len(start)))
        self._steepness, self._first_size = (float(np.abs(v).max()) for v in (self._first.slope, start))
        if first:
            self.estimate = self._estimate(first, first)
            self._probe(first)
        self._watch_scales, self._quick = not self.bounded, True

    def _probe(self, first: Cut) -> None:
        """Look half the way downhill: at a start near the minimum, the gap says nothing of the scale."""
        w, estimate = first.point, self.estimate
        if not (estimate and self._steepness):
            return
        if self.bounded:
            try:
                far = self.domain.linear_minimum(first.slope)[1]
                if estimate < 1e-5 * (terms := float(np.abs(first.slope) @ np.abs(w))):
                    # So near the answer the gap is soon all rounding, and only the way uphill shows the scale.
                    rise = -self.domain.linear_minimum(-first.slope)[0] - float(first.slope @ w)
                    self.variation = rise if rise > 1e-13 * terms else terms * (estimate < 1e-13 * terms)
            except NumericalError:
                return
        else:
            far = steps.feasible_near(self.domain, w - np.abs(w).max() * (first.slope / self._steepness))
        if probe := self.at(w / 2 + far / 2):
            self._steepness = max(self._steepness, float(np.abs(probe.slope).max()))
            estimate = max(estimate, self._estimate(probe, probe))
        # Limits may block the way downhill, and leave the first probe where it began.
        if not self.bounded and w.any() and (probe := self.at(steps.feasible_near(self.domain, w / 2))):
            estimate = max(estimate, abs(probe.value - first.value))
        if (self.bounded or w.any()) and estimate < np.inf:
            self.variation = max(self.variation, estimate)

    def allowed(self, least: float = 0.0) -> float:
        """The estimate that meets ``tol``. It does not depend on the objective's units, or grow with an offset.

        A minimum near 0 is taken to be as large as ``least``.
        """
        variation = self.variation or self._steepness * (not self.bounded and not self._first_size)
        return self.tol * min(variation, max(abs(self.best.value), min(least, _LEAST_SIZE * variation)))

    def rise(self) -> float:
        """How much the objective grows when the best point moves by a hundredth of its own or the start's size.

        Unlike the variation, this is not inflated by a generous domain or a poor start.
        """
        w, value = self.best.point, self.best.value
        sizes = np.maximum(np.abs(w), np.abs(self._first.point))
        step = 0.01 * np.cos(2.4 * np.arange(len(w))) * (sizes if sizes.any() else 1.0)
        cuts = [self.at(steps.feasible_near(self.domain, w + side * step)) for side in (1, -1)]
        return max((cut.value - value for cut in cuts if cut), default=0.0)

    @property
    def gap(self) -> float:
        """A proven limit on how far the best value is above the least."""
        if not (self.finite and self.convex):
            return np.inf
        if self.bounded:
            return self.estimate
        # A floor above a value that was reached proves nothing.
        above = self.best.value - self._floor
        return min(self._gap(self._proof, self.best), above if above >= 0 else np.inf)

    @property
    def stepping_l1(self) -> float:
        """The penalty that steps use. Where it is a hair too small, they end at slopes that the true one outweighs.

        That proves a gap even on an unbounded domain, and costs half of the tolerance at most.
        """
        penalty = self.l1 * float(np.abs(self.best.point).sum())
        if self.bounded or not penalty:
            return self.l1
        return self.l1 * (1 - min(self.allowed() / (2 * penalty), self.tol, 1e-4))

    def orthant(self, cut: Cut) -> tuple[Domain, Array]:
        """A part of the domain around a tangent's point on which the objective has no penalty's kink, and its slope."""
        if not self.l1:
            return self.domain, cut.slope
        return sparsity.orthant(self.domain, cut.smooth.slope, cut.point, self.stepping_l1, cut.signs)

    def at(self, w: Array) -> Cut | None:
        """The tangent at ``w``, or None if it is not finite."""
        if not np.isfinite(w).all():
            return None
        w = steps.clipped(self.domain, w)
        inside = steps.repaired(self.domain, w)
        cut, feasible = self._evaluate(w if inside is None else inside), inside is not None
        if cut is None:
            return None
        if self._watch_scales:
            self._note_scales(cut)
        if feasible and (fall := self._first.value - cut.value) > 4 * ROUNDING * abs(cut.value):
            self.variation = max(self.variation, fall)
        for other in (self._last,) if self._last is self.best else (self._last, self.best):
            self._check_convexity(cut, other)
        self._last = cut
        rise, noise = cut.value - self.best.value, 4 * ROUNDING * abs(cut.value)
        if rise > noise or not feasible:
            self.offer(cut, quick=self._quick)
            return cut
        own = self._estimate(cut, cut, self._quick)
        # Between values equal to rounding, the gradient tells which point is better.
        if rise < -noise or own < self.estimate:
            kept = self._estimate(self._proof, cut, self._quick) if own > self.estimate + rise else np.inf
            self.best, self.estimate, self._proof = cut, min(own, kept), cut if own <= kept else self._proof
        return cut

    def offer(self, cut: Cut, *, quick: bool = False) -> None:
        """Take in a plane that lies below the objective."""
        if self.best.value - cut.at(self.best.point) < self.estimate:
            estimate = self._estimate(cut, self.best, quick)
            if estimate < self.estimate:
                self.estimate, self._proof = estimate, cut

    def _check_convexity(self, first: Cut, second: Cut) -> None:
        move, size = second.point - first.point, abs(first.value) + abs(second.value) + self.variation
        for a, b, along in (first, second, first.slope @ move), (second, first, -(second.slope @ move)):
            if (excess := a.value + along - b.value) > 1e-6 * size:
                self.convex &= bool(excess <= 1e-9 * np.abs(a.slope) @ (np.abs(a.point) + np.abs(b.point)))

    def land(self) -> None:
        """Put weights that all but rest on a limit, or on the penalty's kink, exactly there, if the proof allows."""
        w, domain = self.best.point, self.domain
        lower, upper = domain.lower, domain.upper
        for place in [lower, upper, *([np.clip(0.0, lower, upper)] if self.l1 else [])]:
            near = np.abs(w - place) <= 1e-6 * np.abs(w).max()
            lower, upper = np.where(near, place, lower), np.where(near, place, upper)
        point = np.clip(w, lower, upper)
        if np.array_equal(point, w):
            return
        point = linear_part(narrowed(domain, lower, upper)).repaired(point)
        if not (
            domain.contains(point, 1e-14) and steps.is_feasible(domain, point) and (cut := self.at(point))
        ):
            return
        spare = self.allowed() - (self.gap if self.gap <= self.allowed() else self.estimate)
        if cut is not self.best and cut.value - self.best.value <= spare:
            estimate = self._estimate(self._proof, cut)
            if estimate <= max(self.allowed(), self.estimate):
                self.best, self.estimate = cut, estimate

    def _note_scales(self, cut: Cut) -> None:
        """Keep each coordinate's steepest slope. If they are far apart, the steepest would hide the rest."""
        slopes = np.abs(cut.slope)
        steepest = self._steepest = np.maximum(self._steepest, slopes)
        # A distant point inflates the slopes, but not how far each weight moves to change the value by its own size.
        if height := abs(cut.value - self.best.value) + abs(self.best.value):
            self._distances = np.minimum(self._distances, height / slopes)
        uneven = bool(steepest.max() > UNEVEN * steepest.min(where=steepest > 0, initial=np.inf))
        if uneven != self.uneven:
            self.uneven = uneven
            self.estimate = self._estimate(self._proof, self.best)

    def _gap(self, cut: Cut, best: Cut, quick: bool = False) -> float:
        shortfall = _shortfall(cut, best)
        return shortfall + proven_gap(self.domain, cut.slope, best.point, cut.error, quick=quick)

    def _estimate(self, cut: Cut, best: Cut, quick: bool = False) -> float:
        if self.bounded:
            return self._gap(cut, best, quick)
        if not (steepest := float(np.abs(cut.slope).max())):
            return _shortfall(cut, best)
        if self.uneven:
            change = min(self.variation, abs(best.value)) or self.variation or abs(best.value) or 1.0
            radius = np.maximum(np.abs(best.point), change / np.maximum(self._steepest, np.abs(cut.slope)))
            share = min(change / abs(best.value), 1.0) if best.value else 1.0
            radius = np.where(
                np.isfinite(self._distances), np.maximum(radius, share * self._distances), radius
            )
            return _shortfall(cut, best) + local_gap(self.domain, cut.slope, best.point, 0.0, radius)
        w = best.point
        # Until something has been gained, a move away from a start at 0 is rounding and sets no scale.
        size = float(max(np.abs(w).max() * (self.variation > 0), self._first_size)) or 1.0
        steepness = max(self._steepness, steepest)
        if self.domain.whole and isinstance(self.domain, Rectangle):
            return _shortfall(cut, best) + steepest * size
        share = float(np.abs(self._move(w, size * (cut.slope / steepness))).max()) / size
        if share < 1e-14:
            # The slope is too gentle to move the point at that scale, so take its own.
            steepness = steepest
            share = float(np.abs(self._move(w, size * (cut.slope / steepness))).max()) / size
        elif share < 1e-4 and np.isfinite(self.domain.lower).any():
            # A coordinate just short of its limit can gain little, however steep. A longer step shows that.
            move = self._move(w, 1e3 * size * (cut.slope / steepness))
            share = min(share, (float(np.abs(move).max()) / 1e3 - float(cut.slope @ move) / steepness) / size)
        return _shortfall(cut, best) + steepness * size * share

    def _move(self, w: Array, uphill: Array) -> Array:
        return steps.feasible_near(self.domain, w - uphill) - w

    def _evaluate(self, w: Array) -> Cut | None:
        self.calls += 1
        answer = self.fun(w.copy())
        if self.jac is True and not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise InputError("With jac=True, fun must return the value and the gradient together.")
        value = checks.floats(answer[0] if self.jac is True else answer, "the value of fun")
        if value.size != 1:
            raise InputError(
                f"fun must return one number, but it returned shape {value.shape}. "
                "If it returns the gradient too, pass jac=True."
            )
        if math.isfinite(value.item()):
            slope = answer[1] if self.jac is True else self.jac(w.copy())
            if type(slope) is not np.ndarray:
                labels_of(self.domain, slope, "the gradient")
            slope = np.array(checks.shaped(np.atleast_1d(slope), "the gradient", len(w)))
            if np.isfinite(slope).all():
                cut = Cut(w, value.item(), slope)
                return self._penalized(cut) if self.l1 else cut
        self.last_fault = self.calls
        return None

    def _penalized(self, cut: Cut) -> Cut:
        w, g, l1 = cut.point, cut.slope, self.l1
        signs, penalty = sparsity.subgradient(self.domain, g, w, l1), l1 * float(np.abs(w).sum())
        if not self.bounded:
            fall = penalized_gap(self.domain, g, w, ROUNDING * np.abs(g), l1)
            self._floor = max(self._floor, cut.safely_at(w) + (1 - ROUNDING) * penalty - fall)
        return Cut(w, cut.value + penalty, g + l1 * signs, 0.0, signs, cut)


def _shortfall(cut: Cut, best: Cut) -> float:
    """How far the plane lies below the objective at the best point. A plane that lies above it proves nothing."""
    if cut is best:
        return 0.0
    shortfall = best.value - cut.safely_at(best.point)
    return shortfall if shortfall >= 0 else np.inf


def linearization_error(first: Cut, second: Cut) -> float:
    """How far the objective at the second point lies above the first tangent.

    Near a minimum the values agree to the last digit, and then the gradients still tell.
    """
    by_slopes = float((second.slope - first.slope) @ (second.point - first.point))
    by_values = second.value - first.at(second.point)
    clear = 0 < by_values <= by_slopes and by_slopes > 1e-9 * abs(first.value)
    return by_values if clear else by_slopes / 2
