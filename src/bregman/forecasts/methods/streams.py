"""The model behind the named rules: each stream, a series at one horizon, has a state of its own."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.memory import prefixed, under
from bregman.forecasts.methods import method_for
from bregman.forecasts.methods.base import Fields
from bregman.forecasts.methods.stream_outputs import StreamOutputs
from bregman.forecasts.model import Model
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Indices, ranges
from bregman.forecasts.schedule import Schedule


class StreamModel(Model):
    """``memories`` holds the method's state by output and stream. Series s has ``horizons[s]`` streams in a row."""

    def __init__(self, options: Options, d: int) -> None:
        self.options, self.method = options, method_for(options, d)
        self.note_width = 1 + self.method.cache_width
        self.horizons = np.empty(0, np.int64)
        self.memories = np.empty((len(options.loss_parts()), 0, len(self.method.fresh.buffer)))

    def run(self, schedule: Schedule, remember: bool) -> StreamOutputs:
        return StreamOutputs(schedule, self, remember)

    def holding(self, horizons: Indices, memories: Array) -> "StreamModel":
        """The same method with other streams."""
        model = copy.copy(self)
        model.horizons, model.memories = horizons, memories
        return model

    def fields(self) -> Fields:
        """Views of ``memories`` by name."""
        return self.method.fresh.split(self.memories)

    def _filled(self, horizons: Indices, fields: Fields) -> "StreamModel":
        """A copy whose memories are made from named parts. What those leave out starts fresh."""
        model = self.holding(
            horizons, np.tile(self.method.fresh.buffer, (len(self.memories), horizons.sum(), 1))
        )
        views = model.fields()
        for name, values in fields.items():
            views[name][tuple(map(slice, values.shape))] = values
        return model

    def with_forecasters(self, names: list[str], kept: Indices | None = None) -> "StreamModel":
        model, fields = StreamModel(self.options, len(names)), self.fields()
        if kept is None:
            model = model._filled(self.horizons, fields)
            model.method.admit(model.fields(), self.method.domain.d)
            return model
        shapes = {name: view.shape[2:] for name, view in model.fields().items()}
        fields = {name: v if v.shape[2:] == shapes[name] else v[..., kept] for name, v in fields.items()}
        model = model._filled(self.horizons, fields)
        model.method.dismiss(model.fields())
        return model

    def keep_series(self, indices: Indices) -> "StreamModel":
        indices = indices[indices < len(self.horizons)]
        streams = ranges((self.horizons.cumsum() - self.horizons)[indices], self.horizons[indices])
        return self.holding(self.horizons[indices], self.memories.take(streams, 1))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return prefixed("memory", self.fields()) | {"streams": self.horizons}

    def loaded(self, arrays: dict[str, NDArray[Any]]) -> "StreamModel":
        return self._filled(arrays["streams"], under("memory", arrays))
