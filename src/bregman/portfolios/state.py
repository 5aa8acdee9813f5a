"""What a portfolio keeps between runs, beside its learner. None of it grows with the days."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman import checks, frozen
from bregman.checks import Array
from bregman.domains import Simplex
from bregman.errors import IncompatibleError, InputError
from bregman.learners import Learner
from bregman.portfolios import methods
from bregman.portfolios.market import Days, Flags, Quotes, has_values
from bregman.portfolios.wealth import Trades
from bregman.rates import Rate, checked_rate


class Settings(NamedTuple):
    """The options. For a caller's own learner, ``method`` is how it prints.

    ``time`` and ``date_format`` are as last given: they describe a table, so they may change.
    """

    method: str
    rate: Rate | float | None
    fee: float
    relatives: bool
    min_weight: float
    max_weight: float
    time: str | None = None
    date_format: str | None = None

    @classmethod
    def checked(
        cls, method: object, rate: object, fee: float, relatives: bool, min_weight: float, max_weight: float
    ) -> "Settings":
        fee = checks.positive(fee, "fee", or_zero=True)
        if fee >= 1:
            raise InputError(
                f"fee is a share of each trade, such as 0.001 for 0.1%, and {fee:g} is not below 1."
            )
        limits = (
            checks.positive(min_weight, "min_weight", or_zero=True),
            checks.positive(max_weight, "max_weight"),
        )
        if limits[1] > 1:
            raise InputError(f"max_weight is a share of wealth, such as 0.2 for 20%, not {max_weight!r}.")
        if isinstance(method, Learner):
            if not isinstance(method.domain, Simplex):
                raise IncompatibleError(f"A portfolio needs a learner on a Simplex, not on {method.domain}.")
            if rate is not None or limits != (0, 1):
                raise IncompatibleError("A learner has its own rate and limits. Set them where it is built.")
            return cls(repr(method), None, fee, bool(relatives), *limits)
        name = checks.choice(method, "method", methods.NAMES)
        if rate is not None and name not in ("eg", "ogd"):
            raise IncompatibleError(f"The method {name!r} has no rate. Leave it out, or use 'eg' or 'ogd'.")
        default = methods.EG_RATE if name == "eg" else None
        return cls(name, default if rate is None else checked_rate(rate), fee, bool(relatives), *limits)

    def reading(self, time: str | None, date_format: str | None) -> "Settings":
        """These settings, with those of the two that are given."""
        return self._replace(
            time=self.time if time is None else time, date_format=date_format or self.date_format
        )

    def learner(self, assets: int) -> Learner:
        """A fresh learner for a named method."""
        if not self.min_weight * assets - 1e-15 <= 1 <= self.max_weight * assets + 1e-15:
            raise InputError(
                f"The weights of {assets} assets cannot sum to 1 with min_weight {self.min_weight:g} and "
                f"max_weight {self.max_weight:g}. The limits must allow 1/{assets}."
            )
        domain = Simplex(assets, lower=self.min_weight, upper=self.max_weight)
        return methods.build(self.method, self.rate, domain)

    def plain(self) -> dict[str, Any]:
        return {name: frozen.to_plain(value) for name, value in self._asdict().items()}


@dataclass(frozen=True)
class Books:
    """Totals over the portfolio's whole life. The names are written to saved files.

    ``last`` and ``listed`` are as in ``Days``. ``gains`` is what 1 in each asset has become, and ``bought``
    what buy-and-hold put into each. ``clock`` is the kind of the times and ``tick`` the last, as a number.
    ``row`` is the values that were sent for that time. ``assumed`` says which of ``last`` were read under a decimal
    mark that their file did not show, and ``usual_format`` is the latest that a table's dates showed.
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

    @classmethod
    def opening(cls, quotes: Quotes) -> "Books":
        """The books before the first day."""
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

    def aligned(self, quotes: Quotes, notes: list[str]) -> Array:
        """The table's values in the order of ``assets``. An asset without a column has no prices."""
        values = quotes.values
        if quotes.names is None and values.shape[1] != len(self.assets):
            raise InputError(f"The portfolio has {len(self.assets)} assets, not {values.shape[1]}.")
        if quotes.names is None or quotes.names == self.assets:
            return values
        from bregman.tables.columns import find_column, listing

        columns = [find_column(quotes.names, name) for name in self.assets]
        columns = [
            None if column != name and column in self.assets else column
            for name, column in zip(self.assets, columns, strict=True)
        ]
        if unknown := [name for name in quotes.names if name not in columns]:
            raise InputError(
                f"The portfolio has no asset {listing(unknown)}; it has {listing(self.assets)}. Remove the "
                "column, or start a new state from the whole history, with empty cells before the listing."
            )
        if absent := [name for name, column in zip(self.assets, columns, strict=True) if column is None]:
            notes.append(f"No column, and so no price, for {listing(absent)}.")
        padded = np.column_stack([values, np.full(len(values), np.nan)])
        return np.ascontiguousarray(padded[:, [quotes.names.index(c) if c else -1 for c in columns]])

    def seen(self, quotes: Quotes) -> int:
        """How many leading rows are at or before the last time seen."""
        if self.clock is None:
            return 0
        kind, ticks = _clock(quotes)
        if kind != self.clock:
            raise InputError(
                f"The portfolio's times are {self.clock}, up to {self.last_time}, but this table has "
                f"{kind or 'no time column'}. Give times as before."
            )
        return int(np.searchsorted(ticks, self.tick, side="right"))

    def _repeats_last(self, quotes: Quotes, skipped: int) -> bool:
        return skipped > 0 and bool(_clock(quotes)[1][skipped - 1] == self.tick)

    def scale_checked(self, quotes: Quotes, values: Array, skipped: int) -> "Books":
        """Refuse a move of about 1,000 times to or from a price whose decimal mark was assumed."""
        if not quotes.assumed and not self.assumed.any():
            return self
        from bregman.tables.columns import fold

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

    def corrected(self, quotes: Quotes, old: Array, relatives: bool, notes: list[str]) -> "Books":
        """The books that the new days start from. If the ``old`` rows repeat the last day, they correct it.

        So a history that was rescaled for a split or a dividend shows no false move.
        """
        if not self._repeats_last(quotes, len(old)):
            return self
        given = ~np.isnan(old[-1])
        changed = ~np.isclose(old[-1], self.row, rtol=1e-9, atol=0, equal_nan=True)
        if changed.any():
            from bregman.tables.columns import listing

            names = listing([self.assets[i] for i in np.flatnonzero(changed)])
            note = (
                f"The values of {self.last_time} have changed for {names}. The wealth already booked stands."
            )
            if not relatives and (changed & given).any():
                note += " The next move is measured from the new prices."
            notes.append(note + " An empty cell keeps the earlier value." * bool((changed & ~given).any()))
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
        slip: float,
    ) -> "Books":
        """The books once these days have passed. ``values`` are as from ``aligned``."""
        bought, (kind, ticks), times = self.bought, _clock(quotes), {}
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
            slip=self.slip + slip,
            usual_format=quotes.evident_format or self.usual_format,
            **times,
        )

    def plain(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A header and arrays to save."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return {name: value for name, value in vars(self).items() if name not in arrays}, arrays

    @classmethod
    def from_plain(cls, header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> "Books":
        """The inverse of ``plain``."""
        saved: dict[str, Any] = {**header, **arrays}
        return cls(**{field.name: saved[field.name] for field in fields(cls)})


def _clock(quotes: Quotes) -> tuple[str | None, Any]:
    if quotes.times is None:
        return None, None
    from bregman.portfolios.frames import clock

    return clock(quotes.times)
