"""Tables with a column for each asset, and perhaps one for the time."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bregman.errors import InputError
from bregman.portfolios import downloads, roles
from bregman.portfolios.market import Quotes
from bregman.tables import numbers
from bregman.tables.alignment import aligned_mapping, index_of
from bregman.tables.columns import Place, find_column, inert, is_index, listing, name_of, require_column
from bregman.tables.frames import Frame
from bregman.tables.table import Table
from bregman.tables.time_columns import fits_calendar, holds_dates
from bregman.tables.time_parts import join_times
from bregman.tables.times import as_times, evident_format, no_time

_OFFSET = r"([+-])([0-9]{2}):?([0-9]{2})?\s*$"


@dataclass(frozen=True)
class PriceColumns:
    """What is known of a table's columns before it is seen.

    The first four are the user's options. ``known`` are the assets of earlier runs and ``left_out`` their other
    numbers, ``usual_format`` is the one that their dates showed, and ``timed`` says that they had times.
    """

    time: str | None
    date_format: str | None
    assets: Sequence[str] | None
    relatives: bool
    known: Collection[str] = ()
    left_out: Collection[str] = ()
    usual_format: str | None = None
    timed: bool = False


def to_quotes(prices: Any, given: PriceColumns) -> Quotes:
    """Read a file's table, a mapping of columns, or a frame of any library."""
    if (
        isinstance(prices, Mapping)
        and prices
        and all(_is_dated(index_of(column)) for column in prices.values())
    ):
        return replace(to_quotes(sys.modules["pandas"].DataFrame(dict(prices)), given), convert=None)
    if given.time or given.date_format or given.assets or not (quotes := _from_plain_pandas(prices, given)):
        frame = Frame(aligned_mapping(prices) if isinstance(prices, Mapping) else prices, whole_index=True)
        columns = sorted(map(inert, frame.polars), key=lambda c: name_of(c) not in frame.index_names)
        if not frame.index_names and _is_dated(index := index_of(prices)) and index.dtype.kind in "iuf":
            columns.append(pl.Series("__index_level_0__", index.to_numpy()))
        quotes = _in_kind(
            _from_columns(columns, frame, given, prices if isinstance(prices, Table) else None), frame
        )
    if not (given.known or given.assets or given.relatives) and (bar := downloads.day_range(quotes.values)):
        names = listing([(quotes.names or [])[i] for i in bar])
        raise InputError(f"{names} move like one asset's open, high, low and close. {roles.NAME_THEM}")
    return quotes


def _is_dated(index: Any) -> bool:
    """Whether this is an index of pandas with dates, or with numbers of their size, and none twice."""
    if index is None or not len(index) or not index.is_unique:
        return False
    return (
        fits_calendar(index.to_numpy())
        if index.dtype.kind in "iuf"
        else holds_dates(pl.Series([str(index[0])]))
    )


def _from_plain_pandas(prices: Any, given: PriceColumns) -> Quotes | None:
    """The usual frame needs no look at single columns, which would take as long as the backtest."""
    if (
        not hasattr(prices, "iloc")
        or prices.empty
        or any(dtype != np.float64 for dtype in set(prices.dtypes))
    ):
        return None
    names, values = list(map(str, prices.columns)), np.ascontiguousarray(prices.to_numpy())
    if not prices.columns.is_unique or downloads.may_be_download(names) or given.left_out:
        return None
    if any(roles.may_be_time(name) or roles.is_volume(name) or is_index(name) for name in names):
        return None
    # Whatever else is no price holds whole numbers.
    unsure = values[:, ~(values[[0, -1]] % 1 > 0).any(axis=0)]
    if not (unsure % 1 > 0).any(axis=0).all():
        return None
    frame = Frame(prices.iloc[:, :0], whole_index=True)
    if frame.polars.width > 1 or not all(dtype.is_temporal() for dtype in frame.polars.dtypes):
        return None
    if not frame.index_names:
        doubtful = _is_dated(prices.index) or roles.spells_dates(pl.Series(values[:, 0]))
        return None if doubtful else _in_kind(Quotes(values, names), frame)
    time = inert(frame.polars.to_series())
    return _in_kind(_in_order(Quotes(values, names), time, as_times(time)), frame)


