"""What a run of a portfolio returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.portfolios import summary, wealth
from bregman.portfolios.run import RunRecord
from bregman.solve.hindsight import best_fixed
from bregman.solve.rows import Best
from bregman.tables.columns import name_of

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from bregman.io.atomic import PathLike
    from bregman.report import PortfolioReport
    from bregman.tables.frames import FrameT
else:
    FrameT = TypeVar("FrameT")


class PortfolioResult(Generic[FrameT]):
    """A portfolio over T days, each from one close to the next, in the order of time.

    After an earlier run, these are the days that were new or have been booked again.

    Attributes
    ----------
    wealth : ndarray of shape (T + 1,)
        At the start and after each day, net of fees.
    weights : ndarray of shape (T, d)
        Row t takes ``wealth[t]`` to ``wealth[t + 1]``, and depends on earlier days only.
    next_weights : ndarray of shape (d,)
        To buy at the last close, and hold through the coming day.
    turnover : ndarray of shape (T,)
        Purchases plus sales at the start of each day, as a share of wealth.
    drawdown : ndarray of shape (T + 1,)
        The share by which wealth is below its highest value so far.
    bound : float or None
        A proven bound on ``regret``, if the method has one.
    skipped : int
        How many rows had been seen in an earlier run.
    notes : list of str
        What was assumed about the data.
    """

    def __init__(self, record: RunRecord) -> None:
        self._record, booking = record, record.booking
        self._new = new = slice(len(booking.turnover) - record.booked, None)
        self.wealth, self.drawdown = booking.wealth[new], booking.drawdown[new]
        self.weights, self.turnover = booking.played.weights[new], booking.turnover[new]
        self.next_weights, self.skipped, self.notes = (
            booking.played.next_weights,
            record.skipped,
            record.notes,
        )
        bound = record.learner.bound if record.linearized else booking.played.bound
        self.bound = None if bound is None else bound + booking.after.regret_allowance

    @property
    def assets(self) -> list[str]:
        """The names of the columns of ``weights``."""
        return list(self._record.booking.after.assets)

    @property
    def max_drawdown(self) -> float:
        """The largest drawdown of the portfolio's whole life."""
        return self._record.booking.after.max_drawdown

    @property
    def linearized(self) -> bool:
        """Whether some days are no longer remembered, so that ``regret`` is an upper bound on the true regret."""
        return self._record.linearized

    @cached_property
    def regret(self) -> float:
        """The log wealth of the best constant mix less the portfolio's, both before fees, over its whole life.

        While an asset cannot be held, the mix's share of it earns what the others do. But once the prices of one
        that was sold have resumed, the mix is the one in ``baselines``, which holds through the gap.
        """
        _, after, days, played, *_ = self._record.booking
        if self.linearized:
            return self._record.learner.regret + after.regret_allowance
        best = self._best if played.shown is days.relatives or after.had_gap else self._best_for(played.shown)
        return -best.value - float(np.log(played.growth).sum()) + 0.0

    @cached_property
    def _best(self) -> Best:
        return self._best_for(self._record.booking.days.relatives)

    def _best_for(self, relatives: Array) -> Best:
        loss, domain = losses.resolve("log_wealth"), self._record.learner.domain
        return best_fixed(relatives, np.zeros(len(relatives)), loss, 0.0, domain)

    @property
    def best_mix(self) -> Array:
        """The constant weights, within the limits, that gain most over the remembered days, before fees."""
        return self._best.point.copy()

    @property
    def best_asset(self) -> str:
        """The asset that has gained most."""
        return self.assets[self._record.booking.after.gains.argmax()]

    @property
    def baselines(self) -> dict[str, Array]:
        """The wealth of "buy_and_hold", "best_asset" and, if all days are remembered, "best_mix".

        The last two are chosen in hindsight, and the mix pays the fee. An asset without a price keeps its last.
        """
        return {name: curve[self._new] for name, curve in self._baselines.items()}

    @cached_property
    def _baselines(self) -> dict[str, Array]:
        before, after, days, *_ = self._record.booking
        x = days.relatives
        gains = wealth.compound(before.gains, x)
        held = gains @ after.bought if after.bought.any() else np.ones(len(gains))
        curves = {"buy_and_hold": held, "best_asset": gains[:, after.gains.argmax()].copy()}
        if not before.days:
            mix, fee = self._best.point, self._record.settings.fee
            trades = wealth.trade(np.tile(mix, (len(x), 1)), days, x @ mix, before.holdings, fee)
            curves["best_mix"] = wealth.compound(1.0, trades.growth)
        return curves

    @cached_property
    def table(self) -> FrameT:
        """A row for each row of the input: wealth and drawdown at its close, and the turnover and weights before.

        It is of the input's frame type, and a Polars frame for an array. Rows that are no longer remembered are empty.
        """
        convert = self._record.quotes.convert
        frame: Any = convert(self._frame()) if convert else self._frame()
        return cast(FrameT, frame)

    def _frame(self) -> "pl.DataFrame":
        import polars as pl

        booking, quotes, places = self._record.booking, self._record.quotes, self._record.places
        names = ["wealth", "drawdown", "turnover", *(f"weight_{name}" for name in self.assets)]
        # One more row stays empty, for the places of -1.
        cells = np.full((len(names), len(booking.wealth) + 1), np.nan)
        cells[:2, :-1] = booking.wealth, booking.drawdown
        cells[2, 1:-1], cells[3:, 1:-1] = booking.turnover, booking.played.weights.T
        frame = pl.DataFrame(dict(zip(names, cells.take(places, axis=1), strict=True)), nan_to_null=True)
        if quotes.times is None or quotes.labels is None:
            return frame
        name = "time" if quotes.times.name in names else name_of(quotes.times)
        return frame.insert_column(0, quotes.labels.alias(name))

    def plot(self) -> "Figure":
        """Chart the wealth beside the baselines, the weights and the drawdown.

        Returns
        -------
        matplotlib.figure.Figure
            The charts.
        """
        from bregman import report

        return report.figure(self._report())

    def report(self, path: "PathLike") -> None:
        """Write one self-contained HTML page.

        Parameters
        ----------
        path : str or path
            The file to write or replace.
        """
        from bregman import report

        report.write_page(self._report(), path)

    def _report(self) -> "PortfolioReport":
        from bregman.report import Certificate, PortfolioReport

        booking, rows, notes = self._record.booking, self._record.rows, list(self.notes)
        if booking.before.days:
            notes.append(
                "Charts and drawdowns show the latest days only. Wealth counts from the very first day."
            )
        return PortfolioReport(
            assets=self.assets,
            wealth=summary.curves(self),
            weights=booking.played.weights,
            times=rows.shown_times()[-len(booking.wealth) :] if rows else None,
            next_weights=self.next_weights,
            certificate=Certificate(self.regret, self.bound, summary.remark(self)),
            facts=summary.facts(self),
            notes=notes,
        )

    def __repr__(self) -> str:
        days, assets = self.weights.shape
        return f"<Portfolio of {assets} assets over {days} days, final wealth {self.wealth[-1]:.6g}>"
