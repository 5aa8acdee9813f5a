"""What a run returns: its record, its regret, and the bound beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks
from bregman.checks import Array
from bregman.errors import InputError
from bregman.learners import loop
from bregman.learners.data import RunData
from bregman.learners.rule import LINEAR_LOSS, ROUNDS, Rule, rounded_up
from bregman.learners.state import StateBuffer


@dataclass(frozen=True)
class RegretCertificate:
    """A learner's linearized regret and its bound. A comparator of None stands for the best one."""

    rule: Rule
    state: StateBuffer
    linearized: ClassVar[bool] = True

    @property
    def rounds(self) -> int:
        return int(self.state["ledger"][ROUNDS])

    def regret(self, comparator: Array | None) -> float:
        best = self.rule.baseline(self.state, self.state["gradient_sum"], comparator)
        return float(self.state["ledger"][LINEAR_LOSS] - best)

    def bound(self, comparator: Array | None) -> float | None:
        """The bound against a point, or against a path with a row for each round."""
        with np.errstate(over="ignore", invalid="ignore"):
            if comparator is None or comparator.ndim == 1:
                bound = self.rule.bound(self.state, comparator)
            else:
                bound = self.rule.path_bound(self.state, comparator)
            bound = self.rounded_up(bound, comparator)
        return bound if np.isfinite(bound) else None

    def rounded_up(self, bound: float, comparator: Array | None) -> float:
        """``bound`` with an allowance for the rounding in it and in the regret."""
        points = np.abs(self.state["weights"]) + (0.0 if comparator is None else np.abs(comparator))
        products = points @ np.abs(self.state["gradient_sum"])
        magnitude = float(np.max(products, initial=0.0)) + self.rule.magnitude(self.state)
        return rounded_up(bound, self.state["ledger"], magnitude)


Replay = Callable[[RunData], Iterator[RegretCertificate]]
"""Plays rounds again from the state before a run, and yields the certificate after each."""


