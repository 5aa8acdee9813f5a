"""What a report says, before it is laid out as a figure or as a page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from bregman.report.inputs import Certificate, Floats
from bregman.report.summary import percent as percent
from bregman.tables.text import counted, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#1c2430"
MUTED = "#667085"
ACCENT = "#2563c9"
OTHERS = "#dadfe7"
BAD = "#d9673f"
# Told apart with the common kinds of colour blindness too. The subject of the report is always ACCENT.
BASELINES = ("#e08a1e", "#8a94a6", "#1f9e7a", "#b5539c", "#7a5c3e", "#56b4e9")
MEMBERS = ("#3f78d1", "#f0a640", "#35ab8b", "#c873b1", "#7cc4ec", "#d9673f", "#7d6bc4", "#b7c24f")

_LISTED_MEMBERS = 15


@dataclass(frozen=True)
class Chart:
    """One pair of axes. ``narrow`` blocks come two to a row. It may be only in the figure, or only on the page."""

    title: str
    draw: Callable[["Axes"], None]
    caption: str = ""
    narrow: bool = False
    in_figure: bool = True
    on_page: bool = True


@dataclass(frozen=True)
class Cell:
    """A table's cell, with a colour swatch before it or a bar of length 0 to 1 beside it.

    ``tone`` is "good" or "bad" for a figure that is.
    """

    text: str
    colour: str | None = None
    bar: float | None = None
    tone: str = ""


@dataclass(frozen=True)
class Grid:
    """A table whose first column names the row.

    The row numbered ``lead`` is the report's subject. Rows from ``fold`` on are hidden until they are asked for.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    lead: int | None = None
    narrow: bool = False
    fold: int | None = None


@dataclass(frozen=True)
class Heading:
    """A question that the blocks after it answer, and the answer in short."""

    title: str
    answer: str = ""


Block = Heading | Chart | Grid | Certificate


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
    blocks: Sequence[Block]
    facts: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()
    tiles_caption: str = ""


def paired(blocks: Sequence[Block]) -> list[Block]:
    """The blocks, with any narrow one that has no neighbour made wide."""
    laid: list[Block] = []
    waiting = False
    for block in [*blocks, Heading("")]:
        narrow = isinstance(block, Chart | Grid) and block.narrow
        if waiting and not narrow and isinstance(last := laid[-1], Chart | Grid):
            laid[-1] = replace(last, narrow=False)
        waiting = narrow and not waiting
        laid.append(block)
    return laid[:-1]


def line_colour(index: int) -> str:
    """The colour of the subject, at 0, or of a baseline."""
    return BASELINES[(index - 1) % len(BASELINES)] if index else ACCENT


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

    def __init__(self, names: Sequence[str], weights: Floats, next_weights: Floats | None = None) -> None:
        self.names, self.next_weights = names, next_weights
        known = ~np.isnan(weights)
        self.means = np.sum(weights, axis=0, where=known) / max(known.any(axis=1).sum(), 1)
        self.ranking = np.argsort(-self.means, kind="stable")
        self.colours = dict(zip(self.ranking.tolist(), MEMBERS, strict=False))

    def grid(self, noun: str) -> Grid:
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
            ]
            for index in self.ranking.tolist()
            if index in listed
        ]
        header = [noun.capitalize(), *shares]
        rest = 1 - self.means[list(listed)].sum() / (self.means.sum() or 1)
        hidden = len(self.names) - len(rows)
        caption = (
            f"Not listed: {counted(hidden, noun)}, with {percent(rest)} of the weight." if hidden else ""
        )
        return Grid(f"Leading {noun}s", header, rows, caption)
