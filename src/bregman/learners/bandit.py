"""Tsallis-INF, for k arms of which only the one played shows its loss (Zimmert and Seldin, 2021).

Each round draws an arm i from the weights. The vector with loss/w_i at i and 0 elsewhere has the true losses as its
mean, and FTRL learns from it, in the Tsallis geometry of order ½, which is ``Tempered(1.5)``, at the rate 2/√t.

For losses in [0, 1], FTRL's first term is at most 2√(kT), and so is the mean of Σδ. So against any one arm,

    E[regret] ≤ 4√(kT).
"""

import math
import secrets
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.checks import Array
from bregman.compiled import jitable, kernel, vectors
from bregman.domains import Simplex
from bregman.errors import IncompatibleError, InputError
from bregman.geometries import Tempered
from bregman.learners.base import Learner
from bregman.learners.data import LossFunction, RunData
from bregman.learners.ftrl import FTRLRule, FTRLStruct
from bregman.learners.mirror_rule import DescentScalars
from bregman.learners.result import Run
from bregman.learners.row_stats import RowStats
from bregman.learners.rule import Linearized, rule_struct
from bregman.learners.state import Ref, StateBuffer, as_record
from bregman.losses import LossStruct
from bregman.rates import InverseSqrt

_BLOCK = 1024
# `draw` takes its random numbers from this far along the seed's stream, where no round reaches.
_DRAWS = 2**64


class BanditScalars(DescentScalars):
    chosen: float
    """1 between ``choose`` and ``update``."""
    drawn: float
    """How often ``draw`` was called."""
    late: float
    """1 once a loss has come for an arm that was drawn with another probability than it then had."""


@jitable
def draw_arm(weights: Array, uniform: float) -> int:
    """The arm in whose share of [0, 1) the number lies."""
    for arm in range(len(weights) - 1):
        uniform -= weights[arm]
        if uniform < 0.0:
            return arm
    return len(weights) - 1


@kernel
def _chosen_arm(weights: Array, uniform: float) -> int:
    return draw_arm(weights, uniform)


@rule_struct
class BanditStruct(NamedTuple):
    """A round's ``x`` holds every arm's loss, of which one is read, and its ``y`` is the random number.

    A negative ``y`` names the arm −1 − y.
    """

    ftrl: FTRLStruct
    scalars: Ref[BanditScalars]
    weights: Array

    def linearize(
        self, loss: LossStruct, l2: float, x: Array, y: float, stats: RowStats, scratch: Array
    ) -> Linearized:
        arm = draw_arm(self.weights, y) if y >= 0.0 else int(-1.0 - y)
        vectors.fill(scratch, 0.0)
        scratch[arm] = x[arm] / self.weights[arm]
        return Linearized(x[arm], scratch, 1.0, x[arm], stats)

    def step(self, g: Array, linear_loss: float) -> int:
        self.scalars[0].chosen = 0.0
        return self.ftrl.step(g, linear_loss)


class BanditRule(FTRLRule):
    """The rule, over ``k`` arms."""

    scalars = BanditScalars
    takes_hints = False
    needs_more_than_gradients = True
    bound_in_expectation = True

    def __init__(self, k: int) -> None:
        super().__init__(Simplex(k), Tempered(1.5), np.full(k, 1 / k), InverseSqrt(2.0))

    def struct(self, state: StateBuffer) -> BanditStruct:  # type: ignore[override]
        return BanditStruct(super().struct(state), as_record(state.scalars, BanditScalars), state["weights"])

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return np.inf if state.number("late") else 4 * math.sqrt(self.domain.d * state.number("rounds"))


def _uniforms(seed: int, first: int, count: int) -> Array:
    """The random numbers of some rounds. They depend on the seed and the round alone, so no generator is saved."""
    bits = np.random.PCG64(seed).advance(first).random_raw(count)
    return np.asarray((bits >> np.uint64(11)) * 2.0**-53)


_cached_uniforms = lru_cache(maxsize=64)(_uniforms)


