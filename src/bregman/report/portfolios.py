"""The content of a report on a portfolio."""

from functools import partial

import numpy as np

from bregman.report import charts
from bregman.report.content import (
    Block,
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
from bregman.report.inputs import Floats, PortfolioReport
from bregman.report.timeline import span
from bregman.tables.text import counted, number


def content(report: PortfolioReport) -> Content:
    """The charts and tables of a run."""
    periods = len(report.weights)
    times = np.arange(periods + 1) if report.times is None else report.times
    # When the start has no time of its own, it is left out of the charts.
    start = periods + 1 - len(times)
    curves = {label: wealth[start:] for label, wealth in report.wealth.items()}
    (_, own), *baselines = report.wealth.items()
    depths = _drawdown(own)
    members = Members(report.assets, report.weights, report.next_weights)

    blocks: list[Block] = []
    if periods:
        blocks += [
            Chart(
                "Wealth",
                partial(charts.wealth, times=times, curves=curves),
                "On a logarithmic scale. A baseline called best is chosen in hindsight.",
            ),
            Chart(
                "Weights over time",
                partial(charts.weights, times=times[-periods:], table=report.weights, members=members),
                "The share of wealth held in each asset.",
            ),
            Chart(
                "Drawdown",
                partial(charts.drawdown, times=times, depths=depths[start:]),
                "How far wealth is below its highest value so far.",
            ),
            _figures(report),
        ]
    blocks += [report.certificate, members.grid("asset")]
    tiles = [
        Tile("Final wealth", number(own[-1]), f"from {number(own[0])}"),
        *(
            Tile(
                f"Against {label}",
                percent(own[-1] / other[-1] - 1, True),
                f"which ends at {number(other[-1])}",
            )
            for label, other in baselines[:1]
        ),
        Tile("Largest drawdown", percent(depths.max()), "below the peak before it"),
        *regret_tile(report.certificate),
    ]
    subtitle = " · ".join([counted(periods, "period"), counted(len(report.assets), "asset"), *span(times)])
    return Content(report.title, subtitle, tiles, blocks, report.facts, report.notes)


def _drawdown(wealth: Floats) -> Floats:
    return 1 - wealth / np.fmax.accumulate(wealth)


def _figures(report: PortfolioReport) -> Grid:
    rows = []
    for index, (label, wealth) in enumerate(report.wealth.items()):
        growth = (wealth[-1] / wealth[0]) ** (1 / (len(wealth) - 1)) - 1
        returns = wealth[1:] / wealth[:-1] - 1
        depth = _drawdown(wealth).max()
        rows.append(
            [
                Cell(label, colour=line_colour(index)),
                Cell(number(wealth[-1])),
                Cell(f"{number(100 * growth, 3)}%"),
                Cell(f"{number(100 * returns.std(), 3)}%" if np.isfinite(returns).all() else "n/a"),
                Cell(percent(depth), bar=depth),
            ]
        )
    header = ["Strategy", "Final wealth", "Growth", "Volatility", "Largest drawdown"]
    caption = "Growth is the compound return of one period, and volatility the standard deviation of returns."
    return Grid("Figures", header, rows, caption, lead=0)