class Run:
    """The record of ``Learner.run``.

    Regrets and bounds are totals over the learner's whole life, up to the end of this run. They are worked out
    on first use, from the arrays that were given to ``run``, so leave those unchanged until then.

    Attributes
    ----------
    predictions, losses : ndarray of shape (T,)
        ⟨w, x⟩ and the loss in each round of this run.
    linearized : bool
        False for a fresh learner's first run. Later the old data are gone, and ``regret`` is the regret
        on the linearized losses, which is at least the true one. Rules on full losses keep the old ones,
        so for them it stays False.
    """

    def __init__(
        self,
        record: Array,
        certificate: RegretCertificate,
        source: tuple[RunData, Array] | None,
        history: tuple[Array, Replay] | None,
    ) -> None:
        self.predictions, self.losses = record
        self._certificate, self._source, self._total = certificate, source, float(self.losses.sum())
        self._weights: Array | None = history[0] if history else None
        self._replay = history[1] if history else None
        first = certificate.rounds == len(self.losses)
        self.linearized = certificate.linearized and not first
        # A learner's own sums say everything about linear losses, unless it saw only a sample of them.
        summed = source is None or (source[0].linear and not certificate.rule.bound_in_expectation)
        self._needs_data = first and certificate.linearized and len(self.losses) > 0 and not summed

    @cached_property
    def next_weights(self) -> Array:
        """The decision for the round after this run."""
        return self._certificate.state["weights"].copy()

    @property
    def weights(self) -> Array:
        """The decisions, row t being the one played in round t. It needs ``history=True``."""
        if self._weights is None:
            raise AttributeError("This run kept no past weights. Pass history=True, or read next_weights.")
        return self._weights

    @cached_property
    def regret(self) -> float:
        """The total loss less that of the best fixed decision, which is solved for on first use."""
        if not self._needs_data:
            return self._certificate.regret(None)
        return _true_regret(self.losses, self._least_loss(self._data()), self._certificate, None)

    @cached_property
    def bound(self) -> float | None:
        """A proven bound on ``regret``, or None if the rule has no finite one."""
        return self._certificate.bound(None)

    @property
    def bound_in_expectation(self) -> bool:
        """Whether the bounds cover only the expected regret, as for ``Bandit``. Otherwise they hold for every run."""
        return self._certificate.rule.bound_in_expectation

    @cached_property
    def regrets(self) -> Array:
        """What ``regret`` would have been after each round. It needs ``history=True``.

        Unless the losses are linear or ``linearized`` is true, this solves one problem for each round.
        """
        certificates = self._each_round()
        if not self._needs_data:
            return np.array([certificate.regret(None) for certificate in certificates])
        data = self._data()
        return np.array(
            [
                _true_regret(self.losses[:t], self._least_loss(data.rows(0, t)), certificate, None)
                for t, certificate in enumerate(certificates, 1)
            ]
        )

    @cached_property
    def bounds(self) -> Array:
        """What ``bound`` would have been after each round, with inf for None. It needs ``history=True``."""
        bounds = (certificate.bound(None) for certificate in self._each_round())
        return np.array([np.inf if bound is None else bound for bound in bounds])

    def regret_against(self, u: ArrayLike) -> float:
        """The total loss less that of a comparator.

        Parameters
        ----------
        u : array of shape (d,) or (T, d)
            A point of the domain, or a path with a point for each round. A path needs a learner's first run.

        Returns
        -------
        float
            The regret, which is negative if the learner did better.
        """
        comparator = self._comparator(u)
        if comparator.ndim == 1:
            if not self._needs_data:
                return self._certificate.regret(comparator)
            return _true_regret(self.losses, self._data().total(comparator), self._certificate, comparator)
        if self._certificate.rounds > len(self.losses):
            raise InputError(
                "The regret against a path needs the losses of every round, and those before this run are "
                "gone. Play all rounds in one run."
            )
        return self._total - self._data().total(comparator)

    def bound_against(self, u: ArrayLike) -> float | None:
        """A proven bound on ``regret_against(u)``. It can be finite where ``bound`` is not.

        Parameters
        ----------
        u : array of shape (d,) or (T, d)
            A point of the domain, or a path with a point for each round of the learner's life. ``Ader``,
            ``FixedShare`` and plain Euclidean ``OMD`` on a bounded domain have a bound against a path that moves.

        Returns
        -------
        float or None
            The bound, or None if the rule has no finite one.
        """
        return self._certificate.bound(self._comparator(u))

    def _comparator(self, u: ArrayLike) -> Array:
        """A point, or a path that moves."""
        domain, points = self._certificate.rule.domain, checks.floats(u, "u")
        if points.ndim < 2:
            return domain.checked(points, "u")
        path = checks.finite(checks.shaped(points, "u", self._certificate.rounds, domain.d), "u").copy()
        for t in range(len(path)):
            path[t] = domain.checked(path[t], f"u[{t}]")
        return path[0] if len(path) and (path == path[0]).all() else path

    def _least_loss(self, data: RunData) -> float:
        from bregman.solve.hindsight import best_fixed

        return best_fixed(data.X, data.y, data.loss, data.l2, self._certificate.rule.domain).value

    def _each_round(self) -> Iterator[RegretCertificate]:
        if self._replay is None:
            raise AttributeError("This run kept no history. Pass history=True, or read regret and bound.")
        return self._replay(self._data())

    def _data(self) -> RunData:
        assert self._source is not None
        data, digest = self._source
        now = np.empty_like(digest)
        loop.fingerprint(checks.readonly(data.X), checks.readonly(data.y), now)
        if now.tobytes() != digest.tobytes():
            raise InputError("X or y has changed since the run. Read the regret first, or give run a copy.")
        return data

    def __repr__(self) -> str:
        return f"<Run of {len(self.losses)} rounds, total loss {self._total:.6g}>"


def _true_regret(
    losses: Array, baseline: float, certificate: RegretCertificate, comparator: Array | None
) -> float:
    """The losses less the comparator's total.

    Convexity puts that at or below the linearized regret. Where it comes out a rounding above, that one is the
    more accurate, since large losses cancel here and not there.
    """
    regret, linearized = float(losses.sum()) - baseline, certificate.regret(comparator)
    rounding = 1e-14 * (float(np.abs(losses).sum()) + abs(regret))
    return linearized if linearized < regret <= linearized + rounding < np.inf else regret
