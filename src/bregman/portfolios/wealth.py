"""Wealth under proportional fees."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array


class Trades(NamedTuple):
    """Each day's turnover and growth after the fee, and the holdings that the last day's prices leave."""

    turnover: Array
    growth: Array
    holdings: Array


def trade(weights: Array, relatives: Array, gross: Array, holdings: Array, fee: float) -> Trades:
    """Rebalance each day from the holdings h to the weights b, which then earn ``gross`` = ⟨b, x⟩.

    The day's growth is ⟨b, x⟩ − fee·Σ|b − h|. The first purchase, from holdings of zero, is free.
    """
    moves = np.empty((len(weights) + 1, len(holdings)))
    moves[0] = holdings
    np.multiply(weights, relatives, out=moves[1:])
    moves[1:] /= gross[:, None]
    invested = np.einsum("ti->t", moves[:-1]) != 0
    moves[:-1] -= weights
    turnover = np.einsum("ti->t", np.abs(moves[:-1], out=moves[:-1])) * invested
    return Trades(turnover, np.maximum(gross - fee * turnover, 0.0), moves[-1].copy())


def compound(start: Array | float, growth: Array) -> Array:
    """``start``, and its value after each row of ``growth``."""
    return np.cumprod(np.concatenate([np.asarray(start)[None], growth]), axis=0)
