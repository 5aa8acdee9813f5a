"""Online Newton Step, which projects in the metric A = εI + Σggᵀ.

    greedy (Hazan, Agarwal and Kale, 2007)             project w − A⁻¹g/γ
    lazy (Agarwal, Hazan, Kale and Schapire, 2006)     project −δ(1 + 1/β) A⁻¹Σg

For the greedy form, with x = ⟨g, w − u⟩, every sequence and every comparator u obey

    Σ (x − γx²/2) ≤ (γε/2)‖u − w₁‖² + Σ gᵀA⁻¹g/(2γ).

The left side is at least the true regret if the losses curve enough. It is not at least the linearized one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.checks import Array
from bregman.compiled import vectors
from bregman.compiled.alignment import aligned
from bregman.compiled.status import OVERFLOW
from bregman.domains import Domain
from bregman.domains.base import checked_domain
from bregman.domains.maps.metric import MetricProjection, metric_map
from bregman.errors import IncompatibleError
from bregman.geometries import Euclidean
from bregman.learners.base import Learner
from bregman.learners.data import RunData
from bregman.learners.result import RegretCertificate
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record
from bregman.losses import LOG_WEALTH, LOGISTIC, SQUARED
from bregman.solve.steps import nearest


class ONSScalars(Record):
    stability: float
    """Σ gᵀA⁻¹g."""


@rule_struct
class ONSStruct(NamedTuple):
    """``root`` is the upper Cholesky factor of ``matrix``, which only the greedy form keeps."""

    metric: MetricProjection
    lazy: bool
    gain: float
    scalars: Ref[ONSScalars]
    weights: Array
    matrix: Array
    root: Array
    total: Array
    target: Array
    slope: Array

    def step(self, g: Array, linear_loss: float) -> int:
        A, w, slope, trace = self.matrix, self.weights, self.slope, 0.0
        if not self.lazy:
            self.scalars[0].stability += self.absorb(g)
        for i in range(len(g)):
            vectors.add_scaled(A[i], g[i], g, A[i])
            pull = vectors.dot(A[i], w)
            trace += A[i, i]
            self.total[i] += g[i]
            slope[i] = pull + self.gain * self.total[i] if self.lazy else self.gain * g[i]
            self.target[i] = pull - slope[i]
        return self.metric.minimize(A, slope, w) if np.isfinite(trace) else OVERFLOW

    def absorb(self, g: Array) -> float:
        """Rotate ``g`` into the factor. Return gᵀA⁻¹g for the new A, which is 1 − det(old)/det(new)."""
        R, rest, share = self.root, self.slope, 0.0
        for i in range(len(g)):
            rest[i] = g[i]
        for i in range(len(g)):
            length = math.hypot(R[i, i], rest[i])
            cosine, sine = R[i, i] / length, rest[i] / length
            share += (1.0 - share) * sine * sine
            for j in range(i, len(g)):
                R[i, j], rest[j] = cosine * R[i, j] + sine * rest[j], cosine * rest[j] - sine * R[i, j]
        return share


@dataclass
class ONSRule(Rule):
    """``gain`` is 1/γ, or δ(1 + 1/β) if ``lazy``. ``curved`` says that all losses so far curve enough."""

    domain: Domain
    start: Array
    lazy: bool
    gain: float
    epsilon: float
    curved: bool = False

    scalars = ONSScalars

    def arrays(self) -> Shapes:
        d = self.domain.d
        return {"matrix": (d, d), "root": (0, 0) if self.lazy else (d, d), "total": (d,), "target": (d,)}

    def initialize(self, state: StateBuffer) -> None:
        state["weights"], state["target"] = self.start, self.epsilon * self.start
        np.fill_diagonal(state["matrix"], self.epsilon)
        np.fill_diagonal(state["root"], math.sqrt(self.epsilon))

    def struct(self, state: StateBuffer) -> ONSStruct:
        metric: Any = metric_map(self.domain)
        weights, matrix, root, total, target = (state[name] for name in ("weights", *self.arrays()))
        views = as_record(state.scalars, ONSScalars), weights, matrix, root, total, target
        return ONSStruct(metric, self.lazy, self.gain, *views, aligned(self.domain.d))

    def dual(self, state: StateBuffer) -> Array:
        return state["target"].copy()

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        return self.right_side(state, comparator) if self.curved else np.inf

    def right_side(self, state: StateBuffer, comparator: Array | None) -> float:
        """The right side of the greedy form's inequality."""
        if comparator is None:
            distance = self.domain.max_divergence(Euclidean(), self.start, np.zeros(self.domain.d))
        else:
            distance = Euclidean().divergence(comparator, self.start)
        return self.epsilon * distance / self.gain + self.gain * state.number("stability") / 2


