"""A forecaster that mostly says 0, and far too little in all, does nothing with its weight but shrink the mix.

Each series' losses are scaled by its recent ones, so the quiet series of a sparse panel would vote for that, and the
total would fall short of the demand. Its zeros therefore stay out of the members' mix. They get only the weight
by which the total of the others has been shown to be too high.
"""

from typing import NamedTuple

from bregman.checks import Array, readonly
from bregman.compiled import jit_struct, outlined, vectors
from bregman.compiled.lanes import (
    WIDTH,
    any_of,
    load_or,
    load_whole,
    minimum,
    splat,
    store_whole,
    sum_of,
    where,
)
from bregman.forecasts.engine.moments import NAN
from bregman.forecasts.members.base import News
from bregman.forecasts.memory import Layout, Scope

# A forecaster's zeros less its other values, and its total less this share of the outcomes', in its series' levels.
_ZEROS, _TOTAL, _LEAST_SHARE = 0, 1, 0.5
# Sums of 1, of the mix, of its excess over the outcome, and of the square of that, each relative to its series' level.
_ROWS, _MIX, _EXCESS, _SQUARES = range(4)
# The zeros that make a habit, the standard errors of the excess that are not trusted, and a round's fading.
_HABIT, _DOUBT, _FADING = 3.0, 2.0, 0.99
# A value counts as at most this many levels.
_LARGEST = 25.0

LAYOUTS = {
    "levels": Layout(Scope.SERIES, (2,)),
    "said": Layout(Scope.PANEL, (2, "forecaster")),
    "totals": Layout(Scope.PANEL, (4,)),
    "new_said": Layout(Scope.NEWS, (2, "forecaster")),
    "new_totals": Layout(Scope.NEWS, (4,)),
    "silent": Layout(Scope.CHOICE, ("forecaster",)),
    "chosen": Layout(Scope.CHOICE, (2,)),
    "kept": Layout(Scope.SCRATCH, ("forecaster",)),
}


@jit_struct
class Zeros(NamedTuple):
    """``said`` sums up each one's forecasts. ``chosen`` has how many are ``silent``, and their weight."""

    applies: bool
    levels: Array
    said: Array
    totals: Array
    new_said: Array
    new_totals: Array
    silent: Array
    chosen: Array
    kept: Array

    def set_aside(self, x: Array) -> tuple[Array, float]:
        """The row without its silent zeros, and their number. A row that has nothing else keeps them."""
        if self.chosen[0] == 0.0:
            return x, 0.0
        counts, others = splat(0.0), splat(0.0)
        for i in range(0, len(x), WIDTH):
            values = load_or(x, i, NAN)
            aside = (values == 0.0) & (load_whole(self.silent, i) > 0.0)
            store_whole(self.kept, i, where(aside, NAN, values))
            counts, others = (
                counts + where(aside, 1.0, 0.0),
                others + where(~aside & (values == values), 1.0, 0.0),
            )
        return (readonly(self.kept[: len(x)]), sum_of(counts)) if sum_of(others) > 0.0 else (x, 0.0)

    def weight(self, aside: float) -> float:
        """That of the zeros in a row from which so many were set ``aside``."""
        return float(self.chosen[1]) if aside else 0.0

    def listen(self, series: int, x: Array, y: float) -> None:
        """Book what each forecaster said in a row, once one has said 0 in its series."""
        level, heard = self.levels[series], self.levels[series, 0] > 0.0
        for i in range(0, len(x), WIDTH):
            heard = heard or any_of(load_or(x, i, NAN) == 0.0)
        if self.applies and heard:
            self.book(level, x, y)

    @outlined
    def book(self, level: Array, x: Array, y: float) -> None:
        size = max(vectors.largest(x), -vectors.smallest(x))
        if not size > 0.0:
            return
        level[0], level[1] = _FADING * level[0] + 1.0, _FADING * level[1] + size
        unit, zeros, totals = level[0] / level[1], self.new_said[_ZEROS], self.new_said[_TOTAL]
        for i in range(0, len(x), WIDTH):
            sizes = abs(load_or(x, i, NAN))
            store_whole(
                zeros, i, load_whole(zeros, i) + where(sizes == 0.0, 1.0, where(sizes > 0.0, -1.0, 0.0))
            )
            excess = minimum(unit * sizes, _LARGEST) - _LEAST_SHARE * min(unit * abs(y), _LARGEST)
            store_whole(totals, i, load_whole(totals, i) + where(sizes == sizes, excess, 0.0))

    def learn(self, series: int, mix: float, y: float) -> None:
        """Book a row from which silent zeros were set aside, and in which the others' mix was ``mix``."""
        level = self.levels[series]
        if level[1] > 0.0:
            unit = level[0] / level[1]
            excess = unit * (mix - y if mix >= 0.0 else y - mix)
            self.new_totals[_ROWS] += 1.0
            self.new_totals[_MIX] += unit * abs(mix)
            self.new_totals[_EXCESS] += excess
            self.new_totals[_SQUARES] += excess * excess

    def share(self, news: News) -> None:
        """See who is silent, and choose their weight."""
        for i in range(0, len(self.silent), WIDTH):
            zeros = load_whole(self.said[_ZEROS], i) + load_whole(self.new_said[_ZEROS], i)
            total = load_whole(self.said[_TOTAL], i) + load_whole(self.new_said[_TOTAL], i)
            store_whole(self.said[_ZEROS], i, zeros)
            store_whole(self.said[_TOTAL], i, total)
            store_whole(self.silent, i, where((zeros >= _HABIT) & (total <= 1e-9), 1.0, 0.0))
        self.chosen[0], totals = vectors.total(self.silent), self.totals
        if self.new_totals[_ROWS] > 0.0:
            vectors.add_scaled(self.new_totals, news.left(_FADING), totals, totals)
            excess = totals[_EXCESS]
            noise = _DOUBT**2 * (totals[_SQUARES] - excess * excess / totals[_ROWS] + 4.0)
            proven = excess - noise / excess if excess > 0.0 and excess * excess > noise else 0.0
            self.chosen[1] = min(proven / totals[_MIX], 1.0)
