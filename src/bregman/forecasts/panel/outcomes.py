"""Outcomes that come as a table of their own, with a row for each series and time, and perhaps each release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.panel import spellings
from bregman.forecasts.panel.labels import respellings
from bregman.forecasts.panel.sources import through
from bregman.tables.columns import Place


@dataclass(frozen=True)
class Releases:
    """Each value that was published, in the order of its ``moment``, with the ``row`` of `Outcomes` that it is for."""

    moment: NDArray[Any]
    row: NDArray[np.int64]
    y: Array
    place: Place


@dataclass(frozen=True)
class Outcomes:
    """The known outcomes as last released, in the columns "series" (as text), "time" (in ticks) and "y".

    ``name`` is what to call their column, and ``source_rows`` has for each row of the panel its row here, or -1.
    ``claimed`` are the series of this call's forecasts.
    """

    name: str
    table: pl.DataFrame
    place: Place
    source_rows: NDArray[np.int64]
    releases: Releases | None = None
    claimed: frozenset[str] = frozenset()

    @property
    def moments(self) -> NDArray[Any]:
        """When the releases came out, in ticks and in order. There are none unless there are two or more."""
        return np.unique(self.releases.moment) if self.releases else np.empty(0, np.int64)

    def as_of(self, moment: float) -> "Outcomes":
        """The outcomes as they stood at ``moment``: each as in the last release that had it, at or before then."""
        if (releases := self.releases) is None:
            return self
        count = int(np.searchsorted(releases.moment, moment, side="right"))
        last = np.full(len(self.table), -1)
        np.maximum.at(last, releases.row[:count], np.arange(count))
        rows = np.flatnonzero(last >= 0)
        renumbered = np.full(len(self.table) + 1, -1)
        renumbered[rows] = np.arange(len(rows))
        return replace(
            self,
            table=self.table[rows].with_columns(y=releases.y[last[rows]]),
            place=through(releases.place, last[rows]),
            source_rows=renumbered[self.source_rows],
            releases=None,
        )

    def at(self, labels: Sequence[Any] | pl.Series | None, times: NDArray[Any]) -> Array:
        """The outcome of each series at each time, NaN where there is none."""
        return self.values(self.find(labels, times))

    def values(self, rows: NDArray[np.int64]) -> Array:
        """The outcomes in ``rows``, NaN for -1."""
        return np.append(self.table["y"].to_numpy(), np.nan)[rows]

    def find(self, labels: Sequence[Any] | pl.Series | None, times: NDArray[Any]) -> NDArray[np.int64]:
        """The row for each series and time, or -1."""
        ours, theirs = self.table.drop("y"), pl.DataFrame({"time": times})
        if "series" in ours.columns:
            theirs = theirs.with_columns(series=_text(labels))
            ours = self.spelt_like(theirs["series"]).drop("y")
        if ours.schema["time"] != theirs.schema["time"]:
            ours, theirs = (each.cast({"time": pl.Float64}) for each in (ours, theirs))
        found = theirs.join(ours.with_row_index("row"), on=ours.columns, how="left", maintain_order="left")
        return found["row"].cast(pl.Int64).fill_null(-1).to_numpy()

    def spelt_like(self, labels: Sequence[Any] | pl.Series) -> pl.DataFrame:
        """``table``, with a series such as 6 written as ``labels`` have it, if they have only 06."""
        wanted = set(_text(labels).unique())
        # A series of this call is another one, unless it looks just the same.
        others = self.claimed - wanted
        wanted |= others - set(respellings([*wanted, *others]) if others else ())
        changes = spellings.spelt_like(self.table["series"].unique().to_list(), wanted)
        return self.table.with_columns(pl.col("series").replace(changes)) if changes else self.table


def _text(labels: Sequence[Any] | pl.Series | None) -> pl.Series:
    if isinstance(labels, pl.Series):
        return labels.cast(pl.String)
    return pl.Series([str(label) for label in labels or ()], dtype=pl.String)
