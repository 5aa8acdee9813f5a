"""The content of a report on a combined forecast, in the order of a forecaster's questions."""

from collections.abc import Callable, Sized
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bregman.report import charts, forecast_charts
from bregman.report.content import (
    OTHERS,
    Block,
    Cell,
    Chart,
    Content,
    Grid,
    Heading,
    Members,
    Tile,
)
from bregman.report.inputs import Breakdown, Floats, ForecastReport, Groups, SeriesView
from bregman.report.summary import RARE, Score, Summary, capital, change, percent
from bregman.tables.columns import listing
from bregman.tables.text import counted, number, shorten

# How many times of a series are drawn, and how many rows of each kind are listed.
_WIDE_POINTS, _NARROW_POINTS = 168, 36
# A ratio of errors over fewer rows than this is mostly noise.
_LEAST_ROWS = 5
_LISTED_SERIES, _UNFOLDED, _MOST_RANKED, _LISTED_WEIGHTS = 6, 15, 300, 8


def content(report: ForecastReport) -> Content:
    """Choose the charts and tables that this run has something to put in."""
    summary = report.summary
    members = Members([score.name for score in summary.forecasters], report.weights)
    blocks: list[Block] = []
    if summary.scored:
        blocks += [*_worth(report), *_where(report), *_who(report, members), *_next(report, members, [])]
    else:
        blocks += _next(report, members, _series_charts(report))
    blocks += [Heading("Details"), report.certificate]
    horizons = len(report.by_horizon.keys)
    sizes = [
        counted(summary.rows, "row"),
        *[counted(report.series, "series")] * (report.series > 1),
        *[counted(horizons, "horizon")] * (horizons > 1),
        counted(len(summary.forecasters), "forecaster"),
        *[report.span] * bool(report.span),
    ]
    measure = (
        f"Changes are in {summary.unit}{', in the typical series' * (summary.series > 1)}. Lower is better."
    )
    tiles, subtitle = _tiles(summary, report.upcoming.total), " · ".join(sizes)
    return Content(
        report.title, subtitle, tiles, blocks, report.facts, report.notes, measure * bool(summary.comparisons)
    )


def _tiles(summary: Summary, waiting: int) -> list[Tile]:
    if not summary.scored:
        tiles = [Tile("Forecasts", f"{waiting:,}", "no row has both an outcome and a forecast")]
        return tiles + [
            Tile("Largest next weight", percent(share), shorten(name, 40))
            for name, share in summary.next_weights[:1]
        ]
    unit, best, own = capital(summary.unit), summary.best, summary.combined
    tiles = [
        Tile(f"Against the {each.baseline}", change(each.ratio), each.interval)
        for each in summary.comparisons
    ]
    if summary.comparisons and summary.rank(best) > 0:
        ratio = summary.rank(own) / summary.rank(best)
        detail = f"{shorten(best.name, 20)}, in hindsight, {summary.bias_words(best)}"
        tiles.append(Tile("Against the best one", change(ratio), detail))
    if summary.amounts and summary.central in (None, 0.5):
        tiles.append(Tile("WAPE", percent(own.wape), summary.bias_words(own)))
    if summary.series == 1 or not tiles:
        tiles.append(Tile(unit, number(own.error), f"over {counted(summary.scored, 'row')}"))
    elif not any(each.rows for each in summary.intervals):
        label = f"Series ahead of the {summary.comparisons[0].baseline}"
        tiles.append(
            Tile(label, f"{summary.ahead / summary.series:.0%}", f"{summary.ahead:,} of {summary.series:,}")
        )
    for each in [each for each in summary.intervals if each.rows][:1]:
        tiles.append(
            Tile(f"{each.level:g}% interval covered", percent(each.coverage), f"of {each.rows:,} outcomes")
        )
    return tiles


def _change(ratio: float) -> Cell:
    return Cell(change(ratio), tone="good" if ratio < 0.9995 else "bad" if ratio > 1.0005 else "")


def _curves(values: Floats, summary: Summary) -> dict[str, Floats]:
    curves = dict(zip(("combined", "mean", "median"), values, strict=True))
    return {label: each for label, each in curves.items() if label != "mean" or summary.fair_mean}


