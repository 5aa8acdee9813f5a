"""The engine as a stage of ``combine``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array, readonly
from bregman.compiled import status
from bregman.compiled.threads import in_threads
from bregman.errors import InputError
from bregman.forecasts.engine.guard import Track
from bregman.forecasts.engine.row_arrays import RowArrays
from bregman.forecasts.engine.setup import Setup, forecaster_sizes
from bregman.forecasts.members.base import BANDS
from bregman.forecasts.memory import Memory, prefixed, under
from bregman.forecasts.model import Model, Outputs
from bregman.forecasts.rows import Indices, Rows, in_blocks, ranges, sort_order
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.timeline import Timeline, timeline_of
from bregman.forecasts.walk import BadRowError, Walker

# A run that is remembered keeps up to this many weights beside those of the rows that stay pending.
KEPT_WEIGHTS = 1 << 19
_FREE_AXES = ("series", "panel", "band", "value", "own_value", "prior_horizon", "moment", "own_moment")

# Takes each output's walker along its timeline.
Driver = Callable[[list[Walker]], None]


class Work(NamedTuple):
    """Rows with their forecasts ``X``. Those that are ``held`` bring ``notes``, a block at a time."""

    rows: Rows
    X: Array
    held: Indices
    notes: Callable[[slice], Array]
    timeline: Timeline
    steps: Indices


@dataclass(frozen=True)
class EngineModel(Model):
    """With ``apart``, each series is a panel of its own."""

    setup: Setup
    memory: Memory
    apart: bool

    @classmethod
    def new(cls, setup: Setup, *, apart: bool) -> "EngineModel":
        """Before the first row."""
        return cls(setup, setup.new_memory(panels=int(not apart)), apart)

    @property
    def note_width(self) -> int:  # type: ignore[override]
        return self.setup.note_width

    def run(self, schedule: Schedule, remember: bool) -> "EngineOutputs":
        return EngineOutputs(self, schedule, remember)

    def with_forecasters(self, names: list[str], kept: Indices | None = None) -> "EngineModel":
        sizes, setup = self.memory.sizes, replace(self.setup, names=names)
        if kept is not None:
            return replace(self, setup=setup, memory=self.memory.taken("forecaster", kept))
        wider = self.memory.resized(**forecaster_sizes(len(names), sizes["moment"], sizes["own_moment"]))
        return replace(self, setup=setup, memory=wider)

    def keep_series(self, indices: Indices) -> "EngineModel":
        indices = indices[indices < self.memory.sizes["series"]]
        memory = self.memory.taken("series", indices)
        return replace(self, memory=memory.taken("panel", indices) if self.apart else memory)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return prefixed("engine", self.memory.saved())

    def loaded(self, arrays: dict[str, NDArray[Any]]) -> "EngineModel":
        return replace(self, memory=self.memory.loaded(under("engine", arrays), *_FREE_AXES))

    def room_for(self, schedule: Schedule) -> Memory:
        """A copy of the memory, with room for the schedule's series, horizons and contexts."""
        series, rows = len(schedule.labels), schedule.rows
        sizes = {"series": series, "panel": series if self.apart else 1}
        sizes["band"] = band_of(schedule.steps.max()) + 1
        sizes["value"] = max(map(len, schedule.contexts), default=0)
        for column in range(rows.values.shape[1]):
            met = self.memory.arrays.get(f"context{column}.met", np.zeros((1, 0, 0))).astype(np.int64)
            keys = np.arange(met.shape[1])[:, None] * (sizes["value"] + 1) + met
            keys = np.union1d(
                keys[met > 0], rows.series * np.int64(sizes["value"] + 1) + rows.values[:, column] + 1
            )
            most = np.bincount(keys // (sizes["value"] + 1)).max(initial=0)
            sizes["own_value"] = max(sizes.get("own_value", 0), int(most))
        old = self.memory.sizes
        return self.memory.resized(**{axis: max(n, old[axis]) for axis, n in sizes.items()})

    def play(
        self,
        memory: Memory,
        work: Work,
        wanted: Indices,
        *,
        spreads: bool = True,
        drive: Driver | None = None,
    ) -> RowArrays:
        """Walk the timeline, and change ``memory``. Return the arrays, those that were written by output."""
        rows, timeline, (outputs, count, d) = work.rows, work.timeline, work.X.shape
        notes = np.empty((outputs, timeline.capacity, self.note_width))
        # Rows without forecasts are among those that are not asked for, and their notes say so.
        notes[:, : count - len(timeline.asked)] = np.nan

        def bring(block: slice) -> None:
            notes[:, timeline.places[work.held[block]]] = work.notes(block)

        in_blocks(bring, len(work.held))
        places = np.full(count if len(wanted) else 0, -1, np.int32)
        places[wanted] = np.arange(len(wanted))
        given = (
            rows.y,
            rows.series.view(np.uint32),
            rows.made,
            rows.time.astype(np.float64, copy=False),
            rows.horizon,
            work.steps,
            rows.values,
            places,
            timeline.places,
        )
        shared = [readonly(np.ascontiguousarray(array)) for array in given]
        written = (
            notes,
            np.empty((outputs, count)) if len(timeline.asked) == count else np.full((outputs, count), np.nan),
            np.zeros((outputs, count if self.setup.options.corrects else 0)),
            np.zeros((outputs, count), np.uint8),
            np.full((outputs, len(wanted), d), np.nan),
        )
        walkers = []
        for k in range(outputs):
            X = readonly(np.ascontiguousarray(work.X[k]))
            own = RowArrays._make([X, *shared, *(array[k] for array in written)])
            walkers.append(Walker(memory, k, partial(self.setup.build, k, own, spreads=spreads), timeline))
        if drive:
            drive(walkers)
        else:
            in_threads(lambda walker: walker.walk(rows.series, threads=outputs == 1), walkers)
        return RowArrays._make([work.X, *shared, *written])


def band_of(horizon: Any) -> Any:
    """The band of a horizon, or of each."""
    return BANDS.take(horizon, mode="clip")


class EngineOutputs(Outputs):
    """One call. Weights that were not kept are found by running it again from the same state."""

    def __init__(
        self, model: EngineModel, schedule: Schedule, remember: bool, drive: Driver | None = None
    ) -> None:
        self.model, self.schedule = model, schedule
        work = self._work()
        timeline = work.timeline
        self.used, self._places = timeline.used, timeline.places
        asked = timeline.asked if remember else timeline.asked[:0]
        few = schedule.replayable and len(asked) * len(schedule.names) <= KEPT_WEIGHTS
        self._wanted = np.sort(asked if few else asked[~self.used[asked]]).astype(np.int64)
        self._memory = model.room_for(schedule)
        try:
            played = model.play(self._memory, work, self._wanted, drive=drive)
        except BadRowError as error:
            for X in schedule.X if schedule.panel.matrix is not None else ():
                schedule.panel.refuse_infinite(X, schedule.names)
            raise status.failure(status.BAD_LOSS, f"Learning from {schedule.place(error.row)}") from None
        self._informed = (
            schedule.known_at.max(where=self.used, initial=model.memory.informed) if remember else 0.0
        )
        self.predictions, self.flags, self._notes, self._weights = (
            played.predictions, played.flags, played.notes, played.weights
        )  # fmt: skip
        self.offsets = played.offsets if played.offsets.size else None
        if len(held := schedule.held):
            self.predictions[:, held] = schedule.issued("predictions").T
            self.flags[:, held] |= schedule.issued("flags").T

    def model_after(self) -> EngineModel:
        return replace(self.model, memory=replace(self._memory, informed=float(self._informed)))

    def notes(self, rows: Indices) -> Array:
        return self._notes[:, self._places[rows]]

    def weights(self, rows: Indices | None = None) -> Array:
        schedule = self.schedule
        rows = np.arange(len(self.used)) if rows is None else rows
        held = schedule.rows.held[rows]
        new = (held < 0) & ~np.isnan(self.predictions[:, rows]).all(axis=0)
        wanted, found = self._wanted, self._weights
        if not np.isin(rows[new], wanted, kind="table" if len(wanted) else None).all():
            found = self._again(wanted := np.unique(rows[new]))
        if new.all() and np.array_equal(rows, wanted):
            return found
        weights = np.full((len(found), len(rows), found.shape[2]), np.nan)
        weights[:, new] = found[:, np.searchsorted(wanted, rows[new])]
        if (held >= 0).any():
            weights[:, held >= 0] = schedule.pending.weights[held[held >= 0]].swapaxes(0, 1)
        return weights

    @cached_property
    def next_weights(self) -> Array:
        return self.coming_weights()

    def coming_weights(self, drive: Driver | None = None) -> Array:
        """Who will be in the middle of a coming row is not known. Those who have missed least stand in for them."""
        memory, (work, streams) = self._memory.resized(), self._coming()
        wanted = np.sort(work.timeline.asked).astype(np.int64)
        direct = self.model.play(memory, work, wanted, spreads=False, drive=drive).weights
        misses = memory.arrays["misses"] + memory.arrays["tracks"][..., Track.offset("miss"), None]
        least = np.maximum(misses.min(axis=-1, keepdims=True), 0) + 1e-3 * misses.mean(axis=-1, keepdims=True)
        near = np.divide(least, np.maximum(misses, least), out=np.ones_like(misses), where=least > 0) ** 4
        near /= near.sum(axis=-1, keepdims=True)
        direct += (
            np.maximum(1.0 - direct.sum(axis=-1, keepdims=True), 0.0) * near[:, work.rows.series[wanted]]
        )
        return direct.take(streams, axis=1)

    def _coming(self) -> tuple[Work, Indices]:
        """The outcomes that wait, and made-up rows at the end of time with everyone present. Also each stream's row."""
        schedule, horizons = self.schedule, self.schedule.series.horizons
        waiting = np.flatnonzero(~self.used & ~np.isnan(schedule.rows.y))
        owner, horizon = (
            np.repeat(np.arange(len(horizons), dtype=np.int32), horizons),
            ranges(0 * horizons, horizons),
        )
        # The horizons of a band have the same weights, unless each has a prior of its own.
        heads = np.ones(len(owner), bool)
        if not self._memory.sizes["prior_horizon"]:
            heads = (horizon == 0) | (
                band_of(schedule.steps[horizon]) != band_of(schedule.steps[horizon - 1])
            )
        count, outputs = int(heads.sum()), len(self.predictions)
        made_up = Rows(
            series=owner[heads],
            y=np.full(count, np.nan),
            made=np.full(count, np.finfo(float).max),
            time=np.full(count, np.inf),
            known=np.full(count, np.inf),
            horizon=horizon[heads],
            values=np.full((count, schedule.options.contexts), -1, np.int32),
        )
        rows = schedule.rows.but(known=schedule.known_at).take(waiting, *vars(made_up)).join(made_up)
        new = np.arange(len(rows)) >= len(waiting)
        if self.model.apart:
            order = sort_order(rows.series)
            rows, new = rows.take(order), new[order]
        X, held = np.zeros((outputs, len(rows), len(schedule.names))), np.flatnonzero(~new)

        def read(block: slice) -> None:
            for output in range(outputs):
                X[output, held[block]] = schedule.read(output, waiting[block])

        schedule.prepare_reading()
        in_blocks(read, len(waiting))
        timeline = timeline_of(rows.series, rows.made, rows.known, new, ~new, self.model.apart, closed=False)
        work = Work(rows, X, held, lambda block: self.notes(waiting[block]), timeline, schedule.steps)
        return work, np.cumsum(heads) - 1

    @property
    def no_bound_reason(self) -> str:
        return f"none is known for {self.schedule.options.method}"

    def check_input(self) -> None:
        if self.schedule.panel.borrowed:
            self._again(np.empty(0, np.int64))

    def _work(self) -> Work:
        schedule, held = self.schedule, self.schedule.held
        notes = schedule.issued("notes").swapaxes(0, 1) if len(held) else np.empty((0, 0))
        return Work(
            schedule.rows.but(time=schedule.times),
            schedule.X,
            held,
            lambda block: notes[:, block],
            schedule.timeline,
            schedule.steps,
        )

    def _again(self, wanted: Indices) -> Array:
        schedule, new = self.schedule, self.schedule.rows.held < 0
        with schedule.loaded():
            again = self.model.play(self.model.room_for(schedule), self._work(), wanted)
        if schedule.panel.borrowed and not np.allclose(
            again.predictions[:, new], self.predictions[:, new], rtol=1e-9, atol=0, equal_nan=True
        ):
            raise InputError("X has changed since it was combined. Read the results first, or pass a copy.")
        return again.weights