def _in_kind(quotes: Quotes, frame: Frame) -> Quotes:
    """``quotes``, with results to go back in the caller's type of frame and time zone."""
    if frame.backend is None:
        return quotes
    if quotes.labels is None or (given := frame.zoned.get(name_of(quotes.labels))) is None:
        return replace(quotes, convert=partial(_to_native, frame.backend, None))
    try:
        labels = quotes.labels.dt.convert_time_zone(frame.zones[name_of(quotes.labels)])
    except (pl.exceptions.PolarsError, KeyError):
        # Polars knows zones by name only, and not as +05:30.
        labels = pl.Series(map(str, sorted(set(given.to_list()))))
    return replace(quotes, labels=labels, convert=partial(_to_native, frame.backend, given.to_native()))


def _to_native(backend: Any, times: Any, frame: pl.DataFrame) -> Any:
    """``times``, if any, take the place of the first column, since NumPy would lose their zone."""
    import narwhals as nw

    columns: dict[str, Any] = {column.name: column.to_numpy() for column in frame}
    if times is not None:
        ordered = nw.from_native(times, series_only=True).unique().sort()
        columns[frame.columns[0]] = nw.maybe_reset_index(ordered).to_native()
    return nw.from_dict(columns, backend=backend).to_native()


def _from_columns(columns: list[pl.Series], frame: Frame, given: PriceColumns, file: Table | None) -> Quotes:
    """Find the time and the assets among inert ``columns``."""
    place, option = frame.place, "--time" if file else "time="
    if (bare := downloads.from_metastock(columns)) is not columns:
        time_name, assets_named = given.time and downloads.bare(given.time), given.assets
        columns, given = (
            bare,
            replace(given, time=time_name, assets=assets_named and [*map(downloads.bare, assets_named)]),
        )
    by_name = {name_of(column): column for column in columns}
    levels = file.levels if file else {}
    closes, others = downloads.closes(list(by_name), levels, given.known)
    fields = set(others)
    if given.assets and all(find_column(by_name, name) for name in given.assets):
        # The user has named columns, not tickers.
        closes, fields = {}, set()
    if given.time is None:
        taken = {*given.known, *(given.assets or ()), *closes.values()}
        free = [column for name, column in by_name.items() if name not in taken]
        # A volume can look like a date or a counter.
        free = [column for column in free if column is columns[0] or not _is_field(column, fields)]
        parts = roles.time_of(free, place, given.date_format, option) or roles.calendar_index(
            free, given.timed
        )
    else:
        parts = [by_name[require_column(by_name, given.time, option, frame.source)]]
    time = join_times(parts, place) if len(parts) > 1 else next(iter(parts), None)
    by_name = {name: c for name, c in by_name.items() if not any(c is part for part in parts)}

    others = [name for name, column in by_name.items() if name in fields and column.dtype.is_numeric()]
    notes = [_download_note(closes, others)] if closes else []
    for ticker, name in downloads.plain_closes(others, levels).items():
        if ticker in closes and (not ticker or find_column(given.assets or [ticker], ticker)):
            _refuse_unadjusted(by_name[closes[ticker]], by_name[name], place)
    renamed = {name: ticker or name for ticker, name in closes.items()}
    spare = {*fields, *frame.index_names, *given.left_out}
    offered = [inert(c.alias(renamed.get(name, name))) for name, c in by_name.items() if name not in spare]
    known, left_out = [*given.known, *renamed.values()], dict[str, str]()
    if time is not None and "" in closes and (tickers := find_column(by_name, *downloads.TICKER_NAMES)):
        time, offered, place = _by_ticker(time, by_name[tickers], by_name[closes[""]], place)
        known += map(name_of, offered)
    times = None
    if time is not None:
        times = as_times(time, place, date_format=given.date_format, usual_format=given.usual_format)
    if given.assets:
        assets = _named(offered, given, place, frame.source)
    else:
        assets, texts, left_out = roles.assets(
            offered, times, place, known, columns[0].name if columns else ""
        )
        if texts and time is None:
            # It may be the time, or the ticker of a table with a row for each asset and day.
            raise InputError(
                f"{numbers.cell_at(texts[0], numbers.first(texts[0].is_not_null()) or 0, place)} is not a price. "
                f"Name the time with {option}, or the assets with assets (--asset). Each needs its own column."
            )
        notes += [
            f"Left out {name!r}, which holds {content}. To trade it, name the assets with --asset."
            for name, content in left_out.items()
        ]
        if texts:
            notes.append(
                f"Left out, since they hold no numbers: {listing([name_of(text) for text in texts])}."
            )
    if not assets:
        raise InputError(f"{frame.source} has no column of prices. Give each asset a column of its own.")
    names = [name_of(column) for column in assets]
    if len(set(names)) < len(names):
        raise InputError(f"{frame.source} has two columns of prices for one of {listing(names)}. Keep one.")
    values = np.ascontiguousarray(pl.DataFrame(assets).to_numpy())
    assumed = [renamed.get(name, name) for name in file.assumed] if file else []
    quotes = Quotes(values, names, place=place, notes=notes, assumed=assumed, left_out=list(left_out))
    return quotes if time is None or times is None else _in_order(quotes, time, times)


