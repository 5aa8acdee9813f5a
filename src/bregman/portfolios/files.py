"""Reading a file of prices as a portfolio needs it."""

from typing import Any

from bregman.io.atomic import PathLike
from bregman.io.read import read_table
from bregman.portfolios.account import Portfolio
from bregman.tables.columns import TIME_NAMES
from bregman.tables.table import Table


def read_prices(
    path: PathLike, account: Portfolio, time: str | None, date_format: str | None, **options: Any
) -> Table:
    """The table for ``account.run``. The ``options`` are those of `read_table`."""
    settings = account._settings.reading(time, date_format)
    if settings.time:
        return read_table(path, text=[settings.time], **options)
    # A column that is only named like the time may be a ticker, whose prices must be read like the others.
    # But as a number, the month 2024.10 would lose its last digit.
    pointed = (settings.date_format or "").count(".") == 1
    return read_table(path, text=TIME_NAMES if pointed else (), first_as_text=pointed, **options)
