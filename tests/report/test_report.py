import base64
import io
import re
import sys
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest

from bregman import report
from bregman.report import Certificate, ForecastReport, PortfolioReport
from bregman.report.content import Grid
from bregman.report.timeline import Timeline, outline

NAMES = ["_hidden", r"$\nosuch$ & $x^$", "<script>alert(1)</script>", "\x1b[2J東京"]

pytestmark = pytest.mark.filterwarnings("error")


def forecasts(rng, rows=30, names=("a", "b"), **options):
    outcomes = rng.normal(size=rows)
    predictions = outcomes + rng.normal(size=rows)
    given = {
        "forecasters": names,
        "outcomes": outcomes,
        "predictions": predictions,
        "weights": rng.dirichlet(np.ones(len(names)), rows),
        "losses": {"combined": (outcomes - predictions) ** 2, "mean": outcomes**2},
    }
    return ForecastReport(**given | options)


WORKED = ForecastReport(
    forecasters=["a", "b"],
    times=np.array([2, 1, 1, 2, 3]),
    series=np.array([0, 0, 1, 1, 1]),
    series_names=["north", "south"],
    outcomes=np.array([20, 10, 1, np.nan, np.nan]),
    predictions=np.array([21.0, 12, 4, 5, 6]),
    weights=np.array([[1, 0], [0.5, 0.5], [0.5, 0.5], [0.5, 0.5], [np.nan, np.nan]]),
    losses={"combined": np.array([1, 4, 9, np.nan, np.nan]), "mean": np.array([16, 4, 1, np.nan, np.nan])},
    certificate=Certificate(3.5, None, "No bound holds under delay."),
)
PORTFOLIO = PortfolioReport(
    assets=["A", "B"],
    wealth={"eg": np.array([1, 2, 1.5, 8]), "buy and hold": np.array([1.0, 1, 1, 4])},
    weights=np.full((3, 2), 0.5),
    certificate=Certificate(0.5, 2.0),
)


def table(given, title):
    grid = next(
        block for block in report._content(given).blocks if isinstance(block, Grid) and block.title == title
    )
    return [[cell.text for cell in row] for row in grid.rows]


def lines(given):
    return {
        axes.get_title("left"): [list(line.get_ydata()) for line in axes.lines]
        for axes in report.figure(given).axes
    }


def images(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [ElementTree.fromstring(base64.b64decode(image)) for image in found]


@pytest.fixture(autouse=True)
def without_pyplot(monkeypatch):
    monkeypatch.delitem(sys.modules, "matplotlib.pyplot", raising=False)


def test_the_tables_of_a_worked_forecast():
    assert table(WORKED, "Scores") == [
        ["combined", "4.6667", "2.1602", ""],
        ["mean", "7", "2.6458", "-33.3%"],
    ]
    assert table(WORKED, "Leading forecasters") == [["a", "62.5%"], ["b", "37.5%"]]
    assert table(WORKED, "By series") == [
        ["south", "3", "9", "1", "+800.0%"],
        ["north", "2", "2.5", "10", "-75.0%"],
    ]


def test_the_lines_of_a_worked_forecast():
    drawn = lines(WORKED)
    # At time 2 only one series has an outcome, so the other's forecast is left out of the total.
    np.testing.assert_equal(drawn["Forecast against outcome"], [[11, 20, np.nan], [16, 21, 6]])
    assert drawn["Cumulative loss"] == [[13, 14, 14], [5, 21, 21]]
    assert drawn["Regret against each baseline"][-1] == [8, -7, -7]


def test_coverage_counts_outcomes_at_or_below_each_quantile(rng):
    outcomes, predictions = np.array([0, 1, 2, 3, np.nan]), np.tile([0.0, 2.5], (5, 1))
    given = forecasts(rng, 5, outcomes=outcomes, predictions=predictions, quantiles=np.array([0.1, 0.9]))
    assert table(given, "Coverage") == [["0.1", "25.0%", "+15.0"], ["0.9", "75.0%", "-15.0"]]
    assert "quantiles 0.1 to 0.9" in [
        text.get_text() for text in report.figure(given).axes[0].get_legend().texts
    ]


def test_a_worked_portfolio():
    assert table(PORTFOLIO, "Figures")[0] == ["eg", "8", "100%", "193%", "25.0%"]
    assert lines(PORTFOLIO)["Drawdown"] == [[0, 0, -0.25, 0]]
    assert report.figure(PORTFOLIO).axes[0].get_yscale() == "log"
    page = report.page(PORTFOLIO)
    assert len(images(page)) == 3
    assert "Proven bound <b>2</b>" in page


def test_names_stay_text_and_the_page_loads_nothing(rng, tmp_path):
    given = forecasts(rng, names=NAMES, title=NAMES[2], facts={NAMES[2]: NAMES}, notes=NAMES)
    report.write_page(replace(given, certificate=WORKED.certificate), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|\x1b|https?:|url\(", page)
    assert "No bound holds under delay." in page
    drawn = {text for image in images(page) for text in image.itertext()}
    for name in [*NAMES[:3], r"\x1b[2J東京"]:
        assert name in unescape(page)
        assert name in drawn


def test_a_figure_needs_no_pyplot_and_shows_in_a_notebook(rng):
    figure = report.figure(forecasts(rng, names=NAMES[:3], title=NAMES[1]))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "matplotlib.pyplot" not in sys.modules


def test_pyplot_knows_the_figure_once_it_is_imported():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure = report.figure(PORTFOLIO)
    assert plt.gcf() is figure
    plt.close(figure)


@pytest.mark.parametrize("count", [1, 10_000])
def test_the_page_stays_small(rng, count):
    rows = np.arange(60_000)
    names = [f"a forecaster with the long name number {index}" for index in range(60)]
    times = np.datetime64("2020-01-01T00") + rows // count
    page = report.page(forecasts(rng, len(rows), names, times=times, series=rows % count))
    assert len(page) < 400_000
    assert page.count("<tr>") < 60


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_run_with_nothing_to_score_still_has_a_figure(rng, rows):
    nothing, days = np.full(rows, np.nan), np.datetime64("2024-01-01") + np.arange(rows)
    given = forecasts(rng, rows, times=days, outcomes=nothing, losses={"combined": nothing, "mean": nothing})
    if rows == 3:
        given = replace(given, predictions=nothing, weights=np.full((3, 2), np.nan))
    report.figure(given).savefig(io.BytesIO(), format="svg")
    assert "no row has both" in report._content(given).tiles[0].detail


def test_a_ruined_portfolio_has_a_page():
    ruined = replace(
        PORTFOLIO,
        wealth={"eg": np.array([1, 0, 0, 0.0])},
        times=np.arange(3),
        certificate=Certificate(np.inf, np.inf),
    )
    assert table(ruined, "Figures") == [["eg", "0", "-100%", "n/a", "100.0%"]]
    assert len(images(report.page(ruined))) == 3


def test_thinning_keeps_the_ends_and_the_extremes(rng):
    values = rng.normal(size=100_003)
    shown = outline(values)
    assert len(shown) < 1000
    assert {0, len(values) - 1, values.argmin(), values.argmax()} <= set(shown)


def test_no_line_crosses_a_long_pause():
    timeline = Timeline(np.r_[0:20, 100:120])
    assert np.flatnonzero(np.isnan(timeline.means(np.ones(40)))).tolist() == [20]
    assert timeline.middles[[19, 21]].tolist() == [19, 100]
