"""The plain mean and the plain median, which learn nothing."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.status import OK
from bregman.domains import Simplex
from bregman.forecasts.medians import add_median_weights, middles, remember_median
from bregman.forecasts.methods.base import Method, awake_dot, book_regret, mark_awake, slope_at
from bregman.learners.row_stats import RowStats, scan_row
from bregman.learners.rule import Sums, restrict, sums_of
from bregman.learners.state import StateBuffer
from bregman.losses import LossStruct


@jit_struct
class AverageStruct(NamedTuple):
    median: bool
    sums: Sums
    recent: Array
    awake: Array

    def scan_row(self, x: Array) -> RowStats:
        return scan_row(x, self.recent, 1.0)

    def predict(self, x: Array, stats: RowStats, cache: Array, weights: Array) -> float:
        count = mark_awake(x, self.awake)
        if count == 0.0:
            return np.nan
        if not self.median:
            vectors.scale(1.0 / count, self.awake, weights)
            return awake_dot(self.awake, x)[0] / count
        cache[0], cache[1] = middles(x, int(count), self.awake)
        if len(weights):
            vectors.fill(weights, 0.0)
            add_median_weights(x, cache[0], cache[1], 0.0, 1.0, weights)
        return float(0.5 * cache[0] + 0.5 * cache[1])

    def learn(
        self, x: Array, stats: RowStats, p: float, y: float, loss: LossStruct, cache: Array, upcoming: Array
    ) -> tuple[int, RowStats]:
        book_regret(self.sums, x, p, slope_at(loss, p, y, stats.size()))
        if self.median:
            remember_median(x, cache[0], cache[1], self.recent)
        return OK, self.scan_row(upcoming)

    def finalize(self, weights: Array) -> None:
        vectors.fill(self.awake, 1.0)
        restrict(self.recent, self.awake, weights)


class Average(Method):
    """The mean or the median of each row."""

    cache_width = 2

    def __init__(self, d: int, *, median: bool) -> None:
        self.domain, self.median = Simplex(d), median

    def new_state(self) -> StateBuffer:
        return StateBuffer((), {**self.common_arrays(), "recent": (self.domain.d,)})

    def struct(self, state: StateBuffer) -> AverageStruct:
        return AverageStruct(self.median, sums_of(state), state["recent"], np.empty(self.domain.d))

    def no_bound_reason(self, marks: Array) -> str:
        return "a plain average does not learn"
