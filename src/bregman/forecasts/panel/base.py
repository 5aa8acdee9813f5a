"""`Panel`: one call's input as checked arrays, with a row for each series, cutoff and time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.compiled.threads import in_threads
from bregman.errors import InputError
from bregman.forecasts.panel.roles import Roles, parts
from bregman.tables.columns import Place, row_number

if TYPE_CHECKING:
    import polars as pl

    from bregman.forecasts.panel.distributions import Distributions
    from bregman.forecasts.panel.hub import Hub
    from bregman.forecasts.panel.long import LongForm
    from bregman.forecasts.panel.outcomes import Outcomes
    from bregman.forecasts.panel.sources import Library
    from bregman.tables.frames import Frame

_BLOCK = 1 << 17

Reader = Callable[[int, Sequence[str], slice | NDArray[np.int64]], Array]


@dataclass(frozen=True)
class Known:
    """What earlier calls have settled. Once there are ``names``, any column but the keys may be absent.

    Attributes
    ----------
    names : list of str
        The forecasters.
    by_level : bool
        Whether their quantiles came from columns named for a level.
    unused : list of str
        The columns of the first table that were passed over.
    clock : str or None
        What the times of that table counted.
    judged : bool
        Whether the table is a part of one whose columns have been judged by their values. A part may look odd alone.
    """

    names: Sequence[str] = ()
    by_level: bool = False
    unused: Sequence[str] = ()
    clock: str | None = None
    judged: bool = False


@dataclass(frozen=True, kw_only=True)
class Panel:
    """Forecasts, outcomes and keys by row. Rows are in the order in which the input first has them.

    Attributes
    ----------
    y : ndarray
        The outcomes, NaN where there is none.
    names, read
        ``read(output, names, rows)`` gives those forecasters' values as a matrix in any layout, NaN for none.
    series, labels
        Each row's series as a whole number, and under its own name.
    time, cutoff, horizon, lag
        ``clock`` says what times count: "rows", "numbers", or the microseconds of "dates", "zoned dates" or
        "durations".
        Horizons are the user's own numbers, and a panel that has them has cutoffs.
    knows : ndarray or None
        Where there is a cutoff or a lag, the last time whose outcome each row may use.
    knowledge : str
        The same, or whatever else holds, in a sentence.
    context : dict
        The values of each context column, as text.
    zone : str or None
        The time zone in which the user wants times shown.
    place
        Names a row's file and line.
    frame : Frame or None
        The columns by row: the user's own table, or what several tables or a long one became.
    hub, distributions
        A forecast hub's whole table, and which rows make one distribution if each category is a series.
    columns : list of dict
        For each output, the forecasters' columns if they came from a table.
    matrix, borrowed
        The forecasts if they came as an array, and whether that is still the caller's.
    ignored : list of str
        The columns that were passed over.
    by_level : bool
        Whether quantiles came from columns named for their level.
    own_quantiles
        For each level that the table names, the column of each forecaster that has one.
    outcomes : Outcomes or None
        The table of outcomes, which may have those of rows from earlier calls too.
    settled : dict
        The options that this input has decided, to be kept for later calls.
    set_aside : list of str
        Notes on the input, and on what was left out of it.
    spoilt_mean : bool
        Whether some column is so far off that a gain over the forecasts' mean says nothing.
    """

    y: Array
    names: list[str]
    read: Reader
    roles: Roles = field(default_factory=Roles)
    series: NDArray[Any] | None = None
    labels: "pl.Series | None" = None
    time: NDArray[Any] | None = None
    cutoff: NDArray[Any] | None = None
    horizon: NDArray[np.int64] | None = None
    lag: float | None = None
    knows: NDArray[Any] | None = None
    knowledge: str = ""
    context: "Mapping[str, pl.Series]" = field(default_factory=dict)
    clock: str = "rows"
    zone: str | None = None
    place: Place = row_number
    frame: "Frame | None" = None
    long: "LongForm | None" = None
    hub: "Hub | None" = None
    distributions: "Distributions | None" = None
    library: "Library | None" = None
    columns: "Sequence[Mapping[str, pl.Series]]" = ()
    matrix: Array | None = None
    borrowed: bool = False
    ignored: Sequence[str] = ()
    by_level: bool = False
    own_quantiles: "Mapping[float, Mapping[str, pl.Series]] | None" = None
    outcomes: "Outcomes | None" = None
    settled: dict[str, Any] = field(default_factory=dict)
    set_aside: Sequence[str] = ()
    spoilt_mean: bool = False

    def __len__(self) -> int:
        return len(self.y)

    def forecasts(self, outputs: int, names: list[str], source: NDArray[np.int64] | None) -> Array:
        """The forecasts by output, row and name. Row i is the panel's row ``source[i]``, or empty if that is -1."""
        if self.matrix is not None and source is None:
            return self.matrix[None]
        count = len(self) if source is None else len(source)
        # Reading in order and writing at random misses the cache once a row, not once a cell. A spare last
        # row takes those that have no place.
        X = np.empty((outputs, count + 1, len(names)))
        if source is not None:
            places = np.full(len(self) + 1, count)
            places[source] = np.arange(count)
            X[:, np.flatnonzero(source < 0)] = np.nan
        height = max(_BLOCK // len(names), 256)

        def move(start: int) -> None:
            rows = slice(start, min(start + height, len(self)))
            for output in range(outputs):
                block = self.read(output, names, rows)
                self.refuse_infinite(block, names, start)
                X[output, rows if source is None else places[rows]] = block

        in_threads(move, range(0, len(self), height))
        return X[:, :count]

    def quantile_columns(self, level: float) -> dict[str, Array]:
        """The forecasters' own quantiles at ``level``, by row, for those that have them."""
        found = (self.own_quantiles or {}).get(round(level, 10), {})
        if not found:
            return {}
        from bregman.forecasts.panel.cells import finite_numbers

        return {name: finite_numbers(column, self.place).to_numpy() for name, column in found.items()}

    @property
    def keys(self) -> "pl.DataFrame":
        """The columns that name each row's series."""
        return self._pick(parts(self.roles.series))

    @property
    def key_table(self) -> "pl.DataFrame":
        """The columns that tell the rows apart: series, cutoff, time and horizon."""
        return self._pick(self.roles.keys)

    def table(self, columns: dict[str, Array]) -> Any:
        """The input with ``columns`` added, in its own type. A long input gives long rows of these alone."""
        if self.frame is None:
            return np.column_stack([self.read(0, self.names, slice(None)), *columns.values()])
        if self.long:
            return self._exported(self.long.rows(columns))
        if self.outcomes:
            columns = {self.outcomes.name: self.y.copy()} | columns
        return self._exported(self.frame.with_columns(columns))

    def like(self, columns: dict[str, Array]) -> Any:
        """Only ``columns``, in the input's type."""
        if self.frame is None:
            return np.column_stack(list(columns.values()))
        return self._exported(self.frame.like(columns))

    def forecast_place(self, row: int, name: str, level: float | None = None) -> str:
        """Where a forecast was written."""
        return self.long.place(row, name, level) if self.long else f"{self.place(row)}, column {name!r}"

    def outcome_place(self, row: int) -> str:
        """Where the outcome of ``row`` was written."""
        source = self.outcomes.source_rows[row] if self.outcomes else -1
        return self.outcomes.place(source) if self.outcomes and source >= 0 else self.place(row)

    def refuse_infinite(self, block: Array, names: Sequence[str], start: int = 0) -> None:
        """Name the first infinite value in ``block``, whose rows are the panel's from ``start`` on."""
        if np.isinf(block).any():
            row, column = np.argwhere(np.isinf(block))[0]
            raise InputError(
                f"{self.place(start + row)}, column {names[column]!r}: the value is {block[row, column]}. "
                "Correct it, or leave it empty (NaN) if it is missing."
            )

    def repeated(self, row: int, earlier: int) -> InputError:
        """The error for two rows that have the same keys."""
        from bregman.forecasts.panel.cells import repeated_keys

        assert self.frame is not None
        hour = None if self.clock != "dates" or self.time is None else int(self.time[row])
        return repeated_keys(self.frame.polars, self.roles, self.place, row, earlier, hour)

    def _pick(self, names: Sequence[str]) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame([self.frame.polars[name] for name in names] if self.frame else [])

    def _exported(self, table: Any) -> Any:
        return self.library.convert(table) if self.library else table
