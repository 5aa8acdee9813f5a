"""All that a combiner remembers between calls."""

import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bregman.forecasts.memory import prefixed, under
from bregman.forecasts.options import Options
from bregman.forecasts.rows import Indices, Rows, pad
from bregman.forecasts.schedule import jumps
from bregman.forecasts.schedule.horizons import Horizons
from bregman.forecasts.state.history import History
from bregman.forecasts.state.learnt import Arrays, Learnt, like

# The fields that a saved file has in its header.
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


def _no_outcomes() -> Rows:
    return Rows(series=np.empty(0, np.int32), time=np.empty(0, np.int64), y=np.empty(0), late=np.empty(0))


@dataclass(frozen=True, kw_only=True)
class State:
    """Series are numbered in order of appearance, and known by their labels as text.

    Attributes
    ----------
    names : list of str
        The forecasters.
    absences : ndarray
        For how many of the latest rounds each forecaster has given nothing.
    learnt : Learnt
        With a ``history``, this is what its checkpoint becomes when it is sent all its rows.
    early : Rows
        Outcomes that wait for their forecasts.
    steps : Rows
        What `jumps` keeps.
    contexts : list of lists
        The values of each context, in the order of their numbers.
    clock, lag, zone
        What times count, the lag in that unit, and the zone in which they are shown.
    by_level, numbered : bool
        Whether the first table named its quantiles' levels, and had whole numbers for its series' labels.
    unused : list of str
        The columns of the first table that were passed over.
    """

    names: list[str]
    absences: Indices
    learnt: Learnt
    history: History | None = None
    early: Rows = field(default_factory=_no_outcomes)
    steps: Rows = field(default_factory=jumps.no_steps)
    labels: list[str] = field(default_factory=list)
    horizons: Horizons = field(default_factory=Horizons)
    contexts: list[list[str]] = field(default_factory=list)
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
        learnt = Learnt.new(options, names, apart=plain["clock"] == "rows" and plain["by_series"])
        return cls(names=names, absences=np.zeros(len(names), np.int64), learnt=learnt, **plain)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each series' number, by its label."""
        return {label: number for number, label in enumerate(self.labels)}

    def identify(self, labels: list[Any]) -> Indices:
        """The number of each series. New ones get the numbers that they will have."""
        if not self.labels:
            return np.arange(len(labels))
        numbers = np.array([self.numbers.get(label_text(label), -1) for label in labels], dtype=np.int64)
        numbers[numbers < 0] = len(self.labels) + np.arange((numbers < 0).sum())
        return numbers

    def given_labels(self) -> list[Any]:
        """The series' labels, in the type that they came in."""
        if not self.by_series:
            return [None] * len(self.labels)
        return [int(text) if self.numbered and _WHOLE.fullmatch(text) else text for text in self.labels]

    def keeping(self, keep: int | None) -> "State":
        """This state with a history if ``keep`` and its times allow one, and otherwise without."""
        if keep == 0 or self.clock == "rows":
            return replace(self, history=None) if self.history else self
        return self if self.history else replace(self, history=History.starting_at(self.learnt))

    def with_forecasters(self, names: list[str], kept: Indices | None = None) -> "State":
        """See `Model.with_forecasters`."""
        return replace(
            self,
            names=names,
            absences=pad(self.absences, len(names), 0) if kept is None else self.absences[kept],
            learnt=self.learnt.with_forecasters(names, kept),
            history=self.history and self.history.with_forecasters(names, kept),
        )

    def to_saved(self) -> tuple[dict[str, Any], Arrays]:
        """A header and arrays for the archive."""
        header = {name: getattr(self, name) for name in (*_PLAIN, "labels", "contexts")}
        header |= {"horizons": asdict(self.horizons), "runs": self.history and self.history.runs}
        arrays = self.learnt.arrays() | {"absences": self.absences}
        arrays |= prefixed("early", vars(self.early)) | prefixed("steps", vars(self.steps))
        return header, arrays | (self.history.arrays() if self.history else {})

    @classmethod
    def from_saved(cls, options: Options, header: dict[str, Any], arrays: Arrays) -> "State":
        """The reverse of ``to_saved``."""
        new, count = cls.new(options, **{name: header[name] for name in _PLAIN}), len(header["labels"])
        history = None
        if own := under("checkpoint", arrays):
            # A checkpoint need not know the forecasters who joined after it.
            names = new.names[: own["pending.X"].shape[2]]
            checkpoint = cls.new(
                options, **{name: header[name] for name in _PLAIN} | {"names": names}
            ).learnt.loaded(own)
            checkpoint = checkpoint if names == new.names else checkpoint.with_forecasters(new.names)
            history = History.loaded(checkpoint, arrays, header["runs"], count)
        return replace(
            new,
            labels=header["labels"],
            contexts=header["contexts"],
            horizons=Horizons(**header["horizons"]),
            absences=arrays["absences"],
            learnt=new.learnt.loaded(arrays),
            history=history,
            early=like(new.early, under("early", arrays), count),
            steps=Rows(**under("steps", arrays)),
        )


def label_text(label: Any) -> str:
    """A whole number names the same series whether it comes as an integer or among floats."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
