"""Long tables, with a row for each model and perhaps each quantile: to columns, and back to rows."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel import cells
from bregman.forecasts.panel.keys import checked_names
from bregman.forecasts.panel.names import meaning, output_name
from bregman.forecasts.panel.roles import Roles
from bregman.forecasts.panel.several import Keyed
from bregman.forecasts.panel.sources import through
from bregman.tables import numbers
from bregman.tables.columns import Place, fold

_WORDS = {"mean": None, "point": None, "median": 0.5}


@dataclass(frozen=True)
class LongForm:
    """What it takes to write results as rows of the long ``table``, whose ``groups`` are the panel's rows.

    ``levels`` has, for each quantile level and for None, a row of the table that spells it.
    """

    table: pl.DataFrame
    roles: Roles
    groups: cells.Groups
    levels: dict[float | None, int]

    def rows(self, columns: dict[str, Array]) -> pl.DataFrame:
        """A row for each value in ``columns``, with the table's own columns. Missing values get no row."""
        values = np.column_stack(list(columns.values()))
        row, output = np.nonzero(~np.isnan(values))
        models, levels = zip(*map(self._model_and_level, columns), strict=True)
        own = {
            self.roles.model: pl.Series(models).gather(output),
            self.roles.value: pl.Series(values[row, output]),
        }
        if self.roles.quantile:
            own[self.roles.quantile] = self._spelt(self.table[self.roles.quantile], levels).gather(output)
        return pl.DataFrame(
            [
                (own[column.name] if column.name in own else self._shared(column).gather(row)).alias(
                    column.name
                )
                for column in self.table
            ]
        )

    def _model_and_level(self, name: str) -> tuple[str, float | None]:
        model, _, level = meaning(name)
        return (model, level) if set(self.levels) - {None} else (name, None)

    def _spelt(self, column: pl.Series, levels: tuple[float | None, ...]) -> pl.Series:
        if numbers.is_text(column):
            return pl.Series(
                [column[self.levels[q]] if q in self.levels else q and repr(q) for q in levels],
                dtype=pl.String,
            )
        return pl.Series(levels, dtype=column.dtype if column.dtype.is_float() else pl.Float64)

    def _shared(self, column: pl.Series) -> pl.Series:
        """Each group's value of a column. It is empty where the models differ, as it is then not the group's."""
        if column.name in self.roles.keys:
            return column.gather(self.groups.firsts)
        if column.dtype.is_nested() or column.dtype == pl.Object:
            return pl.repeat(None, len(self.groups.firsts), eager=True)
        first = column.gather(cells.first_filled(column, self.groups))
        if column.name == self.roles.target:
            return first
        agreed = np.ones(len(first), dtype=bool)
        agreed[self.groups.of_row[column.ne_missing(first.gather(self.groups.of_row)).to_numpy()]] = False
        return pl.select(pl.when(pl.Series(agreed)).then(first)).to_series()


def pivot(long: Keyed, options: Options) -> tuple[Keyed, dict[str, pl.Series], LongForm]:
    """The keys and outcome with a row for each key, the models' columns under their wide names, and the way back."""
    part, roles = long.part, long.roles
    assert roles.model
    assert roles.value
    if long.keys.time is None:
        raise InputError(
            f"{part.source} is long, so it needs a time column to match its models' rows. Name it with time (--time)."
        )
    groups, table = long.keys.groups(), part.table
    values = cells.finite_numbers(table[roles.value], part.place)
    models = checked_names(table[roles.model], part.place, "model").cast(pl.String)
    column_of, names = _numbered(models)
    levels: dict[float | None, int] = {}
    if roles.quantile:
        level_of, each_level, levels = _levels(table[roles.quantile], part.place)
        pairs, column_of = np.unique(column_of * len(each_level) + level_of, return_inverse=True)
        names = [_name(names[pair // len(each_level)], each_level[pair % len(each_level)]) for pair in pairs]
    height = len(groups.firsts)
    places = column_of * height + groups.of_row
    matrix = np.full(len(names) * height, np.nan)
    if cells.first_repeat(places, len(matrix)) is None:
        matrix[places] = values.to_numpy()
    else:
        _fill_repeats(matrix, places, values, long)
    columns = {
        name: pl.Series(name, own)
        for name, own in zip(names, matrix.reshape(-1, height), strict=True)
        if name
    }
    wide = [table[name].gather(groups.firsts) for name in roles.keys]
    if roles.target:
        outcomes = cells.finite_numbers(table[roles.target], part.place)
        wide.append(cells.one_value_each(outcomes, groups, part.place, "Correct one."))
    spared = {
        *roles.taken,
        *(name for name in table.columns if fold(name) in map(fold, options.ignore or ())),
    }
    wide += [column.gather(groups.firsts) for column in table if column.name not in spared]
    keyed = Keyed(
        replace(part, table=pl.DataFrame(wide), place=through(part.place, groups.firsts)),
        roles,
        long.keys.take(groups.firsts),
    )
    return keyed, columns, LongForm(table, roles, groups, levels)


def _numbered(text: pl.Series) -> tuple[NDArray[np.int64], list[str]]:
    """Each cell's number among the distinct cells, and those in their order of appearance."""
    distinct = text.unique(maintain_order=True)
    return text.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64), distinct.to_list()


def _name(model: str, level: float | None) -> str:
    """The extremes of a distribution are not combined, and get no name."""
    return "" if level in (0, 1) else output_name(model, level)


def _levels(
    column: pl.Series, place: Place
) -> tuple[NDArray[np.int64], list[float | None], dict[float | None, int]]:
    """Each row's number among the levels; the levels, None being a point forecast; and the first row of each."""
    firsts = np.flatnonzero(column.is_first_distinct().to_numpy())
    spellings = column.gather(firsts)
    words = spellings.cast(pl.String).str.strip_chars().str.to_lowercase()
    digits = pl.select(pl.when(~words.is_in(list(_WORDS))).then(words).alias(column.name)).to_series()
    read = numbers.as_numbers(digits, through(place, firsts)).cast(pl.Float64).round(10)
    if (at := numbers.first((read < 0) | (read > 1))) is not None:
        raise InputError(
            f"{numbers.cell_at(column, int(firsts[at]), place)} is not a quantile level. Write 90% as 0.9."
        )
    meant = [_WORDS.get(word, level) for word, level in zip(words, read, strict=True)]
    levels = list(dict.fromkeys(meant))
    level_of = column.replace_strict(
        spellings, [levels.index(level) for level in meant], return_dtype=pl.Int64
    )
    return level_of.to_numpy(), levels, {level: int(firsts[meant.index(level)]) for level in levels}


def _fill_repeats(matrix: Array, places: NDArray[np.int64], values: pl.Series, long: Keyed) -> None:
    """Different tables may repeat a value, as daily exports do. Within one table, a cell has one row."""
    own = cells.group_rows(places, long.origins())
    if repeat := cells.first_repeat(own.of_row, len(own.firsts)):
        raise long.repeated(*repeat)
    same = cells.group_rows(places)
    matrix[places[same.firsts]] = cells.one_value_each(
        values, same, long.part.place, "Correct one."
    ).to_numpy()