class Bandit(Learner):
    """Choose one of ``k`` arms a round, and see only its loss (Tsallis-INF; Zimmert and Seldin, 2021).

    It has nothing to tune. Its mean regret grows as √T against any losses, and as log T where each arm's losses are
    drawn from one distribution and one arm is best.

    ``bound`` is 4√(kT), and holds **in expectation** over the draws, as ``bound_in_expectation`` says: one run can
    pass it. ``regret`` is an estimate, since the other arms' losses were not seen. ``next_weights`` holds each
    arm's probability.

    Parameters
    ----------
    k : int
        The number of arms.
    seed : int, optional
        Fixes the draws. By default a new one is taken from the operating system. It is saved with the learner.

    Examples
    --------
    >>> bandit = Bandit(2, seed=0)
    >>> for _ in range(200):
    ...     arm = bandit.choose()
    ...     bandit.update([0.9, 0.1][arm])
    >>> int(bandit.next_weights.argmax())
    1
    """

    def __init__(self, k: int, seed: int | None = None) -> None:
        k, seed = (
            checks.count(k, "k"),
            secrets.randbits(53) if seed is None else checks.count(seed, "seed", least=0),
        )
        super().__init__(BanditRule(k), k=k, seed=seed)

    def choose(self) -> int:
        """Draw the arm for this round. Until ``update``, another call gives the same arm.

        Returns
        -------
        int
            The arm, from 0 to k − 1.
        """
        self._state["chosen"] = 1.0
        return int(_chosen_arm(self._state["weights"], self._uniform(self.rounds)))

    def draw(self) -> tuple[int, float]:
        """Draw an arm for one of several requests that overlap. Each call is a new draw.

        Returns
        -------
        arm, probability : int and float
            Give both back to ``update`` with the loss, whenever that comes.
        """
        weights = self._state["weights"]
        arm = int(_chosen_arm(weights, self._uniform(_DRAWS + int(self._state.number("drawn")))))
        self._state["drawn"] += 1.0
        return arm, float(weights[arm])

    def update(self, loss: float, *, arm: int | None = None, probability: float | None = None) -> None:  # type: ignore[override]
        """Learn the loss of the arm that ``choose`` gave, or of an earlier draw. That ends a round.

        Parameters
        ----------
        loss : float
            From 0 to 1. For a reward r in that range, give 1 − r.
        arm : int, optional
            The arm that was played, if other losses may have come since it was drawn.
        probability : float, optional
            Its probability when it was drawn. If that has changed since, no ``bound`` is proven any more.
        """
        value = checks.number(loss, "loss")
        if not 0 <= value <= 1:
            raise InputError(f"loss is {value:g}, but it must lie from 0 to 1. Rescale it.")
        if arm is None and probability is None:
            if not self._state.number("chosen"):
                raise InputError(
                    "No arm is waiting for its loss. Call choose first, or give arm and probability."
                )
            self._learn(value, self._uniform(self.rounds))
            return
        if arm is None or probability is None:
            raise InputError("arm and probability go together. draw returns both.")
        if checks.count(arm, "arm", least=0) >= self.domain.d:
            raise InputError(f"arm is {arm}, but the arms are 0 to {self.domain.d - 1}.")
        if checks.positive(probability, "probability") > 1:
            raise InputError(f"probability is {probability:g}, but it cannot be above 1.")
        # A round divides by the present probability, so this leaves the loss over the one given.
        change = float(self._state["weights"][arm] / probability)
        self._learn(value * change, -1.0 - arm)
        if abs(change - 1) > 1e-9:
            self._state["late"] = 1.0

    def _learn(self, value: float, choice: float) -> None:
        data = _rounds(np.full((1, self.domain.d), value), np.array([choice]))
        self._play(data, np.empty((2, 1)), np.empty((0, 0)))

    def run(self, losses: ArrayLike, *, history: bool = False) -> Run:  # type: ignore[override]
        """Simulate a round for each row, in compiled code. The learner sees only the entry of the arm it draws.

        Parameters
        ----------
        losses : array of shape (T, k)
            Every arm's loss in every round, from 0 to 1.
        history : bool
            Keep each round's probabilities, as ``weights``, and offer ``regrets`` and ``bounds``.

        Returns
        -------
        Run
            Its ``losses`` are those of the arms drawn, and its ``predictions`` their means under the
            probabilities. For a first run, ``regret`` is the true one against the best arm.
        """
        table = checks.finite(checks.shaped(losses, "losses", None, self.domain.d), "losses")
        if (outside := (table < 0) | (table > 1)).any():
            at = np.argwhere(outside)[0].tolist()
            raise InputError(
                f"losses{at} is {table[tuple(at)]:g}, but each must lie from 0 to 1. Rescale them."
            )
        return self._run(_rounds(table, _uniforms(self._arguments["seed"], self.rounds, len(table))), history)

    def _uniform(self, position: int) -> float:
        block, place = divmod(position, _BLOCK)
        return float(_cached_uniforms(self._arguments["seed"], block * _BLOCK, _BLOCK)[place])

    def _observe(self, function: LossFunction, value: float, gradient: Any) -> NoReturn:
        raise IncompatibleError("A Bandit sees one arm's loss, not a function. Use choose and update.")


def _rounds(table: Array, uniforms: Array) -> RunData:
    return RunData(checks.readonly(table), checks.readonly(uniforms), losses.resolve("linear"), 0.0)
