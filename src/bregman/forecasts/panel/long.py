"""Long tables, with a row for each model and perhaps each quantile: to columns, and back to rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.panel import across, cells, spellings
from bregman.forecasts.panel.keys import checked_names
from bregman.forecasts.panel.labels import respellings
from bregman.forecasts.panel.names import meaning, output_name
from bregman.forecasts.panel.roles import Roles
from bregman.forecasts.panel.several import Keyed
from bregman.forecasts.panel.sources import Located, frame_of, through
from bregman.tables import numbers
from bregman.tables.columns import Place, by_any_name, fold, inert, name_of

MAX_MODELS, MAX_LEVELS = 10_000, 1000

# Words that a column of levels may have. None is a point forecast, as an empty cell is.
_WORDS = {"mean": None, "point": None, "median": 0.5}


@dataclass(frozen=True)
class LongForm:
    """What it takes to write results as rows of the long table ``part``, whose ``groups`` are the panel's rows.

    ``levels`` has, for each quantile level and for None, a row of the table that spells it.
    """

    part: Located
    roles: Roles
    groups: cells.Groups
    levels: dict[float | None, int]

    @property
    def has_levels(self) -> bool:
        return bool(set(self.levels) - {None})

    def rows(self, columns: dict[str, Array]) -> pl.DataFrame:
        """A row for each value in ``columns``, with the table's own columns. A missing value gets no row."""
        values = np.column_stack(list(columns.values()))
        row, output = np.nonzero(~np.isnan(values))
        meant = [meaning(name) for name in columns]
        models = [each.model for each in meant] if self.has_levels else list(columns)
        own = {
            self.roles.model: pl.Series(models).gather(output),
            self.roles.value: pl.Series(values[row, output]),
        }
        if self.has_levels:
            own[self.roles.quantile] = self._spelt([each.level for each in meant]).gather(output)
        written = [column for column in self.part.table if column.name not in self.part.added]
        table = frame_of(
            (own[c.name] if c.name in own else self._shared(c).gather(row)).alias(c.name) for c in written
        )
        return across.spread(table, self.part.across, self.roles) if self.part.across else table

    def place(self, row: int, name: str, level: float | None) -> str:
        """Where the model ``name`` gave its forecast for one of the panel's rows."""
        rows = np.flatnonzero(self.groups.of_row == row)
        part = self.part.take(rows)
        column_of, names, *_ = _columns(part, self.roles, rows, 1)
        row_of = {fold(names[column]): at for at, column in enumerate(column_of)}
        at = row_of.get(fold(output_name(name, level)), row_of.get(fold(output_name(name, 0.5)), 0))
        return (
            f"{part.place(at)}, column {part.table[at, across.TIME] if part.across else self.roles.value!r}"
        )

    def _spelt(self, levels: Sequence[float | None]) -> pl.Series:
        """The levels as the table writes them."""
        column = self.part.table[str(self.roles.quantile)]
        # Where the table has no point forecast, the medians stood in for them.
        levels = [0.5 if level is None and None not in self.levels else level for level in levels]
        if not numbers.is_text(column):
            return pl.Series(levels, dtype=column.dtype if column.dtype.is_float() else pl.Float64)
        own = {level: column[row] for level, row in self.levels.items()}
        return pl.Series([own.get(level, level and repr(level)) for level in levels], dtype=pl.String)

    def _shared(self, named: pl.Series) -> pl.Series:
        """Each group's value of a column. It is empty where the models differ, as it is then not the group's."""
        column = inert(named)
        if named.name in self.roles.keys:
            return column.gather(self.groups.firsts)
        if column.dtype.is_nested() or column.dtype == pl.Object:
            return pl.repeat(None, len(self.groups.firsts), eager=True)
        rows = self.groups.firsts
        first = cells.take(
            column, cells.first_filled(column, self.groups.of_row, len(rows)) if column.null_count() else rows
        )
        if named.name == self.roles.target:
            return first
        agreed = np.ones(len(first), dtype=bool)
        agreed[self.groups.of_row[column.ne_missing(first.gather(self.groups.of_row)).to_numpy()]] = False
        return pl.select(pl.when(pl.Series(agreed)).then(first)).to_series()


def pivot(long: Keyed) -> tuple[Keyed, dict[str, pl.Series], LongForm]:
    """The table with one row for each key; the models' columns, named as in a wide table; and the way back."""
    long = replace(long, keys=long.keys.unified())
    part, roles, table = long.part, long.roles, long.part.table
    if long.keys.time is None:
        raise InputError(
            f"{part.source} is long, so it needs a time column to match its models' rows. "
            "Name it with time (--time)."
        )
    groups = long.keys.groups()
    height = len(groups.firsts)
    column_of, names, levels, notes = _columns(part, roles, groups.of_row, height)
    matrix = _filled(len(names) * height, column_of * height + groups.of_row, long).reshape(-1, height)
    models = {name: pl.Series(name, values) for name, values in zip(names, matrix, strict=True) if name}

    wide = []
    for column in table:
        if column.name == roles.target:
            outcomes = cells.finite_numbers(column, part.place)
            wide.append(
                cells.take(outcomes, cells.rows_with_values(outcomes, groups, part.place, "Correct one."))
            )
        elif column.name in roles.keys or column.name not in (*roles.taken, *part.added):
            wide.append(cells.take(column, groups.firsts))
    one_each = replace(part, table=frame_of(wide), place=through(part.place, groups.firsts), starts=(0,))
    keyed = Keyed(one_each.noting(notes), roles, long.keys.take(groups.firsts))
    return keyed, models, LongForm(part, roles, groups, levels)


