import base64
import io
import re
import sys
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman import report
from bregman.forecasts.summary.page import describe
from bregman.report import Certificate, PortfolioReport
from bregman.report.content import Grid, Heading
from bregman.report.timeline import Timeline, outline

NAMES = ["_hidden", r"$\nosuch$ & $x^$", "<script>alert(1)</script>", "\x1b[2J東京"]

pytestmark = pytest.mark.filterwarnings("error")


def forecasts(rng, rows=30, names=("a", "b"), options=(), **keys):
    y = rng.normal(size=rows)
    table = pl.DataFrame({"y": y, **{name: y + rng.normal(size=rows) for name in names}, **keys})
    return describe(bg.combine(table, **dict(options)))


# The median is always b. Its errors are 1 and 1 in north, and 4 and 4 in south. The mean's are 2.
WORKED = pl.DataFrame(
    {
        "unique_id": ["north"] * 3 + ["south"] * 2,
        "ds": [1, 2, 3, 1, 2],
        "y": [10, 20, None, 30, 40],
        "a": [10, 20, 30, 27, 37],
        "b": [11, 21, 31, 34, 44],
        "c": [15, 25, 35, 35, 45],
    }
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
    given = describe(bg.combine(WORKED, method="median"))
    ranking = {row[0]: row[1:] for row in table(given, "Ranking")}
    assert ranking["combined"] == ["+0.0%", "+45.8%", "2.9155", "10.0%", "110.0%", ""]
    assert ranking["a"] == ["-61.3%", "+6.1%", "2.1213", "6.0%", "94.0%", "0.0%"]
    assert table(given, "Series that gain most") == [["north", "1", "2", "-50.0%"]]
    assert table(given, "Series that lose most") == [["south", "4", "2", "+100.0%"]]
    assert table(given, "Latest forecasts") == [["north", "3", "31"]]
    np.testing.assert_equal(lines(given)["north"], [[10, 20, np.nan], [11, 21, 31]])


def test_a_backtest_is_drawn_in_whole_windows_and_counted_in_series(rng):
    series, cutoff, horizon = np.indices((6, 7, 3)).reshape(3, -1)
    given = forecasts(rng, len(series), unique_id=series, cutoff=cutoff, ds=cutoff + horizon + 1)
    content, drawn = report._content(given), lines(given)
    assert {"126 rows", "6 series", "3 horizons"} <= set(content.subtitle.split(" · "))
    assert [block.title for block in content.blocks if isinstance(block, Heading)][:4] == [
        "Was combining worth it?",
        "Where did it help?",
        "Who carries the weight?",
        "What comes next?",
    ]
    view = given.examples[0]
    strokes = [np.append(view.predictions[view.windows == window], np.nan) for window in (0, 3, 6)]
    np.testing.assert_equal(drawn[view.name][1], np.concatenate(strokes)[:-1])
    assert len(drawn["Against the mean, by horizon"][0]) == 3


def test_a_day_ahead_is_shown_on_the_users_clock(rng):
    hours = np.datetime64("2024-06-30T22:00", "us") + np.arange(24) * np.timedelta64(1, "h")
    time = pl.Series(hours).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
    given = forecasts(rng, 24, time=time, y=np.full(24, np.nan))
    assert given.span == "2024-07-01 00:00 CEST to 2024-07-01 23:00 CEST"
    assert len(table(given, "Latest forecasts")) == 24
    axes = report.figure(given).axes[0]
    noon = axes.convert_xunits(hours[12])
    assert axes.xaxis.get_major_formatter().format_ticks([noon, noon + 0.125]) == ["12:00", "15:00"]


def test_coverage_counts_outcomes_at_or_below_each_quantile():
    quantiles = {f"{name}_q{level}": value for name in "ab" for level, value in ((0.1, 0.0), (0.9, 2.5))}
    given = describe(bg.combine(pl.DataFrame({"y": [0, 1, 2, 3, None], **quantiles}), quantiles=[0.1, 0.9]))
    assert table(given, "Coverage") == [["0.1", "25.0%", "+15.0"], ["0.9", "75.0%", "-15.0"]]
    assert "80% interval" in [text.get_text() for text in report.figure(given).axes[0].get_legend().texts]


def test_only_a_method_with_a_theorem_shows_a_bound(rng):
    assert "bound" not in report.page(forecasts(rng)).split("<body>")[1]
    assert "Proven bound" in report.page(forecasts(rng, options={"method": "mlpoly"}))


def test_a_context_has_a_table():
    given = describe(bg.combine(WORKED.with_columns(sale=pl.col("ds") == 1), method="median", context="sale"))
    assert table(given, "By sale")[1] == ["1", "2", "2.9155", "+0.0%", "12.5%", "112.5%"]


def test_the_best_forecaster_is_named_with_its_bias():
    tiles = report._content(describe(bg.combine(WORKED, method="median"))).tiles
    details = {tile.label: tile.detail for tile in tiles}
    assert details["Against the best one"] == "a, in hindsight, forecasts 94.0% of the total"
    assert details["WAPE"] == "forecasts 110.0% of the total"


def test_a_worked_portfolio():
    assert table(PORTFOLIO, "Figures")[0] == ["eg", "8", "100%", "193%", "25.0%"]
    assert lines(PORTFOLIO)["Drawdown"] == [[0, 0, -0.25, 0]]
    assert report.figure(PORTFOLIO).axes[0].get_yscale() == "log"
    page = report.page(PORTFOLIO)
    assert len(images(page)) == 3
    assert "Proven bound <b>2</b>" in page


def test_names_stay_text_and_the_page_loads_nothing(rng, tmp_path):
    given = forecasts(rng, 32, names=NAMES, series=NAMES * 8)
    report.write_page(
        replace(given, title=NAMES[2], facts={NAMES[2]: NAMES}, notes=NAMES), tmp_path / "page.html"
    )
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|\x1b|https?:|url\(", page)
    drawn = {text for image in images(page) for text in image.itertext()}
    for name in [*NAMES[:3], r"\x1b[2J東京"]:
        assert name in unescape(page)
        assert name in drawn


def test_a_figure_needs_no_pyplot_and_shows_in_a_notebook(rng):
    figure = report.figure(forecasts(rng, names=NAMES[:3], series=NAMES[:2] * 15))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "matplotlib.pyplot" not in sys.modules


def test_the_headlines_stay_inside_the_figure(rng):
    y = 100 + rng.normal(size=200)
    figure = bg.combine(y[:, None] + rng.normal(size=(200, 2)) * [1, 5], y, level=[80]).plot()
    figure.draw_without_rendering()
    assert "80% interval covered" in figure.get_supxlabel()
    assert all(text.get_window_extent().x1 < figure.bbox.x1 for text in figure.texts)


def test_pyplot_knows_the_figure_once_it_is_imported():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure = report.figure(PORTFOLIO)
    assert plt.gcf() is figure
    plt.close(figure)


@pytest.mark.parametrize("count", [1, 2000])
def test_the_page_stays_small(rng, count):
    rows = np.arange(12_000)
    names = [f"a forecaster with the long name number {index}" for index in range(20)]
    time = np.datetime64("2020-01-01T00", "us") + rows // count * np.timedelta64(1, "h")
    page = report.page(forecasts(rng, len(rows), names, {"method": "mean"}, time=time, series=rows % count))
    assert len(page) < 400_000
    assert page.count("<tr") < 60


@pytest.mark.parametrize("case", ["skipped", "one row", "no forecast"])
def test_a_run_with_nothing_to_score_still_has_a_figure(case):
    combiner = bg.Combiner(keep=0)
    combiner.run(WORKED[:2])
    later = {
        "skipped": WORKED[:1].with_columns(ds=0),
        "one row": WORKED[2:3],
        "no forecast": WORKED[2:3].select("unique_id", "ds"),
    }
    given = describe(combiner.run(later[case]))
    report.figure(given).savefig(io.BytesIO(), format="svg")
    assert "no row has both" in report.page(given)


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
