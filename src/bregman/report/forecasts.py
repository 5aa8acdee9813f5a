"""The content of a report on a combined forecast."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bregman.report import charts
from bregman.report.content import (
    Cell,
    Chart,
    Content,
    Grid,
    Members,
    Tile,
    line_colour,
    percent,
    regret_tile,
)
from bregman.report.inputs import Certificate, Floats, ForecastReport
from bregman.report.timeline import Timeline, span
from bregman.tables.text import counted, number

_RECENT_ROUNDS = 150
_LISTED_SERIES = 25
_DETAILED_SERIES = 4


def content(report: ForecastReport) -> Content:
    """Choose the charts and tables that this run has something to put in."""
    series = np.zeros(len(report.outcomes), np.intp) if report.series is None else report.series
    times = _count_rounds(series) if report.times is None else report.times
    sizes = np.bincount(series)
    many = bool(np.count_nonzero(sizes) > 1)
    members = Members(report.forecasters, report.weights, report.next_weights)
    scores = {label: _mean(losses) for label, losses in report.losses.items()}
    timeline = Timeline(times)

    blocks: list[Chart | Grid | Certificate] = []
    if len(times):
        blocks += _forecast_charts(report, times, series)
        caption = (
            "The mean over all series." if many else "The share of each forecaster in each round's forecast."
        )
        draw = partial(charts.weights, times=times, table=report.weights, members=members)
        blocks.append(Chart("Weights over time", draw, caption))
    if any(np.isfinite(score) for score in scores.values()):
        blocks += [*_loss_charts(report, timeline), _score_grid(report, scores)]
        if len(report.quantiles):
            blocks.append(_coverage_grid(report))
    blocks += [report.certificate, members.grid("forecaster", report.forecaster_losses)]
    tiles = _tiles(report, scores)
    if many:
        by_series = _SeriesScores(report, series, sizes)
        tiles += by_series.tiles()
        blocks += [by_series.grid(), *by_series.details(times, members)]
    sizes_in_words = [
        counted(len(times), "row") if len(times) else "No new rows",
        *[counted(int(np.count_nonzero(sizes)), "series") + " by horizon" * (report.nearest is not None)]
        * many,
        counted(len(report.forecasters), "forecaster"),
    ]
    subtitle = " · ".join([*sizes_in_words, *span(times)])
    return Content(
        report.title, subtitle, tiles + regret_tile(report.certificate), blocks, report.facts, report.notes
    )


def _count_rounds(series: NDArray[Any]) -> NDArray[Any]:
    """Each row's number within its series, from 1."""
    order = np.argsort(series, kind="stable")
    rounds = np.empty(len(series), np.int64)
    rounds[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order]) + 1
    return rounds


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _change(score: float, baseline: float) -> float:
    """How much larger ``score`` is than ``baseline``, as a share of it."""
    return 0.0 if score == baseline else score / baseline - 1 if baseline else np.nan


def _columns(report: ForecastReport) -> Floats:
    return report.predictions.reshape(len(report.outcomes), -1)


def _draw_forecast(
    axes: Axes, timeline: Timeline, outcomes: Floats, predictions: Floats, levels: tuple[float, ...]
) -> None:
    """Sum over each round's rows. Where some rows have both values, only those count, on both sides."""
    paired = np.isfinite(outcomes) & np.isfinite(predictions[:, 0])
    counts = timeline.totals(paired.astype(float))
    counted_rows = paired | (counts[timeline.round_of_row] == 0)
    actual, *lines = (
        timeline.totals(np.where(counted_rows, values, np.nan)) for values in (outcomes, *predictions.T)
    )
    charts.forecast(axes, timeline, actual, np.column_stack(lines), levels)


def _forecast_chart(
    report: ForecastReport,
    timeline: Timeline,
    rows: NDArray[Any] | slice,
    title: str,
    caption: str,
    **look: bool,
) -> Chart:
    draw = partial(
        _draw_forecast,
        timeline=timeline,
        outcomes=report.outcomes[rows],
        predictions=_columns(report)[rows],
        levels=tuple(report.quantiles),
    )
    if timeline.run_length > 1:
        caption += f" Each point is the mean of {timeline.run_length:,} rounds."
    return Chart(title, draw, caption.strip(), **look)


def _forecast_charts(report: ForecastReport, times: NDArray[Any], series: NDArray[Any]) -> list[Chart]:
    rows = np.arange(len(times)) if report.nearest is None else np.flatnonzero(report.nearest)
    timeline, many = Timeline(times[rows]), np.ptp(series[rows]) > 0
    caption = "The total over all series." if many else "Each forecast was made before its outcome was known."
    if report.nearest is not None:
        caption += " Only the first horizon is drawn."
    if many and len(report.quantiles):
        caption += " A total of quantiles is wider than the quantile of the total."
    found = [_forecast_chart(report, timeline, rows, "Forecast against outcome", caption)]
    if timeline.run_length > 1:
        rows = rows[timeline.round_of_row >= len(timeline.times) - _RECENT_ROUNDS]
        title = f"The last {_RECENT_ROUNDS} rounds"
        found.append(_forecast_chart(report, Timeline(times[rows]), rows, title, "", main=False))
    return found


