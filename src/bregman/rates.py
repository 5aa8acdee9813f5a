"""Learning rates: how the step size η changes from round to round."""

import math
from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.compiled import jit_struct
from bregman.errors import InputError
from bregman.frozen import Frozen

CONSTANT, INVERSE_SQRT, ADAGRAD, ADAHEDGE = range(4)


@jit_struct
class Schedule(NamedTuple):
    """Every rate, for compiled code. An adaptive one is infinite until it has seen something."""

    kind: int
    scale: float

    def rate(self, t: float, root: float, gap: float) -> float:
        """η for round ``t``, counted from 1, given √Σ‖g‖² and the sum of the stability terms δ."""
        if self.kind == CONSTANT:
            return self.scale
        divisor = math.sqrt(t) if self.kind == INVERSE_SQRT else root if self.kind == ADAGRAD else gap
        return self.scale / divisor if divisor > 0.0 else np.inf


class Rate(Frozen):
    """A rate that changes. A plain number is a rate that does not."""


class InverseSqrt(Rate):
    """η = c/√t in round t.

    Parameters
    ----------
    c : float
        The rate of the first round.
    """

    c: float

    def __init__(self, c: float) -> None:
        super().__init__(c=checks.positive(c, "c"))


class AdaGrad(Rate):
    """η = c/√Σ‖g‖², which makes the decisions independent of the scale of the losses.

    Plain OMD counts the current gradient in the sum, as Duchi, Hazan and Singer (2011) do. FTRL and
    stabilized OMD count the earlier ones.

    Parameters
    ----------
    c : float, optional
        By default the value that suits the domain's size, or 1 if that is infinite.
    diagonal : bool
        Give each coordinate its own rate. This is for plain Euclidean OMD.
    """

    c: float | None
    diagonal: bool

    def __init__(self, c: float | None = None, *, diagonal: bool = False) -> None:
        super().__init__(c=None if c is None else checks.positive(c, "c"), diagonal=bool(diagonal))


class AdaHedge(Rate):
    """η = ln(d)/Σδ, where δ is what each round cost beyond the mix loss (de Rooij et al., 2014).

    It is for entropy on a plain simplex, and has nothing to tune.
    """

    def __init__(self) -> None:
        super().__init__()


class StronglyConvex(Rate):
    """η = 1/(λt) in round t, for losses that are λ-strongly convex. The regret then grows as ln T.

    It is for the Euclidean geometry. ``run`` gives a bound only if its ``l2`` is at least ``lam``, while
    ``update`` and ``observe`` take your word for the losses.

    Parameters
    ----------
    lam : float
        λ, the least curvature of each loss.
    """

    lam: float

    def __init__(self, lam: float) -> None:
        super().__init__(lam=checks.positive(lam, "lam"))


def checked_rate(rate: object) -> Rate | float:
    """Return ``rate``, if it is a positive number or a ``Rate``."""
    if isinstance(rate, type | str):
        raise InputError(f"rate must be a number, or an object such as InverseSqrt(1.0), not {rate!r}.")
    return rate if isinstance(rate, Rate) else checks.positive(rate, "rate")


def schedule(rate: Rate | float, natural: float) -> Schedule:
    """The compiled form of ``rate``. An adaptive rate with no scale of its own takes ``natural``, if that is usable."""
    natural = natural if 0 < natural < np.inf else 1.0
    if isinstance(rate, InverseSqrt):
        return Schedule(INVERSE_SQRT, rate.c)
    if isinstance(rate, AdaGrad):
        return Schedule(ADAGRAD, rate.c or natural)
    if isinstance(rate, Rate):
        return Schedule(ADAHEDGE, natural)
    return Schedule(CONSTANT, rate)
