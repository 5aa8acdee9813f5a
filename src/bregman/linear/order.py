"""Rows that come sorted by their target, as in many published tables, and how they are shuffled.

In that order a model learns little but to repeat the last target. Its progressive loss is excellent, and it is of
no use. Labels that merely come in bursts, and a target that rises with time, are a stream's own order.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError
from bregman.linear.rows import Indices, SparseRows

MAX_SHUFFLED_VALUES = 1 << 27
# With fewer changes to expect, rows in a random order could pass for sorted.
_FEWEST_CHANGES, _FACTOR = 20, 10
# So many sorted files may have been joined end to end.
_MOST_PARTS = 4
_CHUNK_VALUES, _MANY_ROWS, _TREND_STEPS = 1 << 19, 1000, 5


class TargetOrder:
    """Counts how often the target, a class's code or an outcome, rises and falls from one row to the next."""

    def __init__(self, classifies: bool) -> None:
        self._classifies, self._last = classifies, np.empty(0)
        self._rises = self._falls = 0
        # For each class, how many rows it has and the sum of their positions.
        self._sums = np.zeros((2, 0))

    def add(self, targets: Array) -> None:
        """Count the next rows."""
        joined, before = np.concatenate([self._last, targets]), self._rises + self._falls
        self._rises += int(np.count_nonzero(joined[1:] > joined[:-1]))
        self._falls += int(np.count_nonzero(joined[1:] < joined[:-1]))
        self._last = joined[-1:]
        # Many rows that are well mixed need no more counting.
        if len(targets) > _MANY_ROWS and _FACTOR * (self._rises + self._falls - before) > len(targets):
            return
        if not self._classifies:
            if self._rises + self._falls >= _FEWEST_CHANGES:
                return
            # Sorted outcomes with few values, such as ratings, have a run for each, which counts as a class.
            runs = np.cumsum(np.diff(joined, prepend=joined[:1]) != 0)
            targets = before + runs[len(joined) - len(targets) :]
        codes, known, first = targets.astype(np.intp), self._sums.shape[1], self._sums[0].sum()
        positions = np.arange(first, first + len(codes))
        sums = np.array([np.bincount(codes, each, known) for each in (None, positions)], np.float64)
        sums[:, :known] += self._sums
        self._sums = sums

    def is_sorted(self, first: Iterable[SparseRows]) -> bool:
        """Whether the rows are sorted by their target alone. The ``first`` of them show any other order."""
        counts, positions = self._sums[:, self._sums[0] > 0]
        changes, rows = self._rises + self._falls, counts.sum()
        shares = counts / rows
        seldom = rows * (1 - shares @ shares) >= max(_FEWEST_CHANGES, _FACTOR * changes)
        if not self._classifies:
            one_way = not min(self._rises, self._falls) and (seldom or changes >= _FEWEST_CHANGES)
            return bool(one_way) and not _has_trend(next(iter(first)))
        # How far apart the classes lie, which sorting brings to 1 less the sum of the shares' cubes.
        spread = 12 * shares @ (positions / counts / rows - 0.5) ** 2
        return bool(seldom and (changes < _MOST_PARTS * len(counts) or spread > 0.75 * (1 - sum(shares**3))))


def _has_trend(rows: SparseRows) -> bool:
    """Whether some feature moves only one way, as the time does."""
    some = rows.take(np.arange(0, rows.size, rows.size // _MANY_ROWS + 1))
    order = np.argsort(some.slots, kind="stable")
    slots, steps = some.slots[order], np.diff(some.values[order])
    rising, falling = (slots[1:][(np.diff(slots) == 0) & (sign * steps > 0)] for sign in (1, -1))
    one_way = np.append(rising[~np.isin(rising, falling)], falling[~np.isin(falling, rising)])
    return bool(np.unique(one_way, return_counts=True)[1].max(initial=0) >= _TREND_STEPS)


def shuffled(chunks: Iterable[SparseRows]) -> Iterator[tuple[Indices, SparseRows]]:
    """All the rows in a random order that is always the same, a chunk at a time, each with its rows' numbers."""
    parts, count = [SparseRows(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0))], 0
    for rows in chunks:
        parts.append(SparseRows(count + rows.starts[1:], rows.slots, rows.values))
        if (count := count + len(rows.values)) > MAX_SHUFFLED_VALUES:
            raise InputError(
                f"The rows have more than {MAX_SHUFFLED_VALUES:,} values, which is too many to shuffle in memory. "
                "Shuffle them first, as they must not come sorted by their target."
            )
    whole = SparseRows(*map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()
    order = np.random.default_rng(0).permutation(whole.size)
    for chosen in np.array_split(order, min(count // _CHUNK_VALUES + 1, whole.size)) if whole.size else ():
        yield chosen, whole.take(chosen)
