"""A portfolio that goes on from day to day, and the backtest that is one run of it."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import checks, migrations
from bregman.errors import IncompatibleError, InputError, NumericalError
from bregman.learners import Learner
from bregman.portfolios import diagnostics, market, methods, wealth
from bregman.portfolios.market import Quotes
from bregman.portfolios.result import PortfolioResult
from bregman.portfolios.settings import PortfolioSettings
from bregman.portfolios.state import PortfolioState, RunRecord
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
    hold_gaps: bool = False,
) -> "PortfolioResult[FrameT]":
    """Backtest a portfolio that is rebalanced at each close, knowing only the prices up to then.

    Parameters
    ----------
    prices : array or data frame of shape (days, assets)
        Closing prices. A missing one means that the asset cannot be held over the next day: it is sold at
        its last price. A frame's time column, or its index of dates, puts the rows in order. Of a download
        with open, high, low and close, the adjusted close or else the close is used.
    method : str or Learner
        "eg" (exponentiated gradient), "ons" (lazy Online Newton Step), "ogd" (projected gradient descent),
        "uniform", or any learner on a simplex, of which a copy is used.
    rate : float or rate object, optional
        For "eg", by default 0.05, and for "ogd", by default ``AdaGrad()``.
    fee : float
        The share of each purchase and each sale that is lost. The first purchase is free.
    relatives : bool
        The table holds each day's price divided by the one before.
    min_weight, max_weight : float
        Limits on each weight. For limits by asset, give a learner on a ``Simplex`` with limits.
    assets : sequence of str, optional
        The columns to trade, or the tickers of a download. By default, every column of numbers.
    hold_gaps : bool
        Hold an asset through days without a price, valued at its last one, rather than sell it.
    time : str, optional
        The time column, if it is not found by its dates, or by a name such as time or date.
    date_format : str, optional
        How its dates are written, as for ``strptime``, where that is in doubt.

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
    )
    return account.run(prices, time=time, date_format=date_format)


