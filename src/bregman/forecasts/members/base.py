"""What a member is: one way to choose weights. The engine mixes its members by how well each has done."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, jitable
from bregman.forecasts.engine.moments import blend
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.memory import MOMENT_AXES, ROWS, Layout, Layouts, Scope
from bregman.forecasts.schedule.timeline import Order

# The last horizon of each band, from 1. Far horizons are much like their neighbours, and share their weights.
_BAND_ENDS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256])
BANDS = np.searchsorted(_BAND_ENDS, np.arange(1, _BAND_ENDS[-1] + 2))
"""The band of each horizon, from 0. Later ones have the last."""

# The ridge that pulls towards equal weights. It grows with the rows of a round, since those share their shocks.
_RIDGE, _RIDGE_PER_ROW = 3.0, 0.1
# The panel's say is halved once a series has this many rows, so that one unlike the rest can go its own way.
_INDEPENDENCE = 100.0

# The axes of the panel's moments; of a series', which are empty with many forecasters; and of just the rows that
# give each forecaster's own loss.
MOMENTS, OWN_MOMENTS, LOSS_MOMENTS = ((axis, "forecaster") for axis in MOMENT_AXES)


class Lesson(NamedTuple):
    """The ``moments`` of some outcomes of one series, whose rows had the same cutoff and context.

    ``opens`` says whether they are the first of their cutoff, which starts a round. The series' earlier sums count
    by ``kept``, and these count by ``weight`` in the panel. ``loss`` is the median's, which the moments leave out.
    """

    series: int
    values: Order
    opens: bool
    kept: float
    weight: float
    loss: float
    moments: Array


@jit_struct
class News(NamedTuple):
    """The moments of all the lessons since the last cutoff, and how many ``rounds`` the panel's ``series`` opened."""

    moments: Array
    by_band: Array
    rounds: float
    series: float

    def left(self, fading: float) -> float:
        """What this leaves of the past. A round is over when the mean series has had one."""
        return fading if self.rounds == self.series else float(fading ** (self.rounds / self.series))


class Occasion(NamedTuple):
    """A row to be predicted. ``first`` is true unless it follows one of the same series and cutoff."""

    series: int
    horizon: int
    band: int
    values: Order
    first: bool
    new_band: bool


class MemberStruct(Protocol):
    """A member as compiled code sees it."""

    def learn(self, lesson: Lesson) -> None:
        """Bring the series' own sums up to date, and add to any news of the member's own."""

    def share(self, news: News, solver: Solver) -> None:
        """Bring the panel's sums up to date."""

    def weigh(self, occasion: Occasion, solver: Solver, weights: Array) -> bool:
        """Write weights that are not negative over the last ones, or return False if those still hold."""


class Member(ABC):
    """The Python half of a member.

    Attributes
    ----------
    name : str
        The prefix of its saved arrays.
    start : float
        Its share before any outcome, relative to the others'. With 0 it must earn one.
    fills : bool
        Whether the weights of the forecasters who are present are scaled up to 1. If not, the median gets the rest.
    by_row : bool
        Whether its weights may differ between the rows of one series, cutoff and band of horizons.
    """

    name: str
    start = 1.0
    fills = by_row = False

    def layouts(self) -> Layouts:
        """Its arrays."""
        return {}

    @abstractmethod
    def struct(self, arrays: Mapping[str, Array]) -> MemberStruct:
        """The compiled half, which works on ``arrays`` in place."""


@jit_struct
class PanelMoments(NamedTuple):
    """The moments of the whole panel, of which each round leaves ``fading``, and the rounds behind them."""

    fading: float
    moments: Array
    rounds: Array

    def absorb(self, news: News) -> float:
        """Add the news, and return what was left of the past."""
        kept = news.left(self.fading)
        blend(kept, self.moments, 1.0, news.moments, self.moments)
        self.rounds[0] = kept * self.rounds[0] + news.rounds
        return kept

    def rows(self) -> float:
        return float(self.moments[ROWS, 0])

    def ridge(self, news: News) -> float:
        return float(_RIDGE + _RIDGE_PER_ROW * self.rows() * news.series / max(self.rounds[0], 1.0))


def panel_layouts(axes: tuple[str, str] = MOMENTS) -> dict[str, Layout]:
    """The arrays of a `PanelMoments`."""
    return {"panel": Layout(Scope.PANEL, axes), "rounds": Layout(Scope.PANEL, (1,))}


@jitable
def panel_rows(most: float, own_rows: float) -> float:
    """How many mean rows of the panel join a series' own."""
    return most / (1.0 + own_rows / _INDEPENDENCE)
