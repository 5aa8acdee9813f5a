"""A user's convex function, and all that its evaluations have proven so far."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.domains import Domain
from bregman.errors import InputError
from bregman.solve import steps

ROUNDING = 1e-15
# Where the minimum is near 0, its size says nothing, and at most this share of the variation stands in for it.
_LEAST_SIZE = 1e-4


class Cut(NamedTuple):
    """A plane below the objective, of the given ``value`` at ``point``. A tangent, if it is an evaluation."""

    point: Array
    value: float
    slope: Array

    def at(self, w: Array) -> float:
        return self.value + float(self.slope @ (w - self.point))


class Objective:
    """Methods evaluate through ``at`` and may ``offer`` means of tangents. They need no test of their own.

    ``estimate`` is the gap on a bounded domain. Elsewhere it is an estimate: the steepest feasible slope times
    the size of the point. ``variation`` measures how much the objective changes over the domain.
    """

    def __init__(self, fun: Callable[[Array], Any], jac: Any, domain: Domain, start: Array) -> None:
        self.fun, self.jac, self.domain, self.bounded = fun, jac, domain, domain.bounded
        self.calls, self.last_fault, self.convex = 0, -np.inf, True
        self.estimate, self.variation = np.inf, 0.0
        first = self._evaluate(start)
        self.finite = first is not None
        self.best = self._first = self._last = self._proof = first or Cut(start, np.nan, np.zeros(len(start)))
        self._steepness = float(np.abs(self._first.slope).max())
        if first:
            self.estimate = self._estimate(first, first)
            self._probe(first)

    def _probe(self, first: Cut) -> None:
        """Look half the way downhill: at a start near the minimum, the gap says nothing of the scale."""
        w, estimate = first.point, self.estimate
        if not estimate:
            return
        if self.bounded:
            far = self.domain.linear_minimum(first.slope)[1]
        else:
            far = steps.nearest(self.domain, w - np.abs(w).max() * (first.slope / self._steepness))
        if probe := self.at(w / 2 + far / 2):
            self._steepness = max(self._steepness, float(np.abs(probe.slope).max()))
            estimate = max(estimate, self._estimate(probe, probe))
        # Limits may block the way downhill, and leave the first probe where it began.
        if not self.bounded and w.any() and (probe := self.at(steps.nearest(self.domain, w / 2))):
            estimate = max(estimate, abs(probe.value - first.value))
        if self.bounded or w.any():
            self.variation = max(self.variation, estimate)

    def allowed(self, tol: float, least: float = 0.0) -> float:
        """The estimate that meets ``tol``. It does not depend on the objective's units, or grow with an offset.

        A minimum near 0 is taken to be as large as ``least``.
        """
        variation = self.variation or self._steepness * (not self.bounded and not self.best.point.any())
        return tol * min(variation, max(abs(self.best.value), min(least, _LEAST_SIZE * variation)))

    def rise(self) -> float:
        """How much the objective grows when the best point moves by a hundredth of its own or the start's size.

        Unlike the variation, this is not inflated by a generous domain or a poor start.
        """
        w, value = self.best.point, self.best.value
        sizes = np.maximum(np.abs(w), np.abs(self._first.point))
        step = 0.01 * np.cos(2.4 * np.arange(len(w))) * (sizes if sizes.any() else 1.0)
        cuts = [self.at(steps.nearest(self.domain, w + side * step)) for side in (1, -1)]
        return max((cut.value - value for cut in cuts if cut), default=0.0)

    @property
    def gap(self) -> float:
        """A proven limit on how far the best value is above the least."""
        if not (self.finite and self.convex):
            return np.inf
        return self.estimate if self.bounded else self._gap(self._proof, self.best)

    def at(self, w: Array) -> Cut | None:
        """The tangent at ``w``, or None if it is not finite."""
        cut = self._evaluate(np.clip(w, self.domain.lower, self.domain.upper))
        if cut is None:
            return None
        self.variation = max(self.variation, self._first.value - cut.value)
        for a, b in ((cut, self._last), (self._last, cut), (cut, self.best), (self.best, cut)):
            excess = a.at(b.point) - b.value
            if excess > 1e-6 * (abs(a.value) + abs(b.value) + self.variation):
                self.convex &= excess <= 1e-9 * float(np.abs(a.slope) @ (np.abs(a.point) + np.abs(b.point)))
        self._last = cut
        rise, noise = cut.value - self.best.value, 4 * ROUNDING * abs(cut.value)
        if rise > noise:
            self.offer(cut)
            return cut
        own = self._estimate(cut, cut)
        # Between values equal to rounding, the gradient tells which point is better.
        if rise < -noise or own < self.estimate:
            kept = self._estimate(self._proof, cut) if own > self.estimate + rise else np.inf
            self.best, self.estimate, self._proof = cut, min(own, kept), cut if own <= kept else self._proof
        return cut

    def offer(self, cut: Cut) -> None:
        """Take in a plane that lies below the objective."""
        if self.best.value - cut.at(self.best.point) < self.estimate:
            estimate = self._estimate(cut, self.best)
            if estimate < self.estimate:
                self.estimate, self._proof = estimate, cut

    def _gap(self, cut: Cut, best: Cut) -> float:
        return _shortfall(cut, best) + steps.proven_gap(self.domain, cut.slope, best.point)

    def _estimate(self, cut: Cut, best: Cut) -> float:
        if self.bounded or not cut.slope.any():
            return self._gap(cut, best)
        w = best.point
        size = float(max(np.abs(w).max(), np.abs(self._first.point).max())) or 1.0
        steepness = max(self._steepness, float(np.abs(cut.slope).max()))
        share = float(np.abs(self._move(w, size * (cut.slope / steepness))).max()) / size
        if share < 1e-14:
            # The slope is too gentle to move the point at that scale, so take its own.
            steepness = float(np.abs(cut.slope).max())
            share = float(np.abs(self._move(w, size * (cut.slope / steepness))).max()) / size
        elif share < 1e-4 and np.isfinite(self.domain.lower).any():
            # A coordinate just short of its limit can gain little, however steep. A longer step shows that.
            move = self._move(w, 1e3 * size * (cut.slope / steepness))
            share = min(share, (float(np.abs(move).max()) / 1e3 - float(cut.slope @ move) / steepness) / size)
        return _shortfall(cut, best) + steepness * size * share

    def _move(self, w: Array, uphill: Array) -> Array:
        return steps.nearest(self.domain, w - uphill) - w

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
        if np.isfinite(value).all():
            slope = np.atleast_1d(answer[1] if self.jac is True else self.jac(w.copy()))
            slope = np.array(checks.shaped(slope, "the gradient", len(w)))
            if np.isfinite(slope).all():
                return Cut(w, value.item(), slope)
        self.last_fault = self.calls
        return None


def _shortfall(cut: Cut, best: Cut) -> float:
    """How far the plane lies below the objective at the best point, the rounding of values included."""
    if cut is best:
        return 0.0
    return max(best.value - cut.at(best.point), 0.0) + ROUNDING * abs(best.value)


def linearization_error(first: Cut, second: Cut) -> float:
    """How far the objective at the second point lies above the first tangent.

    Near a minimum the values agree to the last digit, and then the gradients still tell.
    """
    by_slopes = float((second.slope - first.slope) @ (second.point - first.point))
    by_values = second.value - first.at(second.point)
    clear = 0 < by_values <= by_slopes and by_slopes > 1e-9 * abs(first.value)
    return by_values if clear else by_slopes / 2
