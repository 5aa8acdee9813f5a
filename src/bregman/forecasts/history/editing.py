"""Take things out of a state: all that came after some time, or whole series and forecasters."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.clock import show_time
from bregman.forecasts.history.record import NO_RUN, History
from bregman.forecasts.history.replay import replayed
from bregman.forecasts.intervals import keep_series
from bregman.forecasts.options import Options, as_list
from bregman.forecasts.panel import join_label
from bregman.forecasts.rows import Indices, Rows, group_starts, repeats
from bregman.forecasts.state import State, label_text
from bregman.tables.columns import listing


def rewound(
    state: State, history: History | None, options: Options, time: float
) -> tuple[History | None, State]:
    """Without the outcomes after ``time``, and without the rows that were predicted later."""
    if history is None:
        return None, _cut_after(state, options, time)
    kept = _until(history.rows, time, state.by_cutoff)
    kept = kept.but(told_in=np.where(np.isnan(kept.y), NO_RUN, kept.told_in))
    history = replace(history, checkpoint=_cut_after(history.checkpoint, options, time), rows=kept)
    return replayed(history, state, options)


def _until(rows: Rows, time: float, by_cutoff: bool) -> Rows:
    rows = rows.take((rows.cutoff if by_cutoff else rows.time) <= time)
    return rows.but(y=np.where(rows.time <= time, rows.y, np.nan))


def _cut_after(state: State, options: Options, time: float) -> State:
    """What was learnt cannot be undone here. But a series that has just jumped may take earlier rows again."""
    series, earliest = state.series, _learnt_until(state, options)
    if options.method != "pooled":
        earliest = np.fmin(earliest, series.before_jump)
    if (late := series.learnt & (earliest > time)).any():
        limit = show_time(earliest[late].max(), state.clock, state.zone)
        cure = (
            "are no longer kept"
            if options.keep
            else "can be undone only in a state started with keep (--keep)"
        )
        raise IncompatibleError(
            f"The state can go back to {limit} at the earliest, since the outcomes up to then {cure}. "
            "To start a series anew, forget it."
        )
    beyond, jumped = series.newest > time, series.learnt & (series.last > time)
    series = series.but(
        last=np.where(jumped, np.nan_to_num(series.before_jump).astype(series.last.dtype), series.last),
        newest=np.where(beyond, np.fmin(series.before_jump, time), series.newest),
        before_jump=np.where(beyond, np.nan, series.before_jump),
    )
    model = state.model.rewound(time if state.by_cutoff else np.nextafter(time - state.lag, -np.inf))
    return replace(state, model=model, series=series, pending=_until(state.pending, time, state.by_cutoff))


def _learnt_until(state: State, options: Options) -> NDArray[Any]:
    """For each series, the time after which a row may use all that the series has learnt."""
    last = state.series.last
    until = last + (0 if state.by_cutoff else state.lag)
    later = state.pending.take(state.pending.time > last[state.pending.series], "series", "time")
    delaying = later.take(np.arange(len(later)) - group_starts(repeats(later.series)) < (options.delay or 0))
    np.maximum.at(until, delaying.series, delaying.time)
    return np.asarray(until)


def labels_of(series: Any) -> list[str]:
    """The state's names for the series that a user gave. Each is a value, or a tuple for several columns."""
    given = as_list(() if series is None else series)
    return [join_label(label) if isinstance(label, tuple | list) else label_text(label) for label in given]


def without_series(
    state: State, history: History | None, options: Options, gone: list[str]
) -> tuple[History | None, State]:
    """Without these series. What others have learnt from their closed rows stays."""
    if not state.by_series:
        raise InputError(
            "This state has no series column, so it has no series to forget. Rewind it, or start anew."
        )
    _require(gone, list(state.labels), "series")
    if history is not None:
        kept = _renumbered(history.rows, _staying(state, gone), len(state.labels))
        history = replace(history, checkpoint=_drop_series(history.checkpoint, gone), rows=kept)
    fewer = _drop_series(state, gone)
    # The next replay would lack their open rows, so the state must lack them from now on.
    return replayed(history, fewer, options) if history and options.shared else (history, fewer)


def _staying(state: State, gone: list[str]) -> Indices:
    return np.setdiff1d(
        np.arange(len(state.labels)), [state.labels[text] for text in gone if text in state.labels]
    )


def _renumbered(rows: Rows, staying: Indices, count: int) -> Rows:
    numbers = np.full(count, -1)
    numbers[staying] = np.arange(len(staying))
    return rows.but(series=numbers[rows.series]).take(numbers[rows.series] >= 0)


def _drop_series(state: State, gone: list[str]) -> State:
    staying, labels = _staying(state, gone), list(state.labels)
    return replace(
        state,
        model=state.model.keep_series(staying),
        labels={labels[old]: new for new, old in enumerate(staying.tolist())},
        series=_renumbered(state.series, staying, len(labels)),
        pending=_renumbered(state.pending, staying, len(labels)),
        calibration=keep_series(state.calibration, staying),
    )


def without_forecasters(
    state: State, history: History | None, options: Options, gone: list[str]
) -> tuple[History | None, State]:
    """Without these forecasters. The open rows are replayed without them."""
    _require(gone, state.names, "forecaster")
    staying = np.array([k for k, name in enumerate(state.names) if name not in gone], np.int64)
    if not len(staying):
        raise InputError("That would leave no forecaster. To start anew, use a new state.")
    fewer = _keep_forecasters(state, staying)
    if history is None:
        return None, fewer
    checkpoint, joined_in = history.checkpoint, history.joined_in[staying]
    if staying[0] >= len(checkpoint.names):
        checkpoint = checkpoint.with_forecasters(state.names[len(checkpoint.names) : staying[0] + 1])
    checkpoint = _keep_forecasters(checkpoint, staying[staying < len(checkpoint.names)])
    columns = {
        name: vars(history.rows)[name]
        for name in ("X", "weights", "model_bounds")
        if name in vars(history.rows)
    }
    kept = history.rows.but(**{name: array[..., staying] for name, array in columns.items()})
    return replayed(History(checkpoint, kept, joined_in, history.runs), fewer, options)


def _keep_forecasters(state: State, staying: Indices) -> State:
    model, waiting, d = state.model.keep_forecasters(staying), state.pending, len(state.names)
    X, notes = waiting.X[..., staying], waiting.notes
    if model.note_width < state.model.note_width:  # Then a note ends in a number for each forecaster.
        notes = np.concatenate([notes[..., :-d], notes[..., -d:][..., staying]], axis=-1)
    predictions = np.where(np.isnan(X).all(axis=-1), np.nan, waiting.predictions)
    return replace(
        state,
        names=[state.names[k] for k in staying],
        absences=state.absences[staying],
        model=model,
        pending=waiting.but(X=X, weights=waiting.weights[..., staying], notes=notes, predictions=predictions),
    )


def _require(wanted: list[str], known: list[str], what: str) -> None:
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"The state has no {what} {listing(unknown)}; it has {listing(known)}.")