def _loss_charts(report: ForecastReport, timeline: Timeline) -> list[Chart]:
    curves = {label: np.nancumsum(timeline.totals(losses)) for label, losses in report.losses.items()}
    return [
        Chart(
            "Cumulative loss",
            partial(charts.cumulative, times=timeline.times, curves=curves),
            f"The running total of {report.loss} loss. Lower is better.",
            narrow=True,
        ),
        Chart(
            "Regret against each baseline",
            partial(charts.regret, times=timeline.times, curves=curves),
            "The combined forecast's total less the baseline's. Below zero, combining is ahead.",
            narrow=True,
        ),
    ]


def _tiles(report: ForecastReport, scores: dict[str, float]) -> list[Tile]:
    (_, own), *baselines = scores.items()
    if np.isnan(own):
        return [Tile("Score", "n/a", "no row has both an outcome and a forecast")]
    root = f"RMSE {number(own**0.5)}" if report.loss == "squared" else ""
    tiles = [Tile(f"Mean {report.loss} loss", number(own), root)]
    for label, score in baselines[:1]:
        tiles.append(
            Tile(f"Loss against {label}", percent(_change(own, score), True), f"which has {number(score)}")
        )
    return tiles


def _score_grid(report: ForecastReport, scores: dict[str, float]) -> Grid:
    own = next(iter(scores.values()))
    worst = np.nanmax(list(scores.values()))
    root = report.loss == "squared"
    rows = [
        [
            Cell(label, colour=line_colour(index)),
            Cell(number(score), bar=score / worst if 0 < worst < np.inf else None),
            *[Cell(number(abs(score) ** 0.5))] * root,
            Cell(percent(_change(own, score), signed=True) if index else ""),
        ]
        for index, (label, score) in enumerate(scores.items())
    ]
    header = ["Forecast", f"Mean {report.loss} loss", *["RMSE"] * root, "Combined against it"]
    scored = int(np.count_nonzero(~np.isnan(next(iter(report.losses.values())))))
    caption = f"Over {counted(scored, 'row')} with an outcome. A baseline called best is chosen in hindsight."
    return Grid("Scores", header, rows, caption, lead=True)


def _coverage_grid(report: ForecastReport) -> Grid:
    rows = []
    for level, column in zip(report.quantiles, _columns(report).T, strict=True):
        share = _mean(np.where(np.isnan(column + report.outcomes), np.nan, report.outcomes <= column))
        rows.append(
            [Cell(f"{level:g}"), Cell(percent(share), bar=share), Cell(f"{100 * (share - level):+z.1f}")]
        )
    caption = "The share of outcomes at or below each combined quantile. It should be near the level."
    return Grid("Coverage", ["Quantile", "Covered", "Points off"], rows, caption)


class _SeriesScores:
    """Each series' mean loss, for the combined forecast and for the first baseline."""

    def __init__(self, report: ForecastReport, series: NDArray[Any], sizes: NDArray[Any]) -> None:
        self.report, self.series, self.sizes = report, series, sizes
        self.labels = list(report.losses)[:2]
        losses = [report.losses[label] for label in self.labels]
        self.scored = np.bincount(series, ~np.isnan(losses[0]))
        totals = np.array([np.bincount(series, np.where(np.isnan(each), 0, each)) for each in losses])
        self.means = totals / np.where(self.scored > 0, self.scored, np.nan)
        self.gains = totals[-1] - totals[0]
        by_loss = np.argsort(-totals[0], kind="stable")
        self.ranking = by_loss[sizes[by_loss] > 0]

    def _name(self, index: int) -> str:
        return str(self.report.series_names[index]) if len(self.report.series_names) else str(index)

    def tiles(self) -> list[Tile]:
        count, ahead = int(np.count_nonzero(self.scored)), int(np.count_nonzero(self.gains > 0))
        if not count:
            return []
        return [Tile(f"Series ahead of {self.labels[-1]}", percent(ahead / count), f"{ahead:,} of {count:,}")]

    def grid(self) -> Grid:
        rows = [
            [
                Cell(self._name(index)),
                Cell(f"{self.sizes[index]:,}"),
                *(Cell(number(score)) for score in self.means[:, index]),
                Cell(percent(_change(self.means[0, index], self.means[-1, index]), signed=True)),
            ]
            for index in self.ranking[:_LISTED_SERIES].tolist()
        ]
        caption = "Mean loss, the series with the largest total loss first."
        if len(self.ranking) > len(rows):
            caption += f" These are {len(rows)} of {len(self.ranking):,}."
        return Grid("By series", ["Series", "Rows", *self.labels, "Change"], rows, caption)

    def details(self, times: NDArray[Any], members: Members) -> list[Chart]:
        """Charts of all the series if they are few, and otherwise of the telling ones."""
        chosen = dict.fromkeys(self.ranking.tolist(), "")
        if len(chosen) > _DETAILED_SERIES:
            by_gain = self.ranking[np.argsort(-self.gains[self.ranking], kind="stable")]
            chosen = {
                by_gain[0]: f"Did best against {self.labels[-1]}.",
                by_gain[len(by_gain) // 2]: "A typical series.",
                by_gain[-1]: f"Did worst against {self.labels[-1]}.",
            }
            chosen.setdefault(self.ranking[0], "Has the largest loss.")
        found = []
        for index, reason in chosen.items():
            rows, name = np.flatnonzero(self.series == index), self._name(int(index))
            timeline = Timeline(times[rows], 200)
            table = self.report.weights[rows]
            own = Members(members.names, table, None, like=members)
            draw = partial(charts.weights, times=times[rows], table=table, members=own)
            found += [
                _forecast_chart(self.report, timeline, rows, name, reason, narrow=True, main=False),
                Chart("Its weights", draw, narrow=True, main=False),
            ]
        return found
