"""Take things out of a state: all that came after some time, or whole series and forecasters."""

from dataclasses import replace
from typing import Any

import numpy as np

from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.clock import show_time
from bregman.forecasts.options import Options, as_list
from bregman.forecasts.panel import join_label
from bregman.forecasts.rows import Flags, Rows, group_starts, repeats
from bregman.forecasts.state.base import State, label_text
from bregman.forecasts.state.lateness import ended, moments_of
from bregman.forecasts.state.learnt import Learnt, renumbered
from bregman.forecasts.state.replay import replayed
from bregman.tables.columns import listing


def rewound(state: State, options: Options, time: float) -> State:
    """Without the outcomes after ``time``, and without the rows that were predicted later."""
    steps = state.steps.but(newest=np.where(state.steps.newest > time, time, state.steps.newest))
    state = replace(state, steps=steps, early=state.early.take(state.early.time <= time))
    if (history := state.history) is None:
        return replace(state, learnt=_cut_after(state.learnt, state, options, time))
    stays = _stays(history.rows, state, time)
    if stays.all() and not (history.rows.time > time)[~np.isnan(history.rows.y)].any():
        return state
    undone, history = history.rows.take(~stays, "series", "made"), history.only(stays)
    checkpoint, rows = _cut_after(history.checkpoint, state, options, time), _untold_after(history.rows, time)
    # An outcome that stays is late only for the rows that stay.
    passed = moments_of(rows, state.early, options, state.by_cutoff)
    rows, early = (each.but(late=ended(each, passed, undone)) for each in (rows, state.early))
    history = replace(history, checkpoint=checkpoint, rows=rows)
    return replayed(replace(state, history=history, early=early), options)


def _stays(rows: Rows, state: State, time: float) -> Flags:
    return np.asarray((rows.cutoff if state.by_cutoff else rows.time) <= time)


def _untold_after(rows: Rows, time: float) -> Rows:
    stays = rows.time <= time
    return rows.but(y=np.where(stays, rows.y, np.nan), late=np.where(stays, rows.late, -np.inf))


def _cut_after(learnt: Learnt, state: State, options: Options, time: float) -> Learnt:
    """What was learnt cannot be undone here."""
    series, waiting = learnt.series, learnt.pending
    # For each series, the time after which a row may use all that the series has learnt.
    earliest = series.last + (0 if state.by_cutoff else state.lag)
    later = waiting.take(waiting.time > series.last[waiting.series], "series", "time")
    delaying = later.take(np.arange(len(later)) - group_starts(repeats(later.series)) < (options.delay or 0))
    np.maximum.at(earliest, delaying.series, delaying.time)
    if (late := (series.learnt > 0) & (earliest > time)).any():
        limit = show_time(earliest[late].max(), state.clock, state.zone)
        raise IncompatibleError(
            f"The state can go back to {limit} at the earliest, since the outcomes up to then are no longer kept. "
            "To start a series anew, forget it."
        )
    waiting = _untold_after(waiting.take(_stays(waiting, state, time)), time)
    return replace(learnt, pending=waiting, recent=learnt.recent and learnt.recent.until(time))


def labels_of(series: Any) -> list[str]:
    """The state's names for the series that a user gave. Each is a value, or a tuple for several columns."""
    given = as_list(() if series is None else series)
    return [join_label(label) if isinstance(label, tuple | list) else label_text(label) for label in given]


def without_series(state: State, options: Options, gone: list[str]) -> State:
    """Without these series. What others have learnt from their closed rows stays."""
    if not state.by_series:
        raise InputError(
            "This state has no series column, so it has no series to forget. Rewind it, or start anew."
        )
    _require(gone, state.labels, "series")
    staying = np.setdiff1d(np.arange(len(state.labels)), [state.numbers[text] for text in gone])
    fewer = replace(
        state,
        labels=[state.labels[number] for number in staying.tolist()],
        learnt=state.learnt.keep_series(staying),
        history=state.history and state.history.keep_series(staying),
        early=renumbered(state.early, staying),
        steps=state.steps.take(staying[staying < len(state.steps.newest)]),
    )
    # The next replay would lack their open rows, so the state must lack them from now on.
    return replayed(fewer, options) if fewer.history and options.shared else fewer


def without_forecasters(state: State, options: Options, gone: list[str]) -> tuple[State, Options]:
    """Without these forecasters. The open rows are replayed without them."""
    _require(gone, state.names, "forecaster")
    staying = np.array([k for k, name in enumerate(state.names) if name not in gone], np.int64)
    if not len(staying):
        raise InputError("That would leave no forecaster. To start anew, use a new state.")
    names = [state.names[k] for k in staying]
    options = replace(options, forecasters=options.forecasters and tuple(names))
    fewer = state.with_forecasters(names, staying)
    return replayed(fewer, options) if fewer.history else fewer, options


def _require(wanted: list[str], known: list[str], what: str) -> None:
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"The state has no {what} {listing(unknown)}; it has {listing(known)}.")
