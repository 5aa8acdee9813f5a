"""A result as the arrays that the page and the plot draw."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.clock import show_time, zone_of
from bregman.forecasts.panel import Panel
from bregman.forecasts.rows import Indices
from bregman.forecasts.scoring import Evaluation, breakdown, gain
from bregman.forecasts.scoring.breakdown import Grouping, horizon_keys
from bregman.forecasts.scoring.totals import COMBINED
from bregman.forecasts.summary import findings
from bregman.report.inputs import Band, Breakdown, ForecastReport, Groups, SeriesView, Upcoming
from bregman.report.summary import Score

if TYPE_CHECKING:
    from bregman.forecasts.result import Combination

_EXAMPLES, _UPCOMING = 4, 48
# Scores over time are shown for at most this many periods, each with this many rows if there are enough.
_PERIODS, _PERIOD_ROWS = 24, 20


def describe(result: "Combination") -> ForecastReport:
    """All that the page and the plot show."""
    evaluation, summary = result._evaluation, findings.summarize(result)
    schedule, baseline = evaluation.schedule, findings.leading_baseline(summary.comparisons)
    rows, panel = schedule.rows, schedule.panel
    predicted = ~np.isnan(evaluation.run.predictions).all(axis=0)
    # Rows from earlier calls are shown only if this one sent none.
    shown = np.flatnonzero(sent if (sent := predicted & evaluation.counted).any() else predicted)
    by_series = _by_series(evaluation, baseline)
    times, weights = _weights(evaluation, shown)
    ends = rows.time[shown] if len(shown) and panel.time is not None else ()
    return ForecastReport(
        summary=summary,
        examples=[_view(evaluation, shown, *chosen) for chosen in _examples(evaluation, shown, by_series)],
        by_period=_by_period(evaluation, baseline),
        by_horizon=_by_horizon(evaluation, baseline),
        horizon_unit=_in_units(horizon_keys(schedule))[1],
        by_series=by_series,
        groups=[
            _groups(evaluation, name, breakdown.context_values(schedule, name), baseline)
            for name in panel.context
        ],
        levels=None if evaluation.run.unreconciled is None else _levels(evaluation, baseline),
        contributions=vars(result).get("contributions", {}),
        times=times,
        weights=weights,
        series=len(np.unique(rows.series[shown])),
        span=" to ".join(dict.fromkeys(_texts(panel, np.array([np.min(ends), np.max(ends)]))))
        if len(ends)
        else "",
        zone=_zone(panel),
        upcoming=_upcoming(evaluation, shown),
        certificate=findings.certificate(result),
        facts=summary.facts,
        notes=result.notes,
    )


def _zone(panel: Panel) -> tzinfo | None:
    return zone_of(panel.zone) if panel.zone and "zoned" in panel.clock else None


def _times(panel: Panel, ticks: NDArray[Any]) -> NDArray[Any]:
    if panel.clock == "durations":
        return _in_units(ticks.astype("timedelta64[us]"))[0]
    return ticks.astype("datetime64[us]") if "dates" in panel.clock else ticks


def _in_units(keys: NDArray[Any]) -> tuple[NDArray[Any], str]:
    """Lengths of time in the largest unit that counts them whole, and its name. Numbers stay as they are."""
    if keys.dtype.kind != "m":
        return keys, ""
    seconds = keys / np.timedelta64(1, "s")
    for size, name in (86_400, "days"), (3600, "hours"), (60, "minutes"):
        if not (seconds % size).any():
            return seconds / size, name
    return seconds, "seconds"


def _texts(panel: Panel, ticks: NDArray[Any]) -> list[str]:
    """Times on the user's clock, as dates alone if all are at midnight."""
    if "dates" not in panel.clock:
        return [show_time(tick, panel.clock) for tick in ticks.tolist()]
    start, zone = datetime(1970, 1, 1, tzinfo=UTC), _zone(panel)
    moments = [(start + timedelta(microseconds=tick)).astimezone(zone or UTC) for tick in ticks.tolist()]
    if not any(moment.hour or moment.minute or moment.second for moment in moments):
        return [moment.date().isoformat() for moment in moments]
    pattern = (
        "%Y-%m-%d %H:%M" + ":%S" * any(moment.second for moment in moments) + " %Z" * ("zoned" in panel.clock)
    )
    return [moment.strftime(pattern) for moment in moments]


