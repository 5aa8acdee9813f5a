"""Rows that wait for their outcome, or for the moment when it may be used."""

import numpy as np
from numpy.typing import NDArray

from bregman.forecasts.clock import DAY
from bregman.forecasts.rows import Flags, Indices, Rows, constant, find_rows, keys_of, repeats, sort_order
from bregman.forecasts.schedule.base import Schedule

# A pending row is forgotten once its stream has learnt from this many later ones.
PATIENCE = 1000
# Where outcomes have stopped, it must also have waited through this many runs and, by dates, this many days.
LEAST_WAIT = 100
# The columns that a stored row has in common with a schedule's.
KEYS = ("series", "cutoff", "time", "made", "horizon", "y", "late", "values")


def no_rows(outputs: int, d: int, contexts: int, levels: int) -> Rows:
    """No stored rows. Beside its keys and its cells, each has what was ``issued`` for it at each output."""
    return Rows(
        series=np.empty(0, np.int32),
        **{name: np.empty(0, np.int64) for name in ("cutoff", "time", "horizon")},
        **{name: np.empty(0) for name in ("made", "y", "late")},
        values=np.empty((0, contexts), np.int32),
        X=np.empty((0, outputs, d)),
        model_bounds=np.empty((0, 0, d)),
        issued=np.empty((0, outputs)),
        flags=np.empty((0, outputs), np.uint8),
        bounds=np.empty((0, levels, 2)),
    )


def as_input(stored: Rows) -> Rows:
    """Stored rows in the columns of a schedule."""
    return stored.take(slice(None), *KEYS).but(
        source=constant(-1, len(stored)), stored=np.arange(len(stored))
    )


def merge(rows: Rows, stored: Rows) -> Rows:
    """Both, in order. A row that is stored takes from the input whatever that has."""
    near = np.flatnonzero(rows.time <= stored.time.max()) if len(stored) else np.empty(0, np.int64)
    found = find_rows(keys_of(stored), keys_of(rows.take(near, "series", "cutoff", "time")))
    again, new = np.flatnonzero(found >= 0), near[found[found >= 0]]
    old = as_input(stored).take(again)
    rows = rows.but(
        **{name: np.array(vars(rows)[name]) for name in ("stored", "horizon", "made", "y", "values")}
    )
    rows.stored[new], rows.horizon[new], rows.made[new] = again, old.horizon, old.made
    rows.y[new] = np.where(np.isnan(rows.y[new]), old.y, rows.y[new])
    rows.values[new] = np.where(rows.values[new] < 0, old.values, rows.values[new])
    both = rows.join(as_input(stored).take(found < 0)) if len(again) < len(stored) else rows
    # Cutoffs that were implied may be out of order, too.
    return both if _in_order(both) else both.take(sort_order(*keys_of(both)))


def _in_order(rows: Rows) -> bool:
    rising = np.zeros(max(len(rows) - 1, 0), bool)
    for key in keys_of(rows)[::-1]:
        rising = (key[1:] > key[:-1]) | (rising & (key[1:] == key[:-1]))
    return bool(rising.all())


def outcomes_in(rows: Rows, told: Rows) -> NDArray[np.float64]:
    """For each row, the last outcome in ``told`` of its series and time, or else its own."""
    told = told.take(~np.isnan(told.y), "series", "time", "y")
    found = find_rows([rows.series, rows.time], [told.series, told.time])
    return np.where(found < 0, rows.y, np.append(told.y, np.nan)[found])


def imply_cutoffs(rows: Rows, pending: Rows, last: NDArray[np.generic], learnt: Flags) -> Rows:
    """Give cutoffs to a table that has none: its forecasts were made at each series' latest known outcome.

    A row at or before that time only delivers its outcome. It repeats the newest pending row for its time, or
    else gets its own time as its cutoff, which marks it to be skipped.
    """
    both = rows.join(as_input(pending))
    new, known = both.stored < 0, ~np.isnan(both.y)
    earliest, heads = np.zeros(len(last), rows.time.dtype), ~repeats(rows.series)
    earliest[rows.series[heads]] = rows.time[heads] - 1
    made = np.where(learnt, last, earliest).astype(np.result_type(last, both.time))
    informed = np.unique(both.series[known])
    made[informed[~learnt[informed]]] = both.time.min() - 1
    np.maximum.at(made, both.series[known], both.time[known])

    order = sort_order(both.series, both.time, new.view(np.uint8), both.cutoff)
    follows = np.flatnonzero(repeats(both.series[order], both.time[order]) & new[order])
    delivered = rows.time.astype(np.result_type(rows.time, both.cutoff))
    delivered[order[follows]] = both.cutoff[order[follows - 1]]
    cutoff = np.where(rows.time > made[rows.series], made[rows.series], delivered)
    return rows.but(cutoff=cutoff, made=cutoff.astype(np.float64))


def still_waiting(schedule: Schedule, used: Flags, learnt: Flags) -> tuple[Indices, Rows, int]:
    """The rows that stay pending, their keys and ages, and how many were given up although outcomes had stopped."""
    rows, stays = schedule.rows, np.flatnonzero(~used)
    if not len(stays):
        return stays, rows.take(stays, *KEYS).but(age=stays, waited=stays), 0
    order, starts = schedule.by_stream
    so_far, later = np.cumsum(learnt[order]), np.empty(len(rows), np.int64)
    later[order] = so_far
    age = np.zeros(len(rows), np.int64)
    age[stays] = so_far[starts[1:][schedule.stream[stays]] - 1] - later[stays]
    age[schedule.held] += schedule.issued("age")
    waited, renewed = np.zeros(len(rows), np.int64), np.zeros(len(schedule.series), dtype=bool)
    renewed[rows.series[rows.held < 0]] = True
    waited[schedule.held] = schedule.issued("waited") + renewed[rows.series[schedule.held]]

    stays = stays[age[stays] < PATIENCE]
    waiting = rows.but(age=age, waited=waited).take(stays, *KEYS, "age", "waited")
    last = np.searchsorted(waiting.series, waiting.series, side="right") - 1
    stale = np.isnan(waiting.y) & (waiting.waited >= LEAST_WAIT)
    stale &= waiting.age + last - np.arange(len(stays)) >= (schedule.options.keep or PATIENCE)
    newest = (rows.cutoff if schedule.by_cutoff else rows.time)[schedule.starts[1:][waiting.series] - 1]
    stale &= newest - waiting.time >= (LEAST_WAIT * DAY if "dates" in schedule.panel.clock else 0)
    return stays[~stale], waiting.take(~stale), int(stale.sum())
