"""Send rows of the history through the stages, and show rows as they were issued."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bregman.checks import Array
from bregman.domains import Simplex
from bregman.forecasts.model import Outputs
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel, knowledge
from bregman.forecasts.rows import Flags, Indices, Rows, find_rows, keys_of, picked, sort_order
from bregman.forecasts.run import Run, run_stages
from bregman.forecasts.schedule import Schedule, pending, sides_of
from bregman.forecasts.schedule.planning import line_up
from bregman.forecasts.state.base import State
from bregman.forecasts.state.history import History
from bregman.forecasts.state.learnt import Learnt
from bregman.tables.columns import Place


def resend(
    state: State,
    learnt: Learnt,
    sent: Indices,
    options: Options,
    *,
    remember: bool = True,
    place: Place | None = None,
) -> tuple[Run, Indices]:
    """The run in which ``learnt`` gets these rows of the history, and each one's row in it or -1.

    ``place`` names a row of the history in a message.
    """
    assert state.history is not None
    kept = state.history.rows
    order = sort_order(*keys_of(kept.take(sent, "series", "cutoff", "time")))
    rows = kept.take(at := sent[order], *pending.KEYS, "model_bounds")
    panel = panel_of(rows.but(X=kept.X), state, options, place and (lambda row: place(int(at[row]))))
    panel = replace(panel, read=lambda output, names, own: picked(kept.X, at[own])[:, output])
    run = run_stages(
        line_up(rows, learnt, state.given_labels(), panel, state, options), learnt, remember=remember
    )
    found, source = np.full(len(sent), -1), run.schedule.rows.source
    found[order[source[source >= 0]]] = np.flatnonzero(source >= 0)
    return run, found


def replayed(state: State, options: Options) -> State:
    """``state`` with what its history leads to."""
    assert state.history is not None
    checkpoint = state.history.checkpoint
    run, _ = resend(state, checkpoint, np.arange(len(state.history.rows)), options)
    return replace(state, learnt=checkpoint.after(run))


def closed(state: State, options: Options) -> State:
    """Hand the checkpoint the rows that need no longer stay open, and drop those that it is done with."""
    history = state.history
    assert history is not None
    rows, waiting = history.rows, history.checkpoint.pending
    old = np.flatnonzero(rows.made < history.first_open(options.keep, dated="dates" in state.clock))
    keys = keys_of(rows.take(old, "series", "cutoff", "time"))
    if (find_rows(keys, keys_of(waiting)) >= 0).all():
        return state
    checkpoint = history.checkpoint.after(resend(state, history.checkpoint, old, options)[0])
    stays = np.ones(len(rows), bool)
    stays[old] = find_rows(keys, keys_of(checkpoint.pending)) >= 0
    return replace(state, history=replace(history.only(stays), checkpoint=checkpoint))


def panel_of(rows: Rows, state: State, options: Options, place: Place | None = None) -> Panel:
    """Stored rows as a panel, with no table behind it."""
    own: Any = None
    if rows.model_bounds.size:
        import polars as pl

        own = {
            side: {name: pl.Series(name, column) for name, column in zip(state.names, columns, strict=True)}
            for side, columns in zip(sides_of(options), rows.model_bounds.transpose(1, 2, 0), strict=True)
        }
    return Panel(
        y=rows.y,
        names=state.names,
        read=partial(_read, rows.X),
        time=rows.time,
        cutoff=rows.cutoff + state.lag if state.by_cutoff else None,
        lag=state.lag,
        knows=rows.made,
        knowledge=knowledge(options),
        clock=state.clock,
        zone=state.zone,
        place=place or (lambda _: "a kept row"),
        own_quantiles=own,
    )


def _read(X: Array, output: int, names: Any, rows: Any) -> Array:
    return np.asarray(X[rows, output])


def as_issued(schedule: Schedule, at: Indices, state: State, latest: Run) -> Run:
    """The run that shows a schedule whose rows are ``at`` these places in the history. ``latest`` made the state."""
    assert state.history is not None
    rows, outputs = state.history.rows, Recorded(schedule, at, state, latest.outputs)
    intervals = latest.intervals and replace(latest.intervals, bounds=rows.bounds[at])
    unreconciled = None if latest.unreconciled is None else rows.unreconciled[at]
    schedule = replace(schedule, series=latest.schedule.series)
    return Run(schedule, outputs, outputs.predictions, intervals, unreconciled)


class Recorded(Outputs):
    """What the history says of some rows. What goes by the whole state is the ``latest`` run's."""

    def __init__(self, schedule: Schedule, at: Indices, state: State, latest: Outputs) -> None:
        assert state.history is not None
        self.schedule, self.at, self.state, self.latest = schedule, at, state, latest
        self.history: History = state.history
        self.predictions = np.ascontiguousarray(self.history.rows.issued[at].T)
        self.flags, self.used = self.history.rows.flags[at].T, ~np.isnan(schedule.rows.y)

    @cached_property
    def _explained(self) -> tuple[Array, Array]:
        history, at = self.history, self.at
        own = at - (len(history.rows) - len(history.weights))
        weights = np.full((len(at), *history.weights.shape[1:]), np.nan)
        weights[own >= 0], offsets = history.weights[own[own >= 0]], np.empty(weights.shape[:2])
        offsets[own >= 0] = history.offsets[own[own >= 0]]
        if len(older := np.flatnonzero(own < 0)):
            every, options = np.arange(len(history.rows)), self.schedule.options
            run, found = resend(self.state, history.checkpoint, every, options, remember=False)
            found = found[at[older]]
            weights[older] = run.outputs.weights(found).swapaxes(0, 1)
            offsets[older] = (run.offsets(found) + (self.predictions[:, older] - run.predictions[:, found])).T
        return weights.swapaxes(0, 1), offsets.T

    @property
    def offsets(self) -> Array:  # type: ignore[override]
        return self._explained[1]

    def weights(self, rows: Indices | None = None) -> Array:
        return self._explained[0] if rows is None else self._explained[0][:, rows]

    @property
    def domain(self) -> Simplex:
        return self.latest.domain

    @property
    def next_weights(self) -> Array:
        return self.latest.next_weights

    @property
    def trained(self) -> Flags:
        return self.latest.trained

    @property
    def regret(self) -> float:
        return self.latest.regret

    @property
    def bound(self) -> float:
        return self.latest.bound

    @property
    def no_bound_reason(self) -> str:
        return self.latest.no_bound_reason

    @property
    def linearized(self) -> bool:
        return self.latest.linearized
