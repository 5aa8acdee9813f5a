"""Outcomes that come in releases. A row learns from the release that was out at its cutoff, and is scored on the last.

That is a daily job in which each release revises the one before, so the rows are sent to a state release by release.
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.rows import Indices
from bregman.forecasts.run import Run
from bregman.forecasts.state import replay
from bregman.forecasts.state.base import State
from bregman.forecasts.state.telling import tell


def tell_by_release(
    panel: Panel, state: State, options: Options, *, remember: bool, accept_jump: bool, joined: bool
) -> tuple[Run, State]:
    """As `tell`."""
    assert panel.outcomes is not None
    assert panel.time is not None
    made = np.nextafter(panel.time, -np.inf) if panel.cutoff is None else panel.cutoff
    releases = np.searchsorted(panel.outcomes.moments, made, side="right")
    # A table that a state has seen before must not take its outcomes back to an older release.
    new = np.ones(len(panel), bool)
    if state.history and len(state.history.rows) and panel.knows is not None:
        new = panel.knows >= state.history.rows.made.max()
    unlimited, after = replace(options, keep=sys.maxsize), state.keeping(None)
    for release in np.unique(releases[new]):
        rows = np.flatnonzero(new & (releases == release))
        part = _part(panel, rows, made[rows].max())
        _, after = tell(
            part, after, unlimited, remember=True, accept_jump=accept_jump or not remember, joined=joined
        )
    run, after = tell(panel, after, unlimited, remember=remember, accept_jump=accept_jump)
    run = replace(
        run, schedule=replace(run.schedule, options=options, known_series=len(state.labels)), remarks=[]
    )
    if not remember:
        return run, state
    after = after.keeping(options.keep)
    return run, replay.closed(after, options) if after.history else after


def _part(panel: Panel, rows: Indices, moment: float) -> Panel:
    """Some rows of the panel, with the outcomes that were out at a moment."""
    assert panel.outcomes is not None
    outcomes = panel.outcomes.as_of(moment)
    outcomes = replace(outcomes, source_rows=outcomes.source_rows[rows])
    names = ("series", "labels", "time", "cutoff", "horizon", "knows")
    keys: dict[str, Any] = {
        name: column[rows] for name in names if (column := getattr(panel, name)) is not None
    }
    own = panel.own_quantiles or {}
    return replace(
        panel,
        **keys,
        y=outcomes.values(outcomes.source_rows),
        read=lambda output, names, at: panel.read(output, names, rows[at]),
        place=lambda row: panel.place(int(rows[row])),
        context={name: column[rows] for name, column in panel.context.items()},
        own_quantiles={
            level: {name: column[rows] for name, column in each.items()} for level, each in own.items()
        },
        outcomes=outcomes,
        distributions=None,
    )