class Portfolio:
    """A portfolio with state, as ``bregman portfolio --state`` keeps it.

    Its first table fixes the assets. A call that raises leaves it as it was.

    Parameters
    ----------
    method : str or Learner
        "eg" (exponentiated gradient), "ons" (lazy Online Newton Step), "ogd" (projected gradient descent),
        "uniform", or any learner on a simplex, of which a copy is used.
    rate : float or rate object, optional
        For "eg", by default 0.05, and for "ogd", by default ``AdaGrad()``.
    fee : float
        The share of each purchase and each sale that is lost. The first purchase is free.
    relatives : bool
        The table holds each day's price divided by the one before.
    min_weight, max_weight : float
        Limits on each weight. For limits by asset, give a learner on a ``Simplex`` with limits.
    assets : sequence of str, optional
        The columns to trade, or the tickers of a download. By default, every column of numbers.
    hold_gaps : bool
        Hold an asset through days without a price, valued at its last one, rather than sell it.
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
        hold_gaps: bool = False,
    ) -> None:
        settings = PortfolioSettings.checked(method, rate, fee, relatives, min_weight, max_weight)
        self._settings = settings.holding(assets, hold_gaps)
        self._learner = copy.deepcopy(method) if isinstance(method, Learner) else None
        self._state: PortfolioState | None = None

    def run(
        self, prices: "FrameT | Prices", *, time: str | None = None, date_format: str | None = None
    ) -> "PortfolioResult[FrameT]":
        """Go on through the days of ``prices``. Rows whose time is not after the last one seen are skipped.

        Parameters
        ----------
        prices : array or data frame of shape (days, assets)
            Closing prices, as for ``portfolio``.
        time : str, optional
            The time column, if it is not found by its dates or its name. It is kept for later runs.
        date_format : str, optional
            How the dates are written, as for ``strptime``, where that is in doubt. It is kept too.

        Returns
        -------
        PortfolioResult
            This run's days, with wealth counted from the portfolio's first day.
        """
        settings = self._settings.reading(time, date_format)
        if not is_table(prices):
            return self._advance(_array_quotes(prices, settings), settings, from_file=False)
        from bregman.portfolios.frames import PriceColumns, to_quotes

        known, usual = (self._state.assets, self._state.usual_format) if self._state else ([], None)
        quotes = to_quotes(
            prices, PriceColumns(settings.time, settings.date_format, settings.assets, known, usual)
        )
        return self._advance(quotes, settings, from_file=isinstance(prices, Table))

    @np.errstate(all="ignore")
    def _advance(self, quotes: Quotes, settings: PortfolioSettings, from_file: bool) -> PortfolioResult[Any]:
        """``run`` on a table that was read by ``settings``."""
        notes, advice = list(quotes.notes), _FILE_ADVICE if from_file else _ADVICE
        quotes.check(settings.relatives, advice)
        before = self._state or PortfolioState.opening(quotes)
        if not (self._state or settings.assets or settings.relatives):
            diagnostics.warn_of_fields(quotes.values, before.assets, notes_shown=from_file)
        values, skipped = before.aligned(quotes, notes), before.seen(quotes)
        if not settings.relatives:
            before = before.scale_checked(quotes, values, skipped)
        before = before.corrected(quotes, values[:skipped], settings.relatives, notes)
        learner = copy.deepcopy(self._learner) or settings.learner(len(before.assets))
        if learner.domain.d != len(before.assets):
            raise IncompatibleError(
                f"{learner} has {learner.domain.d} weights for {len(before.assets)} assets."
            )

        first = skipped
        if settings.relatives:
            days = market.from_relatives(values[first:], before.last, before.listed, settings.hold_gaps)
        elif self._state is None:
            first, days = 1, market.from_prices(values[1:], values[0], values[0] > 0, settings.hold_gaps)
        else:
            days = market.from_prices(values[first:], before.last, before.listed, settings.hold_gaps)
        if not settings.relatives:
            diagnostics.warn_of_zeros(days, before.assets, lambda day: quotes.place(first + day))
        fresh = learner.rounds == 0
        played = methods.play(learner, days, lambda day: quotes.place(first + day))
        trades = wealth.trade(played.weights, days, played.growth, before.holdings, settings.fee)
        curve = wealth.compound(before.wealth, trades.growth)
        if not np.isfinite(curve[-1]):
            raise NumericalError(f"Wealth grows too large to count. If these are prices, {advice[0]}.")
        peaks = np.maximum(np.maximum.accumulate(curve), before.peak)
        depths = 1 - curve / peaks
        coming = methods.among(
            learner.next_weights, days.listed, learner.domain, lambda: "After the last row"
        )

        after = before.after(quotes, values, days, trades, curve[-1], peaks[-1], depths.max(), played)
        # Once the learner has gone on, the old days are gone, and only its own sums cover all of them.
        linearized = None if fresh else learner.regret + after.regret_allowance
        bound = played.bound if fresh else learner.bound
        self._settings, self._learner, self._state = settings, learner, after
        return PortfolioResult(
            wealth=curve,
            weights=played.weights,
            next_weights=coming,
            turnover=trades.turnover,
            drawdown=depths,
            bound=None if bound is None else bound + after.regret_allowance,
            skipped=skipped,
            notes=notes + diagnostics.gap_notes(days, before.assets, settings.hold_gaps, values),
            _source=RunRecord(settings, quotes, days, played, learner.domain, before, after, linearized),
        )

    def save(self, path: "PathLike") -> None:
        """Write the portfolio to a file that ``bregman.load`` reads.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        """
        from bregman.state import archive

        if self._state is None:
            raise InputError("This portfolio has seen no prices, so there is nothing to save. Run it first.")
        archive.write(path, self.__getstate__())

    def __getstate__(self) -> "Saved":
        from bregman.state.archive import Saved

        state, arrays = self._state.plain() if self._state else (None, {})
        header = {"settings": self._settings.plain(), "state": state, "learner": None}
        if self._learner:
            learner = self._learner._saved()
            header["learner"] = learner.header
            arrays |= {f"learner.{name}": array for name, array in learner.arrays.items()}
        return Saved("portfolio", header, arrays)

    def __setstate__(self, state: object) -> None:
        vars(self).update(vars(self._restore(migrations.unpickled("portfolio", self, state))))

    @classmethod
    def _restore(cls, saved: "Saved") -> "Portfolio":
        header, restored = saved.header, cls()
        memory = {name[8:]: array for name, array in saved.arrays.items() if name.startswith("learner.")}
        own = {name: array for name, array in saved.arrays.items() if not name.startswith("learner.")}
        restored._settings = PortfolioSettings.from_plain(header["settings"])
        if header["learner"]:
            restored._learner = Learner._restore(replace(saved, header=header["learner"], arrays=memory))
        if header["state"]:
            restored._state = PortfolioState(**header["state"] | own)
        return restored

    def _describe(self) -> dict[str, Any]:
        state, learner = self._state, self._learner
        if state is None or learner is None:
            return self._settings._asdict()
        coming = methods.among(
            learner.next_weights, state.listed, learner.domain, lambda: "After the last row"
        )
        return {
            **self._settings._asdict(),
            **{"days": state.days, "last_time": state.last_time, "wealth": state.wealth},
            **{"mean_turnover": state.mean_turnover, "max_drawdown": state.max_drawdown},
            "regret": learner.regret + state.regret_allowance,
            "bound": None if learner.bound is None else learner.bound + state.regret_allowance,
            "linearized": True,
            "next_weights": dict(zip(state.assets, coming.tolist(), strict=True)),
        }

    def _confirm(self, given: dict[str, Any], source: str) -> None:
        for name, value in given.items():
            if name == "assets" and self._state:
                if set(map(fold, value)) != set(map(fold, self._state.assets)):
                    raise contradiction(source, name, listing(value), listing(self._state.assets), "--asset")
                # Naming the very assets that were found contradicts nothing, and lets a file have others.
                self._settings = self._settings.holding(value, self._settings.hold_gaps)
            elif value != (kept := getattr(self._settings, name)):
                raise contradiction(source, name, value, kept)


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