class ONS(Learner):
    """Online Newton Step: descend and project in the metric A = εI + Σggᵀ. A round costs at least O(d²).

    On losses that curve, such as the squared loss or log wealth, its regret grows with log T only. The
    bound covers the true regret, not the linearized one, so only a fresh learner's first ``run`` has one.
    It needs the greedy form, no ``l2``, and one of these in every round:

    - squared loss, with γ ≤ 1/(2·loss);
    - log wealth, with γ ≤ 1/2 and γ·|⟨g, w − u⟩| ≤ 1/2 for every u;
    - logistic loss, with γ ≤ exp(−|⟨u, x⟩|)/2 and γ·|⟨g, w − u⟩| ≤ 1/2 for every u.

    Parameters
    ----------
    domain : Domain
        Where decisions lie.
    lazy : bool
        False for the greedy form, which projects w − A⁻¹g/γ (Hazan, Agarwal and Kale, 2007). True for the
        form known in portfolio selection, which projects −δ(1 + 1/β)A⁻¹Σg (Agarwal et al., 2006).
    gamma : float
        γ, for the greedy form. A smaller one takes longer steps.
    epsilon : float
        ε, in the units of a squared gradient.
    beta, delta : float
        β and δ, for the lazy form.
    start : array of shape (d,), optional
        The first decision. By default the point of the domain nearest to 0.
    """

    _rule: ONSRule

    def __init__(
        self,
        domain: Domain,
        *,
        lazy: bool = False,
        gamma: float = 0.5,
        epsilon: float = 1,
        beta: float = 1,
        delta: float = 0.125,
        start: ArrayLike | None = None,
    ) -> None:
        given = {"gamma": gamma, "epsilon": epsilon, "beta": beta, "delta": delta}
        numbers = {name: checks.positive(value, name) for name, value in given.items()}
        gamma, epsilon, beta, delta = numbers.values()
        if lazy and gamma != 0.5:
            raise IncompatibleError("The lazy form has no gamma. Set beta and delta, or use lazy=False.")
        if not lazy and (beta, delta) != (1, 0.125):
            raise IncompatibleError("The greedy form has no beta or delta. Set gamma, or use lazy=True.")
        checked_domain(domain)
        start = None if start is None else domain.checked(start, "start")
        first = nearest(domain, np.zeros(domain.d)) if start is None else start
        rule = ONSRule(domain, first, bool(lazy), delta * (1 + 1 / beta) if lazy else 1 / gamma, epsilon)
        super().__init__(rule, domain=domain, lazy=bool(lazy), **numbers, start=start)

    @property
    def bound(self) -> None:
        """None, since ``regret`` here is the linearized regret. See the first run's ``bound``."""
        return None

    def _play(self, data: RunData, record: Array, history: Array) -> None:
        fresh = self.rounds == 0
        super()._play(data, record, history)
        # A run keeps the rule that it ended with, so earlier runs keep their bounds.
        self._rule = replace(self._rule, curved=fresh and self._curved(data, record[0]))

    def _replay(self, data: RunData) -> Iterator[RegretCertificate]:
        curved, w = self.rounds == 0, self.next_weights
        for t, certificate in enumerate(super()._replay(data)):
            row = data.rows(t, t + 1)
            curved = curved and self._curved(row, row.X @ w)
            w = certificate.state["weights"].copy()
            yield RegretCertificate(replace(self._rule, curved=curved), certificate.state)

    def _curved(self, data: RunData, predictions: Array) -> bool:
        """Whether each loss lies above its tangent by γ⟨g, u − w⟩²/2 at every u of the domain."""
        kind, gamma, domain, X = losses.kind_of(data.loss), 1 / self._rule.gain, self.domain, data.X
        if self._rule.lazy or data.l2 or kind not in (SQUARED, LOG_WEALTH, LOGISTIC):
            return False
        slopes = np.abs(losses.evaluate(data.loss, predictions, data.y)[1])
        if kind == SQUARED:
            return bool((gamma * slopes**2 <= 2).all())
        if not domain.bounded:
            return False
        # How far a prediction can move. The lemma of Hazan et al. uses G·D only as a limit on that.
        swings = domain.diameter * np.linalg.norm(X, axis=1)
        if domain.sums_to_one:
            swings = np.minimum(swings, np.ptp(X, axis=1) * domain.mass)
        concavity = 1.0 if kind == LOG_WEALTH else np.exp(-np.abs(predictions) - swings)
        return bool(np.all(2 * gamma <= concavity) and (2 * gamma * slopes * swings <= 1).all())