def _made(evaluation: Evaluation) -> NDArray[Any]:
    """When each row was forecast, as far as the table says."""
    schedule = evaluation.schedule
    if schedule.panel.time is None and len(schedule.series) > 1:
        return np.asarray(np.arange(len(schedule.rows)) - schedule.starts[schedule.rows.series])
    return schedule.rows.cutoff + schedule.lag if schedule.by_cutoff else schedule.rows.time


def _breakdown(evaluation: Evaluation, grouping: Grouping, baseline: int) -> Breakdown:
    losses = np.array([grouping.sums(each) for each in evaluation.totals.by_row])
    errors = evaluation.error(losses, grouping.sums(evaluation.totals.scored))
    if evaluation.typical:
        return Breakdown(grouping.keys, errors, breakdown.typical_ratios(evaluation, grouping, baseline))
    return Breakdown(grouping.keys, errors, gain.ratio(losses, losses[baseline]) ** evaluation.power)


def _by_horizon(evaluation: Evaluation, baseline: int) -> Breakdown:
    grouping = breakdown.horizons(evaluation.schedule)
    keys, errors, ratios = _breakdown(evaluation, grouping, baseline)
    order = np.argsort(keys)
    order = order[np.bincount(grouping.group, minlength=len(keys))[order] > 0]
    return Breakdown(_in_units(keys)[0][order], errors[:, order], ratios[:, order])


