"""What a portfolio keeps between runs, beside its learner. None of it grows with the days."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.domains import Domain
from bregman.errors import InputError
from bregman.portfolios.diagnostics import warn_of_late_prices
from bregman.portfolios.market import Days, Flags, Quotes, has_values
from bregman.portfolios.methods import Played
from bregman.portfolios.settings import PortfolioSettings
from bregman.portfolios.wealth import Trades
from bregman.tables.columns import find_column, fold, listing


@dataclass(frozen=True)
class PortfolioState:
    """Totals over the portfolio's whole life. The names are written to saved files.

    ``last`` and ``listed`` are as in ``Days``. ``gains`` is what 1 in each asset has become, and ``bought``
    what buy-and-hold put into each. ``clock`` is the kind of the times and ``tick`` the last, as a number.
    ``row`` is the values that were sent for that time. ``assumed`` says which of ``last`` were read under a decimal
    mark that their file did not show, and ``usual_format`` is the latest that a table's dates showed.

    ``slip`` is the log wealth lost to limits that kept the holdings from following the learner. ``missed`` is
    the most log wealth that any mix could have gained from assets while the portfolio could not hold them,
    and ``had_gap`` says that an asset's prices have stopped and resumed.
    """

    assets: list[str]
    last: Array
    listed: Flags
    holdings: Array
    gains: Array
    bought: Array
    row: Array
    assumed: Flags
    days: int = 0
    wealth: float = 1.0
    peak: float = 1.0
    max_drawdown: float = 0.0
    turnover: float = 0.0
    slip: float = 0.0
    clock: str | None = None
    tick: float = 0
    last_time: str | None = None
    usual_format: str | None = None
    missed: float = 0.0
    had_gap: bool = False

    @classmethod
    def opening(cls, quotes: Quotes) -> "PortfolioState":
        """The state before the first day."""
        d = quotes.values.shape[1]
        if not (quotes.values[0] > 0).any() and not (quotes.values > 0).any():
            raise InputError("There are no prices: every cell is empty or 0.")
        names = list(quotes.names or map(str, range(d)))
        empty = np.full(d, np.nan)
        return cls(
            names, empty, np.zeros(d, bool), np.zeros(d), np.ones(d), np.zeros(d), empty, np.zeros(d, bool)
        )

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

    def seen(self, quotes: Quotes) -> int:
        """How many leading rows are at or before the last time seen."""
        if self.clock is None:
            return 0
        kind, ticks = self._clock(quotes)
        if kind != self.clock:
            raise InputError(
                f"The portfolio's times are {self.clock}, up to {self.last_time}, but this table has "
                f"{kind or 'none'}. It needs a time column like the earlier ones."
            )
        return int(np.searchsorted(ticks, self.tick, side="right"))

    def _repeats_last(self, quotes: Quotes, skipped: int) -> bool:
        return skipped > 0 and bool(self._clock(quotes)[1][skipped - 1] == self.tick)

    def scale_checked(self, quotes: Quotes, values: Array, skipped: int) -> "PortfolioState":
        """Refuse a move of about 1,000 times to or from a price whose decimal mark was assumed."""
        if not quotes.assumed and not self.assumed.any():
            return self
        doubted = set(map(fold, quotes.assumed))
        start, assumed = skipped - self._repeats_last(quotes, skipped), self.assumed.copy()
        for i, name in enumerate(self.assets):
            if not len(rows := start + np.flatnonzero(values[start:, i] > 0)):
                continue
            prices = np.append(self.last[i], values[rows, i])
            jumps = np.flatnonzero(np.abs(np.abs(np.diff(np.log10(prices))) - 3) < 0.3)
            assumed[i] = fold(name) in doubted
            # A sure price for the last day corrects the assumed one, and is no move.
            if len(jumps) and (assumed[i] or (self.assumed[i] and jumps[0] == 0 and rows[0] >= skipped)):
                cure = "Name it" if assumed[i] else f"Send {self.last_time} again, and name it"
                raise InputError(
                    f"{quotes.place(rows[jumps[0]])}, column {name!r}: the price goes from {prices[jumps[0]]:g} to "
                    f"{prices[jumps[0] + 1]:g}, so a decimal mark that was assumed may part thousands. "
                    f"{cure} with --decimal . or --decimal ,"
                )
        return replace(self, assumed=assumed)

    def corrected(self, quotes: Quotes, old: Array, relatives: bool, notes: list[str]) -> "PortfolioState":
        """The state that the new days start from. If the ``old`` rows repeat the last day, they correct it.

        So a history that was rescaled for a split or a dividend shows no false move.
        """
        if not self._repeats_last(quotes, len(old)):
            return self
        given = ~np.isnan(old[-1])
        changed = ~np.isclose(old[-1], self.row, rtol=1e-9, atol=0, equal_nan=True)
        if changed.any():
            names = listing([self.assets[i] for i in np.flatnonzero(changed)])
            note = (
                f"The values of {self.last_time} have changed for {names}. The wealth already booked stands."
            )
            if not relatives and (changed & given).any():
                note += " The next move is measured from the new prices."
            notes.append(note + " An empty cell keeps the earlier value." * bool((changed & ~given).any()))
        moved = old[-1] != (1 if relatives else self.last)
        if len(late := np.flatnonzero(given & np.isnan(self.row) & (self.holdings != 0) & moved)):
            warn_of_late_prices([self.assets[i] for i in late], self.last_time)
        return replace(
            self,
            last=self.last if relatives else np.where(given, old[-1], self.last),
            listed=np.where(changed & given, old[-1] > 0, self.listed),
            row=np.where(given, old[-1], self.row),
        )

    def after(
        self,
        quotes: Quotes,
        values: Array,
        days: Days,
        trades: Trades,
        wealth: float,
        peak: float,
        depth: float,
        played: Played,
    ) -> "PortfolioState":
        """The state once these days have passed. ``values`` are as from ``aligned``."""
        bought, (kind, ticks), times = self.bought, self._clock(quotes), {}
        if not bought.any() and days.tradable.any():
            first = days.tradable[days.tradable.argmax() // len(bought)]
            bought = first / first.sum()
        # An empty last row may be filled in tomorrow, so it does not count as seen.
        if quotes.labels is not None and (filled := has_values(values)).any():
            row = int(np.flatnonzero(filled)[-1])
            if self.clock is None or ticks[row] > self.tick:
                times = {"clock": kind, "tick": ticks[row].item(), "last_time": str(quotes.labels[row])}
                times["row"] = values[row].copy()
        return replace(
            self,
            last=days.last,
            listed=days.listed,
            holdings=trades.holdings,
            gains=self.gains * days.relatives.prod(axis=0),
            bought=bought,
            days=self.days + int(days.open.sum()),
            wealth=float(wealth),
            peak=float(peak),
            max_drawdown=max(self.max_drawdown, float(depth)),
            turnover=self.turnover + float(trades.turnover.sum()),
            slip=self.slip + played.slip,
            missed=self.missed + _missed(days, played),
            had_gap=self.had_gap or self._resumes(days),
            usual_format=quotes.evident_format or self.usual_format,
            **times,
        )

    def _resumes(self, days: Days) -> bool:
        """Whether an asset that had prices once, and then could not be held, can be held again."""
        if days.tradable.all() and days.listed.all():
            return bool(((self.last > 0) & ~self.listed).any())
        held = np.vstack([self.listed, days.tradable, days.listed])
        had_prices = np.logical_or.accumulate(held) | (self.last > 0)
        return bool((had_prices[:-1] & ~held[:-1] & held[1:]).any())

    def plain(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A header and arrays to save."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return {name: value for name, value in vars(self).items() if name not in arrays}, arrays

    def _clock(self, quotes: Quotes) -> tuple[str | None, Any]:
        """The kind of the table's times, and each as a number."""
        if quotes.times is None:
            return None, None
        from bregman.tables.times import ticks

        return ticks(quotes.times, self.clock)


class RunRecord(NamedTuple):
    """What a result keeps of its run, for the figures that are worked out on first use."""

    settings: PortfolioSettings
    quotes: Quotes
    days: Days
    played: Played
    domain: Domain
    before: PortfolioState
    after: PortfolioState
    linearized: float | None


def _missed(days: Days, played: Played) -> float:
    """Σ log max(x/s), for the true relatives x and those s that the learner saw. It bounds Σ log ⟨u, x⟩/⟨u, s⟩."""
    if played.shown is days.relatives:
        return 0.0
    ratios = np.divide(days.relatives, played.shown, out=np.ones(played.shown.shape), where=~days.tradable)
    return float(np.log(ratios.max(axis=1, initial=1.0)).sum())
