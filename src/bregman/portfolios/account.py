"""A portfolio that goes on from day to day, and the backtest that is one run of it."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks, migrations
from bregman.errors import InputError
from bregman.learners import Learner
from bregman.portfolios import saving, summary
from bregman.portfolios.market import Quotes
from bregman.portfolios.result import PortfolioResult
from bregman.portfolios.run import Memory, advance, replayed
from bregman.portfolios.settings import PortfolioSettings
from bregman.rates import Rate
from bregman.state.opening import StateKind, contradiction
from bregman.tables.columns import fold, listing
from bregman.tables.table import Table, is_table

if TYPE_CHECKING:
    import polars as pl

    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved
    from bregman.tables.frames import FrameT

    # These give a Polars frame back.
    Prices = pl.LazyFrame | np.ndarray[Any, Any] | Mapping[Any, Any] | Sequence[Any] | Table

# How to declare the values as prices and as relatives.
_ADVICE = "leave out relatives=True", "pass relatives=True"
_FILE_ADVICE = "leave out --relatives", "pass --relatives"
# What `bregman inspect` shows of a run's figures.
_SHOWN = ("days", "wealth", "mean_turnover", "max_drawdown", "regret", "bound", "linearized", "next_weights")


def portfolio(
    prices: "FrameT | Prices",
    *,
    method: str | Learner = "eg",
    rate: Rate | float | None = None,
    fee: float = 0.0,
    relatives: bool = False,
    min_weight: float = 0.0,
    max_weight: float = 1.0,
    time: str | None = None,
    date_format: str | None = None,
    assets: Sequence[str] | None = None,
    hold_gaps: bool | None = None,
    band: float = 0.0,
    accept_jump: bool = False,
) -> "PortfolioResult[FrameT]":
    """Backtest a portfolio that is rebalanced at each close, knowing only the prices up to then.

    Parameters
    ----------
    prices : array or data frame of shape (days, assets)
        Closing prices. A frame's time column, or its index of dates, puts the rows in order. Of a download
        with open, high, low and close, the adjusted close or else the close is used.
    method : str or Learner
        "eg" (exponentiated gradient), "ons" (lazy Online Newton Step), "ogd" (projected gradient descent),
        "uniform", or any learner on a simplex or a part of one, of which a copy is used.
    rate : float or rate object, optional
        For "eg", by default 0.05, and for "ogd", by default ``AdaGrad()``.
    fee : float
        The share of each purchase and each sale that is lost. The first purchase is free.
    relatives : bool
        The table holds each day's price divided by the one before.
    min_weight, max_weight : float
        Limits on each weight. For limits by asset or by sector, give a learner on such a domain.
    assets : sequence of str, optional
        The columns to trade, or the tickers of a download. By default, every column of numbers.
    hold_gaps : bool, optional
        By default an asset without a price is kept, and not traded until it has one again. True goes on
        trading it at its last price, and False sells it at that price.
    band : float
        Trade only when some weight is at least this far from the method's, or breaks a limit.
    time : str, optional
        The time column, if it is not found by its dates, or by a name such as time or date.
    date_format : str, optional
        How its dates are written, as for ``strptime``, where that is in doubt.
    accept_jump : bool
        Take a time that lies far from the others, as a mistyped year does.

    Returns
    -------
    PortfolioResult
        ``wealth`` starts at 1 and has an entry for each row of prices. ``weights[t]`` is chosen at the close
        of row t and earns the move to row t + 1, or row t of relatives. ``next_weights`` is for tomorrow.

    Examples
    --------
    >>> portfolio({"A": [1, 2, 2], "B": [1, 1, 3]}, method="uniform").wealth
    array([1. , 1.5, 3. ])
    """
    account = Portfolio(
        method=method,
        rate=rate,
        fee=fee,
        relatives=relatives,
        min_weight=min_weight,
        max_weight=max_weight,
        assets=assets,
        hold_gaps=hold_gaps,
        band=band,
    )
    return account.run(prices, time=time, date_format=date_format, accept_jump=accept_jump)


class Portfolio:
    """A portfolio with state, as ``bregman portfolio --state`` keeps it.

    Its first table fixes the assets. It remembers recent rows, and a later value for a cell replaces the earlier
    one. A call that raises leaves it as it was.

    Parameters
    ----------
    method, rate
        How to choose the weights, as for `portfolio`.
    fee, min_weight, max_weight, hold_gaps, band
        How to trade, as for `portfolio`.
    relatives, assets
        How to read the tables, as for `portfolio`.
    """

    def __init__(
        self,
        *,
        method: str | Learner = "eg",
        rate: Rate | float | None = None,
        fee: float = 0.0,
        relatives: bool = False,
        min_weight: float = 0.0,
        max_weight: float = 1.0,
        assets: Sequence[str] | None = None,
        hold_gaps: bool | None = None,
        band: float = 0.0,
    ) -> None:
        settings = PortfolioSettings.checked(method, rate, fee, relatives, min_weight, max_weight)
        self._settings = settings.trading(hold_gaps, band).holding(assets)
        self._memory = Memory(None, copy.deepcopy(method) if isinstance(method, Learner) else None)

    def run(
        self,
        prices: "FrameT | Prices",
        *,
        time: str | None = None,
        date_format: str | None = None,
        accept_jump: bool = False,
    ) -> "PortfolioResult[FrameT]":
        """Go on through the days of ``prices``. A day that comes again is booked again only if it has changed.

        Parameters
        ----------
        prices : array or data frame of shape (days, assets)
            Closing prices, as for ``portfolio``.
        time : str, optional
            The time column, if it is not found by its dates or its name. It is kept for later runs.
        date_format : str, optional
            How the dates are written, as for ``strptime``, where that is in doubt. It is kept too.
        accept_jump : bool
            Take a time that lies far from the others, or a corrected price that looks like a split.

        Returns
        -------
        PortfolioResult
            The days that this run booked, with wealth counted from the portfolio's first day.
        """
        settings = self._settings.reading(time, date_format)
        quotes = self._quotes(prices, settings) if is_table(prices) else _array_quotes(prices, settings)
        quotes.check(settings.relatives, _FILE_ADVICE if isinstance(prices, Table) else _ADVICE)
        record, self._memory = advance(self._memory, quotes, settings, accept_jump)
        self._settings = settings
        return PortfolioResult(record)

    def save(self, path: "PathLike") -> None:
        """Write the portfolio to a file that ``bregman.load`` reads.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        """
        from bregman.state import archive

        if self._memory.state is None:
            raise InputError("This portfolio has seen no prices, so there is nothing to save. Run it first.")
        archive.write(path, self.__getstate__())

    def _quotes(self, prices: Any, settings: PortfolioSettings) -> Quotes:
        from bregman.portfolios.frames import PriceColumns, to_quotes

        given = PriceColumns(settings.time, settings.date_format, settings.assets, settings.relatives)
        if state := self._memory.state:
            given = replace(
                given, known=state.assets, left_out=state.left_out, usual_format=state.usual_format
            )
        return to_quotes(prices, replace(given, timed=self._memory.rows is not None))

    def __getstate__(self) -> "Saved":
        return saving.to_saved(self._settings, self._memory)

    def __setstate__(self, state: object) -> None:
        self._settings, self._memory = saving.from_saved(migrations.unpickled("portfolio", self, state))

    @classmethod
    def _restore(cls, saved: "Saved") -> "Portfolio":
        restored = cls()
        restored._settings, restored._memory = saving.from_saved(saved)
        return restored

    def _describe(self) -> dict[str, Any]:
        figures, rows = (
            summary.figures(PortfolioResult(replayed(self._memory, self._settings))),
            self._memory.rows,
        )
        return {
            **self._settings._asdict(),
            "last_time": rows.last_time if rows else None,
            **{name: figures[name] for name in _SHOWN},
        }

    def _confirm(self, given: dict[str, Any], source: str) -> None:
        for name, value in given.items():
            if name == "assets" and (state := self._memory.state):
                if set(map(fold, value)) != set(map(fold, state.assets)):
                    raise contradiction(source, name, listing(value), listing(state.assets), "--asset")
                # Naming the very assets that were found contradicts nothing, and lets a file have others.
                self._settings = self._settings.holding(value)
            elif value != (kept := getattr(self._settings, name)):
                flag = "--sell-gaps" if (name, value) == ("hold_gaps", False) else None
                raise contradiction(source, name, value, kept, flag)


STATE_KIND = StateKind("portfolio", Portfolio._restore, Portfolio._describe, Portfolio, Portfolio._confirm)


def _array_quotes(prices: Any, settings: PortfolioSettings) -> Quotes:
    for option in ("time", "assets"):
        if (value := getattr(settings, option)) is not None:
            raise InputError(
                f"{option}={value!r} names a column, but an array has no names. Pass a data frame."
            )
    values = checks.floats(prices, "prices")
    if values.ndim != 2:
        raise InputError(
            f"prices needs a row for each day and a column for each asset, but its shape is {values.shape}."
        )
    return Quotes(values)
