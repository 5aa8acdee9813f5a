"""Implicit mirror descent: play the w′ that minimizes D(w′, w)/η + loss(w′) (Kulis and Bartlett, 2010).

That is the ordinary mirror step with the gradient taken at w′, so this file only finds that gradient. For a loss of
the prediction ⟨w, x⟩ it is s·x, and the slope s solves one monotone equation.

The tangent at w′ lies below the loss. So plain OMD's bound holds once each round adds, to its regret and to its δ,
the height of the loss above that tangent at the point played.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH, load, store
from bregman.compiled.roots import find_root, unless_close
from bregman.compiled.status import OK
from bregman.errors import IncompatibleError
from bregman.geometries import Euclidean, Mahalanobis
from bregman.geometries.base import dual_norm
from bregman.learners.data import LossFunction
from bregman.learners.mirror_rule import DescentRule, DescentScalars
from bregman.learners.row_stats import RowStats
from bregman.learners.rule import LINEAR_LOSS, Linearized, Rule, rule_struct, tangent
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record
from bregman.losses import LossStruct


class PaceSums(Record):
    root: float
    """√Σ‖g‖², at the points played."""
    losses: float
    """Their sum, or -inf once one was negative."""
    inverse: float
    """1/η."""
    rises: float
    """The sum of the rises of 1/η."""
    ready: float
    """1 if ``observe`` has set the round's rate."""


@jit_struct
class Pace(NamedTuple):
    """The default rate, which has no units of its own. Plain OMD's bound holds at any rates, even ones that rise.

    It is Polyak's step for the rounds so far, Σloss/Σ‖g‖², times ``stride``/√t. AdaGrad's rate, ``reach``/√Σ‖g‖²,
    stands in where losses have no floor at 0, and caps it on a bounded domain. ``reach`` is 0 if a rate was given.
    """

    reach: float
    stride: float
    bounded: bool
    sums: Ref[PaceSums]
    scalars: Ref[DescentScalars]

    def adapt(self, value: float, size: float) -> None:
        """Set the rate of a round, given its loss and its gradient's dual norm at the point played."""
        sums, scalars = self.sums[0], self.scalars[0]
        sums.root = math.hypot(sums.root, size)
        sums.losses += -np.inf if value < 0.0 else value if size > 0.0 else 0.0
        if not sums.root > 0.0:
            return
        rate = self.reach / sums.root
        if self.stride * sums.losses > 0.0:
            polyak = self.stride * (sums.losses / sums.root) / sums.root / math.sqrt(scalars.rounds + 1.0)
            rate = min(rate, polyak) if self.bounded else polyak
        sums.rises += max(1.0 / rate - sums.inverse, 0.0)
        scalars.rate, sums.inverse = rate, 1.0 / rate


@rule_struct
class ImplicitStruct(NamedTuple):
    """``omd`` is the struct of the explicit scheme."""

    omd: Any
    pace: Pace
    weights: Array
    trial: Array
    trial_link: Array

    def step(self, g: Array, linear_loss: float) -> int:
        height = linear_loss - vectors.dot(g, self.weights)
        self.omd.certificate.scalars[0].stability += max(height, 0.0)
        return int(self.omd.step(g, linear_loss))

    def linearize(
        self, loss: LossStruct, l2: float, x: Array, y: float, stats: RowStats, scratch: Array
    ) -> Linearized:
        trial, p = self.trial, stats.prediction
        value, g, slope, linear_loss, _ = tangent(self, loss, l2, x, y, stats, scratch)
        if self.pace.reach > 0.0 and self.pace.sums[0].ready == 0.0:
            size = abs(slope) * self.omd.certificate.geometry.dual_norm(g)
            # A linear loss has no floor to measure from.
            self.pace.adapt(0.0 if value == linear_loss else value, size)
        self.pace.sums[0].ready = 0.0
        # The slope lies between 0 and its value after a step with no slope.
        steepest = loss.slope(self.try_slope(0.0, x, l2) if l2 > 0.0 else p, y)
        slope = steepest * find_root(SlopeEquation(self, loss, l2, x, y, steepest), 1.0) if steepest else 0.0
        for stretch in 1.0 + 1e-9, 1.0:
            p = self.try_slope(stretch * slope, x, l2)
            if np.isnan(p):
                # The search ended where the mirror map does, so there is no minimizer. The step will say why.
                vectors.copy(x, scratch)
                return Linearized(value, scratch, steepest, 0.0, stats)
        for i in range(0, len(x), WIDTH):
            store(scratch, i, slope * load(x, i) + l2 * load(trial, i))
        linear_loss = value - loss.value(p, y) + slope * p + 0.5 * l2 * vectors.dot(trial, trial)
        return Linearized(value, scratch, 1.0, linear_loss, stats)

    def try_slope(self, slope: float, x: Array, l2: float) -> float:
        """Write the point that this slope leads to, and return its prediction, or NaN if there is none.

        In the Euclidean geometry, ``l2`` only shrinks the dual point.
        """
        rate = self.omd.certificate.scalars[0].rate
        vectors.add_scaled(self.omd.link, -rate * slope, x, self.trial_link)
        vectors.scale(1.0 / (1.0 + rate * l2), self.trial_link, self.trial_link)
        status = self.omd.mirror.apply(self.trial_link, self.trial)
        return vectors.dot(self.trial, x) if status == OK else np.nan


