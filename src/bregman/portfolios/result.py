"""What a run of a portfolio returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.domains import Domain
from bregman.portfolios import wealth
from bregman.portfolios.state import RunRecord
from bregman.portfolios.summary import PortfolioSummary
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


@dataclass(frozen=True, repr=False, eq=False)
class PortfolioResult(Generic[FrameT]):
    """A portfolio over T days, each from one close to the next, in the order of time.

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

    wealth: Array
    weights: Array
    next_weights: Array
    turnover: Array
    drawdown: Array
    bound: float | None
    skipped: int
    notes: list[str]
    _source: RunRecord = field(kw_only=True)

    @property
    def assets(self) -> list[str]:
        """The names of the columns of ``weights``."""
        return list(self._source.after.assets)

    @property
    def max_drawdown(self) -> float:
        """The largest drawdown of the portfolio's whole life."""
        return self._source.after.max_drawdown

    @property
    def linearized(self) -> bool:
        """Whether the run continued an earlier one, so that ``regret`` is an upper bound on the true regret."""
        return self._source.linearized is not None

    @cached_property
    def regret(self) -> float:
        """The log wealth of the best constant mix less the portfolio's, both before fees, over its whole life.

        Before an asset's listing and after its delisting, the mix's share of it earns what the portfolio does.
        But once prices have resumed after a gap, the mix is the one in ``baselines``, which holds through it.
        """
        _, _, days, played, domain, _, after, linearized = self._source
        if linearized is not None:
            return linearized
        best = (
            self._best if played.shown is days.relatives or after.had_gap else _best_mix(played.shown, domain)
        )
        return -best.value - float(np.log(played.growth).sum()) + 0.0

    @cached_property
    def _best(self) -> Best:
        return _best_mix(self._source.days.relatives, self._source.domain)

    @property
    def best_mix(self) -> Array:
        """The constant weights, within the limits, that gain most over this run's days, before fees."""
        return self._best.point.copy()

    @property
    def best_asset(self) -> str:
        """The asset that has gained most."""
        return self.assets[self._source.after.gains.argmax()]

    @cached_property
    def baselines(self) -> dict[str, Array]:
        """The wealth of "buy_and_hold", "best_asset" and, unless the run continued another, "best_mix".

        The last two are chosen in hindsight, and the mix pays the fee. An asset without a price keeps its last.
        """
        settings, _, days, _, _, before, after, _ = self._source
        x = days.relatives
        gains = wealth.compound(before.gains, x)
        held = gains @ after.bought if after.bought.any() else np.ones(len(gains))
        curves = {"buy_and_hold": held, "best_asset": gains[:, after.gains.argmax()].copy()}
        if not before.days:
            mix = self._best.point
            trades = wealth.trade(np.tile(mix, (len(x), 1)), days, x @ mix, before.holdings, settings.fee)
            curves["best_mix"] = wealth.compound(1.0, trades.growth)
        return curves

    @cached_property
    def table(self) -> FrameT:
        """A row for each row of the input: wealth and drawdown at its close, and the turnover and weights before.

        It is of the input's frame type, and a Polars frame for an array. Skipped rows are empty.
        """
        convert = self._source.quotes.convert
        frame: Any = convert(self._frame()) if convert else self._frame()
        return cast(FrameT, frame)

    def _frame(self) -> "pl.DataFrame":
        import polars as pl

        quotes = self._source.quotes
        rows = len(quotes.values)
        columns = {"wealth": self.wealth, "drawdown": self.drawdown, "turnover": self.turnover}
        columns |= {
            f"weight_{name}": column for name, column in zip(self.assets, self.weights.T, strict=True)
        }
        cells = np.full((len(columns), rows), np.nan)
        for padded, column in zip(cells, columns.values(), strict=True):
            count = min(len(column), rows - self.skipped)
            padded[rows - count :] = column[len(column) - count :]
        frame = pl.DataFrame(dict(zip(columns, cells, strict=True)), nan_to_null=True)
        if quotes.times is None or quotes.labels is None:
            return frame
        name = "time" if quotes.times.name in columns else name_of(quotes.times)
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

        record, summary, notes = self._source, summarize(self), list(self.notes)
        quotes, times = record.quotes, None
        if quotes.times is not None and quotes.labels is not None:
            from bregman.portfolios.frames import local_times

            times = local_times(quotes.times, quotes.labels).tail(len(self.wealth)).to_numpy()
        if record.before.days:
            notes.append(
                "Charts and drawdowns show this run's days only. Wealth counts from the very first day."
            )
        return PortfolioReport(
            assets=self.assets,
            wealth=summary.curves(),
            weights=self.weights,
            times=times,
            next_weights=self.next_weights,
            certificate=Certificate(self.regret, self.bound, summary.remark()),
            facts=summary.facts(),
            notes=notes,
        )

    def __repr__(self) -> str:
        days, assets = self.weights.shape
        return f"<Portfolio of {assets} assets over {days} days, final wealth {self.wealth[-1]:.6g}>"


def summarize(result: "PortfolioResult[Any]") -> PortfolioSummary:
    """What the command line and the page show of ``result``."""
    return PortfolioSummary(
        result._source,
        result.wealth,
        result.baselines,
        result.best_asset,
        result.next_weights,
        result.regret,
        result.bound,
        result.skipped,
    )


def _best_mix(relatives: Array, domain: Domain) -> Best:
    return best_fixed(relatives, np.zeros(len(relatives)), losses.resolve("log_wealth"), 0.0, domain)
