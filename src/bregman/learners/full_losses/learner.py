"""Learners that keep the losses themselves, and solve for each decision."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bregman import checks, losses
from bregman.checks import Array
from bregman.compiled import status
from bregman.errors import NumericalError
from bregman.geometries import Geometry
from bregman.geometries.base import dual_norm
from bregman.learners import loop
from bregman.learners.base import Learner
from bregman.learners.data import LossFunction, RunData
from bregman.learners.full_losses.leader import Regularizer, first_factor, leader
from bregman.learners.full_losses.least_squares import recurse
from bregman.learners.full_losses.past import ObservedLoss, Past
from bregman.learners.result import RegretCertificate
from bregman.learners.rule import LINEAR_LOSS, ROUNDS, Rule
from bregman.learners.state import StateBuffer
from bregman.losses import LINEAR, SQUARED, NamedLoss

if TYPE_CHECKING:
    from bregman.state.archive import Saved


class FullLossRule(Rule):
    """The rate and the bound of a rule whose learner keeps the losses and solves for each decision."""

    needs_more_than_gradients = True
    geometry: Geometry
    compiled = False
    """Whether ``struct`` can play as long as all losses are linear."""
    promised = 0.0
    """The strong convexity that the user vouches for in losses given as functions."""

    @property
    def steady(self) -> bool:
        """Whether the regularizer stays the same."""
        return True

    def regularizer(self, state: StateBuffer) -> Regularizer | None:
        """What is added to the past losses in the coming round."""
        return None

    @abstractmethod
    def book(self, state: StateBuffer, sizes: Array, curvature: float) -> None:
        """Count rounds that were solved for, whose gradients have these dual norms."""


@dataclass(frozen=True)
class TrueRegretCertificate(RegretCertificate):
    """The true regret over a learner's whole life, which is what the bounds of these rules cover."""

    past: Past
    linearized: ClassVar[bool] = False

    def regret(self, comparator: Array | None) -> float:
        if comparator is None:
            comparator = leader(self.past, None, self.rule.domain, self.state["weights"].copy())
        else:
            self.past.check_unchanged()
        return (
            np.inf
            if comparator is None
            else float(self.state["ledger"][LINEAR_LOSS]) - self.past.at(comparator)[0]
        )


