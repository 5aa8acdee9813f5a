"""A portfolio's run in words and figures, for the command line and the page."""

from dataclasses import dataclass
from typing import Any

from bregman.checks import Array
from bregman.portfolios.state import RunRecord
from bregman.tables.columns import name_of


@dataclass(frozen=True)
class PortfolioSummary:
    """The fields beside ``record`` are those of a `PortfolioResult`."""

    record: RunRecord
    wealth: Array
    baselines: dict[str, Array]
    best_asset: str
    next_weights: Array
    regret: float
    bound: float | None
    skipped: int

    @property
    def has_time(self) -> bool:
        """Whether a column gave the rows their order."""
        return self.record.quotes.times is not None

    def time_span(self) -> str:
        """What gave the rows their order, and how far they have come."""
        if (times := self.record.quotes.times) is None:
            return "the order of the rows"
        return f"{name_of(times)!r}, up to {self.record.after.last_time}"

    def curves(self) -> dict[str, Array]:
        """The wealth of the portfolio and of each baseline, under labels to show."""
        labels = {"buy_and_hold": "buy and hold", "best_asset": f"best asset ({self.best_asset})"}
        baselines = {labels.get(key, "best constant mix"): curve for key, curve in self.baselines.items()}
        return {"portfolio": self.wealth, **baselines}

    def facts(self) -> dict[str, object]:
        """The options and the totals, under labels to show."""
        settings, before, after = self.record.settings, self.record.before, self.record.after
        facts: dict[str, object] = {"method": settings.method}
        if settings.rate is not None:
            facts["method"] = f"{settings.method}, at rate {settings.rate}"
        facts["fee"] = f"{100 * settings.fee:g}% of each trade" if settings.fee else "none"
        if (settings.min_weight, settings.max_weight) != (0, 1):
            facts["weight limits"] = f"{settings.min_weight:g} to {settings.max_weight:g}"
        if settings.hold_gaps:
            facts["gaps"] = "held at the last price"
        facts["days"] = f"{after.days:,}"
        if before.days or self.skipped:
            new = after.days - before.days
            facts["days"] = f"{after.days:,}, of which {new:,} new; {self.skipped:,} rows skipped"
        facts["mean turnover"] = f"{100 * after.mean_turnover:.3g}% of wealth a day"
        facts["largest drawdown"] = f"{100 * after.max_drawdown:.3g}%"
        return facts

    def remark(self) -> str:
        """What the regret is measured against."""
        remark = "In log wealth before fees, against the best constant mix."
        if self.record.linearized is not None:
            remark += " Earlier days are not kept, so this is the linearized regret, which is at least the true one."
        if self.record.after.had_gap:
            remark += " The mix holds an asset through a gap in its prices, which the portfolio does not."
        elif not self.record.days.tradable.all():
            remark += (
                " While an asset is not listed, the mix's share of it earns what the portfolio does here, "
                "but nothing in the mix's wealth."
            )
        return remark + " No bound is proven for this method." * (self.bound is None)

    def figures(self) -> dict[str, Any]:
        """``new_days`` and ``skipped`` are about this run, and all else about the portfolio's whole life."""
        before, after = self.record.before, self.record.after
        baselines = {name: curve[-1] for name, curve in self.baselines.items()}
        return {
            "days": after.days,
            "new_days": after.days - before.days,
            "skipped": self.skipped,
            "wealth": self.wealth[-1],
            "baselines": baselines | {"best_mix": baselines.get("best_mix")},
            "best_asset": self.best_asset,
            "mean_turnover": after.mean_turnover,
            "max_drawdown": after.max_drawdown,
            "next_weights": dict(zip(after.assets, self.next_weights, strict=True)),
            "regret": self.regret,
            "bound": self.bound,
            "linearized": self.record.linearized is not None,
        }
