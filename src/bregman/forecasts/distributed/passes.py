"""The engine over series that lie on many machines.

The series need only the panel's choices at each cutoff, and the panel needs only the sum of their news. Some choices
rest on predictions that were made with others: weights, then shares, the stake, the slopes and the gate. So each pass
over the series, starting again from the old state, gets one more of them right. Nothing stays on the machines.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.engine.model import EngineModel, Work
from bregman.forecasts.memory import Memory
from bregman.forecasts.rows import Rows
from bregman.forecasts.schedule.timeline import Timeline, lay_out
from bregman.forecasts.walk import ASKED, SHARE_ONLY, SHARES, TOLD, Walker, turns_of

# The floats that the panel's choices may take. The driver holds them all at once.
MOST_FLOATS = 1 << 25


@dataclass(frozen=True)
class Passes:
    """What a machine needs: the cutoffs of all new rows, and by output and cutoff the panel as it is then.

    ``silent`` is the part of that which says whose zeros are set aside. A cutoff's outcomes are learnt with the panel
    of the cutoff before, except at the ``starts``, where the state's panel comes in.
    """

    times: Array
    panels: Array | None = None
    silent: Array = field(default_factory=lambda: np.empty(0))
    starts: dict[tuple[int, int], Array] = field(default_factory=dict)

    @classmethod
    def made(
        cls, model: EngineModel, times: Array, lessons: int, news_of: Callable[["Passes"], Array | None]
    ) -> tuple["Passes", Memory]:
        """Pass over the series until the panel is right. They learn something at ``lessons`` of the ``times``."""
        passes, memory = cls(times).shared(model, None)
        left = depth = 5 if model.setup.options.corrects else 3
        # What is learnt at one cutoff rests only on earlier ones, so each pass also gets one more of those right.
        for _ in range(lessons):
            before, (passes, memory) = passes, passes.shared(model, news_of(passes))
            # Even the weights rest on who is silent.
            left = left - 1 if np.array_equal(before.silent, passes.silent) else depth
            if not left:
                break
        return passes, memory

    def timeline(self, rows: Rows, own: Timeline) -> Timeline:
        """That of some series' rows among all cutoffs, given their ``own``."""
        if not np.isin(own.times, self.times).all():
            raise InputError(
                "The rows changed between the passes. Write them to files first, or call checkpoint."
            )
        new = np.zeros(len(rows), bool)
        new[own.asked] = True
        return lay_out(self.times, rows.series, rows.made, rows.known, new, ~np.isnan(rows.y))

    def drive(self, news: list[Array], walkers: list[Walker]) -> None:
        """Walk some series, and append to ``news`` each output's, by cutoff."""
        for output, walker in enumerate(walkers):
            hand, learning = walker.hand(0), turns_of(walker.timeline)
            learning[:, SHARES], predicting = 0, learning.copy()
            learning[:, ASKED : ASKED + 2] = predicting[:, TOLD : SHARES + 1] = 0
            news.append(np.empty((len(self.times), len(hand.news))))
            for slot in range(len(self.times)):
                hand.panel[:] = self.starts.get((output, slot), hand.panel)
                hand.take(learning[slot : slot + 1])
                news[-1][slot], hand.news[:] = hand.news, 0.0
                hand.panel[:] = 0.0 if self.panels is None else self.panels[output, slot]
                hand.take(predicting[slot : slot + 1])

    def shared(self, model: EngineModel, news: Array | None) -> tuple["Passes", Memory]:
        """These passes and the memory, once the panel has had the ``news`` of all series. ``model`` has none."""
        memory, panels, silent = model.memory.resized(), list[Array](), list[Array]()
        sizes, none, starts = memory.sizes, np.empty(0), dict[tuple[int, int], Array]()
        rows = Rows(series=np.empty(0, np.int32), y=none, made=none, time=none, horizon=np.empty(0, np.int64))
        rows = rows.but(values=np.empty((0, model.setup.options.contexts), np.int32))
        timeline = lay_out(self.times, rows.series, none, none, none > 0, none > 0)
        X, notes = np.empty((sizes["output"], 0, sizes["forecaster"])), np.empty((0, model.note_width))

        def play(walker: Walker, slots: range) -> None:
            hand = walker.hand(0)
            starts[walker.output, slots.start] = hand.panel.copy()
            for slot in slots:
                hand.news[:] = 0.0 if news is None else news[walker.output, slot]
                hand.take(SHARE_ONLY)
                panels[-1][slot] = hand.panel

        def drive(walkers: list[Walker]) -> None:
            for walker in walkers:
                size = len(walkers) * len(walker.panel.buffer)
                if len(self.times) * size > MOST_FLOATS:
                    raise InputError(
                        f"{len(self.times):,} cutoffs are too many for one call on Spark, with these forecasters and "
                        f"horizons. Pass at most {MOST_FLOATS // size:,} at a time, oldest first, each call with the "
                        "state of the one before."
                    )
                panels.append(np.empty((len(self.times), len(walker.panel.buffer))))
                walker.along(partial(play, walker))
                silent.append(walker.panel.split(panels[-1])["zeros.silent"])

        model.play(
            memory,
            Work(rows, X, rows.horizon, lambda _: notes, timeline, rows.horizon),
            rows.horizon,
            drive=drive,
        )
        return replace(self, panels=np.array(panels), silent=np.array(silent), starts=starts), memory
