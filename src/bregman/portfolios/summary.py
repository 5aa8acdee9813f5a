"""A portfolio's run in words and figures, for the command line and the page."""

from typing import TYPE_CHECKING, Any

from bregman.checks import Array
from bregman.tables.columns import name_of

if TYPE_CHECKING:
    from bregman.portfolios.result import PortfolioResult

    Result = PortfolioResult[Any]


def time_span(result: "Result") -> str | None:
    """The column that gave the rows their order, if one did, and how far they have come."""
    times, rows = result._record.quotes.times, result._record.rows
    return None if times is None or rows is None else f"{name_of(times)!r}, up to {rows.last_time}"


def curves(result: "Result") -> dict[str, Array]:
    """The wealth of the portfolio and of each baseline over the remembered days, under labels to show."""
    labels = {"buy_and_hold": "buy and hold", "best_asset": f"best asset ({result.best_asset})"}
    baselines = {labels.get(key, "best constant mix"): curve for key, curve in result._baselines.items()}
    return {"portfolio": result._record.booking.wealth, **baselines}


def facts(result: "Result") -> dict[str, object]:
    """The options and the totals, under labels to show."""
    record = result._record
    settings, after = record.settings, record.booking.after
    shown: dict[str, object] = {"method": settings.method}
    if settings.rate is not None:
        shown["method"] = f"{settings.method}, at rate {settings.rate}"
    shown["fee"] = f"{100 * settings.fee:g}% of each trade" if settings.fee else "none"
    if (settings.min_weight, settings.max_weight) != (0, 1):
        shown["weight limits"] = f"{settings.min_weight:g} to {settings.max_weight:g}"
    if settings.band:
        shown["band"] = f"no trade until a weight has drifted by {100 * settings.band:g}% of wealth"
    if settings.hold_gaps is not None:
        shown["gaps"] = f"{'traded' if settings.hold_gaps else 'sold'} at the last price"
    shown["days"] = f"{after.days:,}"
    if record.new_days != after.days or record.skipped:
        shown["days"] = (
            f"{after.days:,}, of which {record.new_days:,} new; {record.skipped:,} rows seen before"
        )
    shown["mean turnover"] = f"{100 * after.mean_turnover:.3g}% of wealth a day"
    shown["largest drawdown"] = f"{100 * after.max_drawdown:.3g}%"
    return shown


def remark(result: "Result") -> str:
    """What the regret is measured against."""
    booking, words = result._record.booking, "In log wealth before fees, against the best constant mix."
    if result.linearized:
        words += (
            " Earlier days are not kept, so this is the linearized regret, which is at least the true one."
        )
    if booking.after.had_gap:
        words += " The mix holds an asset through a gap in its prices, which the portfolio does not."
    elif not booking.days.tradable.all():
        words += (
            " While an asset is not listed, the mix's share of it earns what the portfolio does here, "
            "but nothing in the mix's wealth."
        )
    if result.bound is None:
        return words + " No bound is proven for this method."
    return words + " The bound includes the measured cost of not following the method's weights." * (
        abs(booking.after.slip) > 1e-9
    )


def figures(result: "Result") -> dict[str, Any]:
    """``new_days`` and ``skipped`` are about this run, and all else about the portfolio's whole life."""
    after = result._record.booking.after
    baselines = {name: float(curve[-1]) for name, curve in result.baselines.items()}
    return {
        "days": after.days,
        "new_days": result._record.new_days,
        "skipped": result.skipped,
        "wealth": after.wealth,
        "baselines": baselines | {"best_mix": baselines.get("best_mix")},
        "best_asset": result.best_asset,
        "mean_turnover": after.mean_turnover,
        "max_drawdown": after.max_drawdown,
        "next_weights": dict(zip(after.assets, result.next_weights.tolist(), strict=True)),
        "regret": result.regret,
        "bound": result.bound,
        "linearized": result.linearized,
    }
