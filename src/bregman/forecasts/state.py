"""What a combiner remembers between calls. Its size does not grow with the rounds that it has learnt from."""

import copy
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts import pending
from bregman.forecasts.methods import method_for
from bregman.forecasts.methods.base import Fields, Method
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Indices, Rows

# The plain values that `State.new` does not take.
_LATER = ("rows_seen", "by_level", "numbered", "unused")
_WHOLE = re.compile(r"0|-?[1-9][0-9]*")


@dataclass
class State:
    """Series are numbered in order of appearance, and known by their labels as text.

    Attributes
    ----------
    series : Rows
        Each series' number of ``horizons``, whether it has ``learnt`` from an outcome, and the ``last`` one's time.
    lanes : dict
        The row of ``memories`` for each series and horizon.
    memories : ndarray
        The method's state, by output and lane.
    by_level, numbered : bool
        Whether the first table named its quantiles' levels, and had whole numbers for its series' labels.
    unused : list of str
        The columns of the first table that were passed over.
    """

    names: list[str]
    method: Method
    clock: str
    by_series: bool
    by_cutoff: bool
    memories: Array
    pending: Rows
    series: Rows
    labels: dict[str, int] = field(default_factory=dict)
    lanes: dict[tuple[int, int], int] = field(default_factory=dict)
    rows_seen: int = 0
    by_level: bool = False
    numbered: bool = False
    unused: list[str] = field(default_factory=list)

    @classmethod
    def new(cls, options: Options, names: list[str], clock: str, by_series: bool, by_cutoff: bool) -> "State":
        method, outputs = method_for(options, len(names)), len(options.loss_parts())
        memories = np.empty((outputs, 0, len(method.memory().buffer)))
        waiting = pending.no_rows(outputs, len(names), 1 + method.note_width)
        return cls(names, method, clock, by_series, by_cutoff, memories, waiting, new_series(0, 0))

    def identify(self, labels: list[Any]) -> Indices:
        """The number of each series. New ones get the numbers that ``record`` will give them."""
        if not self.labels:
            return np.arange(len(labels))
        numbers = np.array([self.labels.get(_text(label), -1) for label in labels], dtype=np.int64)
        numbers[numbers < 0] = len(self.labels) + np.arange((numbers < 0).sum())
        return numbers

    def given_labels(self) -> list[Any]:
        """The series' labels, in the type that they came in."""
        return [int(text) if self.numbered and _WHOLE.fullmatch(text) else text for text in self.labels]

    def find_lanes(self, keys: list[tuple[int, int]]) -> Indices:
        """The row of ``memories`` for each lane, or -1."""
        return np.array([self.lanes.get(key, -1) for key in keys], dtype=np.int64)

    def record(self, labels: list[Any], series: Rows, memories: Array, waiting: Rows) -> None:
        """Replace all that is known of ``series``."""
        untouched = self.pending.take(~np.isin(self.pending.series, series.series))
        all_waiting = untouched.join(waiting)
        table = self.series.join(new_series(len(self.labels), int(series.series.max(initial=-1)) + 1))
        table = table.but(last=table.last.astype(np.result_type(table.last, series.last)))
        for name, column in vars(series).items():
            vars(table)[name][series.series] = column
        keys = lane_keys(series)
        places = self.find_lanes(keys)
        new = np.flatnonzero(places < 0)
        places[new] = len(self.lanes) + np.arange(len(new))
        grown = np.concatenate([self.memories, memories[:, new]], axis=1) if len(new) else self.memories
        grown[:, places] = memories
        self.memories, self.series, self.pending = grown, table, all_waiting
        self.labels.update(zip(map(_text, labels), series.series.tolist(), strict=True))
        self.lanes.update(zip(keys, places.tolist(), strict=True))

    def fields(self) -> Fields:
        """Views of ``memories`` by name."""
        return self.method.memory().split(self.memories)

    def with_forecasters(self, options: Options, names: list[str]) -> "State":
        """A copy in which ``names`` have joined."""
        wider = State.new(options, self.names + names, self.clock, self.by_series, self.by_cutoff)
        wider.series = self.series
        vars(wider).update({name: getattr(self, name) for name in _LATER})
        wider.labels, wider.lanes = copy.copy(self.labels), copy.copy(self.lanes)
        wider.fill(self.fields())
        wider.method.admit(wider.fields(), len(self.names))
        padded = {
            name: _pad(vars(self.pending)[name], vars(wider.pending)[name].shape[-1], fill)
            for name, fill in (("X", np.nan), ("weights", 0.0), ("notes", 0.0))
        }
        wider.pending = self.pending.but(**padded)
        return wider

    def fill(self, fields: Fields) -> None:
        """Make ``memories`` from named parts. What those leave out starts fresh."""
        self.memories = np.tile(self.method.memory().buffer, (len(self.memories), len(self.lanes), 1))
        views = self.fields()
        for name, values in fields.items():
            views[name][tuple(map(slice, values.shape))] = values

    def to_saved(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A header and arrays for the archive."""
        header = {name: getattr(self, name) for name in ("names", "clock", "by_series", "by_cutoff", *_LATER)}
        groups = {"memory": self.fields(), "pending": vars(self.pending), "series": vars(self.series)}
        arrays = {
            f"{group}.{name}": array for group, items in groups.items() for name, array in items.items()
        }
        lanes = np.array(list(self.lanes), dtype=np.int64).reshape(-1, 2)
        return header | {"labels": list(self.labels)}, arrays | {"lanes": lanes}

    @classmethod
    def from_saved(cls, options: Options, header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> "State":
        def group(prefix: str) -> dict[str, NDArray[Any]]:
            return {
                name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)
            }

        state = cls.new(options, header["names"], header["clock"], header["by_series"], header["by_cutoff"])
        state.labels = {label: number for number, label in enumerate(header["labels"])}
        state.lanes = {
            (series, horizon): row for row, (series, horizon) in enumerate(arrays["lanes"].tolist())
        }
        vars(state).update({name: header[name] for name in _LATER})
        state.pending, state.series = Rows(**group("pending.")), Rows(**group("series."))
        state.fill(group("memory."))
        return state


def new_series(start: int, stop: int) -> Rows:
    """The records of series that have not been seen."""
    numbers = np.arange(start, stop)
    return Rows(
        series=numbers, horizons=np.ones_like(numbers), learnt=numbers < 0, last=np.zeros_like(numbers)
    )


def lane_keys(series: Rows) -> list[tuple[int, int]]:
    """The series and horizon of each lane, in order."""
    counts = zip(series.series.tolist(), series.horizons.tolist(), strict=True)
    return [(number, horizon) for number, horizons in counts for horizon in range(horizons)]


def _text(label: Any) -> str:
    """A whole number names the same series whether it comes as an integer or among floats."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _pad(array: Array, width: int, fill: float) -> Array:
    return np.pad(array, [(0, 0), (0, 0), (0, width - array.shape[-1])], constant_values=fill)
