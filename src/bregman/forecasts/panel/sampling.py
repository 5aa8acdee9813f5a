"""A few rows to judge a large table by."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.forecasts.rows import ranges, repeats


def some_series(count: int, series: NDArray[Any] | None, most: int) -> NDArray[np.int64]:
    """All ``count`` rows if they are at ``most`` so many or one series, or else those of a few whole series."""
    if count <= most or series is None:
        return np.arange(count)
    some = series[np.linspace(0, count - 1, min(50, most // 8)).astype(np.int64)]
    first = ~repeats(series)
    if 4 * np.count_nonzero(first) < count:
        # Where a series' rows lie together, it is enough to look at the first of them.
        starts = np.flatnonzero(first)
        chosen = np.isin(series[starts], some)
        return ranges(starts[chosen], np.diff(starts, append=count)[chosen])
    return np.flatnonzero(
        np.isin(series, some, kind="table" if 0 <= series.min() <= series.max() < count else None)
    )


def spread_rows(count: int, series: NDArray[Any] | None, most: int) -> NDArray[np.int64]:
    """At ``most`` so many rows, spread evenly over a few whole series."""
    if series is None:
        return np.linspace(0, count - 1, min(most, count)).astype(np.int64)
    rows = some_series(count, series, most)
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)]
