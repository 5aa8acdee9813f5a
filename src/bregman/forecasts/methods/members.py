"""The rules inside "auto" that exist nowhere else. Neither has units, and a sleeper's weight does not move."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable, vectors
from bregman.compiled.lanes import (
    WIDTH,
    load,
    load_or,
    maximum,
    min_of,
    minimum,
    same_length,
    splat,
    sqrt,
    store,
    sum_of,
    where,
)
from bregman.compiled.status import OK, OVERFLOW
from bregman.learners.mlpoly import TIE
from bregman.learners.state import Record, Ref
from bregman.losses import LossStruct

# Weights stay within 2 to this power of 1, the weight of a newcomer, so they need no normalizing.
_STEEPEST = 300.0


class HedgeScalars(Record):
    variance: float
    """V."""
    unit: float
    """The unit of regret, which the first round with a slope sets so that squares stay in range."""


@jit_struct
class DiscountedHedge(NamedTuple):
    """Weights ∝ exp(sharpness·R/σ)/σ, where R is the fading regret against a forecaster and σ its spread.

    σ² = S + V, with S the fading sum of that forecaster's squared regrets and V that of the round's mean. Where
    ML-Poly drops a forecaster as soon as R < 0, this waits until the lead stands out from the noise.
    """

    forgetting: float
    sharpness: float
    totals: Ref[HedgeScalars]
    unnormalized: Array
    regret: Array
    squares: Array

    def learn(self, x: Array, count: float, p: float, slope: float, tie: float) -> int:
        """Book the regrets slope·(p − x), in which differences up to ``tie`` count as none."""
        unnormalized, regrets, squares = self.unnormalized, self.regret, self.squares
        same_length(x, (unnormalized, regrets, squares))
        if self.totals[0].unit == 0.0 and abs(slope) * tie > 1e-300:
            self.totals[0].unit = TIE / (abs(slope) * tie)
        sizes, slope = splat(0.0), slope * self.totals[0].unit
        for i in range(0, len(x), WIDTH):
            gaps = p - load_or(x, i, p)
            r = where(abs(gaps) > tie, slope * gaps, 0.0)
            store(unnormalized, i, r)
            sizes += r * r
        size = sum_of(sizes) / count
        # Nothing fades while nothing is learnt, or a long quiet spell would end in underflow.
        kept = self.forgetting if size > 0.0 else 1.0
        variance = self.totals[0].variance = kept * kept * self.totals[0].variance + size

        steepness, spread = self.sharpness * vectors.LOG2_E, np.sqrt(variance + 1e-300)
        for i in range(0, len(x), WIDTH):
            r = load(unnormalized, i)
            total, square = kept * load(regrets, i) + r, kept * kept * load(squares, i) + r * r
            rate = 1.0 / sqrt(square + variance + 1e-300)
            store(regrets, i, total)
            store(squares, i, square)
            exponent = minimum(maximum(steepness * total * rate, -_STEEPEST), _STEEPEST)
            store(unnormalized, i, spread * rate * vectors.exp2(exponent))
        return OK if variance < np.inf else OVERFLOW


@jitable
def _losses(x: Array, y: float, loss: LossStruct, squared: bool, tie: float, out: Array) -> float:
    """Write each forecast's loss, and return their sum. One within ``tie`` of the outcome counts as a hit.

    The usual loss, ``squared``, is worth doing eight at a time.
    """
    if squared:
        totals = splat(0.0)
        for i in range(0, len(x), WIDTH):
            errors = load_or(x, i, y) - y
            squares = where(abs(errors) > tie, errors * errors, 0.0)
            store(out, i, squares)
            totals += squares
        return sum_of(totals)
    total = 0.0
    for i in range(len(x)):
        out[i] = 0.0 if np.isnan(x[i]) else max(loss.value(x[i] if abs(x[i] - y) > tie else y, y), 0.0)
        total += out[i]
    return total


@jit_struct
class LossPenalty(NamedTuple):
    """For up to eight members: the recent geometric mean of (its loss + the mix's loss), to the power -4.

    Between close members this hardly matters. But one that is orders of magnitude worse is gone in a few rounds,
    where discounted Hedge alone would let it fade like 1/t. The mean fades by 7/8 a round, so square roots do.
    """

    squared: bool
    unnormalized: Array
    scratch: Array

    def learn(self, x: Array, p: float, y: float, loss: LossStruct, tie: float) -> None:
        total = _losses(x, y, loss, self.squared, tie, self.scratch)
        if 0.0 < total < np.inf:
            # The floor keeps rounding errors from deciding between members that all but hit.
            costs = load_or(self.scratch, 0, np.inf) + (max(loss.value(p, y), 0.0) + 1e-10 * total)
            old = load_or(self.unnormalized, 0, 1.0)
            store(self.unnormalized, 0, old / sqrt(sqrt(sqrt(old))) * sqrt(min_of(costs) / costs))


@jit_struct
class InverseLossWeights(NamedTuple):
    """Weights that fall with the fourth power of recent loss, each round's taken relative to its mean.

    Unlike the rules that follow gradients, this needs few rounds to find the good ones among many forecasters.
    ``surplus`` is the fading sum of relative losses less 1, and ``span`` that of the 1s.
    """

    squared: bool
    forgetting: float
    span: Array
    unnormalized: Array
    surplus: Array

    def learn(self, x: Array, count: float, y: float, loss: LossStruct, tie: float) -> None:
        same_length(x, (self.unnormalized, self.surplus))
        unnormalized, total = self.unnormalized, _losses(x, y, loss, self.squared, tie, self.unnormalized)
        span = self.span[0] = self.forgetting * self.span[0] + 1.0
        unit, telling = count / total, 1.0 if 0.0 < total < np.inf else 0.0
        for i in range(0, len(x), WIDTH):
            values = load(x, i)
            relative = where(
                (values == values) & (splat(telling) > 0.0), unit * load(unnormalized, i) - 1.0, 0.0
            )
            surplus = self.forgetting * load(self.surplus, i) + relative
            # The floor keeps a few exact hits from taking all the weight for good.
            inverse = 1.001 * span / (surplus + 1.001 * span)
            store(self.surplus, i, surplus)
            store(unnormalized, i, (inverse * inverse) * (inverse * inverse))