def _ratio_chart(report: ForecastReport, title: str, parts: Breakdown, by: str) -> list[Block]:
    summary, points = report.summary, np.isfinite(parts.ratios[0]).sum()
    if not summary.comparisons or not 2 <= points <= summary.scored / _LEAST_ROWS:
        return []
    curves, where = _curves(parts.ratios, summary), " in the typical series" * (summary.series > 1)
    draw = partial(forecast_charts.ratios, at=parts.keys, curves=curves, zone=report.zone)
    title = f"Against the {summary.comparisons[0].baseline}, {title}"
    return [Chart(title, draw, f"{capital(summary.unit)}{where}, {by}.", narrow=True)]


def _worth(report: ForecastReport) -> list[Block]:
    summary = report.summary
    answer = [summary.answer, *summary.verdict()]
    blocks: list[Block] = [Heading("Was combining worth it?", " ".join(answer)), *_series_charts(report)]
    return [*blocks, *_interval_grid(summary), *_quantile_grid(summary)]


def _series_charts(report: ForecastReport) -> list[Block]:
    narrow, blocks = len(report.examples) > 1, list[Block]()
    for index, view in enumerate(report.examples):
        count, window = len(np.unique(view.times)), len(report.by_horizon.keys)
        points = max(
            _NARROW_POINTS if narrow else _WIDE_POINTS, 2 * window, report.upcoming.total // report.series
        )
        caption = [
            view.reason,
            f"The last {points} of {count:,} times." * (count > points),
            _window_words(view),
        ]
        draw = partial(forecast_charts.series, view=view, points=points, zone=report.zone)
        title = view.name or "Forecast" + " against outcome" * bool(np.isfinite(view.outcomes).any())
        blocks.append(Chart(title, draw, " ".join(filter(None, caption)), narrow, in_figure=index < 2))
        if count > 2 * points and not narrow:
            draw = partial(forecast_charts.overview, view=view, zone=report.zone)
            blocks.append(
                Chart(
                    "The whole run", draw, f"All {count:,} times, averaged where they crowd.", in_figure=False
                )
            )
    return blocks


def _window_words(view: SeriesView) -> str:
    if view.windows is None:
        return (
            ""
            if view.reason or np.isnan(view.outcomes).all()
            else "Each forecast was made before its outcome was known."
        )
    if len(forecast_charts.end_to_end(view)) < np.isfinite(view.predictions).sum():
        return "Whole windows, end to end."
    return "Each stroke is one window."


def _interval_grid(summary: Summary) -> list[Block]:
    rows = [
        [
            Cell(f"{level:g}%"),
            Cell(percent(coverage)),
            *map(Cell, (number(width), number(score), f"{count:,}")),
        ]
        for level, coverage, width, score, count in summary.intervals
        if count
    ]
    caption = "The interval score is the mean width plus a charge for each miss."
    header = ["Level", "Covered", "Width", "Score", "Outcomes"]
    return [Grid("Intervals", header, rows, caption, narrow=True)] if rows else []


def _quantile_grid(summary: Summary) -> list[Block]:
    rows = [
        [Cell(f"{level:g}"), Cell(percent(share), bar=share), Cell(f"{100 * (share - level):+z.1f}")]
        for level, share in summary.usual_quantiles.items()
    ]
    caption = "The share of outcomes at or below each combined quantile. It should be near the level."
    return (
        [Grid("Coverage", ["Quantile", "Covered", "Points off"], rows, caption, narrow=True)] if rows else []
    )


