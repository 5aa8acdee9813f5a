"""The interface of an update rule.

A rule has a compiled half, a ``rule_struct`` with ``weights`` and ``step``, and a Python half, a ``Rule``, which
lays out the state and states the bound. Everything else here has a default.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct_with, jitable, vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.lanes import WIDTH, load, splat, store, sum_of
from bregman.domains import Domain
from bregman.learners.data import RunData
from bregman.learners.row_stats import RowStats, scan_row
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record
from bregman.losses import LossStruct


class RuleStruct(Protocol):
    """A rule and its state, as compiled code sees them. A rule supplies the first two members."""

    @property
    def weights(self) -> Array:
        """The decision for the coming round."""

    def step(self, g: Array, linear_loss: float) -> int:
        """Learn from the gradient ``g``, and return a status. ``linear_loss`` is ⟨g, w⟩ at the point played."""

    # A fast path replaces ``step`` by these three, to learn from one row and predict the next in one pass.

    def scan_row(self, x: Array) -> RowStats:
        """The prediction ⟨w, x⟩ and the range of ``x``."""

    def update(
        self, x: Array, slope: float, linear_loss: float, stats: RowStats, upcoming: Array, sums: "Sums"
    ) -> tuple[int, RowStats]:
        """Step with the gradient ``slope * x``, whose range is in ``stats``, then scan ``upcoming``."""

    def finalize(self, sums: "Sums") -> None:
        """Bring ``weights`` and the sum of the gradients up to date after ``update``."""

    # These are for rules with more to offer.

    def linearize(
        self, loss: LossStruct, l2: float, x: Array, y: float, stats: RowStats, scratch: Array
    ) -> "Linearized":
        """The linear loss to learn from. By default it is the tangent at the point played."""

    def apply_hint(self, hint: Array) -> int:
        """Move the coming decision by a guess of its gradient. Only rules that take hints have this."""

    def share(self, awake: Array, out: Array) -> None:
        """Write the weights that a simplex rule gives when only those marked 1 in ``awake`` take part."""


class Rule(ABC):
    """What stays fixed while a rule learns. Its state lives in a ``StateBuffer``, which always has "weights".

    The keys of scalars and arrays are written to saved files, so they may be added to but not changed.
    """

    domain: Domain
    """Where decisions and comparators lie."""
    scalars: ClassVar[type[Record]] = Record
    takes_hints = False
    needs_more_than_gradients = False
    """Whether the rule needs the losses themselves or their curvature, so that it cannot combine forecasts."""
    bound_in_expectation = False

    def arrays(self) -> Shapes:
        """The arrays of the state, other than "weights"."""
        return {}

    def initialize(self, state: StateBuffer) -> None:  # noqa: B027
        """Fill in what does not start at zero."""

    @abstractmethod
    def struct(self, state: StateBuffer) -> Any:
        """A ``RuleStruct`` that works on ``state`` in place, with scratch space of its own."""

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        """A bound on the regret against ``comparator``, or against every point; inf if there is none."""
        return np.inf

    def path_bound(self, state: StateBuffer, path: Array) -> float:
        """A bound on the regret against a comparator that moves, with a row for each round."""
        return np.inf

    def magnitude(self, state: StateBuffer) -> float:
        """The size of any terms that cancel within the bound or the regret, whose rounding is allowed for."""
        return 0.0

    def dual(self, state: StateBuffer) -> Array:
        """The point that was mapped to the coming decision, as a new array."""
        return state["weights"].copy()

    def baseline(self, state: StateBuffer, total: Array, comparator: Array | None) -> float:
        """What regret takes from Σ⟨g, w⟩, given Σg: the cost of ``comparator``, or of the best point."""
        return self.domain.linear_minimum(total)[0] if comparator is None else float(total @ comparator)

    def for_curvature(self, struct: Any, curvature: float) -> Any:
        """``struct``, for rounds whose losses are known to be strongly convex with this modulus."""
        return struct

    def fast_run(self, state: StateBuffer, struct: Any, data: RunData, buffers: Any, record: Array) -> bool:
        """Play a whole run in a loop of the rule's own, if it has one that fits. False means that nothing changed."""
        return False

    def new_state(self, more: Shapes | None = None) -> StateBuffer:
        """The state before the first round, with room for the caller's own arrays."""
        state = StateBuffer(self.scalars.keys, {"weights": (self.domain.d,), **self.arrays(), **(more or {})})
        self.initialize(state)
        return state


class Totals(Record):
    """The count of rounds and Σ⟨g, w⟩. A state keeps them under the key "ledger"."""

    rounds: float
    linear_loss: float


ROUNDS, LINEAR_LOSS = Totals.offset("rounds"), Totals.offset("linear_loss")


class Sums(NamedTuple):
    """What regret is worked out from: the totals, and Σg. ``latest`` is room for one gradient."""

    totals: Ref[Totals]
    gradients: Array
    latest: Array


def sums_of(state: StateBuffer) -> Sums:
    """Views of a state that has the arrays "ledger" and "gradient_sum"."""
    gradients = state["gradient_sum"]
    return Sums(as_record(state["ledger"], Totals), gradients, aligned(len(gradients), zeroed=False))


def rounded_up(bound: float, totals: Array, magnitude: float = 0.0) -> float:
    """``bound`` plus the rounding error of both sides, since some bounds are attained.

    Long sums drift by the root of their length. On top of that come a few roundings of the largest numbers
    involved, which include ``magnitude``: the size of terms that may have cancelled.
    """
    size = abs(totals[LINEAR_LOSS]) + abs(bound)
    return float(bound + math.ulp(1.0) * (math.sqrt(totals[ROUNDS]) * size + 8 * (size + magnitude)))


class Linearized(NamedTuple):
    """A round's loss at the point played, and the gradient ``slope * x`` with what ``update`` needs of it."""

    value: float
    x: Array
    slope: float
    linear_loss: float
    stats: RowStats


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


def _scan_row(self: RuleStruct, x: Array) -> RowStats:
    return scan_row(x, self.weights, 1.0)


def _update(
    self: RuleStruct, x: Array, slope: float, linear_loss: float, stats: RowStats, upcoming: Array, sums: Sums
) -> tuple[int, RowStats]:
    for i in range(0, len(x), WIDTH):
        gradient = slope * load(x, i)
        store(sums.latest, i, gradient)
        store(sums.gradients, i, load(sums.gradients, i) + gradient)
    status = self.step(sums.latest, linear_loss)
    return status, self.scan_row(upcoming)


def _finalize(self: RuleStruct, sums: Sums) -> None:
    pass


@jitable
def tangent(
    self: Any, loss: LossStruct, l2: float, x: Array, y: float, stats: RowStats, scratch: Array
) -> Linearized:
    """The tangent of a round's loss at the point played, which is a rule's default ``linearize``."""
    w, p = self.weights, stats.prediction
    value, slope = loss.value(p, y), loss.slope(p, y)
    linear_loss = slope * p
    if l2 > 0.0:
        for i in range(0, len(x), WIDTH):
            store(scratch, i, slope * load(x, i) + l2 * load(w, i))
        x, slope, penalty = scratch, 1.0, l2 * vectors.dot(w, w)
        value, linear_loss, stats = value + 0.5 * penalty, linear_loss + penalty, scan_row(x, w, 1.0)
    return Linearized(value, x, slope, linear_loss, stats)


def _share(self: RuleStruct, awake: Array, out: Array) -> None:
    restrict(self.weights, awake, out)


rule_struct = jit_struct_with(
    scan_row=_scan_row, update=_update, finalize=_finalize, linearize=tangent, share=_share
)
