"""Stake no more than has been tested.

Rows of one round share their shocks, so evidence comes in rounds, not rows. The mix is a move away from the trusted
member, which is the median or the prior. A move far larger than those that a few outcomes have tested is cut down, and
the more so if it rests on forecasters who have been there for only part of the record.
"""

from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.lanes import WIDTH, load_whole, splat, sum_of
from bregman.forecasts.engine.moments import SCALE_FADING
from bregman.forecasts.members.base import News
from bregman.forecasts.memory import PRESENT, ROWS, Layout, Scope

# The panel's sums: of 1, of each move's square as a share of its series' usual square, of the series' outcomes,
# and of the rows behind ``presence``.
_ROWS, _MOVES, _TIMES, _TAUGHT = range(4)
_FADING = 0.99
# After T times, a move's square may be so many times T the mean tested one. From the second number on, T counts twice.
_STAKE, _FEW_TIMES = 1.5, 6.0
# A move's square counts as at most this many times the usual one, so that a long record is trusted in full.
_LARGEST = 25.0

LAYOUTS = {
    "squares": Layout(Scope.SERIES, (2,)),
    "tested": Layout(Scope.PANEL, (4,)),
    "presence": Layout(Scope.PANEL, ("forecaster",)),
    "news": Layout(Scope.NEWS, (4,)),
    "allowed": Layout(Scope.CHOICE, (1,)),
}


@jit_struct
class Stake(NamedTuple):
    """A series' ``squares`` are fading sums of 1, and of the squares of the trusted member's miss and of the move.

    All squares are divided by the horizon, as a random walk's would be. ``presence`` sums each one's forecasts.
    """

    squares: Array
    tested: Array
    presence: Array
    news: Array
    allowed: Array

    def taken(self, series: int, horizon: int, move: float, z: Array) -> float:
        """The share of the move that is taken, given the forecasts' distances ``z`` from their median."""
        rows, usual = self.squares[series, 0], self.squares[series, 1]
        distances, tested = splat(0.0), splat(0.0)
        for i in range(0, len(z), WIDTH):
            sizes = abs(load_whole(z, i))
            distances, tested = distances + sizes, tested + sizes * load_whole(self.presence, i)
        whole = sum_of(distances) * self.tested[_TAUGHT]
        if whole == 0.0 or rows == 0.0:
            return 1.0
        senior, size = sum_of(tested) / whole, move * move * rows
        allowed, usual = self.allowed[0] * senior * senior * senior, usual * (horizon + 1.0)
        return 1.0 if size <= allowed * usual else min(max(allowed * usual / size, allowed / _LARGEST), 1.0)

    def learn(self, series: int, horizon: int, move: float, miss: float, times: float) -> None:
        """Book a row. ``times`` is 1 for the first row of each outcome."""
        squares, per_step = self.squares[series], 1.0 / (horizon + 1.0)
        squares[0] = SCALE_FADING * squares[0] + 1.0
        squares[1] = SCALE_FADING * squares[1] + (miss * miss + move * move) * per_step
        self.news[_ROWS] += 1.0
        self.news[_MOVES] += move * move * per_step * squares[0] / squares[1] if squares[1] > 0.0 else 0.0
        self.news[_TIMES] += times

    def overlap(self) -> float:
        """How many rows have forecast each outcome."""
        return max(self.tested[_ROWS] / max(self.tested[_TIMES], 1.0), 1.0)

    def share(self, news: News) -> None:
        """Take in the news."""
        kept, tested = news.left(_FADING), self.tested
        vectors.add_scaled(self.news, kept, tested, tested)
        vectors.add_scaled(news.moments[PRESENT], kept, self.presence, self.presence)
        tested[_TAUGHT] += news.moments[ROWS, 0]
        times = tested[_TIMES] / news.series
        self.allowed[0] = (
            _STAKE * tested[_MOVES] / max(tested[_ROWS], 1.0) * times * max(times / _FEW_TIMES, 1.0)
        )
