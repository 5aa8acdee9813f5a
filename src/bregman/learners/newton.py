"""Online Newton Step."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bregman import checks, losses
from bregman.checks import Array
from bregman.domains import Domain
from bregman.domains.base import checked_domain
from bregman.domains.maps.metric import metric_map
from bregman.errors import IncompatibleError
from bregman.learners.base import Learner
from bregman.learners.run import Data
from bregman.losses import LOG_WEALTH, LOGISTIC, SQUARED
from bregman.rules.newton import NewtonRule
from bregman.solve.steps import nearest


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
        A simplex, a box, a ball, an orthant or all of space.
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

    _rule: NewtonRule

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
        if metric_map(checked_domain(domain)) is None:
            raise IncompatibleError(f"ONS has no projection onto {domain}. Use a Simplex, a Box or a ball.")
        start = None if start is None else domain.checked(start, "start")
        first = nearest(domain, np.zeros(domain.d)) if start is None else start
        rule = NewtonRule(domain, first, bool(lazy), delta * (1 + 1 / beta) if lazy else 1 / gamma, epsilon)
        super().__init__(rule, domain=domain, lazy=bool(lazy), **numbers, start=start)

    @property
    def bound(self) -> None:
        """None, since ``regret`` here is the linearized regret. See the first run's ``bound``."""
        return None

    def _play(self, data: Data, record: Array, history: Array) -> None:
        fresh = self.rounds == 0
        super()._play(data, record, history)
        # A run keeps the rule that it ended with, so earlier runs keep their bounds.
        self._rule = replace(self._rule, curved=fresh and self._curved(data, record[0]))

    def _curved(self, data: Data, predictions: Array) -> bool:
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
