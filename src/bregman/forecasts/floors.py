"""The least that may be issued: ``minimum``, or 0 while a series' outcomes and a row's forecasts are not negative."""

import numpy as np

from bregman.checks import Array
from bregman.forecasts.rows import Flags, in_blocks
from bregman.forecasts.schedule import Schedule


def negative_since(schedule: Schedule, among: Flags | bool = True) -> Array:
    """When each series' first negative outcome became known, in the state or ``among`` the rows."""
    since, rows = schedule.series.negative.copy(), np.flatnonzero((schedule.rows.y < 0) & among)
    np.minimum.at(since, schedule.rows.series[rows], schedule.known_at[rows])
    return since


def floors(schedule: Schedule) -> Array:
    """Each row's floor, which is -inf if it has none."""
    rows, minimum = schedule.rows, schedule.options.minimum
    if minimum is not None:
        return np.full(len(rows), minimum)
    since, least = negative_since(schedule), np.zeros(len(rows))
    if (since < np.inf).any():
        least[rows.made >= since[rows.series]] = -np.inf

    def look(block: slice) -> None:
        for output in range(len(schedule.options.loss_parts())):
            if (negative := schedule.read(output, block) < 0).any():
                least[block][negative.any(axis=1)] = -np.inf

    schedule.prepare_reading()
    in_blocks(look, len(rows))
    return least


def floored(schedule: Schedule, values: Array) -> Array:
    """``values``, whose last axis is the row, raised to their floors."""
    options = schedule.options
    # A mix of forecasts that are not negative is not negative either.
    if options.minimum is None and not (options.corrects and (values < 0).any()):
        return values
    return np.maximum(values, floors(schedule))
