"""Refuse a day whose forecasts are all in another unit, as only the history can show."""

import numpy as np

from bregman.errors import InputError
from bregman.forecasts.rows import Rows

# The forecasts must be so many times beyond all of so many outcomes, in every one of so many sampled rows.
_TIMES, _LEAST_OUTCOMES, _SAMPLE = 30, 5, 16


def refuse_other_unit(kept: Rows, count: int) -> None:
    """The last ``count`` rows of the history are about to be issued."""
    fresh = len(kept) - count + np.flatnonzero(np.isnan(kept.y[len(kept) - count :]))
    sides = set()
    for row in fresh[:: len(fresh) // _SAMPLE + 1]:
        outcomes, sizes = np.abs(kept.y[kept.series == kept.series[row]]), np.abs(kept.X[row])
        outcomes, sizes = outcomes[outcomes >= 0], sizes[sizes >= 0]
        if len(outcomes) >= _LEAST_OUTCOMES and outcomes.any() and len(sizes):
            if sizes.min() > _TIMES * outcomes.max():
                sides.add("larger")
            # Forecasts of a closed day are small too, but they do not agree on their size.
            elif sizes.max() < min(outcomes.min() / _TIMES, 2 * sizes.min()):
                sides.add("smaller")
            else:
                return
    if len(sides) == 1:
        raise InputError(
            f"The new forecasts are all over {_TIMES} times {sides.pop()} than every recent outcome of their series. "
            "Put them in the outcomes' unit, or insist with accept_jump=True (--accept-jump)."
        )
