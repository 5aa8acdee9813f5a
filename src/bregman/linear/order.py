"""Whether rows come sorted by their target, as many published tables do.

A model then learns little but to repeat the last target. Its progressive loss is excellent, and it is of no use.
"""

import warnings

import numpy as np

from bregman.checks import Array
from bregman.errors import DataWarning
from bregman.tables.text import counted

# With fewer changes to expect, rows in a random order could pass for sorted.
_FEWEST_CHANGES, _FACTOR = 20, 10


class TargetOrder:
    """Counts how often the target, a class's code or an outcome, rises and falls from one row to the next."""

    def __init__(self, classifies: bool) -> None:
        self._classifies, self._last = classifies, np.empty(0)
        self._rises = self._falls = 0
        self._counts = np.zeros(0, np.int64)

    def add(self, targets: Array) -> None:
        """Count the next rows."""
        joined, before = np.concatenate([self._last, targets]), self._rises + self._falls
        self._rises += int(np.count_nonzero(joined[1:] > joined[:-1]))
        self._falls += int(np.count_nonzero(joined[1:] < joined[:-1]))
        self._last = joined[-1:]
        if not self._classifies:
            if self._rises + self._falls >= _FEWEST_CHANGES:
                return
            # Sorted outcomes with few values, such as ratings, have a run for each, which counts as a class.
            runs = np.cumsum(np.diff(joined, prepend=joined[:1]) != 0)
            targets = before + runs[len(joined) - len(targets) :]
        counts = np.bincount(targets.astype(np.intp), minlength=len(self._counts))
        counts[: len(self._counts)] += self._counts
        self._counts = counts

    def warn_if_sorted(self) -> None:
        """Warn if the label changes far less often than chance would have it, or the outcome moves only one way."""
        changes, rows = self._rises + self._falls, int(self._counts.sum())
        by_chance = rows - float(np.square(self._counts, dtype=float).sum()) / max(rows, 1)
        seldom = by_chance >= max(_FEWEST_CHANGES, _FACTOR * changes)
        if self._classifies:
            if not seldom:
                return
            sign = f"label, which changes only {counted(changes, 'time')} in {rows:,} rows"
        else:
            if min(self._rises, self._falls) or not (seldom or changes >= _FEWEST_CHANGES):
                return
            sign = f"target, which never {'falls' if self._rises else 'rises'}"
        warnings.warn(
            f"The rows seem sorted by their {sign}. The model then leans to the last rows, and its progressive loss "
            "is far better than its loss on others. Unless new rows will come in this order too, shuffle them.",
            DataWarning,
            stacklevel=3,
        )
