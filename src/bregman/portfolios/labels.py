"""Warnings where row labels that are not read as the time show that the prices are out of order."""

from typing import Any

import polars as pl

from bregman.portfolios.diagnostics import warn
from bregman.tables.labels import order_warnings, series_warnings


def warn_of_series(prices: Any, has_time: bool) -> None:
    """Warn if a mapping holds pandas series that do not line up."""
    for sentence in series_warnings(prices, has_time):
        warn(sentence)


def warn_of_order(prices: Any, columns: list[pl.Series]) -> None:
    """Warn if a table without a time has an index that goes back."""
    for sentence in order_warnings(prices, columns):
        warn(sentence)
