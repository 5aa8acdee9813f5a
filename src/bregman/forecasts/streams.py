"""The model behind every method but "pooled": each stream, a series at one horizon, has weights of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.forecasts.methods import method_for
from bregman.forecasts.methods.base import Fields
from bregman.forecasts.model import Model
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Indices, ranges, sort_order
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.stream_outputs import StreamOutputs
from bregman.learners.rule import ROUNDS


class StreamModel(Model):
    """``memories`` holds the method's state by output and stream. Series s has ``horizons[s]`` streams in a row."""

    def __init__(self, options: Options, d: int) -> None:
        self.options, self.method = options, method_for(options, d)
        self.domain, self.note_width = self.method.domain, 1 + self.method.cache_width
        self.horizons = np.empty(0, np.int64)
        self.memories = np.empty((len(options.loss_parts()), 0, len(self.method.fresh.buffer)))

    def run(self, schedule: Schedule, remember: bool) -> StreamOutputs:
        known = np.flatnonzero(schedule.series.series < len(self.horizons))
        numbers = schedule.series.series[known]
        streams = ranges(schedule.first_streams[known], self.horizons[numbers])
        return StreamOutputs(
            schedule, self.method, streams, self.memories[:, self._streams(numbers)], remember
        )

    def advance(self, outputs: StreamOutputs) -> None:
        series, states = outputs.schedule.series, outputs.played.states
        horizons = np.pad(self.horizons, (0, max(int(series.series.max()) + 1 - len(self.horizons), 0)))
        horizons[series.series] = series.horizons
        if not len(self.horizons):
            self.horizons, self.memories = horizons, states
            return
        if horizons.sum() > self.memories.shape[1]:
            grown = np.empty((len(states), horizons.sum(), states.shape[2]))
            grown[:, ranges((horizons.cumsum() - horizons)[: len(self.horizons)], self.horizons)] = (
                self.memories
            )
            self.horizons, self.memories = horizons, grown
        self.memories[:, self._streams(series.series)] = states

    def _streams(self, series: Indices) -> Indices:
        return ranges((self.horizons.cumsum() - self.horizons)[series], self.horizons[series])

    @property
    def rows_learnt(self) -> int:
        """How many rows all the streams have learnt from."""
        return int(self.fields()["ledger"][..., ROUNDS].max(axis=0).sum())

    def fields(self) -> Fields:
        """Views of ``memories`` by name."""
        return self.method.fresh.split(self.memories)

    def _fill(self, horizons: Indices, fields: Fields) -> None:
        """Make ``memories`` from named parts. What those leave out starts fresh."""
        self.horizons = horizons
        self.memories = np.tile(self.method.fresh.buffer, (len(self.memories), horizons.sum(), 1))
        views = self.fields()
        for name, values in fields.items():
            views[name][tuple(map(slice, values.shape))] = values

    def with_forecasters(self, d: int) -> "StreamModel":
        wider = StreamModel(self.options, d)
        wider._fill(self.horizons, self.fields())
        wider.method.admit(wider.fields(), self.domain.d)
        return wider

    def keep_forecasters(self, indices: Indices) -> "StreamModel":
        narrower = StreamModel(self.options, len(indices))
        shapes = {name: view.shape[2:] for name, view in narrower.fields().items()}
        fields = {
            name: v if v.shape[2:] == shapes[name] else v[..., indices] for name, v in self.fields().items()
        }
        narrower._fill(self.horizons, fields)
        narrower.method.dismiss(narrower.fields())
        return narrower

    def keep_series(self, indices: Indices) -> "StreamModel":
        fewer = StreamModel(self.options, self.domain.d)
        fewer.horizons, fewer.memories = self.horizons[indices], self.memories.take(self._streams(indices), 1)
        return fewer

    def arrays(self) -> dict[str, NDArray[Any]]:
        series = np.repeat(np.arange(len(self.horizons)), self.horizons)
        streams = np.column_stack([series, ranges(np.zeros_like(self.horizons), self.horizons)])
        return {f"memory.{name}": view for name, view in self.fields().items()} | {"lanes": streams}

    def load(self, arrays: dict[str, NDArray[Any]]) -> None:
        series, horizon = arrays["lanes"].T
        fields = {name[7:]: array for name, array in arrays.items() if name.startswith("memory.")}
        self._fill(np.bincount(series), fields)
        # Format version 1 lists streams in the order in which they first came.
        if (np.diff(order := sort_order(series, horizon)) < 0).any():
            self.memories = self.memories.take(order, 1)
