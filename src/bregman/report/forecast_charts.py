"""The charts that only a report on forecasts has."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bregman.report.charts import RULE, dots, finish, short_numbers
from bregman.report.content import ACCENT, BAD, INK, MUTED, OTHERS, line_colour
from bregman.report.inputs import Floats, SeriesView
from bregman.report.summary import change
from bregman.report.timeline import Timeline, long_gaps
from bregman.tables.text import number, printable, shorten

_SHADES = ("#a9c4ef", "#cbdcf6", "#e3ecfa")
Keys = list[tuple[Artist, str]]


def end_to_end(view: SeriesView) -> NDArray[np.intp]:
    """The rows of the latest window, and going back, of each window that ends before the next one starts."""
    if view.windows is None:
        return np.arange(len(view.times))
    given = np.flatnonzero(np.isfinite(view.predictions))
    chosen: list[NDArray[np.intp]] = []
    for rows in np.split(given, np.flatnonzero(np.diff(view.windows[given])) + 1)[::-1]:
        if not chosen or view.times[rows[-1]] < view.times[chosen[-1][0]]:
            chosen.append(rows)
    return np.concatenate(chosen[::-1])


def series(axes: Axes, view: SeriesView, points: int, zone: tzinfo | None) -> None:
    """The last ``points`` outcomes, and over them whole windows of forecasts with their bands."""
    times, first = np.unique(view.times, return_index=True)
    times, outcomes = times[-points:], view.outcomes[first[-points:]]
    rows = end_to_end(view)
    rows = rows[view.times[rows] >= times[0]]
    breaks = long_gaps(view.times[rows])
    if view.windows is not None:
        breaks = np.union1d(breaks, np.flatnonzero(np.diff(view.windows[rows])) + 1)

    def broken(values: Floats) -> Floats:
        return np.insert(values[rows], breaks, np.nan)

    gaps = long_gaps(times)
    outcomes, at = (
        np.insert(outcomes, gaps, np.nan),
        np.insert(view.times[rows], breaks, view.times[rows][breaks]),
    )
    look = {"marker": "o", "markersize": 3} if len(times) <= 40 else dots(outcomes)
    (actual,) = axes.plot(
        np.insert(times, gaps, times[gaps]), outcomes, color=INK, linewidth=1.1, zorder=5, **look
    )
    path = broken(view.predictions)
    (line,) = axes.plot(at, path, color=ACCENT, linewidth=1.8, zorder=4, **dots(path))
    keys: Keys = [(actual, "outcome")] if np.isfinite(outcomes).any() else []
    keys.append((line, view.label))
    for depth, (band, shade) in enumerate(zip(view.bands, _SHADES, strict=False)):
        low, high = broken(band.low), broken(band.high)
        if np.isfinite(low).any():
            area = axes.fill_between(at, low, high, color=shade, linewidth=1.5, zorder=3 - depth / 10)
            keys.append((area, band.label))
    short_numbers(axes)
    finish(axes, times, keys, zone)
    axes.margins(x=0.01)


def overview(axes: Axes, view: SeriesView, zone: tzinfo | None) -> None:
    """A long series from end to end, as means over runs of times."""
    rows = end_to_end(view)
    timeline = Timeline(view.times[rows])
    actual, predicted = (timeline.totals(values[rows]) for values in (view.outcomes, view.predictions))
    times = timeline.middles
    keys: Keys = [
        (axes.plot(times, timeline.means(actual), color=INK, linewidth=1.1, zorder=3)[0], "outcome"),
        (axes.plot(times, timeline.means(predicted), color=ACCENT, linewidth=1.7)[0], view.label),
    ]
    if timeline.run_length > 1:
        area = axes.fill_between(times, *timeline.extremes(actual), color=RULE, linewidth=0, zorder=1)
        keys.append((area, "range of outcomes"))
    short_numbers(axes)
    finish(axes, times, keys, zone)


def _curves(axes: Axes, at: NDArray[Any], curves: Mapping[str, Floats]) -> Keys:
    keys: Keys = []
    for label, values in curves.items():
        index = ("combined", "mean", "median").index(label)
        look: dict[str, Any] = {"linewidth": 1.2} if index else {"linewidth": 2, "zorder": 3}
        look |= (
            {"marker": "o", "markersize": 3.5}
            if len(at) <= 30 and np.nansum(np.abs(values))
            else dots(values)
        )
        keys.append((axes.plot(at, values, color=line_colour(index), **look)[0], label))
    return keys


def _signed_percentages(axis: Any) -> None:
    axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{'+' * bool(value > 1e-9)}{number(round(100 * value, 6))}%")


def errors(axes: Axes, at: NDArray[Any], curves: Mapping[str, Floats]) -> None:
    """The errors of the combined forecast and its baselines, on a scale from zero."""
    keys = _curves(axes, at, curves)
    axes.set_ylim(bottom=min(axes.dataLim.y0, 0), top=1.08 * max(axes.dataLim.y1, 0) or None)
    short_numbers(axes)
    finish(axes, at, keys)
    axes.margins(x=0.03)


def ratios(axes: Axes, at: NDArray[Any], curves: Mapping[str, Floats], zone: tzinfo | None = None) -> None:
    """Errors against a baseline's, which is level at zero."""
    keys = _curves(axes, at, {label: values - 1 for label, values in curves.items()})
    _signed_percentages(axes.yaxis)
    finish(axes, at, keys, zone)
    axes.margins(x=0.03)


def spread(axes: Axes, shares: Floats) -> None:
    """Each series' error against the baseline's, from the largest gain to the largest loss."""
    changes = np.sort(shares) - 1
    edges = np.linspace(0, len(changes), min(len(changes), 400) + 1)
    changes = changes[((edges[1:] + edges[:-1]) / 2).astype(int)]
    keys: Keys = [
        (axes.stairs(changes.clip(max=0), edges, fill=True, color=ACCENT), "series that gain"),
        (axes.stairs(changes.clip(0, 1), edges, fill=True, color=BAD), "series that lose"),
    ]
    _signed_percentages(axes.yaxis)
    finish(axes, edges, keys)


def ranking(axes: Axes, names: Sequence[str], shares: Floats, own: int) -> None:
    """Errors against the mean's, the best at the top. The one numbered ``own`` is the combined forecast's."""
    at = np.arange(len(names))
    bars = axes.barh(
        at, shares.clip(max=2) - 1, color=[ACCENT if k == own else OTHERS for k in at], height=0.7
    )
    axes.bar_label(bars, [change(share) for share in shares], padding=3, fontsize=8, color=MUTED)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    finish(axes, at, [])
    axes.grid(visible=False, axis="y")
    axes.set_yticks(at, [shorten(printable(name), 24) for name in names], parse_math=False, usetex=False)
    axes.invert_yaxis()
    axes.use_sticky_edges = False
    axes.margins(x=0.18, y=0.02)
    _signed_percentages(axes.xaxis)
