"""Mix the members by their past predictions over the whole panel. The same solve chooses a member's weights."""

from typing import NamedTuple

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, jitable, vectors
from bregman.forecasts.engine.moments import (
    INF,
    SCALE_FADING,
    Parabolas,
    add_row,
    blend,
    deviations,
    scaling_of,
)
from bregman.forecasts.engine.solver import minimize
from bregman.forecasts.members.base import News, PanelMoments
from bregman.forecasts.memory import LINEAR, ROWS, Layout, Scope

FADING = 0.99
# The ridge that pulls the shares to where they started. It grows with the rows of a round.
_RIDGE, _RIDGE_PER_ROW = 1.6, 0.16
# The members' loss counts as at least this share of the forecasters'.
_LEAST_LOSS = 1e-3
# A slow choice is made again once this share of its rounds is new.
_FRESH = 1 / 24

_MEMBERS = ("member_moment", "member")
LAYOUTS = {
    "tallies": Layout(Scope.SERIES, (2,)),
    "panel": Layout(Scope.PANEL, _MEMBERS),
    "rounds": Layout(Scope.PANEL, (1,)),
    "news": Layout(Scope.NEWS, _MEMBERS),
    "shares": Layout(Scope.CHOICE, ("member",)),
    "unused": Layout(Scope.CHOICE, (1,)),
    "tableau": Layout(Scope.SCRATCH, _MEMBERS),
    "scratch": Layout(Scope.SCRATCH, (2, "member")),
    "column": Layout(Scope.SCRATCH, ("member_moment",)),
}


@jitable
def is_due(unused: Array, news: News, rounds: float) -> bool:
    """Whether a choice that rests on so many ``rounds`` is worth making again. ``unused`` counts those since."""
    unused[0] += news.rounds
    due = unused[0] >= _FRESH * rounds and news.moments[ROWS, 0] > 0.0
    if due:
        unused[0] = 0.0
    return bool(due)


@jit_struct
class Mix(NamedTuple):
    """Its inputs are the members' predictions less the row's center. ``tallies`` sum 1 and their loss."""

    anchor: Array
    tallies: Array
    panel: PanelMoments
    news: Array
    shares: Array
    unused: Array
    tableau: Array
    scratch: Array
    column: Array

    def learn(
        self, series: int, members: Array, center: float, y: float, loss: Parabolas, scaling: float
    ) -> None:
        """Learn from one row, whose forecasters' loss has this ``scaling``."""
        tally, z, present = self.tallies[series], self.scratch[0], self.scratch[1]
        base = vectors.dot(members, self.anchor)
        low, high = deviations(readonly(members), base, INF, z, present)
        fit = loss.fit(center + base, y, low, high)
        # The members have a scale of their own, since they may do far better than the forecasters.
        typical = fit.loss + _LEAST_LOSS / scaling
        scaling = scaling_of(typical, tally[1], tally[0])
        add_row(self.news, z, present, scaling * fit.curvature, scaling * fit.pull, 1.0)
        tally[0], tally[1] = SCALE_FADING * tally[0] + 1.0, SCALE_FADING * tally[1] + typical

    def share(self, news: News) -> None:
        """Take in the news, and choose the shares."""
        own = News(self.news, news.by_band, news.rounds, news.series)
        self.panel.absorb(own)
        rows, rounds = self.panel.rows(), max(self.panel.rounds[0], 1.0)
        if rows == 0.0:
            vectors.copy(self.anchor, self.shares)
            return
        if is_due(self.unused, own, rounds) or vectors.total(self.shares) == 0.0:
            ridge = _RIDGE + _RIDGE_PER_ROW * rows * news.series / rounds
            blend(1.0, self.panel.moments, 0.0, self.panel.moments, self.tableau)
            vectors.add_scaled(self.tableau[LINEAR], ridge, self.anchor, self.tableau[LINEAR])
            minimize(self.tableau, ridge, self.column, self.shares)
