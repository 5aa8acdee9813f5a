"""One call of the pooled method: three passes over the series, and between them two along the panel's clock."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled.threads import in_threads, thread_count
from bregman.forecasts.pooled import sharing
from bregman.forecasts.pooled.block import Block, PanelRows
from bregman.forecasts.pooled.layout import Increments, Indices, Priors
from bregman.forecasts.pooled.moments import ROWS
from bregman.forecasts.pooled.state import PooledState, Settings, grown
from bregman.forecasts.pooled.timeline import LARGE_CALL, PanelClock, lay_out, limit_of
from bregman.forecasts.rows import Flags

# The forecasts that are worth a thread, and the most floats that the increments of one span of slots may take.
_WORTH_A_THREAD, _SPAN_FLOATS = 100_000, 4_000_000


class Shared:
    """The panel's side of a call. It updates ``state`` in place, and must be given the spans of slots in order."""

    def __init__(self, settings: Settings, state: PooledState, timeline: PanelClock) -> None:
        self.state, self.timeline = state, timeline
        self._regularizers = settings.regularizers(state["panel.moments"].shape[-1])
        self._due: dict[int, Increments] = {}
        self._queued = {name: array for name, array in state.items() if name.startswith("queue.")}
        self._queued_slots = timeline.slots(self._queued.pop("queue.times"))
        state["queue.times"] = timeline.times[timeline.cutoffs :]
        for name, array in self._queued.items():
            state[name] = np.zeros((len(array), len(state["queue.times"]), *array.shape[2:]))
        state["clock"][0] = timeline.limit

    def spans(self) -> Iterator[range]:
        """The slots, cut so that a panel with very many cutoffs needs little memory."""
        count, step = len(self.timeline.times), _SPAN_FLOATS // self.state["panel.moments"][0].size + 1
        return (range(start, min(start + step, count)) for start in range(0, count, step))

    def priors(self, output: int, span: range, parts: Sequence[Increments]) -> Priors:
        """What the series may learn from the panel at each cutoff, given the first pass of every block."""
        columns = zip(Increments._fields, zip(*parts, strict=True), strict=True)
        due = Increments(*(self._add_up(f"queue.{name}", output, span, each) for name, each in columns))
        self._due[output] = due
        taught = np.flatnonzero(due.moments[:, :, ROWS, 0].any(axis=1))
        if len(taught):
            self.state["clock"][1] = max(self.state["clock"][1], self.timeline.times[span.start + taught[-1]])
        # Series with no moments of their own play the panel's weights.
        solve_all = not self.state["series.moments"].shape[2]
        return sharing.advance(self._regularizers[0], self._sums("panel", output), due, solve_all=solve_all)

    def shares(self, output: int, span: range, parts: Sequence[Array]) -> Array:
        """The members' weights at each cutoff, given the second pass of every block. It follows ``priors``."""
        due = self._due.pop(output)._replace(moments=self._add_up("queue.top", output, span, parts))
        top = sharing.advance(self._regularizers[1], self._sums("top", output), due, solve_all=False)
        return np.ascontiguousarray(top.weights[:, -1])

    def _sums(self, group: str, output: int) -> sharing.PanelSums:
        return sharing.PanelSums(
            *(self.state[f"{group}.{name}"][output] for name in sharing.PanelSums._fields)
        )

    def _add_up(self, name: str, output: int, span: range, parts: Sequence[Array]) -> Array:
        """The blocks' increments and the queue's, at the cutoffs. Those of later slots join the new queue."""
        total, slots, cutoffs = reduce(np.add, parts), self._queued_slots, self.timeline.cutoffs
        inside = (slots >= span.start) & (slots < span.stop)
        np.add.at(total, slots[inside] - span.start, self._queued[name][output, inside])
        due = min(max(cutoffs - span.start, 0), len(span))
        self.state[name][output, np.arange(span.start + due, span.stop) - cutoffs] = total[due:]
        return np.asarray(total[:due])


class Results(NamedTuple):
    """Whose outcomes were ``used``; and by output the predictions, which held rows lack here, and the flags.

    ``weights`` has the direct weights of the ``wanted`` rows, and ``notes`` their notes.
    """

    used: Flags
    wanted: Indices
    predictions: Array
    flags: NDArray[np.uint8]
    weights: Array
    notes: Array
    state: PooledState


class Call:
    """Rows cut into blocks, which go on from a copy of ``state``."""

    def __init__(
        self, settings: Settings, state: PooledState, rows: PanelRows, *, ahead: bool | None = None
    ) -> None:
        count, series = len(rows.y), len(rows.starts) - 1
        self.settings, self.state = settings, grown(state, series, int(rows.band.max(initial=0)) + 1)
        pieces = min(thread_count(), rows.X.size // _WORTH_A_THREAD + 1)
        cuts = np.searchsorted(rows.starts, np.arange(1, pieces) * count // pieces)
        edges = [0, *sorted({*cuts.tolist(), series} - {0})] if series else [0, 0]

        def block(ends: tuple[int, int]) -> Block:
            return Block(settings, self.state, rows.part(*ends), ends[0], int(rows.starts[ends[0]]))

        self.blocks = in_threads(block, list(pairwise(edges)))
        self.cutoffs = reduce(np.union1d, (block.cutoffs() for block in self.blocks))
        limit, ahead = limit_of(state, self.cutoffs), rows.X.size > LARGE_CALL if ahead is None else ahead
        self.used = np.concatenate(
            in_threads(lambda block: block.choose_outcomes(limit, ahead=ahead), self.blocks)
        )

    def run(self, wanted: Indices) -> Results:
        """Predict and learn, once. ``wanted`` lists, in order, the new rows whose weights and notes are asked for."""
        blocks, last = self.blocks, self.cutoffs.max(initial=-np.inf)
        later = np.concatenate(in_threads(lambda block: block.outcomes_after(last), blocks))
        shared = Shared(self.settings, self.state, lay_out(self.state, self.cutoffs, later))
        in_threads(lambda block: block.line_up(shared.timeline, wanted), blocks)
        for span in shared.spans():
            in_threads(lambda block, span=span: block.walk(span), blocks)  # type: ignore[misc]
            for output in range(len(self.settings.losses)):
                self._passes(shared, output, span)
        predictions, flags, weights, notes = (
            np.concatenate(parts, axis=1)
            for parts in zip(*(block.results() for block in blocks), strict=True)
        )
        return Results(self.used, wanted, predictions, flags, weights, notes, self.state)

    def _passes(self, shared: Shared, output: int, span: range) -> None:
        priors = shared.priors(output, span, in_threads(lambda block: block.screen(output), self.blocks))
        shares = shared.shares(
            output, span, in_threads(lambda block: block.play(output, priors), self.blocks)
        )
        in_threads(lambda block: block.mix(output, priors, shares), self.blocks)
