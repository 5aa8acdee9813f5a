"""Wealth under proportional fees."""

from typing import NamedTuple

import numpy as np

from bregman import checks
from bregman.checks import Array
from bregman.compiled import kernel
from bregman.compiled.lanes import WIDTH, load, splat, store, sum_of
from bregman.portfolios.market import Days, Flags


class Trades(NamedTuple):
    """Each day's turnover and growth after the fee, and the holdings that the last day's prices leave."""

    turnover: Array
    growth: Array
    holdings: Array


def trade(weights: Array, days: Days, gross: Array, holdings: Array, fee: float) -> Trades:
    """Rebalance each day from the holdings h to the weights b, which then earn ``gross`` = ⟨b, x⟩.

    The day's growth is ⟨b, x⟩ − fee·Σ|b − h|. The first purchase, from holdings of zero, is free.
    """
    turnover, holdings = np.zeros(len(gross)), holdings.copy()
    inputs = checks.readonly(weights), checks.readonly(days.relatives), checks.readonly(gross)
    _turn_over(*inputs, days.open, holdings, turnover)
    return Trades(turnover, np.maximum(gross - fee * turnover, 0.0), holdings)


@kernel
def _turn_over(
    weights: Array, relatives: Array, gross: Array, opened: Flags, holdings: Array, turnover: Array
) -> None:
    for t in range(len(gross)):
        if not opened[t]:
            continue
        traded, invested = splat(0.0), splat(0.0)
        for i in range(0, len(holdings), WIDTH):
            wanted, held = load(weights[t], i), load(holdings, i)
            traded += abs(wanted - held)
            invested += abs(held)
            store(holdings, i, wanted * load(relatives[t], i) * (1.0 / gross[t]))
        turnover[t] = sum_of(traded) if sum_of(invested) > 0.0 else 0.0


def compound(start: Array | float, growth: Array) -> Array:
    """``start``, and its value after each row of ``growth``."""
    return np.cumprod(np.concatenate([np.asarray(start)[None], growth]), axis=0)
