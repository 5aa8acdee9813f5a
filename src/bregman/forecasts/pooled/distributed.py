"""The passes over series that lie on many machines.

The driver sees only sums: the cutoffs, and the increments to the panel at each. Each pass starts again from the old
state, so nothing has to stay on the machines in between.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.pooled.block import Block, PanelRows
from bregman.forecasts.pooled.engine import Results, Shared
from bregman.forecasts.pooled.layout import Increments, Priors
from bregman.forecasts.pooled.state import PooledState, Settings, band_count, grown
from bregman.forecasts.pooled.timeline import LARGE_CALL, PanelClock, check_order, lay_out, limit_of

# The floats that the panel's increments may take. The driver holds them all at once.
MOST_FLOATS = 1 << 25


class SomeSeries(NamedTuple):
    """The state and rows of some whole series, and how to name a row in a message."""

    state: PooledState
    rows: PanelRows
    place: Callable[[int], str]


# Do some work on all series, group by group, and merge the results. With no series at all that gives None.
Total = Callable[[Callable[[SomeSeries], Any], Callable[[Any, Any], Any]], Any]


class Survey(NamedTuple):
    """The distinct cutoffs of new rows and times of outcomes, and where the earliest cutoff is."""

    cutoffs: Array
    outcomes: Array
    bands: int
    size: int
    earliest: tuple[float, str]


def _survey(some: SomeSeries) -> Survey:
    rows = some.rows
    new = np.delete(np.arange(len(rows.y)), rows.held)
    cutoffs, outcomes = np.unique(rows.cutoff[new]), np.unique(rows.known[~np.isnan(rows.y)])
    earliest = (cutoffs[0], some.place(new[rows.cutoff[new].argmin()])) if len(new) else (np.inf, "")
    return Survey(
        cutoffs, outcomes[outcomes < np.inf], int(rows.band.max(initial=0)) + 1, rows.X.size, earliest
    )


def _merge_surveys(a: Survey, b: Survey) -> Survey:
    times = np.union1d(a.cutoffs, b.cutoffs), np.union1d(a.outcomes, b.outcomes)
    return Survey(*times, max(a.bands, b.bands), a.size + b.size, min(a.earliest, b.earliest))


def _add_increments(a: list[Increments], b: list[Increments]) -> list[Increments]:
    return [Increments(*map(np.add, *pair)) for pair in zip(a, b, strict=True)]


@dataclass(frozen=True)
class Passes:
    """What a machine needs to take its series through the passes. The last two are by output, once known."""

    settings: Settings
    timeline: PanelClock
    bands: int
    ahead: bool
    priors: tuple[Priors, ...] = ()
    shares: tuple[Array, ...] = ()

    def screen(self, some: SomeSeries) -> list[Increments]:
        """The first pass."""
        block = self._block(some, keep=False)[0]
        return [block.screen(output) for output in range(len(self.settings.losses))]

    def play(self, some: SomeSeries) -> Array:
        """The first two passes."""
        block, increments = self._block(some, keep=False)[0], []
        for output, priors in enumerate(self.priors):
            block.screen(output)
            increments.append(block.play(output, priors))
        return np.array(increments)

    def finish(self, some: SomeSeries) -> Results:
        """All three. They keep the weights and notes of the new rows that stay pending."""
        block, state = self._block(some, keep=True)
        for output, (priors, shares) in enumerate(zip(self.priors, self.shares, strict=True)):
            block.screen(output)
            block.play(output, priors)
            block.mix(output, priors, shares)
        return Results(block.used, block.wanted, *block.results(), state)

    def _block(self, some: SomeSeries, *, keep: bool) -> tuple[Block, PooledState]:
        rows, timeline = some.rows, self.timeline
        state = grown(some.state, len(rows.starts) - 1, self.bands)
        block = Block(self.settings, state, rows)
        used = block.choose_outcomes(timeline.limit, ahead=self.ahead)
        cutoffs = timeline.times[: timeline.cutoffs]
        later = block.outcomes_after(cutoffs.max(initial=-np.inf))
        if not (
            np.isin(block.cutoffs(), cutoffs).all()
            and np.isin(later, timeline.times).all()
            and rows.band.max(initial=0) < self.bands
        ):
            raise InputError(
                "The rows changed between the passes of the method pooled. Write them to files first, or call "
                "checkpoint."
            )
        block.line_up(timeline, rows.staying(used) if keep else np.empty(0, np.int64))
        block.walk(range(len(timeline.times)))
        return block, state


def share(settings: Settings, state: PooledState, total: Total) -> tuple[Passes | None, PooledState]:
    """Run all but the last pass. ``state`` has no series. Return the passes, and what that state becomes."""
    survey: Survey | None = total(_survey, _merge_surveys)
    if survey is None:
        return None, state
    check_order(state, survey.cutoffs, survey.outcomes.min(initial=np.inf), survey.earliest[1])
    state, ahead = grown(state, 0, survey.bands), survey.size > LARGE_CALL
    later = survey.outcomes if ahead else survey.outcomes[survey.outcomes <= limit_of(state, survey.cutoffs)]
    timeline = lay_out(state, survey.cutoffs, later)
    span = range(len(timeline.times))
    if len(span) * state["panel.moments"].size > MOST_FLOATS:
        raise InputError(
            f"Under the method pooled, {len(span):,} cutoffs and times are too many for one call on Spark, with "
            f"these forecasters and horizons. Pass at most {MOST_FLOATS // state['panel.moments'].size:,} at a "
            "time, oldest first, each call with the state of the one before."
        )
    shared, passes = Shared(settings, state, timeline), Passes(settings, timeline, band_count(state), ahead)
    increments = enumerate(total(passes.screen, _add_increments))
    passes = replace(passes, priors=tuple(shared.priors(output, span, [own]) for output, own in increments))
    increments = enumerate(total(passes.play, np.add))
    return replace(
        passes, shares=tuple(shared.shares(output, span, [own]) for output, own in increments)
    ), state
