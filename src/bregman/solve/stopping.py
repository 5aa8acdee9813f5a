"""When `minimize` has done enough."""

import numpy as np

from bregman.solve.objective import ROUNDING, Objective

# Without a proof, the weaker test must be met this many times over before further steps are spared.
_MARGIN = 4
_PATIENCE, _LEAST_STEPS = 40, 4


class StoppingRule:
    """Says when to stop. That is at once if a gap meets the tolerance, and otherwise when steps no longer pay.

    A minimum of 0 meets no relative gap, and on an unbounded domain a small gradient may be a narrow valley.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.estimate, self.value, self.marked, self.tried = np.inf, np.inf, 0, objective.estimate

    def is_met(self, count: int, gap: float) -> bool:
        """Whether to stop after ``count`` steps, which have proven this ``gap``."""
        objective = self.objective
        allowed, estimate, value = objective.allowed(), objective.estimate, objective.best.value
        if not count and gap <= allowed:
            # A maximum has a level tangent too, and only points beside it can show that it is no minimum.
            objective.rise()
            gap = objective.gap
        if gap <= allowed < np.inf:
            return True
        if estimate < self.estimate / 2 or self.value - value > self.estimate:
            self.estimate, self.value, self.marked = estimate, value, count
        if count - self.marked > _PATIENCE:
            self.marked = count
            return meets(objective)
        if count < _LEAST_STEPS:
            return False
        if abs(value) <= estimate < 0.1 * self.tried:
            self.tried = estimate
            return meets(objective, ROUNDING if objective.uneven else 1.0)
        return not (objective.uneven or objective.l1) and _MARGIN * estimate <= allowed < np.inf


def meets(objective: Objective, share: float = 1.0) -> bool:
    """Whether the estimate meets this share of the tolerance. The rise nearby stands in for a minimum near 0."""
    estimate = objective.estimate / share
    # The rise costs two evaluations, so it is found only where it can decide.
    rise = objective.rise() if objective.allowed() < estimate <= objective.allowed(np.inf) else 0.0
    return estimate <= objective.allowed(rise) < np.inf
