"""How much better one forecast was than another, and how sure that is. Everything here takes plain arrays.

Rows are far from independent: series share their shocks, and windows that overlap share their outcomes. So the
evidence is counted in blocks of consecutive windows, each with all its series. Leaving out one block at a time
(the jackknife) gives a standard error, and Student's t for the number of blocks gives the interval.
"""

import math

import numpy as np

from bregman.checks import Array
from bregman.forecasts.rows import Indices, repeats

LEAST_BLOCKS = 4
# Student's t at 0.975, for 4 blocks and up. A table spares every command the import of SciPy.
STUDENT = (3.1824, 2.7764, 2.5706, 2.4469, 2.3646, 2.3060, 2.2622, 2.2281, 2.2010, 2.1788, 2.1604, 2.1448)
# In a geometric mean, no series' loss counts as more than this many times better or worse than the baseline's.
_LARGEST_RATIO = 100.0


def window_blocks(made_at: Array, known_at: Array) -> tuple[Indices, float]:
    """Each window's block, from when it was made and when its last outcome was known.

    Windows made at one moment share a block. A block spans at least as many moments as a window overlaps.
    Neighbouring blocks still share the outcomes at their border, which hides some of the variance. The second
    result is the factor that puts it back, if correlation falls in step with overlap.
    """
    if not len(made_at):
        return np.empty(0, np.int64), 1.0
    moments = np.unique(made_at)
    position = np.searchsorted(moments, made_at)
    # The windows at the end look shorter than they are, so take the longer of the overlaps seen.
    overlap = max(int(np.quantile(np.searchsorted(moments, known_at) - position, 0.9, method="higher")), 1)
    # Few long blocks also allow for shocks that last beyond one window.
    wanted = min(max(math.isqrt(len(moments) // overlap), 5), LEAST_BLOCKS + len(STUDENT) - 1)
    blocks = max(
        min(wanted, len(moments) // (2 * overlap - 1)), min(LEAST_BLOCKS, len(moments) // overlap), 1
    )
    hidden = (overlap - 1 / overlap) / (3 * max(len(moments) / blocks, overlap))
    return position * blocks // len(moments), 1 / (1 - hidden)


def window_heads(series: Indices, made_at: Array) -> Indices:
    """Where each window starts, among rows that are by series and cutoff."""
    return np.flatnonzero(~repeats(series, made_at))


def total_ratio(own: Array, baseline: Array) -> Array:
    """One total loss as a share of another. The series are on the first axis."""
    return ratio(own.sum(axis=0), baseline.sum(axis=0))


def typical_ratio(own: Array, baseline: Array) -> Array:
    """The geometric mean over series of each one's ratio, which a large series cannot dominate."""
    logs = log_ratio(own, baseline)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp(np.nansum(logs, axis=0) / (~np.isnan(logs)).sum(axis=0)))


def log_ratio(own: Array, baseline: Array) -> Array:
    """What one series adds to a geometric mean, or NaN for nothing."""
    return np.asarray(np.log(ratio(own, baseline).clip(1 / _LARGEST_RATIO, _LARGEST_RATIO)))


def ratio(own: Array, baseline: Array) -> Array:
    """``own / baseline``. It is NaN where both are 0, or where a loss is negative, since shares then mislead."""
    with np.errstate(all="ignore"):
        return np.where((own < 0) | (baseline < 0), np.nan, own / baseline)


def gain(own: Array, baseline: Array, inflation: float = 1.0, *, typical: bool = False) -> dict[str, float]:
    """The share of the baseline's loss that was saved, and a 95% interval. Losses are by series and block.

    ``inflation`` multiplies the variance. The interval's ends are NaN if there are too few blocks.
    """
    compare, blocks = typical_ratio if typical else total_ratio, own.shape[1]
    whole, margin = float(compare(own.sum(axis=1), baseline.sum(axis=1))), np.nan
    with np.errstate(all="ignore"):
        if blocks >= LEAST_BLOCKS:
            logs = np.log(compare(_without_each(own), _without_each(baseline)))
            margin = STUDENT[blocks - LEAST_BLOCKS] * math.sqrt(inflation * (blocks - 1) * logs.var())
        low, high = 1 - whole * np.exp([margin, -margin])
    return {"estimate": 1 - whole, "low": float(low), "high": float(high)}


def _without_each(losses: Array) -> Array:
    """Each row's sum without each of its columns. Subtracting would lose the rest beside one wild value."""
    before, after = np.zeros_like(losses), np.zeros_like(losses)
    before[:, 1:], after[:, :-1] = losses[:, :-1].cumsum(axis=1), losses[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return before + after
