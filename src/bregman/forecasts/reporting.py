"""A result as the report and the terminal tell it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.checks import Array
from bregman.forecasts.scores import Scoring
from bregman.report.inputs import Certificate, ForecastReport
from bregman.tables.columns import listing

if TYPE_CHECKING:
    from bregman.forecasts.result import Combination

# The best mix's loss row by row takes a solve for each lane. Past this many, its score is only listed.
_MOST_SOLVES = 300


def facts(result: "Combination") -> dict[str, str]:
    """Which columns were taken for what, and how they were combined."""
    schedule = result._run.schedule
    options, roles = schedule.options, schedule.panel.roles
    lines = {
        "Outcome": roles.target,
        "Time": "row order" if roles.time is None else roles.time or "the unnamed index",
        "Series": roles.series and f"{roles.series} ({len(schedule.labels):,})",
        "Cutoff": roles.cutoff and f"{roles.cutoff} (horizons up to {schedule.series.horizons.max()})",
        "Delay": options.delay and f"{options.delay:,} rows",
        "Forecasters": f"{listing(schedule.names)}",
        "Not used": schedule.panel.ignored and listing(schedule.panel.ignored),
        "Quantiles": options.quantiles and ", ".join(f"{level:g}" for level in options.quantiles),
        "Method": f"{options.method}" + ("" if options.rate is None else f", rate {options.rate}"),
    }
    return {label: str(value) for label, value in lines.items() if value}


def loss_name(result: "Combination") -> str:
    loss = result._run.schedule.options.loss
    return loss if isinstance(loss, str) else "own"


def labels(result: "Combination") -> dict[str, str]:
    """What to call each score."""
    totals = [scoring.forecaster_totals for scoring in result._scorings]
    best = {result.forecasters[column] for table in totals for column in np.unique(table.argmin(axis=1))}
    which = best.pop() if len(best) == 1 else "of each series" if len(totals[0]) > 1 else "of each quantile"
    return {
        "combined": "Combined",
        "mean": "Mean",
        "median": "Median",
        "best_forecaster": f"Best forecaster ({which})",
        "best_mix": "Best fixed mix",
    }


def certificate(result: "Combination") -> Certificate:
    """The regret, its bound, and what they mean for this run."""
    remark = "Regret is the total loss less that of the best fixed mix in hindsight."
    if result.linearized:
        span = ", since the state began" if result._run.schedule.resumed else ""
        remark = f"Regret is the largest against one forecaster while awake, on linearized losses{span}."
    if result.bound is None:
        remark += (
            f" There is no bound: {result._run.outputs.no_bound_reason or 'none is known for this method'}."
        )
    return Certificate(result.regret, result.bound, remark)


def describe(result: "Combination") -> ForecastReport:
    """All that the page and the plot show."""
    schedule, scorings, names = result._run.schedule, result._scorings, labels(result)
    order, outputs = schedule.by_stream[0], result._run.outputs
    rows, issued = schedule.rows.take(order), result._run.predictions[:, order]
    shown = np.flatnonzero(rows.source >= 0)
    if not len(shown):
        shown = np.arange(len(rows))
    ways = {
        "combined": lambda s: s.predictions,
        "mean": lambda s: s.averages[0],
        "median": lambda s: s.averages[1],
        "best_forecaster": Scoring.best_forecasts,
    }
    listed: dict[str, Any] = {**facts(result), "Rows": result.rows}
    if np.isfinite(result.scores["best_mix"]) and sum(len(s.starts) for s in scorings) <= _MOST_SOLVES:
        ways["best_mix"] = _best_mix_forecasts
    else:
        listed["Mean loss of the best fixed mix"] = result.scores["best_mix"]

    def row_losses(way: Any) -> Array:
        each = np.full((len(scorings), len(rows)), np.nan)
        for out, scoring in zip(each, scorings, strict=True):
            out[scoring.scored] = scoring.losses(way(scoring))
        return _mean(each)[shown]

    counts = schedule.series.horizons
    several_horizons = bool(counts.max() > 1)
    lanes = [
        ", ".join([str(label)] * (label is not None) + [f"horizon {h}"] * several_horizons)
        for label, count in zip(schedule.labels, counts, strict=True)
        for h in schedule.horizon_labels[:count]
    ]
    times = None if schedule.panel.time is None else rows.time[shown]
    scored = sum(len(scoring.y) for scoring in scorings) or np.nan
    return ForecastReport(
        forecasters=result.forecasters,
        outcomes=rows.y[shown],
        predictions=issued.T[shown] if schedule.options.quantiles else issued[0, shown],
        weights=_mean(outputs.weights())[order[shown]],
        losses={names[key]: row_losses(way) for key, way in ways.items()},
        loss=loss_name(result),
        times=times.astype("datetime64[us]")
        if times is not None and "dates" in schedule.panel.clock
        else times,
        series=schedule.stream[order[shown]] if len(lanes) > 1 else None,
        nearest=rows.horizon[shown] == rows.horizon[shown].min() if several_horizons and len(shown) else None,
        series_names=lanes,
        quantiles=schedule.options.quantiles or (),
        next_weights=outputs.next_weights.mean(axis=(0, 1)),
        forecaster_losses=np.sum([scoring.forecaster_totals.sum(axis=0) for scoring in scorings], axis=0)
        / scored,
        certificate=certificate(result),
        facts=listed,
        notes=result.notes,
    )


def _mean(by_output: Array) -> Array:
    """The mean over the outputs that have a value."""
    if len(by_output) == 1:
        return np.asarray(by_output[0])
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(by_output, axis=0) / (~np.isnan(by_output)).sum(axis=0))


def _best_mix_forecasts(scoring: Scoring) -> Array:
    from bregman.solve.hindsight import best_fixed

    blocks = zip(*(np.split(a, scoring.starts[1:-1]) for a in (scoring.filled, scoring.y)), strict=True)
    return np.concatenate([X @ best_fixed(X, y, scoring.loss, 0.0, scoring.domain).point for X, y in blocks])
