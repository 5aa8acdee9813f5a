"""FTRL on the losses themselves: play the minimizer of D(w, a)/η + Σ loss(w).

At any non-increasing rate, the true regret against u is at most D(u, a)/η_T + Σ η_t‖g_t‖²/(2μ).
"""

from typing import Any

from bregman.checks import Array
from bregman.compiled import kernel
from bregman.errors import IncompatibleError
from bregman.rates import Schedule
from bregman.rules import mirror
from bregman.rules.memory import Memory, Shapes
from bregman.rules.mirror import MirrorRule, close_round, open_round


@kernel
def _book(schedule: Schedule, scalars: Array, sizes: Array) -> None:
    for t in range(len(sizes)):
        close_round(schedule, scalars, open_round(schedule, scalars, sizes[t], False), 0.0, sizes[t])


class RegularizedLeader(MirrorRule):
    """The rate and the certificate. The learner keeps the losses and solves for each decision."""

    scalars = mirror.SCALARS
    takes_hints = False

    @property
    def steady(self) -> bool:
        """Whether the regularizer stays the same."""
        return isinstance(self.rate, float)

    def arrays(self) -> Shapes:
        return {}

    def struct(self, memory: Memory) -> Any:
        raise IncompatibleError("FTRL with linearize=False needs whole losses, not gradients. Leave it True.")

    def book(self, memory: Memory, sizes: Array, curvature: float) -> None:
        """Count rounds whose gradients have these dual norms."""
        _book(self.schedule, memory.scalars, sizes)

    def dual(self, memory: Memory) -> Array:
        return self.geometry.link(memory["weights"])

    def bound(self, memory: Memory, comparator: Array | None) -> float:
        return self.distance_cost(memory, comparator) + self.surprise_cost(memory)
