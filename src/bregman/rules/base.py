"""What every update rule offers."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol

from bregman.checks import Array
from bregman.compiled import jit_struct_with, jitable, vectors
from bregman.compiled.lanes import WIDTH, load, splat, store, sum_of
from bregman.domains import Domain
from bregman.rules.memory import Memory, Shapes
from bregman.rules.sight import Sight, look_at

ROUNDS, PAID = range(2)


class Sums(NamedTuple):
    """What regret is worked out from: the rounds and Σ⟨g, w⟩, and Σg. ``latest`` is room for one gradient."""

    ledger: Array
    gradients: Array
    latest: Array


def rounded_up(bound: float, ledger: Array) -> float:
    """``bound`` plus the usual rounding error of the sums behind the regret, since some bounds are attained."""
    return float(bound + math.ulp(1.0) * math.sqrt(ledger[ROUNDS]) * (abs(ledger[PAID]) + abs(bound)))


class RulePart(Protocol):
    """A rule and its state, as compiled code sees them.

    Loops call ``look``, ``follow`` and ``settle``, which ``rule_struct`` derives from ``weights`` and ``step``. A rule
    that can learn from one row and predict the next in a single pass supplies them itself, and has no ``step``.
    """

    @property
    def weights(self) -> Array:
        """The decision for the coming round, once settled."""

    def step(self, g: Array, paid: float) -> int:
        """Learn from the gradient ``g``, and return a status. ``paid`` is ⟨g, w⟩ at the point played."""

    def look(self, x: Array) -> Sight:
        """The prediction ⟨w, x⟩ and the range of ``x``."""

    def follow(
        self, x: Array, slope: float, paid: float, sight: Sight, upcoming: Array, sums: Sums
    ) -> tuple[int, Sight]:
        """Step with the gradient ``slope * x``, whose range is in ``sight``, then look at ``upcoming``."""

    def settle(self, sums: Sums) -> None:
        """Bring ``weights`` and the sum of the gradients up to date after ``follow``."""

    def lean(self, hint: Array) -> int:
        """Move the coming decision by a guess of its gradient. Only rules that take hints have this."""

    def share(self, awake: Array, out: Array) -> None:
        """Write the weights that a simplex rule gives when only those marked 1 in ``awake`` take part."""


@jitable
def restrict(weights: Array, awake: Array, out: Array) -> float:
    """Write ``weights * awake``, normalized, or ``awake`` if that is zero. Return the product's mass."""
    masses = splat(0.0)
    for i in range(0, len(out), WIDTH):
        kept = load(weights, i) * load(awake, i)
        store(out, i, kept)
        masses += kept
    mass = sum_of(masses)
    if mass > 1e-300:
        vectors.scale(1.0 / mass, out, out)
    else:
        vectors.scale(1.0 / vectors.total(awake), awake, out)
    return mass


def _share(self: RulePart, awake: Array, out: Array) -> None:
    restrict(self.weights, awake, out)


def _look(self: RulePart, x: Array) -> Sight:
    return look_at(x, self.weights, 1.0)


def _follow(
    self: RulePart, x: Array, slope: float, paid: float, sight: Sight, upcoming: Array, sums: Sums
) -> tuple[int, Sight]:
    for i in range(0, len(x), WIDTH):
        gradient = slope * load(x, i)
        store(sums.latest, i, gradient)
        store(sums.gradients, i, load(sums.gradients, i) + gradient)
    status = self.step(sums.latest, paid)
    return status, self.look(upcoming)


def _settle(self: RulePart, sums: Sums) -> None:
    pass


rule_struct = jit_struct_with(share=_share, look=_look, follow=_follow, settle=_settle)


class Rule(ABC):
    """The fixed side of a rule. Its state lives in a ``Memory``, which always has the array "weights".

    The names of scalars and arrays are written to saved files, so they may be added to but not changed.
    """

    scalars: ClassVar[tuple[str, ...]] = ()
    takes_hints = False
    domain: Domain
    """Where decisions and comparators lie."""

    def memory(self, more: Shapes | None = None) -> Memory:
        """The state before the first round, with room for the caller's own arrays."""
        memory = Memory(self.scalars, {"weights": (self.domain.d,), **self.arrays(), **(more or {})})
        self.begin(memory)
        return memory

    @abstractmethod
    def arrays(self) -> Shapes:
        """The arrays of the state, other than "weights"."""

    @abstractmethod
    def begin(self, memory: Memory) -> None:
        """Fill in what does not start at zero."""

    @abstractmethod
    def struct(self, memory: Memory) -> Any:
        """A ``RulePart`` that works on ``memory`` in place, with scratch space of its own."""

    def told(self, part: Any, curvature: float) -> Any:
        """``part``, for rounds whose losses are known to be strongly convex with this modulus."""
        return part

    def baseline(self, memory: Memory, total: Array, comparator: Array | None) -> float:
        """What regret takes from Σ⟨g, w⟩, given Σg: the cost of ``comparator``, or of the best point."""
        return self.domain.linear_minimum(total)[0] if comparator is None else float(total @ comparator)

    @abstractmethod
    def dual(self, memory: Memory) -> Array:
        """The point that was mapped to the coming decision, as a new array."""

    @abstractmethod
    def bound(self, memory: Memory, comparator: Array | None) -> float:
        """A bound on the regret against ``comparator``, or against every point; inf if there is none."""
