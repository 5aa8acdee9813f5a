"""Plots and a self-contained page, from plain arrays.

A job fills in a `ForecastReport` or a `PortfolioReport` and hands it to `figure` or `write_page`.
Matplotlib and Jinja are imported only then.
"""

from typing import TYPE_CHECKING

import numpy as np

from bregman.io.atomic import PathLike, replacing
from bregman.report.inputs import Certificate, ForecastReport, PortfolioReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bregman.report.content import Content

__all__ = ["Certificate", "ForecastReport", "PortfolioReport", "figure", "page", "write_page"]


def figure(report: ForecastReport | PortfolioReport) -> "Figure":
    """The main charts as one figure. It shows in a notebook, or with ``plt.show()``."""
    from bregman.report.rendering import to_figure

    return to_figure(_content(report))


def page(report: ForecastReport | PortfolioReport) -> str:
    """One HTML page with every chart and table. It runs no script and loads nothing."""
    from bregman.report.rendering import to_html

    return to_html(_content(report))


def write_page(report: ForecastReport | PortfolioReport, path: PathLike) -> None:
    """Replace ``path`` with the `page`, all at once."""
    html = page(report)
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8")


def _content(report: ForecastReport | PortfolioReport) -> "Content":
    from bregman.report import forecasts, portfolios

    # A ruined portfolio, or a baseline with no loss, makes ratios that are shown as "n/a".
    with np.errstate(all="ignore"):
        return forecasts.content(report) if isinstance(report, ForecastReport) else portfolios.content(report)
