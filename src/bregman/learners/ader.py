"""Ader: gradient descent at many rates, mixed by exponential weights (Zhang, Lu and Zhou, 2018).

This is the paper's improved form, in which every expert learns from the one gradient g taken at the mix. The paper
knows a limit on ‖g‖. Here expert i steps at the rate c_i/√Σ‖g‖², and the mix is AdaHedge, so none is needed. As in
the paper the scales double, c_i = 2^(i−1)·D/√2 for a domain of diameter D, and the prior is π_i ∝ 1/(i(i + 1)).

Against any path of comparators whose length is P, and for every i,

    regret ≤ ((D²/2 + DP)/c_i + c_i)·√Σ‖g‖² + ln(1/π_i)/η + Σδ,

where η and δ are AdaHedge's. At the best i that is of the order √(T(1 + P)).
"""

import math
from typing import NamedTuple

import numpy as np

from bregman import checks, rates
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Domain
from bregman.domains.base import checked_domain
from bregman.domains.maps import MirrorMap
from bregman.errors import IncompatibleError
from bregman.geometries import Euclidean
from bregman.learners.base import Learner
from bregman.learners.eg import EGScalars, FusedEGStruct
from bregman.learners.omd import path_cost
from bregman.learners.rule import Rule, Sums, Totals, rule_struct
from bregman.learners.state import Ref, Shapes, StateBuffer, as_record


class AderScalars(EGScalars):
    """Those of the mix, and one more."""

    gradient_root: float
    """√Σ‖g‖²."""


@rule_struct
class AderStruct(NamedTuple):
    """``experts`` has a row for each expert's point, and ``limits`` the domain's lower and upper limits."""

    mirror: MirrorMap
    mix: FusedEGStruct
    mix_sums: Sums
    scalars: Ref[AderScalars]
    weights: Array
    experts: Array
    scales: Array
    limits: Array
    scratch: Array

    def step(self, g: Array, linear_loss: float) -> int:
        root = self.scalars[0].gradient_root = math.hypot(self.scalars[0].gradient_root, vectors.norm(g))
        if not 0.0 < root < np.inf:
            return OK if root == 0.0 else OVERFLOW
        status = max(self.reweigh(g), self.descend(g, root))
        w = self.weights
        vectors.fill(w, 0.0)
        for i in range(len(self.experts)):
            vectors.add_scaled(w, self.mix.weights[i], self.experts[i], w)
        # Rounding can take a mix just past a limit.
        for j in range(len(w)):
            w[j] = min(max(w[j], self.limits[0, j]), self.limits[1, j])
        return status

    def reweigh(self, g: Array) -> int:
        """Charge each expert ⟨g, its point − w⟩."""
        losses = self.mix_sums.latest
        for i in range(len(losses)):
            vectors.add_scaled(self.experts[i], -1.0, self.weights, self.scratch)
            losses[i] = vectors.dot(g, self.scratch)
        stats = self.mix.scan_row(losses)
        status = self.mix.update(losses, 1.0, stats.prediction, stats, losses, self.mix_sums)[0]
        self.mix.finalize(self.mix_sums)
        return status

    def descend(self, g: Array, root: float) -> int:
        """Take each expert's projected gradient step."""
        status = OK
        for i in range(len(self.experts)):
            vectors.add_scaled(self.experts[i], -self.scales[i] / root, g, self.scratch)
            status = max(status, self.mirror.apply(self.scratch, self.experts[i]))
        return status


class AderRule(Rule):
    """The rule. "raw" and "lag" are the mix's unnormalized weights and cumulative losses."""

    scalars = AderScalars

    def __init__(self, domain: Domain, rounds: int) -> None:
        # The best scale is √(D²/2 + DP), and no path is longer than D a round.
        ranks = np.arange(1, math.ceil(math.log2(1 + 2 * rounds) / 2) + 2)
        self.domain, self.diameter = domain, domain.diameter
        self.scales = 2.0 ** (ranks - 1.5) * (self.diameter or 1.0)
        self.prior = (1 + 1 / len(ranks)) / (ranks * (ranks + 1))

    def arrays(self) -> Shapes:
        count = len(self.scales)
        return {"experts": (count, self.domain.d), "raw": (count,), "lag": (count,)}

    def initialize(self, state: StateBuffer) -> None:
        state["weights"] = state["experts"] = self.domain.center(Euclidean())
        state["raw"], state["mass"] = self.prior, 1.0
        state["rate"] = state["last_rate"] = np.inf

    def struct(self, state: StateBuffer) -> AderStruct:
        count, scalars = len(self.scales), as_record(state.scalars, AderScalars)
        schedule = rates.schedule(rates.AdaHedge(), -math.log(self.prior[-1]))
        return AderStruct(
            self.domain.mirror(Euclidean()),
            FusedEGStruct(
                schedule, scalars, aligned(count), state["raw"], state["lag"], aligned(count), self.prior, 1
            ),
            Sums(as_record(np.zeros(2), Totals), aligned(count), aligned(count)),
            scalars,
            state["weights"],
            state["experts"],
            self.scales,
            np.array([self.domain.lower, self.domain.upper], dtype=float),
            aligned(self.domain.d),
        )

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return self.path_bound(state, np.zeros((1, self.domain.d)))

    def path_bound(self, state: StateBuffer, path: Array) -> float:
        descent = (path_cost(self.diameter, path) / self.scales + self.scales) * state.number("gradient_root")
        mixing = -np.log(self.prior) / state.number("last_rate") + state.number("stability")
        return float(np.min(descent + mixing))


class Ader(Learner):
    """A learner that follows an optimum that moves (Zhang, Lu and Zhou, 2018).

    It mixes gradient descent at about ½log₂T rates, so a round costs that many projections. A run's
    ``regret_against(U)`` and ``bound_against(U)`` take a path ``U``, with a comparator for each round.

    Parameters
    ----------
    domain : Domain
        Where decisions lie. It must be bounded.
    rounds : int
        About how many rounds will be played. It sets the largest rate, and the bound holds after any number.

    Examples
    --------
    >>> from bregman import Box
    >>> target = np.sin(np.arange(500) / 50)
    >>> run = Ader(Box(-1, 1), rounds=500).run(np.ones((500, 1)), target)
    >>> run.regret_against(target[:, None]) <= run.bound_against(target[:, None])
    True
    """

    def __init__(self, domain: Domain, *, rounds: int) -> None:
        rounds = checks.count(rounds, "rounds")
        if not checked_domain(domain).bounded:
            raise IncompatibleError(
                f"Ader sets its rates by the domain's diameter, and {domain} is unbounded. Use a Box, a ball or "
                "a Simplex, or CoinBetting for an optimum that stays put."
            )
        super().__init__(AderRule(domain, rounds), domain=domain, rounds=rounds)
