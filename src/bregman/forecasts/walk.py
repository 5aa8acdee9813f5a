"""Take a stage along a timeline: at each cutoff the series learn, the panel takes that in, and rows are predicted.

Series never wait for one another within a slot, so a large slot is cut into pieces for threads. The pieces do not
depend on the number of threads, and nor does the result.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from bregman.checks import Array
from bregman.compiled import large_kernel, vectors
from bregman.compiled.by_address import by_address
from bregman.compiled.threads import thread_count
from bregman.errors import InputError
from bregman.forecasts.memory import Memory, Scope
from bregman.forecasts.rows import Indices
from bregman.forecasts.schedule.timeline import Order, Timeline
from bregman.learners.state import StateBuffer

# The columns of a turn: a range of the told rows, whether the panel then shares, a range of the asked rows, a panel.
TOLD, TOLD_END, SHARES, ASKED, ASKED_END, PANEL = range(6)
# The rows that are worth a thread, and the most pieces of one slot.
_PIECE, _PIECES = 400, 8

Arrays = Mapping[str, Array]


class Stage(Protocol):
    """What compiled code sees of the engine or the intervals. A fault returns its row, and success -1."""

    def learn(self, rows: Order) -> int:
        """Each series learns from its outcomes, and adds to the news."""

    def share(self) -> None:
        """The panel takes in the news. With none, it comes to the same choices again."""

    def predict(self, rows: Order) -> int:
        """Issue these rows. Nothing that is saved changes."""


class BadRowError(InputError):
    """A forecast or a loss is not finite. Only the caller knows where the row came from."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row


@large_kernel
def take_turns(
    stage: Stage, told: Order, asked: Order, turns: Indices, news: Array, panel: Array, panels: Array
) -> int:
    """Return the row of a fault, or -1. If there are ``panels``, each turn works on one of them."""
    for at in range(len(turns)):
        turn = turns[at]
        if len(panels) and (at == 0 or turn[PANEL] != turns[at - 1, PANEL]):
            vectors.copy(panels[turn[PANEL]], panel)
        fault = stage.learn(told[turn[TOLD] : turn[TOLD_END]])
        if fault < 0:
            if turn[SHARES]:
                stage.share()
                vectors.fill(news, 0.0)
            fault = stage.predict(asked[turn[ASKED] : turn[ASKED_END]])
        if fault >= 0:
            return fault
        if len(panels) and (at + 1 == len(turns) or turn[PANEL] != turns[at + 1, PANEL]):
            vectors.copy(panel, panels[turn[PANEL]])
    return -1


