"""A table's series, times, cutoffs and horizons as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bregman.errors import InputError
from bregman.forecasts.options import Options
from bregman.forecasts.panel.cells import Groups, group_rows
from bregman.forecasts.panel.labels import ESCAPES, SEPARATOR, respellings
from bregman.forecasts.panel.roles import WINDOW_NAME, Roles, parts
from bregman.forecasts.panel.sources import Located, within_sentence
from bregman.tables import numbers, numeric_dates
from bregman.tables.columns import Place, by_any_name, fold, inert, listing, name_of
from bregman.tables.time_columns import holds_dates
from bregman.tables.time_parts import join_times
from bregman.tables.times import ticks

_ARRAYS = ("series", "time", "cutoff", "horizon")
_SAMPLE = 1000


@dataclass(frozen=True)
class Keys:
    """The fields of `Panel` that have these names. ``timed`` says that horizons are lengths of time."""

    series: NDArray[Any] | None = None
    labels: pl.Series | None = None
    time: NDArray[Any] | None = None
    cutoff: NDArray[Any] | None = None
    horizon: NDArray[np.int64] | None = None
    clock: str = "rows"
    timed: bool = False

    def take(self, rows: NDArray[np.int64]) -> "Keys":
        """The keys of some rows."""
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS if getattr(self, name) is not None}
        return replace(self, labels=None if self.labels is None else self.labels.gather(rows), **arrays)

    def groups(self) -> Groups:
        """The rows that are forecasts of the same thing, made at the same time."""
        made = self.horizon if self.cutoff is None else self.cutoff
        return group_rows(*(key for key in (self.series, made, self.time) if key is not None))

    def unified(self) -> "Keys":
        """These keys, with one series for labels that differ only in how Unicode composes their accents."""
        if self.labels is None or self.series is None or not numbers.is_text(self.labels):
            return self
        some_row = np.full(int(self.series.max()) + 1, -1)
        some_row[self.series] = np.arange(len(self.series))
        changes = respellings(self.labels.gather(some_row[some_row >= 0]).to_list())
        if not changes:
            return self
        labels = self.labels.cast(pl.String).replace(changes)
        return replace(self, labels=labels, series=codes_of(labels))

    def local_time(self, row: int) -> int | None:
        """The row's time, if it is a date without a zone."""
        return int(self.time[row]) if self.time is not None and self.clock == "dates" else None


def read_keys(
    part: Located, roles: Roles, options: Options, usual_format: str | None = None, earlier: str | None = None
) -> Keys:
    """All but the horizons. ``usual_format`` is the order of day and month that like tables have shown.

    ``earlier`` is the clock of a state, which may count lengths of time, or dates such as 01.2024, as numbers.
    """
    table, keys = part.table, Keys()
    if roles.series:
        labels = series_labels([table[name] for name in parts(roles.series)], part.place)
        keys = Keys(series=codes_of(labels), labels=labels)
    if roles.time is None and roles.cutoff is None:
        return keys

    def read(columns: Sequence[str]) -> tuple[str, NDArray[Any]]:
        first = inert(table[columns[0]])
        counted = earlier == "numbers" and len(columns) == 1 and not options.date_format
        if counted and not first.null_count() and numeric_dates.are_dates(first):
            return ticks(numbers.as_numbers(first, part.place))
        # Among the rows that agree in all other keys, a repeated local hour is the later one.
        others = [*roles.keys, *parts(roles.model), *parts(roles.quantile)]
        return ticks(
            join_times(
                [table[name] for name in columns],
                part.place,
                date_format=options.date_format,
                usual_format=usual_format,
                timezone=options.timezone,
                groups=[table[name] for name in others if name not in columns],
            ),
            earlier=earlier,
        )

    if roles.time is None:
        # The horizons may yet give the times.
        clock, cutoff = read(parts(roles.cutoff))
        return replace(keys, clock=clock, cutoff=cutoff)
    clock, time = read(parts(roles.time))
    keys = replace(keys, clock=clock, time=time)
    if roles.cutoff is None:
        return keys
    if _labels_windows(inert(table[roles.cutoff]), clock):
        windows = codes_of(checked_names(table[roles.cutoff], part.place, "window"))
        return replace(keys, cutoff=_before_windows(time, windows, keys.series))
    other, cutoff = read([roles.cutoff])
    if other != clock:
        raise InputError(
            f"Column {listing(parts(roles.time))} holds {clock} but {roles.cutoff!r} holds {other}. "
            "Make them alike."
        )
    if options.lag is None and (cutoff >= time).any():
        row = int((cutoff >= time).argmax())
        shown = " ".join(str(table[name][row]) for name in parts(roles.time))
        raise InputError(
            f"{numbers.cell_at(table[roles.cutoff], row, part.place)} is not before the row's time, {shown}. "
            "A cutoff is the last time whose outcome the forecast could know. If it is the day when the "
            "forecast was made, say how late outcomes become known with lag (--lag)."
        )
    return replace(keys, cutoff=cutoff)


