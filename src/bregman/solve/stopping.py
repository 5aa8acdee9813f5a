"""When `minimize` has done enough."""

import numpy as np

from bregman.solve.objective import ROUNDING, Objective


class StoppingRule:
    """Says when to stop. That is at once if a gap meets the tolerance, and otherwise when steps no longer pay.

    A minimum of 0 meets no relative gap, and on an unbounded domain a small gradient may be a narrow valley.
    """

    def __init__(self, objective: Objective, tol: float) -> None:
        self.objective, self.tol = objective, tol
        self.estimate, self.value, self.marked, self.tried = np.inf, np.inf, 0, objective.estimate

    def is_met(self, count: int) -> bool:
        """Whether to stop after ``count`` steps. Each fall of the estimate by 1e8 is a chance to stop at rounding."""
        objective, tol = self.objective, self.tol
        if not count and objective.gap <= objective.allowed(tol):
            # A maximum has a level tangent too, and only points beside it can show that it is no minimum.
            objective.rise()
        if objective.gap <= objective.allowed(tol) < np.inf:
            return True
        if objective.estimate < self.estimate / 2 or self.value - objective.best.value > self.estimate:
            self.estimate, self.value, self.marked = objective.estimate, objective.best.value, count
        if count - self.marked > patience_for(objective):
            self.marked = count
            return meets(objective, tol)
        if objective.estimate < 1e-8 * self.tried:
            self.tried = objective.estimate
            return meets(objective, ROUNDING * tol)
        return False


def meets(objective: Objective, tol: float) -> bool:
    """Whether the estimate meets ``tol``, with the objective's rise nearby standing in for a minimum near 0."""
    # The rise costs two evaluations, so it is found only where it can decide.
    rise = (
        objective.rise()
        if objective.allowed(tol) < objective.estimate <= objective.allowed(tol, np.inf)
        else 0.0
    )
    return objective.estimate <= objective.allowed(tol, rise) < np.inf


def patience_for(objective: Objective) -> int:
    """How many steps a method may take to halve the gap."""
    return 30 + min(2 * objective.domain.d, 300)
