"""The rows of one call, in order, and which outcomes each may use."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.rows import Indices, Rows, in_blocks, sort_order
from bregman.forecasts.schedule.horizons import Horizons

# The forecasts in one thread's piece of work: enough to pay for setting it up, and few enough to stay in cache.
PIECE = 400_000


@dataclass(kw_only=True)
class Schedule:
    """A panel's rows and the pending rows of its series, by series, cutoff and time. Skipped rows are gone.

    A stream is one series at one horizon. A schedule copies what it needs from the state, so it stays valid
    after the state has moved on.

    Attributes
    ----------
    names : list of str
        All the state's forecasters.
    rows : Rows
        ``series`` (from 0), ``time``, ``horizon`` (from 0), ``y``, ``source`` (the panel's row, or -1), ``held``
        (the pending row that it repeats, or -1) and ``cutoff``. That is the last time whose outcome the row may
        use, so the user's cutoff less any lag, and is 0 unless ``by_cutoff``.
    series : Rows
        For each series its number in the state (``series``), how many ``horizons`` it has, whether it has
        ``learnt`` from an outcome, and the time of the ``last`` one. If series learn from one another, these are
        all the state's, in its order.
    labels : list
        The names of those series. The state had ``known_series`` before this call.
    pending : Rows
        Their pending rows, with what was issued for each.
    as_given : bool
        Whether ``rows`` are the panel's rows in the panel's order.
    """

    options: Options
    panel: Panel
    names: list[str]
    rows: Rows
    series: Rows
    labels: list[Any]
    pending: Rows
    horizons: Horizons
    by_cutoff: bool
    as_given: bool
    lag: float = 0
    known_series: int = 0
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def resumed(self) -> bool:
        """Whether the state knew any of these series."""
        return bool((self.series.series < self.known_series).any())

    @property
    def several_series(self) -> bool:
        """Whether the state has more than one series, with this call's."""
        return self.known_series > 1 or bool(self.series.series.any())

    @property
    def immediate(self) -> bool:
        """Whether every outcome may be used by the very next row."""
        return not (self.by_cutoff or self.options.delay or self.lag)

    @cached_property
    def starts(self) -> Indices:
        """Series s has the rows from ``starts[s]`` up to ``starts[s + 1]``."""
        series = self.rows.series
        return np.searchsorted(series, np.arange(len(self.series) + 1, dtype=series.dtype))

    @cached_property
    def first_streams(self) -> Indices:
        """Series s has the streams from ``first_streams[s]`` up to ``first_streams[s + 1]``."""
        return np.append(0, np.cumsum(self.series.horizons))

    @cached_property
    def stream(self) -> NDArray[Any]:
        """Each row's stream."""
        return (
            self.first_streams[self.rows.series] + self.rows.horizon if self.by_cutoff else self.rows.series
        )

    @cached_property
    def by_stream(self) -> tuple[Indices, Indices]:
        """The order that puts each stream's rows together, and where each stream starts in it."""
        if not self.by_cutoff:
            return np.arange(len(self.rows)), self.starts
        counts = np.bincount(self.stream, minlength=self.first_streams[-1])
        return sort_order(self.stream), np.append(0, np.cumsum(counts))

    @property
    def horizon_labels(self) -> list[Any]:
        """What the user calls each horizon."""
        return self.horizons.labels(int(self.series.horizons.max(initial=1)))

    @cached_property
    def made_at(self) -> Array:
        """Row i may use the outcome of row j, of any series, if ``known_at[j] <= made_at[i]``."""
        if self.by_cutoff:
            return self.rows.cutoff.astype(np.float64)
        return np.asarray(np.nextafter((self.rows.time - self.lag).astype(np.float64), -np.inf))

    @cached_property
    def known_at(self) -> Array:
        """See ``made_at``. Under a delay it is infinite until enough later rows have come."""
        times = self.rows.time.astype(np.float64)
        if not self.options.delay:
            return times
        later = np.arange(len(times)) + min(self.options.delay, len(times))
        return np.where(later < self.starts[1:][self.rows.series], times.take(later, mode="clip"), np.inf)

    @cached_property
    def held(self) -> Indices:
        """The rows that an earlier call issued."""
        return np.flatnonzero(self.rows.held >= 0) if len(self.pending) else np.empty(0, np.int64)

    def issued(self, name: str) -> NDArray[Any]:
        """One column of ``pending``, for the rows in ``held``."""
        return np.asarray(vars(self.pending)[name][self.rows.held[self.held]])

    @cached_property
    def X(self) -> Array:
        """The forecasts by output, row and forecaster. A held row has those that it was predicted from."""
        outputs = len(self.options.loss_parts())
        X = self.panel.forecasts(outputs, self.names, None if self.as_given else self.rows.source)
        if len(self.held):
            X[:, self.held] = self.issued("X").swapaxes(0, 1)
        return X

    def read(self, output: int, rows: slice) -> Array:
        """``X[output, rows]``. A large new table is read piece by piece, and its infinities are not looked for."""
        if "X" in vars(self) or len(self.pending) or len(self.rows) * len(self.names) <= PIECE:
            return self.X[output, rows]
        source = rows if self.as_given else self.rows.source[rows]
        return np.ascontiguousarray(self.panel.read(output, self.names, source))

    @cached_property
    def model_bounds(self) -> Array | None:
        """The forecasters' own intervals by level, side, row and forecaster, or None if the table has none."""
        sides = sides_of(self.options)
        columns = [self.panel.quantile_columns(side) for side in sides]
        if not any(columns):
            return None
        bounds = np.full((len(sides), len(self.rows), len(self.names)), np.nan)
        given = np.flatnonzero(self.rows.source >= 0)
        for side, by_name in zip(bounds, columns, strict=True):
            for position, name in enumerate(self.names):
                if name in by_name:
                    side[given, position] = by_name[name][self.rows.source[given]]
        return bounds.reshape(-1, 2, *bounds.shape[1:])

    def place(self, row: int) -> str:
        """Where a row came from, for messages."""
        source = int(self.rows.source[row])
        return self.panel.place(source) if source >= 0 else "a pending row"

    def in_input_order(self, values: Any, fill: float = np.nan) -> Array:
        """Values that are by row on their first axis, for the rows of the panel."""
        if self.as_given:
            return np.asarray(values)
        # A spare last row takes the pending rows that the panel did not repeat.
        out, source = np.empty((len(self.panel) + 1, *values.shape[1:]), values.dtype), self.rows.source
        in_blocks(lambda rows: out[rows].fill(fill), len(out))
        in_blocks(lambda rows: out.__setitem__(source[rows], values[rows]), len(source))
        return out[:-1]


def sides_of(options: Options) -> list[float]:
    """The quantile levels of the intervals' lower and upper ends, in turn."""
    return [round((100 + sign * level) / 200, 10) for level in options.level or () for sign in (-1, 1)]
