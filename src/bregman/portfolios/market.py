"""From prices, or price relatives, to what each day paid and what could be bought for it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bregman.checks import Array
from bregman.errors import InputError
from bregman.tables.columns import Place, listing, row_number

if TYPE_CHECKING:
    import polars as pl

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Quotes:
    """A table as it was given, in the order of time. NaN is a missing value.

    ``times`` with a zone are in UTC, and ``labels`` are the times to show, in the caller's own zone.
    ``place`` says where a row came from, and ``convert`` gives a Polars frame the caller's type.
    ``evident_format`` is the one that the dates showed, and ``assumed`` is as in a file's ``Table``.
    ``left_out`` are the columns of numbers that are no prices.
    """

    values: Array
    names: Sequence[str] | None = None
    times: "pl.Series | None" = None
    labels: "pl.Series | None" = None
    place: Place = row_number
    convert: Callable[["pl.DataFrame"], Any] | None = None
    notes: Sequence[str] = ()
    evident_format: str | None = None
    assumed: Collection[str] = ()
    left_out: Sequence[str] = ()

    def check(self, relatives: bool, advice: tuple[str, str]) -> None:
        """Refuse what cannot be prices, or relatives. ``advice`` says how to declare them as each."""
        values = self.values
        if not values.size:
            raise InputError(f"There are no prices: the table's shape is {values.shape}.")
        names = self.names or ()
        if {"wealth", "drawdown", "turnover"} <= set(names) and any(n.startswith("weight_") for n in names):
            raise InputError(
                "The columns wealth, drawdown, turnover and weight_* are a portfolio's results, not prices. "
                "Give the table of prices that they came from."
            )
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        if low < 0 or high == np.inf:
            row, column = np.argwhere((values < 0) | (values == np.inf))[0]
            name = repr(self.names[column]) if self.names else column
            returns = f" If these are returns, add 1 and {advice[1]}." if -1 <= low < 0 and high < 2 else ""
            raise InputError(
                f"{self.place(row)}, column {name}: {values[row, column]:g} cannot be a price"
                f"{' relative' * relatives}. It must be finite and not negative; leave it empty if it is "
                f"unknown.{returns}"
            )
        if relatives and high > 5 and (typical := np.nanmedian(values)) > 5:
            raise InputError(
                f"These look like prices, not relatives: the typical value is {typical:g}, and a relative is "
                f"a day's price over the last, near 1. If they are prices, {advice[0]}."
            )
        if not relatives and high < 10 and _look_like_relatives(values):
            raise InputError(
                "These look like price relatives, not prices: they scatter around 1 with no memory of the day "
                f"before. If they are relatives, {advice[1]}. If they are prices, multiply them by 100."
            )


def _look_like_relatives(values: Array) -> bool:
    """Whether the values are noise around 1. Steps of noise have twice its variance; those of prices far less."""
    days, assets = values.shape
    steps = np.diff(values, axis=0)
    varied = np.nansum(np.abs(steps), axis=0) > 0
    if days < (8 if assets >= 5 else 20) or not varied.any() or (values[0] == 1).all():
        return False
    values, steps = values[:, varied], steps[:, varied]
    roughness = np.median(np.nanmean(steps**2, axis=0) / np.nanvar(values, axis=0, ddof=1))
    return bool(np.median(np.abs(np.nanmean(values, axis=0) - 1)) < 0.05 and 1.3 < roughness < 3)


class Days(NamedTuple):
    """Each day's relatives, which are 1 where there is no new price, and the assets that could be held through it.

    ``open`` is false for a row without any value, which is a holiday or is still to be filled in. It changes
    nothing. ``last`` is each asset's latest price, ``priced`` says which had one at the last close, and ``listed``
    which can be held through the coming day. ``halted``, if any asset is, says which are held but cannot be traded
    before each day and before the coming one.
    """

    relatives: Array
    tradable: Flags
    open: Flags
    last: Array
    priced: Flags
    listed: Flags
    halted: Flags | None = None


def from_prices(prices: Array, last: Array, priced: Flags, hold_gaps: bool | None) -> Days:
    """The days that end at each row. An asset's latest price stands in for one that is missing."""
    quoted = prices > 0
    if len(prices) and priced.all() and quoted.all():
        relatives = np.empty_like(prices)
        np.divide(prices[0], last, out=relatives[0])
        np.divide(prices[1:], prices[:-1], out=relatives[1:])
        return Days(relatives, quoted, np.ones(len(prices), bool), prices[-1].copy(), priced, priced)
    latest = carried(last, prices)
    relatives = np.divide(latest[1:], latest[:-1], out=np.ones(quoted.shape), where=latest[:-1] > 0)
    return _with_gaps(relatives, has_values(prices), latest, _through_holidays(priced, quoted), hold_gaps)


def from_relatives(relatives: Array, last: Array, priced: Flags, hold_gaps: bool | None) -> Days:
    """The same from relatives. One that is given shows that there was a price at the close before.

    That goes for a 0 too, unless it follows another. So here ``last`` is each asset's latest relative.
    """
    quoted = relatives > 0
    if len(relatives) and quoted.all():
        everyone = quoted[-1].copy()
        return Days(
            relatives.copy(), quoted, np.ones(len(quoted), bool), relatives[-1].copy(), everyone, everyone
        )
    latest, closes = carried(last, relatives), _through_holidays(priced, quoted)
    closes[:-1] |= quoted | ((relatives == 0) & (latest[:-1] != 0))
    return _with_gaps(
        np.where(np.isnan(relatives), 1.0, relatives), has_values(relatives), latest, closes, hold_gaps
    )


def _with_gaps(relatives: Array, opened: Flags, latest: Array, priced: Flags, hold_gaps: bool | None) -> Days:
    """``latest`` and ``priced`` have a row for the close before each day, and one for the last close."""
    held = priced if hold_gaps is False else priced | (latest > 0)
    halted = held & ~priced if hold_gaps is None and (held != priced).any() else None
    return Days(relatives, held[:-1], opened, latest[-1].copy(), priced[-1].copy(), held[-1].copy(), halted)


def without_false_zeros(prices: Array) -> Array:
    """A price of 0 that is followed by a higher one stood for an unknown price, and not for a total loss."""
    if prices.all():
        return prices
    recovers = np.logical_or.accumulate(prices[::-1] > 0)[::-1]
    return np.where((prices == 0) & recovers, np.nan, prices)


def named(assets: Sequence[str], which: Flags) -> str:
    """Some of the assets, for a message. It is empty if there are none."""
    return listing([assets[i] for i in np.flatnonzero(which).tolist()])


def has_values(values: Array) -> Flags:
    """Which rows are not wholly empty."""
    return np.asarray(~np.isnan(values).all(axis=1))


def carried(last: Array, values: Array) -> Array:
    """``last``, then each row of ``values``, with each gap filled from above."""
    rows = np.vstack([last, values])
    return np.take_along_axis(rows, _latest(~np.isnan(rows)), axis=0)


def _through_holidays(listed: Flags, quoted: Flags) -> Flags:
    """``listed``, then each row of ``quoted``. A day without any price changes nothing."""
    rows = np.vstack([listed, quoted])
    return rows[_latest(np.asarray(rows.any(axis=1))[:, None])[:, 0]]


def _latest(present: Flags) -> NDArray[np.int64]:
    """For each cell, the last row up to it that is present in its column, or row 0."""
    return np.maximum.accumulate(np.where(present, np.arange(len(present))[:, None], 0), axis=0)
