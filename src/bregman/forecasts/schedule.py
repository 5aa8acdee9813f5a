"""The order of the rows, and which outcomes each may use.

Rows have the columns ``series``, ``cutoff``, ``time``, ``horizon`` (from 0, and -1 until it is known), ``y``,
``source`` (the row of the input, or -1) and ``held`` (the pending row that it repeats, or -1). A lane is one
series at one horizon, and has weights of its own.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.forecasts.batch import Batch
from bregman.forecasts.rows import Flags, Indices, Rows, constant, gather, group_starts, repeats, sort_order


class Schedule(NamedTuple):
    """Lane k has the rows from ``starts[k]`` up to ``starts[k + 1]``, in the order of their predictions.

    With cutoffs, ``arrivals`` lists each lane's rows by time, and row t may use those before ``usable[t]``.
    Without, both are empty, and it may use the rows before ``t - delay``.
    """

    starts: Indices
    delay: int
    arrivals: Indices
    usable: Indices

    @property
    def immediate(self) -> bool:
        """Whether every outcome is used by the very next row."""
        return not (self.delay or len(self.usable))

    def lane_of_rows(self) -> Indices:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def due(self) -> Flags:
        """Whether each row's outcome may be used by the end of its lane."""
        ends = self.starts[1:][self.lane_of_rows()]
        position = np.arange(len(ends))
        if not len(self.usable):
            return position < ends - self.delay
        due = np.empty(len(ends), dtype=bool)
        due[self.arrivals] = position < self.usable[ends - 1]
        return due


def in_order(batch: Batch, rows_seen: int) -> tuple[Rows, list[Any], bool]:
    """The rows by series, cutoff and time; the series' labels; and whether they came in that order."""
    count = len(batch)
    time = np.arange(rows_seen, rows_seen + count) if batch.time is None else batch.time
    keys = [key for key in (batch.series, batch.cutoff, time) if key is not None]
    same_series = repeats(constant(0, count) if batch.series is None else batch.series)
    rising = time[1:] > time[:-1]
    if batch.cutoff is not None:
        rising = (batch.cutoff[1:] > batch.cutoff[:-1]) | (rising & repeats(batch.cutoff)[1:])
    ordered = bool((rising | ~same_series[1:]).all())
    if ordered and batch.series is not None:
        heads = batch.series[~same_series]
        ordered = len(np.unique(heads)) == len(heads)
    source, y = np.arange(count) if ordered else sort_order(*keys), batch.y
    if not ordered:
        keys, y = [gather(key, source) for key in keys], gather(y, source)
        _refuse_duplicates(batch, repeats(*keys), source)
        same_series = same_series if batch.series is None else repeats(keys[0])
    heads = np.flatnonzero(~same_series)
    rows = Rows(
        series=np.repeat(np.arange(len(heads), dtype=np.int32), np.diff(heads, append=count)),
        cutoff=constant(0, count) if batch.cutoff is None else keys[-2],
        time=keys[-1],
        horizon=constant(-1, count),
        y=y,
        source=source,
        held=constant(-1, count),
    )
    labels = [None] * len(heads) if batch.labels is None else batch.labels.gather(source[heads]).to_list()
    return rows, labels, ordered


def _refuse_duplicates(batch: Batch, repeated: Flags, source: Indices) -> None:
    if not repeated.any():
        return
    at = np.flatnonzero(repeated)[source[repeated].argmin()]
    roles = batch.roles
    columns = " and ".join(repr(name) for name in (roles.series, roles.cutoff, roles.time) if name)
    cure = "" if roles.series else ", or name the column that tells series apart with series (--series)"
    raise InputError(
        f"{batch.place(source[at])} repeats the {columns} of {batch.place(source[at - 1])}. Remove one{cure}."
    )


def share_outcomes(rows: Rows) -> Rows:
    """Several cutoffs forecast the same time, and an outcome that any of their rows has serves them all."""
    missing = np.isnan(rows.y)
    if not missing.any():
        return rows
    order = sort_order(rows.series, rows.time, missing.view(np.uint8))
    y = np.empty(len(rows))
    y[order] = rows.y[order][group_starts(repeats(rows.series[order], rows.time[order]))]
    return rows.but(y=np.where(missing, y, rows.y))


def by_horizon(rows: Rows) -> Rows:
    """Rank the times of each series and cutoff, and put the rows in the order of their lanes."""
    rank = np.arange(len(rows)) - group_starts(repeats(rows.series, rows.cutoff))
    rows = rows.but(horizon=np.where(rows.horizon < 0, rank, rows.horizon))
    return rows.take(sort_order(rows.series, rows.horizon))


def plan(rows: Rows, horizons: Indices, delay: int, by_cutoff: bool) -> Schedule:
    """The schedule for rows that are in the order of their lanes. Series s has ``horizons[s]`` lanes."""
    lanes: NDArray[Any] = (
        (np.cumsum(horizons) - horizons)[rows.series] + rows.horizon if by_cutoff else rows.series
    )
    starts = np.searchsorted(lanes, np.arange(horizons.sum() + 1, dtype=lanes.dtype))
    if not by_cutoff:
        return Schedule(starts, min(delay, len(rows) + 1), np.empty(0, np.int64), np.empty(0, np.int64))
    # Ranks in place of times let one search cover all lanes.
    moments = np.unique(rows.time)
    known_from = lanes * (len(moments) + 1) + np.searchsorted(moments, rows.time)
    made_at = lanes * (len(moments) + 1) + np.searchsorted(moments, rows.cutoff, side="right")
    arrivals = np.argsort(known_from, kind="stable")
    return Schedule(starts, 0, arrivals, np.searchsorted(known_from[arrivals], made_at))
