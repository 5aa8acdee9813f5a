"""FTRL on the losses themselves: play the minimizer of D(w, a)/η + Σ loss(w).

At any non-increasing rate, the true regret against u is at most D(u, a)/η_T + Σ η_t‖g_t‖²/(2μ).
"""

from typing import Any

from bregman.checks import Array
from bregman.compiled import kernel
from bregman.errors import IncompatibleError
from bregman.learners.full_losses.leader import Regularizer
from bregman.learners.full_losses.learner import FullLossRule
from bregman.learners.mirror_rule import MirrorRule, MirrorScalars, close_round, open_round
from bregman.learners.state import Ref, StateBuffer, as_record
from bregman.rates import Schedule


@kernel
def _book(schedule: Schedule, scalars: Ref[MirrorScalars], sizes: Array) -> None:
    for t in range(len(sizes)):
        rate = open_round(schedule, scalars[0], sizes[t], False)
        close_round(schedule, scalars[0], rate, 0.0, sizes[t])


class FullLossFTRLRule(MirrorRule, FullLossRule):
    """The rate and the certificate. The learner keeps the losses and solves for each decision."""

    takes_hints = False

    @property
    def steady(self) -> bool:
        return isinstance(self.rate, float)

    def regularizer(self, state: StateBuffer) -> Regularizer:
        return Regularizer(self.geometry, self.anchor, self.anchor_link, state.number("rate"))

    def struct(self, state: StateBuffer) -> Any:
        raise IncompatibleError("FTRL with linearize=False needs whole losses, not gradients. Leave it True.")

    def book(self, state: StateBuffer, sizes: Array, curvature: float) -> None:
        _book(self.schedule, as_record(state.scalars, MirrorScalars), sizes)

    def dual(self, state: StateBuffer) -> Array:
        return self.geometry.link(state["weights"])

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return self.distance_cost(state, comparator) + self.hint_cost(state)
