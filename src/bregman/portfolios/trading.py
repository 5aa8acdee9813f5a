"""From the weights that a learner wants to those that can be held: within limits, through halts, and in a band."""

from collections.abc import Callable

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, Halfspaces, Simplex, project
from bregman.domains.polyhedra import Polyhedron
from bregman.errors import InputError, NumericalError
from bregman.portfolios.market import Days, Flags

_ROUNDING = 1e-9


class Limits:
    """A domain's limits, for days on which only the ``free`` assets can be traded."""

    def __init__(self, domain: Domain) -> None:
        self.lower, self.upper = domain.lower, domain.upper
        self.rows, self.levels = np.empty((0, domain.d)), np.empty(0)
        if isinstance(domain, Polyhedron):
            (A, b), (C, levels) = domain.equations, domain.inequalities
            own = np.ptp(A, axis=1) > 0  # The sum of all weights is kept anyway.
            self.rows, self.levels = np.vstack([C, A[own], -A[own]]), np.hstack([levels, b[own], -b[own]])

    def hold(self, weights: Array, free: Flags) -> bool:
        """Whether trading the free assets is not needed to meet a limit."""
        outside = (weights < self.lower - _ROUNDING) | (weights > self.upper + _ROUNDING)
        if (outside & free).any():
            return False
        return (
            not len(self.levels)
            or not (self.rows @ weights > self.levels + _ROUNDING)[self._movable(free)].any()
        )

    def spread(self, wanted: Array, free: Flags, fixed: Array) -> Array | None:
        """What ``fixed`` leaves, shared among the free assets as in ``wanted``. None if no limits allow it."""
        weights, kept = np.where(free, 0.0, fixed), wanted[free]
        if not free.any() or (spare := 1 - weights.sum()) <= 0:
            return weights
        shares = kept / kept.sum() if kept.sum() > 1e-300 else np.full(len(kept), 1 / len(kept))
        room = (self.levels - self.rows @ weights) / spare
        weights[free] = spare * shares
        if self.hold(weights, free):
            return weights
        try:
            region: Domain = Simplex(
                len(kept), lower=self.lower[free] / spare, upper=self.upper[free] / spare
            )
            if (movable := self._movable(free)).any():
                region &= Halfspaces(self.rows[movable][:, free], room[movable])
        except InputError:
            return None
        weights[free] = spare * project(shares, region)
        return weights

    def among(self, wanted: Array, held: Flags, when: Callable[[], str]) -> Array:
        """``wanted``, if only some assets can be ``held`` at all."""
        if held.all():
            return wanted
        if (weights := self.spread(wanted, held, np.zeros(len(wanted)))) is None:
            raise InputError(
                f"{when()}: only {held.sum()} of the assets can be held, and their weight limits allow no "
                "total of 1. Widen the limits, or add a column of constant prices as cash."
            )
        return weights

    def _movable(self, free: Flags) -> Flags:
        return np.asarray(self.rows[:, free].any(axis=1))


def follow(
    wanted: Array,
    growth: Array,
    days: Days,
    holdings: Array,
    limits: Limits,
    band: float,
    place: Callable[[int], str],
) -> tuple[Array, Array]:
    """The weights that are held, and their growth, where ``wanted`` would have had ``growth``.

    Both kinds of weights have one more row than there are days, for the coming day. A halted asset keeps its
    holding, and nothing is traded until some weight is ``band`` from where it is wanted or breaks a limit.
    """
    weights, growth = wanted.copy(), growth.copy()
    for t, held in enumerate(np.vstack([days.tradable, days.listed])):
        free, weight = held, wanted[t]
        if days.halted is not None and days.halted[t].any():
            free = held & ~days.halted[t]
            spread = limits.spread(weight, free, holdings * held)
            weight = spread if spread is not None else holdings if holdings.any() else weight
        close = band and holdings.any() and np.abs(weight - holdings).max() < band
        weights[t] = (
            holdings if close and not holdings[~held].any() and limits.hold(holdings, free) else weight
        )
        if t < len(growth) and days.open[t] and weights[t].any():
            if (weights[t] != wanted[t]).any():
                growth[t] = weights[t] @ days.relatives[t]
            if not growth[t] > 0:
                raise ruin(place(t))
            holdings = weights[t] * days.relatives[t] * (1.0 / growth[t])
    return weights, growth


def ruin(when: str) -> NumericalError:
    """The error for a day that leaves nothing."""
    return NumericalError(
        f"{when}: the portfolio loses all its wealth, so it cannot go on. If a price of 0 stands for an unknown "
        "one, leave it empty."
    )
