"""Rows that wait for their outcome, or for the moment when it may be used."""

import numpy as np
from numpy.typing import NDArray

from bregman.forecasts.clock import DAY
from bregman.forecasts.rows import Flags, Indices, Rows, constant, group_starts, repeats, sort_order
from bregman.forecasts.schedule import Schedule

# A pending row is forgotten once its stream has learnt from this many later ones.
PATIENCE = 1000
# Where outcomes have stopped, it must also have waited through this many runs and, by dates, this many days.
LEAST_WAIT = 100


def no_rows(outputs: int, d: int, note_width: int) -> Rows:
    """The pending rows of a new state. Beside its keys, each keeps what was issued for it at each output.

    ``age`` counts the later rows that its stream has learnt from, and ``waited`` the later runs of its series.
    """
    return Rows(
        **{name: np.empty(0, np.int64) for name in ("series", "cutoff", "time", "horizon", "age", "waited")},
        y=np.empty(0),
        predictions=np.empty((0, outputs)),
        flags=np.empty((0, outputs), np.uint8),
        notes=np.empty((0, outputs, note_width)),
        X=np.empty((0, outputs, d)),
        weights=np.empty((0, outputs, d)),
    )


def as_input(pending: Rows) -> Rows:
    """Pending rows in the columns of a schedule."""
    return pending.but(source=constant(-1, len(pending)), held=np.arange(len(pending)))


def forget_revised(pending: Rows, rows: Rows) -> Rows:
    """Drop the waiting outcomes that ``rows`` give anew, so that every horizon learns from the latest."""
    sent = rows.take(~np.isnan(rows.y))
    series, time = np.append(sent.series, pending.series), np.append(sent.time, pending.time)
    order = sort_order(series, time)
    revised = np.empty(len(order), dtype=bool)
    revised[order] = order[group_starts(repeats(series[order], time[order]))] < len(sent)
    return pending.but(y=np.where(revised[len(sent) :], np.nan, pending.y))


def merge(rows: Rows, pending: Rows) -> Rows:
    """Both, in order. A row that is pending keeps what was issued for it, and takes its outcome from the input."""
    both = rows.join(as_input(pending))
    both = both.take(sort_order(both.series, both.cutoff, both.time))
    old = np.flatnonzero(repeats(both.series, both.cutoff, both.time))
    new = old - 1
    # One that had no forecast only kept its place, and may get one now.
    issued = ~np.isnan(pending.predictions[both.held[old]]).all(axis=1)
    both.held[new] = np.where(issued, both.held[old], -1)
    both.horizon[new] = both.horizon[old]
    both.y[new] = np.where(np.isnan(both.y[new]), both.y[old], both.y[new])
    return both.take(np.delete(np.arange(len(both)), old))


def imply_cutoffs(rows: Rows, pending: Rows, last: NDArray[np.generic], learnt: Flags) -> Rows:
    """Give cutoffs to a table that has none: its forecasts were made at each series' latest known outcome.

    A row at or before that time only delivers its outcome. It repeats the newest pending row for its time, or
    else gets its own time as its cutoff, which marks it to be skipped.
    """
    both = rows.join(as_input(pending))
    known = ~np.isnan(both.y)
    earliest, heads = np.zeros(len(last), rows.time.dtype), ~repeats(rows.series)
    earliest[rows.series[heads]] = rows.time[heads] - 1
    made = np.where(learnt, last, earliest).astype(np.result_type(last, both.time))
    informed = np.unique(both.series[known])
    made[informed[~learnt[informed]]] = both.time.min() - 1
    np.maximum.at(made, both.series[known], both.time[known])

    order = sort_order(both.series, both.time, (both.held < 0).view(np.uint8), both.cutoff)
    follows = np.flatnonzero(repeats(both.series[order], both.time[order]) & (both.held[order] < 0))
    delivered = rows.time.astype(np.result_type(rows.time, both.cutoff))
    delivered[order[follows]] = both.cutoff[order[follows - 1]]
    return rows.but(cutoff=np.where(rows.time > made[rows.series], made[rows.series], delivered))


def still_waiting(schedule: Schedule, used: Flags, learnt: Flags) -> tuple[Indices, Rows, int]:
    """The rows that stay pending, their keys and ages, and how many were given up although outcomes had stopped."""
    rows, stays = schedule.rows, np.flatnonzero(~used)
    if not len(stays):
        return stays, rows.take(stays).but(age=stays, waited=stays), 0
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
    waiting = rows.but(age=age, waited=waited).take(stays)
    last = np.searchsorted(waiting.series, waiting.series, side="right") - 1
    keep = schedule.options.keep
    stale = np.isnan(waiting.y) & (waiting.waited >= LEAST_WAIT)
    stale &= waiting.age + last - np.arange(len(stays)) >= (PATIENCE if keep is None else keep)
    newest = (rows.cutoff if schedule.by_cutoff else rows.time)[schedule.starts[1:][waiting.series] - 1]
    stale &= newest - waiting.time >= (LEAST_WAIT * DAY if "dates" in schedule.panel.clock else 0)
    return stays[~stale], waiting.take(~stale), int(stale.sum())
