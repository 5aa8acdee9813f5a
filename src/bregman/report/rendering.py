"""Laying a report's content out, as one Matplotlib figure or as one HTML page."""

import base64
import io
import re
import sys
import warnings
from importlib import resources
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bregman.report.content import INK, MUTED, Chart, Content, Grid, Heading, paired
from bregman.tables.text import number, printable, shorten

_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


class _Standalone(Figure):
    """A figure that pyplot does not know of, and that a notebook can show all the same."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def to_figure(content: Content) -> Figure:
    """The main charts, one above the other and narrow ones side by side."""
    charts = [block for block in content.blocks if isinstance(block, Chart) and block.in_figure]
    shown = [block for block in paired(charts) if isinstance(block, Chart)]
    slots = [index for index, chart in enumerate(shown) for _ in range(1 if chart.narrow else 2)]
    options: dict[str, Any] = {
        "figsize": (10, 0.8 + 1.5 * len(slots)),
        "layout": "constrained",
        "facecolor": "white",
    }
    # Whoever will call plt.show() has imported pyplot. Anybody else is spared its global state.
    pyplot = sys.modules.get("matplotlib.pyplot")
    figure: Figure = pyplot.figure(**options) if pyplot else _Standalone(**options)
    figure.get_layout_engine().set(h_pad=0.12, w_pad=0.12)  # type: ignore[union-attr, call-arg]
    tiles = [printable(f"{tile.label} {tile.value}") for tile in content.tiles]
    # More than five would run off the figure's edge.
    headlines = ["   ·   ".join(tiles[start : start + 5]) for start in range(0, len(tiles), 5)]
    figure.suptitle(
        shorten(printable(content.title), 80), x=0.012, ha="left", size=14, weight="bold", color=INK, **_PLAIN
    )
    figure.supxlabel(
        "\n".join([*headlines, content.tiles_caption]).strip(),
        x=0.012,
        ha="left",
        size=9,
        color=MUTED,
        **_PLAIN,
    )
    if shown:
        # Each row has its own margins, so that the names in a ranking do not squeeze the others.
        rows: Any = figure.subfigures(len(slots) // 2, 1, squeeze=False)
        for index, chart in enumerate(shown):
            row, column = divmod(slots.index(index), 2)
            axes = rows[row, 0].add_subplot(1, 1 + chart.narrow, 1 + column)
            axes.set_title(shorten(printable(chart.title), 56), loc="left", size=11, color=INK, **_PLAIN)
            chart.draw(axes)
    return figure


def to_html(content: Content) -> str:
    """The page. Every value passes through `printable` and is then escaped."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True,
        finalize=lambda value: number(value) if isinstance(value, float) else printable(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "shorten": shorten, "fact": _fact}
    environment.tests |= {
        "chart": lambda block: isinstance(block, Chart),
        "grid": lambda block: isinstance(block, Grid),
        "heading": lambda block: isinstance(block, Heading),
    }
    template = resources.files("bregman.report").joinpath("page.html").read_text(encoding="utf-8")
    blocks = paired([block for block in content.blocks if not isinstance(block, Chart) or block.on_page])
    return environment.from_string(template).render(content=content, blocks=blocks)


def _fact(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_fact, value[:20])) + (
            f" and {len(value) - 20:,} more" if len(value) > 20 else ""
        )
    return (
        number(value) if isinstance(value, float) else "none" if value is None else shorten(str(value), 300)
    )


def _image(chart: Chart) -> str:
    """A chart as the address of an SVG image. Its text is left for the browser, which has more fonts."""
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "bregman", "text.usetex": False}
    svg = io.StringIO()
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(5.2 if chart.narrow else 11, 3.1), layout="constrained", facecolor="white")
        chart.draw(figure.add_subplot())
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(_compact(svg.getvalue()).encode()).decode()


def _compact(svg: str) -> str:
    """Round the paths to a tenth of a point, and use the page's font."""

    def rounded(path: re.Match[str]) -> str:
        return re.sub(r"\s*([MLz])\s*", r"\1", re.sub(r"(\.\d)\d+", r"\1", path[0]))

    svg = re.sub(r'<path d="[^"]*"', rounded, svg)
    return re.sub(r'(<text style="[^"]*?)font-family: [^;"]*', r"\1font-family: system-ui, sans-serif", svg)
