"""Rules made for mixing experts, whose decisions are weights on a simplex."""

from bregman import checks
from bregman.learners.base import Learner
from bregman.rules.base import rounded_up
from bregman.rules.boa import BOARule
from bregman.rules.fixed_share import FixedShareRule
from bregman.rules.mlpoly import MLPolyRule


class MLPoly(Learner):
    """ML-Poly over ``d`` experts (Gaillard, Stoltz and van Erven, 2014).

    Each expert's weight is proportional to the positive part of the regret against it, at a rate of its own.
    There is nothing to tune, and the weights do not depend on the scale of the losses.
    """

    def __init__(self, d: int) -> None:
        d = checks.count(d, "d")
        super().__init__(MLPolyRule(d), d=d)


class BOA(Learner):
    """Bernstein Online Aggregation over ``d`` experts (Wintenberger, 2017).

    Exponential weights with a second-order correction and a rate for each expert. There is nothing to tune.

    Parameters
    ----------
    d : int
        The number of experts.
    initial_range : float
        A first guess of the largest regret in one round. At 0 the range is learnt, and the weights do not
        depend on the scale of the losses.
    """

    def __init__(self, d: int, *, initial_range: float = 0) -> None:
        d, initial_range = checks.count(d, "d"), checks.positive(initial_range, "initial_range", or_zero=True)
        super().__init__(BOARule(d, initial_range), d=d, initial_range=initial_range)


class FixedShare(Learner):
    """Exponential weights that can follow a best expert that changes (Herbster and Warmuth, 1998).

    Parameters
    ----------
    d : int
        The number of experts.
    rate : float
        The constant rate η.
    share : float
        The fraction of all weight that is spread evenly after each round. About k/T suits k switches in
        T rounds.
    """

    _rule: FixedShareRule

    def __init__(self, d: int, *, rate: float, share: float) -> None:
        d, rate, share = checks.count(d, "d"), checks.positive(rate, "rate"), checks.fraction(share, "share")
        super().__init__(FixedShareRule(d, rate, share), d=d, rate=rate, share=share)

    def switching_bound(self, switches: int) -> float:
        """A proven bound on the regret so far against any sequence of experts with at most that many switches.

        With no switch this is ``bound``.
        """
        bound = self._rule.switching_bound(self._memory, checks.count(switches, "switches", least=0))
        return rounded_up(bound, self._memory["ledger"])
