"""One run of a portfolio: a table's rows join the remembered ones, and all are booked from the last settled day."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.errors import IncompatibleError
from bregman.learners import Learner
from bregman.portfolios import diagnostics, market, recent
from bregman.portfolios.market import Quotes
from bregman.portfolios.recent import RecentRows
from bregman.portfolios.settings import PortfolioSettings
from bregman.portfolios.state import Booking, PortfolioState
from bregman.tables.alignment import agreed_labels


class Memory(NamedTuple):
    """All that a portfolio keeps: its totals and learner after the last settled day, and the rows since then.

    Rows without times cannot come again, so they are settled at once.
    """

    state: PortfolioState | None
    learner: Learner | None
    rows: RecentRows | None = None


class RunRecord(NamedTuple):
    """The days since the last settled one, and the ``learner`` after them.

    ``rows`` are those days' times. ``places`` has the entry of the wealth for each row of the table, or -1. The last
    ``booked`` days are new or have changed, and ``new_days`` were traded for the first time.
    """

    settings: PortfolioSettings
    booking: Booking
    learner: Learner
    linearized: bool
    quotes: Quotes
    rows: RecentRows | None
    places: NDArray[np.int64]
    booked: int
    new_days: int
    skipped: int
    notes: list[str]


@np.errstate(all="ignore")
def advance(
    memory: Memory, quotes: Quotes, settings: PortfolioSettings, accept_jump: bool
) -> tuple[RunRecord, Memory]:
    """The run on a table, and the memory after it. ``memory`` itself stays as it is."""
    state, old, notes = memory.state or PortfolioState.opening(quotes), memory.rows, list(quotes.notes)
    learner = copy.deepcopy(memory.learner) or settings.learner(len(state.assets))
    if learner.domain.d != len(state.assets):
        raise IncompatibleError(f"{learner} has {learner.domain.d} weights for {len(state.assets)} assets.")
    if quotes.names and (labels := learner.domain._labels) is not None:
        agreed_labels(labels := labels.map(str), type(labels)(state.assets), "the assets")
    sent = values = state.aligned(quotes, notes)
    rows, places, first_new = RecentRows.of(quotes, values, old), np.arange(len(values)), 0
    skipped = int(np.searchsorted(rows.ticks, old.ticks[-1], side="right")) if rows and old else 0
    known_days, latest = state.days, state.last
    if old:
        known_days += int(
            market.has_values(old.values)[max(old.settled, not (state.started or settings.relatives)) :].sum()
        )
        latest = market.carried(latest, old.values)[-1]
    state = state.having_read(quotes, sent, None if settings.relatives else latest, skipped)
    if rows:
        rows, places, factors, first_new, more = recent.merge(
            old, rows, quotes, state.assets, settings.relatives, accept_jump
        )
        values, notes, state = rows.values, notes + more, replace(state, last=state.last * factors)
    if not settings.relatives:
        values = market.without_false_zeros(given := values)
        notes += diagnostics.zero_notes(given, values, state.assets)

    def place(row: int) -> str:
        found = np.flatnonzero(places == row)
        return quotes.place(int(found[0])) if len(found) else "A row of an earlier table"

    first = start = rows.settled if rows else 0
    if rows:
        first = max(start, min(rows.end - recent.REMEMBERED, first_new, *places[places >= 0][:1]))
    if first > start:
        state = state.book(values[start:first], learner, settings, lambda row: place(start + row)).after
    settled = Memory(state, copy.deepcopy(learner), rows.kept(first)) if rows and rows.end else None
    linearized = learner.rounds > 0
    booking = state.book(values[first:], learner, settings, lambda row: place(first + row))
    notes += diagnostics.gap_notes(booking.days, state.assets, settings.hold_gaps)
    days = len(booking.turnover)
    record = RunRecord(
        settings=settings,
        booking=booking,
        learner=learner,
        linearized=linearized,
        quotes=quotes,
        rows=rows,
        places=np.where(places < 0, -1, places + days + 1 - len(values)),
        booked=min(len(values) - first_new, days),
        new_days=booking.after.days - known_days,
        skipped=skipped,
        notes=notes,
    )
    return record, settled or Memory(booking.after, copy.deepcopy(learner))


@np.errstate(all="ignore")
def replayed(memory: Memory, settings: PortfolioSettings) -> RunRecord:
    """The run that brings no rows, which shows where a portfolio that has begun stands."""
    state, learner, rows = memory.state, copy.deepcopy(memory.learner), memory.rows
    assert state is not None
    assert learner is not None
    values = rows.values[rows.settled :] if rows else np.empty((0, len(state.assets)))
    values = values if settings.relatives else market.without_false_zeros(values)
    linearized = learner.rounds > 0
    booking = state.book(values, learner, settings, lambda _: "A remembered row")
    return RunRecord(
        settings, booking, learner, linearized, Quotes(values[:0]), rows, np.arange(0), 0, 0, 0, []
    )
