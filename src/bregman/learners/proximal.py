"""The dense form of FTRL-Proximal."""

from bregman import checks
from bregman.errors import InputError
from bregman.learners.base import Learner
from bregman.rules.proximal import ProximalRule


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