def _labels_windows(column: pl.Series, clock: str) -> bool:
    """Whether a cutoff column has no times, but numbers or labels such as 3 and "round_2" for a backtest's windows."""
    first = column.drop_nulls().head(1)
    if clock == "numbers" and column.dtype.is_numeric():
        return bool(WINDOW_NAME.fullmatch(fold(name_of(column))))
    if column.dtype.is_numeric():
        return bool((column.cast(pl.Float64) < 1800).any())
    if WINDOW_NAME.fullmatch(fold(name_of(column))) and numbers.is_text(first) and not holds_dates(first):
        return True
    label = r"^\D*[\p{L}_]\D*\d{0,3}$" if clock == "numbers" else r"^\D*\d{0,3}$"
    return numbers.is_text(first) and first.cast(pl.String).str.contains(label).all()


def _before_windows(time: NDArray[Any], windows: NDArray[Any], series: NDArray[Any] | None) -> NDArray[Any]:
    """For each row, the moment before the first time of its series' window."""
    groups = group_rows(windows) if series is None else group_rows(series, windows)
    first = time[groups.firsts]
    np.minimum.at(first, groups.of_row, time)
    return just_before(first)[groups.of_row]


def just_before(times: NDArray[Any]) -> NDArray[Any]:
    """The last moments before ``times``."""
    return np.asarray(np.nextafter(times, -np.inf) if times.dtype.kind == "f" else times - 1)


def refuse_other_clock(source: str, keys: Keys, other_source: str, other: Keys) -> None:
    """Rows can be matched only by times of one kind."""
    if keys.clock != other.clock:
        zoned = {keys.clock, other.clock} == {"dates", "zoned dates"}
        cure = (
            "Name the zone of those that have none with timezone (--timezone)."
            if zoned
            else "Make them alike."
        )
        raise InputError(
            f"{source} has {keys.clock} for times, but {within_sentence(other_source)} has {other.clock}. {cure}"
        )


def stack_keys(each: Sequence[Keys]) -> Keys:
    """The keys of tables that are put end to end. They have the same kinds of key."""
    names = [name for name in _ARRAYS[1:] if getattr(each[0], name) is not None]
    arrays: dict[str, Any] = {name: np.concatenate([getattr(own, name) for own in each]) for name in names}
    keys = replace(each[0], **arrays)
    if not (labels := [own.labels for own in each if own.labels is not None]):
        return keys
    if len({column.dtype for column in labels}) > 1:
        kind = pl.Int64 if all(column.dtype.is_integer() for column in labels) else pl.String
        labels = [column.cast(kind) for column in labels]
    whole = pl.concat(labels)
    return replace(keys, labels=whole, series=codes_of(whole))


def series_labels(columns: Sequence[pl.Series], place: Place) -> pl.Series:
    """The name of each row's series. Several columns make names such as "north/tea"."""
    checked = [inert(checked_names(column, place, "series")) for column in columns]
    if len(checked) == 1:
        return checked[0].alias("series")
    groups = group_rows(*map(codes_of, checked))
    texts = [column.gather(groups.firsts).cast(pl.String).str.replace_many(ESCAPES) for column in checked]
    names = pl.select(pl.concat_str(texts, separator=SEPARATOR)).to_series()
    return names.cast(pl.Enum(names.sort())).gather(groups.of_row)


@by_any_name
def checked_names(column: pl.Series, place: Place, what: str) -> pl.Series:
    """A column that names a series or a model in every row."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(
            f"Column {name_of(column)!r} holds {column.dtype}. Name each {what} by text or a number."
        )
    if column.dtype.is_float():
        column = column.fill_nan(None)
        # Whole numbers name the same series whether a file stores them as integers or as floats.
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.eq_missing(column).all() else column
    if (row := numbers.first(column.is_null()) if column.null_count() else None) is not None:
        raise InputError(f"{place(row)}, column {name_of(column)!r}: the {what} has no name. Fill it in.")
    return column


@by_any_name
def codes_of(labels: pl.Series) -> NDArray[Any]:
    """Whole numbers in the order of the labels, which do not depend on the order of the rows."""
    if labels.dtype.is_integer() and labels.dtype != pl.Int128:
        return labels.to_numpy()
    if isinstance(labels.dtype, pl.Enum) and labels.dtype.categories.is_sorted():
        return labels.to_physical().to_numpy()
    text, runs = labels.cast(pl.String), None
    # Comparing neighbours is several times quicker than hashing, and most tables come series by series.
    if len(text) > _SAMPLE and 4 * text[:_SAMPLE].rle_id()[-1] < _SAMPLE:
        lengths, text = text.rle().struct.unnest()
        runs = lengths.to_numpy()
    codes = text.cast(pl.Enum(text.unique().sort())).to_physical().to_numpy()
    return codes if runs is None else np.repeat(codes, runs)
