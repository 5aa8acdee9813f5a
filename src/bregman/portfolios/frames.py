"""Tables with a column for each asset, and perhaps one for the time."""

import contextlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.portfolios import roles
from bregman.portfolios.counters import counts_time
from bregman.portfolios.market import Quotes, row_number
from bregman.tables import numbers
from bregman.tables.columns import Place, is_index, require_column
from bregman.tables.frames import Frame
from bregman.tables.times import as_times, evident_format

_OFFSET = r"([+-])([0-9]{2}):?([0-9]{2})?\s*$"


def from_native(
    prices: Any, time: str | None, date_format: str | None, known: Collection[str], usual_format: str | None
) -> Quotes:
    """Read a mapping of columns, or a frame of any library that Narwhals knows."""
    if isinstance(prices, Mapping):
        try:
            prices = pl.DataFrame({str(name): column for name, column in prices.items()}, strict=False)
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise InputError(f"prices must have columns of one length: {error}") from None
    if time is None and not date_format and (quotes := _from_plain_pandas(prices)):
        return quotes
    frame = Frame(prices, whole_index=True)
    table, index = frame.polars, frame.index_names
    if index:
        table = pl.DataFrame(sorted(table, key=lambda column: column.name not in index))
    quotes = from_frame(
        table, time, date_format=date_format, usual_format=usual_format, known=known, index=index
    )
    return _in_kind(quotes, frame)


def _from_plain_pandas(prices: Any) -> Quotes | None:
    """The usual frame needs no look at single columns, which would take as long as the backtest."""
    if (
        not hasattr(prices, "iloc")
        or prices.empty
        or any(dtype != np.float64 for dtype in set(prices.dtypes))
    ):
        return None
    names, values = list(map(str, prices.columns)), np.ascontiguousarray(prices.to_numpy())
    if not prices.columns.is_unique or any(roles.may_be_time(name) or is_index(name) for name in names):
        return None
    frame = Frame(prices.iloc[:, :0], whole_index=True)
    dated = frame.polars.width <= 1 and all(dtype.is_temporal() for dtype in frame.polars.dtypes)
    if not dated or ((values[0] >= roles.EARLIEST) & (values[0] <= roles.LATEST)).any():
        return None
    if not frame.index_names and counts_time(pl.Series(values[:, 0])):
        return None
    quotes = Quotes(values, names)
    return _in_kind(_in_order(quotes, frame.polars.to_series(), None) if frame.index_names else quotes, frame)


def _in_kind(quotes: Quotes, frame: Frame) -> Quotes:
    """``quotes``, with results to go back in the caller's type of frame and time zone."""
    if frame.backend is None:
        return quotes
    if quotes.labels is None or (given := frame.zoned.get(quotes.labels.name)) is None:
        return replace(quotes, convert=partial(_to_native, frame.backend, None))
    try:
        labels = quotes.labels.dt.convert_time_zone(given.dtype.time_zone)
    except (pl.exceptions.PolarsError, AttributeError):
        # Polars knows zones by name only, and not as +05:30.
        labels = pl.Series(map(str, sorted(given.to_list())))
    return replace(quotes, labels=labels, convert=partial(_to_native, frame.backend, given.to_native()))


def _to_native(backend: Any, times: Any, frame: pl.DataFrame) -> Any:
    """``times``, if any, take the place of the first column, since NumPy would lose their zone."""
    import narwhals as nw

    columns: dict[str, Any] = {column.name: column.to_numpy() for column in frame}
    if times is not None:
        ordered = nw.from_native(times, series_only=True).sort()
        columns[frame.columns[0]] = nw.maybe_reset_index(ordered).to_native()
    return nw.from_dict(columns, backend=backend).to_native()


def from_frame(
    frame: pl.DataFrame,
    time: str | None,
    place: Place = row_number,
    *,
    date_format: str | None = None,
    usual_format: str | None = None,
    known: Collection[str] = (),
    index: Collection[str] = (),
    option: str = "time=",
) -> Quotes:
    """Every column of numbers is an asset, but for the time, other dates, row numbers and the ``index``.

    ``known`` are the assets of earlier runs, and ``usual_format`` is the one that their dates showed.
    ``option`` is how the caller names the time.
    """
    if time is None:
        name = roles.time_column([c for c in frame if c.name not in known], place, date_format, option)
    else:
        name = require_column(frame.columns, time, option)
    notes: list[str] = []
    columns = [column for column in frame if column.name != name and column.name not in index]
    assets, texts = roles.assets(columns, place, known, notes, next(iter(frame.columns), ""))
    if texts and name is None:
        # It may be the time, or the ticker of a table with a row for each asset and day.
        raise InputError(
            f"{numbers.cell_at(texts[0], numbers.first(texts[0].is_not_null()) or 0, place)} is not a price. "
            f"Give each asset a column of numbers and remove the others, or name the time with {option}."
        )
    if not assets:
        raise InputError("The table has no column of prices. Give each asset a column of its own.")
    values, names = np.ascontiguousarray(pl.DataFrame(assets).to_numpy()), [column.name for column in assets]
    quotes = Quotes(values, names, place=place, notes=notes)
    return quotes if name is None else _in_order(quotes, frame[name], date_format, usual_format)


def _in_order(quotes: Quotes, column: pl.Series, date_format: str | None, usual: str | None = None) -> Quotes:
    """``quotes`` with the times in ``column``, and sorted by them."""
    values, place, name = quotes.values, quotes.place, "time" if is_index(column.name) else column.name
    evident = evident_format(column)
    times = _times(column, place, date_format, None if evident else usual).alias(name)
    labels = column if getattr(times.dtype, "time_zone", None) else times
    if not times.is_sorted():
        order = times.arg_sort().to_numpy()
        values, place = values[order], partial(_through, place, order)
        times, labels = times.gather(order), labels.gather(order)
    if (row := numbers.first(times[1:] == times[:-1])) is not None:
        raise InputError(
            f"{place(row)} and {place(row + 1)} have the same time, {labels[row]}. Give each day one row, and "
            "each asset a column."
        )
    return replace(quotes, values=values, times=times, labels=labels, place=place, evident_format=evident)


def _times(column: pl.Series, place: Place, date_format: str | None, usual: str | None) -> pl.Series:
    """The ``usual`` format settles the order of day and month, but dates that it does not fit are read too."""
    if usual and not date_format and numbers.is_text(column):
        with contextlib.suppress(InputError):
            return as_times(column, place, date_format=usual)
    return as_times(column, place, date_format=date_format)


def _through(place: Callable[[int], str], order: Any, row: int) -> str:
    return place(int(order[row]))


def local_times(times: pl.Series, labels: pl.Series) -> pl.Series:
    """What the clocks showed in the times' own zone, in which a close has its own date."""
    if not getattr(times.dtype, "time_zone", None):
        return times
    if not numbers.is_text(labels):
        return labels.dt.replace_time_zone(None)
    sign, hours, minutes = labels.cast(pl.String).str.extract_groups(_OFFSET).struct.unnest()
    east = (sign + "1").cast(pl.Int64) * (60 * hours.cast(pl.Int64) + minutes.cast(pl.Int64).fill_null(0))
    return times.dt.replace_time_zone(None) + (east.fill_null(0) * 60 * 10**6).cast(pl.Duration("us"))


def clock(times: pl.Series) -> tuple[str, Any]:
    """What kind of times these are, and each as a number that compares with others of its kind."""
    if not isinstance(times.dtype, pl.Date | pl.Datetime):
        return "numbers", times.to_physical().to_numpy()
    zoned = isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone
    return "times with a zone" if zoned else "dates", times.dt.epoch("us").to_numpy()
