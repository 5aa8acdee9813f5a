"""A portfolio's totals up to some day, and the step from there through more days."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError, NumericalError
from bregman.learners import Learner
from bregman.portfolios import market, methods, wealth
from bregman.portfolios.market import Days, Flags, Quotes
from bregman.portfolios.methods import Played
from bregman.portfolios.settings import PortfolioSettings
from bregman.tables.columns import Place, find_column, fold, listing


class Booking(NamedTuple):
    """Some days, what was held and traded in them, and the totals before and after."""

    before: "PortfolioState"
    after: "PortfolioState"
    days: Days
    played: Played
    wealth: Array
    turnover: Array
    drawdown: Array


@dataclass(frozen=True)
class PortfolioState:
    """Totals over the portfolio's life so far. The names are written to saved files.

    ``last`` and ``priced`` are as in ``Days``. ``gains`` is what 1 in each asset has become, and ``bought``
    what buy-and-hold put into each. ``assumed`` says whose latest price was read under a decimal mark that its file
    did not show, ``usual_format`` is the latest that a table's dates showed, and ``left_out`` as in ``Quotes``.

    ``slip`` is as in ``Played``. ``missed`` is the most log wealth that any mix could have gained from assets
    while the portfolio could not hold them, and ``had_gap`` says that the prices of one that it sold have resumed.
    """

    assets: list[str]
    last: Array
    priced: Flags
    holdings: Array
    gains: Array
    bought: Array
    assumed: Flags
    started: bool = False
    days: int = 0
    wealth: float = 1.0
    peak: float = 1.0
    max_drawdown: float = 0.0
    turnover: float = 0.0
    slip: float = 0.0
    missed: float = 0.0
    had_gap: bool = False
    usual_format: str | None = None
    left_out: list[str] = field(default_factory=list)

    @classmethod
    def opening(cls, quotes: Quotes) -> "PortfolioState":
        """The state before the first day."""
        d = quotes.values.shape[1]
        if not (quotes.values[0] > 0).any() and not (quotes.values > 0).any():
            raise InputError("There are no prices: every cell is empty or 0.")
        names = list(quotes.names or map(str, range(d)))
        nobody = np.zeros(d, bool)
        return cls(names, np.full(d, np.nan), nobody, np.zeros(d), np.ones(d), np.zeros(d), nobody)

    @property
    def mean_turnover(self) -> float:
        return self.turnover / max(self.days, 1)

    @property
    def regret_allowance(self) -> float:
        """By how much the portfolio's regret can exceed its learner's."""
        return self.slip + (self.missed if self.had_gap else 0.0)

    def aligned(self, quotes: Quotes, notes: list[str]) -> Array:
        """The table's values in the order of ``assets``. An asset without a column has no prices."""
        values = quotes.values
        if quotes.names is None and values.shape[1] != len(self.assets):
            raise InputError(f"The portfolio has {len(self.assets)} assets, not {values.shape[1]}.")
        if quotes.names is None or quotes.names == self.assets:
            return values
        columns = [find_column(quotes.names, name) for name in self.assets]
        columns = [
            None if column != name and column in self.assets else column
            for name, column in zip(self.assets, columns, strict=True)
        ]
        if unknown := [name for name in quotes.names if name not in columns]:
            raise InputError(
                f"The portfolio has no asset {listing(unknown)}; it has {listing(self.assets)}. Name "
                "those with --asset, or start a new state from the whole history, with empty cells before the listing."
            )
        if absent := [name for name, column in zip(self.assets, columns, strict=True) if column is None]:
            notes.append(f"No column, and so no price, for {listing(absent)}.")
        padded = np.column_stack([values, np.full(len(values), np.nan)])
        return np.ascontiguousarray(padded[:, [quotes.names.index(c) if c else -1 for c in columns]])

    def having_read(self, quotes: Quotes, values: Array, latest: Array | None, seen: int) -> "PortfolioState":
        """With what a table shows of how later ones are written. Its first ``seen`` rows are not new.

        It refuses a move of about 1,000 times to or from a price whose decimal mark was assumed. ``latest`` are the
        prices before the table, or None for relatives.
        """
        doubted, assumed, start = set(map(fold, quotes.assumed)), self.assumed.copy(), max(seen - 1, 0)
        for i, name in enumerate(self.assets if doubted or assumed.any() else ()):
            if latest is None or not len(rows := start + np.flatnonzero(values[start:, i] > 0)):
                continue
            prices = np.append(latest[i], values[rows, i])
            jumps = np.flatnonzero(np.abs(np.abs(np.diff(np.log10(prices))) - 3) < 0.3)
            assumed[i] = fold(name) in doubted
            # A sure price for the last day corrects the assumed one, and is no move.
            if len(jumps) and (assumed[i] or (self.assumed[i] and jumps[0] == 0 and rows[0] >= seen)):
                cure = "Name it" if assumed[i] else "Send the last day again, and name it"
                raise InputError(
                    f"{quotes.place(rows[jumps[0]])}, column {name!r}: the price goes from {prices[jumps[0]]:g} to "
                    f"{prices[jumps[0] + 1]:g}, so a decimal mark that was assumed may part thousands. "
                    f"{cure} with --decimal . or --decimal ,"
                )
        return replace(
            self,
            assumed=assumed,
            usual_format=quotes.evident_format or self.usual_format,
            left_out=sorted({*self.left_out, *quotes.left_out}),
        )

    def book(self, values: Array, learner: Learner, settings: PortfolioSettings, place: Place) -> Booking:
        """Go on through these rows. ``learner`` moves on with them."""
        opening = int(len(values) > 0 and not (self.started or settings.relatives))
        last, priced = (values[0], values[0] > 0) if opening else (self.last, self.priced)
        to_days = market.from_relatives if settings.relatives else market.from_prices
        days = to_days(values[opening:], last, priced, settings.hold_gaps)
        played = methods.play(learner, days, self.holdings, settings.band, lambda day: place(opening + day))
        trades = wealth.trade(played.weights, days, played.growth, self.holdings, settings.fee)
        curve = wealth.compound(self.wealth, trades.growth)
        if not np.isfinite(curve[-1]):
            raise NumericalError(
                "Wealth grows too large to count. If these are prices, leave out relatives (--relatives)."
            )
        peaks = np.maximum(np.maximum.accumulate(curve), self.peak)
        drawdown, bought = 1 - curve / peaks, self.bought
        if not bought.any() and days.tradable.any():
            first = days.tradable[days.tradable.argmax() // len(bought)]
            bought = first / first.sum()
        after = replace(
            self,
            last=days.last,
            priced=days.priced,
            holdings=trades.holdings,
            gains=self.gains * days.relatives.prod(axis=0),
            bought=bought,
            started=self.started or len(values) > 0,
            days=self.days + int(days.open.sum()),
            wealth=float(curve[-1]),
            peak=float(peaks[-1]),
            max_drawdown=max(self.max_drawdown, float(drawdown.max())),
            turnover=self.turnover + float(trades.turnover.sum()),
            slip=self.slip + played.slip,
            missed=self.missed + _missed(days, played),
            had_gap=self.had_gap or (settings.hold_gaps is False and self._resumes(days)),
        )
        return Booking(self, after, days, played, curve, trades.turnover, drawdown)

    def _resumes(self, days: Days) -> bool:
        """Whether an asset that had prices once, and then could not be held, can be held again."""
        if days.tradable.all() and days.listed.all():
            return bool(((self.last > 0) & ~self.priced).any())
        held = np.vstack([self.priced, days.tradable, days.listed])
        had_prices = np.logical_or.accumulate(held) | (self.last > 0)
        return bool((had_prices[:-1] & ~held[:-1] & held[1:]).any())


def _missed(days: Days, played: Played) -> float:
    """Σ log max(x/s), for the true relatives x and those s that the learner saw. It bounds Σ log ⟨u, x⟩/⟨u, s⟩."""
    if played.shown is days.relatives:
        return 0.0
    ratios = np.divide(days.relatives, played.shown, out=np.ones(played.shown.shape), where=~days.tradable)
    return float(np.log(ratios.max(axis=1, initial=1.0)).sum())
