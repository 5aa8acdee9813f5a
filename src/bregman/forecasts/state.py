"""What a combiner remembers between calls. Its size does not grow with the rounds that it has learnt from."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.forecasts.intervals import note_width
from bregman.forecasts.model import Model
from bregman.forecasts.options import Options
from bregman.forecasts.pooled.model import PooledModel
from bregman.forecasts.rows import Indices, Rows
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import pending
from bregman.forecasts.schedule.horizons import Horizons
from bregman.forecasts.streams import StreamModel

Arrays = dict[str, NDArray[Any]]

# The fields that a saved file has in its header. The last two came with format version 2.
_PLAIN = (
    "names",
    "clock",
    "by_series",
    "by_cutoff",
    "rows_seen",
    "by_level",
    "numbered",
    "unused",
    "lag",
    "zone",
)
_WHOLE = re.compile(r"0|-?[1-9][0-9]*")


@dataclass(kw_only=True)
class State:
    """Series are numbered in order of appearance, and known by their labels as text.

    Attributes
    ----------
    names : list of str
        The forecasters.
    absences : ndarray
        For how many of the latest rounds each forecaster has given nothing.
    series : Rows
        Each series' number of ``horizons``, whether it has ``learnt`` from an outcome, the ``last`` one's time,
        and what ``jumps`` keeps.
    calibration : dict of ndarray
        What the intervals have learnt.
    clock, lag, zone
        What times count, the lag in that unit, and the zone in which they are shown.
    by_level, numbered : bool
        Whether the first table named its quantiles' levels, and had whole numbers for its series' labels.
    unused : list of str
        The columns of the first table that were passed over.
    """

    names: list[str]
    absences: Indices
    model: Model
    series: Rows
    pending: Rows
    labels: dict[str, int] = field(default_factory=dict)
    horizons: Horizons = field(default_factory=Horizons)
    calibration: Arrays = field(default_factory=dict)
    rows_seen: int = 0
    clock: str
    by_series: bool
    by_cutoff: bool
    lag: float = 0
    zone: str | None = None
    by_level: bool = False
    numbered: bool = False
    unused: list[str] = field(default_factory=list)

    @classmethod
    def new(cls, options: Options, names: list[str], **plain: Any) -> "State":
        """A state that has seen no rows."""
        d = len(names)
        model = PooledModel(options, d) if options.method == "pooled" else StreamModel(options, d)
        waiting = pending.no_rows(len(options.loss_parts()), d, model.note_width)
        if options.level:
            count = len(options.level)
            waiting = waiting.but(
                bounds=np.empty((0, count, 2)), interval_notes=np.empty((0, note_width(count)))
            )
        absences = np.zeros(d, np.int64)
        return cls(
            names=names, absences=absences, model=model, series=new_series(0, 0), pending=waiting, **plain
        )

    def identify(self, labels: list[Any]) -> Indices:
        """The number of each series. New ones get the numbers that ``advance`` will give them."""
        if not self.labels:
            return np.arange(len(labels))
        numbers = np.array([self.labels.get(label_text(label), -1) for label in labels], dtype=np.int64)
        numbers[numbers < 0] = len(self.labels) + np.arange((numbers < 0).sum())
        return numbers

    def given_labels(self) -> list[Any]:
        """The series' labels, in the type that they came in."""
        return [int(text) if self.numbered and _WHOLE.fullmatch(text) else text for text in self.labels]

    def advance(self, run: Run) -> None:
        """Take over all that ``run`` learnt. It must have been made from this state, to be remembered."""
        schedule, series, waiting, absences = run.schedule, run.series_after, run.pending_after, run.absences
        untouched = self.pending.take(~np.isin(self.pending.series, series.series))
        waiting = untouched.join(waiting) if len(untouched) else waiting
        table = self.series.join(new_series(len(self.labels), int(series.series.max()) + 1))
        table = table.but(last=table.last.astype(np.result_type(table.last, series.last)))
        for name, column in vars(series).items():
            vars(table)[name][series.series] = column

        self.model.advance(run.outputs)
        self.series, self.pending, self.absences, self.horizons = table, waiting, absences, schedule.horizons
        self.labels.update(zip(map(label_text, schedule.labels), series.series.tolist(), strict=True))
        self.calibration = run.intervals.calibration if run.intervals else self.calibration
        self.rows_seen += len(schedule.panel)

    def copy(self) -> "State":
        """A state that can advance without changing this one."""
        model = self.model.keep_series(np.arange(len(self.labels)))
        return replace(self, model=model, labels=dict(self.labels))

    def with_forecasters(self, names: list[str]) -> "State":
        """A copy in which ``names`` have joined."""
        d = len(self.names) + len(names)
        model = self.model.with_forecasters(d)
        widths = ("X", d, np.nan), ("weights", d, 0.0), ("notes", model.note_width, 0.0)
        padded = {name: pad(vars(self.pending)[name], width, fill) for name, width, fill in widths}
        return replace(
            self,
            names=self.names + names,
            absences=pad(self.absences, d, 0),
            model=model,
            pending=self.pending.but(**padded),
            labels=dict(self.labels),
        )

    def to_saved(self) -> tuple[dict[str, Any], Arrays]:
        """A header and arrays for the archive."""
        header = {name: getattr(self, name) for name in _PLAIN}
        header |= {"labels": list(self.labels), "horizons": asdict(self.horizons)}
        arrays = self.model.arrays() | {"absences": self.absences}
        groups = {"pending": vars(self.pending), "series": vars(self.series), "calibration": self.calibration}
        for group, items in groups.items():
            arrays |= prefixed(group, items)
        return header, arrays

    @classmethod
    def from_saved(cls, options: Options, header: dict[str, Any], arrays: Arrays) -> "State":
        """The reverse of ``to_saved``. What format version 1 lacks starts fresh."""
        state = cls.new(options, **{name: header[name] for name in _PLAIN if name in header})
        state.labels = {label: number for number, label in enumerate(header["labels"])}
        state.horizons = Horizons(**header.get("horizons", {}))
        state.absences, state.calibration = (
            arrays.get("absences", state.absences),
            under("calibration", arrays),
        )
        state.series = new_series(0, len(state.labels)).but(**under("series", arrays))
        state.pending = Rows(**{"waited": np.zeros_like(arrays["pending.age"])} | under("pending", arrays))
        state.model.load(arrays)
        return state


def new_series(start: int, stop: int) -> Rows:
    """The records of series that have not been seen."""
    numbers = np.arange(start, stop)
    return Rows(
        series=numbers,
        horizons=np.ones_like(numbers),
        learnt=numbers < 0,
        last=np.zeros_like(numbers),
        **{name: np.full(len(numbers), np.nan) for name in ("newest", "widest_step", "before_jump")},
    )


def label_text(label: Any) -> str:
    """A whole number names the same series whether it comes as an integer or among floats."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def prefixed(group: str, arrays: Arrays) -> Arrays:
    """The arrays under names that start with ``group``."""
    return {f"{group}.{name}": array for name, array in arrays.items()}


def under(group: str, arrays: Arrays) -> Arrays:
    """The reverse of ``prefixed``."""
    return {name[len(group) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{group}.")}


def pad(array: NDArray[Any], width: int, fill: float) -> NDArray[Any]:
    """The array with its last axis filled out to ``width``."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])], constant_values=fill)