def _where(report: ForecastReport) -> list[Block]:
    summary, horizons, blocks = report.summary, report.by_horizon, list[Block]()
    if len(horizons.keys) > 1:
        at_each = "at each horizon" + f", in {report.horizon_unit}" * bool(report.horizon_unit)
        draw = partial(forecast_charts.errors, at=horizons.keys, curves=_curves(horizons.errors, summary))
        caption = f"{capital(summary.unit)} over all rows {at_each}."
        blocks.append(
            Chart("Error by horizon", draw, caption, narrow=True, in_figure=not summary.comparisons)
        )
        blocks += _ratio_chart(report, "by horizon", horizons, at_each)
    blocks += _ratio_chart(report, "over time", report.by_period, "by time of forecast")
    shares = report.by_series.ratios[0]
    if summary.series > 1 and summary.comparisons:
        if summary.series > _LISTED_SERIES:
            draw = partial(forecast_charts.spread, shares=shares[~np.isnan(shares)])
            caption = f"Each series' {summary.unit}, the largest gain first."
            caption += " Cut off at +100%." * bool((shares > 2).any())
            blocks.append(
                Chart(
                    f"Against the {summary.comparisons[0].baseline}, by series",
                    draw,
                    caption,
                    narrow=True,
                    in_figure=False,
                )
            )
        if len(blocks) % 2 and isinstance(last := blocks[-1], Chart):
            blocks[-1] = replace(last, narrow=False)
        order = np.argsort(shares, kind="stable")
        blocks += _series_grid(report, "Series that gain most", order[shares[order] < 1])
        blocks += _series_grid(report, "Series that lose most", order[shares[order] > 1][::-1])
    blocks += [_groups_grid(summary, groups) for groups in filter(None, (report.levels, *report.groups))]
    return [Heading("Where did it help?"), *blocks] if blocks else []


def _groups_grid(summary: Summary, groups: Groups) -> Grid:
    """The groups that have a score. Of very many, those with the most rows."""
    scored = np.flatnonzero(groups.rows)
    listed = np.sort(scored[np.argsort(-np.array(groups.rows)[scored], kind="stable")[:_MOST_RANKED]])
    against = [f"Against the {each.baseline}" for each in summary.comparisons[:1]]
    rows = [
        [
            Cell(groups.scores[k].name),
            Cell(f"{groups.rows[k]:,}"),
            *(Cell(number(error)) for error in groups.before[k : k + 1]),
            Cell(number(groups.scores[k].error)),
            *(_change(groups.scores[k].ratio) for _ in against),
            *map(Cell, summary.measures(groups.scores[k]).values()),
        ]
        for k in listed
    ]
    errors = [f"{summary.unit} before reconciling", "After"] if groups.before else [summary.unit]
    header = [shorten(groups.name), "Rows", *errors, *against, *summary.measures(summary.combined)]
    caption = "Changes are for the typical series." * (summary.series > 1)
    caption += f" These are {len(rows)} of {len(scored):,}." * (len(rows) < len(scored))
    return Grid(f"By {shorten(groups.name)}", header, rows, caption, fold=_fold(rows))


def _fold(rows: Sized) -> int | None:
    return _UNFOLDED if len(rows) > _UNFOLDED + 5 else None


def _series_grid(report: ForecastReport, title: str, order: NDArray[np.intp]) -> list[Block]:
    (names, errors, ratios), summary = report.by_series, report.summary
    baseline = 1 if summary.fair_mean else 2
    rows = [
        [
            Cell(names[k]),
            Cell(number(errors[0, k], 4)),
            Cell(number(errors[baseline, k], 4)),
            _change(ratios[0, k]),
        ]
        for k in order[:_LISTED_SERIES].tolist()
    ]
    header = ["Series", "Combined", summary.comparisons[0].baseline, "Change"]
    caption = f"{capital(summary.unit)}." + f" These are {len(rows)} of {len(order):,}." * (
        len(order) > len(rows)
    )
    return [Grid(title, header, rows, caption, narrow=True)] if rows else []


def _who(report: ForecastReport, members: Members) -> list[Block]:
    summary = report.summary
    leaders = [f"{shorten(members.names[k])} ({members.means[k]:.0%})" for k in members.ranking[:3].tolist()]
    answer = f"Over the run, the largest mean weights went to {', '.join(leaders)}."
    caption = "The share of each forecaster, by when the forecast was made."
    caption += " The mean over all series and horizons." * summary.averaged
    draw = partial(
        charts.weights, times=report.times, table=report.weights, members=members, zone=report.zone
    )
    blocks: list[Block] = [Heading("Who carries the weight?", answer), *_ranking(report, members)]
    return blocks + [Chart("Weights over time", draw, caption)] * (len(report.times) > 2)