def _refuse_unadjusted(adjusted: pl.Series, close: pl.Series, place: Place) -> None:
    """Rows may have a close but no adjusted one, as when downloads of two kinds were stacked."""
    empty = adjusted.fill_nan(None).is_null() if adjusted.dtype.is_float() else adjusted.is_null()
    if (row := numbers.first(empty & pl.Series(close.to_numpy() > 0))) is not None:
        raise InputError(
            f"{place(row)}: {name_of(adjusted)!r} is empty, but {name_of(close)!r} is not. Fill it in, or trade at the "
            "close by naming that column with assets (--asset)."
        )


def _is_field(column: pl.Series, fields: Collection[str]) -> bool:
    return name_of(column) in fields and column.dtype.is_numeric() and not roles.may_be_time(column.name)


def _download_note(closes: dict[str, str], others: list[str]) -> str:
    traded = f"This is a price download: traded at {listing(list(closes.values()))}"
    return f"{traded}, and left out {listing(others) or 'its other fields'}."


def _named(columns: list[pl.Series], given: PriceColumns, place: Place, source: str) -> list[pl.Series]:
    """The assets that the user chose. Once a portfolio has begun, one may be absent."""
    by_name, names = {name_of(column): column for column in columns}, given.assets or ()
    if given.known:
        found = [column for name in names if (column := find_column(by_name, name))]
    else:
        found = [require_column(by_name, name, "assets (--asset)", source) for name in names]
    return [numbers.as_numbers(by_name[name], place).cast(pl.Float64) for name in found]


def _by_ticker(
    time: pl.Series, tickers: pl.Series, closes: pl.Series, place: Place
) -> tuple[pl.Series, list[pl.Series], Place]:
    """A download with a row for each ticker and day, as a column for each. A day's place is that of its first row."""
    if time.null_count():
        raise no_time(time, time.is_null(), place)
    rows = pl.DataFrame(
        {"time": time, "ticker": tickers.cast(pl.String), "close": numbers.as_numbers(closes, place)}
    )
    if (row := numbers.first(rows["ticker"].is_null())) is not None:
        raise InputError(f"{place(row)}, column {name_of(tickers)!r}: the ticker is missing. Fill it in.")
    if (
        row := numbers.first(~rows.select(pl.struct("time", "ticker").is_first_distinct()).to_series())
    ) is not None:
        earlier = numbers.first(time.eq_missing(time[row]) & (rows["ticker"] == rows["ticker"][row])) or 0
        raise InputError(
            f"{place(earlier)} and {place(row)} are both prices of {tickers[row]!r} for {time[row]}. "
            "Give each ticker one row a day."
        )
    firsts = time.arg_unique()
    days = rows.select("time")[firsts]
    columns = [
        inert(days.join(own, on="time", how="left", maintain_order="left")["close"].alias(str(ticker)))
        for (ticker,), own in sorted(rows.partition_by("ticker", as_dict=True).items())
    ]
    return time.gather(firsts), columns, partial(_through, place, firsts.to_numpy())


def _in_order(quotes: Quotes, column: pl.Series, times: pl.Series) -> Quotes:
    """``quotes`` with the ``times`` that were read from ``column``, and sorted by them."""
    values, place, name = quotes.values, quotes.place, "time" if is_index(column.name) else column.name
    times = times.alias(name)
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
    return replace(
        quotes, values=values, times=times, labels=labels, place=place, evident_format=evident_format(column)
    )


def _through(place: Place, order: Any, row: int) -> str:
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