class Walker:
    """One output of a ``memory``, which it changes in place. ``build`` makes the stage from its arrays by name."""

    def __init__(
        self, memory: Memory, output: int, build: Callable[[Arrays], Stage], timeline: Timeline
    ) -> None:
        self.memory, self.output, self.build, self.timeline = memory, output, build, timeline
        self.panel = self._buffer(Scope.PANEL, Scope.CHOICE)
        self._hands: list[Hand] = []

    def hand(self, number: int, panel: StateBuffer | None = None) -> "Hand":
        """What one piece of work has to itself."""
        while len(self._hands) <= number:
            news, shared = self._buffer(Scope.NEWS), panel or self.panel
            own = {name: self.memory.whole[name][self.output] for name in self._names(Scope.SERIES)}
            stage = self.build(own | shared.fields | news.fields | self._buffer(Scope.SCRATCH).fields)
            self._hands.append(Hand(stage, self.timeline, news.buffer, shared.buffer))
        return self._hands[number]

    @cached_property
    def panels(self) -> Array:
        """The panels' sums and choices, laid out as ``panel``. `store` writes them back."""
        panels = np.zeros((self.memory.sizes["panel"], len(self.panel.buffer)))
        for name, view in self._unpadded(panels):
            view[...] = self.memory.arrays[name][self.output]
        return panels

    def store(self) -> None:
        """Write `panels` to the memory."""
        for name, view in self._unpadded(self.panels):
            self.memory.arrays[name][self.output] = view

    def along(self, play: Callable[[range], None]) -> None:
        """``play`` all slots on the one panel, and store it.

        Slots before the outcomes that it has learnt from must not see those.
        They learn in a panel of their own, whose sums are then added to it.
        """
        behind, count = (
            int(np.searchsorted(self.timeline.times, self.memory.informed)),
            len(self.timeline.times),
        )
        if behind:
            play(range(behind))
            for name in self._names(Scope.CHOICE):
                self.panel[name] = 0.0
        self.panel.buffer += self.panels[0]
        play(range(behind, count))
        self.panels[0] = self.panel.buffer
        self.store()

    def walk(self, series: Order, *, threads: bool = True) -> None:
        """Take every turn. ``series`` is each row's."""
        timeline, turns = self.timeline, turns_of(self.timeline)
        if timeline.owners is not None:
            self._apart(turns, timeline.owners)
            return
        sizes = np.diff(timeline.told_ends) + np.diff(timeline.asked_ends)
        with ThreadPoolExecutor(thread_count()) as pool:
            spread = pool.map if threads and thread_count() > 1 else map

            def play(slots: range) -> None:
                start = slots.start
                for slot in (start + np.flatnonzero(sizes[start : slots.stop] >= 4 * _PIECE)).tolist():
                    self.hand(0).take(turns[start:slot])
                    self._in_pieces(spread, series, turns[slot])
                    start = slot + 1
                self.hand(0).take(turns[start : slots.stop])

            self.along(play)

    def _apart(self, turns: Indices, owners: Indices) -> None:
        """Walk series that are each a panel. ``owners`` is each slot's series."""
        turns[:, PANEL] = owners
        pieces = np.linspace(0, len(turns), min(len(turns) // _PIECE + 1, _PIECES), endpoint=False)
        cuts = np.unique(np.searchsorted(owners, owners[pieces.astype(int)[: len(turns)]])).tolist()
        hands = [self.hand(k, self.panel.copy()) for k in range(len(cuts))]
        parts, panels = np.split(turns, cuts[1:]), self.panels
        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(lambda hand, part: hand.take(part, panels), hands, parts))
        self.store()

    def _in_pieces(self, spread: Callable[..., Iterator[Any]], series: Order, turn: Indices) -> None:
        for column, order in (TOLD, self.timeline.told), (ASKED, self.timeline.asked):
            edges = _edges(series, order, int(turn[column]), int(turn[column + 1]))
            pieces = np.zeros((len(edges) - 1, 1, len(turn)), np.int64)
            pieces[:, 0, column : column + 2] = list(pairwise(edges))
            hands = [self.hand(k) for k in range(len(pieces))]
            list(spread(Hand.take, hands, pieces))
            if column == TOLD:
                for hand in hands[1:]:
                    hands[0].news += hand.news
                    hand.news[:] = 0.0
                hands[0].take(SHARE_ONLY)

    def _names(self, *scopes: Scope) -> list[str]:
        return [name for name, layout in self.memory.layouts.items() if layout.scope in scopes]

    def _buffer(self, *scopes: Scope) -> StateBuffer:
        layouts = self.memory.layouts
        return StateBuffer(
            (), {name: self.memory.padded(layouts[name].axes) for name in self._names(*scopes)}
        )

    def _unpadded(self, panels: Array) -> Iterator[tuple[str, Array]]:
        for name, view in self.panel.split(panels).items():
            yield name, view[..., : self.memory.arrays[name].shape[-1]]


SHARE_ONLY = np.array([[0, 0, 1, 0, 0, 0]])
_NO_PANELS = np.empty((0, 0))


class Hand:
    """A stage with its own news and scratch space."""

    def __init__(self, stage: Stage, timeline: Timeline, news: Array, panel: Array) -> None:
        self.stage, self.timeline, self.news, self.panel = by_address(stage), timeline, news, panel

    def arguments(self, turns: Indices, panels: Array = _NO_PANELS) -> tuple[Any, ...]:
        """Those of `take_turns`."""
        return self.stage, self.timeline.told, self.timeline.asked, turns, self.news, self.panel, panels

    def take(self, turns: Indices, panels: Array = _NO_PANELS) -> None:
        """Take these turns, or raise."""
        if len(turns) and (row := take_turns(*self.arguments(turns, panels))) >= 0:
            raise BadRowError(row)


def turns_of(timeline: Timeline) -> Indices:
    """A whole turn for each slot."""
    turns = np.zeros((len(timeline.times), PANEL + 1), np.int64)
    for column, ends in (TOLD, timeline.told_ends), (ASKED, timeline.asked_ends):
        turns[:, column], turns[:, column + 1] = ends[:-1], ends[1:]
    turns[:, SHARES] = 1
    return turns


def _edges(series: Order, order: Order, start: int, end: int) -> list[int]:
    """Cut a range of ``order`` into an even number of pieces, between series."""
    count = min((end - start) // (2 * _PIECE) * 2, 2 if end - start < 100 * _PIECE else _PIECES)
    owners = (series[order[start + (end - start) * k // count]] for k in range(1, count))
    cuts = {bisect_left(order, owner, start, end, key=series.__getitem__) for owner in owners}
    return [start, *sorted(cuts - {start}), end]
