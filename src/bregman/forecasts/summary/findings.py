"""What the terminal and the page say about a result. It costs one pass over the rows."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bregman.forecasts.panel.roles import Key, parts
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.scoring import Evaluation, gain
from bregman.forecasts.scoring.breakdown import by_forecaster, row_names
from bregman.forecasts.scoring.totals import BASELINES, COMBINED, MEAN, MEDIAN, ErrorSums
from bregman.report.inputs import Certificate
from bregman.report.summary import Comparison, Coverage, Score, Summary
from bregman.tables.columns import listing
from bregman.tables.text import counted, number, quoted

if TYPE_CHECKING:
    from bregman.forecasts.result import Combination

_UNITS = {"squared": "RMSE", "absolute": "MAE"}
# A mean whose loss is this many times the median's has been spoilt by a few wild forecasts.
_SPOILT = 100.0
# Regret takes a solve for each stream. It is shown up to this many forecasts and this many forecasters. For a
# loss without a compiled solver, a stream costs as much as this many forecasts.
_QUICK_FORECASTS, _QUICK_FORECASTERS, _SLOW_STREAM = 1_000_000, 100, 20_000
_COMPILED_LOSSES = ("squared", "absolute", "pinball", "percentage")


def summarize(result: "Combination") -> Summary:
    """The findings."""
    evaluation, run = result._evaluation, result._run
    schedule, totals = run.schedule, evaluation.totals
    columns, sums = by_forecaster(evaluation), ErrorSums(*totals.errors[:, COMBINED])
    figures = [
        evaluation.error(evaluation.by_series.sum(axis=0), evaluation.scored),
        evaluation.ratios(),
        evaluation.ratios(typical=True),
        *(columns[name] for name in ("availability", "wape", "total_ratio", "bias")),
    ]
    names = row_names(schedule.names)
    combined, mean, median, *forecasters = map(Score, names, *(column.tolist() for column in figures))
    comparisons, gone = _comparisons(evaluation), run.gone
    weights = run.outputs.next_weights.mean(axis=(0, 1))
    weights = weights / (weights[~gone].sum() or 1)
    return Summary(
        rows=result.rows,
        scored=int(np.count_nonzero(totals.scored)),
        series=len(evaluation.scored_series),
        unit=_unit(schedule),
        facts=facts(schedule),
        combined=combined,
        mean=mean,
        median=median,
        forecasters=forecasters,
        comparisons=comparisons,
        ahead=evaluation.series_ahead(leading_baseline(comparisons)),
        intervals=[
            Coverage(level, each["coverage"], each["width"], each["score"], int(each["rows"]))
            for level, each in result.interval_scores.items()
        ],
        quantiles=result.coverage,
        next_weights=[
            (schedule.names[k], float(weights[k])) for k in np.argsort(-weights, kind="stable") if not gone[k]
        ],
        averaged=run.outputs.next_weights.size > len(weights),
        absent=run.absent,
        gone=[name for name, left in zip(schedule.names, gone, strict=True) if left],
        spoilt_mean=_spoilt(evaluation),
        reconciling=None if run.unreconciled is None else _reconciling(evaluation),
        amounts=bool(sums.outcomes > sums.absolute_outcomes / 2),
        central=schedule.options.quantiles[evaluation.central] if schedule.options.quantiles else None,
    )


def _reconciling(evaluation: Evaluation) -> float:
    """The error as a share of that before reconciling, in the typical series."""
    rows, count = evaluation.schedule.rows, len(evaluation.schedule.series)
    after, before = (
        np.bincount(rows.series, each.totals.by_row[COMBINED], count)
        for each in (evaluation, evaluation.before)
    )
    return float(gain.typical_ratio(after.astype(float), before.astype(float)) ** evaluation.power)


def _unit(schedule: Schedule) -> str:
    loss = schedule.options.loss
    if len(schedule.options.loss_parts()) > 1:
        return "weighted interval score"
    return _UNITS.get(loss, f"{loss} loss") if isinstance(loss, str) else "mean loss"


def _comparisons(evaluation: Evaluation) -> list[Comparison]:
    """The gains as ratios of errors, against the baselines that have not been spoilt."""
    if evaluation.schedule.panel.spoilt_mean:
        return []
    gains = evaluation.gains(typical=evaluation.typical)
    return [
        Comparison(name, *((1 - gains[name][key]) ** evaluation.power for key in ("estimate", "high", "low")))
        for name in (("median",) if _spoilt(evaluation) else BASELINES)
        if math.isfinite(gains[name]["estimate"])
    ]


def _spoilt(evaluation: Evaluation) -> bool:
    losses = evaluation.by_series.sum(axis=0)
    return evaluation.schedule.panel.spoilt_mean or bool(losses[MEAN] / _SPOILT > losses[MEDIAN] > 0)


def leading_baseline(comparisons: Sequence[Comparison]) -> int:
    """Its place among the combined forecast, the mean and the median."""
    return MEDIAN if comparisons and comparisons[0].baseline == "median" else MEAN


def facts(schedule: Schedule) -> dict[str, str]:
    """Which columns were taken for what, and how they were combined."""
    options, roles, horizons = schedule.options, schedule.panel.roles, schedule.horizon_labels

    def named(key: Key) -> str:
        return " and ".join(parts(key))

    lines = {
        "Outcome": schedule.panel.outcomes.name if schedule.panel.outcomes else roles.target,
        "Time": "row order" if roles.time is None else named(roles.time) or "the unnamed index",
        "Series": roles.series and f"{named(roles.series)} ({len(schedule.labels):,})",
        "Cutoff": roles.cutoff and f"{roles.cutoff} ({counted(len(horizons), 'horizon')})",
        "Horizon": roles.horizon,
        "Model": roles.model,
        "Value": roles.value,
        "Quantile": roles.quantile,
        "Delay": options.delay and counted(options.delay, "row"),
        "Lag": options.lag,
        "Context": schedule.panel.context and listing(list(schedule.panel.context)),
        "Forecasters": listing(schedule.names),
        "Not used": schedule.panel.ignored and listing(schedule.panel.ignored),
        "Quantiles": options.quantiles and _levels(options.quantiles),
        "Method": str(options.method)
        + ("" if options.rate is None else f", rate {options.rate}")
        + (", with corrections" if options.corrects else ", without corrections") * options.pools,
        "Prior": options.prior and ", ".join(f"{name} {weight:g}" for name, weight in options.prior.items()),
        "Minimum": options.minimum is not None and number(options.minimum),
        "Hierarchy": options.hierarchy
        and (
            f"paths, split at {quoted(options.hierarchy)}"
            if isinstance(options.hierarchy, str)
            else "a summing table"
        ),
        "Timing": schedule.panel.knowledge,
    }
    return {label: str(value) for label, value in lines.items() if value}


def _levels(levels: Sequence[Any]) -> str:
    if len(levels) > 9:
        return f"{len(levels)} levels from {levels[0]:g} to {levels[-1]:g}"
    return ", ".join(f"{level:g}" for level in levels)


def regret_is_quick(schedule: Schedule) -> bool:
    """Whether the best mixes in hindsight take little time beside the run itself."""
    work = len(schedule.rows) * len(schedule.names)
    if schedule.options.loss not in _COMPILED_LOSSES:
        work += _SLOW_STREAM * int(schedule.first_streams[-1])
    outputs = len(schedule.options.loss_parts())
    return work * outputs <= _QUICK_FORECASTS and len(schedule.names) <= _QUICK_FORECASTERS


def certificate(result: "Combination") -> Certificate:
    """The regret, its bound, and what they mean for this run. It is empty where it would be slow or idle."""
    schedule, outputs = result._run.schedule, result._run.outputs
    if (
        schedule.options.method in ("auto", "pooled")
        or not regret_is_quick(schedule)
        or math.isnan(result.regret)
    ):
        return Certificate()
    if result.linearized:
        span = ", since the state began" if schedule.resumed else ""
        remark = f"Regret is the largest against one forecaster while awake, on linearized losses{span}."
    else:
        loss = "squared loss" if schedule.options.loss == "squared" else "loss"
        each = ", fitted to each series and horizon" * bool(schedule.first_streams[-1] > 1)
        error = f"{_unit(schedule)} {number(float(result._evaluation.error(result.scores['best_mix'], 1)))}"
        remark = f"Regret is the total {loss} less that of the best fixed mix in hindsight{each} ({error})."
    if result.bound is None:
        remark += f" There is no bound: {outputs.no_bound_reason or 'none is known for this method'}."
    return Certificate(result.regret, result.bound, remark)


def figures(result: "Combination") -> dict[str, Any]:
    """The result as plain values, for JSON. Unlike the summary, this waits for the best mixes in hindsight."""
    evaluation = result._evaluation
    names = (
        "rows",
        "skipped",
        "without_forecast",
        "forecasters",
        "scores",
        "regret",
        "bound",
        "linearized",
        "gain",
    )
    found = {name: getattr(result, name) for name in names}
    found |= {"series_gain": evaluation.gains(typical=True)} if evaluation.typical else {}
    columns = by_forecaster(evaluation)
    found |= {name: columns[name][COMBINED] for name in ("wape", "total_ratio", "wis") if name in columns}
    found |= {"flagged": result.flagged.sum(), "absent": result._run.absent}
    found |= {
        name: getattr(result, name) for name in ("coverage", "interval_scores") if getattr(result, name)
    }
    return found | {"next_weights": result.next_weights}