def with_medians_as_points(models: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """For a point forecast, a model that has only quantiles is its median, and one with no median is out."""
    meant = {name: meaning(name) for name in models}
    medians = {
        each.model: models[name].alias(each.model) for name, each in meant.items() if each.level == 0.5
    }
    points = {each.model: models.get(each.model, medians.get(each.model)) for each in meant.values()}
    kept = {model: column for model, column in points.items() if column is not None}
    if not kept:
        raise InputError(
            "The table has quantiles but no mean or median. Combine those, with quantiles (--quantile)."
        )
    return kept | {name: column for name, column in models.items() if meant[name].model in kept}


def _columns(
    part: Located, roles: Roles, group_of: NDArray[np.int64], height: int
) -> tuple[NDArray[np.int64], list[str], dict[float | None, int], list[str]]:
    """The wide column of each row, the names of those columns, `LongForm.levels`, and notes on the models' names."""
    text = inert(checked_names(part.table[str(roles.model)], part.place, "model")).cast(pl.String)
    distinct = text.unique(maintain_order=True)
    _refuse_past(MAX_MODELS, len(distinct), "models", str(roles.model))
    if changes := spellings.usual_spellings(text, lambda: group_of) or respellings(distinct.to_list()):
        text = text.replace(changes)
        distinct = text.unique(maintain_order=True)
    model_of, models = (
        text.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64),
        distinct.to_list(),
    )
    level_of, levels = _levels(part.table[roles.quantile], part.place) if roles.quantile else (0, {})
    order = list(levels) or [None]
    cells.refuse_sparse(height, len(models) * len(order), len(text), part.source)
    pairs = model_of * len(order) + level_of
    present = np.bincount(pairs) > 0
    meant = (divmod(pair, len(order)) for pair in np.flatnonzero(present))
    # The extremes of a distribution are not combined, and get no name.
    names = ["" if order[k] in (0, 1) else output_name(models[model], order[k]) for model, k in meant]
    return (np.cumsum(present) - 1)[pairs], names, levels, spellings.noted(changes)


def _refuse_past(limit: int, count: int, what: str, name: str) -> None:
    if count > limit:
        raise InputError(
            f"Column {name!r} names {count:,} {what}, and the limit is {limit:,}. Check that it is the right "
            "column, or keep fewer."
        )


@by_any_name
def _levels(column: pl.Series, place: Place) -> tuple[NDArray[np.int64], dict[float | None, int]]:
    """Each row's number among the levels, and the first row of each level."""
    firsts = np.flatnonzero(column.is_first_distinct().to_numpy())
    _refuse_past(MAX_LEVELS, len(firsts), "quantile levels", name_of(column))
    written = column.gather(firsts)
    words = written.cast(pl.String).str.strip_chars().str.to_lowercase()
    digits = pl.select(pl.when(~words.is_in(list(_WORDS))).then(words)).to_series()
    read = numbers.as_numbers(digits, through(place, firsts)).cast(pl.Float64).round(10)
    if (at := numbers.first((read < 0) | (read > 1))) is not None:
        raise InputError(
            f"{numbers.cell_at(column, int(firsts[at]), place)} is not a quantile level. Write 90% as 0.9."
        )
    meant = [_WORDS.get(word, level) for word, level in zip(words, read, strict=True)]
    levels = {level: int(firsts[meant.index(level)]) for level in meant}
    if len(written) == 1:
        return np.zeros(len(column), np.int64), levels
    order = [list(levels).index(level) for level in meant]
    return column.replace_strict(written, order, return_dtype=pl.Int64).to_numpy(), levels


def _filled(size: int, cell_of: NDArray[np.int64], long: Keyed) -> Array:
    """Each row's value in its cell. Different tables may repeat a value, as daily exports do, but one may not."""
    place = long.part.place
    values = cells.finite_numbers(long.part.table[str(long.roles.value)], place)
    if cells.first_repeat(cell_of):
        own = cells.group_rows(cell_of, long.part.origins())
        if repeat := cells.first_repeat(own.of_row):
            raise long.repeated(*repeat)
        same = cells.group_rows(cell_of)
        rows = cells.rows_with_values(values, same, place, "Correct one.")
        cell_of, values = cell_of[same.firsts], cells.take(values, rows)
    matrix = np.full(size, np.nan)
    matrix[cell_of] = values.to_numpy()
    return matrix
