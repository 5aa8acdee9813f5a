"""The clock that the series share, and the rule that keeps it moving forwards."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.errors import IncompatibleError
from bregman.forecasts.pooled.state import PooledState

# In a call with more forecasts than this, a backtest's last window is not kept waiting for a later cutoff.
LARGE_CALL = 2_000_000


class PanelClock(NamedTuple):
    """The slots of one call, each of which takes the outcomes that became known since the one before.

    Attributes
    ----------
    times : ndarray
        First the cutoffs of the new rows, of which there are ``cutoffs``. Then the times of any later outcomes
        that the series learn from now, and that wait in the panel's queue.
    limit : float
        Every series learns from the outcomes that are known by then.
    """

    times: Array
    cutoffs: int
    limit: float

    def slots(self, known: np.ndarray) -> np.ndarray:
        """The slot of each outcome."""
        return np.searchsorted(self.times, known)


def limit_of(state: PooledState, cutoffs: Array) -> float:
    """The latest cutoff so far."""
    return float(cutoffs.max(initial=state["clock"][0]))


def lay_out(state: PooledState, cutoffs: Array, later: Array) -> PanelClock:
    """The timeline for some distinct, sorted cutoffs, and for outcomes at ``later`` times."""
    waiting = np.union1d(later, state["queue.times"])
    times = np.append(cutoffs, waiting[waiting > cutoffs.max(initial=-np.inf)])
    return PanelClock(times, len(cutoffs), limit_of(state, cutoffs))


def check_order(state: PooledState, cutoffs: Array, earliest_outcome: float, first_row: str) -> None:
    """Refuse what would not equal one backtest. ``first_row`` says where the earliest cutoff is."""
    latest, used = state["clock"]
    if len(cutoffs) and cutoffs[0] < used:
        raise IncompatibleError(
            f"{first_row}: this forecast is older than outcomes that the state has already learnt from. Under the "
            "method pooled all series share one clock, so send them together, oldest first. To add a series, "
            "leave out its older rows, or start a new state from the whole history."
        )
    if len(cutoffs) and cutoffs[-1] <= latest and earliest_outcome <= latest:
        raise IncompatibleError(
            "This table brings outcomes that were due before the forecasts of an earlier table, and forecasts for "
            "the same moment. Under the method pooled all series share one clock, so pass a day's files in one "
            "call, or send all their outcomes first and their forecasts afterwards."
        )
