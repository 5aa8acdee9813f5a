"""Rules made for mixing experts, whose decisions are weights on a simplex."""

from bregman import checks
from bregman.learners.base import Learner
from bregman.rules.mlpoly import MLPolyRule


class MLPoly(Learner):
    """ML-Poly over ``d`` experts (Gaillard, Stoltz and van Erven, 2014).

    Each expert's weight is proportional to the positive part of the regret against it, at a rate of its own.
    There is nothing to tune, and the weights do not depend on the scale of the losses.
    """

    def __init__(self, d: int) -> None:
        d = checks.count(d, "d")
        super().__init__(MLPolyRule(d), d=d)
