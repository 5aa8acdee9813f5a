"""A weighted quantile in linear time."""

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled import kernel
from bregman.compiled.lanes import (
    WIDTH,
    load,
    load_or,
    max_of,
    maximum,
    min_of,
    minimum,
    splat,
    sum_of,
    where,
)


@kernel
def weighted_quantile(times: Array, jumps: Array, rows: NDArray[np.int64], fall: float) -> None:
    """Bring to the front the kink at which the ``jumps``, taken in order of time, have used up ``fall``.

    Each pass keeps the kinks on one side of a guess, so the work is linear in their number.
    """
    m, passes = len(times), 0
    while True:
        lows, highs, sums = splat(np.inf), splat(0.0), splat(0.0)
        for k in range(0, m, WIDTH):
            lows, highs = minimum(load_or(times[:m], k, np.inf), lows), maximum(load(times[:m], k), highs)
            sums += load(jumps[:m], k)
        low, high, passes = min_of(lows), max_of(highs), passes + 1
        if not low < high:
            return
        # Guess as if the jumps were spread evenly, a little late so that the long side goes. Halving is the safeguard.
        share = min(2.0 * fall / sum_of(sums), 0.5) if passes % 3 else 0.5
        guess = low + share * (high - low)
        guess = guess if low <= guess < high else low
        sums = splat(0.0)
        for k in range(0, m, WIDTH):
            sums += where(load(times[:m], k) <= guess, load(jumps[:m], k), 0.0)
        early, kept = sum_of(sums) >= fall, 0
        fall -= 0.0 if early else sum_of(sums)
        for k in range(m):
            time = times[k]
            times[kept], jumps[kept], rows[kept] = time, jumps[k], rows[k]
            kept += (time <= guess) == early
        m = kept
