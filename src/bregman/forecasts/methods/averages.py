"""The plain mean and the plain median, which learn nothing."""

from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors
from bregman.compiled.status import OK
from bregman.domains import Simplex
from bregman.forecasts.methods.base import Method, awake_dot, book_regret, mark_awake, slope_at
from bregman.forecasts.methods.median import add_median_weights, middles, remember_median
from bregman.losses import LossPart
from bregman.rules.base import Sums, restrict
from bregman.rules.memory import Memory
from bregman.rules.sight import Sight, look_at


@jit_struct
class AveragePart(NamedTuple):
    median: bool
    sums: Sums
    recent: Array
    awake: Array

    def look(self, x: Array) -> Sight:
        return look_at(x, self.recent, 1.0)

    def predict(self, x: Array, sight: Sight, note: Array, weights: Array) -> tuple[float, int]:
        count = mark_awake(x, self.awake)
        if count == 0.0:
            return np.nan, 0
        if not self.median:
            vectors.scale(1.0 / count, self.awake, weights)
            return awake_dot(self.awake, x)[0] / count, 0
        note[0], note[1] = middles(x, int(count), self.awake)
        if len(weights):
            vectors.fill(weights, 0.0)
            add_median_weights(x, note[0], note[1], 0.0, 1.0, weights)
        return 0.5 * note[0] + 0.5 * note[1], 0

    def learn(
        self, x: Array, sight: Sight, p: float, y: float, loss: LossPart, note: Array, upcoming: Array
    ) -> tuple[int, int, Sight]:
        book_regret(self.sums, x, p, slope_at(loss, p, y, sight.size()))
        if self.median:
            remember_median(x, note[0], note[1], self.recent)
        return OK, 0, self.look(upcoming)

    def settle(self, weights: Array) -> None:
        vectors.fill(self.awake, 1.0)
        restrict(self.recent, self.awake, weights)


class Average(Method):
    """The mean or the median of each row."""

    note_width = 2

    def __init__(self, d: int, *, median: bool) -> None:
        self.domain, self.median = Simplex(d), median

    def memory(self) -> Memory:
        return Memory((), {**self.common_arrays(), "recent": (self.domain.d,)})

    def struct(self, memory: Memory) -> AveragePart:
        return AveragePart(self.median, self.sums(memory), memory["recent"], np.empty(self.domain.d))

    def obstacle(self, marks: Array) -> str:
        return "a plain average does not learn"
