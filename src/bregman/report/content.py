"""What a report says, before it is laid out as a figure or as a page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bregman.report.inputs import Certificate, Floats
from bregman.tables.text import counted, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#1c2430"
MUTED = "#667085"
ACCENT = "#2563c9"
OTHERS = "#dadfe7"
# Told apart with the common kinds of colour blindness too. The subject of the report is always ACCENT.
BASELINES = ("#e08a1e", "#8a94a6", "#1f9e7a", "#b5539c", "#7a5c3e", "#56b4e9")
MEMBERS = ("#3f78d1", "#f0a640", "#35ab8b", "#c873b1", "#7cc4ec", "#d9673f", "#7d6bc4", "#b7c24f")

_SPARE = ("#27496d", "#8c5a3c", "#2f6b57", "#8f3f5f", "#6b7686")
_LISTED_MEMBERS = 15


@dataclass(frozen=True)
class Chart:
    """One pair of axes. ``narrow`` charts come two to a row, and only ``main`` ones are in the figure."""

    title: str
    draw: Callable[["Axes"], None]
    caption: str = ""
    narrow: bool = False
    main: bool = True


@dataclass(frozen=True)
class Cell:
    """A table's cell, with a colour swatch before it or a bar of length 0 to 1 beside it."""

    text: str
    colour: str | None = None
    bar: float | None = None


@dataclass(frozen=True)
class Grid:
    """A table whose first column names the row. With ``lead``, the first row is the report's subject."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    lead: bool = False


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Content:
    """A whole report. The blocks are in reading order."""

    title: str
    subtitle: str
    tiles: Sequence[Tile]
    blocks: Sequence[Chart | Grid | Certificate]
    facts: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()


def line_colour(index: int) -> str:
    """The colour of the subject, at 0, or of a baseline."""
    return BASELINES[(index - 1) % len(BASELINES)] if index else ACCENT


def percent(share: float, signed: bool = False) -> str:
    """A share as a percentage."""
    if not np.isfinite(share):
        return "n/a"
    if abs(share) >= 100:
        return f"{number(100 * share, 3)}%"
    return f"{share:+z,.1%}" if signed else f"{share:z,.1%}"


def regret_tile(certificate: Certificate) -> list[Tile]:
    """The regret as a headline, if there is one."""
    if certificate.regret is None:
        return []
    bound = (
        "no bound applies" if certificate.bound is None else f"proven at most {number(certificate.bound, 4)}"
    )
    return [Tile("Regret", number(certificate.regret, 4), bound)]


class Members:
    """The forecasters or assets, ranked by mean weight. The first few have a colour of their own."""

    def __init__(
        self,
        names: Sequence[str],
        weights: Floats,
        next_weights: Floats | None,
        like: "Members | None" = None,
    ) -> None:
        self.names, self.next_weights = names, next_weights
        known = ~np.isnan(weights)
        self.means = np.sum(weights, axis=0, where=known) / max(known.any(axis=1).sum(), 1)
        self.ranking = np.argsort(-self.means, kind="stable")
        self.colours = dict(zip(self.ranking.tolist(), MEMBERS, strict=False))
        if like is not None:
            self._recolour(like)

    def _recolour(self, like: "Members") -> None:
        """Keep a few leaders. Each has the colour it has in ``like``, or one that stands for nobody there."""
        spare = iter(_SPARE)
        leaders = self.ranking[: len(_SPARE)].tolist()
        self.colours = {index: like.colours.get(index) or next(spare) for index in leaders}

    def grid(self, noun: str, losses: Floats | None = None) -> Grid:
        """The table of those that lead, over the run or for the next round."""
        shares = {"Mean weight": self.means}
        if self.next_weights is not None:
            shares["Next weight"] = np.nan_to_num(self.next_weights)
        peaks = np.max(list(shares.values()), axis=0)
        listed = {*self.colours, *np.argsort(-peaks, kind="stable")[:_LISTED_MEMBERS].tolist()}
        longest = peaks.max(initial=0) or 1
        rows = [
            [
                Cell(str(self.names[index]), colour=self.colours.get(index, OTHERS)),
                *(Cell(percent(share[index]), bar=share[index] / longest) for share in shares.values()),
                *([] if losses is None else [Cell(number(losses[index]))]),
            ]
            for index in self.ranking.tolist()
            if index in listed
        ]
        header = [noun.capitalize(), *shares, *([] if losses is None else ["Mean loss"])]
        rest = 1 - self.means[list(listed)].sum() / (self.means.sum() or 1)
        hidden = len(self.names) - len(rows)
        caption = (
            f"Not listed: {counted(hidden, noun)}, with {percent(rest)} of the weight." if hidden else ""
        )
        return Grid(f"Leading {noun}s", header, rows, caption)
