"""Drawing on one pair of axes. No setting outside the axes is read for looks, or changed."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy
from numpy.typing import NDArray

from bregman.report.content import ACCENT, INK, MUTED, OTHERS, Members, line_colour
from bregman.report.inputs import Floats
from bregman.report.timeline import Timeline, outline
from bregman.tables.text import number, printable, shorten

RULE = "#e6e9ef"
_WEIGHT_POINTS = 200


def finish(
    axes: Axes, times: NDArray[Any], keys: Sequence[tuple[Artist, str]], zone: tzinfo | None = None
) -> None:
    """Give the axes the common look, and a legend below them."""
    axes.set_facecolor("white")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(OTHERS)
    axes.grid(axis="y", color=RULE, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.tick_params(which="both", colors=MUTED, labelsize=9, length=0, pad=5)
    axes.margins(x=0)
    if times.dtype.kind == "M":
        locator = dates.AutoDateLocator(zone, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.12g}"))
    if not keys:
        return
    width = axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    labels = [shorten(printable(label), 32) for _, label in keys]
    # About 17 letters fit in an inch, and a key takes the room of 6.
    columns = len(keys)
    if sum(len(label) + 6 for label in labels) > 17 * width:
        columns = max(int(17 * width / (max(map(len, labels)) + 6)), 1)
        columns = -(-len(keys) // -(-len(keys) // columns))
    legend = axes.legend(
        [artist for artist, _ in keys],
        ["key"] * len(keys),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        borderaxespad=0,
        borderpad=0,
        ncols=columns,
        frameon=False,
        fontsize=9,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.4,
        labelcolor=INK,
        bbox_transform=offset_copy(axes.transAxes, axes.get_figure(root=True), y=-30, units="points"),
    )
    # Set afterwards, or Matplotlib would hide a name that starts with _ and typeset one with two $.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, usetex=False)


def short_numbers(axes: Axes) -> None:
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(lambda value, _: _tick(value)))


def percentages(axes: Axes) -> None:
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{number(100 * value)}%"))


def _tick(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size and abs(value) >= 1e4:
            return f"{value / size:.8g}{suffix}"
    return number(value, 8)


def dots(values: Floats) -> dict[str, Any]:
    """Line options that mark the points which have no neighbour to be joined to."""
    known = np.pad(np.isfinite(values), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    return {"marker": "o", "markersize": 3, "markevery": alone.tolist()} if alone.any() else {}


def weights(
    axes: Axes, times: NDArray[Any], table: Floats, members: Members, zone: tzinfo | None = None
) -> None:
    """The leading members' weights, stacked, and all the others' as one layer."""
    timeline = Timeline(times, _WEIGHT_POINTS)
    whole = np.sum(table, axis=1, where=~np.isnan(table))
    whole[whole == 0] = np.nan
    rows = timeline.means(timeline.totals(whole))
    layers = {
        index: timeline.means(timeline.totals(np.nan_to_num(table[:, index]) + 0 * whole)) / rows
        for index in members.colours
    }
    labels = [str(members.names[index]) for index in layers]
    heights, colours = list(layers.values()), list(members.colours.values())
    # Where the leaders hold little, show them larger and less of the others.
    top = min(np.ceil(11 * np.nan_to_num(np.sum(heights, axis=0)).max()) / 10, 1) or 1
    if others := len(members.names) - len(layers):
        heights.append(1 - np.sum(heights, axis=0))
        labels.append(f"{others:,} other{'s' * (others > 1)}")
        colours.append(OTHERS)
    middles = timeline.middles
    if len(middles) == 1:
        middles, heights = middles + np.array([0, 1]), [np.repeat(height, 2) for height in heights]
    areas = axes.stackplot(middles, heights, colors=colours, linewidth=0)
    axes.set_ylim(0, top)
    percentages(axes)
    finish(axes, times, list(zip(areas, labels, strict=True)), zone)


def _lines(axes: Axes, times: NDArray[Any], curves: Mapping[str, Floats]) -> None:
    keys: list[tuple[Artist, str]] = []
    for index, (label, values) in enumerate(curves.items()):
        shown = outline(values)
        look = {"linewidth": 1.2} if index else {"linewidth": 2, "zorder": 3}
        (line,) = axes.plot(
            times[shown], values[shown], color=line_colour(index), **look, **dots(values[shown])
        )
        keys.append((line, label))
    finish(axes, times, keys)


def wealth(axes: Axes, times: NDArray[Any], curves: Mapping[str, Floats]) -> None:
    """Wealth on a logarithmic scale, on which ruin has no place: such a line ends."""
    positive = {
        label: np.where(np.isfinite(values) & (values > 0), values, np.nan)
        for label, values in curves.items()
    }
    axes.set_yscale("log")
    _lines(axes, times, positive)
    low, high = axes.get_ylim()
    if high < 4 * low:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    elif high < 1000 * low:
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(lambda value, _: _tick(value)))


def drawdown(axes: Axes, times: NDArray[Any], depths: Floats) -> None:
    """How far wealth is below its peak, as a share of the peak."""
    shown = outline(depths)
    axes.fill_between(times[shown], -depths[shown], color=ACCENT, alpha=0.15, linewidth=0)
    axes.plot(times[shown], -depths[shown], color=ACCENT, linewidth=1)
    axes.set_ylim(top=0)
    percentages(axes)
    finish(axes, times, [])
