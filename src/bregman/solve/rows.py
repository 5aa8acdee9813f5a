"""The objective Σ loss(⟨w, x⟩, y) + (ridge/2)‖w‖² + l1‖w‖₁ over the rows of a table."""

from typing import NamedTuple

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.polyhedra import Polyhedron
from bregman.domains.programs import rounding
from bregman.losses import (
    ABSOLUTE,
    HINGE,
    LINEAR,
    LOG,
    LOG_WEALTH,
    LOGISTIC,
    PERCENTAGE,
    PINBALL,
    SQUARED,
    LossStruct,
)
from bregman.solve.gaps import local_gap, penalized_gap, proven_gap

PIECEWISE_LINEAR = (ABSOLUTE, PINBALL, PERCENTAGE, HINGE)
"""The losses made of two lines."""
SMOOTH = (LINEAR, SQUARED, LOGISTIC, LOG_WEALTH, LOG)
NEARBY = 10.0
"""Where no gap is proven on the whole domain, answers are checked within this many times ``TotalLoss.radius``."""


class Best(NamedTuple):
    """A decision, its total loss, and a proven limit on how far that is above the least."""

    point: Array
    value: float
    gap: float


class LocalModel(NamedTuple):
    """Each row's loss near its prediction. Lines of these slopes, ``slack`` lower in all, lie below the losses."""

    values: Array
    slopes: Array
    curvatures: Array
    slack: float


class Tangent(NamedTuple):
    """The ``slopes`` of a line below each row's loss. With the penalties, they total this level.

    The ``gradient`` leaves out the L1 penalty, whose subgradient is ``signs``.
    """

    point: Array
    level: float
    slopes: Array
    gradient: Array
    signs: Array | float = 0.0


class TotalLoss(NamedTuple):
    """The data of the objective. ``l1`` is for the squared loss only."""

    X: Array
    y: Array
    loss: LossStruct
    ridge: float = 0.0
    l1: float = 0.0

    @property
    def kind(self) -> int | None:
        return losses.kind_of(self.loss)

    def centered(self, domain: Domain) -> "TotalLoss":
        """The same objective on the errors X − y, where weights sum to 1: a common level would cost digits."""
        rows, levels = domain.equations if isinstance(domain, Polyhedron) else (np.empty((0, 0)), np.empty(0))
        summed = domain.sums_to_one or ((rows == levels[:, None]).all(axis=1) & (levels != 0)).any()
        if summed and self.kind == LOG:
            chances = np.where(self.y[:, None] > 0, self.X, 1 - self.X)
            return TotalLoss(chances, np.ones(len(self.y)), self.loss, self.ridge)
        if not summed or self.kind not in (SQUARED, ABSOLUTE, PINBALL, PERCENTAGE):
            return self
        errors, zeros = self.X - self.y[:, None], np.zeros(len(self.y))
        if self.kind == PERCENTAGE:
            return TotalLoss(errors / np.abs(self.y)[:, None], zeros, losses.resolve("absolute"), self.ridge)
        return self._replace(X=errors, y=zeros)

    def total(self, w: Array) -> float:
        """The objective."""
        return float(losses.evaluate(self.loss, self.X @ w, self.y)[0].sum() + self.penalty(w))

    def penalty(self, w: Array) -> float:
        ridge = float(self.ridge / 2 * (w @ w)) if self.ridge else 0.0
        return ridge + (self.l1 * float(np.abs(w).sum()) if self.l1 else 0.0)

    def fall(
        self, domain: Domain, tangent: Tangent, error: Array | float, radius: Array | None = None
    ) -> float:
        """How far the objective can lie below a tangent's level, on the domain or within ``radius`` of its point."""
        w, level, _, g, signs = tangent
        gap = np.inf
        if self.l1:
            gap = penalized_gap(domain, g, w, error, self.l1, level - self.l1 * float(np.abs(w).sum()))
            g, error = g + self.l1 * signs, error + rounding(1) * (np.abs(g) + self.l1)
        if radius is None and (domain.bounded or not self.l1):
            gap = min(gap, proven_gap(domain, g, w, error))
        if self.ridge or radius is not None:
            gap = min(gap, local_gap(domain, g, w, error, np.inf if radius is None else radius, self.ridge))
        return gap

    def lower_bound(
        self, domain: Domain, tangent: Tangent, radius: Array | None = None, lengths: Array | None = None
    ) -> float:
        """A proven bound under the objective on the domain, or within ``radius`` of the tangent's point.

        The ``lengths`` of the columns, if they are known, save a pass over the table.
        """
        (w, level, slopes, *_), (n, d) = tangent, self.X.shape
        sizes = np.abs(slopes) @ np.abs(self.X) if lengths is None else np.linalg.norm(slopes) * lengths
        sizes = sizes + self.ridge * np.abs(w)
        gap = self.fall(domain, tangent, rounding(n) * sizes, radius)
        return float(level - gap - rounding(n) * abs(level) - rounding(d) * (sizes @ np.abs(w)))

    def radius(self, w: Array) -> Array:
        """How far each weight alone moves before the predictions change by twice the residuals, or their own size."""
        p, lengths = self.X @ w, np.hypot.reduce(np.abs(self.X), axis=0)
        if self.kind in (SQUARED, ABSOLUTE, PINBALL, PERCENTAGE):
            change = 2 * np.linalg.norm(p - self.y) + 1e-14 * (lengths @ np.abs(w))
        else:
            change = np.linalg.norm(p) + (np.linalg.norm(self.y) or len(p) ** 0.5)
        return np.asarray(np.where(lengths > 0, change / lengths, np.inf))

    def kinks(self) -> tuple[Array, Array, Array]:
        """For a loss made of two lines: where they meet, and the slopes to the left and to the right."""
        at = np.where(self.y > 0, 1.0, -1.0) if self.kind == HINGE else self.y
        left, right = (losses.evaluate(self.loss, at * 0 + far, self.y)[1] for far in (-np.inf, np.inf))
        return at, left, right

    def local(self, p: Array, width: float) -> LocalModel:
        """The losses at the predictions ``p``. Slopes and curvatures are averaged over p ± ``width``."""
        values, slopes = losses.evaluate(self.loss, p, self.y)
        if self.kind in SMOOTH:
            return LocalModel(values, slopes, self._curvatures(slopes), 0.0)
        below, above = p - width, p + width
        (low, left), (high, right) = (losses.evaluate(self.loss, q, self.y) for q in (below, above))
        span = np.maximum(above - below, 1e-300)
        slopes = np.clip((high - low) / span, left, right)
        # A mix of the tangents at the two ends lies below a convex loss.
        share = np.divide(slopes - left, right - left, out=np.zeros(len(p)), where=right > left)
        line = (1 - share) * (low + left * (p - below)) + share * (high + right * (p - above))
        slack = float(np.sum(values - line, where=right > left))
        return LocalModel(values, slopes, np.maximum(right - left, 0.0) / span, max(slack, 0.0))

    def _curvatures(self, slopes: Array) -> Array:
        if self.kind == LOGISTIC:
            return np.asarray(np.abs(slopes) * (1 - np.abs(slopes)))
        if self.kind in (LOG_WEALTH, LOG):
            return slopes * slopes
        return np.full(len(slopes), 2.0 if self.kind == SQUARED else 0.0)
