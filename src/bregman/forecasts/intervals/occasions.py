"""How much wider the errors are on each occasion, which is one value of the context columns together."""

from typing import NamedTuple

from bregman.checks import Array
from bregman.compiled import jit_struct, vectors

# So many rows of the usual size join an occasion's own, and a residual counts as at most so many scales.
_USUAL_ROWS, _LARGEST = 3.0, 25.0


@jit_struct
class Occasions(NamedTuple):
    """Sums of 1 and of the scaled residuals' sizes: first of all rows, and then of each occasion's."""

    sums: Array
    news: Array

    def factor(self, occasion: int) -> float:
        """The size of its residuals over the usual size. The occasion -1 is none."""
        if occasion < 0 or self.sums[0, 1] == 0.0:
            return 1.0
        own, usual = self.sums[occasion + 1], self.sums[0, 1] / self.sums[0, 0]
        return float((own[1] / usual + _USUAL_ROWS) / (own[0] + _USUAL_ROWS))

    def learn(self, occasion: int, size: float) -> None:
        """Book a residual of this ``size`` in its row's scale."""
        if occasion >= 0:
            for at in 0, occasion + 1:
                self.news[at, 0] += 1.0
                self.news[at, 1] += min(size, _LARGEST)

    def share(self) -> None:
        """Take in the news."""
        for at in range(len(self.sums)):
            vectors.add_scaled(self.sums[at], 1.0, self.news[at], self.sums[at])
