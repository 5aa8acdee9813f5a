"""Telling whole numbers that count rows or time from whole numbers that are prices."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.tables import numbers
from bregman.tables.labels import SERIAL_DATES

# The first second of 2000, as Unix counts it.
_UNIX = 946_684_800


def may_be_years(values: Array) -> NDArray[np.bool_]:
    """Which of these numbers could be a year."""
    return np.asarray((values >= 1900) & (values <= 2100) & (values == np.floor(values)))


def holds_years(values: Array) -> bool:
    """Whether these numbers are years that stay, or move one way a year at a time."""
    if len(values) < 3 or not may_be_years(values).all():
        return False
    return set(np.diff(values if values[0] < values[-1] else values[::-1]).tolist()) <= {0, 1}


def counts_time(column: pl.Series) -> bool:
    """Whether ``column`` moves one way in small whole steps. Where a calendar has such numbers, few will do."""
    if len(column) < 2 or not (column.dtype.is_numeric() or numbers.is_text(column)):
        return False
    digits = column.cast(pl.String) if numbers.is_text(column) else column
    values = digits.cast(pl.Float64, strict=False).to_numpy()
    if not (np.isfinite(values) & (values == np.floor(values))).all():
        return False
    steps = np.diff(values if values[0] < values[-1] else values[::-1])
    low, high, few = values.min(), values.max(), len(values) == 2
    if steps.min() < 0 or low == high:
        return False
    if holds_years(values):
        return True
    if steps.min() == 0:
        return False
    if low >= SERIAL_DATES[0] and high <= SERIAL_DATES[1]:
        # Days with their weekends and holidays, or else the lengths of months, quarters or years.
        periods = (np.abs(steps - days).max() <= 4 for days in (30, 91, 365))
        return bool(steps[0] <= 3 if few else np.median(steps) <= 7 or any(periods))
    if low >= 1900_01 and high <= 2100_12:
        return bool(((values % 100 >= 1) & (values % 100 <= 12)).all())
    return bool(low >= _UNIX or (len(values) >= 20 and np.median(steps) == 1 and steps.max() <= 7))
