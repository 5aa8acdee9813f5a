"""A portfolio that goes on from day to day, and the backtest that is one run of it."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman import frozen
from bregman.errors import IncompatibleError, InputError, NumericalError
from bregman.learners import Learner
from bregman.portfolios import market, methods, wealth
from bregman.portfolios.market import Quotes
from bregman.portfolios.result import PortfolioResult, Source
from bregman.portfolios.state import Books, Settings
from bregman.rates import Rate

if TYPE_CHECKING:
    from bregman.io.atomic import PathLike
    from bregman.state.archive import Saved

_ADVICE = "leave out relatives=True", "pass relatives=True"


def portfolio(
    prices: Any,
    *,
    method: str | Learner = "eg",
    rate: Rate | float | None = None,
    fee: float = 0.0,
    relatives: bool = False,
    min_weight: float = 0.0,
    max_weight: float = 1.0,
    time: str | None = None,
    date_format: str | None = None,
) -> PortfolioResult:
    """Backtest a portfolio that is rebalanced at each close, knowing only the prices up to then.

    Parameters
    ----------
    prices : array or data frame of shape (days, assets)
        Closing prices. A missing one means that the asset cannot be held over the next day: it is sold at
        its last price. A frame's time column, or its index of dates, puts the rows in order.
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
    limits = {"min_weight": min_weight, "max_weight": max_weight}
    account = Portfolio(method=method, rate=rate, fee=fee, relatives=relatives, **limits)
    return account.run(prices, time=time, date_format=date_format)


class Portfolio:
    """A portfolio with state, as ``bregman portfolio --state`` keeps it. The options are those of ``portfolio``.

    Its first table fixes the assets. A call that raises leaves it as it was.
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
    ) -> None:
        self._settings = Settings.checked(method, rate, fee, relatives, min_weight, max_weight)
        self._learner = copy.deepcopy(method) if isinstance(method, Learner) else None
        self._books: Books | None = None

    def run(self, prices: Any, *, time: str | None = None, date_format: str | None = None) -> PortfolioResult:
        """Go on through the days of ``prices``. Rows whose time is not after the last one seen are skipped.

        ``time`` and ``date_format`` are kept for later runs.
        """
        settings = self._settings.reading(time, date_format)
        quotes = Quotes.of(prices, settings.time, settings.date_format, self._assets, self._usual_format)
        return self._advance(quotes, settings, _ADVICE)

    @property
    def _assets(self) -> list[str]:
        return self._books.assets if self._books else []

    @property
    def _usual_format(self) -> str | None:
        return self._books.usual_format if self._books else None

    @np.errstate(all="ignore")
    def _advance(self, quotes: Quotes, settings: Settings, advice: tuple[str, str]) -> PortfolioResult:
        """``run`` on a table that was read by ``settings``. ``advice`` is as for ``Quotes.check``."""
        notes = list(quotes.notes)
        quotes.check(settings.relatives, advice)
        before = self._books or Books.opening(quotes)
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
            days = market.from_relatives(values[first:], before.last, before.listed)
        elif self._books is None:
            first, days = 1, market.from_prices(values[1:], values[0], values[0] > 0)
        else:
            days = market.from_prices(values[first:], before.last, before.listed)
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

        after = before.after(quotes, values, days, trades, curve[-1], peaks[-1], depths.max(), played.slip)
        # Once the learner has gone on, the old days are gone, and only its own sums cover all of them.
        linearized = None if fresh else learner.regret + after.slip
        bound = played.bound if fresh else learner.bound
        self._settings, self._learner, self._books = settings, learner, after
        return PortfolioResult(
            wealth=curve,
            weights=played.weights,
            next_weights=coming,
            turnover=trades.turnover,
            drawdown=depths,
            bound=None if bound is None else bound + after.slip,
            skipped=skipped,
            notes=notes + _gap_notes(days, before.assets),
            _source=Source(settings, quotes, days, played, learner.domain, before, after, linearized),
        )

    def save(self, path: "PathLike") -> None:
        """Write the portfolio to a file that ``bregman.load`` reads."""
        from bregman.state import archive

        if self._books is None or self._learner is None:
            raise InputError("This portfolio has seen no prices, so there is nothing to save. Run it first.")
        header, arrays = self._books.plain()
        header |= {"settings": self._settings.plain(), "learner": self._learner._recipe()}
        arrays |= {f"learner.{name}": array for name, array in self._learner._saved_arrays().items()}
        archive.write(path, archive.Saved("portfolio", header, arrays))

    @classmethod
    def _restore(cls, saved: "Saved") -> "Portfolio":
        memory = {name[8:]: array for name, array in saved.arrays.items() if name.startswith("learner.")}
        restored = cls()
        restored._settings = Settings(
            **{k: frozen.from_plain(v) for k, v in saved.header["settings"].items()}
        )
        restored._learner = Learner._restore(replace(saved, header=saved.header["learner"], arrays=memory))
        restored._books = Books.from_plain(saved.header, saved.arrays)
        return restored

    def _describe(self) -> dict[str, Any]:
        books, learner = self._books, self._learner
        if books is None or learner is None:
            return self._settings._asdict()
        coming = methods.among(
            learner.next_weights, books.listed, learner.domain, lambda: "After the last row"
        )
        return {
            **self._settings._asdict(),
            **{"days": books.days, "last_time": books.last_time, "wealth": books.wealth},
            **{"mean_turnover": books.mean_turnover, "max_drawdown": books.max_drawdown},
            "regret": learner.regret + books.slip,
            "bound": None if learner.bound is None else learner.bound + books.slip,
            "linearized": True,
            "next_weights": dict(zip(books.assets, coming.tolist(), strict=True)),
        }


def _gap_notes(days: market.Days, assets: list[str]) -> list[str]:
    if days.tradable.all() and days.listed.all():
        return []
    from bregman.tables.columns import listing

    held = np.vstack([days.tradable, days.listed[None]])
    names = [assets[i] for i in np.flatnonzero((held[:-1] & ~held[1:]).any(axis=0))]
    note = (
        f"Sold at the last price when prices stopped: {listing(names)}. To hold an asset through a gap, "
        "repeat its last price there."
    )
    return [note] if names else []
