"""The rows of one call, in order, and which outcomes each may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.panel.knowledge import cutoff_length
from bregman.forecasts.rows import Flags, Indices, Rows, in_blocks, sort_order
from bregman.forecasts.schedule.horizons import Horizons
from bregman.forecasts.schedule.timeline import Timeline, timeline_of

# The forecasts in one thread's piece of work: enough to pay for setting it up, and few enough to stay in cache.
PIECE = 400_000


@dataclass(kw_only=True)
class Schedule:
    """A panel's rows and those that the state holds, by series, cutoff and time. Skipped rows are gone.

    A stream is one series at one horizon.

    Attributes
    ----------
    names : list of str
        All the state's forecasters.
    rows : Rows
        ``series`` and ``horizon`` (both from 0), ``time``, ``y``, and the numbers of the context's ``values``.
        ``cutoff`` is the user's less any lag, and 0 unless ``by_cutoff``. ``made`` is the last time whose outcome the
        row may use, and an outcome that is ``late`` came after rows that were made then. ``source`` is the panel's
        row and ``stored`` the one in ``pending``, or -1. ``held`` is ``stored`` for a row that stays as it was issued.
    series : Rows
        For each of the state's series, how many ``horizons`` it has, from how many rows it has ``learnt``, the time
        of the ``last``, and when it was first known to go ``negative``.
    labels : list
        Their names. The state had ``known_series`` before this call.
    pending : Rows
        The rows that the state holds, with what was issued for each.
    early : Rows
        The ``series``, ``time`` and ``y`` of outcomes that this call brought for no row.
    contexts : list of lists
        The values of each context, in the order of their numbers.
    as_given : bool
        Whether ``rows`` are the panel's rows in the panel's order.
    replayable : bool
        Whether the state keeps a history.
    latest_cells : bool
        Whether a held row has the forecasts that were last sent for it, and not those that it was issued from.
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
    by_series: bool
    as_given: bool
    lag: float = 0
    known_series: int = 0
    early: Rows
    contexts: list[list[str]]
    replayable: bool = False
    latest_cells: bool = False
    remarks: list[str] = field(default_factory=list)

    @property
    def resumed(self) -> bool:
        """Whether the state knew any series."""
        return self.known_series > 0

    @property
    def several_series(self) -> bool:
        """Whether the state has more than one series, with this call's."""
        return len(self.labels) > 1

    @property
    def apart(self) -> bool:
        """Whether the series have no clock in common, so that none may learn from another."""
        return self.panel.clock == "rows" and self.by_series

    @property
    def in_turn(self) -> bool:
        """Whether each outcome may be used by the next row of its series, or a fixed number of rows later."""
        return not (self.by_cutoff or self.lag or self._late)

    @cached_property
    def _late(self) -> bool:
        return self.replayable and bool((self.rows.late > -np.inf).any())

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
    def steps(self) -> Indices:
        """`Horizons.steps`, for all the horizons that the state knows."""
        count = max(int(self.series.horizons.max(initial=1)), len(self.horizons.values))
        return self.horizons.steps(count, from_zero=bool(cutoff_length(self.options)))

    @property
    def made_at(self) -> Array:
        """Row i may use the outcome of row j, of any series, if ``known_at[j] <= made_at[i]``."""
        return self.rows.made

    @cached_property
    def times(self) -> Array:
        """The rows' times as floats."""
        return self.rows.time.astype(np.float64)

    @cached_property
    def known_at(self) -> Array:
        """See ``made_at``. Under a delay it is infinite until enough later rows have come."""
        times = self.times
        if self.options.delay:
            later = np.arange(len(times)) + min(self.options.delay, len(times))
            times = np.where(
                later < self.starts[1:][self.rows.series], times.take(later, mode="clip"), np.inf
            )
        return np.maximum(times, np.nextafter(self.rows.late, np.inf)) if self._late else times

    @cached_property
    def blank(self) -> Flags:
        """Whether each row has no forecast at all."""
        blank, outputs = np.empty(len(self.rows), bool), range(len(self.options.loss_parts()))

        def look(rows: slice) -> None:
            first = self.read(0, rows)
            own = blank[rows]
            if np.isnan(first[:, 0], out=own).any():
                own[own] = np.isnan([self.read(output, rows)[own] for output in outputs]).all(axis=(0, 2))

        self.prepare_reading()
        in_blocks(look, len(blank))
        return blank

    @cached_property
    def timeline(self) -> Timeline:
        """The order of work. Without times, the next row will come after all of these, so nothing need wait for it."""
        rows = self.rows
        new = ~self.blank & (rows.held < 0) if len(self.pending) else ~self.blank
        closed = self.panel.clock == "rows"
        return timeline_of(
            rows.series, self.made_at, self.known_at, new, ~np.isnan(rows.y), self.apart, closed
        )

    @cached_property
    def held(self) -> Indices:
        """The rows that stay as an earlier call issued them."""
        return np.flatnonzero(self.rows.held >= 0) if len(self.pending) else np.empty(0, np.int64)

    def issued(self, name: str) -> NDArray[Any]:
        """One column of ``pending``, for the rows in ``held``."""
        return np.asarray(vars(self.pending)[name][self.rows.held[self.held]])

    @cached_property
    def X(self) -> Array:
        """The forecasts by output, row and forecaster."""
        outputs = len(self.options.loss_parts())
        X = self.panel.forecasts(outputs, self.names, None if self.as_given else self.rows.source)
        return self._with_stored(X, "X")

    @cached_property
    def model_bounds(self) -> Array:
        """The forecasters' own intervals by side of each level, row and forecaster. With none it has no sides."""
        columns = [self.panel.quantile_columns(side) for side in sides_of(self.options)]
        sides = len(columns) if any(columns) or self.pending.model_bounds.shape[1] else 0
        bounds = np.full((sides, len(self.rows), len(self.names)), np.nan)
        given = np.flatnonzero(self.rows.source >= 0) if sides else self.held
        for side, by_name in zip(bounds, columns, strict=False):
            for position, name in enumerate(self.names):
                if name in by_name:
                    side[given, position] = by_name[name][self.rows.source[given]]
        return self._with_stored(bounds, "model_bounds")

    def _with_stored(self, cells: Array, name: str) -> Array:
        """A cell that the panel leaves empty keeps its earlier value."""
        stored = vars(self.pending)[name]
        if stored.size:
            at = np.flatnonzero(self.rows.stored >= 0)
            new, old = cells[:, at], stored[self.rows.stored[at]].swapaxes(0, 1)
            stays = False if self.latest_cells else (self.rows.held[at] >= 0)[:, None]
            cells[:, at] = np.where(np.isnan(new) | stays, old, new)
        return cells

    @contextmanager
    def loaded(self) -> Iterator[None]:
        """Free afterwards what only the stages need, where that is large and can be read again."""
        yield
        self.unload()

    def unload(self) -> None:
        """Free that now."""
        if not self._read_whole:
            for name in ("X", "timeline"):
                vars(self).pop(name, None)

    @property
    def _read_whole(self) -> bool:
        return bool(len(self.pending)) or len(self.rows) * len(self.names) <= PIECE

    def prepare_reading(self) -> None:
        """Call this before threads `read`, so that they do not each begin the one whole copy."""
        self.read(0, slice(0, 0))

    def read(self, output: int, rows: slice | Indices) -> Array:
        """``X[output, rows]``. A large new table is read piece by piece, and its infinities are not looked for."""
        if "X" in vars(self) or self._read_whole:
            return self.X[output, rows]
        source = rows if self.as_given else self.rows.source[rows]
        return np.ascontiguousarray(self.panel.read(output, self.names, source))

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
