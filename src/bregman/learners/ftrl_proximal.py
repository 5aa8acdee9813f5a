"""FTRL-Proximal: a rate for each coordinate, with L1 and L2 penalties (McMahan et al., 2013)."""

import math
from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled.status import OK, OVERFLOW
from bregman.domains import Reals
from bregman.errors import InputError
from bregman.learners.base import Learner
from bregman.learners.rule import Rule, rule_struct
from bregman.learners.state import Record, Ref, Shapes, StateBuffer, as_record


class ProximalScalars(Record):
    spread: float
    """Σσw²."""
    stability: float
    """Σg²/k."""


@rule_struct
class ProximalStruct(NamedTuple):
    """Plays −soft(z, l1)/k, where k = (β + root)/rate + l2. Each growth σ of k is centred on that round's w.

    For the bound it keeps Σσw in ``centres``.
    """

    rate: float
    beta: float
    l1: float
    l2: float
    scalars: Ref[ProximalScalars]
    weights: Array
    z: Array
    root: Array
    centres: Array

    def step(self, g: Array, linear_loss: float) -> int:
        spread = stability = 0.0
        for i in range(len(g)):
            root = math.sqrt(self.root[i] * self.root[i] + g[i] * g[i])
            pull = (root - self.root[i]) / self.rate * self.weights[i]
            step = 1.0 / ((self.beta + root) / self.rate + self.l2)
            z = self.z[i] + g[i] - pull
            spread += pull * self.weights[i]
            stability += g[i] * g[i] * step
            self.centres[i] += pull
            self.z[i], self.root[i] = z, root
            self.weights[i] = (min(max(z, -self.l1), self.l1) - z) * step
        scalars = self.scalars[0]
        scalars.spread += spread
        scalars.stability += stability
        return OK if np.isfinite(scalars.spread) and np.isfinite(scalars.stability) else OVERFLOW


class ProximalRule(Rule):
    """Its regret against u is at most l1‖u‖₁ + ½(l2 + β/rate)‖u‖² + ½Σ[σ(u − w)² + g²/k]."""

    scalars = ProximalScalars

    def __init__(self, d: int, rate: float, beta: float, l1: float, l2: float) -> None:
        self.domain = Reals(d)
        self.rate, self.beta, self.l1, self.l2 = rate, beta, l1, l2

    def arrays(self) -> Shapes:
        return dict.fromkeys(("z", "root", "centres"), (self.domain.d,))

    def struct(self, state: StateBuffer) -> ProximalStruct:
        views = (state[name] for name in ("weights", "z", "root", "centres"))
        return ProximalStruct(
            self.rate, self.beta, self.l1, self.l2, as_record(state.scalars, ProximalScalars), *views
        )

    def dual(self, state: StateBuffer) -> Array:
        return 0.0 - state["z"]

    def bound(self, state: StateBuffer, comparator: Array | None) -> float:
        if comparator is None:
            return np.inf
        curvatures = (self.beta + state["root"]) / self.rate + self.l2
        squares = curvatures @ comparator**2 - 2 * state["centres"] @ comparator + state.number("spread")
        return float(self.l1 * np.abs(comparator).sum() + (squares + state.number("stability")) / 2)


class FTRLProximal(Learner):
    """FTRL-Proximal in ``d`` dimensions (McMahan et al., 2013). `LinearModel` is its sparse twin.

    Each coordinate has a rate of its own, and the L1 penalty keeps weights at exactly 0. The domain is
    unbounded, so ``bound`` is None; a run's ``bound_against(u)`` is finite for every ``u``.

    Parameters
    ----------
    d : int
        The number of weights.
    rate, beta : float
        A coordinate's step is ``rate / (beta + sqrt(sum of its squared gradients))``.
    l1, l2 : float
        The penalty ``l1·‖w‖₁ + (l2/2)‖w‖²``, which is set against the sum of all the losses.

    Examples
    --------
    >>> learner = FTRLProximal(2, rate=1, l1=1)
    >>> learner.update([3, 0.5])
    >>> learner.next_weights
    array([-0.5,  0. ])
    """

    def __init__(self, d: int, *, rate: float, beta: float = 1, l1: float = 0, l2: float = 0) -> None:
        d, rate = checks.count(d, "d"), checks.positive(rate, "rate")
        beta = checks.positive(beta, "beta", or_zero=True)
        l1, l2 = checks.positive(l1, "l1", or_zero=True), checks.positive(l2, "l2", or_zero=True)
        if beta + l2 == 0:
            raise InputError("beta and l2 cannot both be zero: the first weights would be 0/0. Use beta=1.")
        super().__init__(ProximalRule(d, rate, beta, l1, l2), d=d, rate=rate, beta=beta, l1=l1, l2=l2)