class FullLossLearner(Learner):
    """A learner whose rule may need the whole past. While ``_past`` is None, the compiled loop plays.

    Here the totals hold the losses that were linear_loss, not their linear parts.
    """

    _past: Past | None = None

    def _solves(self, linear: bool) -> bool:
        """Whether a round needs a solve, given whether its loss is linear."""
        rule = self._rule
        return isinstance(rule, FullLossRule) and not (linear and self._past is None and rule.compiled)

    def _certificate(self, *, snapshot: bool = False) -> RegretCertificate:
        linear = super()._certificate(snapshot=snapshot)
        return linear if self._past is None else TrueRegretCertificate(linear.rule, linear.state, self._past)

    def _clone(self) -> Self:
        twin = super()._clone()
        twin._past = self._past
        return twin

    @cached_property
    def _play_gradient(self) -> Callable[[], int]:
        if not self._solves(False):
            return self._bind_round(None)

        def play() -> int:
            row = checks.readonly(checks.finite(self._gradient, "gradient")[None])
            data = RunData(row, checks.readonly(np.zeros(1)), NamedLoss(LINEAR), 0.0)
            self._play(data, np.empty((2, 1)), np.empty((0, 0)))
            return status.OK

        return play

    def _observe(self, function: LossFunction, value: float, gradient: Any) -> None:
        if not self._solves(False):
            return super()._observe(function, value, gradient)
        slope = checks.vector(gradient, "gradient", self.domain.d).copy()
        with self._all_or_nothing() as past:
            past = past.with_function(ObservedLoss(function, self.next_weights, value, slope))
            self._advance(past, value, slope, self._solver.promised)

    def _play(self, data: RunData, record: Array, history: Array) -> None:
        if not self._solves(data.linear):
            return super()._play(data, record, history)
        checks.finite(data.X, "gradients" if data.linear else "X")
        checks.finite(data.y, "y")
        loop.fingerprint(data.X, data.y, self._buffers.digest)
        with self._all_or_nothing() as past:
            for t in range(len(data.X)):
                rest = data.rows(t, None)
                if (factor := self._factor(past, data)) is not None:
                    return self._recurse(past, factor, rest, record[:, t:], history[t:], t)
                w, X, y = self.next_weights, rest.X[:1], rest.y[:1]
                values, slopes = losses.evaluate(data.loss, X @ w, y)
                value, gradient = float(values[0] + data.l2 / 2 * (w @ w)), slopes[0] * X[0] + data.l2 * w
                if not (np.isfinite(value) and np.isfinite(gradient).all()):
                    self._refuse(data, status.BAD_LOSS, t)
                record[:, t] = X[0] @ w, value
                if len(history):
                    history[t] = w
                past = past.with_rows(X, y, data.source, data.l2)
                self._advance(past, value, gradient, data.l2)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[Past]:
        """Yield the past, and undo the rounds if any fails or is interrupted."""
        past, buffer = self._past, self._state.buffer.copy()
        try:
            with np.errstate(all="ignore"):
                yield past or Past(self._state["gradient_sum"].copy())
        except BaseException:
            self._past, self._state.buffer[:] = past, buffer
            raise

    @property
    def _solver(self) -> FullLossRule:
        assert isinstance(self._rule, FullLossRule)
        return self._rule

    def _book(self, past: Past, values: Array, sizes: Array, curvature: float) -> None:
        totals = self._state["ledger"]
        totals[ROUNDS] += len(values)
        # A running sum, so that the total does not depend on how the rounds were split.
        totals[LINEAR_LOSS] = np.append(totals[LINEAR_LOSS], values).cumsum()[-1]
        if not (np.isfinite(totals[LINEAR_LOSS]) and np.isfinite(past.linear).all()):
            raise status.failure(status.OVERFLOW, f"Round {self.rounds}")
        self._solver.book(self._state, sizes, curvature)
        self._past = past

    def _advance(self, past: Past, value: float, gradient: Array, curvature: float) -> None:
        """Book one round, whose loss is already in ``past``, and solve for the next decision."""
        size = dual_norm(self._solver.geometry, gradient)
        self._book(past, np.array([value]), np.array([size]), curvature)
        regularizer = self._solver.regularizer(self._state)
        if regularizer and regularizer.rate == np.inf:
            # No gradient has been seen, so the start is still the leader.
            return
        point = leader(past, regularizer, self.domain, self.next_weights)
        if point is None:
            raise NumericalError(
                f"After round {self.rounds} there is no leader: the total loss falls without end on "
                f"{self.domain}. Use a bounded domain, l2 > 0, or FTRL at a smaller rate."
            )
        self._state["weights"] = point

    def _factor(self, past: Past, data: RunData) -> Array | None:
        """The triangle for recursive least squares, if that applies from here on."""
        if losses.kind_of(data.loss) != SQUARED or data.l2 or not self._solver.steady:
            return None
        return (
            first_factor(past, self._solver.regularizer(self._state), self.domain)
            if past.factor is None
            else past.factor
        )

    def _recurse(
        self, past: Past, factor: Array, data: RunData, record: Array, history: Array, first: int
    ) -> None:
        (count, d), factor = data.X.shape, np.array(factor, order="C")
        geometry, figures = self._solver.geometry.struct(d), np.empty((3, count))
        w = self._state["weights"]
        if (done := recurse(geometry, factor, data.X, data.y, w, figures, history, np.empty(d + 1))) < count:
            raise status.failure(status.OVERFLOW, f"The round of row {first + done}")
        record[...] = figures[:2]
        past = replace(past.with_rows(data.X, data.y, data.source, 0.0), factor=factor)
        self._book(past, figures[1], figures[2], 0.0)

    def _saved(self) -> "Saved":
        saved = super()._saved()
        if self._past is None:
            return saved
        return replace(
            saved, header=saved.header | self._past.functions(), arrays=saved.arrays | self._past.arrays()
        )

    def _load(self, saved: "Saved") -> None:
        fields = {name: array for name, array in saved.arrays.items() if not name.startswith("past_")}
        super()._load(replace(saved, arrays=fields))
        self._past = Past.from_saved(saved.header, saved.arrays) if "past_linear" in saved.arrays else None