def _ranking(report: ForecastReport, members: Members) -> list[Block]:
    """Every forecaster among the combined forecast and its baselines: a table, and a chart for the figure."""
    summary, worth = report.summary, report.contributions
    scores = [summary.combined, summary.mean, summary.median, *summary.forecasters]
    order = sorted(range(len(scores)), key=lambda k: summary.place(scores[k]))
    order = [k for place, k in enumerate(order) if place < _MOST_RANKED or k == 0]
    columns: dict[str, Callable[[Score], Cell]] = {}
    if summary.fair_mean and summary.series > 1:
        columns["Typical series"] = lambda score: _change(score.typical_ratio)
    if summary.fair_mean:
        columns["All rows" if summary.series > 1 else "Against the mean"] = lambda score: _change(score.ratio)
    columns[summary.unit] = lambda score: Cell(number(score.error))
    if gaps := any(score.availability < 1 for score in scores):
        columns["Available"] = lambda score: Cell(f"{score.availability:.0%}")
    if worth:
        columns["Loss without it"] = lambda score: Cell(
            percent(worth[score.name], True) if score.name in worth else ""
        )
    rows = []
    for k in order:
        weight = members.means[k - 3] if k >= 3 else None
        name = Cell(
            scores[k].name, colour="transparent" if weight is None else members.colours.get(k - 3, OTHERS)
        )
        share = Cell("") if weight is None else Cell(percent(weight), bar=weight / (members.means.max() or 1))
        measures = map(Cell, summary.measures(scores[k]).values())
        rows.append([name, *(cell(scores[k]) for cell in columns.values()), *measures, share])
    caption = "The best first."
    if summary.fair_mean and summary.series > 1:
        caption += (
            f" Changes are in {summary.unit}, against the mean's. The typical series is the geometric mean."
        )
    caption += " A missing forecast counts as its row's mean." * gaps
    if any(map(summary.is_idle, scores)):
        caption += f" Those that give under {RARE:.0%} of the forecasts, or of the total outcome, come last."
    caption += f" These are {len(rows)} of {len(scores):,}." * (len(rows) < len(scores))
    header = ["Forecast", *columns, *summary.measures(summary.combined), "Mean weight"]
    grid = Grid("Ranking", header, rows, caption, order.index(0), fold=_fold(rows))
    if not summary.fair_mean:
        return [grid]
    top = [k for place, k in enumerate(order) if k != 1 and (place < 11 or k == 0)]
    shares = np.array([scores[k].typical_ratio if summary.series > 1 else scores[k].ratio for k in top])
    draw = partial(
        forecast_charts.ranking, names=[scores[k].name for k in top], shares=shares, own=top.index(0)
    )
    return [grid, Chart(f"{capital(summary.unit)} against the mean's", draw, narrow=True, on_page=False)]


def _next(report: ForecastReport, members: Members, drawn: list[Block]) -> list[Block]:
    summary, (total, keys, predictions, bands) = report.summary, report.upcoming
    answer = [
        f"{counted(total, 'forecast')} still without an outcome."
        if total
        else "Every forecast has its outcome."
    ]
    answer += [f"Expected and absent: {listing(summary.absent)}."] * bool(summary.absent)
    blocks: list[Block] = [Heading("What comes next?", " ".join(answer)), *drawn]
    if total:
        bands = [band for band in bands if np.isfinite(band.low).any()]
        rows = [
            [
                *(Cell(column[row]) for column in keys.values()),
                Cell(number(prediction, 4)),
                *(Cell(_range(band.low[row], band.high[row])) for band in bands),
            ]
            for row, prediction in enumerate(predictions.tolist())
        ]
        caption = f"The first {len(rows)} of {total:,}." * (total > len(rows))
        header = [*keys, report.examples[0].label, *(band.label for band in bands)]
        blocks.append(Grid("Latest forecasts", header, rows, caption, fold=12 if len(rows) > 25 else None))
    colours = {members.names[index]: colour for index, colour in members.colours.items()}
    listed = summary.leaders(_LISTED_WEIGHTS)
    longest = max((weight for _, weight in summary.next_weights), default=0) or 1
    rows = [
        [Cell(name, colours.get(name, OTHERS)), Cell(percent(share), bar=min(share / longest, 1))]
        for name, share in listed
    ]
    caption = "The mean over all series and horizons. " * summary.averaged
    caption += f"Left out, since they have stopped forecasting: {listing(summary.gone)}." * bool(summary.gone)
    return [*blocks, Grid("Next weights", ["Forecaster", "Weight"], rows, caption)]


def _range(low: float, high: float) -> str:
    return "" if np.isnan(low + high) else f"{number(low, 4)} to {number(high, 4)}"