@jit_struct
class SlopeEquation(NamedTuple):
    """The slope at the point that a slope leads to, less that slope, both as shares of the steepest."""

    rule: ImplicitStruct
    loss: LossStruct
    l2: float
    x: Array
    y: float
    steepest: float

    def residual(self, share: float) -> float:
        p = self.rule.try_slope(share * self.steepest, self.x, self.l2)
        if np.isnan(p):
            return -np.inf
        return unless_close(self.loss.slope(p, self.y) / self.steepest - share, share, 1e-14)


class ImplicitRule(Rule):
    """It has the state and the bounds of ``explicit``, whose rate a ``paced`` rule replaces in each round."""

    needs_more_than_gradients = True

    def __init__(self, explicit: DescentRule, *, paced: bool) -> None:
        self.explicit, self.domain, self.geometry = explicit, explicit.domain, explicit.geometry
        scale = explicit.natural_scale() if paced else 0.0
        self.reach = scale if 0 < scale < np.inf else float(paced)

    def new_state(self, more: Shapes | None = None) -> StateBuffer:
        return self.explicit.new_state({"pace": (len(PaceSums.keys),), **(more or {})})

    def _pace(self, state: StateBuffer) -> Pace:
        # Polyak's step fits one row, and the distance to the best of all rows is about √d times as far.
        stride = 2 * math.sqrt(self.domain.d) * isinstance(self.geometry, Euclidean | Mahalanobis)
        views = as_record(state["pace"], PaceSums), as_record(state.scalars, DescentScalars)
        return Pace(self.reach, stride, self.domain.bounded, *views)

    def struct(self, state: StateBuffer) -> ImplicitStruct:
        scratch = aligned(self.domain.d), aligned(self.domain.d)
        return ImplicitStruct(self.explicit.struct(state), self._pace(state), state["weights"], *scratch)

    def dual(self, state: StateBuffer) -> Array:
        return self.explicit.dual(state)

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return self.explicit.bound(state, comparator)

    def path_bound(self, state: StateBuffer, path: Array) -> float:
        bound, steps = self.explicit.path_bound(state, path), state.number("stability")
        if not (self.reach and bound < np.inf):
            return bound
        # Where the rate may rise, the sum of the rises of 1/η takes the place of the last 1/η.
        return steps + (bound - steps) * state.number("last_rate") * float(self._pace(state).sums[0].rises)

    def magnitude(self, state: StateBuffer) -> float:
        return self.explicit.magnitude(state)

    def for_curvature(self, struct: Any, curvature: float) -> Any:
        if 0 < curvature < np.inf and not isinstance(self.geometry, Euclidean):
            raise IncompatibleError(
                f"The implicit scheme takes l2 only in the Euclidean geometry, not in {self.geometry}. "
                "Give the whole loss to observe."
            )
        return struct

    def observe(
        self,
        state: StateBuffer,
        function: LossFunction,
        value: float,
        gradient: Array,
        update: Callable[[Array], None],
    ) -> None:
        """Play a smooth function, given its value and gradient at the point played. ``update`` takes the step."""
        from bregman.flows.newton import follow

        if self.reach:
            pace = self._pace(state)
            pace.adapt(value, dual_norm(self.geometry, gradient))
            pace.sums[0].ready = 1.0
        rate, link = state.number("rate"), state["link"]

        def point(shift: Array) -> Array:
            return self.domain.mirror_points(self.geometry, (link + shift)[None]).reshape(-1)

        def residual(share: float, shift: Array) -> Array:
            return shift + share * rate * checks.shaped(function.at(point(shift))[1], "gradient", len(link))

        unit = np.abs(link) + min(rate * np.abs(gradient).max(), 1 + np.abs(link).max())
        with np.errstate(all="ignore"):
            shift = follow(residual, unit, "The implicit step") if gradient.any() else gradient
        following, g = point(shift), -shift / rate
        height = (
            value - checks.number(function.at(following)[0], "the loss") + g @ (following - state["weights"])
        )
        update(g)
        excess = max(float(height), 0.0)
        state["ledger"][LINEAR_LOSS] += excess
        state["stability"] += excess
