"""Forecasts that add up. ``stage`` projects each round's, by ``projection``, in the ``geometry`` of their errors.

The modules import SciPy, so they are imported only where there is a hierarchy.
"""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.forecasts.rows import Indices


class Recent(NamedTuple):
    """What a state keeps, by series and time: the outcome as it was given, and its last unreconciled prediction."""

    times: Array = np.empty(0)
    outcomes: Array = np.empty((0, 0))
    predictions: Array = np.empty((0, 0))

    def keep_series(self, indices: Indices) -> "Recent":
        """With only these series, in order."""
        own = indices[indices < len(self.outcomes)]
        return Recent(self.times, self.outcomes[own], self.predictions[own])

    def until(self, time: float) -> "Recent":
        """Without later times."""
        return Recent(*(each[..., self.times <= time] for each in self))
