"""Tables with a column for each asset, and perhaps one for the time."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.files import numbers
from bregman.files.columns import Place, find_column, fold, is_index, listing, require_column
from bregman.files.times import as_times
from bregman.portfolios.market import Quotes, row_number

TIME_NAMES = ("time", "ds", "date", "datetime", "timestamp")
# These may also be tickers, so they count only where no column holds dates.
_COUNTER_NAMES = ("day", "period", "week", "month", "year")


def from_native(prices: Any, time: str | None) -> Quotes:
    """Read a mapping of columns, or a frame of any library that Narwhals knows."""
    if isinstance(prices, dict):
        try:
            frame = pl.DataFrame({str(name): column for name, column in prices.items()}, strict=False)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise InputError(f"prices must have columns of one length: {error}") from None
        return from_frame(frame, time)
    import narwhals as nw

    try:
        table = nw.from_native(prices, eager_only=True)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"prices must be an array or an eager data frame with distinct names: {error}"
        ) from None
    if isinstance(prices, pl.DataFrame):
        return from_frame(prices, time)
    names, convert = list(map(str, table.columns)), partial(_to_native, table.implementation)
    index, labels = nw.maybe_get_index(table), []
    if index is not None and index.nlevels == 1 and (index.name is not None or index.dtype.kind not in "iu"):
        index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
        if (name := "" if index.name is None else str(index.name)) not in names:
            labels = [_column(name, nw.from_native(index.to_series(), series_only=True))]
    if time is None and all(label.dtype.is_temporal() for label in labels) and _only_prices(table):
        # The usual frame needs no look at single columns, which would take as long as the backtest.
        quotes = Quotes(np.ascontiguousarray(table.to_numpy()), names, convert=convert)
        return _in_order(quotes, labels[0], None) if labels else quotes
    columns = [*labels, *map(_column, names, table.iter_columns())]
    return replace(from_frame(pl.DataFrame({c.name: c for c in columns}), time), convert=convert)


def _only_prices(table: Any) -> bool:
    import narwhals as nw

    special = {*TIME_NAMES, *_COUNTER_NAMES}
    if any(fold(str(name)) in special or is_index(str(name)) for name in table.columns):
        return False
    return set(table.schema.values()) == {nw.Float64()}


def _column(name: str, column: Any) -> pl.Series:
    """A Narwhals series in Polars, without the need for PyArrow."""
    if column.dtype.is_numeric():
        values = column.to_numpy()
        return pl.Series(name, values if values.dtype.kind in "iu" else values.astype(np.float64))
    if column.dtype.is_temporal() and (values := column.to_numpy()).dtype.kind == "M":
        zone = "UTC" if getattr(column.dtype, "time_zone", None) else None
        return pl.Series(name, values.astype("datetime64[us]")).dt.replace_time_zone(zone)
    cells = [None if gap else cell for cell, gap in zip(column.to_list(), column.is_null(), strict=True)]
    return pl.Series(name, cells, strict=False)


def _to_native(backend: Any, frame: pl.DataFrame) -> Any:
    import narwhals as nw

    return nw.from_dict({column.name: column.to_numpy() for column in frame}, backend=backend).to_native()


def from_frame(
    frame: pl.DataFrame,
    time: str | None,
    place: Place = row_number,
    *,
    date_format: str | None = None,
    option: str = "time=",
) -> Quotes:
    """Every column of numbers but the time and an unnamed index is an asset.

    ``option`` is how the caller names the time.
    """
    name = _time_column(frame, place) if time is None else require_column(frame.columns, time, option)
    columns = [column for column in frame if column.name != name and not is_index(column.name)]
    read = [_prices(column, place) for column in columns]
    texts = [column for column, prices in zip(columns, read, strict=True) if prices is None]
    if texts and name is None:
        # It may be the time, or the ticker of a table with a row for each asset and day.
        raise InputError(
            f"{numbers.cell_at(texts[0], numbers.first(texts[0].is_not_null()) or 0, place)} is not a price. "
            f"Give each asset a column of numbers and remove the others, or name the time with {option}."
        )
    assets = [prices for prices in read if prices is not None]
    notes = (
        [f"Left out, since they hold no numbers: {listing([text.name for text in texts])}."] if texts else []
    )
    if not assets:
        raise InputError("The table has no column of prices. Give each asset a column of its own.")
    values, names = np.ascontiguousarray(pl.DataFrame(assets).to_numpy()), [column.name for column in assets]
    quotes = Quotes(values, names, None, place, notes=notes)
    return quotes if name is None else _in_order(quotes, frame[name], date_format)


def _in_order(quotes: Quotes, column: pl.Series, date_format: str | None) -> Quotes:
    """``quotes`` with the times in ``column``, and sorted by them."""
    values, place, name = quotes.values, quotes.place, "time" if is_index(column.name) else column.name
    times = as_times(column, place, date_format=date_format).alias(name)
    if not times.is_sorted():
        order = times.arg_sort().to_numpy()
        values, times, place = values[order], times.gather(order), partial(_through, place, order)
    if (row := numbers.first(times[1:] == times[:-1])) is not None:
        raise InputError(
            f"{place(row)} and {place(row + 1)} have the same time, {times[row]}. Give each day one row, and "
            "each asset a column."
        )
    return replace(quotes, values=values, times=times, place=place)


def _through(place: Callable[[int], str], order: Any, row: int) -> str:
    return place(int(order[row]))


def _time_column(frame: pl.DataFrame, place: Place) -> str | None:
    if name := find_column(frame.columns, *TIME_NAMES):
        return name
    dated = [column.name for column in frame if column.dtype.is_temporal()]
    for column in frame.get_columns()[:1]:
        with contextlib.suppress(InputError):
            if numbers.is_text(column) and numbers.numbers_or_none(column, place) is None:
                dated.append(column.name)
    return dated[0] if dated else find_column(frame.columns, *_COUNTER_NAMES)


def _prices(column: pl.Series, place: Place) -> pl.Series | None:
    """A column as floats, or None if it holds something else."""
    if column.dtype == pl.Float64:
        return column
    values = numbers.numbers_or_none(column, place) if column.count() else column
    return None if values is None else values.cast(pl.Float64)


def clock(times: pl.Series) -> tuple[str, Any]:
    """What kind of times these are, and each as a number that compares with others of its kind."""
    if not isinstance(times.dtype, pl.Date | pl.Datetime):
        return "numbers", times.to_physical().to_numpy()
    zoned = isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone
    return "times with a zone" if zoned else "dates", times.dt.epoch("us").to_numpy()