def _by_period(evaluation: Evaluation, baseline: int) -> Breakdown:
    made = _made(evaluation)
    moments = np.unique(made[evaluation.windows.first] if evaluation.scored else made[:1])
    count = min(
        len(moments), _PERIODS, max(int(np.count_nonzero(evaluation.totals.scored)) // _PERIOD_ROWS, 1)
    )
    edges = np.searchsorted(np.arange(len(moments)) * count // max(len(moments), 1), np.arange(count + 1))
    middles = _times(evaluation.schedule.panel, moments[(edges[:-1] + edges[1:] - 1) // 2])
    period = np.searchsorted(moments[edges[1:-1]], made, side="right")
    return _breakdown(evaluation, Grouping(middles, period), baseline)


def _groups(evaluation: Evaluation, name: str, grouping: Grouping, baseline: int) -> Groups:
    keys, errors, ratios = _breakdown(evaluation, grouping, baseline)
    columns = breakdown.by_group(evaluation, grouping, typical=False)
    # Rows that were only summed have no rivals, and so no loss, but they do have an error.
    plain = columns.get({"squared": "rmse", "absolute": "mae"}.get(str(evaluation.schedule.options.loss), ""))
    figures = (
        errors[COMBINED] if plain is None else plain,
        ratios[COMBINED],
        *(columns[key] for key in ("wape", "total_ratio", "bias")),
    )
    scores = [
        Score("(none)" if key is None else key, error, ratio, ratio, 1, *rest)
        for key, (error, ratio, *rest) in zip(keys, np.transpose(figures).tolist(), strict=True)
    ]
    return Groups(name, columns["rows"].tolist(), scores)


def _levels(evaluation: Evaluation, baseline: int) -> Groups:
    grouping, described = breakdown.levels(evaluation.schedule)
    names = [
        example if count == 1 else f"{example} and {count - 1:,} more"
        for count, example in zip(described["series"].tolist(), described["example"].tolist(), strict=True)
    ]
    after, before = (
        _groups(each, "level", grouping._replace(keys=names), baseline)
        for each in (evaluation, evaluation.before)
    )
    return after._replace(before=[score.error for score in before.scores])


def _by_series(evaluation: Evaluation, baseline: int) -> Breakdown:
    schedule, losses = evaluation.schedule, evaluation.by_series[:, :3].T
    counts = np.bincount(schedule.rows.series, evaluation.totals.scored, len(schedule.series)).astype(float)
    ratios = gain.ratio(losses, losses[baseline]) ** evaluation.power
    # A difference in rounding is neither a gain nor a loss.
    ratios[np.isclose(ratios, 1, rtol=1e-9, atol=0)] = 1
    return Breakdown([str(label) for label in schedule.labels], evaluation.error(losses, counts), ratios)


def _weights(evaluation: Evaluation, shown: Indices) -> tuple[NDArray[Any], Array]:
    """The times at which forecasts were made, and the mean weights at each."""
    moments, position = np.unique(_made(evaluation)[shown], return_inverse=True)
    sums = np.zeros((len(moments), len(evaluation.schedule.names)))
    for weights in evaluation.run.outputs.weights():
        for total, column in zip(sums.T, weights.T, strict=True):
            total += np.bincount(position, np.nan_to_num(column[shown]), len(moments))
    with np.errstate(invalid="ignore"):
        return _times(evaluation.schedule.panel, moments), sums / sums.sum(axis=1, keepdims=True)


def _examples(evaluation: Evaluation, shown: Indices, by_series: Breakdown) -> list[tuple[int, str]]:
    """All the series if they are few, and otherwise the telling ones, each with the reason."""
    rows, shares = evaluation.schedule.rows, by_series.ratios[COMBINED]
    sizes = np.bincount(rows.series[shown], np.nan_to_num(np.abs(evaluation.run.predictions[0, shown])))
    present = np.unique(rows.series[shown])
    largest = present[np.argsort(-sizes[present], kind="stable")].tolist()
    if len(largest) <= _EXAMPLES:
        return [(series, "") for series in largest]
    chosen = {largest[0]: "The largest series."}
    if ranked := [
        series for series in np.argsort(shares, kind="stable").tolist() if np.isfinite(shares[series])
    ]:
        chosen.setdefault(ranked[len(ranked) // 2], "A typical series.")
        chosen.setdefault(ranked[0], "Combining did best here.")
        chosen.setdefault(ranked[-1], "Combining did worst here.")
    for series in largest[1 : 1 + _EXAMPLES]:
        chosen.setdefault(series, "One of the largest.")
    return list(chosen.items())[:_EXAMPLES]


def _bands(evaluation: Evaluation, rows: Indices) -> list[Band]:
    """The calibrated intervals, or of the pairs of quantiles those nearest to 50%, 80% and 95%."""
    run, options = evaluation.run, evaluation.schedule.options
    if run.intervals is not None:
        bounds = run.intervals.bounds[rows]
        return [Band(f"{level:g}% interval", *bounds[:, k].T) for k, level in enumerate(options.level or ())]
    levels: list[Any] = list(options.quantiles or ())
    pairs = np.arange(len(levels) // 2)
    if len(pairs) > 3:
        pairs = np.unique([np.abs(np.array(levels)[pairs] - low).argmin() for low in (0.025, 0.1, 0.25)])
    return [
        Band(_band_name(levels[k], levels[-1 - k]), run.predictions[k, rows], run.predictions[-1 - k, rows])
        for k in pairs[::-1].tolist()
    ]


def _band_name(low: float, high: float) -> str:
    return (
        f"{100 * (high - low):g}% interval"
        if abs(low + high - 1) < 1e-9
        else f"quantiles {low:g} to {high:g}"
    )


def _view(evaluation: Evaluation, shown: Indices, series: int, reason: str) -> SeriesView:
    schedule, output = evaluation.schedule, evaluation.central
    rows, label = shown[schedule.rows.series[shown] == series], schedule.labels[series]
    quantiles = schedule.options.quantiles
    return SeriesView(
        name=str(label) if schedule.several_series or schedule.panel.series is not None else "",
        reason=reason,
        times=_times(schedule.panel, schedule.rows.time[rows]),
        windows=schedule.rows.cutoff[rows] if schedule.series.horizons[series] > 1 else None,
        outcomes=schedule.rows.y[rows],
        predictions=evaluation.run.predictions[output, rows],
        label=f"quantile {quantiles[output]:g}" if quantiles else "combined",
        bands=_bands(evaluation, rows),
    )


def _upcoming(evaluation: Evaluation, shown: Indices) -> Upcoming:
    """The rows after each series' last outcome, from its latest window."""
    schedule, rows = evaluation.schedule, evaluation.schedule.rows.take(shown)
    last = np.searchsorted(rows.series, rows.series, side="right") - 1
    known = np.maximum.accumulate(np.where(np.isnan(rows.y), -1, np.arange(len(rows))))
    waiting = shown[(np.arange(len(rows)) > known[last]) & (rows.cutoff == rows.cutoff[last])]
    listed, keys = waiting[:_UPCOMING], {}
    if schedule.several_series:
        keys["Series"] = [str(schedule.labels[series]) for series in schedule.rows.series[listed]]
    keys["Row" if schedule.panel.time is None else "Time"] = _texts(
        schedule.panel, schedule.rows.time[listed]
    )
    predictions = evaluation.run.predictions[evaluation.central, listed]
    return Upcoming(len(waiting), keys, predictions, _bands(evaluation, listed))
